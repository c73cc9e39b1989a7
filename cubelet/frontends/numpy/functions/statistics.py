"""Means, spreads, quantiles and differences."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from cubelet.frontends.numpy.conversions import (
    as_array,
    axes_of,
    axis_of,
    items_of,
    result_type,
    weak_kind,
)
from cubelet.frontends.numpy.dispatch import implements
from cubelet.frontends.numpy.functions import shapes
from cubelet.frontends.numpy.functions.creation import full, indices
from cubelet.frontends.numpy.functions.elementwise import where as choose
from cubelet.frontends.numpy.functions.joining import along, concatenate
from cubelet.frontends.numpy.functions.reductions import reduced_axes, widened
from cubelet.frontends.numpy.locations import unsupported
from cubelet.frontends.numpy.trace import unrolled
from cubelet.frontends.numpy.values import Array


def inexact(a: Array) -> np.dtype[Any]:
    return a.dtype if a.place.dtype.is_float else np.dtype(np.float64)


def _moments(a: Any, axis: Any, dtype: Any, where: Any) -> tuple[Array, Any, np.dtype[Any]]:
    """The array in the type to sum in, how many count in each result, and the result's dtype."""
    a = as_array(a)
    dtype, axes = inexact(a) if dtype is None else np.dtype(dtype), reduced_axes(a, axis)
    a = widened(a.astype(dtype))
    if where is True:
        return a, shapes.size(a, axes), dtype
    return a, shapes.broadcast_view(where, a.extents).sum(axes, a.dtype, keepdims=True), dtype


def _finish(result: Array, dtype: Any, axis: Any, keepdims: Any) -> Array:
    result = result if keepdims else result.squeeze(reduced_axes(result, axis))
    return (result if result.ndim else result[()]).astype(dtype)


@implements("mean", method=True)
def mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, where: Any = True
) -> Array:
    a, count, dtype = _moments(a, axis, dtype, where)
    return _finish(a.sum(axis, a.dtype, keepdims=True, where=where) / count, dtype, axis, keepdims)


def _spread(finish: Callable[[Array], Array]) -> Callable[..., Array]:
    def spread(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        ddof: Any = 0,
        keepdims: Any = False,
        where: Any = True,
        correction: Any = None,
    ) -> Array:
        a, count, dtype = _moments(a, axis, dtype, where)
        distances = a - a.sum(axis, keepdims=True, where=where) / count
        total = (distances * distances).sum(axis, keepdims=True, where=where)
        if type(ddof := ddof if correction is None else correction) is not int or ddof:
            count = np.maximum(as_array(count - ddof, total.dtype), 0)
        return _finish(finish(total / count), dtype, axis, keepdims)

    return spread


def _ignoring_nan(function: Callable[..., Array]) -> Callable[..., Array]:
    def ignoring(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Array:
        counted = ~np.isnan(a := as_array(a)) & options.pop("where", True)
        result = function(a, axis, dtype, where=counted, **options)
        if not options.get("ddof") or not a.place.dtype.is_float:
            return result
        count = counted.sum(axis, keepdims=options.get("keepdims", False))
        return choose(count > options["ddof"], result, np.nan)[()]

    return ignoring


implements("nanmean")(_ignoring_nan(mean))
implements("nanvar")(_ignoring_nan(implements("var", method=True)(_spread(lambda x: x))))
implements("nanstd")(_ignoring_nan(implements("std", method=True)(_spread(np.sqrt))))


@implements("average")
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: Any = False
) -> Any:
    a = as_array(a)
    if weights is None:
        result = mean(a, axis, keepdims=keepdims)
        count = full(result.shape, shapes.size(a, axis), result.dtype)[()]
        return (result, count) if returned else result
    weights = as_array(weights)
    dtype = result_type(inexact(a), weights)
    if weights.ndim != a.ndim:
        if axis is None or len(axes := axes_of(axis, a.ndim)) != weights.ndim:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        weights = shapes.with_axes(
            weights, [axes.index(i) if i in axes else None for i in range(a.ndim)]
        )
    total = weights.sum(axis, dtype, keepdims=keepdims)
    a.trace.ensure((total != 0).all().read(), ZeroDivisionError, "Weights sum to zero")
    result = np.multiply(a, weights, dtype=dtype).sum(axis, keepdims=keepdims) / total
    return (result, full(result.shape, total)[()]) if returned else result


