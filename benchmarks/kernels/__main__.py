"""Checks and times GPU-style kernels on Cubelet, Intel's OpenCL CPU runtime and PoCL.

Each system has its own process and all cores. Their rounds are interleaved, and a time is the
median over the rounds of the median launch. A peer's time is the better of its two index types.
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.kernels import machine, systems
from benchmarks.kernels.case import SIZE_NAMES, benchmarks_of, suite_names

PAUSE_SECONDS = 0.005  # Lets the last system's spinning threads fall asleep.


class Worker:
    def __init__(self, name):
        self.name = name
        self.family = name.partition("-")[0]
        self.process = ProcessPoolExecutor(1, get_context("spawn"))

    def call(self, method, *arguments):
        time.sleep(PAUSE_SECONDS)
        return self.process.submit(systems.call, self.name, method, *arguments).result()


def start_workers(wanted):
    workers, described = [], {}
    for worker in (Worker(name) for name in systems.SYSTEMS if name.startswith(tuple(wanted))):
        try:
            described[worker.family] = worker.call("warm_up")
            workers.append(worker)
        except RuntimeError as error:
            described[worker.family] = f"DOES NOT START: {error}"
            worker.process.shutdown()
    for family, description in described.items():
        print(f"{family}: {description}")
    return workers


def prepare(workers, benchmark, size):
    """For each worker that gives the right result, the seconds of its build and first launch."""
    case, first = benchmark.case(size), {}
    with TemporaryDirectory() as folder:
        arguments = dict(case.arguments)
        for name, value in case.arguments.items():
            if isinstance(value, np.ndarray):
                arguments[name] = Path(folder, f"{name}.npy")
                np.save(arguments[name], value)
        outputs = {name: Path(folder, f"{name}.out.npy") for name in case.outputs}
        for worker in workers:
            try:
                seconds = worker.call(
                    "prepare", benchmark, case.count, case.dim, arguments, outputs
                )
                if not case.is_right({name: np.load(path, "r") for name, path in outputs.items()}):
                    raise RuntimeError("wrong result")
                first[worker] = seconds
            except RuntimeError as error:
                print(f"{worker.name} fails on {benchmark.name}: {error}", file=sys.stderr)
    return first


def measure(workers, benchmark, size, options):
    """For each family that gives the right result, its best (launch, build) times in seconds."""
    first = prepare(workers, benchmark, size)
    seconds = options.seconds / options.rounds
    rounds = [{w: w.call("sample", seconds) for w in first} for _ in range(options.rounds)]
    best = {}
    for worker in first:
        typical = median(times[worker] for times in rounds)
        times = (typical, first[worker] - typical)
        best[worker.family] = min(times, best.get(worker.family, times))
    return best


def show_time(seconds):
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.2f} µs"


def print_row(kernel, size, times, ratio, builds):
    cells = [f"{kernel:<16}", f"{size:>10}", *(f"{cell:>10}" for cell in (*times, ratio))]
    print("|", " | ".join([*cells, f"{builds:>18}"]), "|", flush=True)


def run_suite(workers, benchmarks, options):
    """Print the rows of one suite. Returns whether every system gave every result right."""
    families = list(dict.fromkeys(worker.family for worker in workers))
    ratios, all_right = {size: [] for size in options.sizes}, True
    for benchmark in benchmarks:
        for size in options.sizes:
            best = measure(workers, benchmark, size, options)
            all_right &= len(best) == len(families)
            peers = [times[0] for family, times in best.items() if family != "cubelet"]
            ratio = min(peers) / best["cubelet"][0] if peers and "cubelet" in best else None
            if ratio and benchmark.name != "empty":
                ratios[size].append(ratio)
            times = [show_time(best[f][0]) if f in best else "FAILED" for f in families]
            builds = [f"{best[f][1] * 1e3:.0f}" if f in best else "-" for f in families]
            shown = " / ".join(builds) if size == options.sizes[0] else ""
            n = f"{benchmark.size(size):,}"
            print_row(benchmark.name, n, times, f"{ratio:.2f}x" if ratio else "", shown)
    for size, found in ratios.items():
        if found:
            mean = f"{geometric_mean(found):.2f}x"
            print_row(f"geomean of {len(found)}", size, [""] * len(families), mean, "")
    return all_right


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernels", description=__doc__)
    parser.add_argument("kernels", nargs="*", help="kernels or whole suites; default: all")
    parser.add_argument("--sizes", nargs="+", choices=SIZE_NAMES, default=SIZE_NAMES)
    parser.add_argument(
        "--systems", nargs="+", choices=["intel", "pocl", *systems.SYSTEMS], default=systems.SYSTEMS
    )
    parser.add_argument("--seconds", type=float, default=0.5, help="sampling, per system and row")
    parser.add_argument("--rounds", type=int, default=5, help="turns in which that time is spent")
    options = parser.parse_args()
    suites = {suite: benchmarks_of(suite) for suite in suite_names()}
    known = [*suites, *(benchmark.name for suite in suites.values() for benchmark in suite)]
    if unknown := set(options.kernels) - set(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    wanted = set(options.kernels or suites)
    return options, [[b for b in suite if wanted & {b.name, b.suite}] for suite in suites.values()]


def main():
    options, suites = parse_options()
    print(machine.describe())
    if not options.kernels:
        rates = machine.bandwidth() / 1e9, machine.multiply_rate() / 1e9
        print("NumPy streams {:.1f} GB/s, and multiplies at {:.0f} GFLOP/s in f32".format(*rates))
    workers = start_workers(options.systems)
    families = list(dict.fromkeys(worker.family for worker in workers))
    print()
    print_row("kernel", "n", families, "speed-up", "cold build, ms")
    print_row(
        "-" * 16, "-" * 9 + ":", ["-" * 9 + ":"] * len(families), "-" * 9 + ":", "-" * 17 + ":"
    )
    results = [run_suite(workers, benchmarks, options) for benchmarks in suites]
    for worker in workers:
        worker.process.shutdown()
    return 0 if workers and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
