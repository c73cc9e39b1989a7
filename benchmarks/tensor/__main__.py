"""Checks and times NumPy programs under `cubelet.jit`, beside the best of its peers.

Each system has its own process and all cores, and is suspended while another runs, as some keep
their threads spinning. Rounds are interleaved, and a time is the median over the rounds of the
median call. Every result is checked against NumPy in f64.
"""

import argparse
import os
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.kernels import machine
from benchmarks.kernels.__main__ import show_time
from benchmarks.tensor import systems
from benchmarks.tensor.programs import ROWS


class Worker:
    def __init__(self, name):
        self.name = name
        self.process = ProcessPoolExecutor(1, get_context("spawn"))
        self.pid = self.process.submit(os.getpid).result()

    def call(self, function, *arguments):
        os.kill(self.pid, signal.SIGCONT)
        try:
            return self.process.submit(function, *arguments).result()
        finally:
            os.kill(self.pid, signal.SIGSTOP)

    def close(self):
        os.kill(self.pid, signal.SIGCONT)
        self.process.shutdown()


def measure(workers, row, options):
    """The seconds of a call on each system that gives the right result, and of Cubelet's first."""
    first = {}
    with TemporaryDirectory() as folder:
        expected = row.expected()
        narrow = expected.astype(np.float32) if expected.dtype.kind == "f" else expected
        np.save(path := Path(folder, "expected.npy"), narrow)
        for worker in workers:
            try:
                if (seconds := worker.call(systems.prepare, worker.name, row, path)) is not None:
                    first[worker] = seconds
            except RuntimeError as error:
                print(f"{worker.name} fails on {row.name} {row.size}: {error}", file=sys.stderr)
    share = options.seconds / options.rounds
    rounds = [{w: w.call(systems.sample, share) for w in first} for _ in range(options.rounds)]
    times = {worker.name: median(each[worker] for each in rounds) for worker in first}
    return times, {worker.name: seconds for worker, seconds in first.items()}.get("cubelet")


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tensor", description=__doc__)
    parser.add_argument("programs", nargs="*", help="default: all")
    parser.add_argument("--sizes", nargs="+", help="such as 512x512; default: all")
    parser.add_argument("--systems", nargs="+", choices=systems.SYSTEMS, default=systems.SYSTEMS)
    parser.add_argument("--seconds", type=float, default=0.5, help="sampling, per system and row")
    parser.add_argument("--rounds", type=int, default=5, help="turns in which that time is spent")
    parser.add_argument("--all-times", action="store_true", help="show the slower peers too")
    options = parser.parse_args()
    known = list(dict.fromkeys(row.name for row in ROWS))
    if unknown := set(options.programs) - set(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    rows = [row for row in ROWS if row.name in (options.programs or known)]
    return options, [row for row in rows if row.size in (options.sizes or [row.size])]


def print_row(*cells):
    widths = (12, 15, 10, 26, 9, 11)
    print("|", " | ".join(f"{cell:>{n}}" for cell, n in zip(cells, widths, strict=True)), "|")


def main():
    options, rows = parse_options()
    print(machine.describe(), end="\n\n")
    print_row("program", "size", "Cubelet", "best peer", "speed-up", "first call")
    print_row(*["---:"] * 6)
    workers, ratios, all_right = [Worker(name) for name in options.systems], [], True
    try:
        for row in rows:
            times, first = measure(workers, row, options)
            ours, peers = times.pop("cubelet", None), sorted(times, key=times.get)
            all_right &= bool(ours) or "cubelet" not in options.systems
            ratios += [times[peers[0]] / ours] if ours and peers else []
            shown = [f"{name} {show_time(times[name])}" for name in peers]
            print_row(
                row.name,
                row.size,
                show_time(ours) if ours else "-",
                ", ".join(shown if options.all_times else shown[:1]),
                f"{ratios[-1]:.2f}x" if ours and peers else "",
                show_time(first) if first else "",
            )
            sys.stdout.flush()
    finally:
        for worker in workers:
            worker.close()
    if ratios:
        print_row("geomean", f"{len(ratios)} rows", "", "", f"{geometric_mean(ratios):.2f}x", "")
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
