"""Stages that fold axes: along the lanes, to one result for each lane, or down tiles of columns."""

from collections.abc import Callable, Sequence

from xdsl.ir import SSAValue

from cubelet.core import dims, dtypes
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, I32, I64
from cubelet.dialects.ssa.references import identity_of
from cubelet.dialects.types import dtype_of
from cubelet.lowering.expr_to_kernel.emitter import Emitter, Span
from cubelet.lowering.expr_to_kernel.frame import SLOT, Frame, spans_of, vector_last
from cubelet.lowering.expr_to_kernel.lanes import is_given
from cubelet.lowering.expr_to_kernel.stages import NARROW_RUN, ROW, Stage
from cubelet.passes.expr.estimate import Estimator
from cubelet.passes.expr.positions import extents_of
from cubelet.passes.expr.terms import strides_of

_RUN = 16
"""The terms that a lane adds up plainly, as NumPy does. Such runs are then added without error."""
_STREAMS = 8
"""The rows that a tile of columns reads side by side, which prefetchers can follow."""
_CACHED = 1 << 13
"""Elements that stay in the first-level cache, so that the order of reading does not matter."""


class _Fold:
    """The state of a reduction in each lane, as cells."""

    run: int | None = None
    """The terms that a lane takes at a time, if it does not take all."""

    def __init__(self, emit: Emitter, stage: Stage) -> None:
        self.emit, self.stage = emit, stage
        self.kind: str = stage.node.parameters["kind"]
        self.dtype = stage.values[0].dtype
        self.starts = self.start_values()
        self.cells: list[SSAValue] = []

    def start_values(self) -> list[SSAValue]:
        return [self.emit.constant(identity_of(self.kind, self.dtype), self.dtype)]

    def begin(self, values: Sequence[SSAValue]) -> None:
        self.cells = [self.emit.cell(value.type) for value in values]
        self.update(*values)

    def state(self) -> list[SSAValue]:
        return [self.emit.get(cell) for cell in self.cells]

    def update(self, *values: SSAValue) -> None:
        for cell, value in zip(self.cells, values, strict=True):
            self.emit.set(cell, value)

    def take(self, value: SSAValue) -> None:
        self.update(self.emit.compute(self.kind, *self.state(), value))

    def take_run(self, take_all: "Callable[[_Fold], None]", across_lanes: bool) -> None:
        take_all(self)

    def plain_sum(self, take_all: "Callable[[_Fold], None]") -> "_Fold":
        part = _Fold(self.emit, self.stage)
        part.begin(part.starts)
        take_all(part)
        return part

    def result(self, across_lanes: bool) -> SSAValue:
        (value,) = self.state()
        return self.across(self.kind, value) if across_lanes else value

    def across(self, kind: str, value: SSAValue) -> SSAValue:
        emit = self.emit
        if kind not in ("fmin", "fmax"):
            return emit.across(kind, value)
        is_nan, kind = emit.compute("is_nan", value), kind[1:]
        neutral = emit.constant(identity_of(kind, self.dtype), self.dtype)
        extreme = self.across(kind, emit.compute("where", is_nan, neutral, value))
        return emit.compute("where", self.across("and", is_nan), value, extreme)


class _CompensatedSum(_Fold):
    """A total, and the sum of what rounding it has lost (Knuth's two-sum).

    It takes the sums of runs, so if the lanes share the folded axis, all hold the same.
    """

    run = _RUN

    def start_values(self) -> list[SSAValue]:
        return [self.emit.constant(0, self.dtype)] * 2

    def take_run(self, take_all: Callable[[_Fold], None], across_lanes: bool) -> None:
        self.take(self.plain_sum(take_all).result(across_lanes))

    def take(self, value: SSAValue) -> None:
        (total, lost), compute = self.state(), self.emit.compute
        added = compute("add", total, value)
        taken = compute("sub", added, total)
        errors = compute("sub", total, compute("sub", added, taken)), compute("sub", value, taken)
        self.update(added, compute("add", lost, compute("add", *errors)))

    def result(self, across_lanes: bool) -> SSAValue:
        (total, lost), compute = self.state(), self.emit.compute
        # An infinite total makes its error NaN.
        return compute("where", compute("is_nan", lost), total, compute("add", total, lost))


class _WidenedSum(_Fold):
    """Its terms are of a narrower type than its result, and are added up in that for a while."""

    run = NARROW_RUN

    def start_values(self) -> list[SSAValue]:
        return [self.emit.constant(0, self.stage.node.spec.dtype)]

    def take_run(self, take_all: Callable[[_Fold], None], across_lanes: bool) -> None:
        self.take(
            self.emit.cast(self.plain_sum(take_all).result(False), self.stage.node.spec.dtype)
        )


