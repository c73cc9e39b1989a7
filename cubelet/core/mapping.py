"""Large files, mapped into memory, and read without ever being all in it."""

import mmap
import os
from collections.abc import Iterator

Bytes = bytes | mmap.mmap

_LEAST_MAPPED = 1 << 20
"""A mapping holds a file descriptor, which a small file is not worth."""
_PIECE = 1 << 21


def map_file(path: str | os.PathLike[str], least_mapped: int = _LEAST_MAPPED) -> Bytes:
    """The contents, which stay readable if the file is moved or deleted."""
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size < least_mapped:
            return file.read()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def drop_pages(data: Bytes | memoryview) -> None:
    """Stop counting what has been read of a mapped file as this process's memory."""
    if isinstance(data, mmap.mmap):
        data.madvise(mmap.MADV_DONTNEED)


def pieces(data: Bytes | memoryview) -> Iterator[memoryview]:
    for start in range(0, len(data), _PIECE):
        yield memoryview(data)[start : start + _PIECE]
        drop_pages(data)
