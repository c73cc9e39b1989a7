"""What runs in each system's process."""

import os
import time
from statistics import median

import numpy as np

import cubelet


def use_simulator():
    """Make `from cubelet import cuda` give numba's, in this process."""
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    from numba import cuda

    cubelet.cuda = cuda


def measure(name, launches):
    """The seconds of the first launch, whose result is checked, and the median of all."""
    from benchmarks.cuda.cases import prepare  # Only now is `cubelet.cuda` settled.

    kernel, case = prepare(name)
    arrays = [(x, x.copy()) for x in case.arguments if isinstance(x, np.ndarray)]
    seconds = []
    for _ in range(launches):
        for array, original in arrays:
            array[...] = original
        start = time.perf_counter()
        kernel[case.launch](*case.arguments)
        seconds.append(time.perf_counter() - start)
        if len(seconds) == 1:
            case.check()
    return seconds[0], median(seconds)
