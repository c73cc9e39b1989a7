"""The right operand of a product, as panels: blocks of the depth by the columns of a tile."""

from functools import partial
from typing import NamedTuple

from cubelet.core import dims
from cubelet.core.abi import ALIGNMENT
from cubelet.core.dims import Dim
from cubelet.dialects.ssa import spec_of
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Span
from cubelet.lowering.expr_to_kernel.products.units import BLOCK, PANEL, Product
from cubelet.lowering.expr_to_kernel.stages import COLUMN
from cubelet.passes.expr.terms import Term, stride_of, strides_of, walk
from cubelet.passes.expr.tiles import SET_BYTES

_CACHED_BYTES = 1 << 17
"""Of a larger operand, each panel is asked for while the one before it is in use."""


class Following(NamedTuple):
    """Blocks of panels that lie in memory without gaps."""

    starts: list[Buffer]
    size: int
    """The bytes of an element there."""


class Panels:
    """Reads each panel where it lies, or else computes it into one of some slots of scratch."""

    def __init__(self, product: Product, slots: int) -> None:
        self.product, self.emit, self.width = product, product.emit, product.tile.columns
        right = product.right
        self.start = self.start_in_panels(right) if right.kind == "load" else None
        self.scratch: Buffer | None = None
        if self.start is None:
            self.scratch = product.frame.reserve(product.dtype, slots * product.block * self.width)

    def start_of_run(self, load: Term) -> Dim | None:
        """Where a load begins for a row of PANEL, if it goes on from there without gaps."""
        first = PANEL * self.width
        places = [dims.substitute(load.places[0], {COLUMN: first + n}) for n in range(self.width)]
        is_run = not load.needs and all(place == places[0] + n for n, place in enumerate(places))
        return places[0] if is_run else None

    def start_in_panels(self, load: Term) -> Dim | None:
        """As `start_of_run`, if the tensor lies in whole panels."""
        if strides_of(load, self.product.depth_axis)[0] != self.width:
            return None
        if (start := self.start_of_run(load)) is None:
            return None
        sizes = start, spec_of(load.data).size
        return None if any(dims.exact_div(n, self.width) is None for n in sizes) else start

    def fetch(self, depths: Span, panel: Dim = PANEL, slot: int = 0) -> Buffer:
        """Where this block of a panel begins."""
        emit, product = self.emit, self.product
        if self.scratch is None:
            array, base = emit.buffers[product.right.data]
            place = {depths.name: depths.start, PANEL.text: panel}
            return Buffer(array, base + dims.substitute(self.start or 0, place))
        array, base = self.scratch.array, self.scratch.base + slot * product.block * self.width
        row = base + (dims.symbol(depths.name) - depths.start) * self.width

        def fill(value: Term | None) -> None:
            with emit.nest([depths], None, [value] if value else []):
                scalar = emit.term(value) if value else emit.constant(0, product.dtype)
                emit.write(scalar, array, product.in_lanes(row), flat=True)

        product.across_panel(partial(fill, product.right), partial(fill, None), panel)
        return Buffer(array, base)

    def streamed_load(self) -> Term | None:
        """What the operand reads along its depth, if that is too large to stay in the cache."""
        product = self.product
        size = product.frame.estimate(product.depth * product.columns) * product.dtype.size
        loads = (term for term in walk([product.right]) if term.kind == "load")
        moving = (load for load in loads if {product.depth_axis, COLUMN} <= load.symbols)
        return next(moving, None) if size > _CACHED_BYTES else None

    def following(self, count: int = 1) -> Following | None:
        """The blocks that come after those of `count` panels, if they are worth asking for.

        They are the next panels', else the next blocks of the first, else the next cube's.
        """
        product, emit = self.product, self.emit
        if (load := self.streamed_load()) is None or (start := self.start_in_panels(load)) is None:
            return None
        _, first, end = product.panels
        panel, depth = PANEL + count, 0
        if not product.is_one_block:
            is_last = dims.minimum(dims.maximum(panel + 1 - end, 0), 1)
            goes_deeper = dims.minimum(dims.maximum(product.depth - BLOCK - product.block, 0), 1)
            panel += is_last * goes_deeper * (first - panel)
            depth = BLOCK + is_last * (goes_deeper * (BLOCK + product.block) - BLOCK)
        array, base = emit.buffers[load.data]
        place = dims.substitute(start, {PANEL.text: panel, product.depth_axis: depth})
        place, gap = emit.named("#ahead", base + place), stride_of(start, PANEL.text) or 0
        return Following([Buffer(array, place + n * gap) for n in range(count)], load.dtype.size)

    def prefetch_rows(self, depths: Span) -> None:
        """Ask for some rows of the next panel, if they lie apart."""
        product, emit = self.product, self.emit
        if (load := self.streamed_load()) is None or self.start_in_panels(load) is not None:
            return
        if (start := self.start_of_run(load)) is None:
            return
        stride = product.frame.estimate(strides_of(load, product.depth_axis)[0] or 0)
        if stride * load.dtype.size % SET_BYTES == 0:
            return  # The lines would only push each other out.
        start = dims.substitute(start, {PANEL.text: PANEL + 1})
        with emit.count(depths):
            # The row may straddle two lines, of which this panel has brought the first.
            for line in range(self.width - 1, -1, -ALIGNMENT // load.dtype.size):
                emit.prefetch(emit.buffers[load.data], start + line)
