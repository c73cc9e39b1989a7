"""Checks and times GPU-style kernels on Cubelet, Intel's OpenCL CPU runtime and PoCL.

Each system has its own process and all cores. Their rounds are interleaved, and a time is the
median over the rounds of the median launch. A peer's time is the better of its two index types.
"""

import argparse
import json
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
from benchmarks.tables import show_time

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
    """The seconds of each worker's build and first launch, or None if its result is wrong."""
    case, first = benchmark.case(size), {}
    with TemporaryDirectory() as folder:
        arguments = dict(case.arguments)
        for name, value in case.arguments.items():
            if isinstance(value, np.ndarray):
                arguments[name] = Path(folder, f"{name}.npy")
                np.save(arguments[name], value)
        outputs = {name: Path(folder, f"{name}.out.npy") for name in case.outputs}
        launch = (benchmark, case.count, case.dim, arguments, outputs)
        for worker in workers:
            try:
                if (seconds := worker.call("prepare", *launch)) is None:
                    continue
                if not case.is_right({name: np.load(path, "r") for name, path in outputs.items()}):
                    raise RuntimeError("wrong result")
                first[worker] = seconds
            except RuntimeError as error:
                print(f"{worker.name} fails on {benchmark.name}: {error}", file=sys.stderr)
                first[worker] = None
    return first


def measure(workers, benchmark, size, options):
    """The row's record, as `--json` writes it. Times are in seconds, and the best of a family."""
    first = prepare(workers, benchmark, size)
    right, seconds = [w for w in first if first[w]], options.seconds / options.rounds
    rounds = [{w: w.call("sample", seconds) for w in right} for _ in range(options.rounds)]
    typical = {worker: median(times[worker] for times in rounds) for worker in right}
    best = {worker.family: worker for worker in sorted(right, key=typical.get, reverse=True)}
    times = {family: typical[worker] for family, worker in best.items()}
    peer = min((times[family] for family in times if family not in systems.OURS), default=None)
    return {
        "suite": benchmark.suite,
        "name": benchmark.name,
        "size": size,
        "n": benchmark.size(size),
        "times": times,
        "builds": {family: first[worker] - typical[worker] for family, worker in best.items()},
        "failed": sorted({worker.family for worker in first} - best.keys()),
        "best_peer_time": peer,
        "speed_up": peer / times["cubelet"] if peer and "cubelet" in times else None,
    }


def print_row(kernel, size, times, ratio, builds):
    cells = [f"{kernel:<16}", f"{size:>10}", *(f"{cell:>10}" for cell in (*times, ratio))]
    print("|", " | ".join([*cells, f"{builds:>18}"]), "|", flush=True)


def print_record(record, families, with_builds):
    times, builds, ratio = record["times"], record["builds"], record["speed_up"]
    absent = dict.fromkeys(record["failed"], "FAILED")
    print_row(
        record["name"],
        f"{record['n']:,}",
        [show_time(times[f]) if f in times else absent.get(f, "") for f in families],
        f"{ratio:.2f}x" if ratio else "",
        " / ".join(f"{builds[f] * 1e3:.0f}" if f in builds else "-" for f in families)
        if with_builds
        else "",
    )


def print_means(records, families):
    """Under each of our systems, the geometric mean of its speed-ups over the best peer."""
    means = []
    for family in families:
        timed = [r for r in records if family in r["times"] and r["best_peer_time"]]
        ratios = [r["best_peer_time"] / r["times"][family] for r in timed]
        means.append(f"{geometric_mean(ratios):.2f}x" if ratios and family in systems.OURS else "")
    if any(means):
        print_row(f"geomean of {len(records)}", records[0]["size"], means, "", "")


def print_builds(records, families):
    cells = []
    for family in families:
        seconds = [record["builds"][family] for record in records if family in record["builds"]]
        cells.append(f"{median(seconds) * 1e3:.0f}" if seconds else "-")
    print_row("median", "", [""] * len(families), "", " / ".join(cells))


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernels", description=__doc__)
    parser.add_argument("kernels", nargs="*", help="kernels or whole suites; default: all")
    parser.add_argument("--sizes", nargs="+", choices=SIZE_NAMES, default=SIZE_NAMES)
    parser.add_argument(
        "--systems",
        nargs="+",
        choices=["intel", "pocl", *systems.SYSTEMS],
        default=["cubelet", "intel", "pocl"],
        help="; ".join(f"{name}: {system.description}" for name, system in systems.OURS.items()),
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows there")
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
    records, first_size = [], options.sizes[0]

    def counted(size, suite=None):
        rows = (r for r in records if r["name"] != "empty" and suite in (None, r["suite"]))
        return [record for record in rows if record["size"] == size]

    for benchmarks in filter(None, suites):
        for benchmark in benchmarks:
            for size in options.sizes:
                records.append(measure(workers, benchmark, size, options))
                print_record(records[-1], families, with_builds=size == first_size)
        for size in options.sizes:
            print_means(counted(size, benchmarks[0].suite), families)
    print_builds(counted(first_size), families)
    for worker in workers:
        worker.process.shutdown()
    if options.json:
        report = {"machine": machine.describe(), "rows": records}
        options.json.write_text(json.dumps(report, indent=1))
    is_wrong = any(systems.OURS.keys() & record["failed"] for record in records)
    return 0 if workers and not is_wrong else 1


if __name__ == "__main__":
    sys.exit(main())
