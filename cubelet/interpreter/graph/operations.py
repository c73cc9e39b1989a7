"""The 47 operations. Integers are computed exactly, as Python's, and then wrap."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from cubelet.core import references
from cubelet.core.dtypes import BOOL, I64
from cubelet.core.errors import KernelValueError
from cubelet.dialects.graph import Element
from cubelet.dialects.graph.signatures import BOUNDS, RUN_TIME_ATTRIBUTES, SIGNATURES
from cubelet.interpreter.lanes import Array


def as_element(values: Any, element: Element) -> Array:
    """Numbers as values of a type: floats round, and integers wrap."""
    if element.dtype.is_float:
        numbers = np.asarray(values)
        return references.cast(
            numbers if numbers.dtype != object else numbers.astype(float), element.dtype
        )
    if element.dtype is BOOL:
        return np.asarray(values).astype(bool)
    least, whole = element.limits[0], np.vectorize(int, [object])(values)
    return np.asarray((whole - least) % (1 << element.bits) + least, element.dtype.numpy)


def _working(x: Array, element: Element) -> Array:
    if element.dtype.is_float:
        return x.astype(np.float32) if element.bits < 32 else x
    return x.astype(np.uint8 if element.dtype is BOOL else x.dtype).astype(object)


def _each(function: Callable[..., Any], *operands: Any) -> Array:
    return np.vectorize(function, [object])(*operands)


def _truncated(x: int, y: int) -> int:
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1) if y else 0


def _divide(
    element: Element, x: Array, y: Array, div_by_zero_mask: Any, floors: bool = False
) -> Array:
    mask = div_by_zero_mask
    if element.dtype.is_float:
        return np.where(y == 0, np.nan if mask is None else mask, x / y)
    return _each(lambda a, b: mask or 0 if not b else a // b if floors else _truncated(a, b), x, y)


def _clamp(element: Element, x: Array, min: Any, max: Any) -> Array:
    x = x if min is None else np.where(x < min, np.array(min, x.dtype), x)
    return x if max is None else np.where(x > max, np.array(max, x.dtype), x)


def _relu(element: Element, x: Array, alpha: Any, clamp_max: Any) -> Array:
    below = x * alpha if alpha else np.zeros_like(x)
    if element.is_integer:
        below = as_element(below, element).astype(object)
    return _clamp(element, np.where(x < 0, below, x), None, clamp_max)


def _extreme(name: str, element: Element, x: Array, y: Array) -> Array:
    if element.is_integer:
        return _each(min if name == "min" else max, x, y)
    return (references.fmin if name == "min" else references.fmax)(x, y)


def _reduce(name: str, element: Element, x: Array, axes: Sequence[int], keepdims: bool) -> Array:
    axes = normalize_axis_tuple(axes, x.ndim)
    wide = x if element.is_integer else x.astype(np.float64)
    if name in ("min", "max"):
        if element.is_integer:
            initial = element.limits[name == "min"]
            return getattr(np, name)(wide, axes, keepdims=keepdims, initial=initial)
        return getattr(np, f"f{name}").reduce(wide, axes, keepdims=keepdims, initial=np.nan)
    total = (np.prod if name == "prod" else np.sum)(wide, axes, keepdims=keepdims)
    if name != "mean":
        return total
    count = math.prod(x.shape[axis] for axis in axes)
    if not element.is_integer:
        return np.divide(total, count)
    wrapped = as_element(total, element).astype(object) if element.bits == 64 else total
    return _each(_truncated, wrapped, count)


def _position(
    name: str, _: Element, x: Array, axis: int, keepdims: bool, select_first: bool
) -> Any:
    if not (length := x.shape[axis]):
        return np.full(x.sum(axis, keepdims=keepdims).shape, 0 if select_first else -1)
    found = getattr(np, name)(x if select_first else np.flip(x, axis), axis, keepdims=keepdims)
    return found if select_first else length - 1 - found


def _cast(element: Element, x: Array, to: Element, rounding_mode: str, saturate: bool) -> Array:
    if element.is_integer:
        return references.cast(x.astype(element.dtype.numpy), to.dtype)
    if to.dtype.is_float:
        return x
    least, greatest = to.limits

    def convert(whole: float) -> int:
        if saturate and not math.isnan(whole):
            return int(min(max(whole, least), greatest))
        return int(whole) if math.isfinite(whole) else 0

    rounded = (
        references.round_away(x) if rounding_mode == "nearest" else getattr(np, rounding_mode)(x)
    )
    return _each(convert, np.asarray(rounded, np.float64).astype(object))


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, *operands: function(*operands)


def _matmul(element: Element, x: Array, y: Array) -> Array:
    return x.astype(np.float64) @ y.astype(np.float64) if element.dtype.is_float else x @ y


def _count(bits: Any) -> int:
    """A count that is negative or too large shifts all bits out."""
    return int(bits) if 0 <= bits <= 64 else 64


_OPERATORS = "add sub mul abs neg and xor or eq ne lt le gt ge"
_RULES: dict[str, Callable[..., Any]] = {
    **{name: _plain(getattr(operator, f"__{name}__")) for name in _OPERATORS.split()},
    **{name: _plain(getattr(np, name)) for name in ("floor", "ceil", "trunc")},
    **{name: partial(_extreme, name) for name in ("min", "max")},
    **{f"{name}_axis": partial(_reduce, name) for name in ("sum", "mean", "prod", "min", "max")},
    **{f"{name}_axis": partial(_position, name) for name in ("argmin", "argmax")},
    "div": _divide,
    "floor_div": partial(_divide, floors=True),
    "recip": lambda element, x, **mask: _divide(element, np.ones_like(x), x, **mask),
    "rem": lambda _, x, y: _each(lambda a, b: a - b * _truncated(a, b) if b else 0, x, y),
    "fma": lambda _, x, y, z: x * y + z,
    "relu": _relu,
    "clamp": _clamp,
    "fill": lambda _, x, value: np.full(x.shape, value, x.dtype),
    "round": _plain(references.round_away),
    "sign": lambda _, x: np.where(x > 0, 1, np.where(x < 0, -1, 0)),
    "not": lambda element, x: x == 0 if element.dtype is BOOL else ~x,
    "shl": lambda _, x, bits: x << _count(bits),
    "shr": lambda _, x, bits: x >> _count(bits),
    "popcount": lambda element, x: _each(lambda n: (n % (1 << element.bits)).bit_count(), x),
    "is_nan": lambda _, x: np.isnan(x.astype(float)),
    "is_inf": lambda _, x: np.isinf(x.astype(float)),
    "is_finite": lambda _, x: np.isfinite(x.astype(float)).all(),
    "is_neg": lambda _, x: np.signbit(x.astype(float)),
    "filter": lambda _, x, y, condition: np.where(condition != 0, x, y),
    "matmul": _matmul,
    "cast": _cast,
}


def check_broadcast(shapes: Sequence[tuple[int, ...]]) -> None:
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        shown = " and ".join(str(list(shape)) for shape in shapes)
        raise KernelValueError(
            f"one of the shapes {shown} does not broadcast to the other"
        ) from None


def _attribute(name: str, value: Any, element: Element) -> Any:
    if value is None or name not in RUN_TIME_ATTRIBUTES:
        return value
    if name == "bits":
        return value if isinstance(value, int) else references.cast(value, I64)[()]
    if element.dtype.is_float:
        return np.asarray(value).astype(np.float64 if element.bits == 64 else np.float32)[()]
    if name not in BOUNDS:
        held = references.cast(value, element.dtype) if isinstance(value, np.ndarray) else value
        return int(as_element(held, element))
    if isinstance(value, np.ndarray):
        is_own = value.dtype == element.dtype.numpy
        value = int(value if is_own else references.cast(value, I64))
    return int(min(max(value, element.limits[0]), element.limits[1]))


def evaluate(
    name: str,
    element: Element,
    operands: Sequence[Array | float],
    options: Mapping[str, Any],
    result: Element,
) -> Array:
    """Operands may be numbers, and attributes arrays of rank 0."""
    signature = SIGNATURES[name]
    shapes = [x.shape for x in operands if isinstance(x, np.ndarray)]
    if name == "matmul" and (m := shapes[0][-1]) != (n := shapes[1][-2]):
        raise KernelValueError(f"the extents {m} and {n} must be equal")
    check_broadcast(
        [shape[:-2] for shape in shapes] if name == "matmul" else shapes * signature.broadcasts
    )
    for shape in () if signature.broadcasts else shapes:
        if shape != shapes[0]:
            wanted = f"each operand of '{name}' must have the shape {list(shapes[0])}"
            raise KernelValueError(f"{wanted}, not {list(shape)}")
    arrays = [x if isinstance(x, np.ndarray) else as_element(x, element) for x in operands]
    options = {**signature.defaults, **options}
    working = options.pop("acc", None) or element
    attributes = {key: _attribute(key, value, element) for key, value in options.items()}
    with np.errstate(all="ignore"):
        values = _RULES[name](working, *(_working(x, element) for x in arrays), **attributes)
        return as_element(np.asarray(values, object if isinstance(values, int) else None), result)
