"""x**y as exp(y * log(x)), where the logarithm needs far more precision than x has."""

import math

from cubelet.core.dtypes import F32, F64
from cubelet.lowering.scalar.coefficients import POW_LOG, SHORT_EXP2, SHORT_LOG2, TWO_THIRDS
from cubelet.lowering.scalar.exponentials import exp_of_pair
from cubelet.lowering.scalar.logarithms import add_octaves, decompose, is_unusual
from cubelet.lowering.scalar.pairs import Pair, ordered_sum
from cubelet.lowering.scalar.values import (
    Value,
    apply,
    clamp,
    flip_sign,
    mul_add,
    patch,
    polynomial,
    shared,
    where,
)


@shared
def pow(x: Value, y: Value) -> Value:
    n, f = decompose(abs(x))
    magnitude = _in_f64(n.to(F64), f.to(F64), y.to(F64)) if x.dtype is F32 else _in_pairs(n, f, y)
    special = is_unusual(x) | ~apply("is_finite", y)
    return patch(special, magnitude, lambda: _special_cases(x, y, magnitude))


def _in_f64(n: Value, f: Value, y: Value) -> Value:
    s = f / (2 + f)
    power = clamp(y * mul_add(s, polynomial(s * s, SHORT_LOG2[F64]), n), 200)
    rounded = power + y.format.rounder
    significand = polynomial(power - (rounded - y.format.rounder), (1, *SHORT_EXP2[F64]))
    return (significand.bits + (rounded.bits << y.format.fraction_bits)).view(F64).to(F32)


def _in_pairs(n: Value, f: Value, y: Value) -> Value:
    s = Pair(f, f.like(0)) / ordered_sum(2, f)
    square = s * s
    two_thirds = Pair.constant(TWO_THIRDS, f)
    factor = ordered_sum(two_thirds.high, square.high * polynomial(square.high, POW_LOG[F64]))
    series = square * s * Pair(factor.high, factor.low + two_thirds.low)
    head = ordered_sum(2 * s.high, series.high)
    logarithm = add_octaves(Pair(head.high, mul_add(2, s.low, head.low + series.low)), n)
    return exp_of_pair(ordered_sum(logarithm.high, logarithm.low) * y)


def _special_cases(x: Value, y: Value, magnitude: Value) -> Value:
    """What C prescribes for a negative x, and for zeros, infinities and NaN."""
    size, is_whole = abs(x), apply("trunc", y).eq(y)
    extreme = size.eq(0) | size.eq(math.inf) | apply("is_inf", y)
    result = where(extreme, where((size > 1).eq(y > 0), math.inf, x.like(0)), magnitude)
    result = where(size.eq(1), 1, result)
    result = where(is_whole & apply("trunc", y * 0.5).ne(y * 0.5), flip_sign(result, x), result)
    undefined = apply("is_nan", x) | apply("is_nan", y) | (x < 0) & (x > -math.inf) & ~is_whole
    return where(x.eq(1) | y.eq(0), 1, where(undefined, math.nan, result))
