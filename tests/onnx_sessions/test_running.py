"""Sessions: how they are called, what they say to wrong feeds, and when they compile."""

import copy
import io
import pickle
import platform
import re
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest
from onnx import helper
from onnx_sessions.samples import assert_close, encoder, linear, model_of, noise

import cubelet as cb
from cubelet.onnx import InferenceSession, Session, backend
from cubelet.runtime import progress

PAIR = model_of(
    """g (float[n, 3] a, float[n, 3] b) => (float[n, 3] sum, float[n, 3] difference) {
        sum = Add(a, b)
        difference = Sub(a, b)
    }"""
)
A, B = noise(5, 3), noise(5, 3, seed=1)


@pytest.fixture(scope="module")
def pair():
    session = Session(PAIR)
    session.run(None, {"a": A, "b": B})  # From here on, feeds meet the native checks first.
    return session


@pytest.fixture(scope="module")
def transformer():
    model, twin = encoder(layers=2)
    return Session(model), twin


def test_outputs_come_in_the_order_asked_for(pair):
    feeds = {"b": B, "a": A}
    np.testing.assert_array_equal(pair.run(None, feeds), [A + B, A - B])
    np.testing.assert_array_equal(pair.run([], feeds), [A + B, A - B])
    np.testing.assert_array_equal(pair.run(("difference", "sum"), feeds), [A - B, A + B])
    found = pair.run(output_names=["difference"], input_feed=feeds, run_options=None)
    np.testing.assert_array_equal(found, [A - B])


def test_it_takes_onnx_runtimes_arguments(tmp_path):
    (path := tmp_path / "modèle 1.onnx").write_bytes(PAIR.SerializeToString())
    options = SimpleNamespace(intra_op_num_threads=1)
    for session in (
        InferenceSession(str(path), options, ["CUDAExecutionProvider", "CPUExecutionProvider"]),
        InferenceSession(path_or_bytes=path, sess_options=None, providers=None),
        InferenceSession(path.read_bytes()),
    ):
        np.testing.assert_array_equal(session.run(["sum"], {"a": A, "b": B}), [A + B])


def test_it_describes_the_model():
    model = model_of(
        "g (int64[n, 2, ?] x, int64[1] k) => (int64[n, 2, ?] y) { y = Mul(x, k) }", k=np.array([3])
    )
    helper.set_model_props(model, {"labels": "cat, dog"})
    session = Session(model, interpret=True)
    session.get_inputs()[0].shape[0] = 1  # People do this to make up an input.
    ports = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    assert [[port[:3] for port in each] for each in ports] == [
        [("x", "tensor(int64)", ["n", 2, None])],
        [("y", "tensor(int64)", ["n", 2, None])],
        [("k", "tensor(int64)", [1])],
    ]
    assert session.get_modelmeta().custom_metadata_map == {"labels": "cat, dog"}


def test_a_feed_overrides_an_initializer():
    session = Session(model_of("g (float[n, 3] x, float[3] k) => (y) { y = Mul(x, k) }", k=B[0]))
    for feeds, factor in ({}, B[0]), ({"k": B[1]}, B[1]), ({}, B[0]), ({"k": B[2]}, B[2]):
        np.testing.assert_array_equal(session.run(None, {"x": A, **feeds})[0], A * factor)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, 0)[::2],
        lambda x: x.astype(">f4"),
        lambda x: np.frombuffer(b" " + x.tobytes(), np.float32, offset=1).reshape(x.shape),
        np.ndarray.tolist,
        memoryview,
    ],
)
def test_feeds_in_any_form(pair, form):
    (found,) = pair.run(["sum"], MappingProxyType({"a": form(A), "b": B}))
    np.testing.assert_array_equal(found, A + B)
    np.testing.assert_array_equal(pair.run(["sum"], {"a": form(A), "b": B})[0], A + B)


@pytest.mark.parametrize("interpret", [False, True])
def test_results_are_new_arrays(interpret):
    text = "g (float[n, 3] x, float s) => (x, w, y, t) { y = Identity(x) t = Neg(s) }"
    session = Session(model_of(text, w=(w := noise(300))), interpret=interpret)
    for s in (2, np.float32(2), np.array(2, np.float32), np.array(2, np.float32)):
        results = session.run(None, {"x": (x := A.copy()), "s": s})
        for found, expected in zip(results, (A, w, A, -2), strict=True):
            assert type(found) is np.ndarray
            np.testing.assert_array_equal(found, expected)
            found[...] = 0
        np.testing.assert_array_equal(x, A)


