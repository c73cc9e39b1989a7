"""Remainders and floored quotients of floats, exactly as C's `fmod` and NumPy give them."""

import math

from cubelet.lowering.scalar.pairs import split
from cubelet.lowering.scalar.values import (
    Value,
    Values,
    apply,
    cold,
    flip_sign,
    mul_add,
    patch,
    shared,
    where,
)


def _quotient_bits(x: Value) -> int:
    """How long a quotient may be for `_remove_multiple` to be exact."""
    return x.format.fraction_bits - 1 if x.has_fma else x.format.fraction_bits // 2 - 1


def _remove_multiple(x: Value, y: Value, quotient: Value) -> Value:
    """x mod y for positive operands, given the rounded x / y, whose floor may be one too high."""
    whole = apply("trunc", quotient)
    if x.has_fma:
        left = mul_add(-whole, y, x)
    else:
        high, low = split(y)
        left = x - whole * high - whole * low
    return where(left < 0, left + y, left)


@shared
def rem(x: Value, y: Value) -> Value:
    dividend, divisor = abs(x), abs(y)
    quotient = dividend / divisor
    short = (quotient < 2.0 ** _quotient_bits(x)) & (divisor < math.inf)
    left = _remove_multiple(dividend, divisor, quotient)
    return patch(~short, apply("copysign", left, x), lambda: _long_division(x, y))


@cold
def _long_division(dividend: Value, divisor: Value) -> Value:
    x, y, product = abs(dividend), abs(divisor), dividend * divisor

    def step(left: Value) -> Values:
        gap = apply("exponent", left) - apply("exponent", y) - (_quotient_bits(x) - 1)
        multiple = apply("ldexp", y, apply("max", gap, 0))
        return [where(left >= y, _remove_multiple(left, multiple, left / multiple), left)]

    defined = (x < math.inf) & (y > 0)
    left = x.machine.while_any(lambda left: left >= y, step, [where(defined, x, math.nan)])[0]
    # The CPU makes the NaN, so that it has the sign that C's has.
    return where(defined, apply("copysign", left, dividend), product / product)


def nearest_rem(x: Value, y: Value) -> Value:
    """Reducing by 2 y first tells whether the quotient is even, which decides a tie."""
    size = abs(y)
    left = rem(abs(x), size + size)
    past_half, once = left + left > size, left - size
    return flip_sign(where(past_half, where(once + once >= size, once - size, once), left), x)


def _signs_differ(left: Value, y: Value) -> Value:
    return left.ne(0) & (left < 0).ne(y < 0)


def floor_mod(x: Value, y: Value) -> Value:
    left = rem(x, y)
    moved = where(_signs_differ(left, y), left + y, left)
    return where(left.eq(0), apply("copysign", 0, y), moved)


@shared
def floor_div(x: Value, y: Value) -> Value:
    left, ratio = rem(x, y), x / y
    quotient = (x - left) / y - _signs_differ(left, y).to(x.dtype)
    whole = apply("floor", quotient)
    nearest = where(quotient - whole > 0.5, whole + 1, whole)
    return where(y.eq(0), ratio, where(quotient.eq(0), apply("copysign", 0, ratio), nearest))
