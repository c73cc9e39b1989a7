"""Fragment products in cubes of every shape, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

from cubelet.core import dtypes
from cubelet.core.arrays import ArraySpec
from cubelet.core.errors import KernelIndexError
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
