"""The forms that operators had in older opsets, which the node cases no longer have."""

import numpy as np
import pytest
from onnx_operators.texts import assert_close, floats, runner

X = floats(2, 3, 4)
STANDARD = (X - X.mean((1, 2), keepdims=True)) / X.std((1, 2), keepdims=True)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def doubled_linearly(x):
    places = np.arange(2 * x.shape[-1]) / 2
    return np.apply_along_axis(lambda row: np.interp(places, range(len(row)), row), -1, x)


FORMS = [
    (11, "y = Squeeze<axes=[0]>(u) u = Unsqueeze<axes=[0, -1]>(x)", X[..., None]),
    (11, "y = ReduceSum<axes=[1], keepdims=0>(x)", X.sum(1)),
    (13, "y = ReduceMean<axes=[0, -1]>(x)", X.mean((0, 2), keepdims=True)),
    (17, "y = ReduceMax<keepdims=0>(x)", X.max()),
    (11, "y = ReduceL2<axes=[2], keepdims=0>(x)", np.linalg.norm(X, axis=2)),
    (11, "y = Softmax(x)", softmax(X.reshape(2, 12)).reshape(X.shape)),
    (12, "y = LogSoftmax<axis=0>(x)", np.log(softmax(X.ravel())).reshape(X.shape)),
    (11, "y = Hardmax(x)", X.max((1, 2), keepdims=True) == X),
    (13, "y = Softmax(x)", softmax(X)),
    (10, "y = Clip<min=-0.5>(x)", X.clip(-0.5)),
    (11, 'y = Clip(x, "", half)', X.clip(None, 0.5)),
    (10, "y = Pad<pads=[0, 0, 1, 0, 0, -1], value=2.0>(x)", np.insert(X[..., :3], 0, 2, 2)),
    (10, 'y = Pad<pads=[0, 1, 0, 0, 0, 0], mode="edge">(x)', X[:, [0, 0, 1, 2]]),
    (11, "a, y = Split<axis=2, split=[1, 3]>(x)", X[..., 1:]),
    (11, "a, y, b = Split<axis=1>(x)", X[:, 1:2]),
    (13, "a, y = Split<axis=-1>(x)", X[..., 2:]),
    (9, "y = Slice<starts=[1, -2], ends=[9, -1], axes=[1, 2]>(x)", X[:, 1:, -2:-1]),
    (9, "y, i = TopK<k=2>(x)", -np.sort(-X)[..., :2]),
    (7, "y = Upsample<scales=[1.0, 1.0, 2.0]>(x)", X.repeat(2, 2)),
    (9, 'y = Upsample<mode="linear">(x, twice)', doubled_linearly(X)),
    (10, 'y = Resize<mode="linear">(x, twice)', doubled_linearly(X)),
    (10, "y = Resize(x, less)", X[..., [0, 2, 3]]),
    (11, "y = Resize(x, none, twice)", X.repeat(2, 2)),
    (11, "y = Resize(x, none, none, sizes)", X[..., [0, 2]]),
    (7, "a, y = Dropout<ratio=0.5>(x)", np.ones_like(X)),
    (9, "y = Scatter<axis=2>(x, first, zero)", np.where(np.arange(24).reshape(X.shape), X, 0)),
    (11, "y = Shrink<lambd=0.5, bias=0.25>(x)", (abs(X) > 0.5) * (X - np.sign(X) / 4)),
    (9, "y = BatchNormalization<epsilon=0.0>(x, v, v, v, v)", (X - 4) * 2 + 4),
    (18, "y = GroupNormalization<num_groups=1, epsilon=0.0>(x, one, one)", STANDARD + 1),
]
WEIGHTS = {
    "half": np.float32(0.5),
    "twice": np.float32([1, 1, 2]),
    "less": np.float32([1, 1, 0.75]),
    "none": np.float32([]),
    "sizes": [2, 3, 2],
    "first": [[[0]]],
    "zero": np.float32([[[0]]]),
    "one": np.float32([1]),
    "v": np.float32([4, 4, 4]),
}


@pytest.mark.parametrize("shape", ["2, 3, 4", "A, B, C"])
@pytest.mark.parametrize(("opset", "nodes", "expected"), FORMS, ids=[row[1] for row in FORMS])
def test_old_form(opset, nodes, expected, shape):
    assert_close(runner(nodes, f"float[{shape}] x", opset=opset, **WEIGHTS)(X), expected)
