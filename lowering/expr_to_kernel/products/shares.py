"""Cuts the rows and the columns of a group with products into the shares of cubes.

They follow from the extents and the sizes of the caches, never from the number of threads.
"""

from cubelet.core import dims
from cubelet.core.caches import second_level_bytes
from cubelet.core.dims import Dim
from cubelet.core.target import Target
from cubelet.lowering.expr_to_kernel.stages import Stages
from cubelet.passes.expr.estimate import CUBE_COST
from cubelet.passes.expr.grouping import MIN_CUBES, PRODUCT_ROWS
from cubelet.passes.expr.tile_costs import PACKED_PANELS
from cubelet.passes.expr.tiles import SPARSE_PANELS, tile_of

_MAX_ROWS = 256
_MAX_PANELS = 16
"""Of a cube that keeps totals for each."""
_CUBES = 32
"""Columns are shared out until there are this many cubes, so that threads end together."""
_PANELS_TO_REUSE = 4
"""The fewest panels for which a cube should prepare or fetch its rows."""


def _share(total: Dim, part: Dim, multiple: int = 1) -> Dim:
    """How many of `part` make up `total`, rounded up to a positive multiple."""
    return (dims.floor_div(total - 1, dims.maximum(part, 1) * multiple) + 1) * multiple


def _can_share_columns(plan: Stages) -> bool:
    """Whether there is only one product, and before it only what each cube may repeat."""
    *prologue, last = plan.stages
    stores = (store for stage in prologue for store in stage.stores)
    is_private = all(store.target.data.owner in plan.scratch for store in stores)
    return last.kind == "matmul" and is_private and all(stage.kind == "map" for stage in prologue)


def share_product(plan: Stages, target: Target) -> tuple[Dim, Dim | None]:
    """The rows of a cube, and its panels of the last product's columns if it does not take all."""
    height, batches = dims.maximum(plan.height, 1), plan.batches or 1
    last = next(stage for stage in reversed(plan.stages) if stage.kind == "matmul")
    tile, depth = tile_of(last.node, target), last.folded[0].extent
    kept = [dims.exact_div(node.memory, plan.rows) or 0 for node in plan.scratch]
    block_bytes = dims.minimum(depth, tile.depth) * last.node.spec.dtype.size
    row_bytes = dims.maximum(dims.maximum(sum(dict.fromkeys(kept), 0), block_bytes), 1)
    most = dims.floor_div(second_level_bytes(target) * 6 // 16, row_bytes)
    blocks = _share(height, dims.minimum(dims.maximum(most, PRODUCT_ROWS + tile.rows), _MAX_ROWS))
    together = SPARSE_PANELS if tile.unit == "sparse" else 1
    count = dims.maximum(dims.ceil_div(last.inner[0].extent, tile.columns), 1)
    shares_columns = _can_share_columns(plan)
    # Rows make up for the cubes that batches and columns do not give.
    others = batches * (_share(count, _PANELS_TO_REUSE) if shares_columns else 1)
    fewest = max(PRODUCT_ROWS, 4 * tile.rows)
    wanted = dims.minimum(_share(MIN_CUBES, others), dims.floor_div(height, fewest))
    blocks = dims.maximum(blocks, wanted)
    rows = _share(height, blocks, tile.rows)
    if not shares_columns:
        return rows, None
    is_one_block = dims.at_most(depth, tile.depth)
    least = _share(CUBE_COST, rows * depth * tile.columns)
    if tile.forms:  # Packing a cube's rows takes as long as multiplying them by a panel.
        least = dims.minimum(_share(count, _share(MIN_CUBES, blocks * batches)), PACKED_PANELS)
        least = dims.maximum(least, _PANELS_TO_REUSE - 1)
    elif len(plan.stages) > 1 or not is_one_block:
        least = dims.maximum(least, _PANELS_TO_REUSE)
    cubes = MIN_CUBES if together > 1 else _CUBES
    panels = dims.maximum(_share(count, _share(cubes, blocks * batches)), least)
    panels = panels if is_one_block else dims.minimum(panels, _MAX_PANELS)
    return rows, _share(count, _share(count, panels), together)
