"""What traced code gets in place of modules, classes, objects and ufuncs."""

import dis
import inspect
import re
import sys
from functools import cache, cached_property, lru_cache, partial
from itertools import pairwise
from types import CodeType, FrameType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from cubelet.frontends.capture import is_library
from cubelet.frontends.numpy.dispatch import call_ufunc
from cubelet.frontends.numpy.locations import refusal

if TYPE_CHECKING:
    from cubelet.frontends.numpy.environment import Environment

_NOT_FORWARDED = re.compile(r"__(init.*|new|post_init|getattr.*|setattr|del|delattr)__")


@lru_cache(maxsize=256)
def _callee_offsets(code: CodeType) -> frozenset[int]:
    """The instructions that finish loading something which is then called, as positions show."""
    steps = [
        (step.offset, step.opname, (place.lineno, place.col_offset))
        for step in dis.get_instructions(code)
        if (place := step.positions) and place.col_offset is not None and step.opname != "PUSH_NULL"
    ]
    calls = {start for _, name, start in steps if name.startswith("CALL")}
    return frozenset(
        offset
        for (offset, _, start), (_, following, next_start) in pairwise(steps)
        if start in calls and (next_start != start or not following.startswith("LOAD_"))
    )


def is_callee(frame: FrameType) -> bool:
    """Whether what `frame` is loading will be called. A type must stay itself in any other use."""
    return frame.f_lasti in _callee_offsets(frame.f_code)


class Refused:
    """Something that compiled code cannot use. Merely passing it around is harmless."""

    def __init__(self, message: str, remedy: str) -> None:
        vars(self).update(message=message, remedy=remedy)

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise refusal(self.message, self.remedy)

    __getattr__ = __call__ = __getitem__ = __iter__ = __next__ = __array__ = __bool__ = refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __matmul__ = __len__ = __contains__ = refuse


class UfuncProxy:
    def __init__(self, ufunc: np.ufunc) -> None:
        self.ufunc = ufunc

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        return call_ufunc(self.ufunc, "__call__", *inputs, **options)

    def __getattr__(self, name: str) -> Any:
        if name in ("reduce", "accumulate", "reduceat", "outer", "at"):
            return partial(call_ufunc, self.ufunc, name)
        return getattr(self.ufunc, name)


class Proxy:
    """Gives the attributes of a module, a class or an object as traced code must see them.

    Its own dictionary holds the attributes of an object that the traced code has made.
    """

    __slots__ = ("__dict__", "_environment", "_is_new", "_target")
    _environment: "Environment"
    _is_new: bool
    _target: Any

    @staticmethod
    def of(target: Any, environment: "Environment", is_new: bool = False) -> "Proxy":
        proxy = object.__new__(
            ClassProxy if isinstance(target, type) else _proxy_class(type(target))
        )
        for name, value in (
            ("_target", target),
            ("_environment", environment),
            ("_is_new", is_new),
        ):
            object.__setattr__(proxy, name, value)
        return proxy

    @property
    def __class__(self) -> type:  # pyright: ignore[reportIncompatibleMethodOverride]
        return type(self._target)

    def __getattr__(self, name: str) -> Any:
        target, wrap = self._target, self._environment.wrap
        if not isinstance(target, type) and name not in getattr(target, "__dict__", ()):
            member = inspect.getattr_static(type(target), name, None)
            if isinstance(member, FunctionType):
                return MethodType(wrap(member), self)
            if isinstance(member, property | cached_property):
                return wrap(member.fget if isinstance(member, property) else member.func)(self)
        return self._environment.load(getattr(target, name), name, sys._getframe(1))

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_new:
            object.__setattr__(self, name, value)
        elif getattr(self, name, self) is not value:  # As after `self.weights -= step`.
            raise refusal(
                f"a jit function cannot set the attribute '{name}' of an object from outside",
                f"Return the new value, or write into the array, as in `{name}[...] = value`.",
            )


class ClassProxy(Proxy):
    __slots__ = ()

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        kind = self._target
        if kind.__new__ is not object.__new__:
            return self._environment.wrap(kind(*arguments, **options))
        instance = Proxy.of(object.__new__(kind), self._environment, is_new=True)
        if isinstance(kind.__init__, FunctionType):
            self._environment.wrap(kind.__init__)(instance, *arguments, **options)
        return instance

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, self._target)

    def __subclasscheck__(self, kind: Any) -> bool:
        return issubclass(self._environment.original(kind), self._target)


def _forwarder(function: FunctionType) -> Any:
    return lambda self, *rest, **options: self._environment.wrap(function)(self, *rest, **options)


@cache
def _proxy_class(kind: type) -> type[Proxy]:
    """Python looks special methods up on the class, so each class needs a proxy class."""
    members = {
        name: _forwarder(member)
        for base in reversed(kind.__mro__)
        if not is_library(base.__module__)
        for name, member in vars(base).items()
        if name.endswith("__") and isinstance(member, FunctionType)
        if not _NOT_FORWARDED.fullmatch(name)
    }
    if hasattr(kind, "__dataclass_fields__"):
        members["__dataclass_fields__"] = kind.__dataclass_fields__
    return type(kind.__name__, (Proxy,), {"__slots__": (), **members})
