"""Hyperbolic functions and their inverses."""

import math

from cubelet.lowering.scalar.coefficients import EXP2, LOG2_E, SINH, TANH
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
    """Away from 0, this is 1 - 2 / (exp(2 |x|) + 1), which damps the error of the exponential."""
    size, rounder = at_most(abs(x), 20), x.format.rounder + x.format.bias
    rounded = mul_add(size, 2 * LOG2_E[0], rounder)
    rest = mul_add(size, 2 * LOG2_E[0], rounder - rounded)
    significand = polynomial(rest, (1, *EXP2[x.dtype]))
    far = 1 - 2 / mul_add(significand, power_of_two(rounded.bits, x.dtype), 1)
    return flip_sign(where(size < 0.625, _odd_series(size, TANH[x.dtype]), far), x)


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
