"""Removes what has no effect and feeds none, also around loops."""

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Block, BlockArgument, Operation, OpResult, Region, SSAValue

from cubelet.dialects import kernel, simd, variable
from cubelet.dialects.builder import Builder
from cubelet.passes.structure import (
    blocks_of,
    erase,
    is_pure,
    kind_test,
    nested_ops,
    terminator,
    types_of,
)

_has_no_effect = kind_test(
    simd.SplatOp,
    simd.ConcatOp,
    simd.ShuffleOp,
    simd.PermuteOp,
    simd.ExtractOp,
    simd.MaskTestOp,
    simd.MaskBitsOp,
    simd.LookupOp,
    simd.LoadOp,
    simd.GatherOp,
    variable.ReadOp,
    variable.ViewOp,
    variable.AllocationOp,
    # A ballot stays: with no result in use, it is the point at which a subcube meets.
    variable.SubcubeReduceOp,
    variable.SubcubeScanOp,
    variable.SubcubeElectOp,
    variable.SubcubeShuffleOp,
    kernel.UnitsOp,
    scf.IfOp,
    scf.YieldOp,
    scf.ConditionOp,
)


def sources_of(value: SSAValue) -> Sequence[SSAValue]:
    """The values that control flow passes to `value`."""
    if isinstance(value, OpResult):
        op, index = value.op, value.index
        if isinstance(op, scf.IfOp):
            return [terminator(block).operands[index] for block in blocks_of(op)]
    else:
        assert isinstance(value, BlockArgument)
        op, index = value.block.parent_op(), value.index
    if not isinstance(op, scf.WhileOp):
        return ()
    before, after = blocks_of(op)
    if value.owner is before:
        return op.operands[index], terminator(after).operands[index]
    return terminator(before).operands[index + 1], after.args[index], op.results[index]


def _find_live(ops: Sequence[Operation]) -> set[Operation | SSAValue]:
    """The live ops, and the live values among those that control flow passes on."""
    live: set[Operation | SSAValue] = set()
    values: list[SSAValue] = []

    def mark(op: Operation | None) -> None:
        while op is not None and op not in live:
            live.add(op)
            if type(op) is scf.WhileOp:
                values.append(terminator(op.regions[0].block).operands[0])
            else:
                values.extend(op.operands)
            block = op.parent
            op = block.parent.parent if block and block.parent else None

    for op in ops:
        if not (is_pure(op) or _has_no_effect(op)):
            mark(op)
    while values:
        value = values.pop()
        if type(value) is OpResult:
            mark(value.op)
            if not value.op.regions:
                continue
        if value not in live:
            live.add(value)
            values.extend(sources_of(value))
    return live


def _keep(
    values: Sequence[SSAValue], models: Sequence[SSAValue], live: set[Operation | SSAValue]
) -> list[SSAValue]:
    return [value for value, model in zip(values, models, strict=True) if model in live]


def _prune_arguments(block: Block, live: set[Operation | SSAValue]) -> None:
    for argument in reversed(block.args):
        if argument not in live:
            block.erase_arg(argument, safe_erase=False)


def _prune(op: Operation, live: set[Operation | SSAValue]) -> None:
    """Drop the results and carried values of an `scf` op that are not live."""
    if isinstance(op, scf.WhileOp):
        before, after = blocks_of(op)
        test, end = terminator(before), terminator(after)
        op.operands = _keep(tuple(op.operands), before.args, live)
        end.operands = _keep(tuple(end.operands), before.args, live)
        test.operands = [test.operands[0], *_keep(test.operands[1:], op.results, live)]
        _prune_arguments(before, live)
        _prune_arguments(after, live)
    else:
        for block in blocks_of(op):
            end = terminator(block)
            end.operands = _keep(tuple(end.operands), op.results, live)
    kept = _keep(op.results, op.results, live)
    if len(kept) < len(op.results):
        blocks = [[region.detach_block(0)] if region.blocks else [] for region in op.regions]
        regions = [Region(block) for block in blocks]
        new = Builder.ahead_of(op).emit(type(op), op.operands, types_of(kept), regions=regions)
        new.attributes = op.attributes
        for old, result in zip(kept, new.results, strict=True):
            old.replace_all_uses_with(result)
        erase(op)


def _drop_empty_else(op: Operation, live: set[Operation | SSAValue]) -> None:
    block = op.regions[1].first_block
    if block and block.first_op is block.last_op and not any(x in live for x in op.results):
        op.regions[1].detach_block(block).drop_all_references()


def remove_dead_code(function: Operation) -> None:
    """Loops stay, since one that never ends has an effect."""
    ops = nested_ops(function)
    live = _find_live(ops)
    for op in reversed(ops):
        if op not in live:
            if type(op) not in (scf.YieldOp, scf.ConditionOp):
                erase(op)
        elif type(op) in (scf.IfOp, scf.WhileOp):
            if type(op) is scf.IfOp:
                _drop_empty_else(op, live)
            if not all(value in live for value in (*op.results, *op.regions[0].block.args)):
                _prune(op, live)
