"""Which ops may run between the same two barriers. Only those can race within a cube."""

from collections import defaultdict
from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Operation

from cubelet.dialects import kernel
from cubelet.passes.structure import blocks_of

_WHILE_LOOPS = (kernel.WhileOp, scf.WhileOp)


def _starts(op: Operation) -> list[Operation | None]:
    return [block.first_op for block in blocks_of(op)]


def _successors(op: Operation) -> list[Operation | None]:
    """The ops that a unit may run right after `op`, and for some loops a few more."""
    if isinstance(op, kernel.ReturnOp):
        return []
    if isinstance(op, kernel.BreakOp | kernel.LeaveOp):
        return [op.target.next_op]
    if isinstance(op, kernel.ContinueOp):
        return [op.target]
    if op.regions:
        if isinstance(op, (*_WHILE_LOOPS, kernel.ScopeOp)):
            return _starts(op)[:1]
        return _starts(op) if len(_starts(op)) == 2 else [*_starts(op), op.next_op]
    if op.next_op is not None or (parent := op.parent_op()) is None:
        return [op.next_op]
    if isinstance(op, kernel.ConditionOp | scf.ConditionOp):
        return [_starts(parent)[1], parent.next_op]
    return [parent if isinstance(parent, (*_WHILE_LOOPS, kernel.LoopOp)) else parent.next_op]


def find_intervals(
    entry: kernel.FuncOp, barriers: Sequence[kernel.LocalBarrierOp]
) -> dict[Operation, set[object]]:
    """For each op, the barriers that a unit may have passed last. The kernel stands for none."""
    intervals = defaultdict[Operation, set[object]](set)
    starts = [(entry, entry.body.block.first_op), *((op.identity, op.next_op) for op in barriers)]
    for start, first in starts:
        work = [first]
        while work:
            if (op := work.pop()) is not None and start not in intervals[op]:
                intervals[op].add(start)
                if not isinstance(op, kernel.LocalBarrierOp):
                    work.extend(_successors(op))
    return intervals
