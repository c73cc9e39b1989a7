"""LLVM narrows a choice between a widened float and zero, and may then pick the other zero."""

import numpy as np
import pytest

import cubelet as cb


@cb.kernel
def choose(x, out, wide: cb.Comptime):
    i = cb.UNIT_POS
    y, zero = wide(x[i]), wide(0)
    out[0, i] = zero if zero < y else y
    out[1, i] = zero if zero > y else y
    out[2, i] = np.fmin(zero, y)
    out[3, i] = np.fmax(zero, y)


@pytest.mark.parametrize(("narrow", "wide"), [(np.float16, np.float32), (np.float32, np.float64)])
@pytest.mark.parametrize("units", [1, 3, 32])
def test_of_two_zeros_the_chosen_one_comes_back(narrow, wide, units):
    out = np.ones((4, units), narrow)
    choose[1, units](np.full(units, -0.0, narrow), out, wide)
    assert not out.any() and np.signbit(out).all()
