"""Maps that read along one axis and write along another, in square tiles of units.

The vectorizer turns blocks of such a tile in registers, so that both sides move whole vectors.
"""

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.lowering.expr_to_kernel.frame import Frame
from cubelet.lowering.expr_to_kernel.stages import BATCH, ROW, Stages
from cubelet.passes.expr.estimate import Estimator
from cubelet.passes.expr.terms import strides_of

SIDE = 32


def is_transpose(plan: Stages, estimate: Estimator) -> bool:
    stage = plan.stages[0]
    if len(plan.stages) > 1 or stage.kind != "map" or len(stage.inner) != 1:
        return False
    (name, columns), terms = stage.inner[0], stage.terms
    turns = any(
        strides_of(term, ROW) == [1] and strides_of(term, name)[0] not in (0, 1, None)
        for term in terms
        if term.kind == "load"
    )
    return turns and min(estimate(columns), estimate(plan.height)) >= SIDE // 2


def emit_transpose(frame: Frame, plan: Stages) -> tuple[Dim, Dim, Dim]:
    """Gives the counts of cubes."""
    emit, (stage,) = frame.emit, plan.stages
    name, columns = stage.inner[0]
    column, row = (emit.position("absolute_pos", axis) for axis in (0, 1))
    inside = (
        emit.compute("lt", column, emit.dim(columns)),
        emit.compute("lt", row, emit.dim(plan.height)),
    )
    with (
        emit.define(BATCH, emit.position("cube_pos", 2)),
        emit.define(ROW, row),
        emit.define(name, column),
        emit.when(emit.compute("and", *inside)),
    ):
        frame.store_all(stage.stores)
    return dims.ceil_div(columns, SIDE), dims.ceil_div(plan.height, SIDE), plan.batches or 0
