"""The matrix unit that every CPU has: multiply-adds on a tile of vector registers."""

from collections.abc import Callable
from functools import partial

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.abi import ALIGNMENT
from cubelet.core.dims import Dim
from cubelet.dialects import variable
from cubelet.dialects.attributes import keyword
from cubelet.dialects.storage_types import MatrixSpec, MatrixType, Role
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Span
from cubelet.lowering.expr_to_kernel.products.panels import Panels
from cubelet.lowering.expr_to_kernel.products.rows import LeftRows
from cubelet.lowering.expr_to_kernel.products.units import MatrixUnit, Product, Take
from cubelet.lowering.expr_to_kernel.stages import ROW
from cubelet.passes.expr.tiles import rows_in_registers

_ROW_MAJOR = {"layout": keyword("row_major")}
_TILE, _STEP = dims.symbol("#tile"), dims.symbol("#step")


class VectorUnit(MatrixUnit):
    """Cuts the rows into tiles of two heights, so that none has too few sums to hide latency.

    A tile with rows to spare repeats its last one.
    """

    def __init__(self, product: Product, slots: int = 1) -> None:
        super().__init__(product)
        self.width = product.tile.columns
        self.height = rows_in_registers(self.frame.target, product.dtype, self.width)
        self.sums = self.frame.reserve(product.dtype, self.height * self.width)
        self.left, self.panels = LeftRows(product), Panels(product, slots)

    def multiply(self, depths: Span, take: Take) -> None:
        emit, (_, first, end), tall = self.emit, self.frame.rows, self.height
        panel, short = self.panels.fetch(depths), tall - 2
        count = emit.named("#tiles", dims.ceil_div(end - first, tall))
        is_even = self.frame.height % tall == 0 and self.frame.step % tall == 0
        talls = emit.named(
            "#talls", dims.maximum(dims.ceil_div(end - first, 2) - count * (short // 2), 0)
        )
        ask_ahead = self.prefetcher(depths, count)
        with emit.count(Span(_TILE.text, 0, count)):
            if is_even:
                start = first + _TILE * tall
                stop = start + tall
            else:
                start = emit.named("#top", first + _TILE * short + 2 * dims.minimum(_TILE, talls))
                reach = first + (_TILE + 1) * short + 2 * dims.minimum(_TILE + 1, talls)
                stop = emit.named("#bottom", dims.minimum(reach, end))
            rows = Span(ROW, start, stop)
            share = dims.ceil_div(depths.stop - depths.start, count)
            low = depths.start + _TILE * share
            self.panels.prefetch_rows(
                Span(depths.name, low, dims.minimum(low + share, depths.stop))
            )
            emit.either(
                emit.compute("gt", emit.dim(stop - start), emit.constant(short)),
                partial(self.multiply_tile, tall, rows, depths, panel, ask_ahead),
                partial(self.multiply_tile, short, rows, depths, panel, ask_ahead),
            )
            take(rows, self.sums)

    def prefetcher(self, depths: Span, tiles: Dim) -> Callable[[Dim], None]:
        """What asks, at a step of the depth, for its share of the next panel.

        The requests are spread over all tiles, so that memory streams at an even pace.
        """
        if (following := self.panels.following()) is None:
            return lambda _: None
        emit, line = self.emit, ALIGNMENT // following.size
        lines = -(-self.width // line)
        pace = emit.named("#pace", dims.ceil_div(min(line, self.width), tiles))

        def ask(step: Dim) -> None:
            turn = (_TILE * (depths.stop - depths.start) + step) * lines
            for number in range(lines):
                emit.prefetch(following.starts[0], (turn + number) * pace)

        return ask

    def multiply_tile(
        self, height: int, rows: Span, depths: Span, panel: Buffer, ask_ahead: Callable[[Dim], None]
    ) -> None:
        """Each row has fragments of its own, since the rows may lie anywhere."""
        emit, dtype, width = self.emit, self.product.dtype, self.emit.constant(self.width)

        def fragment(role: Role) -> SSAValue:
            spec = MatrixSpec(role, 1, self.width, 1, dtype, "row_major")
            return emit.value(variable.MatrixOp, (), MatrixType(spec))

        def load(fragment: SSAValue, array: SSAValue, place: Dim) -> None:
            emit.emit(
                variable.MatrixLoadOp, (fragment, array, emit.dim(place), width), (), _ROW_MAJOR
            )

        a, b, sums = fragment("a"), fragment("b"), [fragment("accumulator") for _ in range(height)]
        for row in sums:
            emit.emit(variable.MatrixFillOp, (row, emit.constant(0, dtype)))
        numbers = [
            dims.minimum(rows.start + n, rows.stop - 1) if n else rows.start for n in range(height)
        ]
        starts = [self.left.start_of(number) for number in numbers]
        with self.left.runs(depths) as run:
            done, offset = run.start - depths.start, self.left.offset_of(run.start)
            right = emit.named("#right", panel.base + done * self.width)
            with emit.count(Span(_STEP.text, 0, run.stop - run.start)):
                load(b, panel.array, right + _STEP * self.width)
                for row, start in zip(sums, starts, strict=True):
                    load(a, self.left.array, start + offset + _STEP * self.left.stride)
                    emit.emit(variable.MatrixExecuteOp, (a, b, row, row))
                ask_ahead(done + _STEP)
        for number, row in enumerate(sums):
            place = emit.dim(self.sums.base + number * self.width)
            emit.emit(variable.MatrixStoreOp, (row, self.sums.array, place, width), (), _ROW_MAJOR)
