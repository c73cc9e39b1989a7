"""What a function takes from its surroundings is never stale, and is never changed by tracing."""

import array
import dataclasses
import enum
import functools
import math
import random
import time
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

import cubelet as cb

SCALE = 2.0
TABLE = np.arange(5.0)
COUNT = 0
X = np.arange(3.0)


def scaled(x):
    return x * SCALE + np.zeros(len(x))


def test_a_changed_global_of_a_helper_is_seen(jit, monkeypatch):
    f = jit(lambda x: scaled(x))
    assert f(X).tolist() == [0, 2, 4]
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert f(X).tolist() == [0, 3, 6]
    assert "value that it captures" in f.compiles[-1]


def test_captured_arrays_pass_by_reference(jit, monkeypatch):
    monkeypatch.setitem(globals(), "TABLE", np.arange(5.0))
    f, picks = jit(lambda i: TABLE[i] + TABLE.sum()), np.array([4, 0])
    assert f(picks).tolist() == [14, 10]
    TABLE[0] = 100
    assert f(picks).tolist() == [114, 210]
    monkeypatch.setitem(globals(), "TABLE", np.ones(5))
    assert (f(picks).tolist(), len(f.compiles)) == ([6, 6], 1)
    monkeypatch.setitem(globals(), "TABLE", np.ones(9))
    assert f(picks).tolist() == [10, 10]


def test_a_captured_array_can_be_written(jit):
    total = np.zeros(3)

    @jit
    def accumulate(x):
        nonlocal total
        total += x
        return total

    assert accumulate(X) is accumulate(X) is total
    assert total.tolist() == [0, 2, 4]


def test_closures_containers_defaults_and_partials(trace):
    shift, config = 1.0, {"layers": [SimpleNamespace(bias=np.ones(3))], "rng": random.Random(0)}
    times = functools.partial(np.multiply, np.full(3, 2.0))

    @trace
    def f(x, power=2):
        import numpy

        return times(numpy.asarray(x) ** power) + shift + config["layers"][0].bias

    assert f(X).tolist() == [2, 4, 10]
    shift, config["layers"][0].bias = 0.0, np.full(3, 5.0)
    assert f(X).tolist() == [5, 7, 13]
    assert f(X, power=1).tolist() == [5, 7, 9]


class Layer:
    def __init__(self, size):
        self.weights = np.eye(size)

    @property
    def doubled(self):
        return 2 * self.weights

    def __call__(self, x):
        return x @ self.doubled + np.zeros(len(x))


class Shifted(Layer):
    def __call__(self, x):
        return super().__call__(x) + TABLE[1]

    @cb.jit(interpret=True)
    def train(self, x):
        self.weights -= np.outer(x, x)
        return self(x), Layer(len(x))(x), isinstance(self, Layer), type(self) is Shifted


def test_methods_properties_and_classes():
    layer = Shifted(3)
    for _ in range(2):
        expected = X @ (2 * (layer.weights - np.outer(X, X))) + 1
        ours, fresh, *checks = layer.train(X)
        assert (ours.tolist(), fresh.tolist(), checks) == (expected.tolist(), [0, 2, 4], [True] * 2)
    assert len(Shifted.train.compiles) == 1


@np.errstate(all="ignore")
def quiet():
    return TABLE[:3] * 2


@functools.singledispatch
def generic(x):
    return 0


@generic.register
def _(x: np.ndarray):
    return TABLE[:3] * 2


class Point(NamedTuple):
    x: np.ndarray

    def offset(self):
        return TABLE[:3] * 2


class Mode(enum.Enum):
    PLAIN = 1

    def offset(self):
        return TABLE[:3] * 2 if self is Mode(1) else None


class Holder:
    def __init__(self):
        self.offset = TABLE[:3] * 2


class Options(dict):
    __getattr__ = dict.__getitem__

    def offset(self):
        return TABLE[:3] * self.scale


HOLDER, OPTIONS = Holder(), Options(scale=2)


