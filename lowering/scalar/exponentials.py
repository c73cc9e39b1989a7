"""Exponentials. Each is 2**n times a polynomial of what is left once n * log(2) is taken out."""

import math
from typing import NamedTuple

from cubelet.lowering.scalar.coefficients import EXP, EXP2, EXPM1, LN_2_PARTS, LN_10, LOG2_E
from cubelet.lowering.scalar.floats import exponent_rounder, power_of_two, scale
from cubelet.lowering.scalar.pairs import Pair, exact_sum, ordered_sum
from cubelet.lowering.scalar.values import (
    Value,
    at_least,
    at_most,
    clamp,
    mul_add,
    polynomial,
    shared,
    where,
)


def exp_limit(x: Value) -> float:
    """The greatest |x| whose n `scale` can take. It is far past overflow and underflow."""
    return 2 * x.format.bias * math.log(2)


def _reduce(x: Value) -> tuple[Value, Value, Value]:
    """n as `scale` takes it, n itself, and the exact rest of x less the leading part of log(2)."""
    rounded = mul_add(x, LOG2_E[0], exponent_rounder(x))
    n = rounded - exponent_rounder(x)
    return rounded, n, mul_add(n, -LN_2_PARTS[x.dtype][0], x)


@shared
def exp(x: Value) -> Value:
    rounded, n, rest = _reduce(clamp(x, exp_limit(x)))
    rest = mul_add(n, -LN_2_PARTS[x.dtype][1], rest)
    return scale(polynomial(rest, (1, 1, *EXP[x.dtype])), rounded)


@shared
def exp2(x: Value) -> Value:
    x = clamp(x, 2 * x.format.bias)
    rounded = x + exponent_rounder(x)
    rest = x - (rounded - exponent_rounder(x))
    return scale(polynomial(rest, (1, *EXP2[x.dtype])), rounded)


class Exponential(NamedTuple):
    """2**n * (1 + linear + tail), with a small fraction of the error of `exp`."""

    rounded: Value
    """n, as `scale` takes it."""
    linear: Value
    tail: Value

    @staticmethod
    def of(x: Value, low: Value | None = None) -> "Exponential":
        """The exponential of `x + low`, for |x| up to `exp_limit`."""
        rounded, n, linear = _reduce(x)
        correction = n * -LN_2_PARTS[x.dtype][1]
        if low is not None:
            correction += low
        rest = linear + correction
        tail = mul_add(rest * rest, polynomial(rest, EXPM1[x.dtype]), correction)
        return Exponential(rounded, linear, tail)

    def significand(self) -> Pair:
        head = ordered_sum(1, self.linear)
        return ordered_sum(head.high, head.low + self.tail)

    def inverse_scale(self) -> Value:
        """2**-n, or a number too small to matter beside 1."""
        least = exponent_rounder(self.rounded) + self.rounded.format.fraction_bits + 8
        field = self.rounded.like(exponent_rounder(self.rounded)).bits + self.rounded.format.bias
        return power_of_two(field - at_most(self.rounded, least).bits, self.rounded.dtype)


def exp_of_pair(x: Pair) -> Value:
    """So nearly correctly rounded that a power which is a float comes out exactly."""
    limit = exp_limit(x.high)
    parts = Exponential.of(clamp(x.high, limit), where(abs(x.high) < limit, x.low, 0))
    return scale(parts.significand().high, parts.rounded)


@shared
def exp10(x: Value) -> Value:
    return exp_of_pair(Pair.constant(LN_10, x) * x)


@shared
def expm1(x: Value) -> Value:
    parts = Exponential.of(at_most(at_least(x, -40), exp_limit(x)))
    head = exact_sum(1 - parts.inverse_scale(), parts.linear)
    result = scale(head.high + (head.low + parts.tail), parts.rounded)
    return where(abs(x) < 2.0**-60, x, result)
