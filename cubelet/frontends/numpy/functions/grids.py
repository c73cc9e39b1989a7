"""`np.mgrid`, `np.ogrid`, `np.r_` and `np.c_`, which are subscripted and not called."""

from typing import Any

import numpy as np

from cubelet.frontends.numpy.conversions import as_array, result_type, weak_kind
from cubelet.frontends.numpy.dispatch import call_now
from cubelet.frontends.numpy.functions import shapes
from cubelet.frontends.numpy.functions.creation import arange, linspace, meshgrid, positions
from cubelet.frontends.numpy.functions.joining import column_stack, concatenate, stack
from cubelet.frontends.numpy.values import Array


def _points(part: slice) -> Array:
    """An imaginary step gives their number."""
    start = 0 if part.start is None else part.start
    if isinstance(part.step, complex):
        return linspace(start, part.stop, int(abs(part.step)))
    return arange(start, part.stop, part.step)


def _axis(part: slice, dtype: Any) -> Array:
    """The points as a grid has them, which rounds in its own way."""
    start, step = (0 if part.start is None else part.start), (1 if part.step is None else part.step)
    count = _points(part).size
    if isinstance(step, complex):
        step = (part.stop - start) / max(count - 1, 1)
    return positions(count).astype(dtype) * step + start


class Subscripted:
    def __init__(self, name: str, real: Any) -> None:
        self.name, self.real = name, real

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, str) for part in parts):
            return call_now(f"np.{self.name} with a directive", self.real.__getitem__, key)
        if self.real is np.mgrid or self.real is np.ogrid:
            return self._grid(parts) if isinstance(key, tuple) else self._line(key)
        items = [_points(part) if isinstance(part, slice) else part for part in parts]
        if self.real is np.c_:
            return column_stack(items)
        dtype = result_type(*(x if weak_kind(x) else as_array(x) for x in items))
        return concatenate([shapes.atleast_1d(as_array(x, dtype)) for x in items])

    def _line(self, part: slice) -> Array:
        return _axis(part, float) if isinstance(part.step, complex) else _points(part)

    def _grid(self, parts: tuple[slice, ...]) -> Any:
        bounds = [x for part in parts for x in (part.start, part.stop, part.step) if x is not None]
        dtype = result_type(0, *(abs(x) if isinstance(x, complex) else x for x in bounds))
        axes = [_axis(part, dtype) for part in parts]
        grids = meshgrid(*axes, sparse=self.real is np.ogrid, indexing="ij")
        return grids if self.real is np.ogrid else stack(grids)
