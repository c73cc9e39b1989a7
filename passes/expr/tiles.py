"""Chooses the matrix unit of a product, and the tile that the unit sums at a time."""

from typing import NamedTuple

from cubelet.core.abi import ALIGNMENT, MAX_SUBCUBE_DIM
from cubelet.core.dtypes import DType
from cubelet.core.target import Target
from cubelet.core.tiles import FORMS, Form
from cubelet.dialects.expr import NodeOp

SET_BYTES = 1024
"""Lines that lie multiples of this apart crowd into a few sets of a cache."""
SHORT_SIDE = 128
"""Up to so many columns or terms, one cube does well to take them all."""
_CACHED_OPERAND = 1 << 18
"""The bytes of a right operand that stay in a core's cache beside the rows."""
CHUNK = 64
"""The elements of a row that the sparse unit tests for zeros at a time."""
SPARSE_PANELS = 4
"""The panels that give one row alone sums enough to keep the CPU busy."""
_DEPTH, _WIDE_DEPTH = 512, 256
"""Summing blocks of the depth apart also keeps rounding errors from piling up."""


class Forms(NamedTuple):
    """How the factors of a product on AMX or VNNI are packed."""

    left: Form
    right: Form
    is_packed: bool
    """Whether the right one is a weight that lies in its form already."""


class Tile(NamedTuple):
    unit: str
    """`vector` for multiply-adds, `sparse` for those that skip zeros, `tiles` for AMX or VNNI."""
    rows: int
    columns: int
    """The width of a panel of the right operand, and the number of units in a cube."""
    depth: int
    """The most terms that are summed at a time."""
    forms: Forms | None = None


def vector_tile(target: Target, dtype: DType, vectors: int = 0) -> Tile:
    """By default two vectors wide, or a cache line if that is more and the registers allow."""
    vectors = vectors or min(max(ALIGNMENT // target.vector_bytes, 2), widest(target))
    columns = min(vectors * target.vector_bytes // dtype.size, MAX_SUBCUBE_DIM)
    depth = _DEPTH if columns * dtype.size <= ALIGNMENT else _WIDE_DEPTH
    return Tile("vector", rows_in_registers(target, dtype, columns), columns, depth)


def widest(target: Target) -> int:
    """The vectors in a row of the tile that has the most sums for each load."""
    return target.vector_registers // 8


def sparse_tile(target: Target, dtype: DType) -> Tile | None:
    """Skipping zeros needs as many loads as multiply-adds, and a chunk of panels in the cache."""
    suits = dtype.is_float and target.has_fma and target.vector_bytes == 32
    return vector_tile(target, dtype)._replace(unit="sparse") if suits else None


def is_large(depth: int, columns: int, dtype: DType) -> bool:
    """Whether a right operand outweighs the rows, so that cubes had better share it out.

    One with a short side does not: its product makes or takes far longer rows than it has bytes.
    """
    return depth * columns * dtype.size > _CACHED_OPERAND and min(depth, columns) > SHORT_SIDE


def rows_in_registers(target: Target, dtype: DType, columns: int) -> int:
    """The even number of rows whose sums leave registers enough for the factors."""
    vectors = -(-columns * dtype.size // target.vector_bytes)
    # CPUs put a product of bytes or of 64-bit integers together from several.
    spare = 2 if dtype.is_float or dtype.size in (2, 4) else 6
    rows = (target.vector_registers - vectors - spare) // vectors
    return min(max(rows - rows % 2, 4), 8)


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
