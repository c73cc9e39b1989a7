"""What a linear integer's least and greatest lane decide for the whole block.

Comparisons become masks with scalar shortcuts. Clamps, divisions and widening casts keep a linear
form under a scalar guard, which fails only in the few blocks that straddle a boundary.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from xdsl.ir import SSAValue

from cubelet.core.dtypes import BOOL, I32, I64, DType
from cubelet.lowering.variable_to_simd.lanes import Lanes
from cubelet.lowering.variable_to_simd.values import Flags, Guarded, LaneValue, Lazy, Linear, Mask


class Extremes(NamedTuple):
    """The least and the greatest value of some lanes, if `sound` is true: nothing wraps."""

    low: SSAValue
    high: SSAValue
    sound: SSAValue


def extremes(lanes: Lanes, x: Linear, live: Flags) -> Extremes:
    b = lanes.builder

    def ends(function: str, scalar: SSAValue, steps: list[int]) -> list[SSAValue]:
        return [b.compute(function, scalar, b.constant(end)) for end in (min(steps), max(steps))]

    (low, high), provisos = ends("add", x.base, x.offsets[live].tolist()), list[SSAValue]()
    for factor, steps in x.terms:
        products = ends("mul", factor, steps[live].tolist())
        low = b.compute("add", low, b.compute("min", *products))
        high = b.compute("add", high, b.compute("max", *products))
        limit = (1 << 59) // int(abs(steps).max())
        provisos.append(b.spans(factor, factor, -limit, limit))
    if not lanes.unwrapped_range(x).within(*I64.limits):
        provisos.append(b.compute("le", low, high))
    return Extremes(low, high, b.all_of(*provisos))


def _is_fixed(lanes: Lanes, x: Linear, y: Linear) -> bool:
    """Whether all lanes of both are constants, which the builder will fold."""
    return all(side.is_plain and side.base in lanes.builder.constants for side in (x, y))


def _compare(function: str, lanes: Lanes, x: Linear, y: Linear, plainly: Lazy) -> LaneValue | None:
    b, live = lanes.builder, lanes.active.possible
    if x.is_plain and y.is_plain:
        first, second = (lanes.settle(replace(side, offsets=side.offsets[live])) for side in (x, y))
        if isinstance(first, SSAValue) and isinstance(second, SSAValue):
            return b.compute(function, first, second)
    if _is_fixed(lanes, x, y):
        return None

    def ordered(small: Linear, large: Linear, relation: str) -> SSAValue:
        below, above = extremes(lanes, small, live), extremes(lanes, large, live)
        return b.all_of(below.sound, above.sound, b.compute(relation, below.high, above.low))

    def apart() -> SSAValue:
        return b.compute("or", ordered(x, y, "lt"), ordered(y, x, "lt"))

    def vector() -> SSAValue:
        return _compare_in_i32(function, lanes, x, y) or plainly()

    if function == "eq":
        return Mask(live, vector, lambda: b.constant(False, BOOL), apart)
    first, second = lanes.range_of(x, I64), lanes.range_of(y, I64)
    if first.high < second.low or first.low >= second.high:
        return b.constant(first.high < second.low, BOOL)
    return Mask(live, vector, lambda: ordered(x, y, "lt"), lambda: ordered(y, x, "le"))


def _compare_in_i32(function: str, lanes: Lanes, x: Linear, y: Linear) -> SSAValue | None:
    """Compare base + offsets with a scalar as the offsets with the difference, which is small."""
    b, (moving, fixed) = lanes.builder, (y, x) if x.is_uniform else (x, y)
    known, offsets = lanes.unwrapped_range(moving), moving.offsets
    if not (fixed.is_uniform and moving.is_plain and known.within(-1 << 61, 1 << 62)):
        return None
    distance = b.compute("sub", b.clamp(fixed.base, known.low - 1, known.high + 1), moving.base)
    near = b.clamp(distance, int(offsets.min()) - 1, int(offsets.max()) + 1)
    pair = b.constant(offsets, I32, lanes.count), b.splat(b.cast(near, I32), lanes.count)
    return b.compute(function, *(pair if moving is x else pair[::-1]))


def _guarded(
    lanes: Lanes, holds: SSAValue, fast: SSAValue | Linear, slow: Lazy
) -> LaneValue | None:
    known = lanes.builder.integer(holds)
    return Guarded(holds, fast, slow) if known is None else fast if known else None


def _clamp(function: str, lanes: Lanes, x: Linear, y: Linear, plainly: Lazy) -> LaneValue | None:
    if x.is_uniform:
        x, y = y, x
    if not y.is_uniform or _is_fixed(lanes, x, y):
        return None
    b, (low, high, sound) = lanes.builder, extremes(lanes, x, lanes.active.possible)
    stays = b.compute("le", high, y.base) if function == "min" else b.compute("le", y.base, low)
    return _guarded(lanes, b.all_of(sound, stays), x, plainly)


def _divide(function: str, lanes: Lanes, x: Linear, y: Linear, plainly: Lazy) -> LaneValue | None:
    """A block that lies within one row has a uniform quotient and a linear remainder."""
    b, divisor, steps = lanes.builder, y.base, x.offsets - x.offsets.min()
    has_long_rows = b.range_of(divisor).high > 2 * int(steps.max())
    if not (y.is_uniform and x.is_plain and has_long_rows) or _is_fixed(lanes, x, y):
        return None
    low, _, sound = extremes(lanes, x, lanes.all.possible)
    column, span = b.compute("floor_mod", low, divisor), b.constant(int(steps.max()))
    fits = b.compute("lt", span, divisor), b.compute("lt", column, b.compute("sub", divisor, span))
    is_quotient = function == "floor_div"
    fast = b.compute("floor_div", low, divisor) if is_quotient else Linear(I64, column, steps)
    return _guarded(lanes, b.all_of(sound, *fits), fast, plainly)


def widen(lanes: Lanes, x: Linear, result: DType, plainly: Lazy) -> LaneValue | None:
    """A cast to a wider integer, which stays linear unless some lane has wrapped."""
    b, (low, high, sound) = lanes.builder, extremes(lanes, x, lanes.active.possible)
    fits = b.all_of(sound, b.spans(low, high, *x.dtype.limits))
    return _guarded(lanes, fits, replace(x, dtype=result), plainly)


RULES: dict[str, Callable[[Lanes, Linear, Linear, Lazy], LaneValue | None]] = {
    function: partial(rule, function)
    for rule, functions in (
        (_compare, ("lt", "eq")),
        (_clamp, ("min", "max")),
        (_divide, ("floor_div", "floor_mod")),
    )
    for function in functions
}
"""For i64 operands without a `rest`. The last argument builds the result as a plain vector."""
