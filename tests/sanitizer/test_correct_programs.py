"""Programs that look like races, but are none, raise no alarm and give their results."""

import numpy as np
import pytest

import cubelet as cb


def run(function, grid, *arguments, **options):
    cb.kernel(function, sanitize=True, **options)[grid](*arguments)


def test_units_may_write_the_same_value():
    def flag(x, found, out):
        seen = cb.shared_memory(1, np.float32)
        seen[0] = np.nan
        out[cb.ABSOLUTE_POS] = seen[0]
        for _ in range(len(found) + 1):
            if x[cb.ABSOLUTE_POS] > 2:
                found[0] = 1

    found, out = np.zeros(1, np.int32), np.zeros(300, np.float32)
    run(flag, (3, 100), np.arange(300) % 7, found, out)
    assert found[0] == 1 and np.isnan(out).all()


def test_each_launch_starts_afresh():
    def rotate(x, by):
        x[(cb.ABSOLUTE_POS + by) % len(x)] += 1

    kernel, x = cb.kernel(rotate, sanitize=True), np.zeros(8, np.int32)
    for by in range(3):
        kernel[2, 4](x, by)
    assert x.tolist() == [3] * 8


def add_under_lock(words):
    while cb.atomic_compare_and_swap(words, 0, 0, 1) != 0:
        pass
    words[1] += 1
    cb.atomic_swap(words, 0, 0)


def add_by_retrying(words):
    old = words[1]
    while (found := cb.atomic_compare_and_swap(words, 1, old, old + 1)) != old:
        old = found


def add_under_the_cubes_lock(words):
    if cb.UNIT_POS == 0:
        while cb.atomic_compare_and_swap(words, 0, 0, 1) != 0:
            pass
    cb.sync_units()
    if cb.UNIT_POS == 5:
        words[1] += cb.CUBE_DIM
    cb.sync_units()
    if cb.UNIT_POS == 0:
        cb.atomic_swap(words, 0, 0)


def add_under_the_subcubes_lock(words):
    if cb.LANE_POS == 0:
        while cb.atomic_compare_and_swap(words, 0, 0, 1) != 0:
            pass
    count = cb.subcube_sum(1)
    if cb.LANE_POS == 3:
        words[1] += count
    cb.sync_subcube()
    if cb.LANE_POS == 0:
        cb.atomic_swap(words, 0, 0)


def add_under_a_shared_lock(words):
    own = cb.shared_memory(2, np.int32)
    own[cb.UNIT_POS % 2] = 0
    cb.sync_units()
    add_under_lock(own)
    cb.sync_units()
    if cb.UNIT_POS == 0:
        cb.atomic_add(words, 1, own[1])


@pytest.mark.parametrize(
    "function",
    [
        add_under_lock,
        add_by_retrying,
        add_under_the_cubes_lock,
        add_under_the_subcubes_lock,
        add_under_a_shared_lock,
    ],
)
def test_locks_order_accesses(function):
    words = np.zeros(2, np.int32)
    run(function, (3, 40), words)
    assert words.tolist() == [0, 120]


def last_cube_sums(parts, done, total, waits: cb.Comptime):
    is_last = cb.shared_memory(1, np.bool_)
    if cb.UNIT_POS == 3:
        parts[cb.CUBE_POS] = cb.CUBE_POS
    if waits:
        cb.sync_units()
    if cb.UNIT_POS == 0:
        is_last[0] = cb.atomic_add(done, 0, 1) == cb.CUBE_COUNT - 1
    cb.sync_units()
    if is_last[0] and cb.UNIT_POS < cb.CUBE_COUNT:
        cb.atomic_add(total, 0, parts[cb.UNIT_POS])


def test_the_last_cube_may_read_what_the_others_published():
    total = np.zeros(1, np.int64)
    run(last_cube_sums, ((3, 2), 8), np.zeros(6, np.int64), np.zeros(1, np.int32), total, True)
    assert total[0] == 15
    with pytest.raises(cb.KernelError, match=r"race on .* of 'parts'"):
        run(last_cube_sums, (6, 8), np.zeros(6, np.int64), np.zeros(1, np.int32), total, False)


def swap_with(x, partner, rounds):
    part = cb.shared_memory(16, np.int64)
    t = cb.UNIT_POS
    part[t] = x[t]
    for _ in range(rounds):
        cb.sync_subcube()
        other = part[t ^ partner]
        cb.sync_subcube()
        part[t] = other
    x[t] = part[t]


def test_subcube_ops_order_only_their_subcube():
    x = np.arange(16)
    run(swap_with, (1, 16), x, 1, 301, subcube_dim=8)
    assert np.array_equal(x, np.arange(16) ^ 1)
    with pytest.raises(cb.KernelError, match="'part'"):
        run(swap_with, (1, 16), x, 8, 1, subcube_dim=8)


def test_arrays_may_change_places():
    def smooth(x, rounds):
        old, new = cb.shared_memory(8, np.int64), cb.shared_memory(8, np.int64)
        t = cb.UNIT_POS
        old[t] = x[t]
        for _ in range(rounds):
            cb.sync_units()
            new[t] = old[t] + old[(t + 1) % 8]
            old, new = new, old
        x[t] = old[t]

    x = expected = np.arange(8)
    for _ in range(3):
        expected = expected + np.roll(expected, -1)
    run(smooth, (1, 8), x, 3)
    assert np.array_equal(x, expected)
