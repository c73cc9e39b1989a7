"""Copies of the user's classes, objects and containers, which hold stand-ins and traced code."""

import copy
import enum
from abc import ABCMeta
from collections import OrderedDict, defaultdict, deque
from functools import cached_property, partialmethod
from types import (
    BuiltinFunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    SimpleNamespace,
)
from typing import TYPE_CHECKING, Any

import numpy as np

from cubelet.frontends.capture import is_library
from cubelet.frontends.numpy import trees
from cubelet.frontends.numpy.locations import current_location

if TYPE_CHECKING:
    from cubelet.frontends.numpy.environment import Environment

_BASES = (OrderedDict, defaultdict, dict, list, deque, set, SimpleNamespace, object)
_NOT_COPIED = frozenset(
    {"__slots__", "__init_subclass__", "__del__", "_abc_impl", "__abstractmethods__"}
)
_LEFT_AS_THEY_ARE = (BaseException, enum.Flag, int, float, str, bytes, np.ndarray, type)
_IMMUTABLE = 1 << 8
_HEADER = ("__module__", "__orig_bases__")


def is_users_class(kind: type) -> bool:
    """Whether it is written in Python, outside the libraries, and its objects can hold arrays."""
    own = [base for base in kind.__mro__ if not is_library(base.__module__)]
    is_native = any(
        base.__flags__ & _IMMUTABLE or isinstance(vars(base).get("__new__"), BuiltinFunctionType)
        for base in own
    )
    return kind in own and not is_native and not issubclass(kind, _LEFT_AS_THEY_ARE)


def copy_class(kind: type, environment: "Environment") -> type:
    """No hook of the user's runs: neither a metaclass's constructor nor `__init_subclass__`."""
    bases = tuple(map(environment.wrap, kind.__bases__))
    if environment.has_met(kind):  # A base's code refers to it.
        return environment.wrap(kind)
    header = {name: vars(kind)[name] for name in _HEADER if name in vars(kind)}
    make = ABCMeta.__new__ if isinstance(kind, ABCMeta) else type.__new__
    made: Any = make(type(kind), kind.__name__, bases, header | {"__qualname__": kind.__qualname__})  # pyright: ignore
    environment.remember(kind, made)

    def set_attribute(self: Any, name: str, value: Any) -> None:
        environment.assignments[id(self)] = current_location()
        super(made, self).__setattr__(name, value)

    type.__setattr__(made, "__setattr__", set_attribute)
    for name, member in vars(kind).items():
        is_storage = isinstance(member, MemberDescriptorType | GetSetDescriptorType)
        if not is_storage and name not in _NOT_COPIED:
            type.__setattr__(made, name, _copy_member(member, name, environment))
    environment.watch.add(made, kind.__name__)
    return made


def _copy_member(member: Any, name: str, environment: "Environment") -> Any:
    wrap = environment.wrap
    if isinstance(member, staticmethod | classmethod):
        return type(member)(wrap(member.__func__))
    if isinstance(member, property):
        return property(wrap(member.fget), wrap(member.fset), wrap(member.fdel))
    if isinstance(member, cached_property | partialmethod):
        made = copy.copy(member)
        made.func = wrap(member.func)
        return made
    return wrap(member, name) if callable(member) or not name.startswith("__") else member


def copy_instance(value: Any, name: str, environment: "Environment") -> Any | None:
    """None if the object keeps its state where Python cannot copy it."""
    wrap = environment.wrap
    kind = dict if type(value) is MappingProxyType else wrap(type(value))
    if environment.has_met(value):  # Its class holds it.
        return wrap(value)
    if isinstance(value, tuple | frozenset):
        items = [wrap(item, f"{name}[{i}]") for i, item in enumerate(value)]
        if kind is type(value) and all(a is b for a, b in zip(items, value, strict=True)):
            return value
        return (tuple if isinstance(value, tuple) else frozenset).__new__(kind, items)  # pyright: ignore
    base: Any = next(base for base in _BASES if issubclass(kind, base))
    try:
        made = environment.remember(value, base.__new__(kind))
    except TypeError:
        return None
    _fill(made, value, base, name, environment)
    for key, item in trees.attributes_of(value).items():
        trees.set_attribute(made, key, wrap(item, f"{name}.{key}"))
    environment.watch.add(made, name)
    return made


def _fill(made: Any, value: Any, base: Any, name: str, environment: "Environment") -> None:
    """Give a container its items, past any methods of the user's."""
    wrap = environment.wrap
    if isinstance(value, defaultdict):
        base.__init__(made, wrap(value.default_factory))
    if isinstance(value, deque):
        base.__init__(made, (), value.maxlen)
    if isinstance(value, dict | MappingProxyType):
        for key, item in value.items():
            base.__setitem__(made, wrap(key), wrap(item, f"{name}[{key!r}]"))
    elif isinstance(value, list | deque | set):
        add = base.update if isinstance(value, set) else base.extend
        add(made, [wrap(item, f"{name}[{i}]") for i, item in enumerate(value)])
