"""Variables where paths meet: after a branch or an inlined call, and at the top of a loop.

The IR passes such values through cells. A `Join` gets its cell only when something reads it, so a
dead variable costs nothing, and may even have types that do not agree.
"""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from cubelet.core.arrays import ArraySpec
from cubelet.dialects.storage_types import array_type
from cubelet.dialects.types import ir_type
from cubelet.frontends.kernel import arrays
from cubelet.frontends.kernel.compounds import Complex
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.operators import as_complex
from cubelet.frontends.kernel.rules import promote
from cubelet.frontends.kernel.values import (
    TALLY,
    WEAK_INT,
    Array,
    Fragment,
    Runtime,
    Scalar,
    Storage,
    Type,
    Value,
    describe,
    is_number,
    tuple_like,
)

UNASSIGNED = object()
RESULT = "the result"
"""The name under which the value of a call or of a conditional expression is joined."""


@dataclass(eq=False)
class Fixed:
    """The kind of a value that is the same on all paths, and needs no cell."""

    value: Value


class ArrayKind(NamedTuple):
    spec: ArraySpec
    storage: Storage


class TupleKind(NamedTuple):
    model: type
    parts: tuple["Kind", ...]


Kind = Type | Fixed | ArrayKind | TupleKind
"""What a variable must be able to hold."""


class Edge(NamedTuple):
    end: Operation
    """The op before which this path sets the cell."""
    value: Value
    is_prior: bool = False
    """Whether this is the variable's value from before, which other paths update."""


@dataclass(eq=False)
class Join:
    name: str
    anchor: Operation
    """The op in whose regions the paths part. The cells stand before it."""
    edges: list[Edge]
    is_open: bool = False
    """True for a loop's variable while the body is being read: more edges will come."""
    kind: Kind | None = None
    """While the join is open, a guess that the loop checks in the end."""
    cells: list[SSAValue] | None = None
    age: int = field(default_factory=itertools.count().__next__)


@dataclass(eq=False)
class Joined(Runtime):
    """A join's value at the start of a block, or else right after its anchor."""

    join: Join
    block: Block | None = None
    loaded: list[Value] = field(default_factory=list)


