"""What compiled code knows about an array before it runs."""

from typing import Literal, NamedTuple

from cubelet.core.dtypes import DType

MAX_RANK = 64
"""As in NumPy."""

Space = Literal["input", "output", "shared", "local"]
"""Global and read-only; global and writable; one for each cube; one for each unit."""

Layout = Literal["dense", "rows", "strided"]
"""Contiguous in C order; stride 1 on the last axis only; any strides."""


class ArraySpec(NamedTuple):
    dtype: DType
    shape: tuple[int | None, ...]
    """Extents in items. None stands for an extent that is known only at run time."""
    space: Space
    layout: Layout = "dense"
    item_width: int | None = None
    """Scalars in each item, which lie side by side; None if the items are scalars."""

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_global(self) -> bool:
        return self.space in ("input", "output")
