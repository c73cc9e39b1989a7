"""The tile of a product that a CPU can hold in its registers."""

from typing import NamedTuple

from cubelet.core.dtypes import DType
from cubelet.core.target import Target

SET_BYTES = 1024
"""Lines that lie multiples of this apart crowd into a few sets of a cache."""
_MAX_ROWS = 12
_MAX_COLUMNS = 64


class Tile(NamedTuple):
    rows: int
    columns: int


def tile_for(target: Target, dtype: DType) -> Tile:
    """Two vectors wide, leaving four registers for a row of one factor and a scalar of the other."""
    columns = min(2 * target.vector_bytes // dtype.size, _MAX_COLUMNS)
    return Tile(min((target.vector_registers - 4) // 2, _MAX_ROWS), columns)