def _sorted_rows(a: Array, axis: Any) -> tuple[Any, tuple[int, ...]]:
    """The reduced axes as one, which is the first and is sorted; and those axes."""
    axes = axes_of(axis, a.ndim)
    moved = shapes.moveaxis(a, axes, range(len(axes)))
    return np.sort(moved.reshape(shapes.size(a, axes), *moved.shape[len(axes) :]), 0), axes


def _keeping(result: Array, rows: Array, axes: tuple[int, ...], keepdims: Any) -> Array:
    extra = result.ndim - rows.ndim + 1
    return shapes.expand_dims(result, [a + extra for a in axes] if keepdims else [])[()]


def _with_nan(result: Array, rows: Array) -> Array:
    if not rows.place.dtype.is_float:
        return result
    return choose(np.isnan(rows[-1:]).any(0), np.nan, result)


@implements("median")
def median(a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
    rows, axes = _sorted_rows(as_array(a), axis)
    middle = rows[(rows.shape[0] - 1) // 2 : rows.shape[0] // 2 + 1]
    return _keeping(_with_nan(mean(middle, 0), rows), rows, axes, keepdims)


_PICKS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


def _quantiles(rows: Array, last: Any, q: Any, method: str) -> Array:
    """Of sorted rows, up to the `last` one, which may differ from column to column."""
    if method not in ("linear", "midpoint", *_PICKS):
        raise unsupported(f"the quantile method {method!r}")
    dtype = result_type(inexact(rows), q if weak_kind(q) else as_array(q))
    q = as_array(q, np.float64)
    rows.trace.ensure(
        ((q >= 0) & (q <= 1)).all().read(), ValueError, "Quantiles must be in the range [0, 1]"
    )
    position = q[(..., *[None] * (rows.ndim - 1))] * last
    columns = indices(rows.shape[1:], sparse=True)

    def pick(rounding: np.ufunc) -> Array:
        return as_array(rows[(rounding(position).astype(np.intp), *columns)])

    if method in _PICKS:
        return pick(_PICKS[method])
    low, high = pick(np.floor), pick(np.ceil)
    share = (position % 1 if method == "linear" else (position % 1 > 0) * 0.5).astype(dtype)
    result = choose(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))
    return result.astype(dtype)


@implements("quantile")
def quantile(
    a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: Any = False
) -> Array:
    rows, axes = _sorted_rows(as_array(a), axis)
    result = _quantiles(rows, rows.shape[0] - 1, q, method)
    return _keeping(_with_nan(result, rows), rows, axes, keepdims)


@implements("nanquantile")
def nanquantile(
    a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: Any = False
) -> Array:
    """NaNs sort last, so a column of nothing else gives one."""
    rows, axes = _sorted_rows(as_array(a), axis)
    last = np.maximum((rows == rows).sum(0) - 1, 0)
    return _keeping(_quantiles(rows, last, q, method), rows, axes, keepdims)


@implements("nanmedian")
def nanmedian(a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
    ends = [nanquantile(a, 0.5, axis, method=m, keepdims=keepdims) for m in ("lower", "higher")]
    return mean(ends, 0)


def _define_percentile(name: str, function: Callable[..., Array]) -> None:
    def percentile(
        a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: Any = False
    ) -> Array:
        shares = (q if weak_kind(q) else as_array(q)) / 100
        return function(a, shares, axis, method=method, keepdims=keepdims)

    implements(name)(percentile)


_define_percentile("percentile", quantile)
_define_percentile("nanpercentile", nanquantile)


@implements("cov")
def cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Array:
    def variables(data: Any) -> Array:
        data = as_array(data, np.float64)
        return data.T if not rowvar and data.ndim == 2 else shapes.atleast_2d(data)

    rows = variables(m) if y is None else concatenate([variables(m), variables(y)])
    rows = rows - mean(rows, 1, keepdims=True)
    count = np.maximum(as_array(rows.shape[1] - (int(not bias) if ddof is None else ddof)), 0)
    return (rows @ rows.T * (1 / count)).squeeze()


@implements("corrcoef")
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Array:
    if not (c := cov(x, y, rowvar)).ndim:
        return c / c
    deviations = np.sqrt(c.diagonal())
    return (c / deviations[:, None] / deviations).clip(-1, 1)


@implements("diff")
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Array:
    a = as_array(a)
    axis = axis_of(axis, a.ndim)
    if (n := operator.index(n)) < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    edge = (*a.extents[:axis], 1, *a.extents[axis + 1 :])
    parts = [as_array(x) for x in (prepend, a, append) if x is not None]
    if len(parts) > 1 and n:
        a = concatenate([x if x.ndim else shapes.broadcast_view(x, edge) for x in parts], axis)
    for _ in unrolled(n):
        later, earlier = a[along(axis, 1, None)], a[along(axis, None, -1)]
        a = later != earlier if a.dtype == bool else later - earlier
    return a


@implements("unwrap")
def unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * np.pi) -> Array:
    p = as_array(p)
    axis, dtype = axis_of(axis, p.ndim), np.dtype(result_type(p, period))
    steps, is_whole = diff(p, axis=axis), dtype.kind in "iu"
    half = period // 2 if is_whole else period / 2
    shortest = (steps + half) % period - half
    if not is_whole or period % 2 == 0:  # Half a period keeps its direction.
        shortest = np.where((shortest == -half) & (steps > 0), half, shortest)
    is_small = abs(steps) < (period / 2 if discont is None else discont)
    result = p.astype(dtype)
    result[along(axis, 1, None)] = p[along(axis, 1, None)] + np.where(
        is_small, 0, shortest - steps
    ).cumsum(axis)
    return result


@implements("ediff1d")
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Array:
    steps = diff(shapes.flatten(ary))
    parts = [as_array(x, steps.dtype) for x in (to_begin, steps, to_end) if x is not None]
    return concatenate(parts, None)


@implements("gradient")
def gradient(f: Any, *spacings: Any, axis: Any = None) -> Any:
    f = as_array(f)
    f, axes = f.astype(inexact(f)), axes_of(axis, f.ndim)
    if any(len(items_of(step)) != 1 for step in spacings):
        raise unsupported("np.gradient with coordinates")
    steps = list(spacings or [1.0]) * (len(axes) if len(spacings) < 2 else 1)
    results: list[Array] = []
    for each, step in zip(axes, steps, strict=True):
        f.trace.require(2, f.extents[each], ValueError, "a gradient needs at least 2 elements")
        inner = (f[along(each, 2, None)] - f[along(each, None, -2)]) / (2.0 * step)
        first, last = (
            diff(f[along(each, *ends)], axis=each) / step for ends in ((0, 2), (-2, None))
        )
        results.append(concatenate([first, inner, last], each).astype(f.dtype))
    return results[0] if len(results) == 1 else tuple(results)


@implements("trapezoid")
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Array:
    y = as_array(y)
    axis = axis_of(axis, y.ndim)
    if x is not None and (x := as_array(x)).ndim == 1:
        dx = shapes.with_axes(diff(x), [0 if each == axis else None for each in range(y.ndim)])
    elif x is not None:
        dx = diff(x, axis=axis)
    return (dx * (y[along(axis, 1, None)] + y[along(axis, None, -1)]) / 2.0).sum(axis)
