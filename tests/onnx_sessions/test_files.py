"""Model files, their external data, and what the disk cache keeps of them."""

import os
import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx_sessions import mutate
from onnx_sessions.samples import assert_close, linear, model_of, noise

import cubelet as cb
from cubelet.frontends.onnx import source
from cubelet.onnx import Session
from cubelet.runtime import stored_arrays

WIDE = 7000
"""With 40 rows, enough for the file to be mapped."""
X = noise(3, 40, seed=9)


def check(session, w):
    assert_close(session.run(None, {"x": X})[0], X.astype(np.float64) @ w)


def save(path, seed=0, location=None):
    model, w = linear(outputs=WIDE, seed=seed)
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=bool(location), location=location)
    return w


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUBELET_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_warm_start_imports_neither_xdsl_nor_onnx(tmp_path):
    w = save(path := tmp_path / "model.onnx", location="data")
    Session(path)
    script = """if True:
        import sys, numpy as np
        from cubelet.onnx import Session
        session = Session("model.onnx")
        np.save("y.npy", session.run(None, {"x": np.ones((2, 40), "f")})[0])
        assert not session.compiles and not {"xdsl", "onnx", "google"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_close(np.load(tmp_path / "y.npy"), np.ones((2, 40)) @ w)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_threads_and_memory_stay_within_bounds(tmp_path):
    save(path := tmp_path / "model.onnx")
    Session(path)
    script = """if True:
        import mmap, os, numpy as np
        from cubelet.onnx import Session
        def usage():
            pages = int(open("/proc/self/statm").read().split()[1])
            return np.array([len(os.listdir("/proc/self/task")), pages * mmap.PAGESIZE >> 20])
        before = usage()
        for threads in (1, 3):
            session = Session("model.onnx", threads=threads)
            for rows in range(200, 230):  # Results of 6 MB, each a little larger than the last.
                session.run(None, {"x": np.ones((rows, 40), "f")})
            workers, megabytes = usage() - before
            assert workers == threads - 1 and megabytes < 80, (workers, megabytes)
    """
    environment = os.environ | {"CUBELET_THREADS": "4"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize("location", [None, "data"])
def test_new_contents_under_the_same_name_and_time(tmp_path, monkeypatch, location):
    monkeypatch.setattr(source, "_SETTLED_NS", 0)
    first = save(path := tmp_path / "model.onnx", 0, location)
    second = save(tmp_path / "other" / "model.onnx", 1, location)
    old, file = Session(path), tmp_path / (location or path.name)
    times = file.stat().st_atime_ns, file.stat().st_mtime_ns
    file.write_bytes((tmp_path / "other" / file.name).read_bytes())
    os.utime(file, ns=times)
    check(Session(path), second)
    check(old, first)
    with pytest.raises(cb.Error, match=f"{file.name} has been overwritten"):
        old.ir()


def test_damaged_weights_are_packed_again_without_a_compile(tmp_path, cache):
    w = save(path := tmp_path / "model.onnx")
    Session(path)
    (stored,) = cache.glob("*/arrays/*")
    good = stored.read_bytes()
    for damaged in (good[:999] + bytes([good[999] ^ 1]) + good[1000:], good[:-64], b"", None):
        stored.unlink()
        if damaged is not None:
            stored.write_bytes(damaged)
        check(session := Session(path), w)
        assert not session.compiles and stored.read_bytes() == good


def test_without_a_cache_the_file_may_change_too(tmp_path, monkeypatch):
    monkeypatch.setenv("CUBELET_CACHE_DIR", "off")
    table, path = noise(WIDE, 40), tmp_path / "model.onnx"
    onnx.save(model_of("g (int64[n] i) => (y) { y = Gather(table, i) }", table=table), path)
    session = Session(path)
    path.write_bytes(b"")
    np.testing.assert_array_equal(session.run(None, {"i": [5, -1]})[0], table[[5, -1]])


def test_stored_arrays_are_bounded(cache, monkeypatch):
    monkeypatch.setattr(stored_arrays, "MAX_BYTES", 5 << 20)
    for key, size in {"a": 2 << 20, "b": 2 << 20, "c": 2 << 20, "d": 6 << 20}.items():
        stored_arrays.store(key, [np.ones(size, np.uint8)], size, lambda: None)
        for number, file in enumerate(sorted(cache.glob("*/arrays/*"))):
            os.utime(file, (number, number))
    assert [stored_arrays.load(key) is not None for key in "abcd"] == [False, True, True, False]


def relocated(folder, location):
    """A model in `folder / "inside"`, whose data is in `folder`, and said to be at `location`."""
    w = save(folder / "model.onnx", location="data")
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    (folder / "inside").mkdir()
    (path := folder / "inside" / "model.onnx").write_bytes(model.SerializeToString())
    return path, w


@pytest.mark.parametrize("location", ["../data", "{}/data", "link", "up/data", "a/../../data"])
def test_data_outside_the_folder_is_refused(tmp_path, location):
    path, _ = relocated(tmp_path, location.format(tmp_path))
    (path.parent / "link").symlink_to(tmp_path / "data")
    (path.parent / "up").symlink_to(tmp_path)
    with pytest.raises(cb.Error, match="outside its folder"):
        Session(path)


def test_the_cache_does_not_let_outside_data_in(tmp_path):
    path, w = relocated(tmp_path, "data")
    (data := path.parent / "data").write_bytes((tmp_path / "data").read_bytes())
    check(Session(path), w)
    data.unlink()
    data.symlink_to(tmp_path / "data")
    with pytest.raises(cb.Error, match="outside its folder"):
        Session(path)


def test_a_folder_of_links_as_hugging_face_keeps_one(tmp_path):
    w = save(tmp_path / "blobs" / "model.onnx", location="data")
    (tmp_path / "snapshot").mkdir()
    for name in ("model.onnx", "data"):
        blob = (tmp_path / "blobs" / name).rename(tmp_path / "blobs" / name[::-1])
        (tmp_path / "snapshot" / name).symlink_to(blob)
    check(Session(tmp_path / "snapshot" / "model.onnx"), w)


def test_external_data_travels_in_a_pickle(tmp_path):
    w = save(path := tmp_path / "model.onnx", location="data")
    pickled = pickle.dumps(Session(path))
    (tmp_path / "data").unlink()
    check(pickle.loads(pickled), w)


def test_data_that_is_missing_or_short(tmp_path):
    save(path := tmp_path / "model.onnx", location="data")
    with pytest.raises(cb.Error, match="Give the model's path"):
        Session(path.read_bytes())
    os.truncate(tmp_path / "data", 100)
    with pytest.raises(cb.Error, match="'w' is damaged: it has 100 bytes"):
        Session(path)
    (tmp_path / "data").unlink()
    with pytest.raises(cb.Error, match="data is no file"):
        Session(path)


@pytest.mark.parametrize(
    ("contents", "said"),
    [
        (None, "cannot read .*model.onnx: No such file"),
        (b"", "not an ONNX model"),
        (b"<!DOCTYPE html>\n<html>", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (linear()[0].SerializeToString()[:2000], "cut short"),
        (model_of("g (bool x, bool x) => (x) {}").SerializeToString(), "'x' more than once"),
    ],
    ids=["absent", "empty", "html", "pointer", "short", "twice"],
)
def test_files_that_are_no_models(tmp_path, contents, said):
    if contents is not None:
        (tmp_path / "model.onnx").write_bytes(contents)
    with pytest.raises(cb.Error, match=said):
        Session(tmp_path / "model.onnx")


def test_mutants_run_or_are_refused():
    outcomes = [mutate.outcome(seed) for seed in range(150)]
    assert {"ran", "refused"} == set(outcomes)
