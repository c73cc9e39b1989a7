"""Reductions in each of their forms: along lanes, across them, by column tiles and in parts."""

import numpy as np
import pytest

import cubelet as cb
from cubelet.core.dtypes import I64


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


def test_a_search_in_parts_finds_the_first_extreme(program):
    f = program(
        lambda b, x: b.apply("arg_reduce", x, kind="max", axis=0), (np.zeros(99_999), ("n",))
    )
    for size in (0, 5, 4096, 4097, 70_001):
        for places in ([], [size - 1], [size // 2, size - 1]) if size else ([],):
            for value in (1, np.nan):
                (x := np.zeros(size))[places] = value
                assert f(x) == min(places, default=0)


@pytest.mark.parametrize("value", [np.True_, np.uint8(255), np.int8(-128), np.uint16(65535)])
def test_narrow_runs_of_a_sum_do_not_overflow(program, value):
    def body(b, x):
        return [b.reduce("add", b.cast(x, I64), [axis]) for axis in (0, 1)]

    columns, rows = program(body, np.full((600, 20_001), value))()
    assert (columns == 600 * int(value)).all()
    assert (rows == 20_001 * int(value)).all()


def test_any_and_all_see_every_position_before_the_answer(program):
    f = program(
        lambda b, x: (b.reduce("or", x, [1]), b.reduce("and", x, [1])), np.zeros((9, 9000), bool)
    )
    x = np.arange(9000) == np.array([-1, 0, 63, 64, 4095, 4096, 8191, 8192, 8999])[:, None]
    f.check(x).check(~x)


def test_any_number_of_threads_gives_the_same_bits(normal):
    function = cb.jit(lambda x: (x.sum(), x.sum(0), x.sum(1), x.var(0), np.cumsum(x, 1)))
    x, threads, results = normal(3000, 301), cb.get_threads(), set()
    try:
        for count in (1, 2, 5):
            cb.set_threads(count)
            results.update(b"".join(y.tobytes() for y in function(x)) for _ in range(3))
    finally:
        cb.set_threads(threads)
    assert len(results) == 1
