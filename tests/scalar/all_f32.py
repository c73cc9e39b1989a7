"""The worst error of each f32 math function of one argument, over all 2**32 inputs.

    python tests/scalar/all_f32.py progress.json [--seconds 30] [function ...]

Each function is compiled for every x86 level that this machine runs, and is judged by its f64
version, which `test_math_functions.py` holds to mpmath. A wrong sign, NaN, infinity or zero counts
as an infinite error. The run can be stopped, and goes on from the progress file. The exit status
is 0 once all is done and within 2 ULP, 1 if the bound is broken, and 2 if there is more to do.
"""

import argparse
import json
import math
import sys
import time
from pathlib import Path

import numpy as np
from lanes import RUNNABLE_CPUS, Kernel

from cubelet.core.dtypes import F32, F64, I64
from cubelet.core.scalar_ops import SCALAR_OPS

FUNCTIONS = [name for name, op in SCALAR_OPS.items() if op.arity == 1 and not op.exact]
BLOCK = 1 << 16
WIDTH = 8


def judge(function):
    """A kernel of the inputs and, for each CPU, its results and the worst error of each lane."""
    kernel = Kernel(WIDTH)
    compute, constant = kernel.compute, kernel.constant
    exact = compute(function, compute("cast", kernel.input(F32), to=F64))
    near = compute("cast", exact, to=F32)
    binade = compute("and", compute("bitcast", exact, to=I64), constant(0x7FF << 52, I64))
    binade = compute("fmax", compute("bitcast", binade, to=F64), constant(2.0**-126, F64))
    per_ulp = compute("div", constant(2.0**23, F64), binade)
    is_ordinary = compute("and", compute("is_finite", near), compute("ne", near, constant(0, F32)))
    for _ in RUNNABLE_CPUS:
        found, worst = kernel.input(F32), kernel.array(F32)
        difference = compute("sub", compute("cast", found, to=F64), exact)
        error = compute("abs", compute("cast", compute("mul", difference, per_ulp), to=F32))
        same_sign = compute("eq", compute("sign_bit", found), compute("sign_bit", near))
        both_nan = compute("and", compute("is_nan", found), compute("is_nan", near))
        fits = compute("and", same_sign, compute("or", is_ordinary, compute("eq", found, near)))
        error = compute("where", is_ordinary, error, constant(0, F32))
        error = compute("where", compute("or", fits, both_nan), error, constant(math.inf, F32))
        kernel.store(worst, compute("max", error, kernel.load(worst, "%start")), "%start")
    return kernel.compile(RUNNABLE_CPUS[-1])


def advance(function, record, deadline):
    """Check more inputs. The record holds the next one's bits, and each CPU's worst error."""
    kernel = Kernel(WIDTH)
    kernel.output(kernel.compute(function, kernel.input(F32)))
    bits = np.arange(BLOCK, dtype=np.uint32) + record["next"]
    found = [np.empty(BLOCK, np.float32) for _ in RUNNABLE_CPUS]
    worst = [np.full(WIDTH, record["ulps"].get(cpu, 0), np.float32) for cpu in RUNNABLE_CPUS]
    steps = [kernel.compile(cpu)(bits, y) for cpu, y in zip(RUNNABLE_CPUS, found, strict=True)]
    steps.append(
        judge(function)(bits, *(a for pair in zip(found, worst, strict=True) for a in pair))
    )
    while record["next"] < 1 << 32 and time.monotonic() < deadline:
        for step in steps:
            step()
        bits += BLOCK
        record["next"] += BLOCK
    record["ulps"] = {cpu: float(w.max()) for cpu, w in zip(RUNNABLE_CPUS, worst, strict=True)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("progress", type=Path)
    parser.add_argument("functions", nargs="*", default=FUNCTIONS)
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop after this long")
    options = parser.parse_intermixed_args()
    deadline = time.monotonic() + options.seconds
    records = json.loads(options.progress.read_text()) if options.progress.exists() else {}
    chosen = [records.setdefault(name, {"next": 0, "ulps": {}}) for name in options.functions]
    for name, record in zip(options.functions, chosen, strict=True):
        while record["next"] < 1 << 32 and time.monotonic() < deadline:
            advance(name, record, min(deadline, time.monotonic() + 30))
            options.progress.write_text(json.dumps(records, indent=1))
        errors = "".join(f"  {cpu} {ulps:.3f}" for cpu, ulps in record["ulps"].items())
        print(f"{name:6} {record['next'] / 2**32:4.0%}{errors}", flush=True)
    if not all(ulps <= 2 for record in chosen for ulps in record["ulps"].values()):
        return 1
    return 0 if all(record["next"] == 1 << 32 for record in chosen) else 2


if __name__ == "__main__":
    sys.exit(main())
