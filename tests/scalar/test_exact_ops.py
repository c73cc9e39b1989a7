"""Compiled code gives the reference's bits for every exact row, type and CPU."""

import re

import numpy as np
import pytest
from scalar.lanes import RUNNABLE_CPUS, Kernel
from scalar.samples import assert_same_bits, operands_for, random_values, special_values

from cubelet.core.dtypes import BF16, BOOL, DTYPES, F16, F32, F64, I8, I32, I64, U8, U32, U64
from cubelet.core.errors import CompileError
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.core.target import find_target
from cubelet.dialects.context import parse
from cubelet.lowering.llvm.emitter import emit_module

DIVISIONS = ("div", "rem", "floor_div", "floor_mod", "ceil_div")
# Vectors on every CPU; scalars, whose code differs less from one to the next, on the oldest.
SHAPES = [*((cpu, 8) for cpu in RUNNABLE_CPUS), (RUNNABLE_CPUS[0], None)]


def every_exact_op(dtype, width):
    """A kernel of x, y and a mask, and for each output its row, operands and type."""
    kernel, cases = Kernel(width), []
    inputs = [kernel.input(dtype), kernel.input(dtype), kernel.input(BOOL)]
    for op in SCALAR_OPS.values():
        if not op.exact or dtype.kind not in op.kinds:
            continue
        chosen = (2, 0, 1) if op.name == "where" else range(op.arity)
        for to in DTYPES.values() if op.result == "chosen" else [None]:
            if op.name != "bitcast" or to.bits == dtype.bits:
                result = kernel.compute(op.name, *(inputs[i] for i in chosen), to=to)
                kernel.output(result)
                cases.append((op, chosen, result.dtype))
    return kernel, cases


def check(function, cpu, width, *operands, to=None):
    kernel = Kernel(width)
    inputs = [kernel.input(dtype) for dtype, _ in operands]
    kernel.output(result := kernel.compute(function, *inputs, to=to))
    arrays = [array for _, array in operands]
    expected = SCALAR_OPS[function].evaluate(arrays, result.dtype)
    assert_same_bits(kernel.run(cpu, *arrays)[0], expected, arrays, function)


@pytest.mark.parametrize(("cpu", "width"), SHAPES)
@pytest.mark.parametrize("dtype", DTYPES.values(), ids=str)
def test_every_exact_op_gives_its_reference(dtype, cpu, width):
    kernel, cases = every_exact_op(dtype, width)
    inputs = operands_for([dtype, dtype, BOOL], 1500)
    for (op, chosen, result), actual in zip(cases, kernel.run(cpu, *inputs), strict=True):
        operands = [inputs[i] for i in chosen]
        assert_same_bits(actual, op.evaluate(operands, result), operands, f"{op} to {result}")


@pytest.mark.parametrize("cpu", ["x86-64-v4", "neoverse-n1"])
@pytest.mark.parametrize("dtype", [U8, I64, F16, BF16, F64], ids=str)
def test_other_cpus_need_no_library(dtype, cpu):
    assembly = every_exact_op(dtype, 8)[0].assembly(cpu)
    callees = re.findall(r"^\s+(?:callq?|bl)\s+(\S+)", assembly, re.MULTILINE)
    assert [name for name in callees if "cubelet" not in name] == []


@pytest.mark.parametrize("dtype", [I8, U8], ids=str)
@pytest.mark.parametrize("function", DIVISIONS)
def test_division_of_all_pairs_of_bytes(function, dtype):
    x, y = np.indices((256, 256), np.uint8).reshape(2, -1).view(dtype.numpy)
    check(function, "host", 32, (dtype, x), (dtype, y))


@pytest.mark.parametrize("dtype", [I8, I32, U32, I64, U64], ids=str)
def test_constant_divisors_and_exponents(dtype):
    x = operands_for([dtype], 500)[0]
    numbers = sorted({dtype.wrap(n) for n in (0, 1, -1, 5, -7, 64, dtype.limits[0])})
    cases = [(function, n) for function in (*DIVISIONS, "int_pow") for n in numbers]
    kernel = Kernel(4)
    lanes = kernel.input(dtype)
    for function, number in cases:
        kernel.output(kernel.compute(function, lanes, kernel.constant(number, dtype)))
    for (function, number), actual in zip(cases, kernel.run("host", x), strict=True):
        expected = SCALAR_OPS[function].evaluate([x, dtype.numpy.type(number)], dtype)
        assert_same_bits(actual, expected, [x], f"{function} by {number}")


