"""The contract between the sanitizer's pass and the runtime.

A sanitized kernel runs its cubes on one thread, in rising order. After its own parameters it has
*shadows*: dense arrays of rank 1 that start as zeros. The name of each says what it stands for.
"""

from typing import NamedTuple

_MARK = "shadow of "

LAUNCH_SIZED = "shared bytes"
"""The owner of a shadow with an element for each byte of the shared memory sized at launch."""

CUBES = "cubes"
"""The owner of a shadow with an element for each cube, once all counts are powers of two."""

UNITS = "units"
"""As `CUBES`, with an element for each unit of each cube."""


class Shadow(NamedTuple):
    """The owner is one of the names above, or the position of an array among the parameters.

    The shadow of an array has an element for each scalar, or for each `granule` bytes if that is
    less. It points at that of the array's first item, and reaches as far as the array does on
    either side. Shadows with the same `plane` overlap just as their arrays do.
    """

    owner: int | str
    plane: str

    @property
    def parameter_name(self) -> str:
        return f"{_MARK}{self.owner}: {self.plane}"

    @staticmethod
    def named(name: str) -> "Shadow":
        owner, _, plane = name.removeprefix(_MARK).partition(": ")
        return Shadow(int(owner) if owner.isdigit() else owner, plane)
