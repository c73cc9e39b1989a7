"""Checks and times the same numba.cuda kernels on Cubelet and in numba's simulator.

A time is that of a launch on NumPy arrays: for Cubelet the median of many, once compiled, and for
the simulator a single one. The exit status is 1 unless Cubelet is 1,000 times faster throughout.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import geometric_mean

from benchmarks.cuda.cases import CASES
from benchmarks.cuda.timing import measure, use_simulator

GOAL = 1000
LAUNCHES = 101


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cuda", description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=", ".join(CASES))
    names = parser.parse_args().kernels or list(CASES)
    if unknown := set(names) - set(CASES):
        parser.error(f"there is no kernel {min(unknown)}")
    os.environ["CUBELET_CACHE_DIR"] = "off"
    print("| Kernel | First launch (ms) | Cubelet (µs) | Simulator (ms) | Speed-up |")
    print("|---|--:|--:|--:|--:|")
    gains = []
    with ProcessPoolExecutor(1, get_context("spawn"), use_simulator) as simulator:
        for name in names:
            first, ours = measure(name, LAUNCHES)
            try:
                _, theirs = simulator.submit(measure, name, 1).result()
                gains.append(theirs / ours)
                comparison = f"{1e3 * theirs:.0f} | {gains[-1]:,.0f}"
            except AttributeError:  # It has no warp functions.
                comparison = "cannot run it | "
            print(f"| {name} | {1e3 * first:.0f} | {1e6 * ours:.1f} | {comparison} |", flush=True)
    if gains:
        print(f"\nLeast speed-up {min(gains):,.0f}; geometric mean {geometric_mean(gains):,.0f}")
    return int(any(gain < GOAL for gain in gains))


if __name__ == "__main__":
    sys.exit(main())
