"""Control flow, helper functions and compile-time values mean what they mean in Python."""

import enum
import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from kernel_frontend import random_functions
from kernel_frontend.oracle import check_against_python, launch_each

import cubelet as cb

X = np.array([5, 0, 27, -3, 8, 1, 12, 6, -9, 2, 7])


def check(function, columns):
    check_against_python(function, len(X), X, np.zeros((len(X), columns), np.int64))


def test_loops_with_exits():
    def loops(i, x, out):
        n, steps = abs(x[i]), 0
        while n != 1:
            if n == 0:
                steps = -1
                break
            steps += 1
            if n % 2:
                n = 3 * n + 1
                continue
            n //= 2
        else:
            steps += 1000
        for j in range(len(x) - 1, i, -2):
            if x[j] < 0:
                break
        else:
            j = -1
        out[i, :2] = steps, j
        while True:
            out[i, 2] += 1
            if out[i, 2] > i:
                return

    check(loops, 3)


def test_logic_short_circuits_and_gives_operands():
    def logic(i, x, out):
        out[i, 0] = i + 1 < len(x) and x[i + 1] > 0
        out[i, 1] = i == 0 or x[i - 1]
        out[i, 2] = x[i] and 100 // x[i] or -1  # noqa: RUF021
        out[i, 3] = 0 < i < len(x) - 1 > x[i + 1]
        out[i, 4] = (not x[i]) + (x[i] in (5, 8)) + 4 * (i not in range(3))
        k = i
        while (k := k - 3) > 0 and (last := x[k]) > 0:
            out[i, 5] += last

    check(logic, 6)


def test_variables_that_only_some_paths_assign():
    def carried(i, x, out):
        if i % 2:
            odd = x[i]
        for j in range(4):
            if j % 3 == 0:
                held = x[j] + i
            if j:
                out[i, 0] += held * previous  # noqa: F821
            previous = x[j]  # noqa: F841
        out[i, 1] = odd if i % 2 else held
        if i:  # noqa: SIM108
            unused = x
        else:
            unused = 1.5  # noqa: F841

    check(carried, 2)


def test_tuples_are_unpacked_swapped_and_indexed():
    def tuples(i, x, out):
        a, b = pair = 0, 1
        for _ in range(i):
            a, b = b, a + b
            pair = pair[1], pair[0] + 2
        first, *middle, last = (*pair, a, x[i])
        table = ((1, 2), (3, x[0]), (5, 6))
        out[i, :5] = first, sum(middle), last, table[i % 3][1], pair == (0, 1)
        for k, (p, q) in enumerate(table, start=1):
            out[i, 5] += k * p * q
        for step in (4, 2, 1):
            if step < i:
                break
            out[i, 6] += step
        out[i, 7] = max(x[(i + k) % len(x)] for k in range(5) if k != 2)

    check(tuples, 8)


def test_loops_over_arrays():
    def iterate(i, x, out):
        for k, (a, b) in enumerate(zip(x, reversed(x[i:]), strict=False)):
            out[i, 0] += k * a * b
        for k in reversed(range(1, i, 2)):
            out[i, 1] = 3 * out[i, 1] + k

    check(iterate, 2)


def test_match():
    def classify(i, x, out):
        match x[i] % 5:
            case 0:
                kind = 10
            case 1 | 2 if i > 4:
                kind = 20
            case other:
                kind = other
        out[i] = kind

    check(classify, 1)


def find(x, wanted, start=0, *, missing=-1):
    for j in range(start, len(x)):
        if x[j] == wanted:
            return j, True
    return missing, False


def power(x, n):
    return 1 if n == 0 else x * power(x, n - 1)


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


@doubled
def offset(x, by=1):
    return x + by


class Point(NamedTuple):
    x: int
    y: int = 7

    def norm(self):
        return abs(self.x) + abs(self.y)


class Mode(enum.IntEnum):
    LOW = 1
    HIGH = 4


