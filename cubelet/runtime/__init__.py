"""Runs compiled code: arguments, dispatch, threads, memory, faults and the disk cache."""

import platform
import sys
from types import CellType

from cubelet.core.errors import Error

# Native code uses POSIX threads, and knows how a 64-bit CPython with a GIL lays out its objects.
_SIZES = {object: 16, float: 24, CellType: 24, list: 40, bytes: 33}
if (
    sys.platform not in ("linux", "darwin")
    or platform.machine() not in ("x86_64", "aarch64", "arm64")
    or sys.implementation.name != "cpython"
    or any(kind.__basicsize__ != size for kind, size in _SIZES.items())
):
    raise Error(
        f"Cubelet cannot run code in this Python ({sys.version}) on {platform.platform()}",
        remedy="Use a 64-bit CPython with the GIL, on Linux or macOS, on x86-64 or AArch64. "
        "On Windows, use WSL.",
    )
