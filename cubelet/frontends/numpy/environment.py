"""The world as a traced function sees it.

NumPy's dispatch protocols miss `np.zeros`, `np.asarray` and `table[indices]`. So the trace runs a
copy of the function and of its helpers, in whose globals and closures NumPy is a proxy and each
array a stand-in. NumPy itself and the user's own objects are never changed.
"""

import builtins
import datetime
import enum
import os
import random
import re
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from types import (
    BuiltinFunctionType,
    CellType,
    FrameType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from cubelet.core import dtypes
from cubelet.core.errors import SourceLocation
from cubelet.frontends.capture import is_library
from cubelet.frontends.kernel.language import Comptime
from cubelet.frontends.numpy import branching, control, dispatch
from cubelet.frontends.numpy.calls import as_leaf
from cubelet.frontends.numpy.changes import Watch, contents_of
from cubelet.frontends.numpy.classes import copy_class, copy_instance, is_users_class
from cubelet.frontends.numpy.functions.creation import convert
from cubelet.frontends.numpy.functions.grids import Subscripted
from cubelet.frontends.numpy.launching import TracedKernel
from cubelet.frontends.numpy.locations import TracedGlobals, change_error
from cubelet.frontends.numpy.numbers import BUILTINS
from cubelet.frontends.numpy.proxies import FunctionProxy, ModuleProxy, Refused, is_callee
from cubelet.frontends.numpy.trees import attributes_of
from cubelet.frontends.numpy.values import Traced
from cubelet.runtime.kernel import Kernel
from cubelet.runtime.launches import Launch

_PLAIN = (type(None), int, float, complex, str, bytes, np.generic, np.dtype, enum.Flag, Traced)
_CONTAINERS = (tuple, list, deque, set, frozenset, dict, MappingProxyType)
_SCALAR_TYPES = frozenset(each.numpy_name for each in dtypes.DTYPES.values())
_CONTROL = {control.cond: branching.cond, control.while_loop: branching.while_loop}
_UNSTEADY_MODULES = ("numpy.random", "random", "_random", "secrets", "uuid", "time", "timeit")
_DRAWS = re.compile(r"rand.*|normal|bernoulli|multinomial|poisson|dropout.*")
_UNSTEADY = (
    *(datetime.datetime, datetime.date, os.urandom, os.getenv, os.environ, os.times, open, input),
    *(np.load, np.loadtxt, np.genfromtxt, np.fromfile, np.memmap, np.save, np.savez, np.savetxt),
)


def _is_unsteady(value: Any) -> bool:
    """Whether it may give something else each time: clocks, random numbers, files, iterators."""
    owner = value.__self__ if isinstance(value, MethodType | BuiltinFunctionType) else None
    if isinstance(owner, random.Random) or type(owner).__module__.startswith("numpy.random"):
        return True
    home = getattr(value, "__module__", None) or type(value).__module__
    is_listed = is_library(home) and f"{home}.".startswith(
        tuple(f"{m}." for m in _UNSTEADY_MODULES)
    )
    draws = hasattr(type(value), "rvs") or (  # SciPy's distributions have that method.
        str(home).partition(".")[0] == "torch" and _DRAWS.fullmatch(getattr(value, "__name__", ""))
    )
    return (
        is_listed
        or bool(draws)
        or isinstance(value, Iterator)
        or any(value is each for each in _UNSTEADY)
    )


class _Globals(TracedGlobals):
    """Empty but for what Python needs. Whatever else turns up in it, the code has assigned."""

    def __init__(self, real: dict[str, Any], environment: "Environment") -> None:
        super().__init__(__name__=real.get("__name__"), __builtins__=_Builtins(self))
        self.is_users = not is_library(real.get("__name__"))
        self.real = real
        self.environment = environment

    def __missing__(self, name: str) -> Any:
        value = self.real[name] if name in self.real else vars(builtins)[name]
        return self.environment.load(value, name, sys._getframe(1))

    def import_module(self, name: str, _: Any = None, *rest: Any) -> Any:
        return self.environment.wrap(__import__(name, self.real, *rest))


class _Builtins(dict[str, Any]):
    """The body of a class skips `__missing__` in its globals, but then looks here."""

    def __init__(self, scope: _Globals) -> None:
        super().__init__(vars(builtins), __import__=scope.import_module)
        self.scope = scope

    def __missing__(self, name: str) -> Any:
        return self.scope.environment.load(self.scope.real[name], name, sys._getframe(1))


class Environment:
    def __init__(self, capture_array: Callable[[np.ndarray, str], Any]) -> None:
        self.capture_array = capture_array
        self.watch = Watch()
        """The copies that traced code must not change."""
        self.assignments: dict[int, SourceLocation | None] = {}
        """By an object's address, where one of its attributes was last set."""
        self._stand_ins: dict[int, tuple[Any, Any]] = {}
        """For each object that was met, itself and its stand-in."""
        self._originals: dict[int, Any] = {}
        self._globals: dict[int, _Globals] = {}

    def load(self, value: Any, name: str, frame: FrameType) -> Any:
        """What `frame` gets when it looks up `name`, and would have found `value`."""
        if isinstance(value, type) and is_callee(frame):
            if value is type:
                return _type
            if issubclass(value, np.generic) and value.__name__ in _SCALAR_TYPES:
                return partial(convert, value)
            if value in BUILTINS:
                return BUILTINS[value]
        return self.wrap(value, name)

    def original(self, value: Any) -> Any:
        """The object that `value` stands for, or `value` itself."""
        return self._originals.get(id(value), value)

    def has_met(self, value: Any) -> bool:
        return id(value) in self._stand_ins

    def wrap(self, value: Any, name: str = "") -> Any:
        if issubclass(type(value), _PLAIN) or id(value) in self._originals:
            return value
        if not self.has_met(value):
            self.remember(value, self._stand_in(value, name))
        return self._stand_ins[id(value)][1]

    def remember(self, value: Any, stand_in: Any) -> Any:
        self._stand_ins[id(value)] = value, stand_in
        self._originals.setdefault(id(stand_in), value)
        return stand_in

    def _stand_in(self, value: Any, name: str) -> Any:
        kind = type(value)
        if isinstance(value, np.ndarray):
            return self.capture_array(value, name)
        if isinstance(value, ModuleType):
            return ModuleProxy(value, self)
        if isinstance(value, _CONTAINERS):
            return copy_instance(value, name, self)
        if _is_unsteady(value):
            return Refused(
                f"'{name or kind.__name__}' may give another value at each call, so it "
                "cannot be used while a function is traced",
                "Use it outside the jit function, and pass the value in as an argument.",
            )
        if isinstance(value, Comptime):
            return self.wrap(value.value, name)
        if isinstance(value, type):
            return copy_class(value, self) if is_users_class(value) else value
        if hasattr(kind, "__array__") or as_leaf(value) is not value:
            return _unwatchable(value, name)
        if (
            kind is SimpleNamespace
            or kind is Namespace
            or is_users_class(kind)
            or _has_arrays(value)
        ):
            made = copy_instance(value, name, self)
            return _unwatchable(value, name) if made is None else made
        if value is np.mgrid or value is np.ogrid or value is np.r_ or value is np.c_:
            return Subscripted(name, value)
        return self._callable(value) if callable(value) else value

    def _callable(self, value: Any) -> Any:
        if isinstance(value, np.ufunc):
            return FunctionProxy(value, partial(dispatch.call_ufunc, value, "__call__"))
        if isinstance(value, Kernel):
            return TracedKernel(value, self)
        if isinstance(value, Launch):
            return self.wrap(value.kernel)[tuple(value.grid)]
        if isinstance(value, partial):
            return partial(
                self.wrap(value.func), *self.wrap(value.args), **self.wrap(value.keywords)
            )
        if isinstance(value, MethodType):
            return MethodType(self.wrap(value.__func__), self.wrap(value.__self__))
        if isinstance(value, FunctionType) and not is_library(value.__globals__.get("__name__")):
            return self.copy_function(value)
        if isinstance(value, BuiltinFunctionType) and isinstance(
            value.__self__, np.ndarray | list | dict | np.ufunc
        ):
            return getattr(self.wrap(value.__self__), value.__name__)
        if dispatch.is_numerical(value):
            return FunctionProxy(value, partial(dispatch.call_function, value))
        if isinstance(value, FunctionType) and "<locals>" in value.__code__.co_qualname:
            return self._decorated(value)
        if isinstance(value, FunctionType | BuiltinFunctionType):
            traced = BUILTINS.get(value) or _CONTROL.get(value)
            return FunctionProxy(value, traced) if traced else value
        if isinstance(value, np.vectorize) or hasattr(value, "nin"):
            return Refused(
                "a vectorized Python function cannot be traced",
                "Write it for whole arrays, with np.where in place of `if`.",
            )
        # Another jit function, or one with `functools.cache`, is traced as if it were plain.
        return self.wrap(value.__wrapped__) if hasattr(value, "__wrapped__") else value

    def _decorated(self, wrapper: Any) -> Any:
        """A function that a library has made, perhaps around one of the user's."""
        if not hasattr(wrapper, "registry"):
            return self.copy_function(wrapper, wrapper.__globals__)

        def by_class(first: Any, /, *rest: Any, **options: Any) -> Any:
            chosen = wrapper.dispatch(self.original(first.__class__))
            return self.wrap(chosen)(first, *rest, **options)

        return FunctionProxy(wrapper, by_class)  # It comes from `functools.singledispatch`.

    def copy_function(
        self, function: FunctionType, scope: dict[str, Any] | None = None
    ) -> FunctionType:
        """The same code, on stand-ins for its closure and, unless `scope` is given, its globals."""
        real, code = function.__globals__, function.__code__
        if scope is None and id(real) not in self._globals:
            self._globals[id(real)] = _Globals(real, self)
        cells = tuple(CellType() for _ in code.co_freevars)
        made = FunctionType(code, scope or self._globals[id(real)], function.__name__, None, cells)
        if not dispatch.is_numerical(function):
            self.remember(function, made)
        for name, cell, source in zip(
            code.co_freevars, cells, function.__closure__ or (), strict=True
        ):
            for content in contents_of(source).values():
                cell.cell_contents = self.wrap(content, name)
            self.watch.add(cell, name)
        made.__defaults__ = self.wrap(function.__defaults__, "defaults")
        made.__kwdefaults__ = self.wrap(function.__kwdefaults__, "defaults")
        made.__dict__ = self.wrap(vars(function), function.__name__)
        return made

    def check_unchanged(self) -> None:
        """Compiled code would not repeat a change to a Python variable or container."""
        for name in (name for each in self._globals.values() for name in each if name[:2] != "__"):
            raise change_error(name, None)
        for change in self.watch.changes():
            raise change_error(change.name, self.assignments.get(id(change.holder)))


def _has_arrays(value: Any) -> bool:
    """A library's object, such as a sparse matrix, may have elements that change."""
    held = () if isinstance(value, FunctionType) else attributes_of(value).values()
    return any(type(item) is np.ndarray for item in held)


def _type(value: Any, *rest: Any) -> Any:
    return value.__class__ if isinstance(value, Traced) else type(value, *rest)


def _unwatchable(value: Any, name: str) -> Refused:
    return Refused(
        f"'{name}' is a {type(value).__name__}, whose changes cannot be watched",
        "Take NumPy arrays or numbers from it outside the jit function, and pass those in.",
    )
