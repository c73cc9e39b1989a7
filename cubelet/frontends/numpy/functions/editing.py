"""Functions that replace, insert and remove elements, and those that list positions."""

import math
from typing import Any

import numpy as np

from cubelet.frontends.numpy.conversions import as_array, axis_of
from cubelet.frontends.numpy.dispatch import implements
from cubelet.frontends.numpy.functions import shapes
from cubelet.frontends.numpy.functions.creation import array, full, offsets, positions
from cubelet.frontends.numpy.functions.elementwise import where
from cubelet.frontends.numpy.functions.joining import along, concatenate
from cubelet.frontends.numpy.functions.searching import integers, nonzero, on_axis, take
from cubelet.frontends.numpy.locations import unsupported
from cubelet.frontends.numpy.values import METHODS, Array


class Flat:
    """`x.flat`, for subscripts."""

    def __init__(self, source: Array) -> None:
        self.source = source

    def __getitem__(self, key: Any) -> Array:
        return shapes.flatten(self.source)[key].copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        elements = shapes.flatten(self.source)
        elements[key] = value
        self.source[...] = elements.reshape(self.source.shape)

    def __iter__(self) -> Any:
        return iter(shapes.flatten(self.source))


METHODS["flat"] = Flat


def _cycled(values: Any, count: Any) -> Array:
    values = shapes.flatten(values)
    return values[positions(count) % values.size]


@implements("put", method=True)
def put(a: Array, ind: Any, v: Any) -> None:
    indices = shapes.flatten(integers(ind))
    Flat(a)[indices] = _cycled(as_array(v, a.dtype), indices.size)


@implements("putmask")
def putmask(a: Array, mask: Any, values: Any) -> None:
    values = as_array(values, a.dtype)
    a[...] = where(mask, _cycled(values, a.size).reshape(a.shape) if values.ndim else values, a)


@implements("resize")
def resize(a: Any, new_shape: Any) -> Array:
    zeros = full(new_shape, 0, as_array(a).dtype)
    return _cycled(a, zeros.size).reshape(zeros.shape) if as_array(a).size else zeros


def _position(index: Any, length: Any, beyond: int) -> Any:
    """One index that must lie in the array, or may lie `beyond` its end."""
    if not -length <= index < length + beyond:
        raise IndexError(f"index {index} is out of bounds for size {length}")
    return index + length if index < 0 else index


@implements("delete")
def delete(arr: Any, obj: Any, axis: Any = None) -> Array:
    a, axis = on_axis(arr, axis)
    if isinstance(obj, int):
        place = _position(obj, a.shape[axis], 0)
        return concatenate([a[along(axis, None, place)], a[along(axis, place + 1, None)]], axis)
    is_kept = full(a.shape[axis], True)
    is_kept[obj if isinstance(obj, slice) else list(obj) if type(obj) is tuple else obj] = False
    return take(a, nonzero(is_kept)[0], axis)


@implements("insert")
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Array:
    if not isinstance(obj, int | np.integer):
        raise unsupported("np.insert at several positions")
    a, axis = on_axis(arr, axis)
    place = _position(obj, a.shape[axis], 1)
    new = shapes.moveaxis(array(as_array(values, a.dtype), ndmin=a.ndim), 0, axis)
    new = shapes.broadcast_view(new, (*a.extents[:axis], new.extents[axis], *a.extents[axis + 1 :]))
    return concatenate([a[along(axis, None, place)], new, a[along(axis, place, None)]], axis)


@implements("choose")
def choose(a: Any, choices: Any) -> Array:
    picks, options = integers(a), list(choices)
    is_valid = ((picks >= 0) & (picks < len(options))).all()
    picks.trace.ensure(is_valid.read(), ValueError, "invalid entry in choice array")
    return np.select([picks == number for number in range(len(options))], options, options[0])[()]


@implements("piecewise")
def piecewise(x: Any, condlist: Any, funclist: Any) -> Array:
    x = as_array(x)
    conditions = [
        as_array(c, bool) for c in (condlist if type(condlist) in (list, tuple) else [condlist])
    ]
    if len(funclist) - len(conditions) not in (0, 1):
        raise ValueError("there must be a function for each condition, and at most one more")
    conditions.append(~as_array(conditions).any(0))
    result = full(x.shape, 0, x.dtype)
    for condition, piece in zip(conditions, funclist, strict=False):
        result[condition] = piece(x[condition]) if callable(piece) else piece
    return result


@implements("block")
def block(arrays: Any) -> Array:
    def depth(part: Any) -> int:
        return 1 + depth(part[0]) if isinstance(part, list) else 0

    def rank(part: Any) -> int:
        return max(map(rank, part)) if isinstance(part, list) else as_array(part).ndim

    def join(part: Any) -> Array:
        if isinstance(part, list):
            return concatenate(map(join, part), -depth(part))
        return array(as_array(part), ndmin=max(depth(arrays), rank(arrays)))

    return join(arrays)


@implements("apply_along_axis")
def apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Array:
    """It is traced once for each vector."""
    axis = axis_of(axis, as_array(arr).ndim)
    *others, _ = (vectors := shapes.moveaxis(arr, axis, -1)).shape
    rows = vectors.reshape(math.prod(others), vectors.shape[-1])
    results = as_array([func1d(row, *args, **kwargs) for row in rows])
    own = range(len(others), len(others) + results.ndim - 1)
    results = results.reshape((*others, *results.shape[1:]))
    return shapes.moveaxis(results, own, range(axis, axis + len(own)))


implements("diag_indices")(lambda n, ndim=2: (positions(n),) * ndim)
implements("diag_indices_from")(lambda arr: (positions(arr.shape[0]),) * arr.ndim)
implements("triu_indices")(lambda n, k=0, m=None: nonzero(offsets(n, m) >= k))
implements("tril_indices")(lambda n, k=0, m=None: nonzero(offsets(n, m) <= k))
implements("triu_indices_from")(lambda arr, k=0: nonzero(offsets(*arr.shape) >= k))
implements("tril_indices_from")(lambda arr, k=0: nonzero(offsets(*arr.shape) <= k))
