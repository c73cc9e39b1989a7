"""The one place that lists the order of the passes, and the driver that runs them."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from importlib import import_module
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass


class Step(NamedTuple):
    """A pass, by its name and its module, so that a kernel never imports the tensor levels."""

    name: str
    module: str

    def load(self) -> type[ModulePass]:
        members = vars(import_module(f"cubelet.{self.module}")).values()
        passes = [m for m in members if isinstance(m, type) and ModulePass in m.__mro__]
        return {getattr(member, "name", ""): member for member in passes}[self.name]


# For each level, the passes that take IR from it to the next.
LEVELS: dict[str, tuple[Step, ...]] = {
    "graph": (),
    "ssa": (),
    "expr": (),
    "kernel": (),
    "variable": (),
    "simd": (
        Step("simd-expand-atomics", "passes.simd.expand_atomics"),
        Step("simd-expand-math", "lowering.scalar.expand_math"),
    ),
}

# Passes that `cubelet-opt` offers, but that no level runs by itself.
OTHER_PASSES: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Options:
    """Choices for one compile. A pass gets those that have the name of one of its fields."""

    cpu: str = ""
    sanitize: bool = False


def all_steps() -> list[Step]:
    """Every pass of ours, once."""
    listed = [step for steps in (*LEVELS.values(), OTHER_PASSES) for step in steps]
    return list(dict.fromkeys(listed))


def passes_of(level: str, options: Options) -> Iterator[ModulePass]:
    for step in LEVELS[level]:
        pass_type = step.load()
        wanted = {field.name for field in fields(pass_type)}
        yield pass_type(**{name: value for name, value in vars(options).items() if name in wanted})


def highest_level(module: ModuleOp) -> str:
    present = {op.dialect_name() for op in module.walk()}
    return next((level for level in LEVELS if level in present), "kernel")


def passes_to(module: ModuleOp, stage: str, options: Options) -> list[ModulePass]:
    """The passes that bring `module` to the level `stage`, or make it ready for LLVM."""
    levels = list(LEVELS)
    end = levels.index(stage) if stage in LEVELS else len(levels)
    start = levels.index(highest_level(module))
    return [step for level in levels[start:end] for step in passes_of(level, options)]


def lower(
    module: ModuleOp,
    stage: str = "llvm",
    options: Options | None = None,
    after_each: Callable[[ModulePass, ModuleOp], None] | None = None,
) -> None:
    """Lower `module` in place until it reaches the level `stage`, or is ready for LLVM."""
    context, passes = Context(), passes_to(module, stage, options or Options())
    if flags := os.environ.get("CUBELET_DEBUG"):
        from cubelet.lowering.debugging import Debugger

        Debugger.from_flags(flags).run(context, module, passes, after_each)
        return
    for step in passes:
        step.apply(context, module)
        if after_each:
            after_each(step, module)
