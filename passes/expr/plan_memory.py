"""Gives the temporaries of each block their places in one arena."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.errors import CompileError
from cubelet.dialects import ssa
from cubelet.dialects.expr import GroupOp, NodeOp
from cubelet.dialects.locations import source_of
from cubelet.passes.expr.estimate import Estimator, bytes_of, functions_of
from cubelet.passes.expr.liveness import Liveness, is_array, overwritten_by


@dataclass(eq=False)
class Buffer:
    """Memory that a group of a block takes, and that later ops may go on using in place."""

    node: NodeOp
    size: Dim
    first: int
    last: int
    """The places in the block of the first and the last op that use it."""
    escapes: bool = False


def buffers_of(block: Block, liveness: Liveness) -> list[Buffer]:
    buffers: dict[SSAValue, Buffer] = {}
    for place, op in enumerate(block.ops):
        for x in op.operands:
            if x in buffers and is_array(x):
                buffers[x].last = place
                buffers[x].escapes |= op.next_op is None
        taken = overwritten_by(op)
        for x in op.results:
            if x in taken:
                if (source := op.operands[taken[x]]) in buffers:
                    buffers[x] = buffers[source]
            elif isinstance(op, GroupOp) and not op.ahead:
                buffers[x] = Buffer(op.yielded[x.index], bytes_of(x), place, place)
    for x in liveness.live_out[block].keys() & buffers.keys():
        buffers[x].escapes = True
    return list(dict.fromkeys(buffers.values()))


def slot_sizes(block: Block) -> dict[int, list[Dim]]:
    """The sizes in bytes of what each slot of the block's arena holds in turn."""
    sizes: dict[int, list[Dim]] = {}
    for op in block.ops:
        for node in op.yielded if isinstance(op, GroupOp) else ():
            if "slot" in node.metadata:
                sizes.setdefault(node.metadata["slot"], []).append(bytes_of(node.result))
    return sizes


def _assign_slots(block: Block, buffers: list[Buffer], estimate: Estimator) -> None:
    late = {op.symbol.data for op in block.ops if isinstance(op, ssa.BindOp)}
    forked = (x for op in block.ops if isinstance(op, ssa.ForkOp) for x in op.results)
    late |= dims.symbols_of(*map(bytes_of, forked))
    sizes: list[int] = []
    free: set[int] = set()
    busy: dict[int, int] = {}
    for buffer in buffers:
        if buffer.escapes or late & dims.symbols_of(buffer.size):
            continue
        for slot in [slot for slot, last in busy.items() if last < buffer.first]:
            del busy[slot]
            free.add(slot)
        size = estimate(buffer.size)
        # The tightest slot that is large enough, or else the one that must grow least.
        slot = min(
            free, key=lambda s: (sizes[s] < size, abs(sizes[s] - size), s), default=len(sizes)
        )
        if slot == len(sizes):
            sizes.append(0)
        free.discard(slot)
        sizes[slot], busy[slot] = max(sizes[slot], size), buffer.last
        buffer.node.annotate(slot=slot)


def peak_bytes(function: ssa.FuncOp, estimate: Estimator) -> int:
    """The most memory that a planned function holds at once, its results included."""
    liveness, peak = Liveness(function), 0
    for block in function.body.blocks:
        held = [*liveness.live_in[block], *block.args]
        allocated = [x for x in held if x.owner is not function.entry and not _is_weight(x.owner)]
        live = sum(estimate(bytes_of(x)) for x in allocated)
        live += sum(max(map(estimate, sizes)) for sizes in slot_sizes(block).values())
        changes = [(0, 0)]
        for buffer in buffers_of(block, liveness):
            if "slot" not in buffer.node.metadata:
                changes.append((buffer.first, size := estimate(buffer.size)))
                changes += [] if buffer.escapes else [(buffer.last + 1, -size)]
        for _, change in sorted(changes):
            peak = max(peak, live := live + change)
    return peak


def _is_weight(owner: Operation | Block) -> bool:
    return isinstance(owner, ssa.LoadConstantOp) or (
        isinstance(owner, GroupOp) and bool(owner.ahead)
    )


@dataclass(frozen=True)
class PlanMemoryPass(ModulePass):
    """Gives a `slot` to each result that dies in its block and whose size is known at its start.

    Results that are never alive together share a slot. A plan whose peak, at the typical extents,
    exceeds a `memory_budget` that is not 0 is an error.

    Needs: `expr-insert-copies`.
    """

    name = "expr-plan-memory"
    memory_budget: int = 0

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_of(op):
            liveness, estimate = Liveness(function), Estimator(function)
            for block in function.body.blocks:
                _assign_slots(block, buffers_of(block, liveness), estimate)
            if self.memory_budget and (peak := peak_bytes(function, estimate)) > self.memory_budget:
                raise CompileError(
                    f"the leanest plan takes {peak:,} bytes, "
                    f"over the budget of {self.memory_budget:,}",
                    source_of(function),
                    "Raise the memory budget, or work on smaller arrays.",
                )
