"""Checks and times NumPy programs under `cubelet.jit`, beside the best of its peers.

Each system has its own process and all cores, and is suspended while another runs, as some keep
their threads spinning. Every result is checked against NumPy in f64. Rounds are interleaved, and a
time is the median over the rounds of the median call. A peer that takes over twice the time of the
best one sits out the later rounds. The bound is the time of a bare loop that reads as many bytes as
the row's inputs and result have, or that does its multiply-adds in registers, whichever is longer.
"""

import argparse
import json
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.kernels import machine
from benchmarks.tables import Table, show_time
from benchmarks.tensor import further, programs, systems
from benchmarks.tensor.bounds import BOUNDS
from benchmarks.workers import Worker, race

SUITES = {"main": programs.ROWS, "further": further.ROWS}
COLUMNS = {
    "program": 15,
    "size": 14,
    "Cubelet": 10,
    "best peer": 25,
    "speed-up": 8,
    "bound": 20,
    "first call": 10,
}
TABLE = Table(COLUMNS)


def is_peer(name):
    return name != "cubelet" and name not in BOUNDS


def prepare(workers, row, scratch):
    """The seconds up to the first result, for each system that gives the right one."""
    inputs, first = row.inputs(), {}
    paths = [Path(scratch, f"{number}.npy") for number in range(len(inputs) + 1)]
    for path, array in zip(paths, (*inputs, row.expected(inputs)), strict=True):
        np.save(path, array)
    for name, worker in workers.items():
        try:
            if (
                seconds := worker.call(systems.prepare, name, row, paths[:-1], paths[-1])
            ) is not None:
                first[name] = seconds
        except RuntimeError as error:
            print(f"{name} fails on {row.name} {row.size}: {error}", file=sys.stderr)
    return first


def measure(workers, suite, row, scratch, options):
    """The row's record, as `--json` writes it. Times are in seconds."""
    first = prepare(workers, row, scratch)
    times = race({name: workers[name] for name in first}, is_peer, options.seconds, options.rounds)
    peers = {name: times[name] for name in sorted(filter(is_peer, times), key=times.get)}
    peer = next(iter(peers), None)
    bound = max(BOUNDS.keys() & times.keys(), key=times.get, default=None)
    return {
        "suite": suite,
        "name": row.name,
        "size": row.size,
        "cubelet": times.get("cubelet"),
        "best_peer": peer,
        "best_peer_time": times.get(peer),
        "speed_up": times[peer] / times["cubelet"] if peer and "cubelet" in times else None,
        "bound": bound,
        "bound_time": times.get(bound),
        "first_call": first.get("cubelet"),
        "peers": peers,
    }


def print_record(record, all_peers):
    def shown(key, label=""):
        return f"{label} {show_time(record[key])}".strip() if record[key] else ""

    peers = [f"{name} {show_time(seconds)}" for name, seconds in record["peers"].items()]
    TABLE.print_row(
        record["name"],
        record["size"],
        shown("cubelet"),
        ", ".join(peers if all_peers else peers[:1]),
        f"{record['speed_up']:.2f}x" if record["speed_up"] else "",
        shown("bound_time", record["bound"]),
        f"{record['first_call'] * 1e3:.0f} ms" if record["first_call"] else "FAILED",
    )


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tensor", description=__doc__)
    parser.add_argument(
        "programs", nargs="*", help=f"or the suites {' and '.join(SUITES)}; default: all"
    )
    parser.add_argument("--sizes", nargs="+", help="such as 512x512; default: all")
    peers = list(filter(is_peer, systems.SYSTEMS))
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers, help="default: all")
    parser.add_argument("--seconds", type=float, default=0.15, help="sampling, per system and row")
    parser.add_argument(
        "--rounds",
        type=int,
        default=5,
        help="turns in which that time is spent; 0 only compiles and checks",
    )
    parser.add_argument("--all-times", action="store_true", help="show the slower peers too")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows there")
    cache = Path.home() / ".cache" / "cubelet-benchmarks"
    parser.add_argument("--cache", type=Path, default=cache, help="for what the peers compile")
    options = parser.parse_args()
    known = list(dict.fromkeys([*SUITES, *(row.name for rows in SUITES.values() for row in rows)]))
    if unknown := set(options.programs) - set(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    return options


def is_wanted(suite, row, options):
    is_named = not options.programs or suite in options.programs or row.name in options.programs
    return is_named and row.size in (options.sizes or [row.size])


def main():
    options, records = parse_options(), []
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory())
        workers = {
            name: stack.enter_context(closing(Worker(systems.start, name, options.cache, scratch)))
            for name in ("cubelet", *options.peers, *BOUNDS)
        }
        print(machine.describe(), end="\n\n")
        TABLE.print_heading()
        for suite, rows in SUITES.items():
            for row in (row for row in rows if is_wanted(suite, row, options)):
                records.append(measure(workers, suite, row, scratch, options))
                print_record(records[-1], options.all_times)
            if ratios := [r["speed_up"] for r in records if r["suite"] == suite and r["speed_up"]]:
                mean = f"{geometric_mean(ratios):.2f}x"
                TABLE.print_row(f"geomean, {suite}", f"{len(ratios)} rows", "", "", mean)
    if options.json:
        options.json.write_text(
            json.dumps({"machine": machine.describe(), "rows": records}, indent=1)
        )
    return 0 if all(record["first_call"] for record in records) else 1


if __name__ == "__main__":
    sys.exit(main())
