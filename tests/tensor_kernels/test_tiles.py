"""Products on AMX and VNNI: on the real units if this CPU has them, and always on emulated ones."""

import ml_dtypes
import numpy as np
import pytest
from product_errors import DATA, DEPTHS, errors, product

import cubelet as cb
from cubelet.core import dtypes, target
from cubelet.core.weights import prepare_weights
from cubelet.dialects import ssa
from cubelet.dialects.expr import NodeOp
from cubelet.lowering import pipeline
from cubelet.runtime.loading import load_module

HOST = target.host_target()
on_amx = pytest.mark.parametrize("cpu", ["emulated-amx", *["host"] * HOST.has_amx])
on_bytes = pytest.mark.parametrize(
    "cpu", ["emulated-amx", "emulated-vnni", *["host"] * (HOST.has_amx or HOST.has_vnni)]
)
ODD = np.float32([np.inf, -np.inf, np.nan, 1e-45, -1e-39, 2e-38, 1e-33, 1e-28, 1e35, 3.4028235e38])


def matmul(b, x, y):
    return b.matmul(x, y)


def widening(dtype):
    return lambda b, x, y: b.matmul(b.cast(x, dtype), b.cast(y, dtype))


def plans(made):
    """For each product: the forms of its factors and whether the right is packed, or None."""
    nodes = (op for op in made.planned().walk() if isinstance(op, NodeOp))
    found = (node.metadata for node in nodes if node.operation == "matmul")
    return [(x["left"], x["right"], x["packed"]) if "left" in x else None for x in found]


def assert_as_good_as_f32(got, a, b):
    a, b = a.astype(float), b.astype(float)
    assert (abs(got - a @ b) <= 2.0**-22 * (abs(a) @ abs(b))).all()


@on_amx
@pytest.mark.parametrize("data", DATA)
def test_split_products_have_at_most_twice_the_error_of_multiply_adds(cpu, data):
    for depth in DEPTHS:
        split, plain = errors(data, depth, cpu, ("f32", "fma"))
        assert (split != plain).any(), "the tiles were not used"
        assert (split <= 2 * plain).all()


@on_amx
@pytest.mark.parametrize("exponents", [(-3, 3), (-79, 99), (-149, 127)])
def test_the_identity_changes_no_bit(cpu, exponents):
    rng = np.random.default_rng(0)
    x = np.ldexp(rng.uniform(1, 1.999, (96, 96)), rng.integers(*exponents, (96, 96)))
    x = (x * rng.choice([-1, 1], x.shape)).astype(np.float32)
    x[0, :2] = np.float32(2) - np.float32([2**-23, 2**-8])  # Their first piece rounds up.
    identity = np.eye(96, dtype=np.float32)
    np.testing.assert_array_equal(product(cpu, "f32")(identity, x), x)
    np.testing.assert_array_equal(product(cpu, "f32")(x, identity), x)


@on_amx
@pytest.mark.parametrize("is_weight", [False, True])
def test_odd_values_give_what_multiply_adds_give(program, normal, cpu, is_weight):
    a, b = normal(128, 192), normal(192, 32)
    given = {"weights": [b]} if is_weight else {}
    split, plain = (
        program(matmul, *[a, b][: 2 - is_weight], cpu=cpu, precision=precision, **given)
        for precision in ("f32", "fma")
    )
    assert plans(split) == [("bf16x3", "bf16x3", is_weight)] and plans(plain) == [None]
    assert (split() != plain()).any()

    def compare(a, b):
        results = []
        for made in (split, plain):
            last = prepare_weights(made.loaded.entry.weights, {"w0": b}) if is_weight else [b]
            results.append(made.loaded(a, *last))
        np.testing.assert_array_equal(*results)

    for value in ODD:
        odd_a, odd_b = a.copy(), b.copy()
        odd_a[-1, -1], odd_b[:, -1], odd_b[-1, -1] = value, 0, value
        compare(odd_a, b)
        compare(a, odd_b)
    for scale in np.float32([1e-20, 1e-15, 1e16, 1e19]):  # Only their products are odd.
        compare(a * scale, b * scale)
    compare(a * np.float32(1e30), b * np.float32(1e-38))


@on_amx
def test_an_odd_value_spoils_no_other_block_or_later_call(normal, cpu):
    a, b = normal(70, 1000), normal(1000, 70)
    a[5, 500], b[990, 40] = 1e-42, np.inf
    got = product(cpu, "f32")(a, b)
    np.testing.assert_array_equal(got[:, 40], np.copysign(np.inf, a[:, 990]))
    assert_as_good_as_f32(np.delete(got, 40, 1), a, np.delete(b, 40, 1))
    product(cpu, "f32")(a * np.nan, b * np.nan)
    a, b = normal(65, 45), normal(45, 61)
    assert_as_good_as_f32(product(cpu, "f32")(a, b), a, b)


