"""Derive the polynomials and constants of the math functions.

    python scripts/fit_coefficients.py coefficients > lowering/scalar/coefficients.py
    python scripts/fit_coefficients.py lgamma_zeros > lowering/scalar/lgamma_zeros.py

Each polynomial minimises the worst relative error of the function that uses it, by Lawson's
reweighted least squares. Coefficients are rounded one at a time, lowest first, and the rest are
fitted again, so that they make up for the rounding.
"""

import sys
import textwrap
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from mpmath import asin, atan, atanh, cos, erf, erfc, exp, expm1, log, mp, mpf, pi, sin, sqrt, tanh

mp.dps = 60
POINTS = 300


class Fit(NamedTuple):
    name: str
    meaning: str
    function: Callable
    """What the polynomial should be."""
    weight: Callable
    """The relative error of the whole for a unit error of the polynomial."""
    cases: dict[str, tuple[float, float, int]]
    """For each type of coefficient: the interval, and how many coefficients."""


def both(low, high, f32: int, f64: int):
    return {"F32": (low, high, f32), "F64": (low, high, f64)}


def odd(name: str, function: Callable, limit: float, cases: dict[str, int], label: str = "") -> Fit:
    """A function that is x + x**3 P(x**2) for |x| up to `limit`."""
    return Fit(
        name,
        f"{label or name.lower()}(x) = x + x**3 P(x**2), for |x| <= {limit}",
        lambda z: (function(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z * sqrt(z) / function(sqrt(z)),
        {dtype: (0, limit**2, count) for dtype, count in cases.items()},
    )


def scaled_erfc(t):
    x = 3 * (1 + t) / (1 - t)
    return (1 + 2 * x) * exp(x * x) * erfc(x)


STIRLING_OFFSET = (log(2 * pi) - 1) / 2


def stirling_rest(x):
    return mp.loggamma(x) - (x - 0.5) * (log(x) - 1) - STIRLING_OFFSET


def atanh_ratio(z):
    return atanh(sqrt(z)) / sqrt(z)


S_SQUARED = 0.02944  # s = (m - 1) / (m + 1), for m between the square roots of 1/2 and 2.
FITS = [
    Fit(
        "EXP", "exp(x) = 1 + x + x**2 P(x), for |x| <= log(2) / 2",
        lambda x: (expm1(x) - x) / x**2, lambda x: x**2 / exp(x), both(-0.347, 0.347, 5, 10),
    ),
    Fit(
        "EXPM1", "expm1(x) = x + x**2 P(x), for |x| <= log(2) / 2",
        lambda x: (expm1(x) - x) / x**2, lambda x: x**2 / expm1(x), both(-0.347, 0.347, 6, 11),
    ),
    Fit(
        "EXP2", "2**x = 1 + x P(x), for |x| <= 1/2",
        lambda x: (2**x - 1) / x, lambda x: x / 2**x, both(-0.5, 0.5, 6, 11),
    ),
    Fit(
        "LOG", "log((1 + s) / (1 - s)) = 2 s + s**3 P(s**2), for |s| <= 0.1716",
        lambda z: 2 * (atanh_ratio(z) - 1) / z, lambda z: z / 2, both(0, S_SQUARED, 3, 7),
    ),
    Fit(
        "POW_LOG", "log((1 + s) / (1 - s)) = 2 s + 2 s**3 / 3 + s**5 P(s**2), likewise",
        lambda z: 2 * (atanh_ratio(z) - 1 - z / 3) / z**2, lambda z: z**2 / 2,
        {"F64": (0, S_SQUARED, 7)},
    ),
    Fit(
        "SHORT_LOG2", "log2((1 + s) / (1 - s)) = s P(s**2), likewise, well enough for an f32 power",
        lambda z: 2 * atanh_ratio(z) / log(2), lambda z: log(2) / 2, {"F64": (0, S_SQUARED, 5)},
    ),
    Fit(
        "SHORT_EXP2", "2**x = 1 + x P(x), for |x| <= 1/2, well enough for an f32 power",
        lambda x: (2**x - 1) / x, lambda x: x / 2**x, {"F64": (-0.5, 0.5, 6)},
    ),
    odd("SIN", sin, 0.786, {"F32": 3, "F64": 6}),
    odd("WIDE_SIN", sin, 1.59, {"F32": 5}, "sin"),
    Fit(
        "COS", "cos(x) = 1 - x**2 / 2 + x**4 P(x**2), for |x| <= 0.786",
        lambda z: (cos(sqrt(z)) - 1 + z / 2) / z**2, lambda z: z**2 / cos(sqrt(z)),
        both(0, 0.786**2, 3, 6),
    ),
    odd("ASIN", asin, 0.5, {"F32": 5, "F64": 12}),
    odd("ATAN", atan, 1, {"F32": 9, "F64": 20}),
    odd("TANH", tanh, 0.174, {"F32": 3, "F64": 6}),
    odd("SINH", mp.sinh, 1, {"F32": 4, "F64": 7}),
    Fit(
        "ERF", "erf(x) = x + x P(x**2), for |x| <= 1",
        lambda z: erf(sqrt(z)) / sqrt(z) - 1, lambda z: sqrt(z) / erf(sqrt(z)), both(0, 1, 7, 12),
    ),
    Fit(
        "ERF_TAIL", "erf(1 + x) = 1 - P(x)**4, for x from 0 to where that rounds to 1",
        lambda x: erfc(1 + x) ** 0.25, lambda x: 4 * erfc(1 + x) ** 0.75 + 1e-11,
        {"F32": (0, 3, 9), "F64": (0, 5, 21)},
    ),
    Fit(
        "ERFC", "erfc(x) = (1 + P((x - 3) / (x + 3))) exp(-x**2) / (1 + 2 x), for x >= 1/2",
        lambda t: scaled_erfc(t) - 1, lambda t: 1 / scaled_erfc(t),
        {"F32": (-0.715, 0.55, 10), "F64": (-0.715, 0.805, 22)},
    ),
    Fit(
        "STIRLING",
        "lgamma(x) = (x - 1/2) (log(x) - 1) + STIRLING_OFFSET + P(1 / x**2) / x, for x >= 12",
        lambda z: stirling_rest(1 / sqrt(z)) / sqrt(z), sqrt, {"F64": (0, 1 / 144, 6)},
    ),
]  # fmt: skip


def minimax(basis: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    emphasis = np.ones(len(wanted))
    for _ in range(40):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis * root[:, None], wanted * root)[0]
        error = np.abs(basis @ solution - wanted)
        emphasis *= error / error.max() + 1e-3
    return solution


def chebyshev_polynomials(low, high, count: int) -> list[np.ndarray]:
    """The coefficients of the first Chebyshev polynomials over an interval."""
    line = np.array([-mpf(high) - low, 2]) / (mpf(high) - low)
    found = [np.array([mpf(1)]), line]
    while len(found) < count:
        found.append(2 * np.convolve(found[-1], line) - np.append(found[-2], [0, 0]))
    return found


def fit_polynomial(fit: Fit, dtype: str) -> tuple[list[np.floating], float]:
    """The coefficients, lowest first, and the worst relative error."""
    low, high, count = fit.cases[dtype]
    nodes = np.cos(np.pi * (np.arange(POINTS) + 0.5) / POINTS)
    points = np.array([(mpf(high) + low + (mpf(high) - low) * node) / 2 for node in nodes])
    wanted = np.array([fit.function(x) for x in points])
    weights = np.array([abs(float(fit.weight(x))) for x in points])
    chebyshev = chebyshev_polynomials(low, high, count)
    coefficients = np.array([mpf(0)] * count)
    rounded = {"F32": np.float32, "F64": np.float64}[dtype]

    def errors() -> np.ndarray:
        return (wanted - np.polynomial.polynomial.polyval(points, coefficients)).astype(float)

    # Each round corrects the last, so f64 is enough to solve for more precision than it has.
    for first in [0, *range(count)]:
        basis = np.polynomial.chebyshev.chebvander(nodes, count - first - 1)
        basis *= (weights * points.astype(float) ** first)[:, None]
        for amount, term in zip(minimax(basis, errors() * weights), chebyshev, strict=False):
            coefficients[first : first + len(term)] += term * mpf(amount)
        coefficients[first] = mpf(float(rounded(float(coefficients[first]))))
    return [rounded(float(c)) for c in coefficients], np.abs(errors() * weights).max()


def parts(number, *lengths: int, nearest: bool = True) -> tuple[float, ...]:
    """Floats of these many bits that add up to nearly `number`."""
    found = []
    for bits in lengths:
        step = mpf(2) ** (mp.frexp(number)[1] - bits)
        found.append(step * (mp.nint if nearest else mp.floor)(number / step))
        number -= found[-1]
    return tuple(map(float, found))


def print_wrapped(numbers, indent: int) -> None:
    text = ", ".join(map(str, numbers)) + ","
    print(textwrap.indent(textwrap.fill(text, 100 - indent, break_on_hyphens=False), " " * indent))


def print_coefficients() -> None:
    print('"""Polynomials and constants, as `scripts/fit_coefficients.py` writes them.\n')
    print('Coefficients come lowest first. Errors are relative, and leave out rounding.\n"""\n')
    print("from cubelet.core.dtypes import F32, F64\n\n# fmt: off")
    for fit in FITS:
        print(f"# {fit.meaning}\n{fit.name} = {{")
        for dtype in fit.cases:
            coefficients, error = fit_polynomial(fit, dtype)
            print(f"    {dtype}: (  # error {error:.1e}")
            print_wrapped(coefficients, 8)
            print("    ),")
        print("}")
    print("\n# Sums of two f64.")
    constants = {"LN_10": log(10), "LOG2_E": 1 / log(2), "LOG10_E": 1 / log(10), "HALF_PI": pi / 2}
    constants |= {
        "INVERSE_PI": 1 / pi,
        "TWO_THIRDS": mpf(2) / 3,
        "STIRLING_OFFSET": STIRLING_OFFSET,
    }
    for name, number in constants.items():
        print(f"{name} = {parts(number, 53, 53)}")
    print("\n# Sums whose leading terms are short, so that their products with a count are exact.")
    print("LN_2_PARTS = {")
    print(f"    F32: {parts(log(2), 16, 24, nearest=False)},")
    print(f"    F64: {parts(log(2), 42, 53, nearest=False)},\n}}")
    print("HALF_PI_PARTS = (")
    print_wrapped(parts(pi / 2, 33, 33, 33, 53), 4)
    print(f")\n\n# A sum of three f32.\nPI_PARTS = {parts(+pi, 24, 24, 24)}")
    print("\n# The binary digits of 2 / pi, 64 at a time. The point follows the first word.")
    with mp.workprec(1400):
        digits = int(2 / pi * 2 ** (64 * 19))
    print("TWO_OVER_PI_WORDS = (")
    print_wrapped((f"0x{digits >> 64 * word & 2**64 - 1:016X}" for word in range(19, -1, -1)), 4)
    print(")\n# fmt: on")


def lgamma(x):
    return log(abs(mp.gamma(x)))


def negative_zero(half_units: int):
    """The zero of lgamma between a pole and the middle of its unit, by bisection."""
    pole, middle = -mpf((half_units + 1) // 2), -mpf(half_units // 2) - 0.5
    for _ in range(100):
        guess = (pole + middle) / 2
        pole, middle = (guess, middle) if lgamma(guess) > 0 else (pole, guess)
    return pole


def print_lgamma_zeros() -> None:
    print(
        '"""Taylor series of lgamma at its zeros, as `scripts/fit_coefficients.py` writes them.\n'
    )
    print("A row has the f64 nearest to a zero, lgamma there, the slope as a sum of two, and the")
    print('higher terms. No f64 comes near to the zeros below these.\n"""\n')
    print("# fmt: off\nTAYLOR_SERIES = (")
    for zero in (1, 2, *map(negative_zero, range(4, 33))):
        centre = mpf(float(zero))
        slope, *higher = (mp.polygamma(k, centre) / mp.factorial(k + 1) for k in range(11))
        print("    (")
        print_wrapped(map(float, (centre, lgamma(centre), *parts(slope, 53, 53), *higher)), 8)
        print("    ),")
    print(")\n# fmt: on")


if __name__ == "__main__":
    {"coefficients": print_coefficients, "lgamma_zeros": print_lgamma_zeros}[sys.argv[1]]()
