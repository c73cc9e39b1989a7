"""Functions that give views, or might."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from cubelet.core import dims
from cubelet.core.dims import Dim, Shape
from cubelet.dialects.ssa.types import Index, along
from cubelet.frontends.numpy.conversions import (
    as_array,
    axes_of,
    axis_of,
    dtype_for,
    extent_of,
    items_of,
    known_dim,
    shape_of,
)
from cubelet.frontends.numpy.dispatch import implements
from cubelet.frontends.numpy.locations import refusal, unsupported
from cubelet.frontends.numpy.places import Place, layout_of
from cubelet.frontends.numpy.trace import current
from cubelet.frontends.numpy.values import METHODS, Array, Scalar, new_array, new_result, size_of


def _viewable(a: Any) -> Array:
    """A NumPy scalar has no memory, so its views are those of a copy."""
    return new_array(a.trace, a.read()) if type(a) is Scalar else as_array(a)


def _read_only(place: Place) -> Array:
    place.is_writable = False
    return Array(place)


def with_axes(a: Array, sources: Sequence[int | None]) -> Array:
    """The view whose axes are these of `a`, and new ones for None. The others have extent 1."""
    rank, shape = len(sources), a.extents
    at = [along(sources.index(axis) if axis in sources else None, rank) for axis in range(a.ndim)]
    return Array(a.place.view(tuple(at), tuple(1 if s is None else shape[s] for s in sources)))


implements("shape")(lambda a: as_array(a).shape)
implements("iterable")(lambda y: y.ndim > 0 if isinstance(y, Array) else np.iterable(y))
implements("ndim")(lambda a: as_array(a).ndim)


@implements("size")
def size(a: Any, axis: Any = None) -> Any:
    a = as_array(a)
    return size_of(a.trace, dims.product(a.extents[each] for each in axes_of(axis, a.ndim)))


def _new_shape(a: Array, shape: Any) -> Shape:
    b, total = a.trace, dims.product(a.extents)
    given = [
        None
        if (d := known_dim(n)) is not None and b.hint(d) == -1 and b.equals(d, -1)
        else extent_of(n)
        for n in items_of(shape)
    ]
    if given.count(None) > 1:
        raise ValueError("can only specify one unknown dimension")
    fixed = dims.product(n for n in given if n is not None)
    shown = b.shown(tuple(-1 if n is None else n for n in given))
    template = f"cannot reshape array of size {{}} into shape {shown}"
    rest: Dim = 1
    if None in given:
        b.require(1, fixed, ValueError, template, total)
        rest = dims.floor_div(*b.simplify((total, fixed)))
    if b.hint(total - fixed * rest) != 0 or not b.equals(total, fixed * rest):
        b.require(total, fixed * rest, ValueError, template, total)
        b.require(fixed * rest, total, ValueError, template, total)
    return b.simplify(tuple(rest if n is None else n for n in given))


def _check_order(order: str | None) -> bool:
    """Whether it is Fortran's."""
    if order not in ("C", "F", None):
        raise unsupported(f"order={order!r}, which depends on how an array lies in memory,")
    return order == "F"


@implements("reshape")
def reshape(a: Any, shape: Any, order: str = "C", *, copy: bool | None = None) -> Array:
    if _check_order(order):
        return transpose(reshape(transpose(a), items_of(shape)[::-1], copy=copy))
    is_scalar, a = type(a) is Scalar, _viewable(a)
    extents = _new_shape(a, shape)
    if is_scalar and not extents:
        return new_result(a.trace, a.read())
    if copy:
        return new_array(a.trace, a.trace.reshape(a.read(), extents), is_dense=True)
    return Array(a.place.reshape(extents))


