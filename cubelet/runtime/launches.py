"""`kernel[count, dim]`, for Python kernels and loaded ones alike."""

import operator
from abc import ABC, abstractmethod
from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cubelet.core.errors import without_our_frames
from cubelet.runtime.cache import COMPILE_LOCK
from cubelet.runtime.grids import Grid, Triple
from cubelet.runtime.library import runtime
from cubelet.runtime.settings import Settings
from cubelet.runtime.variants import Variants

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

_MAX_LAUNCHES = 256


class Launchable(ABC):
    settings: Settings
    __iter__ = None  # Python would otherwise iterate by subscript, without end.

    def __init__(self) -> None:
        self._launches: dict[Any, Launch] = {}
        self._variants: defaultdict[Triple, Variants] = defaultdict(Variants)
        """For each cube dim."""

    def __getitem__(self, grid: Any) -> "Launch":
        try:
            return self._launches[grid]
        except (KeyError, TypeError):
            pass
        return self._new_launch(grid)

    @without_our_frames
    def _new_launch(self, key: Any) -> "Launch":
        grid = self._parse_grid(key)
        route = self._variants[grid.dim].route(partial(self._miss, grid), grid)
        launch = Launch(runtime().dispatch, route)
        launch.kernel, launch.grid = self, grid
        if len(self._launches) >= _MAX_LAUNCHES:
            self._launches.clear()
        if _is_plain(key):
            self._launches[key] = launch
        return launch

    @abstractmethod
    def _parse_grid(self, key: Any) -> Grid: ...

    @abstractmethod
    def _miss(self, grid: Grid, /, *args: Any, **kwargs: Any) -> Any:
        """Serve a call that no variant fits."""

    @abstractmethod
    def module_for(self, dim: Triple, /, *args: Any, **kwargs: Any) -> "ModuleOp":
        """Fresh IR for a call with these arguments."""


def _is_plain(key: Any) -> bool:
    """Whether a subscript will always mean the same, which a mutable count might not."""
    if isinstance(key, tuple):
        return all(map(_is_plain, key))
    return key is None or isinstance(key, int | np.integer)


class Launch(partial[Any]):
    """A kernel and a grid. Calling it with the kernel's arguments runs all cubes, and waits.

    As a `partial` of the native launcher, it gets there without running any Python.
    """

    __slots__ = ("grid", "kernel")
    kernel: Launchable
    grid: Grid

    @without_our_frames
    def ir(self, /, *args: Any, stage: str = "kernel", **kwargs: Any) -> str:
        """The kernel for these arguments, at a dialect's level, or as `llvm` or `asm`."""
        from cubelet.runtime.compiler import stage_text

        with COMPILE_LOCK:
            module = self.kernel.module_for(self.grid.dim, *args, **kwargs)
            return stage_text(module, stage, self.kernel.settings.with_environment())

    @without_our_frames
    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """What the kernel is specialised on for these arguments, and what the optimiser did."""
        from cubelet.runtime.compiler import explain

        with COMPILE_LOCK:
            module = self.kernel.module_for(self.grid.dim, *args, **kwargs)
            return explain(module, self.kernel.settings.with_environment())

    def __repr__(self) -> str:
        return f"{self.kernel!r}[{self.grid.count}, {self.grid.dim}]"

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self.kernel, tuple(self.grid))
