"""The gamma function and its logarithm. They are computed in pairs of f64, whatever their type."""

import math

import numpy as np

from cubelet.core.dtypes import F64, I32
from cubelet.lowering.scalar.coefficients import HALF_PI, INVERSE_PI, STIRLING, STIRLING_OFFSET
from cubelet.lowering.scalar.exponentials import exp_of_pair
from cubelet.lowering.scalar.lgamma_zeros import TAYLOR_SERIES
from cubelet.lowering.scalar.logarithms import decompose, extended_log
from cubelet.lowering.scalar.pairs import Pair, exact_sum, ordered_sum
from cubelet.lowering.scalar.trigonometry import sine_and_cosine
from cubelet.lowering.scalar.values import (
    Value,
    Values,
    apply,
    cold,
    mul_add,
    patch,
    polynomial,
    shared,
    where,
)

_STIRLING_FROM = 12
_REFLECT_BELOW = -20
_TINY = 2.0**-60
"""Below this, gamma(x) is 1 / x."""


@shared
def gamma(x: Value) -> Value:
    wide = x.to(F64)
    size = exp_of_pair(logarithm := _log_gamma(wide))
    is_negative = (wide < 0) & apply("floor", wide).ne(2 * apply("floor", wide * 0.5))
    result = where(apply("is_finite", logarithm.high), where(is_negative, -size, size), math.inf)
    result = where(_is_pole(wide) | apply("is_nan", wide), math.nan, result)
    return where(abs(wide) < _TINY, 1 / wide, result).to(x.dtype)


@shared
def lgamma(x: Value) -> Value:
    wide = x.to(F64)
    result = _log_gamma(wide).high
    result = where(apply("is_finite", result) & ~_is_pole(wide), result, math.inf)
    result = patch(abs(result) < 2.0**-6, result, lambda: _near_a_zero(wide))
    result = patch(~(abs(wide) >= _TINY), result, lambda: -apply("log", abs(wide)))
    return result.to(x.dtype)


def _is_pole(x: Value) -> Value:
    return (x <= 0) & apply("floor", x).eq(x)


def _log(x: Pair) -> Pair:
    return extended_log(*decompose(x.high)) + x.low / x.high


def _log_gamma(x: Value) -> Pair:
    """log |gamma(x)|, by Stirling's series at a large z, and gamma(x) = gamma(z)**(+-1) / divisor.

    It is not finite where that overflows.
    """
    reflected = x < _REFLECT_BELOW
    z, product = _step_up(where(reflected, -x, x))
    divisor = (_sine_of_half_turns(x) * Pair.constant(INVERSE_PI, x) * x).where(reflected, product)
    inverse = 1 / z.high
    series = inverse * polynomial(inverse * inverse, STIRLING[F64])
    at_z = (z + -0.5) * (_log(z) + -1) + Pair.constant(STIRLING_OFFSET, x) + series
    total = (-at_z).where(reflected, at_z) + -_log((-divisor).where(divisor.high < 0, divisor))
    return exact_sum(total.high, total.low)


def _step_up(x: Value) -> tuple[Pair, Pair]:
    """The first z = x + n for which Stirling's series is good, and gamma(z) / gamma(x)."""

    def is_short(n: Value, *_: Value) -> Value:
        return x + n < _STIRLING_FROM

    def step(n: Value, high: Value, low: Value) -> Values:
        product = (Pair(high, low) * exact_sum(x, n)).where(is_short(n), Pair(high, low))
        return where(is_short(n), n + 1, n), product.high, product.low

    n, high, low = x.machine.while_any(is_short, step, [x.like(0), x.like(1), x.like(0)])
    return exact_sum(x, n), Pair(high, low)


def _sine_of_half_turns(x: Value) -> Pair:
    """|sin(pi x)|."""
    rest = abs(x - apply("round_even", x))
    is_near = rest < 0.25
    sine, cosine = sine_and_cosine(
        Pair.constant(HALF_PI, x) * (2 * where(is_near, rest, 0.5 - rest))
    )
    chosen = sine.where(is_near, cosine)
    return ordered_sum(chosen.high, chosen.low)


@cold
def _near_a_zero(x: Value) -> Value:
    """Here too much cancels in `_log_gamma`. Below -2, there is a zero in every half unit."""
    row = where(x > 0, (x > 1.5).to(I32), (-2 * x - 2).to(I32))
    row = apply("min", apply("max", row, 0), len(TAYLOR_SERIES) - 1)
    table, length = np.array(TAYLOR_SERIES).ravel(), len(TAYLOR_SERIES[0])
    centre, value, slope, slope_low, *higher = (
        x.machine.lookup(table, row * length + column) for column in range(length)
    )
    step = x - centre
    line = Pair(slope, slope_low) * step + value
    return line.high + mul_add(step * step, polynomial(step, higher), line.low)
