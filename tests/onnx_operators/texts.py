"""Small models, written in ONNX's text syntax."""

import numpy as np
from onnx import helper, numpy_helper, parser

from cubelet.onnx import Session


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def model_of(nodes, inputs, outputs="y", opset=21, functions=(), **weights):
    """`inputs` is a signature, such as `float[N, 3] x`. The outputs have no declared types."""
    graph = parser.parse_graph(f"test ({inputs}) => () {{ {nodes} }}")
    graph.output.extend(map(helper.make_empty_tensor_value_info, outputs.split()))
    graph.initializer.extend(numpy_helper.from_array(np.asarray(x), n) for n, x in weights.items())
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    return helper.make_model(
        graph, opset_imports=opsets, functions=[parser.parse_function(text) for text in functions]
    )


def runner(*args, interpret=True, **kwargs):
    """A function of the inputs in order, which gives the outputs. Its `session` runs them."""
    session = Session(model_of(*args, **kwargs), interpret=interpret)
    names = [port.name for port in session.get_inputs()]

    def run(*arrays):
        results = session.run(None, dict(zip(names, map(np.asarray, arrays), strict=True)))
        return results if len(results) > 1 else results[0]

    run.session = session
    return run


def assert_close(result, expected):
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5)
