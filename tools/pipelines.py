"""Named pipelines, such as `lower-to-simd`, and the descriptions of passes."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields
from functools import partial
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from cubelet.lowering import pipeline


@dataclass(frozen=True)
class LowerTo(ModulePass, pipeline.Options):
    """The standard passes from the module's own level down to `STAGE`."""

    STAGE: ClassVar[str]

    def expand(self, module: ModuleOp) -> list[ModulePass]:
        return pipeline.passes_to(module, self.STAGE, self)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pipeline.lower(op, self.STAGE, self)


def lower_to(stage: str) -> type[LowerTo]:
    summary = f"Runs the standard passes from the module's own level down to {stage}."
    members = {"name": f"lower-to-{stage}", "STAGE": stage, "__doc__": summary}
    return type(f"LowerTo{stage.title()}", (LowerTo,), members)


NAMED_PIPELINES: dict[str, Callable[[], type[ModulePass]]] = {
    f"lower-to-{stage}": partial(lower_to, stage) for stage in (*list(pipeline.LEVELS)[1:], "llvm")
}


def usage_of(pass_type: type[ModulePass]) -> str:
    """A pass as `-p` takes it, with the defaults of its options."""
    options = [
        f"{field.name.replace('_', '-')}={_spelled(field.default)}"
        for field in fields(pass_type)
        if field.name != "name"
    ]
    return pass_type.name + (f"{{{' '.join(options)}}}" if options else "")


def _spelled(default: object) -> str:
    if default is MISSING or default is None:
        return "..."
    if isinstance(default, tuple):
        return ",".join(map(_spelled, default))
    return f'"{default}"' if isinstance(default, str) else str(default).lower()


def description_of(pass_type: type[ModulePass]) -> str:
    """Its docstring, unless `dataclass` made one up."""
    text = inspect.cleandoc(pass_type.__doc__ or "")
    return "" if text.startswith(f"{pass_type.__name__}(") else text