def is_same(a: Value, b: Value) -> bool:
    """Whether two values are interchangeable. 1, 1.0 and True are not, nor are 0.0 and -0.0."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, Scalar | Array):
        return a.ssa is b.ssa and (isinstance(a, Array) or a.type == b.type)
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(is_same, a, b))
    return (is_number(a) or isinstance(a, str | range)) and repr(a) == repr(b)


class Joiner:
    def __init__(self, emitter: Emitter) -> None:
        self.emitter = emitter
        self._unconnected: list[Join] = []

    def join(
        self, name: str, anchor: Operation, ends: list[tuple[Operation, Value]], prior: Value
    ) -> Value:
        """A variable after `anchor`, given its value at the end of each path through that."""
        first = ends[0][1]
        is_agreed = all(is_same(first, value) for _, value in ends)
        if is_agreed and (first is prior or self._is_everywhere(first)):
            return first
        edges = [Edge(end, value, value is prior) for end, value in ends]
        return Joined(Join(name, anchor, edges))

    def _is_everywhere(self, value: Value) -> bool:
        if isinstance(value, tuple):
            return all(map(self._is_everywhere, value))
        if isinstance(value, Scalar | Array | Fragment):
            return self.emitter.is_everywhere(value.ssa)
        return not isinstance(value, Runtime)

    def force(self, value: Value) -> Value:
        """A value that ops can use, or UNASSIGNED."""
        if not isinstance(value, Joined):
            return value
        value = self._load(value)
        self.connect()
        return value

    def connect(self, *joins: Join) -> None:
        """Set the cells of closed joins on all their edges. This may need further cells."""
        self._unconnected += joins
        while self._unconnected:  # Not by recursion: a chain of joins may be long.
            join = self._unconnected.pop()
            assert join.kind is not None and join.cells is not None
            for end, value, _ in join.edges:
                if isinstance(value, Joined):
                    value = self._load(value, expected=join.kind)
                if value is not UNASSIGNED:
                    with self.emitter.at(end.parent, end):
                        self.emitter.location = end.location
                        for cell, content in zip(
                            join.cells, self._contents(join.kind, value), strict=True
                        ):
                            self.emitter.set(cell, content)

    def _load(self, joined: Joined, expected: Kind | None = None) -> Value:
        if not joined.loaded:
            join, block = joined.join, joined.block
            self._settle_sources(join)
            if self._settle(join, expected) is None:
                return UNASSIGNED
            assert join.kind is not None and join.cells is not None
            place = (block, block.first_op) if block else (join.anchor.parent, join.anchor.next_op)
            with self.emitter.at(*place):
                self.emitter.location = join.anchor.location
                contents = [self.emitter.get(cell) for cell in join.cells]
            joined.loaded.append(_assemble(join.kind, contents))
        return joined.loaded[0]

    def _settle_sources(self, root: Join) -> None:
        """Settle the joins that feed one, the oldest first, so that none has far to look."""
        found, seen = [root] if root.cells is None else [], {root}
        for join in found:
            for edge in join.edges:
                if isinstance(edge.value, Joined) and (source := edge.value.join) not in seen:
                    seen.add(source)
                    found += [source] if source.cells is None else []
        for join in sorted(found, key=lambda join: join.age):
            self._settle(join)

    def _settle(self, join: Join, expected: Kind | None = None) -> Kind | None:
        """Decide a join's kind and make its cells, unless no path assigns it."""
        if join.cells is None and (kind := self.widest_kind(join) or expected) is not None:
            join.kind = kind = self._loosen(kind) if join.is_open else kind
            with self.emitter.at(join.anchor.parent, join.anchor):
                self.emitter.location = join.anchor.location
                join.cells = [self._cell(part) for part in _leaves(kind)]
            if not join.is_open:
                self._unconnected.append(join)
        return join.kind

    def _cell(self, kind: Type | ArrayKind) -> SSAValue:
        if isinstance(kind, Type):
            return self.emitter.cell(ir_type(kind.dtype, kind.width))
        kind.storage.references.append(cell := self.emitter.cell(array_type(kind.spec)))
        return cell

    def widest_kind(self, root: Join) -> Kind | None:
        """The promotion of all assignments that reach a join."""
        kinds: list[Kind] = [root.kind] if root.kind else []
        pending, seen = list(root.edges), {root}
        may_be_unassigned = is_tally = False
        while pending:
            _, value, is_prior = pending.pop()
            if not isinstance(value, Joined):
                kind = None if value is UNASSIGNED else self._kind_of(value)
            elif (join := value.join) in seen:
                continue
            elif join.cells is not None or join.is_open:
                kind = self._settle(join)
            else:
                seen.add(join)
                pending += (
                    edge._replace(is_prior=edge.is_prior or is_prior) for edge in join.edges
                )
                continue
            if kind is None:
                may_be_unassigned = True
            else:
                kinds.append(kind)
                is_tally |= is_prior and self._loosen(kind) == WEAK_INT
        if not kinds:
            return None
        widest = kinds[0]
        for kind in kinds[1:]:
            widest = self._merge(root.name, widest, kind)
        if is_tally and isinstance(widest, Type):
            widest = promote(widest, TALLY)._replace(tally=False)
        return self._loosen(widest) if may_be_unassigned else widest

    def _kind_of(self, value: Value) -> Kind:
        if isinstance(value, Scalar):
            return value.type._replace(tally=False)
        if isinstance(value, Array):
            return ArrayKind(value.spec, value.storage)
        if isinstance(value, tuple):
            return TupleKind(type(value), tuple(map(self._kind_of, value)))
        if not self._is_everywhere(value):
            raise self.emitter.error(
                f"{describe(value)} cannot be carried out of a branch or round a loop",
                "Make it where it is used.",
            )
        return Fixed(value)

    def _loosen(self, kind: Kind) -> Kind:
        """A kind that also holds other numbers of the same type."""
        if isinstance(kind, TupleKind):
            return TupleKind(kind.model, tuple(map(self._loosen, kind.parts)))
        if isinstance(kind, Fixed) and is_number(kind.value):
            return self.emitter.type_of(kind.value)._replace(tally=False)
        return kind

    def _merge(self, name: str, a: Kind, b: Kind) -> Kind:
        if isinstance(a, Fixed) and isinstance(b, Fixed) and is_same(a.value, b.value):
            return a
        if isinstance(a, TupleKind) and isinstance(b, TupleKind) and len(a.parts) == len(b.parts):
            parts = (self._merge(name, *pair) for pair in zip(a.parts, b.parts, strict=True))
            return TupleKind(a.model if a.model is b.model else tuple, tuple(parts))
        a, b = self._loosen(a), self._loosen(b)
        if isinstance(a, Type) and isinstance(b, Type):
            if a.width == b.width or None in (a.width, b.width):
                return promote(a, b)
        elif isinstance(a, ArrayKind) and isinstance(b, ArrayKind):
            if spec := arrays.common_spec(a.spec, b.spec):
                a.storage.unite(b.storage)
                return ArrayKind(spec, a.storage)
        else:
            for real, pair in ((a, b), (b, a)):
                if isinstance(real, Type) and isinstance(pair, TupleKind) and pair.model is Complex:
                    return self._merge(name, pair, TupleKind(Complex, (real, real)))
        subject = name if name == RESULT else f"'{name}'"
        raise self.emitter.error(
            f"{subject} is {_describe(a)} on one path, but {_describe(b)} on another",
            "Give it the same kind of value on all paths, or make the choice with Comptime.",
        )

    def _contents(self, kind: Kind, value: Value) -> list[SSAValue]:
        if isinstance(kind, Type):
            return [self.emitter.convert(value, kind)]
        if isinstance(kind, ArrayKind):
            kind.storage.unite(value.storage)
            return [arrays.with_spec(self.emitter, value, kind.spec).ssa]
        if isinstance(kind, Fixed):
            return []
        parts = value if isinstance(value, tuple) else as_complex(self.emitter, value)
        pairs = zip(kind.parts, parts, strict=True)
        return [content for pair in pairs for content in self._contents(*pair)]


def _leaves(kind: Kind) -> list[Type | ArrayKind]:
    if isinstance(kind, TupleKind):
        return [leaf for part in kind.parts for leaf in _leaves(part)]
    return [] if isinstance(kind, Fixed) else [kind]


def _assemble(kind: Kind, contents: list[SSAValue]) -> Value:
    """The value that the cells' contents stand for. It takes them off the list."""
    if isinstance(kind, TupleKind):
        return tuple_like(kind.model, [_assemble(part, contents) for part in kind.parts])
    if isinstance(kind, Fixed):
        return kind.value
    ssa = contents.pop(0)
    return Scalar(ssa, kind) if isinstance(kind, Type) else Array(ssa, kind.storage)


def _describe(kind: Kind) -> str:
    if isinstance(kind, ArrayKind):
        dtype, shape, space, _, _ = kind.spec
        place = "global" if kind.spec.is_global else space
        return f"a {len(shape)}-dimensional {place} array of {dtype.numpy_name}"
    if isinstance(kind, TupleKind):
        return f"a tuple of {len(kind.parts)}"
    return describe(kind.value) if isinstance(kind, Fixed) else str(kind)
