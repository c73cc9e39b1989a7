"""The contract between compiled code and the runtime.

An `Artefact` is an object file and plain metadata. It holds no addresses, so it can be cached and
shipped. Its entry points are kernels and host functions, in the C calling convention:

    i32 kernel(ptr slots, ptr thread, ptr scratch, i64 first_cube, i64 end_cube)
    i32 host(ptr slots, ptr thread, ptr results)

Each returns a `Status`. A kernel runs the cubes first_cube <= c < end_cube in rising order, where
c = x + count_x * (y + count_y * z), and stops at the first that fails. The range is never empty.

Slots are 8 bytes each, and the callee only reads them. A kernel's begin with the `GRID_SLOTS`, and
a host function's with its first parameter. Results are laid out as parameters are.

- A scalar takes one slot, whose lowest bytes hold it as memory would. The others are undefined.
- An array takes 1 + 2 * rank: the address of its first element, its extents in items, and its
  strides in scalars. All are present, even those that its type implies. The address is aligned to
  one scalar, strides may be negative or zero, and arrays may overlap.

`thread` belongs to the calling thread. It begins with the words that `Thread` numbers; the rest is
the runtime's. `scratch` does too: it is aligned to `ALIGNMENT`, and has `Entry.scratch_bytes`, then
the launch's shared bytes, with `SCRATCH_MARGIN` harmless bytes on each side of the whole.
"""

from enum import IntEnum
from typing import NamedTuple

from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import DType
from cubelet.core.errors import SourceLocation

ALIGNMENT = 64
SCRATCH_MARGIN = 4096
MAX_SHARED_BYTES = 1 << 26
MAX_CUBE_SIZE = 1024
MAX_SUBCUBE_DIM = 64
MAX_CUBES = 1 << 48
MAX_MESSAGE_VALUES = 32
MAX_CALL_DEPTH = 1000

GRID_SLOTS = 4
"""The cube counts along x, y and z, and the shared bytes that the launch asks for."""

POLL_INTERVAL = 4096
"""A loop that might never end calls `cubelet_poll` once in so many iterations."""

KERNEL_RECORD_TYPE = "{ ptr, i64, i64, [5 x i64] }"
"""A mutable global for each kernel: its function, `scratch_bytes`, `cost`, and zeros in which the
runtime keeps what it learns of the kernel's speed."""

FORK_RECORD_TYPE = "[3 x i64]"
"""A mutable global of zeros for each fork, in which the runtime keeps what it has measured."""
TASK_WORDS = 5
"""A host function's entry, its slots, its results, their number of slots, and a spare word."""

RUNTIME_FUNCTIONS = {
    # (thread, fork record, tasks, their number). Runs all, and frees what they do not return.
    "cubelet_fork": "i32 (ptr, ptr, ptr, i64)",
    # (thread). Nanoseconds since some fixed moment.
    "cubelet_clock": "i64 (ptr)",
    # (thread, kernel record, the kernel's slots). Checks the grid, runs all cubes, and waits.
    "cubelet_launch": "i32 (ptr, ptr, ptr)",
    # (thread, site number, a slot for each value). Kernels may call it too.
    "cubelet_print": "i32 (ptr, i64, ptr)",
    # (thread). Notices Ctrl-C, and that a lower cube has failed. Kernels may call it too.
    "cubelet_poll": "i32 (ptr)",
    # (thread, bytes). Aligned memory with undefined contents; on null, return NO_MEMORY. It lives
    # until it is freed or the outermost host function returns. Memory that a result points into
    # passes to the NumPy array that the caller gets. A result may also point into a parameter.
    "cubelet_allocate": "ptr (ptr, i64)",
    # (thread, what `cubelet_allocate` gave). Only loops need it.
    "cubelet_free": "void (ptr, ptr)",
}
"""What compiled code may import, with LLVM types. It passes on any status but OK, at once."""


class Status(IntEnum):
    OK = 0
    FAULT = 1
    """The code has described a fault in the words of `Thread`."""
    NO_MEMORY = 2
    BAD_GRID = 3
    """From the runtime: a negative count, too many cubes, or too many shared bytes."""
    STOPPED = 4
    """From the runtime: Python has raised an exception, or a lower cube has failed."""


class Thread(IntEnum):
    """The 8-byte words at `thread` that compiled code uses."""

    DEPTH = 0
    """Starts at 0. Recursive functions count here, and fail past `MAX_CALL_DEPTH`."""
    SITE = 1
    """The index of the fault in `Artefact.sites`."""
    CUBE = 2
    """The number c of the cube that failed. Host code leaves this and `UNIT` alone."""
    UNIT = 3
    """The unit that failed, as x + dim_x * (y + dim_y * z)."""
    VALUES = 4
    """The first of `MAX_MESSAGE_VALUES` slots, for the scalars in the fault's message."""


class Parameter(NamedTuple):
    name: str
    type: DType | ArraySpec


class Site(NamedTuple):
    """A place where code prints or fails. See `cubelet.core.messages` for the template."""

    fault: str | None
    """A key of `cubelet.core.errors.FAULTS`, or None if it prints."""
    template: str
    labels: tuple[str, ...]
    dtypes: tuple[DType, ...]
    location: SourceLocation | None
    cube_dim: tuple[int, int, int] | None
    """That of the kernel around it, or None in host code."""


class Entry(NamedTuple):
    """A kernel or a host function that Python may call."""

    name: str
    symbol: str
    """The exported symbol of a kernel's record, or of a host function's code."""
    parameters: tuple[Parameter, ...]
    results: tuple[DType | ArraySpec, ...] = ()
    cube_dim: tuple[int, int, int] | None = None
    """None for a host function."""
    scratch_bytes: int = 0
    """A multiple of `ALIGNMENT`."""
    cost: int = 0
    """A rough count of one cube's instructions, used until the kernel has been timed."""
    weights: tuple[str, ...] = ()
    """What a host function's last parameters are, for `cubelet.core.weights.prepare_weights`."""


class Artefact(NamedTuple):
    object: bytes
    entries: tuple[Entry, ...]
    sites: tuple[Site, ...]


def slot_count(type: DType | ArraySpec) -> int:
    return 1 + 2 * type.rank if isinstance(type, ArraySpec) else 1
