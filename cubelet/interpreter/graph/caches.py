"""Persistent memory as a dictionary of entries. A change gives a new cache, so undoing is free."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from cubelet.core.errors import KernelIndexError, KernelValueError
from cubelet.dialects.graph import Slice, Term, Variable
from cubelet.dialects.graph.variables import Contents
from cubelet.interpreter.graph.operations import as_element
from cubelet.interpreter.lanes import Array

Subscripts = Sequence[Term | Slice]
Lookup = Callable[[Term], int | None]
"""Gives the value of a term, or None for one of the cache's own indices."""


@dataclass(frozen=True)
class Cache:
    variable: Variable
    declared: tuple[int, ...]
    counts: tuple[int, ...]
    """For each index, a table's extent or the value of a counter."""
    entries: dict[tuple[int, ...], Array]

    @classmethod
    def empty(cls, variable: Variable, declared: tuple[int, ...]) -> Self:
        extents = [variable.fixed.get(name, 0) for name in variable.indices[: variable.table_rank]]
        return cls(variable, declared, (*extents, *[0] * len(variable.auto_dim)), {})

    @property
    def rank(self) -> int:
        return self.variable.table_rank

    @property
    def entry_shape(self) -> tuple[int, ...]:
        growth = (*self.counts[self.rank :], *[0] * len(self.declared))
        return tuple(extent + more for extent, more in zip(self.declared, growth, strict=False))

    def entry(self, key: tuple[int, ...]) -> Array:
        element = self.variable.element
        if (old := self.entries.get(key)) is None:
            old = np.broadcast_to(as_element(self.variable.init, element), self.declared)
        grown = np.zeros(self.entry_shape, element.dtype.numpy)
        grown[tuple(map(slice, old.shape))] = old
        return grown

    def contents(self) -> Contents:
        keys = sorted(self.entries) if self.rank else [()]
        entries = np.empty((len(keys), *self.entry_shape), self.variable.element.dtype.numpy)
        for place, key in enumerate(keys):
            entries[place] = self.entry(key)
        indices = np.array(keys, np.int64).reshape(len(keys), self.rank)
        return Contents(self.counts[: self.rank], indices, entries)

    def holding(self, contents: Contents) -> Self:
        extents, indices, entries = contents
        growth = [new - old for new, old in zip(entries.shape[1:], self.declared, strict=True)]
        counts = (*extents, *growth[: len(self.variable.auto_dim)])
        held = {tuple(key): np.array(x) for key, x in zip(indices.tolist(), entries, strict=True)}
        return replace(self, counts=counts, entries=held)

    def value_of(self, term: Term, lookup: Lookup, *, may_be_negative: bool = False) -> int:
        if (value := lookup(term)) is None:
            return self.counts[self.variable.indices.index(str(term))]
        if value < 0 and not may_be_negative:
            raise KernelIndexError(f"'{term}' is negative: {value}")
        return value

    def check_limit(self, axis: int, index: int, count: int) -> None:
        name = self.variable.indices[axis]
        if count > (fixed := self.variable.fixed.get(name, count)):
            where = f"'{self.variable.name}', whose {name} is fixed at {fixed}"
            raise KernelIndexError(f"index {index} is out of bounds for {where}")

    def grown(self, subscripts: Subscripts, lookup: Lookup) -> tuple[Self, dict[int, int]]:
        """The cache as the single subscripts leave it, and their values."""
        pairs = enumerate(subscripts)
        singles = {n: self.value_of(x, lookup) for n, x in pairs if not isinstance(x, Slice)}
        counts = list(self.counts)
        for axis, index in singles.items():
            self.check_limit(axis, index, count := index + (axis < self.rank))
            counts[axis] = max(counts[axis], count)
        return replace(self, counts=tuple(counts)), singles

    def span(self, axis: int, subscript: Slice, lookup: Lookup) -> range:
        name = self.variable.name
        extent = self.counts[axis] if axis < self.rank else self.entry_shape[axis - self.rank]
        start = 0 if subscript.start is None else self.value_of(subscript.start, lookup)
        end = extent
        if subscript.end is not None:
            end = self.value_of(subscript.end, lookup, may_be_negative=True)
        if end < -extent or (axis >= self.rank and end > extent):
            raise KernelIndexError(f"a slice of '{name}' ends at {end}, but its extent is {extent}")
        if (end := end + extent * (end < 0)) < start:
            raise KernelIndexError(f"the slice {start}:{end} of '{name}' ends before it starts")
        if axis < self.rank:
            self.check_limit(axis, end, end)
        return range(start, end)

    def read(self, subscripts: Subscripts, lookup: Lookup) -> tuple[Self, Array]:
        cache, singles = self.grown(subscripts, lookup)
        padded = enumerate([*subscripts, *[Slice()] * (len(self.counts) - len(subscripts))])
        spans = {n: cache.span(n, x, lookup) for n, x in padded if isinstance(x, Slice)}
        chosen = [spans[n] if n in spans else [singles[n]] for n in range(self.rank)]
        leading = [len(span) for axis, span in spans.items() if axis < self.rank]
        values = np.empty(
            (*map(len, chosen), *cache.entry_shape), self.variable.element.dtype.numpy
        )
        for place, key in zip(np.ndindex(*map(len, chosen)), product(*chosen), strict=True):
            values[place] = cache.entry(key)
        values = values.reshape((*leading, *cache.entry_shape))
        for axis, span in spans.items():
            if axis >= self.rank:
                values = values.take(span, len(leading) + axis - self.rank)
        return cache, values

    def write(self, subscripts: Subscripts, lookup: Lookup, value: Array) -> Self:
        cache, singles = self.grown(subscripts, lookup)
        if value.shape != cache.entry_shape:
            wanted = f"'{self.variable.name}' must have the shape {list(cache.entry_shape)}"
            raise KernelValueError(f"what is written to {wanted}, not {list(value.shape)}")
        key = tuple(singles[axis] for axis in range(self.rank))
        return replace(cache, entries=cache.entries | {key: np.array(value)})

    def reset(self, subscripts: Subscripts, lookup: Lookup) -> Self:
        terms = [term for term in subscripts[: self.rank] if not isinstance(term, Slice)]
        if not (prefix := tuple(self.value_of(term, lookup) for term in terms)):
            return self.empty(self.variable, self.declared)
        for axis, index in enumerate(prefix):
            self.check_limit(axis, index, index + 1)
        kept = {key: x for key, x in self.entries.items() if key[: len(prefix)] != prefix}
        extents = [
            self.variable.fixed.get(name, max((key[axis] + 1 for key in kept), default=0))
            for axis, name in enumerate(self.variable.indices[: self.rank])
        ]
        return replace(self, counts=(*extents, *self.counts[self.rank :]), entries=kept)
