"""The stand-ins that the traced code computes with: arrays, NumPy scalars and Python numbers.

They pass for the real thing in `isinstance`, so our own code must ask for these classes first.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray
from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import BOOL, F64, I64, DType
from cubelet.frontends.numpy import evaluation
from cubelet.frontends.numpy.locations import refusal, unsupported
from cubelet.frontends.numpy.places import Place
from cubelet.frontends.numpy.trace import Trace, data_error, unrolled

PYTHON_DTYPES: dict[type, DType] = {bool: BOOL, int: I64, float: F64}

METHODS: dict[str, Callable[..., Any]] = {}
"""The methods of arrays, special ones too. Other modules fill this, as they need these classes."""


def delegate(name: str) -> Any:
    return lambda *arguments, **options: METHODS[name](*arguments, **options)


class Traced:
    """What all stand-ins share. Python can have the value of one that no array data went into."""

    __slots__ = ()
    trace: Trace

    def read(self) -> SSAValue:
        raise NotImplementedError

    def concrete(self, what: str = "this value") -> Any:
        """The real thing, under guards."""
        raise NotImplementedError

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return METHODS["__array_ufunc__"](ufunc, method, *inputs, **options)

    def __array_function__(
        self, function: Any, _: Any, arguments: tuple[Any, ...], options: Mapping[str, Any]
    ) -> Any:
        return METHODS["__array_function__"](function, *arguments, **options)

    def __bool__(self) -> bool:
        return bool(self.concrete("this condition"))

    def __index__(self) -> int:
        return operator.index(self.concrete("this integer"))

    def __int__(self) -> int:
        return int(self.concrete())

    def __float__(self) -> float:
        return float(self.concrete())

    def __format__(self, spec: str) -> str:
        return format(self.concrete("this text"), spec)

    def __str__(self) -> str:
        return str(self.concrete("this text"))

    def is_known(self) -> bool:
        return evaluation.is_known(self.trace, self.read())


class Array(Traced, NDArrayOperatorsMixin):
    __slots__ = ("place", "trace")

    def __init__(self, place: Place) -> None:
        self.place = place
        self.trace = place.trace

    @property
    def __class__(self) -> type:  # pyright: ignore[reportIncompatibleMethodOverride]
        return np.ndarray

    def read(self) -> SSAValue:
        return self.place.read()

    def concrete(self, what: str = "this value") -> Any:
        if (value := evaluation.evaluate(self.trace, self.read())) is None:
            raise data_error(what)
        return np.array(value)

    @property
    def extents(self) -> Shape:
        return self.place.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.place.dtype.numpy

    @property
    def ndim(self) -> int:
        return len(self.extents)

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(size_of(self.trace, extent) for extent in self.extents)

    @property
    def size(self) -> Any:
        return size_of(self.trace, dims.product(self.extents))

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        return self.size * self.itemsize

    T = property(delegate("transpose"))
    mT = property(delegate("matrix_transpose"))
    strides = property(delegate("strides"))
    flat = property(delegate("flat"))
    real = property(delegate("real"))
    imag = property(delegate("imag"))
    __getitem__ = delegate("__getitem__")
    __setitem__ = delegate("__setitem__")
    __copy__ = delegate("copy")

    def __pow__(self, exponent: Any) -> Any:
        """The operator squares booleans as int8, though `np.power` gives int64."""
        is_square = (
            self.dtype == bool and self.__class__ is np.ndarray and isinstance(exponent, int)
        )
        return np.square(self) if is_square and exponent == 2 else np.power(self, exponent)

    def __deepcopy__(self, memo: Any) -> "Array":
        return self.copy()

    def __array_namespace__(self) -> Any:
        return self.trace.wrap(np)

    def __getattr__(self, name: str) -> Any:
        if name in METHODS:
            return partial(METHODS[name], self)
        if hasattr(self.__class__, name) and not name.startswith("_"):
            raise unsupported(f"ndarray.{name}")
        raise AttributeError(f"'numpy.{self.__class__.__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in Array.__slots__:
            raise unsupported(f"setting ndarray.{name}")
        object.__setattr__(self, name, value)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return self.trace.force(self.extents[0])

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, unrolled(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if not self.is_known():
            raise refusal(
                "this hands a traced array to code that needs its elements now",
                "Use .astype and the functions that docs/jit.md lists, or call this code outside.",
            )
        array = np.asarray(self.concrete(), dtype)
        array.flags.writeable = bool(copy)  # A write to it would be lost.
        return array

    def __repr__(self) -> str:
        return f"traced {self.dtype} array of shape {self.trace.shown(self.extents)}"


class Scalar(Array):
    """A NumPy scalar, which is like an array of rank 0 that cannot change."""

    __slots__ = ()

    @property
    def __class__(self) -> type:
        return self.dtype.type

    def concrete(self, what: str = "this value") -> Any:
        return Array.concrete(self, what)[()]

    def __hash__(self) -> int:
        return hash(self.concrete())

    __round__ = delegate("__round__")


def _rebinds(*_: Any) -> Any:
    return NotImplemented


for _name in vars(NDArrayOperatorsMixin):
    if _name.startswith("__i") and _name != "__invert__":
        setattr(Scalar, _name, _rebinds)


class Number(Traced):
    """A Python bool, int or float: a dimension, or a scalar tensor. `numbers` has its operators."""

    __slots__ = ("dim", "kind", "place", "trace")

    def __init__(self, trace: Trace, value: SSAValue | Dim) -> None:
        self.trace = trace
        self.dim = None if isinstance(value, SSAValue) else value
        self.place = Place.frozen(trace, value) if isinstance(value, SSAValue) else None
        dtype = self.place.dtype if self.place else I64
        self.kind = next(kind for kind, each in PYTHON_DTYPES.items() if each is dtype)

    @property
    def __class__(self) -> type:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self.kind

    def read(self) -> SSAValue:
        return self.place.read() if self.place else self.trace.tensor(self.trace.simplify(self.dim))

    def concrete(self, what: str = "this value") -> Any:
        if (value := evaluation.evaluate(self.trace, self.read())) is None:
            raise data_error(what)
        return value.item()

    def __copy__(self) -> "Number":
        return self

    def __deepcopy__(self, memo: Any) -> "Number":
        return self

    def __bool__(self) -> bool:
        return self.concrete("this condition") if self.kind is bool else bool(self != 0)

    def __hash__(self) -> int:
        return hash(self.concrete())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.kind, name):
            raise AttributeError(f"'{self.kind.__name__}' object has no attribute '{name}'")
        return getattr(self.concrete(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.concrete(), dtype)

    def __repr__(self) -> str:
        return repr(self.concrete()) if self.is_known() else f"traced {self.kind.__name__}"


def size_of(trace: Trace, dim: Dim) -> Any:
    """A dimension as the traced code sees it: an int."""
    return dim if isinstance(dim := trace.simplify(dim), int) else Number(trace, dim)


def new_array(trace: Trace, value: SSAValue, is_dense: bool | None = None) -> Array:
    return Array(Place.holding(trace, value, is_dense))


def new_result(trace: Trace, value: SSAValue) -> Array:
    """A new array, or for rank 0 a scalar, as most NumPy functions give."""
    return new_array(trace, value) if trace.shape(value) else Scalar(Place.frozen(trace, value))
