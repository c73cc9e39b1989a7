"""Where a model's bytes come from. A session that finds its code in the cache only hashes them."""

import hashlib
import mmap
import os
import weakref
from pathlib import Path
from typing import Any

from cubelet.core.errors import ArgumentError, Error

Bytes = bytes | mmap.mmap


def map_file(descriptor: int) -> Bytes:
    is_empty = os.fstat(descriptor).st_size == 0
    return b"" if is_empty else mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)


def digest_of(data: Bytes) -> str:
    """Hashes a mapped file piece by piece, so that it is never all in memory."""
    digest, piece = hashlib.sha256(), 1 << 22
    for start in range(0, len(data), piece):
        digest.update(memoryview(data)[start : start + piece])
        drop_pages(data)
    return digest.hexdigest()


def drop_pages(data: Bytes) -> None:
    """Stop counting what has been read of a mapped file as this process's memory."""
    if isinstance(data, mmap.mmap):
        data.madvise(mmap.MADV_DONTNEED)


def stamp_of(path: str) -> tuple[int, ...] | None:
    """What changes whenever a file does."""
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


class Source:
    """A model. Its file stays open, so it may be moved or deleted while a session lives."""

    def __init__(self, model: Any, name: str = "model", folder: str | None = None) -> None:
        self.name = name
        self.folder = folder
        """Where its external data lies. Only a file has any."""
        self._content: bytes | int
        if isinstance(model, str | os.PathLike):
            self._open(os.fsdecode(model))
        elif isinstance(model, bytes | bytearray | memoryview):
            self._content = bytes(model)
        elif type(model).__name__ == "ModelProto":
            self._content = model.SerializeToString()
        else:
            kind = type(model).__name__
            raise ArgumentError(f"a model is a path, bytes or a ModelProto, not {kind}")
        self.digest = digest_of(self._bytes())

    def _open(self, path: str) -> None:
        self.name, self.folder = os.path.basename(path), str(Path(path).absolute().parent)
        try:
            with open(path, "rb") as file:
                self._content = os.dup(file.fileno()) if file.seekable() else file.read()
        except OSError as error:
            raise Error(f"cannot read {path}: {error.strerror}") from None
        if isinstance(self._content, int):
            weakref.finalize(self, os.close, self._content)

    def _bytes(self) -> Bytes:
        return map_file(self._content) if isinstance(self._content, int) else self._content

    def read(self) -> Bytes:
        data = self._bytes()
        if isinstance(self._content, int) and digest_of(data) != self.digest:
            raise Error(f"{self.name} was overwritten", remedy="Make a new session for it.")
        return data

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.read()[:], self.name, self.folder)
