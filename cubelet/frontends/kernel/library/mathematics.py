"""The scalar functions of `math` and NumPy, and our own few."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from cubelet.core.dtypes import BOOL, I32, U8
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.frontends.kernel import language, operators
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.library.conversions import to_int
from cubelet.frontends.kernel.library.python import operate, operate_on_one
from cubelet.frontends.kernel.operators import binary
from cubelet.frontends.kernel.registry import implements
from cubelet.frontends.kernel.rules import float_holding, promote, promote_dtypes
from cubelet.frontends.kernel.values import WEAK_BOOL, Scalar, Type, Value, is_number

TypeRule = Callable[..., Type]
"""The type in which a function is computed, given the emitter and the operands."""


def _math_type(emitter: Emitter, *operands: Value) -> Type:
    """`math` turns integers into Python floats."""
    floats = (
        own if own.dtype.is_float else own.holding(emitter.rules.FLOAT)
        for own in emitter.types_of(*operands)
    )
    return reduce(promote, floats)


def _numpy_type(emitter: Emitter, *operands: Value) -> Type:
    """The result of a NumPy function is never weak."""
    return emitter.common_type(*operands)._replace(weak=False, tally=False)


def _numpy_float_type(emitter: Emitter, *operands: Value) -> Type:
    """The narrowest float that holds each typed operand. Weak ones take the common type."""
    common = _numpy_type(emitter, *operands)
    dtypes = (common.dtype if own.weak else own.dtype for own in emitter.types_of(*operands))
    floats = (dtype if dtype.is_float else float_holding(dtype) for dtype in dtypes)
    return common._replace(dtype=reduce(promote_dtypes, floats))


def _row(function: str, rule: TypeRule) -> Callable[..., Value]:
    def handler(emitter: Emitter, *operands: Value) -> Value:
        if len(operands) != (arity := SCALAR_OPS[function].arity):
            takes = "one argument" if arity == 1 else f"{arity} arguments"
            raise emitter.error(f"in a kernel, '{function}' takes {takes}, not {len(operands)}")
        return emitter.apply(function, rule(emitter, *operands), *operands)

    return handler


_SAME_NAMES = "sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan sinh cosh tanh copysign"
_INVERSES = ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")
_ROWS: list[tuple[str, object, object]] = [
    *((name, getattr(math, name), getattr(np, name)) for name in _SAME_NAMES.split()),
    *((name, getattr(math, name), getattr(np, f"arc{name[1:]}")) for name in _INVERSES),
    ("abs", math.fabs, np.fabs),
    ("erf", math.erf, None),
    ("erfc", math.erfc, None),
    ("exp10", language.exp10, None),
    ("gamma", math.gamma, None),
    ("lgamma", math.lgamma, None),
    ("nearest_rem", math.remainder, None),
    ("hypot", None, np.hypot),
    ("is_finite", math.isfinite, np.isfinite),
    ("is_inf", math.isinf, np.isinf),
    ("is_nan", math.isnan, np.isnan),
    ("log", None, np.log),
    ("mul_add", language.mul_add, None),
    ("mul_add", getattr(math, "fma", None), None),
    ("next_after", math.nextafter, np.nextafter),
    ("rem", math.fmod, None),
    ("round_away", language.round_away, None),
    ("round_even", None, np.rint),
    ("rsqrt", language.rsqrt, None),
    ("sign_bit", None, np.signbit),
]
"""Rows of the scalar table, with the function that types as `math` does and NumPy's."""

for _function, _plain, _ufunc in _ROWS:
    for _callable, _rule in ((_plain, _math_type), (_ufunc, _numpy_float_type)):
        if _callable is not None:
            implements(_callable)(_row(_function, _rule))

for _function, _callable in {
    "min": np.minimum, "max": np.maximum, "sign": np.sign, "rem": np.fmod, "gcd": np.gcd,
}.items():  # fmt: skip
    implements(_callable)(_row(_function, _numpy_type))

for _function in (
    "popcount",
    "leading_zeros",
    "trailing_zeros",
    "reverse_bits",
    "mul_high",
    "ceil_div",
):
    implements(getattr(language, _function))(_row(_function, Emitter.common_type))


def _without_weak_bool(emitter: Emitter, x: Value) -> Value:
    return emitter.retype(x, Type(BOOL)) if is_number(x) and emitter.type_of(x) == WEAK_BOOL else x


def _typed(handler: Callable[..., Value]) -> Callable[..., Value]:
    """NumPy's function for one of Python's operators: the same, but its result is never weak."""

    def typed(emitter: Emitter, *operands: Value) -> Value:
        result = handler(emitter, *(_without_weak_bool(emitter, x) for x in operands))
        return emitter.retype(result, _numpy_type(emitter, result)) if is_number(result) else result

    typed.__wrapped__ = handler  # pyright: ignore[reportFunctionMemberAccess]
    return typed


for _function, _callable in {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "pow": np.power,
    "floor_div": np.floor_divide, "floor_mod": np.remainder, "shl": np.left_shift,
    "shr": np.right_shift, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater,
    "ge": np.greater_equal,
}.items():  # fmt: skip
    implements(_callable)(_typed(partial(operate, _function)))
for _function, _callable in {
    "neg": np.negative, "copy": np.positive, "not": np.invert, "abs": np.abs,
}.items():  # fmt: skip
    implements(_callable)(_typed(partial(operate_on_one, _function)))
implements(np.square)(_typed(lambda emitter, x, /: binary(emitter, "mul", x, x)))