@pytest.mark.parametrize(
    ("names", "feeds", "said"),
    [
        (None, {"a": A}, "no feed for 'b'\nIts inputs are 'a', 'b'."),
        (None, {"a": A, "c": B}, "has no input 'c'"),
        (None, {"a": A, "b": B, "c": B}, "has no input 'c'"),
        (None, {"a": A, "b": B.astype(float)}, "'b' must hold float32, not float64"),
        (None, {"a": A, "b": B[0]}, "'b' must have rank 2"),
        (None, {"a": A[:, :2].copy(), "b": B}, "'a' must have the shape ['n', 3], not [5, 2]"),
        (None, {"a": A, "b": B[:4]}, "'n' is 5 in axis 0 of 'a', but 4 in axis 0 of 'b'"),
        (None, {"a": A, "b": None}, "'b' must be an array, not NoneType"),
        (None, {"a": A, "b": "text"}, "'b' must hold float32"),
        (None, {"a": A, "b": [[1, 2, 3], [4]]}, "'b' is not an array of float32"),
        (None, [A, B], "must map names to arrays"),
        (["total"], {"a": A, "b": B}, "no output 'total'\nIts outputs are 'sum', 'difference'."),
        ("sum", {"a": A, "b": B}, "must be None or a list of names"),
    ],
)
def test_wrong_calls(pair, names, feeds, said):
    with pytest.raises(cb.ArgumentError, match=re.escape(said)):
        pair.run(names, feeds)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"colour": 1}, "no option 'colour'"),
        ({"dims": {"m": 1}}, "no dimension 'm'\nThe open ones are 'n'"),
        ({"dims": {"n": -1}}, "'n' cannot be -1"),
        ({"threads": -2}, "threads must be a whole number"),
        ({"precision": "high"}, "precision"),
    ],
)
def test_wrong_options(options, said):
    with pytest.raises(cb.ArgumentError, match=said):
        Session(PAIR, **options)


def test_fixed_dimensions():
    session = Session(PAIR, dims={"n": np.int64(5)})
    assert "f32[5, 3]" in session.ir(stage="ssa")
    np.testing.assert_array_equal(session.run(None, {"a": A, "b": B})[0], A + B)
    with pytest.raises(cb.ArgumentError, match="'n' is 5 in the option `dims`, but 4"):
        session.run(None, {"a": A[:4], "b": B[:4]})


def test_code_for_another_cpu_can_be_seen_but_not_run():
    cpu = "x86-64-v3" if platform.machine() in ("aarch64", "arm64") else "neoverse-n1"
    session = Session(PAIR, cpu=cpu)
    assert re.search("vaddps|fadd", session.ir(stage="asm"))
    with pytest.raises(cb.Error, match="cannot run code for the CPU"):
        session.run(None, {"a": A, "b": B})


def test_one_compile_serves_all_sizes(transformer):
    (session, twin), rng = transformer, np.random.default_rng(0)
    for shape in [(1, 1), (1, 40), *rng.integers(1, (6, 41), (48, 2))]:
        ids = rng.integers(0, 50, shape)
        assert_close(session.run(None, {"ids": ids})[0], twin(ids))
    assert session.compiles == ["for all sizes"]


def test_feeds_that_the_model_cannot_take(transformer):
    session, _ = transformer
    with pytest.raises(cb.ArgumentError, match=r"Add node.*cannot take batch = 1, length = 41"):
        session.run(None, {"ids": np.zeros((1, 41), np.int64)})
    with pytest.raises(IndexError, match=r"Gather node.*index 50"):
        session.run(None, {"ids": np.array([[3, 50]])})
    with pytest.raises(cb.ArgumentError, match="'ids' must hold int64, not float64"):
        session.run(None, {"ids": [[3.5]]})


def test_layers_share_their_kernels():
    def kernels(layers):
        return Session(encoder(layers)[0], interpret=True).ir().count("kernel.func")

    assert kernels(6) == kernels(3)


