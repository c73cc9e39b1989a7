"""What the machine is, and how fast it moves and multiplies numbers, measured with NumPy."""

import os
import platform
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from timeit import repeat

import numpy as np


def core_count():
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def describe():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.machine()}, {core_count()} cores"


def bandwidth():
    """Bytes read and written each second by `y += x` on all cores, far beyond the caches."""
    x, y = np.ones((2, core_count(), (1 << 25) // core_count()), np.float32)
    with ThreadPoolExecutor(core_count()) as pool:
        best = min(repeat(lambda: list(pool.map(np.add, x, y, y)), number=1, repeat=10))
    return 3 * x.nbytes / best


def multiply_rate():
    """Floating-point operations each second in a large f32 matrix product."""
    a = np.ones((1536, 1536), np.float32)
    return 2 * len(a) ** 3 / min(repeat(lambda: a @ a, number=1, repeat=5))
