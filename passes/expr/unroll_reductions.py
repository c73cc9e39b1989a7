"""Writes a reduction of a few elements as elementwise arithmetic."""

from functools import partial, reduce
from itertools import product
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from cubelet.core import dims
from cubelet.dialects.expr import NodeBuilder, NodeOp
from cubelet.dialects.ssa import Index, spec_of
from cubelet.dialects.ssa.types import along
from cubelet.passes.expr.estimate import functions_of, loose_nodes

_MAX_ELEMENTS = 4


def _unroll(node: NodeOp) -> SSAValue | None:
    (x,), axes, kind = node.inputs, node.parameters["axes"], node.parameters["kind"]
    (dtype, shape), rank = spec_of(x), node.spec.rank
    extents = [shape[axis] for axis in axes]
    if not rank or dims.product(extents) not in range(1, _MAX_ELEMENTS + 1):
        return None
    build, parts = NodeBuilder.ahead_of(node), list[SSAValue]()
    if kind == "add" and dtype.is_float:
        parts.append(build.constant(0, dtype))  # The sum of negative zeros is positive.
    for position in product(*(range(cast(int, extent)) for extent in extents)):
        at = [along(axis, rank) for axis in range(rank)]
        for axis, index in zip(axes, position, strict=True):
            at.insert(axis, Index(index, (0,) * rank))
        parts.append(build.apply("view", x, at=tuple(at), shape=node.spec.shape))
    return reduce(partial(build.apply, kind), parts)


class UnrollReductionsPass(ModulePass):
    """Rewrites a `reduce` of up to four elements for each result as arithmetic on slices.

    It can then be computed in line, as the length of a point is where it divides the point.

    Needs: nodes, before `expr-estimate`.
    """

    name = "expr-unroll-reductions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_of(op):
            for node in list(loose_nodes(function)):
                if node.operation == "reduce" and (result := _unroll(node)) is not None:
                    node.result.replace_all_uses_with(result)
                    node.detach()
                    node.erase()
