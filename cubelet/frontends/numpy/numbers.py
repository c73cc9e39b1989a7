"""Python's own arithmetic on traced numbers: operators, built-in functions and `math`.

Integers have 64 bits. Where Python would need more, or would raise, so do these.
"""

import builtins
import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, F64, I64
from cubelet.frontends.numpy.conversions import (
    concrete,
    holds_traced,
    known_dim,
    tensor_of,
    weak_kind,
)
from cubelet.frontends.numpy.trace import current
from cubelet.frontends.numpy.values import METHODS, Array, Number, Traced, size_of

_SMALL = 1 << 31
"""Dimensions are not checked for overflow, so only small constants go into them."""

_ROWS = {"truediv": "div", "floordiv": "floor_div", "mod": "floor_mod"}
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_UFUNCS = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide,
    "floordiv": np.floor_divide, "mod": np.remainder, "pow": np.power, "lshift": np.left_shift,
    "rshift": np.right_shift, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater,
    "ge": np.greater_equal,
}  # fmt: skip


def _dims_of(a: Any, b: Any) -> tuple[Dim, Dim] | None:
    """Both integers as dimensions, if one is a dimension and the other can be."""
    if not any(isinstance(x, Number) and x.dim is not None for x in (a, b)):
        return None
    if any(weak_kind(x) is not int or (type(x) is int and abs(x) > _SMALL) for x in (a, b)):
        return None
    first, second = known_dim(a), known_dim(b)
    return None if first is None or second is None else (first, second)


def _compare_dims(name: str, a: Dim, b: Dim) -> bool:
    trace = current()
    if name in ("eq", "ne"):
        return trace.equals(a, b) == (name == "eq")
    low, high = (a, b) if name[0] == "l" else (b, a)
    return trace.at_most(low + (name[1] == "t"), high)


def _binary(name: str, a: Any, b: Any) -> Any:
    if complex in (type(a), type(b)):  # As in `np.mgrid[0 : 1 : n * 1j]`.
        return getattr(operator, f"__{name}__")(concrete(a), concrete(b))
    if not (weak_kind(a) and weak_kind(b)):
        is_numpy = any(isinstance(x, np.generic | np.ndarray) and not weak_kind(x) for x in (a, b))
        return _UFUNCS[name](a, b) if is_numpy else NotImplemented
    if name == "pow":
        return _power(a, b)
    if name in ("lshift", "rshift"):
        return a * (1 << concrete(b)) if name == "lshift" else a // (1 << concrete(b))
    trace, kinds = current(), {weak_kind(a), weak_kind(b)}
    is_positive = isinstance(b, Number) and b.dim is not None and trace.proves(1, b.dim)
    if name in _ROWS and not is_positive:
        _ensure(b != 0, ZeroDivisionError, "division by zero")
    if name in ("add", "sub", "mul", "floordiv", "mod") and (pair := _dims_of(a, b)):
        return size_of(trace, getattr(operator, name)(*pair))
    pair = _dims_of(a, b) if name in _COMPARISONS else None
    if pair and trace.hint(pair[0] - pair[1]) is not None:
        return _compare_dims(name, *pair)
    dtype = F64 if float in kinds or name == "truediv" else I64
    if name in ("and", "or", "xor"):
        if float in kinds:
            return NotImplemented
        dtype = BOOL if kinds == {bool} else I64
    if dtype is I64 and name in ("add", "sub", "mul"):
        _ensure_fits(trace.compute(name, tensor_of(a, F64), tensor_of(b, F64)))
    result = trace.compute(_ROWS.get(name, name), tensor_of(a, dtype), tensor_of(b, dtype))
    return Number(trace, result)


def _ensure(holds: Any, error: type[Exception], message: str) -> None:
    if holds is not True:
        current().ensure(tensor_of(holds, BOOL), error, message)


def _ensure_fits(estimate: SSAValue) -> None:
    trace = current()
    fits = trace.compute("lt", trace.compute("abs", estimate), 2.0**63)
    trace.ensure(fits, OverflowError, "a traced Python integer must fit in 64 bits")


def _power(base: Any, exponent: Any) -> Any:
    trace = current()
    if float not in (weak_kind(base), weak_kind(exponent)) and exponent >= 0:
        count = concrete(exponent)
        if count > 64 or not isinstance(base, Traced):
            return concrete(base) ** count
        return reduce(operator.mul, [base] * count, 1)
    _ensure((base != 0) | (exponent >= 0), ZeroDivisionError, "0 cannot have a negative power")
    is_real = (base >= 0) | (base != base) | (exponent % 1 == 0)
    _ensure(is_real, ValueError, "this power of a negative number is complex")
    return Number(trace, trace.compute("pow", tensor_of(base, F64), tensor_of(exponent, F64)))


def _to_integer(rounding: str, x: Any) -> Any:
    trace, number = current(), item(x)
    if number.kind is int:
        return number
    if number.kind is bool:
        return Number(trace, tensor_of(number, I64))
    _ensure_fits(whole := trace.compute(rounding, number.read()))
    return Number(trace, trace.cast(whole, I64))


def _round(x: Any, digits: Any = None) -> Any:
    if digits is None:
        return _to_integer("round_even", x)
    return round(concrete(x), digits) if isinstance(x, Number) else x.round(digits)


def _abs(x: Number) -> Any:
    if x.kind is float:
        return Number(x.trace, x.trace.compute("abs", x.read()))
    return _extreme("max", x + 0, 0 - x)  # pyright: ignore


def _negate(x: Number) -> Any:
    return (
        Number(x.trace, x.trace.compute("neg", x.read()))
        if x.kind is float
        else _binary("sub", 0, x)
    )


