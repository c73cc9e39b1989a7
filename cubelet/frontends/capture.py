"""All that decides a Python function's meaning: its code, and the values that it can reach.

This yields a key, which is equal for two functions only if they compile alike, and guards, which
hold as long as the key would stay the same. It needs no compiler, and so imports no xDSL.

The walk follows globals, closures and defaults, through helpers in any file. Of `config.scale` or
`table["n"]` it takes that one value. Of an object that is used in any other way, it takes each
attribute whose name appears in some code that it has met. Libraries are taken not to change.
"""

import dataclasses
import enum
import hashlib
import inspect
import linecache
import os
import struct
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubelet.core.dtypes import DType
from cubelet.core.guards import ABSENT, Guard, Read
from cubelet.frontends.bytecode import Reference, reads_of

_LIBRARIES = frozenset(
    {"cubelet", "numpy", "ml_dtypes", "numba", "scipy", "torch", "jax", "pandas", "matplotlib"}
    | {"IPython", "tqdm", "pytest", "_pytest"}  # pytest rewrites `assert` into calls of its own.
)
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_BY_REPR = (
    type(None),
    type(...),
    type(NotImplemented),
    bool,
    complex,
    str,
    bytes,
    range,
    slice,
    np.dtype,
    DType,
)
_PATH_ENDS = (*_BY_REPR, int, float, np.ndarray, np.generic)
_CONTAINERS = (tuple, list, set, frozenset, deque, bytearray)
_DICTIONARIES = (dict, MappingProxyType)
_STATELESS_BASES = frozenset(
    {"object", "ABC", "Generic", "Protocol", "SimpleNamespace", "Namespace", "_AttributeHolder"}
)
_TOLD_BY_REPR = frozenset(
    {"member_descriptor", "wrapper_descriptor", "_tuplegetter", "_HAS_DEFAULT_FACTORY_CLASS"}
)
"""What slots, named tuples and dataclasses are made of."""
_INDEX_TRICKS = (np.r_, np.c_, np.s_, np.mgrid, np.ogrid)
_READING_ALL = frozenset({"getattr", "vars", "__dict__", "asdict", "astuple"})
_CONSTRUCTORS = frozenset({"__init__", "__new__", "__post_init__", "__setattr__"})
_CONSTRUCTING = frozenset({"__class__", "replace"})
_NEVER_COMPILED = frozenset({"__repr__", "__hash__", "__delattr__", "__del__", "__annotate_func__"})


class Capture(NamedTuple):
    key: str
    guards: tuple[Guard, ...]
    arrays: tuple[NDArray[Any], ...]
    """Captured arrays pass by reference, so the key has their types and not their contents."""
    opaque: tuple[object, ...]
    """What the key knows only by address. It is then good in this process, while these live."""
    names: frozenset[str] | None
    """The attributes that the code may look up in any object; None for all."""


class Instances(NamedTuple):
    """A root for objects of a class whose own attributes are dealt with elsewhere."""

    kind: type


def exact_array_type(array: NDArray[Any]) -> object:
    return array.dtype, array.shape, array.flags.c_contiguous


def capture(
    *roots: object, array_type: Callable[[NDArray[Any]], object] = exact_array_type
) -> Capture:
    """Capture a function, and the compile-time values of a call.

    The key holds the `repr` of what `array_type` gives for each array.
    """
    walk = _Walk(array_type)
    for root in roots:
        walk.meet(root)
    walk.finish()
    key = hashlib.sha256(ascii(walk.tokens).encode()).hexdigest()
    guards = tuple(walk.guards.values())
    names = None if walk.names & _READING_ALL else frozenset(walk.names)
    return Capture(key, guards, tuple(walk.arrays), tuple(walk.opaque), names)


def is_library(module_name: object) -> bool:
    """Whether a module's contents are taken not to change."""
    package = str(module_name).partition(".")[0]
    if package in sys.stdlib_module_names:  # A user's file may have taken such a name.
        file = getattr(sys.modules.get(package), "__file__", None)
        return not file or not file.endswith(".py") or file.startswith(_STANDARD_LIBRARY)
    return package in _LIBRARIES


