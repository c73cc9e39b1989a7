"""Programs in MLIR's own dialects give NumPy's results, compiled and interpreted."""

import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cubelet as cb

PROGRAMS = Path(__file__).with_name("programs.mlir")


@pytest.fixture(scope="module", params=["compiled", "interpreted"])
def mlir(request):
    return cb.load(PROGRAMS, interpret=request.param == "interpreted")


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def integers(n, dtype=np.int32):
    info = np.iinfo(dtype)
    return np.random.default_rng(n).integers(info.min, info.max, n, dtype, endpoint=True)


@pytest.mark.parametrize("n", [0, 1, 1000])
def test_saxpy(mlir, n):
    x, y = floats(n), floats(n)[::-1].copy()
    want = np.float32(2.5) * x + y
    x.flags.writeable = False
    mlir.saxpy(2.5, x, y)
    assert_array_equal(y, want)


def test_dot_with_a_strided_array(mlir):
    x, y = floats(50), floats(100)[::-2]
    assert mlir.dot(x, y) == pytest.approx(x.astype(float) @ y, rel=1e-12)


@pytest.mark.parametrize(("first", "step"), [(0, 1), (5, 7), (999, 1), (2000, 3)])
def test_two_reductions(mlir, first, step):
    chosen = (x := integers(1000))[first::step]
    assert mlir.sum_and_max(x, first, step) == (chosen.sum(), chosen.max(initial=-(2**31)))


def test_matmul(mlir):
    a, b = floats(9, 20), floats(20, 70)
    assert_allclose(mlir.matmul(a, b), a.astype(float) @ b, atol=1e-5)


def test_four_parallel_axes(mlir):
    x, y = integers(360, np.int16).reshape(3, 4, 5, 6), np.zeros((6, 4, 3, 5), np.int16)
    mlir.permute(x, y)
    assert_array_equal(y, x.transpose(3, 1, 0, 2))


def test_softmax(mlir):
    x, y = floats(5, 11) + 100, np.zeros((5, 11), np.float32)
    mlir.softmax(x, y)
    e = np.exp(x.astype(float))
    assert_allclose(y, e / e.sum(1, keepdims=True), rtol=1e-5)


def test_histogram(mlir):
    x, bins = integers(3000, np.int8), np.zeros(256, np.int32)
    mlir.histogram(x, bins)
    assert_array_equal(bins, np.bincount(x.view(np.uint8), minlength=256))


def test_recursion(mlir):
    assert mlir.fibonacci(10) == 55
    mlir.fibonacci_table(table := np.zeros(7, np.int32))
    assert table.tolist() == [0, 1, 1, 2, 3, 5, 8]


def test_factorial_wraps(mlir):
    assert mlir.factorial(20) == math.factorial(20)
    assert int(mlir.factorial(25)) % 2**64 == math.factorial(25) % 2**64


def test_endless_recursion_raises(mlir):
    with pytest.raises(cb.KernelError):
        mlir.factorial(10**9)


def test_gcd_is_unsigned(mlir):
    assert mlir.gcd(1071, 462) == 21
    assert mlir.gcd(-1, 641 * 2) == math.gcd(2**64 - 1, 641 * 2)


def test_collatz(mlir):
    def steps(n):
        return 0 if n <= 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    mlir.collatz(found := np.zeros(26, np.int32))
    assert found.tolist() == [steps(n) for n in range(26)]


def test_prefix_sums_wrap(mlir):
    want = (x := integers(40)).cumsum(dtype=np.int32)
    mlir.prefix_sums(x)
    assert_array_equal(x, want)


def test_sort(mlir):
    want = np.sort(x := floats(15))
    mlir.sort(x)
    assert_array_equal(x, want)


def test_sieve(mlir):
    assert mlir.count_primes(100) == 25


