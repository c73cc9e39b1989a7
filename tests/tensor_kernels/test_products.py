"""Products and convolutions, against the interpreter's sums in f64."""

import re

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb
from cubelet.core import dims
from cubelet.core.dtypes import F32, I32
from cubelet.dialects.ssa import views
from cubelet.runtime.compiler import stage_text
from cubelet.runtime.settings import Settings


def products_of(f):
    return [node for group in f.groups() for node in group.stored if node.operation == "matmul"]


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


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((2, 2), {"strides": (2, 2)}),
        ((3, 4), {"strides": (2, 2), "low": (1, 1), "high": (1, 0), "output_padding": (1, 1)}),
        ((1, 5), {"strides": (3, 1), "low": (0, 2), "groups": 2}),
    ],
)
def test_a_transposed_convolution_multiplies_no_zeros(program, normal, sizes, options):
    x, w = normal(2, 8, 5, 6), normal(8, 3, *sizes)
    f = program(
        lambda b, x, w: b.apply("conv_transpose", x, w, **options),
        (x, ("n", 8, "h", "w")),
        weights=[w],
    )
    groups, (down, across) = options.get("groups", 1), options["strides"]
    whole = np.zeros((2, groups, 3, 5 * down + sizes[0], 6 * across + sizes[1]))
    for i, j in np.ndindex(*sizes):
        factors = x.reshape(2, groups, -1, 5, 6), w[..., i, j].reshape(groups, -1, 3)
        part = whole[..., i : i + 5 * down : down, j : j + 6 * across : across]
        part += np.einsum("ngchw,gco->ngohw", *factors)
    got, (top, left) = f(), options.get("low", (0, 0))
    whole = whole.reshape(2, 3 * groups, *whole.shape[3:])
    expected = whole[..., top : top + got.shape[2], left : left + got.shape[3]]
    np.testing.assert_allclose(got, expected, 0, 1e-5)
    assert [node.inputs[0].type.data.shape[-1] for node in products_of(f)] == [8 // groups]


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


def test_a_left_operand_that_is_one_number(program, normal):
    program(lambda b, x, y: b.matmul(b.broadcast_to(x, (5, 7)), y), normal(), normal(7, 9)).check()


def test_few_rows_leave_a_transposed_operand_where_it_lies(program, normal):
    def body(b, x, w):
        return b.matmul(x, views.permute(b, w, (1, 0)))

    f = program(body, (normal(5, 300), ("m", "k")), (normal(200, 300), ("n", "k"))).check()
    f.check(normal(70, 3), normal(2, 3))
    assert [node.spec.shape for node in products_of(f)] == [(dims.symbol("n"), dims.symbol("m"))]


def test_a_deep_product_with_a_small_result_is_summed_in_parts(program, normal):
    def body(b, x):
        return b.matmul(views.permute(b, x, (1, 0)), x)

    f = program(body, (normal(5003, 13), ("k", "n"))).check()
    for shape in [(0, 4), (255, 1), (600, 1030), (9, 0)]:
        f.check(normal(*shape))
    assert [node.spec.rank for node in products_of(f)] == [3]


def test_attention_keeps_its_scores_in_the_cube_at_any_length(program, normal):
    def body(b, q, k, v):
        e = b.compute("exp", b.matmul(q, views.move_axis(b, k, 1, 2)))
        return b.matmul(b.compute("div", e, b.reduce("add", e, [2], keepdims=True)), v)

    f = program(body, *[np.empty((2, 4096, 64), np.float32)] * 3)
    assert all(np.prod(shape) <= 2 * 4096 * 64 for shape in f.temporaries())


def test_the_bits_do_not_depend_on_the_threads(program, normal):
    f = program(lambda b, x, y: b.matmul(x, y), normal(700, 500), normal(500, 300)).check()
    results, threads = [], cb.get_threads()
    try:
        for count in (1, 3):
            cb.set_threads(count)
            results.append(f())
    finally:
        cb.set_threads(threads)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    ("cpu", "columns", "sums"),
    [("x86-64-v3", 8, 8), ("x86-64-v4", 64, 16), ("x86-64-v4", 512, 24), ("neoverse-n1", 512, 24)],
)
def test_a_tile_stays_in_registers(program, normal, cpu, columns, sums):
    f = program(
        lambda b, x, w: b.matmul(x, w),
        (normal(99, 256), ("m", 256)),
        weights=[normal(256, columns)],
    )
    blocks = re.split(r"\n\.LBB\w+:", stage_text(f.module, "asm", Settings(cpu)))
    loops = [re.split(r"\n\s+(?:j|b\.)", x)[0] for x in blocks if re.search("fmadd|fmla", x)]
    assert sums in [len(re.findall("fmadd|fmla", loop)) for loop in loops]
    assert not any(re.search(r"%rsp|\bsp\b", loop) for loop in loops)


@pytest.mark.parametrize("product", [lambda x: x.T @ x, lambda x: x[1:].T @ x[:-1]])
def test_a_product_with_its_own_transpose_at_any_size(product):
    f, rng = cb.jit(product), np.random.default_rng(0)
    for shape in [(2000, 101), (2100, 101), (300, 101), (3, 101)]:
        x = rng.integers(-9, 9, shape).astype(np.float64)
        np.testing.assert_array_equal(f(x), product(x))


def test_a_symmetric_product_is_computed_in_strips():
    x = np.random.default_rng(0).integers(-3, 3, (100, 1800)).astype(np.float16)
    f = cb.jit(lambda x: np.maximum(x @ x.T, 0))
    wide = x.astype(np.float64)
    np.testing.assert_array_equal(f(x), np.maximum(wide @ wide.T, 0).astype(np.float16))
    assert f.ir(x, stage="expr").count("matmul") == 3
