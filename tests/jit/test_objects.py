"""Classes as people write them, and functions that change the objects that they are given."""

import abc
import copy
import dataclasses
import functools
import gc
import weakref
from types import SimpleNamespace
from typing import Generic, TypeVar

import numpy as np
import pytest

import cubelet as cb

X = np.arange(6.0).reshape(2, 3) / 4
T = TypeVar("T")


class Module(abc.ABC, Generic[T]):
    def __call__(self, x):
        return self.forward(x)

    @abc.abstractmethod
    def forward(self, x): ...


class Dense(Module[float]):
    def __init__(self, owner, rows, columns):
        self.owner, self.seen = owner, None
        self.weights = np.linspace(-1, 1, rows * columns).reshape(rows, columns)

    def forward(self, x):
        self.seen = x
        return x @ self.weights

    def backward(self, gradient):
        before = gradient @ self.weights.T
        self.weights = self.weights - self.owner.rate * self.seen.T @ gradient
        return before


class Network:
    def __init__(self):
        self.layers = [Dense(self, 3, 4), Dense(self, 4, 1)]
        self.rate, self.steps, self.losses = 0.1, 0, []

    def train(self, x):
        for layer in self.layers:
            x = layer(x)
        loss = (x**2).mean()
        for layer in reversed(self.layers):
            x = layer.backward(x)
        self.steps += 1
        self.rate *= 0.9
        return loss

    __call__ = train


@pytest.mark.parametrize(
    "bind",
    [
        lambda jit, network: functools.partial(jit(Network.train), network),
        lambda jit, network: jit(network.train),
        lambda jit, network: jit(network),
    ],
)
def test_a_method_changes_its_object(trace, bind):
    ours, theirs = Network(), Network()
    train = bind(trace, ours)
    for _ in range(6):
        ours.losses.append(train(X))
        theirs.losses.append(theirs.train(X))
    assert ours.losses == pytest.approx(theirs.losses, rel=1e-12)
    assert (ours.steps, ours.rate, type(ours.steps)) == (6, theirs.rate, int)
    assert ours.layers[0].seen is X and ours.layers[0].owner is ours
    assert len(getattr(train, "func", train).compiles) <= 3


def test_changes_reach_each_object_that_is_passed(jit):
    class Wave:
        def __init__(self, u):
            self.u, self.before, self.time = u, u.copy(), 0.0

        @jit
        def step(self, dt):
            self.u, self.before = 2 * self.u - self.before + dt, self.u
            self.time += dt
            return self

    first, second = Wave(np.zeros(3)), Wave(np.ones(3))
    assert first.step(0.5).step(0.5) is first and second.step(2.0) is second
    assert (first.u[0], first.before[0], first.time, second.u[0]) == (1.5, 0.5, 1, 3)
    assert len(Wave.step.compiles) == 1


def test_changes_to_containers(jit):
    @jit
    def f(table, items, same, spare):
        table["sum"] = table.pop("a") + table["b"]
        items[0], items[1] = items[1], items[0] * 2
        spare.first = same[0]
        del spare.old
        return table

    for _ in range(2):
        table, items, spare = {"a": X, "b": 1}, [X, 7], SimpleNamespace(old=1)
        assert f(table, items, items, spare) is table
        assert list(table) == ["b", "sum"] and table["sum"].tolist() == (X + 1).tolist()
        assert (items[0], items[1].tolist(), vars(spare)) == (7, (X * 2).tolist(), {"first": 7})


def test_an_argument_that_is_also_captured_is_not_changed(trace):
    table = {"n": 1}

    def f(given):
        given["n"] += 1
        return table["n"]

    with pytest.raises(cb.ArgumentError, match="also captures"):
        trace(f)(table)


def test_a_change_to_a_captured_object_is_an_error_at_its_line(trace):
    network = Network()
    with pytest.raises(cb.CompileError, match=r"cannot change 'network") as error:
        trace(lambda x: network.layers[0](x))(X)
    assert error.value.location.line == Dense.forward.__code__.co_firstlineno + 1
    assert network.layers[0].seen is None


