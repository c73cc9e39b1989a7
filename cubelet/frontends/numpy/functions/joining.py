"""Functions that join, split, repeat and pad arrays."""

import operator
from itertools import pairwise
from typing import Any

import numpy as np

from cubelet.core import dims
from cubelet.dialects.ssa import views
from cubelet.frontends.numpy.conversions import (
    as_array,
    as_operand,
    axis_of,
    dtype_for,
    extent_of,
    items_of,
    result_type,
    shape_of,
    tensor_of,
)
from cubelet.frontends.numpy.dispatch import implements
from cubelet.frontends.numpy.functions import shapes
from cubelet.frontends.numpy.functions.creation import positions
from cubelet.frontends.numpy.functions.elementwise import where
from cubelet.frontends.numpy.locations import unsupported
from cubelet.frontends.numpy.numbers import BUILTINS
from cubelet.frontends.numpy.trace import current, unrolled
from cubelet.frontends.numpy.values import Array, new_array, size_of


def along(axis: int, start: Any, stop: Any) -> tuple[slice, ...]:
    """The key that slices one axis."""
    return (*[slice(None)] * axis, slice(start, stop))


@implements("concatenate", "concat")
def concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Array:
    b, operands = current(), [as_operand(a) for a in arrays]
    if not operands:
        raise ValueError("need at least one array to concatenate")
    common = dtype_for(result_type(*operands) if dtype is None else dtype)
    parts = [tensor_of(a, common) for a in operands]
    if axis is None:
        parts, axis = [b.reshape(x, (b.spec(x).size,)) for x in parts], 0
    if len(ranks := {b.spec(x).rank for x in parts}) > 1 or ranks == {0}:
        raise ValueError("all the input arrays must have same number of dimensions, and not 0")
    return new_array(b, views.concat(b, parts, axis_of(axis, ranks.pop())))


@implements("stack")
def stack(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Array:
    return concatenate([shapes.expand_dims(a, axis) for a in arrays], axis, dtype=dtype)


@implements("vstack")
def vstack(tup: Any, *, dtype: Any = None) -> Array:
    return concatenate(map(shapes.atleast_2d, tup), 0, dtype=dtype)


@implements("hstack")
def hstack(tup: Any, *, dtype: Any = None) -> Array:
    arrays = [shapes.atleast_1d(a) for a in tup]
    return concatenate(arrays, int(bool(arrays) and arrays[0].ndim > 1), dtype=dtype)


implements("dstack")(lambda tup: concatenate(map(shapes.atleast_3d, tup), 2))


@implements("column_stack")
def column_stack(tup: Any) -> Array:
    return concatenate([a if a.ndim > 1 else shapes.atleast_2d(a).T for a in map(as_array, tup)], 1)


@implements("append")
def append(arr: Any, values: Any, axis: Any = None) -> Array:
    return concatenate([as_array(arr), as_array(values)], axis)


@implements("unstack")
def unstack(x: Any, *, axis: Any = 0) -> tuple[Array, ...]:
    return tuple(shapes.moveaxis(x, axis, 0))


@implements("array_split")
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Array]:
    a = as_array(ary)
    length = a.shape[axis := axis_of(axis, a.ndim)]
    if as_array(indices_or_sections).ndim:
        return [a[along(axis, *ends)] for ends in pairwise([0, *indices_or_sections, None])]
    if (count := operator.index(indices_or_sections)) <= 0:
        raise ValueError("number sections must be larger than 0.")
    size, extra = length // count, 0 if length % count == 0 else length % count
    cuts = [part * size + BUILTINS[min](part, extra) for part in unrolled(count + 1)]
    return [a[along(axis, *ends)] for ends in pairwise(cuts)]


@implements("split")
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Array]:
    a = as_array(ary)
    if not as_array(indices_or_sections).ndim and a.shape[axis] % operator.index(
        indices_or_sections
    ):
        raise ValueError("array split does not result in an equal division")
    return array_split(a, indices_or_sections, axis)


implements("vsplit")(lambda ary, indices_or_sections: split(ary, indices_or_sections, 0))
implements("hsplit")(
    lambda ary, indices_or_sections: split(ary, indices_or_sections, int(ary.ndim > 1))
)


@implements("tile")
def tile(A: Any, reps: Any) -> Array:
    a, counts = as_array(A), shape_of(reps)
    b, rank = a.trace, max(a.ndim, len(counts))
    shape, counts = ((1,) * (rank - len(each)) + each for each in (a.extents, counts))
    pairs = list(zip(counts, shape, strict=True))
    spaced = b.reshape(a.read(), tuple(n for extent in shape for n in (1, extent)))
    repeated = b.broadcast_to(spaced, tuple(n for pair in pairs for n in pair))
    return new_array(b, b.reshape(repeated, tuple(map(dims.product, pairs))))


