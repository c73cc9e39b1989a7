"""Python's operators on numbers, tuples and compile-time objects."""

import operator
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from cubelet.core.dtypes import BOOL, F64, I64, U64
from cubelet.core.errors import Error
from cubelet.frontends.kernel.compounds import Columns, Complex
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.rules import promote
from cubelet.frontends.kernel.values import (
    Runtime,
    Scalar,
    Tally,
    Type,
    Value,
    describe,
    is_constant,
    is_item,
    is_number,
)

OPERATORS: dict[str, tuple[str, Callable[..., Any]]] = {
    "add": ("+", operator.add),
    "sub": ("-", operator.sub),
    "mul": ("*", operator.mul),
    "div": ("/", operator.truediv),
    "floor_div": ("//", operator.floordiv),
    "floor_mod": ("%", operator.mod),
    "pow": ("**", operator.pow),
    "shl": ("<<", operator.lshift),
    "shr": (">>", operator.rshift),
    "and": ("&", operator.and_),
    "or": ("|", operator.or_),
    "xor": ("^", operator.xor),
    "eq": ("==", operator.eq),
    "ne": ("!=", operator.ne),
    "lt": ("<", operator.lt),
    "le": ("<=", operator.le),
    "gt": (">", operator.gt),
    "ge": (">=", operator.ge),
    "neg": ("-", operator.neg),
    "copy": ("+", operator.pos),
    "not": ("~", operator.invert),
    "abs": ("abs", operator.abs),
}
"""Each operator's symbol and meaning in Python, by its row in the scalar table."""

_MAX_FOLDED_BITS = 1 << 16


def at_compile_time(
    emitter: Emitter, function: Callable[..., Any], *args: Any, **kwargs: Any
) -> Any:
    """Let Python compute something, and report its complaint at the user's line."""
    try:
        return function(*args, **kwargs)
    except Error as error:
        raise emitter.error(error.message, error.remedy) from None
    except Exception as error:
        raise emitter.error(f"{type(error).__name__}: {error}") from None


def require(emitter: Emitter, holds: Value, fault: str, template: str, *integers: Value) -> None:
    """Refuse to compile what is known to fail, and check the rest at run time."""
    if not is_constant(holds):
        emitter.require(holds.ssa, fault, template, *map(emitter.index, integers))
    elif not holds:
        raise emitter.error(template.format(*integers))


def _is_python_number(value: Value) -> bool:
    return isinstance(value, int | float) and not isinstance(value, np.generic)


def _fold(function: str, *operands: Value) -> Value | None:
    """Python's own result, with its unbounded integers, unless Python would raise."""
    if not all(map(_is_python_number, operands)):
        return None
    with suppress(ArithmeticError, ValueError, TypeError):
        result = OPERATORS[function][1](*operands)
        if type(result) is int and any(isinstance(operand, Tally) for operand in operands):
            return Tally(result)
        return None if isinstance(result, complex) else result
    return None


def _undefined(emitter: Emitter, function: str, *types: Type) -> Exception:
    is_bool = all(type.dtype is BOOL for type in types)
    return emitter.error(
        f"'{OPERATORS[function][0]}' is not defined on {' and '.join(map(str, types))}",
        "Convert with int() first." if is_bool else "Convert to one integer type first.",
    )


def unary(emitter: Emitter, function: str, x: Value) -> Value:
    if isinstance(x, Complex) and function != "not":
        if function == "abs":
            return emitter.apply("hypot", emitter.common_type(*x), *x)
        return Complex(*(unary(emitter, function, part) for part in x))
    if (folded := _fold(function, x)) is not None:
        return folded
    type = emitter.rules.unary(function, own := emitter.type_of(x))
    if function == "copy":
        return emitter.retype(x, type)
    if not emitter.is_defined(function, type):
        raise _undefined(emitter, function, own)
    return emitter.apply(function, type, x)


def binary(emitter: Emitter, function: str, x: Value, y: Value) -> Value:
    if not (is_number(x) and is_number(y)):
        return _binary_on_others(emitter, function, x, y)
    if function in ("pow", "shl") and isinstance(x, int) and isinstance(y, int):
        bits = x.bit_length() + y if function == "shl" else x.bit_length() * y
        if bits > _MAX_FOLDED_BITS and abs(x) > (function == "pow"):
            raise emitter.error(f"this integer would have over {_MAX_FOLDED_BITS:,} bits")
    if (folded := _fold(function, x, y)) is not None:
        return folded
    types = emitter.types_of(x, y)
    type = emitter.rules.binary(function, *types)
    if function == "pow":
        return power(emitter, type, x, y)
    if not emitter.is_defined(function, type):
        raise _undefined(emitter, function, *types)
    return emitter.apply(function, type, x, y)


def _binary_on_others(emitter: Emitter, function: str, x: Value, y: Value) -> Value:
    if isinstance(x, Complex) or isinstance(y, Complex):
        return _binary_on_complex(emitter, function, x, y)
    if isinstance(x, str) and not is_constant(y):
        raise emitter.error(
            "text cannot be built this way from run-time values", "Use an f-string."
        )
    if isinstance(x, Runtime | Columns) or isinstance(y, Runtime | Columns):
        emitter.types_of(x, y)  # One is not a number, so this raises.
    return at_compile_time(emitter, OPERATORS[function][1], x, y)


