"""Exact operations on the parts of a float."""

import math

from cubelet.core.dtypes import I32, DType
from cubelet.lowering.scalar.values import (
    FORMATS,
    Value,
    apply,
    at_least,
    at_most,
    clamp,
    shared,
    where,
)


def power_of_two(biased_exponent: Value, dtype: DType) -> Value:
    """The float with this exponent field. Bits of the operand above the sign's place are lost."""
    return (biased_exponent << FORMATS[dtype].fraction_bits).view(dtype)


def scale(x: Value, rounded: Value) -> Value:
    """x * 2**n, rounded once for an x near 1, where `rounded` is n + `exponent_rounder(x)`.

    2**n is applied in two halves, so |n| may be up to twice the bias. The least n gives 0 without
    the underflow that is slow on some CPUs.
    """
    half = rounded.unsigned >> 1
    return x * power_of_two(half, x.dtype) * power_of_two(rounded.unsigned - half, x.dtype)


def exponent_rounder(x: Value) -> float:
    """Adding this rounds to an integer, and leaves it in the form that `scale` takes."""
    return x.format.rounder + 2 * x.format.bias


def is_ordinary(x: Value) -> Value:
    """Whether x is finite and not 0."""
    return apply("is_finite", x) & x.ne(0)


def normalize(x: Value) -> tuple[Value, Value]:
    """x scaled up if it is subnormal, and the exponent that undoes that."""
    subnormal, shift = abs(x) < x.format.least_normal, x.format.fraction_bits
    return x * where(subnormal, 2.0**shift, x.like(1)), where(subnormal, -shift, x.like(0))


def _is_nonzero_number(x: Value) -> bool:
    """Whether x is known to be neither 0 nor NaN, the two that make `min` and `max` long."""
    return abs(x.machine.known_number(x) or 0) > 0


def min(x: Value, y: Value) -> Value:
    return at_most(x, y) if _is_nonzero_number(y) else x.machine.primitive("min", [x, y], x.dtype)


def max(x: Value, y: Value) -> Value:
    return at_least(x, y) if _is_nonzero_number(y) else x.machine.primitive("max", [x, y], x.dtype)


def sign(x: Value) -> Value:
    return where(x.eq(0), 0, where(apply("is_nan", x), x, apply("copysign", 1, x)))


def round_away(x: Value) -> Value:
    below_half = 0.5 - 2.0 ** -(x.format.fraction_bits + 2)
    return apply("trunc", x + apply("copysign", below_half, x))


def next_after(x: Value, y: Value) -> Value:
    step = where((x < y).eq(x > 0), 1, x.bits.like(-1))
    from_zero = apply("copysign", x.bits.like(1).view(x.dtype), y)
    moved = where(x.eq(0), from_zero, (x.bits + step).view(x.dtype))
    return where(apply("is_nan", x), x, where((x < y) | (x > y), moved, y))


@shared
def significand(x: Value) -> Value:
    exponent_field = x.like(math.inf).bits
    fraction = normalize(x)[0].bits & ~exponent_field
    return where(is_ordinary(x), (fraction | x.like(0.5).bits).view(x.dtype), x)


@shared
def exponent(x: Value) -> Value:
    normal, offset = normalize(x)
    field = (abs(normal).unsigned >> x.format.fraction_bits).to(I32)
    return where(is_ordinary(x), (field - (x.format.bias - 1)).to(x.dtype) + offset, 0)


@shared
def ldexp(x: Value, y: Value) -> Value:
    limit = 2 * x.format.bias - 8
    total = exponent(x) + where(apply("is_nan", y), 0, apply("trunc", y))
    return scale(significand(x), clamp(total, limit) + exponent_rounder(x))
