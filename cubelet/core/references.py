"""NumPy definitions of the scalar operations that NumPy lacks, or leaves to the platform."""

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


def _round_to_odd_f32(x: Array) -> Array:
    """An f32 that rounds to any narrower float just as `x` itself would."""
    wide = x.astype(np.float64)
    near = wide.astype(np.float32)
    inexact = np.isfinite(wide) & (near != wide)
    bits = near.view(np.uint32) - (inexact & (np.abs(near) > np.abs(wide))).astype(np.uint32)
    return np.asarray(bits | inexact.astype(np.uint32)).view(np.float32)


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


def fused_mul_add(x: Array, y: Array, z: Array) -> Array:
    return x * y + z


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
