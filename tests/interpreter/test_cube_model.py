"""The meaning of barriers, locks and subcubes, which interpreted and compiled kernels share."""

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb


@pytest.fixture(params=[True, False], ids=["interpreted", "compiled"])
def kernel(request):
    return lambda function, **options: cb.kernel(function, interpret=request.param, **options)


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
