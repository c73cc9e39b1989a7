"""Kernels as a program might write them: long chains, and many exits."""

import runpy

import numpy as np
import pytest

import cubelet as cb


def generated(tmp_path, lines):
    body = "".join(f"    {line}\n" for line in ["i = cb.ABSOLUTE_POS", *lines])
    path = tmp_path / "generated.py"
    path.write_text(f"import cubelet as cb\n@cb.kernel\ndef run(x, y):\n{body}")
    return runpy.run_path(str(path))["run"]


def test_a_long_chain_of_index_arithmetic(tmp_path):
    steps = [f"j = (j * 3 + {n}) ^ i" for n in range(400)]
    kernel = generated(tmp_path, ["j = i", *steps, "y[i] = x[j % 100]"])
    x, y = np.arange(100), np.zeros(64, int)
    kernel[1, 64](x, y)
    want = i = np.arange(64)
    for n in range(400):
        want = (want * 3 + n) ^ i
    np.testing.assert_array_equal(y, want % 100)


def exits(count):
    return [line for n in range(count) for line in (f"if x[i] == {n}: return", "y[i] += 1")]


def test_many_early_exits(tmp_path):
    x, y = np.arange(0, 128, 16), np.zeros(8, int)
    generated(tmp_path, exits(100))[1, 8](x, y)
    np.testing.assert_array_equal(y, np.minimum(x, 100))


def test_too_many_early_exits_are_refused(tmp_path):
    with pytest.raises(cb.CompileError, match=r"generated.py:\d+:\d+: .* more than 128 deep"):
        generated(tmp_path, exits(130))[1, 8](np.zeros(8, int), np.zeros(8, int))
