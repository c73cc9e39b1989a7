"""What the importer does with constants, and what it refuses."""

import numpy as np
import pytest
from onnx_operators.texts import assert_close, floats, model_of, runner

import cubelet
from cubelet.frontends.onnx.importer import import_model
from cubelet.frontends.onnx.interface import Variation
from cubelet.frontends.onnx.reading import Model
from cubelet.frontends.onnx.source import Source


def weights_of(*args, **kwargs):
    model = Model(Source(model_of(*args, **kwargs)))
    return import_model(model, Variation()).weights, model.initializers


def test_weights_are_not_copied():
    weights, given = weights_of("y = Gemm<transB=1>(x, w)", "float[N, 30] x", w=floats(20, 30))
    assert list(weights) == ["w"] and np.shares_memory(weights["w"], given["w"])


def test_constants_are_computed_on_import():
    w = floats(30, 30)
    weights, _ = weights_of("a = MatMul(w, w) b = Cos(a) y = Add(x, b)", "float[30] x", w=w)
    (folded,) = weights.values()
    assert_close(folded, np.cos(w.astype(float) @ w))


def test_large_quantized_weights_stay_narrow():
    nodes = "f = DequantizeLinear(w, scale) y = MatMul(x, f)"
    w = np.ones((600, 600), np.int8)
    weights, _ = weights_of(nodes, "float[N, 600] x", w=w, scale=np.float32(2))
    assert [array.dtype for array in weights.values()] == [np.int8]


def test_a_log_of_summed_powers_keeps_small_terms():
    run = runner("e = Exp(x) s = ReduceSum(e, axes) y = Log(s)", "float[N, 2] x", axes=[1])
    x = np.float32([[0, -30], [-30, -31], [0, 0], [5, 0], [-np.inf, -np.inf]])
    np.testing.assert_allclose(run(x)[:, 0], np.logaddexp(*x.T.astype(float)), rtol=1e-6)


def test_all_that_is_unsupported_is_listed_at_once():
    nodes = """
        [first] a = RandomUniformLike(x)
        [second] b = RandomUniformLike(a)
        y = If(c) <
            then_branch = t () => (d) { [inner] d = local.Mystery(b) },
            else_branch = e () => (f) { f = Gelu(b) }>
    """
    with pytest.raises(cubelet.CompileError) as caught:
        runner(nodes, "float[2] x, bool c, string[1] s", opset=17)
    assert caught.value.message.split("\n  ")[1:] == [
        "RandomUniformLike (opset 17): nodes 'first', 'second'",
        "local.Mystery (opset 1): node 'inner'",
        "Gelu (opset 17): node for 'f'",
        "the type tensor(string): input 's'",
    ]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Add(x, missing)", "nothing defines the value 'missing'"),
        ("y = Neg(z) z = Neg(y)", "the graph has a cycle"),
        ("y = Add(x)", "it cannot take 1 inputs"),
        ("y = Not(x)", r"its input 'X' cannot be a tensor\(float\)"),
        ("y = Relu<alpha=1.0>(x)", "it has no attribute 'alpha' in opset 21"),
        ("y = Concat(x, x)", "its attribute 'axis' must be given as INT"),
        ("y = Softmax<axis=2>(x)", r"\[2\] must be distinct axes of a tensor of rank 2"),
        ("y = MatMul(x, x)", "the extents 300 and 2 must be equal"),
        ('y = Gelu<approximate="fast">(x)', "must be one of none, tanh, not 'fast'"),
        ("y = Cast<to=8>(x)", "tensors of the type string are not supported"),
        ("y = MaxPool<kernel_shape=[2]>(x)", r"a window of \[2\] does not suit f32\[2, 300\]"),
        ('y = Einsum<equation="ijk">(x)', "a letter for each axis"),
        ("a = ArgMax<axis=1, keepdims=0>(x) y = ReduceSum(x, a)", "the axes must be a constant"),
    ],
)
def test_a_bad_node_is_named_with_its_fault(nodes, message):
    with pytest.raises(cubelet.CompileError, match=f"node.*{message}|{message}.*node"):
        runner(nodes, "float[2, 300] x")


def test_a_function_that_calls_itself_is_refused():
    function = '<domain: "local", opset_import: ["local": 1]> F (x) => (y) { y = local.F(x) }'
    with pytest.raises(cubelet.CompileError, match="nested more than 32 deep"):
        runner("y = local.F(x)", "float[2] x", functions=[function])


def test_an_index_out_of_bounds_names_its_node():
    run = runner("[embed] y = Gather(w, i)", "int64[N] i", interpret=False, w=floats(5, 3))
    with pytest.raises(IndexError, match=r"Gather node 'embed'.*5"):
        run([1, 5])
