"""The one table of scalar operations, which serves every dialect, the folder and the interpreter.

A new elementwise function is one row here and one rule in `cubelet.lowering.scalar`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cubelet.core import references
from cubelet.core.dtypes import BOOL, DType, Kind

FLOATS: frozenset[Kind] = frozenset({"float"})
INTEGERS: frozenset[Kind] = frozenset({"int", "uint"})
NUMBERS = FLOATS | INTEGERS
BITS: frozenset[Kind] = frozenset({*INTEGERS, "bool"})
ANY = NUMBERS | BITS


@dataclass(frozen=True, eq=False)
class ScalarOp:
    """A pure function of scalars, defined for all operands: none traps.

    All operands have one type, but for the condition of `where`. Floats narrower than f32 are
    computed in f32 and rounded once.
    """

    name: str
    arity: int
    kinds: frozenset[Kind]
    """The kinds of operand that it accepts."""
    reference: Callable[..., Any]
    """Its meaning, on NumPy arrays. A conversion also gets the result's `DType`."""
    summary: str
    result: Literal["same", "bool", "chosen"] = "same"
    """The result's type: the operands', bool, or the one that the op states."""
    commutative: bool = False
    exact: bool = True
    """False if compiled code need only come within 2 ULP of the truth, or varies with the CPU."""
    cost: int = 1
    """A rough count of machine instructions."""
    widens: bool = True
    """False if the reference takes floats as they are, rather than in a wider type."""

    def __repr__(self) -> str:
        return self.name

    def operand_dtypes(self, dtype: DType) -> tuple[DType, ...]:
        """The types of all operands, given that of the last."""
        return (BOOL, dtype, dtype) if self.name == "where" else (dtype,) * self.arity

    def evaluate(self, operands: Sequence[Any], result: DType) -> NDArray[Any]:
        """Apply the reference to NumPy scalars or arrays of the operands' types."""
        arrays = [np.asarray(operand) for operand in operands]
        with np.errstate(all="ignore"):
            if self.result == "chosen":
                return np.asarray(self.reference(*arrays, result))
            if self.widens:
                arrays = [references.widen(array, self.exact) for array in arrays]
            return references.cast(np.asarray(self.reference(*arrays)), result)


SCALAR_OPS: dict[str, ScalarOp] = {}


def define(*rows: ScalarOp) -> None:
    """Add rows to the table."""
    SCALAR_OPS.update((row.name, row) for row in rows)


def _math(name: str, reference: Callable[..., Any], summary: str, arity: int = 1) -> ScalarOp:
    return ScalarOp(name, arity, FLOATS, reference, summary, exact=False, cost=20)


