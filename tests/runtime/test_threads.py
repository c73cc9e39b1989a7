"""The pool: all cubes run once, and faults and output do not depend on the number of threads."""

import contextlib
import gc
import io
import signal
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cubelet as cb
from cubelet.runtime import cores
from cubelet.runtime.program import Program


def churn(rounds):
    state = np.uint32(1)
    for _ in range(rounds):
        state = state * state + np.uint32(12345)
    return state


@cb.kernel
def visit(rounds, visits, sink):
    sink[cb.CUBE_POS] = churn(rounds[cb.CUBE_POS])
    cb.atomic_add(visits, cb.CUBE_POS, 1)


@cb.kernel
def wait_for(flag):
    cb.atomic_store(flag, 1, 1)
    while cb.atomic_load(flag, 0) == 0:
        pass


def run_visits(count, rounds):
    visits = np.zeros(np.prod(count), np.int64)
    visit[count, 1](np.resize(rounds, len(visits)), visits, np.zeros(len(visits), np.uint32))
    return visits


@pytest.mark.parametrize("count", [1, 2, 3, 7])
def test_each_cube_runs_once(threads, count):
    threads(count)
    random = np.random.default_rng(count)
    for _ in range(60):
        grid = tuple(random.integers(1, 12, 3).tolist())
        rounds = random.integers(0, 10 ** random.integers(0, 4) + 1, 50)
        assert (run_visits(grid, rounds) == 1).all()


def test_cubes_run_side_by_side(threads):
    @cb.kernel
    def meet(arrivals, sink):
        sink[cb.CUBE_POS] = churn(1_000_000)
        cb.atomic_add(arrivals, 0, 1)
        while cb.atomic_load(arrivals, 0) < arrivals[1]:
            pass

    threads(3)
    sink = np.zeros(3, np.uint32)
    meet[1, 1](np.array([0, 1]), sink)
    meet[3, 1](arrivals := np.array([0, 3]), sink)
    assert arrivals[0] == 3


@pytest.mark.parametrize("count", [1, 4])
def test_a_cube_may_wait_for_a_lower_one_even_if_that_fails(threads, count):
    @cb.kernel
    def relay(totals, sink, failing):
        c = cb.CUBE_POS
        sink[c] = churn(20_000)
        while cb.atomic_load(totals, c) == 0:
            pass
        assert c != failing
        cb.atomic_store(totals, c + 1, totals[c] + 1)

    threads(count)
    sink = np.zeros(40, np.uint32)
    relay[40, 1](totals := np.array([1] + [0] * 40), sink, -1)
    assert totals.tolist() == list(range(1, 42))
    with pytest.raises(AssertionError, match=r"cube \(3, 0, 0\)"):
        relay[40, 1](np.array([1] + [0] * 40), sink, 3)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_lowest_failing_cube_is_reported(threads, count):
    @cb.kernel
    def gather(x, where, sink):
        sink[cb.CUBE_POS] = churn(3000)
        x[0] = x[where[cb.CUBE_POS, cb.UNIT_POS]]

    threads(count)
    x, sink, random = np.zeros(5), np.zeros(60, np.uint32), np.random.default_rng(count)
    for _ in range(30):
        where, bad = np.zeros((60, 6), np.int64), random.choice(60, 3, replace=False)
        where[bad, 5] = 100 + bad
        with pytest.raises(IndexError) as caught:
            gather[(6, 10), (3, 2)](x, where, sink)
        error, first = caught.value, bad.min()
        assert isinstance(error, cb.KernelError)
        assert (error.cube, error.unit) == ((first % 6, first // 6, 0), (2, 1, 0))
        assert f"index {100 + first} is out of bounds for 'x' with extent 5" in str(error)
        assert "x[0] = x[where[" in str(error) and error.location.file == __file__
    gather[(6, 10), (3, 2)](x, np.zeros((60, 6), np.int64), sink)


@cb.kernel
def count_aloud(rounds, sink):
    sink[0] = churn(rounds)
    print(cb.CUBE_POS, np.float32(0.1), np.int8(-1))


@pytest.mark.parametrize(("cubes", "rounds"), [(3, 0), (200, 5000), (40_000, 0)])
def test_printing_loses_nothing(threads, cubes, rounds):
    threads(3)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        count_aloud[cubes, 1](rounds, np.zeros(1, np.uint32))
    assert sorted(output.getvalue().splitlines()) == sorted(f"{c} 0.1 -1" for c in range(cubes))


def test_an_error_of_the_stream_stops_the_launch(threads):
    threads(3)
    (closed := io.StringIO()).close()
    with contextlib.redirect_stdout(closed), pytest.raises(ValueError, match="closed file"):
        count_aloud[10**12, 1](0, np.zeros(1, np.uint32))


def test_many_python_threads_at_once(threads):
    def work(seed):
        return all((run_visits(1 + (seed * n) % 300, n * 20) == 1).all() for n in range(60))

    threads(3)
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(16)))


