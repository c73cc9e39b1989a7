"""Python arguments into slots, if they are what the code was compiled for."""

from cubelet.runtime.native.guards import is_same
from cubelet.runtime.native.language import WORD, Words, f64_to_f32, on_stack
from cubelet.runtime.native.python import (
    BIG_ENDIAN,
    C_CONTIGUOUS,
    TRUE,
    Array,
    Object,
    PyLong_AsLongLongAndOverflow,
    Scalar,
)
from cubelet.runtime.native.tables import Operand, Passing, Signature

_DENSE, _ROWS, _STRIDED, _TRANSPOSED = 1, 2, 4, 8


def argument_at(signature: Signature, given: Words, index: int) -> int:
    count = signature.argument_count
    return given[index] if index < count else signature.bound[index - count]


def fill_slots(signature: Signature, given: Words, slots: Words) -> bool:
    overflow = on_stack(1)
    slot = 0
    for index in range(signature.argument_count + signature.bound_count):
        operand = signature.arguments[index]
        argument = argument_at(signature, given, index)
        if operand.passing == Passing.CONSTANT:
            if not is_same(argument, operand.type):
                return False
            continue
        if Object.at(argument).type != operand.type:
            return False
        if operand.passing == Passing.ARRAY:
            if not _fill_array(operand, Array.at(argument), Words.at(slots.address + WORD * slot)):
                return False
            slot += 2 * operand.rank
        elif operand.passing == Passing.INTEGER:
            overflow[0] = 0
            slots[slot] = PyLong_AsLongLongAndOverflow(argument, overflow)
            if overflow[0]:
                return False
        elif operand.passing == Passing.BOOL:
            slots[slot] = argument == TRUE
        elif operand.passing == Passing.FLOAT_AS_F32:
            slots[slot] = f64_to_f32(Scalar.at(argument).value)
        else:
            unused_bits = 64 - (8 << operand.size_shift)
            slots[slot] = Scalar.at(argument).value << unused_bits >> unused_bits
        slot += 1
    return _meets_conditions(signature, slots) and not (
        signature.has_exclusive and _overlaps(signature, given)
    )


def _fill_array(operand: Operand, array: Array, slots: Words) -> bool:
    rank = operand.rank
    if (
        array.descriptor.scalar_type != operand.scalar_type
        or array.descriptor.byte_order == BIG_ENDIAN
        or array.rank != rank + (operand.item_width != 0)
        or array.flags & operand.flags != operand.flags
    ):
        return False
    is_dense = array.flags & C_CONTIGUOUS
    item_bytes = 1 << operand.size_shift
    if operand.item_width:
        is_packed = is_dense or array.strides[rank] == item_bytes
        if array.extents[rank] != operand.item_width or not is_packed:
            return False
        item_bytes *= operand.item_width
    has_rows = rank and array.strides[rank - 1] == item_bytes
    layout = _DENSE if is_dense else _ROWS if has_rows else _STRIDED
    if layout == _STRIDED and _has_no_gaps(array):
        layout = _TRANSPOSED
    if not operand.layouts & layout:
        return False
    slots[0] = array.data
    if operand.order:
        return _fill_transposed(operand, array, slots)
    for axis in range(rank):
        slots[1 + axis] = array.extents[axis]
        slots[1 + rank + axis] = array.strides[axis] >> operand.size_shift
    if is_dense:  # NumPy leaves the stride of an axis of extent 1 arbitrary.
        stride = item_bytes >> operand.size_shift
        for step in range(rank):
            slots[2 * rank - step] = stride
            stride *= slots[rank - step]
    return True


def _has_no_gaps(array: Array) -> bool:
    size = array.descriptor.size
    for axis in range(array.rank):
        size *= array.extents[axis]
    return bound_of(array, 1) - array.data == size


def _fill_transposed(operand: Operand, array: Array, slots: Words) -> bool:
    rank = operand.rank
    stride = 1
    for step in range(rank):
        axis = operand.order >> 4 * step & 15
        if array.extents[axis] != 1 and array.strides[axis] != stride << operand.size_shift:
            return False
        slots[rank - step] = array.extents[axis]
        slots[2 * rank - step] = stride
        stride *= array.extents[axis]
    return True


def _meets_conditions(signature: Signature, slots: Words) -> bool:
    for index in range(signature.condition_count):
        condition = signature.conditions[index]
        value = slots[condition.slot]
        if value < condition.least or value > condition.greatest:
            return False
    return True


def _overlaps(signature: Signature, given: Words) -> bool:
    count = signature.argument_count + signature.bound_count
    for index in range(count):
        if not signature.arguments[index].is_exclusive:
            continue
        array = Array.at(argument_at(signature, given, index))
        start = bound_of(array, -1)
        end = bound_of(array, 1)
        for other_index in range(count):
            if other_index != index and signature.arguments[other_index].passing == Passing.ARRAY:
                other = Array.at(argument_at(signature, given, other_index))
                if max(start, bound_of(other, -1)) < min(end, bound_of(other, 1)):
                    return True
    return False


def bound_of(array: Array, direction: int) -> int:
    """The address of an array's lowest byte (-1), or just past its highest (1)."""
    bound = array.data + (array.descriptor.size if direction > 0 else 0)
    for axis in range(array.rank):
        if not array.extents[axis]:
            return array.data
        if array.strides[axis] * direction > 0:
            bound += array.strides[axis] * (array.extents[axis] - 1)
    return bound
