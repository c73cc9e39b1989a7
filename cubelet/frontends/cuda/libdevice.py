"""`cuda.libdevice` and `cuda.fp16`: C's names for math functions, each with fixed types."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from cubelet.frontends.cuda.absent import Absent
from cubelet.frontends.kernel import language as cb


def _typed(name: str, function: Callable[..., Any], dtype: type) -> Callable[..., Any]:
    def typed(*operands: Any) -> Any:
        return function(*[dtype(operand) for operand in operands])

    typed.__qualname__ = name
    return cb.kernel_only(typed)


def _sincos(x: Any) -> Any:
    return math.sin(x), math.cos(x)


def _saturate(x: Any) -> Any:
    return np.fmin(np.fmax(x, x.dtype.type(0)), x.dtype.type(1))


def _normcdf(x: Any) -> Any:
    return x.dtype.type(0.5 * math.erfc(-math.sqrt(0.5) * x))


def _reinterpreted(dtype: type) -> Callable[[Any], Any]:
    return lambda x: x.view(dtype)


_FROM_MATH = (
    "acos acosh asin asinh atan atan2 atanh cbrt copysign cos cosh erf erfc exp exp2 expm1 fabs "
    "fmod hypot lgamma log log10 log1p log2 modf nextafter pow remainder sin sinh sqrt tan tanh"
)
_FROM_NUMPY = ("ceil", "floor", "fmax", "fmin", "frexp", "rint", "trunc")
_FLOATS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in _FROM_MATH.split()},
    **{name: getattr(np, name) for name in _FROM_NUMPY},
    "exp10": cb.exp10, "fma": cb.mul_add, "nearbyint": np.rint, "normcdf": _normcdf,
    "round": cb.round_away, "rsqrt": cb.rsqrt, "sincos": _sincos, "tgamma": math.gamma,
}  # fmt: skip
_FAST = ("cos", "exp", "exp10", "log", "log10", "log2", "pow", "sin", "sincos", "tan")
_OTHERS: dict[type, dict[str, Callable[..., Any]]] = {
    np.float32: {
        **{f"{name}f": function for name, function in _FLOATS.items()},
        **{f"fast_{name}f": _FLOATS[name] for name in _FAST},
        "fast_fdividef": operator.truediv, "saturatef": _saturate,
        "float_as_int": _reinterpreted(np.int32),
    },
    np.float64: {**_FLOATS, "double_as_longlong": _reinterpreted(np.int64)},
    np.int32: {
        "abs": abs, "brev": cb.reverse_bits, "clz": cb.leading_zeros, "max": max, "min": min,
        "mulhi": cb.mul_high, "popc": cb.popcount, "int_as_float": _reinterpreted(np.float32),
    },
    np.int64: {
        "llabs": abs, "brevll": cb.reverse_bits, "clzll": cb.leading_zeros, "llmax": max,
        "llmin": min, "mul64hi": cb.mul_high, "popcll": cb.popcount,
        "longlong_as_double": _reinterpreted(np.float64),
    },
    np.uint32: {"umax": max, "umin": min, "umulhi": cb.mul_high},
    np.uint64: {"ullmax": max, "ullmin": min, "umul64hi": cb.mul_high},
}  # fmt: skip
globals().update(
    (name, _typed(name, function, dtype))
    for dtype, functions in _OTHERS.items()
    for name, function in functions.items()
)


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return globals().setdefault(name, Absent(f"libdevice.{name}", "Use the math module."))


def _greater(a: Any, b: Any) -> Any:
    return a if a > b else b


def _less(a: Any, b: Any) -> Any:
    return a if a < b else b


_HALF_MATH = "sin cos log log10 log2 exp exp10 exp2 floor ceil sqrt rsqrt rint trunc fma"
_HALF_OPERATORS = ("add", "sub", "mul", "neg", "abs", "eq", "ne", "ge", "gt", "le", "lt")
_HALVES: dict[str, Callable[..., Any]] = {
    **{name: _FLOATS[name] for name in _HALF_MATH.split()},
    **{name: getattr(operator, name) for name in _HALF_OPERATORS},
    "div": operator.truediv, "rcp": np.reciprocal, "max": _greater, "min": _less,
}  # fmt: skip


class fp16:
    """`hadd`, `hexp` and their kin, on float16."""


for _name, _function in _HALVES.items():
    setattr(fp16, f"h{_name}", staticmethod(_typed(f"h{_name}", _function, np.float16)))
