"""The references that are not NumPy's own, against Python's exact arithmetic."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scalar.samples import assert_same_bits, operands_for

from cubelet.core.dtypes import F32, F64, I8
from cubelet.core.scalar_ops import SCALAR_OPS


def rounded(exact, dtype):
    info = np.finfo(dtype.numpy)
    exponent = mpmath.frexp(mpmath.fdiv(exact.numerator, exact.denominator, rounding="d"))[1]
    step = Fraction(2) ** (max(exponent - 1, info.minexp) - info.nmant)
    size = round(abs(exact) / step) * step
    return (math.inf if size > float(info.max) else float(size)) * (-1 if exact < 0 else 1)


def exact_mul_add(x, y, z, dtype):
    if not (math.isfinite(x) and math.isfinite(y)) or x == 0 or y == 0:
        return x * y + z
    return rounded(Fraction(x) * Fraction(y) + Fraction(z), dtype) if math.isfinite(z) else z


@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_mul_add_is_rounded_once(dtype):
    x, y, z = operands_for([dtype] * 3, 2000)
    with np.errstate(all="ignore"):
        z[::3] = -(x * y)[::3]
    # A product just short of half a step of z, which a first rounding would turn into a tie.
    step = np.finfo(dtype.numpy).eps
    x[0], y[0], z[0] = 1 + step, (1 - step) * step / 2, 1 + step
    rows = zip(x.tolist(), y.tolist(), z.tolist(), strict=True)
    expected = np.array([exact_mul_add(*row, dtype) for row in rows], dtype.numpy)
    assert_same_bits(SCALAR_OPS["mul_add"].evaluate([x, y, z], dtype), expected, [x, y, z])


@pytest.mark.parametrize(
    ("function", "rounding"),
    [("div", math.trunc), ("floor_div", math.floor), ("ceil_div", math.ceil)],
)
def test_quotients_of_all_pairs_of_bytes(function, rounding):
    x, y = np.indices((256, 256), np.uint8).reshape(2, -1).view(np.int8)
    pairs = zip(x.tolist(), y.tolist(), strict=True)
    expected = [I8.wrap(rounding(a / b)) if b else 0 for a, b in pairs]
    assert SCALAR_OPS[function].evaluate([x, y], I8).tolist() == expected


def test_round_away():
    x = np.array([0.49999999999999994, 0.5, -2.5, 2.0**52 + 1, -math.inf])
    assert SCALAR_OPS["round_away"].evaluate([x], F64).tolist() == [0, 1, -3, 2**52 + 1, -math.inf]
