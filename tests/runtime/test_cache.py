"""The disk cache saves compiles, and nothing that happens to it gives a wrong result."""

import os
import pathlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cubelet as cb
from cubelet.core.target import find_target, host_target
from cubelet.runtime import cache
from cubelet.runtime.library import runtime


@pytest.fixture
def folder(tmp_path, monkeypatch):
    runtime()
    monkeypatch.setenv("CUBELET_CACHE_DIR", str(tmp_path))
    return cache.folder()


def answer(out):
    out[0] = 42


def run_afresh(**options):
    cb.kernel(answer, **options)[1, 1](out := np.zeros(1))
    assert out[0] == 42


def test_options_are_part_of_the_key(folder, compiles):
    for _ in range(2):
        run_afresh(), run_afresh(checked=False), run_afresh(subcube_dim=8)
    assert len(compiles) == len(list(folder.iterdir())) == 3
    assert cache.make_key(host_target()) != cache.make_key(find_target("x86-64-v2"))
    assert folder.stat().st_mode & 0o777 == 0o700


def test_a_damaged_entry_is_built_again(folder, compiles):
    run_afresh()
    (entry,) = folder.iterdir()
    good = entry.read_bytes()
    cache.store("other", "a value of another key")
    flipped = good[:200] + bytes([good[200] ^ 1]) + good[201:]
    for damaged in (b"", good[:-1], flipped, (folder / "other").read_bytes()):
        entry.write_bytes(damaged)
        run_afresh()
    run_afresh()
    assert len(compiles) == 5


def test_a_full_disk_leaves_nothing_behind(folder, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pathlib.Path, "write_bytes", write_half)
    run_afresh()
    assert not list(folder.iterdir())


def test_a_folder_that_is_unusable_or_not_private_is_not_used(folder, monkeypatch, tmp_path):
    cache.store("key", 1)
    folder.chmod(0o777)
    assert cache.load("key") is None
    (tmp_path / "file").touch()
    for root in (str(tmp_path / "file" / "below"), "off"):
        monkeypatch.setenv("CUBELET_CACHE_DIR", root)
        assert cache.folder() is None
    run_afresh()


def test_readers_see_whole_entries(folder):
    def write_and_read(number):
        cache.store("key", [number] * 20_000)
        return len(set(cache.load("key")))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, range(100))) == {1}


def test_the_least_recently_used_entries_go(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1 << 20)
    monkeypatch.setattr(cache, "_bytes_until_pruning", 0)
    cache.store("in use", 1)
    for number in range(30):
        cache.store(str(number), bytes(100_000))
        os.utime(folder / str(number), (number, number))
        assert sum(file.stat().st_size for file in folder.iterdir()) <= 1 << 20
    assert cache.load("in use") and cache.load("29") and not cache.load("0")


def test_a_new_process_needs_no_xdsl_until_a_helper_changes(script, tmp_path):
    source = """
        import sys
        import helpers

        @cb.kernel
        def add(out):
            out[0] = helpers.plus(10) + helpers.TABLE[1]

        add[1, 1](out := np.zeros(1, np.int64))
        print(out[0], "xdsl" in sys.modules)
    """
    helper = "import numpy\nSTEP = {}\nTABLE = numpy.array([0, {}])\ndef plus(x): return x + STEP\n"
    runs = [(1, 0, "11 True"), (1, 100, "111 False"), (2000, 0, "2010 True")]
    for step, entry, expected in runs:
        (tmp_path / "helpers.py").write_text(helper.format(step, entry))
        assert script(source).strip() == expected
