"""The memories of one session, which `cubelet.lowering.graph_to_ssa.layout` describes.

Steps read and write them natively. Python comes in only to undo, grow, save and restore them.
"""

import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from cubelet.core import references
from cubelet.core.abi import ALIGNMENT
from cubelet.core.errors import CapacityError, KernelError
from cubelet.dialects.graph import Variable
from cubelet.dialects.graph.variables import Contents
from cubelet.lowering.graph_to_ssa import layout
from cubelet.lowering.graph_to_ssa.layout import STEP, WORD, Cache, Layout

_RESTORED = 1
"""The stamp of an entry that no step has written. Steps count on from there."""
_FIRST_TRACE_WORDS = 1 << 12


def _zeros(size: int) -> NDArray[np.uint8]:
    """Aligned bytes, whose pages take memory only once they are written."""
    block = np.zeros(size + ALIGNMENT, np.uint8)
    return block[-block.ctypes.data % ALIGNMENT :][:size]


def first_value(variable: Variable) -> NDArray[Any]:
    dtype = variable.element.dtype
    with np.errstate(over="ignore"):
        return references.cast(
            np.array(variable.init, float if dtype.is_float else dtype.numpy), dtype
        )


class CacheMemory:
    def __init__(self, cache: Cache, capacities: Sequence[int]) -> None:
        self.cache, self.capacities = cache, tuple(capacities)
        self.grid, self.room = self.capacities[: cache.table_rank], cache.entry_shape(capacities)
        count, size = math.prod(self.grid), cast(int, cache.entry_bytes(capacities))
        words = layout.log_words(count)
        if count * size + WORD * words > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
            shape = list(self.grid + self.room)
            raise KernelError(f"'{cache.name}' cannot grow to {shape}: that exceeds the memory")
        self.entries, self.log = _zeros(count * size), _zeros(WORD * words + count * size)
        self.copy = _zeros(count * size * cache.is_shared)
        self.rows, self.old_rows = (
            x.reshape(count, size) for x in (self.entries, self.log[WORD * words :])
        )
        self.words = self.log[: WORD * words].view(np.int64)
        self.stamps = self.words[1 : 1 + count]
        self.blank = self.as_rows(np.broadcast_to(first_value(cache.variable), (1, *cache.shape)))[
            0
        ]
        if self.blank.any():
            self.rows[:] = self.blank

    def as_rows(self, entries: NDArray[Any]) -> NDArray[np.uint8]:
        if entries.shape[1:] != self.room:
            padded = np.zeros((len(entries), *self.room), entries.dtype)
            padded[tuple(map(slice, entries.shape))] = entries
            entries = padded
        return self.cache.element.pack(entries.reshape(len(entries), math.prod(self.room)))

    def contents(self, sizes: Sequence[int]) -> Contents:
        cache, numbers = self.cache, np.flatnonzero(self.stamps > 0) if self.grid else np.array([0])
        values = cache.element.unpack(self.rows[numbers], math.prod(self.room))
        entries = values.reshape(len(numbers), *self.room)[
            (..., *map(slice, cache.entry_shape(sizes)))
        ]
        indices = np.stack(np.unravel_index(numbers, (*self.grid, 1)), 1)[:, :-1]
        return Contents(tuple(sizes[: len(self.grid)]), indices, entries)

    def fill(self, contents: Contents) -> None:
        strides = [math.prod(self.grid[axis + 1 :]) for axis in range(len(self.grid))]
        numbers = contents.indices @ np.array(strides, np.int64)
        self.rows[numbers], self.stamps[numbers] = self.as_rows(contents.entries), _RESTORED

    def undo(self) -> None:
        start, count = layout.records_start(len(self.stamps)), int(self.words[0])
        numbers, stamps = self.words[start : start + 2 * count].reshape(count, 2).T
        self.rows[numbers[stamps <= 0]] = self.blank
        self.rows[numbers[stamps > 0]] = self.old_rows[:count][stamps > 0]
        self.stamps[numbers] = stamps
        self.words[0] = 0


class Memory:
    def __init__(self, plan: Layout, contents: Mapping[str, Contents] | None = None) -> None:
        self.layout = plan
        self.state = _zeros(WORD * len(plan.slots))
        self.words = self.state.view(np.int64)
        self.words[plan.slots[STEP]] = _RESTORED + 1
        self.caches: dict[str, CacheMemory] = {}
        self.traces = {name: np.zeros(_FIRST_TRACE_WORDS, np.int64) for name in plan.tracks}
        for variable in plan.counters:
            self.counter(variable)[:] = (
                contents[variable.name].entries if contents else first_value(variable)
            )
        for name, cache in plan.caches.items():
            sizes = [axis.base for axis in cache.axes]
            if contents:
                sizes = [*contents[name].extents, *contents[name].entries.shape[1:]][: len(sizes)]
            self.place(cache, sizes, sizes, contents[name] if contents else None)

    def counter(self, variable: Variable) -> NDArray[Any]:
        start, dtype = WORD * self.layout.slots[variable.name], variable.element.dtype
        return self.state[start : start + dtype.size].view(dtype.numpy)

    def place(
        self,
        cache: Cache,
        sizes: Sequence[int],
        capacities: Sequence[int],
        contents: Contents | None,
    ) -> None:
        memory = CacheMemory(cache, capacities)
        if contents:
            memory.fill(contents)
        for what, values in (("size", sizes), ("capacity", capacities)):
            for key in cache.keys(what):
                self.words[self.layout.slots[key]] = values[key[2]]
        self.caches[cache.name] = memory

    def sizes_of(self, cache: Cache) -> list[int]:
        sizes = [axis.base for axis in cache.axes]
        for key in cache.keys("size"):
            sizes[key[2]] = int(self.words[self.layout.slots[key]])
        return sizes

    def arrays(self, *, is_traced: bool) -> list[NDArray[np.uint8]]:
        """The arguments that follow a step's inputs."""
        listed = self.layout.memories(is_traced=False)
        caches = [getattr(self.caches[name], purpose) for purpose, name in listed]
        return [self.state, *caches, *[x.view(np.uint8) for x in self.traces.values() if is_traced]]

    def contents(self) -> dict[str, Contents]:
        no_indices = np.empty((1, 0), np.int64)
        found = {
            each.name: Contents((), no_indices, self.counter(each).copy())
            for each in self.layout.counters
        }
        return found | {name: x.contents(self.sizes_of(x.cache)) for name, x in self.caches.items()}

    def undo(self) -> None:
        """Take back a step that did not end. It does nothing after one that did."""
        for memory in self.caches.values():
            memory.undo()

    def grow(self, fault: CapacityError) -> None:
        """At least double what a step found too small, so that growth is amortised."""
        if fault.message == layout.FULL_TRACE:
            fullest = max(
                self.traces, key=lambda name: self.traces[name][0] / len(self.traces[name])
            )
            self.traces[fullest] = np.zeros(4 * len(self.traces[fullest]), np.int64)
            return
        number, position, offset, axis = map(int, re.findall(r"\d+", fault.message))
        memory = list(self.caches.values())[number]
        cache, capacities, sizes = (
            memory.cache,
            list(memory.capacities),
            self.sizes_of(memory.cache),
        )
        doubled = min(2 * capacities[axis], cache.axes[axis].limit or 2 * capacities[axis])
        capacities[axis] = max(position + offset, doubled)
        try:
            self.place(cache, sizes, capacities, memory.contents(sizes))
        except KernelError as error:
            error.location = fault.location
            raise
