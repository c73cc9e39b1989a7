"""Compiled code in this process."""

import struct
from functools import partial

from cubelet.core.abi import Artefact
from cubelet.core.errors import Error
from cubelet.core.target import Target, find_target
from cubelet.runtime import reports
from cubelet.runtime.library import runtime

MISMATCH = "mismatch"
"""The fault by which a host function declines its arguments, before it has had any effect."""


class Program:
    """A linked artefact. Its code is unloaded once no variant of it is left."""

    def __init__(self, artefact: Artefact, declines: bool = False) -> None:
        """With `declines`, a `MISMATCH` is not raised, but passes the call to the next variant."""
        self.entries = {entry.name: entry for entry in artefact.entries}
        self.library = runtime().link(artefact.object, [e.symbol for e in artefact.entries])
        sites = artefact.sites
        sizes = [-1 if declines and s.fault == MISMATCH else len(s.dtypes) for s in sites]
        self.site_sizes = struct.pack(f"{len(sizes)}q", *sizes)
        self.print_backlog = partial(reports.print_backlog, sites)
        self.describe_fault = partial(reports.describe_fault, sites)


def runnable_target(cpu: str = "") -> Target:
    """As `find_target`, but it refuses a CPU whose code would crash this one."""
    if not (target := find_target(cpu)).runs_here:
        raise Error(
            f"this machine cannot run code for the CPU {target.cpu!r}",
            remedy="Drop cpu= or CUBELET_CPU, or just view the code with .ir(..., stage='asm').",
        )
    return target