@pytest.mark.parametrize("rounds", [2, 3])
def test_arrays_that_change_places(mlir, rounds):
    want = (x := floats(20)).copy()
    for _ in range(rounds):
        want[1:-1] = (want[:-2] + want[2:]) * np.float32(0.5)
    mlir.diffuse(x, rounds)
    assert_array_equal(x, want)


def test_filter_with_constant_taps(mlir):
    x, y = floats(300), np.zeros(298, np.float32)
    mlir.filter(x, y)
    assert_allclose(y, np.correlate(x.astype(float), [0.25, -1.5, 2]), atol=1e-6)


def test_subview(mlir):
    x = floats(6, 4)
    assert_array_equal(mlir.every_other_of_column(x, 3), x[1::2, 3])


def test_what_is_only_copied_or_viewed_may_be_read_only(tmp_path):
    (path := tmp_path / "head.mlir").write_text("""
      func.func @head(%x: memref<4xf32>, %y: memref<2xf32>) {
        %part = memref.subview %x[0] [2] [1] : memref<4xf32> to memref<2xf32>
        memref.copy %part, %y : memref<2xf32> to memref<2xf32>
        return
      }""")
    x, y = floats(4), floats(2)
    x.flags.writeable = False
    cb.load(path)(x, y)
    assert_array_equal(y, x[:2])


def test_reshapes(mlir):
    x = integers(24).reshape(4, 6)
    assert_array_equal(mlir.regroup(x), x.reshape(2, 3, 4))


def test_switches(mlir):
    assert [mlir.days_in_month(month) for month in (1, 2, 4)] == [31, 28, 30]
    assert [mlir.calculate(operator, 2.0, 5.0) for operator in (0, -1, 7)] == [2, 5, 32]


def test_assertion(mlir):
    assert mlir.checked_root(6.25) == 2.5
    with pytest.raises(AssertionError, match=r"programs.mlir:\d+:3: \{x\} must not be negative"):
        mlir.checked_root(-1.0)


def test_hash(mlir):
    text, want = "größe".encode(), 0xCBF29CE484222325
    for byte in text:
        want = (want ^ byte) * 0x100000001B3 % 2**64
    assert int(mlir.fnv1a(np.frombuffer(text, np.int8))) % 2**64 == want


@pytest.mark.parametrize(("a", "b"), [(-1, -1), (-(2**63), 3), (2**62, 5)])
def test_wide_arithmetic(mlir, a, b):
    x, y = a % 2**64, b % 2**64
    want = [x + y, (x + y) >> 64, x * y, x * y >> 64, a * b >> 64]
    assert [int(n) % 2**64 for n in mlir.wide_arithmetic(a, b)] == [n % 2**64 for n in want]


def test_conversions(mlir):
    bits = np.float64(-3.75).view(np.int64)
    want = (-3, 3_750_000_000 - 2**32, -7, 2**32 - 7, -1, -1, bits, -3.75)
    assert mlir.conversions(-3.75, -7, True) == want


def test_folded_integers_wrap_and_round_up(mlir):
    assert mlir.folded_integers() == (-1_794_967_296, 44, -25, -127, -3)


def test_zeros_of_either_sign_stay_apart(mlir):
    assert mlir.signed_zeros(-0.0) == (math.inf, -math.inf)


def test_accesses_and_views_are_checked(mlir):
    with pytest.raises(IndexError, match=r"programs.mlir:13:5: index 5 .* 'y'"):
        mlir.saxpy(1.0, floats(6), floats(5))
    with pytest.raises(IndexError, match="subview of 3 elements from 1 in steps of 2"):
        mlir.every_other_of_column(floats(5, 4), 0)
    with pytest.raises(cb.KernelError, match="step must be positive, but is 0"):
        mlir.sum_and_max(integers(4), 0, 0)
    with pytest.raises(cb.KernelError, match="an extent cannot be -1"):
        mlir.count_primes(-1)
    with pytest.raises(cb.KernelError, match="too large"):
        mlir.count_primes(2**62)
