"""How our types and constants are spelt in LLVM IR.

Floats narrower than f32 are integers of their size, since LLVM would call a run-time library that
we do not have for them. A bool is `i1` in a register and `i8` in memory.
"""

import struct
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from cubelet.core.dtypes import BOOL, F32, F64, DType


def vector_of(element: str, width: int | None) -> str:
    """A vector of `width` elements, or with None the element itself."""
    return element if width is None else f"<{width} x {element}>"


@cache
def llvm_type(dtype: DType, width: int | None = None) -> str:
    """The type of a scalar or a vector in a register."""
    return vector_of({F32: "float", F64: "double"}.get(dtype, f"i{dtype.bits}"), width)


def memory_type(dtype: DType, width: int | None = None) -> str:
    return vector_of("i8", width) if dtype is BOOL else llvm_type(dtype, width)


def llvm_constant(values: ArrayLike, dtype: DType, width: int | None = None) -> str:
    """A constant, without its type. One value fills a whole vector."""
    return constant_from_bytes(np.asarray(values, dtype.numpy).tobytes(), dtype, width)


def constant_from_bytes(data: bytes, dtype: DType, width: int | None) -> str:
    size, element = dtype.size, llvm_type(dtype)
    if width is None:
        return _literal(data, dtype)
    if data == data[:size] * (len(data) // size):
        return f"splat ({element} {_literal(data[:size], dtype)})"
    starts = range(0, len(data), size)
    return vector_constant(element, (_literal(data[at : at + size], dtype) for at in starts))


def vector_constant(element: str, literals: Iterable[object]) -> str:
    return f"<{', '.join(f'{element} {literal}' for literal in literals)}>"


def _literal(data: bytes, dtype: DType) -> str:
    if dtype is BOOL:
        return "true" if data[0] else "false"
    if dtype is F32:
        data = _widen(data)
    if dtype is F32 or dtype is F64:
        return f"0x{int.from_bytes(data, 'little'):016X}"
    return str(int.from_bytes(data, "little", signed=True))


def _widen(single: bytes) -> bytes:
    """LLVM writes a float as the bits of a double. A conversion would quieten a signalling NaN."""
    bits = int.from_bytes(single, "little")
    if bits >> 23 & 0xFF != 0xFF:
        return struct.pack("<d", *struct.unpack("<f", single))
    return struct.pack("<Q", bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29)


def quoted(text: str | bytes) -> str:
    """Any text as an LLVM string, which may also serve as a name."""
    data = text.encode(errors="backslashreplace") if isinstance(text, str) else text
    return '"' + "".join(map(_ESCAPES.__getitem__, data)) + '"'


_ESCAPES = [
    chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in range(256)
]
