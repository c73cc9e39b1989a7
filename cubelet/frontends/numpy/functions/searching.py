"""Functions that sort, search, count, and pick elements by index."""

from typing import Any

import numpy as np

from cubelet.core.dtypes import BOOL, I64, U8
from cubelet.dialects.ssa import indexing
from cubelet.frontends.numpy import subscripts
from cubelet.frontends.numpy.conversions import (
    as_array,
    as_operand,
    axis_of,
    dtype_for,
    extent_of,
    items_of,
    result_type,
    tensor_of,
)
from cubelet.frontends.numpy.dispatch import implements
from cubelet.frontends.numpy.functions import shapes
from cubelet.frontends.numpy.functions.creation import full, linspace, positions
from cubelet.frontends.numpy.functions.elementwise import where
from cubelet.frontends.numpy.functions.joining import concatenate, stack
from cubelet.frontends.numpy.functions.statistics import diff, inexact
from cubelet.frontends.numpy.locations import unsupported
from cubelet.frontends.numpy.values import Array, new_array, new_result


def on_axis(a: Any, axis: Any) -> tuple[Array, int]:
    """None stands for the flattened array."""
    a = as_array(a)
    return (shapes.ravel(a), 0) if axis is None or not a.ndim else (a, axis_of(axis, a.ndim))


def integers(indices: Any) -> Array:
    is_empty = isinstance(indices, list | tuple) and not indices
    if (indices := as_array(indices, np.intp if is_empty else None)).place.dtype.is_float:
        raise TypeError(f"indices must be integers, not {indices.dtype}")
    return indices.astype(np.intp, copy=False)


@implements("take", method=True)
def take(a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Array:
    (a, axis), indices = on_axis(a, axis), integers(indices)
    if mode != "raise":
        indices = indices % a.shape[axis] if mode == "wrap" else indices.clip(0, a.shape[axis] - 1)
    return new_result(a.trace, indexing.take(a.trace, a.read(), indices.read(), axis))


def _along_axis(a: Array, indices: Any, axis: int) -> tuple[Array, ...]:
    if (indices := integers(indices)).ndim != a.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    spread = [[0 if other == each else None for other in range(a.ndim)] for each in range(a.ndim)]
    own = [shapes.with_axes(positions(n), axes) for n, axes in zip(a.shape, spread, strict=True)]
    return (*own[:axis], indices, *own[axis + 1 :])


@implements("take_along_axis")
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Array:
    a, axis = on_axis(arr, axis)
    return a[_along_axis(a, indices, axis)]


@implements("put_along_axis")
def put_along_axis(arr: Array, indices: Any, values: Any, axis: Any) -> None:
    axis = axis_of(axis, arr.ndim)
    arr[_along_axis(arr, indices, axis)] = values


@implements("fill_diagonal")
def fill_diagonal(a: Array, val: Any) -> None:
    if a.ndim != 2:
        raise unsupported("np.fill_diagonal on other than a matrix")
    Array(shapes.diagonal_place(a, 0, 0, 1))[...] = val


@implements("nonzero", method=True)
def nonzero(a: Any) -> tuple[Array, ...]:
    if not (a := as_array(a)).ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    return tuple(new_array(a.trace, axis) for axis in subscripts.nonzero(a.trace, a.read()))


implements("flatnonzero")(lambda a: nonzero(shapes.flatten(a))[0])
implements("argwhere")(lambda a: stack(nonzero(a), 1))
implements("extract")(lambda condition, arr: take(arr, nonzero(shapes.flatten(condition))[0]))
implements(method="compress")(lambda a, condition, axis=None: take(a, nonzero(condition)[0], axis))
implements("compress")(lambda condition, a, axis=None: take(a, nonzero(condition)[0], axis))


@implements("unravel_index")
def unravel_index(indices: Any, shape: Any) -> tuple[Array, ...]:
    flat, extents = integers(indices), [extent_of(n) for n in items_of(shape)]
    b = flat.trace
    inside = ((flat >= 0) & (flat < full(shape, 0).size)).all()
    b.ensure(inside.read(), ValueError, "an index is out of bounds for the shape")
    return tuple(new_result(b, axis) for axis in indexing.unravel(b, flat.read(), extents))


@implements("ravel_multi_index")
def ravel_multi_index(multi_index: Any, dims: Any) -> Array:
    flat = as_array(0)
    for index, extent in zip(map(integers, multi_index), items_of(dims), strict=True):
        inside = ((index >= 0) & (index < extent)).all()
        flat.trace.ensure(inside.read(), ValueError, "invalid entry in coordinates array")
        flat = flat * extent + index
    return flat


@implements("argsort", method=True)
def argsort(
    a: Any, axis: Any = -1, kind: str | None = None, *, stable: bool | None = None
) -> Array:
    """Always stable, which is one of the orders that any `kind` may give."""
    a, axis = on_axis(a, axis)
    keys = tensor_of(a, U8 if a.place.dtype is BOOL else None)
    return new_array(a.trace, a.trace.apply("argsort", keys, axis=axis), is_dense=True)


@implements("sort")
def sort(a: Any, axis: Any = -1, kind: str | None = None, *, stable: bool | None = None) -> Array:
    a, axis = on_axis(a, axis)
    return new_array(a.trace, a.trace.apply("sort", a.read(), axis=axis))


@implements(method="sort")
def _sort_in_place(a: Array, axis: Any = -1, kind: str | None = None) -> None:
    a[...] = sort(a, axis)


# A sorted array is partitioned at every position.
implements("partition")(lambda a, kth, axis=-1: sort(a, axis))
implements(method="partition")(lambda a, kth, axis=-1: _sort_in_place(a, axis))
implements("argpartition", method=True)(lambda a, kth, axis=-1: argsort(a, axis))


@implements("lexsort")
def lexsort(keys: Any, axis: Any = -1) -> Array:
    first, *rest = map(as_array, keys)
    order = argsort(first, axis)
    for key in rest:
        order = take_along_axis(order, argsort(take_along_axis(key, order, axis), axis), axis)
    return order


@implements("searchsorted", method=True)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Array:
    a, v = as_array(a) if sorter is None else take(a, sorter), as_array(v)
    if a.ndim != 1 or side not in ("left", "right"):
        raise ValueError("searchsorted needs a vector, and the side 'left' or 'right'")
    common = dtype_for(result_type(a, v))
    found = indexing.search_sorted(
        a.trace, tensor_of(a, common), tensor_of(v, common), side == "right"
    )
    return new_result(a.trace, found)


@implements("digitize")
def digitize(x: Any, bins: Any, right: bool = False) -> Array:
    bins, side = as_array(bins), "left" if right else "right"
    rises, falls = (bins[1:] >= bins[:-1]).all(), (bins[1:] <= bins[:-1]).all()
    bins.trace.ensure(
        (rises | falls).read(), ValueError, "bins must be monotonically increasing or decreasing"
    )
    found = searchsorted(where(rises, bins, bins[::-1]), x, side)
    return where(rises, found, bins.size - found)[()]


@implements("interp")
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Array:
    x, xp, fp = (as_array(each, np.float64) for each in (x, xp, fp))
    x.trace.unify(xp.extents[0], fp.extents[0])
    below = (searchsorted(xp, x, "right") - 1).clip(0, None)
    above = np.minimum(below + 1, xp.size - 1)
    inner = (fp[above] - fp[below]) / (xp[above] - xp[below]) * (x - xp[below]) + fp[below]
    inner = where(x == xp[below], fp[below], inner)
    inner = where(x > xp[-1], fp[-1] if right is None else right, inner)
    return where(x < xp[0], fp[0] if left is None else left, inner)[()]


@implements("isin")
def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False
) -> Array:
    element, table = as_array(element), sort(test_elements, None)
    position = searchsorted(table, element)
    nearest = concatenate([table, full(1, 0, table.dtype)])[position]
    return as_array(((nearest == element) & (position < table.size)) != invert)[...]


