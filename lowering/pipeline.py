"""The one place that lists the order of the passes, and the driver that runs them."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from importlib import import_module
from typing import Literal, NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from cubelet.core.plugins import broken, plugins_for
from cubelet.core.recursion import compiler_stack


class Step(NamedTuple):
    """A pass, by its name and its module, so that a kernel never imports the tensor levels."""

    name: str
    module: str

    def load(self) -> type[ModulePass]:
        members = vars(import_module(f"cubelet.{self.module}")).values()
        passes = [m for m in members if isinstance(m, type) and ModulePass in m.__mro__]
        return {getattr(member, "name", ""): member for member in passes}[self.name]


_SIMPLIFY = Step("kernel-simplify", "passes.kernel.simplify")

# For each level, the passes that take IR from it to the next.
LEVELS: dict[str, tuple[Step, ...]] = {
    "graph": (
        Step("graph-check", "passes.graph.check"),
        Step("graph-order-nodes", "passes.graph.order"),
        Step("graph-to-ssa", "lowering.graph_to_ssa.lower"),
    ),
    "ssa": (
        Step("ssa-refuse-unlowered", "lowering.unlowered"),
        Step("ssa-phis-to-arguments", "passes.ssa.phis"),
        Step("ssa-decompose", "passes.ssa.decompose"),
        # Known extents fold, and what folds decides branches.
        Step("ssa-infer-shapes", "passes.ssa.infer_shapes"),
        Step("ssa-fold-constants", "passes.ssa.fold_constants"),
        Step("ssa-simplify-branches", "passes.ssa.simplify_branches"),
        Step("ssa-algebra", "passes.ssa.algebra"),
        Step("ssa-cse", "passes.ssa.cse"),
        Step("ssa-hoist", "passes.ssa.hoist"),
        Step("ssa-sink-views", "passes.ssa.hoist"),
        Step("ssa-dce", "passes.ssa.dce"),
        # Last, so that no op moves ahead of its check, and dead ones get none.
        Step("ssa-check-extents", "passes.ssa.check_extents"),
        Step("ssa-to-expr", "lowering.ssa_to_expr"),
    ),
    "expr": (
        Step("expr-unroll-reductions", "passes.expr.unroll_reductions"),
        Step("expr-split-reductions", "passes.expr.split_reductions"),
        Step("expr-estimate", "passes.expr.estimate"),
        Step("expr-fuse", "passes.expr.fuse"),
        Step("expr-order", "passes.expr.order"),
        # Only now is it known which reader of a tensor is the last.
        Step("expr-copy-loads", "passes.expr.copy_loads"),
        Step("expr-insert-copies", "passes.expr.insert_copies"),
        Step("expr-plan-memory", "passes.expr.plan_memory"),
        Step("expr-to-kernel", "lowering.expr_to_kernel.lower"),
    ),
    "kernel": (Step("kernel-to-variable", "lowering.kernel_to_variable"),),
    "variable": (
        Step("variable-tile-matrices", "passes.variable.tile_matrices"),
        Step("variable-expand-matrices", "passes.variable.expand_matrices"),
        # It adds cells, and needs to see where units end and how they index.
        Step("variable-sanitize", "passes.variable.sanitize"),
        Step("kernel-remove-exits", "passes.kernel.remove_exits"),
        # Arrays in cells come apart into integers here, which SSA construction then carries.
        Step("variable-flatten-accesses", "passes.variable.flatten_accesses"),
        Step("variable-locals-to-ssa", "passes.variable.locals_to_ssa"),
        Step("variable-expand-positions", "passes.variable.expand_positions"),
        _SIMPLIFY,
        # Unrolling has made offsets constant, and ranges have been read off the counters.
        Step("variable-promote-arrays", "passes.variable.promote_arrays"),
        Step("variable-split-inductions", "passes.variable.split_inductions"),
        Step("kernel-resolve-divergence", "passes.kernel.resolve_divergence"),
        Step("kernel-split-barriers", "passes.kernel.split_barriers"),
        Step("kernel-shorten-units", "passes.kernel.shorten_units"),
        _SIMPLIFY,
        Step("kernel-choose-lanes", "passes.kernel.choose_lanes"),
        Step("kernel-peel-interior", "passes.kernel.peel_interior"),
        Step("kernel-hoist-invariants", "passes.kernel.hoist_invariants"),
        Step("variable-merge-accesses", "passes.variable.merge_accesses"),
        Step("variable-to-simd", "lowering.variable_to_simd"),
    ),
    "simd": (
        Step("simd-tally-atomics", "passes.simd.tally_atomics"),
        Step("simd-expand-atomics", "passes.simd.expand_atomics"),
        Step("simd-prefetch-gathers", "passes.simd.prefetch_gathers"),
        Step("simd-plan-unrolling", "passes.simd.plan_unrolling"),
        Step("simd-expand-math", "lowering.scalar.expand_math"),
    ),
}

# Passes that `cubelet-opt` offers, but that no level runs by itself.
OTHER_PASSES: tuple[Step, ...] = (
    Step("ssa-arguments-to-phis", "passes.ssa.phis"),
    Step("mlir-to-kernel", "lowering.mlir_to_kernel"),
    Step("variable-annotate-uniformity", "passes.variable.uniformity"),
)


@dataclass(frozen=True)
class Options:
    """Choices for one compile. A pass gets those that have the name of one of its fields."""

    cpu: str = ""
    sanitize: bool | Literal["nan"] = False
    granule: int = 0
    strategy: str = "balanced"
    memory_budget: int = 0
    precision: str = "f32"


def all_steps() -> list[Step]:
    """Every pass of ours, once."""
    listed = [step for steps in (*LEVELS.values(), OTHER_PASSES) for step in steps]
    return list(dict.fromkeys(listed))


def _configured(pass_type: type[ModulePass], options: Options) -> ModulePass:
    wanted = {field.name for field in fields(pass_type)}
    return pass_type(**{name: value for name, value in vars(options).items() if name in wanted})


def _first_level(dialects: set[str]) -> str:
    """The levels below `kernel` share ops with it, so their IR takes the whole road from there."""
    if "expr" in dialects and "graph" not in dialects:
        return "expr"  # Its nodes stand in the functions and blocks of `ssa`.
    return next(level for level in LEVELS if level in dialects or level == "kernel")


def make_interpretable(module: ModuleOp, options: Options) -> None:
    """Lower the ops of those plug-ins, ordinary MLIR among them, that have no interpreter rules."""
    dialects = {op.dialect_name() for op in module.walk()}
    for plugin in plugins_for(dialects):
        for level in dict.fromkeys((_first_level(dialects), "kernel")):
            for part in () if plugin.interpreter else plugin.passes.get(level, ()):
                _configured(plugin.load(part), options).apply(Context(), module)


def passes_to(module: ModuleOp, stage: str, options: Options) -> list[ModulePass]:
    """The passes that bring `module` from its highest level to `stage`, or ready it for LLVM."""
    dialects, levels = {op.dialect_name() for op in module.walk()}, list(LEVELS)
    plugins, passes = plugins_for(dialects), list[type[ModulePass]]()
    for plugin in plugins:
        if unknown := plugin.passes.keys() - LEVELS.keys():
            raise broken(plugin.name, ValueError(f"there is no level {min(unknown)!r}"))
    end = levels.index(stage) if stage in LEVELS else len(levels)
    for number in range(levels.index(_first_level(dialects)), min(end + 1, len(levels))):
        level = levels[number]
        passes += [p.load(part) for p in plugins for part in p.passes.get(level, ())]
        if number < end:
            passes += [step.load() for step in LEVELS[level]]
    return [_configured(pass_type, options) for pass_type in passes]


@compiler_stack()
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
