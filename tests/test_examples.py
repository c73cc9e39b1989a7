"""The examples run. Each compares its result with NumPy's, and raises if they differ."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("cube_sums.py", "3907 cubes"),
        ("histogram.py", "262144 pixels"),
        ("blur.py", "512 x 512"),
        ("routing.py", "the experts had"),
        ("sliding_window.py", "the ring holds 8"),
        ("quantized_linear.py", "four bits cost"),
        ("pipeline.py", "19 frames came through"),
    ],
)
def test_with_no_arguments(run, name, said):
    assert said in run(name)


def test_on_a_grey_file_of_odd_size(run, tmp_path):
    given, saved = tmp_path / "café.png", tmp_path / "blurred.png"
    Image.fromarray(data.camera()[100:137, 200:275]).save(given)
    assert "2775 pixels" in run("histogram.py", given)
    assert "75 x 37" in run("blur.py", given, "--output", saved)
    assert np.asarray(Image.open(saved)).shape == (37, 75, 3)
