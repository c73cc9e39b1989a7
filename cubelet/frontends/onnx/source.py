"""Where a model's bytes come from. A session that finds its code in the cache never reads them."""

import hashlib
import mmap
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

from cubelet.core.errors import ArgumentError, Error
from cubelet.core.mapping import Bytes, map_file, pieces
from cubelet.core.target import host_target
from cubelet.runtime import cache

_SETTLED_NS = 3 * 10**9
"""A file that is older shows any change in its times, however coarse its file system's clock."""


class Contents(NamedTuple):
    data: Bytes
    digest: str


def _digest_of(data: Bytes) -> str:
    digest = hashlib.sha256()
    for piece in pieces(data):
        digest.update(piece)
    return digest.hexdigest()


def _stamp_of(path: str) -> tuple[int, ...]:
    stat = os.stat(path)
    return stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _open(path: str) -> Contents:
    """The cache remembers the digest of a large file for as long as it stays untouched."""
    try:
        stamp, data = _stamp_of(path), map_file(path)
        is_settled = stamp == _stamp_of(path) and time.time_ns() - stamp[-1] > _SETTLED_NS
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if not (is_settled and isinstance(data, mmap.mmap)):
        return Contents(data, _digest_of(data))
    key = cache.make_key(host_target(), "digest", os.path.realpath(path), stamp, sources=())
    return Contents(data, cache.fetch(key, lambda: _digest_of(data)))


class Source:
    """A model and its external data. Files may be moved or deleted once they have been opened."""

    def __init__(self, model: Any) -> None:
        self.name = "model"
        self.folder: str | None = None
        """Where its external data lies. Only a file has any."""
        self.external: dict[str, Contents] = {}
        """The files of external data that have been opened, by their locations."""
        if isinstance(model, str | os.PathLike):
            path = os.fsdecode(model)
            self.name, self.folder = os.path.basename(path), str(Path(path).absolute().parent)
            self._own = _open(path)
        elif isinstance(model, bytes | bytearray | memoryview):
            self._own = Contents(data := bytes(model), _digest_of(data))
        elif type(model).__name__ == "ModelProto":
            self._own = Contents(data := model.SerializeToString(), _digest_of(data))
        else:
            kind = type(model).__name__
            raise ArgumentError(f"a model is a path, bytes or a ModelProto, not {kind}")
        self.digest = self._own.digest

    def read(self) -> Bytes:
        """The model's own bytes, after a check that no file has been overwritten in place."""
        for name, (data, digest) in [(self.name, self._own), *self.external.items()]:
            if isinstance(data, mmap.mmap) and (
                data.size() != len(data) or _digest_of(data) != digest
            ):
                raise Error(f"{name} has been overwritten", remedy="Make a new session for it.")
        return self._own.data

    def open_external(self, location: str) -> Contents:
        if location not in self.external:
            self.external[location] = _open(self._external_path(location))
        return self.external[location]

    def _external_path(self, location: str) -> str:
        """It must lie below the folder of the model, or of the file that the model links to.

        The latter is how Hugging Face's cache keeps both.
        """
        if self.folder is None:
            message = f"the model keeps data in the file {location!r}, but it has no folder"
            raise Error(message, remedy="Give the model's path.")
        path, model = Path(self.folder, location), Path(self.folder, self.name)
        homes = os.path.realpath(self.folder), os.path.dirname(os.path.realpath(model))
        if (
            "\0" in location
            or os.path.isabs(location)
            or not any(map(Path(os.path.realpath(path)).is_relative_to, homes))
            or not Path(os.path.normpath(path)).is_relative_to(os.path.normpath(self.folder))
        ):
            raise Error(f"{self.name} keeps data outside its folder, in {location!r}")
        if not path.is_file():
            raise Error(f"{self.name} keeps data in {location!r}, but {path} is no file")
        return str(path)

    def __reduce__(self) -> tuple[Any, ...]:
        own = self.read()[:]
        external = {name: each._replace(data=each.data[:]) for name, each in self.external.items()}
        return Source, (own,), {"name": self.name, "folder": self.folder, "external": external}
