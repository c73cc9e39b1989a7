"""`cubelet-run` with files and with bad input."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

PROGRAM = Path(__file__).parents[1] / "filecheck" / "tools" / "run.mlir"
SCALE = ["cubelet-run", PROGRAM, "--entry", "scale", "--count", "2"]


@pytest.mark.parametrize("how", [[], ["--interpret"]])
def test_npy_in_and_out(tool, how):
    np.save("x=1.npy", np.array([1, 2, 3], ">f4"))
    np.save("y.npy", np.zeros(3, np.float32))
    done = tool(*SCALE, *how, "x=x=1.npy", "y.npy", "-0.5", "-o", "out.npy")
    assert (done.stdout, done.stderr) == ("", "")
    assert np.load("out.npy").tolist() == [-0.5, -1, -1.5]
    assert not np.load("y.npy").any()


def test_several_outputs_go_into_an_archive(tool):
    np.save("m.npy", m := np.array([[1, 2], [3, 4.5]], ml_dtypes.bfloat16))
    assert tool("cubelet-run", PROGRAM, "m.npy", "false", "-o", "out.npz").returncode == 0
    saved = np.load("out.npz")
    assert saved["result0"].tobytes() == m.tobytes() and not saved["result1"]
    done = tool("cubelet-run", PROGRAM, "m.npy", "false", "-o", "out.npy")
    assert "save them in an .npz file" in done.stderr


def test_random_inputs_follow_the_seed(tool):
    runs = [tool(*SCALE, "random:3", "zeros:3", "1", "--seed", seed).stdout for seed in "112"]
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("x=ones:3", "scale needs a value for y, a"),
        ("1 2 3 4", "scale(x, y, a) takes 3 arguments, not 4"),
        ("z=1", "has no parameter 'z'"),
        ("x=ones x=ones", "has no parameter 'x' left to fill"),
        ("ones zeros:3 1", "bad value for 'x': its shape is not fixed"),
        ("[1,[2]] zeros:3 1", "bad value for 'x': expected numbers, in lists of equal length"),
        ("[1,2 zeros:3 1", "Write a number, a list"),
        ("ones:3x3 zeros:3 1", "'x' must have shape (?,), not (3, 3)"),
        ("ones:3 zeros:3 [1]", "'a' must be float32"),
        ("ones:99999999999999999 zeros:3 1", "bad value for 'x'"),
        ("absent.npy zeros:3 1", "absent.npy: No such file"),
        ("doubles.npy zeros:3 1", "doubles.npy holds float64, not float32"),
        ("objects.npy zeros:3 1", "Object arrays cannot be loaded"),
        ("text.npy zeros:3 1", "bad value for 'x'"),
        ("--entry absent", "no entry point 'absent'"),
        ("--entry main zeros 2", "2 is not a value of bool"),
        ("-o out.txt", "must end in .npy or .npz"),
    ],
)
def test_bad_input(tool, inputs, message):
    np.save("doubles.npy", np.ones(3))
    np.save("objects.npy", np.array([None]))
    Path("text.npy").write_text("1, 2, 3")
    done = tool(*SCALE, *inputs.split())
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr


def test_numbers_as_numpy_and_python_print_them(tool):
    done = tool(*SCALE, "x=[.5, 1., -inf,]", "y=zeros:3", "a=-2e0")
    assert done.stdout == "y = [-1.0, -2.0, inf]\n"
