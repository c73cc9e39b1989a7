"""What traced code gets in place of modules, library functions and what it may not use."""

import dis
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import pairwise
from types import CodeType, FrameType, ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from cubelet.frontends.numpy.dispatch import call_ufunc
from cubelet.frontends.numpy.locations import change_error, current_location, refusal

if TYPE_CHECKING:
    from cubelet.frontends.numpy.environment import Environment

_UFUNC_METHODS = ("reduce", "accumulate", "reduceat", "outer", "at")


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
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rmatmul__ = __setitem__ = __neg__ = refuse

    def __deepcopy__(self, memo: Any) -> "Refused":
        return self


class FunctionProxy:
    """Stands for a function of a library, and keeps its name and its other attributes."""

    def __init__(self, real: Any, traced: Callable[..., Any]) -> None:
        self._real, self._traced = real, traced

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self._traced(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        real = object.__getattribute__(self, "_real")
        if isinstance(real, np.ufunc) and name in _UFUNC_METHODS:
            return partial(call_ufunc, real, name)
        return getattr(real, name)

    def __deepcopy__(self, memo: Any) -> "FunctionProxy":
        return self


class ModuleProxy:
    """Gives the attributes of a module as traced code must see them."""

    __slots__ = ("_environment", "_module")
    _environment: "Environment"
    _module: ModuleType

    def __init__(self, module: ModuleType, environment: "Environment") -> None:
        object.__setattr__(self, "_module", module)
        object.__setattr__(self, "_environment", environment)

    def __getattr__(self, name: str) -> Any:
        return self._environment.load(getattr(self._module, name), name, sys._getframe(1))

    def __setattr__(self, name: str, value: Any) -> None:
        if getattr(self, name, self) is not value:  # As after `module.weights -= step`.
            raise change_error(f"{self._module.__name__}.{name}", current_location())

    def __deepcopy__(self, memo: Any) -> "ModuleProxy":
        return self
