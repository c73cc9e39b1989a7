"""The functions of numba.cuda, on the device and on the host."""

import math
import pickle

import numpy as np
import pytest

import cubelet as cb
from cubelet import cuda
from cubelet.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32

FULL = 0xFFFFFFFF


@cuda.jit(["void(float32[:], float32)", "(int32[:], int32)"])
def add(x, amount):
    i = cuda.grid(1)
    if i < len(x):
        x[i] += amount


def test_device_arrays_are_copies():
    host = np.arange(1000, dtype=np.float32)
    stream = cuda.stream()
    with stream.auto_synchronize():
        device = cuda.to_device(host, stream)
        add[4, 256, stream](device, 1)
        add.forall(500)(device[500:], 1)
        add.forall(0)(device, 1)
        result = device.copy_to_host(stream=stream)
    cuda.synchronize()
    np.testing.assert_array_equal(result, host + 1 + (host >= 500))
    assert type(result) is np.ndarray and host[0] == 0 and cuda.is_cuda_array(device)
    assert cuda.to_device(host, to=device).copy_to_host(result) is result and result[0] == 0
    with pytest.raises(ValueError, match="cannot copy"):
        device.copy_to_host(np.zeros(1000))


def test_other_kinds_of_memory():
    host = np.zeros(4, np.int32)
    with cuda.pinned(host), cuda.mapped(host) as view:
        add[1, 4](view, 2.9)
    add[1, 4](cuda.In(host), 1)
    add[1, 4](cuda.InOut(host), 10)
    assert host.tolist() == [12] * 4
    assert cuda.device_array_like(np.zeros((2, 3), order="F")).is_f_contiguous()
    assert cuda.managed_array((2, 3), np.int16, strides=(16, 4)).strides == (16, 4)
    assert [len(part) for part in cuda.device_array(5).split(2)] == [2, 2, 1]


def test_signatures_are_enforced():
    with pytest.raises(TypeError, match=r"add cannot take \(float64\[:\], int64\)"):
        add[1, 1](np.zeros(1), 1)
    with pytest.raises(TypeError, match="returns nothing"):
        cuda.jit("int32(int32)")
    with pytest.raises(TypeError, match="not a signature"):
        cuda.jit("void(flaot32)")
    with pytest.raises(TypeError, match="no option 'fast'"):
        cuda.jit(fast=True)


def test_device_functions_convert_to_their_signature():
    @cuda.jit(["int8(int8)", "float32(float32)"], device=True, inline=True)
    def double(x):
        return 2 * x

    @cuda.jit("void(float64[:], float64)", fastmath=True, interpret=True)
    def use(out, x):
        out[0], out[1] = double(100), double(np.float32(x))

    out = np.zeros(2)
    pickle.loads(pickle.dumps(use))[1, 1](out, 0.1)
    assert out.tolist() == [-56, np.float32(0.2)]


def test_events_and_the_device(capsys):
    start, end = cuda.event(), cuda.event()
    start.record()
    end.record()
    end.synchronize()
    assert 0 <= cuda.event_elapsed_time(start, end) == start.elapsed_time(end)
    with cuda.gpus[0]:
        device = cuda.get_current_device()
    assert cuda.is_available() and cuda.detect() and device is cuda.select_device(0)
    assert device.name.decode() in capsys.readouterr().out
    assert (device.WARP_SIZE, device.MAX_THREADS_PER_BLOCK) == (32, 1024)


def test_a_negative_index_wraps_once():
    @cuda.jit
    def shift(x, out, by):
        out[cuda.grid(1)] = x[cuda.grid(1) - by]

    x, out = np.arange(40), np.zeros(40, np.int64)
    shift[1, 40](x, out, 7)
    np.testing.assert_array_equal(out, np.roll(x, 7))
    with pytest.raises(IndexError):
        shift[1, 40](x, out, 41)


