"""NumPy's universal functions. NumPy itself chooses the dtypes; these rules do the rest."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from cubelet.core import dtypes
from cubelet.core.dtypes import BOOL, F32, I64, U8, U64, DType
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import ssa
from cubelet.dialects.ssa import composites, views
from cubelet.frontends.numpy.conversions import as_operand, dtype_for, tensor_of, weak_kind
from cubelet.frontends.numpy.trace import Trace, current
from cubelet.frontends.numpy.values import Array, Number, new_result

Rule = Callable[..., SSAValue | tuple[SSAValue, ...]]
"""Gets the trace, and the operands in the dtypes of NumPy's inner loop."""

_ROWS = {
    "subtract": "sub", "multiply": "mul", "divide": "div", "floor_divide": "floor_div",
    "remainder": "floor_mod", "fmod": "rem", "negative": "neg", "absolute": "abs", "fabs": "abs",
    "rint": "round_even", "minimum": "min", "maximum": "max", "invert": "not",
    "bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "left_shift": "shl",
    "right_shift": "shr", "isnan": "is_nan", "isinf": "is_inf", "isfinite": "is_finite",
    "signbit": "sign_bit", "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2",
    "arcsinh": "asinh", "arccosh": "acosh", "arctanh": "atanh", "nextafter": "next_after",
    "positive": "copy", "conjugate": "copy", "float_power": "pow",
    **{name: name for name in (
        "add", "sign", "floor", "ceil", "trunc", "sqrt", "cbrt", "exp", "exp2", "exp10", "expm1",
        "log", "log2", "log10", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh", "hypot",
        "fmin", "fmax", "copysign", "gcd", "erf", "erfc",
    )},
}  # fmt: skip
_COMPARISONS = {
    "equal": "eq", "not_equal": "ne", "less": "lt", "less_equal": "le", "greater": "gt",
    "greater_equal": "ge",
}  # fmt: skip
_ON_BOOLS = {"add": "or", "max": "or", "fmax": "or", "mul": "and", "min": "and", "fmin": "and"}
_ON_INTEGERS = {"fmin": "min", "fmax": "max"}
_LOGICAL = {"logical_and": "and", "logical_or": "or", "logical_xor": "xor"}


def row_for(name: str, dtype: DType) -> str | None:
    """The row of the scalar table that a ufunc is on this dtype, if it is one."""
    row = _ROWS.get(name) or _LOGICAL.get(name)
    if row and not dtype.is_float:
        return (_ON_BOOLS if dtype is BOOL else _ON_INTEGERS).get(row, row)
    return row


def _apply_row(b: Trace, row: str, *operands: SSAValue) -> SSAValue:
    dtype, shape = b.spec(operands[0])
    if dtype.kind in SCALAR_OPS[row].kinds and row != "copy":
        return b.compute(row, *operands)
    if SCALAR_OPS[row].result == "bool":  # A question about floats, asked of integers.
        return b.full(shape, row == "is_finite", BOOL)
    return operands[0]


def _in_f32(rule: Rule) -> Rule:
    """A rule of several steps, which must round narrow floats only once."""

    def widened(b: Trace, *operands: SSAValue) -> Any:
        if not (dtype := b.spec(operands[0]).dtype).is_float or dtype.size >= 4:
            return rule(b, *operands)
        result: Any = rule(b, *(b.cast(x, F32) for x in operands))
        return b.cast(result, dtype)

    return widened


@_in_f32
def _power(b: Trace, x: SSAValue, y: SSAValue) -> SSAValue:
    dtype, exponent = b.spec(x).dtype, b.early.get(y)
    if dtype.kind == "int":
        negative = b.reduce("or", b.compute("lt", y, 0), range(b.spec(y).rank))
        message = "Integers to negative integer powers are not allowed."
        if (size := b.spec(x).size) != 0:
            negative = b.compute("and", negative, b.compute("ne", size, 0))
            b.ensure(b.compute("not", negative), ValueError, message)
    if exponent is not None and not dtype.is_integer:
        # NumPy takes a square root here, which differs from the power at -0.0 and -inf.
        if b.fix(b.compute("eq", y, 0.5)):
            return b.compute("sqrt", x)
        if exponent == -1 and ssa.literal_of(y) is not None:
            return b.compute("div", 1, x)
    # These products stay within the 2 ULP of a math function.
    if exponent in ((2,) if ssa.literal_of(y) is None else (2, 3, 4)):
        b.fix(y)
        square = b.compute("mul", x, x)
        return square if exponent == 2 else b.compute("mul", square, x if exponent == 3 else square)
    return b.compute("int_pow" if dtype.is_integer else "pow", x, y)


