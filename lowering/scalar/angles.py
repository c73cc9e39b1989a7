"""Inverse trigonometric functions. Each is a multiple of pi / 2, plus or minus a small angle."""

from cubelet.lowering.scalar.coefficients import ASIN, ATAN, HALF_PI
from cubelet.lowering.scalar.pairs import Pair
from cubelet.lowering.scalar.values import (
    Value,
    apply,
    flip_sign,
    mul_add,
    polynomial,
    shared,
    where,
)

# 1.5 less a chord is exact wherever the arcsine is below 1. With all of pi / 2, it would not be.
_HALF_PI_FOR_ASIN = 1.5, HALF_PI[0] - 1.5 + HALF_PI[1]


def _angle(
    quarter_turns: Value,
    x: Value,
    square: Value,
    coefficients: tuple[float, ...],
    half_pi_parts: tuple[float, float] = HALF_PI,
) -> Value:
    """quarter_turns * pi / 2 + x + x * square * P(square). The large terms are added first."""
    half_pi = Pair.constant(half_pi_parts, x)
    tail = mul_add(x * square, polynomial(square, coefficients), quarter_turns * half_pi.low)
    return mul_add(quarter_turns, half_pi.high, x) + tail


def _half_angle(size: Value) -> tuple[Value, Value, Value]:
    """Where size > 1/2: s**2 and 2 s, for the s with acos(size) = 2 asin(s)."""
    is_far = size > 0.5
    square = where(is_far, mul_add(size, -0.5, 0.5), size * size)
    return is_far, square, 2 * apply("sqrt", square)


@shared
def asin(x: Value) -> Value:
    is_far, square, chord = _half_angle(size := abs(x))
    turns, small = where(is_far, 1, x.like(0)), where(is_far, -chord, size)
    return flip_sign(_angle(turns, small, square, ASIN[x.dtype], _HALF_PI_FOR_ASIN), x)


@shared
def acos(x: Value) -> Value:
    is_far, square, chord = _half_angle(abs(x))
    turns = where(is_far, where(x < 0, 2, x.like(0)), 1)
    return _angle(turns, where(is_far, flip_sign(chord, x), -x), square, ASIN[x.dtype])


@shared
def atan(x: Value) -> Value:
    is_steep = (size := abs(x)) > 1
    ratio, turns = where(is_steep, -1 / size, size), where(is_steep, 1, x.like(0))
    return flip_sign(_angle(turns, ratio, ratio * ratio, ATAN[x.dtype]), x)


@shared
def atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    ratio = where(is_steep, run, rise) / where(is_steep, rise, run)
    ratio = where(rise.eq(run), where(rise.eq(0), 0, x.like(1)), ratio)  # Not 0 / 0 or inf / inf.
    ratio = flip_sign(where(is_steep, -ratio, ratio), x)
    turns = where(is_steep, 1, where(apply("sign_bit", x), 2, x.like(0)))
    return apply("copysign", _angle(turns, ratio, ratio * ratio, ATAN[x.dtype]), y)
