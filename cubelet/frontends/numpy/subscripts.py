"""Reading and writing `x[key]`: slices, integers, index arrays and masks."""

import operator
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import BOOL, I64
from cubelet.dialects.ssa import indexing, views
from cubelet.dialects.ssa.types import along
from cubelet.frontends.numpy.conversions import as_array, known_dim, tensor_of, weak_kind
from cubelet.frontends.numpy.places import Place
from cubelet.frontends.numpy.trace import Trace
from cubelet.frontends.numpy.values import METHODS, Array, Scalar, new_array, new_result

_OUT_OF_BOUNDS = "index {} is out of bounds for axis %d with size {}"


class Selection(NamedTuple):
    """What a key selects: a view, whose leading axes are then indexed by `arrays`."""

    place: Place
    arrays: list[Array]
    """Integer arrays, each for one axis, and masks, each for as many as it has."""
    position: int
    """Where the axes of the index arrays stand in the result."""
    is_element: bool


def _position(b: Trace, index: Any, extent: Dim, axis: int) -> Dim:
    template = _OUT_OF_BOUNDS % axis
    if (known := known_dim(index)) is not None and b.hint(known) is not None:
        position = known if b.at_most(0, known) else known + extent
        b.require(0, position, IndexError, template, known, extent)
        b.require(position + 1, extent, IndexError, template, known, extent)
        return position
    if (key := ("position", given := tensor_of(index, I64), extent)) not in b.memo:
        position = b.compute(
            "where", b.compute("lt", given, 0), b.compute("add", given, extent), given
        )
        inside = b.compute("and", b.compute("ge", position, 0), b.compute("lt", position, extent))
        b.check(inside, "index", template, given, extent)
        b.memo[key] = b.bind(position, "i")
    return b.memo[key]


def _bound(b: Trace, bound: Any, extent: Dim, is_forward: bool, is_low: bool) -> Dim:
    """A slice's bound as a position. It is clamped only on the side where the slice would grow."""
    least, greatest = (0, extent) if is_forward else (-1, extent - 1)
    if bound is None:
        return least if is_low else greatest
    if (known := known_dim(bound)) is not None and b.hint(known) is not None:
        if b.at_most(0, known):
            return known if is_low else b.minimum(known, greatest)
        return b.maximum(known + extent, least) if is_low else known + extent
    if (key := ("bound", given := tensor_of(bound, I64), extent, is_forward)) not in b.memo:
        from_end = b.compute("max", b.compute("add", given, extent), least)
        position = b.compute(
            "where", b.compute("lt", given, 0), from_end, b.compute("min", given, greatest)
        )
        b.memo[key] = b.bind(b.compute("sub", position, least), "bound") + least
    return b.memo[key]


def run_of(b: Trace, part: slice, extent: Dim) -> views.Run:
    step = 1 if part.step is None else operator.index(part.step)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    first = _bound(b, part.start, extent, step > 0, is_low=step > 0)
    end = _bound(b, part.stop, extent, step > 0, is_low=step < 0)
    distance = b.maximum(end - first if step > 0 else first - end, 0)
    return first, dims.ceil_div(distance, abs(step)), step


def _normalize(part: Any) -> Any:
    if part is None or part is Ellipsis or isinstance(part, slice) or weak_kind(part) is int:
        return part
    if isinstance(part, np.integer):
        return part
    array = as_array(part, np.int64 if isinstance(part, list | tuple) and not part else None)
    if array.place.dtype.is_float:
        raise IndexError("only integers, slices, ..., None and integer or boolean arrays can index")
    return array


def _axes_taken(part: Any) -> int:
    if isinstance(part, Array) and part.place.dtype is BOOL:
        return part.ndim
    return int(part is not None and part is not Ellipsis)


def select(x: Array, key: Any) -> Selection:
    b, shape = x.trace, x.extents
    parts = [_normalize(part) for part in (key if isinstance(key, tuple) else (key,))]
    if (spare := len(shape) - sum(map(_axes_taken, parts))) < 0:
        raise IndexError(f"too many indices for array: array is {len(shape)}-dimensional")
    if (ellipses := sum(part is Ellipsis for part in parts)) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    starts: list[Dim] = []
    # Each axis of the view: the axis of x that it moves along, its step, and its extent.
    indexed: list[tuple[int | None, Dim, Dim]] = []
    others: list[tuple[int | None, Dim, Dim]] = []
    arrays: list[Array] = []
    picks: list[tuple[int, int]] = []
    """Each integer and array: its number in the key, and how many other axes precede it."""
    for number, part in enumerate(parts if ellipses else [*parts, Ellipsis]):
        axis = len(starts)
        if part is None:
            others.append((None, 0, 1))
        elif isinstance(part, Array) and not _axes_taken(part):  # One boolean masks a new axis.
            indexed.append((None, 0, 1))
            arrays.append(part[None])
            picks.append((number, len(others)))
        elif isinstance(part, slice):
            first, count, step = run_of(b, part, shape[axis])
            starts.append(first)
            others.append((axis, step, count))
        elif part is Ellipsis or (isinstance(part, Array) and part.ndim):
            taken = range(axis, axis + (spare if part is Ellipsis else _axes_taken(part)))
            starts += [0] * len(taken)
            (others if part is Ellipsis else indexed).extend((a, 1, shape[a]) for a in taken)
            if isinstance(part, Array):
                arrays.append(part)
                picks.append((number, len(others)))
        else:
            starts.append(_position(b, part, shape[axis], axis))
            picks.append((number, len(others)))
    axes = indexed + others
    moved = {source: (axis, step) for axis, (source, step, _) in enumerate(axes)}
    at = tuple(
        along(moved[axis][0], len(axes), start, moved[axis][1])
        if axis in moved
        else along(None, len(axes), start)
        for axis, start in enumerate(starts)
    )
    place = x.place.view(at, tuple(extent for *_, extent in axes))
    is_together = bool(picks) and picks[-1][0] - picks[0][0] == len(picks) - 1
    return Selection(place, arrays, picks[0][1] if is_together else 0, not axes and not ellipses)


