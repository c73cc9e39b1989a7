"""A matrix unit for left operands with many zeros, such as those after a rectifier.

Each row multiplies only its other elements, by several panels at once. It adds the same terms in
the same order as the full product, but for zeros. A zero times an infinity or a NaN is no zero, so
where the right operand has one, nothing is skipped. A block with few zeros is multiplied in full.
"""

from functools import partial

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.abi import ALIGNMENT
from cubelet.core.dims import Dim
from cubelet.core.dtypes import I64, U64
from cubelet.dialects import variable
from cubelet.dialects.types import ir_type
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Span
from cubelet.lowering.expr_to_kernel.products.units import PANEL, Product, Take
from cubelet.lowering.expr_to_kernel.products.vectors import VectorUnit
from cubelet.lowering.expr_to_kernel.stages import ROW
from cubelet.passes.expr.tiles import CHUNK, SPARSE_PANELS

_MOST_FILLED = 46
"""With more elements than this in the average chunk, skipping the rest gains nothing."""

_ROW, _CHUNK, _STEP, _LINE = map(dims.symbol, (ROW, "#chunk", "#step", "#line"))


class SparseUnit(VectorUnit):
    """Takes all rows through one chunk of the depth at a time, whose panels stay in the cache."""

    def __init__(self, product: Product) -> None:
        super().__init__(product, SPARSE_PANELS)
        frame, self.dtype = self.frame, product.dtype
        self.strips = frame.reserve(self.dtype, SPARSE_PANELS * frame.step * self.width)
        self.masks = frame.reserve(U64, frame.step * dims.ceil_div(product.block, CHUNK))
        """For each chunk of the block and each row, a bit for each element that is not zero."""
        self.filled = self.emit.cell(ir_type(U64))
        """The bits of the block's first chunk, which stands for the others."""
        self.row, self.rows = _ROW - frame.rows.start, frame.rows.stop - frame.rows.start

    def chunks(self, depths: Span) -> Span:
        return Span(_CHUNK.text, 0, dims.ceil_div(depths.stop - depths.start, CHUNK))

    def length_of_chunk(self, depths: Span) -> Dim:
        if self.product.depth % CHUNK == 0:
            return CHUNK
        rest = depths.stop - depths.start - _CHUNK * CHUNK
        return self.emit.named("#length", dims.minimum(rest, CHUNK))

    def ballot(self, condition: SSAValue) -> SSAValue:
        return self.emit.value(variable.SubcubeBallotOp, (condition,), ir_type(U64))

    def mask_place(self) -> SSAValue:
        return self.emit.dim(self.masks.base + _CHUNK * self.frame.step + self.row)

    def is_sparse(self) -> SSAValue:
        emit = self.emit
        most = emit.dim(self.rows * _MOST_FILLED)
        return emit.compute("le", emit.cast(emit.get(self.filled), I64), most)

    def begin_block(self, depths: Span) -> None:
        emit = self.emit
        emit.set(self.filled, emit.constant(0, U64))
        with emit.count(self.chunks(depths)), emit.when(self.is_sparse()):
            offset = self.left.offset_of(depths.start + _CHUNK * CHUNK)
            length = self.length_of_chunk(depths)
            emit.set(count := emit.cell(ir_type(U64)), emit.constant(0, U64))
            with emit.count(self.frame.rows):
                mask = self.mask_of(self.left.start_of(_ROW) + offset, length)
                emit.write(mask, self.masks.array, self.mask_place(), flat=True)
                emit.set(
                    count, emit.compute("add", emit.get(count), emit.compute("popcount", mask))
                )
            with emit.when(emit.compute("eq", emit.dim(_CHUNK), emit.constant(0))):
                emit.set(self.filled, emit.get(count))

    def mask_of(self, start: Dim, length: Dim) -> SSAValue:
        emit, compute, zero = self.emit, self.emit.compute, self.emit.constant(0, self.dtype)
        mask = emit.constant(0, U64)
        for first in range(0, CHUNK, self.width):
            emit.set(value := emit.cell(zero.type), zero)
            read = partial(self.read, Buffer(self.left.array, start + first))
            if length == CHUNK:
                emit.set(value, read())
            else:
                with emit.when(compute("lt", self.product.in_lanes(first), emit.dim(length))):
                    emit.set(value, read())
            bits = self.ballot(compute("ne", emit.get(value), zero))
            mask = compute("or", mask, compute("shl", bits, emit.constant(first, U64)))
        return mask

    def multiply(self, depths: Span, take: Take) -> None:
        emit, first = self.emit, self.product.panels.start
        turn = emit.named("#turn", (PANEL - first) % SPARSE_PANELS)
        is_sparse = self.is_sparse()
        with emit.when(
            emit.compute("and", is_sparse, emit.compute("eq", emit.dim(turn), emit.constant(0)))
        ):
            self.multiply_panels(depths)
        strip = Buffer(self.strips.array, self.strips.base + turn * self.frame.step * self.width)

        def keep(rows: Span, sums: Buffer) -> None:
            with emit.count(rows):
                value = self.read(sums, (_ROW - rows.start) * self.width)
                self.write(strip, self.row * self.width, value)

        with emit.when(emit.compute("not", is_sparse)):
            super().multiply(depths, keep)
        take(self.frame.rows, strip)

    def multiply_panels(self, depths: Span) -> None:
        """Sum the block for PANEL and those after it, each into its strip."""
        emit, rows, width, (array, base) = self.emit, self.frame.rows, self.width, self.strips
        last, turns = self.product.panels.stop - 1, range(SPARSE_PANELS)
        numbers = [PANEL + n for n in turns]
        if self.product.columns % (SPARSE_PANELS * width) != 0:
            numbers = [emit.named("#number", dims.minimum(number, last)) for number in numbers]
        panels = [self.panels.fetch(depths, number, n) for n, number in enumerate(numbers)]
        sums = [Buffer(array, base + (n * self.frame.step + self.row) * width) for n in turns]
        following = self.panels.following(SPARSE_PANELS)
        with emit.count(rows):
            for row in sums:
                self.write(row, 0, emit.constant(0, self.dtype))
        with emit.count(self.chunks(depths)):
            shift = _CHUNK * CHUNK * width
            right = [Buffer(array, base + shift) for array, base in panels]
            offset = self.left.offset_of(depths.start + _CHUNK * CHUNK)
            forced = self.forced_bits(right, self.length_of_chunk(depths))
            line = ALIGNMENT // following.size if following else CHUNK * width
            lines = CHUNK * width // line
            share = emit.named("#share", dims.ceil_div(lines, self.rows))
            with emit.count(rows):
                if following:
                    stop = dims.minimum((self.row + 1) * share, lines)
                    with emit.count(Span(_LINE.text, self.row * share, stop)):
                        for start in following.starts:
                            emit.prefetch(start, shift + _LINE * line)
                mask = emit.read(self.masks.array, self.mask_place(), flat=True)
                start = emit.named("#start", self.left.start_of(_ROW) + offset)
                self.multiply_row(start, right, emit.compute("or", mask, forced), sums)

    def read(self, row: Buffer, offset: Dim = 0) -> SSAValue:
        return self.emit.read(row.array, self.product.in_lanes(row.base + offset), flat=True)

    def write(self, row: Buffer, offset: Dim, value: SSAValue) -> None:
        self.emit.write(value, row.array, self.product.in_lanes(row.base + offset), flat=True)

    def forced_bits(self, right: list[Buffer], length: Dim) -> SSAValue:
        """No bits if the chunk of the right operand is finite, and else one for each of its rows.

        Reading it all in order also brings it into the first-level cache.
        """
        emit, compute, zero = self.emit, self.emit.compute, self.emit.constant(0, self.dtype)
        totals = [emit.cell(zero.type) for _ in right]
        for total in totals:
            emit.set(total, zero)
        with emit.count(Span(_STEP.text, 0, length)):
            for total, panel in zip(totals, right, strict=True):
                emit.set(
                    total, compute("add", emit.get(total), self.read(panel, _STEP * self.width))
                )
        for total in totals:
            zero = compute("add", zero, compute("sub", emit.get(total), emit.get(total)))
        none = emit.constant(0, U64)
        is_forced = compute("ne", self.ballot(compute("is_nan", zero)), none)
        every = compute("shr", compute("not", none), emit.cast(emit.dim(CHUNK - length), U64))
        return compute("where", is_forced, every, none)

    def multiply_row(
        self, start: Dim, right: list[Buffer], mask: SSAValue, sums: list[Buffer]
    ) -> None:
        emit, compute = self.emit, self.emit.compute
        bits, totals = emit.cell(mask.type), [emit.cell(ir_type(self.dtype)) for _ in sums]
        emit.set(bits, mask)
        for total, row in zip(totals, sums, strict=True):
            emit.set(total, self.read(row))
        with emit.repeat(lambda: compute("ne", emit.get(bits), emit.constant(0, U64))):
            rest = emit.get(bits)
            with emit.define(_STEP.text, emit.cast(compute("trailing_zeros", rest), I64)):
                factor = emit.read(self.left.array, emit.dim(start + _STEP), flat=True)
                for total, panel in zip(totals, right, strict=True):
                    weights = self.read(panel, _STEP * self.width)
                    emit.set(total, compute("mul_add", factor, weights, emit.get(total)))
            emit.set(bits, compute("and", rest, compute("sub", rest, emit.constant(1, U64))))
        for total, row in zip(totals, sums, strict=True):
            self.write(row, 0, emit.get(total))
