"""What can be told about a loop by looking at it, and the rough cost of a function."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import func, scf
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from cubelet.core.dtypes import I64
from cubelet.dialects import simd, variable
from cubelet.dialects.types import find_item, item_of
from cubelet.lowering.llvm.program import Program
from cubelet.passes.structure import Loop, conjuncts

_ASSUMED_TRIPS = 32
_TILE_PRODUCT_COST = 2000
_MAX_COST = 1 << 40
_INNERMOST_STRIP = 1 << 22
_OUTER_STRIP = 1 << 10
_HARMLESS = (simd.ConstantOp, simd.ComputeOp, scf.ConditionOp)
_DIRECTIONS = {"lt": 1, "gt": -1}


class CountedLoop(NamedTuple):
    """A loop whose counter moves by a fixed step towards a fixed bound."""

    start: SSAValue
    stop: SSAValue
    step: int
    tested: SSAValue
    """What is compared with `stop`: the counter plus a constant."""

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
            if isinstance(value, BlockArgument) and value.owner is loop.after_region.block:
                value = test.operands[1 + value.index]
            elif (terms := _operands_of("add", value)) and (term := _integer(terms[1])):
                value, distance = terms[0], distance + term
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
                return CountedLoop(loop.operands[counter.index], bound, step, tested)
    return None


def may_never_end(loop: scf.WhileOp) -> bool:
    parts = Loop(loop)
    is_bounded = any(_reaches_bound(parts, term) for term in conjuncts(parts.condition))
    return not (is_bounded or as_counted(loop) or _clears_bits(loop))


def _reaches_bound(parts: Loop, condition: SSAValue) -> bool:
    """Recognise `counter < bound` or `start + counter < bound`, for a counter that rises by one."""
    compared = _operands_of("lt", condition)
    if not compared or parts.defines(compared[1]):
        return False
    moving = [x for x in _operands_of("add", compared[0]) or compared[:1] if parts.defines(x)]
    if len(moving) != 1 or moving[0] not in parts.before.args:
        return False
    step = parts.step_of(parts.before.args.index(moving[0]))
    return step is not None and (step[0], _integer(step[1])) == ("add", 1)


def strip_length(loop: scf.WhileOp, counted: CountedLoop) -> int | None:
    """How far the counter of a loop that may be long goes between two polls.

    None if it is short, or cannot be left and entered again without doing something twice.
    """
    is_innermost = not any(isinstance(op, scf.WhileOp) for op in loop.walk() if op is not loop)
    trips = _INNERMOST_STRIP if is_innermost else _OUTER_STRIP
    is_short = counted.trips is not None and counted.trips <= trips
    only_tests = all(isinstance(op, _HARMLESS) for op in loop.before_region.ops)
    if is_short or item_of(counted.stop) != (I64, None) or not (only_tests or is_tested_last(loop)):
        return None
    return trips * counted.step if abs(counted.step) < 1 << 32 else None


def is_tested_last(loop: scf.WhileOp) -> bool:
    return isinstance(loop.after_region.block.first_op, scf.YieldOp)


def _clears_bits(loop: scf.WhileOp) -> bool:
    """Recognise `while x != 0: x &= x - 1`, which visits the lanes of a mask."""
    before, after = loop.before_region.block, loop.after_region.block
    assert before.last_op is not None and after.last_op is not None
    condition, *forwarded = before.last_op.operands
    tested = _operands_of("ne", condition) or next(
        (_operands_of("eq", inverse) for inverse in _operands_of("not", condition)), ()
    )
    if not tested or _integer(tested[1]) != 0 or tested[0] not in before.args:
        return False
    names = [name for name, value in zip(after.args, forwarded, strict=True) if value is tested[0]]
    kept = _operands_of("and", after.last_op.operands[before.args.index(tested[0])])
    below = _operands_of("sub", kept[1]) if kept and kept[0] in names else ()
    return bool(below) and below[0] is kept[0] and _integer(below[1]) == 1


def _operands_of(function: str, value: SSAValue) -> Sequence[SSAValue]:
    """What `value` is computed from, if it is computed by that function."""
    owner = value.owner
    if isinstance(owner, simd.ComputeOp) and owner.function_name.data == function:
        return owner.operands
    return ()


def _integer(value: SSAValue) -> int | None:
    if not isinstance(value.owner, simd.ConstantOp):
        return None
    dtype, width = item_of(value)
    return int(value.owner.value) if dtype.is_integer and width is None else None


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
        if isinstance(op, variable.TileProductOp):
            return _TILE_PRODUCT_COST
        item = find_item(op.results[0].type) if op.results else None
        return 1 + (item.dtype.size * item.width // register if item and item.width else 0)

    return min(of_op(function), _MAX_COST)
