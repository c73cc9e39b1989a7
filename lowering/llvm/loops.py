"""What can be told about a loop by looking at it, and the rough cost of a function."""

from typing import NamedTuple

from xdsl.dialects import func, scf
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from cubelet.core.dtypes import I32, I64
from cubelet.dialects import simd
from cubelet.dialects.types import find_item
from cubelet.lowering.llvm.program import Program

_ASSUMED_TRIPS = 32
_MAX_COST = 1 << 40
_DIRECTIONS = {"lt": 1, "gt": -1}


class CountedLoop(NamedTuple):
    """A loop whose counter moves by a fixed step towards a fixed bound."""

    start: SSAValue
    stop: SSAValue
    step: int

    @property
    def trips(self) -> int | None:
        start, stop = _integer(self.start), _integer(self.stop)
        return None if start is None or stop is None else max(-((start - stop) // self.step), 0)


def as_counted(loop: scf.WhileOp) -> CountedLoop | None:
    """Recognise a loop that goes on while `counter < bound`, or `>`, tested first or last."""
    before = loop.before_region.block
    test, repeat = before.last_op, loop.after_region.block.last_op
    assert test is not None and repeat is not None
    compare = test.operands[0].owner
    if not isinstance(compare, simd.ComputeOp) or compare.function.name not in _DIRECTIONS:
        return None

    def trace(value: SSAValue) -> tuple[SSAValue, int]:
        """The value as another plus a constant."""
        distance = 0
        while True:
            owner = value.owner
            if isinstance(value, BlockArgument) and owner is loop.after_region.block:
                value = test.operands[1 + value.index]
            elif (
                isinstance(owner, simd.ComputeOp)
                and owner.function.name == "add"
                and (term := _integer(owner.operands[1])) is not None
            ):
                value, distance = owner.operands[0], distance + term
            else:
                return value, distance

    direction = _DIRECTIONS[compare.function.name]
    for tested, bound, sign in (
        (*compare.operands, direction),
        (*compare.operands[::-1], -direction),
    ):
        counter, _ = trace(tested)
        is_fixed = _integer(bound) is not None or not loop.is_ancestor(bound.owner)
        if isinstance(counter, BlockArgument) and counter.owner is before and is_fixed:
            origin, step = trace(repeat.operands[counter.index])
            if origin is counter and step * sign > 0:
                return CountedLoop(loop.operands[counter.index], bound, step)
    return None


def _integer(value: SSAValue) -> int | None:
    if isinstance(value.owner, simd.ConstantOp) and find_item(value.type) in (
        (I32, None),
        (I64, None),
    ):
        return int.from_bytes(value.owner.data.data, "little", signed=True)
    return None


def estimate_cost(program: Program, function: Operation) -> int:
    """A rough count of the instructions that one run of a function takes."""
    of_helpers: dict[Operation, int] = {}
    register = program.target.vector_bytes

    def of_block(block: Block) -> int:
        return sum(map(of_op, block.ops))

    def of_op(op: Operation) -> int:
        if op.regions:
            costs = [of_block(block) for region in op.regions for block in region.blocks]
            if not isinstance(op, scf.WhileOp):
                return max(costs)
            trips = (counted := as_counted(op)) and counted.trips
            return sum(costs) * (_ASSUMED_TRIPS if trips is None else trips)
        if isinstance(op, func.CallOp):
            if (callee := program.calls.callee(op)) not in of_helpers:
                of_helpers[callee] = of_op(callee)
            return of_helpers[callee]
        item = find_item(op.results[0].type) if op.results else None
        return 1 + (item.dtype.size * item.width // register if item and item.width else 0)

    return min(of_op(function), _MAX_COST)