def when_started(flag, action):
    def watch():
        while not flag[1]:
            time.sleep(0.001)
        action()

    (watcher := threading.Thread(target=watch)).start()
    return watcher


def test_a_launch_that_was_short_before_still_lets_python_run():
    for _ in range(30):
        wait_for[1, 1](np.ones(2, np.int64))
    flag = np.zeros(2, np.int64)
    watcher = when_started(flag, lambda: flag.fill(5))
    wait_for[1, 1](flag)
    watcher.join()
    assert flag[0] == 5


@cb.kernel
def endless_grid(flag):
    flag[1] = 1


@cb.kernel
def long_loop(flag):
    cb.atomic_store(flag, 1, 1)
    flag[0] = churn(2**60 + flag[0])


@pytest.mark.parametrize("step", [1, -3])
def test_loops_that_pause_for_signals_lose_no_iteration(step):
    @cb.kernel
    def add_up(out, start, stop, inner):
        total = cb.UNIT_POS
        for i in range(start, stop, step):
            total += (i + cb.UNIT_POS) ^ 5
        for i in range(0, 3000 * step, step):
            for j in range(inner):
                total += i * j
        out[cb.UNIT_POS] = total

    out, nested = np.zeros(8, np.int64), 3 * step * 2999 * 1500
    for trips in (0, 1, 2**22, 2**22 + 1):
        add_up[1, 8](out, 11, 11 + trips * step, 3)
        assert out[7] == 7 + ((18 + step * np.arange(trips)) ^ 5).sum() + nested


@pytest.mark.parametrize(
    "launch", [lambda: wait_for[8, 1], lambda: endless_grid[2**47, 1], lambda: long_loop[4, 32]]
)
def test_ctrl_c_stops_a_launch(threads, launch):
    threads(2)
    flag = np.zeros(2, np.int64)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    watcher = when_started(flag, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        launch()(flag)
    watcher.join()
    signal.signal(signal.SIGINT, previous)
    assert (run_visits(100, 2000) == 1).all()


def test_a_handler_that_does_not_raise_lets_the_launch_go_on():
    flag = np.zeros(2, np.int64)
    previous = signal.signal(signal.SIGUSR1, lambda *_: flag.fill(run_visits(9, 10).sum()))
    watcher = when_started(flag, lambda: signal.raise_signal(signal.SIGUSR1))
    wait_for[1, 1](flag)
    watcher.join()
    signal.signal(signal.SIGUSR1, previous)
    assert flag[0] == 9


def test_code_is_freed_with_its_kernel(monkeypatch):
    programs, initialise = [], Program.__init__

    def recording(self, artefact):
        initialise(self, artefact)
        programs.append(weakref.ref(self.library))

    monkeypatch.setattr(Program, "__init__", recording)
    short_lived, flag = cb.kernel(endless_grid), np.zeros(2, np.int64)
    short_lived[1, 1](flag)
    argument = weakref.ref(flag)
    del flag
    assert argument() is None and programs[0]() is not None
    del short_lived
    gc.collect()
    assert programs[0]() is None


def test_thread_count_from_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1,4")
    monkeypatch.delenv("CUBELET_THREADS", raising=False)
    assert cores.default_thread_count() == 1
    monkeypatch.setenv("CUBELET_THREADS", "5")
    assert cores.default_thread_count() == 5
    for bad in ("0", "many", "-2", "1e3"):
        monkeypatch.setenv("CUBELET_THREADS", bad)
        with pytest.raises(cb.Error, match="CUBELET_THREADS must be a whole number"):
            cores.default_thread_count()


def test_container_quotas(tmp_path):
    files = {
        "proc/self/cgroup": "3:cpu,cpuacct:/job\n2:memory:/job\n0::/pod/box\n",
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n",
        "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/cpu/job/cpu.cfs_quota_us": "400000\n",
        "sys/fs/cgroup/cpu/job/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/pod/cpu.max": "150000 100000\n",
        "sys/fs/cgroup/pod/box/cpu.max": "max 100000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cores.cpu_quotas(tmp_path)) == [4, 2]
