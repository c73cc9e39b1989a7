"""The loops of a product in one cube.

A matrix unit sums one block of the depth at a time, for all the cube's rows and panels of columns.
The sums of a block join the totals of the blocks before it, and the last go to the epilogue.
"""

from functools import partial

from cubelet.core import dims
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Span
from cubelet.lowering.expr_to_kernel.frame import Frame
from cubelet.lowering.expr_to_kernel.products.panels import packs_in_cube
from cubelet.lowering.expr_to_kernel.products.sparse import SparseUnit
from cubelet.lowering.expr_to_kernel.products.tiles import TileUnit
from cubelet.lowering.expr_to_kernel.products.units import BLOCK, PANEL, MatrixUnit, Product
from cubelet.lowering.expr_to_kernel.products.vectors import TallUnit, VectorUnit
from cubelet.lowering.expr_to_kernel.stages import ROW, STRIP, Stage

UNITS: dict[str, type[MatrixUnit]] = {"vector": VectorUnit, "sparse": SparseUnit, "tiles": TileUnit}

_ROW = dims.symbol(ROW)


class _Driver:
    def __init__(self, product: Product) -> None:
        self.product, self.frame, self.emit = product, product.frame, product.emit
        self.width = product.tile.columns
        is_tall = self.frame.panels and packs_in_cube(product.stage, product.tile)
        self.unit = (TallUnit if is_tall else UNITS[product.tile.unit])(product)
        self.totals: Buffer | None = None
        """Where the total of ROW begins in this panel, if there are several blocks."""
        if not (product.is_one_block or self.unit.keeps_totals):
            step = self.frame.step
            array, base = self.frame.reserve(product.dtype, step * self.width * product.most_panels)
            place = (PANEL - product.panels.start) * step + _ROW - self.frame.rows.start
            self.totals = Buffer(array, base + place * self.width)

    def run(self) -> None:
        product, emit = self.product, self.emit
        depths = Span(product.depth_axis, 0, product.depth)
        blocks = Span(BLOCK.text, 0, product.block)
        if not product.is_one_block:
            stop = BLOCK + product.block
            is_even = product.depth % product.block == 0
            depths = Span(depths.name, BLOCK, stop if is_even else dims.minimum(stop, depths.stop))
            blocks = blocks._replace(stop=dims.maximum(product.depth, 1))
        with emit.count(blocks, product.block):
            self.unit.multiply_block(depths, self.take)

    def take(self, rows: Span, sums: Buffer) -> None:
        emit, product = self.emit, self.product
        sums = sums._replace(base=sums.base + (_ROW - rows.start) * self.width)
        if self.totals is None:
            return self.finish(rows, sums)
        is_later = emit.compute("gt", emit.dim(BLOCK), emit.constant(0))
        is_last = emit.compute("ge", emit.dim(BLOCK + product.block), emit.dim(product.depth))
        with emit.when(is_last) as branch:
            with emit.when(is_later):
                self.move(rows, sums, sums, self.totals)
            self.finish(rows, sums)
        with emit.otherwise(branch):
            keep = partial(self.move, rows, self.totals, sums)
            emit.either(is_later, partial(keep, self.totals), keep)

    def move(self, rows: Span, target: Buffer, *sources: Buffer) -> None:
        """Set the rows of `target` to those of one source, or to the sum of two."""
        emit, in_lanes = self.emit, self.product.in_lanes
        with emit.count(rows):
            values = [emit.read(array, in_lanes(base), flat=True) for array, base in sources]
            value = emit.compute("add", *values) if len(values) > 1 else values[0]
            emit.write(value, target.array, in_lanes(target.base), flat=True)

    def finish(self, rows: Span, sums: Buffer) -> None:
        emit, stores = self.emit, self.product.stage.stores
        emit.buffers[STRIP] = Buffer(sums.array)

        def epilogue() -> None:
            with (
                emit.nest([rows], None, [store.value for store in stores]),
                emit.define("#strip", self.product.in_lanes(sums.base)),
            ):
                self.frame.store_all(stores)

        self.product.across_panel(epilogue)


def emit_product(frame: Frame, stage: Stage) -> None:
    _Driver(Product(frame, stage)).run()
