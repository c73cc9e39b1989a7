"""Chooses the matrix unit of a product, and the tile that the unit sums at a time."""

from typing import NamedTuple

from cubelet.core.abi import MAX_SUBCUBE_DIM
from cubelet.core.dtypes import DType
from cubelet.core.target import Target
from cubelet.core.tiles import FORMS, Form
from cubelet.dialects.expr import NodeOp

SET_BYTES = 1024
"""Lines that lie multiples of this apart crowd into a few sets of a cache."""
_ROWS = 6
"""Six rows of sums take three quarters of the registers, and leave the rest to the factors."""
_DEPTH = 384
"""Summing blocks of the depth apart also keeps rounding errors from piling up."""


class Forms(NamedTuple):
    """How the factors of a product on AMX or VNNI are packed."""

    left: Form
    right: Form
    is_packed: bool
    """Whether the right one is a weight that lies in its form already."""


class Tile(NamedTuple):
    unit: str
    """What multiplies: `vector` for multiply-adds in registers, or `tiles` for AMX or VNNI."""
    rows: int
    columns: int
    """The width of a panel of the right operand, and the number of units in a cube."""
    depth: int
    """The most terms that are summed at a time."""
    forms: Forms | None = None


def vector_tile(target: Target, dtype: DType) -> Tile:
    if target.has_amx:  # As wide as its tiles, so that both kinds of product can share a kernel.
        return Tile(
            "vector", 2 * _ROWS, min(2 * target.vector_bytes // dtype.size, MAX_SUBCUBE_DIM), _DEPTH
        )
    columns = target.vector_registers // 8 * target.vector_bytes // dtype.size
    return Tile("vector", _ROWS, min(columns, MAX_SUBCUBE_DIM), _DEPTH)


def record_tile(node: NodeOp, tile: Tile) -> None:
    node.annotate(unit=tile.unit, tile=tile[1:4])
    if forms := tile.forms:
        node.annotate(left=forms.left.name, right=forms.right.name, packed=forms.is_packed)


def tile_of(node: NodeOp, target: Target) -> Tile:
    """The tile of a `matmul` node: the recorded one, or else the CPU's widest in registers."""
    if "tile" in (plan := node.metadata):
        left, right = (FORMS.get(plan.get(side, "")) for side in ("left", "right"))
        forms = Forms(left, right, plan.get("packed", False)) if left and right else None
        return Tile(plan.get("unit", "vector"), *plan["tile"])._replace(forms=forms)
    return vector_tile(target, node.spec.dtype)
