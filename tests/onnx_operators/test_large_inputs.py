"""Operators whose methods only show on inputs larger than those of the node cases."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_operators.texts import floats, model_of, runner


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("type", ["float", "int32"])
def test_the_top_few_of_many_keep_ties_in_order(type, largest):
    nodes = f"y, i = TopK<axis=0, largest={largest}>(x, k)"
    run = runner(nodes, f"{type}[N, 3] x", "y i", interpret=type == "int32", k=[5])
    for count in 5, 64, 70, 1000:
        x = (floats(count, 3) * 2).round().astype(np.float32 if type == "float" else np.int32)
        x[:, 0] = x.min()
        x[1::2, 2] = np.nan if type == "float" else 2**31 - 1
        keys = np.nan_to_num(x.astype(float), nan=np.inf)
        order = np.argsort(-keys if largest else keys, 0, kind="stable")[:5]
        values, positions = run(x)
        np.testing.assert_array_equal(positions, order)
        np.testing.assert_array_equal(values, np.take_along_axis(x, order, 0))


def test_suppression_over_images_and_classes():
    model = "y = NonMaxSuppression(b, s, k, t, least)", "float[B, N, 4] b, float[B, C, N] s"
    fixed = {"k": [6], "t": np.float32([0.1]), "least": np.float32([0.8])}
    run, reference = runner(*model, **fixed), ReferenceEvaluator(model_of(*model, **fixed))
    b, s = floats(2, 60, 4), floats(2, 3, 60)
    np.testing.assert_array_equal(run(b, s), reference.run(None, {"b": b, "s": s})[0])
    assert run(b, s - 9).shape == run(b[:, :0], s[..., :0]).shape == (0, 3)


def test_noise_is_normal_and_new_unless_it_has_a_seed():
    nodes = """
        a = RandomNormalLike<mean=3.0, scale=2.0>(x)
        b = RandomNormalLike(x)
        c = RandomNormal<shape=[2, 5], seed=1.0>()
    """
    run, x = runner(nodes, "float[N] x", "a b c", interpret=False), floats(100_000)
    (a, b, c), again = run(x), run(x)
    quantiles = np.quantile((a - 3) / 2, [0.02275, 0.15866, 0.5, 0.84134, 0.97725])
    np.testing.assert_allclose(quantiles, [-2, -1, 0, 1, 2], atol=0.08)
    correlations = np.corrcoef([a, b, again[0], np.roll(a, 1)]) - np.eye(4)
    assert abs(correlations).max() < 0.03
    assert np.array_equal(c, again[2]) and len(np.unique(c)) == 10
