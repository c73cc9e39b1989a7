"""The sizes of a CPU's caches, from which products take the sizes of their blocks."""

from functools import cache
from pathlib import Path

from cubelet.core.target import Target

_SECOND_LEVEL = Path("/sys/devices/system/cpu/cpu0/cache/index2/size")
_LEAST, _MOST = 1 << 18, 1 << 21
"""A larger second level is one that several cores share."""


@cache
def second_level_bytes(target: Target) -> int:
    """What Linux reports for this machine, or else what is usual for the width of the vectors."""
    if target.is_host and _SECOND_LEVEL.exists():
        return min(max(int(_SECOND_LEVEL.read_text().rstrip("K\n")) << 10, _LEAST), _MOST)
    return 1 << 20 if target.vector_registers == 32 else 1 << 19
