"""The stated limits, in a process whose memory and time are capped; and very large arrays."""

import subprocess
import sys

import numpy as np
import pytest

import cubelet as cb

CAPPED = """
import resource
import numpy as np, cubelet as cb

x, wide = np.ones(5), np.broadcast_to(1.0, (10**9, 2))
assert cb.jit(lambda x: x + 1)(x).sum() == 10
with open("/proc/self/statm") as statistics:
    used = int(statistics.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 30),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

def endless(x):
    while True:
        x = x + 1

def nested(x, depth):
    return cb.cond(x[0] > 0, lambda: nested(x, depth - 1), lambda: x) if depth else x + 1

def recursive(x):
    return recursive(x)

def wrapped(x):
    for _ in range(100):
        x = [x]
    return x

def refused(function, *arguments, error=cb.CompileError):
    try:
        cb.jit(function)(*arguments)
    except error as raised:
        print(getattr(raised, "message", type(raised).__name__))

refused(endless, x)
refused(lambda x: list(x), wide)
refused(lambda x: np.apply_along_axis(np.sum, 1, x), wide)
refused(lambda x: np.array_split(x, 10**9), x)
refused(lambda x: nested(x, 33), x)
refused(recursive, x)
refused(lambda x: x[(None,) * 64], x)
refused(lambda x: x, wrapped(x), error=cb.ArgumentError)
refused(lambda x: x, [1.0] * 5000, error=cb.ArgumentError)
refused(lambda x: x + 1, wide, error=MemoryError)
refused(lambda x: np.sort(x[:, None] * x, 0)[0], np.ones(10**5), error=MemoryError)
refused(lambda x, n: np.pad(x, n), x, 2**62, error=ValueError)
refused(lambda x: x[:, None, None] * x[:, None] * x, np.ones(2**21), error=ValueError)
print(cb.jit(lambda x: nested(x, 32))(x)[0], cb.jit(lambda x: x[(None,) * 63] + 1)(x).ndim)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_each_limit_is_a_clear_refusal():
    printed = subprocess.check_output([sys.executable, "-c", CAPPED], text=True)
    assert printed.splitlines() == [
        *["a jit function can have at most 20,000 operations"] * 4,
        "branches and loops can be nested at most 32 deep",
        "this program is nested too deeply to compile",
        "an array can have at most 64 axes",
        "containers can be nested at most 64 deep",
        "the arguments hold more than 4096 values",
        *["MemoryError"] * 2,
        *["an array of 7.38e+19 bytes is too big"] * 2,
        "2.0 64",
    ]


def test_positions_past_two_to_the_31():
    """Pages that are only read stay unmapped, so this takes next to no memory."""
    size = 2**31 + 4096
    x, far = np.zeros(size, np.uint8), np.array([size - 7, 2**31 + 1])

    @cb.jit
    def f(x, far):
        x[far] = 3, 9
        x[-2:] += 1
        rows = x.reshape(-1, 4096)
        return x.sum(), x[far], rows[:, 1].argmax(), x[:: 2**31 + 1], rows[-1, -7]

    total, picked, row, stepped, element = f(x, far)
    assert (total, picked.tolist(), row, stepped.tolist()) == (14, [3, 9], 2**19, [0, 9])
    assert (element, x[-1]) == (3, 1)


def test_many_parts_and_many_results():
    x = np.arange(6.0).reshape(2, 3)
    stacked, parts = cb.jit(lambda x: (np.stack([x] * 69 + [-x], 1), [x + i for i in range(100)]))(
        x
    )
    assert np.array_equal(stacked, np.stack([x] * 69 + [-x], 1))
    assert np.array_equal(parts, x + np.arange(100)[:, None, None])
