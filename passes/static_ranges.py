"""Ranges of values in IR that is only being read, found on demand from their definitions."""

from collections.abc import Callable, Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from cubelet.core.abi import MAX_CUBES
from cubelet.dialects import variable
from cubelet.dialects.types import item_of
from cubelet.passes import ranges
from cubelet.passes.ranges import Range
from cubelet.passes.structure import Loop, conjuncts, constant_integer, function_of

RangeOf = Callable[[SSAValue], Range]

_GRID_RANGES = {"cube_pos": Range(0, MAX_CUBES - 1), "cube_count": Range(1, MAX_CUBES)}
_EXTENTS = Range(0, 1 << 62)
_DEEPEST = 64


def launch_range(op: Operation) -> Range | None:
    """What every launch guarantees of an op's result."""
    if isinstance(op, variable.PositionOp):
        return _GRID_RANGES.get(op.FAMILY)
    return _EXTENTS if isinstance(op, variable.ShapeOp) else None


def evaluator(given: Callable[[SSAValue], Range | None]) -> RangeOf:
    """The range of an integer: what `given` says, or else what its definition implies."""
    found: dict[SSAValue, Range] = {}

    def evaluate(value: SSAValue, depth: int = 0) -> Range:
        if (known := found.get(value) or given(value)) is None:
            dtype, (function, operands) = item_of(value).dtype, function_of(value)
            if function and depth < _DEEPEST and not item_of(operands[-1]).dtype.is_float:
                known = ranges.transfer(function, [evaluate(x, depth + 1) for x in operands], dtype)
            elif (constant := constant_integer(value)) is not None:
                known = ranges.exactly(constant)
            elif not (isinstance(op := value.owner, Operation) and (known := launch_range(op))):
                known = ranges.anything(dtype)
        found[value] = known
        return known

    return evaluate


def box_ranges(box: Sequence[range]) -> RangeOf:
    """Ranges within the units of a box."""

    def given(value: SSAValue) -> Range | None:
        op = value.owner
        if isinstance(op, variable.PositionOp) and op.FAMILY == "unit_pos" and op.AXIS is not None:
            return Range(box[op.AXIS][0], box[op.AXIS][-1])
        return None

    return evaluator(given)


def loop_ranges(loop: Loop, outer: RangeOf, carried: Mapping[SSAValue, Range]) -> RangeOf:
    """Ranges within a loop, given those of the values around it and of some that it carries."""

    def given(value: SSAValue) -> Range | None:
        if (origin := loop.origin(value)) is not value:
            return evaluate(origin)
        return carried.get(value) if loop.defines(value) else outer(value)

    evaluate = evaluator(given)
    return evaluate


def orderings(condition: SSAValue) -> list[tuple[SSAValue, ...]]:
    """Pairs (a, b) for which a true `condition` says that a < b."""
    terms = map(function_of, conjuncts(condition))
    return [pair[:: 1 if name == "lt" else -1] for name, pair in terms if name in ("lt", "gt")]


def counter_range(loop: Loop, index: int, outer: RangeOf) -> Range | None:
    """The range of a carried integer to which each round adds something."""
    if (found := loop.step_of(index)) is None:
        return None
    evaluate, counter = loop_ranges(loop, outer, {}), loop.before.args[index]
    start, step = outer(loop.initial[index]), evaluate(found[1])
    if found[0] == "sub":
        step = Range(-step.high, -step.low, step.zeros)
    dtype = item_of(counter).dtype
    (least, greatest), zeros = dtype.limits, min(start.zeros, step.zeros)
    if dtype.bits == 64 and step.within(-256, 256):
        # It would take months of rounds to get this far.
        low, high = start.low + (min(step.low, 0) << 53), start.high + (max(step.high, 0) << 53)
    else:
        low = start.low if step.low >= 0 else least - 1
        high = start.high if step.high <= 0 else greatest + 1
    for small, large in orderings(loop.condition):
        if small is counter and step.low >= 0:
            bound = max(start.high, evaluate(large).high - 1 + step.high)
            high = min(high, bound)
        elif large is counter and step.high <= 0:
            bound = min(start.low, evaluate(small).low + 1 + step.low)
            low = max(low, bound)
    may_wrap = low < least or high > greatest
    return Range(least, greatest, zeros) if may_wrap else Range(low, high, zeros)
