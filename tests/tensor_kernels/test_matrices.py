"""Fragment products in cubes of every shape, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

import cubelet as cb
from cubelet.core import dtypes
from cubelet.core.arrays import ArraySpec
from cubelet.core.errors import KernelIndexError
from cubelet.core.target import host_target
from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import keyword
from cubelet.dialects.builder import Builder
from cubelet.dialects.storage_types import MatrixSpec, MatrixType, array_type
from cubelet.dialects.verify import verify
from cubelet.runtime.loading import load_module


def product_kernel(sizes, factor, total, cube, width, layout, divergent=False):
    """c[s] += a[s] @ b for each subcube s, in two steps with a barrier between them."""
    m, n, k = sizes
    factor, total = dtypes.from_numpy(factor), dtypes.from_numpy(total)
    specs = [(factor, "input"), (factor, "input"), (total, "output")]
    types = [array_type(ArraySpec(dtype, (None, None), space)) for dtype, space in specs]
    op = kernel.FuncOp.declare("product", list(zip("abc", types, strict=True)), (cube, 1, 1), width)
    build, arrays = Builder(op.body.block), op.body.block.args
    roles = zip(("a", "b", "accumulator"), (factor, factor, total), strict=True)
    a, b, c = (
        build.value(
            variable.MatrixOp, (), MatrixType(MatrixSpec(role, m, n, k, dtype, "undefined"))
        )
        for role, dtype in roles
    )
    unit, zero = build.position("unit_pos"), build.constant(0)
    row = build.compute(
        "mul", build.compute("floor_div", unit, build.constant(width)), build.constant(m)
    )

    def move(op_type, fragment, array, *place):
        place = place[::-1] if layout == "col_major" else place
        build.emit(op_type, (fragment, array, *place), (), {"layout": keyword(layout)})

    def step(start):
        move(variable.MatrixLoadOp, a, arrays[0], row, build.constant(start))
        move(variable.MatrixLoadOp, b, arrays[1], build.constant(start), zero)
        build.emit(variable.MatrixExecuteOp, (a, b, c, c))

    move(variable.MatrixLoadOp, c, arrays[2], row, zero)
    step(0)
    build.emit(kernel.LocalBarrierOp)
    is_odd = build.compute("floor_mod", unit, build.constant(2))
    with build.when(
        build.compute("ge", is_odd, build.constant(1))
        if divergent
        else build.constant(True, dtypes.BOOL)
    ):
        step(k)
    move(variable.MatrixStoreOp, c, arrays[2], row, zero)
    build.emit(kernel.ReturnOp)
    verify(module := ModuleOp([op]))
    return module


@pytest.mark.parametrize(
    ("sizes", "factor", "total", "cube", "width", "layout", "divergent"),
    [
        ((6, 16, 1), np.float32, np.float32, 1, 32, "row_major", False),
        ((3, 5, 2), np.float16, np.float16, 1, 32, "col_major", False),
        ((16, 16, 16), np.float16, np.float32, 1, 32, "row_major", False),
        ((16, 16, 16), ml_dtypes.bfloat16, np.float32, 64, 32, "col_major", False),
        ((4, 8, 4), np.int8, np.int32, 11, 4, "row_major", False),
        ((2, 7, 3), np.float32, np.float64, 8, 8, "row_major", False),
        ((3, 4, 2), np.float32, np.float32, 14, 4, "row_major", True),
    ],
)
def test_each_subcube_gets_its_product(sizes, factor, total, cube, width, layout, divergent):
    (_, n, k), rows, rng = sizes, -(-cube // width) * sizes[0], np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, shape).astype(factor) for shape in ((rows, 2 * k), (2 * k, n)))
    c = rng.integers(-4, 5, (rows, n)).astype(total)
    expected = a.astype(float) @ b.astype(float) + c
    stored = [np.ascontiguousarray(x.T) if layout == "col_major" else x for x in (a, b, c)]
    load_module(product_kernel(sizes, factor, total, cube, width, layout, divergent))[1](*stored)
    np.testing.assert_array_equal(stored[2].T if layout == "col_major" else stored[2], expected)


@pytest.mark.parametrize("cube", [1, 8])
def test_a_fragment_that_overhangs_its_array_raises(cube):
    product = load_module(product_kernel((2, 8, 2), np.float32, np.float32, cube, 8, "row_major"))
    a, b, c = (np.zeros(shape, np.float32) for shape in ((2, 4), (4, 7), (2, 8)))
    with pytest.raises(KernelIndexError, match="extent 7"):
        product[1](a, b, c)


@pytest.mark.parametrize("cpu", ["emulated-amx", *["host"] * host_target().has_amx])
@pytest.mark.parametrize(
    ("sizes", "factor", "cube", "width", "layout"),
    [
        ((16, 16, 16), ml_dtypes.bfloat16, 32, 32, "row_major"),
        ((32, 64, 48), np.float32, 64, 32, "row_major"),
        ((48, 48, 32), np.float16, 48, 16, "col_major"),
        ((64, 32, 48), np.int8, 80, 64, "row_major"),
    ],
)
def test_large_fragments_multiply_on_tiles(cpu, sizes, factor, cube, width, layout):
    (_, n, k), rows, rng = sizes, -(-cube // width) * sizes[0], np.random.default_rng(0)
    total = np.int32 if factor is np.int8 else np.float32
    a, b = (rng.uniform(-128, 128, shape).astype(factor) for shape in ((rows, 2 * k), (2 * k, n)))
    if total is np.float32:  # Tiles would flush the first and find no sum for the second.
        a[-1], a[-1, k], b[k, 1] = 0, 1e-39, np.inf
    c = rng.integers(-4, 5, (rows, n)).astype(total) * (np.arange(rows) < rows - 1)[:, None]
    with np.errstate(invalid="ignore"):
        expected, scale = a.astype(float) @ b.astype(float) + c, abs(a.astype(float)).sum(1) * 128
    stored = [np.ascontiguousarray(x.T) if layout == "col_major" else x for x in (a, b, c)]
    product = load_module(product_kernel(sizes, factor, total, cube, width, layout), cpu=cpu)
    assert "tile_product" in product.ir(stage="simd")
    product[1](*stored)
    got, is_finite = stored[2].T if layout == "col_major" else stored[2], np.isfinite(expected)
    np.testing.assert_array_equal(got[~is_finite], expected[~is_finite])
    bound = np.broadcast_to(scale[:, None] * 2.0**-22 * (total is np.float32), got.shape)
    assert (abs(got[is_finite] - expected[is_finite]) <= bound[is_finite]).all()


@pytest.mark.parametrize("cpu", ["emulated-amx", "emulated-vnni"])
def test_tiles_serve_a_python_kernel_and_check_its_bounds(cpu):
    @cb.kernel(cpu=cpu)
    def multiply(a, b, c):
        left, right = cb.Matrix("a", 16, 16, 32, a.dtype), cb.Matrix("b", 16, 16, 32, b.dtype)
        first, total = [cb.Matrix("accumulator", 16, 16, 32, c.dtype) for _ in range(2)]
        row, column = 16 * cb.CUBE_POS_Y, 16 * cb.CUBE_POS_X
        left.fill(200)
        right.fill(-3)
        first.fill(7)
        total.multiply_add(left, right, first)
        for k in range(0, a.shape[1], 32):
            left.load(a, row, k)
            right.load(b, k, column)
            total.multiply_add(left, right)
        total.store(c, row, column)

    a = np.random.default_rng(0).integers(0, 256, (32, 96), np.uint8)
    b, c = a.reshape(96, 32).view(np.int8), np.zeros((32, 32), np.int32)
    multiply[(2, 2), 32](a, b, c)
    np.testing.assert_array_equal(c, a.astype(int) @ b.astype(int) + 7 - 32 * 600)
    assert "tile_product" in multiply[(2, 2), 32].ir(a, b, c, stage="simd")
    with pytest.raises(KernelIndexError, match="extent 95"):
        multiply[(2, 2), 32](a, b[:95], c)
