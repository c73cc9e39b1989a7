"""How many threads to run."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cubelet.core.errors import ArgumentError
from cubelet.runtime.native.pool import MAX_THREADS


def checked_thread_count(count: object, name: str) -> int:
    text = str(count).strip()
    if not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= MAX_THREADS):
        raise ArgumentError(f"{name} must be a whole number from 1 to {MAX_THREADS}, not {count!r}")
    return int(text)


def default_thread_count() -> int:
    """`CUBELET_THREADS`; else the least of the usable cores, the quota and `OMP_NUM_THREADS`."""
    if chosen := os.environ.get("CUBELET_THREADS"):
        return checked_thread_count(chosen, "CUBELET_THREADS")
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    limits = [MAX_THREADS, cores, *cpu_quotas()]
    # Dask, joblib and batch schedulers give each of their processes its share of cores this way.
    with suppress(ArgumentError):
        limits.append(checked_thread_count(os.environ.get("OMP_NUM_THREADS", "").split(",")[0], ""))
    return min(limits)


def cpu_quotas(root: Path = Path("/")) -> Iterator[int]:
    """The cores' worth of time that each control group around this process allows."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, name in (line.split(":", 2) for line in memberships):
        if not controllers:
            mount, files = "", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / mount / level
            with suppress(OSError, ValueError):  # A group without a limit says "max", or -1.
                words = " ".join((folder / file).read_text() for file in files).split()
                quota, period = map(int, words)
                if quota > 0:
                    yield math.ceil(quota / period)
