"""Cuts a group's rows, and the columns of its product, into the shares of cubes."""

from typing import NamedTuple

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.target import Target
from cubelet.lowering.expr_to_kernel.lanes import work_of
from cubelet.lowering.expr_to_kernel.products.shares import share_product
from cubelet.lowering.expr_to_kernel.reductions import streams_columns
from cubelet.lowering.expr_to_kernel.stages import ROW, Stage, Stages
from cubelet.passes.expr.estimate import CUBE_COST, Estimator, step_cost
from cubelet.passes.expr.grouping import MIN_CUBES
from cubelet.passes.expr.nests import ACCESS_COST

_STEP_POINTS = 2048
"""The points of a stage in one step, so that what it reads is still near for the next stage."""
_COLUMN_TILE = 256


class Tiling(NamedTuple):
    batches: Dim
    """For each cube."""
    rows: Dim
    """Of each batch, for each cube."""
    step: Dim
    """The rows that go through all stages together."""
    panels: Dim | None = None
    """Of a product's columns, for each cube, if it does not take all."""


def _bound(extent: Dim) -> Dim:
    """An extent that depends on the row is the lesser of a fixed one and what is left."""
    total: Dim = 0
    for monomial, term in dims.terms_of(extent):
        for atom in monomial:
            fixed = [n for n in atom.arguments if "#" not in str(n)]
            term *= fixed[0] if "#" in atom.text else dims.of_atom(atom)
        total += term
    return total


def _row_cost(stage: Stage) -> Dim:
    accesses = 1 + len(stage.stores) + sum(term.kind == "load" for term in stage.terms)
    each = work_of(stage) + ACCESS_COST * accesses
    if stage.kind == "matmul":
        return stage.points * step_cost("matmul") + stage.inner[0].extent * each
    return _bound(stage.points) * (each + step_cost(stage.kind)) * (1 if stage.vector else 8)


def _share(total: Dim, part: Dim, multiple: int = 1) -> Dim:
    """How many of `part` make up `total`, rounded up to a positive multiple."""
    return (dims.floor_div(total - 1, dims.maximum(part, 1) * multiple) + 1) * multiple


def lanes_share_rows(plan: Stages) -> bool:
    """Whether a step should have whole vectors of rows. A product decides its own."""
    has_product = any(stage.kind == "matmul" for stage in plan.stages)
    return not has_product and any(stage.vector == ROW for stage in plan.stages)


def choose_tiling(plan: Stages, lanes: int, target: Target, estimate: Estimator) -> Tiling:
    stages, height = plan.stages, plan.height
    cost = sum(map(_row_cost, stages), 0)
    if any(stage.kind == "matmul" for stage in stages):
        rows, panels = share_product(plan, target)
        batches = _share(CUBE_COST, cost * height) if plan.batches != 1 else 1
        return Tiling(batches, rows, rows, panels)
    multiple = lanes if lanes_share_rows(plan) else 1
    has_column_tiles = any(
        stage.vector == ROW and streams_columns(stage, height, lanes, estimate) for stage in stages
    )
    if has_column_tiles:
        # Long pieces of rows suit the prefetchers, as far as there are cubes enough without them.
        tiles = estimate(height * (plan.batches or 1)) // (MIN_CUBES * _COLUMN_TILE)
        multiple = _COLUMN_TILE * min(max(tiles, 1), 16)
    rows = _share(CUBE_COST, cost, multiple)
    batches = _share(CUBE_COST, cost * height) if plan.batches != 1 else 1
    if isinstance(height, int) and isinstance(rows, int) and height:
        # Equal shares leave no small one at the end.
        rows = dims.minimum(_share(height, max(round(height / rows), 1), multiple), height)
    if len(stages) == 1 or has_column_tiles:
        return Tiling(batches, rows, rows)
    points = sum((stage.points for stage in stages), 0)
    step = _share(_STEP_POINTS * len(stages), points, multiple)
    if dims.at_most(rows, step):
        return Tiling(batches, rows, rows)
    return Tiling(batches, rows, dims.minimum(step, dims.maximum(height, 1)))
