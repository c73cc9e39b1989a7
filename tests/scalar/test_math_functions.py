"""Inexact rows: the interpreter's bits are within 2 ULP, and compiled code has the same bits."""

import math
import re

import mpmath
import numpy as np
import pytest
from scalar.lanes import RUNNABLE_CPUS, Kernel
from scalar.samples import assert_same_bits, operands_for

from cubelet.core.dtypes import BF16, F16, F32, F64
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.core.target import find_target
from cubelet.lowering.scalar.evaluation import evaluate

INEXACT = [op for op in SCALAR_OPS.values() if not op.exact]
FUNCTIONS = [op for op in INEXACT if op.name != "mul_add"]
WITH_AND_WITHOUT_FMA = [find_target("x86-64-v3"), find_target("x86-64-v2")]

MPMATH_SPELLINGS = {
    "rsqrt": lambda x: 1 / mpmath.sqrt(x),
    "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    "exp2": lambda x: 2**x,
    "exp10": lambda x: 10**x,
    "log2": lambda x: mpmath.log(x, 2),
    "pow": lambda x, y: x**y,
}


def hard_cases(op, dtype, count):
    """Arguments that random ones seldom hit: near 1, near multiples of pi / 2, near overflow."""
    rng, info = np.random.default_rng(2), np.finfo(dtype.numpy)
    near_one = 1 + rng.uniform(-1, 1, count) * 2.0 ** -rng.integers(1, info.nmant, count)
    extreme_logarithms = math.log(2) * rng.uniform(info.minexp - info.nmant, info.maxexp, count)
    with np.errstate(all="ignore"):
        if op.name == "pow":
            bases = np.where(rng.random(count) < 0.5, near_one, rng.uniform(0.6, 1.5, count))
            found = [bases, extreme_logarithms / np.log(bases)]
        elif op.name in ("sin", "cos", "tan"):
            turns = rng.integers(1, 1 << 24, count) >> rng.integers(0, 24, count)
            # No f64 lies nearer to a multiple of pi / 2 than the last.
            found = [np.append(turns * (math.pi / 2), 6381956970095103 * 2.0**797)]
        else:
            sizes = np.exp(rng.uniform(-40, 4, count))
            x = np.concatenate([near_one, -near_one, extreme_logarithms, sizes])
            found = [x, x[::-1]][: op.arity]
        return [x.astype(dtype.numpy) for x in found]


def sample(op, dtype, count):
    pairs = zip(
        operands_for([dtype] * op.arity, count), hard_cases(op, dtype, count // 4), strict=True
    )
    return [np.concatenate(pair) for pair in pairs]


def true_values(op, operands, dtype):
    """The rounded results, and for the finite ones the truth in f64, plus its rest in ULPs."""
    nearest = op.evaluate(operands, dtype)
    with np.errstate(all="ignore"):
        truth = op.evaluate([x.astype(np.float64) for x in operands], F64)
    rest = np.zeros(len(truth))
    if dtype is F64:
        function = MPMATH_SPELLINGS.get(op.name) or getattr(mpmath, op.name)
        ordinary = np.logical_and.reduce([np.isfinite(x) & (x != 0) for x in (truth, *operands)])
        with mpmath.workprec(90):
            for i in np.flatnonzero(ordinary):
                if op.name != "erfc" or operands[0][i] > -30:
                    exact = function(*(mpmath.mpf(x[i]) for x in operands))
                    truth[i] = float(exact)
                    rest[i] = (exact - truth[i]) / math.ulp(truth[i])
    return nearest, truth, rest


def worst_errors(op, dtype, count):
    """For each of the two kinds of CPU, the worst error in ULPs, and its operands."""
    operands, info = sample(op, dtype, count), np.finfo(dtype.numpy)
    nearest, truth, rest = true_values(op, operands, dtype)
    ordinary = np.isfinite(nearest) & (nearest != 0)
    ulp = np.ldexp(1.0, np.maximum(np.frexp(truth)[1] - 1, info.minexp) - info.nmant)
    for target in WITH_AND_WITHOUT_FMA:
        actual = evaluate(op, operands, dtype, target)
        assert_same_bits(actual[~ordinary], nearest[~ordinary], [x[~ordinary] for x in operands])
        errors = np.abs((actual[ordinary] - truth[ordinary]) / ulp[ordinary] - rest[ordinary])
        yield errors.max(), [x[ordinary][errors.argmax()] for x in operands]


@pytest.mark.parametrize(("dtype", "count"), [(F32, 10_000), (F64, 600)], ids=["f32", "f64"])
@pytest.mark.parametrize("op", FUNCTIONS, ids=str)
def test_error_is_at_most_two_ulp(op, dtype, count):
    for error, operands in worst_errors(op, dtype, count):
        assert error <= 2, operands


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
    assert apply("hypot", [3, 5, 8], [4, 12, 15]) == [5, 13, 17]
    assert [apply("exp", 0), apply("cos", 0), apply("tanh", 30), apply("erf", 30)] == [1] * 4
