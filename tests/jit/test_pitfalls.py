"""Faults that other array compilers have had, each with its right answer."""

import math
import subprocess
import sys

import numpy as np
import pytest
from tensor_generator.agreement import Symbolic, assert_agrees

from cubelet.core.target import find_target

f32 = np.float32


def test_one_nan_anywhere_wins(jit):
    f = jit(lambda x: (x.max(), x.min(), x.argmax(), x.argmin()))
    for length in range(1, 41):
        for position in range(length):
            x = np.arange(length, dtype=f32)
            x[position] = np.nan
            greatest, least, *found = f(x)
            assert np.isnan(greatest) and np.isnan(least) and found == [position] * 2
    both = jit(lambda x, y: (np.maximum(x, y), np.maximum(y, x)))
    assert np.isnan(both(np.full(9, np.nan, f32), np.zeros(9, f32))).all()


def test_scaled_softmax_is_not_contracted(jit):
    @jit
    def f(x):
        e = np.exp(x * 0.3 - (x * 0.3).max())
        return e / e.sum()

    assert f(np.array([1.1e12, 2.3e12, 3.7e12], f32)).tolist() == [0, 0, 1]


def test_long_sums_do_not_drift(jit):
    f = jit(lambda x: x.sum(0))
    assert f(np.full(1 << 20, 0.1, f32)) == pytest.approx(104_857.6, rel=1e-6)
    assert f(np.full((1 << 20, 3), 0.1, f32)) == pytest.approx([104_857.6] * 3, rel=1e-6)


def test_math_is_accurate_and_the_same_at_any_length(jit):
    erf = pytest.importorskip("scipy.special").erf
    f = jit(lambda a, b, c, d: (erf(a), np.expm1(b), np.arcsinh(c), np.sin(d)))
    points = f32(3e-8), f32(1e-10), f32(1e30), np.float64(1e22)
    expected = 3.38514e-8, 1e-10, 69.7707, -0.85220085
    runs = [f(*(np.full(length, x) for x in points)) for length in (3, 8, 67, 1)]
    for results, right in zip(zip(*runs, strict=True), expected, strict=True):
        (value,) = set(np.concatenate(results))
        assert value == pytest.approx(right, rel=2e-6, abs=0)


