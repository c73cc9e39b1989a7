"""Turns terms, dimensions and axes into kernel-level ops."""

from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Block, Region, SSAValue

from cubelet.core import dims
from cubelet.core.dims import Atom, Dim
from cubelet.core.dtypes import BOOL, I64, U64
from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import keyword
from cubelet.dialects.types import ir_type
from cubelet.passes.expr.terms import Term
from cubelet.passes.folding import FoldingBuilder


class Buffer(NamedTuple):
    """Where a tensor lies: its element at offset i is array[base + i]."""

    array: SSAValue
    base: Dim = 0


class Span(NamedTuple):
    """The part of an axis that a loop covers."""

    name: str
    start: Dim
    stop: Dim


class Emitter(FoldingBuilder):
    """`fetch` gives the value of a symbol that has none yet."""

    def __init__(
        self, block: Block, location: LocationAttr, fetch: Callable[[str], SSAValue], lanes: int = 1
    ) -> None:
        super().__init__(block, location)
        self.fetch, self.lanes = fetch, lanes
        self.symbols: dict[str, SSAValue] = {}
        self.axes: dict[str, SSAValue] = {}
        """The counters of the loops that are open, the outermost first."""
        self.buffers: dict[Hashable, Buffer] = {}
        self.scalars: dict[Hashable, SSAValue] = {}

    def lane(self) -> SSAValue:
        if self.lanes == 1:
            return self.constant(0)
        return self.pure(variable.POSITIONS["unit_pos", 0], (), ir_type(I64))

    def across(self, function: str, value: SSAValue) -> SSAValue:
        """The values of all lanes, combined."""
        properties = {"function": keyword(function)}
        return self.value(variable.SubcubeReduceOp, (value,), value.type, properties)

    def shuffle(self, mode: str, value: SSAValue, lane: int) -> SSAValue:
        operands = (value, self.constant(lane))
        return self.value(variable.SubcubeShuffleOp, operands, value.type, {"mode": keyword(mode)})

    def atom(self, atom: Atom) -> SSAValue:
        if atom.function:
            return self.compute(atom.function, *map(self.dim, atom.arguments))
        if (known := self.axes.get(atom.text) or self.symbols.get(atom.text)) is None:
            known = self.symbols[atom.text] = self.fetch(atom.text)
        return known

    def dim(self, dim: Dim) -> SSAValue:
        """Adds up the parts that change least often first, so that loops can hoist their sum.

        The constant comes last, which shows that neighbouring accesses are neighbours.
        """
        if isinstance(dim, int):
            return self.constant(I64.wrap(dim))
        depths = {name: depth for depth, name in enumerate(self.axes, 1)}

        def depth(atom: Atom) -> int:
            if atom.function:
                return max(depths.get(name, 0) for name in dims.symbols_of(*atom.arguments))
            return depths.get(atom.text, 0)

        total = None
        for monomial, coefficient in sorted(
            dim.terms, key=lambda t: max(map(depth, t[0]), default=len(depths) + 1)
        ):
            part = self.constant(I64.wrap(coefficient))
            for atom in sorted(monomial, key=depth):
                part = self.compute("mul", self.atom(atom), part)
            total = part if total is None else self.compute("add", total, part)
        assert total is not None
        return total

    def offset(self, access: Term) -> SSAValue:
        self.provide(access)
        return self.dim(access.places[0] + self.buffers[access.data].base)

    def provide(self, term: Term) -> None:
        for need in term.needs:
            self.symbols[need.data[0]] = self.term(need)

    def store(self, target: Term, value: SSAValue, streaming: bool = False) -> None:
        array = self.buffers[target.data].array
        self.write(value, array, self.offset(target), flat=True, streaming=streaming)

    def prefetch(self, buffer: Buffer, offset: Dim) -> None:
        self.emit(variable.PrefetchOp, (buffer.array, self.dim(buffer.base + offset)))

    def term(self, term: Term) -> SSAValue:
        return self.once(term, lambda: self._evaluate(term))

    def _evaluate(self, term: Term) -> SSAValue:
        if term.kind == "constant":
            return self.constant(np.frombuffer(term.data, term.dtype.numpy)[0], term.dtype)
        if term.kind == "scalar":
            return self.scalars[term.data]
        if term.kind == "load":
            return self.read(self.buffers[term.data].array, self.offset(term), flat=True)
        self.provide(term)
        if term.kind == "position":
            return self.dim(term.places[0])
        if term.kind == "choose":
            return self._choose(term)
        operands = [self.term(operand) for operand in term.operands]
        self.location = term.location or self.location
        if term.kind == "checked":
            return self._check(operands[0], self.dim(term.places[0]), term.data[1])
        return self.compute(term.data, *operands, to=term.dtype)

    def _choose(self, term: Term) -> SSAValue:
        inside = self.constant(True, BOOL)
        for place in term.places:
            inside = self.compute(
                "and", inside, self.compute("ge", self.dim(place), self.constant(0))
            )
        cell = self.cell(ir_type(term.dtype))
        with self.when(inside) as branch:
            self.set(cell, self.term(term.operands[0]))
        with self.otherwise(branch):
            self.set(cell, self.term(term.operands[1]))
        return self.get(cell)

    def either(
        self, condition: SSAValue, first: Callable[[], object], second: Callable[[], object]
    ) -> None:
        if (truth := self.integer(condition)) is not None:
            (first if truth else second)()
            return
        with self.when(condition) as branch:
            first()
        with self.otherwise(branch):
            second()

    def _check(self, index: SSAValue, extent: SSAValue, axis: int) -> SSAValue:
        is_negative = self.compute("lt", index, self.constant(0))
        place = self.compute("where", is_negative, self.compute("add", index, extent), index)
        is_inside = self.compute("lt", self.cast(place, U64), self.cast(extent, U64))
        message = f"index {{}} is out of bounds for axis {axis} with extent {{}}"
        self.require(is_inside, "index", message, index, extent)
        return place

    def hoist(self, terms: Iterable[Term]) -> None:
        """Evaluate now what does not depend on an axis whose loop is yet to open."""
        seen: set[Term] = set()
        pending = list(terms)
        while pending:
            if (term := pending.pop()) in seen:
                continue
            seen.add(term)
            if all(name[0] != "#" or name in self.axes for name in term.symbols):
                self.term(term)
            elif term.kind != "choose":
                pending += (*term.operands, *term.needs)
                if term.kind == "load":
                    self.dim(self.known_part(term.places[0] + self.buffers[term.data].base))

    def named(self, name: str, value: Dim | SSAValue) -> Dim:
        """A symbol for a value, evaluated here. It keeps the dimensions built on it small."""
        if isinstance(value, int):
            return value
        value = value if isinstance(value, SSAValue) else self.dim(value)
        self.symbols[name := f"{name}:{len(self.symbols)}"] = value
        return dims.symbol(name)

    def known_part(self, dim: Dim) -> Dim:
        """The sum of those of a dimension's products that can be evaluated here."""
        known: Dim = 0
        for monomial, coefficient in dims.terms_of(dim):
            part = coefficient * dims.product(map(dims.of_atom, monomial))
            if all(name[0] != "#" or name in self.axes for name in dims.symbols_of(part)):
                known += part
        return known

    @contextmanager
    def define(self, name: str, value: SSAValue) -> Generator[None]:
        """Give an axis a value for a while."""
        with self.scope():
            self.axes[name] = value
            yield
            del self.axes[name]

    @contextmanager
    def count(self, span: Span, step: Dim = 1) -> Generator[None]:
        """A loop in which all lanes have the same counter."""
        if span.stop - span.start == 1 or (span.stop - span.start) == step:
            with self.define(span.name, self.dim(span.start)):
                yield
            return
        with (
            self.loop(self.dim(span.start), self.dim(span.stop), self.dim(step)) as counter,
            self.define(span.name, counter),
        ):
            yield

    @contextmanager
    def repeat(self, condition: Callable[[], SSAValue]) -> Generator[None]:
        """A loop that runs while `condition` holds."""
        test, body = Block(), Block()
        self.emit(kernel.WhileOp, regions=(Region(test), Region(body)))
        with self.inside(test):
            self.emit(kernel.ConditionOp, (condition(),))
        with self._branch(body, kernel.EndLoopOp):
            yield

    @contextmanager
    def spread(self, span: Span) -> Generator[None]:
        """A loop whose points the lanes share out."""
        start = self.compute("add", self.dim(span.start), self.lane())
        length = span.stop - span.start
        if length % self.lanes == 0:
            with (
                self.count(Span(f"{span.name}.", 0, length), self.lanes),
                self.define(span.name, self.compute("add", self.axes[f"{span.name}."], start)),
            ):
                yield
        else:
            with (
                self.loop(start, self.dim(span.stop), self.constant(self.lanes)) as counter,
                self.define(span.name, counter),
            ):
                yield

    def share_out(self, span: Span, body: Callable[[], object]) -> None:
        """As `spread`, but with a plain loop of whole vectors, and then one masked vector."""
        name, start, stop = span
        rest = (stop - start) % self.lanes
        if stop - rest != start:
            with self.spread(Span(name, start, stop - rest)):
                body()
        if rest != 0:
            with self.when(self.compute("gt", self.dim(rest), self.constant(0))):
                self.first_lanes(Span(name, stop - rest, stop), body)

    def first_lanes(self, span: Span, body: Callable[[], object]) -> None:
        """A span that has no more points than there are lanes."""
        name, start, stop = span
        with (
            self.when(self.compute("lt", self.lane(), self.dim(stop - start))),
            self.define(name, self.compute("add", self.dim(start), self.lane())),
        ):
            body()

    @contextmanager
    def nest(
        self, spans: Sequence[Span], vector: str | None, terms: Sequence[Term]
    ) -> Generator[None]:
        """A loop for each span. Each part of `terms` is evaluated as far out as it can be."""
        with ExitStack() as loops:
            for span in spans:
                self.hoist(terms)
                loops.enter_context(self.spread(span) if span.name == vector else self.count(span))
            yield
