"""`cb.cond`, `cb.while_loop` and kernel launches, against the same code run as plain Python."""

import queue

import numpy as np
import pytest
from tensor_generator.agreement import assert_agrees, verify_each_pass

import cubelet as cb


def chooses(x, n):
    return cb.cond(x.sum() > 0, lambda y: {"y": y * 2, "n": n}, lambda y: {"y": -y, "n": 0}, x)


def gives_other_sizes(x, n):
    return cb.cond(x[0] > 0, lambda: x[:2] + 1, lambda: x[x < 0]).sum()


def writes_in_a_branch(x, n):
    def clear():
        x[1:] = 0

    tail = x[1:]
    cb.cond(x[0] > 0, clear, lambda: None)
    return tail + 1


def newton(x, n):
    def improve(state):
        root, steps = state
        return (root + abs(x) / root) / 2, steps + 1

    def is_rough(state):
        return abs(state[0] ** 2 - abs(x)).max() > 1e-3

    return cb.while_loop(is_rough, improve, (abs(x) + 1, 0))


def fills_by_index(x, n):
    totals = np.zeros(len(x) + 1, x.dtype)

    def step(i):
        totals[i + 1] = totals[i] + x[i]
        return i + 1

    cb.while_loop(lambda i: i < len(x), step, 0)
    return totals


def updates_its_state_in_place(x, n):
    def step(state):
        y, i, total = state
        y += 1
        return y, i + 1, total + y[i]

    y, _, total = cb.while_loop(lambda state: state[1] < n, step, (x, 0, 0.0))
    return y is x, total


def nests(x, n):
    def collatz(state):
        value, steps = state
        return cb.cond(value % 2 == 0, lambda: value // 2, lambda: 3 * value + 1), steps + 1

    def count(i):
        x[i] += cb.while_loop(lambda state: state[0] != 1, collatz, (i + n, 0))[1]
        return i + 1

    return cb.while_loop(lambda i: i < len(x), count, 0)


def slides(x, n):
    def step(state):
        i, best = state
        return i + 1, np.maximum(best, x[i : i + 2] * x[:2])

    return cb.while_loop(lambda state: state[0] < len(x) - 1, step, (0, np.zeros(2, x.dtype)))


@pytest.mark.parametrize(
    "function",
    [
        chooses,
        gives_other_sizes,
        writes_in_a_branch,
        newton,
        fills_by_index,
        updates_its_state_in_place,
        nests,
        slides,
    ],
)
def test_agrees_with_python(jit, function):
    f, x = jit(function), np.array([3, -1, 4, -1, 5], np.float32)
    for arguments in [(x, 2), (-x[:4], 3)]:
        assert assert_agrees(f, *arguments) is None
    verify_each_pass(f, *arguments)


def test_a_scalar_has_no_memory_to_lend_to_an_array():
    f = cb.jit(lambda x, n: np.where(cb.cond(x.any(), lambda: n + n, lambda: n * n) > x, 1.0, 2))
    assert f(np.ones((1, 1), np.int16), np.array(3)).tolist() == [[1]]


def test_only_the_chosen_branch_runs(jit):
    f = jit(lambda x, i: cb.cond(i[0] < len(x), lambda: x[i[0]], lambda: x[0] * 0))
    assert [f(np.arange(3.0), np.array([i, 0])) for i in (2, 7)] == [2, 0]


def leaks(x):
    kept = queue.SimpleQueue()
    cb.cond(x[0] > 0, lambda: kept.put(x + 1), lambda: None)
    return kept.get()


def writes_to_either(x):
    y = cb.cond(x[0] > 0, lambda: x, lambda: x * 2)
    y += 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: cb.cond(x > 0, lambda: x, lambda: x), "one element"),
        (lambda x: cb.cond(x[0] > 0, lambda: x, lambda: (x, x)), "must be alike"),
        (lambda x: cb.cond(x[0] > 0, lambda: x, lambda: x > 0), "must be alike"),
        (lambda x: cb.while_loop(lambda y: y[0] < 9, lambda y: y[1:], x), "must be alike"),
        (lambda x: cb.while_loop(lambda y: x.fill(1) or y[0] < 9, np.exp, x), "test of a loop"),
        (leaks, "outlived"),
        (writes_to_either, "may or may not share"),
    ],
)
def test_refusals(trace, function, message):
    with pytest.raises(cb.CompileError, match=message):
        trace(function)(np.ones(3))


WEIGHTS = np.array([1, 10], np.float32)


@cb.kernel
def axpy(a, x, y, weighted: cb.Comptime = False):
    i = cb.ABSOLUTE_POS
    if i < len(x):
        y[i] += a * x[i] * (WEIGHTS[i % 2] if weighted else 1)


def test_launching_a_kernel(jit):
    @jit
    def f(x, rows):
        y = np.ones_like(x)
        axpy[(len(x) + 31) // 32, 32](2, np.sqrt(x * x), y)
        axpy[(len(x) + 31) // 32, 32](x[1], y, y, weighted=True)
        axpy[2, 32](0.5, rows[0], rows[1])
        return y - 1

    for n in (5, 40, 33):
        assert assert_agrees(f, np.arange(n, dtype=np.float32), np.ones((2, n))) is None
    assert len(f.compiles) == 2


def test_a_kernel_cannot_write_to_what_may_overlap(trace):
    with pytest.raises(cb.CompileError, match="may overlap"):
        trace(lambda x: axpy[1, 32](1, x[1:], x[:-1]))(np.ones(9))
