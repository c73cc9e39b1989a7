"""Times the runtime itself: calls, the thread pool, and the start of a process.

python -m benchmarks.launches
"""

import os
import subprocess
import sys
import time
import timeit
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

import cubelet as cb

FIRST_RESULT = """
import numpy as np
import cubelet as cb

@cb.kernel
def fill(x):
    x[cb.ABSOLUTE_POS] = 1

fill[1, 32](np.zeros(32))
"""


@cb.kernel
def empty():
    pass


@cb.kernel
def saxpy(a, x, y):
    i = cb.ABSOLUTE_POS
    if i < len(x):
        y[i] = a * x[i] + y[i]


def microseconds(statement, number, pause=0, **names):
    def setup():
        time.sleep(pause)

    timer = timeit.Timer(statement, setup, globals=globals() | names)
    return median(timer.repeat(101 if pause else 9, number)) / number * 1e6


def calls():
    x, y = np.ones((2, 256), np.float32)
    for statement in (
        "empty[1, 1]()",
        "saxpy[1, 256](2.0, x, y)",
        "saxpy[1, 256](2.0, x, y=y)",
        "saxpy[1, 256](2.0, view, y)",
        "np.add(x, y, y)",
    ):
        print(f"{statement:32}{microseconds(statement, 3000, x=x, y=y, view=x.data):8.2f} µs")


def pool():
    threads = cb.get_threads()
    print(f"\nsaxpy, µs {'1 thread':>12}{f'{threads} threads':>12}   after 2 ms idle: the same two")
    for size in (1 << 12, 1 << 16, 1 << 18, 1 << 20):
        x, y, times = *np.ones((2, size), np.float32), []
        for pause, number in ((0, (1 << 24) // size), (0.002, 1)):
            for count in (1, threads):
                cb.set_threads(count)
                statement = f"saxpy[{size // 256}, 256](2.0, x, y)"
                times.append(microseconds(statement, number, pause, x=x, y=y))
        print(f"{size:<10}" + "".join(f"{value:12.1f}" for value in times))


def start():
    with TemporaryDirectory() as folder:
        (script := Path(folder, "first.py")).write_text(FIRST_RESULT)
        environment = os.environ | {"CUBELET_CACHE_DIR": folder, "PYTHONDONTWRITEBYTECODE": ""}

        def seconds(*arguments):
            begin = time.perf_counter()
            subprocess.run([sys.executable, *arguments], env=environment, check=True)
            return time.perf_counter() - begin

        cold = seconds(script)
        rounds = [(seconds(script), seconds("-c", "import numpy")) for _ in range(5)]
    warm, bare = map(median, zip(*rounds, strict=True))
    print(f"\nnew process: {cold:.2f} s with an empty cache, {warm:.3f} s with a warm one")
    print(f"import numpy: {bare:.3f} s, so the warm start takes {warm / bare:.2f} times as long")


if __name__ == "__main__":
    calls()
    pool()
    start()
