"""Arguments, results, guards and errors."""

import array
import dataclasses
import pickle
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from tensor_generator.agreement import Symbolic, assert_agrees

import cubelet as cb

X = np.arange(6, dtype=np.float32).reshape(2, 3)
Pair = namedtuple("Pair", "low high")


@dataclasses.dataclass
class Particles:
    position: np.ndarray
    step: float

    def moved(self):
        moved = Particles(self.position + np.ones(1) * self.step, self.step)
        return dataclasses.replace(moved, step=self.step / 2)


def test_nested_and_keyword_arguments(jit):
    @jit
    def f(weights, pair, *rest, mode="sum", scale=1):
        total = weights["w"] * pair.high + sum(weights["b"]) + sum(rest)
        return {"total": getattr(total, mode)() * scale, "parts": [Pair(None, total), "text"]}

    weights = {"w": X, "b": [X[0], 2]}
    assert_agrees(f, weights, Pair(None, np.float32(2)), 1, 2.5)
    for scale in (2, 3):
        assert f(weights, Pair(0, 1), mode="max", scale=scale)["total"] == 9 * scale
    assert len(f.compiles) == 2


def test_dataclasses_go_in_and_out(jit):
    f, state = jit(lambda state: state.moved()), Particles(np.zeros(2), 1.0)
    for _ in range(3):
        state = f(state)
    assert (state.position.tolist(), state.step, len(f.compiles)) == ([1.75] * 2, 0.125, 1)


def test_results_keep_their_identities_and_kinds(jit):
    @jit
    def f(x):
        x += 1
        y = x * 2
        return x, y, y, x.sum(), np.array(x.sum()), float(x[0, 0]), len(x)

    for _ in range(2):
        x = X.copy()
        same, y, twin, *scalars = f(x)
        assert same is x and y is twin
        assert list(map(type, scalars)) == [np.float32, np.ndarray, float, int]
        assert scalars == [21, 21, 1, 2]


def test_a_result_is_not_overwritten_by_a_later_call(jit):
    f = jit(lambda x: (x, x.T, x + 1))
    x = X.copy()
    _, turned, first = f(x)
    f(X * 9)
    assert (first.tolist(), turned.tolist()) == ((X + 1).tolist(), X.T.tolist())


def test_awkward_arrays(jit):
    @jit
    def f(x):
        x *= 2
        return x.sum()

    swapped, buffer = np.arange(4, dtype=">f4"), array.array("f", [0, 1, 2, 3])
    unaligned = np.zeros(17, np.uint8)[1:].view(np.float32)
    unaligned[:] = swapped
    for x in (swapped, unaligned, buffer):
        assert (f(x), list(x)) == (12, [0, 2, 4, 6])
    with pytest.raises(ValueError, match="read-only"):
        f(np.broadcast_to(np.float32(1), 1))


def test_transposed_arguments_are_passed_as_dense_ones(jit):
    captured = np.arange(24.0).reshape(4, 3, 2).T

    @jit
    def f(x):
        x[0] += captured[1]
        return x.sum(1)

    x = np.arange(24.0)
    for _ in range(2):
        for view in (
            x.reshape(4, 3, 2).T,
            x.reshape(2, 4, 3).swapaxes(1, 2),
            np.ones((2, 3, 8))[..., ::2],
        ):
            assert assert_agrees(f, view) is None
    assert len(f.compiles) == 3
    assert "strided" not in f.ir(x.reshape(4, 3, 2).T, stage="ssa")


def test_narrow_floats(jit):
    x = np.array([1, -2.5, 3], ml_dtypes.bfloat16)
    assert_agrees(jit(lambda x: (x * x + x, x.max(), x.astype(np.float32))), x)


@pytest.mark.parametrize(
    "split",
    [
        lambda a: (a, a),
        lambda a: (a[1:], a[:-1]),
        lambda a: (a[:, ::-1], a.T),
        lambda a: (a[::2], a[1::2]),
        lambda a: (a, np.broadcast_to(a[1], a.shape)),
    ],
)
def test_overlapping_arguments_see_each_others_writes(jit, split):
    @jit
    def f(x, y):
        x += y
        x[0] *= 2
        return y + 0

    assert_agrees(f, np.ones((4, 4)), np.ones((4, 4)))
    for size in (4, 6):
        assert_agrees(f, *split(np.arange(size * size * 1.0).reshape(size, size)))


def test_fifty_shapes_cost_at_most_three_compiles(jit):
    @jit
    def f(x, y):
        head = x[:10, :20].sum() + x[-30:].mean() + x[2:-2, ::3].sum()
        return (x - y).reshape(-1, 1) / np.sqrt(x.shape[1]) + head, np.arange(len(x)) / len(y)

    sizes = np.random.default_rng(0).integers(2, 60, (50, 2))
    for n, m in [(7, 7), *sizes]:
        assert_agrees(f, np.ones((n, m)), np.arange(m) / 2)
    assert len(f.compiles) <= 3


