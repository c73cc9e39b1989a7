"""Products of vectors, matrices and tensors; norms; convolution."""

import operator
from typing import Any

import numpy as np

from cubelet.core import dims
from cubelet.core.dtypes import BOOL, I64
from cubelet.dialects.ssa import convolutions, views
from cubelet.frontends.numpy.branching import cond
from cubelet.frontends.numpy.conversions import (
    as_array,
    axes_of,
    dtype_for,
    result_type,
    tensor_of,
)
from cubelet.frontends.numpy.dispatch import implements
from cubelet.frontends.numpy.functions import shapes
from cubelet.frontends.numpy.functions.creation import eye
from cubelet.frontends.numpy.functions.elementwise import where
from cubelet.frontends.numpy.functions.joining import pad, stack
from cubelet.frontends.numpy.functions.statistics import inexact
from cubelet.frontends.numpy.locations import unsupported
from cubelet.frontends.numpy.ufuncs import multiply_matrices
from cubelet.frontends.numpy.values import Array, new_array, size_of


@implements("tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    x, y = as_array(a), as_array(b)
    trace, dtype = x.trace, dtype_for(result_type(x, y))
    if not isinstance(axes, list | tuple):
        axes = range(-operator.index(axes), 0), range(operator.index(axes))
    mine, theirs = axes_of(axes[0], x.ndim), axes_of(axes[1], y.ndim)
    pairs = [(x.extents[i], y.extents[j]) for i, j in zip(mine, theirs, strict=True)]
    if any(trace.hint(first - second) for first, second in pairs):
        raise ValueError(
            f"shapes {trace.shown(x.extents)} and {trace.shown(y.extents)} not aligned"
        )
    depth = dims.product(trace.unify(*pair) for pair in pairs)
    rows = [axis for axis in range(x.ndim) if axis not in mine]
    columns = [axis for axis in range(y.ndim) if axis not in theirs]
    left, right = tuple(x.extents[i] for i in rows), tuple(y.extents[j] for j in columns)
    first = views.permute(trace, tensor_of(x, dtype), [*rows, *mine])
    second = views.permute(trace, tensor_of(y, dtype), [*theirs, *columns])
    first = trace.reshape(first, trace.simplify((dims.product(left), depth)))
    second = trace.reshape(second, trace.simplify((depth, dims.product(right))))
    return new_array(
        trace, trace.reshape(multiply_matrices(trace, first, second), left + right), True
    )


@implements("dot", method=True)
def dot(a: Any, b: Any) -> Array:
    x, y = as_array(a), as_array(b)
    if not x.ndim or not y.ndim:
        return x * y
    return x @ y if y.ndim <= 2 else tensordot(x, y, (-1, -2))


@implements("inner")
def inner(a: Any, b: Any) -> Array:
    x, y = as_array(a), as_array(b)
    return tensordot(x, y, (-1, -1))[()] if x.ndim and y.ndim else x * y


implements("vdot")(lambda a, b: shapes.flatten(a) @ shapes.flatten(b))
implements("outer", "linalg.outer")(lambda a, b: shapes.flatten(a)[:, None] * shapes.flatten(b))
implements("linalg.vecdot")(lambda x1, x2: np.vecdot(as_array(x1), x2))
implements("linalg.matmul")(lambda x1, x2: as_array(x1) @ x2)


@implements("kron")
def kron(a: Any, b: Any) -> Array:
    x, y = as_array(a), as_array(b)
    rank = max(x.ndim, y.ndim)
    mine, theirs = ([*[None] * (rank - each.ndim), *range(each.ndim)] for each in (x, y))
    x = shapes.with_axes(x, [each for axis in mine for each in (axis, None)])
    y = shapes.with_axes(y, [each for axis in theirs for each in (None, axis)])
    return (x * y).reshape([m * n for m, n in zip(x.shape[::2], y.shape[1::2], strict=True)])


@implements("cross", "linalg.cross")
def cross(a: Any, b: Any, *, axis: Any = -1) -> Array:
    x, y = shapes.moveaxis(a, axis, 0), shapes.moveaxis(b, axis, 0)
    if x.shape[0] != 3 or y.shape[0] != 3:
        raise unsupported("np.cross of other than vectors of 3")
    return stack([x[i] * y[j] - x[j] * y[i] for i, j in ((1, 2), (2, 0), (0, 1))], axis)


@implements("trace", method=True)
def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None) -> Array:
    return shapes.diagonal(a, offset, axis1, axis2).sum(-1, dtype)


