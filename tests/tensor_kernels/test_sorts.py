"""Sorts by the network and by digits, and the positions of nonzero elements."""

import numpy as np
import pytest

import cubelet as cb


def hard_values(dtype, size):
    rng = np.random.default_rng(size)
    if np.dtype(dtype).kind == "f":
        special = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1e-45, 1.0]
        values = np.where(rng.random(size) < 0.2, rng.choice(special, size), rng.normal(size=size))
        return values.astype(dtype)
    return rng.integers(2**64, size=size, dtype=np.uint64).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.uint64])
def test_rows_of_every_length(program, dtype):
    def body(b, x):
        return b.apply("sort", x, axis=1), b.apply("argsort", x, axis=1)

    f = program(body, (np.zeros((9, 50), dtype), ("m", "n")))
    for shape in [(9, 0), (3, 1), (11, 2), (9, 37), (1, 128), (2, 129), (5, 1000), (2, 20_001)]:
        x = hard_values(dtype, np.prod(shape)).reshape(shape)
        values, positions = f(x)
        np.testing.assert_array_equal(values, np.sort(x), strict=True)
        np.testing.assert_array_equal(positions, np.argsort(x, kind="stable"))


def test_keys_that_differ_only_in_their_low_word(program):
    def body(b, x):
        return b.apply("sort", x, axis=0), b.apply("argsort", x, axis=0, descending=True)

    rng = np.random.default_rng(0)
    f = program(body, np.zeros(10_000, np.int64))
    for high in (1, 3, 5000):
        x = (rng.integers(high, size=10_000) << 45) + rng.integers(500, size=10_000)
        x[:2] = -(2**63), 2**63 - 1
        f.check(x)
    f.check(np.zeros(10_000, np.int64))


def test_a_row_larger_than_shared_memory():
    x = np.arange(3_000_000, dtype=np.float64)[::-1].copy()
    np.testing.assert_array_equal(cb.jit(lambda x: np.sort(x))(x), x[::-1])


def test_nonzero_at_any_density():
    rng, nonzero = np.random.default_rng(0), cb.jit(lambda x: np.flatnonzero(x))
    for size, share in [(1000, 0.5), (1001, 0.01), (64, 1), (95, 0), (31, 0.9)]:
        mask = rng.random(size) < share
        np.testing.assert_array_equal(nonzero(mask), np.flatnonzero(mask))
