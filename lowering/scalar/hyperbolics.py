"""Hyperbolic functions and their inverses."""

import math

from cubelet.core.dtypes import F32
from cubelet.lowering.scalar.coefficients import LN_2_PARTS, LOG2_E, SINH, TANH
from cubelet.lowering.scalar.exponentials import Exponential, exp_limit
from cubelet.lowering.scalar.floats import power_of_two, scale
from cubelet.lowering.scalar.logarithms import log_of_pair
from cubelet.lowering.scalar.pairs import Pair, exact_product, exact_sum
from cubelet.lowering.scalar.values import (
    Value,
    at_most,
    flip_sign,
    mul_add,
    polynomial,
    shared,
    where,
)


def _odd_series(x: Value, coefficients: tuple[float, ...]) -> Value:
    square = x * x
    return mul_add(square * polynomial(square, coefficients), x, x)


def _half_sum(size: Value, sign: float) -> Value:
    """(exp(size) + sign * exp(-size)) / 2, which is finite a little longer than exp(size) is."""
    parts = Exponential.of(at_most(size, exp_limit(size)))
    significand, inverse = parts.significand(), parts.inverse_scale()
    tail = mul_add(inverse / significand.high, sign * inverse, significand.low)
    return scale(significand.high + tail, parts.rounded - 1)


@shared
def sinh(x: Value) -> Value:
    size = abs(x)
    return flip_sign(where(size < 1, _odd_series(size, SINH[x.dtype]), _half_sum(size, -1)), x)


@shared
def cosh(x: Value) -> Value:
    return _half_sum(abs(x), 1)


@shared
def tanh(x: Value) -> Value:
    """|x| = n log(2) / 2 + r. With u = 2**-n, tanh(|x| - r) is (1 - u) / (1 + u), and the addition
    theorem gives one quotient. Taking (1 - u)**2 out of that leaves its roundings little weight.
    """
    size, rounder = at_most(abs(x), 20), x.format.rounder + x.format.bias
    rounded = mul_add(size, -2 * LOG2_E[0], rounder)
    t, u = _tanh_of_rest(size, rounder - rounded), power_of_two(rounded.bits, x.dtype)
    below, above = 1 - u, 1 + u
    near = below * below
    surplus = mul_add(mul_add(-near, below, above), t, mul_add(-near, u, below - near))
    return flip_sign(near + surplus / mul_add(below, t, above), x)


def _tanh_of_rest(size: Value, n: Value) -> Value:
    """tanh(size - n log(2) / 2), for the nearest n."""
    if size.dtype is F32 and size.has_fma:
        rest = mul_add(n, -math.log(2) / 2, size)
        square = rest * rest
        return mul_add(square * rest, polynomial(square, TANH[F32]), rest)
    high, low = LN_2_PARTS[size.dtype]
    linear, correction = mul_add(n, -high / 2, size), n * (-low / 2)
    square = (rest := linear + correction) * rest
    return linear + mul_add(square * rest, polynomial(square, TANH[size.dtype]), correction)


def _negligible(x: Value) -> float:
    """The size below which x**2 is lost beside 1."""
    return 2.0 ** -(x.format.fraction_bits // 2 + 2)


def _log_of_root_sum(x: Value, offset: float) -> Value:
    """log(x + sqrt(x**2 + offset)), which is log(2 x) long before x**2 overflows."""
    is_large, zero = x > 1 / _negligible(x), x.like(0)
    total = (exact_product(x, x) + offset).sqrt() + x
    return log_of_pair(Pair(x, zero).where(is_large, total), where(is_large, 1, zero))


@shared
def asinh(x: Value) -> Value:
    size = abs(x)
    return where(size < _negligible(x), x, flip_sign(_log_of_root_sum(size, 1), x))


@shared
def acosh(x: Value) -> Value:
    return where(x > 1, _log_of_root_sum(x, -1), where(x.eq(1), 0, x.like(math.nan)))


@shared
def atanh(x: Value) -> Value:
    size = abs(x)
    result = 0.5 * log_of_pair(exact_sum(size, 1) / exact_sum(-size, 1))
    return where(size < _negligible(x), x, flip_sign(result, x))
