"""The element types of graphs: those of tensors, and integers of fewer than eight bits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubelet.core import dtypes
from cubelet.core.dtypes import DType


class Element(NamedTuple):
    name: str
    dtype: DType
    """What holds one value while it is computed with, and when it crosses to Python."""
    bits: int

    def __repr__(self) -> str:
        return self.name

    @property
    def is_packed(self) -> bool:
        """Whether several share a byte of memory, the first in its lowest bits."""
        return self.bits < 8

    @property
    def kind(self) -> str:
        return "bitset" if self.name == "bitset" else self.dtype.kind

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @property
    def limits(self) -> tuple[int, int]:
        if not self.is_packed:
            return self.dtype.limits
        least = -(1 << self.bits - 1) if self.kind == "int" else 0
        return least, least + (1 << self.bits) - 1

    def holds(self, number: float) -> bool:
        """Whether a literal is a value of this type. Floats may round."""
        return self.dtype.is_float or (
            self.limits[0] <= number <= self.limits[1] and not number % 1
        )

    def pack(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        """The bytes that hold the last axis of an array in memory."""
        if not self.is_packed:
            return np.ascontiguousarray(values).view(np.uint8)
        per_byte = 8 // self.bits
        packed = np.zeros((*values.shape[:-1], -(-values.shape[-1] // per_byte)), np.uint8)
        for place in range(per_byte):
            fields = values[..., place::per_byte].view(np.uint8) & (1 << self.bits) - 1
            packed[..., : fields.shape[-1]] |= fields << place * self.bits
        return packed

    def unpack(self, data: NDArray[np.uint8], count: int) -> NDArray[Any]:
        """The reverse of `pack`, for a last axis of `count` values."""
        if not self.is_packed:
            return data.view(self.dtype.numpy)
        at_top = data[..., None] << np.arange(8 - self.bits, -1, -self.bits, dtype=np.uint8)
        values = at_top.view(self.dtype.numpy) >> 8 - self.bits
        return values.reshape(*data.shape[:-1], data.shape[-1] * 8 // self.bits)[..., :count]


_PLAIN = {
    dtype: Element("f8" if dtype is dtypes.F8E5M2 else dtype.name, dtype, 8 * dtype.size)
    for dtype in dtypes.DTYPES.values()
}
ELEMENTS = {
    element.name: element
    for element in (
        *_PLAIN.values(),
        Element("bitset", dtypes.U8, 8),
        *(Element(f"i{bits}", dtypes.I8, bits) for bits in (1, 2, 4)),
        *(Element(f"u{bits}", dtypes.U8, bits) for bits in (1, 2, 4)),
    )
}


def element_of(dtype: DType) -> Element:
    return _PLAIN[dtype]


def no_such_element(name: object) -> str:
    return f"there is no dtype {name!r}; choose {', '.join(ELEMENTS)}"