@pytest.mark.parametrize("options", [{}, {"interpret": True}])
def test_voting_barriers(options):
    @cuda.jit(**options)
    def vote(out):
        t = cuda.threadIdx.x
        if t < 2:
            return
        for k in range(3):
            out[t, k, 0] = cuda.syncthreads_count(t % 3 == k)
            out[t, k, 1] = cuda.syncthreads_and(t > k)
            out[t, k, 2] = cuda.syncthreads_or(t == k)

    out = np.zeros((40, 3, 3), np.int32)
    vote[1, 40](out)
    assert (out[2:] == [[13, 1, 0], [12, 1, 0], [13, 0, 1]]).all()


@pytest.mark.parametrize("options", [{}, {"interpret": True}])
def test_warp_functions(options):
    @cuda.jit(**options)
    def warp(x, out):
        lane = cuda.laneid
        v, row = x[lane], out[lane]
        row[0] = cuda.shfl_sync(FULL, v, lane + 1)
        row[1] = cuda.shfl_up_sync(FULL, v, 2)
        row[2] = cuda.shfl_xor_sync(FULL, v, 5)
        row[3] = cuda.popc(cuda.ballot_sync(FULL, v > 2) & cuda.lanemask_lt())
        row[4] = cuda.match_any_sync(FULL, v)
        if lane < 8:
            mask = cuda.activemask()
            row[5] = mask
            row[6] = cuda.all_sync(mask, v < 5) + 2 * cuda.any_sync(mask, v == 4)
            row[7] = cuda.eq_sync(mask, v > 1) + 2 * cuda.eq_sync(mask, v > 9)
            row[8], row[9] = cuda.match_all_sync(mask, v // 5)

    x, out, lanes = np.arange(32, dtype=np.int32) % 5, np.zeros((32, 10), np.uint32), np.arange(32)
    warp[1, 32](x, out)
    np.testing.assert_array_equal(
        out[:, :5].T,
        [
            np.roll(x, -1),
            x[np.where(lanes < 2, lanes, lanes - 2)],
            x[lanes ^ 5],
            np.cumsum(x > 2) - (x > 2),
            (x[:, None] == x) @ (1 << lanes),
        ],
    )
    assert (out[:8, 5:] == [255, 3, 2, 255, 1]).all() and not out[8:, 5:].any()


@pytest.mark.parametrize("options", [{}, {"interpret": True}])
def test_syncwarp_orders_shared_memory(options):
    @cuda.jit(**options)
    def total(x):
        part, t = cuda.shared.array(64, x.dtype), cuda.threadIdx.x
        part[t] = x[t]
        cuda.syncthreads()
        if t < 32:
            for step in (32, 16, 8, 4, 2, 1):
                value = part[t] + part[t + step]
                cuda.syncwarp()
                part[t] = value
                cuda.syncwarp(FULL)
        if t == 0:
            x[0] = part[0]

    x = np.arange(64)
    total[1, 64](x)
    assert x[0] == 2016


def test_atomics():
    @cuda.jit
    def update(x, whole, real):
        i = cuda.grid(1)
        cuda.atomic.compare_and_swap(whole, 5, 50)
        cuda.atomic.cas(whole, 1, 4, 50)
        cuda.atomic.sub(whole, 2, 1)
        cuda.atomic.and_(whole, 3, 6)
        cuda.atomic.or_(whole, 4, 8 << i)
        cuda.atomic.xor(whole, 5, i)
        cuda.atomic.exch(whole, 6, 9)
        cuda.atomic.inc(whole, 7, 6)
        cuda.atomic.dec(whole, -2, 6)
        cuda.atomic.nanmax(whole, -1, 3 * i)
        cuda.threadfence()
        for row in range(2):
            cuda.atomic.max(real, (row, 0), x[i])
            cuda.atomic.min(real, (row, 1), x[i])
            cuda.atomic.nanmax(real, (row, 2), x[i])
            cuda.atomic.nanmin(real, (row, 3), x[i])

    whole, real = np.full(10, 5, np.uint32), np.float32([[0] * 4, [np.nan] * 4])
    update[1, 3](np.array([2, np.nan, -3]), whole, real)
    assert whole.tolist() == [50, 5, 2, 4, 61, 6, 9, 1, 2, 6]
    np.testing.assert_array_equal(real, [[2, -3, 2, -3], [np.nan, np.nan, 2, -3]])


def test_a_spin_lock():
    @cuda.jit
    def locked_add(lock, total):
        while cuda.atomic.compare_and_swap(lock, 0, 1) != 0:
            cuda.nanosleep(10)
        cuda.threadfence()
        total[0] += 1
        cuda.threadfence()
        cuda.atomic.exch(lock, 0, 0)

    total = np.zeros(1, np.int64)
    locked_add[20, 48](np.zeros(1, np.int32), total)
    assert total[0] == 960


def test_intrinsics_and_vectors():
    from cubelet.cuda.libdevice import rsqrtf

    @cuda.jit(interpret=True)
    def compute(bits, out):
        v = bits[0]
        out[:5] = cuda.popc(v), cuda.clz(v), cuda.brev(v), cuda.ffs(v), cuda.ffs(v - v)
        out[5:9] = cuda.selp(v > 1, 2, 3.5), cuda.fma(2.0, 3, v), cuda.cbrt(8), math.floor(-1e30)
        out[9:12] = rsqrtf(4), cuda.libdevice.round(2.5), cuda.libdevice.saturatef(v)
        out[12:14] = cuda.fp16.hadd(2048, 1), cuda.fp16.hgt(cuda.fp16.hsqrt(9), 2)
        pairs = cuda.local.array(2, cuda.float32x2)
        pairs[0] = cuda.float2(1, 0.1)
        vector = cuda.float64x4(pairs[0], v, 4)
        out[14:] = vector.x, vector.y, vector.z, vector.w

    out = np.zeros(18)
    compute[1, 1](np.uint32([12]), out)
    assert out.tolist() == [
        *(2, 28, 3 << 28, 3, 0, 2, 18, 2, -1e30, 0.5, 3, 1, 2048, 1),
        *(1, np.float32(0.1), 12, 4),
    ]


def test_reduce():
    total = cuda.reduce(lambda a, b: a + b)
    x, result = np.arange(100_000), cuda.device_array(1, np.int64)
    assert (total(x), total(x, size=3, init=10), total(x[:0], init=4)) == (x.sum(), 13, 4)
    total(cuda.to_device(x), res=result)
    assert result[0] == x.sum()


def test_monte_carlo_pi():
    @cuda.jit
    def throw(states, hits):
        i = cuda.grid(1)
        for _ in range(1000):
            x, y = (xoroshiro128p_uniform_float32(states, i) for _ in range(2))
            hits[i] += x**2 + y**2 <= 1

    hits = np.zeros(256, np.int64)
    throw[4, 64](create_xoroshiro128p_states(256, seed=1), hits)
    assert abs(4 * hits.mean() / 1000 - math.pi) < 0.015


def test_what_is_absent_says_so():
    from cubelet.cuda import cg

    def grid_barrier():
        cg.this_grid().sync()

    def bessel():
        cuda.libdevice.j0(1.0)

    def computed_rank(n=1):
        cuda.grid(n)

    for function, message in (
        (grid_barrier, "does not have cg"),
        (bessel, "does not have libdevice.j0"),
        (computed_rank, "must be a literal 1, 2 or 3"),
    ):
        with pytest.raises(cb.CompileError, match=message) as caught:
            cuda.jit(function)[1, 1]()
        assert caught.value.location[:2] == (__file__, function.__code__.co_firstlineno + 1)
    with pytest.raises(cb.Error, match="does not have compile_ptx"):
        cuda.compile_ptx(bessel, ())
    with pytest.raises(cb.Error, match="does not have inspect_sass"):
        add.inspect_sass()
    with pytest.raises(cb.Error, match="grid can only be used inside a kernel"):
        cuda.grid(1)


def test_min_and_max_prefer_a_number_to_nan_as_on_a_gpu():
    @cuda.jit
    def extremes(x, out):
        out[:] = max(x[0], x[1]), max(x[1], x[0]), min(x[0], 1.0), min(1.0, x[0])

    extremes[1, 1](np.array([np.nan, 2]), out := np.zeros(4))
    assert out.tolist() == [2, 2, 1, 1]
