"""Atomics whose old values go unused, which each thread gathers by itself."""

import numpy as np
import pytest

import cubelet as cb
from cubelet.core.target import find_target

UFUNCS = {
    "add": np.add,
    "sub": np.subtract,
    "min": np.minimum,
    "max": np.maximum,
    "fmin": np.fmin,
    "fmax": np.fmax,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
CASES = [
    *((kind, np.float32) for kind in ("add", "min", "max", "fmax")),
    *((kind, np.float64) for kind in ("sub", "max", "fmin")),
    *((kind, np.uint8) for kind in ("sub", "min", "and", "xor")),
    *((kind, np.int64) for kind in ("add", "max", "or")),
]


@cb.kernel
def update(atomic, bins, where, values):
    if (i := cb.ABSOLUTE_POS) < len(where):
        atomic(bins, where[i], values[i])


@pytest.mark.parametrize(("kind", "dtype"), CASES)
@pytest.mark.parametrize("cpu", ["host", "x86-64-v2"])
def test_results(kind, dtype, cpu):
    if not find_target(cpu).runs_here:
        pytest.skip(f"this machine is no {cpu}")
    rng, kernel = np.random.default_rng(0), cb.kernel(update.function, cpu=cpu)
    for length in (3, 700, 2048, 2049, 20_000):
        where = rng.integers(0, length - 1, 30_000)
        values, bins = (rng.integers(-100, 100, n).astype(dtype) for n in (len(where), length))
        if bins.dtype.kind == "f":
            values[7], bins[0], bins[-1] = np.nan, np.nan, -0.0
        expected = bins.copy()
        with np.errstate(invalid="ignore"):
            UFUNCS[kind].at(expected, where, values)
        kernel[118, 256](getattr(cb, f"atomic_{kind}"), bins, where, values)
        np.testing.assert_array_equal(bins, expected)
        assert np.signbit(bins[-1]) == np.signbit(expected[-1])


def test_cubes_before_a_fault_have_counted():
    where, bins = np.zeros(1 << 16, np.int64), np.zeros(4, np.int64)
    where[-256:] = 4
    with pytest.raises(IndexError):
        update[256, 256](cb.atomic_add, bins, where, np.ones_like(where))
    assert bins.tolist() == [255 * 256, 0, 0, 0]


@cb.kernel
def count_and_look(bins, view, seen):
    cb.atomic_add(bins, 2, 1)
    cb.sync_units()
    seen[cb.UNIT_POS] = view[1]


@pytest.mark.parametrize("step", [2, -1])
def test_another_argument_sees_the_updates(step):
    bins, seen = np.zeros(4, np.int32), np.zeros(64, np.int32)
    count_and_look[1, 64](bins, bins[::step], seen)
    assert (seen == 64).all()
