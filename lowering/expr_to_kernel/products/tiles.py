"""The matrix unit of CPUs with AMX or VNNI, which multiplies factors that are packed in tiles.

A cube packs its rows once for each block of the depth, and each panel once for all its rows, unless
that is a weight which was packed ahead. Where the guard refuses a block of a panel, or the product
proves too small, multiply-adds sum that block instead.
"""

from copy import copy
from functools import partial

import numpy as np
from xdsl.ir import SSAValue

from cubelet.core import dims, tiles
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, F32, I64, U32, DType
from cubelet.core.errors import CompileError
from cubelet.core.tiles import SIDE
from cubelet.dialects.locations import source_of
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.types import ir_type
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Span
from cubelet.lowering.expr_to_kernel.products.panels import Panels, start_in_panels
from cubelet.lowering.expr_to_kernel.products.rows import LeftRows
from cubelet.lowering.expr_to_kernel.products.units import BLOCK, PANEL, MatrixUnit, Product, Take
from cubelet.lowering.expr_to_kernel.products.vectors import VectorUnit
from cubelet.lowering.expr_to_kernel.stages import COLUMN, ROW
from cubelet.passes.expr.factors import before_widening
from cubelet.passes.expr.terms import Term, Terms
from cubelet.passes.expr.tile_costs import cycles_saved
from cubelet.passes.variable.tile_packing import (
    Exponents,
    Packer,
    multiply_tiles,
    suit_tiles,
)

_ROW, _STEP, _WORD = map(dims.symbol, (ROW, "#step", "#word"))