def _logical(function: str, emitter: Emitter, *operands: Value) -> Value:
    type = _numpy_type(emitter, *operands).holding(Type(BOOL))
    return _row(function, lambda *_: type)(emitter, *operands)


def _round_in_numpy(function: str, emitter: Emitter, x: Value, /) -> Value:
    type = _numpy_type(emitter, x)
    return emitter.apply(function, type, x) if type.dtype.is_float else emitter.retype(x, type)


def _round_in_math(function: str, emitter: Emitter, x: Value, /) -> Value:
    if emitter.rules.floor_is_float:
        return emitter.apply(function, _math_type(emitter, x), x)
    type = emitter.type_of(x)
    return to_int(emitter, emitter.apply(function, type, x) if type.dtype.is_float else x)


def _ignoring_nan(function: str, emitter: Emitter, x: Value, y: Value, /) -> Value:
    type = _numpy_type(emitter, x, y)
    return emitter.apply(f"f{function}" if type.dtype.is_float else function, type, x, y)


def _scaled(rule: TypeRule, factor: float, emitter: Emitter, x: Value, /) -> Value:
    return emitter.apply("mul", rule(emitter, x), x, factor)


for _function in ("and", "or", "xor", "not"):
    implements(getattr(np, f"logical_{_function}"))(partial(_logical, _function))
for _function in ("floor", "ceil", "trunc"):
    implements(getattr(np, _function))(partial(_round_in_numpy, _function))
    implements(getattr(math, _function))(partial(_round_in_math, _function))
implements(np.fmin)(partial(_ignoring_nan, "min"))
implements(np.fmax)(partial(_ignoring_nan, "max"))
implements(math.degrees)(partial(_scaled, _math_type, 180 / math.pi))
implements(math.radians)(partial(_scaled, _math_type, math.pi / 180))
implements(np.degrees, np.rad2deg)(partial(_scaled, _numpy_float_type, 180 / math.pi))
implements(np.radians, np.deg2rad)(partial(_scaled, _numpy_float_type, math.pi / 180))


@implements(math.log)
def _log(emitter: Emitter, x: Value, base: Value = None, /) -> Value:
    if base is None:
        return emitter.apply("log", _math_type(emitter, x), x)
    return binary(emitter, "div", _log(emitter, x), _log(emitter, base))


@implements(math.pow)
def _pow(emitter: Emitter, x: Value, y: Value, /) -> Value:
    return operators.power(emitter, _math_type(emitter, x, y), x, y)


@implements(math.hypot)
def _hypot(emitter: Emitter, first: Value, /, *others: Value) -> Value:
    type = _math_type(emitter, first, *others)
    if not others:
        return emitter.apply("abs", type, first)
    return reduce(partial(emitter.apply, "hypot", type), others, first)


@implements(math.gcd)
def _gcd(emitter: Emitter, *integers: Value) -> Value:
    whole = [emitter.integer(emitter.index(x, "an argument of gcd()")) for x in integers]
    if not any(isinstance(x, Scalar) for x in integers):
        return math.gcd(*integers)
    return reduce(partial(emitter.apply, "gcd", emitter.rules.INT), whole, 0)


@implements(math.ldexp, np.ldexp)
def _ldexp(emitter: Emitter, x: Value, exponent: Value, /) -> Value:
    emitter.index(exponent, "the exponent")
    return emitter.apply("ldexp", _math_type(emitter, x), x, exponent)


@implements(math.frexp)
def _frexp(emitter: Emitter, x: Value, /) -> Value:
    type = _math_type(emitter, x)
    return emitter.apply("significand", type, x), to_int(
        emitter, emitter.apply("exponent", type, x)
    )


@implements(np.frexp)
def _numpy_frexp(emitter: Emitter, x: Value, /) -> Value:
    type = _numpy_float_type(emitter, x)
    exponent = emitter.retype(emitter.apply("exponent", type, x), type.holding(Type(I32)))
    return emitter.apply("significand", type, x), exponent


@implements(math.modf, np.modf)
def _modf(emitter: Emitter, x: Value, /) -> Value:
    type = _math_type(emitter, x)
    whole = emitter.apply("trunc", type, x)
    is_infinite = emitter.apply("is_inf", type, x)
    fraction = emitter.apply("where", type, is_infinite, 0, emitter.apply("sub", type, x, whole))
    return emitter.apply("copysign", type, fraction, x), whole


@implements(np.reciprocal)
def _reciprocal(emitter: Emitter, x: Value, /) -> Value:
    return emitter.apply("div", _numpy_type(emitter, x), 1, x)


@implements(np.bitwise_count)
def _bitwise_count(emitter: Emitter, x: Value, /) -> Value:
    type = _numpy_type(emitter, x)
    count = emitter.apply("popcount", type, emitter.apply("abs", type, x))
    return emitter.retype(count, type.holding(Type(U8)))


@implements(np.where)
def _where(emitter: Emitter, condition: Value, x: Value, y: Value, /) -> Value:
    width = emitter.common_type(condition, x, y).width
    return emitter.apply("where", _numpy_type(emitter, x, y)._replace(width=width), condition, x, y)


@implements(np.clip)
def _clip(emitter: Emitter, a: Value, a_min: Value = None, a_max: Value = None) -> Value:
    for function, bound in (("max", a_min), ("min", a_max)):
        if bound is not None:
            type = _numpy_type(emitter, a, bound)
            if type.dtype.is_integer and type.dtype is emitter.type_of(a).dtype:
                # A weak bound may lie beyond the type, where it has no effect.
                a = emitter.retype(operators.extreme(emitter, function, a, bound), type)
            else:
                a = emitter.apply(function, type, a, bound)
    return a