def power(emitter: Emitter, type: Type, x: Value, y: Value) -> Value:
    exponent = None if isinstance(y, Scalar) else y
    if not type.dtype.is_float and exponent is not None and exponent < 0:
        if not type.weak:
            raise emitter.error("an integer has no negative powers", "Convert it to a float first.")
        type = Type(F64, True, type.width)
    if exponent is None and type.weak and type.dtype is I64 and emitter.checked:
        y = emitter.retype(y, type)
        is_whole = compare(emitter, "ge", y, 0), compare(emitter, "eq", unary(emitter, "abs", x), 1)
        template = "an integer has no negative powers, such as {}: make the base a float"
        require(emitter, combine(emitter, "or", list(is_whole)), "value", template, y)
    # These few products are as accurate as `pow`, and far cheaper.
    if exponent in (1, 2) or (exponent in (3, 4) and type.dtype.size >= 4):
        x = emitter.retype(x, type)
        square = x if exponent == 1 else emitter.apply("mul", type, x, x)
        if exponent in (1, 2):
            return square
        return emitter.apply("mul", type, square, x if exponent == 3 else square)
    if exponent == 0.5:  # Unlike the root, the power is positive at -0.0 and at minus infinity.
        root = emitter.apply("abs", type, emitter.apply("sqrt", type, x))
        return emitter.apply("where", type, emitter.apply("is_inf", type, x), np.inf, root)
    if exponent == -1:
        return emitter.apply("div", type, 1, x)
    return emitter.apply("pow" if type.dtype.is_float else "int_pow", type, x, y)


def multiply_add(
    emitter: Emitter, function: str, factors: tuple[Value, Value], addend: Value, is_left: bool
) -> Value:
    """A product plus or minus another value, contracted if both happen in one float type."""
    x, y = factors
    if all(map(is_number, (x, y, addend))) and not is_constant(factors):
        first, second, third = emitter.types_of(x, y, addend)
        product = emitter.rules.binary("mul", first, second)
        total = emitter.rules.binary(function, product, third)
        if total.dtype.is_float and total.dtype is product.dtype:
            if function == "sub" and is_left:
                addend = emitter.apply("neg", total, addend)
            elif function == "sub":
                x = emitter.apply("neg", total, x)
            return emitter.apply("mul_add", total, x, y, addend)
    product = binary(emitter, "mul", x, y)
    return binary(emitter, function, *((product, addend) if is_left else (addend, product)))


def as_complex(emitter: Emitter, real: Value, imag: Value = 0) -> Complex:
    own = emitter.type_of(real) if imag == 0 else emitter.common_type(real, imag)
    type = own if own.dtype.is_float else emitter.rules.FLOAT
    return Complex(emitter.retype(real, type), emitter.retype(imag, type))


def _binary_on_complex(emitter: Emitter, function: str, x: Value, y: Value) -> Complex:
    def do(function: str, x: Value, y: Value) -> Value:
        return binary(emitter, function, x, y)

    def dot(function: str, p: Value, q: Value, r: Value, s: Value) -> Value:
        return multiply_add(emitter, function, (p, q), do("mul", r, s), is_left=True)

    if function == "pow" and isinstance(y, int) and 1 <= y <= 100:
        return reduce(lambda left, right: do("mul", left, right), [x] * y)
    a, b = x if isinstance(x, Complex) else as_complex(emitter, x)
    c, d = y if isinstance(y, Complex) else as_complex(emitter, y)
    if function in ("add", "sub"):
        return Complex(do(function, a, c), do(function, b, d))
    if function == "mul":
        return Complex(dot("sub", a, c, b, d), dot("add", a, d, b, c))
    if function != "div":
        raise emitter.error(f"'{OPERATORS[function][0]}' is not supported on these complex numbers")
    # Scaling the divisor keeps its squares from overflowing.
    scale = extreme(emitter, "max", unary(emitter, "abs", c), unary(emitter, "abs", d))
    p, q = do("div", c, scale), do("div", d, scale)
    norm = dot("add", c, p, d, q)
    return Complex(do("div", dot("add", a, p, b, q), norm), do("div", dot("sub", b, p, a, q), norm))


def _fits(value: Value, type: Type) -> bool:
    least, greatest = type.dtype.limits
    return not isinstance(value, Scalar) and least <= value <= greatest


def _type_holding_both(emitter: Emitter, x: Value, y: Value) -> Type:
    """As promotion, except that a weak integer is never narrowed unless it is known to fit."""
    types = emitter.types_of(x, y)
    common = promote(*types)
    for value, own in zip((x, y), types, strict=True):
        is_narrowed = own.weak and own.dtype is I64 and common.dtype.is_integer
        if is_narrowed and not _fits(value, common) and common.dtype is not U64:
            return common._replace(dtype=I64)
    return common


