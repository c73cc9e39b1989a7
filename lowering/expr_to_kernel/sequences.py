"""Stages whose steps along an axis must come one after another: scans, scatters and sorts."""

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dtypes import I64
from cubelet.dialects.ssa.references import identity_of
from cubelet.dialects.types import INDEX_TYPE, dtype_of, ir_type
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Emitter, Span
from cubelet.lowering.expr_to_kernel.frame import Frame, spans_of
from cubelet.lowering.expr_to_kernel.stages import Stage


def emit_scan(frame: Frame, stage: Stage) -> None:
    emit, (value,), kind = frame.emit, stage.values, stage.node.parameters["kind"]
    start = -0.0 if kind == "add" and value.dtype.is_float else identity_of(kind, value.dtype)
    with emit.nest(frame.kept_spans(stage), stage.vector, stage.roots):
        emit.set(total := emit.cell(ir_type(value.dtype)), emit.constant(start, value.dtype))
        with emit.nest(spans_of(stage.folded), None, stage.roots):
            emit.set(total, result := emit.compute(kind, emit.get(total), emit.term(value)))
            emit.store(stage.target, result)


def emit_scatter(frame: Frame, stage: Stage) -> None:
    """Cubes and lanes share out the axes that are not indexed, so they never meet."""
    emit, kind = frame.emit, stage.node.parameters["kind"]
    with emit.nest([*spans_of(stage.folded), *frame.kept_spans(stage)], stage.vector, stage.roots):
        value = emit.term(stage.values[0])
        if kind != "set":
            value = emit.compute(kind, emit.term(stage.target), value)
        emit.store(stage.target, value)


def _is_less(emit: Emitter, a: SSAValue, b: SSAValue) -> SSAValue:
    """In the order in which NaN is greatest."""
    less = emit.compute("lt", a, b)
    if not dtype_of(a).is_float:
        return less
    only_b = emit.compute("and", emit.compute("is_nan", b), emit.compute("eq", a, a))
    return emit.compute("or", less, only_b)


def emit_argsort(frame: Frame, stage: Stage) -> None:
    """A merge sort from the bottom up, between the two halves of the scratch."""
    emit, (value,), ((name, extent),) = frame.emit, stage.values, stage.folded
    keys, places = frame.reserve(value.dtype, 2 * extent + 1), frame.reserve(I64, 2 * extent + 1)
    compute, whole = emit.compute, Span(name, 0, extent)

    def read(buffer: Buffer, index: SSAValue) -> SSAValue:
        return emit.read(buffer.array, compute("add", emit.dim(buffer.base), index), flat=True)

    def write(buffer: Buffer, index: SSAValue, scalar: SSAValue) -> None:
        emit.write(scalar, buffer.array, compute("add", emit.dim(buffer.base), index), flat=True)

    def merge() -> None:
        """The run that begins at `#low` and the next, from the half `#half` into the other."""
        low, width, half = map(dims.symbol, ("#low", "#width", "#half"))
        middle, high = (dims.minimum(low + n * width, extent) for n in (1, 2))
        cursors = emit.cell(INDEX_TYPE), emit.cell(INDEX_TYPE)
        ends = emit.dim(half + middle), emit.dim(half + high)
        emit.set(cursors[0], emit.dim(half + low))
        emit.set(cursors[1], ends[0])
        with emit.count(Span("#next", low, high)):
            left, right = map(emit.get, cursors)
            a, b = read(keys, left), read(keys, right)
            passes = _is_less(
                emit, *((a, b) if stage.node.parameters.get("descending") else (b, a))
            )
            takes_right = compute("and", passes, compute("lt", right, ends[1]))
            takes_right = compute("or", takes_right, compute("ge", left, ends[0]))
            place = emit.dim(extent - half + dims.symbol("#next"))
            write(keys, place, compute("where", takes_right, b, a))
            write(places, place, read(places, compute("where", takes_right, right, left)))
            for cursor, index, moves in zip(
                cursors, (left, right), (compute("not", takes_right), takes_right), strict=True
            ):
                emit.set(cursor, compute("add", index, emit.cast(moves, I64)))

    with emit.nest(frame.kept_spans(stage), None, stage.roots):
        with emit.nest([whole], None, stage.roots):
            write(keys, emit.axes[name], emit.term(value))
            write(places, emit.axes[name], emit.axes[name])
        length = emit.dim(extent)
        last = emit.dim(dims.maximum(extent - 1, 0))
        rounds = compute("sub", emit.constant(64), compute("leading_zeros", last))

        def half_after(round: SSAValue) -> SSAValue:
            return compute("mul", compute("and", round, emit.constant(1)), length)

        with emit.loop(emit.constant(0), rounds, emit.constant(1)) as round:
            width = compute("shl", emit.constant(1), round)
            with emit.define("#width", width), emit.define("#half", half_after(round)):
                with emit.count(Span("#low", 0, extent), 2 * dims.symbol("#width")):
                    merge()
        with emit.count(whole):
            emit.store(
                stage.target, read(places, compute("add", half_after(rounds), emit.axes[name]))
            )