def test_extents_that_broadcast_get_a_version_of_their_own():
    session = Session(model_of("g (float[n, 3] a, float[m, 3] b) => (y) { y = Add(a, b) }"))
    for a, b in (A, B), (A, B[:1]), (A[:1], B), (A[:0], B[:1]), (A, B):
        np.testing.assert_array_equal(session.run(None, {"a": a, "b": b})[0], a + b)
    assert len(session.compiles) == 2
    with pytest.raises(cb.Error, match="cannot broadcast"):
        session.run(None, {"a": A, "b": B[:2]})


def test_one_row_through_large_weights_gets_a_version_of_its_own():
    w = noise(1024, 1024)
    session = Session(model_of("g (float[b, t, 1024] x) => (y) { y = MatMul(x, w) }", w=w))
    results = {}
    for shape in [(2, 1), (1, 2), (1, 1), (1, 3), (0, 1)] * 2:
        (found,) = session.run(None, {"x": (x := noise(*shape, 1024))})
        assert_close(found, x.astype(np.float64) @ w)
        np.testing.assert_array_equal(found, results.setdefault(shape, found))
    assert session.compiles == ["for all sizes", "for b = 1, t = 1"]


def test_code_that_depends_on_the_feeds():
    text = "g (float[n, 3] x, int64[1] axes) => (y) { y = ReduceMax <keepdims = 0> (x, axes) }"
    session = Session(model_of(text))
    for axis in (0, 1, 0, 1):
        (found,) = session.run(None, {"x": A, "axes": np.array([axis])})
        np.testing.assert_array_equal(found, A.max(axis))
    assert session.compiles == ["for the value of 'axes'"] * 2
    with pytest.raises(cb.ArgumentError, match="depends on its feeds"):
        session.ir()
    assert "reduce" in session.ir({"x": A, "axes": [1]}, stage="ssa")


def test_an_input_of_any_rank():
    session = Session(model_of("g (float[] x) => (y) { y = Neg(x) }"))
    for x in (A, A[0], A, A[0]):
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x)


def test_strided_models_are_planned_for_long_inputs():
    text = "g (float[n, 1, t] x) => (y) { y = Conv <strides = [100]> (x, w) }"
    text = Session(model_of(text, w=noise(8, 1, 100)), interpret=True).explain()
    assert "with n = 2, t = 8192" in text


def test_explain_measures_with_feeds():
    session = Session(linear()[0], interpret=True)
    assert "measured" not in session.explain()
    assert re.search(r"(?s)measured.*MatMul node", session.explain({"x": noise(3, 40)}))


def test_threads_share_a_session(transformer):
    session, twin = pickle.loads(pickle.dumps(transformer[0])), transformer[1]
    batches = [np.random.default_rng(n).integers(0, 50, (1 + n % 3, 1 + n)) for n in range(40)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda ids: session.run(None, {"ids": ids})[0], batches))
    for found, ids in zip(results, batches, strict=True):
        assert_close(found, twin(ids))


def test_a_copy_keeps_the_options(tmp_path):
    (path := tmp_path / "pair.onnx").write_bytes(PAIR.SerializeToString())
    session = Session(path, dims={"n": 5})
    path.unlink()
    for other in pickle.loads(pickle.dumps(session)), copy.deepcopy(session):
        np.testing.assert_array_equal(other.run(None, {"a": A, "b": B})[0], A + B)
        with pytest.raises(cb.ArgumentError, match="dims"):
            other.run(None, {"a": A[:4], "b": B[:4]})


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress(monkeypatch, on_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: on_terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setenv("CUBELET_CACHE_DIR", "off")
    Session(PAIR)
    shown = r"(?s).*compiling 'model', \d+ s: step (\d+) of \1, machine code\r\x1b\[K"
    assert re.fullmatch(shown if on_terminal else "", stream.getvalue())


def test_the_backend_adapter():
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA")
    outputs = backend.prepare(PAIR).run([A, B])
    np.testing.assert_array_equal([outputs[0], outputs["difference"]], [A + B, A - B])
    np.testing.assert_array_equal(backend.run_model(PAIR, {"b": B, "a": A})[1], A - B)
    np.testing.assert_array_equal(
        backend.run_node(helper.make_node("Abs", "x", "y"), [A]), [abs(A)]
    )
    with pytest.raises(cb.ArgumentError, match="takes 2 inputs, not 1"):
        backend.prepare(PAIR).run(A)
