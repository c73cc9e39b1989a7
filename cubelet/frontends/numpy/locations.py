"""Where in the user's code a trace stands, and errors that point there."""

import sys
from contextvars import ContextVar
from functools import cache, lru_cache
from itertools import islice
from types import CodeType, FrameType
from typing import Any

from cubelet.core.errors import CompileError, Error, SourceLocation

_NUMPY_ERRORS = (IndexError, OverflowError, ZeroDivisionError, ValueError, TypeError)
"""What NumPy and Python raise for bad operands, and so what the traced operations raise too."""


class TracedGlobals(dict[str, Any]):
    """The globals of a function's traced copy. They tell its frames from ours."""

    is_users = True
    """False where NumPy's own source is traced."""


class ChangeError(CompileError):
    """A change to something that a function has only captured."""


REFUSALS: ContextVar[list[CompileError]] = ContextVar("refusals")
"""Those of the current trace. The traced code must not get past one with `except`."""


def _is_users(frame: FrameType) -> bool:
    return isinstance(frame.f_globals, TracedGlobals) and frame.f_globals.is_users


@lru_cache(maxsize=4096)
def location_at(file: str, code: CodeType, offset: int) -> SourceLocation:
    line, _, column, _ = next(islice(code.co_positions(), offset // 2, None))
    return SourceLocation(file, line or code.co_firstlineno, (column or 0) + 1)


def current_location() -> SourceLocation | None:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not _is_users(frame):
        frame = frame.f_back
    return frame and location_at(frame.f_code.co_filename, frame.f_code, frame.f_lasti)


def refusal(message: str, remedy: str | None = None) -> CompileError:
    """The error for something that NumPy could do, but that cannot be compiled."""
    REFUSALS.get([]).append(error := CompileError(message, current_location(), remedy))
    return error


def raise_swallowed() -> None:
    """Raise the last refusal that was raised before, and that some code has caught."""
    for error in reversed(REFUSALS.get()):
        if error.__traceback__:
            raise error


def change_error(name: str, location: SourceLocation | None) -> ChangeError:
    return ChangeError(
        f"a jit function cannot change '{name}', which it does not get as an argument",
        location,
        "Pass in what holds it, return the new value, or write into an array: `x[...] = value`.",
    )


def unsupported(what: str) -> CompileError:
    return refusal(
        f"{what} is not supported in a jit function",
        "Write it with the functions that docs/jit.md lists, or compute it outside and pass it in.",
    )


@cache
def _also_compile_error(base: type[Exception]) -> type[CompileError]:
    def reduce(error: CompileError) -> tuple[Any, ...]:
        return _restore, (base, error.message, error.location)

    members = {"__module__": CompileError.__module__, "__reduce__": reduce}
    return type("CompileError", (CompileError, base), members)


def _restore(base: type[Exception], message: str, place: SourceLocation | None) -> CompileError:
    return _also_compile_error(base)(message, place)


def for_user(error: Exception, default: SourceLocation) -> Exception:
    """What to raise for an error that ended a trace.

    If a traced operation raised it, that is a `CompileError` at the user's line, which is still the
    `ValueError` or whatever NumPy would raise. An error of the user's own code stays as it is.
    """
    place, is_ours, step = default, False, error.__traceback__
    while step is not None:
        frame = step.tb_frame
        if is_ours := not _is_users(frame):
            step = step.tb_next
            continue
        place = location_at(frame.f_code.co_filename, frame.f_code, step.tb_lasti)
        step = step.tb_next
    if isinstance(error, Error):
        error.location = error.location or place
        return error.with_traceback(None)
    base = next((kind for kind in _NUMPY_ERRORS if isinstance(error, kind)), None)
    return _restore(base, str(error), place) if base and is_ours else error
