"""Saved state. A sample of each version of the format stays here, and must always open."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors import safe_open

import cubelet as cb
from cubelet.frontends.graph import files, saving

SAMPLES = Path(__file__).parent / "samples"
SAMPLE = SAMPLES / "state-1.safetensors"
SAVED = {
    "t": np.uint16(3),
    "plain": np.array([1, -2], ml_dtypes.bfloat16),
    "table": np.int8([[[7, 7]] * 3, [[7, 7], [1, -2], [1, -2]]]),
    "grid": np.float32([[3, 3], [0, 0], [0, 0]]),
}


@pytest.fixture(scope="module")
def loaded(interpret):
    return cb.load(SAMPLES / "state.mlir", interpret=interpret)


@pytest.fixture
def program(loaded):
    session = loaded.session()
    session.load_state(SAMPLE)
    return session


def test_the_sample_opens_and_steps_go_on_from_it(program):
    np.testing.assert_equal(program.state(), SAVED, strict=True)
    program.step(x=[5, 6])
    assert program.state()["table"][1].tolist() == [[7, 7], [1, -2], [1, -2], [5, 6]]


def test_both_engines_write_the_bytes_of_the_sample(loaded, tmp_path):
    session, path = loaded.session(), tmp_path / "état"
    for _ in range(2):
        session.step(x=[1, -2])
    session.save_state(path)
    assert path.read_bytes() == SAMPLE.read_bytes()
    with safe_open(path, "numpy") as file:
        assert file.metadata()["version"] == "1"
        assert file.get_tensor("table/indices").tolist() == [[1, 1], [1, 2]]


def test_fresh_state_is_restored_too(loaded, program, tmp_path):
    loaded.session().save_state(tmp_path / "fresh")
    program.load_state(tmp_path / "fresh")
    np.testing.assert_equal(program.state(), loaded.session().state(), strict=True)


def test_a_failed_save_keeps_the_old_file(program, tmp_path, monkeypatch):
    def fill_the_disk(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "state").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(cb.Error, match=r"cannot write .*state: No space left"):
        program.save_state(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def refuse(program, path, message):
    with pytest.raises(cb.Error, match=f"cannot restore the state in .*{path.name}: .*{message}"):
        program.load_state(path)
    np.testing.assert_equal(program.state(), SAVED, strict=True)


def test_a_cut_or_damaged_file_changes_nothing(program, tmp_path):
    data, path = SAMPLE.read_bytes(), tmp_path / "state"
    for length in range(0, len(data), 29):
        path.write_bytes(data[:length])
        refuse(program, path, "it ends at byte")
    path.write_bytes(data[:-1] + b"\1")
    refuse(program, path, "it is damaged")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": "2"}, "it has version 2, but only 1 can be read"),
        ({"format": "pt"}, "it holds no saved state"),
        ({"variables": "{}"}, "it lacks 't'"),
        ({"table/indices": np.int64([[1, 1], [1, 3]])}, "of 'table' do not agree"),
        ({"table/indices": np.int64([[1, 1], [1, 1]])}, "of 'table' do not agree"),
        ({"table/extents": np.int64([3, 3])}, "l of 'table' is 3, but is fixed at 2"),
        ({"table/entries": np.int8([[0, 0], [0, 9]])}, "its values lie in -8 to 7"),
        ({"grid/entries": np.ones((1, 6, 2), "f")}, "r of 'grid' is 5, but is fixed at 4"),
        ({"grid/entries": np.ones((1, 2, 3), "f")}, r"'grid' cannot have the shape \[2, 3\]"),
    ],
)
def test_an_inconsistent_file_changes_nothing(program, tmp_path, changes, message):
    tensors, _, texts = files.read_safetensors(files.map_file(SAMPLE))
    tensors = {name: changes.get(name, x) for name, x in tensors.items()}
    texts = {name: changes.get(name, x) for name, x in texts.items()}
    files.write_safetensors(
        tmp_path / "state", tensors, texts | {"crc32": saving._checksum(tensors)}
    )
    refuse(program, tmp_path / "state", message)


def test_the_state_of_another_graph_is_refused(program, tmp_path):
    other = tmp_path / "other.mlir"
    other.write_text((SAMPLES / "state.mlir").read_text().replace("u16", "u32"))
    cb.load(other, interpret=True).save_state(tmp_path / "state")
    refuse(program, tmp_path / "state", "'t' has dtype u32, but u16 in the graph")