@pytest.mark.parametrize("cpu", RUNNABLE_CPUS)
@pytest.mark.parametrize(
    "dtype", [d for d in DTYPES.values() if d.is_float and d.size < 4], ids=str
)
def test_narrow_floats_at_every_value_and_tie(dtype, cpu):
    values = np.arange(1 << dtype.bits, dtype=f"u{dtype.size}").view(dtype.numpy)
    check("cast", cpu, 8, (dtype, values), to=F32)
    with np.errstate(all="ignore"):
        ties = (values[:-1].astype(np.float64) + values[1:].astype(np.float64)) / 2
        for source in (F32, F64):
            middle = ties.astype(source.numpy)
            around = np.concatenate(
                [middle, np.nextafter(middle, 0), np.nextafter(middle, 2 * middle)]
            )
            check("cast", cpu, 8, (source, around), to=dtype)


@pytest.mark.parametrize("function", ["min", "max"])
def test_extremes_with_a_constant(function):
    x, numbers, kernel = special_values(F32), [0.0, -0.0, 1.5, -np.inf, np.nan], Kernel(8)
    lanes = kernel.input(F32)
    for number in numbers:
        kernel.output(kernel.compute(function, lanes, kernel.constant(number, F32)))
    for number, actual in zip(numbers, kernel.run("host", x), strict=True):
        assert_same_bits(actual, SCALAR_OPS[function].evaluate([x, np.float32(number)], F32), [x])


@pytest.mark.parametrize("cpu", RUNNABLE_CPUS)
@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_remainders_of_near_multiples(dtype, cpu):
    rng = np.random.default_rng(1)
    y = random_values(dtype, 4000, rng)
    with np.errstate(all="ignore"):
        x = y * (rng.integers(1, 1 << 60, 4000) >> rng.integers(0, 60, 4000)).astype(y.dtype)
    check("rem", cpu, 4, (dtype, x), (dtype, y))


@pytest.mark.parametrize("width", [1, 3, 19])
def test_rare_lanes_at_any_width(width):
    x = special_values(F64)
    check("cast", "host", width, (F64, x), to=I64)
    check("rem", "host", width, (F64, x), (F64, np.full_like(x, 0.3)))


@pytest.mark.parametrize(
    ("function", "dtype", "operands", "result", "expected"),
    [
        ("add", I32, [2_000_000_000, 500_000_000], I32, -1_794_967_296),
        ("mul", I8, [100, 3], I8, 44),
        ("ceil_div", I8, [-128, 5], I8, -25),
        ("ceil_div", I8, [127, -1], I8, -127),
        ("ceil_div", I8, [-7, 2], I8, -3),
        ("floor_div", I32, [-(2**31), -1], I32, -(2**31)),
        ("floor_div", I32, [5, 0], I32, 0),
        ("floor_div", I64, [2**53 + 1, 1], I64, 2**53 + 1),
        ("cast", F64, [1.5], F16, 1.5),
        ("cast", F64, [65520], F16, np.inf),
        ("cast", F64, [1e-8], F16, 0),
        ("cast", F64, [1 + 2**-11 + 2**-30], F16, 1.0009765625),
        ("cast", I64, [2**60 + 2**52 + 1], BF16, 2**60 + 2**53),
        ("cast", I64, [2**60 + 2**36 + 1], F32, 2**60 + 2**37),
    ],
)
def test_known_answers_from_reference_arguments_and_constants(
    function, dtype, operands, result, expected
):
    arrays = [np.array([operand], dtype.numpy) for operand in operands]
    to = result if function == "cast" else None
    kernel = Kernel(4)
    for lanes in (
        [kernel.input(dtype) for _ in arrays],
        [kernel.constant(n, dtype) for n in operands],
    ):
        kernel.output(kernel.compute(function, *lanes, to=to))
    answers = [
        SCALAR_OPS[function].evaluate(arrays, result),
        *kernel.run(RUNNABLE_CPUS[0], *arrays),
    ]
    assert [answer.item() for answer in answers] == [expected] * 3


def test_an_op_that_was_not_expanded_is_refused():
    text = """func.func @f(%x: f32) -> f32 {
      %y = simd.compute exp %x : f32
      func.return %y : f32
    }"""
    with pytest.raises(CompileError, match=r"(?s)f.mlir:2.*'exp' on f32.*simd-expand-math"):
        emit_module(parse(text, "f.mlir"), find_target())
