"""Small models, written in ONNX's text syntax, with answers from NumPy in f64."""

import numpy as np
from onnx import numpy_helper, parser


def model_of(text, **weights):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    return model


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def linear(width=40, outputs=24, seed=0):
    """A model of x @ w, and w."""
    w = noise(width, outputs, seed=seed)
    text = f"g (float[n, {width}] x) => (float[n, {outputs}] y) {{ y = MatMul(x, w) }}"
    return model_of(text, w=w), w


def assert_close(found, expected):
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * np.abs(expected).max(initial=1))


_LAYER = """
    q@ = MatMul(h@, wq@)
    split@ = Reshape(q@, heads)
    rows@ = Transpose <perm = [0, 2, 1, 3]> (split@)
    columns@ = Transpose <perm = [0, 2, 3, 1]> (split@)
    scores@ = MatMul(rows@, columns@)
    shares@ = Softmax <axis = -1> (scores@)
    blend@ = MatMul(shares@, rows@)
    back@ = Transpose <perm = [0, 2, 1, 3]> (blend@)
    joined@ = Reshape(back@, shape)
    sum@ = Add(joined@, h@)
    h# = LayerNormalization(sum@, gain@)
"""


def encoder(layers, width=32):
    """A transformer as exporters write it, with open batch and length, and its NumPy twin."""
    weights = {"table": noise(50, width), "places": noise(40, width, seed=1)}
    for n in range(layers):
        weights |= {
            f"wq{n}": noise(width, width, seed=2 + n) / 16,
            f"gain{n}": noise(width, seed=n),
        }
    body = "".join(_LAYER.replace("@", f"{n}").replace("#", f"{n + 1}") for n in range(layers))
    text = f"""g (int64[batch, length] ids) => (float[batch, length, {width}] h{layers})
        <int64[1] zero = {{0}}, int64[2] per_head = {{2, {width // 2}}}> {{
        size = Shape(ids)
        count = Shape <start = 1> (ids)
        heads = Concat <axis = 0> (size, per_head)
        words = Gather(table, ids)
        used = Slice(places, zero, count)
        h0 = Add(words, used)
        shape = Shape(h0)
        {body}
    }}"""

    def twin(ids):
        h = weights["table"][ids].astype(np.float64) + weights["places"][: ids.shape[1]]
        for n in range(layers):
            q = (h @ weights[f"wq{n}"]).reshape(*ids.shape, 2, width // 2).transpose(0, 2, 1, 3)
            shares = np.exp(q @ q.swapaxes(2, 3))
            h = h + (shares / shares.sum(3, keepdims=True) @ q).swapaxes(1, 2).reshape(h.shape)
            h = h - h.mean(2, keepdims=True)
            h = h / np.sqrt((h * h).mean(2, keepdims=True) + 1e-5) * weights[f"gain{n}"]
        return h

    return model_of(text, **weights), twin
