"""Steps, their inputs, and what becomes of the state."""

import copy
import json
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cubelet as cb
from cubelet.frontends.graph.memory import Memory
from cubelet.runtime import compiler


def logging_graph():
    """Appends x, replaces the first row, can clear the log, and only then can fail."""
    g = cb.Graph()
    x, pick = g.dynamic("x", "f32", 2), g.dynamic("pick", "i64", 1, init=0)
    clears, gain = g.dynamic("clears", "bool", init=False), g.constant("gain", "f32", 2)
    t, log = g.persistent("t", "i32"), g.persistent("log", "f32", 2, table="i", init=-1)
    last, grid = g.persistent("last", "f32", 2), g.persistent("grid", "u8", 0, auto_dim="n")
    rows, picked = g.volatile("rows", "f32", (None, 2)), g.volatile("picked", "f32", 1)
    with g.block("entry"):
        g.cache_write(x, log[t])
        g.cache_write(g.op("mul", x, gain, label="amplify"), log[0])
        g.cache_write(x, last)
        g.cache_increment(t)
        g.cache_read(grid[t])
        g.cache_read(log[:], rows)
        g.branch(clears, "clear", "keep")
        g.op("index_select", x, pick, axis=0, out=picked)
    with g.block("clear"):
        g.cache_reset(log)
    with g.block("keep"):
        pass
    return g


@pytest.fixture(scope="module")
def compiled(interpret):
    return logging_graph().compile({"gain": [10, 100]}, interpret=interpret)


@pytest.fixture
def program(compiled):
    """A session after three steps."""
    session = compiled.session()
    for number in (1, 2, 3):
        session.step(x=np.float32([number, -number]))
    return session


ROWS = [[30, -300], [2, -2], [3, -3]]


@pytest.mark.parametrize("clears", [False, True])
def test_a_step_that_fails_is_undone(program, clears):
    for _ in range(3):  # With the cache full, and with room to spare.
        before = program.state()
        with pytest.raises(IndexError, match="index 2 is out of bounds") as caught:
            program.step(x=[8, 9], pick=[2], clears=clears)
        assert "index_select" in str(caught.value)
        np.testing.assert_equal(program.state(), before, strict=True)
        assert program.step(x=[4, 5])["rows"].tolist() == [
            [40, 500],
            *before["log"][1:].tolist(),
            [4, 5],
        ]


def test_results_belong_to_the_caller(program):
    rows = program.step(x=[4, -4])["rows"]
    program.step(x=[5, -5], clears=True)["rows"][:] = program.state()["last"][:] = 0
    assert rows.tolist() == [[40, -400], *ROWS[1:], [4, -4]]
    assert program.state()["last"].tolist() == [5, -5]


def test_an_input_is_neither_written_nor_returned(interpret):
    g = cb.Graph()
    x, a, b = g.dynamic("x", "i32", "N"), g.volatile("a", "i32", "N"), g.volatile("b", "i32", "N")
    with g.block("entry"):
        g.transfer(x, a)
        g.transfer(x, b)
        g.op("neg", x, out=x)
    outputs = g.compile(interpret=interpret).step(x=(given := np.int32([1, 2])))
    outputs["a"][:] = 0
    assert given.tolist() == outputs["b"].tolist() == [1, 2]


def test_sessions_and_resets_start_anew(program):
    other = program.session()
    assert other.step(x=[1, 1])["rows"].tolist() == [[10, 100]]
    assert program.state()["log"].tolist() == ROWS
    program.reset()
    assert program.step(x=[2, 2])["rows"].tolist() == [[20, 200]]


def test_threads_take_turns_in_one_session(program):
    with ThreadPoolExecutor(4) as pool:
        lengths = pool.map(lambda _: len(program.step(x=[1, 1])["rows"]), range(60))
    assert sorted(lengths) == list(range(4, 64))


def test_a_copy_has_the_state_and_goes_its_own_way(program):
    assert len(copy.deepcopy(program).step(x=[4, -4])["rows"]) == 4
    assert program.state()["log"].tolist() == ROWS


