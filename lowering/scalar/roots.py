"""Roots other than the square root, which is an instruction."""

import math

from cubelet.core.dtypes import F32, F64
from cubelet.lowering.scalar.coefficients import LOG2_E
from cubelet.lowering.scalar.floats import is_ordinary
from cubelet.lowering.scalar.pairs import exact_product
from cubelet.lowering.scalar.values import Value, apply, mul_add, shared, where


def rsqrt(x: Value) -> Value:
    """This runs on the divider, beside the multiply-adds that Newton's method would compete with.

    The CPU's own estimate is no choice: its bits differ from one maker to another.
    """
    return 1 / apply("sqrt", x)


@shared
def cbrt(x: Value) -> Value:
    """One step of Newton's method, from an estimate that lacks only a few bits."""
    size = abs(x)
    estimate = apply("exp2", apply("log", size) * (LOG2_E[0] / 3))
    square = exact_product(estimate, estimate)
    excess = square.high - size / estimate + square.low
    root = estimate - excess / (3 * estimate)
    return where(is_ordinary(x), apply("copysign", root, x), x)


@shared
def hypot(x: Value, y: Value) -> Value:
    a, b = abs(x).to(F64), abs(y).to(F64)
    larger = where(a > b, a, b)
    if x.dtype is F32:
        length = apply("sqrt", mul_add(a, a, b * b)).to(F32)
    else:
        huge, tiny, one = larger > 2.0**500, larger < 2.0**-450, x.like(1)
        factor = where(huge, 2.0**-600, where(tiny, 2.0**600, one))
        inverse = where(huge, 2.0**600, where(tiny, 2.0**-600, one))
        a, b = larger * factor, where(a > b, b, a) * factor
        length = apply("sqrt", mul_add(a, a, b * b)) * inverse
    return where(apply("is_inf", x) | apply("is_inf", y), math.inf, length)
