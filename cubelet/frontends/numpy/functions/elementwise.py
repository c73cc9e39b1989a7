"""Elementwise functions that are not ufuncs."""

import operator
from functools import cache
from typing import Any

import numpy as np

from cubelet.core.dtypes import BOOL, I64, DType
from cubelet.frontends.numpy import ufuncs
from cubelet.frontends.numpy.conversions import (
    as_array,
    as_operand,
    dtype_for,
    result_type,
    tensor_of,
    weak_kind,
)
from cubelet.frontends.numpy.dispatch import implements
from cubelet.frontends.numpy.numbers import item
from cubelet.frontends.numpy.trace import current
from cubelet.frontends.numpy.values import METHODS, Array, Number, Scalar, new_array, new_result


def _unwrapped(a: Any) -> Array:
    """A scalar, if it has rank 0."""
    return a if a.ndim else a[()]


@cache
def _where_wraps() -> bool:
    """Whether this NumPy's `where` lets a Python integer wrap around, as older ones do."""
    try:
        np.where(True, np.uint8(0), -1)
    except OverflowError:
        return False
    return True


@implements("where")
def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None and y is None:
        return as_array(condition).nonzero()
    b, choices = current(), [as_operand(x), as_operand(y)]
    dtype = dtype_for(result_type(*choices))
    tensors = [
        b.cast(as_array(c).read(), dtype)
        if weak_kind(c) is int and _where_wraps()
        else tensor_of(c, dtype)
        for c in choices
    ]
    return new_array(b, b.compute("where", tensor_of(condition, BOOL), *tensors))


@implements("select")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("there must be one choice for each of at least one condition")
    dtype = result_type(*map(as_operand, (*choicelist, default)))
    result = as_array(default, dtype)
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        result = where(condition, as_array(choice, dtype), result)
    return result


def _within(dtype: DType, ufunc: np.ufunc, bound: Any) -> Any:
    """A Python integer beyond the dtype bounds nothing."""
    if weak_kind(bound) is not int:
        return bound
    least, greatest = dtype.limits
    if not isinstance(bound, Number):
        return max(bound, least) if ufunc is np.maximum else min(bound, greatest)
    row, limit = ("max", least) if ufunc is np.maximum else ("min", min(greatest, I64.limits[1]))
    return Number(bound.trace, bound.trace.compute(row, bound.read(), limit))


@implements("clip", method=True)
def clip(
    a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Array:
    b, a = current(), as_array(a)
    given = [
        (np.maximum, min if a_min is None else a_min),
        (np.minimum, max if a_max is None else a_max),
    ]
    bounds = [(ufunc, as_operand(bound)) for ufunc, bound in given if bound is not None]
    if a.place.dtype.is_integer:
        bounds = [(ufunc, _within(a.place.dtype, ufunc, bound)) for ufunc, bound in bounds]
    result = new_result(b, tensor_of(a, dtype_for(result_type(a, *(bound for _, bound in bounds)))))
    for ufunc, bound in bounds:
        result = ufunc(result, bound)
    return result


@implements("round", "around", method=True)
def round_(a: Any, decimals: Any = 0) -> Array:
    a, digits = as_array(a), operator.index(decimals)
    if a.place.dtype.is_integer and digits >= 0:
        return _unwrapped(a.copy())
    if digits == 0:
        return np.rint(a)
    scale = 10.0 ** abs(digits)
    rounded = np.rint(a * scale) / scale if digits > 0 else np.rint(a / scale) * scale
    return rounded.astype(a.dtype)


implements("fix")(lambda x: np.trunc(as_array(x)))
implements("real", method=True)(lambda val: as_array(val))
implements("imag", method=True)(lambda val: _unwrapped(np.zeros_like(as_array(val))))
implements("isposinf")(lambda x: as_array(x) == np.inf)
implements("isneginf")(lambda x: as_array(x) == -np.inf)
implements("iscomplexobj")(lambda x: False)
implements("isrealobj")(lambda x: True)
implements("isscalar")(np.isscalar)
METHODS.update(conj=as_array, conjugate=as_array)


@implements("nan_to_num")
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    result = x = as_array(x)
    if x.place.dtype.is_float:
        import ml_dtypes  # Its `finfo` knows all float types.

        limits = ml_dtypes.finfo(x.dtype)
        for found, given, usual in (
            (np.isnan(x), nan, 0),
            (x == np.inf, posinf, limits.max),
            (x == -np.inf, neginf, limits.min),
        ):
            result = where(found, as_array(usual if given is None else given, x.dtype), result)
    if copy or type(x) is Scalar:
        return new_result(x.trace, result.read())
    return _unwrapped(ufuncs.store(x, result.read()))


@implements("isclose")
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Array:
    x, y = as_operand(a), as_operand(b)
    x = as_array(x) if weak_kind(x) and weak_kind(y) else x
    y = y * 1.0 if weak_kind(y) else y.astype(result_type(y, 1.0))
    finite = abs(y) < np.inf
    close = (abs(x - y) <= atol + rtol * abs(y)) & finite | (x == y)
    return close | (x != x) & (y != y) if equal_nan else close


@implements("allclose")
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return item(isclose(a, b, rtol, atol, equal_nan).all())


@implements("array_equal")
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    x, y = as_array(a1), as_array(a2)
    if x.shape != y.shape:
        return False
    return item(((x == y) | (x != x) & (y != y) if equal_nan else x == y).all())


@implements("sinc")
def sinc(x: Any) -> Array:
    angle = np.pi * as_array(x)
    return _unwrapped(where(angle == 0, 1.0, np.sin(angle) / angle))


@implements("polyval")
def polyval(p: Any, x: Any) -> Array:
    x = as_array(x)
    total: Any = np.zeros_like(x)
    for coefficient in as_array(p):
        total = total * x + coefficient
    return total


@implements("copyto")
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    src = as_operand(src)
    given = result_type(dst, src) if weak_kind(src) else src.dtype
    if not np.can_cast(given, dst.dtype, casting):
        raise TypeError(f"cannot cast from {given} to {dst.dtype} by the rule {casting!r}")
    ufuncs.store(dst, tensor_of(src, dtype_for(dst.dtype)), where)


@implements(method="fill")
def _fill(a: Array, value: Any) -> None:
    a[...] = value