@dataclass
class Settings:
    scale: int
    names: dict

    def __call__(self, value):
        return self.scale * value + self.names["bias"]


SETTINGS = Settings(3, {"bias": 5})
TABLE = np.arange(12).reshape(3, 4)
WEIGHTS = [2, 3, 5]


def test_helpers_are_inlined():
    triple = functools.partial(power, n=3)

    def calls(i, x, out):
        def scaled(value, by=i):
            return value * by + base

        base = 100
        out[i, :2] = find(x, i, missing=-7)
        out[i, 2:5] = triple(x[i]), offset(i, by=x[i]), scaled(2) + (lambda v: -v)(i)
        point = Point(x[i]) if i % 2 else Point(y=i, x=1)
        out[i, 5:] = point.norm(), SETTINGS(i), TABLE[i % 3, -1] * WEIGHTS[i % 3], Mode.HIGH * i

    check(calls, 9)


def test_imports_and_global_statements():
    def imports(i, x, out):
        global WEIGHTS
        import math
        from operator import add as plus

        out[i] = plus(math.floor(x[i] / 2), WEIGHTS[1])

    check(imports, 1)


def test_comptime_values_prune_branches_and_size_arrays():
    @cb.kernel
    def fold(x, out, size: cb.Comptime[int], combine=max, extra=None):
        window = cb.local_array(size + cb.CUBE_DIM // cb.SUBCUBE_DIM, x.dtype)
        window[:size] = x[:size]
        total = window[0]
        for value in window[1:size]:
            total = combine(total, value)
        if extra is not None:
            total += extra[0]
        out[0] = total if size > 1 else np.iinfo(x.dtype).max

    out = np.zeros(1, np.int64)
    for arguments, expected in (((3,), 27), ((4, min, X), 2), ((1,), 2**63 - 1)):
        fold[1, 1](X, out, *arguments)
        assert out[0] == expected


def test_a_long_chain_of_branches():
    lines = ["def chain(i, out):", "    v = 0"]
    lines += [f"    if i == {k}: v = {k * k}" for k in range(400)]
    text, scope = "\n".join([*lines, "    out[i] = v"]), {}
    exec(text, scope)
    out = np.zeros(8, np.int64)
    launch_each(scope["chain"], 8, out, interpret=True)
    assert out.tolist() == [k * k for k in range(8)]


@pytest.mark.parametrize("interpret", [False, True])
def test_assert_and_raise(interpret):
    def guarded(i, x, limit):
        assert x[i] != limit
        assert x[i] != limit + 1, f"x[{i}] is {x[i]:03d}"
        if x[i] == limit + 2:
            raise ValueError("{found}", i)

    launch_each(guarded, len(X), X, 100, interpret=interpret)
    for limit, kind, text in (
        (27, AssertionError, r"assertion failed: x\[i\] != limit"),
        (26, AssertionError, r"x\[2\] is 027"),
        (25, ValueError, "ValueError: {found}, 2"),
    ):
        with pytest.raises(kind, match=text) as caught:
            launch_each(guarded, len(X), X, limit, interpret=interpret)
        assert isinstance(caught.value, cb.KernelError)


@pytest.mark.parametrize("interpret", [False, True])
def test_print_writes_what_python_writes(interpret, capsys):
    def speak(i, x, y):
        print("unit {", i, x[i], (y[i], x[i] > 0), None, x.shape, sep="|", end="é\n")
        print(f"{y[i]:8.3f} {x[i]=:#x} {'text'!r} {2**70}")

    x, y = np.array([-5]), np.array([0.1], np.float32)
    launch_each(speak, 1, x, y, interpret=interpret)
    assert capsys.readouterr().out.splitlines() == [
        "unit {|0|-5|(0.1, False)|None|(1,)é",
        f"   0.100 x[i]=-0x5 'text' {2**70}",
    ]


@pytest.mark.parametrize("seed", range(12))
def test_random_functions(seed):
    random_functions.check(seed)
