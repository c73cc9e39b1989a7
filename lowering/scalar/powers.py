"""x**y as exp(y * log(x)), where the logarithm needs far more precision than x has."""

import math

from cubelet.core.dtypes import F32, F64
from cubelet.lowering.scalar.coefficients import SHORT_EXP2, SHORT_LOG2
from cubelet.lowering.scalar.exponentials import exp_of_pair
from cubelet.lowering.scalar.logarithms import decompose, extended_log, is_unusual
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
    if x.dtype is F32:
        magnitude = _in_f64(n.to(F64), f.to(F64), y.to(F64))
    else:
        magnitude = exp_of_pair(extended_log(n, f) * y)
    special = is_unusual(x) | ~apply("is_finite", y)
    return patch(special, magnitude, lambda: _special_cases(x, y, magnitude))


def _in_f64(n: Value, f: Value, y: Value) -> Value:
    s = f / (2 + f)
    power = clamp(y * mul_add(s, polynomial(s * s, SHORT_LOG2[F64]), n), 200)
    rounded = power + y.format.rounder
    significand = polynomial(power - (rounded - y.format.rounder), (1, *SHORT_EXP2[F64]))
    return (significand.bits + (rounded.bits << y.format.fraction_bits)).view(F64).to(F32)


def _special_cases(x: Value, y: Value, magnitude: Value) -> Value:
    """What C prescribes for a negative x, and for zeros, infinities and NaN."""
    size, is_whole = abs(x), apply("trunc", y).eq(y)
    extreme = size.eq(0) | size.eq(math.inf) | apply("is_inf", y)
    result = where(extreme, where((size > 1).eq(y > 0), math.inf, x.like(0)), magnitude)
    result = where(size.eq(1), 1, result)
    result = where(is_whole & apply("trunc", y * 0.5).ne(y * 0.5), flip_sign(result, x), result)
    undefined = apply("is_nan", x) | apply("is_nan", y) | (x < 0) & (x > -math.inf) & ~is_whole
    return where(x.eq(1) | y.eq(0), 1, where(undefined, math.nan, result))
