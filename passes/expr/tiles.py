"""Chooses the matrix unit of a product, and the tile that the unit sums at a time."""

from typing import NamedTuple

from cubelet.core.abi import MAX_SUBCUBE_DIM
from cubelet.core.dtypes import DType
from cubelet.core.target import Target
from cubelet.dialects.expr import NodeOp

SET_BYTES = 1024
"""Lines that lie multiples of this apart crowd into a few sets of a cache."""
_ROWS = 6
"""Six rows of sums take three quarters of the registers, and leave the rest to the factors."""
_DEPTH = 384
"""Summing blocks of the depth apart also keeps rounding errors from piling up."""


class Tile(NamedTuple):
    unit: str
    """What multiplies: `vector` for multiply-adds in vector registers."""
    rows: int
    columns: int
    """The width of a panel of the right operand, and the number of units in a cube."""
    depth: int
    """The most terms that are summed at a time."""


def vector_tile(target: Target, dtype: DType) -> Tile:
    columns = target.vector_registers // 8 * target.vector_bytes // dtype.size
    return Tile("vector", _ROWS, min(columns, MAX_SUBCUBE_DIM), _DEPTH)


def record_tile(node: NodeOp, tile: Tile) -> None:
    node.annotate(unit=tile.unit, tile=tile[1:])


def tile_of(node: NodeOp, target: Target) -> Tile:
    """The tile of a `matmul` node: the recorded one, or else the CPU's widest in registers."""
    if "tile" in node.metadata:
        return Tile(node.metadata.get("unit", "vector"), *node.metadata["tile"])
    return vector_tile(target, node.spec.dtype)
