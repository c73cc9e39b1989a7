"""Moves small local arrays into registers."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.dialects import variable
from cubelet.dialects.builder import Builder
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.types import ir_type, item_of
from cubelet.passes.kernel.simplify import simplify
from cubelet.passes.structure import constant_integer, erase, kernels
from cubelet.passes.variable.locals_to_ssa import promote_cells

MAX_PROMOTED_ELEMENTS = 128


def _fixed_offset(op: Operation) -> int | None:
    """The offset of a plain access to one scalar, if it is constant."""
    if not isinstance(op, variable.ReadOp | variable.WriteOp) or not op.flat:
        return None
    moved = op.result if isinstance(op, variable.ReadOp) else op.value
    return None if item_of(moved).width else constant_integer(op.operands[1])


def _promote(array: variable.LocalArrayOp) -> bool:
    offsets = {use.operation: _fixed_offset(use.operation) for use in array.result.uses}
    distinct = set(offsets.values())
    if None in distinct or len(distinct) > MAX_PROMOTED_ELEMENTS:
        return False
    builder, type = Builder.ahead_of(array), ir_type(spec_of(array.result).dtype)
    cells: dict[int | None, SSAValue] = {}
    for op, offset in offsets.items():
        if offset not in cells:
            cells[offset] = builder.cell(type)
        if op.results:
            op.results[0].replace_all_uses_with(Builder.ahead_of(op).get(cells[offset]))
        else:
            Builder.ahead_of(op).set(cells[offset], op.operands[-1])
        erase(op)
    erase(array)
    return True


class PromoteArraysPass(ModulePass):
    """Turns each local array whose offsets are all constant into one SSA value for each element.

    Needs: SSA form and flat accesses, with loops unrolled. Ensures: the same form.
    """

    name = "variable-promote-arrays"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in kernels(op):
            ops = function.body.block.ops
            arrays = [inner for inner in ops if isinstance(inner, variable.LocalArrayOp)]
            if sum(map(_promote, arrays)):
                promote_cells(function)
                simplify(function)
