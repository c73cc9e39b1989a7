"""The objects and functions of CPython and NumPy that native code uses."""

import ctypes
import types
from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy._core import _multiarray_umath  # pyright: ignore[reportAttributeAccessIssue]

from cubelet.runtime.native.language import (
    IMPORTS,
    WORD,
    Function,
    Inline,
    Int8,
    Int32,
    Record,
    Symbol,
    Words,
    external,
)

NONE = Symbol("python_none", id(None))
TRUE = Symbol("python_true", id(True))
INT_TYPE = Symbol("python_int", id(int))
FLOAT_TYPE = Symbol("python_float", id(float))
STRING_TYPE = Symbol("python_str", id(str))
TUPLE_TYPE = Symbol("python_tuple", id(tuple))
METHOD_TYPE = Symbol("python_method", id(types.MethodType))
BUILTIN_TYPE = Symbol("python_builtin", id(types.BuiltinFunctionType))
ARRAY_TYPE = Symbol("numpy_ndarray", id(np.ndarray))

EQUAL = 2
"""For `PyObject_RichCompareBool`."""

C_CONTIGUOUS, ALIGNED, WRITEABLE = 0x1, 0x100, 0x400
BIG_ENDIAN = ord(">")


class Object(Record):
    references: int
    type: int


class Scalar(Object):
    """A Python float, or a NumPy scalar, whose value is in the lowest bytes."""

    value: int


class Cell(Object):
    content: int


class Tuple(Object):
    size: int
    hash: Annotated[Words, Inline(tuple.__basicsize__ - 3 * WORD)]
    """From Python 3.14 on."""
    items: Annotated[Words, Inline(WORD)]


class List(Object):
    size: int
    items: Words


class Bytes(Object):
    size: int
    hash: int
    data: Annotated[Words, Inline(WORD)]


class Descriptor(Object):
    """A NumPy dtype."""

    scalar_type: int
    kind: Int8
    letter: Int8
    byte_order: Int8
    number: Int32
    flags: int
    size: int


class Array(Object):
    data: int
    rank: Int32
    extents: Words
    strides: Words
    base: int
    descriptor: Descriptor
    flags: Int32


@external
def Py_IncRef(object: int) -> None: ...
@external
def Py_DecRef(object: int) -> None: ...
@external
def PyEval_SaveThread() -> int: ...
@external
def PyEval_RestoreThread(state: int) -> None: ...
@external
def PyErr_CheckSignals() -> Int32: ...
@external
def PyErr_Clear() -> None: ...
@external
def PyErr_NoMemory() -> int: ...
@external
def PyErr_SetObject(type: int, exception: int) -> None: ...
@external
def PyObject_Vectorcall(function: int, arguments: int, count: int, keywords: int) -> int: ...
@external
def PyObject_CallOneArg(function: int, argument: int) -> int: ...
@external
def PyObject_GetAttr(object: int, name: int) -> int: ...
@external
def PyObject_GetItem(object: int, key: int) -> int: ...
@external
def PySequence_Tuple(object: int) -> int: ...
@external
def PyObject_RichCompareBool(first: int, second: int, comparison: int) -> Int32: ...
@external
def PyDict_GetItemWithError(dictionary: int, key: int) -> int: ...
@external
def PyLong_AsLongLongAndOverflow(integer: int, overflow: Words) -> int: ...
@external
def PyBytes_FromStringAndSize(data: int, size: int) -> int: ...
@external
def PyTuple_New(size: int) -> int: ...
@external
def PyCapsule_New(pointer: int, name: int, destructor: int) -> int: ...
@external
def PyCapsule_GetPointer(capsule: int, name: int) -> int: ...


def _numpy_api(number: int) -> Callable[[Function], Function]:
    """Declare a function of NumPy's C API, whose numbers are the same in all of NumPy 2."""

    def find() -> int:
        table_type = ctypes.POINTER(ctypes.c_size_t)
        prototype = ctypes.PYFUNCTYPE(table_type, ctypes.py_object, ctypes.c_char_p)
        get_pointer = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
        return get_pointer(_multiarray_umath._ARRAY_API, None)[number]

    def declare(function: Function) -> Function:
        IMPORTS[function.__name__] = find
        return function

    return declare


@_numpy_api(60)
def PyArray_Scalar(data: int, descriptor: int, base: int) -> int: ...
@_numpy_api(85)
def PyArray_NewCopy(array: int, order: int) -> int: ...
@_numpy_api(94)
def PyArray_NewFromDescr(
    type: int, descriptor: int, rank: int, extents: int, strides: int, data: int, flags: int, _: int
) -> int: ...
@_numpy_api(282)
def PyArray_SetBaseObject(array: int, base: int) -> Int32: ...
