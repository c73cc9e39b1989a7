"""Chooses how many units a cube has, and which axis of each stage they share out."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from cubelet.core import dims
from cubelet.core.abi import MAX_SUBCUBE_DIM
from cubelet.core.dims import Dim
from cubelet.core.dtypes import I32
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.core.target import Target
from cubelet.lowering.expr_to_kernel.stages import ROW, Stage, Stages
from cubelet.passes.expr.estimate import Estimator
from cubelet.passes.expr.positions import Axis, extents_of
from cubelet.passes.expr.terms import Term, strides_of
from cubelet.passes.expr.tiles import tile_of
from cubelet.passes.variable.merge_accesses import MAX_WIDTH

_SHUFFLED = 4
"""Up to this stride, a load is whole vectors and shuffles."""
_STREAMS = 8
"""The rows that lanes can walk along side by side, before they crowd the first-level cache."""
_MAX_UNROLLED_TERMS = 400


def _cost_of(term: Term) -> int:
    return SCALAR_OPS[term.data].cost if term.kind == "compute" else 0


def work_of(stage: Stage) -> int:
    """The arithmetic at one point."""
    return (stage.kind != "map") + sum(map(_cost_of, stage.terms))


def is_given(stride: Dim | None) -> bool:
    """Whether only the caller knows a stride."""
    return stride is not None and any(name[0] == "$" for name in dims.symbols_of(stride))


def _neighbourhood(access: Term) -> tuple[object, Dim]:
    """Equal for accesses that lie a constant distance apart."""
    place = access.places[0]
    return access.data, place - dict(dims.terms_of(place)).get((), 0)


class _Choice(NamedTuple):
    cost: float
    """Of a row."""
    stage: Stage
    vector: str | None


class _Model:
    """Costs in instructions, for vectors of `width` elements."""

    def __init__(self, height: Dim, width: int, estimate: Estimator) -> None:
        self.height, self.width, self.estimate = height, width, estimate

    def moves(self, accesses: Sequence[Term], axis: str, are_stores: bool) -> float:
        """The cost of one vector of each."""
        neighbours, total = Counter(map(_neighbourhood, accesses)), 0.0
        for access in accesses:
            stride = strides_of(access, axis)[0]
            step = abs(stride) if isinstance(stride, int) else None
            if step in (0, 1):
                total += 0.25 if step == 0 else 1 if stride == 1 else 2
            elif step and step <= min(neighbours[_neighbourhood(access)], MAX_WIDTH):
                total += 1 + step  # Together they fill whole vectors.
            elif step and step <= _SHUFFLED and not are_stores:
                total += 1 + 1.5 * step
            else:
                # Of the strides that only the caller knows, the last is likely to be the least.
                order = str(stride).rpartition(".")[2] if is_given(stride) else ""
                total += self.width * (2 if are_stores else 1.25) - (
                    int(order) / 4 if order.isdigit() else 0
                )
        return total

    def point(self, stage: Stage, axis: Axis | None, lanes: int) -> float:
        """The cost of one point."""
        loads = [term for term in stage.terms if term.kind == "load"]
        stores = [store.target for store in stage.stores]
        stores += [stage.target] * (stage.kind in ("scan", "scatter"))
        if axis is None:
            return work_of(stage) + len(loads) + len(stores) + 1
        moves = self.moves(loads, axis.name, False) + self.moves(stores, axis.name, True)
        shared = sum(_cost_of(term) for term in stage.terms if axis.name not in term.symbols)
        extent, vectors = max(self.estimate(axis.extent), 1), lanes // self.width
        is_across = axis in stage.folded
        is_innermost = is_across or not stage.folded
        each, overhead = work_of(stage) - shared + moves, 3 if is_innermost else 3 + shared
        if stage.folded:
            overhead = max(overhead, 8 - each * vectors)  # Each step waits for the one before.
        if stage.kind == "scan" and moves > self.width and lanes > _STREAMS:
            each *= 2
        step, (whole, rest) = each * vectors + overhead, divmod(extent, lanes)
        sweep = whole * step + 4 + shared * is_innermost
        if rest and isinstance(axis.extent, int) and (is_across or not whole):
            # The mask is constant, so idle vectors vanish, but one vector may take several moves.
            pieces = (rest % self.width).bit_count()
            sweep += each * -(-rest // self.width) + overhead + 2 * moves * max(pieces - 1, 0)
        elif rest:
            sweep += step + (4 * moves * vectors if is_across or not whole else 0)
        if is_across:
            others = (other for other in stage.folded if other != axis)
            across = (10 + vectors) * (3 if stage.kind == "arg_reduce" else 1)
            sweep += across / max(self.estimate(dims.product(extents_of(list(others)))), 1)
        return sweep / extent

    def best(self, forms: Sequence[Stage], lanes: int) -> _Choice:
        choices: list[_Choice] = []
        for stage in forms:
            axes = [Axis(ROW, self.height), *stage.inner]
            axes += stage.folded if stage.kind in ("reduce", "arg_reduce") else []
            points = max(self.estimate(stage.points), 1)
            choices += (
                _Choice(self.point(stage, axis, lanes) * points, stage, axis and axis.name)
                for axis in (*(axes[::-1] if lanes > 1 else ()), None)
            )
        return min(choices, key=lambda choice: choice.cost)


def _forms_of(stage: Stage, plan: Stages) -> list[Stage]:
    """A map may also have its last axis unrolled, if that is short."""
    extent = stage.inner[-1].extent if stage.kind == "map" and stage.inner else 0
    if isinstance(extent, int) and 1 < extent <= MAX_WIDTH:
        fits = extent * len(stage.terms) <= _MAX_UNROLLED_TERMS
        return [stage, plan.unrolled(stage)] if fits else [stage]
    return [stage]


def _element_size(stages: Sequence[Stage]) -> int:
    terms = [term for stage in stages for term in stage.terms if term.kind in ("load", "compute")]
    floats = [max(term.dtype.size, 4) for term in terms if term.dtype.is_float]
    return max(floats or [term.dtype.size for term in terms], default=4)


def choose_lanes(plan: Stages, target: Target, estimate: Estimator) -> int:
    """Gives the number of units. Each stage gets its `vector`, and perhaps an unrolled form."""
    stages = plan.stages
    if stages[0].kind == "sort":
        axes = [Axis(ROW, plan.height), *stages[0].inner]
        stages[0].vector = max(axes, key=lambda axis: estimate(axis.extent)).name
        return target.vector_bytes // I32.size
    width = min(target.vector_bytes // _element_size(stages), MAX_SUBCUBE_DIM)
    forms = {i: _forms_of(s, plan) for i, s in enumerate(stages) if s.kind != "matmul"}
    widths = [tile_of(s.node, target).columns for s in stages if s.kind == "matmul"]
    options = widths[:1] or [1, *(width * n for n in (4, 2, 1) if width * n <= MAX_SUBCUBE_DIM)]
    model = _Model(plan.height, min(width, max(options)), estimate)
    choices = {n: {i: model.best(each, n) for i, each in forms.items()} for n in options}
    lanes = min(options, key=lambda n: sum(choice.cost for choice in choices[n].values()))
    for place, (_, stage, vector) in choices[lanes].items():
        stages[place], stage.vector = stage, vector
    return lanes
