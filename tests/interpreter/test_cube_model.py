"""The meaning of barriers, locks and subcubes, which interpreted and compiled kernels share."""

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb


def acquire(lock):
    while cb.atomic_compare_and_swap(lock, 0, 0, 1) != 0:
        pass


def test_a_subcube_meets_again_after_a_spin_lock(kernel):
    def count(lock, total, sums):
        for round in range(2):
            acquire(lock)
            total[0] += 1
            cb.atomic_swap(lock, 0, 0)
            sums[cb.ABSOLUTE_POS, round] = cb.subcube_sum(1)

    total, sums = np.zeros(1, np.int32), np.zeros((20, 2), np.int64)
    kernel(count, subcube_dim=4)[2, 10](np.zeros(1, np.int32), total, sums)
    assert total[0] == 40
    assert sums.T.tolist() == [([4] * 8 + [2] * 2) * 2] * 2


def test_a_subcube_waits_for_its_leader_to_get_a_lock(kernel):
    def count(lock, totals):
        if cb.LANE_POS == 0:
            acquire(lock)
        cb.sync_subcube()
        old = totals[cb.LANE_POS]
        totals[cb.LANE_POS] = old + cb.subcube_sum(1)
        cb.sync_subcube()
        if cb.LANE_POS == 0:
            cb.atomic_swap(lock, 0, 0)

    totals = np.zeros(4, np.int64)
    kernel(count, subcube_dim=4)[2, 12](np.zeros(1, np.int32), totals)
    assert totals.tolist() == [24] * 4


def test_a_subcube_op_under_a_lock_does_not_wait_for_those_that_want_it(kernel):
    def count(lock, total):
        acquire(lock)
        total[0] += cb.subcube_sum(1)
        cb.atomic_swap(lock, 0, 0)

    total = np.zeros(1, np.int64)
    kernel(count)[1, 3](np.zeros(1, np.int32), total)
    assert total[0] == 3


def test_the_identity_of_a_float_type_without_infinities_is_finite(kernel):
    def least(x):
        x[cb.UNIT_POS] = cb.subcube_min(x[cb.UNIT_POS])

    x = np.array([3, 2, 448], ml_dtypes.float8_e4m3fn)
    kernel(least)[1, 3](x)
    assert x.tolist() == [2, 2, 2]


def test_a_position_converts_to_a_float(kernel):
    def ramp(x):
        x[cb.UNIT_POS] = np.float32(cb.UNIT_POS // 3 - 4)

    x = np.zeros(256, np.float32)
    kernel(ramp)[1, 256](x)
    assert np.array_equal(x, np.arange(256) // 3 - 4)


def test_no_barrier_waits_for_units_that_have_ended(kernel):
    def rotate(x):
        part, t = cb.shared_memory(8, np.int64), cb.UNIT_POS
        if t >= len(x):
            return
        part[t] = x[t]
        cb.sync_units()
        x[t] = part[(t + 1) % len(x)]

    x = np.arange(5)
    kernel(rotate)[1, 8](x)
    assert x.tolist() == [1, 2, 3, 4, 0]


def test_units_that_wait_in_different_rounds_keep_their_own_values(kernel):
    def stagger(x):
        part, t = cb.shared_memory(3, np.int64), cb.UNIT_POS
        for round in range(3):
            tens = 10 * round
            if round == t:
                part[t] = round + 1
                cb.sync_units()
                x[t] = tens + part[2 - t]

    x = np.zeros(3, np.int64)
    kernel(stagger)[1, 3](x)
    assert x.tolist() == [3, 12, 21]


def test_cubes_may_pass_different_barriers_but_units_may_not(kernel):
    def part_ways(limit):
        if limit > cb.ABSOLUTE_POS:
            cb.sync_units()
        else:
            cb.sync_units()

    launch, first = kernel(part_ways)[3, 4], part_ways.__code__.co_firstlineno
    launch(4)
    with pytest.raises(cb.KernelError) as caught:
        launch(6)
    assert caught.value.location.line == first + 2
    assert caught.value.message == (
        f"divergent barriers: this unit waits here, and others at line {first + 4}, "
        "in cube (1, 0, 0), unit (0, 0, 0)"
    )


def test_the_lowest_failing_cube_is_reported_though_it_fails_last(kernel):
    def read_twice(x, y):
        y[cb.CUBE_POS] = x[cb.CUBE_POS]
        y[cb.CUBE_POS] += x[1:][cb.CUBE_POS * cb.UNIT_POS]

    with pytest.raises(IndexError) as caught:
        kernel(read_twice)[4, 3](np.zeros(3), np.zeros(4))
    assert caught.value.message == (
        "index 2 is out of bounds for a slice of 'x' with extent 2, "
        "in cube (1, 0, 0), unit (2, 0, 0)"
    )


def test_a_cube_may_wait_for_an_earlier_one(kernel):
    def relay(flags, sums):
        cube = cb.CUBE_POS
        if cb.UNIT_POS == 0 and cube > 0:
            while cb.atomic_load(flags, cube - 1) == 0:
                pass
        cb.sync_units()
        if cb.UNIT_POS == 1:
            sums[cube + 1] = sums[cube] + cube
        cb.sync_units()
        cb.atomic_swap(flags, cube, 1)

    sums = np.zeros(6, np.int64)
    kernel(relay)[5, 2](np.zeros(5, np.int32), sums)
    assert sums.tolist() == [0, 0, 1, 3, 6, 10]


def test_only_units_in_the_same_round_and_branch_take_part(kernel):
    def count(out):
        t = cb.UNIT_POS
        for round in range(t % 3 + 1):
            if t == 3:
                continue
            out[t, round] = cb.subcube_sum(t)
        out[t, 3] = cb.subcube_sum(t)

    out = np.zeros((7, 4), np.int64)
    kernel(count, subcube_dim=5)[1, 7](out)
    assert out.T.tolist() == [
        [7, 7, 7, 0, 7, 11, 11],
        [0, 7, 7, 0, 7, 5, 0],
        [0, 0, 2, 0, 0, 5, 0],
        [10, 10, 10, 10, 10, 11, 11],
    ]


def test_each_unit_gets_its_own_ticket(kernel):
    def draw(counters, tickets):
        tickets[cb.ABSOLUTE_POS] = cb.atomic_add(counters, cb.UNIT_POS % 2, 1)

    counters, tickets = np.zeros(2, np.int32), np.zeros(60, np.int32)
    kernel(draw)[3, 20](counters, tickets)
    assert counters.tolist() == [30, 30]
    assert sorted(tickets[::2]) == sorted(tickets[1::2]) == list(range(30))


def test_a_large_grid_runs_in_several_batches(kernel):
    def number(out):
        part = cb.shared_memory(100, np.int64)
        part[cb.UNIT_POS] = cb.ABSOLUTE_POS
        cb.sync_units()
        out[cb.ABSOLUTE_POS] = part[99 - cb.UNIT_POS]

    out = np.zeros(10_000, np.int64)
    kernel(number)[100, 100](out[::-1])
    assert np.array_equal(out[::-1], np.arange(10_000).reshape(100, 100)[:, ::-1].ravel())
