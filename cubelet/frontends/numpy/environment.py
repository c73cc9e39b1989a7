"""The world as a traced function sees it.

NumPy's dispatch protocols miss `np.zeros`, `np.asarray` and `table[indices]`. So the trace runs a
copy of the function and of its helpers, in whose globals and closures NumPy is a proxy and each
array a stand-in. NumPy itself and the user's own objects are never changed.
"""

import builtins
import copy
import datetime
import enum
import operator
import os
import random
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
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
from cubelet.core.errors import CompileError
from cubelet.frontends.capture import is_library
from cubelet.frontends.kernel.language import Comptime
from cubelet.frontends.numpy import branching, control, dispatch
from cubelet.frontends.numpy.calls import as_leaf
from cubelet.frontends.numpy.functions.creation import convert
from cubelet.frontends.numpy.launching import TracedKernel
from cubelet.frontends.numpy.locations import TracedGlobals
from cubelet.frontends.numpy.numbers import BUILTINS
from cubelet.frontends.numpy.proxies import Proxy, Refused, UfuncProxy, is_callee
from cubelet.frontends.numpy.values import Traced
from cubelet.runtime.kernel import Kernel
from cubelet.runtime.launches import Launch

_PLAIN = (type(None), int, float, complex, str, bytes, np.generic, np.dtype, enum.Enum, Traced)
_SCALAR_TYPES = frozenset(each.numpy_name for each in dtypes.DTYPES.values())
_CONTROL = {control.cond: branching.cond, control.while_loop: branching.while_loop}
_UNSTEADY_MODULES = ("numpy.random", "random", "_random", "secrets", "uuid", "time", "timeit")
_UNSTEADY = (
    *(datetime.datetime, datetime.date, os.urandom, os.getenv, os.environ, os.times, open, input),
    *(np.load, np.loadtxt, np.genfromtxt, np.fromfile, np.memmap, np.save, np.savez, np.savetxt),
)


def _is_unsteady(value: Any) -> bool:
    """Whether it may give something else each time: clocks, random numbers, files, iterators."""
    owner = getattr(value, "__self__", None)
    if isinstance(owner, random.Random) or type(owner).__module__.startswith("numpy.random"):
        return True
    home = getattr(value, "__module__", None) or type(value).__module__
    is_listed = is_library(home) and f"{home}.".startswith(
        tuple(f"{m}." for m in _UNSTEADY_MODULES)
    )
    return is_listed or isinstance(value, Iterator) or any(value is each for each in _UNSTEADY)


class _Globals(TracedGlobals):
    """Empty but for what Python needs. Whatever else turns up in it, the code has assigned."""

    def __init__(self, real: dict[str, Any], environment: "Environment") -> None:
        super().__init__(
            __name__=real.get("__name__"),
            __builtins__={**vars(builtins), "__import__": self._import},
        )
        self.real = real
        self.environment = environment

    def __missing__(self, name: str) -> Any:
        value = self.real[name] if name in self.real else vars(builtins)[name]
        return self.environment.load(value, name, sys._getframe(1))

    def _import(self, name: str, _: Any = None, *rest: Any) -> Any:
        return self.environment.wrap(__import__(name, self.real, *rest))