def _log_add(exp: str, scale: float) -> Rule:
    @_in_f32
    def rule(b: Trace, x: SSAValue, y: SSAValue) -> SSAValue:
        gap = b.compute("where", b.compute("eq", x, y), 0, b.compute("abs", b.compute("sub", x, y)))
        tail = b.compute("log1p", b.compute(exp, b.compute("neg", gap)))
        return b.compute("add", b.compute("max", x, y), b.compute("mul", tail, scale))

    return rule


def _heaviside(b: Trace, x: SSAValue, at_zero: SSAValue) -> SSAValue:
    return b.compute(
        "where", b.compute("eq", x, 0), at_zero, b.compute("max", b.compute("sign", x), 0)
    )


def _lcm(b: Trace, x: SSAValue, y: SSAValue) -> SSAValue:
    share = b.compute("div", b.compute("abs", x), b.compute("gcd", x, y))
    return b.compute("mul", share, b.compute("abs", y))


def _modf(b: Trace, x: SSAValue) -> tuple[SSAValue, ...]:
    whole = b.compute("trunc", x)
    part = b.compute("where", b.compute("is_inf", x), 0, b.compute("sub", x, whole))
    return b.compute("copysign", part, x), whole


def _vector_product(b: Trace, x: SSAValue, y: SSAValue) -> SSAValue:
    products = multiply_matrices(b, views.expand_dims(b, x, [-2]), views.expand_dims(b, y, [-1]))
    return b.reshape(products, b.shape(products)[:-2])


def _without_axis(b: Trace, rows: SSAValue) -> SSAValue:
    *batch, _, columns = b.shape(rows)
    return b.reshape(rows, (*batch, columns))


def _logit(b: Trace, p: SSAValue) -> SSAValue:
    """The quotient would lose digits near a half."""
    offset = b.compute("sub", b.compute("mul", p, 2), 1)
    central = b.compute("mul", b.compute("atanh", offset), 2)
    outer = b.compute("log", b.compute("div", p, b.compute("sub", 1, p)))
    return b.compute("where", b.compute("lt", p, 0.25), outer, central)


def _normal_distribution(b: Trace, x: SSAValue) -> SSAValue:
    """In f64, as the far tail magnifies the rounding of the argument."""
    scaled = b.compute("mul", b.cast(x, dtypes.F64), -math.sqrt(0.5))
    return b.compute("mul", b.compute("erfc", scaled), 0.5)


def _times_log(b: Trace, x: SSAValue, y: SSAValue) -> SSAValue:
    is_zero = b.compute("and", b.compute("eq", x, 0), b.compute("eq", y, y))
    return b.compute("where", is_zero, 0, b.compute("mul", x, b.compute("log", y)))


def _scaled(factor: float) -> Rule:
    return _in_f32(lambda b, x: b.compute("mul", x, factor))


RULES: dict[str, Rule] = {
    "square": lambda b, x: b.compute("mul", x, x),
    "reciprocal": lambda b, x: b.compute("div", 1, x),
    "power": _power,
    "logaddexp": _log_add("exp", 1),
    "logaddexp2": _log_add("exp2", math.log2(math.e)),
    "heaviside": _heaviside,
    "lcm": _lcm,
    "modf": _modf,
    "divmod": lambda b, x, y: (b.compute("floor_div", x, y), b.compute("floor_mod", x, y)),
    "frexp": lambda b, x: (b.compute("significand", x), b.compute("exponent", x)),
    "ldexp": lambda b, x, n: b.compute("ldexp", x, b.cast(n, b.spec(x).dtype)),
    "bitwise_count": lambda b, x: b.cast(b.compute("popcount", b.compute("abs", x)), U8),
    "logical_not": composites.logical_not,
    **{name: getattr(composites, name) for name in _LOGICAL},
    **dict.fromkeys(("deg2rad", "radians"), _scaled(math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), _scaled(180 / math.pi)),
    "expit": composites.sigmoid,
    "log_expit": lambda b, x: b.compute(
        "neg",
        RULES["logaddexp"](b, b.tensor(0, b.spec(x).dtype), b.compute("neg", x)),  # pyright: ignore
    ),
    "logit": _logit,
    "ndtr": _normal_distribution,
    "xlogy": _times_log,
    "matmul": lambda b, x, y: multiply_matrices(b, x, y),
    "vecdot": _vector_product,
    "vecmat": lambda b, x, y: _without_axis(
        b, multiply_matrices(b, views.expand_dims(b, x, [-2]), y)
    ),
    "matvec": lambda b, x, y: _vector_product(b, x, views.expand_dims(b, y, [-2])),
}
SUPPORTED = frozenset({*_ROWS, *_COMPARISONS, *RULES})