@implements("repeat", method=True)
def repeat(a: Any, repeats: Any, axis: Any = None) -> Array:
    a = as_array(a)
    a, axis = (a.flatten(), 0) if axis is None or not a.ndim else (a, axis_of(axis, a.ndim))
    b, before, (extent, *after) = a.trace, a.extents[:axis], a.extents[axis:]
    if (counts := as_array(repeats)).ndim:
        counts = shapes.broadcast_view(counts, (extent,)).astype(np.intp, casting="safe")
        b.ensure((counts >= 0).all().read(), ValueError, "repeats may not contain negative values.")
        return a.take(np.searchsorted(counts.cumsum(), positions(counts.sum()), "right"), axis)
    count = extent_of(repeats)
    copies = b.broadcast_to(
        views.expand_dims(b, a.read(), [axis + 1]), (*before, extent, count, *after)
    )
    return new_array(b, b.reshape(copies, (*before, extent * count, *after)), is_dense=True)


@implements("roll")
def roll(a: Any, shift: Any, axis: Any = None) -> Array:
    a = as_array(a)
    if axis is None:
        return roll(a.flatten(), sum(items_of(shift)), 0).reshape(a.shape)
    shifts, axes = items_of(shift), items_of(axis)
    shifts, axes = (x * (len(y) if len(x) == 1 else 1) for x, y in ((shifts, axes), (axes, shifts)))
    for amount, each in zip(shifts, axes, strict=True):
        length = a.shape[each := axis_of(each, a.ndim)]
        is_guarded = a.trace.hint(a.extents[each]) is not None and not a.trace.clamps
        if type(amount) is int and is_guarded and abs(amount) <= length:
            cut = length - amount if amount > 0 else -amount
        else:
            cut = -amount % BUILTINS[max](length, 1)
        joined = concatenate([a[along(each, cut, None)], a[along(each, None, cut)]], each)
        a = _with_extent(joined, each, a.extents[each])
    return a.copy(order="K")


def _with_extent(a: Array, axis: int, extent: dims.Dim) -> Array:
    """The same array, with a simpler name for an extent."""
    return new_array(a.trace, views.take_runs(a.trace, a.read(), {axis: (0, extent, 1)}))


def _pairs(value: Any, rank: int) -> list[list[Any]]:
    """A number, a pair, or a pair for each axis, as the last."""
    rows = items_of(value)
    rows = [items_of(row) for row in rows] if as_array(value).ndim == 2 else [rows]
    if len(rows) not in (1, rank) or any(len(row) not in (1, 2) for row in rows):
        raise ValueError("expected a number, a pair, or a pair for each axis")
    return [[row[0], row[-1]] for row in rows] * (rank if len(rows) == 1 else 1)


def _mirrored(position: Array, length: Any, repeats_edge: bool) -> Array:
    period = 2 * length if repeats_edge else BUILTINS[max](2 * length - 2, 1)
    position = position % period
    return where(position < length, position, period - repeats_edge - position)


_PADDINGS = {
    "edge": lambda position, length: position.clip(0, length - 1),
    "wrap": lambda position, length: position % length,
    "reflect": lambda position, length: _mirrored(position, length, False),
    "symmetric": lambda position, length: _mirrored(position, length, True),
}
"""For each mode, which element stands at a position outside the array."""


@implements("pad")
def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Array:
    a = as_array(array)
    b, widths = a.trace, [shape_of(pair) for pair in _pairs(pad_width, a.ndim)]
    if mode in ("constant", "empty"):
        tensor, dtype = a.read(), a.place.dtype
        if not as_array(constant_values).ndim:
            low, high = (tuple(pair[side] for pair in widths) for side in (0, 1))
            return new_array(
                b, views.pad(b, tensor, low, high, tensor_of(as_array(constant_values), dtype))
            )
        for axis, fills in enumerate(_pairs(constant_values, a.ndim)):
            none = (0,) * a.ndim
            before, after = ((*none[:axis], width, *none[axis + 1 :]) for width in widths[axis])
            tensor = views.pad(b, tensor, before, none, tensor_of(as_array(fills[0]), dtype))
            tensor = views.pad(b, tensor, none, after, tensor_of(as_array(fills[1]), dtype))
        return new_array(b, tensor)
    if mode not in _PADDINGS:
        raise unsupported(f"the padding mode {mode!r}")
    for axis, (before, after) in enumerate(widths):
        if (before, after) != (0, 0):
            message = f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
            b.require(1, a.extents[axis], ValueError, message)
            length = a.shape[axis]
            low = positions(size_of(b, before)) - size_of(b, before)
            high = positions(size_of(b, after)) + length
            first, last = (a.take(_PADDINGS[mode](side, length), axis) for side in (low, high))
            a = concatenate([first, a, last], axis)
    return a.copy(order="K")
