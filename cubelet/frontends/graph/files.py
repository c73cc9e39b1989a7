"""Files of tensors, mapped into memory: safetensors and `.npz`."""

import json
import math
import os
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubelet.core import dtypes, mapping
from cubelet.core.errors import Error
from cubelet.core.files import replacing
from cubelet.dialects.graph import Element

Bytes = NDArray[np.uint8]

_MAX_HEADER_BYTES = 100_000_000
_SAFETENSORS_DTYPES = {
    {"f8e4m3": "F8_E4M3", "f8e5m2": "F8_E5M2"}.get(name, name.upper()): dtype
    for name, dtype in dtypes.DTYPES.items()
}


class FormatError(Exception):
    """What is wrong with a file's contents. Whoever knows its name makes an `Error` of it."""


class Packed(NamedTuple):
    """A tensor of packed integers, as its bytes."""

    element: Element
    shape: tuple[int, ...]
    data: Bytes


class Declared(NamedTuple):
    """A tensor that has a type but no data."""

    type: str
    shape: tuple[int, ...]


class Unreadable(NamedTuple):
    """An entry of a type that graphs lack. It does no harm until it is used."""

    type: str


class Archive(NamedTuple):
    tensors: Mapping[str, Any]
    sizes: Mapping[str, int] = {}
    texts: Mapping[str, str] = {}


def require(condition: object, problem: str) -> None:
    if not condition:
        raise FormatError(problem)


def map_file(path: str | os.PathLike[str]) -> Bytes:
    try:
        data = mapping.map_file(path, least_mapped=1)
    except OSError as error:
        raise Error(f"cannot read {os.fspath(path)}: {error.strerror}") from None
    return np.frombuffer(data, np.uint8)


def part_of(data: Bytes, start: int, size: int, what: str) -> Bytes:
    end = f"it ends at byte {len(data)}, but {what} goes on to byte {start + size}"
    require(start + size <= len(data), end)
    return data[start : start + size]


def as_tensor(data: Bytes, dtype: np.dtype[Any], shape: tuple[int, ...], name: str) -> NDArray[Any]:
    size = math.prod(shape) * dtype.itemsize
    require(len(data) == size, f"'{name}' has {len(data)} bytes, but its type needs {size}")
    try:
        return data.view(dtype).reshape(shape)
    except ValueError:
        raise FormatError(f"'{name}' has an impossible shape") from None


def _is_counts(values: object) -> bool:
    return isinstance(values, list) and all(type(n) is int and n >= 0 for n in values)


def read_safetensors(data: Bytes) -> Archive:
    (size,) = struct.unpack("<Q", part_of(data, 0, 8, "the header").data)
    require(size <= _MAX_HEADER_BYTES, "it is not in the safetensors format")
    try:
        header = json.loads(part_of(data, 8, size, "the header").tobytes())
    except (ValueError, RecursionError):
        raise FormatError("its header is not JSON") from None
    require(isinstance(header, dict), "its header lists no tensors")
    texts = header.pop("__metadata__", None) or {}
    is_text = isinstance(texts, dict) and all(isinstance(text, str) for text in texts.values())
    require(is_text, "its metadata is not text")
    tensors: dict[str, Any] = {}
    spans = [(0, 0)]
    for name, entry in header.items():
        require(isinstance(entry, dict), f"'{name}' is not described")
        kind, shape, span = str(entry.get("dtype")), entry.get("shape"), entry.get("data_offsets")
        is_valid = _is_counts(shape) and _is_counts(span) and len(span) == 2 and span[0] <= span[1]
        require(is_valid, f"'{name}' has no valid shape and offsets")
        part = part_of(data, 8 + size + span[0], span[1] - span[0], f"'{name}'")
        dtype = _SAFETENSORS_DTYPES.get(kind)
        tensors[name] = as_tensor(part, dtype.numpy, shape, name) if dtype else Unreadable(kind)
        spans.append(tuple(span))
    starts, ends = zip(*sorted(spans), (len(data) - 8 - size, 0), strict=True)
    require(starts[1:] == ends[:-1], "its tensors overlap, or leave bytes unused")
    return Archive(tensors, texts=texts)


def write_safetensors(
    path: str | os.PathLike[str], tensors: Mapping[str, NDArray[Any]], texts: Mapping[str, str]
) -> None:
    """Readers see the old file or the whole new one, whatever happens meanwhile."""
    names = {dtype: name for name, dtype in _SAFETENSORS_DTYPES.items()}
    header: dict[str, Any] = {"__metadata__": dict(texts)}
    ordered, end = sorted(tensors.items(), key=lambda item: -item[1].itemsize), 0
    for name, array in ordered:
        kind = names[dtypes.from_numpy(array.dtype) or dtypes.U8]
        header[name] = {
            "dtype": kind,
            "shape": array.shape,
            "data_offsets": (end, end := end + array.nbytes),
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    target = Path(os.path.realpath(path))
    try:
        with replacing(target) as partial, open(partial, "xb") as file:
            if target.exists():
                os.fchmod(file.fileno(), target.stat().st_mode)
            file.write(struct.pack("<Q", len(text)) + text)
            file.writelines(bytes_of(array).data for _, array in ordered)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise Error(f"cannot write {os.fspath(path)}: {error.strerror}") from None


def bytes_of(array: NDArray[Any]) -> Bytes:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def read_npz(path: str | os.PathLike[str], data: Bytes) -> Archive:
    """Members that are not compressed stay in the file."""
    tensors: dict[str, Any] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if member.filename.endswith(".npy"):
                    name = member.filename.removesuffix(".npy")
                    tensors[name] = _read_member(archive, member, name, data)
    except (
        zipfile.BadZipFile,
        zlib.error,
        ValueError,
        EOFError,
        OSError,
        TokenError,
        RuntimeError,
    ) as error:
        raise FormatError(f"it is no whole .npz archive ({error})") from None
    return Archive(tensors)


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str, data: Bytes) -> Any:
    with archive.open(member) as file:
        is_short = np.lib.format.read_magic(file) == (1, 0)
        read = (
            np.lib.format.read_array_header_1_0 if is_short else np.lib.format.read_array_header_2_0
        )
        shape, is_reversed, dtype = read(file)
        if dtype.hasobject or not dtype.itemsize:
            return Unreadable(str(dtype))
        if member.compress_type == zipfile.ZIP_STORED:
            lengths = struct.unpack(
                "<HH", part_of(data, member.header_offset + 26, 4, f"'{name}'").data
            )
            start = member.header_offset + 30 + sum(lengths)
            part = part_of(data, start, member.file_size, f"'{name}'")
            require(zlib.crc32(part.data) == member.CRC, f"'{name}' does not match its checksum")
            part = part[file.tell() :]
        else:
            part = np.frombuffer(file.read(), np.uint8)
    array = as_tensor(part, dtype, shape[::-1] if is_reversed else shape, name)
    return array.T if is_reversed else array
