"""What each primitive means, in NumPy. Constant folding and the interpreter both use this."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from cubelet.core import dtypes
from cubelet.core.dtypes import DType
from cubelet.core.errors import KernelIndexError
from cubelet.core.references import cast, widen
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects.ssa.parameters import Parameters
from cubelet.dialects.ssa.primitives import window_count

Array = NDArray[Any]
Ints = tuple[int, ...]

_COMBINERS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "fmin": np.fmin,
    "fmax": np.fmax,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_REFERENCES: dict[str, Callable[..., Any]] = {}


def evaluate(name: str, operands: Sequence[Array], parameters: Parameters, dtype: DType) -> Array:
    """Apply a primitive, whose parameters hold no symbols. The operands are left as they are."""
    if name in SCALAR_OPS:
        return SCALAR_OPS[name].evaluate(operands, dtype)
    with np.errstate(all="ignore"):
        return cast(np.asarray(_REFERENCES[name](*operands, **parameters)), dtype)


def identity_of(kind: str, dtype: DType) -> Any:
    """The value that a reduction of no elements gives. As in NumPy, an empty sum is not -0.0."""
    return 0 if kind == "add" else dtype.neutral(kind)


def _reference(function: Callable[..., Any]) -> Callable[..., Any]:
    _REFERENCES[function.__name__] = function
    return function


@_reference
def iota(*, shape: Ints, axis: int) -> Array:
    return np.broadcast_to(np.indices(shape, np.int64, sparse=True)[axis], shape)


@_reference
def extent(*, of: int) -> Array:
    return np.asarray(dtypes.I64.wrap(of), np.int64)


@_reference
def view(x: Array, *, at: Sequence[Any], shape: Ints) -> Array:
    if 0 in shape:
        return np.empty(shape, x.dtype)
    for index, size in zip(at, x.shape, strict=True):
        least, greatest = index.span(shape)
        if least < 0 or greatest >= size:
            raise KernelIndexError(f"the positions {least} to {greatest} exceed the extent {size}")
    strides = [
        sum(index.steps[axis] * stride for index, stride in zip(at, x.strides, strict=True))
        for axis in range(len(shape))
    ]
    corner = x[(*(slice(index.start, None) for index in at), ...)]
    return as_strided(corner.view(f"u{x.itemsize}"), shape, strides).view(x.dtype)


@_reference
def update(x: Array, patch: Array, *, at: Sequence[Any]) -> Array:
    result = x.copy()
    view(result, at=at, shape=patch.shape)[...] = patch
    return result


@_reference
def reshape(x: Array, *, shape: Ints) -> Array:
    return x.reshape(shape)


@_reference
def pad(x: Array, fill: Array, *, low: Ints, high: Ints) -> Array:
    result = np.full([sum(parts) for parts in zip(low, x.shape, high, strict=True)], fill)
    result[tuple(slice(a, a + n) for a, n in zip(low, x.shape, strict=True))] = x
    return result


@_reference
def concat(*operands: Array, axis: int) -> Array:
    return np.concatenate(operands, axis)


@_reference
def reduce(x: Array, *, kind: str, axes: Ints) -> Array:
    dtype = dtypes.from_numpy(x.dtype)
    assert dtype is not None
    wide = widen(x, exact=False)
    return _COMBINERS[kind].reduce(wide, axes, wide.dtype, initial=identity_of(kind, dtype))


@_reference
def arg_reduce(x: Array, *, kind: str, axis: int) -> Array:
    if x.shape[axis] == 0:
        return np.zeros(x.shape[:axis] + x.shape[axis + 1 :], np.int64)
    return (np.argmin if kind == "min" else np.argmax)(widen(x, exact=True), axis)


@_reference
def scan(x: Array, *, kind: str, axis: int) -> Array:
    wide = widen(x, exact=True)
    return _COMBINERS[kind].accumulate(wide, axis, wide.dtype)


@_reference
def sort(x: Array, *, axis: int) -> Array:
    return np.take_along_axis(x, argsort(x, axis=axis), axis)


@_reference
def argsort(x: Array, *, axis: int, descending: bool = False) -> Array:
    wide = widen(x, exact=True)
    if not descending:
        return np.argsort(wide, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(wide, axis), axis, kind="stable"), axis)


@_reference
def matmul(a: Array, b: Array) -> Array:
    return widen(a, exact=False) @ widen(b, exact=False)


@_reference
def conv(
    x: Array,
    weights: Array,
    *,
    strides: Ints,
    dilations: Ints,
    low: Ints,
    high: Ints,
    groups: int = 1,
) -> Array:
    x = np.pad(widen(x, exact=False), [(0, 0), (0, 0), *zip(low, high, strict=True)])
    (batch, _, *extents), (outputs, inputs, *sizes) = x.shape, weights.shape
    counts: list[Any] = list(map(window_count, extents, sizes, strides, dilations))
    steps = np.array(x.strides[2:])
    windows = as_strided(
        x,
        (batch, groups, inputs, *sizes, *counts),
        (x.strides[0], x.strides[1] * inputs, x.strides[1], *steps * dilations, *steps * strides),
    )
    depth = inputs * int(np.prod(sizes))
    rows = widen(weights, exact=False).reshape(groups, outputs // groups, depth)
    columns = windows.reshape(batch, groups, depth, int(np.prod(counts)))
    return (rows @ columns).reshape(batch, outputs, *counts)


def _check_indices(x: Array, indices: Sequence[Array]) -> None:
    for axis, (index, size) in enumerate(zip(indices, x.shape, strict=False)):
        if (outside := index[(index < -size) | (index >= size)]).size:
            raise KernelIndexError(
                f"index {outside[0]} is out of bounds for axis {axis} with extent {size}"
            )


@_reference
def gather(x: Array, *indices: Array) -> Array:
    _check_indices(x, indices)
    return x[indices]


@_reference
def scatter(x: Array, updates: Array, *indices: Array, kind: str) -> Array:
    _check_indices(x, indices)
    result = x.copy()
    if kind == "set":
        result[tuple(map(np.ascontiguousarray, indices))] = np.array(updates, order="C")
    else:
        _COMBINERS[kind].at(result, indices, updates)
    return result
