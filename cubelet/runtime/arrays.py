"""Arrays of any origin as NumPy arrays over the same memory, and copies of the awkward ones."""

import ctypes
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from inspect import getattr_static
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from cubelet.core.abi import Parameter
from cubelet.core.arrays import ArraySpec, Layout
from cubelet.core.dtypes import BF16
from cubelet.core.errors import ArgumentError

Array = NDArray[Any]

LAYOUTS: tuple[Layout, ...] = get_args(Layout)
"""Each is a special case of the next."""

MAX_TRANSPOSED_RANK = 15


def as_array(value: Any, name: str) -> Array | None:
    """`value` without a copy, or None if it has neither the buffer protocol nor DLPack."""
    if isinstance(value, np.ndarray):
        return value
    try:
        return np.asarray(memoryview(value))
    except (TypeError, ValueError, BufferError):
        if getattr_static(value, "__dlpack__", None) is None:  # A proxy would claim any name.
            return None
    try:
        if "bfloat16" in str(getattr(value, "dtype", "")):
            return np.from_dlpack(_BFloat16Bits(value)).view(BF16.numpy)
        return np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"'{name}' cannot be used as an array on the CPU: {error}") from None


class _BFloat16Bits:
    """NumPy refuses DLPack's bf16, so this relabels the exported tensor as unsigned integers."""

    _TYPE_CODE_OFFSETS = ((b"dltensor", 20), (b"dltensor_versioned", 52))
    _UNSIGNED = 1

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.tensor.__dlpack__(**options)
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        get_pointer = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
        for name, offset in self._TYPE_CODE_OFFSETS:
            with suppress(ValueError):
                code = ctypes.c_uint8.from_address(get_pointer(capsule, name) + offset)
                code.value = self._UNSIGNED
        return capsule


def layout_of(array: Array, item_width: int | None = None) -> Layout | None:
    """The most specific layout of an array; None if the scalars of an item are not side by side."""
    if array.flags.c_contiguous:
        return "dense"
    if not item_width:
        return "rows" if array.strides[-1] == array.itemsize else "strided"
    if array.strides[-1] != array.itemsize:
        return None
    return "rows" if array.strides[-2] == item_width * array.itemsize else "strided"


def dense_order(array: Array) -> tuple[int, ...] | None:
    """The order of axes in which a strided array is dense, as a transposed one is, if any."""
    if layout_of(array) != "strided" or array.ndim > MAX_TRANSPOSED_RANK:
        return None
    order = sorted(range(array.ndim), key=lambda a: (array.shape[a] != 1, -array.strides[a]))
    return tuple(order) if array.transpose(order).flags.c_contiguous else None


def needs_copy(array: Array, spec: ArraySpec) -> bool:
    layout = layout_of(array, spec.item_width)
    fits = layout is not None and LAYOUTS.index(layout) <= LAYOUTS.index(spec.layout)
    return not (fits and array.flags.aligned and array.dtype.isnative)


@contextmanager
def staged(parameters: Sequence[Parameter], values: Sequence[Any]) -> Generator[list[Any]]:
    """The values, with a copy for each array that code cannot use as it is.

    Written copies go back afterwards, also after a fault. Equal views share one copy.
    """
    arrays = {
        index: (values[index], type)
        for index, (_, type) in enumerate(parameters)
        if isinstance(type, ArraySpec)
    }
    usable, write_backs = list(values), []
    for index, (array, spec) in arrays.items():
        if usable[index] is not array or not needs_copy(array, spec):
            continue
        view = array.__array_interface__
        twins = [other for other in arrays if values[other].__array_interface__ == view]
        is_written = any(arrays[twin][1].space == "output" for twin in twins)
        for other, (neighbour, its_spec) in arrays.items():
            matters = other not in twins and (is_written or its_spec.space == "output")
            if matters and np.shares_memory(array, neighbour):
                raise ArgumentError(
                    f"'{parameters[index].name}' overlaps '{parameters[other].name}', and has to "
                    "be copied for its alignment, byte order or strides",
                    remedy="Pass aligned arrays in native byte order, or ones that are apart.",
                )
        copy = np.array(array, array.dtype.newbyteorder("="), order="C")
        for twin in twins:
            usable[twin] = copy
        if is_written:
            write_backs.append((array, copy))
    try:
        yield usable
    finally:
        for array, copy in write_backs:
            np.copyto(array, copy)
