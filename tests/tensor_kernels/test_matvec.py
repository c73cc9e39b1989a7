"""A large matrix times a vector, against sums in f64."""

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb
from cubelet.core.dtypes import F32, I32
from cubelet.dialects.graph import ELEMENTS
from cubelet.dialects.ssa import spec_of, views
from cubelet.lowering.graph_to_ssa.packing import unpack

FORMS = {
    "w @ x": lambda b, w, x: b.matmul(w, x),
    "x @ w.T": lambda b, w, x: b.matmul(x, views.permute(b, w, (1, 0))),
    "x @ w": lambda b, w, x: b.matmul(x, w),
    "w.T @ x": lambda b, w, x: b.matmul(views.permute(b, w, (1, 0)), x),
}


def depth_of(form, shape):
    return shape[form in ("w @ x", "x @ w.T")]


def is_streamed(f):
    return any(node.parameters.get("matvec") for group in f.groups() for node in group.stored)


@pytest.mark.parametrize("form", FORMS)
def test_one_kernel_serves_every_size(program, normal, form):
    shape = "m", "n"
    example = (normal(300, 300), shape), (normal(300), (depth_of(form, shape),))
    f = program(FORMS[form], *example)
    assert is_streamed(f)
    for size in [(300, 300), (1, 1), (3, 50), (67, 31), (0, 5), (5, 0), (3301, 40), (9, 17001)]:
        f.check(normal(*size), normal(depth_of(form, size)))


@pytest.mark.parametrize("form", ["w @ x", "x @ w"])
@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.bfloat16])
def test_a_narrow_weight_is_read_where_it_lies(program, normal, form, dtype):
    w = (normal(259, 131) * 40).astype(dtype)
    f = program(
        lambda b, x, w: FORMS[form](b, b.cast(w, F32), b.compute("tanh", x)),
        normal(depth_of(form, w.shape)),
        weights=[w],
    ).check()
    assert is_streamed(f)
    assert np.shares_memory(f.packed[0], w)
    assert all(np.prod(shape) < w.size / 10 for shape in f.temporaries())


@pytest.mark.parametrize("form", ["w @ x", "x @ w"])
@pytest.mark.parametrize(
    ("name", "shape"), [("i4", (210, 170)), ("u2", (210, 172)), ("i4", (211, 171))]
)
def test_integers_of_a_few_bits_are_unpacked_in_registers(program, normal, form, name, shape):
    element, x = ELEMENTS[name], normal(depth_of(form, shape))
    w = np.random.default_rng(0).integers(*element.limits, shape, element.dtype.numpy, True)
    f = program(
        lambda b, x, data: FORMS[form](b, b.cast(unpack(b, data, element, shape), F32), x),
        x,
        weights=[element.pack(w.ravel())],
    )
    np.testing.assert_allclose(f(), eval(form, {"w": w.astype(float), "x": x}), 0, 1e-4)
    assert is_streamed(f)
    assert all(np.prod(shape) < w.size / 10 for shape in f.temporaries())


def test_batches_of_integers(program):
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-128, 128, shape, np.int8) for shape in ((3, 1, 190), (3, 190, 200)))
    assert is_streamed(
        program(lambda b, x, w: b.matmul(b.cast(x, I32), b.cast(w, I32)), x, w).check()
    )


@pytest.mark.parametrize("form", ["w @ x", "x @ w"])
def test_long_sums_stay_accurate_and_nan_stays_in_its_result(form):
    w, x = np.full((33, 1 << 16), 0.1, np.float32), np.ones(1 << 16, np.float32)
    w[7, -1] = np.nan
    found = (
        cb.jit(lambda w, x: w @ x)(w, x)
        if form == "w @ x"
        else cb.jit(lambda w, x: x @ w)(w.T.copy(), x)
    )
    np.testing.assert_allclose(found, w.astype(float) @ x, 5e-6)


def test_a_matrix_that_takes_work_is_fused_instead(program, normal):
    f = program(lambda b, w, x: b.matmul(b.compute("exp", w), x), normal(200, 200), normal(200))
    assert not is_streamed(f)


def test_a_loop_widens_a_weight_as_it_reads_it(program, normal):
    def body(b, x, w):
        def advance(carried):
            return [b.compute("add", carried[0], 1), b.matmul(b.cast(w, F32), carried[1])]

        return b.while_loop([b.tensor(0), x], lambda each: b.compute("lt", each[0], 2), advance)[1]

    f = program(body, normal(200), weights=[normal(200, 200, dtype=np.float16)]).check()
    assert all(spec_of(x).size <= 200 for group in f.groups() for x in group.results)
