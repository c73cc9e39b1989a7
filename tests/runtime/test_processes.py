"""Forks, fresh processes, pickles, limits on memory, and leaving."""

import pathlib
import pickle
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from soak_runtime import soak

import cubelet as cb

SUM = """
    import multiprocessing, os, signal, sys, threading, time
    from concurrent.futures import ProcessPoolExecutor

    ROUNDS = 2000

    @cb.kernel
    def add_positions(total, sink):
        for j in range(ROUNDS):
            sink[cb.CUBE_POS] = sink[cb.CUBE_POS] * 0.5 + j
        cb.atomic_add(total, 0, cb.CUBE_POS)

    def total(launch):
        launch(result := np.zeros(1, np.int64), np.zeros(1000))
        return int(result[0])
"""


def test_fork_and_spawn(script):
    source = """
    if __name__ == "__main__":
        launch = add_positions[1000, 1]
        print(total(launch))
        for method in ("fork", "spawn"):
            with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
                print(*pool.map(total, [launch] * 2), total(launch))
    """
    output = script(SUM + source, CUBELET_THREADS="3", PYTHONWARNINGS="ignore::DeprecationWarning")
    assert output.split() == ["499500"] * 7


def test_forks_while_another_thread_loads_runs_and_unloads_code(script):
    source = """
    def afresh():
        return total(cb.kernel(add_positions)[1000, 1])

    def keep_busy():
        while True:
            afresh()

    afresh()
    threading.Thread(target=keep_busy, daemon=True).start()
    for _ in range(30):
        if not (child := os.fork()):
            signal.alarm(30)
            os._exit(afresh() != 499500)
        assert os.waitpid(child, 0)[1] == 0
    """
    script(SUM + source, CUBELET_THREADS="3", PYTHONWARNINGS="ignore::DeprecationWarning")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_idle_workers_sleep_and_a_busy_daemon_does_not_spoil_the_exit(script):
    source = """
    def others():
        tasks = set(os.listdir("/proc/self/task")) - before
        return [open(f"/proc/self/task/{task}/stat").read().split()[-50] for task in tasks]

    before = set(os.listdir("/proc/self/task"))
    total(add_positions[1000, 1])
    while others() != ["S", "S"]:
        time.sleep(0.01)

    def keep_busy():
        while True:
            total(add_positions[1000, 1])

    threading.Thread(target=keep_busy, daemon=True).start()
    time.sleep(0.05)
    print("done")
    """
    assert script(SUM + source, CUBELET_THREADS="3") == "done\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_scratch_that_cannot_be_had_is_a_memory_error(script):
    source = """
    import resource

    launch = add_positions[1000, 1]
    print(total(launch))
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (16 << 20),) * 2)
    try:
        total(add_positions[1000, 1, 1 << 26])
    except MemoryError:
        print(total(launch))
    """
    assert script(SUM + source, CUBELET_THREADS="3").split() == ["499500"] * 2


def test_a_kernel_travels_with_its_source(script, tmp_path):
    (cell := tmp_path / "cell.py").write_text(
        "def twice(x):\n    return 2 * x\n"
        "def fill(out):\n    out[cb.UNIT_POS] = twice(cb.SUBCUBE_DIM) + TABLE[1]\n"
    )
    scope = {"__name__": "__main__", "cb": cb, "TABLE": np.array([0, 100])}
    exec(compile(cell.read_text(), str(cell), "exec"), scope)
    (tmp_path / "sent").write_bytes(pickle.dumps(cb.kernel(scope["fill"], subcube_dim=8)))
    cell.unlink()
    source = f"""
        import pickle
        pickle.load(open({str(tmp_path / "sent")!r}, "rb"))[1, 2](out := np.zeros(2, int))
        print(out)
    """
    assert script(source) == "[116 116]\n"


def test_the_dask_example():
    pytest.importorskip("distributed")
    example = pathlib.Path(__file__).parents[2] / "examples" / "dask_histogram.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == ["threads for each worker: [1, 1]", "equal to NumPy: True"]


def test_a_short_soak():
    soak(seed=0, launches=4000, compiles=8, threads=4)


@cb.kernel
def importable(x):
    x[1] = 1


def test_importable_kernels_go_by_name_and_faults_keep_their_place():
    assert pickle.loads(pickle.dumps(importable)) is importable
    with pytest.raises(cb.KernelError) as caught:
        importable[1, 1](np.zeros(1))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.cube) == (caught.type, str(caught.value), (0, 0, 0))


@pytest.mark.parametrize("are_others_first", [True, False])
def test_beside_numba_and_torch(script, are_others_first):
    if not (find_spec("numba") and find_spec("torch")):
        pytest.skip("numba or torch is not installed")
    others = """
    import numba, torch

    print(numba.njit(parallel=True)(lambda x: x.sum())(np.arange(1000)))
    x = torch.zeros(1, dtype=torch.int64)
    add_positions[1000, 1](x, torch.zeros(1000))
    print(int(x))
    """
    ours = "\n    print(total(add_positions[1000, 1]))\n"
    source = others + ours if are_others_first else ours + others
    assert script(SUM + source).split() == ["499500"] * 3
