"""Checks that the Python values which compiled code has built in are still the same."""

from cubelet.core.guards import Read
from cubelet.runtime.native.language import size_of
from cubelet.runtime.native.python import (
    BUILTIN_TYPE,
    EQUAL,
    FLOAT_TYPE,
    INT_TYPE,
    METHOD_TYPE,
    STRING_TYPE,
    TUPLE_TYPE,
    Bytes,
    Cell,
    Object,
    Py_DecRef,
    PyDict_GetItemWithError,
    PyErr_Clear,
    PyObject_GetAttr,
    PyObject_GetItem,
    PyObject_RichCompareBool,
    PySequence_Tuple,
    Scalar,
    Tuple,
)
from cubelet.runtime.native.tables import Check


def is_same(found: int, expected: int) -> bool:
    """True only if no program can tell two objects apart by value. 1, 1.0 and True all differ."""
    if found == expected:
        return True
    if not found or not expected or Object.at(found).type != Object.at(expected).type:
        return False
    kind = Object.at(found).type
    if kind == FLOAT_TYPE:
        return Scalar.at(found).value == Scalar.at(expected).value
    if kind in (INT_TYPE, STRING_TYPE, METHOD_TYPE, BUILTIN_TYPE):
        return PyObject_RichCompareBool(found, expected, EQUAL) == 1
    if kind != TUPLE_TYPE or Tuple.at(found).size != Tuple.at(expected).size:
        return False
    for index in range(Tuple.at(found).size):
        if not is_same(Tuple.at(found).items[index], Tuple.at(expected).items[index]):
            return False
    return True


def all_hold(table: Bytes) -> bool:
    checks = Check.at(table.data.address)
    for index in range(table.size // size_of(Check)):
        if not _holds(checks[index]):
            PyErr_Clear()
            return False
    return True


def _holds(check: Check) -> bool:
    if check.read == Read.ENTRY:
        return is_same(PyDict_GetItemWithError(check.holder, check.key), check.expected)
    if check.read == Read.CELL:
        return is_same(Cell.at(check.holder).content, check.expected)
    if check.read == Read.ITEMS:
        found = PySequence_Tuple(check.holder)
    elif check.read == Read.ITEM:
        found = PyObject_GetItem(check.holder, check.key)
    else:
        found = PyObject_GetAttr(check.holder, check.key)
    if not found:
        PyErr_Clear()
    result = is_same(found, check.expected)
    Py_DecRef(found)
    return result
