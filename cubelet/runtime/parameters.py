"""Checks arguments against an entry point's parameters, and says what is wrong with them."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from cubelet.core.abi import Entry
from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import BOOL, F32, F64, I64, DType, from_numpy
from cubelet.core.errors import ArgumentError
from cubelet.runtime.arrays import Array, as_array


def check_arguments(entry: Entry, arguments: Sequence[Any]) -> list[Any]:
    """The arguments as NumPy arrays, and as scalars that the native launcher can pass."""
    if len(arguments) != len(entry.parameters):
        names = ", ".join(parameter.name for parameter in entry.parameters)
        raise ArgumentError(
            f"{entry.name}({names}) takes {len(entry.parameters)} arguments, not {len(arguments)}"
        )
    return [
        _array(name, type, value) if isinstance(type, ArraySpec) else _scalar(name, type, value)
        for (name, type), value in zip(entry.parameters, arguments, strict=True)
    ]


def _array(name: str, spec: ArraySpec, value: Any) -> Array:
    if (array := as_array(value, name)) is None:
        raise ArgumentError(f"'{name}' must be an array, not {type(value).__name__}")
    if from_numpy(array.dtype) is not spec.dtype:
        raise ArgumentError(f"'{name}' must hold {spec.dtype.numpy_name}, not {array.dtype.name}")
    given, shape = array.shape, spec.shape
    if width := spec.item_width:
        shape += (width,)
        if array.ndim == spec.rank > 0 and given[-1] % width == 0:
            array = np.asarray(array).reshape(*given[:-1], given[-1] // width, width)
    if array.ndim != len(shape) or any(
        wanted not in (None, extent) for wanted, extent in zip(shape, array.shape, strict=True)
    ):
        raise ArgumentError(
            f"'{name}' must have shape {str(shape).replace('None', '?')}, not {given}"
        )
    if spec.space == "output" and not array.flags.writeable:
        raise ArgumentError(
            f"'{name}' is written to, but is read-only", remedy="Pass a writable array."
        )
    return array


def _scalar(name: str, dtype: DType, value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, np.generic) and from_numpy(value.dtype) is dtype:
        return value
    if isinstance(value, np.generic) and from_numpy(value.dtype):
        value = value.item()
    if dtype.is_float and isinstance(value, numbers.Real):
        if type(value) is float and dtype in (F32, F64):
            return value
        with np.errstate(over="ignore"):
            return dtype.numpy.type(_to_float(name, value))
    if not isinstance(value, numbers.Integral):
        raise ArgumentError(f"'{name}' must be {dtype.numpy_name}, not {type(value).__name__}")
    number, (least, greatest) = int(value), dtype.limits
    if not least <= number <= greatest:
        raise ArgumentError(f"'{name}' must fit {dtype.numpy_name}: {least} to {greatest}")
    if dtype is BOOL:
        return bool(number)
    return number if number <= I64.limits[1] else np.uint64(number)


def _to_float(name: str, value: numbers.Real) -> float:
    try:
        return float(value)
    except OverflowError:
        raise ArgumentError(f"'{name}' is too large for a float") from None