def multiply_matrices(b: Trace, x: SSAValue, y: SSAValue) -> SSAValue:
    left, right = b.shape(x), b.shape(y)
    if not left or not right:
        raise ValueError("matmul: an operand does not have enough dimensions")
    if b.hint(left[-1] - right[-min(len(right), 2)]):
        raise ValueError(f"matmul: the shapes {b.shown(left)} and {b.shown(right)} are not aligned")
    if b.spec(x).dtype is BOOL:
        return b.cast(b.matmul(b.cast(x, I64), b.cast(y, I64)), BOOL)
    return b.matmul(x, y)


def _compare(b: Trace, row: str, x: SSAValue, y: SSAValue) -> SSAValue:
    """NumPy compares i64 with u64 by value."""
    if (first := b.spec(x).dtype) is b.spec(y).dtype:
        return b.compute(row, x, y)
    negative = b.compute("lt", x if first is I64 else y, 0)
    if_negative = SCALAR_OPS[row].reference(*((0, 1) if first is I64 else (1, 0)))
    return b.compute(
        "where", negative, bool(if_negative), b.compute(row, b.cast(x, U64), b.cast(y, U64))
    )


def _compared(value: Any, dtype: DType) -> SSAValue:
    """A Python integer may be compared with integers of a type that cannot hold it."""
    if weak_kind(value) is not int or not dtype.is_integer:
        return tensor_of(value, dtype)
    if isinstance(value, Number):
        return value.read()
    fitting = next((d for d in (dtype, I64, U64) if d.wrap(value) == value), None)
    return current().constant(value, fitting) if fitting else current().constant(float(value))


def _dtype_key(value: Any) -> Any:
    kind = weak_kind(value)
    return value.dtype if kind is None else np.dtype(bool) if kind is bool else kind


def store(target: Any, value: SSAValue, where: Any = True) -> Array:
    """Write a result to `out=`."""
    if type(target) is not Array:
        raise TypeError("return arrays must be of ArrayType")
    b = target.trace
    value = b.broadcast_to(b.cast(value, target.place.dtype), target.extents)
    if where is not True:
        mask = b.broadcast_to(tensor_of(where, BOOL), target.extents)
        value = b.compute("where", mask, value, target.read())
    target.place.write(value)
    return target


def call(
    ufunc: np.ufunc,
    *inputs: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    b, name = current(), ufunc.__name__
    operands = [as_operand(x) for x in inputs[: ufunc.nin]]
    given = inputs[ufunc.nin :] or (out if isinstance(out, tuple) else (out,))
    outs = [*given, *[None] * (ufunc.nout - len(given))]
    if ufunc.nin == 1 or name.startswith("logical"):  # Only partners make a number weak.
        operands = [new_result(b, tensor_of(x)) if weak_kind(x) else x for x in operands]
    keys = (*map(_dtype_key, operands), *(None if x is None else x.dtype for x in outs))
    signature: dict[str, Any] = (
        {}
        if dtype is None
        else {"signature": (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout}
    )
    loop = ufunc.resolve_dtypes(keys, casting=casting, **signature)
    if all(map(weak_kind, operands)) and loop[0].kind == "O":
        loop = (np.dtype(np.int64),) * ufunc.nin + loop[ufunc.nin :]
    types = [dtype_for(each) for each in loop]
    if name in _COMPARISONS:
        tensors = list(map(_compared, operands, types))
        if len(found := {b.spec(x).dtype for x in tensors}) > 1:
            widest = [
                dtypes.F64 if dtypes.F64 in found else U64 if b.spec(x).dtype is U64 else I64
                for x in tensors
            ]
            tensors = list(map(b.cast, tensors, widest))
        results = _compare(b, _COMPARISONS[name], *tensors)
    elif name in RULES:
        results = RULES[name](b, *map(tensor_of, operands, types))
    else:
        results = _apply_row(b, row_for(name, types[0]) or name, *map(tensor_of, operands, types))
    values = map(b.cast, results if isinstance(results, tuple) else (results,), types[ufunc.nin :])
    arrays = [
        _masked(b, value, where) if target is None else store(target, value, where)
        for value, target in zip(values, outs, strict=True)
    ]
    return arrays[0] if ufunc.nout == 1 else tuple(arrays)


def _masked(b: Trace, value: SSAValue, where: Any) -> Array:
    """Without `out=`, NumPy leaves the elements outside `where` undefined."""
    if where is not True:
        value = b.broadcast_to(value, b.broadcast_shapes(b.shape(value), b.shape(tensor_of(where))))
    return new_result(b, value)
