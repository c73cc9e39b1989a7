"""Maps that read along one axis and write along another, in square blocks of units.

The vectorizer turns such a block in registers, so that both sides move whole vectors.
"""

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL
from cubelet.core.target import Target
from cubelet.lowering.expr_to_kernel.emitter import Span
from cubelet.lowering.expr_to_kernel.frame import Frame
from cubelet.lowering.expr_to_kernel.stages import BATCH, ROW, Stages
from cubelet.passes.expr.estimate import Estimator
from cubelet.passes.expr.terms import Term, strides_of

_MIN_EXTENT = 16
_MAX_SIDE = 8
_BAND = 128
_STRIP = 32
"""A cube takes a band of rows, a strip of columns at a time. Its lines stay in the first cache."""
_CUBE_COLUMNS = 512
_AHEAD = 16
_TOP, _LEFT, _STRIP_START = map(dims.symbol, ("#top", "#left", "#strip"))


def _turned_loads(plan: Stages) -> list[Term]:
    stage = plan.stages[0]
    return [
        term
        for term in stage.terms
        if term.kind == "load" and strides_of(term, ROW) == [1]
        if strides_of(term, stage.inner[0].name)[0] not in (0, 1, None)
    ]


def block_side(plan: Stages, target: Target, estimate: Estimator) -> int | None:
    """The units along each axis of a cube, if the group is a transpose."""
    stage = plan.stages[0]
    if len(plan.stages) > 1 or stage.kind != "map" or len(stage.inner) != 1:
        return None
    if min(estimate(stage.inner[0].extent), estimate(plan.height)) < _MIN_EXTENT:
        return None
    size = max((load.dtype.size for load in _turned_loads(plan)), default=None)
    return size and min(target.vector_bytes // size, _MAX_SIDE)


class _Transpose:
    def __init__(self, frame: Frame, plan: Stages, side: int) -> None:
        self.frame, self.emit, self.plan, self.side = frame, frame.emit, plan, side
        (self.stage,), self.turned = plan.stages, _turned_loads(plan)
        self.column, self.columns = self.stage.inner[0]
        self.strip = min(_STRIP, 4 * side)

    def share(self, name: Dim, axis: int, extent: Dim, each: int) -> Span:
        """The cube's part of an axis."""
        self.emit.symbols[cube := f"cube.{'xy'[axis]}:"] = self.emit.position("cube_pos", axis)
        start = dims.symbol(cube) * each
        return Span(str(name), start, dims.minimum(start + each, extent))

    def place(self, axis: int, corner: Dim, extent: Dim) -> tuple[SSAValue, SSAValue]:
        """The unit's position, and whether it exists. The last block overlaps its neighbour."""
        emit, side = self.emit, self.side
        overlaps = dims.at_most(side, extent) and not self.frame.overwrites
        origin = emit.dim(dims.minimum(corner, extent - side) if overlaps else corner)
        place = emit.compute("add", origin, emit.position("unit_pos", axis))
        if overlaps or extent % side == 0:
            return place, emit.constant(True, BOOL)
        return place, emit.compute("lt", place, emit.dim(extent))

    def prefetch(self) -> None:
        """The CPU cannot follow so many streams. Ask for a line of each row of a later block."""
        loads = (term for term in self.stage.terms if term.kind == "load" and not term.needs)
        for access in (*loads, *(store.target for store in self.stage.stores)):
            if not ({ROW, self.column} <= access.symbols and self.frame.is_uncached(access)):
                continue
            for step in range(self.side):
                down, right = (0, step) if access in self.turned else (step, 0)
                at = {ROW: _TOP + down, self.column: _LEFT + max(self.strip, _AHEAD) + right}
                place = dims.substitute(access.places[0], at)
                self.emit.prefetch(self.emit.buffers[access.data], place)

    def block(self) -> None:
        emit = self.emit
        column, in_columns = self.place(0, _LEFT, self.columns)
        row, in_rows = self.place(1, _TOP, self.plan.height)
        with (
            emit.define(ROW, row),
            emit.define(self.column, column),
            emit.when(emit.all_of(in_columns, in_rows)),
        ):
            self.frame.store_all(self.stage.stores)

    def run(self) -> tuple[Dim, Dim, Dim]:
        emit, height = self.emit, self.plan.height
        end = dims.minimum(_STRIP_START + self.strip, self.columns)
        with (
            emit.define(BATCH, emit.position("cube_pos", 2)),
            emit.count(self.share(_STRIP_START, 0, self.columns, _CUBE_COLUMNS), self.strip),
            emit.count(self.share(_TOP, 1, height, _BAND), self.side),
            emit.count(Span(_LEFT.text, _STRIP_START, end), self.side),
        ):
            self.prefetch()
            self.block()
        counts = dims.ceil_div(self.columns, _CUBE_COLUMNS), dims.ceil_div(height, _BAND)
        return *counts, self.plan.batches or 0


def emit_transpose(frame: Frame, plan: Stages, side: int) -> tuple[Dim, Dim, Dim]:
    """Gives the counts of cubes."""
    return _Transpose(frame, plan, side).run()
