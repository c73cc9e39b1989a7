"""What can be indexed, measured and looped over: tuples, ranges, items and arrays."""

import operator

from cubelet.dialects import variable
from cubelet.dialects.types import ir_type
from cubelet.frontends.kernel import arrays, records
from cubelet.frontends.kernel.compounds import Columns, Complex
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.operators import at_compile_time, binary, compare, extreme, select
from cubelet.frontends.kernel.values import (
    Array,
    Range,
    Runtime,
    Scalar,
    Sequence,
    Value,
    describe,
    is_constant,
    is_item,
    is_number,
    tuple_like,
)

MAX_UNROLLED = 1024
COMPONENTS = {"x": 0, "y": 1, "z": 2, "w": 3}


def is_listed(sequence: Value) -> bool:
    """Whether a loop over this is unrolled."""
    return is_item(sequence) or not isinstance(sequence, Runtime | Columns | range)


def needs_loop(sequence: Value, count: Value) -> bool:
    """Whether a sequence of `count` elements is too long to unroll, or may be."""
    return not is_listed(sequence) and (not is_constant(count) or count > MAX_UNROLLED)


def length(emitter: Emitter, value: Value) -> Value:
    if isinstance(value, Array) and value.spec.rank:
        return arrays.extent(emitter, value, 0)
    if isinstance(value, Columns) and value.rank:
        return length(emitter, value[0])
    if isinstance(value, Range):
        span = binary(emitter, "sub", value.stop, value.start)
        steps = emitter.apply("ceil_div", emitter.rules.INT, span, value.step)
        return extreme(emitter, "max", steps, 0)
    if isinstance(value, Sequence):
        return value.length
    if isinstance(value, Scalar) and value.type.width:
        return value.type.width
    if isinstance(value, Runtime | Complex | Columns) or is_number(value):
        raise emitter.error(f"{describe(value)} is not a sequence")
    return at_compile_time(emitter, len, value)


def get(emitter: Emitter, container: Value, key: Value) -> Value:
    """`container[key]`"""
    if isinstance(container, records.Indexable):
        return records.get(emitter, container, key)
    if is_item(container):
        index = _component_index(emitter, container, key)
        type = container.type._replace(width=None)
        operands = container.ssa, emitter.index(index)
        return Scalar(emitter.value(variable.ItemGetOp, operands, ir_type(type.dtype)), type)
    if isinstance(container, Runtime | Complex) or is_number(container):
        raise emitter.error(f"{describe(container)} cannot be indexed")
    if is_constant(key):
        return at_compile_time(emitter, operator.getitem, container, key)
    if not isinstance(container, tuple | range) or not container:
        raise emitter.error(f"{describe(container)} needs an index that is known at compile time")
    index = arrays.position(emitter, key, len(container))
    arrays.check_index(emitter, index, len(container), "a tuple")
    return element(emitter, container, index)


def _component_index(emitter: Emitter, item: Scalar, key: Value) -> Value:
    width = item.type.width or 1
    index = arrays.position(emitter, key, width)
    if is_constant(index) and not 0 <= index < width:
        raise emitter.error(f"an item of {width} has no component {key}")
    arrays.check_index(emitter, index, width, "an item")
    return index


def with_component(emitter: Emitter, item: Scalar, key: Value, value: Value) -> Scalar:
    """A copy of an item, with one scalar replaced."""
    index = emitter.index(_component_index(emitter, item, key))
    type = emitter.common_type(item, value) if item.type.weak else item.type
    whole = emitter.convert(item, type)
    operands = whole, index, emitter.convert(value, type._replace(width=None))
    return Scalar(emitter.value(variable.ItemSetOp, operands, whole.type), type)


def element(emitter: Emitter, sequence: Value, index: Value) -> Value:
    """The element of a sequence at an index that is known to be valid."""
    if isinstance(sequence, Range | range):
        distance = arrays.product(emitter, (sequence.step, index))
        return binary(emitter, "add", sequence.start, distance)
    if isinstance(sequence, Sequence):
        return sequence.element(index)
    if is_listed(sequence) and not is_item(sequence) and not is_constant(index):
        return _pick(emitter, elements(emitter, sequence), index)
    return get(emitter, sequence, index)


def _pick(emitter: Emitter, choices: tuple[Value, ...], index: Scalar) -> Value:
    first = choices[0]
    if all(isinstance(choice, tuple) for choice in choices) and len(set(map(len, choices))) == 1:
        columns = zip(*choices, strict=True)
        return tuple_like(type(first), [_pick(emitter, column, index) for column in columns])
    if not all(map(is_number, choices)):
        raise emitter.error(
            "a tuple that is indexed at run time can hold only numbers, or tuples of one length",
            "Loop over the tuple itself, with no break or continue: such a loop is unrolled.",
        )
    picked = emitter.retype(first, emitter.common_type(*choices))
    for place, choice in enumerate(choices[1:], start=1):
        picked = select(emitter, compare(emitter, "eq", index, place), choice, picked)
    return picked


def elements(emitter: Emitter, sequence: Value) -> tuple[Value, ...]:
    """All elements of a sequence whose length is known at compile time."""
    count = length(emitter, sequence)
    if not is_constant(count):
        raise emitter.error(
            f"the length of {describe(sequence)} is not known at compile time",
            "Use a for loop, or index the elements one by one.",
        )
    if count > MAX_UNROLLED:
        raise emitter.error(
            f"{count} elements are too many to unroll; the limit is {MAX_UNROLLED}",
            "Use a for loop over a range, and keep tables in NumPy arrays.",
        )
    if isinstance(sequence, Runtime | Columns):
        return tuple(element(emitter, sequence, index) for index in range(count))
    return tuple(sequence)