class _Search(_Fold):
    """Whether any or all are true, across the lanes. It skips the runs after the answer."""

    run = 64

    def take_run(self, take_all: Callable[[_Fold], None], across_lanes: bool) -> None:
        with self.emit.when(self.emit.compute("eq", self.result(across_lanes), self.starts[0])):
            take_all(self)


class _FloatExtreme(_Fold):
    """The best number so far, and whether NaN has come. Apart, they take one instruction each."""

    def start_values(self) -> list[SSAValue]:
        return [*super().start_values(), self.emit.constant(0, dtypes.integer(self.dtype.size))]

    def take(self, value: SSAValue) -> None:
        (best, flag), emit = self.state(), self.emit
        nan = emit.compute("neg", emit.cast(emit.compute("is_nan", value), dtype_of(flag)))
        self.update(self.better(best, value), emit.compute("or", flag, nan))

    def result(self, across_lanes: bool) -> SSAValue:
        (best, flag), compute = self.state(), self.emit.compute
        if across_lanes:
            best = self.best_of_lanes(best)
            any_nan = self.across("or", compute("ne", flag, self.starts[1]))
            flag = compute("neg", self.emit.cast(any_nan, dtype_of(flag)))
        # All bits set are a NaN.
        bits = compute("or", compute("bitcast", best, to=dtype_of(flag)), flag)
        return compute("bitcast", bits, to=self.dtype)

    def better(self, a: SSAValue, b: SSAValue) -> SSAValue:
        wins = self.emit.compute("lt" if self.kind == "min" else "gt", a, b)
        return self.emit.compute("where", wins, a, b)

    def best_of_lanes(self, best: SSAValue) -> SSAValue:
        """The subcube's own `min` and `max` would look for NaN at each step."""
        for bit in reversed(range(self.emit.lanes.bit_length() - 1)):
            best = self.better(best, self.emit.shuffle("xor", best, 1 << bit))
        return self.emit.shuffle("index", best, 0)


class _Extreme(_Fold):
    """The best value so far, and its position."""

    def start_values(self) -> list[SSAValue]:
        is_short = dims.at_most(self.stage.folded[0].extent, I32.limits[1])
        return [*super().start_values(), self.emit.constant(0, I32 if is_short else I64)]

    def take(self, value: SSAValue) -> None:
        (best, place), compute = self.state(), self.emit.compute
        if self.dtype.is_float:
            holds = compute("le" if self.kind == "min" else "ge", best, value)
            stays = compute("or", holds, compute("is_nan", best))
        else:
            stays = compute("le" if self.kind == "min" else "ge", best, value)
        here = self.emit.cast(self.emit.axes[self.stage.folded[0].name], dtype_of(place))
        self.update(compute("where", stays, best, value), compute("where", stays, place, here))

    def result(self, across_lanes: bool) -> SSAValue:
        (best, place), emit = self.state(), self.emit
        if across_lanes:
            wins = emit.compute("eq", best, self.across(self.kind, best))
            if self.dtype.is_float:
                wins = emit.compute("or", wins, emit.compute("is_nan", best))
            last = emit.constant(dtype_of(place).limits[1], dtype_of(place))
            place = self.across("min", emit.compute("where", wins, place, last))
        return emit.cast(place, I64)


def streams_columns(stage: Stage, height: Dim, lanes: int, estimate: Estimator) -> bool:
    """Whether the lanes would otherwise walk down memory in narrow strips."""
    kept = dict([(ROW, height), *stage.inner])
    if stage.kind not in ("reduce", "arg_reduce") or stage.vector not in kept or not stage.folded:
        return False
    columns, rows = estimate(kept[stage.vector]), estimate(stage.folded[-1].extent)
    walks = any(
        (stride := strides_of(term, stage.vector)[0]) == 1 or is_given(stride)
        for term in stage.terms
        if term.kind == "load" and stage.folded[-1].name in term.symbols and not term.needs
    )
    return walks and columns > 2 * lanes and rows > 2 * _STREAMS and columns * rows > _CACHED