class TileUnit(MatrixUnit):
    keeps_totals = True

    def __init__(self, product: Product) -> None:
        super().__init__(product)
        if (forms := product.tile.forms) is None:
            raise CompileError("tiles need the forms of the factors", source_of(product.stage.node))
        self.left, self.right, self.is_packed = forms
        frame, self.width = self.frame, product.tile.columns
        self.step_words = self.right.pieces * SIDE * self.width
        rows = SIDE * dims.ceil_div(frame.step, SIDE)
        steps = -(-product.block // self.left.step)
        strips = 1 if product.is_one_block else product.most_panels
        array, base = frame.reserve(product.dtype, rows * self.width * strips)
        strip = 0 if product.is_one_block else PANEL - product.panels.start
        self.sums = Buffer(array, base + strip * rows * self.width)
        self.rows = frame.reserve(U32, rows * steps * self.left.pieces * SIDE)
        self.scratch = None if self.is_packed else frame.reserve(U32, steps * self.step_words)
        self.panels = Panels(product, 0)
        self.in_panels = self.find_panels()
        self.pays = self.emit.constant(True, BOOL)
        plain = copy(product)
        plain.left, plain.tile = (
            before_widening(product.left, self.left.name),
            product.tile._replace(forms=None),
        )
        if self.left.is_guarded:
            plain.right = self.unpacked_weight() if self.is_packed else product.right
            self.fallback = VectorUnit(plain)
        self.source = self.fallback.left if self.left.is_guarded else LeftRows(plain)
        if self.left.is_guarded and not self.is_packed:
            saved = cycles_saved(frame.target, forms, frame.height, product.depth, product.columns)
            saved = self.emit.dim(frame.on_host("saved", saved))
            self.pays = self.emit.compute("gt", saved, self.emit.constant(0))

    def steps_in(self, depths: Span) -> Dim:
        return dims.ceil_div(depths.stop - depths.start, self.left.step)

    def has_whole_steps(self) -> bool:
        return self.product.depth % self.left.step == 0

    def begin_block(self, depths: Span) -> None:
        packer = Packer(self.emit, self.left)
        self.emit.either(self.pays, partial(self.pack_rows, packer, depths), lambda: None)
        if self.left.is_guarded:
            self.exponents = packer.exponents()

    def band(self, depths: Span) -> Dim:
        """Where the 16 rows begin of which ROW is one."""
        number = dims.floor_div(_ROW - self.frame.rows.start, SIDE)
        return self.rows.base + number * self.steps_in(depths) * self.left.pieces * SIDE * SIDE

    def is_inside(self, depth: SSAValue, depths: Span) -> SSAValue:
        """Past the end, both factors must be zero: even zero times a stale NaN is NaN."""
        if self.has_whole_steps():
            return self.emit.constant(True, BOOL)
        return self.emit.compute("lt", depth, self.emit.dim(depths.stop))

    def pack_rows(self, packer: Packer, depths: Span) -> None:
        """Each of 16 lanes makes a word."""
        emit, product, form, source = self.emit, self.product, self.left, self.source
        dtype = spec_of(source.array).dtype

        def value(row: Dim, depth: Dim) -> SSAValue:
            emit.set(cell := emit.cell(ir_type(dtype)), emit.constant(0, dtype))
            place = emit.dim(row + source.offset_of(depth))
            across = emit.compute("mul", emit.lane(), emit.dim(source.stride))
            with emit.when(self.is_inside(product.in_lanes(depth), depths)):
                emit.set(
                    cell, emit.read(source.array, emit.compute("add", place, across), flat=True)
                )
            return emit.get(cell)

        with emit.count(self.frame.rows):
            row, number = source.start_of(_ROW), _ROW - self.frame.rows.start
            start = emit.named("#words", self.band(depths) + number % SIDE * SIDE)
            with (
                emit.count(Span(_STEP.text, 0, self.steps_in(depths))),
                emit.when(emit.compute("lt", emit.lane(), emit.constant(SIDE))),
            ):
                first = depths.start + _STEP * form.step
                words = packer.words([value(row, first + n) for n in range(0, form.step, SIDE)])
                for piece, word in enumerate(words):
                    place = start + (_STEP * form.pieces + piece) * SIDE * SIDE
                    emit.write(word, self.rows.array, product.in_lanes(place), flat=True)

    def pack_panel(self, packer: Packer, depths: Span, panel: Buffer) -> None:
        emit, product, form = self.emit, self.product, self.right

        def value(depth: Dim) -> SSAValue:
            read = depth if self.has_whole_steps() else dims.minimum(depth, depths.stop - 1)
            with emit.define(depths.name, emit.dim(read)):
                choices = self.right_value(), emit.constant(0, product.dtype)
            return emit.compute("where", self.is_inside(emit.dim(depth), depths), *choices)

        spans = [Span(_STEP.text, 0, self.steps_in(depths)), Span(_WORD.text, 0, SIDE)]
        with emit.nest(spans, None, [] if self.in_panels else [product.right]):
            first = depths.start + _STEP * form.step + _WORD
            words = packer.words([value(first + n) for n in range(0, form.step, SIDE)])
            for piece, word in enumerate(words):
                place = panel.base + _STEP * self.step_words + (piece * SIDE + _WORD) * self.width
                emit.write(word, panel.array, product.in_lanes(place), flat=True)

    def right_value(self) -> SSAValue:
        emit, product = self.emit, self.product
        if self.in_panels is None:
            return emit.term(product.right)
        array, start = self.in_panels
        return emit.cast(emit.read(array, product.in_lanes(start), flat=True), product.dtype)

    def find_panels(self) -> Buffer | None:
        """Where a row of PANEL begins, if the right operand is stored in whole panels."""
        load = self.product.right
        load = load.operands[0] if load.kind == "compute" and load.data == "cast" else load
        if (start := start_in_panels(load, self.product.depth_axis, self.width)) is None:
            return None
        array, base = self.emit.buffers[load.data]
        return Buffer(array, base + start)

    def in_weight(self, panel: Dim, depth: Dim) -> Dim:
        """Where the step that has `depth` lies in a packed weight, whose panels count from 0."""
        steps = -(-self.product.depth // self.right.step)
        start = panel * tiles.panel_words(self.right, steps, self.width) + SIDE
        return start + dims.floor_div(depth, self.right.step) * self.step_words

    def weight_step(self, depth: Dim) -> Buffer:
        """A step of PANEL. The load of a packed weight has the places of plain panels."""
        product, load = self.product, self.product.right
        start = dims.substitute(load.places[0], {COLUMN: PANEL * self.width, product.depth_axis: 0})
        place = self.in_weight(dims.floor_div(start, product.depth * self.width), depth)
        return Buffer(self.emit.buffers[load.data].array, place)

    def multiply(self, depths: Span, take: Take) -> None:
        emit, product = self.emit, self.product
        if self.scratch is None:
            panel, exponents = self.weight_step(depths.start), self.stored_exponents
        else:
            panel, packer = self.scratch, Packer(emit, self.right)
            pack = partial(self.pack_panel, packer, depths, panel)
            pack = pack if self.in_panels else partial(product.across_panel, pack)
            emit.either(self.pays, pack, lambda: None)
            exponents = packer.exponents
        if self.left.is_guarded:
            emit.either(
                emit.compute("and", self.pays, suit_tiles(emit, self.exponents, exponents())),
                partial(self.multiply_bands, depths, panel),
                partial(self.fallback.multiply, depths, self.gather),
            )
        else:
            self.multiply_bands(depths, panel)
        is_last = emit.compute("ge", emit.dim(depths.stop), emit.dim(product.depth))
        emit.either(is_last, partial(take, self.frame.rows, self.sums), lambda: None)

    def stored_exponents(self) -> Exponents:
        emit, (array, start) = self.emit, self.weight_step(0)
        words = (emit.read(array, emit.dim(start - SIDE + n), flat=True) for n in (0, 1))
        return Exponents(*(emit.compute("bitcast", word, to=U32) for word in words))

    def multiply_bands(self, depths: Span, panel: Buffer) -> None:
        """Two bands of 16 rows at a time. The rows past the last hold anything, and are unused."""
        emit, (_, first, end) = self.emit, self.frame.rows
        middle = first + dims.floor_div(end - first + SIDE - 1, 2 * SIDE) * 2 * SIDE
        for height, span in ((2 * SIDE, Span(ROW, first, middle)), (SIDE, Span(ROW, middle, end))):
            if height == SIDE and self.has_whole_pairs():
                break
            with emit.count(span, height):
                sums = self.sums._replace(base=self.sums.base + (_ROW - first) * self.width)
                rows = self.rows._replace(base=self.band(depths))
                buffers = sums, rows, panel, self.ahead(depths) or panel
                multiply_tiles(
                    emit,
                    (height, self.width),
                    (self.left, self.right),
                    [(array, emit.dim(base)) for array, base in buffers],
                    emit.dim(self.steps_in(depths)),
                    self.adds(depths),
                )

    def has_whole_pairs(self) -> bool:
        height = self.frame.height
        return isinstance(height, int) and not 0 < height % (2 * SIDE) <= SIDE

    def adds(self, depths: Span) -> SSAValue:
        return self.emit.compute("gt", self.emit.dim(depths.start), self.emit.constant(0))

    def ahead(self, depths: Span) -> Buffer | None:
        """The band's share of the block of a panel that is next, if that is worth asking for."""
        if (following := self.panels.following()) is None:
            return None
        ((array, start),), size = following.starts, self.right.step * self.width
        if self.is_packed:
            line, depth = dims.floor_div(start, self.width), self.product.depth
            start, size = self.in_weight(dims.floor_div(line, depth), line % depth), self.step_words
        quarter = self.step_words // following.size
        share = dims.floor_div(_ROW - self.frame.rows.start, 2 * SIDE)
        share = dims.minimum(share, (size - 1) // quarter)
        return Buffer(array, start + share * quarter * self.steps_in(depths))

    def gather(self, rows: Span, sums: Buffer) -> None:
        """Let what multiply-adds have summed join the totals."""
        emit, in_lanes = self.emit, self.product.in_lanes
        adds = emit.compute("gt", emit.dim(BLOCK), emit.constant(0))
        with emit.count(rows):
            place = in_lanes(self.sums.base + (_ROW - self.frame.rows.start) * self.width)
            source = in_lanes(sums.base + (_ROW - rows.start) * self.width)
            new = emit.read(sums.array, source, flat=True)
            total = emit.compute("add", emit.read(self.sums.array, place, flat=True), new)
            emit.write(emit.compute("where", adds, total, new), self.sums.array, place, flat=True)

    def unpacked_weight(self) -> Term:
        """The very number of which a weight holds the pieces, at the depth and COLUMN."""
        load, terms, depth = self.product.right, Terms(), dims.symbol(self.product.depth_axis)

        def apply(function: str, dtype: DType, *operands: Term | int) -> Term:
            numbers = (np.uint32(x).tobytes() if isinstance(x, int) else x for x in operands)
            made = (terms.make("constant", U32, x) if isinstance(x, bytes) else x for x in numbers)
            return terms.make("compute", dtype, function, tuple(made))

        place = self.weight_step(depth).base + depth % SIDE * self.width
        place += dims.symbol(COLUMN) - PANEL * self.width
        half = dims.floor_div(depth, SIDE) % 2
        shift = apply("cast", U32, terms.make("position", I64, places=(16 - 16 * half,)))
        pieces: list[Term] = []
        for piece in range(self.right.pieces):
            word = terms.make("load", F32, load.data, (), (place + piece * SIDE * self.width,))
            bits = apply("shl", U32, apply("bitcast", U32, word), shift)
            pieces.append(apply("and", U32, bits, tiles.HIGH_BITS))
        total, *larger = (apply("bitcast", F32, bits) for bits in reversed(pieces))
        if not larger:
            return total
        for piece in larger:
            total = apply("add", F32, total, piece)
        bits = pieces[0]
        if len(pieces) == 3:
            bits = apply("or", U32, bits, apply("shr", U32, pieces[1], 16))
        is_unsplit = apply("eq", BOOL, pieces[-1], tiles.UNSPLIT << 16)
        return apply("where", F32, is_unsplit, apply("bitcast", F32, bits), total)
