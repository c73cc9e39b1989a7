"""Orders independent groups so that less memory is in use at once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.dialects import ssa
from cubelet.dialects.expr import GroupOp
from cubelet.passes.expr.estimate import Estimator, bytes_of, functions_of
from cubelet.passes.expr.liveness import overwritten_by

_WINDOW = 32
"""How many ready groups are compared, which keeps the time linear."""


def _segments(block: Block) -> Iterator[tuple[list[Operation], Operation]]:
    """Each run of groups and constants, with the op that ends it."""
    run: list[Operation] = []
    for op in list(block.ops):
        if isinstance(op, GroupOp | ssa.LoadConstantOp):
            run.append(op)
        else:
            yield run, op
            run = []


class _Segment:
    def __init__(self, ops: Sequence[Operation], estimate: Estimator) -> None:
        self.ops, inside = ops, set(ops)
        self.sizes: dict[SSAValue, int] = {
            x: estimate(bytes_of(x)) if isinstance(op, GroupOp) and not op.ahead else 0
            for op in ops
            for x in op.results
        }
        # A reader outside the segment never finishes here.
        self.readers: Counter[SSAValue] = Counter(x for x in self.sizes for _ in x.uses)
        self.after: dict[Operation, list[Operation]] = {op: [] for op in ops}
        self.waiting: Counter[Operation] = Counter()
        earlier: dict[SSAValue, list[Operation]] = {}
        for op in ops:
            needed = {x.owner for x in op.operands if isinstance(x.owner, Operation)} & inside
            # Overtaking another reader would cost an op its chance to work in place.
            for place in overwritten_by(op).values():
                needed.update(earlier.get(op.operands[place], ()))
            for other in needed:
                self.after[other].append(op)
            self.waiting[op] = len(needed)
            for x in op.operands:
                earlier.setdefault(x, []).append(op)

    def growth(self, op: Operation, readers: Counter[SSAValue]) -> int:
        freed = (self.sizes[x] for x in op.operands if readers[x] == 1)
        return sum(self.sizes[x] for x in op.results) - sum(freed)

    def peak(self, order: Sequence[Operation]) -> int:
        readers, live, peak = self.readers.copy(), 0, 0
        for op in order:
            peak = max(peak, live + sum(self.sizes[x] for x in op.results))
            live += self.growth(op, readers)
            readers.subtract(op.operands)
        return peak

    def greedy_order(self) -> list[Operation]:
        """Run what has just become ready, unless only another group frees memory."""
        readers, order = self.readers.copy(), list[Operation]()
        ready = [op for op in reversed(self.ops) if not self.waiting[op]]
        while ready:
            places = range(len(ready) - 1, max(len(ready) - 1 - _WINDOW, -1), -1)
            op = ready.pop(
                min(places, key=lambda place: min(self.growth(ready[place], readers), 1))
            )
            order.append(op)
            readers.subtract(op.operands)
            self.waiting.subtract(self.after[op])
            ready += [other for other in reversed(self.after[op]) if not self.waiting[other]]
        return order


@dataclass(frozen=True)
class OrderPass(ModulePass):
    """Reorders the groups between any two other ops, if that lowers the estimated peak of memory.

    The strategy `least_compute` keeps the order of the source.

    Needs: groups, before `expr-insert-copies`.
    """

    name = "expr-order"
    strategy: str = "balanced"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_of(op) if self.strategy != "least_compute" else ():
            estimate = Estimator(function)
            for block in function.body.blocks:
                for ops, end in _segments(block):
                    segment = _Segment(ops, estimate)
                    if segment.peak(order := segment.greedy_order()) < segment.peak(ops):
                        for moved in order:
                            block.insert_op_before(block.detach_op(moved), end)
