"""Functions that make new arrays."""

import math
from itertools import islice
from typing import Any

import numpy as np

from cubelet.core.dtypes import F64
from cubelet.frontends.numpy.conversions import (
    as_array,
    as_operand,
    dtype_for,
    extent_of,
    known_dim,
    result_type,
    shape_of,
    tensor_of,
    weak_kind,
)
from cubelet.frontends.numpy.dispatch import implements
from cubelet.frontends.numpy.functions import shapes
from cubelet.frontends.numpy.functions.elementwise import where
from cubelet.frontends.numpy.numbers import BUILTINS, item
from cubelet.frontends.numpy.trace import current
from cubelet.frontends.numpy.values import Array, Scalar, Traced, new_array, new_result

implements("result_type")(result_type)


def _density(order: str | None) -> bool | None:
    """None leaves it to the operands."""
    return {"C": True, "F": False}.get(order or "K")


@implements("array")
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    ndmin: int = 0,
) -> Array:
    a = as_array(object, dtype)
    if copy or type(a) is Scalar:
        a = new_array(a.trace, a.read(), _density(order))
    elif order in ("C", "F") and a.ndim:
        a = shapes.ascontiguousarray(a) if order == "C" else shapes.ascontiguousarray(a.T).T
    return (
        shapes.with_axes(a, [*[None] * (ndmin - a.ndim), *range(a.ndim)]) if ndmin > a.ndim else a
    )


@implements("asarray", "asanyarray")
def asarray(
    a: Any, dtype: Any = None, order: str | None = None, *, copy: bool | None = None
) -> Array:
    return array(a, dtype, copy=copy, order=order)


implements("asfortranarray")(lambda a, dtype=None: array(a, dtype, copy=None, order="F", ndmin=1))
implements("copy")(lambda a, order="K": array(a, order=order))
implements(method="copy")(lambda a, order="C": a if type(a) is Scalar else array(a, order=order))


@implements("astype", method=True)
def astype(
    x: Array, dtype: Any, order: str = "K", casting: Any = "unsafe", *, copy: bool = True
) -> Array:
    x = as_array(x)
    if not np.can_cast(x.dtype, dtype, casting):
        raise TypeError(f"cannot cast from {x.dtype} to {np.dtype(dtype)} by the rule {casting!r}")
    if type(x) is Scalar:
        return new_result(x.trace, tensor_of(x, dtype_for(dtype)))
    return array(x, np.dtype(dtype), copy=copy, order=order)


def convert(kind: type, value: Any = 0) -> Any:
    """What calling a NumPy scalar type gives."""
    if isinstance(value, Traced | list | tuple):
        return new_result(current(), as_array(value, kind).read())
    return kind(value)


@implements("full")
def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Array:
    b = current()
    fill = as_array(fill_value, dtype if weak_kind(fill_value) is int else None)
    tensor = tensor_of(fill, None if dtype is None else dtype_for(dtype))
    return new_array(b, b.broadcast_to(tensor, shape_of(shape)), order == "C")


@implements("full_like")
def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: str = "K", *, shape: Any = None
) -> Array:
    a = as_array(a)
    is_dense = order == "C" or (order != "F" and a.read() not in a.trace.unordered)
    dtype = a.dtype if dtype is None else dtype
    return full(a.shape if shape is None else shape, fill_value, dtype, "C" if is_dense else "F")


def _define_filled(name: str, fill: int) -> None:
    implements(name)(lambda shape, dtype=None, order="C": full(shape, fill, np.dtype(dtype), order))
    implements(f"{name}_like")(
        lambda a, dtype=None, order="K", *, shape=None: full_like(
            a, fill, dtype, order, shape=shape
        )
    )


_define_filled("zeros", 0)
_define_filled("ones", 1)
_define_filled("empty", 0)


def positions(count: Any) -> Array:
    b = current()
    return new_array(b, b.iota((extent_of(count),)))


def _number(value: Any) -> Any:
    """A scalar of any kind as a Python number."""
    return item(value) if isinstance(value, Traced) else np.asarray(value).item()


