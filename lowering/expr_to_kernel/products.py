"""Matrix products, on fragments.

For each panel of columns and each block of the depth, the panel's part of the right operand stays
in the first-level cache while tiles of rows pass by it. Their sums gather in a strip, from which
the epilogue is computed.
"""

from xdsl.ir import SSAValue

from cubelet.core import dims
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
from cubelet.passes.expr.terms import strides_of
from cubelet.passes.expr.tiles import tile_for

_MAX_DEPTH = 384
"""Of a block. Summing the blocks apart also keeps rounding errors from piling up."""
_ROW_MAJOR = {"layout": keyword("row_major")}

_PANEL, _BLOCK, _ROW = map(dims.symbol, ("#panel", "#block", ROW))


class _Product:
    def __init__(self, frame: Frame, stage: Stage) -> None:
        self.frame, self.stage, self.emit = frame, stage, frame.emit
        self.dtype = stage.node.spec.dtype
        self.tile = tile_for(frame.target, self.dtype)
        (self.depth_axis, self.depth), self.columns = stage.folded[0], stage.inner[0].extent
        self.a, self.b = stage.values
        self.row_stride = strides_of(self.a, ROW)[0] if self.a.kind == "load" else None
        if self.row_stride is None or self.a.needs:
            raise CompileError("the left operand of a product needs a pack", source_of(stage.node))
        self.is_one_block = dims.at_most(self.depth, _MAX_DEPTH)
        self.block: Dim = max(self.depth, 1) if isinstance(self.depth, int) else _MAX_DEPTH
        if isinstance(self.block, int):
            self.block = -(-self.block // -(-self.block // _MAX_DEPTH))
        lanes = self.tile.columns
        self.strip = frame.reserve(self.dtype, frame.step * lanes * (1 if self.is_one_block else 2))
        self.emit.buffers[STRIP] = self.strip
        self.packed = self.find_packed()
        self.panel = None if self.packed else frame.reserve(self.dtype, self.block * lanes)

    def find_packed(self) -> Buffer | None:
        """Where a row of the panel begins, if the right operand lies in panels already."""
        b, lanes = self.b, self.tile.columns
        if b.kind != "load" or b.needs or strides_of(b, self.depth_axis)[0] != lanes:
            return None
        places = [dims.substitute(b.places[0], {COLUMN: _PANEL * lanes + n}) for n in range(lanes)]
        is_whole = all(
            dims.exact_div(n, lanes) is not None for n in (places[0], spec_of(b.data).size)
        )
        if not is_whole or any(place != places[0] + n for n, place in enumerate(places)):
            return None
        array, base = self.emit.buffers[b.data]
        return Buffer(array, base + places[0])

    def run(self) -> None:
        emit, frame, lanes = self.emit, self.frame, self.tile.columns
        first, end = frame.panels or (0, dims.ceil_div(self.columns, lanes))
        with emit.count(Span("#panel", first, end)):
            blocks = Span(
                "#block", 0, self.block if self.is_one_block else dims.maximum(self.depth, 1)
            )
            with emit.count(blocks, self.block):
                is_even = (
                    isinstance(self.depth, int) and self.depth and self.depth % self.block == 0
                )
                stop = (
                    _BLOCK + self.block
                    if is_even
                    else dims.minimum(_BLOCK + self.block, self.depth)
                )
                depths = Span(
                    self.depth_axis, *((0, self.depth) if self.is_one_block else (_BLOCK, stop))
                )
                source = self.packed or self.pack(depths)
                self.multiply(source, depths)
            self.finish()

    def in_columns(self) -> SSAValue:
        """Whether the lane's column of this panel exists."""
        emit = self.emit
        if self.columns % self.tile.columns == 0:
            return emit.constant(True, BOOL)
        return emit.compute("lt", emit.axes[COLUMN], emit.dim(self.columns))

    def column(self) -> SSAValue:
        return self.emit.compute("add", self.emit.dim(_PANEL * self.tile.columns), self.emit.lane())

    def pack(self, depths: Span) -> Buffer:
        emit = self.emit
        assert self.panel is not None
        array, base = self.panel
        start = base + (dims.symbol(depths.name) - depths.start) * self.tile.columns

        def write(value: SSAValue) -> None:
            emit.write(value, array, emit.compute("add", emit.dim(start), emit.lane()), flat=True)

        with emit.define(COLUMN, self.column()):
            with emit.when(self.in_columns()) as branch, emit.nest([depths], None, [self.b]):
                write(emit.term(self.b))
            with emit.otherwise(branch), emit.count(depths):
                write(emit.constant(0, self.dtype))
        emit.meet()
        return Buffer(array, start)

    def heights(self) -> list[int]:
        """The heights of the tiles, such that each takes what rows those before it leave."""
        rows, height = self.tile.rows, self.frame.height
        if isinstance(height, int):
            return [n for n in (rows * (height >= rows), height % rows) if n]
        return [rows, *(n for n in (8, 4, 2, 1) if n < rows)]

    def multiply(self, source: Buffer, depths: Span) -> None:
        """The first block's sums go to the strip, and later ones to its second half."""
        emit, frame, lanes = self.emit, self.frame, self.tile.columns
        _, first, end = frame.rows
        half: Dim = 0 if self.is_one_block else dims.minimum(_BLOCK, 1) * frame.step * lanes
        place = self.strip.base + (_ROW - first) * lanes
        start = first
        for height in self.heights():
            stop = end - (end - start) % height
            with emit.count(Span(ROW, start, stop), height):
                self.multiply_tile(height, source, depths, place + half)
            start = stop
        if not self.is_one_block:
            is_later = emit.compute("gt", emit.dim(_BLOCK), emit.constant(0))
            with emit.when(is_later), emit.count(frame.rows):
                total = emit.compute("add", emit.dim(place), emit.lane())
                part = emit.compute("add", total, emit.dim(frame.step * lanes))
                sums = (emit.read(self.strip.array, index, flat=True) for index in (total, part))
                emit.write(emit.compute("add", *sums), self.strip.array, total, flat=True)

    def multiply_tile(self, height: int, source: Buffer, depths: Span, place: Dim) -> None:
        emit, lanes = self.emit, self.tile.columns

        def fragment(role: Role) -> SSAValue:
            spec = MatrixSpec(role, height, lanes, 1, self.dtype, "row_major")
            return emit.value(variable.MatrixOp, (), MatrixType(spec))

        a, b, sums = fragment("a"), fragment("b"), fragment("accumulator")
        width, left = emit.constant(lanes), emit.buffers[self.a.data].array
        emit.emit(variable.MatrixFillOp, (sums, emit.constant(0, self.dtype)))
        with emit.count(depths):
            stride = emit.dim(self.row_stride or 0)
            emit.emit(
                variable.MatrixLoadOp,
                (b, source.array, emit.dim(source.base), width),
                (),
                _ROW_MAJOR,
            )
            emit.emit(variable.MatrixLoadOp, (a, left, emit.offset(self.a), stride), (), _ROW_MAJOR)
            emit.emit(variable.MatrixExecuteOp, (a, b, sums, sums))
        emit.emit(
            variable.MatrixStoreOp, (sums, self.strip.array, emit.dim(place), width), (), _ROW_MAJOR
        )

    def finish(self) -> None:
        emit, stores, rows = self.emit, self.stage.stores, self.frame.rows
        with emit.define(COLUMN, self.column()), emit.when(self.in_columns()):
            with emit.nest([rows], None, [store.value for store in stores]):
                start = emit.dim((_ROW - rows.start) * self.tile.columns)
                with emit.define("#strip", emit.compute("add", start, emit.lane())):
                    self.frame.store_all(stores)


def emit_product(frame: Frame, stage: Stage) -> None:
    _Product(frame, stage).run()
