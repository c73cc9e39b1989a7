"""Jit functions among other tools: notebooks, other libraries' arrays, threads and processes."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest

import cubelet as cb

NOTEBOOK = """
import cloudpickle, pickle
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
def cell(text):
    return shell.run_cell(text, store_history=False)

cell("import numpy as np, cubelet as cb\\nscale = 2\\ndef helper(x): return x * scale")
cell("@cb.jit\\ndef f(x): return helper(x) + np.ones(1)")
for change in ("", "scale = 3", "def helper(x): return -x"):
    cell(change)
    cell("print(f(np.ones(1))[0])")
print(pickle.loads(cloudpickle.dumps(shell.user_ns["f"]))(shell.user_ns["np"].full(1, 5.0))[0])
shell.showtraceback = lambda *_, **__: None
error = cell("cb.jit(lambda x: 1 if x[0] else 2)(np.ones(1))").error_in_exec
print(str(error).splitlines()[1].strip())
"""


def test_notebook_cells(tmp_path, monkeypatch):
    pytest.importorskip("IPython")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    printed = subprocess.check_output([sys.executable, "-c", NOTEBOOK], text=True)
    source = "cb.jit(lambda x: 1 if x[0] else 2)(np.ones(1))"
    assert printed.splitlines() == ["3.0", "4.0", "0.0", "-4.0", source]


def test_torch_tensors_are_not_copied():
    torch = pytest.importorskip("torch")

    @cb.jit
    def f(x, others):
        x += others["step"]
        return x

    x = torch.zeros(3, 4)
    for _ in range(2):
        same = f(x.T[1:], {"step": torch.ones(3)})
    assert x.tolist() == [[0, 2, 2, 2]] * 3 and same.ctypes.data == x[0, 1:].data_ptr()
    with pytest.raises(cb.ArgumentError, match="detach"):
        f(torch.zeros(3, requires_grad=True), {"step": 1})


def test_jax_arrays_are_neither_copied_nor_written():
    x = pytest.importorskip("jax.numpy").arange(4.0)
    same, total = cb.jit(lambda x: (x, x.sum()))(x)
    assert (same.ctypes.data, total) == (x.unsafe_buffer_pointer(), 6)
    with pytest.raises(ValueError, match="read-only"):
        cb.jit(lambda x: x.fill(0))(x)


class Counter:
    def __init__(self):
        self.total = np.zeros(300)

    @cb.jit
    def add(self, x):
        self.total = self.total + (x @ x).sum(0)


def test_threads_with_objects_of_their_own():
    def count(seed):
        counter, x = Counter(), np.full((300, 300), float(seed))
        for _ in range(10):
            counter.add(x)
        return counter.total.tolist()

    with ThreadPoolExecutor(8) as pool:
        totals = list(pool.map(count, range(8)))
    assert totals == [[10 * (300 * seed) ** 2] * 300 for seed in range(8)]
    assert len(Counter.add.compiles) == 1


def test_a_pickle_runs_in_a_process_that_has_never_seen_its_source():
    class Shift:
        amount = np.arange(2.0)

        @cb.jit
        def __call__(self, x):
            return x + self.amount

    shift = Shift()
    f = cb.jit(lambda x: shift(x) * 2)
    assert f(np.ones(2)).tolist() == pickle.loads(pickle.dumps(f))(np.ones(2)).tolist() == [2, 4]
    code = "import pickle, sys; f, x = pickle.load(sys.stdin.buffer); print(f(x))"
    sent = cloudpickle.dumps((f, np.zeros(2)))
    printed = subprocess.check_output([sys.executable, "-c", code], input=sent)
    assert printed == b"[0. 2.]\n"
