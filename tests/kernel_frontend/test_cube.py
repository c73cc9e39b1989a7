"""Positions, shared memory, atomics, subcube functions and matrices, as Python spells them."""

import numpy as np
import pytest

import cubelet as cb


@pytest.fixture(params=[False, True], ids=["compiled", "interpreted"])
def kernel(request):
    return lambda function=None, **options: (
        cb.kernel(function, interpret=request.param)
        if function
        else cb.kernel(interpret=request.param, **options)
    )


def test_positions(kernel):
    @kernel(subcube_dim=4)
    def where(out):
        row = out[cb.ABSOLUTE_POS_Z, cb.ABSOLUTE_POS_Y, cb.ABSOLUTE_POS_X]
        row[:4] = cb.UNIT_POS, cb.UNIT_POS_X, cb.UNIT_POS_Y, cb.UNIT_POS_Z
        row[4:8] = cb.CUBE_POS, cb.CUBE_POS_X, cb.CUBE_POS_Y, cb.CUBE_POS_Z
        row[8:12] = cb.CUBE_DIM, cb.CUBE_DIM_X, cb.CUBE_DIM_Y, cb.CUBE_DIM_Z
        row[12:16] = cb.CUBE_COUNT, cb.CUBE_COUNT_X, cb.CUBE_COUNT_Y, cb.CUBE_COUNT_Z
        row[16:20] = cb.SUBCUBE_DIM, cb.SUBCUBE_COUNT, cb.SUBCUBE_POS, cb.LANE_POS
        row[20:] = cb.ABSOLUTE_POS, cb.RANK

    out = np.zeros((4, 3, 10, 22), np.int64)
    where[(2, 1, 2), (5, 3, 2)](out)
    for number, (z, y, x) in enumerate(np.ndindex(4, 3, 10)):
        unit = x % 5 + 5 * y + 15 * (z % 2)
        assert out[z, y, x].tolist() == [
            *(unit, x % 5, y, z % 2, x // 5 + 2 * (z // 2), x // 5, 0, z // 2),
            *(30, 5, 3, 2, 4, 2, 1, 2, 4, 8, unit // 4, unit % 4, number, 4),
        ]


def test_shared_memory_sized_at_launch(kernel):
    @kernel
    def reverse(x):
        everything = cb.shared_memory(None, x.dtype)
        front, back = everything[: cb.CUBE_DIM], everything[cb.CUBE_DIM :]
        front[cb.UNIT_POS], back[cb.UNIT_POS] = x[cb.UNIT_POS], len(everything)
        cb.sync_units()
        x[cb.UNIT_POS] = front[::-1][cb.UNIT_POS] + back[0]

    x = np.arange(5, dtype=np.int16)
    reverse[1, 5, 20](x)
    assert x.tolist() == [14, 13, 12, 11, 10]
    with pytest.raises(IndexError, match="'everything'"):
        reverse[1, 5, 18](x)


def test_double_buffering_in_shared_memory(kernel):
    @kernel
    def scan(x):
        old, new = cb.shared_memory(20, x.dtype), cb.shared_memory(20, x.dtype)
        t, step = cb.UNIT_POS, 1
        old[t] = x[t]
        while step < len(x):
            cb.sync_units()
            new[t] = old[t] + (old[t - step] if t >= step else 0)
            old, new, step = new, old, 2 * step
        x[t] = old[t]

    x = np.arange(20, dtype=np.int32)
    scan[1, 20](x)
    np.testing.assert_array_equal(x, np.arange(20).cumsum())


def test_atomics(kernel):
    @kernel
    def update(x, whole, real, tickets):
        i = cb.ABSOLUTE_POS
        v = x[i]
        tickets[i] = cb.atomic_add(whole, (0, 0), 1)
        cb.atomic_sub(whole, (0, 1), v)
        cb.atomic_min(whole, (0, 2), v)
        cb.atomic_max(whole, (0, 3), v)
        cb.atomic_and(whole[1], 0, ~v)
        cb.atomic_or(whole[1], 1, v)
        cb.atomic_xor(whole[1], 2, v)
        cb.atomic_inc(whole, (1, -1), 6)
        cb.atomic_dec(whole, (2, 0), 6)
        cb.atomic_store(whole, (2, 1), 9)
        cb.atomic_add(whole, (2, 2), cb.atomic_swap(whole, (2, 3), 0))
        cb.atomic_fmax(real, 0, v if i else np.nan)
        cb.atomic_fmin(real, 1, v / 2)
        cb.atomic_compare_and_swap(real, 2, 100, cb.atomic_load(x, 0))

    x = np.arange(3, 27, dtype=np.int32)
    whole, real, tickets = np.full((3, 4), 5, np.int32), np.full(3, 100.0), np.zeros(24, np.int32)
    real[0] = np.nan
    update[3, 8](x, whole, real, tickets)
    assert whole.tolist() == [
        [29, 5 - x.sum(), 3, 26],
        [0, 31, 5 ^ np.bitwise_xor.reduce(x), (5 + 24) % 7],
        [(5 - 24) % 7, 9, 10, 0],
    ]
    assert real.tolist() == [26, 1.5, 3]
    assert sorted(tickets) == list(range(5, 29))


def test_subcube_functions(kernel):
    @kernel(subcube_dim=4)
    def together(x, out):
        v, row = x[cb.UNIT_POS], out[cb.UNIT_POS]
        row[:4] = cb.subcube_sum(v), cb.subcube_prod(v), cb.subcube_min(v), cb.subcube_max(v)
        row[4:8] = cb.subcube_and(v), cb.subcube_or(v), cb.subcube_xor(v), cb.subcube_sum(v > 4)
        row[8:11] = cb.subcube_all(v - 1), cb.subcube_any(v == 1), cb.subcube_ballot(v > 4)
        row[11:13] = cb.subcube_inclusive_sum(v), cb.subcube_exclusive_sum(v)
        row[13:15] = cb.subcube_inclusive_prod(v), cb.subcube_exclusive_prod(v)
        row[15:17] = cb.subcube_broadcast(v, 2), cb.subcube_shuffle(v, 3 - cb.LANE_POS)
        row[17:19] = cb.subcube_shuffle_xor(v, 1), cb.subcube_shuffle_up(v, 1)
        row[19:] = cb.subcube_shuffle_down(v, distance=2), v > 4 and cb.subcube_elect()

    x, out = np.array([4, 5, 7, 1, 3, 2, 6, 7], np.int32), np.zeros((8, 21), np.int64)
    together[1, 8](x, out)
    for unit, (group, lane) in enumerate(np.ndindex(2, 4)):
        v = x.reshape(2, 4)[group]
        bitwise = (f.reduce(v) for f in (np.bitwise_and, np.bitwise_or, np.bitwise_xor))
        assert out[unit].tolist() == [
            *(v.sum(), v.prod(), v.min(), v.max(), *bitwise, (v > 4).sum()),
            *(1 not in v, 1 in v, (v > 4) @ [1, 2, 4, 8]),
            *(v[: lane + 1].sum(), v[:lane].sum(), v[: lane + 1].prod(), v[:lane].prod()),
            *(v[2], v[3 - lane], v[lane ^ 1], v[max(lane - 1, 0)]),
            *(v[lane + 2 if lane < 2 else lane], lane == (v > 4).argmax()),
        ]


def test_matrix_fragments(kernel):
    @kernel
    def multiply(a, b_columns, c):
        left = cb.Matrix("a", 8, 4, 16, np.float16)
        right = cb.Matrix("b", 8, 4, 16, np.float16, "col_major")
        total = cb.Matrix("accumulator", 8, 4, 16, c.dtype)
        row, column = total.shape[0] * cb.CUBE_POS_Y, total.shape[1] * cb.CUBE_POS_X
        total.fill(1)
        for k in range(0, a.shape[1], 16):
            left.load(a, row, k)
            right.load(b_columns, 32 * column + k, 32)
            total.multiply_add(left, right)
        total.store(c, row, column)

    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, shape).astype(np.float16) for shape in ((16, 32), (32, 12)))
    c = np.zeros((16, 12), np.float32)
    multiply[(3, 2), 32](a, b.T.flatten(), c)
    np.testing.assert_array_equal(c, a.astype(float) @ b + 1)


def test_the_functions_refuse_to_run_outside_a_kernel():
    with pytest.raises(cb.Error, match="atomic_add can only be used inside a kernel"):
        cb.atomic_add(np.zeros(1), 0, 1)
