"""Cuts the rows and the columns of a group with products into the shares of cubes.

They follow from the extents and the sizes of the caches, never from the number of threads.
"""

from cubelet.core import dims
from cubelet.core.caches import second_level_bytes
from cubelet.core.dims import Dim
from cubelet.core.target import Target
from cubelet.lowering.expr_to_kernel.products.panels import packs_in_cube
from cubelet.lowering.expr_to_kernel.stages import Stages
from cubelet.passes.expr.estimate import CUBE_COST
from cubelet.passes.expr.grouping import MIN_CUBES, PRODUCT_ROWS
from cubelet.passes.expr.tile_costs import PACKED_PANELS
from cubelet.passes.expr.tiles import SPARSE_PANELS, tile_of

_MAX_ROWS = 256
_TALL_ROWS = 512
"""Of a cube that packs its panels itself, and reads each row only once for all of them."""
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
    count = dims.maximum(dims.ceil_div(last.inner[0].extent, tile.columns), 1)
    # What a cube comes back to takes half of the cache, or less beside several right operands.
    room = second_level_bytes(target) * (3 if plan.scratch else 4) // 8
    block_bytes = dims.maximum(dims.minimum(depth, tile.depth), 1) * last.node.spec.dtype.size
    kept = [dims.exact_div(node.memory, plan.rows) or 0 for node in plan.scratch]
    most = dims.floor_div(room, dims.maximum(sum(dict.fromkeys(kept), 0), block_bytes))
    most = dims.minimum(dims.maximum(most, PRODUCT_ROWS + tile.rows), _MAX_ROWS)

    def rows_for(most: Dim, other_cubes: Dim) -> Dim:
        """Rows make up for the cubes that batches and columns do not give."""
        fewest = max(PRODUCT_ROWS, 4 * tile.rows)
        wanted = dims.minimum(_share(MIN_CUBES, other_cubes), dims.floor_div(height, fewest))
        return _share(height, dims.maximum(_share(height, most), wanted), tile.rows)

    if not _can_share_columns(plan):
        return rows_for(most, batches), None
    if packs_in_cube(last, tile):
        wanted = dims.maximum(_share(count, _share(MIN_CUBES, batches)), _PANELS_TO_REUSE)
        fitting = max(room // (tile.depth * tile.columns * last.node.spec.dtype.size), 2)
        shares = _share(count, dims.minimum(wanted, min(fitting, _MAX_PANELS)))
        return rows_for(most if kept else _TALL_ROWS, batches * shares), _share(count, shares)
    rows = rows_for(most, batches * _share(count, _PANELS_TO_REUSE))
    is_one_block, is_sparse = dims.at_most(depth, tile.depth), tile.unit == "sparse"
    least, others = _share(CUBE_COST, rows * depth * tile.columns), _share(height, rows) * batches
    if tile.forms:  # Packing a cube's rows takes as long as multiplying them by a panel.
        least = dims.minimum(_share(count, _share(MIN_CUBES, others)), PACKED_PANELS)
        least = dims.maximum(least, _PANELS_TO_REUSE - 1)
    elif kept or not is_one_block:
        least = dims.maximum(least, _PANELS_TO_REUSE)
    shares = _share(MIN_CUBES if is_sparse else _CUBES, others)
    panels = dims.maximum(_share(count, shares), least)
    panels = panels if is_one_block else dims.minimum(panels, _MAX_PANELS)
    return rows, _share(count, _share(count, panels), SPARSE_PANELS if is_sparse else 1)
