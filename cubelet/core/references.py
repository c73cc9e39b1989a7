"""NumPy definitions of the scalar operations that NumPy lacks, or leaves to the platform."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubelet.core.dtypes import I32, DType

Array = NDArray[Any]


def _is_float(x: Array) -> bool:
    return x.dtype.kind not in "biu"


def widen(x: Array, exact: bool) -> Array:
    """`x` in the type that a reference computes in: f32 at least, and f64 if it is inexact."""
    if not _is_float(x):
        return x
    return x.astype(np.float32 if exact and x.itemsize <= 4 else np.float64, copy=False)


def cast(x: Array, to: DType) -> Array:
    if x.dtype == to.numpy:
        return x
    if _is_float(x) and to.is_integer:
        return _saturate(x.astype(np.float64), to if to.size >= 4 else I32).astype(to.numpy)
    if to.is_float and to.size < 4:
        return _round_to_odd_f32(x).astype(to.numpy)
    return widen(x, exact=True).astype(to.numpy)


def _saturate(x: Array, to: DType) -> Array:
    least, greatest = to.limits
    too_high = x >= float(greatest + 1)
    inside = np.where(too_high | np.isnan(x), 0, np.maximum(x, float(least))).astype(to.numpy)
    return np.where(too_high, to.numpy.type(greatest), inside)


def _round_to_odd(near: Array, error: Array) -> Array:
    """Of the two floats around `near + error`, the odd one; `near` if the error is 0 or NaN.

    It rounds to any format that is two bits shorter just as the exact sum would.
    """
    is_even = near.view(f"u{near.itemsize}") & 1 == 0
    neighbour = np.nextafter(near, np.copysign(np.inf, error).astype(near.dtype))
    return np.where(is_even & (np.abs(error) > 0), neighbour, near)


def _round_to_odd_f32(x: Array) -> Array:
    if x.dtype.kind in "iu" and x.itemsize == 8:
        low = x & 0xFFFF
        wide = _round_to_odd(*_exact_sum((x - low).astype(np.float64), low.astype(np.float64)))
    else:
        wide = x.astype(np.float64)
    near = wide.astype(np.float32)
    return _round_to_odd(near, wide - near)


def bitcast(x: Array, to: DType) -> Array:
    return x.view(to.numpy)


def div(x: Array, y: Array) -> Array:
    return x / y if _is_float(x) else (x - np.fmod(x, y)) // y


def ceil_div(x: Array, y: Array) -> Array:
    return x // y + (x % y != 0).astype(x.dtype)


def minimum(x: Array, y: Array) -> Array:
    return np.where((x < y) | (x != x), x, y)


def maximum(x: Array, y: Array) -> Array:
    return np.where((x > y) | (x != x), x, y)


def fmin(x: Array, y: Array) -> Array:
    return np.where((x < y) | (y != y), x, y)


def fmax(x: Array, y: Array) -> Array:
    return np.where((x > y) | (y != y), x, y)


def _on_python_floats(
    function: Callable[..., float], otherwise: Callable[..., float]
) -> Callable[..., Array]:
    """Lift a function of `math` to arrays. Where it raises, `otherwise` gives C's answer."""

    def total(*operands: float) -> float:
        try:
            return function(*operands)
        except (ValueError, OverflowError):
            return otherwise(*operands)

    return np.vectorize(total, otypes=[float])


nearest_rem = _on_python_floats(math.remainder, lambda x, y: math.nan)
gamma = _on_python_floats(math.gamma, lambda x: math.nan if x <= -1 else math.copysign(math.inf, x))
lgamma = _on_python_floats(math.lgamma, lambda x: math.inf)


def round_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def exponent(x: Array) -> Array:
    return np.where(np.isfinite(x), np.frexp(x)[1], 0)


def ldexp(x: Array, y: Array) -> Array:
    return np.ldexp(x, cast(y, I32))


def next_after(x: Array, y: Array) -> Array:
    return np.where(x == y, y, np.nextafter(x, y))


def _exact_sum(x: Array, y: Array) -> tuple[Array, Array]:
    """The rounded sum, and what rounding lost."""
    total = x + y
    y_part = total - x
    return total, (x - (total - y_part)) + (y - y_part)


def _exact_product(x: Array, y: Array) -> tuple[Array, Array]:
    """The rounded product of two f64 of moderate size, and what rounding lost."""
    x_high, y_high = (big - (big - v) for v in (x, y) for big in [v * (2.0**27 + 1)])
    x_low, y_low, product = x - x_high, y - y_high, x * y
    return product, x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low


def fused_mul_add(x: Array, y: Array, z: Array) -> Array:
    """x * y + z, rounded once to f32 or f64, by Boldo and Melquiond's rounding to odd."""
    if x.itemsize < 8:
        x, y, z = (operand.astype(np.float64) for operand in (x, y, z))
        return _round_to_odd(*_exact_sum(x * y, z)).astype(np.float32)
    x, y, z = np.broadcast_arrays(x, y, z)
    product, product_error = _exact_product(x, y)
    total, sum_error = _exact_sum(product, z)
    fused = total + _round_to_odd(*_exact_sum(product_error, sum_error))
    finite_factors = np.isfinite(x) & np.isfinite(y)
    ordinary = finite_factors & np.isfinite(z) & (x != 0) & (y != 0)
    result = np.where(ordinary, fused, np.where(finite_factors & ~np.isfinite(z), z, total))
    extreme = ordinary & ~(np.isfinite(fused) & (np.abs(product) > 2.0**-900))
    if extreme.any():
        rows = zip(*(operand[extreme].tolist() for operand in (x, y, z)), strict=True)
        result[extreme] = [_rational_mul_add(*row) for row in rows]
    return result


def _rational_mul_add(x: float, y: float, z: float) -> float:
    (a, b), (c, d), (e, f) = (operand.as_integer_ratio() for operand in (x, y, z))
    numerator = a * c * f + e * b * d
    try:
        return numerator / (b * d * f)
    except OverflowError:
        return math.inf if numerator > 0 else -math.inf


def _on_python_integers(function: Callable[..., int]) -> Callable[..., Array]:
    """Lift `function(bits, *integers)` to arrays. Its result wraps."""

    def lifted(*operands: Array) -> Array:
        dtype, arrays = operands[0].dtype, np.broadcast_arrays(*operands)
        bits = 8 * dtype.itemsize
        rows = zip(*(array.ravel().tolist() for array in arrays), strict=True)
        results = [function(bits, *row) % (1 << bits) for row in rows]
        return np.array(results, f"u{dtype.itemsize}").view(dtype).reshape(arrays[0].shape)

    return lifted


@_on_python_integers
def popcount(bits: int, x: int) -> int:
    return (x % (1 << bits)).bit_count()


@_on_python_integers
def leading_zeros(bits: int, x: int) -> int:
    return bits - (x % (1 << bits)).bit_length()


@_on_python_integers
def trailing_zeros(bits: int, x: int) -> int:
    return (x & -x).bit_length() - 1 if x else bits


@_on_python_integers
def reverse_bits(bits: int, x: int) -> int:
    return int(f"{x % (1 << bits):0{bits}b}"[::-1], 2)


@_on_python_integers
def mul_high(bits: int, x: int, y: int) -> int:
    return x * y >> bits


@_on_python_integers
def int_pow(bits: int, x: int, y: int) -> int:
    if y < 0:
        return x ** (y % 2) if abs(x) == 1 else 0
    return pow(x, y, 1 << bits)
