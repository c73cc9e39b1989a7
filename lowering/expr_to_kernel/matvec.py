"""A large matrix times a vector, which takes as long as reading the matrix does.

So a cube reads a few rows at a time that lie far apart, each the next of a long run of memory. If
the rows run along the depth, each gives one result. If they run along the results, each is scaled
and added to totals in scratch. Where several integers share a byte, a lane takes all of them.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.abi import ALIGNMENT, MAX_SUBCUBE_DIM
from cubelet.core.dims import Dim
from cubelet.core.target import Target
from cubelet.dialects import variable
from cubelet.dialects.attributes import keyword
from cubelet.dialects.ssa import spec_of
from cubelet.dialects.types import ir_type
from cubelet.lowering.expr_to_kernel.emitter import Span
from cubelet.lowering.expr_to_kernel.frame import SLOT, Frame
from cubelet.lowering.expr_to_kernel.stages import ROW, Stages
from cubelet.lowering.expr_to_kernel.tiling import Tiling
from cubelet.passes.expr.estimate import Estimator
from cubelet.passes.expr.grouping import MIN_CUBES
from cubelet.passes.expr.matvec import STREAMS, packing_along
from cubelet.passes.expr.terms import Term

_CUBE_POINTS = 1 << 16
_SHORT_ROW = 256
_MIN_TOTALS, _MAX_TOTALS = 1 << 11, 1 << 14
"""The results of one cube, whose totals then stay in the second-level cache."""

_TURN, _ELEMENT = map(dims.symbol, ("#turn", "#element"))


class Matvec(NamedTuple):
    plan: Stages
    runs_along_depth: bool
    packing: int
    """The points that each element of the matrix holds."""
    lanes: int
    tiling: Tiling

    def emit(self, frame: Frame) -> None:
        emitter = _Emitter(frame, self)
        emitter.sum_along_rows() if self.runs_along_depth else emitter.add_up_rows()


def find_matvec(plan: Stages, target: Target, estimate: Estimator) -> Matvec | None:
    """The schedule of a group, if it is a matrix times a vector."""
    stage, height = plan.stages[0], plan.height
    if len(plan.stages) > 1 or not stage.node.parameters.get("matvec") or stage.inner:
        return None
    if len(stage.folded) > 1 or (stage.values[0].kind, stage.values[0].data) != ("compute", "mul"):
        return None
    depth = spec_of(stage.node.inputs[0]).shape[stage.node.parameters["axes"][0]]
    run = dims.maximum(dims.minimum(stage.node.parameters["run"], depth), 1)
    width = target.vector_bytes // stage.node.spec.dtype.size
    if packing := packing_along(stage.folded[0].name, stage.terms, estimate):
        is_whole = depth % packing == stage.node.parameters["run"] % packing == 0
        tiling = Tiling(1, rows := STREAMS * dims.ceil_div(_CUBE_POINTS // STREAMS, run), rows)
        packing = packing if is_whole else 1
        vectors = 2 if packing == 1 and estimate(run) > _SHORT_ROW else 1
        return Matvec(plan, True, packing, _lanes(vectors * width), tiling)
    if packing := packing_along(ROW, stage.terms, estimate):
        packing = packing if height % packing == 0 else 1
        # With few parts of the depth, long rows are cut up too, so that there are cubes enough.
        wanted = dims.minimum(
            height // _MIN_TOTALS, -(-MIN_CUBES // max(estimate(plan.batches or 1), 1))
        )
        pieces = dims.maximum(dims.maximum(dims.ceil_div(height, _MAX_TOTALS), wanted), 1)
        rows = dims.maximum(ALIGNMENT * dims.ceil_div(height, ALIGNMENT * pieces), 1)
        tiling = Tiling(dims.ceil_div(_CUBE_POINTS, run * rows), rows, rows)
        return Matvec(plan, False, packing, _lanes(max(4 // packing, 1) * width), tiling)
    return None


def _lanes(count: int) -> int:
    return min(count, MAX_SUBCUBE_DIM)


class _Emitter:
    def __init__(self, frame: Frame, matvec: Matvec) -> None:
        self.frame, self.emit, self.terms = frame, frame.emit, matvec.plan.terms
        (self.stage,) = matvec.plan.stages
        self.dtype, self.depth = self.stage.node.spec.dtype, self.stage.folded[0]
        self.packing = matvec.packing
        self.points = [matvec.packing * _ELEMENT + place for place in range(matvec.packing)]

    def factors(self, row: Dim, depths: Sequence[Dim]) -> list[Term]:
        """The two factors at each of some depths, in turn."""
        places = (self.terms.rewriter({ROW: row, self.depth.name: depth}) for depth in depths)
        return [at(factor) for at in places for factor in self.stage.values[0].operands]

    def add_products(self, total: SSAValue, factors: Sequence[Term]) -> SSAValue:
        emit = self.emit
        for pair in zip(factors[::2], factors[1::2], strict=True):
            x, y = map(emit.term, pair)
            if self.dtype.is_float:
                total = emit.compute("mul_add", x, y, total)
            else:
                total = emit.compute("add", emit.compute("mul", x, y), total)
        return total

    def store(self, row: Dim, value: SSAValue) -> None:
        self.emit.store(self.terms.rewriter({ROW: row})(self.stage.target), value)

    def sum_along_rows(self) -> None:
        """Each stream is a part of all the rows, so that it goes on from one cube to the next."""
        emit, height, (_, first, end) = self.emit, self.frame.height, self.frame.rows
        rows = [dims.symbol(f"{ROW}{stream}") for stream in range(STREAMS)]
        factors = [self.factors(row, self.points) for row in rows]
        turns = Span(_TURN.text, first // STREAMS, dims.ceil_div(end, STREAMS))
        with emit.count(turns), ExitStack() as defined:
            for stream, row in enumerate(rows):
                place = stream * dims.ceil_div(height, STREAMS) + _TURN
                place = place if height % STREAMS == 0 else dims.minimum(place, height - 1)
                defined.enter_context(emit.define(row.text, emit.dim(place)))
            totals = [emit.cell(ir_type(self.dtype)) for _ in rows]
            for total in totals:
                emit.set(total, emit.constant(0, self.dtype))
            self.sum_elements(totals, factors)
            for row, total in zip(rows, map(emit.get, totals), strict=True):
                adding = {"function": keyword("add")}
                self.store(row, emit.value(variable.SubcubeReduceOp, (total,), total.type, adding))

    def sum_elements(self, totals: Sequence[SSAValue], factors: Sequence[Sequence[Term]]) -> None:
        """The rest that fills no vector comes first, so its masks take no registers in the loop."""
        emit, count = self.emit, self.depth.extent // self.packing

        def add(start: Dim) -> None:
            with emit.define(_ELEMENT.text, emit.compute("add", emit.dim(start), emit.lane())):
                for total, each in zip(totals, factors, strict=True):
                    emit.set(total, self.add_products(emit.get(total), each))

        emit.hoist(x for each in factors for x in each)
        if (rest := count % emit.lanes) != 0:
            with emit.when(emit.compute("lt", emit.lane(), emit.dim(rest))):
                add(0)
        with emit.count(Span("#start", rest, count), emit.lanes):
            add(dims.symbol("#start"))

    def add_up_rows(self) -> None:
        emit, frame, (_, first, end) = self.emit, self.frame, self.frame.rows
        elements = Span(_ELEMENT.text, first // self.packing, end // self.packing)
        count = frame.step // self.packing + emit.lanes
        totals = {point: frame.reserve(self.dtype, count) for point in self.points}

        def read(point: Dim) -> SSAValue:
            return emit.read(totals[point].array, emit.dim(totals[point].base + SLOT), flat=True)

        def write(values: Sequence[SSAValue]) -> None:
            for (array, base), value in zip(totals.values(), values, strict=True):
                emit.write(value, array, emit.dim(base + SLOT), flat=True)

        def add_rows(turns: Span, depths: Sequence[Dim]) -> None:
            factors = {point: self.factors(point, depths) for point in self.points}
            with emit.count(turns):
                emit.hoist(x for each in factors.values() for x in each)
                frame.sweep(
                    elements,
                    lambda _: write([self.add_products(read(at), x) for at, x in factors.items()]),
                )

        frame.sweep(elements, lambda _: write([emit.constant(0, self.dtype)] * self.packing))
        gap = (depth := self.depth.extent) // STREAMS
        add_rows(Span(_TURN.text, 0, gap), [stream * gap + _TURN for stream in range(STREAMS)])
        if STREAMS * gap != depth:
            add_rows(Span(_TURN.text, STREAMS * gap, depth), [_TURN])
        frame.sweep(elements, lambda _: [self.store(point, read(point)) for point in self.points])
