"""A host function's result slots into NumPy scalars and arrays. Null means that Python raised."""

from cubelet.runtime.native.arguments import argument_at, bound_of
from cubelet.runtime.native.language import WORD, Words, address_of, on_stack
from cubelet.runtime.native.memory import Block, give_back
from cubelet.runtime.native.python import (
    ARRAY_TYPE,
    NONE,
    WRITEABLE,
    Array,
    Py_DecRef,
    Py_IncRef,
    PyArray_NewCopy,
    PyArray_NewFromDescr,
    PyArray_Scalar,
    PyArray_SetBaseObject,
    PyCapsule_GetPointer,
    PyCapsule_New,
    PyTuple_New,
    Tuple,
)
from cubelet.runtime.native.tables import Operand, Passing, Signature
from cubelet.runtime.native.threads import ThreadState


def build_results(caller: ThreadState, signature: Signature, given: Words, slots: Words) -> int:
    """None, the one result, or a tuple of several."""
    if signature.result_count == 0:
        Py_IncRef(NONE)
        return NONE
    if signature.result_count == 1:
        return _build(caller, signature, given, signature.results, slots)
    results = Tuple.at(PyTuple_New(signature.result_count))
    for index in range(signature.result_count if results else 0):
        operand = signature.results[index]
        results.items[index] = _build(caller, signature, given, operand, slots)
        if not results.items[index]:
            Py_DecRef(results.address)
            return 0
        slots = Words.at(slots.address + WORD * (1 + 2 * operand.rank))
    return results.address


def _build(
    caller: ThreadState, signature: Signature, given: Words, operand: Operand, slots: Words
) -> int:
    if operand.passing == Passing.ONLY_ELEMENT:
        return PyArray_Scalar(slots[0], operand.type, 0)
    if operand.passing == Passing.SCALAR:
        return PyArray_Scalar(slots.address, operand.type, 0)
    block = caller.blocks
    while block and (slots[0] < block.data or slots[0] > block.data + block.capacity):
        block = block.next
    if block:
        if not block.owner:
            block.owner = PyCapsule_New(block.address, 0, address_of(_release))
        return _view(operand, slots, block.owner, WRITEABLE) if block.owner else 0
    for index in range(signature.argument_count + signature.bound_count):
        if signature.arguments[index].passing == Passing.ARRAY:
            array = Array.at(argument_at(signature, given, index))
            if slots[0] >= bound_of(array, -1) and slots[0] < bound_of(array, 1):
                return _view(operand, slots, array.address, array.flags & WRITEABLE)
    unowned = _view(operand, slots, 0, 0)
    copy = PyArray_NewCopy(unowned, 0) if unowned else 0
    Py_DecRef(unowned)
    return copy


def _view(operand: Operand, slots: Words, owner: int, flags: int) -> int:
    extents = on_stack(operand.rank + 1)
    strides = on_stack(operand.rank + 1)
    for axis in range(operand.rank):
        extents[axis] = slots[1 + axis]
        strides[axis] = slots[1 + operand.rank + axis] << operand.size_shift
    extents[operand.rank] = operand.item_width
    strides[operand.rank] = 1 << operand.size_shift
    rank = operand.rank + (operand.item_width != 0)
    Py_IncRef(operand.type)  # NumPy takes over a reference to the dtype, and one to the base.
    array = PyArray_NewFromDescr(
        ARRAY_TYPE, operand.type, rank, extents.address, strides.address, slots[0], flags, 0
    )
    if array and owner:
        Py_IncRef(owner)
        PyArray_SetBaseObject(array, owner)
    return array


def _release(capsule: int) -> None:
    give_back(Block.at(PyCapsule_GetPointer(capsule, 0)))