@implements(method="reshape")
def _reshape_method(a: Array, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
    return reshape(a, shape[0] if len(shape) == 1 else shape, order, copy=copy)


@implements("ravel", method=True)
def ravel(a: Any, order: str = "C") -> Array:
    a = _viewable(transpose(a) if _check_order(order) else a)
    return Array(a.place.reshape((dims.product(a.extents),), must_be_dense=True))


@implements(method="flatten")
def flatten(a: Any, order: str = "C") -> Array:
    b, tensor = current(), as_array(transpose(a) if _check_order(order) else a).read()
    return new_array(b, b.reshape(tensor, (b.spec(tensor).size,)))


@implements("ascontiguousarray")
def ascontiguousarray(a: Any, dtype: Any = None) -> Array:
    a = _viewable(as_array(a, dtype))
    return Array(a.place.reshape(a.extents or (1,), must_be_dense=True))


@implements("transpose", "permute_dims")
def transpose(a: Any, axes: Any = None) -> Array:
    a = as_array(a)
    order = axes_of(axes, a.ndim)[:: -1 if axes is None else 1]
    if len(order) != a.ndim:
        raise ValueError("axes don't match array")
    return a if type(a) is Scalar else with_axes(a, order)


METHODS["transpose"] = lambda a, *axes: transpose(a, axes[0] if len(axes) == 1 else axes or None)


@implements("swapaxes", method=True)
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Array:
    a = as_array(a)
    first, second = axis_of(axis1, a.ndim), axis_of(axis2, a.ndim)
    return with_axes(a, [{first: second, second: first}.get(i, i) for i in range(a.ndim)])


@implements("matrix_transpose", "linalg.matrix_transpose", method=True)
def matrix_transpose(x: Any) -> Array:
    return swapaxes(x, -1, -2)


@implements("moveaxis")
def moveaxis(a: Any, source: Any, destination: Any) -> Array:
    a = as_array(a)
    sources = axes_of(source, a.ndim)
    order = [axis for axis in range(a.ndim) if axis not in sources]
    for target, axis in sorted(zip(axes_of(destination, a.ndim), sources, strict=True)):
        order.insert(target, axis)
    return with_axes(a, order)


@implements("expand_dims")
def expand_dims(a: Any, axis: Any) -> Array:
    a = _viewable(a)
    rank, old = a.ndim + len(items_of(axis)), iter(range(a.ndim))
    new = axes_of(axis, rank)
    return with_axes(a, [None if each in new else next(old) for each in range(rank)])


@implements("squeeze", method=True)
def squeeze(a: Any, axis: Any = None) -> Array:
    a = as_array(a)
    dropped = [each for each in axes_of(axis, a.ndim) if a.trace.equals(a.extents[each], 1)]
    if axis is not None and len(dropped) != len(items_of(axis)):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return with_axes(a, [each for each in range(a.ndim) if each not in dropped]) if dropped else a


def _at_least(rank: int, arrays: Sequence[Any]) -> Any:
    def raise_rank(a: Array) -> Array:
        if a.ndim >= rank:
            return a
        trailing = [None] if rank == 3 else []
        return with_axes(a, [*[None] * (rank - a.ndim - len(trailing)), *range(a.ndim), *trailing])

    results = tuple(raise_rank(_viewable(a)) for a in arrays)
    return results[0] if len(results) == 1 else results


atleast_1d = implements("atleast_1d")(lambda *arrays: _at_least(1, arrays))
atleast_2d = implements("atleast_2d")(lambda *arrays: _at_least(2, arrays))
atleast_3d = implements("atleast_3d")(lambda *arrays: _at_least(3, arrays))


def broadcast_view(a: Any, shape: Shape) -> Array:
    a = _viewable(a)
    return _read_only(a.place.view(a.trace.broadcast_map(a.extents, shape), shape))


implements("broadcast_to")(lambda array, shape: broadcast_view(array, shape_of(shape)))


@implements("broadcast_arrays")
def broadcast_arrays(*args: Any) -> tuple[Array, ...]:
    arrays = [as_array(a) for a in args]
    shape = current().broadcast_shapes(*(a.extents for a in arrays))
    return tuple(a if a.extents == shape else broadcast_view(a, shape) for a in arrays)


@implements("broadcast_shapes")
def broadcast_shapes(*args: Any) -> tuple[Any, ...]:
    b = current()
    return tuple(size_of(b, extent) for extent in b.broadcast_shapes(*map(shape_of, args)))


@implements("flip")
def flip(m: Any, axis: Any = None) -> Array:
    m = as_array(m)
    axes = axes_of(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if each in axes else 1) for each in range(m.ndim))]


implements("fliplr")(lambda m: flip(m, 1))
implements("flipud")(lambda m: flip(m, 0))


@implements("rot90")
def rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Array:
    m = as_array(m)
    first, second = axes_of(axes, m.ndim)
    for _ in range(operator.index(k % 4)):
        m = swapaxes(flip(m, second), first, second)
    return m[...]