def test_a_session_pickles_to_another_process(program):
    code = (
        "import pickle, sys; print(pickle.load(sys.stdin.buffer).step(x=[3, -3])['rows'].tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(program))
    assert json.loads(printed) == [*ROWS, [3, -3]]


def test_a_growing_cache_doubles_and_never_compiles(monkeypatch):
    program, growths, grow = logging_graph().compile({"gain": [10, 100]}), [], Memory.grow
    monkeypatch.setattr(compiler, "compile_module", None)
    monkeypatch.setattr(Memory, "grow", lambda *given: growths.append(grow(*given)))
    for number in range(1024):
        rows = program.step(x=np.float32([number, 0]))["rows"]
    assert rows[1:, 0].tolist() == list(range(1, 1024))
    assert len(growths) <= 2 * 11


def test_a_table_that_cannot_fit_is_refused_at_once():
    g = cb.Graph()
    with g.block("entry"):
        g.cache_write(g.dynamic("x", "f64"), g.persistent("K", "f64", table="i")[1 << 60])
    with pytest.raises(cb.KernelError, match=r"'K' cannot grow to .* exceeds the memory"):
        g.compile().step(x=1.0)


@pytest.fixture(scope="module")
def adder(interpret):
    g = cb.Graph()
    x, y, n = g.dynamic("x", "f32", ("B", 2)), g.dynamic("y", "f32", "B"), g.dynamic("n", "u8")
    with g.block("entry"):
        total = g.op("add", g.op("sum_axis", x, axes=[1]), y)
        g.op("mul", total, g.op("cast", n, to="f32"), out=g.volatile("z", "f32", "B"))
    return g.compile(interpret=interpret)


X, Y = np.float32([[1, 2], [3, 4]]), np.float32([10, 20])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"x": X.tolist(), "n": np.uint8(2)},
        {"x": np.asfortranarray(X), "y": np.repeat(Y, 2)[::2], "n": np.array(2, np.uint8)},
        {"x": X.astype(">f4"), "y": memoryview(Y), "n": 2.0},
    ],
)
def test_forms_of_input(adder, changes):
    inputs = {"x": X, "y": Y, "n": 2} | changes
    assert adder.step(**inputs)["z"].tolist() == [26, 54]
    assert adder.step(**dict(reversed(inputs.items())))["z"].tolist() == [26, 54]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": X.astype(float)}, "'x' must hold float32, not float64"),
        ({"x": Y}, r"'x' must have the shape \[2, 2\], not \[2\]"),
        ({"x": X[:, :1].copy()}, r"'x' must have the shape \[2, 2\], not \[2, 1\]"),
        ({"y": Y[:1]}, r"'y' must have the shape \[2\], not \[1\]"),
        ({"x": [[1, 2], [3]]}, "'x' must hold f32"),
        ({"n": 256}, "'n' must hold u8, but 256 is none"),
        ({"n": -1}, "'n' must hold u8, but -1 is none"),
        ({"n": 0.5}, "'n' must hold u8, but 0.5 is none"),
        ({"n": float("nan")}, "'n' must hold u8, but nan is none"),
        ({"n": "2"}, "'n' must hold u8, but '2' is none"),
        ({"m": 2}, "the graph has no input 'm'"),
    ],
)
def test_bad_input(adder, changes, message):
    adder.step(x=X, y=Y, n=2)
    with pytest.raises(cb.ArgumentError, match=message):
        adder.step(**{"x": X, "y": Y, "n": 2} | changes)


def test_the_trace_has_each_node_within_the_one_that_called_it(program, tmp_path):
    with program.trace(tmp_path / "trace.json"):
        program.step(x=[4, -4], clears=True)
        with pytest.raises(IndexError):
            program.step(x=[0, 0], pick=[5])
        program.step(x=[5, -5])
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    steps = [[e for e in events if e["ph"] == "X" and e["args"]["step"] == n] for n in (0, 1)]
    assert [len(step) for step in steps] == [12, 11]
    assert (steps[0][2]["name"], steps[0][2]["args"]["uses"]) == ("amplify", ["x", "gain"])
    branch, reset, following = steps[0][-3:]
    assert (branch["name"], reset["name"], reset["args"]["block"]) == (
        "branch",
        "cache_reset",
        "clear",
    )
    ends = [round(event["ts"] + event["dur"], 3) for event in (reset, branch)]
    assert branch["ts"] <= reset["ts"] <= ends[0] <= ends[1] <= following["ts"]
    assert __file__ in branch["args"]["source"]
    assert program.step(x=[6, -6])["rows"][-2:].tolist() == [[5, -5], [6, -6]]


@pytest.fixture(scope="module")
def workers():
    """Two consumers with long work, one of which fails if its pick is out of bounds."""
    g = cb.Graph()
    pick, count = g.dynamic("pick", "i64"), g.persistent("count", "i64", 1)
    rounds = g.dynamic("rounds", "i64", init=3000)
    a, b = (g.volatile(name, "u32", 4096, init=1) for name in "ab")
    with g.block("entry"):
        g.yield_(a, b, pick, rounds)
        g.await_(a, b, pick, rounds)
    with g.block("left"):
        g.cache_write(g.op("add", g.cache_read(count), 1), count)
        with g.loop("i", 0, rounds):
            g.op("mul", a, 3, out=a)
    with g.block("right"):
        with g.loop("i", 0, rounds):
            g.op("mul", b, 5, out=b)
        g.op("add", b, g.op("index_select", b, pick, axis=0), out=b)
    return g.compile()


@pytest.fixture
def two_threads():
    before = cb.get_threads()
    cb.set_threads(2)
    yield
    cb.set_threads(before)


def test_consumers_run_at_the_same_time(workers, two_threads):
    program, deadline, overlap = workers.session(), time.monotonic() + 120, 0
    while overlap <= 0:
        assert time.monotonic() < deadline, "the consumers always ran in turn"
        with program.trace() as trace:
            outputs = program.step(pick=0)
        assert {*outputs["a"].tolist(), *outputs["b"].tolist()} == {
            3**3000 % 2**32,
            2 * 5**3000 % 2**32,
        }
        loops = [event for event in trace.events if event["name"] == "loop"]
        overlap = min(each["ts"] + each["dur"] for each in loops) - max(
            each["ts"] for each in loops
        )


def test_ctrl_c_stops_consumers(workers, two_threads):
    program, previous = workers.session(), signal.signal(signal.SIGINT, signal.default_int_handler)
    for done in range(1, 4):
        program.step(pick=0)
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            program.step(pick=0, rounds=1 << 60)
        assert program.state()["count"] == [done]
    signal.signal(signal.SIGINT, previous)


def test_a_fault_in_one_consumer_undoes_the_other(workers, two_threads):
    program = workers.session()
    for done in range(1, 5):
        program.step(pick=0)
        with pytest.raises(IndexError, match="index 4096 is out of bounds"):
            program.step(pick=4096)
        assert program.state()["count"] == [done]
