"""Reductions in each of their forms: along lanes, across them, by column tiles and in parts."""

import numpy as np
import pytest


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((1 << 20,), (0,)), ((8, 1 << 17), (1,)), ((1 << 18, 3), (0,)), ((1 << 12, 300), (0,))],
)
def test_sums_are_as_accurate_as_pairwise_ones_on_every_axis(program, dtype, shape, axes):
    x = np.full(shape, 0.1, dtype)
    exact = np.longdouble(dtype(0.1)) * shape[axes[0]]
    total = program(lambda b, x: b.reduce("add", x, axes), x)()
    assert np.abs(total / exact - 1).max() <= 2 * np.finfo(dtype).eps


def test_infinities_survive_the_compensation(program):
    x = np.ones((4, 2000), np.float32)
    x[0, 5], x[1, 1999], x[2, :2], x[3, :] = np.inf, np.nan, (np.inf, -np.inf), 3e38
    total = program(lambda b, x: b.reduce("add", x, [1]), x)()
    np.testing.assert_array_equal(total, [np.inf, np.nan, np.nan, np.inf])


@pytest.mark.parametrize("axis", [0, 1])
def test_nan_and_ties_at_every_position(program, normal, axis):
    def body(b, x):
        extremes = [b.reduce(kind, x, [axis]) for kind in ("max", "fmin")]
        return *extremes, *(b.apply("arg_reduce", x, kind=k, axis=axis) for k in ("min", "max"))

    f = program(body, (normal(300, 300), ("m", "n")))
    for size in (1, 7, 33, 70):
        ties = np.round(normal(size, size))
        f.check(ties).check(np.where(np.eye(size, dtype=bool), np.nan, ties).astype(np.float32))
    f.check(np.full((3, 40), np.nan, np.float32)).check(np.full((40, 3), -np.inf, np.float32))
    f.check(normal(0, 3)).check(normal(3, 0))


@pytest.mark.parametrize(
    ("kind", "dtype", "axes"),
    [
        ("add", np.int8, (0, 2)),
        ("xor", np.uint16, (1,)),
        ("mul", np.int64, (0, 1, 2)),
        ("and", bool, (2,)),
    ],
)
def test_integers_over_any_axes(program, normal, kind, dtype, axes):
    x = (normal(40, 70, 60) * 50).astype(np.int64).astype(dtype)
    program(lambda b, x: b.reduce(kind, x, axes), x).check()


def test_a_sum_of_everything_serves_every_size(program, normal):
    f = program(
        lambda b, x: b.reduce("add", b.compute("abs", x), (0, 1)), (normal(3, 4), ("m", "n"))
    )
    for shape in [(0, 5), (5, 0), (1, 1), (70_000, 3), (2, 70_001)]:
        f.check(normal(*shape))
