"""Reductions, generators, ranges and named tuples mean what they mean in Python."""

import math
import sys
from typing import NamedTuple

import numpy as np
import pytest
from kernel_frontend.oracle import check_against_python, launch_each

import cubelet as cb

BYTES = np.array([200, 0, 100, 3, 255, 9, 77, 1, 130], np.uint8)
FLOATS = np.array([0.1, -2.5, 3.3, 1e-3, 7.0, np.nan, 0.7, 4.1, -8.0], np.float32)


@pytest.mark.parametrize("x", [BYTES, FLOATS], ids=["bytes", "floats"])
def test_reductions_whose_length_is_known_only_at_run_time(x):
    def reduce(i, x, out):
        out[i, :4] = sum(x[:i]), math.prod(x[:i], start=2), min(x[i:]), max(x[: i + 1])
        out[i, 4:6] = any(x[1:i]), all(x[2:i])
        out[i, 6] = sum(v > 3 for v in x[:i]) + max(k % 4 for k in range(i + 1))
        out[i, 7] = sum(sum(abs(x[k]) for k in range(j)) for j in range(i))

    check_against_python(reduce, len(x), x, np.zeros((len(x), 8)))


def test_the_least_of_nothing_raises():
    def least(i, x):
        x[i] = min(x[:i])

    with pytest.raises(ValueError, match=r"min\(\) or max\(\) of nothing"):
        launch_each(least, 1, np.ones(2))


def test_any_and_all_stop_at_the_decisive_element():
    def search(i, x, out):
        out[i, 0] = any(x[i + k] > 99 for k in range(3))
        out[i, 1] = all(x[k] != 130 for k in range(i, 2 * len(x)))

    check_against_python(search, len(BYTES), BYTES, np.zeros((len(BYTES), 2), bool))


def test_a_range_of_single_steps_may_have_any_bounds():
    def count(i, out, least):
        for k in range(least, sys.maxsize):
            if k > least + i:
                break
            out[i] += 1

    check_against_python(count, 5, np.zeros(5, np.int64), -(2**63))


@pytest.mark.parametrize(
    ("bounds", "error"),
    [
        ((0, 5, 0), ValueError),
        ((2**63 - 10, 2**63 - 1, 7), OverflowError),
        ((5, 9, 2**63 - 1), OverflowError),
        ((-5, -9, -(2**63)), OverflowError),
    ],
)
def test_a_range_whose_counter_would_never_arrive_raises(bounds, error):
    def count(i, out, bounds):
        for _ in range(*bounds):
            out[i] += 1
            assert out[i] < 10

    with pytest.raises(error, match="range"):
        launch_each(count, 1, np.zeros(1), bounds)


def test_a_negative_power_of_a_python_integer_is_never_taken_for_zero():
    def powers(i, out, base, first):
        out[i] = base ** (first + i)

    for base, first in ((-1, -3), (3, 0)):
        check_against_python(powers, 5, np.zeros(5), base, first)
    with pytest.raises(ValueError, match="no negative powers, such as -2"):
        launch_each(powers, 5, np.zeros(5), 2, -2)


class Point(NamedTuple):
    x: float
    y: float

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        return Point(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    def __neg__(self):
        return self._replace(x=-self.x, y=-self.y)

    def __lt__(self, other):
        return self.y < other.y

    @property
    def side(self):
        return 1 if self.x else -1


def test_a_named_tuple_has_its_operators_and_properties():
    def move(i, x, out):
        p = Point(float(x[i]), 1.0)
        for k in range(i):
            p += -p * 0.5 + k * Point(2.0, 4.0)
        out[i] = *(p * 2), Point(x[i], 0).side, p < Point(0.0, 9.0)

    check_against_python(move, len(BYTES), BYTES, np.zeros((len(BYTES), 4)))


def test_a_class_is_not_a_kernel():
    with pytest.raises(cb.Error, match="a kernel is made of a function"):
        cb.kernel(int)
