"""The grid of a launch: `[count, dim]` or `[count, dim, shared_bytes]`."""

import math
import operator
import struct
from typing import Any, NamedTuple

import numpy as np

from cubelet.core.abi import MAX_CUBE_SIZE
from cubelet.core.errors import ArgumentError
from cubelet.core.faults import grid_problem

Triple = tuple[int, int, int]

_SLOTS = struct.Struct("4q")


class Grid(NamedTuple):
    count: Triple  # pyright: ignore[reportIncompatibleMethodOverride]
    dim: Triple
    shared_bytes: int = 0

    @property
    def slots(self) -> bytes:
        return _SLOTS.pack(*self.count, self.shared_bytes)


NO_GRID = Grid((1, 1, 1), (1, 1, 1))
"""For host functions."""


def parse_grid(key: Any, declared_dim: Triple | None = None) -> Grid:
    """The grid that a subscript gives. If the kernel declares its dim, that may be left out."""
    parts: list[Any] = list(key) if isinstance(key, tuple) else [key]
    if not (1 if declared_dim else 2) <= len(parts) <= 3:
        raise ArgumentError(
            "a launch needs a cube count and a cube dim",
            remedy="Write kernel[count, dim](...), or kernel[count, dim, shared_bytes](...).",
        )
    count = _triple(parts[0], "cube count")
    if declared_dim and (len(parts) == 1 or parts[1] is None):
        dim = declared_dim
    else:
        dim = _triple(parts[1], "cube dim")
    if declared_dim and dim != declared_dim:
        raise ArgumentError(
            f"this kernel has the cube dim {declared_dim}, not {dim}",
            remedy="For a count along several axes, write kernel[(x, y), None](...).",
        )
    if min(dim) < 1 or math.prod(dim) > MAX_CUBE_SIZE:
        raise ArgumentError(f"a cube has 1 to {MAX_CUBE_SIZE} units, but the cube dim is {dim}")
    shared_bytes = _integer(parts[2], "number of shared bytes") if parts[2:] else 0
    if problem := grid_problem(count, shared_bytes):
        raise ArgumentError(problem)
    return Grid(count, dim, shared_bytes)


def _triple(value: Any, what: str) -> Triple:
    if type(value) is int:
        return value, 1, 1
    is_sequence = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim)
    axes = value if is_sequence else (value,)
    if not 1 <= len(axes) <= 3:
        raise ArgumentError(f"the {what} has one to three axes, not {len(axes)}")
    x, y, z, *_ = *(_integer(axis, what) for axis in axes), 1, 1
    return x, y, z


def _integer(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        remedy = "To divide and round up, write (n + d - 1) // d." if value is not None else None
        raise ArgumentError(f"the {what} must be an integer, not {value!r}", None, remedy) from None
