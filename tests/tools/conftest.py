from pathlib import Path

import pytest

SAMPLE = {"xdsl.universe": "sample:UNIVERSE", "cubelet.plugins": "sample:PLUGIN"}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a package's entry points visible to the tools that this test starts."""
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{Path(__file__).with_name('sample_plugin')}")

    def install(name="sample", entry_points=SAMPLE):
        (folder := tmp_path / f"{name}-1.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        groups = (f"[{group}]\n{name} = {value}\n" for group, value in entry_points.items())
        (folder / "entry_points.txt").write_text("".join(groups))

    return install


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
