"""A changed value never gives a stale answer, and an unchanged one costs no compile."""

import dataclasses
import functools
import inspect
import types

import numpy as np
import pytest

import cubelet as cb
from cubelet.frontends.capture import capture
from cubelet.runtime.library import runtime
from cubelet.runtime.variants import pack_guards

OFFSET = 1
TABLE = np.arange(4.0)


def helper(x):
    return x + OFFSET


def result_of(kernel):
    out = np.zeros(1)
    kernel[1, 1](out)
    return out[0]


def test_a_helpers_global(monkeypatch, compiles):
    @cb.kernel
    def add(out):
        out[0] = helper(10)

    assert result_of(add) == 11
    for value in (2, 1, 2):
        monkeypatch.setitem(globals(), "OFFSET", value)
        assert result_of(add) == 10 + value
    assert len(compiles) == 2


def test_captured_arrays_pass_by_reference(monkeypatch, compiles):
    @cb.kernel
    def look_up(out):
        out[0] = TABLE[2] + len(TABLE)

    for table in (np.arange(4.0), np.ones(4), np.ones(8)[::2], np.ones(5)):
        monkeypatch.setitem(globals(), "TABLE", table)
        assert result_of(look_up) == table[2] + len(table)
        table[2] = 50
        assert result_of(look_up) == 50 + len(table)
    assert len(compiles) == 3


def test_an_array_that_a_property_derives(compiles):
    class Weights:
        values = np.arange(4.0)

        @property
        def backwards(self):
            return self.values[::-1]

    weights = Weights()

    @cb.kernel
    def first(out):
        out[0] = weights.backwards[0]

    assert (result_of(first), result_of(first), len(compiles)) == (3, 3, 1)
    weights.values = np.arange(4.0) * 2
    assert result_of(first) == 6


def test_an_array_that_a_property_computes(compiles):
    class Weights:
        values = np.arange(4.0)
        doubled = property(lambda self: self.values * 2)

    weights = Weights()

    @cb.kernel
    def last(out):
        out[0] = weights.doubled[3]

    assert (result_of(last), result_of(last), len(compiles)) == (6, 6, 1)
    weights.values[3] = 5
    assert result_of(last) == 10


def test_a_value_that_changes_during_a_compile_spoils_no_cache(monkeypatch):
    @cb.kernel
    def add(out):
        out[0] = helper(20)

    def build_after_a_change(*arguments):
        monkeypatch.setitem(globals(), "OFFSET", 5)
        return cb.Kernel.build(add, *arguments)

    monkeypatch.setattr(add, "build", build_after_a_change)
    assert result_of(add) == 25
    monkeypatch.undo()
    assert result_of(add) == result_of(cb.kernel(add)) == 21


@dataclasses.dataclass
class Config:
    scale: float = 1.0
    steps: int = 0

    def apply(self, x):
        return x * self.scale

    @property
    def doubled(self):
        return Config(2 * self.scale)


class Slotted:
    __slots__ = ("scale",)

    def __call__(self, x):
        return x * self.scale


def changes():
    """Functions, each with a change to its meaning."""
    config, slotted, module = Config(), Slotted(), types.ModuleType("users_module")
    slotted.scale, module.limit = 1, 1
    numbers, table, members, nested = [1, 2], {"n": 1}, {1}, {"a": [Config()]}
    zero, scaled = 0.0, functools.partial(Config.apply, config)

    def default(x=1):
        return x

    def reloaded():
        return 1

    def rebind_zero():
        nonlocal zero
        zero = -0.0

    def scale():
        config.scale += 1

    yield lambda: config.scale, scale
    yield lambda: config.apply(1), scale
    yield lambda: scaled(1), scale
    yield lambda: helper(config).doubled.doubled.scale, scale
    yield lambda: config.doubled.scale, scale
    yield lambda: getattr(config, "sc" + str(zero)), scale
    yield lambda: [config.scale for _ in range(2)], scale
    yield lambda: config.apply(1), lambda: setattr(config, "apply", abs)
    yield lambda: slotted(1), lambda: setattr(slotted, "scale", True)
    yield lambda: module.limit, lambda: setattr(module, "limit", 2)
    yield lambda: helper(module).limit, lambda: delattr(module, "limit")
    yield lambda: numbers[0], lambda: numbers.reverse()
    yield lambda: sum(numbers), lambda: numbers.append(3)
    yield lambda: table["n"], lambda: table.update(n=1.0)
    yield lambda: table.get("m"), lambda: table.update(m=1)
    yield lambda: 2 in members, lambda: members.add(2)
    yield lambda: [c.scale for c in nested["a"]], lambda: setattr(nested["a"][0], "scale", 3.0)
    yield lambda: zero, rebind_zero
    yield lambda: default(), lambda: setattr(default, "__defaults__", (2,))
    yield lambda: reloaded(), lambda: setattr(reloaded, "__code__", (lambda: 2).__code__)
    shadowed = eval("lambda: len", scope := {})
    yield shadowed, lambda: scope.update(len=abs)


def holds(captured):
    checks = pack_guards(captured.guards)
    return runtime().call("all_hold", id(checks))


@pytest.mark.parametrize("number", range(len(list(changes()))))
def test_a_change_breaks_a_guard_and_alters_the_key(number):
    function, change = list(changes())[number]
    before = capture(function)
    assert holds(before) and capture(function).key == before.key and not before.opaque
    change()
    assert not holds(before)
    assert capture(function).key != before.key


def test_what_the_code_does_not_read_may_change():
    class Plain:
        scale, steps, apply = 1.0, 0, Config.apply

    config, table = Plain(), {"n": 1, "time": 0}

    def function():
        return config.scale + config.apply(table["n"]) + np.float32(cb.UNIT_POS)

    before = capture(function)
    config.steps, table["time"], config.scale = 5, 5, float("1.0")
    assert holds(before) and capture(function).key == before.key


def test_objects_of_unknown_state_are_known_by_address():
    first, second = np.random.default_rng(1), np.random.default_rng(1)
    assert capture(first).opaque == (first,)
    assert capture(first).key != capture(second).key


def test_the_types_of_numba_are_known_by_name():
    numba = pytest.importorskip("numba")
    single, double = capture(lambda: numba.float32), capture(numba.float64)
    assert not single.opaque and capture(numba.float32).key != double.key


def test_long_chains_and_cycles():
    chain = None
    for number in range(5000):
        chain = [number, chain]
    chain[0] = chain
    assert holds(capture(lambda: chain))


def test_no_two_of_our_functions_share_a_key():
    from cubelet import cuda

    owners = (cb, cuda, cuda.atomic, cuda.libdevice, cuda.fp16)
    members = (getattr(owner, name, None) for owner in owners for name in dir(owner))
    functions = set(filter(inspect.isfunction, members))
    assert len({capture(function).key for function in functions}) == len(functions) > 200