@on_amx
@pytest.mark.parametrize("is_weight", [False, True])
def test_any_number_of_rows_is_right(program, normal, cpu, is_weight):
    b, x = normal(421, 75), (normal(100, 421), ("m", 421))
    made = program(matmul, x, weights=[b], cpu=cpu) if is_weight else None
    assert not made or plans(made) == [("bf16x3", "bf16x3", False)]
    for rows in (300, 0, 2, 31, 32, 33, 48, 49, 65):
        a = normal(rows, 421)
        assert_as_good_as_f32(made(a) if made else product(cpu, "f32")(a, b), a, b)


@on_amx
@pytest.mark.parametrize(
    ("left", "right", "forms"),
    [
        (np.float32, np.float32, ("bf16x3", "bf16x3", True)),
        (np.float32, ml_dtypes.bfloat16, ("bf16x3", "bf16x1", True)),
        (np.float16, np.float16, ("bf16x2", "bf16x2", True)),
    ],
)
def test_weights_are_packed_in_the_fewest_pieces(program, normal, cpu, left, right, forms):
    a, b = normal(2, 75, 421, dtype=left), normal(2, 421, 61, dtype=right)
    a[1, 3, 400], b[1, 7, 50] = 1e-40, np.inf
    made = program(widening(dtypes.F32), a, weights=[b], cpu=cpu)
    assert plans(made) == [forms]
    got = made()
    np.testing.assert_array_equal(got[1, :, 50], np.copysign(np.inf, a[1, :, 7].astype(float)))
    assert_as_good_as_f32(np.delete(got, 50, 2), a, np.delete(b, 50, 2))
    (packed,) = made.packed
    assert packed.ctypes.data % 64 == 0 and packed.nbytes < 2.3 * int(forms[1][-1]) * b.size


@on_amx
@pytest.mark.parametrize("is_weight", [False, True])
def test_bf16_rounds_the_factors_and_nothing_else(program, normal, cpu, is_weight):
    a, b = normal(45, 1301), normal(1301, 50)
    given = {"weights": [b]} if is_weight else {}
    made = program(matmul, *[a, b][: 2 - is_weight], cpu=cpu, precision="bf16", **given)
    assert plans(made) == [("rounded", "rounded", is_weight)]
    assert_as_good_as_f32(made(), *(x.astype(ml_dtypes.bfloat16) for x in (a, b)))


@on_bytes
@pytest.mark.parametrize("left", [np.int8, np.uint8])
@pytest.mark.parametrize("right", [np.int8, np.uint8])
def test_products_of_bytes_are_exact(program, cpu, left, right):
    rng, is_weight = np.random.default_rng(0), left is np.uint8
    a, b = (rng.integers(0, 256, shape, np.uint8) for shape in ((45, 1301), (1301, 50)))
    a[:2], b[:, :2] = [[255], [128]], [255, 128]
    a, b = a.view(left), b.view(right)
    given = {"weights": [b]} if is_weight else {}
    made = program(widening(dtypes.I32), *[a, b][: 2 - is_weight], cpu=cpu, **given)
    assert plans(made) == [(*(dtypes.from_numpy(x.dtype).name for x in (a, b)), is_weight)]
    np.testing.assert_array_equal(made(), a.astype(int) @ b.astype(int))


@on_amx
def test_the_producer_of_a_shared_factor_rounds_it(program, normal, cpu):
    def layers(b, x, first, second):
        return b.matmul(b.compute("abs", b.matmul(x, first)), second)

    x, weights = np.sign(normal(40, 300)), [np.sign(normal(300, 300)) for _ in range(2)]
    made = program(layers, x, weights=weights, cpu=cpu, precision="bf16")
    np.testing.assert_array_equal(made(), abs(x @ weights[0]) @ weights[1])
    between = [ssa.spec_of(y).dtype for group in made.groups()[:-1] for y in group.results]
    assert between == [dtypes.BF16] * 2


