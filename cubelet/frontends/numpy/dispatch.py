"""Finds the traced form of a NumPy function, a ufunc or a method."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, reduce
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from cubelet.core import dtypes
from cubelet.core.errors import CompileError
from cubelet.frontends.numpy import ufuncs
from cubelet.frontends.numpy.conversions import as_array, concrete, holds_traced
from cubelet.frontends.numpy.locations import refusal, unsupported
from cubelet.frontends.numpy.trace import current
from cubelet.frontends.numpy.values import METHODS, Array, Traced

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

FUNCTIONS: dict[Any, Callable[..., Any]] = {}
"""The traced form of each function that has one, by NumPy's own."""
BY_SOURCE: set[Any] = set()
"""The functions whose own Python source is traced, where no traced form takes the arguments."""
SCIPY_FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""Those of `scipy.special` by name, as it need not be installed."""
NAMES: list[str] = []
UFUNC_METHODS: dict[str, Callable[..., Any]] = {"__call__": ufuncs.call}

_IDLE_OPTIONS = {"subok": (True, False), "like": (None,), "device": (None, "cpu")}
"""What makes no difference to plain arrays."""


def _look_up(names: Iterable[str]) -> Iterator[Any]:
    """NumPy's functions, but for those that this version lacks."""
    for name in names:
        if real := reduce(lambda m, part: getattr(m, part, None), name.split("."), np):
            NAMES.append(name)
            yield real


def implements(*names: str, method: str | bool = False) -> Callable[[FunctionT], FunctionT]:
    """Register the traced form of NumPy functions, and perhaps of the method of the first's name.

    It gets `out=` for free, unless it has that parameter itself.
    """

    def register(function: FunctionT) -> FunctionT:
        FUNCTIONS.update(dict.fromkeys(_look_up(names), function))
        if method:
            title = names[0] if method is True else method
            METHODS[title] = lambda *arguments, **options: _run(
                f"ndarray.{title}", function, arguments, options
            )
        return function

    return register


def trace_source_of(*names: str) -> None:
    BY_SOURCE.update(_look_up(names))


def is_numerical(function: Any) -> bool:
    """Whether it is NumPy's, or one of SciPy's that can be traced."""
    if isinstance(function, FunctionType) and "<locals>" in function.__code__.co_qualname:
        function = inspect.unwrap(function)
    home = str(getattr(function, "__module__", ""))
    if home.startswith("scipy.special"):
        return getattr(function, "__name__", "") in SCIPY_FUNCTIONS
    return home.partition(".")[0] == "numpy" and not isinstance(function, np.vectorize)


_signature = cache(inspect.signature)


def _objection(function: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> str | None:
    """Why a traced form cannot take these arguments, if it cannot."""
    signature = _signature(function)
    own = {key: x for key, x in options.items() if key != "out" or key in signature.parameters}
    try:
        signature.bind(*arguments, **own)
    except TypeError as error:
        return str(error)
    return None


def _relevant(options: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in options.items()
        if value is not np._NoValue  # pyright: ignore
        and not any(value is idle for idle in _IDLE_OPTIONS.get(key, ()))
    }


def _run(name: str, function: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> Any:
    if objection := _objection(function, arguments, options := _relevant(options)):
        raise refusal(f"{name} cannot be compiled with these arguments: {objection}")
    out = None if "out" in _signature(function).parameters else options.pop("out", None)
    result = function(*arguments, **options)
    if out is None:
        return result
    return ufuncs.store(out[0] if isinstance(out, tuple) else out, as_array(result).read())


def _by_name(function: Any, arguments: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The arguments with a name for each that NumPy gives a default, and without those defaults."""
    with suppress(TypeError, ValueError):
        signature = _signature(function)
        given = signature.bind(*arguments, **options).arguments
        parameters = [signature.parameters[name] for name in given]
        if all(p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
            count = sum(p.default is p.empty or p.kind is p.POSITIONAL_ONLY for p in parameters)
            rest = [p for p in parameters[count:] if given[p.name] is not p.default]
            return [*given.values()][:count], {p.name: given[p.name] for p in rest}
    return arguments, options


def call_function(function: Any, /, *arguments: Any, **options: Any) -> Any:
    title = getattr(function, "__name__", type(function).__name__)
    name = f"{function.__module__}.{title}".replace("numpy.", "np.", 1)
    if name.startswith("scipy."):
        return _run(f"scipy.special.{title}", SCIPY_FUNCTIONS[title], arguments, options)
    if traced := FUNCTIONS.get(function):
        for given, named in _spellings(function, arguments, options):
            if not _objection(traced, given, _relevant(named)):
                return _run(name, traced, given, named)
    if not _is_known([arguments, *options.values()]):
        if function in BY_SOURCE or _TRACING_SOURCE.get():
            return _trace_source(name, function, arguments, options)
        if traced:
            return _run(name, traced, arguments, options)
    return call_now(name, function, *arguments, **options)


def _spellings(function: Any, arguments: Any, options: dict[str, Any]) -> Iterator[Any]:
    yield arguments, options
    yield _by_name(function, arguments, options)


_TRACING_SOURCE = ContextVar("tracing NumPy's source", default=False)


def _trace_source(name: str, function: Any, arguments: Any, options: dict[str, Any]) -> Any:
    if not isinstance(source := inspect.unwrap(function), FunctionType):
        raise unsupported(name)
    token = _TRACING_SOURCE.set(True)
    try:
        return current().copy_function(source)(*arguments, **options)
    except (CompileError, AttributeError):
        raise unsupported(f"{name} with these arguments") from None
    finally:
        _TRACING_SOURCE.reset(token)


def call_ufunc(ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
    home = "np." if hasattr(np, ufunc.__name__) else ""
    name = f"{home}{ufunc.__name__}.{method}".removesuffix(".__call__")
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
