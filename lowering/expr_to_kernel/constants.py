"""The weights that a host function takes: as they are, or packed ahead of time."""

from typing import Any, cast

from xdsl.ir import SSAValue

from cubelet.core.errors import CompileError
from cubelet.core.weights import Rearrangement, Weight
from cubelet.dialects import ssa
from cubelet.dialects.expr import GroupOp
from cubelet.dialects.locations import source_of
from cubelet.dialects.ssa import spec_of
from cubelet.passes.expr.positions import dot, row_major


def weight_of(value: SSAValue) -> Weight | None:
    """The weight that `value` is, if it is one."""
    if isinstance(op := value.owner, ssa.LoadConstantOp) and op.weight:
        dtype, shape = spec_of(value)
        return Weight(op.weight.data, dtype.name, cast(tuple[int, ...], shape))
    if not (isinstance(op, GroupOp) and op.ahead):
        return None
    source = weight_of(op.inputs[0]) if len(op.inputs) == len(op.outputs) == 1 else None
    if source is None or any(
        n.operation not in ("view", "reshape", "pad", "pack") for n in op.nodes
    ):
        raise CompileError("a group that is computed ahead must rearrange a weight", source_of(op))
    steps: list[Rearrangement] = []
    for node in op.nodes:
        shape: Any = spec_of(node.inputs[0]).shape
        strides: Any = row_major(shape)
        if node.operation == "pad":
            steps.append(Rearrangement(0, shape, strides, node.parameters["high"]))
        elif node.operation == "view":
            at, shape = node.parameters["at"], node.spec.shape
            offset: Any = dot([index.start for index in at], strides)
            moves: Any = [dot([index.steps[i] for index in at], strides) for i in range(len(shape))]
            steps.append(Rearrangement(offset, shape, tuple(moves), (0,) * len(shape)))
    form = op.yielded[0].parameters.get("form", "")
    return source._replace(steps=source.steps + tuple(steps), form=form)
