"""The disk cache: picklable values, by a key that also covers Cubelet's code and its libraries.

The cache only ever saves time. An entry that is missing or damaged is built again, and a folder
that cannot be written, or that others could write, is not used.
"""

import hashlib
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from cubelet.core.files import replacing
from cubelet.core.target import Target

Value = TypeVar("Value")

MAX_BYTES = 1 << 29
_LEAST_ENTRY_BYTES = 1 << 15
"""Each entry counts for at least this much, which bounds their number too."""
_CHECKSUM_BYTES = 32
_PACKAGE = Path(__file__).parent.parent

COMPILE_LOCK = threading.RLock()
"""Held while anything is compiled or linked, so a fork never leaves LLVM's own lock taken."""
os.register_at_fork(
    before=COMPILE_LOCK.acquire,
    after_in_parent=COMPILE_LOCK.release,
    after_in_child=COMPILE_LOCK.release,
)

_bytes_until_pruning = 0


def make_key(target: Target, *parts: object, sources: tuple[str, ...] = ("",)) -> str:
    """The key for the `repr` of `parts`. `sources` are the parts of the package that matter."""
    paths = tuple(str(_PACKAGE / source) for source in sources)
    machine = target.architecture, target.cpu, sorted(target.features), sys.platform
    text = repr((_fingerprint(paths), machine, parts))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:40]


@cache
def _fingerprint(paths: tuple[str, ...]) -> str:
    """Files are known by size and time, as Python knows its own: reading them would be slow."""
    libraries = [find_spec(name) for name in ("numpy", "llvmlite", "xdsl", "onnx")]
    files = [spec.origin for spec in libraries if spec and spec.origin]
    files += sorted(file for path in paths for file in _python_files(path))
    stamps = [(file, (stat := os.stat(file)).st_mtime_ns, stat.st_size) for file in files]
    return hashlib.sha256(ascii((sys.version, stamps)).encode()).hexdigest()


def _python_files(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return
    for entry in os.scandir(path):
        if entry.name.endswith(".py") and entry.is_file():
            yield entry.path
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _python_files(entry.path)


def folder() -> Path | None:
    """Where entries are kept, or None if the cache is off or no private folder can be had."""
    root = os.environ.get("CUBELET_CACHE_DIR") or _default_root()
    if root == "off" or (root := os.path.expanduser(root)).startswith("~"):
        return None
    # Entries are run as code, so they lie in a folder of their own that only this user can write.
    path = Path(root, f"user-{os.geteuid()}")
    try:
        path.mkdir(0o700, parents=True, exist_ok=True)
        stat = path.lstat()
    except OSError:
        return None
    return path if stat.st_uid == os.geteuid() and not stat.st_mode & 0o022 else None


def _default_root() -> str:
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or usual, "cubelet")


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


def load(key: str) -> Any | None:
    """The value that was stored under `key`, or None. `CUBELET_DEBUG` forces compiles to happen."""
    if os.environ.get("CUBELET_DEBUG") or (path := folder()) is None:
        return None
    try:
        entry = (path / key).read_bytes()
    except OSError:
        return None
    checksum, data = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    if checksum != _checksum(key, data):
        return None
    with suppress(OSError):
        os.utime(path / key)
    return pickle.loads(data)


def store(key: str, value: object) -> None:
    """Keep `value`, if there is room. Readers see the whole entry or none."""
    global _bytes_until_pruning
    if (path := folder()) is None:
        return
    data = pickle.dumps(value)
    with suppress(OSError), replacing(path / key) as partial:
        partial.write_bytes(_checksum(key, data) + data)
    _bytes_until_pruning -= max(len(data), _LEAST_ENTRY_BYTES)
    if _bytes_until_pruning < 0:
        _bytes_until_pruning = MAX_BYTES // 16
        prune(path, MAX_BYTES - _bytes_until_pruning)


def fetch(key: str, build: Callable[[], Value]) -> Value:
    """What is stored under `key`; failing that, what `build` gives, which is then stored."""
    with COMPILE_LOCK:
        if (value := load(key)) is None:
            store(key, value := build())
        return value


def prune(path: Path, max_bytes: int) -> None:
    """Delete the least recently used files. Other processes may be doing the same."""
    files: list[tuple[float, int, str]] = []
    with suppress(OSError):
        for entry in os.scandir(path):
            with suppress(OSError):
                stat = entry.stat()
                files.append((stat.st_mtime, max(stat.st_size, _LEAST_ENTRY_BYTES), entry.path))
    for _, size, file in sorted(files, reverse=True):
        if (max_bytes := max_bytes - size) < 0:
            with suppress(OSError):
                os.unlink(file)
