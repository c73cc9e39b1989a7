"""Models in `cubelet-opt` and `cubelet-run`."""

import numpy as np
import onnx
import pytest
from onnx_sessions.samples import assert_close, linear, model_of, noise


@pytest.fixture
def w(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, w = linear()
    onnx.save(model, "linear.onnx")
    return w


@pytest.mark.parametrize("flags", [[], ["--interpret", "--size", "n=3"]])
def test_run(tool, w, flags):
    np.save("x.npy", x := noise(3, 40))
    assert not tool("cubelet-run", "linear.onnx", "x=x.npy", "-o", "all.npz", *flags).stderr
    assert_close(np.load("all.npz")["y"], x.astype(np.float64) @ w)


def test_opt_gives_ir_that_reads_back(tool, w):
    text = tool("cubelet-opt", "linear.onnx", "--size", "n=7", "--print-debuginfo").stdout
    assert "f32[7, 40]" in text and "load_constant @w" in text and "MatMul node" in text
    assert "kernel.func" in tool("cubelet-opt", "-p", "lower-to-kernel", input=text).stdout
    checked = tool("cubelet-opt", "linear.onnx", "-p", "lower-to-expr", "--check-each-pass")
    assert "expr.node" in checked.stdout and not checked.stderr


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("cubelet-run linear.onnx", "needs a value for x"),
        ("cubelet-run linear.onnx zeros:2x3", "'x' must have the shape ['n', 40], not [2, 3]"),
        ("cubelet-run linear.onnx ones:1x40 --steps 2", "--steps is for graphs"),
        ("cubelet-opt absent.onnx", "cannot read absent.onnx"),
        ("cubelet-opt linear.onnx --size m=1", "no dimension 'm'"),
        ("cubelet-opt rank.onnx", "Give each as --size NAME=N"),
    ],
)
def test_errors(tool, w, command, said):
    onnx.save(model_of("g (int64[n] x) => (y) { y = ConstantOfShape(x) }"), "rank.onnx")
    done = tool(*command.split())
    assert done.returncode == 1 and said in done.stderr and "Traceback" not in done.stderr
