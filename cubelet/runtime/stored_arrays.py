"""Large constant arrays in the disk cache. They are mapped, so processes share their memory.

Their bytes lie in one file. Their places and its checksum are an ordinary entry of the cache.
"""

import os
import shutil
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from cubelet.core.abi import ALIGNMENT
from cubelet.core.files import replacing
from cubelet.core.mapping import map_file, pieces
from cubelet.runtime import cache
from cubelet.runtime.arrays import Array

MAX_BYTES = 1 << 34
"""Of all such files. They also leave three quarters of the disk's free space alone."""


def _folder() -> Path | None:
    return (path := cache.folder()) and path / "arrays"


def load(key: str) -> list[Array] | None:
    """The flat, read-only arrays that were stored under `key`, or None."""
    if (folder := _folder()) is None or (table := cache.load(key)) is None:
        return None
    places, checksum = table
    try:
        data = map_file(folder / key)
    except OSError:
        return None
    found = 0
    for piece in pieces(data):
        found = zlib.crc32(piece, found)
    if (found, len(data)) != checksum:
        return None
    with suppress(OSError):
        os.utime(folder / key)
    return [np.frombuffer(data, dtype, count, start) for dtype, count, start in places]


def store(key: str, arrays: Iterable[Array], size: int, release: Callable[[], None]) -> None:
    """Keep flat arrays of about `size` bytes in all, if there is room.

    It holds one at a time, and calls `release` after each piece, to let go of its source.
    """
    if (folder := _folder()) is None:
        return
    places, checksum = [], 0
    with suppress(OSError):
        folder.mkdir(0o700, exist_ok=True)
        taken = sum(entry.stat().st_size for entry in os.scandir(folder))
        if (room := min(MAX_BYTES, (shutil.disk_usage(folder).free + taken) // 4) - size) < 0:
            return
        cache.prune(folder, room)
        with replacing(folder / key) as partial, partial.open("wb") as file:
            for array in arrays:
                places.append((array.dtype, array.size, file.tell()))
                for part in (*pieces(array.view(np.uint8).data), bytes(-array.nbytes % ALIGNMENT)):
                    file.write(part)
                    checksum = zlib.crc32(part, checksum)
                    release()
            size = file.tell()
        cache.store(key, (places, (checksum, size)))