@implements("linalg.matrix_power")
def matrix_power(a: Any, n: Any) -> Array:
    a = as_array(a)
    if (n := operator.index(n)) < 0:
        raise unsupported("a negative power of a matrix")
    a.trace.unify(a.extents[-1], a.extents[-2])
    if n < 2:
        return a if n else shapes.broadcast_view(eye(a.shape[-1], dtype=a.dtype), a.extents).copy()
    half = matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


def _vector_norm(x: Array, order: Any, axes: tuple[int, ...], keepdims: Any) -> Array:
    if order is None or order == 2:
        return np.sqrt((x * x).sum(axes, keepdims=keepdims))
    if order == np.inf:
        return abs(x).max(axes, keepdims=keepdims, initial=0)
    if order == -np.inf:
        return abs(x).min(axes, keepdims=keepdims)
    if order == 0:
        return (x != 0).sum(axes, x.dtype, keepdims=keepdims)
    return ((abs(x) ** order).sum(axes, keepdims=keepdims) ** (1 / order)).astype(x.dtype)


@implements("linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Array:
    x = as_array(x)
    x, axes = x.astype(inexact(x)), axes_of(axis, x.ndim)
    if ord is None or (isinstance(ord, str) and ord == "fro" and len(axes) == 2):
        return _vector_norm(x, 2, axes, keepdims)
    if len(axes) == 1 and not isinstance(ord, str):
        return _vector_norm(x, ord, axes, keepdims)
    if len(axes) != 2 or isinstance(ord, str) or abs(ord) not in (1, np.inf):
        raise unsupported(f"the norm {ord!r} over {len(axes)} axes")
    sums = abs(x).sum(axes[int(abs(ord) != 1)], keepdims=True)
    return _vector_norm(sums, ord * np.inf, axes, keepdims)


@implements("linalg.vector_norm")
def vector_norm(x: Any, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Array:
    x = as_array(x)
    return _vector_norm(x.astype(inexact(x)), ord, axes_of(axis, x.ndim), keepdims)


def _slide(signal: Array, taps: Array, mode: str) -> Array:
    """Correlate with taps that are no longer than the signal."""
    b, dtype, (size,) = signal.trace, dtype_for(result_type(signal, taps)), taps.extents
    paddings = {"valid": (0, 0), "same": (size // 2, (size - 1) // 2), "full": (size - 1, size - 1)}
    if mode not in paddings:
        raise ValueError("mode must be one of 'valid', 'same', or 'full'")
    b.require(1, size, ValueError, "the arrays cannot be empty")
    working, (low, high) = I64 if dtype is BOOL else dtype, paddings[mode]
    shape = b.simplify((signal.extents[0] + low + high - size + 1,))

    def over_zeros() -> Array:
        x, w = (views.expand_dims(b, tensor_of(each, working), [0, 1]) for each in (signal, taps))
        sums = convolutions.convolve(b, x, w, low=(low,), high=(high,))
        return new_array(b, b.cast(b.reshape(sums, shape), dtype))

    def within_signal() -> Array:
        """The padding times an infinite tap would be NaN."""
        margins = size_of(b, low), size_of(b, high)
        values, is_inside = (
            shapes.sliding_window_view(pad(each, margins), taps.shape)
            for each in (signal, np.ones_like(signal, bool))
        )
        return np.sum(where(is_inside, values * taps, 0), -1)

    if mode == "valid" or not taps.place.dtype.is_float:
        return over_zeros()
    return cond(np.isfinite(taps).all(), over_zeros, within_signal)


def _vectors(a: Any, v: Any) -> tuple[Array, Array]:
    a, v = shapes.atleast_1d(a, v)
    if a.ndim != 1 or v.ndim != 1:
        raise ValueError("object too deep for desired array")
    return a, v


@implements("correlate")
def correlate(a: Any, v: Any, mode: str = "valid") -> Array:
    a, v = _vectors(a, v)
    return cond(
        a.size >= v.size, lambda: _slide(a, v, mode), lambda: _slide(v, a, mode)[::-1].copy()
    )


@implements("convolve")
def convolve(a: Any, v: Any, mode: str = "full") -> Array:
    a, v = _vectors(a, v)
    return cond(
        a.size >= v.size, lambda: _slide(a, v[::-1], mode), lambda: _slide(v, a[::-1], mode)
    )