define(
    ScalarOp("copy", 1, ANY, np.copy, "x", cost=0),
    ScalarOp(
        "cast", 1, ANY, references.cast,
        "x as another type. Integers wrap, floats round to nearest even, and nonzero is true. "
        "Float to integer truncates and saturates, with 0 for NaN; an integer narrower than "
        "32 bits is reached through i32, and wraps", "chosen",
    ),
    ScalarOp("bitcast", 1, NUMBERS, references.bitcast, "the same bits as another type", "chosen"),
    ScalarOp("neg", 1, NUMBERS, np.negative, "-x; integers wrap"),
    ScalarOp("abs", 1, NUMBERS, np.abs, "the magnitude; the least integer stays itself"),
    ScalarOp("sign", 1, NUMBERS, np.sign, "-1, 0 or 1; NaN for NaN", cost=3),
    ScalarOp("not", 1, BITS, np.invert, "every bit inverted"),
    ScalarOp("floor", 1, FLOATS, np.floor, "rounded down"),
    ScalarOp("ceil", 1, FLOATS, np.ceil, "rounded up"),
    ScalarOp("trunc", 1, FLOATS, np.trunc, "rounded toward zero"),
    ScalarOp("round_even", 1, FLOATS, np.rint, "rounded to nearest, halves to even"),
    ScalarOp("round_away", 1, FLOATS, references.round_away, "rounded, halves away from 0", cost=3),
    ScalarOp(
        "significand", 1, FLOATS, lambda x: np.frexp(x)[0],
        "x scaled by a power of two to a magnitude in [0.5, 1); x if it is 0 or not finite", cost=8,
    ),
    ScalarOp(
        "exponent", 1, FLOATS, references.exponent,
        "the e with x = significand(x) * 2**e, as a float; 0 if x is 0 or not finite", cost=8,
    ),
    ScalarOp("sqrt", 1, FLOATS, np.sqrt, "the square root, correctly rounded", cost=5),
    ScalarOp("is_nan", 1, FLOATS, np.isnan, "whether x is NaN", "bool"),
    ScalarOp("is_inf", 1, FLOATS, np.isinf, "whether x is infinite", "bool"),
    ScalarOp("is_finite", 1, FLOATS, np.isfinite, "whether x is neither", "bool"),
    ScalarOp("sign_bit", 1, FLOATS, np.signbit, "whether the sign bit is set", "bool"),
    ScalarOp("popcount", 1, INTEGERS, references.popcount, "the number of set bits", cost=4),
    ScalarOp("leading_zeros", 1, INTEGERS, references.leading_zeros, "zeros above the top one"),
    ScalarOp("trailing_zeros", 1, INTEGERS, references.trailing_zeros, "zeros below the last one"),
    ScalarOp("reverse_bits", 1, INTEGERS, references.reverse_bits, "the bits in reverse", cost=4),
    ScalarOp("add", 2, NUMBERS, np.add, "x + y; integers wrap", commutative=True),
    ScalarOp("sub", 2, NUMBERS, np.subtract, "x - y; integers wrap"),
    ScalarOp("mul", 2, NUMBERS, np.multiply, "x * y; integers wrap", commutative=True),
    ScalarOp(
        "mul_high", 2, INTEGERS, references.mul_high, "the high half of the full product",
        commutative=True, cost=4,
    ),
    ScalarOp("div", 2, NUMBERS, references.div, "x / y; integers truncate, 0 if y is 0", cost=5),
    ScalarOp("rem", 2, NUMBERS, np.fmod, "the remainder of `div`, signed as x", cost=10),
    ScalarOp(
        "nearest_rem", 2, FLOATS, references.nearest_rem,
        "x less the nearest multiple of y, the even one at a tie: IEEE's remainder", cost=20,
    ),
    ScalarOp("floor_div", 2, NUMBERS, np.floor_divide, "Python's x // y; integer by 0: 0", cost=10),
    ScalarOp("floor_mod", 2, NUMBERS, np.remainder, "Python's x % y; integer by 0: 0", cost=10),
    ScalarOp("ceil_div", 2, INTEGERS, references.ceil_div, "x / y rounded up; by 0: 0", cost=10),
    ScalarOp(
        "int_pow", 2, INTEGERS, references.int_pow,
        "x to the power y, wrapping; the truncated quotient for a negative y", cost=20,
    ),
    ScalarOp("gcd", 2, INTEGERS, np.gcd, "the greatest common divisor", commutative=True, cost=50),
    ScalarOp("min", 2, NUMBERS, references.minimum, "NaN if either is; else y unless x < y"),
    ScalarOp("max", 2, NUMBERS, references.maximum, "NaN if either is; else y unless x > y"),
    ScalarOp("fmin", 2, FLOATS, references.fmin, "as `min`, but a number wins over NaN", cost=2),
    ScalarOp("fmax", 2, FLOATS, references.fmax, "as `max`, but a number wins over NaN", cost=2),
    ScalarOp("copysign", 2, FLOATS, np.copysign, "x's magnitude with y's sign"),
    ScalarOp("ldexp", 2, FLOATS, references.ldexp, "x * 2**y, with y cast to i32", cost=20),
    ScalarOp(
        "next_after", 2, FLOATS, references.next_after,
        "the float of x's type that follows it toward y; y if they are equal", cost=10,
        widens=False,
    ),
    ScalarOp("and", 2, BITS, np.bitwise_and, "bitwise and", commutative=True),
    ScalarOp("or", 2, BITS, np.bitwise_or, "bitwise or", commutative=True),
    ScalarOp("xor", 2, BITS, np.bitwise_xor, "bitwise exclusive or", commutative=True),
    ScalarOp("shl", 2, INTEGERS, np.left_shift, "x << y; a y out of range shifts all bits out"),
    ScalarOp("shr", 2, INTEGERS, np.right_shift, "x >> y, likewise; arithmetic if signed"),
    ScalarOp("eq", 2, ANY, np.equal, "x == y", "bool", commutative=True),
    ScalarOp("ne", 2, ANY, np.not_equal, "x != y; true for NaN", "bool", commutative=True),
    ScalarOp("lt", 2, ANY, np.less, "x < y", "bool"),
    ScalarOp("le", 2, ANY, np.less_equal, "x <= y", "bool"),
    ScalarOp("gt", 2, ANY, np.greater, "x > y", "bool"),
    ScalarOp("ge", 2, ANY, np.greater_equal, "x >= y", "bool"),
    ScalarOp("where", 3, ANY, np.where, "y if x, else z", widens=False),
    ScalarOp(
        "mul_add", 3, FLOATS, references.fused_mul_add,
        "x * y + z, rounded once where the CPU has FMA and twice elsewhere", exact=False,
        widens=False,
    ),
    ScalarOp("rsqrt", 1, FLOATS, lambda x: 1 / np.sqrt(x), "1 / sqrt(x)", exact=False, cost=8),
    _math("cbrt", np.cbrt, "the cube root"),
    _math("exp", np.exp, "e to the power x"),
    _math("exp2", np.exp2, "2 to the power x"),
    _math("exp10", lambda x: np.power(10.0, x), "10 to the power x"),
    _math("expm1", np.expm1, "exp(x) - 1"),
    _math("log", np.log, "the natural logarithm"),
    _math("log2", np.log2, "the logarithm to base 2"),
    _math("log10", np.log10, "the logarithm to base 10"),
    _math("log1p", np.log1p, "log(1 + x)"),
    _math("sin", np.sin, "the sine"),
    _math("cos", np.cos, "the cosine"),
    _math("tan", np.tan, "the tangent"),
    _math("asin", np.arcsin, "the inverse sine"),
    _math("acos", np.arccos, "the inverse cosine"),
    _math("atan", np.arctan, "the inverse tangent"),
    _math("sinh", np.sinh, "the hyperbolic sine"),
    _math("cosh", np.cosh, "the hyperbolic cosine"),
    _math("tanh", np.tanh, "the hyperbolic tangent"),
    _math("asinh", np.arcsinh, "the inverse hyperbolic sine"),
    _math("acosh", np.arccosh, "the inverse hyperbolic cosine"),
    _math("atanh", np.arctanh, "the inverse hyperbolic tangent"),
    _math("erf", np.vectorize(math.erf, otypes=[float]), "the error function"),
    _math("erfc", np.vectorize(math.erfc, otypes=[float]), "1 - erf(x)"),
    ScalarOp("gamma", 1, FLOATS, references.gamma, "the gamma function", exact=False, cost=500),
    ScalarOp("lgamma", 1, FLOATS, references.lgamma, "log(abs(gamma(x)))", exact=False, cost=500),
    _math("pow", np.power, "x to the power y, with C's special cases", arity=2),
    _math("atan2", np.arctan2, "the angle of the point (y, x), as C's atan2(x, y)", arity=2),
    _math("hypot", np.hypot, "sqrt(x*x + y*y), without overflow on the way", arity=2),
)  # fmt: skip
