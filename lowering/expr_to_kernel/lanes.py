"""Chooses how many units a cube has, and which axis of each stage they share out."""

from collections.abc import Sequence

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.core.target import Target
from cubelet.dialects.entry import MAX_SUBCUBE_DIM
from cubelet.lowering.expr_to_kernel.stages import ROW, Stage
from cubelet.passes.expr.estimate import Estimator
from cubelet.passes.expr.positions import Axis
from cubelet.passes.expr.terms import Term, strides_of
from cubelet.passes.expr.tiles import tile_of

_HEAVY = 30
"""A body with more instructions has no registers to spare for four vectors at once."""


def work_of(stage: Stage) -> int:
    """The arithmetic at one point."""
    own = stage.kind != "map"
    return own + sum(SCALAR_OPS[term.data].cost for term in stage.terms if term.kind == "compute")


class _Model:
    """Costs in instructions, for vectors of `width` elements."""

    def __init__(self, height: Dim, width: int, estimate: Estimator) -> None:
        self.height, self.width, self.estimate = height, width, estimate

    def access(self, term: Term, axis: str, is_store: bool) -> float:
        stride = strides_of(term, axis)[0]
        if stride in (0, 1):
            return 1 if stride else 0.25
        if isinstance(stride, int) and abs(stride) <= 4:
            return (1 + abs(stride)) * (1 + is_store)
        # A stride that only the caller knows may well be 1.
        is_given = stride is not None and any(name[0] == "$" for name in dims.symbols_of(stride))
        return self.width * (2 if is_store else 1.25) - is_given * str(stride).count(".")

    def point(self, stage: Stage, axis: Axis | None, lanes: int) -> float:
        """The cost of one point."""
        loads = [term for term in stage.terms if term.kind == "load"]
        stores = [store.target for store in stage.stores]
        stores += [stage.target] * (stage.kind in ("scan", "scatter"))
        if axis is None:
            return work_of(stage) + len(loads) + len(stores) + 1
        moves = sum(self.access(term, axis.name, False) for term in loads)
        moves += sum(self.access(term, axis.name, True) for term in stores)
        extent, vectors = max(self.estimate(axis.extent), 1), lanes / self.width
        step = (work_of(stage) + moves) * vectors + 3
        if work_of(stage) >= _HEAVY and vectors > 2:
            step *= 1.1
        sweep = -(-extent // lanes) * step + 4 + bool(extent % lanes) * 4 * moves * vectors
        if axis in stage.folded:
            others = (self.estimate(other.extent) for other in stage.folded if other != axis)
            across = (10 + vectors) * (3 if stage.kind == "arg_reduce" else 1)
            sweep += across / max(self.estimate(dims.product(others)), 1)
        return sweep / extent

    def best(self, stage: Stage, lanes: int) -> tuple[float, str | None]:
        """The least cost of a row, and the vector axis that gives it."""
        axes = [Axis(ROW, self.height), *stage.inner]
        axes += stage.folded if stage.kind in ("reduce", "arg_reduce") else []
        choices = [] if stage.kind == "argsort" or lanes == 1 else axes[::-1]
        best = min((*choices, None), key=lambda axis: self.point(stage, axis, lanes))
        points = max(self.estimate(stage.points), 1)
        return self.point(stage, best, lanes) * points, best.name if best else None


def _element_size(stages: Sequence[Stage]) -> int:
    terms = [term for stage in stages for term in stage.terms if term.kind in ("load", "compute")]
    floats = [max(term.dtype.size, 4) for term in terms if term.dtype.is_float]
    return max(floats or [term.dtype.size for term in terms], default=4)


def choose_lanes(stages: Sequence[Stage], height: Dim, target: Target, estimate: Estimator) -> int:
    """Sets the `vector` of each stage, and gives the number of units."""
    width = min(target.vector_bytes // _element_size(stages), MAX_SUBCUBE_DIM)
    model, loops = _Model(height, width, estimate), [s for s in stages if s.kind != "matmul"]
    widths = [tile_of(s.node, target).columns for s in stages if s.kind == "matmul"]
    choices = widths[:1] or [1, *(width * n for n in (4, 2, 1) if width * n <= MAX_SUBCUBE_DIM)]
    lanes = min(choices, key=lambda lanes: sum(model.best(stage, lanes)[0] for stage in loops))
    for stage in loops:
        stage.vector = model.best(stage, lanes)[1]
    return lanes
