"""Which rows of the scalar table are expanded, and by what. All others are primitives."""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Any

from cubelet.core.dtypes import DType

Rule = Callable[..., Any]


def _in_module(module: str, functions: str) -> dict[str, str]:
    return {name: f"{__package__}.{module}:{name}" for name in functions.split()}


# Expansions are named as `module:function`, so that a program imports only those that it uses.
INTEGER_RULES = _in_module("integers", "div rem floor_div floor_mod ceil_div int_pow gcd sign")
FLOAT_RULES = {
    **_in_module("floats", "min max sign round_away next_after ldexp significand exponent"),
    **_in_module("remainders", "rem nearest_rem floor_div floor_mod"),
    **_in_module("roots", "rsqrt cbrt hypot"),
    **_in_module("exponentials", "exp exp2 exp10 expm1"),
    **_in_module("logarithms", "log log2 log10 log1p"),
    **_in_module("powers", "pow"),
    **_in_module("trigonometry", "sin cos tan"),
    **_in_module("angles", "asin acos atan atan2"),
    **_in_module("hyperbolics", "sinh cosh tanh asinh acosh atanh"),
    **_in_module("error_functions", "erf erfc"),
    **_in_module("gamma_functions", "gamma lgamma"),
}

ADDED_RULES: dict[str, Rule] = {}
"""The expansions of the rows that plug-ins have added."""

_MOVE_BITS = frozenset({"copy", "bitcast", "where"})


def is_narrow_float(dtype: DType) -> bool:
    return dtype.is_float and dtype.size < 4


@cache
def find_rule(function: str, dtype: DType, result: DType) -> Rule | None:
    """The expansion of a row whose last operand is a `dtype`, or None for a primitive."""
    if function in _MOVE_BITS:
        return None
    if function == "cast":
        if is_narrow_float(dtype) or is_narrow_float(result):
            return partial(_load(f"{__package__}.narrow_floats:cast"), result)
        whole = result if dtype.is_float else dtype
        if dtype.is_float != result.is_float and whole.size == 8:
            return partial(_load(f"{__package__}.wide_integers:cast"), result)
        return None
    if is_narrow_float(dtype):
        return partial(_load(f"{__package__}.narrow_floats:compute"), function)
    path = (FLOAT_RULES if dtype.is_float else INTEGER_RULES).get(function)
    return _load(path) if path else ADDED_RULES.get(function)


def _load(path: str) -> Rule:
    module, _, name = path.partition(":")
    return getattr(import_module(module), name)
