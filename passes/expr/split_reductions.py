"""Shares a reduction with few results among many cubes."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.dialects.expr import NodeBuilder, NodeOp
from cubelet.dialects.ssa import spec_of
from cubelet.passes.expr.estimate import Estimator, functions_of, loose_nodes

_PART_BYTES = 1 << 16
"""What one part of a reduction reads, unless it needs more for its `_MIN_RUN`."""
_MIN_RUN = 128
"""With fewer positions in a run, writing the partial results of columns would cost too much."""
_ENOUGH_ROWS = 8
_ENOUGH_COLUMNS = 1 << 14


def _run_for(node: NodeOp, estimate: Estimator) -> Dim | None:
    """The positions along the first reduced axis for each part, or None to leave it whole."""
    source, axes, results = spec_of(node.inputs[0]), node.parameters["axes"], node.spec.size
    if not axes:
        return None
    part = _PART_BYTES // min(source.dtype.size, 4)
    is_by_column = any(n != 1 for n in source.shape[axes[-1] + 1 :])
    is_large = estimate(source.size) >= 4 * part or (
        results == 1 and not isinstance(source.size, int)
    )
    if not is_large or estimate(results) >= (_ENOUGH_COLUMNS if is_by_column else _ENOUGH_ROWS):
        return None
    across = dims.product(n for axis, n in enumerate(source.shape) if axis != axes[0])
    least = _MIN_RUN if is_by_column else 1
    run = dims.maximum(dims.floor_div(part, dims.maximum(across, 1)), least)
    if isinstance(run, int) and run > 64:
        run -= run % 64
    has_parts = estimate(source.shape[axes[0]]) >= 4 * estimate(run)
    return run if results == 1 or has_parts else None


def _split(node: NodeOp, estimate: Estimator) -> SSAValue | None:
    if (run := _run_for(node, estimate)) is None:
        return None
    build = NodeBuilder.ahead_of(node)
    parts = build.apply("partial_reduce", *node.inputs, **node.parameters, run=run)
    return build.apply("reduce", parts, kind=node.parameters["kind"], axes=(0,))


def _split_search(node: NodeOp, estimate: Estimator) -> SSAValue | None:
    """Find the first part that holds the extreme, and then search that part alone."""
    (x,), kind = node.inputs, node.parameters["kind"]
    size, run = spec_of(x).size, _PART_BYTES // 16
    if spec_of(x).rank != 1 or estimate(size) < 16 * run:
        return None
    build = NodeBuilder.ahead_of(node)
    parts = build.apply("partial_reduce", x, kind=kind, axes=(0,), run=run)
    first = build.compute("mul", build.apply("arg_reduce", parts, **node.parameters), run)
    # A last part that is short begins earlier, among elements that have lost.
    length = dims.minimum(size, run)
    first = build.compute("min", first, size - length)
    part = build.apply("gather", x, build.compute("add", first, build.iota((length,))))
    return build.compute("add", first, build.apply("arg_reduce", part, **node.parameters))


_SPLITS = {"reduce": _split, "arg_reduce": _split_search}


class SplitReductionsPass(ModulePass):
    """Rewrites a large reduction with few results as a `partial_reduce`, and one of its parts.

    The parts depend on the extents alone, so the result is the same for any number of threads.

    Needs: nodes, before `expr-estimate`.
    """

    name = "expr-split-reductions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_of(op):
            estimate = Estimator(function)
            for node in list(loose_nodes(function)):
                split = _SPLITS.get(node.operation)
                if split and (total := split(node, estimate)) is not None:
                    node.result.replace_all_uses_with(total)
                    node.detach()
                    node.erase()