@pytest.mark.skipif("avx2" not in HOST.features, reason="it needs AVX2")
@pytest.mark.parametrize(
    ("cpu", "left", "right"),
    [
        ("x86-64-v3", np.uint8, np.int8),
        ("x86-64-v3", np.int16, np.int16),
        ("emulated-amx", np.int16, np.int8),
    ],
)
def test_avx2_multiplies_pairs_of_16_bits(program, cpu, left, right):
    rng, is_weight = np.random.default_rng(0), left is np.uint8
    a, b = (rng.integers(1 << 16, size=shape) for shape in ((45, 1301), (1301, 50)))
    a[:2], b[:, :2] = [[-1], [1 << 15]], [128, 1 << 15]
    a, b = a.astype(left), b.astype(right)
    given = {"weights": [b]} if is_weight else {}
    made = program(widening(dtypes.I32), *[a, b][: 2 - is_weight], cpu=cpu, **given)
    assert plans(made) == [("i16", "i16", is_weight)]
    np.testing.assert_array_equal(made(), a.astype(np.int32) @ b.astype(np.int32))


@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(8, 8, 8), (12, 768, 768), (5000, 8, 32), (5000, 64, 4)]
)
def test_small_and_thin_products_stay_on_multiply_adds(program, normal, rows, depth, columns):
    x, w = normal(rows, depth), normal(depth, columns)
    assert plans(program(matmul, x, weights=[w], cpu="sapphirerapids")) == [None]


@on_amx
def test_attention_on_tiles_is_one_kernel(normal, cpu):
    def attention(q, k, v):
        scores = q @ k.swapaxes(1, 2) / 8
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True) @ v

    arrays, compiled = [normal(8, 120, 64) for _ in range(3)], cb.jit(attention, cpu=cpu)
    expected = attention(*(x.astype(float) for x in arrays))
    np.testing.assert_allclose(compiled(*arrays), expected, atol=2e-6)
    text = compiled.ir(*arrays)
    assert "tile_product" in text and text.count("kernel.func") == 1


def test_the_interpreter_agrees_with_the_tiles(program, normal):
    a, b = normal(48, 200), normal(200, 32)
    made = program(matmul, a, weights=[b], cpu="emulated-amx")
    got, module = made(), made.module.clone()
    pipeline.lower(module, "kernel", made.options)
    assert "tile_product" in str(module)
    interpreted = load_module(module, "main", interpret=True)(a, *made.packed)
    np.testing.assert_allclose(interpreted, got, atol=2e-5)


@pytest.mark.parametrize("is_granted", [False, True])
def test_tiles_need_the_consent_of_the_system(monkeypatch, is_granted):
    from llvmlite import binding

    features = dict.fromkeys(target.find_target("sapphirerapids").features, True)
    monkeypatch.setattr(binding, "get_host_cpu_features", lambda: features)
    monkeypatch.setattr(target, "_system_grants_tiles", lambda: is_granted)
    found = target.host_target.__wrapped__()
    assert (found.has_amx, found.has_vnni) == (is_granted, True)


def test_an_unknown_precision_is_refused(normal):
    with pytest.raises(cb.Error, match="there is no precision 'tf32'"):
        cb.jit(np.matmul, precision="tf32")(normal(2, 2), normal(2, 2))


@on_amx
@pytest.mark.parametrize("channels", [16, 20])
def test_a_convolution_packs_its_windows_from_the_image(program, normal, cpu, channels):
    def convolve(b, x, filters):
        window = {"strides": (1, 1), "dilations": (1, 1), "low": (1, 1), "high": (1, 1)}
        return b.apply("conv", x, filters, **window)

    x, filters = normal(2, channels, 9, 11), normal(70, channels, 3, 3)
    made = program(convolve, x, weights=[filters], cpu=cpu).check()
    assert plans(made) == [("bf16x3", "bf16x3", True)]
    stored = [node for group in made.groups() for node in group.stored]
    assert any(x.parameters.get("purpose") == "rows" for x in stored) == (channels == 20)
    x[1, 3, 4, 5] = 1e-40
    made.check(x)


@on_bytes
@pytest.mark.parametrize("b_zero", [0, np.arange(50)])
def test_a_quantized_model_multiplies_bytes(cpu, b_zero):
    onnx = pytest.importorskip("onnx")
    from cubelet.onnx import Session

    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 256, (2, 40, 70), np.uint8), rng.integers(-128, 128, (70, 50), np.int8)
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
        g (uint8[n, m, 70] a, uint8 a_zero) => (int32[n, m, 50] y) {
            y = MatMulInteger(a, b, a_zero, b_zero)
        }""")
    for name, value in (("b", b), ("b_zero", np.asarray(b_zero, np.int8))):
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    session = Session(model, cpu=cpu)
    (got,) = session.run(None, {"a": a, "a_zero": np.array(131, np.uint8)})
    np.testing.assert_array_equal(got, (a.astype(int) - 131) @ (b.astype(int) - b_zero))
    assert "tile_product" in session.ir(stage="kernel")
