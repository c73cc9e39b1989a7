"""Range analysis at run time: code that finds the extremes of an integer over a whole cube."""

from collections.abc import Hashable
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from cubelet.core.dtypes import I32, I64
from cubelet.dialects import kernel
from cubelet.dialects.types import item_of
from cubelet.passes.folding import FoldingBuilder
from cubelet.passes.static_ranges import box_ranges, orderings
from cubelet.passes.structure import Loop, constant_integer, function_of, nested_ops
from cubelet.passes.variable.uniformity import is_unit_position

_TERM_LIMIT = 1 << 58
_FACTOR_LIMIT = 1 << 29
_SMALL = 1 << 16


class Bounds(NamedTuple):
    low: SSAValue
    high: SSAValue
    sources: frozenset[Hashable] = frozenset()
    """The positions and counters that the value follows."""
    is_tight: bool = True
    """Whether some unit really reaches each bound."""


class CubeBounds:
    """Bounds for the values of one piece, in terms of the values outside it.

    An i32 is bounded as if it never wrapped. The bounds hold if all `provisos` are true.
    """

    def __init__(self, piece: kernel.UnitsOp) -> None:
        self.builder = FoldingBuilder(Block(), piece.location)
        self.inside = set(nested_ops(piece))
        self.static = box_ranges(piece.box)
        self.provisos: dict[SSAValue, None] = {}
        self.equal: dict[SSAValue, SSAValue] = {}
        """Values that, under the provisos, equal a simpler one."""
        self.widened: list[SSAValue] = []
        """Casts to i64 of i32 arithmetic that, under the provisos, does not wrap."""
        self.expanded: set[SSAValue] = set()
        """The values whose bounds come from those of their operands."""
        self.loops: dict[Block, Loop] = {}
        self.found: dict[SSAValue, Bounds | None] = {}

    def is_outer(self, value: SSAValue) -> bool:
        owner = value.owner
        return (owner if isinstance(owner, Operation) else owner.parent_op()) not in self.inside

    def require(self, *tests: SSAValue) -> bool:
        """Add provisos, unless one of them can never hold."""
        if any(self.builder.integer(test) == 0 for test in tests):
            return False
        for test in tests:
            if self.builder.integer(test) is None:
                self.provisos[test] = None
                self.builder.assume(test, True)
        return True

    def confine(self, bounds: Bounds, low: int, high: int) -> bool:
        b = self.builder
        return self.require(
            b.compute("ge", bounds.low, b.constant(low)),
            b.compute("le", bounds.high, b.constant(high)),
        )

    def exact(self, value: SSAValue) -> Bounds | None:
        """The bounds of what `value` really is."""
        bounds = self.of(value)
        is_narrow = item_of(value).dtype is I32
        return None if bounds and is_narrow and not self.confine(bounds, *I32.limits) else bounds

    def of(self, value: SSAValue) -> Bounds | None:
        if value not in self.found:
            simpler = self.equal.get(value)
            self.found[value] = self._find(value) if simpler is None else self.of(simpler)
        return self.found[value]

    def _find(self, value: SSAValue) -> Bounds | None:
        b, (dtype, width) = self.builder, item_of(value)
        if width or dtype not in (I32, I64):
            return None
        static = self.static(value)
        if static.constant is not None:
            return Bounds(fixed := b.constant(static.constant), fixed)
        if self.is_outer(value):
            return Bounds(wide := b.cast(b.set_range(value, static), I64), wide)
        if found := self._counted(value):
            return found
        if found := self._computed(value):
            self.expanded.add(value)
            return found
        if static.within(-_SMALL, _SMALL):
            is_position = is_unit_position(value.owner)
            source = frozenset({type(value.owner) if is_position else value})
            return Bounds(b.constant(static.low), b.constant(static.high), source, is_position)
        return None

    def _computed(self, value: SSAValue) -> Bounds | None:
        b, (function, operands) = self.builder, function_of(value)
        is_wide = item_of(value).dtype is I64
        if function == "cast":
            if (bounds := (self.exact if is_wide else self.of)(operands[0])) and is_wide:
                self.widened.append(value)
            return bounds
        is_monotonic = is_wide and (
            function in ("min", "max")
            or (function in ("shr", "floor_div") and (constant_integer(operands[1]) or 0) > 0)
        )
        if not (is_monotonic or function in ("add", "sub", "mul")):
            return None
        if not (x := self.of(operands[0])) or not (y := self.of(operands[1])):
            return None
        if function == "mul":
            if x.sources and y.sources:
                return None
            factor = constant_integer(operands[1])
            limit = _FACTOR_LIMIT if factor is None else _TERM_LIMIT // max(abs(factor), 1)
            fits = self.confine(x, -limit, limit) and (factor or self.confine(y, -limit, limit))
            ends = b.compute("mul", x.low, y.low), b.compute("mul", x.high, y.high)
            low, high = b.compute("min", *ends), b.compute("max", *ends)
        else:
            fits = is_monotonic or all(self._is_summable(side) for side in (x, y))
            first, second = (y.high, y.low) if function == "sub" else (y.low, y.high)
            low, high = b.compute(function, x.low, first), b.compute(function, x.high, second)
        is_tight = x.is_tight and y.is_tight and not x.sources & y.sources
        return Bounds(low, high, x.sources | y.sources, is_tight) if fits else None

    def _is_summable(self, bounds: Bounds) -> bool:
        known = self.builder.range_of(bounds.low).join(self.builder.range_of(bounds.high))
        is_small = known.within(-4 * _TERM_LIMIT, 4 * _TERM_LIMIT)
        return is_small or self.confine(bounds, -_TERM_LIMIT, _TERM_LIMIT)

    def _counted(self, value: SSAValue) -> Bounds | None:
        """In a loop's body: its rising counter, or a start plus that, which the test has capped."""
        function, operands = function_of(value)
        parts = operands if function == "add" else (value,)
        counters = [part for part in parts if part.owner in self.loops]
        if len(counters) != 1 or item_of(value).dtype is not I64:
            return None
        b, loop = self.builder, self.loops[counters[0].owner]  # pyright: ignore[reportArgumentType]
        counter, origins = loop.origin(counters[0]), {*map(loop.origin, parts)}
        caps = [
            large
            for small, large in orderings(loop.condition)
            if origins
            in ({small}, {*function_of(small)[1]} if function_of(small)[0] == "add" else ())
        ]
        if not caps or counter not in loop.before.args:
            return None
        index = loop.before.args.index(counter)
        step = loop.step_of(index)
        if not step or step[0] != "add" or not self.static(step[1]).within(0, _TERM_LIMIT):
            return None
        starts = [self.of(part) for part in (loop.initial[index], *origins - {counter})]
        cap = self.of(caps[0])
        if not cap or not all(side and self._is_summable(side) for side in (cap, *starts)):
            return None
        low, sources = b.constant(0), frozenset[Hashable]({counter})
        for start in filter(None, starts):
            low, sources = b.compute("add", low, start.low), sources | start.sources
        high, stride = b.compute("sub", cap.high, b.constant(1)), constant_integer(step[1])
        if stride and len(sources) == 1:
            beyond = b.compute("floor_mod", b.compute("sub", high, low), b.constant(stride))
            high = b.compute("sub", high, beyond)
        is_tight = len(sources) == 1 and bool(stride) and not cap.sources
        return Bounds(low, high, sources | cap.sources, is_tight)
