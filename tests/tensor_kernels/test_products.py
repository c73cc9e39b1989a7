"""Products and convolutions, against the interpreter's sums in f64."""

import ml_dtypes
import numpy as np
import pytest

from cubelet.core.dtypes import F32, I32
from cubelet.dialects.ssa import views


def linear(b, x, bias, w):
    return b.compute("max", b.compute("add", b.matmul(x, w), bias), 0)


def test_one_kernel_serves_every_size(program, normal):
    shapes = ("m", "k"), ("n",), ("k", "n")
    examples = normal(50, 40), normal(30), normal(40, 30)
    f = program(linear, *zip(examples, shapes, strict=True))
    assert len(f.groups()) == 1
    for m, k, n in [(1, 1, 1), (5, 3, 17), (11, 385, 16), (400, 800, 33), (7, 0, 5), (0, 3, 4)]:
        f.check(normal(m, k), normal(n), normal(k, n))


@pytest.mark.parametrize(("m", "k", "n"), [(16, 900, 100), (300, 7, 48), (1, 700, 300), (70, 9, 1)])
def test_fixed_sizes_with_a_weight(program, normal, m, k, n):
    program(linear, normal(m, k), normal(n), weights=[normal(k, n)]).check()


def test_a_weight_is_packed_once_and_kept_in_that_form_alone(program, normal):
    def body(b, x, w):
        return b.matmul(x, b.cast(views.permute(b, w, (1, 0)), F32))

    f = program(
        body, (normal(2, 9, 20), ("b", "s", 20)), weights=[normal(37, 20, dtype=np.float16)]
    )
    f.check()
    assert len(f.groups()) == 1
    assert [array.dtype for array in f.packed] in ([np.float16], [np.float32])


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.uint8, ml_dtypes.bfloat16])
def test_other_dtypes(program, normal, dtype):
    a, b = ((abs(normal(*shape)) * 9).astype(dtype) for shape in ((2, 13, 21), (2, 21, 70)))
    program(lambda b, x, y: b.matmul(x, y), a, b).check(
        tolerance=1e-2 if a.itemsize == 2 else 1e-14
    )


def test_bytes_sum_in_32_bits(program):
    x, w = (np.random.default_rng(0).integers(-128, 128, s, np.int8) for s in ((9, 99), (99, 20)))
    program(lambda b, x, w: b.matmul(b.cast(x, I32), b.cast(w, I32)), x, weights=[w]).check()


def test_long_sums_stay_accurate(program):
    a = np.full((2, 1 << 16), 0.1, np.float32)
    program(lambda b, x, y: b.matmul(x, y), a, np.ones((1 << 16, 3), np.float32)).check(
        tolerance=5e-6
    )


@pytest.mark.parametrize(
    ("image", "filters", "options"),
    [
        ((2, 3, 17, 15), (20, 3, 5, 3), {"strides": (2, 1), "low": (2, 1), "high": (2, 0)}),
        ((1, 16, 9, 9), (24, 16, 3, 3), {"low": (1, 1), "high": (1, 1), "dilations": (1, 2)}),
        ((2, 18, 11), (6, 9, 3), {"groups": 2}),
        ((1, 20, 8, 7), (20, 1, 3, 3), {"groups": 20, "low": (1, 1), "high": (1, 1)}),
        ((1, 4, 3, 4, 5), (8, 1, 2, 2, 2), {"groups": 4}),
    ],
)
def test_convolutions(program, normal, image, filters, options):
    count = len(image) - 2
    defaults = {"strides": 1, "dilations": 1, "low": 0, "high": 0}
    options = {name: (value,) * count for name, value in defaults.items()} | options
    program(
        lambda b, x, w: b.apply("conv", x, w, **options), normal(*image), weights=[normal(*filters)]
    ).check()


def test_layers_of_convolutions_keep_their_channels_last(program, normal):
    window = {"strides": (1, 1), "dilations": (1, 1), "low": (1, 1), "high": (1, 1)}

    def body(b, x, first, second, bias):
        y = b.compute("max", b.compute("add", b.apply("conv", x, first, **window), bias), 0)
        z = b.compute("add", b.apply("conv", y, second, **window), y)
        pooled = views.windows(b, z, (1, 1, 2, 2), (1, 1, 2, 2), (1,) * 4)
        return b.reduce("add", b.reduce("max", pooled, (4, 5, 6, 7)), (2, 3))

    weights = normal(16, 3, 3, 3), normal(16, 16, 3, 3), normal(16, 1, 1)
    f = program(body, (normal(2, 3, 12, 10), ("n", 3, "h", "w")), weights=weights)
    f.check().check(normal(1, 3, 7, 9))
    layers = (group for group in f.groups() if any(n.operation == "matmul" for n in group.nodes))
    first, second = (group.yielded[0] for group in layers)
    assert (first.operation, first.metadata["order"]) == ("max", (0, 2, 3, 1))
    assert (second.operation, second.metadata["order"]) == ("add", (0, 2, 3, 1))
