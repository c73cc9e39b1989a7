"""Reads, writes and resets of caches, as loads and stores on the memories of `layout`."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from cubelet.core import dims, messages
from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import I64, U8, U16, U32
from cubelet.dialects.graph import Access, Slice, Term
from cubelet.dialects.ssa import TensorSpec, views
from cubelet.lowering.graph_to_ssa.frame import INDEX, Frame, Value, quoted
from cubelet.lowering.graph_to_ssa.layout import FULL_CACHE, STEP, WORD, log_words, records_start
from cubelet.lowering.graph_to_ssa.operations import conform, literal
from cubelet.lowering.graph_to_ssa.packing import pack, unpack

_WORD = TensorSpec(I64)


class CacheAccess:
    """One node's use of a cache."""

    def __init__(self, frame: Frame, access: Access) -> None:
        self.frame, self.b, self.cache = frame, frame.b, frame.layout.caches[access.name]
        given = access.subscripts or ()
        self.subscripts = [*given, *[Slice()] * (len(self.cache.axes) - len(given))]
        self.rank = self.cache.table_rank
        self.capacities = [self.measure("capacity", n) for n in range(len(self.cache.axes))]
        self.entries = frame.memories["entries", access.name]

    def measure(self, what: str, number: int) -> Dim:
        axis = self.cache.axes[number]
        return axis.base if axis.is_constant else self.frame.dim((what, self.cache.name, number))

    def own_count(self, term: Term) -> Dim | None:
        """The extent or the counter that a term stands for, if it is one of the cache's indices."""
        frame, variable = self.frame, self.frame.symbols.variables.get(str(term))
        is_counter = variable and variable.is_counter and variable.element.is_integer
        if is_counter or term in frame.sizes or term in frame.indices or isinstance(term, int):
            return None
        axis = self.cache.axes[number := self.cache.variable.indices.index(term)]
        return self.measure("size", number) - (0 if axis.is_table else axis.base)

    def position(self, term: Term) -> Dim:
        return self.frame.position(term) if (own := self.own_count(term)) is None else own

    def check_limit(self, number: int, position: Dim, offset: int) -> None:
        """A size of position + offset must be allowed. The sum is not formed, as it could wrap."""
        axis = self.cache.axes[number]
        if axis.limit is not None:
            where = messages.literal(f"'{self.cache.name}', whose {axis.name} is fixed at")
            fixed = self.cache.variable.fixed[axis.name]
            message = f"index {{}} is out of bounds for {where} {fixed}"
            self.b.check_dims(position, "le", axis.limit - offset, "index", message, position)

    def reserve(self, number: int, position: Dim, offset: int) -> None:
        self.check_limit(number, position, offset)
        if not self.cache.axes[number].is_constant:
            message = FULL_CACHE.format(cache=self.cache.number, offset=offset, axis=number)
            room = self.capacities[number] - offset
            self.b.check_dims(position, "le", room, "capacity", message, position)

    def grow(self) -> dict[int, Dim]:
        """Make the cache as large as the single subscripts ask for, and give their values."""
        pairs = enumerate(self.subscripts)
        singles = {n: self.position(term) for n, term in pairs if not isinstance(term, Slice)}
        for number, position in singles.items():
            axis = self.cache.axes[number]
            self.reserve(number, position, offset := 1 if axis.is_table else axis.base)
            size = self.measure("size", number)
            if not axis.is_constant and (grown := dims.maximum(size, position + offset)) != size:
                self.frame.set_dim(("size", self.cache.name, number), grown)
        return singles

    def slice_end(self, term: Term, size: Dim) -> Dim:
        frame, b = self.frame, self.b
        end = frame.integer(term) if (own := self.own_count(term)) is None else own
        if not isinstance(end, SSAValue) and not (isinstance(end, int) and end < 0):
            return end
        if isinstance(end, SSAValue) and b.spec(end).dtype in (U8, U16, U32):
            return frame.position(term)
        if (key := (end, size)) not in frame.scope.known:
            given = b.cast(b.tensor(end), I64)
            moved = b.compute(
                "where", b.compute("lt", given, 0), b.compute("add", given, size), given
            )
            message = f"a slice of {quoted(self.cache.name)} ends at {{}}, but its extent is {{}}"
            b.check(b.compute("ge", moved, 0), "index", message, given, size)
            frame.scope.known[key] = b.bind(moved, "end")
        return frame.scope.known[key]

    def run_of(self, number: int, subscript: Slice) -> views.Run:
        b, name, size = self.b, quoted(self.cache.name), self.measure("size", number)
        start = 0 if subscript.start is None else self.position(subscript.start)
        end = size if subscript.end is None else self.slice_end(subscript.end, size)
        if number >= self.rank:
            message = f"a slice of {name} ends at {{}}, but its extent is {{}}"
            b.check_dims(end, "le", size, "index", message, end, size)
        message = f"the slice {{}}:{{}} of {name} ends before it starts"
        b.check_dims(start, "le", end, "index", message, start, end)
        if number < self.rank and subscript.end is not None:
            self.reserve(number, end, 0)
        return start, 0 if dims.at_most(end, start) else end - start, 1

    def entry_number(self, positions: Sequence[Dim]) -> Dim:
        """That of the first entry whose indices begin with these."""
        strides = (dims.product(self.capacities[n + 1 : self.rank]) for n in range(self.rank))
        return sum(position * stride for position, stride in zip(positions, strides, strict=False))

    def stored_spec(self) -> TensorSpec:
        """An entry as memory holds it."""
        if self.cache.element.is_packed:
            return TensorSpec(U8, (self.cache.entry_bytes(self.capacities),))
        return TensorSpec(self.cache.element.dtype, self.cache.entry_shape(self.capacities))

    def read(self) -> Value:
        """Loads the least dense part that holds all the entries, and views it."""
        b, cache, stored, singles = self.b, self.cache, self.stored_spec(), self.grow()
        runs: list[views.Run] = []
        for number, subscript in enumerate(self.subscripts):
            if isinstance(subscript, Slice):
                runs.append(self.run_of(number, subscript))
            elif number < self.rank:
                runs.append((singles[number], 1, 1))
            else:
                runs.append((0, self.measure("size", number), 1))
        sliced = [number for number in range(self.rank) if number not in singles]
        first = min(sliced, default=self.rank)
        leading = (runs[first][1], *self.capacities[first + 1 : self.rank]) if sliced else ()
        start = self.entry_number([run[0] for run in runs[: min(first + 1, self.rank)]])
        spec = TensorSpec(stored.dtype, (*leading, *stored.shape))
        x = self.frame.load(self.entries, start * stored.size, spec)
        self.frame.viewed[cache.name] = b.block
        if cache.element.is_packed:
            x = unpack(b, x, cache.element, cache.entry_shape(self.capacities))
        rest = range(first + bool(sliced), len(runs))
        x = views.take_runs(b, x, {number - first: runs[number] for number in rest})
        dropped = {number - first for number in singles if first < number < self.rank}
        shape = tuple(extent for axis, extent in enumerate(b.shape(x)) if axis not in dropped)
        return Value(b.reshape(x, shape), cache.element)

    def as_stored(self, x: SSAValue) -> SSAValue:
        room = self.cache.entry_shape(self.capacities)
        high: Shape = tuple(m - n for m, n in zip(room, self.b.shape(x), strict=True))
        return pack(self.b, views.pad(self.b, x, (0,) * len(room), high), self.cache.element)

    def replace_entry(self, number: Dim, stored: SSAValue, *, is_present: bool) -> None:
        """Logs the entry first, unless this step has done so already."""
        frame, b, log = self.frame, self.b, self.frame.memories["log", self.cache.name]
        total, size = (
            self.cache.entry_count(self.capacities),
            self.cache.entry_bytes(self.capacities),
        )
        step, stamp = frame.get(STEP).tensor, frame.load(log, 1 + number, _WORD)
        count = b.bind(frame.load(log, 0, _WORD), "logged")
        is_new = b.compute("ne", b.compute("abs", stamp), step)
        frame.store(number, log, records_start(total) + 2 * count)
        frame.store(stamp, log, records_start(total) + 2 * count + 1)
        is_kept = b.compute("and", is_new, b.compute("gt", stamp, 0))
        kept = b.bind(b.compute("where", is_kept, size, 0), "kept")
        old = frame.load(self.entries, number * size, TensorSpec(U8, (kept,)))
        frame.store(old, log, WORD * log_words(total) + count * size)
        frame.store(b.compute("add", b.cast(is_new, I64), count), log, 0)
        frame.store(step if is_present else b.compute("neg", step), log, 1 + number)
        frame.store(stored, self.entries, number * self.stored_spec().size)

    def finish_reads(self) -> None:
        """Fusion would put off what is computed from a view, which would then need a copy."""
        if self.frame.viewed.pop(self.cache.name, None) is self.b.block:
            self.frame.barrier()

    def write(self, value: Value) -> None:
        cache, singles = self.cache, self.grow()
        if value.element is not cache.element:
            raise self.b.error(f"'{cache.name}' holds {cache.element}, not {value.element}")
        shape = cache.entry_shape([self.measure("size", n) for n in range(len(cache.axes))])
        subject = f"what is written to {quoted(cache.name)}"
        stored = self.as_stored(conform(self.b, value.tensor, shape, subject))
        self.finish_reads()
        number = self.entry_number([singles[n] for n in range(self.rank)])
        self.replace_entry(number, stored, is_present=True)

    def reset(self) -> None:
        frame, b, cache = self.frame, self.b, self.cache
        given = [term for term in self.subscripts[: self.rank] if not isinstance(term, Slice)]
        prefix = [self.position(term) for term in given]
        count = dims.product(self.capacities[len(prefix) : self.rank])
        if self.rank and not prefix:
            count = self.measure("size", 0) * dims.product(self.capacities[1 : self.rank])
        end = b.tensor(count)
        for number, position in enumerate(prefix):
            self.check_limit(number, position, 1)
            end = b.compute(
                "where", b.compute("lt", position, self.measure("size", number)), end, 0
            )
        first = b.broadcast_to(literal(b, cache.variable.init, cache.element.dtype), cache.shape)
        self.finish_reads()
        self.remove_entries(self.entry_number(prefix), end, self.as_stored(first))
        for number, axis in enumerate(cache.axes):
            key = ("size", cache.name, number)
            if prefix and axis.is_table and not axis.is_constant:
                frame.scope.values[key] = Value(self.surviving_extent(number), INDEX)
            elif not prefix and not axis.is_constant:
                frame.set_dim(key, axis.base)

    def remove_entries(self, first: Dim, count: SSAValue, blank: SSAValue) -> None:
        frame, b, log = self.frame, self.b, self.frame.memories["log", self.cache.name]

        def visit(carried: Sequence[SSAValue]) -> list[SSAValue]:
            number = first + b.bind(carried[0], "entry")
            is_present = b.compute("gt", frame.load(log, 1 + number, _WORD), 0)
            b.cond(
                is_present, lambda: self.replace_entry(number, blank, is_present=False) or (), tuple
            )
            return [b.compute("add", carried[0], 1)]

        b.while_loop([b.tensor(0)], lambda carried: b.compute("lt", carried[0], count), visit)

    def surviving_extent(self, number: int) -> SSAValue:
        b, grid = self.b, tuple(self.capacities[: self.rank])
        stamps = self.frame.load(
            self.frame.memories["log", self.cache.name], 1, TensorSpec(I64, grid)
        )
        ends = b.compute(
            "where", b.compute("gt", stamps, 0), b.compute("add", b.iota(grid, number), 1), 0
        )
        return b.compute("max", b.reduce("max", ends, range(self.rank)), 0)

    def copy_entries(self) -> SSAValue:
        """The memory for a copy of the entries, which now holds one."""
        size = self.cache.entry_count(self.capacities) * self.cache.entry_bytes(self.capacities)
        copy = self.frame.memories["copy", self.cache.name]
        self.frame.store(self.frame.load(self.entries, 0, TensorSpec(U8, (size,))), copy, 0)
        return copy
