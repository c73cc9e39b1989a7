"""The algebra of integers that are linear in the lane. A rule gives None if the result is not."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from xdsl.ir import SSAValue

from cubelet.core.dtypes import I64, U64, DType
from cubelet.lowering.variable_to_simd.lanes import MAX_OFFSET, Lanes
from cubelet.lowering.variable_to_simd.values import LaneValue, Linear, Offsets

MAX_TERMS = 3


def as_linear(lanes: Lanes, value: LaneValue, dtype: DType = I64) -> Linear:
    b, zeros = lanes.builder, np.zeros(lanes.count, np.int64)
    if isinstance(value, Linear):
        return value
    if isinstance(value, SSAValue):
        return Linear(dtype, b.cast(value, I64), zeros)
    return Linear(dtype, b.constant(0), zeros, rest=lanes.vector(value))


def _constant(lanes: Lanes, x: Linear) -> int | None:
    return lanes.builder.integer(x.base) if x.is_uniform else None


def _add(lanes: Lanes, x: Linear, y: Linear) -> Linear | None:
    b, terms, offsets = lanes.builder, dict(x.terms), x.offsets + y.offsets
    for factor, steps in y.terms:
        terms[factor] = terms.get(factor, 0) + steps
    if len(terms) > MAX_TERMS or any(
        abs(part).max() > MAX_OFFSET for part in (offsets, *terms.values())
    ):
        return None
    rest = b.compute("add", x.rest, y.rest) if x.rest and y.rest else x.rest or y.rest
    kept = tuple(term for term in terms.items() if term[1].any())
    return Linear(x.dtype, b.compute("add", x.base, y.base), offsets, kept, rest)


def _scale(lanes: Lanes, x: Linear, factor: SSAValue) -> Linear | None:
    b, known = lanes.builder, lanes.builder.integer(factor)
    is_small = known is not None and abs(known) * int(abs(x.offsets).max()) <= MAX_OFFSET
    terms = [(b.compute("mul", own, factor), steps) for own, steps in x.terms]
    rest = x.rest and b.compute("mul", x.rest, b.splat(factor, lanes.count))
    offsets = x.offsets * (known if is_small and known else 0)
    scaled = Linear(x.dtype, b.compute("mul", x.base, factor), offsets, rest=rest)
    more = Linear(
        x.dtype, b.constant(0), offsets * 0, (*terms, *(() if is_small else [(factor, x.offsets)]))
    )
    return _add(lanes, scaled, more)


def _neg(lanes: Lanes, x: Linear) -> Linear | None:
    return _scale(lanes, x, lanes.builder.constant(-1))


def _sub(lanes: Lanes, x: Linear, y: Linear) -> Linear | None:
    negated = _neg(lanes, y)
    return negated and _add(lanes, x, negated)


def _mul(lanes: Lanes, x: Linear, y: Linear) -> Linear | None:
    if x.is_uniform:
        x, y = y, x
    return _scale(lanes, x, y.base) if y.is_uniform else None


def _shl(lanes: Lanes, x: Linear, y: Linear) -> Linear | None:
    if (count := _constant(lanes, y)) is None or not 0 <= count < min(x.dtype.bits, 63):
        return None
    return _scale(lanes, x, lanes.builder.constant(1 << count))


def _aligned(lanes: Lanes, x: Linear) -> tuple[Linear, int] | None:
    """`x` with as many low zero bits in its base as can be had, and the number of those."""
    b = lanes.builder
    if not x.is_plain or x.dtype is U64 or not lanes.unwrapped_range(x).within(*x.dtype.limits):
        return None
    function, operands = b.definition(x.base)
    if function == "add" and (more := b.integer(operands[1])) is not None:
        is_small = abs(more) + int(abs(x.offsets).max()) < MAX_OFFSET
        if is_small and b.range_of(operands[0]).within(-1 << 62, 1 << 62):
            x = replace(x, base=operands[0], offsets=x.offsets + more)
    return x, min(b.range_of(x.base).zeros, 62)


def _fit(offsets: Offsets, bits: int) -> bool:
    return offsets.min() >= 0 and int(offsets.max()) < 1 << bits


def _shr(lanes: Lanes, x: Linear, y: Linear) -> Linear | None:
    b, count = lanes.builder, _constant(lanes, y)
    if count is None or not 0 <= count < 62 or not (found := _aligned(lanes, x)):
        return None
    x, zeros = found
    if zeros < count and not _fit(x.offsets, zeros):
        return None
    return Linear(x.dtype, b.compute("shr", x.base, b.constant(count)), x.offsets >> count)


def _bitwise(function: str, lanes: Lanes, x: Linear, y: Linear) -> Linear | None:
    """Where the base and the offsets have no bit in common, each can be treated alone."""
    if x.is_uniform:
        x, y = y, x
    if not y.is_uniform or not (found := _aligned(lanes, x)):
        return None
    b, (x, zeros), known = lanes.builder, found, _constant(lanes, y)
    if function == "and" and known is not None and 0 <= known < min(1 << zeros, MAX_OFFSET):
        return Linear(x.dtype, b.constant(0), x.offsets & known)
    zeros = min(zeros, int(x.offsets.max()).bit_length())
    if not _fit(x.offsets, zeros):
        return None
    low_bits = (1 << zeros) - 1
    high = b.compute(function, x.base, b.compute("and", y.base, b.constant(~low_bits)))
    own = b.splat(b.compute("and", y.base, b.constant(low_bits)), lanes.count)
    low = b.compute(function, b.constant(x.offsets, I64, lanes.count), own)
    if low in b.constants:
        return Linear(x.dtype, high, b.constants[low])
    return Linear(x.dtype, high, x.offsets * 0, rest=low)


RULES: dict[str, Callable[..., Linear | None]] = {
    "add": _add,
    "sub": _sub,
    "neg": _neg,
    "mul": _mul,
    "shl": _shl,
    "shr": _shr,
    **{function: partial(_bitwise, function) for function in ("and", "or", "xor")},
}