def _mask(b: Trace, mask: Array, shape: Shape) -> SSAValue:
    is_empty = False
    tensor = mask.read()
    for axis, (given, extent) in enumerate(zip(mask.extents, shape, strict=False)):
        if b.hint(given - extent) and b.equals(given, 0):  # NumPy does not check such an axis.
            is_empty = True
        elif b.hint(given - extent):
            raise IndexError(
                f"boolean index did not match indexed array along axis {axis}; size of axis is "
                f"{b.hint(extent)} but size of corresponding boolean axis is {b.hint(given)}"
            )
        elif b.hint(given) is None and b.hint(extent) is not None:  # Data may leave it empty.
            message = "boolean index did not match: the axis has {} elements, and the mask {}"
            b.check_dims(
                dims.minimum(given, 1) * (given - extent), "eq", 0, "index", message, extent, given
            )
            zeros = (0,) * mask.ndim
            tensor = views.pad(
                b, tensor, zeros, (*zeros[:axis], extent - given, *zeros[axis + 1 :])
            )
        else:
            b.unify(given, extent)
    return b.broadcast_to(b.constant(False) if is_empty else tensor, shape[: mask.ndim])


def nonzero(b: Trace, mask: SSAValue) -> list[SSAValue]:
    """The same mask gives the same symbol, so that what it selects from two arrays is alike."""
    if (key := ("nonzero", mask)) not in b.memo:
        b.memo[key] = indexing.nonzero(b, mask)
    return b.memo[key]


def _indices(selection: Selection) -> list[SSAValue]:
    b, indices = selection.place.trace, list[SSAValue]()
    for array in selection.arrays:
        if array.place.dtype is BOOL:
            indices += nonzero(b, _mask(b, array, selection.place.shape[len(indices) :]))
        else:
            indices.append(tensor_of(array, I64))
    try:
        shape = b.broadcast_shapes(*map(b.shape, indices))
    except ValueError as error:
        raise IndexError(f"shape mismatch: indexing arrays: {error}") from None
    return [b.broadcast_to(index, shape) for index in indices]


def _order(selection: Selection, index_rank: int, rank: int) -> list[int]:
    """For each axis of NumPy's result, that of `gather`'s."""
    end = index_rank + selection.position
    return [*range(index_rank, end), *range(index_rank), *range(end, rank)]


def get_item(x: Array, key: Any) -> Array:
    b, selection = x.trace, select(x, key)
    if selection.is_element:
        return new_result(b, selection.place.read())
    if not selection.arrays:
        # An array of rank 0 counts as an index array, and a NumPy scalar has no memory to view.
        copies = any(type(part) is Array for part in (key if isinstance(key, tuple) else (key,)))
        is_view = not copies and type(x) is not Scalar
        return Array(selection.place) if is_view else new_array(b, selection.place.read())
    indices = _indices(selection)
    picked = b.apply("gather", selection.place.read(), *indices)
    order = _order(selection, b.spec(indices[0]).rank, b.spec(picked).rank)
    return new_array(b, views.permute(b, picked, order), is_dense=len(order) < 2)


def _assigned(value: Any, place: Place, rank: int) -> SSAValue:
    """What is assigned, in the target's dtype and without leading axes that it has no room for."""
    b = place.trace
    if isinstance(value, list | tuple):
        value = as_array(value, place.dtype.numpy)
    tensor = tensor_of(value, place.dtype)
    shape = b.shape(tensor)
    while len(shape) > rank and b.hint(shape[0]) == 1 and b.equals(shape[0], 1):
        shape = shape[1:]
        tensor = b.reshape(b.broadcast_to(tensor, (1, *shape)), shape)
    return tensor


def scatter_into(selection: Selection, value: Any, kind: str = "set") -> None:
    b, place, indices = selection.place.trace, selection.place, _indices(selection)
    shape = b.shape(indices[0]) + place.shape[len(indices) :]
    order = _order(selection, b.spec(indices[0]).rank, len(shape))
    updates = b.broadcast_to(_assigned(value, place, len(shape)), tuple(shape[a] for a in order))
    updates = views.permute(b, updates, [order.index(axis) for axis in range(len(shape))])
    place.write(b.apply("scatter", place.read(), updates, *indices, kind=kind))


def set_item(x: Array, key: Any, value: Any) -> None:
    if type(x) is Scalar:
        raise TypeError(f"'numpy.{x.dtype}' object does not support item assignment")
    b, selection = x.trace, select(x, key)
    place, arrays = selection.place, selection.arrays
    if not arrays:
        return place.write(_assigned(value, place, len(place.shape)))
    if len(arrays) == 1 and arrays[0].place.dtype is BOOL:
        trailing = len(place.shape) - arrays[0].ndim - selection.position
        if (tensor := _assigned(value, place, len(place.shape))) and b.spec(
            tensor
        ).rank <= trailing:
            # All that the mask selects get the same, so their number does not matter.
            mask = _mask(b, arrays[0], place.shape)
            mask = views.expand_dims(b, mask, range(arrays[0].ndim, len(place.shape)))
            tensor = b.broadcast_to(tensor, place.shape)
            return place.write(b.compute("where", mask, tensor, place.read()))
    return scatter_into(selection, value)


METHODS.update(__getitem__=get_item, __setitem__=set_item)
