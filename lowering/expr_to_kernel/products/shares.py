"""Cuts the rows and the columns of a group with products into the shares of cubes."""

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.target import Target
from cubelet.lowering.expr_to_kernel.stages import Stages
from cubelet.passes.expr.estimate import CUBE_COST, Estimator, step_cost
from cubelet.passes.expr.grouping import PRODUCT_ROWS
from cubelet.passes.expr.tiles import tile_of

_PRODUCT_BYTES = 3 << 16
"""What the rows of a product may take of the second-level cache."""
_MAX_PRODUCT_ROWS = 256
_MAX_PANELS = 16
_PRODUCT_CUBES = 16
"""Columns are shared out until there are this many cubes."""


def _share(total: Dim, part: Dim, multiple: int = 1) -> Dim:
    """How many of `part` make up `total`, rounded up to a positive multiple."""
    return (dims.floor_div(total - 1, dims.maximum(part, 1) * multiple) + 1) * multiple


def share_product(plan: Stages, target: Target, estimate: Estimator) -> tuple[Dim, Dim | None]:
    """The rows of a cube, and its panels of the last product's columns if it does not take all."""
    stages, height = plan.stages, dims.maximum(plan.height, 1)
    last = next(stage for stage in reversed(stages) if stage.kind == "matmul")
    dtype, tile = last.node.spec.dtype, tile_of(last.node, target)
    kept = [dims.exact_div(node.memory, plan.rows) or 0 for node in plan.scratch]
    depth = last.folded[0].extent
    row_bytes = dims.maximum(
        sum(dict.fromkeys(kept), 0), dims.minimum(depth, tile.depth) * dtype.size
    )
    most = dims.floor_div(_PRODUCT_BYTES, dims.maximum(row_bytes, 1))
    most = dims.minimum(dims.maximum(most, PRODUCT_ROWS + tile.rows), _MAX_PRODUCT_ROWS)
    blocks = _share(height, most)
    rows = _share(height, blocks, tile.rows)
    prologue = stages[:-1]
    is_private = all(
        store.target.data.owner in plan.scratch for s in prologue for store in s.stores
    )
    if last is not stages[-1] or not is_private or any(s.kind != "map" for s in prologue):
        return rows, None
    # Each share of the columns repeats the prologue, so it should be worth that.
    least = _share(CUBE_COST, rows * depth * tile.columns * step_cost("matmul"))
    least = dims.maximum(least, 4 if prologue else 1)
    count = dims.maximum(dims.ceil_div(last.inner[0].extent, tile.columns), 1)
    panels = dims.maximum(
        _share(count, _share(_PRODUCT_CUBES, blocks * (plan.batches or 1))), least
    )
    panels = panels if dims.at_most(depth, tile.depth) else dims.minimum(panels, _MAX_PANELS)
    return rows, _share(count, _share(count, panels))
