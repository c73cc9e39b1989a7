"""Matrix products, on fragments.

For each block of the depth, the rows of the left operand stay in the second-level cache. For each
panel of columns, that block of the right operand stays in the first while tiles of rows pass by.
Their sums gather in a strip, from which the epilogue is computed.
"""

from collections.abc import Generator
from contextlib import contextmanager

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.abi import ALIGNMENT
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL
from cubelet.core.errors import CompileError
from cubelet.dialects import variable
from cubelet.dialects.attributes import keyword
from cubelet.dialects.locations import source_of
from cubelet.dialects.ssa import spec_of
from cubelet.dialects.storage_types import MatrixSpec, MatrixType, Role
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Span
from cubelet.lowering.expr_to_kernel.frame import Frame
from cubelet.lowering.expr_to_kernel.stages import COLUMN, ROW, STRIP, Stage
from cubelet.passes.expr.terms import Term, strides_of, walk
from cubelet.passes.expr.tiles import SET_BYTES, tile_for

MAX_DEPTH = 384
"""Of a block. Summing the blocks apart also keeps rounding errors from piling up."""
_CACHED_BYTES = 1 << 17
"""Of a larger right operand, each panel is asked for while the one before it is in use."""
_ROW_MAJOR = {"layout": keyword("row_major")}

_PANEL, _BLOCK, _ROW = map(dims.symbol, ("#panel", "#block", ROW))


