"""The matrix unit that every CPU has: multiply-adds on a tile of vector registers."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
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

Ask = Callable[[Dim], object]
"""Emits the prefetches of a step of the depth."""

_ROW_MAJOR = {"layout": keyword("row_major")}
_TILE, _STEP = map(dims.symbol, ("#tile", "#step"))


class VectorUnit(MatrixUnit):
    """Cuts the rows into tiles of two heights, so that none has too few sums to hide latency.

    A tile with rows to spare repeats its last one.
    """

    def __init__(self, product: Product, slots: Dim = 1) -> None:
        super().__init__(product)
        self.width = product.tile.columns
        self.height = rows_in_registers(self.frame.target, product.dtype, self.width)
        self.sums = self.frame.reserve(product.dtype, self.height * self.width)
        self.left, self.panels = LeftRows(product), Panels(product, slots)

    def count_tiles(self) -> Dim:
        rows = self.frame.rows
        return self.emit.named("#tiles", dims.ceil_div(rows.stop - rows.start, self.height))

    @contextmanager
    def tiles(self, count: Dim) -> Generator[Span]:
        """A loop over the tiles, given the rows of each. The tall ones come first."""
        emit, (_, first, end), tall = self.emit, self.frame.rows, self.height
        if self.frame.height % tall == 0 and self.frame.step % tall == 0:
            with emit.count(Span(_TILE.text, 0, count)):
                yield Span(ROW, first + _TILE * tall, first + (_TILE + 1) * tall)
            return
        spare_pairs = dims.ceil_div(end - first, 2) - count * (tall // 2 - 1)
        talls = emit.named("#talls", dims.maximum(spare_pairs, 0))

        def top(tile: Dim) -> Dim:
            return first + tile * (tall - 2) + 2 * dims.minimum(tile, talls)

        with emit.count(Span(_TILE.text, 0, count)):
            bottom = emit.named("#bottom", dims.minimum(top(_TILE + 1), end))
            yield Span(ROW, emit.named("#top", top(_TILE)), bottom)

    def multiply(self, depths: Span, take: Take) -> None:
        panel, count = self.panels.fetch(depths), self.count_tiles()
        ask_ahead = self.prefetcher(depths, count)
        with self.tiles(count) as rows:
            self.multiply_rows(rows, depths, panel, ask_ahead)
            take(rows, self.sums)

    def multiply_rows(self, rows: Span, depths: Span, panel: Buffer, ask_ahead: Ask) -> None:
        emit, short = self.emit, self.height - 2
        emit.either(
            emit.compute("gt", emit.dim(rows.stop - rows.start), emit.constant(short)),
            partial(self.multiply_tile, self.height, rows, depths, panel, ask_ahead),
            partial(self.multiply_tile, short, rows, depths, panel, ask_ahead),
        )

    def prefetcher(self, depths: Span, tiles: Dim) -> Ask:
        """What asks, at a step of the depth, for its share of the next panel.

        The requests are spread over all tiles, so that memory streams at an even pace.
        """
        if (following := self.panels.following()) is None:
            return lambda _: None
        pace = self.emit.named("#pace", dims.ceil_div(self.width, tiles))

        def ask(step: Dim) -> None:
            turn = _TILE * (depths.stop - depths.start) + step
            for line in range(0, self.width, ALIGNMENT // following.size):
                self.emit.prefetch(following.starts[0], turn * pace + line)

        return ask

    def multiply_tile(
        self, height: int, rows: Span, depths: Span, panel: Buffer, ask_ahead: Ask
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
        starts = self.left.starts_of(rows, height, height - 1 if height == self.height else 1)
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


class TallUnit(VectorUnit):
    """Packs all the cube's panels first, and then takes each tile of rows past them.

    So a cube can have far more rows than the cache holds, for which the packing costs little.
    """

    def __init__(self, product: Product) -> None:
        super().__init__(product, product.most_panels)

    def multiply_block(self, depths: Span, take: Take) -> None:
        panel = self.panels.fetch_all(depths)
        with self.tiles(self.count_tiles()) as rows, self.emit.count(self.product.panels):
            self.multiply_rows(rows, depths, panel, lambda _: None)
            take(rows, self.sums)
