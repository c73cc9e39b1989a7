"""Removes what has no effect and feeds none, also around loops."""

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Block, BlockArgument, Operation, OpResult, Region, SSAValue

from cubelet.dialects import kernel, simd, variable
from cubelet.dialects.builder import Builder
from cubelet.passes.structure import PURE_OPS, blocks_of, erase, nested_ops, terminator, types_of

_REMOVABLE = (
    *PURE_OPS,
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
    live: set[Operation | SSAValue] = set()
    work: list[Operation | SSAValue] = [op for op in ops if not isinstance(op, _REMOVABLE)]
    while work:
        if (node := work.pop()) in live:
            continue
        live.add(node)
        if isinstance(node, Operation):
            if isinstance(node, scf.WhileOp):
                work.append(terminator(node.regions[0].block).operands[0])
            else:
                work.extend(node.operands)
            if (parent := node.parent_op()) is not None:
                work.append(parent)
        else:
            if isinstance(owner := node.owner, Operation):
                work.append(owner)
            if not isinstance(owner, Operation) or owner.regions:
                work.extend(sources_of(node))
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
        op = new
    block = op.regions[1].first_block
    if isinstance(op, scf.IfOp) and not op.results and block and block.first_op is block.last_op:
        op.regions[1].detach_block(block)


def remove_dead_code(function: Operation) -> None:
    """Loops stay, since one that never ends has an effect."""
    ops = nested_ops(function)
    live = _find_live(ops)
    for op in reversed(ops):
        if isinstance(op, scf.YieldOp | scf.ConditionOp):
            continue
        if op not in live:
            erase(op)
        elif isinstance(op, scf.IfOp | scf.WhileOp):
            _prune(op, live)
