"""Integer division and its kin.

No CPU that we target divides vectors of integers. Floats do it exactly as long as they hold both
operands: a quotient that is not whole is too far from the nearest integer to be rounded to it.
"""

from collections.abc import Callable

from cubelet.core.dtypes import F32, F64
from cubelet.lowering.scalar.values import Value, Values, apply, cold, patch, shared, where
from cubelet.lowering.scalar.wide_integers import fits_f64, small_to_float, whole_to_integer

Division = Callable[[Value, Value], Value]


def _divide_in_floats(x: Value, y: Value, rounding: str, remainder: bool = False) -> Value:
    if x.dtype.size == 8:
        dividend, divisor = small_to_float(x), small_to_float(y)
    else:
        dividend, divisor = (value.to(F64 if x.dtype.size == 4 else F32) for value in (x, y))
    quotient = apply(rounding, dividend / divisor)
    result = dividend - quotient * divisor if remainder else quotient
    return where(y.eq(0), 0, whole_to_integer(result).to(x.dtype))


def _division(rounding: str, remainder: bool) -> Callable[[Division], Division]:
    """Let a division that is written with integers use floats where they are quicker."""

    def decorate(in_integers: Division) -> Division:
        def in_floats(x: Value, y: Value) -> Value:
            result = _divide_in_floats(x, y, rounding, remainder)
            if x.dtype.size < 8:
                return result
            return patch(~fits_f64(x, y), result, lambda: cold(in_integers)(x, y))

        def divide(x: Value, y: Value) -> Value:
            if x.machine.is_vector and x.machine.known_number(y) is None:
                return shared(in_floats)(x, y)
            return in_integers(x, y)  # LLVM divides by a constant with a multiplication.

        in_floats.__name__ = f"{in_integers.__name__}_in_floats"
        return divide

    return decorate


def _native(function: str, x: Value, y: Value) -> Value:
    return x.machine.primitive(function, [x, y], x.dtype)


@_division("trunc", remainder=False)
def div(x: Value, y: Value) -> Value:
    return _native("div", x, y)


@_division("trunc", remainder=True)
def rem(x: Value, y: Value) -> Value:
    return _native("rem", x, y)


def _floor_quotient(x: Value, y: Value) -> Value:
    if x.dtype.kind == "uint":
        return _native("div", x, y)
    if (divisor := x.machine.known_number(y) or 0) <= 0:
        left = _native("rem", x, y)
        return _native("div", x, y) - (left.ne(0) & ((left ^ y) < 0)).to(x.dtype)
    if divisor.bit_count() == 1:
        return x >> divisor.bit_length() - 1
    sign = x >> x.dtype.bits - 1  # For a negative x, x // y is ~(~x // y).
    return _native("div", (x ^ sign).unsigned, y.unsigned).view(x.dtype) ^ sign


@_division("floor", remainder=False)
def floor_div(x: Value, y: Value) -> Value:
    return _floor_quotient(x, y)


@_division("floor", remainder=True)
def floor_mod(x: Value, y: Value) -> Value:
    if x.dtype.kind == "uint":
        return _native("rem", x, y)
    if (divisor := x.machine.known_number(y) or 0) > 0:
        return x & divisor - 1 if divisor.bit_count() == 1 else x - _floor_quotient(x, y) * y
    left = _native("rem", x, y)
    return where(left.ne(0) & ((left ^ y) < 0), left + y, left)


@_division("ceil", remainder=False)
def ceil_div(x: Value, y: Value) -> Value:
    left = _native("rem", x, y)
    too_low = left.ne(0) & ((left ^ y) >= 0)
    return _native("div", x, y) + too_low.to(x.dtype)


def sign(x: Value) -> Value:
    return (x > 0).to(x.dtype) - (x < 0).to(x.dtype)


@shared
def gcd(x: Value, y: Value) -> Value:
    def step(a: Value, b: Value) -> Values:
        return where(b.eq(0), a, b), rem(a, b)

    magnitudes = abs(x).unsigned, abs(y).unsigned
    return x.machine.while_any(lambda _, b: b.ne(0), step, magnitudes)[0].view(x.dtype)


def int_pow(x: Value, y: Value) -> Value:
    if (power := x.machine.known_number(y)) is None or power < 0:
        return _variable_power(x, y)
    result = x if power else x.like(1)
    for digit in f"{power:b}"[1:]:
        result = result * result * x if digit == "1" else result * result
    return result


@shared
def _variable_power(x: Value, y: Value) -> Value:
    def step(result: Value, square: Value, left: Value) -> Values:
        return where((left & 1).ne(0), result * square, result), square * square, left >> 1

    negative = y < 0
    start = x.like(1), x, where(negative, y & 1, y)
    result = x.machine.while_any(lambda _, __, left: left.ne(0), step, start)[0]
    return where(negative & abs(x).ne(1), 0, result)
