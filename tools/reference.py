"""Writes the dialect and pass references from the docstrings, and the table of scalar operations.

python -m cubelet.tools.reference docs/reference
"""

import argparse
import inspect
import re
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path

from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects.context import DIALECTS
from cubelet.lowering import pipeline
from cubelet.tools.diagnostics import exit_status
from cubelet.tools.pipelines import description_of, usage_of

_NOTICE = (
    "<!-- Generated from docstrings by `python -m cubelet.tools.reference docs/reference`. -->"
)
_IR_LINE = re.compile(r"(%[%\w, :]+ = )?[!#]?(graph|ssa|expr|kernel|variable|simd|func)\.\w+")


def paragraphs(definition: object) -> Iterator[tuple[str, bool]]:
    """Each paragraph of a docstring, and whether it is an example of IR."""
    for paragraph in inspect.cleandoc(definition.__doc__ or "").split("\n\n"):
        yield paragraph, bool(_IR_LINE.match(paragraph))


def _markdown(definition: object) -> Iterator[str]:
    for text, is_example in paragraphs(definition):
        yield f"```mlir\n{text}\n```" if is_example else text


def _dialect_page(name: str) -> Iterator[str]:
    dialect = DIALECTS[name]()
    yield f"# The `{name}` dialect"
    yield from _markdown(import_module(f"cubelet.dialects.{name}"))
    if attributes := list(dialect.attributes):
        yield "## Types and attributes"
    for attribute in attributes:
        yield from (f"### `{attribute.name}`", *_markdown(attribute))
    modules = dict.fromkeys(op.__module__ for op in dialect.operations)
    for module in modules:
        yield f"## {module.rpartition('.')[2].replace('_', ' ').capitalize()}"
        yield from _markdown(import_module(module))
        for op in dialect.operations:
            if op.__module__ == module:
                yield from (f"### `{op.name}`", *_markdown(op))


def _passes_page() -> Iterator[str]:
    yield "# Passes"
    yield "Each level lists the passes that take IR from it to the next, in order."
    described: set[pipeline.Step] = set()
    titles = {f"The {level} level": steps for level, steps in pipeline.LEVELS.items()}
    for title, steps in (titles | {"Other passes": pipeline.OTHER_PASSES}).items():
        yield from (f"## {title}", ", ".join(f"`{step.name}`" for step in steps))
        for step in steps:
            if step not in described:
                described.add(step)
                yield from (f"### `{usage_of(step.load())}`", description_of(step.load()))


def _scalar_page() -> Iterator[str]:
    yield "# Scalar operations"
    yield "Every dialect's elementwise ops apply these. The operands are x, y and z, in order."
    rows = ["| Name | Operands | Kinds | Exact | Meaning |", "|---|---|---|---|---|"]
    for op in SCALAR_OPS.values():
        kinds, exact = ", ".join(sorted(op.kinds)), "yes" if op.exact else "no"
        meaning = re.sub(r"([*|<])", r"\\\1", op.summary)
        rows.append(f"| `{op.name}` | {op.arity} | {kinds} | {exact} | {meaning} |")
    yield "\n".join(rows)


def _tensor_page() -> Iterator[str]:
    yield "# Tensor operations"
    yield "`ssa.compute` applies these, and the [scalar operations](scalar-operations.md)."
    for module, table in (("primitives", "PRIMITIVES"), ("composites", "COMPOSITES")):
        home = import_module(f"cubelet.dialects.ssa.{module}")
        yield from (f"## {module.capitalize()}", *_markdown(home))
        for name, function in getattr(home, table).items():
            declared = inspect.signature(function).parameters.values()
            bare = [each.replace(annotation=each.empty) for each in declared]
            signature = inspect.Signature(bare[module == "composites" :])
            yield from (f"### `{name}{signature}`", *_markdown(function))


def pages() -> dict[str, str]:
    """The text of each page, by its file's name."""
    parts = {name: _dialect_page(name) for name in DIALECTS}
    parts |= {"passes": _passes_page(), "scalar-operations": _scalar_page()}
    parts["tensor-operations"] = _tensor_page()
    return {
        f"{name}.md": "\n\n".join(filter(None, [_NOTICE, *page])) + "\n"
        for name, page in parts.items()
    }


def _write(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in pages().items():
        (folder / name).write_text(text, encoding="utf-8")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    return exit_status(lambda: _write(parser.parse_args(arguments).folder))


if __name__ == "__main__":
    sys.exit(main())
