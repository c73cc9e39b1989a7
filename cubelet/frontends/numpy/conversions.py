"""From what users write to what the trace needs: arrays, tensors, dtypes, extents and axes."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from xdsl.ir import SSAValue

from cubelet.core import dtypes
from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import I64, DType
from cubelet.dialects.ssa import views
from cubelet.frontends.numpy import evaluation
from cubelet.frontends.numpy.locations import refusal
from cubelet.frontends.numpy.trace import current
from cubelet.frontends.numpy.values import PYTHON_DTYPES, Array, Number, Traced, new_array


def holds_traced(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(holds_traced, value))
    return isinstance(value, Traced)


def weak_kind(value: Any) -> type | None:
    """bool, int or float for a Python number, which takes its partner's dtype; otherwise None."""
    if isinstance(value, Traced | np.generic):
        return value.kind if isinstance(value, Number) else None
    return next((kind for kind in PYTHON_DTYPES if isinstance(value, kind)), None)


def dtype_for(dtype: Any) -> DType:
    if (ours := dtypes.from_numpy(dtype)) is None:
        raise refusal(
            f"arrays of {np.dtype(dtype)} are not supported",
            "Use booleans, integers or real floats of up to 64 bits.",
        )
    return ours


def as_array(value: Any, dtype: Any = None) -> Array:
    """NumPy's `asarray`, but that a NumPy scalar stays one."""
    trace = current()
    if isinstance(value, Array) and (dtype is None or value.dtype == dtype):
        return value
    if isinstance(value, Traced):
        wanted = PYTHON_DTYPES[value.kind] if isinstance(value, Number) and dtype is None else None
        return new_array(trace, tensor_of(value, wanted or dtype_for(dtype)))
    if isinstance(value, np.ndarray) and (captured := trace.find_captured(value)) is not None:
        return as_array(captured, dtype)
    if not holds_traced(value):
        array = np.asarray(value, dtype)
        return new_array(
            trace, trace.constant(array, dtype_for(array.dtype)), array.flags.c_contiguous
        )
    items = [as_array(item, dtype) for item in value]
    common = dtype_for(result_type(*items))
    if len({item.ndim for item in items}) > 1:
        raise ValueError("setting an array element with a sequence: the shape is inhomogeneous")
    rows = [views.expand_dims(trace, tensor_of(item, common), [0]) for item in items]
    return new_array(trace, views.concat(trace, rows, 0), is_dense=True)


def as_operand(value: Any) -> Any:
    """An array, or a Python number as it is."""
    return value if weak_kind(value) else as_array(value)


def result_type(*values: Any) -> np.dtype[Any]:
    """NumPy's, for stand-ins too."""
    return np.result_type(
        *(
            x.kind(0) if isinstance(x, Number) else x.dtype if isinstance(x, Array) else x
            for x in values
        )
    )


def tensor_of(value: Any, dtype: DType | None = None) -> SSAValue:
    """The elements as `dtype`. A Python number must fit it; all else is cast."""
    trace = current()
    if (kind := weak_kind(value)) is None:
        tensor = as_array(value).read()
        return trace.cast(tensor, dtype) if dtype else tensor
    dtype = dtype or PYTHON_DTYPES[kind]
    if not isinstance(value, Number):
        return trace.constant(value, dtype)
    tensor = value.read()
    if dtype.is_integer and kind is not bool and (dtype, kind) != (I64, int):
        least, greatest = dtype.limits
        whole = trace.compute("trunc", tensor) if kind is float else tensor
        above = trace.compute("ge", whole, least)
        if kind is float:
            above = trace.compute("and", above, trace.compute("lt", whole, float(greatest + 1)))
        elif greatest <= I64.limits[1]:
            above = trace.compute("and", above, trace.compute("le", whole, greatest))
        trace.ensure(above, OverflowError, f"Python number out of bounds for {dtype.numpy_name}")
    return trace.cast(tensor, dtype)


def known_dim(value: Any) -> Dim | None:
    """An integer as a dimension, or None if array data decides it."""
    if not isinstance(value, Traced):
        return operator.index(value)
    if isinstance(value, Number) and value.dim is not None:
        return value.trace.simplify(value.dim)
    spec = value.trace.spec(tensor := value.read())
    if spec.shape or spec.dtype.is_float:
        raise TypeError(f"'{value.__class__.__name__}' object cannot be interpreted as an integer")
    return evaluation.as_dim(value.trace, tensor)


def extent_of(value: Any) -> Dim:
    """An integer that must not be negative, as a dimension."""
    trace = current()
    if (extent := known_dim(value)) is None:
        if (key := ("extent", tensor := value.read())) not in trace.memo:
            trace.memo[key] = trace.bind(tensor)
        return trace.memo[key]
    trace.require(0, extent, ValueError, "negative dimensions are not allowed")
    return extent


def items_of(value: Any) -> list[Any]:
    """The items of a sequence, or a scalar as the only item."""
    is_scalar = getattr(value, "ndim", None) == 0 or not isinstance(value, Iterable)
    return [value] if is_scalar else list(value)


def shape_of(shape: Any) -> Shape:
    return tuple(map(extent_of, items_of(shape)))


def axis_of(axis: Any, ndim: int) -> int:
    return normalize_axis_index(operator.index(axis), ndim)


def axes_of(axes: Any, ndim: int) -> tuple[int, ...]:
    """None stands for all."""
    if axes is None:
        return tuple(range(ndim))
    return normalize_axis_tuple(tuple(map(operator.index, items_of(axes))), ndim)


def concrete(value: Any) -> Any:
    """`value` with the real thing, under guards, for each stand-in in it."""
    if type(value) in (list, tuple):
        return type(value)(map(concrete, value))
    return value.concrete() if isinstance(value, Traced) else value