def test_extents_become_symbols_as_they_change():
    f = cb.jit(lambda x: x + 1, interpret=True)
    for shape, shown in [
        ((5, 3), "5, 3"),
        ((6, 3), "x.0, 3"),
        ((7, 4), "x.0, x.1"),
        ((5, 3), "5, 3"),
    ]:
        f(np.ones(shape))
        assert f"f64[{shown}]" in f.ir(np.ones(shape), stage="ssa")
    assert len(f.compiles) == 3


def test_a_sum_over_a_bounded_extent():
    assert Symbolic(lambda x: x[: len(x) % 100].sum())(np.ones(142)) == 42


def test_scalars_are_run_time_values(trace):
    f = trace(lambda x, n, a: (x[:n] * a + n, np.zeros(n), x[n], x * (a if a > 0 else -a)))
    for n in range(2, 20):
        assert_agrees(f, np.arange(20.0), n, n / 3)
    assert len(f.compiles) == 1
    assert_agrees(f, np.arange(20.0), 3, -1.0)
    assert len(f.compiles) == 2


def test_what_python_forces_is_guarded(trace):
    @trace
    def f(x, n):
        for row in x:
            for _ in range(n):
                row += row
        return f"{x.shape[0]} rows", np.float32(len(x) ** 0.5) > 1.5

    for rows, n in [(2, 1), (2, 2), (3, 2), (2, 1)]:
        assert_agrees(f, np.ones((rows, 3)), n)
    assert len(f.compiles) == 3
    assert "x.0 == 2" in f.compiles[-1]


def test_a_flag_is_the_bool_itself(trace):
    f = trace(lambda x, flag: x + 1 if flag is True else x)
    assert [f(np.zeros(2), flag)[0] for flag in (True, False, 1, True)] == [1, 0, 0, 1]


def test_python_integers_never_wrap(trace):
    f = trace(lambda n: n * n)
    assert f(3) == 9
    with pytest.raises(OverflowError, match="64 bits"):
        f(1 << 40)
    assert f(1 << 70) == 1 << 140


def branches(x):
    if x.sum() > 0:
        return x
    return -x


def decomposes(x):
    return 2 * np.linalg.svd(x)


def excuses(x):
    try:
        return np.linalg.pinv(x)
    except Exception:
        return x * 0


def doubts(x):
    y = x.T + 1
    flat = y.reshape(-1)
    flat[0] = 0
    return y


@pytest.mark.parametrize(
    ("function", "line", "column", "message"),
    [
        (branches, 1, 8, r"depends on array data(.|\n)*cb\.cond"),
        (decomposes, 1, 16, r"np\.linalg\.svd is not supported"),
        (doubts, 3, 5, r"may or may not share(.|\n)*\.copy\(\)"),
        (lambda x: x.flags, 0, 20, r"ndarray\.flags is not supported"),
        (excuses, 2, 16, r"np\.linalg\.pinv is not supported"),
        (lambda x: print(x), 0, 20, "this text depends on array data"),
        (lambda x: x * 1j, 0, 20, "complex128 are not supported"),
        (lambda x: x + x.T, 0, 20, r"broadcast together with shapes \(2, 3\) \(3, 2\)"),
        (lambda x: np.unique(x, axis=0), 0, 20, "unexpected keyword argument 'axis'"),
        (lambda x: [1, 2][x.argmax()], 0, 20, "depends on array data"),
    ],
)
def test_errors_point_at_the_users_line(trace, function, line, column, message):
    with pytest.raises(cb.CompileError, match=message) as error:
        trace(function)(X)
    assert error.value.location == (__file__, function.__code__.co_firstlineno + line, column)
    assert len(error.traceback) <= 3


def test_a_bad_index_raises_when_it_runs(jit):
    def pick(x, i):
        return x[i]

    f = jit(pick)
    assert f(X, np.array([-1])).tolist() == [[3, 4, 5]]
    with pytest.raises(IndexError, match="index 2 is out of bounds") as error:
        f(X, np.array([0, 2]))
    assert error.value.location.line == pick.__code__.co_firstlineno + 1


def test_the_users_own_errors_stay_as_they_are(trace):
    def f(x):
        raise KeyError(x.ndim)

    with pytest.raises(KeyError, match="2"):
        trace(f)(X)


def test_bad_arguments(trace):
    f = trace(lambda x: x)
    for arguments in [(), (np.array(["a"]),), (np.ma.array([1.0]),), (list(range(5000)),)]:
        with pytest.raises(cb.ArgumentError):
            f(*arguments)


def test_threads_share_compiles(jit):
    f = jit(lambda x: x * 2)
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda n: f(np.ones(n)).sum(), range(2, 40)))
    assert (totals, len(f.compiles)) == (list(range(4, 80, 2)), 2)


@cb.jit
def importable(x):
    return x + 1


def test_pickling(trace):
    offset = np.ones(3)
    assert pickle.loads(pickle.dumps(importable)) is importable
    assert pickle.loads(pickle.dumps(trace(lambda x: x + offset)))(X).tolist() == (X + 1).tolist()
