"""The matrix unit that every CPU has: multiply-adds on a tile of vector registers."""

from functools import partial

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.abi import ALIGNMENT
from cubelet.core.dims import Dim
from cubelet.core.errors import CompileError
from cubelet.dialects import variable
from cubelet.dialects.attributes import keyword
from cubelet.dialects.locations import source_of
from cubelet.dialects.ssa import spec_of
from cubelet.dialects.storage_types import MatrixSpec, MatrixType, Role
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Span
from cubelet.lowering.expr_to_kernel.products.units import PANEL, MatrixUnit, Product, Take
from cubelet.lowering.expr_to_kernel.stages import COLUMN, ROW
from cubelet.passes.expr.terms import Term, strides_of, walk
from cubelet.passes.expr.tiles import SET_BYTES

_CACHED_BYTES = 1 << 17
"""Of a larger right operand, each panel is asked for while the one before it is in use."""
_ROW_MAJOR = {"layout": keyword("row_major")}

_ROW = dims.symbol(ROW)


class VectorUnit(MatrixUnit):
    def __init__(self, product: Product) -> None:
        super().__init__(product)
        self.width, left = product.tile.columns, product.left
        self.row_stride = strides_of(left, ROW)[0] if left.kind == "load" else None
        if self.row_stride is None or left.needs:
            where = source_of(product.stage.node)
            raise CompileError("the left operand of a product needs a pack", where)
        self.sums = self.frame.reserve(product.dtype, self.frame.step * self.width)
        self.packed = self.find_packed()
        self.panel = self.packed or self.frame.reserve(product.dtype, product.block * self.width)

    def run_of(self, load: Term, panel: Dim) -> Dim | None:
        """Where a load begins for a row of a panel, if it goes on from there without gaps."""
        first = panel * self.width
        places = [dims.substitute(load.places[0], {COLUMN: first + n}) for n in range(self.width)]
        is_run = not load.needs and all(place == places[0] + n for n, place in enumerate(places))
        return places[0] if is_run else None

    def find_packed(self) -> Buffer | None:
        """Where a row of the panel begins, if the right operand lies in panels already."""
        right, width = self.product.right, self.width
        if right.kind != "load" or strides_of(right, self.product.depth_axis)[0] != width:
            return None
        if (start := self.run_of(right, PANEL)) is None:
            return None
        if any(dims.exact_div(n, width) is None for n in (start, spec_of(right.data).size)):
            return None
        array, base = self.emit.buffers[right.data]
        return Buffer(array, base + start)

    def find_next_panel(self) -> list[tuple[Buffer, Dim]]:
        """The cache lines that the next panel will need at this depth."""
        product, estimate = self.product, self.frame.estimate
        if estimate(product.depth * product.columns) * product.dtype.size <= _CACHED_BYTES:
            return []
        for load in walk([product.right]):
            is_moving = load.kind == "load" and product.depth_axis in load.symbols
            if is_moving and (start := self.run_of(load, PANEL + 1)) is not None:
                stride = estimate(strides_of(load, product.depth_axis)[0] or 0)
                if stride * load.dtype.size % SET_BYTES == 0:
                    break  # The lines would only push each other out.
                lines = range(0, self.width, ALIGNMENT // load.dtype.size)
                return [(self.emit.buffers[load.data], start + line) for line in lines]
        return []

    def pack(self, depths: Span) -> Buffer:
        emit, product, (array, base) = self.emit, self.product, self.panel
        start = base + (dims.symbol(depths.name) - depths.start) * self.width

        def fill(value: Term | None) -> None:
            with emit.nest([depths], None, [value] if value else []):
                scalar = emit.term(value) if value else emit.constant(0, product.dtype)
                emit.write(scalar, array, product.in_lanes(start), flat=True)

        product.across_panel(partial(fill, product.right), partial(fill, None))
        emit.meet()
        return Buffer(array, start)

    def heights(self) -> list[int]:
        """The heights of the tiles, such that each takes what rows those before it leave."""
        rows, height = self.product.tile.rows, self.frame.height
        if isinstance(height, int):
            return [n for n in (rows * (height >= rows), height % rows) if n]
        return [rows, *(n for n in (8, 4, 2, 1) if n < rows)]

    def multiply(self, depths: Span, take: Take) -> None:
        source = self.packed or self.pack(depths)
        _, first, end = self.frame.rows
        start, ahead = first, self.find_next_panel()
        for height in self.heights():
            stop = end - (end - start) % height
            with self.emit.count(Span(ROW, start, stop), height):
                place = self.sums.base + (_ROW - first) * self.width
                self.multiply_tile(height, source, depths, place, ahead)
            start = stop
        take(self.frame.rows, self.sums)

    def multiply_tile(
        self, height: int, source: Buffer, depths: Span, place: Dim, ahead: list[tuple[Buffer, Dim]]
    ) -> None:
        emit, product = self.emit, self.product

        def fragment(role: Role) -> SSAValue:
            spec = MatrixSpec(role, height, self.width, 1, product.dtype, "row_major")
            return emit.value(variable.MatrixOp, (), MatrixType(spec))

        a, b, sums = fragment("a"), fragment("b"), fragment("accumulator")
        width, stride = emit.constant(self.width), emit.dim(self.row_stride or 0)
        left = emit.buffers[product.left.data].array
        emit.emit(variable.MatrixFillOp, (sums, emit.constant(0, product.dtype)))
        with emit.count(depths):
            for operands in (
                (b, source.array, emit.dim(source.base), width),
                (a, left, emit.offset(product.left), stride),
            ):
                emit.emit(variable.MatrixLoadOp, operands, (), _ROW_MAJOR)
            emit.emit(variable.MatrixExecuteOp, (a, b, sums, sums))
            for line in ahead:
                emit.prefetch(*line)
        operands = (sums, self.sums.array, emit.dim(place), width)
        emit.emit(variable.MatrixStoreOp, operands, (), _ROW_MAJOR)