def _is_fixed(value: object) -> bool:
    """Whether an object's attributes need no guards."""
    if isinstance(value, ModuleType):
        return is_library(value.__name__)
    if isinstance(value, type):
        return is_library(value.__module__)
    return type(value).__module__.startswith("cubelet.") or isinstance(value, np.ufunc)


class _Walk:
    """A breadth-first walk. Objects are numbered as they are met, and described in that order."""

    def __init__(self, array_type: Callable[[NDArray[Any]], object]) -> None:
        self.array_type = array_type
        self.tokens: list[object] = []
        self.guards: dict[tuple[Read, int, object], Guard] = {}
        self.arrays: list[NDArray[Any]] = []
        self.opaque: list[object] = []
        self.names: set[str] = set()
        self.numbers: dict[int, tuple[int, object]] = {}
        self.waiting: deque[object] = deque()
        self.namespaces: list[tuple[object, set[str]]] = []
        """Objects whose attributes may be read anywhere, and those that are still to be taken."""
        self.classes: list[type] = []
        """Those of the objects so far. Their constructors matter only if code can get at them."""

    def finish(self) -> None:
        while self.waiting:
            while self.waiting:
                self.describe(self.waiting.popleft())
            constructs = id(type) in self.numbers or self.names & _CONSTRUCTING
            while constructs and self.classes:
                self.meet(self.classes.pop())
            for number, (owner, untaken) in enumerate(tuple(self.namespaces)):
                wanted = untaken & self.names
                if self.names & _READING_ALL and not isinstance(owner, ModuleType):
                    wanted |= {name for name in untaken if not name.startswith("__")}
                untaken -= wanted
                for name in sorted(wanted):
                    self.tokens.append((number, name))
                    getter = self.getter(owner, name)
                    self.meet(self.attribute(owner, name) if getter is None else getter)

    def meet(self, value: Any) -> None:
        kind = type(value)
        if value is ABSENT:
            self.tokens.append(None)
        elif kind is float:
            self.tokens.append(struct.pack("d", value))
        elif kind is int:
            self.tokens.append(("int", hex(value)))
        elif isinstance(value, np.generic):
            self.tokens.append((str(value.dtype), value.tobytes()))
        elif kind in _BY_REPR or isinstance(value, np.dtype):
            self.tokens.append(repr(value))
        else:
            if id(value) not in self.numbers:
                self.numbers[id(value)] = len(self.numbers), value
                self.waiting.append(value)
            self.tokens.append(self.numbers[id(value)][0])

    def meet_all(self, label: str, *values: object) -> None:
        self.tokens.append((label, len(values)))
        for value in values:
            self.meet(value)

    def guard(self, read: Read, holder: object, key: object, found: Any) -> Any:
        """The first reading of a place counts, even if a property would give another."""
        guard = Guard(read, holder, key, found)
        return self.guards.setdefault((read, id(holder), key), guard).expected

    def attribute(self, owner: object, name: str) -> Any:
        if isinstance(owner, ModuleType) and name in vars(owner) and not _is_fixed(owner):
            return self.guard(Read.ENTRY, vars(owner), name, vars(owner)[name])
        found = ABSENT
        with suppress(Exception):  # If the code really reads it, the compiler will report that.
            found = getattr(owner, name)
        return found if _is_fixed(owner) else self.guard(Read.ATTRIBUTE, owner, name, found)

    def getter(self, owner: object, name: str) -> object:
        """The code of a property. Running it might give new objects without end."""
        member = inspect.getattr_static(owner, name, None)
        if not isinstance(member, property | cached_property):
            return None
        self.attribute(owner if isinstance(owner, type) else type(owner), name)
        if isinstance(member, property):
            return member.fget
        if not isinstance(owner, type):  # It has no value yet, or that would have been found.
            self.guard(Read.ENTRY, vars(owner), name, ABSENT)
        return member.func

    def items(self, container: Any) -> tuple[Any, ...]:
        if isinstance(container, tuple | frozenset):
            return tuple(container)
        return self.guard(Read.ITEMS, container, None, tuple(container))

    def cell(self, cell: CellType) -> Any:
        found = ABSENT
        with suppress(ValueError):
            found = cell.cell_contents
        return self.guard(Read.CELL, cell, None, found)

    def describe(self, value: Any) -> None:
        if isinstance(value, np.ndarray):
            self.tokens.append(repr(self.array_type(value)))
            self.arrays.append(value)
        elif isinstance(value, FunctionType):
            self.describe_function(value)
        elif isinstance(value, CodeType):
            self.describe_code(value)
        elif isinstance(value, MethodType):
            self.meet_all("method", value.__func__, value.__self__)
        elif isinstance(value, BuiltinFunctionType):
            self.meet_all("builtin", value.__qualname__, value.__self__)
        elif isinstance(value, np.ufunc):
            self.meet_all("ufunc", value.__name__)
        elif isinstance(value, partial):
            self.meet_all("partial", value.func, value.args, value.keywords)
        elif isinstance(value, ModuleType):
            self.meet_all("module", value.__name__)
            self.open(value)
        elif isinstance(value, type):
            self.meet_all("class", value.__module__, value.__qualname__)
            self.describe_methods(value, _NEVER_COMPILED)
            self.open(value)
        elif isinstance(value, Instances):
            self.meet_all("instances", value.kind.__module__, value.kind.__qualname__)
            self.describe_behaviour(value.kind, value.kind)
        else:
            self.describe_instance(value)

    def describe_function(self, function: FunctionType) -> None:
        if is_library(home := function.__globals__.get("__name__")):
            code = function.__code__
            self.meet_all("library", home, code.co_firstlineno, code.co_qualname)
            if "<locals>" in code.co_qualname:  # Its maker tells it from its siblings by these.
                cells = map(self.cell, function.__closure__ or ())
                self.meet_all("made", function.__qualname__, function.__defaults__, *cells)
            return
        code = self.attribute(function, "__code__")
        self.meet_all("function", code, getattr(function, "__wrapped__", None))
        for name in ("__defaults__", "__kwdefaults__"):
            self.meet(getattr(function, name) and self.attribute(function, name))
        reads = reads_of(code)
        self.names |= reads.names
        for reference in reads.references:
            self.follow(self.look_up(function, reference), reference)

    def describe_code(self, code: CodeType) -> None:
        # The compiler reads the source, which may have been edited since the bytecode was made.
        linecache.checkcache(code.co_filename)
        last = max((end or 0 for _, end, _, _ in code.co_positions()), default=0)
        source = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : last]
        place = code.co_filename, code.co_qualname, code.co_firstlineno
        counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
        names = code.co_names, code.co_varnames, code.co_freevars
        self.tokens.append((place, source, counts, names, code.co_code, code.co_exceptiontable))
        self.meet_all("constants", *code.co_consts)

    def look_up(self, function: FunctionType, reference: Reference) -> Any:
        scope, name, _ = reference
        if scope == "closure":
            cells = function.__closure__ or ()
            return self.cell(cells[function.__code__.co_freevars.index(name)])
        if scope == "import":
            with suppress(ImportError):
                return __import__(name[0], function.__globals__, None, *name[1:])
            return ABSENT
        entries = function.__globals__
        found = self.guard(Read.ENTRY, entries, name, entries.get(name, ABSENT))
        return function.__builtins__.get(name, ABSENT) if found is ABSENT else found

    def follow(self, value: Any, reference: Reference) -> None:
        for kind, key in reference.path:
            if value is ABSENT or isinstance(value, _PATH_ENDS):
                break
            if kind == "attribute" and not _is_steady(value, key):
                break
            if kind == "attribute":
                value = self.attribute(value, key)
            elif type(value) is dict:
                value = self.guard(Read.ENTRY, value, key, value.get(key, ABSENT))
            elif isinstance(value, list | Mapping):
                found = ABSENT
                with suppress(LookupError, TypeError):
                    found = value[key]
                value = self.guard(Read.ITEM, value, key, found)
            else:
                break
            self.tokens.append(kind)
        self.meet(value)

    def describe_methods(self, kind: type, skipped: frozenset[str]) -> None:
        """Python calls special methods without any code naming them."""
        for base in kind.__mro__:
            if not is_library(base.__module__):
                for name, member in sorted(vars(base).items()):
                    is_special = name.startswith("__") and name not in skipped
                    if is_special and (
                        type(member) is FunctionType or hasattr(member, "__wrapped__")
                    ):
                        self.meet_all(name, self.attribute(base, name))

    def describe_instance(self, value: Any) -> None:
        kind = type(value)
        self.tokens.append((kind.__module__, kind.__qualname__, getattr(kind, "_fields", None)))
        if isinstance(value, _DICTIONARIES):
            self.meet_all("entries", *self.items(value), *self.items(value.values()))
        elif isinstance(value, _CONTAINERS):
            items = self.items(value)
            self.meet_all("items", *(sorted(items, key=repr) if kind is frozenset else items))
        elif kind.__module__.startswith("numba.") and ".types." in kind.__module__:
            self.tokens.append(str(value))
        elif isinstance(value, enum.Enum):
            self.meet_all("member", value.name, value.value)
        elif "__wrapped__" in _own_attributes(value):
            options = getattr(value, "options", None) if _is_fixed(value) else None
            self.meet_all("wrapper", value.__wrapped__, repr(options))
            if is_library(kind.__module__):
                return
        elif _is_fixed(value) and dataclasses.is_dataclass(value):
            self.meet_all("fields", *(getattr(value, f.name) for f in dataclasses.fields(value)))
        elif kind.__name__ in _TOLD_BY_REPR and is_library(kind.__module__):
            self.tokens.append(repr(value))
        elif not is_transparent(kind) and not any(value is each for each in _INDEX_TRICKS):
            self.tokens.append(id(value))
            self.opaque.append(value)
        if not _is_fixed(value) and kind not in (*_CONTAINERS, *_DICTIONARIES):
            self.describe_behaviour(kind, value)

    def describe_behaviour(self, kind: type, owner: object) -> None:
        self.describe_methods(kind, _NEVER_COMPILED | _CONSTRUCTORS)
        self.open(owner)
        self.classes.append(kind)

    def open(self, owner: object) -> None:
        if not _is_fixed(owner):
            self.tokens.append(("namespace", len(self.namespaces)))
            self.namespaces.append((owner, set(_attribute_names(owner))))


def _is_steady(owner: object, name: str) -> bool:
    """False for a property that makes a new array or object each time, which no guard could fit."""
    if isinstance(member := getattr(type(owner), name, None), cached_property):
        return name in _own_attributes(owner)
    if not isinstance(member, property):
        return True
    with suppress(Exception):
        first = getattr(owner, name)
        return type(first) in (int, float, str) or first is getattr(owner, name)
    return False


@lru_cache(maxsize=256)
def is_transparent(kind: type) -> bool:
    """Whether the attributes of an instance are all there is to it."""
    bases = (base for base in kind.__mro__ if is_library(base.__module__))
    return all(base.__name__ in _STATELESS_BASES for base in bases)


def _own_attributes(owner: object) -> Mapping[Any, Any]:
    """Not by `getattr`, which a proxy would answer with anything."""
    with suppress(AttributeError):
        return object.__getattribute__(owner, "__dict__")
    return {}


def _attribute_names(owner: object) -> Iterator[str]:
    yield from (name for name in _own_attributes(owner) if isinstance(name, str))
    for base in (owner if isinstance(owner, type) else type(owner)).__mro__:
        if not is_library(base.__module__):
            yield from vars(base)
