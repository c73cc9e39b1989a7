"""Turns what compiled code reports, as site numbers and raw values, into text and exceptions."""

import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cubelet.core import messages
from cubelet.core.abi import MAX_MESSAGE_VALUES, Site, Status, Thread
from cubelet.core.errors import KernelError
from cubelet.core.faults import fault_error, grid_problem, position_of


def _render(site: Site, slots: NDArray[np.int64]) -> str:
    values = [slots[i : i + 1].view(dtype.numpy)[0] for i, dtype in enumerate(site.dtypes)]
    return messages.render(site.template, values, site.labels)


def print_backlog(sites: Sequence[Site], backlog: bytes) -> None:
    """Print the messages of a `native.threads.ThreadState`, those of lower cubes first."""
    words, start = np.frombuffer(backlog, np.int64), 0
    texts: list[tuple[int, str]] = []
    while start < len(words):
        site = sites[words[start + 1]]
        texts.append((int(words[start]), _render(site, words[start + 2 :])))
        start += 2 + len(site.dtypes)
    texts.sort(key=lambda message: message[0])
    print("".join(text for _, text in texts), end="", file=sys.stdout)


def describe_fault(sites: Sequence[Site], fault: bytes) -> Exception:
    """The exception for the bytes of a `native.threads.Fault`."""
    words = np.frombuffer(fault, np.int64)
    x, y, z, shared_bytes, status = words[Thread.VALUES + MAX_MESSAGE_VALUES :].tolist()
    if status == Status.NO_MEMORY:
        return MemoryError("compiled code could not allocate the memory that it needs")
    if status == Status.BAD_GRID:
        return KernelError(grid_problem((x, y, z), shared_bytes) or "")
    site = sites[words[Thread.SITE]]
    cube = unit = None
    if site.cube_dim is not None:
        cube = position_of(int(words[Thread.CUBE]), (x, y, z))
        unit = position_of(int(words[Thread.UNIT]), site.cube_dim)
    message = _render(site, words[Thread.VALUES :])
    return fault_error(site.fault or "error", message, site.location, cube, unit)
