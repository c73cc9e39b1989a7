"""Logarithms. With x = 2**n * (1 + f) and s = f / (2 + f), log(1 + f) is a short series in s."""

import math

from cubelet.core.dtypes import F32, F64
from cubelet.lowering.scalar.coefficients import (
    LN_2_PARTS,
    LOG,
    LOG2_E,
    LOG10_E,
    POW_LOG,
    TWO_THIRDS,
)
from cubelet.lowering.scalar.floats import normalize
from cubelet.lowering.scalar.pairs import Pair, exact_product, exact_sum, ordered_sum
from cubelet.lowering.scalar.values import (
    Value,
    Values,
    apply,
    mul_add,
    patch_all,
    polynomial,
    shared,
    where,
)
from cubelet.lowering.scalar.wide_integers import small_to_float


def is_unusual(x: Value) -> Value:
    """Whether x is anything but positive, normal and finite. Infinity and NaN wrap around."""
    step = 1 << x.format.fraction_bits
    return x.bits + step < 2 * step


def _decompose_normal(x: Value) -> tuple[Value, Value]:
    start, shift = x.like(math.sqrt(0.5)).bits, x.format.fraction_bits
    offset = x.bits - start
    fraction = ((offset & (1 << shift) - 1) + start).view(x.dtype) - 1
    if x.dtype is F32:
        return (offset >> shift).to(F32), fraction
    # Before AVX-512, x86 has neither that shift nor that cast for 64 bits.
    biased = (offset + (x.format.bias << shift)).unsigned >> shift
    return small_to_float(biased) - x.format.bias, fraction


def decompose(x: Value) -> Values:
    """n and f, with 1 + f between the square roots of 1/2 and 2.

    Where log(x) is not finite, n is log(x), and f is some number in its range.
    """

    def unusual() -> Values:
        normal, offset = normalize(x)
        n, fraction = _decompose_normal(normal)
        n = where(x < math.inf, n + offset, x)
        return where(x > 0, n, where(x.eq(0), -math.inf, x.like(math.nan))), fraction

    return patch_all(is_unusual(x), _decompose_normal(x), unusual)


@shared
def log(x: Value) -> Value:
    n, f = decompose(x)
    s = f / (2 + f)
    z = s * s
    of_fraction = mul_add(s, mul_add(z, polynomial(z, LOG[x.dtype]), -f), f)  # 2 s = f - s f
    if x.has_fma:
        return mul_add(n, math.log(2), of_fraction)
    high, low = LN_2_PARTS[x.dtype]
    return n * high + (n * low + of_fraction)


def _add_octaves(logarithm: Pair, n: Value) -> Pair:
    """`logarithm + n * log(2)`, where the logarithm is that of a fraction."""
    high, low = LN_2_PARTS[n.dtype]
    total = ordered_sum(n * high, logarithm.high)
    return Pair(total.high, total.low + mul_add(n, low, logarithm.low))


def _precise_log(n: Value, f: Value) -> Pair:
    """The first two terms of f - f**2 / 2 + ... are kept exactly."""
    s = f / (2 + f)
    z = s * s
    half_square = exact_product(f * 0.5, f)
    head = ordered_sum(f, -half_square.high)
    series = mul_add(z, polynomial(z, LOG[f.dtype]), half_square.high)
    return _add_octaves(Pair(head.high, mul_add(s, series, head.low - half_square.low)), n)


def extended_log(n: Value, f: Value) -> Pair:
    """The logarithm of a decomposed f64, to some 64 bits."""
    s = Pair(f, f.like(0)) / ordered_sum(2, f)
    square = s * s
    two_thirds = Pair.constant(TWO_THIRDS, f)
    factor = ordered_sum(two_thirds.high, square.high * polynomial(square.high, POW_LOG[F64]))
    series = square * s * Pair(factor.high, factor.low + two_thirds.low)
    head = ordered_sum(2 * s.high, series.high)
    logarithm = _add_octaves(Pair(head.high, mul_add(2, s.low, head.low + series.low)), n)
    return ordered_sum(logarithm.high, logarithm.low)


def log_of_pair(x: Pair, octaves: Value | None = None) -> Value:
    """log(x * 2**octaves). If `x.high` is not positive and finite, `x.low` is ignored."""
    n, f = decompose(x.high)
    total = _precise_log(n if octaves is None else n + octaves, f)
    return where(apply("is_finite", n), total.high + (total.low + x.low / x.high), n)


def _log_times(x: Value, factor: tuple[float, float]) -> Value:
    """So nearly correctly rounded that a power of the base gives a whole number."""
    n, f = decompose(x)
    total = _precise_log(n, f)
    product = ordered_sum(total.high, total.low) * Pair.constant(factor, x)
    return where(apply("is_finite", n), product.rounded(), n)


@shared
def log2(x: Value) -> Value:
    return _log_times(x, LOG2_E)


@shared
def log10(x: Value) -> Value:
    return _log_times(x, LOG10_E)


@shared
def log1p(x: Value) -> Value:
    return where(x.eq(0), x, log_of_pair(exact_sum(x, 1)))
