"""Stages whose steps along an axis must come one after another: scans and scatters."""

from cubelet.dialects.types import ir_type
from cubelet.lowering.expr_to_kernel.frame import Frame, spans_of
from cubelet.lowering.expr_to_kernel.stages import Stage


def emit_scan(frame: Frame, stage: Stage) -> None:
    emit, (value,), kind = frame.emit, stage.values, stage.node.parameters["kind"]
    start = value.dtype.neutral(kind)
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
