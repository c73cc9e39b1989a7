"""Where persistent variables lie: the contract between a step and the session that calls it.

After its inputs, a step takes these memories:

- `state`: a word for each key of `Layout.slots`. A step writes it only as it ends.
- For each cache, its entries, densely, at the full capacity of every axis. An entry that is absent,
  and any part of one beyond the present sizes, holds its first value, so a read is a plain view.
- For each cache, its undo log. In words: the number of records; a stamp for each entry; and for
  each record, an entry's number and its old stamp. Then the old bytes of each record's entry, which
  are kept only if it was present. A stamp is the number of the step that last wrote the entry, or
  its negative if that step removed it, so a step logs an entry once. Its end clears the log.
- For each cache that is shared, room for a copy of its entries.
- If the program is traced, for `entry` and each consumer: the number of marks, and then for each a
  node's number, its depth and the time.

A step that needs more capacity raises the fault `capacity`. The caller undoes it, grows the memory
and calls again.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.dialects import graph
from cubelet.dialects.graph import Element, Symbols, Variable
from cubelet.passes.graph.consumers import shared_caches
from cubelet.passes.graph.effects import EffectAnalysis

DimT = TypeVar("DimT", bound=Dim)
Key: TypeAlias = str | tuple[str, str, int]
"""A variable; or `size` or `capacity`, with a cache and one of its axes."""

STEP: Key = ("step", "", 0)
WORD = 8
MARK_WORDS = 3
END_MARK = -1
FULL_CACHE = "cache {cache} needs room for {{}} + {offset} along axis {axis}"
FULL_TRACE = "the trace needs more room"


class Axis(NamedTuple):
    """An index of a cache. Its size is a table's extent, or a declared extent plus a counter."""

    name: str
    is_table: bool
    base: int
    """The size at first."""
    limit: int | None
    """The greatest size."""

    @property
    def is_constant(self) -> bool:
        return self.limit == self.base


class Cache(NamedTuple):
    """Any persistent variable but a plain scalar. One that is no table has a single entry."""

    variable: Variable
    number: int
    shape: tuple[int, ...]
    axes: tuple[Axis, ...]
    is_shared: bool

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def element(self) -> Element:
        return self.variable.element

    @property
    def table_rank(self) -> int:
        return self.variable.table_rank

    def keys(self, what: str) -> list[tuple[str, str, int]]:
        """Those of the `size` or the `capacity` of the axes that can grow."""
        return [(what, self.name, n) for n, axis in enumerate(self.axes) if not axis.is_constant]

    def entry_shape(self, sizes: Sequence[DimT]) -> tuple[DimT | int, ...]:
        """That of one entry, given the size or the capacity of each axis."""
        return (*sizes[self.table_rank :], *self.shape[len(self.variable.auto_dim) :])

    def entry_bytes(self, capacities: Sequence[Dim]) -> Dim:
        return byte_count(self.element, self.entry_shape(capacities))

    def entry_count(self, capacities: Sequence[Dim]) -> Dim:
        return dims.product(capacities[: self.table_rank])


def byte_count(element: Element, shape: Sequence[Dim]) -> Dim:
    return dims.ceil_div(dims.product(shape) * element.bits, 8)


def records_start(entry_count: DimT) -> DimT:
    """The word of a log at which its records begin. Its stamps begin at 1."""
    return 1 + entry_count  # pyright: ignore[reportReturnType]


def log_words(entry_count: DimT) -> DimT:
    """One record is spare, so that a step can write the next before it knows whether it counts."""
    return records_start(entry_count) + 2 * (entry_count + 1)  # pyright: ignore[reportReturnType]


def stack_name(family: Variable) -> str:
    """The weight that holds all members of a family, for subscripts that vary."""
    return f"{family.name}[...]"


class Layout:
    """Needs a checked program."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols, self.analysis = symbols, EffectAnalysis(symbols)
        persistent, shared = symbols.of_kind("persistent"), shared_caches(self.analysis)
        self.counters = [variable for variable in persistent if variable.is_counter]
        self.caches: dict[str, Cache] = {}
        for variable in persistent:
            if not variable.is_counter:
                shape = symbols.static_shape(variable)
                axes, is_shared = _axes(variable, shape), variable.name in shared
                self.caches[variable.name] = Cache(
                    variable, len(self.caches), shape, axes, is_shared
                )
        keys: list[Key] = [STEP, *(variable.name for variable in self.counters)]
        for cache in self.caches.values():
            keys += cache.keys("size") + cache.keys("capacity")
        self.slots = {key: slot for slot, key in enumerate(keys)}
        self.nodes = [op for op in symbols.program.walk() if isinstance(op, graph.Node)]
        """Each node, at its number."""
        self.tracks = [graph.ENTRY, *symbols.consumers]

    def memories(self, *, is_traced: bool) -> list[tuple[str, str]]:
        """After `state`, each memory's purpose, and the cache or block that it belongs to."""
        found: list[tuple[str, str]] = []
        for name, cache in self.caches.items():
            found += [("entries", name), ("log", name), *[("copy", name)] * cache.is_shared]
        return found + [("trace", name) for name in self.tracks if is_traced]


def _axes(variable: Variable, shape: Sequence[int]) -> tuple[Axis, ...]:
    axes: list[Axis] = []
    for place, name in enumerate(variable.indices):
        fixed = variable.fixed.get(name)
        if place < variable.table_rank:
            axes.append(Axis(name, True, fixed or 0, fixed))
        else:
            base = shape[place - variable.table_rank]
            axes.append(Axis(name, False, base, None if fixed is None else base + fixed))
    return tuple(axes)
