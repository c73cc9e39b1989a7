"""Launches and compiles from several threads at once, checking results and watching memory.

python tests/soak_runtime.py --seed 1 --launches 1000000 --compiles 2000 --threads 8
"""

import argparse
import gc
import resource
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import cubelet as cb

ROUNDS = 10


def adder(step):
    @cb.kernel
    def add(x):
        x[cb.ABSOLUTE_POS] += step

    return add


def work(step, launches):
    """Compile a new kernel, launch it on grids both small and large, and drop it."""
    random, add = np.random.default_rng(step), adder(step)
    x, expected = np.zeros((1024, 32), np.int64), np.zeros(1024, np.int64)
    flat = x.ravel()
    for count in (2 ** random.uniform(0, 10, launches)).astype(int).tolist():
        add[count, 32](flat)
        expected[:count] += step
    assert (x == expected[:, None]).all()
    try:
        add[1500, 32](flat)
    except IndexError as error:
        assert error.cube == (1024, 0, 0)
    else:
        raise AssertionError("the fault was missed")


def soak(seed, launches, compiles, threads):
    """Gives the peak of resident memory after each round, in MiB."""
    steps, peaks = seed * compiles + 1 + np.arange(compiles), []
    with ThreadPoolExecutor(threads) as pool:
        for part in np.array_split(steps, min(ROUNDS, compiles // threads)):
            list(pool.map(work, part.tolist(), [launches // compiles] * len(part)))
            gc.collect()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            peaks.append(peak >> (20 if sys.platform == "darwin" else 10))
    return peaks


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"seed": 0, "launches": 10**6, "compiles": 2000, "threads": 8}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    print("all results are right; MiB after each round:", *soak(**vars(parser.parse_args())))
