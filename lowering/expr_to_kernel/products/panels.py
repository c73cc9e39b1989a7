"""The right operand of a product, as panels: blocks of the depth by the columns of a tile."""

from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.dialects.ssa import spec_of
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Span
from cubelet.lowering.expr_to_kernel.products.units import BLOCK, PANEL, Product
from cubelet.lowering.expr_to_kernel.stages import COLUMN, Stage
from cubelet.passes.expr.terms import Term, stride_of, walk
from cubelet.passes.expr.tiles import Tile

_CACHED_BYTES = 1 << 17
"""Of a larger operand, each panel is asked for while the one before it is in use."""
_PART_ROWS = 8
_PART = dims.symbol("#part")


def _start_of_run(load: Term, width: int) -> Dim | None:
    """Where a load begins for a row of PANEL, if it goes on from there without gaps."""
    if load.kind != "load" or load.needs:
        return None
    places = [dims.substitute(load.places[0], {COLUMN: PANEL * width + n}) for n in range(width)]
    return places[0] if all(place == places[0] + n for n, place in enumerate(places)) else None


def start_in_panels(load: Term, depth_axis: str, width: int) -> Dim | None:
    """As `_start_of_run`, if the tensor lies in whole panels."""
    if (start := _start_of_run(load, width)) is None or stride_of(start, depth_axis) != width:
        return None
    sizes = start, spec_of(load.data).size
    return None if any(dims.exact_div(n, width) is None for n in sizes) else start


def packs_in_cube(stage: Stage, tile: Tile) -> bool:
    """Whether a product of the vector unit must first gather the panels of its right operand."""
    loads = (term for term in walk(stage.values[1:]) if term.kind == "load")
    starts = (start_in_panels(load, stage.folded[0].name, tile.columns) for load in loads)
    return tile.unit == "vector" and all(start is None for start in starts)


class Following(NamedTuple):
    """Blocks of panels that lie in memory without gaps."""

    starts: list[Buffer]
    size: int
    """The bytes of an element there."""


class Panels:
    """Reads each panel where it lies, or else computes it into one of some slots of scratch."""

    def __init__(self, product: Product, slots: Dim) -> None:
        self.product, self.emit, self.width = product, product.emit, product.tile.columns
        self.start = start_in_panels(product.right, product.depth_axis, self.width)
        self.scratch: Buffer | None = None
        if self.start is None:
            self.scratch = product.frame.reserve(product.dtype, slots * product.block * self.width)

    def fetch(self, depths: Span, panel: Dim = PANEL, slot: Dim = 0) -> Buffer:
        """Where this block of a panel begins."""
        emit, product = self.emit, self.product
        if self.scratch is None:
            array, base = emit.buffers[product.right.data]
            place = {depths.name: depths.start, PANEL.text: panel}
            return Buffer(array, base + dims.substitute(self.start or 0, place))
        target = Buffer(self.scratch.array, self.scratch.base + slot * product.block * self.width)
        self.fill(depths, panel, target)
        return target

    def fill(self, depths: Span, panel: Dim, target: Buffer) -> None:
        emit, product, (array, base) = self.emit, self.product, target
        row = base + (dims.symbol(depths.name) - depths.start) * self.width

        def write(value: Term | None) -> None:
            with emit.nest([depths], None, [value] if value else []):
                scalar = emit.term(value) if value else emit.constant(0, product.dtype)
                emit.write(scalar, array, product.in_lanes(row), flat=True)

        product.across_panel(partial(write, product.right), partial(write, None), panel)

    def fetch_all(self, depths: Span) -> Buffer:
        """Fetch the cube's panels, each into its slot, and tell where PANEL's begins."""
        assert self.scratch is not None
        emit, product, (array, base) = self.emit, self.product, self.scratch
        start = base + (PANEL - product.panels.start) * product.block * self.width
        load = self.moving_load()
        with ExitStack() as loops:
            part = depths
            if load and _start_of_run(load, self.width) is not None:
                # A few rows at a time are read along their length, as prefetchers expect.
                loops.enter_context(emit.count(depths._replace(name=_PART.text), _PART_ROWS))
                part = Span(depths.name, _PART, dims.minimum(_PART + _PART_ROWS, depths.stop))
            with emit.count(product.panels):
                self.fill(
                    part, PANEL, Buffer(array, start + (part.start - depths.start) * self.width)
                )
        return Buffer(array, start)

    def moving_load(self) -> Term | None:
        """What the operand reads along both its axes."""
        loads = (term for term in walk([self.product.right]) if term.kind == "load")
        return next((x for x in loads if {self.product.depth_axis, COLUMN} <= x.symbols), None)

    def following(self, count: int = 1) -> Following | None:
        """The blocks that come after those of `count` panels, if they are worth asking for.

        They are the next panels', else the next blocks of the first, else the next cube's.
        """
        product, emit = self.product, self.emit
        size = product.frame.estimate(product.depth * product.columns) * product.dtype.size
        if size <= _CACHED_BYTES or (load := self.moving_load()) is None:
            return None
        if (start := start_in_panels(load, product.depth_axis, self.width)) is None:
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
