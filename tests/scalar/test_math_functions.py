"""Inexact rows: the interpreter's bits are within 2 ULP, and compiled code has the same bits."""

import re

import numpy as np
import pytest
from scalar.accuracy import FUNCTIONS, WITH_AND_WITHOUT_FMA, worst_errors
from scalar.lanes import RUNNABLE_CPUS, Kernel
from scalar.samples import assert_same_bits, operands_for

from cubelet.core.dtypes import BF16, F16, F32, F64
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.core.target import find_target
from cubelet.lowering.scalar.evaluation import evaluate

INEXACT = [op for op in SCALAR_OPS.values() if not op.exact]


@pytest.mark.parametrize(("dtype", "count"), [(F32, 10_000), (F64, 600)], ids=["f32", "f64"])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_error_is_at_most_two_ulp(function, dtype, count):
    for error, operands in worst_errors(function, dtype, 600 if function == "lgamma" else count):
        assert error <= 2, operands


@pytest.mark.parametrize("target", WITH_AND_WITHOUT_FMA, ids=lambda target: target.cpu)
def test_asin_where_its_result_is_just_below_one(target):
    x = np.arange(0.835, 0.8415, 2.0**-24).astype(np.float32)
    errors = evaluate(SCALAR_OPS["asin"], [x], F32, target) - np.arcsin(x.astype(np.float64))
    assert np.abs(errors).max() <= 1.5 * 2.0**-24


def kernel_of(ops, dtype, width):
    kernel = Kernel(width)
    inputs = [kernel.input(dtype) for _ in range(3)]
    for op in ops:
        kernel.output(kernel.compute(op.name, *inputs[: op.arity]))
    return kernel


def assert_compiled_equals_interpreted(ops, dtype, cpu, width):
    inputs = operands_for([dtype] * 3, 1000)
    for op, actual in zip(ops, kernel_of(ops, dtype, width).run(cpu, *inputs), strict=True):
        operands = inputs[: op.arity]
        assert_same_bits(actual, evaluate(op, operands, dtype, find_target(cpu)), operands, op)


@pytest.mark.parametrize("cpu", RUNNABLE_CPUS)
@pytest.mark.parametrize(("dtype", "width"), [(F32, 8), (F64, 4), (F32, None)], ids=str)
def test_compiled_code_has_the_interpreters_bits(dtype, width, cpu):
    assert_compiled_equals_interpreted(INEXACT, dtype, cpu, width)


@pytest.mark.parametrize("dtype", [F16, BF16], ids=str)
def test_narrow_floats_are_computed_in_f32(dtype):
    ops = [SCALAR_OPS[name] for name in ("exp", "atan2", "mul_add")]
    assert_compiled_equals_interpreted(ops, dtype, "host", 8)
    x = operands_for([dtype], 100)[0]
    with np.errstate(all="ignore"):
        in_f32 = evaluate(ops[0], [x.astype(np.float32)], F32, find_target()).astype(dtype.numpy)
    assert_same_bits(evaluate(ops[0], [x], dtype, find_target()), in_f32, [x])


@pytest.mark.parametrize("cpu", ["x86-64-v4", "neoverse-n1"])
def test_other_cpus_get_vector_code_and_need_no_library(cpu):
    assembly = kernel_of(INEXACT, F32, 16 if "x86" in cpu else 4).assembly(cpu)
    assert re.search(r"vfmadd\w+ps.*zmm|fmla\s+v\d+\.4s", assembly)
    callees = re.findall(r"^\s+(?:callq?|bl)\s+(\S+)", assembly, re.MULTILINE)
    assert [name for name in callees if "cubelet" not in name] == []


@pytest.mark.parametrize(
    ("function", "dtype", "x", "expected"),
    [
        ("erf", F32, 3e-8, 3.38514e-8),
        ("expm1", F32, 1e-10, 1e-10),
        ("asinh", F32, 1e30, 69.7707),
        ("sin", F64, 1e22, -0.85220085),
    ],
)
def test_result_depends_on_neither_width_nor_neighbours(function, dtype, x, expected):
    op = SCALAR_OPS[function]
    alone = evaluate(op, [dtype.numpy.type(x)], dtype, find_target())
    assert alone == pytest.approx(expected, rel=1e-6, abs=0)
    for width in (1, 3, 8, 67):
        inputs = np.resize(np.array([x, 0.5, np.nan, -1e30], dtype.numpy), width)
        (found,) = kernel_of([op], dtype, width).run("host", inputs, inputs, inputs)
        assert (found[::4] == alone).all()


@pytest.mark.parametrize("target", WITH_AND_WITHOUT_FMA, ids=lambda target: target.cpu)
@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_whole_answers_are_exact(dtype, target):
    def apply(function, *operands):
        arrays = [np.array(operand, dtype.numpy) for operand in operands]
        return evaluate(SCALAR_OPS[function], arrays, dtype, target).tolist()

    whole, octaves, decades = range(-200, 200), range(-149, 128), range(11 if dtype is F32 else 23)
    assert apply("pow", whole, 3) == [n**3 for n in whole]
    assert apply("cbrt", [n**3 for n in whole]) == list(whole)
    assert apply("exp2", octaves) == apply("pow", 2, octaves) == [2.0**n for n in octaves]
    assert apply("log2", [2.0**n for n in octaves]) == list(octaves)
    assert apply("exp10", decades) == apply("pow", 10, decades) == [10**n for n in decades]
    assert apply("log10", [10.0**n for n in decades]) == list(decades)
    assert apply("rsqrt", [4.0**n for n in range(-74, 64)]) == [2.0**-n for n in range(-74, 64)]
    assert apply("asin", 1) == apply("acos", 0) == dtype.numpy.type(np.pi / 2)
    assert apply("hypot", [3, 5, 8], [4, 12, 15]) == [5, 13, 17]
    assert [apply("exp", 0), apply("cos", 0), apply("tanh", 30), apply("erf", 30)] == [1] * 4