class _Reduction:
    def __init__(self, frame: Frame, stage: Stage) -> None:
        self.frame, self.stage, self.emit = frame, stage, frame.emit
        self.folded = vector_last(spans_of(stage.folded), stage)
        self.across_lanes = any(span.name == stage.vector for span in self.folded)
        self.lanes = self.emit.lanes if self.across_lanes else 1
        self.fold = self.choose_fold()(self.emit, stage)

    def choose_fold(self) -> type[_Fold]:
        stage, kind, dtype = (
            self.stage,
            self.stage.node.parameters["kind"],
            self.stage.values[0].dtype,
        )
        is_short = dims.at_most(dims.product(extents_of(stage.folded)), _RUN * self.lanes)
        if stage.kind == "arg_reduce":
            return _Extreme
        if dtype.is_float and kind in ("min", "max"):
            return _FloatExtreme
        if dtype.is_float:
            return _CompensatedSum if kind == "add" and not is_short else _Fold
        if dtype is not stage.node.spec.dtype:
            return _WidenedSum
        has_effects = stage.stores or any(term.kind == "checked" for term in stage.terms)
        is_search = dtype is BOOL and kind in ("and", "or") and self.across_lanes
        return _Search if is_search and not (is_short or has_effects) else _Fold

    def take_all(self, fold: _Fold, spans: Sequence[Span]) -> None:
        emit, stage = self.emit, self.stage

        def take() -> None:
            if stage.vector:
                self.frame.prefetch(stage.vector)
            value = emit.term(stage.values[0])
            self.frame.store_all(stage.stores)
            fold.take(value)

        with emit.nest(spans[:-1] if self.across_lanes else spans, None, stage.roots):
            emit.hoist(stage.roots)
            emit.share_out(spans[-1], take) if self.across_lanes else take()

    def take_run(self, length: int) -> None:
        """Fold the part of the last axis that begins at `#run`."""
        name, _, extent = self.folded[-1]
        start = dims.symbol("#run")
        is_whole = isinstance(extent, int) and extent % length == 0
        span = Span(
            name, start, start + length if is_whole else dims.minimum(start + length, extent)
        )
        if dims.at_most(extent, length):
            span = self.folded[-1]
        self.fold.take_run(lambda fold: self.take_all(fold, [span]), self.across_lanes)

    def runs(self, length: int) -> Span:
        extent = self.folded[-1].stop
        return Span("#run", 0, length if dims.at_most(extent, length) else extent)

    def fold_point(self, *_: object) -> None:
        emit, stage, fold = self.emit, self.stage, self.fold
        emit.hoist(stage.roots)
        fold.begin(fold.starts)
        if fold.run:
            length = fold.run * self.lanes
            with (
                emit.nest(self.folded[:-1], None, stage.roots),
                emit.count(self.runs(length), length),
            ):
                self.take_run(length)
        else:
            self.take_all(fold, self.folded)
        emit.store(stage.target, fold.result(self.across_lanes))

    def in_registers(self) -> None:
        emit, stage, spans = self.emit, self.stage, self.frame.kept_spans(self.stage)
        columns = spans.pop() if spans[-1].name == stage.vector else None
        with emit.nest(spans, None, stage.roots):
            emit.hoist(stage.roots)
            self.frame.sweep(columns, self.fold_point) if columns else self.fold_point()

    def by_columns(self) -> None:
        """The state of a tile of columns lies in scratch, while a few rows at a time pass by."""
        emit, stage, fold, frame = self.emit, self.stage, self.fold, self.frame
        *outer, columns = frame.kept_spans(stage)
        count = (frame.step if columns.name == ROW else columns.stop) + emit.lanes
        tiles = [frame.reserve(dtype_of(value), count) for value in fold.starts]

        def save(values: Sequence[SSAValue]) -> None:
            for (array, base), value in zip(tiles, values, strict=True):
                emit.write(value, array, emit.dim(base + SLOT), flat=True)

        def resume() -> None:
            fold.begin(
                [emit.read(array, emit.dim(base + SLOT), flat=True) for array, base in tiles]
            )

        def advance(_: object) -> None:
            resume()
            self.take_run(_STREAMS)
            save(fold.state())

        def finish(_: object) -> None:
            resume()
            emit.store(stage.target, fold.result(False))

        with emit.nest(outer, None, stage.roots):
            frame.sweep(columns, lambda _: save(fold.starts))
            with (
                emit.nest(self.folded[:-1], None, stage.roots),
                emit.count(self.runs(_STREAMS), _STREAMS),
            ):
                frame.sweep(columns, advance)
            frame.sweep(columns, finish)


def emit_reduction(frame: Frame, stage: Stage) -> None:
    reduction = _Reduction(frame, stage)
    if streams_columns(stage, frame.height, frame.emit.lanes, frame.estimate):
        reduction.by_columns()
    else:
        reduction.in_registers()
