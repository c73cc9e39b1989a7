"""Checks and times ONNX models under Cubelet, beside ONNX Runtime (ORT) and OpenVINO, all in f32.

Each system gets the same file, with its sizes left open, and has its own process and all cores.
Rounds are interleaved, and a time is the median over the rounds of the median run. The error is the
greatest difference from ORT's output, over that output's range.

The last three columns compare new processes with ORT's, whose figure follows the slash: the load
with an empty cache; the time from the start of the process to its first result, with a warm cache;
and the peak memory, with a warm cache, and in brackets with an empty one.
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from benchmarks.kernels import machine
from benchmarks.models import files, systems
from benchmarks.tables import Table, show_time
from benchmarks.workers import Worker, race

SUITES = {
    "main": {
        "minilm": ["1x16", "1x128", "8x128"],
        "resnet18": ["1x224"],
        "vit": ["1x224"],
        "distilbert": ["1x128"],
    },
    # The encoders of Whisper-tiny and T5-small, and wav2vec2-base on two seconds of sound.
    "further": {"whisper": ["1x3000"], "t5": ["1x128"], "wav2vec2": ["1x32000"]},
}
PEERS = ["onnxruntime", "openvino"]
TOLERANCE = 1e-4
COLUMNS = {
    "model": 16,
    "size": 7,
    "Cubelet": 10,
    "ORT": 10,
    "OpenVINO": 10,
    "speed-up": 8,
    "error": 7,
    "cold load, s": 12,
    "first result, s": 15,
    "peak memory, MB": 17,
}
TABLE = Table(COLUMNS)
_STARTS = 3


def start(name, path, feeds_path):
    """The figures of one new process."""
    command = [sys.executable, "-m", systems.__name__, name, path, feeds_path]
    begin = perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        load, memory = map(float, process.stdout.readline().split())
        return {"load": load, "first_result": perf_counter() - begin, "memory": memory}


def measure_starts(path, feeds, scratch, is_first):
    """A model's first row fills the cache for its others."""
    np.savez(feeds_path := Path(scratch, "feeds.npz"), **feeds)
    starts = {"cold": start("cubelet", path, feeds_path)} if is_first else {}
    names = {"warm": "cubelet", "ort": "onnxruntime"}
    turns = [
        {kind: start(name, path, feeds_path) for kind, name in names.items()}
        for _ in range(_STARTS)
    ]
    for kind, figures in turns[0].items():
        starts[kind] = {key: median(turn[kind][key] for turn in turns) for key in figures}
    return starts


def measure(workers, path, feeds, options):
    outputs = {name: w.call(systems.prepare, name, path, feeds) for name, w in workers.items()}
    errors = {}
    if (expected := outputs.get("onnxruntime")) is not None:
        span = np.ptp(expected)
        errors = {name: float(np.abs(x - expected).max() / span) for name, x in outputs.items()}
    times = race(workers, PEERS.__contains__, options.seconds, options.rounds)
    # A peer's time counts only if it has computed the same thing.
    peers = [times[n] for n in PEERS if n in times and errors.get(n, 0) <= 10 * TOLERANCE]
    speed_up = min(peers) / times["cubelet"] if peers else None
    return {"times": times, "speed_up": speed_up, "error": errors.get("cubelet")}


def start_cells(starts):
    cold, warm, ort = map(starts.get, ("cold", "warm", "ort"))
    cold_memory = f" ({cold['memory'] / 1e6:.0f})" if cold else ""
    return (
        f"{cold['load']:.1f} / {ort['load']:.2f}" if cold else "",
        f"{warm['first_result']:.2f} / {ort['first_result']:.2f}",
        f"{warm['memory'] / 1e6:.0f}{cold_memory} / {ort['memory'] / 1e6:.0f}",
    )


def print_record(record):
    times = record["times"]
    TABLE.print_row(
        record["name"],
        record["size"],
        *(show_time(times[name]) if name in times else "" for name in systems.SYSTEMS),
        f"{record['speed_up']:.2f}x" if record["speed_up"] else "",
        "" if record["error"] is None else f"{record['error']:.0e}",
        *(start_cells(record["starts"]) if record["starts"] else ()),
    )


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    add, known = parser.add_argument, [*SUITES, *files.MODELS]
    add("models", nargs="*", help=f"of {', '.join(known)}; default: all")
    add("--sizes", nargs="+", help="such as 4x64, a batch and a length, in place of the usual ones")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="default: both")
    add("--seconds", type=float, default=1.0, help="sampling, per system and row")
    add("--rounds", type=int, default=5, help="turns in which that time is spent; 0 only checks")
    add("--no-starts", action="store_true", help="skip the new processes, and use the usual cache")
    add("--json", type=Path, metavar="FILE", help="also write the rows there")
    options = parser.parse_args()
    if unknown := set(options.models) - set(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    return options


def run_suite(suite, workers, scratch, options):
    for name, sizes in SUITES[suite].items():
        if options.models and not {suite, name} & set(options.models):
            continue
        path = str(files.path_of(name))
        for number, size in enumerate(options.sizes or sizes):
            feeds = files.feeds_of(name, *map(int, size.split("x")))
            starts = {} if options.no_starts else measure_starts(path, feeds, scratch, not number)
            record = {"suite": suite, "name": name, "size": size, "starts": starts}
            print_record(record := record | measure(workers, path, feeds, options))
            yield record


def main():
    options, records = parse_options(), []
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory())
        if not options.no_starts:
            os.environ["CUBELET_CACHE_DIR"] = scratch
        workers = {n: stack.enter_context(closing(Worker())) for n in ("cubelet", *options.peers)}
        print(machine.describe(), end="\n\n")
        TABLE.print_heading()
        for suite in SUITES:
            records += (rows := list(run_suite(suite, workers, scratch, options)))
            if ratios := [row["speed_up"] for row in rows if row["speed_up"]]:
                mean = f"{geometric_mean(ratios):.2f}x"
                TABLE.print_row(f"geomean, {suite}", f"{len(ratios)} rows", "", "", "", mean)
    if options.json:
        text = json.dumps({"machine": machine.describe(), "rows": records}, indent=1)
        options.json.write_text(text)
    return 0 if all((record["error"] or 0) <= TOLERANCE for record in records) else 1


if __name__ == "__main__":
    sys.exit(main())
