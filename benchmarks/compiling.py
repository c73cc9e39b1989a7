"""Times the first call of NumPy programs, with every cache off, beside numba and JAX.

Imports are left out: each system has a process of its own, and compiles another function first.
Then it shows how the time grows from programs of 200 operations to programs of 2,000.
"""

import argparse
import os
from contextlib import closing
from functools import partial
from statistics import median
from time import perf_counter

import numpy as np

from benchmarks.tensor import forms, further, programs
from benchmarks.workers import Worker

ROWS = list({row.name: row for row in reversed(programs.ROWS + further.ROWS)}.values())[::-1]
"""The first size of each program."""


def cubelet(row, inputs):
    os.environ["CUBELET_CACHE_DIR"] = "off"
    import cubelet as cb

    return partial(cb.jit(row.program), *inputs)


def numba(row, inputs):
    import numba

    from benchmarks.tensor import loops

    options = {"fastmath": True, "error_model": "numpy"}
    function = getattr(loops, row.name, None)
    return function and partial(numba.njit(function, **options), *inputs)


def jax(row, inputs):
    import jax

    jax.clear_caches()
    function, arrays = jax.jit(forms.jax_form(row)), [jax.device_put(x) for x in inputs]
    return lambda: function(*arrays).block_until_ready()


SYSTEMS = {"Cubelet": cubelet, "numba": numba, "JAX": jax}


def seconds_of(call):
    begin = perf_counter()
    call()
    return perf_counter() - begin


def compile_time(system, row):
    """The first call less the second, or None if the system has no form of the program."""
    call = SYSTEMS[system](row, row.inputs())
    return call and seconds_of(call) - seconds_of(call)


def arithmetic(x, steps):
    for step in range(steps // 2):
        x = x * 1.001 + step
    return x


def diffusion(u, steps):
    for _ in range(steps // 10):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


def layers(x, steps):
    weights = x
    for _ in range(steps // 6):
        x = np.tanh(x @ weights + weights[0])
        x = x - x.mean(-1, keepdims=True)
    return x


def many_results(x, steps):
    return [x * step + 1 for step in range(steps // 2)]


def growth(program):
    """The seconds for 200 operations and for 2,000."""
    os.environ["CUBELET_CACHE_DIR"] = "off"
    import cubelet as cb

    def seconds(steps):
        return seconds_of(partial(cb.jit(program), np.ones((64, 64), np.float32), steps))

    seconds(20)
    return median(seconds(200) for _ in range(3)), seconds(2000)


def show_row(name, seconds, *rest):
    cells = [f"{each * 1e3:.0f} ms" if each else "" for each in seconds]
    print(f"| {name:>14} |", *(f"{cell:>9} |" for cell in (*cells, *rest)), flush=True)


def compare(systems):
    times = {}
    for system in systems:
        with closing(Worker()) as worker:
            for row in (programs.product_row(programs.matmul, 8, 8, 8), programs.ROWS[7]):
                worker.call(compile_time, system, row)
            times[system] = [worker.call(compile_time, system, row) for row in ROWS]
    show_row("program", (), *systems)
    for row, *seconds in zip(ROWS, *times.values(), strict=True):
        show_row(row.name, seconds)
    show_row("median", [median(filter(None, each)) for each in times.values()])


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compiling", description=__doc__)
    peers = list(SYSTEMS)[1:]
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers, help="default: all")
    parser.add_argument("--only", choices=["programs", "growth"], help="default: both tables")
    options = parser.parse_args()
    if options.only != "growth":
        compare(["Cubelet", *options.peers])
    if options.only != "programs":
        show_row("program", (), "200 ops", "2,000 ops", "ratio")
        for program in (arithmetic, diffusion, layers, many_results):
            small, large = growth(program)
            show_row(program.__name__, (small, large), f"{large / small:.1f}")


if __name__ == "__main__":
    main()
