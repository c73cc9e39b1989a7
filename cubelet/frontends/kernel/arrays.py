"""Indexing arrays: elements, rows, slices and other views."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from cubelet.core.arrays import ArraySpec, Layout
from cubelet.core.dtypes import I64
from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import integer, string
from cubelet.dialects.storage_types import array_type
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.operators import binary, compare, extreme, select
from cubelet.frontends.kernel.values import (
    Array,
    NegativeLiteral,
    Scalar,
    Type,
    Value,
    describe,
    is_constant,
    is_number,
)

_LAYOUTS: tuple[Layout, ...] = ("dense", "rows", "strided")


def extent(emitter: Emitter, array: Array, axis: int) -> Value:
    if (known := array.spec.shape[axis]) is not None:
        return known
    if emitter.is_everywhere(array.ssa):
        return emitter.integer(emitter.once(emitter.shape, array.ssa, axis))
    return emitter.integer(emitter.shape(array.ssa, axis))


def shape(emitter: Emitter, array: Array) -> tuple[Value, ...]:
    return tuple(extent(emitter, array, axis) for axis in range(array.spec.rank))


def stride(emitter: Emitter, array: Array, axis: int) -> Value:
    """In scalars."""
    spec = array.spec
    inner = spec.shape[axis + 1 :]
    if (spec.layout == "dense" and None not in inner) or (spec.layout == "rows" and not inner):
        return product(emitter, (spec.item_width or 1, *inner))
    return emitter.integer(emitter.stride(array.ssa, axis))


def strides(emitter: Emitter, array: Array) -> tuple[Value, ...]:
    return tuple(stride(emitter, array, axis) for axis in range(array.spec.rank))


def product(emitter: Emitter, factors: Sequence[Value]) -> Value:
    total = 1
    for factor in factors:
        total = factor if total == 1 else binary(emitter, "mul", total, factor)
    return total


def element_type(array: Array) -> Type:
    return Type(array.spec.dtype, width=array.spec.item_width)


def view(
    emitter: Emitter,
    array: Array,
    extents: Sequence[Value],
    steps: Sequence[Value],
    layout: Layout,
    offset: Value = 0,
    spec: ArraySpec | None = None,
) -> Array:
    """Another array over the same memory. It has `spec`'s shape and items, if that is given."""
    known = tuple(int(size) if is_constant(size) else None for size in extents)
    if layout == "rows" and len(extents) == 1:
        layout = "dense"
    spec = (spec or array.spec._replace(shape=known))._replace(layout=layout)
    operands = [array.ssa, *map(emitter.index, (offset, *extents, *steps))]
    return Array(emitter.value(variable.ViewOp, operands, array_type(spec)), array.storage)


def common_spec(a: ArraySpec, b: ArraySpec) -> ArraySpec | None:
    """The type that describes both arrays, if there is one."""
    if (a.dtype, a.rank, a.space, a.item_width) != (b.dtype, b.rank, b.space, b.item_width):
        return None
    shape = tuple(x if x == y else None for x, y in zip(a.shape, b.shape, strict=True))
    return a._replace(shape=shape, layout=max(a.layout, b.layout, key=_LAYOUTS.index))


def with_spec(emitter: Emitter, array: Array, spec: ArraySpec) -> Array:
    """The same array, with a type that says less about it."""
    if array.spec == spec:
        return array
    extents, steps = shape(emitter, array), strides(emitter, array)
    operands = [array.ssa, *map(emitter.index, (0, *extents, *steps))]
    return Array(emitter.value(variable.ViewOp, operands, array_type(spec)), array.storage)


def counts_from_end(emitter: Emitter, index: Value) -> Value:
    """Whether an index is negative, and by the kernel's rules counts from the end."""
    if emitter.rules.wraps_indices:
        return compare(emitter, "lt", index, 0)
    return isinstance(index, NegativeLiteral)


def position(emitter: Emitter, index: Value, length: Value) -> Value:
    """An index as an integer that counts from the start."""
    ssa = emitter.index(index)
    from_end = counts_from_end(emitter, index)
    index = int(index) if is_constant(index) else emitter.integer(ssa)
    if is_constant(from_end):
        return binary(emitter, "add", index, length) if from_end else index
    return select(emitter, from_end, binary(emitter, "add", index, length), index)


