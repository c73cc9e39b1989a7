"""Finds the traced form of a NumPy function, a ufunc or a method."""

import inspect
from collections.abc import Callable
from functools import cache, reduce
from typing import Any, TypeVar

import numpy as np

from cubelet.core import dtypes
from cubelet.frontends.numpy import ufuncs
from cubelet.frontends.numpy.conversions import (
    as_array,
    concrete,
    holds_traced,
    result_type,
    weak_kind,
)
from cubelet.frontends.numpy.locations import refusal, unsupported
from cubelet.frontends.numpy.values import METHODS, Array, Traced

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

FUNCTIONS: dict[Any, Callable[..., Any]] = {}
"""The traced form of each function that has one, by NumPy's own."""
NAMES: list[str] = []
UFUNC_METHODS: dict[str, Callable[..., Any]] = {"__call__": ufuncs.call}


def implements(*names: str, method: str | bool = False) -> Callable[[FunctionT], FunctionT]:
    """Register the traced form of NumPy functions, and perhaps of the method of the first's name.

    It gets `out=` for free, unless it has that parameter itself.
    """

    def register(function: FunctionT) -> FunctionT:
        for name in names:
            if real := reduce(lambda m, part: getattr(m, part, None), name.split("."), np):
                FUNCTIONS[real] = function
                NAMES.append(name)
        if method:
            title = names[0] if method is True else method
            METHODS[title] = lambda *arguments, **options: _run(
                f"ndarray.{title}", function, arguments, options
            )
        return function

    return register


_signature = cache(inspect.signature)


def _run(name: str, function: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> Any:
    signature = _signature(function)
    options = {key: value for key, value in options.items() if value is not np._NoValue}  # pyright: ignore
    out = None if "out" in signature.parameters else options.pop("out", None)
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        raise refusal(f"{name} cannot be compiled with these arguments: {error}") from None
    result = function(*arguments, **options)
    if out is None:
        return result
    return ufuncs.store(out[0] if isinstance(out, tuple) else out, as_array(result).read())


def call_function(function: Any, /, *arguments: Any, **options: Any) -> Any:
    title = getattr(function, "__name__", type(function).__name__)
    name = f"{function.__module__}.{title}".replace("numpy.", "np.", 1)
    if function in FUNCTIONS:
        return _run(name, FUNCTIONS[function], arguments, options)
    return call_now(name, function, *arguments, **options)


def call_ufunc(ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
    name = f"np.{ufunc.__name__}.{method}".removesuffix(".__call__")
    has_arrays = any(isinstance(x, np.ndarray | list | tuple) for x in inputs)
    is_traced = has_arrays or holds_traced([inputs, *options.values()])
    if is_traced and ufunc.__name__ in ufuncs.SUPPORTED and method in UFUNC_METHODS:
        return _run(name, UFUNC_METHODS[method], (ufunc, *inputs), options)
    return call_now(name, getattr(ufunc, method), *inputs, **options)


def _is_known(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_known, value))
    return not isinstance(value, Traced) or value.is_known()


def _read_only(value: Any) -> Any:
    """The real thing for a stand-in, such that a write to it cannot go unnoticed."""
    if type(value) in (list, tuple):
        return type(value)(map(_read_only, value))
    return np.asarray(value) if type(value) is Array else concrete(value)


def call_now(name: str, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Let NumPy compute a constant, which it can do if no array data goes into it."""
    if not _is_known([arguments, *options.values()]):
        raise unsupported(name)
    arguments, options = _read_only(arguments), {k: _read_only(v) for k, v in options.items()}
    return _as_constant(function(*arguments, **options))


class Subscripted:
    """`np.mgrid` and its kin, which are subscripted and not called."""

    def __init__(self, name: str, real: Any) -> None:
        self.name, self.real = name, real

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if self.real in (np.r_, np.c_) and not any(isinstance(x, slice | str) for x in parts):
            if self.real is np.c_:
                return call_function(np.column_stack, parts)
            arrays = [x if weak_kind(x) else call_function(np.atleast_1d, x) for x in parts]
            dtype = result_type(*arrays)
            return call_function(
                np.concatenate, [as_array([x], dtype) if weak_kind(x) else x for x in arrays]
            )
        return call_now(f"np.{self.name}", self.real.__getitem__, key)


def _as_constant(value: Any) -> Any:
    if isinstance(value, tuple | list):
        items = map(_as_constant, value)
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if type(value) is not np.ndarray or dtypes.from_numpy(value.dtype) is None:
        return value
    array = as_array(value)
    array.place.is_writable = value.flags.writeable
    return array


METHODS.update(__array_function__=call_function, __array_ufunc__=call_ufunc)
