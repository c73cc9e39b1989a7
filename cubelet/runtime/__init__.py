"""Runs compiled code: arguments, dispatch, threads, memory, faults and the disk cache."""

import platform
import sys

from cubelet.core.errors import Error

# Native code uses POSIX threads, and knows how a 64-bit CPython with a GIL lays out its objects.
if (
    sys.platform not in ("linux", "darwin")
    or platform.machine() not in ("x86_64", "aarch64", "arm64")
    or sys.implementation.name != "cpython"
    or object.__basicsize__ != 16
):
    raise Error(
        f"Cubelet cannot run code in this Python ({sys.version}) on {platform.platform()}",
        remedy="Use a 64-bit CPython with the GIL, on Linux or macOS, on x86-64 or AArch64. "
        "On Windows, use WSL.",
    )
