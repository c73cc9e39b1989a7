"""OpenInfer's `.oinf` files, version 1: sizes, metadata and tensors."""

import math
import struct
from typing import Any

from cubelet.dialects.graph import ELEMENTS
from cubelet.dialects.graph.variables import MAX_RANK
from cubelet.frontends.graph.files import (
    Archive,
    Bytes,
    Declared,
    FormatError,
    Packed,
    Unreadable,
    as_tensor,
    part_of,
    require,
)

MAGIC = b"OINF\0"
_HEADER_BYTES = 72
_HAS_DATA = 1
_TYPES = (
    *("i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "f32", "f64", "bool"),
    *("bitset", "string", "array", "bf16", "f8", "i4", "i2", "i1", "u4", "u2", "u1", "t2", "t1"),
)


class _Cursor:
    """Reads one table or value, and never past its end."""

    def __init__(self, data: Bytes, what: str) -> None:
        self.data, self.what, self.place = data, what, 0

    def take(self, size: int) -> Bytes:
        require(self.place + size <= len(self.data), f"{self.what} is cut short")
        self.place += size
        return self.data[self.place - size : self.place]

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")).data)

    def string(self) -> str:
        (length,) = self.numbers("I")
        text = self.take(length).tobytes()
        self.place += -(4 + length) % 8
        try:
            return text.decode()
        except UnicodeDecodeError:
            raise FormatError(f"{self.what} has a name that is not text") from None

    def new_name(self, taken: dict[str, Any]) -> str:
        name = self.string()
        require(name not in taken, f"it has '{name}' twice")
        return name

    def shape(self, rank: int, name: str) -> tuple[int, ...]:
        require(rank <= MAX_RANK, f"'{name}' has {rank} axes")
        return self.numbers(f"{rank}Q")


def _type_name(tag: int, name: str) -> str:
    require(1 <= tag <= len(_TYPES), f"'{name}' has the unknown type {tag}")
    return _TYPES[tag - 1]


def _tensor(name: str, kind: str, shape: tuple[int, ...], data: Bytes, *, padded: bool) -> Any:
    if (element := ELEMENTS.get(kind)) is None:
        return Unreadable(kind)
    size = -(-math.prod(shape) * element.bits // 8)
    data = data[:size] if padded and len(data) - size < 8 else data
    if not element.is_packed:
        return as_tensor(data, element.dtype.numpy, shape, name)
    return Packed(element, shape, as_tensor(data, data.dtype, (size,), name))


def _metadata(name: str, kind: str, data: Bytes) -> Any:
    value = _Cursor(data, f"'{name}'")
    if kind == "string":
        return value.string()
    if kind == "array":
        tag, rank = value.numbers("II")
        shape = value.shape(rank, name)
        return _tensor(name, _type_name(tag, name), shape, data[value.place :], padded=True)
    if kind == "bitset":
        bits, size = value.numbers("II")
        require(size == -(-bits // 8), f"'{name}' cannot have {bits} bits in {size} bytes")
        return value.take(size).reshape(() if size == 1 else size)
    return _tensor(name, kind, (), data, padded=True)


def read_oinf(data: Bytes) -> Archive:
    header = _Cursor(part_of(data, 0, _HEADER_BYTES, "the header"), "the header")
    require(header.take(len(MAGIC)).tobytes() == MAGIC, "it is not in the .oinf format")
    version, _, *counts, _ = header.numbers("6I")
    require(version == 1, f"it has version {version} of the format, but only 1 can be read")
    *starts, size = header.numbers("5Q")
    require(size == len(data), f"it has {len(data)} bytes, but its header says {size}")
    bounds = [_HEADER_BYTES, *starts, size]
    is_ordered = bounds == sorted(bounds) and not any(start % 8 for start in starts)
    require(is_ordered, "its tables are out of order, or not aligned")
    size_table, metadata_table, tensor_table = (
        _Cursor(data[start:end], f"the table of {what}")
        for what, start, end in zip(
            ("sizes", "metadata", "tensors"), starts, starts[1:], strict=False
        )
    )

    def payload(name: str, length: int, start: int) -> Bytes:
        require(start >= starts[-1] or not length, f"the data of '{name}' lies in the tables")
        return part_of(data, start, length, f"'{name}'")

    sizes: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    tensors: dict[str, Any] = {}
    for _ in range(counts[0]):
        name = size_table.new_name(sizes)
        (sizes[name],) = size_table.numbers("Q")
    for _ in range(counts[1]):
        name = metadata_table.new_name(metadata)
        tag, _, length, start = metadata_table.numbers("IIQQ")
        metadata[name] = _metadata(name, _type_name(tag, name), payload(name, length, start))
    for _ in range(counts[2]):
        name = tensor_table.new_name(tensors)
        tag, rank, flags = tensor_table.numbers("III")
        kind, shape = _type_name(tag, name), tensor_table.shape(rank, name)
        length, start = tensor_table.numbers("QQ")
        if flags & _HAS_DATA:
            tensors[name] = _tensor(name, kind, shape, payload(name, length, start), padded=False)
        else:
            require(not length, f"'{name}' has no data, yet {length} bytes")
            tensors[name] = Declared(kind, shape)
    texts = {name: value for name, value in metadata.items() if isinstance(value, str)}
    return Archive({k: v for k, v in metadata.items() if k not in texts} | tensors, sizes, texts)
