"""The one place that lists the order of the passes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from importlib import import_module

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

# For each level, the passes that take IR from it to the next. They are named by module and class,
# so that a kernel never pays for importing the tensor levels.
LEVELS: dict[str, tuple[str, ...]] = {
    "graph": (),
    "ssa": (),
    "expr": (),
    "kernel": (),
    "variable": (),
    "simd": (),
}


@dataclass(frozen=True)
class Options:
    """Choices for one compile. A pass gets those that have the name of one of its fields."""

    cpu: str = ""
    sanitize: bool = False


def load_pass(path: str) -> type[ModulePass]:
    module, _, name = path.partition(":")
    return getattr(import_module(f"cubelet.{module}"), name)


def passes_of(level: str, options: Options) -> Iterator[ModulePass]:
    for path in LEVELS[level]:
        pass_type = load_pass(path)
        wanted = {field.name for field in fields(pass_type)}
        yield pass_type(**{name: value for name, value in vars(options).items() if name in wanted})


def highest_level(module: ModuleOp) -> str:
    present = {op.dialect_name() for op in module.walk()}
    return next((level for level in LEVELS if level in present), "kernel")


def lower(
    module: ModuleOp,
    stage: str = "llvm",
    options: Options | None = None,
    after_each: Callable[[ModulePass, ModuleOp], None] | None = None,
) -> None:
    """Lower `module` in place until it reaches the level `stage`, or is ready for LLVM."""
    levels, context = list(LEVELS), Context()
    end = levels.index(stage) if stage in LEVELS else len(levels)
    for level in levels[levels.index(highest_level(module)) : end]:
        for step in passes_of(level, options or Options()):
            step.apply(context, module)
            if after_each:
                after_each(step, module)