@implements("setdiff1d")
def setdiff1d(ar1: Any, ar2: Any) -> Array:
    values = unique(ar1)
    return values[isin(values, ar2, invert=True)]


@implements("bincount")
def bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Array:
    x = integers(x)
    x.trace.ensure(
        (x >= 0).all().read(), ValueError, "'list' argument must have no negative elements"
    )
    totals = full(
        np.maximum(x.max(initial=-1) + 1, minlength), 0, np.intp if weights is None else float
    )
    np.add.at(totals, x, 1 if weights is None else as_array(weights, float))
    return totals


def _extremes(a: Array) -> tuple[Array, Array]:
    """The least and the greatest element; of no elements, 0 and 1."""
    first = concatenate([a[:1], full(1, 0, a.dtype)])[0]
    return a.min(initial=first), where(a.size == 0, a.dtype.type(1), a.max(initial=first))[()]


@implements("histogram")
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    a = shapes.flatten(a)
    if isinstance(bins, str):
        raise unsupported(f"the rule {bins!r} for bins")
    if not (edges := as_array(bins)).ndim:
        low, high = map(as_operand, _extremes(a) if range is None else range)
        is_valid = np.isfinite(as_array(low)) & np.isfinite(as_array(high)) & (low <= high)
        a.trace.ensure(is_valid.read(), ValueError, "the range must be finite, and must not fall")
        margin = (low == high) * 0.5
        margin = (
            margin.astype(inexact(a)) if isinstance(margin, Array) and range is None else margin
        )
        edges = linspace(low - margin, high + margin, bins + 1, dtype=inexact(a))
    count = edges.size - 1
    slots = where(a == edges[-1], count, searchsorted(edges, a, "right"))
    weights = 1 if weights is None else shapes.flatten(weights)
    totals = full(count + 2, 0, result_type(weights))
    np.add.at(totals, slots, weights)
    totals = totals[1:-1].copy()
    return totals / diff(edges).astype(float) / totals.sum() if density else totals, edges


@implements("unique")
def unique(
    ar: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    a = as_array(ar)
    order = argsort(a, None)
    values = take(a, order)
    later, earlier = values[1:], values[:-1]
    is_first = full(values.shape, True)
    is_first[1:] = (later != earlier) & (earlier == earlier)
    (starts,) = nonzero(is_first)
    results = [values[starts], *([order[starts]] if return_index else [])]
    if return_inverse:
        inverse = full(values.shape, 0, I64.numpy)
        inverse[order] = is_first.cumsum() - 1
        results.append(inverse.reshape(a.shape))
    if return_counts:
        results.append(diff(concatenate([starts, full(1, values.size)])))
    return results[0] if len(results) == 1 else tuple(results)
