"""A stable sort by digits, the lowest first, of how far each key lies above the least.

Keys that span more than a word are sorted by their top word, and the few ties then by insertion.
If there prove to be many, the low word and the top word are sorted in turn.
"""

from collections.abc import Callable

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import I32, I64, U32, U64, DType
from cubelet.dialects.types import dtype_of
from cubelet.lowering.expr_to_kernel.emitter import Span
from cubelet.lowering.expr_to_kernel.sorting.keys import Sort
from cubelet.lowering.expr_to_kernel.stages import Stage

_HALVED_FROM = 1 << 13
_SAMPLES = 63
_WORD = 32
_DIGIT = 8
"""With more bits, the lines that are being filled would not fit the first-level cache."""
_BATCH = 6
_MOVES = 4
"""For each element, how far insertion may go before sorting by both words is quicker."""


def parts_of(stage: Stage) -> Dim:
    """How many cubes share a row. With two, one takes the lesser keys and one the greater."""
    return dims.minimum(stage.folded[0].extent // _HALVED_FROM + 1, 2)


class Radix(Sort):
    """It sorts items, which move between the two halves of their buffer. Here they are keys."""

    def item_type(self) -> DType:
        return self.unsigned

    def item(self, position: Dim, key: SSAValue) -> SSAValue:
        return self.above_least(key)

    def key_of(self, item: SSAValue) -> SSAValue:
        return self.emit.compute("add", self.emit.cast(item, self.key_type), self.least)

    def result(self, item: SSAValue) -> SSAValue:
        return self.element(self.key_of(item))

    def expose_word(self, shift: Dim) -> Dim:
        """Ready the items for a sort by the key's word at `shift`. Gives its place in them."""
        return shift

    def may_pass(self, item: SSAValue, before: SSAValue) -> SSAValue:
        return self.emit.compute("lt", item, before)

    def run(self) -> None:
        emit, frame = self.emit, self.frame
        fits = self.on_dims("le", self.length, U32.limits[1])
        emit.require(fits, "value", "cannot sort {} elements along one axis", emit.dim(self.length))
        self.keys = frame.reserve(self.key_type, self.length)
        self.items = frame.reserve(self.item_type(), 2 * self.length + 1)
        self.counts = frame.reserve(U32, 1 << _DIGIT)
        with emit.nest(frame.kept_spans(self.stage), None, self.stage.roots):
            self.half = self.cell(emit.constant(0))
            self.store_keys()
            first = self.take_part()
            self.sort_items()
            here = self.start() + dims.symbol(self.axis) - first
            emit.share_out(
                Span(self.axis, first, first + self.count),
                lambda: emit.store(self.stage.target, self.result(self.read(self.items, here))),
            )

    def start(self) -> Dim:
        return self.name(self.emit.get(self.half))

    def in_batches(self, count: Dim, body: Callable[[list[Dim]], object]) -> None:
        """A few places at a time, since a load may wait to know where the stores before it go."""
        whole = self.name(count - count % _BATCH)
        with self.emit.count(Span("#items", 0, whole), _BATCH):
            body([dims.symbol("#items") + step for step in range(_BATCH)])
        with self.each("#rest", count, whole) as place:
            body([place])

    def above_least(self, key: SSAValue) -> SSAValue:
        return self.emit.cast(self.emit.compute("sub", key, self.least), self.unsigned)

    def store_keys(self) -> None:
        emit, type = self.emit, self.key_type
        least, greatest = (self.cell(emit.constant(limit, type)) for limit in type.limits[::-1])

        def store() -> None:
            self.write(self.keys, dims.symbol(self.axis), key := self.key())
            self.fold(least, "min", key)
            self.fold(greatest, "max", key)

        emit.share_out(self.whole, store)
        self.least = emit.across("min", emit.get(least))
        self.greatest = emit.across("max", emit.get(greatest))

    def middle_key(self) -> SSAValue:
        """The median of a sample: the greatest that exceeds no more than half of it."""
        emit, gap, middle = self.emit, self.length // _SAMPLES, self.cell(self.least)
        with self.each("#sample", _SAMPLES) as sample:
            key, below = self.read(self.keys, sample * gap), self.cell(emit.constant(0))
            with self.each("#other", _SAMPLES) as other:
                is_less = emit.compute("lt", self.read(self.keys, other * gap), key)
                self.fold(below, "add", emit.cast(is_less, I64))
            with emit.when(emit.compute("le", emit.get(below), emit.constant(_SAMPLES // 2))):
                self.fold(middle, "max", key)
        return emit.get(middle)

    def take_part(self) -> Dim:
        """Make items of the keys that are this cube's. Gives their first place in the result."""
        emit, cell, count = self.emit, self.cell(self.greatest), self.cell(self.emit.constant(0))
        is_halved = self.on_dims("gt", parts_of(self.stage), 1)
        emit.either(is_halved, lambda: emit.set(cell, self.middle_key()), lambda: None)
        part, limit = self.name(emit.position("cube_pos", 0)), emit.get(cell)
        is_upper = self.on_dims("gt", part, 0)
        self.least = emit.compute("where", is_upper, limit, self.least)
        self.greatest = emit.compute("where", is_upper, self.greatest, limit)

        def take(elements: list[Dim]) -> None:
            keys = [self.read(self.keys, element) for element in elements]
            for element, key in zip(elements, keys, strict=True):
                self.write(self.items, self.name(emit.get(count)), self.item(element, key))
                is_mine = emit.compute("eq", emit.compute("gt", key, limit), is_upper)
                self.fold(count, "add", emit.cast(is_mine, I64))

        self.in_batches(self.length, take)
        self.count = self.name(emit.get(count))
        return self.name(part * (self.length - self.count))

    def sort_items(self) -> None:
        emit, bits = self.emit, self.bit_length(self.above_least(self.greatest))
        if self.key_type is I32:
            return self.sort_by_word(0, bits)
        top = self.name(dims.maximum(bits - _WORD, 0))
        moves = self.cell(emit.dim(_MOVES * self.count))
        with self.each("#attempt", 3) as attempt:
            is_first = self.on_dims("eq", attempt, 0)
            has_failed = emit.compute("lt", emit.get(moves), emit.constant(0))
            with emit.when(emit.compute("or", is_first, has_failed)):
                self.sort_by_word(self.name(top * (1 - attempt % 2)), bits - top)
            with emit.when(emit.all_of(is_first, self.on_dims("gt", top, 0))):
                self.insert_ties(moves)

    def shifted(self, function: str, value: SSAValue, count: Dim) -> SSAValue:
        dtype = dtype_of(value)
        bounded = self.on_dims("and", count, dtype.bits - 1)
        return self.emit.compute(function, value, self.emit.cast(bounded, dtype))

    def sort_by_word(self, shift: Dim, bits: Dim) -> None:
        lowest = self.expose_word(shift)
        with self.each("#digit", dims.ceil_div(bits, _DIGIT)) as digit:
            self.sort_by_digit(self.name(lowest + digit * _DIGIT))

    def sort_by_digit(self, shift: Dim) -> None:
        emit, start, buckets = self.emit, self.start(), 1 << _DIGIT
        other = self.name(self.length - start)

        def count(item: SSAValue) -> SSAValue:
            """Add one to the count of the item's bucket. Gives what it was."""
            digit = emit.compute(
                "and", self.shifted("shr", item, shift), emit.like(buckets - 1, item)
            )
            before = self.read(self.counts, bucket := self.name(digit))
            self.write(self.counts, bucket, emit.compute("add", before, emit.like(1, before)))
            return before

        def read(places: list[Dim]) -> list[SSAValue]:
            return [self.read(self.items, start + place) for place in places]

        def move(places: list[Dim]) -> None:
            items = read(places)
            for item, place in zip(items, list(map(count, items)), strict=True):
                self.write(self.items, other + self.name(place), item)

        with emit.spread(Span("#bucket", 0, buckets)):
            self.write(self.counts, dims.symbol("#bucket"), emit.constant(0, U32))
        self.in_batches(self.count, lambda places: list(map(count, read(places))))
        total = self.cell(emit.constant(0, U32))
        with self.each("#bucket", buckets) as bucket:
            size = self.read(self.counts, bucket)
            self.write(self.counts, bucket, emit.get(total))
            self.fold(total, "add", size)
        self.in_batches(self.count, move)
        emit.set(self.half, emit.dim(other))

    def insert_ties(self, moves: SSAValue) -> None:
        """Order the items that have equal words by their whole keys, as far as `moves` last."""
        emit, start = self.emit, self.start()
        with self.each("#item", start + self.count, start + 1) as item:
            moved = self.read(self.items, item)
            with emit.when(self.may_pass(moved, self.read(self.items, item - 1))):
                key, place = self.key_of(moved), self.cell(emit.dim(item))

                def passes() -> SSAValue:
                    here = self.name(emit.get(place))
                    before = self.read(self.items, dims.maximum(here - 1, start))
                    return emit.all_of(
                        self.on_dims("gt", here, start),
                        emit.compute("ge", emit.get(moves), emit.constant(0)),
                        emit.compute("lt", key, self.key_of(before)),
                    )

                with emit.repeat(passes):
                    here = self.name(emit.get(place))
                    self.write(self.items, here, self.read(self.items, here - 1))
                    for cell in (place, moves):
                        self.fold(cell, "sub", emit.constant(1))
                self.write(self.items, self.name(emit.get(place)), moved)


class PositionRadix(Radix):
    """An item is a word of a key, above the key's position."""

    def item_type(self) -> DType:
        return U64

    def item(self, position: Dim, key: SSAValue) -> SSAValue:
        return self.emit.cast(self.emit.dim(position), U64)

    def key_of(self, item: SSAValue) -> SSAValue:
        return self.read(self.keys, self.name(self.result(item)))

    def result(self, item: SSAValue) -> SSAValue:
        return self.emit.cast(self.emit.cast(item, U32), I64)

    def expose_word(self, shift: Dim) -> Dim:
        emit, start = self.emit, self.start()
        with self.each("#item", start + self.count, start) as place:
            item = self.read(self.items, place)
            word = self.shifted("shr", self.above_least(self.key_of(item)), shift)
            high = self.shifted("shl", emit.cast(word, U64), _WORD)
            self.write(
                self.items, place, emit.compute("or", high, emit.cast(self.result(item), U64))
            )
        return _WORD

    def may_pass(self, item: SSAValue, before: SSAValue) -> SSAValue:
        differences = self.emit.compute("xor", item, before)
        return self.emit.compute("le", differences, self.emit.like(U32.limits[1], item))
