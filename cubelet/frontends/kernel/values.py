"""What a Python expression evaluates to while a kernel is being compiled.

A value that is known at compile time is the Python object itself: a number, a dtype, a module, a
function. All others are instances of `Runtime`. A tuple may hold both.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import BOOL, F64, I64, DType
from cubelet.dialects.storage_types import spec_of
from cubelet.frontends.kernel.compounds import Columns, Complex

Value = Any


class Type(NamedTuple):
    """The type of a scalar or an item."""

    dtype: DType
    weak: bool = False
    """True for Python's own bool, int and float, which take the type of a typed partner."""
    width: int | None = None
    tally: bool = False
    """True for a weak integer that is being updated: it widens its partner instead."""

    def __str__(self) -> str:
        name = self.dtype.kind if self.weak else self.dtype.numpy_name
        return f"{name}x{self.width}" if self.width else name

    def holding(self, other: "Type") -> "Type":
        """The type of as many of `other`'s scalars."""
        return other._replace(width=self.width)


WEAK_BOOL, WEAK_INT, WEAK_FLOAT = (Type(dtype, weak=True) for dtype in (BOOL, I64, F64))
TALLY = WEAK_INT._replace(tally=True)


class Tally(int):
    """A constant of the type `TALLY`."""


class NegativeLiteral(int):
    """A negative number as the program spells it, which as an index counts from the end."""


class Runtime:
    """A value that only a running kernel has."""

    def __str__(self) -> str:
        return f"a {type(self).__name__.lower()}"


@dataclass(eq=False)
class Scalar(Runtime):
    """A number, or an item of numbers."""

    ssa: SSAValue
    type: Type

    def __str__(self) -> str:
        return f"a run-time {self.type}"


@dataclass(eq=False)
class Storage:
    """The memory behind an array and its views. Arrays that meet in a variable share a root."""

    name: str
    is_captured: bool = False
    is_written: bool = False
    references: list[SSAValue] = field(default_factory=list)
    """The arrays and cells whose types must say whether this is input or output."""
    parent: "Storage | None" = None

    @property
    def root(self) -> "Storage":
        return self if self.parent is None else self.parent.root

    def unite(self, other: "Storage") -> None:
        mine, theirs = self.root, other.root
        if mine is not theirs:
            theirs.parent = mine
            mine.is_written |= theirs.is_written


@dataclass(eq=False)
class Array(Runtime):
    """Until the whole kernel has been read, the type of every global array says `input`."""

    ssa: SSAValue
    storage: Storage
    row_of: SSAValue | None = None
    """The array of which this is a whole row, if it is one."""

    def __post_init__(self) -> None:
        self.storage.references.append(self.ssa)

    @property
    def spec(self) -> ArraySpec:
        return spec_of(self.ssa)

    def __str__(self) -> str:
        return f"a {self.spec.rank}-dimensional array of {self.spec.dtype.numpy_name}"


@dataclass(eq=False)
class Fragment(Runtime):
    ssa: SSAValue


@dataclass(eq=False)
class Range(Runtime):
    start: Value
    stop: Value
    step: Value


@dataclass(eq=False)
class Sequence(Runtime):
    """What `enumerate`, `zip`, `reversed` and generators give for arrays and ranges."""

    length: Value
    element: Callable[[Value], Value]


@dataclass(eq=False)
class Method(Runtime):
    name: str
    handler: Callable[..., Value]
    owner: Value


@dataclass(eq=False)
class Message(Runtime):
    """Text with run-time numbers in it; see `cubelet.core.messages`."""

    template: str
    values: tuple[SSAValue, ...] = ()


def is_constant(value: Value) -> bool:
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    if isinstance(value, slice):
        return is_constant((value.start, value.stop, value.step))
    return not isinstance(value, Runtime)


def is_number(value: Value) -> bool:
    """True for scalars and items, known or not."""
    if isinstance(value, Scalar | int | float):
        return True
    return isinstance(value, np.generic) and value.dtype.kind in "biufV"


def is_item(value: Value) -> bool:
    return isinstance(value, Scalar) and value.type.width is not None


def tuple_like(model: type, parts: Any) -> tuple[Value, ...]:
    """A tuple of `parts`, with the fields of `model` if that is a named tuple."""
    return model._make(parts) if hasattr(model, "_make") else tuple(parts)


def describe(value: Value) -> str:
    """A value, as an error names it."""
    if isinstance(value, Runtime):
        return str(value)
    if isinstance(value, Complex):
        return "a complex number"
    if isinstance(value, Columns):
        return f"an array of {'complex numbers' if value.is_complex else 'records'}"
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    name = getattr(value, "__name__", None)
    text = f"'{name}'" if isinstance(name, str) else repr(value)
    return text if len(text) <= 50 else f"an object of type {type(value).__name__}"