class _Product:
    def __init__(self, frame: Frame, stage: Stage) -> None:
        self.frame, self.stage, self.emit = frame, stage, frame.emit
        self.dtype = stage.node.spec.dtype
        self.tile = tile_for(frame.target, self.dtype)
        self.lanes = lanes = self.tile.columns
        (self.depth_axis, self.depth), self.columns = stage.folded[0], stage.inner[0].extent
        self.a, self.b = stage.values
        self.row_stride = strides_of(self.a, ROW)[0] if self.a.kind == "load" else None
        if self.row_stride is None or self.a.needs:
            raise CompileError("the left operand of a product needs a pack", source_of(stage.node))
        self.is_one_block = dims.at_most(self.depth, MAX_DEPTH)
        self.block = MAX_DEPTH
        if isinstance(self.depth, int) and self.depth:
            self.block = -(-self.depth // -(-self.depth // MAX_DEPTH))
        count = dims.ceil_div(self.columns, lanes)
        first, end, most = frame.panels or (0, count, count)
        self.panels = Span(_PANEL.text, first, end)
        # With several blocks, each panel keeps its totals in a strip of its own, after the first.
        self.strip = frame.step * lanes
        self.strips = frame.reserve(self.dtype, self.strip * (1 if self.is_one_block else 1 + most))
        self.totals: Dim = 0 if self.is_one_block else (1 + _PANEL - first) * self.strip
        self.emit.buffers[STRIP] = Buffer(self.strips.array, self.strips.base + self.totals)
        self.packed = self.find_packed()
        self.panel = self.packed or frame.reserve(self.dtype, self.block * lanes)

    def run_of(self, load: Term, panel: Dim) -> Dim | None:
        """Where a load begins for a row of a panel, if it goes on from there without gaps."""
        first = panel * self.lanes
        places = [dims.substitute(load.places[0], {COLUMN: first + n}) for n in range(self.lanes)]
        is_run = not load.needs and all(place == places[0] + n for n, place in enumerate(places))
        return places[0] if is_run else None

    def find_packed(self) -> Buffer | None:
        """Where a row of the panel begins, if the right operand lies in panels already."""
        b, lanes = self.b, self.lanes
        if b.kind != "load" or strides_of(b, self.depth_axis)[0] != lanes:
            return None
        if (start := self.run_of(b, _PANEL)) is None:
            return None
        if any(dims.exact_div(n, lanes) is None for n in (start, spec_of(b.data).size)):
            return None
        array, base = self.emit.buffers[b.data]
        return Buffer(array, base + start)

    def find_next_panel(self) -> list[tuple[Buffer, Dim]]:
        """The cache lines that the next panel will need at this depth."""
        if self.frame.estimate(self.depth * self.columns) * self.dtype.size <= _CACHED_BYTES:
            return []
        for load in walk([self.b]):
            is_moving = load.kind == "load" and self.depth_axis in load.symbols
            if is_moving and (start := self.run_of(load, _PANEL + 1)) is not None:
                stride = self.frame.estimate(strides_of(load, self.depth_axis)[0] or 0)
                if stride * load.dtype.size % SET_BYTES == 0:
                    break  # The lines would only push each other out.
                lines = range(0, self.lanes, ALIGNMENT // load.dtype.size)
                return [(self.emit.buffers[load.data], start + line) for line in lines]
        return []

    def run(self) -> None:
        emit, depths = self.emit, Span(self.depth_axis, 0, self.depth)
        blocks = Span(_BLOCK.text, 0, self.block)
        if not self.is_one_block:
            stop = _BLOCK + self.block
            is_even = self.depth % self.block == 0
            depths = Span(
                self.depth_axis, _BLOCK, stop if is_even else dims.minimum(stop, self.depth)
            )
            blocks = blocks._replace(stop=dims.maximum(self.depth, 1))
        with emit.count(blocks, self.block), emit.count(self.panels):
            source = self.packed or self.pack(depths)
            start = self.strips.base + self.totals * (1 - dims.minimum(_BLOCK, 1))
            self.multiply(source, depths, start)
            if self.is_one_block:
                return self.finish()
            with emit.when(emit.compute("gt", emit.dim(_BLOCK), emit.constant(0))):
                self.add_to_totals()
            with emit.when(emit.compute("ge", emit.dim(_BLOCK + self.block), emit.dim(self.depth))):
                self.finish()

    def in_columns(self) -> SSAValue:
        """Whether the lane's column of this panel exists."""
        emit = self.emit
        if self.columns % self.lanes == 0:
            return emit.constant(True, BOOL)
        return emit.compute("lt", emit.axes[COLUMN], emit.dim(self.columns))

    def in_lanes(self, start: Dim) -> SSAValue:
        return self.emit.compute("add", self.emit.dim(start), self.emit.lane())

    def pack(self, depths: Span) -> Buffer:
        emit, (array, base) = self.emit, self.panel
        start = base + (dims.symbol(depths.name) - depths.start) * self.lanes

        def copy() -> None:
            with emit.nest([depths], None, [self.b]):
                emit.write(emit.term(self.b), array, self.in_lanes(start), flat=True)

        def clear() -> None:
            with emit.count(depths):
                emit.write(emit.constant(0, self.dtype), array, self.in_lanes(start), flat=True)

        with emit.define(COLUMN, self.in_lanes(_PANEL * self.lanes)):
            emit.either(self.in_columns(), copy, clear)
        emit.meet()
        return Buffer(array, start)

    def heights(self) -> list[int]:
        """The heights of the tiles, such that each takes what rows those before it leave."""
        rows, height = self.tile.rows, self.frame.height
        if isinstance(height, int):
            return [n for n in (rows * (height >= rows), height % rows) if n]
        return [rows, *(n for n in (8, 4, 2, 1) if n < rows)]

    def multiply(self, source: Buffer, depths: Span, strip: Dim) -> None:
        _, first, end = self.frame.rows
        start, ahead = first, self.find_next_panel()
        for height in self.heights():
            stop = end - (end - start) % height
            with self.emit.count(Span(ROW, start, stop), height):
                self.multiply_tile(
                    height, source, depths, strip + (_ROW - first) * self.lanes, ahead
                )
            start = stop

    def multiply_tile(
        self, height: int, source: Buffer, depths: Span, place: Dim, ahead: list[tuple[Buffer, Dim]]
    ) -> None:
        emit = self.emit

        def fragment(role: Role) -> SSAValue:
            spec = MatrixSpec(role, height, self.lanes, 1, self.dtype, "row_major")
            return emit.value(variable.MatrixOp, (), MatrixType(spec))

        a, b, sums = fragment("a"), fragment("b"), fragment("accumulator")
        width, stride = emit.constant(self.lanes), emit.dim(self.row_stride or 0)
        left = emit.buffers[self.a.data].array
        emit.emit(variable.MatrixFillOp, (sums, emit.constant(0, self.dtype)))
        with emit.count(depths):
            for operands in (
                (b, source.array, emit.dim(source.base), width),
                (a, left, emit.offset(self.a), stride),
            ):
                emit.emit(variable.MatrixLoadOp, operands, (), _ROW_MAJOR)
            emit.emit(variable.MatrixExecuteOp, (a, b, sums, sums))
            for line in ahead:
                emit.prefetch(*line)
        operands = (sums, self.strips.array, emit.dim(place), width)
        emit.emit(variable.MatrixStoreOp, operands, (), _ROW_MAJOR)

    @contextmanager
    def down_the_strip(self, terms: list[Term]) -> Generator[Dim]:
        """A loop over the rows, given where each begins in a strip."""
        rows = self.frame.rows
        with self.emit.nest([rows], None, terms):
            yield (_ROW - rows.start) * self.lanes

    def add_to_totals(self) -> None:
        emit, (array, base) = self.emit, self.strips
        with self.down_the_strip([]) as row:
            places = self.in_lanes(base + row), self.in_lanes(base + row + self.totals)
            sums = (emit.read(array, place, flat=True) for place in places)
            emit.write(emit.compute("add", *sums), array, places[1], flat=True)

    def finish(self) -> None:
        emit, stores = self.emit, self.stage.stores

        def epilogue() -> None:
            with (
                self.down_the_strip([store.value for store in stores]) as row,
                emit.define("#strip", self.in_lanes(row)),
            ):
                self.frame.store_all(stores)

        with emit.define(COLUMN, self.in_lanes(_PANEL * self.lanes)):
            emit.either(self.in_columns(), epilogue, lambda: None)


def emit_product(frame: Frame, stage: Stage) -> None:
    _Product(frame, stage).run()