def test_integer_division(jit):
    f = jit(lambda x, y: (x // y, x % y, np.fmod(x, y), (x - np.fmod(x, y)) // y))
    x, y = np.array([-9, 9, -9, -(2**31), 5], np.int32), np.array([4, -4, -4, -1, 0], np.int32)
    assert [part.tolist() for part in f(x, y)] == [
        [-3, -3, 2, -(2**31), 0],
        [3, -3, -1, 0, 0],
        [-1, 1, -1, 0, 0],
        [-2, -2, 2, -(2**31), 0],
    ]
    assert jit(lambda x: x // 1)(np.array([2**53 + 1, 0]))[0] == 2**53 + 1


def test_promotion_follows_numpy_2(jit):
    f = jit(lambda x, i, s: (x**2, x * 0.5, x * s, i + x, i.astype(np.int8).sum()))
    results = f(np.ones(2, f32), np.ones(2, np.int32), np.float64(2))
    assert [x.dtype for x in results] == [f32, f32, np.float64, np.float64, np.int64]


def test_empty_axes_give_identities(jit):
    f, greatest = jit(lambda a, b: (a @ b, b.sum(0), b.prod(0))), jit(lambda b: b.max(0))
    f(np.full((2, 5), 7.0), np.full((5, 3), 7.0))
    assert greatest(np.ones((5, 3))).tolist() == [1] * 3
    results = f(np.ones((2, 0)), np.ones((0, 3)))
    assert [x.tolist() for x in results] == [[[0] * 3] * 2, [0] * 3, [1] * 3]
    with pytest.raises(ValueError, match="zero-size"):
        greatest(np.ones((0, 3)))


def test_matmul_of_views(jit):
    f, x = jit(lambda a, b: a @ b), np.array([[1, 2, 3], [4, 5, 6]], f32)
    assert f(x.T, np.ones((2, 2), f32)).tolist() == [[5, 5], [7, 7], [9, 9]]
    for view in (x[::-1, ::-2], x[:, ::2], np.broadcast_to(x[:1, :1], (3, 2))):
        assert_agrees(f, view, np.ones((2, 2), f32))


def test_in_place_updates_read_the_old_elements(jit):
    def add(x, y):
        x += y

    for run in (jit(lambda x: add(x, x.T)), lambda x: jit(add)(x, x.T)):
        run(x := np.array([[0, 1], [10, 100]]))
        assert x.tolist() == [[0, 11], [11, 200]]
    for run in (jit(lambda x: add(x[1:], x[:-1])), lambda x: jit(add)(x[1:], x[:-1])):
        run(x := np.arange(1, 6))
        assert x.tolist() == [1, 3, 5, 7, 9]


@pytest.mark.parametrize("is_captured", [False, True])
def test_equal_constants_of_other_types_are_kept_apart(jit, is_captured):
    constant = None
    times = jit(lambda x, c: x * (constant if is_captured else c))
    over = jit(lambda x, c: x / (constant if is_captured else c))
    for constant, dtype in [(True, bool), (1, np.int64), (1.0, np.float64)]:
        assert times(np.ones(2, bool), constant).dtype == dtype
    for constant, quotient in [(0.0, math.inf), (-0.0, -math.inf)]:
        assert over(np.ones(2), constant).tolist() == [quotient] * 2


def test_new_shapes_do_not_recompile(jit):
    f = jit(lambda x: (x * x).sum())
    assert [f(np.ones(n)) for n in range(2, 202)] == list(range(2, 202))
    assert f.compiles == ["the first call", "the code before it assumes that x has the shape [2]"]


@pytest.mark.parametrize("cpu", ["", "x86-64-v2"])
def test_f64_rounds_to_f16_once(jit, cpu):
    if not find_target(cpu).runs_here:
        pytest.skip("another architecture")
    x = np.array([1.5, 65520, 1e-8, 1 + 2**-11 + 2**-30])
    assert jit(lambda x: x.astype(np.float16), cpu=cpu)(x).tolist() == [
        1.5,
        np.inf,
        0,
        1.0009765625,
    ]


MAIN = """
import dataclasses, sys, numpy as np, cubelet as cb, helper
SCALE = int(sys.argv[1])

@dataclasses.dataclass
class Box:
    x: np.ndarray
    def scaled(self):
        return Box(helper.add(self.x) * SCALE + np.kaiser(300, 0)[:1])

print(cb.jit(Box.scaled)(Box(np.array([10]))).x[0] - 1, "xdsl" in sys.modules)
"""


def test_the_disk_cache_needs_no_compiler_and_sees_helpers_and_globals(tmp_path):
    (tmp_path / "main.py").write_text(MAIN)

    def run(constant, scale):
        (tmp_path / "helper.py").write_text(f"def add(x):\n    return x + {constant}\n")
        command = [sys.executable, "-B", "main.py", str(scale)]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    printed = [run(1, 1), run(1, 1), run(2, 1), run(2, 3)]
    assert printed == ["11.0 True", "11.0 False", "12.0 True", "36.0 True"]


def test_the_disk_cache_sees_the_order_of_fields(tmp_path):
    (tmp_path / "main.py").write_text(
        "import collections, sys, numpy as np, cubelet as cb\n"
        "pair = collections.namedtuple('Pair', sys.argv[1])(1, 2)\n"
        "print(cb.jit(lambda p: np.r_[p.a, 0])(pair)[0], 'xdsl' in sys.modules)\n"
    )
    printed = [
        subprocess.check_output([sys.executable, "main.py", fields], cwd=tmp_path, text=True)
        for fields in ("a b", "a b", "b a")
    ]
    assert printed == ["1 True\n", "1 False\n", "2 True\n"]


def test_a_result_never_takes_over_an_array_of_another_dtype():
    def f(x):
        order = np.argsort(x, 1).astype(np.float64)
        gaps = order != x
        return order, gaps / gaps.sum(1, keepdims=True)

    assert_agrees(Symbolic(f), np.array([[3.0, 1, 2], [0, 5, 4]]))