@pytest.mark.parametrize(
    "function",
    [
        lambda p: quiet(),
        lambda p: generic(p.x),
        lambda p: p.offset(),
        lambda p: Mode.PLAIN.offset(),
        lambda p: HOLDER.__class__().offset,
        lambda p: OPTIONS.offset(),
    ],
)
def test_all_the_users_code_is_traced_however_it_is_reached(trace, monkeypatch, function):
    monkeypatch.setitem(globals(), "TABLE", np.arange(5.0))
    f = trace(function)
    assert f(Point(X)).tolist() == [0, 2, 4]
    TABLE[0] = 5
    assert f(Point(X)).tolist() == [10, 2, 4]


def test_a_vectorized_function_is_not_taken_for_a_plain_one(trace):
    total = np.vectorize(lambda v: np.sum(v))
    with pytest.raises(cb.CompileError, match="vectorized"):
        trace(lambda x: total(x))(X)


def test_nested_jit_and_cached_helpers_are_inlined(trace):
    inner, window = cb.jit(scaled), functools.cache(lambda: TABLE[:3] + 1)
    assert trace(lambda x: inner(x) * window())(X).tolist() == [0, 4, 12]
    assert inner.compiles == []


def test_types_keep_their_identity(trace):
    @trace
    def f(x, n):
        kinds = isinstance(x, np.ndarray), isinstance(n, int), isinstance(x[0], np.floating)
        return *kinds, x.dtype.type is np.float64, type(n) is int, x.dtype == float, np.float32(n)

    assert f(X, 3) == (*[True] * 6, np.float32(3))


def test_numpy_is_never_patched(trace):
    before = dict(vars(np)), dict(vars(math))
    trace(lambda x: np.zeros(3) + math.sqrt(len(x)))(X)
    assert all(
        vars(module)[k] is v
        for module, old in zip((np, math), before, strict=True)
        for k, v in old.items()
    )


RNG = np.random.default_rng(0)
COUNTER = iter(range(9))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + time.time(),
        lambda x: x + time.perf_counter(),
        lambda x: x + np.random.rand(3),
        lambda x: x + np.random.default_rng().normal(),
        lambda x: x + RNG.normal(size=3),
        lambda x: x + random.random(),
        lambda x: x + next(COUNTER),
        lambda x: x + np.load("weights.npy"),
    ],
)
def test_clocks_and_generators_are_refused(trace, function):
    with pytest.raises(cb.CompileError, match="another value at each call") as error:
        trace(function)(X)
    assert error.value.location[:2] == (__file__, function.__code__.co_firstlineno)


def test_a_captured_buffer_is_not_frozen(trace):
    buffer = array.array("d", [1, 2, 3])
    with pytest.raises(cb.CompileError, match="cannot be watched"):
        trace(lambda x: x + buffer)(X)


@dataclasses.dataclass
class State:
    x: np.ndarray


def test_side_effects_on_python_objects_are_refused(trace):
    log, calls, holder = [], 0, SimpleNamespace(x=X)

    def assigns_global(x):
        global COUNT
        COUNT += 1

    def assigns_closure(x):
        nonlocal calls
        calls += 1

    for function, argument in [
        (assigns_global, X),
        (assigns_closure, X),
        (lambda x: log.append(x), X),
        (lambda x: setattr(holder, "x", x), X),
        (lambda x: setattr(State, "x", x), X),
        (lambda items: items.append(X), [X]),
    ]:
        with pytest.raises(cb.CompileError, match=r"cannot (change|set)"):
            trace(function)(argument)
    assert (COUNT, calls, log) == (0, 0, [])


def test_draws_of_other_libraries_are_refused():
    stats = pytest.importorskip("scipy.stats")
    with pytest.raises(cb.CompileError, match="may give another value at each call"):
        cb.jit(lambda x: x + stats.norm.rvs(size=3))(np.zeros(3))
    torch = pytest.importorskip("torch")
    with pytest.raises(cb.CompileError, match="may give another value at each call"):
        cb.jit(lambda x: x + torch.randn(3).numpy())(np.zeros(3))