def diagonal_place(a: Array, offset: Any, axis1: Any, axis2: Any) -> Place:
    b, shape = a.trace, a.extents
    first, second = axes_of((axis1, axis2), a.ndim)
    if (shift := known_dim(offset)) is None:
        shift = operator.index(offset)
    row, column = (0, shift) if b.at_most(0, shift) else (-shift, 0)
    # Unlike a slice's bound, either extent is as likely to be the less.
    length = b.maximum(dims.minimum(shape[first] - row, shape[second] - column), 0)
    others = [axis for axis in range(a.ndim) if axis not in (first, second)]
    at = {axis: along(place, a.ndim - 1) for place, axis in enumerate(others)}
    at |= {
        first: along(len(others), a.ndim - 1, row),
        second: along(len(others), a.ndim - 1, column),
    }
    return a.place.view(
        tuple(at[axis] for axis in range(a.ndim)), (*(shape[i] for i in others), length)
    )


@implements("diagonal", method=True)
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    return _read_only(diagonal_place(as_array(a), offset, axis1, axis2))


@implements("lib.stride_tricks.sliding_window_view")
def sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Array:
    x, sizes = as_array(x), shape_of(window_shape)
    axes = list(range(x.ndim)) if axis is None else [axis_of(a, x.ndim) for a in items_of(axis)]
    if len(axes) != len(sizes):
        raise ValueError("window_shape must have a size for each axis")
    counts = list(x.extents)
    for each, length in zip(axes, sizes, strict=True):
        x.trace.require(
            length, counts[each], ValueError, "window shape cannot be larger than input"
        )
        counts[each] -= length - 1
    followed = [*range(x.ndim), *axes]
    at = tuple(Index(0, tuple(int(f == each) for f in followed)) for each in range(x.ndim))
    return _read_only(x.place.view(at, (*counts, *sizes)))


def _layout(a: Array) -> tuple[Dim, list[Dim]]:
    a.place.buffer.settle_doubts()
    if (layout := layout_of(a.place)) is None:
        raise refusal(
            "the strides of this array are not known",
            "Take np.ascontiguousarray of it first, or use sliding_window_view.",
        )
    return layout


METHODS["strides"] = lambda a: tuple(size_of(a.trace, n * a.itemsize) for n in _layout(a)[1])


@implements("lib.stride_tricks.as_strided")
def as_strided(x: Any, shape: Any = None, strides: Any = None, *, writeable: bool = True) -> Array:
    """Unlike NumPy's, it raises where it would leave the array's memory."""
    x = _viewable(x)
    b, (start, steps), whole = x.trace, _layout(x), x.place.chain()[0]
    extents = x.extents if shape is None else shape_of(shape)
    if strides is not None:
        steps = [step for n in strides if (step := known_dim(n // x.itemsize)) is not None]
        if len(steps) < len(strides) or any(stride % x.itemsize for stride in strides):
            raise unsupported("a stride that data decides, or that splits an element,")
    if len(steps) != len(extents):
        raise ValueError("mismatch in length of strides and shape")
    low, high, size = start, start, dims.product(whole.shape)
    for step, extent in zip(steps, extents, strict=True):
        if b.at_most(0, step):
            high += step * (extent - 1)
        else:
            low += step * (extent - 1)
    if all(b.at_most(1, extent) for extent in extents):
        for pair in ((0, low), (high + 1, size)):
            b.require(*pair, ValueError, "these strides lead outside the array's memory")
    place = whole.reshape((size,)).view((Index(start, tuple(steps)),), extents)
    place.is_writable = writeable and x.place.is_writable
    return Array(place)


@implements(method="view")
def _view(a: Array, dtype: Any = None) -> Array:
    """The bits as another type of the same size are a copy, which must not be written to."""
    if dtype is None or a.dtype == dtype:
        return a[...]
    wanted, b = dtype_for(dtype), a.trace
    if np.dtype(dtype).itemsize != a.itemsize or "bool" in (wanted.kind, a.place.dtype.kind):
        raise unsupported(f"viewing {a.dtype} as {wanted.numpy_name}")
    bits = new_result(b, b.apply("bitcast", a.read(), to=wanted))
    bits.place.buffer.entangle(a.place.buffer)
    return bits