def test_a_branch_or_a_loop_cannot_change_python_state(trace):
    def branches(x, counter):
        cb.cond(x.sum() > 0, lambda: counter.update(n=counter["n"] + 1), lambda: None)

    def loops(x, _):
        seen = []
        cb.while_loop(lambda v: v.sum() < 9, lambda v: seen.append(1) or v + 1, x)
        return len(seen)

    for function in (branches, loops):
        with pytest.raises(cb.CompileError, match="a branch or a loop cannot change"):
            trace(function)(X, {"n": 0})


class Dual:
    __slots__ = ("_value", "slope")

    def __init__(self, value, slope):
        self.value, self.slope = value, slope

    @property
    def value(self):
        return self._value

    @value.setter
    def value(self, value):
        self._value = np.maximum(value, 0.5)

    @classmethod
    def variable(cls, x):
        return cls(x, np.ones_like(x))

    def __mul__(self, other):
        return type(self)(self.value * other.value, 2 * self.value * other.slope)


def test_new_objects_behave_and_come_back(trace):
    def f(x):
        return Dual.variable(x) * copy.deepcopy(Dual.variable(x))

    ours, theirs = trace(f)(X), f(X)
    assert type(ours) is Dual
    assert np.array_equal([ours.value, ours.slope], [theirs.value, theirs.slope])


@dataclasses.dataclass(frozen=True)
class Settings:
    gain: float
    taps: np.ndarray = dataclasses.field(default_factory=lambda: np.ones(3))

    def __post_init__(self):
        object.__setattr__(self, "inverse", 1 / self.gain)

    @functools.cached_property
    def scaled(self):
        return self.taps * self.inverse


def test_dataclass_machinery(trace):
    captured = Settings(4.0)

    def f(settings):
        doubled = dataclasses.replace(settings, gain=settings.gain * 2)
        return doubled.scaled + dataclasses.asdict(settings)["taps"] + captured.scaled

    jitted = trace(f)
    for gain in (1.0, 2.0):  # NumPy's run fills the cache of the captured object.
        assert jitted(Settings(gain)).tolist() == f(Settings(gain)).tolist()


def test_numpy_functions_keep_their_names_and_serve_as_keys(trace):
    slopes = {np.tanh: lambda y: 1 - y * y}
    f = trace(lambda x, g, total: {total.__name__: total(slopes[g](g(x)))})
    assert f(X, np.tanh, np.mean) == {"mean": pytest.approx(np.mean(1 - np.tanh(X) ** 2))}


def test_earlier_objects_are_let_go():
    class Field:
        def __init__(self):
            self.cells = np.zeros(50 << 20, np.uint8)

        @cb.jit
        def first(self):
            return self.cells[0]

    alive = weakref.WeakSet()
    for _ in range(12):
        alive.add(field := Field())
        assert field.first() == 0
    gc.collect()
    assert len(alive) <= 4 and len(Field.first.compiles) == 1


def test_the_arrays_of_a_librarys_object_are_never_stale(trace):
    matrix = pytest.importorskip("scipy.sparse").csr_array(np.eye(3))
    f = trace(lambda x: matrix.data * 2 * x[matrix.indices])
    assert f(X[1]).tolist() == [1.5, 2, 2.5]
    matrix.data[0] = 0
    assert f(X[1]).tolist() == [0, 2, 2.5]
    with pytest.raises(cb.CompileError):
        trace(lambda x: matrix.toarray() @ x)(X[1])


def test_a_class_that_is_defined_inside(trace):
    def f(x):
        @dataclasses.dataclass
        class Scaled:
            array: np.ndarray
            factor: float = np.pi

        return (scaled := Scaled(x)).array * scaled.factor

    assert trace(f)(X).tolist() == (X * np.pi).tolist()


def test_numpys_own_functions_compile(trace):
    assert trace(np.sum)(X, axis=0).tolist() == X.sum(0).tolist()
    assert trace(functools.partial(np.clip, a_min=0, a_max=1))(X).max() == 1
