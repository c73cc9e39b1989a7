"""What a Python kernel accepts, what it is specialised on, and what it refuses."""

import array
import collections
import enum
import platform
import sys
import traceback

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb
from cubelet.runtime import kernel as kernel_module


@cb.kernel
def copy(x, y):
    if len(x) > cb.ABSOLUTE_POS:
        y[cb.ABSOLUTE_POS] = x[cb.ABSOLUTE_POS]


@cb.kernel
def copy_2d(x, y):
    for j in range(x.shape[1]):
        y[cb.CUBE_POS, j] = x[cb.CUBE_POS, j]


@cb.kernel
def put(out, value=7):
    out[0] = value


def misaligned(values):
    view = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype)
    view[:] = values
    assert not view.flags.aligned
    return view


class Exported:
    """An array that offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


VIEWS = {
    "reversed": lambda a: a[::-1].copy()[::-1],
    "stepped": lambda a: np.repeat(a, 3)[::3],
    "misaligned": misaligned,
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "field": lambda a: np.rec.fromarrays([a.astype(np.uint8), a]).f1,
    "subclass": lambda a: a.copy().view(np.recarray),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_view_is_read_and_written(view):
    values = np.arange(37, dtype=np.float32)
    for _ in range(2):
        y = view(np.zeros(37, np.float32))
        copy[2, 32](view(values), y)
        np.testing.assert_array_equal(y, values)


def test_buffers_and_dlpack_pass_without_a_copy():
    source, target = array.array("f", [1, 2, 3]), np.zeros(3, np.float32)
    copy[1, 32](source, Exported(target))
    assert target.tolist() == [1, 2, 3]
    copy[1, 32](Exported(target * 2), memoryview(source))
    assert source.tolist() == [2, 4, 6]
    copy[1, 32](b"abc", text := bytearray(3))
    assert text == b"abc"


def test_bf16_tensors_of_torch():
    torch = pytest.importorskip("torch")
    x, y = torch.tensor([1.5, -2.0], dtype=torch.bfloat16), torch.zeros(2)
    copy[1, 32](x, y)
    assert y.tolist() == [1.5, -2.0]
    with pytest.raises(cb.ArgumentError, match="'x' cannot be used as an array"):
        copy[1, 32](torch.ones(2, requires_grad=True), y)


def test_layouts_and_short_last_axes_each_get_their_own_code(compiles):
    base = np.arange(96.0).reshape(8, 12)
    cases = [base, base[:, :6], base.T, base[:, :3].copy(), base[:, :4].copy(), base[:, :0]]
    cases += [np.broadcast_to(base[0], (5, 12)), base[:3], base[:, :7].copy(), base[::-2, ::-1]]
    for x in cases * 2:
        y = np.zeros(x.shape)
        copy_2d[len(x), 1](x, y)
        np.testing.assert_array_equal(y, x)
    assert len(compiles) == 5
    assert "?x3xf64" in copy_2d[1, 1].ir(cases[3], cases[3])


def test_a_repeated_call_runs_no_python(monkeypatch):
    x, out = np.ones(4, np.float32), np.zeros(1)
    copy[1, 32](x, x), put[1, 1](out), put[1, 1](out, np.float32(1))
    monkeypatch.setattr(kernel_module, "Binding", None)
    copy[5, 32](np.ones(99, np.float32), np.ones(99, np.float32))
    put[1, 1](out, np.float32(2.5))
    assert out[0] == 2.5
    put[1, 1](out)
    assert out[0] == 7


def test_calls_leave_reference_counts_alone():
    x, short = np.ones(4, np.float32), np.ones(2, np.float32)

    def counts_after_calls():
        for _ in range(50):
            copy[1, 32](x, x), copy[1, 32](x, y=x)
            with pytest.raises(IndexError):
                copy[1, 32](x, short)
        return sys.getrefcount(x), sys.getrefcount(short)

    assert counts_after_calls() == counts_after_calls()


def test_scalars_keep_their_values():
    level = enum.IntEnum("Level", "LOW HIGH")
    out = np.zeros(1)
    for value in (-3, 2**53, 0.1, True, False, np.int8(-5), np.uint64(2**63), level.HIGH):
        put[1, 1](out, value)
        assert out[0] == value
    put[1, 1](out, ml_dtypes.bfloat16(1.5))
    assert out[0] == 1.5


def test_keywords_tuples_and_star_arguments():
    pair = collections.namedtuple("pair", "low high")

    @cb.kernel
    def mix(out, limits, *rest, scale=1):
        out[0] = (limits.high - limits.low + rest[0] + rest[1][0][0]) * scale

    out = np.zeros(1, np.int64)
    for n in (1, 2):
        mix[1, 1](out, pair(n, 10), 100, (np.array([1000]),), scale=n)
        assert out[0] == (1110 - n) * n


def test_compile_time_values_that_compare_equal_are_told_apart(compiles):
    @cb.kernel
    def divide(out, by: cb.Comptime):
        out[0] = np.float64(1) / by if isinstance(by, float) else 10 + isinstance(by, bool)

    out = np.zeros(1)
    for by, expected in [(0.0, np.inf), (-0.0, -np.inf), (1, 10), (True, 11), (1.0, 1)] * 2:
        divide[1, 1](out, by)
        assert out[0] == expected
    assert len(compiles) == 5


def test_functions_and_wrapped_values_are_compile_time():
    @cb.kernel
    def apply(out, function, n):
        out[0] = function(n)

    out = np.zeros(1)
    for function, n in [(lambda v: v + 1, 3), (lambda v: v * 5, 3), (abs, -4), (abs, -6)]:
        apply[1, 1](out, function, cb.Comptime(n))
        assert out[0] == function(n)


def test_a_read_only_array_is_refused_only_if_it_is_written():
    x, y = np.ones(3, np.float32), np.zeros(3, np.float32)
    copy[1, 32](x, y)
    x.flags.writeable = False
    copy[1, 32](x, y)
    with pytest.raises(cb.ArgumentError, match="'y' is written to, but is read-only"):
        copy[1, 32](y * 0, x)
    assert x.tolist() == [1, 1, 1]


def test_copied_arrays_stay_one_array_or_are_refused():
    @cb.kernel
    def twice(a, b):
        a[0] += 1
        b[0] += 1

    x = misaligned(np.zeros(4))
    twice[1, 1](x, x[:])
    assert x[0] == 2
    twice[1, 1](x[::2], x[1::2])
    assert x.tolist() == [3, 1, 0, 0]
    with pytest.raises(cb.ArgumentError, match="'a' overlaps 'b'"):
        twice[1, 1](x, x[1:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), r"put\(out, value\): missing a required argument: 'out'"),
        (([1.0],), "cannot take 'out', which is of type list"),
        ((np.zeros(1, "m8[s]"),), "'out' has the dtype timedelta64"),
        ((np.zeros(1, object),), "'out' has the dtype object"),
        ((np.zeros(1), 2**63), "'value' must fit int64"),
        ((np.zeros(1), {1}), "cannot take 'value'"),
    ],
)
def test_bad_arguments_are_named_without_our_frames(arguments, message):
    with pytest.raises(cb.ArgumentError, match=message) as caught:
        put[1, 1](*arguments)
    assert [frame.filename for frame in traceback.extract_tb(caught.tb)] == [__file__]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (4, "needs a cube count and a cube dim"),
        ((-1, 1), "is negative"),
        ((2.5, 1), "the cube count must be an integer, not 2.5"),
        ((1, 0), "1 to 1024 units"),
        ((1, (32, 33)), "1 to 1024 units"),
        (((1, 1, 1, 1), 1), "one to three axes"),
        (((2**30, 2**30), 1), "at most 281474976710656 cubes"),
        ((1, 1, 2**40), "0 to 67108864 shared bytes"),
    ],
)
def test_bad_grids(grid, message):
    with pytest.raises(cb.ArgumentError, match=message):
        put[grid]


def test_grids_of_any_integers_and_of_no_cubes():
    out = np.zeros(1)
    put[0, 1](out), put[(3, 0), 1](out)
    assert out[0] == 0
    put[[np.int32(2), 1], np.array([1, 1])](out)
    assert out[0] == 7


def test_misuse_of_the_decorator():
    with pytest.raises(cb.ArgumentError, match=r"Launch it as put\[cube_count, cube_dim\]"):
        put(np.zeros(1))
    with pytest.raises(cb.ArgumentError, match="subcube_dim must be 1 to 64"):
        cb.kernel(subcube_dim=65)(put)


def test_shared_memory_sized_at_launch():
    @cb.kernel
    def measure(out):
        tile = cb.shared_memory(None, np.int32)
        tile[len(tile) - 1] = len(tile)
        out[0] = tile[len(tile) - 1]

    out = np.zeros(1, np.int32)
    for size in (4, 1 << 24, 4000):
        measure[1, 1, size](out)
        assert out[0] == size // 4


def test_indices_past_2_to_the_31():
    @cb.kernel
    def mark_last(x):
        x[len(x) - 1 - cb.UNIT_POS] = 1

    x = np.zeros(2**31 + 64, np.uint8)  # Untouched pages take no memory.
    mark_last[1, 32](x)
    assert x[-64:].tolist() == [0] * 32 + [1] * 32


def test_stages_and_explanation():
    x = np.zeros(8, np.float32)
    marks = {"kernel": "kernel.func", "simd": "simd.func", "llvm": "define ", "asm": ".text"}
    for stage, mark in marks.items():
        assert mark in copy[1, 8].ir(x, x, stage=stage)
    with pytest.raises(cb.ArgumentError, match="one of kernel, variable, simd, llvm, asm"):
        copy[1, 8].ir(x, x, stage="ssa")
    assert "x: f32[?], strided, only read" in copy[1, 8].explain(x[::2], x)


def test_the_environment_is_heeded_at_each_call(monkeypatch, compiles):
    fresh, out = cb.kernel(put), np.zeros(1, np.int16)
    monkeypatch.setenv("CUBELET_INTERPRET", "1")
    fresh[1, 1](out, 3)
    assert (out[0], compiles) == (3, [])
    monkeypatch.delenv("CUBELET_INTERPRET")
    fresh[1, 1](out, 4)
    assert (out[0], len(compiles)) == (4, 1)
    monkeypatch.setenv("CUBELET_CPU", "pentium")
    with pytest.raises(cb.Error, match="unknown CPU 'pentium'"):
        fresh[1, 1](out, 5)
    foreign = "neoverse-n1" if "x86" in platform.machine() else "x86-64-v3"
    monkeypatch.setenv("CUBELET_CPU", foreign)
    with pytest.raises(cb.Error, match="cannot run code for the CPU"):
        fresh[1, 1](out, 5)