class Environment:
    def __init__(self, capture_array: Callable[[np.ndarray, str], Any]) -> None:
        self.capture_array = capture_array
        self._wrapped: dict[int, tuple[Any, Any]] = {}
        """For each object that was met, itself and its stand-in."""
        self._globals: dict[int, _Globals] = {}
        self._watched: list[tuple[str, Callable[[], list[Any]], list[Any]]] = []
        """Copies that traced code might change: a name, how to read one, and what it held."""

    def load(self, value: Any, name: str, frame: FrameType) -> Any:
        """What `frame` gets when it looks up `name`, and would have found `value`."""
        if isinstance(value, type) and is_callee(frame):
            if value is type:
                return self._type
            if value is super:
                return partial(self._super, frame)
            if issubclass(value, np.generic) and value.__name__ in _SCALAR_TYPES:
                return partial(convert, value)
            if value in BUILTINS:
                return BUILTINS[value]
        return self.wrap(value, name)

    def _type(self, value: Any, *rest: Any) -> Any:
        return type(value, *rest) if rest else self.wrap(value.__class__)

    def _super(self, frame: FrameType, *arguments: Any) -> "_Super":
        implied = frame.f_locals.get("__class__"), frame.f_locals[frame.f_code.co_varnames[0]]
        kind, instance = arguments or implied
        return _Super(super(self.original(kind), instance), self)

    def original(self, value: Any) -> Any:
        """The object that `value` stands for, or `value` itself."""
        return next((real for real, own in self._wrapped.values() if own is value), value)

    def wrap(self, value: Any, name: str = "") -> Any:
        if isinstance(value, _PLAIN) or issubclass(type(value), Proxy | Refused):
            return value
        if id(value) not in self._wrapped:
            self._remember(value, self._stand_in(value, name))
        return self._wrapped[id(value)][1]

    def _remember(self, value: Any, stand_in: Any) -> Any:
        self._wrapped[id(value)] = value, stand_in
        return stand_in

    def _stand_in(self, value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            return self.capture_array(value, name)
        if isinstance(value, ModuleType):
            return Proxy.of(value, self)
        if _is_unsteady(value):
            return Refused(
                f"'{name or type(value).__name__}' may give another value at each call, so it "
                "cannot be used while a function is traced",
                "Use it outside the jit function, and pass the value in as an argument.",
            )
        if isinstance(value, tuple):
            items = [self.wrap(item, f"{name}[{i}]") for i, item in enumerate(value)]
            if all(map(operator.is_, items, value)):
                return value
            return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
        if isinstance(value, list | deque | set | dict | MappingProxyType):
            return self._copy_container(value, name)
        if isinstance(value, Comptime):
            return self.wrap(value.value, name)
        if isinstance(value, type):
            is_plain = is_library(value.__module__) or issubclass(
                value, (BaseException, tuple, enum.Enum)
            )
            return value if is_plain else Proxy.of(value, self)
        if hasattr(type(value), "__array__") or as_leaf(value) is not value:
            return Refused(
                f"'{name}' is a {type(value).__name__}, whose changes cannot be watched",
                "Make it a NumPy array with np.asarray, outside the jit function.",
            )
        if callable(value) and (stand_in := self._callable(value)) is not None:
            return stand_in
        if value is np.mgrid or value is np.ogrid or value is np.r_ or value is np.c_:
            return dispatch.Subscripted(name, value)
        is_own = isinstance(value, SimpleNamespace | Namespace) or not is_library(
            type(value).__module__
        )
        return Proxy.of(value, self) if is_own else value

    def _callable(self, value: Any) -> Any:
        if isinstance(value, np.ufunc):
            return UfuncProxy(value)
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
            return self._copy_function(value)
        if isinstance(value, BuiltinFunctionType) and isinstance(
            value.__self__, np.ndarray | list | dict | np.ufunc
        ):
            return getattr(self.wrap(value.__self__), value.__name__)
        if str(getattr(value, "__module__", "")).partition(".")[0] == "numpy":
            return partial(dispatch.call_function, value)
        if isinstance(value, FunctionType | BuiltinFunctionType):
            return BUILTINS.get(value) or _CONTROL.get(value, value)
        # Another jit function, or one with `functools.cache`, is traced as if it were plain.
        is_wrapper = is_library(type(value).__module__) and hasattr(value, "__wrapped__")
        return self.wrap(value.__wrapped__) if is_wrapper else None

    def _watch(self, name: str, read: Callable[[], list[Any]]) -> None:
        self._watched.append((name, read, read()))

    def _copy_container(self, value: Any, name: str) -> Any:
        made = self._remember(
            value, copy.copy(dict(value) if type(value) is MappingProxyType else value)
        )
        if isinstance(made, dict):
            made.update({key: self.wrap(item, f"{name}[{key!r}]") for key, item in value.items()})
            self._watch(name, lambda: [*made, *made.values()])
            return made
        for i, item in enumerate(() if isinstance(made, set) else value):
            made[i] = self.wrap(item, f"{name}[{i}]")  # pyright: ignore
        self._watch(name, lambda: [*made])
        return made

    def _copy_function(self, function: FunctionType) -> FunctionType:
        real, code = function.__globals__, function.__code__
        if id(real) not in self._globals:
            self._globals[id(real)] = _Globals(real, self)
        cells = tuple(CellType() for _ in code.co_freevars)
        made = FunctionType(code, self._globals[id(real)], function.__name__, None, cells)
        self._remember(function, made)
        for name, cell, source in zip(
            code.co_freevars, cells, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # The cell is empty.
                content = source.cell_contents
                cell.cell_contents = content if name == "__class__" else self.wrap(content, name)
                self._watch(name, lambda cell=cell: [cell.cell_contents])
        made.__defaults__ = self.wrap(function.__defaults__, "defaults")
        made.__kwdefaults__ = self.wrap(function.__kwdefaults__, "defaults")
        made.__dict__ = self.wrap(vars(function), function.__name__)
        return made

    def check_unchanged(self) -> None:
        """Compiled code would not repeat a change to a Python variable or container."""
        changed = [name for each in self._globals.values() for name in each if name[:2] != "__"]
        for name, read, before in self._watched:
            if len(now := read()) != len(before) or not all(map(operator.is_, now, before)):
                changed.append(name)
        if changed:
            raise CompileError(
                f"a jit function cannot change '{changed[0]}', which is not its own",
                remedy="Return the new value, or write into an array, as in `x[...] = value`.",
            )


class _Super:
    """`super()`, whose methods are traced copies."""

    def __init__(self, real: Any, environment: Environment) -> None:
        self.real, self.environment = real, environment

    def __getattribute__(self, name: str) -> Any:
        own = object.__getattribute__(self, "__dict__")
        return own["environment"].wrap(getattr(own["real"], name), name)