@implements("arange")
def arange(start: Any = None, stop: Any = None, step: Any = 1, dtype: Any = None) -> Array:
    b = current()
    start, stop = (0, start) if stop is None else (0 if start is None else start, stop)
    bounds = [as_operand(x) for x in (start, stop, 1 if step is None else step)]
    natural = result_type(np.int64, *(np.dtype(weak_kind(x) or x.dtype) for x in bounds))
    dtype = np.dtype(natural if dtype is None else dtype)
    start, stop, step = map(_number, bounds)
    if float in map(weak_kind, (start, stop, step)):
        count = BUILTINS[math.ceil]((stop - start) / step)
    else:
        for bound in (start, stop):  # Make dimensions of them, so that their relations are known.
            known_dim(bound)
        count = -((start - stop) // step) if step != 1 else stop - start
    if (length := known_dim(count)) is None:
        length = extent_of(BUILTINS[max](count, 0))
    # NumPy steps by the difference of the first two elements, in the result's dtype.
    ours = dtype_for(dtype)
    working = ours if not ours.is_float or ours.size >= 4 else dtype_for(np.float32)
    first = b.cast(tensor_of(start, ours), working)
    second = b.cast(b.cast(tensor_of(start + step, F64 if ours.is_float else None), ours), working)
    steps = b.compute(
        "mul", b.cast(b.iota((b.maximum(length, 0),)), working), b.compute("sub", second, first)
    )
    return new_array(b, b.cast(b.compute("add", steps, first), ours))


@implements("linspace")
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: Any = 0,
) -> Any:
    start, stop = as_operand(start), as_operand(stop)
    working = result_type(start, stop, 0.0)
    start, stop = as_array(start, working), as_array(stop, working)
    delta, steps = stop - start, num - 1 if endpoint else num
    index = positions(num)[(slice(None), *[None] * delta.ndim)]
    step = delta / steps if steps > 0 else np.nan
    points = index.astype(working) * (step if steps > 0 else delta) + start
    if endpoint and steps > 0:
        points = where(index == steps, stop, points)
    if dtype is not None:
        points = (np.floor(points) if np.issubdtype(dtype, np.integer) else points).astype(dtype)
    points = shapes.moveaxis(points, 0, axis)
    return (points, step) if retstep else points


@implements("logspace")
def logspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, base: Any = 10.0, dtype: Any = None
) -> Array:
    return as_array(np.power(base, linspace(start, stop, num, endpoint)), dtype)


def offsets(rows: Any, columns: Any) -> Array:
    """For each element of a matrix, which diagonal it is on."""
    b = current()
    shape = shape_of((rows, rows if columns is None else columns))
    return new_array(b, b.compute("sub", b.iota(shape, 1), b.iota(shape, 0)))


@implements("eye")
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Array:
    return (offsets(N, M) == k).astype(np.dtype(dtype))


implements("identity")(lambda n, dtype=None: eye(n, dtype=dtype))
implements("tri")(lambda N, M=None, k=0, dtype=float: (offsets(N, M) <= k).astype(np.dtype(dtype)))


def _triangle(m: Any, k: Any, side: np.ufunc) -> Array:
    m = as_array(m)
    return where(side(offsets(m.shape[-min(m.ndim, 2)], m.shape[-1]), k), m, m.dtype.type(0))


implements("tril")(lambda m, k=0: _triangle(m, k, np.less_equal))
implements("triu")(lambda m, k=0: _triangle(m, k, np.greater_equal))


@implements("diag")
def diag(v: Any, k: Any = 0) -> Array:
    v = as_array(v)
    if v.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    if v.ndim == 2:
        return shapes.diagonal(v, k)
    side = v.shape[0] + abs(k)
    matrix = full((side, side), 0, v.dtype)
    shapes.diagonal_place(matrix, k, 0, 1).write(v.read())
    return matrix


implements("diagflat")(lambda v, k=0: diag(shapes.flatten(v), k))


@implements("meshgrid")
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(xi)))
    axes[:2] = axes[1::-1] if indexing == "xy" else axes[:2]
    grids = [
        shapes.with_axes(
            shapes.ravel(x), [0 if other == axis else None for other in range(len(xi))]
        )
        for x, axis in zip(xi, axes, strict=True)
    ]
    grids = grids if sparse else shapes.broadcast_arrays(*grids)
    return tuple(grid.copy() if copy else grid for grid in grids)


@implements("indices")
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    axes = [positions(n).astype(dtype) for n in dimensions]
    grids = meshgrid(*axes, sparse=sparse, indexing="ij")
    return grids if sparse else as_array(list(grids))


@implements("ix_")
def ix_(*args: Any) -> Any:
    return meshgrid(
        *(np.nonzero(a)[0] if a.dtype == bool else a for a in map(as_array, args)),
        sparse=True,
        indexing="ij",
    )


@implements("fromiter")
def fromiter(iter: Any, dtype: Any, count: Any = -1) -> Array:
    return array(list(iter if count < 0 else islice(iter, count)), dtype)


@implements("fromfunction")
def fromfunction(function: Any, shape: Any, *, dtype: Any = float, **options: Any) -> Any:
    return function(*indices(shape, dtype), **options)
