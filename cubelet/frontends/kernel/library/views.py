"""The attributes of arrays, and the methods that give other views of them."""

from functools import partial

from cubelet.frontends.kernel import arrays, language
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.library.conversions import item_width
from cubelet.frontends.kernel.operators import binary, compare, extreme, require
from cubelet.frontends.kernel.registry import attribute, implements, method
from cubelet.frontends.kernel.values import Array, Value, describe, is_constant

attribute(Array, "shape")(arrays.shape)
attribute(Array, "ndim")(lambda emitter, array: array.spec.rank)
attribute(Array, "dtype")(lambda emitter, array: array.spec.dtype.numpy)


def expect_array(emitter: Emitter, value: Value) -> Array:
    if not isinstance(value, Array):
        raise emitter.error(f"expected an array, but got {describe(value)}")
    return value


@attribute(Array, "size")
def _size(emitter: Emitter, array: Array) -> Value:
    return arrays.product(emitter, arrays.shape(emitter, array))


@attribute(Array, "itemsize")
def _itemsize(emitter: Emitter, array: Array) -> int:
    return array.spec.dtype.size * (array.spec.item_width or 1)


@attribute(Array, "nbytes")
def _nbytes(emitter: Emitter, array: Array) -> Value:
    return binary(emitter, "mul", _size(emitter, array), _itemsize(emitter, array))


@attribute(Array, "strides")
def _strides(emitter: Emitter, array: Array) -> Value:
    """In bytes, as NumPy's are."""
    to_bytes = partial(binary, emitter, "mul", array.spec.dtype.size)
    return tuple(map(to_bytes, arrays.strides(emitter, array)))


@attribute(Array, "T")
@method(Array, "transpose")
def _transpose(emitter: Emitter, array: Array, *axes: Value) -> Array:
    rank = array.spec.rank
    axes = axes[0] if len(axes) == 1 and isinstance(axes[0], tuple) else axes
    order = [emitter.known_integer(axis, "an axis") for axis in axes] or list(range(rank))[::-1]
    if sorted(order) != list(range(rank)):
        raise emitter.error(f"{tuple(order)} is not an order of {rank} axes")
    if order == sorted(order):
        return array
    extents, steps = arrays.shape(emitter, array), arrays.strides(emitter, array)
    return arrays.view(
        emitter,
        array,
        [extents[axis] for axis in order],
        [steps[axis] for axis in order],
        "strided",
    )


@method(Array, "fill")
def _fill(emitter: Emitter, array: Array, value: Value, /) -> None:
    arrays.put(emitter, array, ..., value)


@method(Array, "ravel")
def _ravel(emitter: Emitter, array: Array) -> Array:
    return array if array.spec.rank == 1 else _reshape(emitter, array, -1)


@method(Array, "reshape")
def _reshape(emitter: Emitter, array: Array, first: Value, /, *others: Value) -> Array:
    if array.spec.layout != "dense":
        raise emitter.error(
            "only a contiguous array can be reshaped", "Pass np.ascontiguousarray(x) to the kernel."
        )
    extents: list[Value] = list(
        first if isinstance(first, tuple) and not others else (first, *others)
    )
    for axis, extent in enumerate(extents):
        ssa = emitter.index(extent, "an extent")
        extents[axis] = int(extent) if is_constant(extent) else emitter.integer(ssa)
    size = _size(emitter, array)
    if extents == [-1]:
        extents = [size]
    else:
        if -1 in extents:
            axis = extents.index(-1)
            rest = arrays.product(emitter, extents[:axis] + extents[axis + 1 :])
            extents[axis] = binary(emitter, "floor_div", size, rest)
        # Dividing, unlike multiplying, cannot overflow into a shape that seems to fit.
        room = size
        for extent in extents:
            require(
                emitter,
                compare(emitter, "ge", extent, 0),
                "value",
                "an extent cannot be {}",
                extent,
            )
            room = binary(emitter, "floor_div", room, extreme(emitter, "max", extent, 1))
        total = arrays.product(emitter, extents)
        has_room = binary(
            emitter, "or", compare(emitter, "eq", room, 1), compare(emitter, "eq", size, 0)
        )
        fits = binary(emitter, "and", compare(emitter, "eq", total, size), has_room)
        require(emitter, fits, "value", "cannot reshape {} elements into {}", size, total)
    width = array.spec.item_width or 1
    steps = [arrays.product(emitter, (width, *extents[axis + 1 :])) for axis in range(len(extents))]
    return arrays.view(emitter, array, extents, steps, "dense")


@implements(language.as_items)
def _as_items(emitter: Emitter, array: Value, width: Value) -> Array:
    spec, width = expect_array(emitter, array).spec, item_width(emitter, width)
    if spec.item_width or not spec.rank or spec.layout == "strided":
        raise emitter.error(
            "as_items needs an array of scalars whose last axis is contiguous",
            "Pass np.ascontiguousarray(x) to the kernel.",
        )
    *extents, last = arrays.shape(emitter, array)
    is_whole = compare(emitter, "eq", binary(emitter, "floor_mod", last, width), 0)
    require(emitter, is_whole, "value", "{} scalars do not make whole items of {}", last, width)
    extents.append(count := binary(emitter, "floor_div", last, width))
    shape = (*spec.shape[:-1], count if is_constant(count) else None)
    steps = [*arrays.strides(emitter, array)[:-1], width]
    items = spec._replace(shape=shape, item_width=width)
    return arrays.view(emitter, array, extents, steps, spec.layout, spec=items)
