"""Merges one unit's accesses to neighbouring scalars, such as a point's coordinates, into items."""

from collections.abc import Hashable

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.dialects import kernel, variable
from cubelet.dialects.builder import Builder
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.types import ir_type, item_of
from cubelet.passes.aliasing import ALL_MEMORY, changed_by, memory_of
from cubelet.passes.structure import (
    blocks_of,
    constant_integer,
    erase,
    function_of,
    is_pure,
    kernels,
    nested_ops,
)
from cubelet.passes.variable.strides import UnitStrides

MAX_WIDTH = 8

Group = dict[int, Operation]
"""Accesses of one kind to one array, by their constant distance from one offset."""


def _split_offset(offset: SSAValue) -> tuple[SSAValue, int]:
    function, operands = function_of(offset)
    if function == "add" and (distance := constant_integer(operands[1])) is not None:
        return operands[0], distance
    return offset, 0


def _merge(base: SSAValue, group: Group, width: int) -> None:
    """Reads move up to the first of them, and writes down to the last."""
    ops = list(group.values())
    array, is_read = ops[0].operands[0], bool(ops[0].results)
    b, start = Builder.ahead_of(ops[0 if is_read else -1]), min(group)
    offset, dtype = b.compute("add", base, b.constant(start)), spec_of(array).dtype
    if is_read:
        item = b.read(array, offset, width=width, flat=True)
        for distance, op in group.items():
            operands = (item, b.constant(distance - start))
            op.results[0].replace_all_uses_with(
                b.value(variable.ItemGetOp, operands, ir_type(dtype))
            )
    else:
        scalars = [group[distance].operands[2] for distance in sorted(group)]
        item = _source_item(scalars) or b.value(variable.MakeItemOp, scalars, ir_type(dtype, width))
        b.write(item, array, offset, flat=True)
    for op in ops:
        erase(op)


def _source_item(scalars: list[SSAValue]) -> SSAValue | None:
    """The item that `scalars` are, whole and in order."""
    gets = [op for scalar in scalars if isinstance(op := scalar.owner, variable.ItemGetOp)]
    in_order = [constant_integer(op.index) for op in gets] == list(range(len(scalars)))
    is_whole = in_order and {item_of(op.item).width for op in gets} == {len(scalars)}
    return gets[0].item if is_whole and len({op.item for op in gets}) == 1 else None


def _merge_in(block: Block, kind: type[Operation], strides: UnitStrides) -> None:
    groups: dict[tuple[SSAValue, SSAValue], Group] = {}

    def close(memory: Hashable) -> None:
        for key in [key for key in groups if memory in (ALL_MEMORY, memory_of(key[0]))]:
            del groups[key]

    for op in list(block.ops):
        if is_pure(op):
            continue
        if type(op) is kind and not item_of((op.results or op.operands)[-1]).width:
            array, (base, distance) = op.operands[0], _split_offset(op.operands[1])
            group = groups.pop((array, base), {})
            if kind is variable.WriteOp:
                close(memory_of(array))
            # Only accesses that fill the gaps between neighbouring units gain from an item.
            width = (strides.of(base) or (0,))[0] or 0
            if 1 < width <= MAX_WIDTH:
                if distance in group or any(abs(distance - other) >= width for other in group):
                    group = {}
                group[distance] = op
                if len(group) == width:
                    _merge(base, group, width)
                else:
                    groups[array, base] = group
        elif op.regions or isinstance(op, kernel.CheckIndexOp | kernel.AssertOp):
            close(ALL_MEMORY)
        elif kind is variable.WriteOp and isinstance(op, variable.ReadOp):
            close(memory_of(op.array))
        elif (memory := changed_by(op)) is not None:
            close(memory)


class MergeAccessesPass(ModulePass):
    """Turns the accesses to `a[n * t]` up to `a[n * t + n - 1]` into one access to an item.

    The lanes of a block then move one contiguous vector, and no scatter is needed. An access never
    passes a check, or another access that may touch the same memory.

    Needs: `kernel.units` pieces with `lanes`, and flat accesses. Leaves: dead code.
    """

    name = "variable-merge-accesses"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in kernels(op):
            for piece in nested_ops(function):
                if type(piece) is not kernel.UnitsOp or piece.lanes is None:
                    continue
                if piece.lanes.get_values()[0] > 1:
                    strides = UnitStrides(ops := nested_ops(piece))
                    blocks = [block for holder in (piece, *ops) for block in blocks_of(holder)]
                    for block in blocks:
                        _merge_in(block, variable.ReadOp, strides)
                        _merge_in(block, variable.WriteOp, strides)
