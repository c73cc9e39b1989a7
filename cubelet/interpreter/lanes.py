"""The units that are interpreted together.

Whole cubes run side by side, and each value is a NumPy array whose first axis has an entry for
each of their units: a *lane*. A value that is the same in all lanes may have just one entry. At the
`simd` level a lane is a whole cube, and host code has a single lane.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation

from cubelet.core import messages
from cubelet.core.faults import fault_error, position_of
from cubelet.dialects import simd
from cubelet.dialects.entry import EntryOp
from cubelet.dialects.locations import source_of

Array = NDArray[Any]
Triple = tuple[int, int, int]


def pick(value: Array, rows: Array) -> Array:
    """The entries of a value in the lanes `rows`."""
    return value[rows] if len(value) > 1 else value.repeat(len(rows), axis=0)


def blend(mask: Array, new: Array, old: Array) -> Array:
    """`new` in the lanes of `mask`, and `old` in the others."""
    return np.where(mask if new.ndim == 1 else mask[:, None], new, old)


def coordinate(number: Any, extents: Sequence[int], axis: int) -> Any:
    """The position along `axis` of the point with that number, where x runs fastest."""
    return number // math.prod(extents[:axis]) % extents[axis]


class Lanes:
    def __init__(
        self,
        entry: EntryOp | None = None,
        cube_count: Triple = (1, 1, 1),
        cubes: range = range(1),
        shared_bytes: int = 0,
    ) -> None:
        self.entry = entry
        self.cube_count = cube_count
        self.cubes = cubes
        self.shared_bytes = shared_bytes
        self.per_cube = self.in_each_cube(entry)
        self.count = len(cubes) * self.per_cube
        self.cube, self.unit = np.divmod(np.arange(self.count, dtype=np.int64), self.per_cube)
        """Each lane's cube, counted from the first of `cubes`, and its unit in that cube."""
        self.active = np.ones(self.count, bool)
        """The lanes that run the current op."""
        self.failed_cube: int | None = None
        self.storage: dict[Operation | None, Any] = {}
        """What each allocation op has made for these lanes."""

    @staticmethod
    def in_each_cube(entry: EntryOp | None) -> int:
        return 1 if entry is None or isinstance(entry, simd.FuncOp) else entry.cube_size

    @property
    def rows(self) -> Array:
        """The numbers of the active lanes."""
        return self.active.nonzero()[0]

    @property
    def kernel(self) -> EntryOp:
        assert self.entry is not None
        return self.entry

    @cached_property
    def subcube(self) -> Array:
        """Each lane's subcube, numbered through all cubes."""
        width = self.kernel.subcube_dim
        return self.cube * -(-self.per_cube // width) + self.unit // width

    @cached_property
    def subcube_count(self) -> int:
        return int(self.subcube[-1]) + 1

    def leaders(self, groups: Array) -> Array:
        """The first active lane in each cube or subcube that has one."""
        rows = self.rows
        return rows[np.diff(groups[rows], prepend=-1) != 0]

    def spread(self, rows: Array, values: Array) -> Array:
        """A value that has `values` in the lanes `rows`, and zero in the others."""
        if len(rows) == self.count:
            return values
        whole = np.zeros((self.count, *values.shape[1:]), values.dtype)
        whole[rows] = values
        return whole

    def require(
        self,
        holds: Array,
        op: Operation,
        fault: str,
        template: str,
        values: Sequence[Array] = (),
        labels: Sequence[str] = (),
    ) -> None:
        """Raise for the first active lane in which `holds` is false, if there is one."""
        if (failing := self.active & ~holds).any():
            self.fail(int(failing.argmax()), op, fault, template, values, labels)

    def fail(
        self,
        lane: int,
        op: Operation,
        fault: str,
        template: str,
        values: Sequence[Array] = (),
        labels: Sequence[str] = (),
        unit: int | None = None,
    ) -> NoReturn:
        self.failed_cube = int(self.cube[lane])
        message = messages.render(template, [value[lane % len(value)] for value in values], labels)
        if self.entry is None:
            raise fault_error(fault, message, source_of(op))
        in_grid = position_of(self.cubes[self.failed_cube], self.cube_count)
        in_cube = position_of(int(self.unit[lane]) if unit is None else unit, self.entry.cube_dim)
        raise fault_error(fault, message, source_of(op), in_grid, in_cube)
