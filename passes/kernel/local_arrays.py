"""Finds a place for each local array of a kernel that has been cut into pieces."""

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from cubelet.dialects import kernel, variable
from cubelet.dialects.builder import Builder
from cubelet.dialects.storage_types import array_type, spec_of
from cubelet.dialects.types import item_of
from cubelet.dialects.variable.storage import scalar_count
from cubelet.passes.structure import at_start, erase, holders_of, move_ops
from cubelet.passes.variable.expand_positions import build_position


def has_runs(array: SSAValue) -> bool:
    """Whether any access moves several scalars, so that one unit's elements must stay together."""
    users = (use.operation for use in array.uses)
    return any(item_of((op.results or op.operands)[-1]).width for op in users)


def _share(array: variable.LocalArrayOp, users: list[Operation], function: kernel.FuncOp) -> None:
    """Give each unit a part of one shared array, interleaved so that units are neighbours."""
    length, units, in_runs = (
        scalar_count(array.result) or 0,
        function.cube_size,
        has_runs(array.result),
    )
    spec = spec_of(array.result)._replace(shape=(length * units,), space="shared", item_width=None)
    shared = Builder.ahead_of(array).value(
        variable.SharedMemoryOp, (), array_type(spec), array.properties
    )
    for op in users:
        b = Builder.ahead_of(op)
        unit, offset = build_position(b, function.cube_dim, "unit_pos", None), op.operands[1]
        major, scale, minor = (unit, length, offset) if in_runs else (offset, units, unit)
        op.operands[0] = shared
        op.operands[1] = b.compute("add", b.compute("mul", major, b.constant(scale)), minor)
    erase(array)


def place_local_arrays(function: kernel.FuncOp) -> None:
    """An array that one run of one piece uses moves into it. Any other must outlive its piece."""
    for array in [op for op in function.body.block.ops if isinstance(op, variable.LocalArrayOp)]:
        users = [use.operation for use in array.result.uses]
        pieces = [op for op in holders_of(users) if isinstance(op, kernel.UnitsOp)]
        if len(pieces) == 1 and not any(isinstance(op, scf.WhileOp) for op in holders_of(pieces)):
            move_ops([array], at_start(pieces[0].body.block, array))
        else:
            _share(array, users, function)