def _position_on_axis(emitter: Emitter, array: Array, axis: int, index: Value) -> Value:
    needs_extent = emitter.rules.wraps_indices or isinstance(index, NegativeLiteral)
    return position(emitter, index, extent(emitter, array, axis) if needs_extent else None)


def check_index(emitter: Emitter, index: Value, length: Value, place: str) -> None:
    if emitter.checked and not (is_constant((index, length)) and 0 <= index < length):
        operands = emitter.index(index), emitter.index(length)
        emitter.emit(kernel.CheckIndexOp, operands, (), {"place": string(place)})


def complete_key(emitter: Emitter, rank: int, key: Value) -> tuple[Value, ...]:
    """A subscript as one index or slice for each axis."""
    parts = key if isinstance(key, tuple) else (key,)
    given = [part for part in parts if part is not ...]
    if len(given) > rank:
        raise emitter.error(f"{len(given)} indices are too many for an array of rank {rank}")
    gap = next((place for place, part in enumerate(parts) if part is ...), len(given))
    return (*given[:gap], *[slice(None)] * (rank - len(given)), *given[gap:])


def element_indices(emitter: Emitter, array: Array, key: Value) -> list[SSAValue] | None:
    """The indices of the one element that a subscript selects, or None if it selects a view."""
    parts = complete_key(emitter, array.spec.rank, key)
    if any(isinstance(part, slice) for part in parts):
        return None
    return [
        emitter.index(_position_on_axis(emitter, array, axis, part))
        for axis, part in enumerate(parts)
    ]


def get(emitter: Emitter, array: Array, key: Value) -> Value:
    if (indices := element_indices(emitter, array, key)) is not None:
        return Scalar(emitter.read(array.ssa, *indices), element_type(array))
    parts = complete_key(emitter, array.spec.rank, key)
    for axis, part in enumerate(parts):
        if isinstance(part, slice):
            array = _slice(emitter, array, axis, part)
    kept = [axis for axis, part in enumerate(parts) if isinstance(part, slice)]
    if len(kept) == len(parts):
        return array
    terms = []
    for axis, part in enumerate(parts):
        if axis not in kept:
            index = _position_on_axis(emitter, array, axis, part)
            place = f"axis {axis} of '{array.storage.name}'"
            check_index(emitter, index, extent(emitter, array, axis), place)
            terms.append(product(emitter, (stride(emitter, array, axis), index)))
    offset = terms[0]
    for term in terms[1:]:
        offset = binary(emitter, "add", offset, term)
    layout = array.spec.layout
    if kept[-1] != len(parts) - 1:
        layout = "strided"
    elif kept[0] != len(parts) - len(kept) and layout == "dense":
        layout = "rows"
    extents = [extent(emitter, array, axis) for axis in kept]
    steps = [stride(emitter, array, axis) for axis in kept]
    result = view(emitter, array, extents, steps, layout, offset)
    result.row_of = array.ssa if kept[0] == len(parts) - len(kept) else None
    return result


def _bound(emitter: Emitter, given: Value, length: Value, shift: int) -> Value:
    """A bound of a slice, plus `shift`, clipped as Python clips it."""
    bound = position(emitter, given, length)
    if shift:
        bound = binary(emitter, "add", bound, shift)
    if emitter.rules.wraps_indices or isinstance(given, NegativeLiteral):
        bound = extreme(emitter, "max", bound, 0)
    return extreme(emitter, "min", bound, length)


