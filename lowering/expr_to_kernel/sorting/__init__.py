"""Sorts: a network for short rows, with a row in each lane, and a radix sort for long ones."""

from cubelet.lowering.expr_to_kernel.frame import Frame
from cubelet.lowering.expr_to_kernel.sorting.network import LONGEST, Network
from cubelet.lowering.expr_to_kernel.sorting.radix import PositionRadix, Radix
from cubelet.lowering.expr_to_kernel.stages import Stage

_SHORT = 128
"""The network takes longer rows only if there are enough to fill half its lanes."""


def emit_sort(frame: Frame, stage: Stage) -> None:
    emit, length = frame.emit, frame.emit.dim(stage.folded[0].extent)
    rows = emit.dim(dict(stage.inner).get(stage.vector or "", frame.height))
    fills_lanes = emit.compute("ge", rows, emit.constant(emit.lanes // 2))
    limit = emit.compute("where", fills_lanes, emit.constant(LONGEST), emit.constant(_SHORT))
    radix = (PositionRadix if stage.node.operation == "argsort" else Radix)(frame, stage)
    emit.either(emit.compute("le", length, limit), Network(frame, stage).run, radix.run)
