"""The errors that users see."""

import linecache
from collections.abc import Callable
from functools import wraps
from typing import NamedTuple, ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class SourceLocation(NamedTuple):
    """A place in a user's file. Lines and columns count from 1; a model has no lines."""

    file: str
    line: int
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file

    def excerpt(self) -> list[str]:
        """The source line and a caret under the column, or nothing if the file is gone."""
        text = linecache.getline(self.file, self.line).rstrip() if self.line else ""
        if not (code := text.lstrip()):
            return []
        indent = len(text) - len(code)
        return [f"    {code}", "    " + " " * max(self.column - 1 - indent, 0) + "^"]


class Error(Exception):
    """The base of all Cubelet errors: a cause, and where known its place and a remedy."""

    def __init__(
        self, message: str, location: SourceLocation | None = None, remedy: str | None = None
    ) -> None:
        super().__init__(message, location, remedy)
        self.message = message
        self.location = location
        self.remedy = remedy

    def __str__(self) -> str:
        lines = [self.message]
        if self.location is not None:
            lines = [f"{self.location}: {self.message}", *self.location.excerpt()]
        return "\n".join([*lines, self.remedy] if self.remedy else lines)


def without_our_frames(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Make the traceback of an `Error` from `function` end at the user's call."""

    @wraps(function)
    def wrapper(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        try:
            return function(*args, **kwargs)
        except Error as error:
            error.__traceback__ = None
            raise  # A bare raise does not add this frame again.

    return wrapper


class CompileError(Error):
    """A program that cannot be compiled."""


class ArgumentError(Error, TypeError, ValueError):
    """An argument, a grid or an option that cannot be accepted."""


class KernelError(Error):
    """A fault of a running program. `cube` and `unit` are (x, y, z) positions, where known."""

    cube: tuple[int, int, int] | None = None
    unit: tuple[int, int, int] | None = None


class KernelIndexError(KernelError, IndexError):
    """An index outside its array."""


class KernelAssertionError(KernelError, AssertionError):
    """An `assert` that failed."""


class KernelOverflowError(KernelError, OverflowError):
    """An untyped integer that does not fit the type it meets."""


class KernelValueError(KernelError, ValueError):
    """A shape or a value that an operation cannot take."""


class MismatchError(KernelValueError):
    """Arguments that a function was not compiled for. It has done nothing yet."""


class CapacityError(KernelError):
    """Memory that the caller gave is full. It may call again with more."""


FAULTS: dict[str, type[KernelError]] = {
    "error": KernelError,
    "index": KernelIndexError,
    "assertion": KernelAssertionError,
    "overflow": KernelOverflowError,
    "value": KernelValueError,
    "mismatch": MismatchError,
    "capacity": CapacityError,
}
"""What compiled code can raise, by the name that the IR gives it."""
