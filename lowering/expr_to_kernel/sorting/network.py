"""Batcher's merge exchange, with a row in each lane. Positions break ties, if they are wanted."""

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import I32, I64
from cubelet.lowering.expr_to_kernel.emitter import Span
from cubelet.lowering.expr_to_kernel.sorting.keys import Sort

LONGEST = 2048


class Network(Sort):
    def run(self) -> None:
        emit, (*outer, (name, start, stop)) = self.emit, self.frame.kept_spans(self.stage)
        size = dims.minimum(self.length, LONGEST) * emit.lanes
        self.keys = self.frame.reserve(self.key_type, size)
        self.places = self.frame.reserve(I32, size * self.gives_positions)
        self.lane = self.name(emit.lane())
        with emit.nest(outer, None, ()), emit.count(Span("#lanes", start, stop), emit.lanes):
            # Lanes past the last row repeat it.
            row = dims.minimum(dims.symbol("#lanes") + self.lane, stop - 1)
            with emit.define(name, emit.dim(row)):
                self.sort_rows()

    def slot(self, position: Dim) -> Dim:
        return position * self.emit.lanes + self.lane

    def sort_rows(self) -> None:
        emit, here = self.emit, self.slot(dims.symbol(self.axis))
        with emit.nest([self.whole], None, self.stage.roots):
            self.write(self.keys, here, self.key())
            if self.gives_positions:
                self.write(self.places, here, emit.cast(emit.axes[self.axis], I32))
        levels = self.bit_length(emit.dim(dims.maximum(self.length - 1, 0)))
        with self.each("#level", levels) as level, self.each("#turn", level + 1) as turn:
            bit, is_later = self.power(levels - 1 - level), self.name(dims.minimum(turn, 1))
            distance = bit + is_later * (self.power(levels - turn) - 2 * bit)
            self.exchange_all(bit, self.name(is_later * bit), self.name(distance))
        with emit.count(self.whole):
            if self.gives_positions:
                emit.store(self.stage.target, emit.cast(self.read(self.places, here), I64))
            else:
                emit.store(self.stage.target, self.element(self.read(self.keys, here)))

    def exchange_all(self, bit: Dim, wanted: Dim, distance: Dim) -> None:
        """Each position whose `bit` is as `wanted`, with the one that lies `distance` after it."""
        end = self.length - distance
        rest = self.name(self.on_dims("and", end, 2 * bit - 1))
        in_rest = dims.minimum(self.name(self.on_dims("max", rest - wanted, 0)), bit)
        with self.each("#pair", self.name(self.on_dims("shr", end - rest, 1)) + in_rest) as pair:
            first = pair + self.name(self.on_dims("and", pair, -bit)) + wanted
            self.exchange(self.slot(first), self.slot(first + distance))

    def exchange(self, first: Dim, second: Dim) -> None:
        compute, (a, b) = self.emit.compute, (self.read(self.keys, at) for at in (first, second))
        self.write(self.keys, first, compute("min", a, b))
        self.write(self.keys, second, compute("max", a, b))
        if self.gives_positions:
            i, j = (self.read(self.places, at) for at in (first, second))
            is_tied = compute("and", compute("eq", a, b), compute("lt", j, i))
            swaps = compute("or", compute("lt", b, a), is_tied)
            self.write(self.places, first, compute("where", swaps, j, i))
            self.write(self.places, second, compute("where", swaps, i, j))