def item(x: Any, *position: Any) -> Number:
    """The only element of an array, or the one at a position, as a Python number."""
    if isinstance(x, Number):
        return x
    x = x if not position else x.ravel()[position] if len(position) == 1 else x[position]
    trace, dtype = x.trace, x.place.dtype
    for extent in x.extents:
        trace.unify(extent, 1)
    wide = F64 if dtype.is_float else I64 if dtype.is_integer else BOOL
    scalar = x[(0,) * x.ndim].read()
    if dtype.limits[1] > I64.limits[1] and not dtype.is_float:
        _ensure_fits(trace.cast(scalar, F64))
    return Number(trace, trace.cast(scalar, wide))


def _operator(name: str, is_reflected: bool) -> Callable[[Any, Any], Any]:
    return lambda a, b: _binary(name, b, a) if is_reflected else _binary(name, a, b)


_SPECIAL: dict[str, Callable[..., Any]] = {
    **{name: _operator(name, False) for name in _UFUNCS},
    **{f"r{name}": _operator(name, True) for name in _UFUNCS if name not in _COMPARISONS},
    "divmod": lambda a, b: (a // b, a % b),
    "rdivmod": lambda a, b: (b // a, b % a),
    "neg": _negate,
    "pos": lambda x: x * 1,
    "invert": lambda x: -1 - x if x.kind is not float else ~concrete(x),
    "abs": _abs,
    "round": _round,
    **{name: lambda x, name=name: _to_integer(name, x) for name in ("floor", "ceil", "trunc")},
}
for _name, _method in _SPECIAL.items():
    setattr(Number, f"__{_name}__", _method)
METHODS.update(
    item=item,
    __round__=_round,
    tolist=lambda x: [*map(METHODS["tolist"], x)] if x.ndim else item(x),
)


def _len(x: Any) -> Any:
    return x.shape[0] if isinstance(x, Array) and x.ndim else len(x)


def _float(x: Any = 0.0) -> Any:
    return Number(x.trace, tensor_of(item(x), F64)) if isinstance(x, Traced) else float(x)


def _bool(x: Any = False) -> Any:
    if isinstance(x, Traced) and not x.is_known():
        return Number(x.trace, tensor_of(item(x), BOOL))
    return bool(x)


def _int(*arguments: Any, **options: Any) -> Any:
    if len(arguments) == 1 and isinstance(arguments[0], Traced):
        return _to_integer("trunc", arguments[0])
    return int(*arguments, **options)


def _extreme(name: str, *arguments: Any, **options: Any) -> Any:
    """Python's `min` or `max`. Where data decides, the result's type holds any of the operands."""
    items = list(arguments[0]) if len(arguments) == 1 else list(arguments)
    is_scalar = all(isinstance(x, Traced | int | float | np.generic) for x in items)
    if options or not is_scalar or not holds_traced(items):
        return getattr(builtins, name)(items, **options)

    def choose(best: Any, other: Any) -> Any:
        trace = current()
        if pair := _dims_of(best, other):
            return size_of(trace, (trace.minimum if name == "min" else trace.maximum)(*pair))
        wins: Any = other < best if name == "min" else other > best
        if not isinstance(wins, Traced) or wins.is_known():
            return other if wins else best
        chosen = METHODS["__array_function__"](np.where, wins, other, best)[()]
        return item(chosen) if weak_kind(best) and weak_kind(other) else chosen

    return reduce(choose, items)


BUILTINS: dict[Any, Callable[..., Any]] = {
    len: _len,
    bool: _bool,
    float: _float,
    int: _int,
    min: partial(_extreme, "min"),
    max: partial(_extreme, "max"),
}
"""What the traced code calls in place of functions that would need their arguments' values."""


def _define_math(name: str, row: str) -> None:
    real = getattr(math, name)

    def traced(*arguments: Any) -> Any:
        if not holds_traced(arguments):
            return real(*arguments)
        if name == "log" and len(arguments) == 2:
            return traced(arguments[0]) / traced(arguments[1])
        if name == "hypot" and len(arguments) != 2:
            return real(*concrete(arguments))
        trace = current()
        operands = [tensor_of(_float(x), F64) for x in arguments]
        result = trace.compute(row, *operands)
        if name in _DOMAINS:
            x = Number(trace, operands[0])
            _ensure(_DOMAINS[name](x) | (x != x), ValueError, "math domain error")
        return Number(trace, result)

    BUILTINS[real] = traced


_DOMAINS: dict[str, Callable[[Any], Any]] = {
    "sqrt": lambda x: x >= 0,
    **dict.fromkeys(("log", "log2", "log10"), lambda x: x > 0),
    "log1p": lambda x: x > -1,
    **dict.fromkeys(("asin", "acos"), lambda x: abs(x) <= 1),
    "acosh": lambda x: x >= 1,
    "atanh": lambda x: abs(x) < 1,
}
_MATH_ROWS = {"fabs": "abs", "isnan": "is_nan", "isinf": "is_inf", "isfinite": "is_finite"}
for _name in (*_DOMAINS, *_MATH_ROWS, "exp", "expm1", "erf", "hypot", "atan", "atan2"):
    _define_math(_name, _MATH_ROWS.get(_name, _name))
for _name in (
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "erfc",
    "cbrt",
    "exp2",
    "copysign",
):
    _define_math(_name, _name)
BUILTINS[math.radians] = lambda x: _float(x) * (math.pi / 180)
BUILTINS[math.degrees] = lambda x: _float(x) * (180 / math.pi)
BUILTINS[math.pow] = lambda x, y: _float(x) ** _float(y) if holds_traced((x, y)) else math.pow(x, y)
for _name in ("floor", "ceil", "trunc"):
    BUILTINS[getattr(math, _name)] = lambda x, name=_name: (
        _to_integer(name, x) if isinstance(x, Traced) else getattr(math, name)(x)
    )
