"""A kernel past a limit is refused at its line, by a process with little memory and time."""

import pytest

PROGRAM = """
import resource

def twice(v, n):
    return v + 1 if n == 0 else twice(twice(v, n - 1), n - 1)

def deep(v, n):
    return v if n == 0 else deep(v, n - 1)

@cb.kernel
def run(x):
    {statement}

resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
try:
    run[{grid}](np.zeros(1024, np.float32))
except cb.Error as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("x[0] = twice(x[0], 22)", "over 100,000 expressions"),
        ("x[0] = deep(x[0], 1000)", "'deep' is recursive"),
        ("x[0] = tuple(range(10**12))[0]", "too many to unroll; the limit is 1024"),
        ("x[0] = 10**10**10", "over 65,536 bits"),
        ("x[0] = 1 << (1 << 40)", "over 65,536 bits"),
        ("cb.shared_memory(10**10, np.float32)", "at most 67108864 bytes"),
        ("cb.local_array(10**7, np.float32)", "at most 524288 bytes"),
        ("cb.local_array((1,) * 900, np.float32)", "at most 64 axes"),
        ("cb.item(x[0], width=10**6)", "4096"),
        ("cb.Matrix('a', 4096, 4096, 4096, np.float32)", "from 1 to 64"),
    ],
)
def test_in_the_source(script, statement, message):
    said = script(PROGRAM.format(statement=statement, grid="1, 32"), OMP_NUM_THREADS="1")
    assert message in said and "script.py:" in said


@pytest.mark.parametrize(
    ("grid", "message"),
    [("1, 10**9", "1024"), ("(2**30, 2**30), 1", "cubes"), ("1, 1, 2**40", "shared")],
)
def test_in_the_launch(script, grid, message):
    assert message in script(PROGRAM.format(statement="pass", grid=grid), OMP_NUM_THREADS="1")