def _slice(emitter: Emitter, array: Array, axis: int, part: slice) -> Array:
    step: Value = 1 if part.step is None else part.step
    ssa = emitter.index(step, "the step of a slice")
    if not is_constant(step):
        step = emitter.integer(ssa)
        is_forward = compare(emitter, "gt", step, 0)
        emitter.require(is_forward.ssa, "value", "a computed step must be positive, not {}", ssa)
    elif (step := int(step)) == 0:
        raise emitter.error("the step of a slice cannot be zero")
    is_reversed = isinstance(step, int) and step < 0
    low, high = (part.stop, part.start) if is_reversed else (part.start, part.stop)
    if low is not None or high is not None:
        length = extent(emitter, array, axis)
        start = 0 if low is None else _bound(emitter, low, length, is_reversed)
        end = length if high is None else _bound(emitter, high, length, is_reversed)
        if low is not None and high is not None:
            # A start beyond the end gives nothing, but a computed negative bound still raises.
            start = extreme(emitter, "min", start, end)
        operands = array.ssa, emitter.index(start), emitter.index(end)
        type = variable.SliceOp.result_type(array.ssa, axis)
        window = emitter.value(variable.SliceOp, operands, type, {"axis": integer(axis)})
        array = Array(window, array.storage)
    return array if step == 1 else _stepped(emitter, array, axis, step, is_reversed)


def _stepped(emitter: Emitter, array: Array, axis: int, step: Value, is_reversed: bool) -> Array:
    extents, steps, offset = list(shape(emitter, array)), list(strides(emitter, array)), 0
    if is_reversed:
        last = extreme(emitter, "max", binary(emitter, "sub", extents[axis], 1), 0)
        offset = product(emitter, (steps[axis], last))
    distance = -step if is_reversed else step
    extents[axis] = emitter.apply("ceil_div", emitter.rules.INT, extents[axis], distance)
    steps[axis] = product(emitter, (steps[axis], step))
    is_strided = axis == len(steps) - 1 or array.spec.layout == "strided"
    return view(emitter, array, extents, steps, "strided" if is_strided else "rows", offset)


def mark_written(emitter: Emitter, array: Array) -> None:
    if array.storage.is_captured:
        raise emitter.read_only_error(array.storage)
    array.storage.root.is_written = True


def put(emitter: Emitter, array: Array, key: Value, value: Value) -> None:
    mark_written(emitter, array)
    if (indices := element_indices(emitter, array, key)) is not None:
        emitter.write(emitter.convert(value, element_type(array)), array.ssa, *indices)
        return
    target = get(emitter, array, key)
    if isinstance(value, Array) and value.storage.root is array.storage.root:
        # Two rows of one array are the same or apart.
        are_rows = value.row_of is target.row_of is not None and value.spec.rank == target.spec.rank
        if not are_rows:
            raise emitter.error(
                "these parts of one array may overlap", "Copy the elements in a loop of your own."
            )
    _fill(emitter, target, value)


def _fill(emitter: Emitter, target: Array, source: Value) -> None:
    """`target[...] = source`, element by element in order."""
    length = extent(emitter, target, 0)
    is_spread = isinstance(source, Array) and source.spec.rank == target.spec.rank
    if isinstance(source, tuple) or is_spread:
        count = len(source) if isinstance(source, tuple) else extent(emitter, source, 0)
        is_equal = emitter.convert(compare(emitter, "eq", count, length), emitter.rules.BOOL)
        sizes = emitter.index(count), emitter.index(length)
        emitter.require(is_equal, "value", "cannot assign {} elements to {}", *sizes)
    elif not is_number(source) and not (
        isinstance(source, Array) and 0 < source.spec.rank < target.spec.rank
    ):
        raise emitter.error(f"cannot assign {describe(source)} to {target}")
    if isinstance(source, tuple):
        for index, part in enumerate(source):
            put(emitter, target, index, part)
        return
    with emitter.loop(*map(emitter.index, (0, length, 1))) as counter:
        index = Scalar(counter, Type(I64))
        part = get(emitter, source, index) if is_spread else source
        if target.spec.rank > 1:
            _fill(emitter, get(emitter, target, index), part)
        else:
            put(emitter, target, index, part)


def as_scalars(emitter: Emitter, array: Array) -> Array:
    """An array of items, with the scalars of each item as one more axis."""
    spec = array.spec
    extents, steps = (*shape(emitter, array), spec.item_width), (*strides(emitter, array), 1)
    scalars = spec._replace(shape=(*spec.shape, spec.item_width), item_width=None)
    layout = "dense" if spec.layout == "dense" else "rows"
    return view(emitter, array, extents, steps, layout, spec=scalars)
