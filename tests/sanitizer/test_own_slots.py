"""Checks are left out where each unit indexes by its own position, and nowhere else."""

import numpy as np
import pytest

import cubelet as cb
from cubelet import cuda


def one_axis_of_two(x, y):
    cb.shared_memory(4, np.int32)[cb.UNIT_POS_X] = cb.UNIT_POS_Y


def axes_swapped(x, y):
    tile = cb.shared_memory((4, 4), np.int32)
    tile[cb.UNIT_POS_X, cb.UNIT_POS_Y] = cb.UNIT_POS
    tile[cb.UNIT_POS_Y, cb.UNIT_POS_X] = -1


def through_a_view(x, y):
    cb.shared_memory(8, np.int32)[1 - cb.UNIT_POS % 2 :][cb.UNIT_POS] = cb.UNIT_POS


def one_axis_of_the_grid(x, y):
    y[cb.ABSOLUTE_POS_X] = cb.CUBE_POS_Y


def in_each_cube(x, y):
    y[cb.UNIT_POS] = cb.CUBE_POS


def from_a_neighbour(x, y):
    y[cb.ABSOLUTE_POS] = y[cb.ABSOLUTE_POS + 1] + 1


def own(x, y):
    y[cb.ABSOLUTE_POS] = x[cb.ABSOLUTE_POS] + cb.ABSOLUTE_POS


@pytest.mark.parametrize(
    ("function", "count", "dim"),
    [
        (one_axis_of_two, 1, (4, 2)),
        (axes_swapped, 1, (4, 4)),
        (through_a_view, 1, 4),
        (one_axis_of_the_grid, (1, 2), 4),
        (in_each_cube, 2, 4),
        (from_a_neighbour, 4, 1),
    ],
)
def test_positions_that_do_not_tell_units_apart(function, count, dim):
    with pytest.raises(cb.KernelError, match="race on"):
        cb.kernel(function, sanitize=True)[count, dim](np.zeros(8), np.zeros(8))


def test_own_slots_race_only_if_arrays_overlap():
    launch, x = cb.kernel(own, sanitize=True)[2, 4], np.zeros(9)
    assert "shadow" not in launch.ir(x, x.copy(), stage="simd")
    launch(x, x)
    assert x.tolist() == [*range(8), 0]
    for arguments in ((x[1:], x[:-1]), (x, np.lib.stride_tricks.as_strided(x.copy(), (8,), (0,)))):
        with pytest.raises(cb.KernelError, match="race on"):
            launch(*arguments)


def test_a_value_that_all_write_may_be_read_back_at_an_index_that_is_computed_again():
    @cuda.jit(sanitize=True)
    def share(y, n):
        slots = cuda.shared.array(4, np.int32)
        slots[n + 1] = 7
        y[cuda.grid(1)] = slots[n + 1]

    share[1, 8](y := np.zeros(8), np.int32(1))
    assert set(y) == {7}
