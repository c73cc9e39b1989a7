"""What a product asks of a matrix unit, and what the unit knows of the product."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Span
from cubelet.lowering.expr_to_kernel.frame import Frame
from cubelet.lowering.expr_to_kernel.stages import COLUMN, Stage
from cubelet.passes.expr.tiles import CHUNK, Tile, tile_of

PANEL, BLOCK = dims.symbol("#panel"), dims.symbol("#block")
"""The number of the panel of columns, and the depth at which the block begins."""

Take = Callable[[Span, Buffer], None]
"""Emits what becomes of the sums of some rows, which lie in scratch, a panel's width apart."""


def block_depth(depth: Dim, tile: Tile) -> int:
    """Blocks are about equal, and whole chunks or steps of tiles unless there is only one."""
    if not isinstance(depth, int):
        return tile.depth
    if depth <= tile.depth:
        return max(depth, 1)
    step = tile.forms.left.step if tile.forms else CHUNK
    blocks = -(-depth // tile.depth)
    return min(step * -(-depth // (step * blocks)), tile.depth)


class Product:
    """The part of a product that one cube computes: `frame.rows` by `panels`."""

    def __init__(self, frame: Frame, stage: Stage) -> None:
        self.frame, self.stage, self.emit = frame, stage, frame.emit
        self.dtype, self.tile = stage.node.spec.dtype, tile_of(stage.node, frame.target)
        (self.depth_axis, self.depth), self.columns = stage.folded[0], stage.inner[0].extent
        self.left, self.right = stage.values
        """Terms of ROW and the depth axis, and of the depth axis and COLUMN."""
        self.block = block_depth(self.depth, self.tile)
        self.is_one_block = dims.at_most(self.depth, self.block)
        count = dims.ceil_div(self.columns, self.tile.columns)
        first, end, self.most_panels = frame.panels or (0, count, count)
        self.panels = Span(PANEL.text, first, end)

    def in_lanes(self, start: Dim) -> SSAValue:
        return self.emit.compute("add", self.emit.dim(start), self.emit.lane())

    def across_panel(
        self,
        inside: Callable[[], object],
        outside: Callable[[], object] = lambda: None,
        panel: Dim = PANEL,
    ) -> None:
        """Give each lane its COLUMN of the panel, and emit a part by whether that exists."""
        emit, width = self.emit, self.tile.columns
        with emit.define(COLUMN, self.in_lanes(panel * width)):
            if self.columns % width == 0:
                inside()
                return
            # Whole panels have code of their own, which asks nothing of each lane.
            is_whole = emit.compute("le", emit.dim((panel + 1) * width), emit.dim(self.columns))
            exists = emit.compute("lt", emit.axes[COLUMN], emit.dim(self.columns))
            emit.either(is_whole, inside, lambda: emit.either(exists, inside, outside))


class MatrixUnit(ABC):
    """Sums one block of the depth for one panel. It is made once for a stage, outside its loops."""

    keeps_totals = False
    """Whether it adds up the blocks by itself, and hands over only the totals, after the last."""

    def __init__(self, product: Product) -> None:
        self.product, self.frame, self.emit = product, product.frame, product.emit

    def begin_block(self, depths: Span) -> None:  # noqa: B027
        """Prepare the left operand for all panels."""

    def multiply_block(self, depths: Span, take: Take) -> None:
        """Sum the block for all panels. `take` is emitted where PANEL has a value."""
        self.begin_block(depths)
        with self.emit.count(self.product.panels):
            self.multiply(depths, take)

    @abstractmethod
    def multiply(self, depths: Span, take: Take) -> None:
        """Sum the block for PANEL, and hand each of the cube's rows to `take` once."""