def compare(emitter: Emitter, function: str, x: Value, y: Value) -> Value:
    """Comparisons of integers are exact, whatever their types."""
    python = OPERATORS[function][1]
    if is_constant(x) and is_constant(y):
        return at_compile_time(emitter, python, x, y)
    if not (is_number(x) and is_number(y)):
        return _compare_others(emitter, function, x, y)
    a, b = emitter.types_of(x, y)
    type = _type_holding_both(emitter, x, y)
    if a.dtype.is_float or b.dtype.is_float or BOOL in (a.dtype, b.dtype):
        return emitter.apply(function, type, x, y)
    truth_type = Type(BOOL, type.weak, type.width)
    if is_constant(x) or is_constant(y):
        own = (b if is_constant(x) else a)._replace(tally=False)
        if _fits(x, own) or _fits(y, own):
            return emitter.apply(function, own._replace(weak=type.weak), x, y)
        outcome = python(int(x), 0) if is_constant(x) else python(0, int(y))
        return emitter.retype(outcome, truth_type)
    if {a.dtype.kind, b.dtype.kind} != {"int", "uint"} or U64 not in (a.dtype, b.dtype):
        return emitter.apply(function, type, x, y)
    signed, outcome = (x, python(-1, 0)) if a.dtype.kind == "int" else (y, python(0, -1))
    unsigned = Type(U64, False, type.width)
    x, y = (Scalar(value.ssa, value.type._replace(weak=False)) for value in (x, y))
    is_negative = compare(emitter, "lt", signed, 0)
    as_unsigned = emitter.apply(function, unsigned, x, y)
    return emitter.apply("where", truth_type, is_negative, outcome, as_unsigned)


def _compare_others(emitter: Emitter, function: str, x: Value, y: Value) -> Value:
    if isinstance(x, Complex) != isinstance(y, Complex):
        x, y = (z if isinstance(z, Complex) else as_complex(emitter, z) for z in (x, y))
    if function in ("eq", "ne"):
        if isinstance(x, tuple) and isinstance(y, tuple):
            if len(x) != len(y):
                return function == "ne"
            parts = [compare(emitter, function, *pair) for pair in zip(x, y, strict=True)]
            return combine(emitter, "and" if function == "eq" else "or", parts)
        if any(z is None or isinstance(z, str | tuple) for z in (x, y)):
            return function == "ne"
    raise emitter.error(f"cannot compare {describe(x)} with {describe(y)}")


def combine(emitter: Emitter, function: str, values: list[Value]) -> Value:
    """Whether all (`and`) or any (`or`) of the values are true, without short circuit."""
    truths = [truth(emitter, value) for value in values]
    decisive = function == "or"
    if any(value is decisive for value in truths):
        return decisive
    unknown = [value for value in truths if isinstance(value, Scalar)]
    return (
        reduce(lambda x, y: binary(emitter, function, x, y), unknown) if unknown else not decisive
    )


def truth(emitter: Emitter, value: Value) -> Scalar | bool:
    """`bool(value)`"""
    if isinstance(value, Complex):
        return combine(emitter, "or", list(value))
    if not isinstance(value, Runtime | Columns):
        return at_compile_time(emitter, bool, value)
    if not isinstance(value, Scalar) or is_item(value):
        remedy = "Use any() or all()." if is_item(value) else "Test one element, or len()."
        raise emitter.error(f"{describe(value)} is neither true nor false", remedy)
    return Scalar(emitter.cast(value.ssa, BOOL), emitter.rules.BOOL)


def logical_not(emitter: Emitter, value: Value) -> Value:
    if isinstance(is_true := truth(emitter, value), Scalar):
        return emitter.apply("not", is_true.type, is_true)
    return not is_true


def select(emitter: Emitter, condition: Value, x: Value, y: Value) -> Value:
    """`x if condition else y` for two numbers that have already been computed."""
    type = emitter.common_type(x, y)
    emitter.types_of(condition, x, y)
    type = type._replace(width=type.width or emitter.type_of(condition).width)
    if type.dtype is BOOL and y is False:
        return emitter.apply("and", type, condition, x)
    if type.dtype is BOOL and x is True:
        return emitter.apply("or", type, condition, y)
    return emitter.apply("where", type, condition, x, y)


def extreme(emitter: Emitter, function: str, x: Value, y: Value) -> Value:
    """Python's `min` or `max`, which gives `x` unless `y` beats it, and so keeps a first NaN."""
    if _is_python_number(x) and _is_python_number(y):
        return (min if function == "min" else max)(x, y)
    type = _type_holding_both(emitter, x, y)
    if type.dtype.is_integer:
        return emitter.apply(function, type, x, y)
    if type.dtype.is_float and emitter.rules.extremes_skip_nan:
        return emitter.apply(f"f{function}", type, x, y)
    x, y = emitter.retype(x, type), emitter.retype(y, type)
    y_wins = emitter.apply("lt" if function == "min" else "gt", type, y, x)
    return emitter.apply("where", type, y_wins, y, x)
