"""Products that skip the zeros of a rectified operand, against those that skip nothing."""

import numpy as np
import pytest

from cubelet.core.target import host_target

CPU = "x86-64-v3"
pytestmark = pytest.mark.skipif("avx2" not in host_target().features, reason="it needs AVX2")


def rectified(b, x, w):
    return b.matmul(b.compute("max", x, 0), w)


def units_of(f):
    nodes = (node for group in f.groups() for node in group.stored)
    return [node.metadata["unit"] for node in nodes if node.operation == "matmul"]


def test_the_bits_are_those_of_the_full_product(program, normal):
    parameters = (normal(30, 100), ("m", "k")), (normal(100, 64), ("k", "n"))
    sparse = program(rectified, *parameters, cpu=CPU)
    full = program(lambda b, x, w: b.matmul(x, w), *parameters, cpu=CPU)
    assert (units_of(sparse), units_of(full)) == (["sparse"], ["vector"])
    for m, k, n in [(1, 1, 1), (7, 64, 64), (300, 800, 70), (13, 129, 300), (5, 0, 9), (0, 3, 4)]:
        for shift in (-9, -1, 0.6, 9):
            x, w = normal(m, k) + np.float32(shift), normal(k, n)
            np.testing.assert_array_equal(sparse(x, w), full(np.maximum(x, 0), w), strict=True)
    sparse.check()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_zero_times_an_infinity_is_still_nan(program, normal, dtype):
    x, w = normal(9, 200, dtype=dtype) - 1, normal(200, 128, dtype=dtype)
    x[:, 70], x[2, 70], x[4, 3], x[5, 199] = -1, 2, np.nan, np.inf
    w[70, 5], w[198, 100], w[0, 64] = np.inf, np.nan, -np.inf
    f = program(rectified, x, weights=[w], cpu=CPU)
    assert units_of(f) == ["sparse"]
    with np.errstate(invalid="ignore"):
        expected = (np.maximum(x, 0)[:, :, None] * w.astype(np.float64)).sum(1)
    assert expected[2, 5] == np.inf
    np.testing.assert_allclose(f(), expected, 0, 1e-4)


@pytest.mark.parametrize(("channels", "stride"), [(64, 1), (24, 2)])
def test_convolutions_after_a_rectifier(program, normal, channels, stride):
    window = {"strides": (stride,) * 2, "dilations": (1, 1), "low": (1, 1), "high": (1, 1)}
    f = program(
        lambda b, x, w: b.apply("conv", b.compute("max", x, 0), w, **window),
        (normal(2, channels, 9, 7), ("n", channels, "h", "w")),
        weights=[normal(60, channels, 3, 3)],
        cpu=CPU,
    )
    assert units_of(f) == ["sparse"]
    f.check().check(normal(1, channels, 1, 2))
