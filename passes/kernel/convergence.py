"""Finds the places where a cube's units cannot simply move in step."""

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from cubelet.dialects import kernel, variable
from cubelet.dialects.storage_types import spec_of
from cubelet.passes.dead_code import sources_of
from cubelet.passes.structure import Loop, blocks_of, holders_of, is_pure, nested_ops
from cubelet.passes.variable.uniformity import condition_of


def barriers_in(ops: Sequence[Operation]) -> list[kernel.LocalBarrierOp]:
    return [op for op in ops if isinstance(op, kernel.LocalBarrierOp)]


def is_final_guard(op: Operation, holders: set[Operation]) -> bool:
    """Whether `op` is an `if` with barriers in one branch, whose other units go to their end."""
    if not isinstance(op, scf.IfOp) or op.results:
        return False
    waiting = [
        any(inner in holders or isinstance(inner, kernel.LocalBarrierOp) for inner in block.ops)
        for block in blocks_of(op)
    ]
    while isinstance(op, scf.IfOp):
        following = op.next_op
        while following is not None and is_pure(following):
            following = following.next_op
        if following is None or following.next_op is not None:
            return False
        parent = op.parent_op()
        assert parent is not None
        op = parent
    return isinstance(op, kernel.FuncOp) and sum(waiting) == 1


def has_divergent_barrier(barriers: Sequence[Operation], varying: set[SSAValue]) -> bool:
    """Whether some units may wait at a barrier while others, which have not ended, do not."""
    holders = holders_of(barriers)
    return any(
        condition_of(op) in varying and not is_final_guard(op, holders)
        for op in holders
        if isinstance(op, scf.IfOp | scf.WhileOp)
    )


def _dependencies(start: Sequence[SSAValue], inside: set[Operation]) -> list[SSAValue]:
    """`start`, and all that it depends on among the values that the ops `inside` define."""
    found, seen = list(start), set(start)
    for value in found:
        owner = value.owner
        op = owner if isinstance(owner, Operation) else owner.parent_op()
        if op is None or op not in inside:
            continue
        more = [*sources_of(value), condition_of(op)] if op.regions else op.operands
        found.extend(new for new in dict.fromkeys(more) if new not in seen)
        seen.update(more)
    return found


def is_spin_loop(op: scf.WhileOp) -> bool:
    """Whether a loop may be waiting for another unit to change memory.

    It is if its condition depends on an atomic, or on one place that it does not itself write.
    """
    loop, ops = Loop(op), nested_ops(op)
    reads = [
        inner
        for inner in ops
        if isinstance(inner, variable.ReadOp | variable.AtomicOp)
        and spec_of(inner.operands[0]).space in ("output", "shared")
        and inner.results[0].first_use is not None
    ]
    if not reads:
        return False
    inside = {op, *ops}
    needed = set(_dependencies([loop.condition], inside))
    reads = [read for read in reads if read.results[0] in needed]
    if any(isinstance(read, variable.AtomicOp) for read in reads):
        return True
    counters = {value for i, value in enumerate(loop.before.args) if loop.step_of(i)}
    written = {inner.operands[0] for inner in ops if isinstance(inner, variable.WriteOp)}
    carried = {*loop.before.args, *loop.after.args}
    return not counters & needed and any(
        read.operands[0] not in written
        and carried.isdisjoint(_dependencies(read.operands[1:], set(ops)))
        for read in reads
    )


def _critical_section(spin: Operation) -> list[Operation]:
    """If `spin` takes a lock, the ops of its block from there to the lock's release."""
    locks = {
        op.operands[0]
        for op in nested_ops(spin)
        if isinstance(op, variable.AtomicOp) and op.kind.data in ("compare_and_swap", "swap")
    }
    assert spin.parent is not None and spin.next_op is not None
    block = nested_ops(spin.parent)
    rest = block[block.index(spin.next_op) :]
    for position, op in enumerate(rest):
        if isinstance(op, variable.AtomicOp | variable.WriteOp) and op.operands[0] in locks:
            return rest[:position]
    return []


def meetings_after(spins: Sequence[Operation], ops: Sequence[Operation]) -> list[Operation]:
    """The subcube ops that must wait for units which are still in one of the loops `spins`.

    One that a unit reaches with the lock that the others want cannot wait for them.
    """
    if not spins:
        return []
    exempt = {op for spin in spins for op in (*nested_ops(spin), *_critical_section(spin))}
    loops = [op for op in holders_of(spins) if isinstance(op, scf.WhileOp)]
    first = min(ops.index(op) for op in (*spins, *loops))
    return [op for op in ops[first:] if isinstance(op, variable.SubcubeOp) and op not in exempt]
