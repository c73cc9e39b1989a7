"""Real models agree with ONNX Runtime. They are downloaded, so plain `pytest` leaves them out.

pip install -e ".[models]" && pytest tests/models
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.models import files, systems
from cubelet.onnx import Session

EXAMPLE = Path(__file__).parents[2] / "examples" / "semantic_search.py"
NOTES = """Refunds are paid to the card that was used,
within five days.

The café opens at eight, and closes at six.

Dogs are welcome if they are on a lead.
"""


def assert_agrees(session, peer, feeds, tolerance=1e-4):
    for found, expected in zip(session.run(None, feeds), peer(feeds), strict=True):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert np.abs(found - expected).max() <= tolerance * np.ptp(expected)


def test_minilm_at_fifty_sizes():
    path, rng = files.path_of("minilm"), np.random.default_rng(0)
    session, peer = Session(path), systems.onnxruntime()(path)
    lengths = rng.choice(np.arange(2, 100), 48, replace=False)
    for size in [(1, 1), (1, 512), *zip(rng.integers(1, 5, 48), lengths, strict=True)]:
        assert_agrees(session, peer, files.sentences(*size))
    assert len(session.compiles) <= 3
    assert session.ir().count("kernel.func") < 20, "its six layers must share their kernels"


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("resnet18", [(1,), (3,)]),
        ("distilbert", [(1, 7), (3, 50)]),
        ("vit", [(1,)]),
        ("t5", [(1, 7), (3, 50)]),
    ],
)
def test_exported_models(name, sizes):
    session, peer = Session(path := files.path_of(name)), systems.onnxruntime()(path)
    for size in sizes:
        assert_agrees(session, peer, files.feeds_of(name, *size))


@pytest.mark.parametrize("saved_as", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_semantic_search(tmp_path, saved_as):
    (path := tmp_path / "notes.txt").write_text(NOTES, saved_as[0], newline=saved_as[1])
    queries = ["how do I get my money back", "can I bring my puppy", "business hours"]
    command = [sys.executable, EXAMPLE, path, *queries, "--top", "1"]
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"}
    lines = subprocess.check_output(command, env=environment, encoding="utf-8").splitlines()
    assert [line.partition("line ")[2] for line in lines[1::2]] == [
        "1: Refunds are paid to the card that was used, within five days.",
        "6: Dogs are welcome if they are on a lead.",
        "4: The café opens at eight, and closes at six.",
    ]
