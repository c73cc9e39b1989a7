"""The left operand of a product, as rows that a unit reads in runs along the depth."""

from collections.abc import Generator
from contextlib import contextmanager

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import I64
from cubelet.core.errors import CompileError
from cubelet.dialects.locations import source_of
from cubelet.lowering.expr_to_kernel.emitter import Span
from cubelet.lowering.expr_to_kernel.products.units import Product
from cubelet.lowering.expr_to_kernel.stages import ROW
from cubelet.passes.expr.factors import find_runs
from cubelet.passes.expr.terms import stride_of

_ROW, _RUN = dims.symbol(ROW), dims.symbol("#run")


class LeftRows:
    """An element lies at `start_of(row) + offset_of(depth)` in `array`."""

    def __init__(self, product: Product) -> None:
        self.product, self.emit, left = product, product.emit, product.left
        if (runs := find_runs(left, ROW, product.depth_axis)) is None:
            where = source_of(product.stage.node)
            raise CompileError("the left operand of a product needs a pack", where)
        self.array, base = self.emit.buffers[left.data]
        self.length, self.stride = runs.length, runs.stride
        self.start, self.offset = base + runs.start, runs.offset
        self.table = None
        """Where each of the cube's rows starts, if that takes a division to tell."""
        if stride_of(self.start, ROW) is None:
            rows, (array, base) = product.frame.rows, product.frame.reserve(I64, product.frame.step)
            self.table = array, base - rows.start
            with self.emit.count(rows):
                place = self.emit.dim(base + _ROW - rows.start)
                self.emit.write(self.emit.dim(self.start), array, place, flat=True)

    def start_of(self, row: Dim) -> Dim:
        emit = self.emit
        if self.table is None:
            return emit.named("#left", dims.substitute(self.start, {ROW: row}))
        array, base = self.table
        return emit.named("#left", emit.read(array, emit.dim(base + row), flat=True))

    def starts_of(self, rows: Span, count: int, certain: int) -> list[Dim]:
        """Of `count` rows, of which those past the first `certain` may have to repeat the last.

        Rows a fixed distance apart share a register. LLVM would add up another distance anew in
        each step, so the others are all clamped, which hides it.
        """
        first, gap = self.start_of(rows.start), stride_of(self.start, ROW)
        near = [first + n * gap for n in range(certain)] if isinstance(gap, int) else [first]
        others = (dims.minimum(rows.start + n, rows.stop - 1) for n in range(len(near), count))
        return [*near, *map(self.start_of, others)]

    def offset_of(self, depth: Dim) -> Dim:
        offset = dims.substitute(self.offset, {self.product.depth_axis: depth})
        return self.emit.named("#offset", offset)

    @contextmanager
    def runs(self, depths: Span) -> Generator[Span]:
        """A loop over the parts of a block along which `stride` holds."""
        emit, length, block, (axis, low, high) = self.emit, self.length, self.product.block, depths
        if length is None or length % block == 0:
            yield depths
        elif self.product.is_one_block or block % length == 0:
            with emit.count(Span(_RUN.text, low, high), length):
                yield Span(axis, _RUN, _RUN + length)
        else:
            with emit.count(Span(_RUN.text, emit.named("#low", low - low % length), high), length):
                first = emit.named("#begin", dims.maximum(_RUN, low))
                yield Span(axis, first, dims.minimum(_RUN + length, high))
