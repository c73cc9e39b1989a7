"""Each op of `arith` and `math` against Python's integers or NumPy, on the edges of its type."""

import itertools
import math
import operator

import numpy as np
import pytest

from cubelet.dialects.context import parse
from cubelet.runtime.loading import load_module


def ceil_div(a, b):
    return -(-a // b)


def truncated(a, b):
    return math.trunc(a / b)


SIGNED = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "divsi": truncated,
    "remsi": lambda a, b: a - b * truncated(a, b),
    "floordivsi": operator.floordiv,
    "ceildivsi": ceil_div,
    "minsi": min,
    "maxsi": max,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shli": operator.lshift,
    "shrsi": operator.rshift,
}
UNSIGNED = {
    "divui": operator.floordiv,
    "remui": operator.mod,
    "ceildivui": ceil_div,
    "minui": min,
    "maxui": max,
    "shrui": operator.rshift,
}
RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def apply_each(statements, type, result_type, x, y, result_dtype):
    """Row k holds statement k of `%a` and `%b`, on each pair. Both executors must agree."""
    inputs, outputs = f"memref<?x{type}>", f"memref<?x?x{result_type}>"
    rows = "".join(
        f"%r{k} = {statement} : {type}\n%k{k} = arith.constant {k} : index\n"
        f"memref.store %r{k}, %out[%k{k}, %i] : {outputs}\n"
        for k, statement in enumerate(statements)
    )
    module = parse(f"""
        func.func @main(%x: {inputs}, %y: {inputs}, %out: {outputs}, %n: index) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          scf.parallel (%i) = (%c0) to (%n) step (%c1) {{
            %a = memref.load %x[%i] : {inputs}
            %b = memref.load %y[%i] : {inputs}
            {rows}
          }}
          return
        }}""")
    compiled, interpreted = np.zeros((2, len(statements), len(x)), result_dtype)
    load_module(module)(x, y, compiled, len(x))
    load_module(module, interpret=True)(x, y, interpreted, len(x))
    np.testing.assert_array_equal(compiled, interpreted)
    return compiled


def all_pairs(values, dtype):
    return (np.array(side, dtype) for side in zip(*itertools.product(values, values), strict=True))


@pytest.mark.parametrize(("bits", "dtype"), [(8, np.int8), (1, np.bool_)])
def test_every_defined_pair_of_integers(bits, dtype):
    values, mask = range(-(1 << bits - 1), 1 << bits - 1), (1 << bits) - 1
    functions = SIGNED | UNSIGNED
    statements = [f"arith.{name} %a, %b" for name in functions]
    found = apply_each(statements, f"i{bits}", f"i{bits}", *all_pairs(values, dtype), dtype)
    for (name, function), row in zip(functions.items(), found.tolist(), strict=True):
        for (a, b), result in zip(itertools.product(values, values), row, strict=True):
            if name in UNSIGNED:
                a, b = a & mask, b & mask
            is_defined = (
                0 <= b < bits if name[:2] == "sh" else b or name[:3] not in "div rem flo cei"
            )
            assert not is_defined or result & mask == function(a, b) & mask, (name, a, b)


def test_integer_comparisons():
    x, y = all_pairs([-128, -1, 0, 1, 127], np.int8)
    names = ["eq", "ne", *(sign + name for sign in "su" for name in ("lt", "le", "gt", "ge"))]
    found = apply_each([f"arith.cmpi {name}, %a, %b" for name in names], "i8", "i1", x, y, bool)
    for name, row in zip(names, found, strict=True):
        view = np.uint8 if name[0] == "u" else np.int8
        assert (row == RELATIONS[name[-2:]](x.view(view), y.view(view))).all(), name


def test_bit_counts():
    x = np.arange(-128, 128, dtype=np.int8)
    statements = [f"math.{name} %a" for name in ("absi", "ctpop", "ctlz", "cttz")]
    found = apply_each(statements, "i8", "i8", x, x, np.int8)
    texts = [f"{byte:08b}" for byte in x.view(np.uint8)]
    assert found.tolist() == [
        np.abs(x).tolist(),
        [text.count("1") for text in texts],
        [8 - len(text.lstrip("0")) for text in texts],
        [8 - len(text.rstrip("0")) for text in texts],
    ]


def test_float_comparisons():
    x, y = all_pairs([-np.inf, -0.0, 0.0, 1.5, np.nan], np.float32)
    unordered = np.isnan(x) | np.isnan(y)
    want = {"ord": ~unordered, "uno": unordered, "true": True, "false": False}
    for name, relation in RELATIONS.items():
        want |= {f"o{name}": relation(x, y) & ~unordered, f"u{name}": relation(x, y) | unordered}
    found = apply_each([f"arith.cmpf {name}, %a, %b" for name in want], "f32", "i1", x, y, bool)
    for name, row in zip(want, found, strict=True):
        assert (row == want[name]).all(), name


def test_float_extremes_order_their_zeros():
    x, y = all_pairs([-0.0, 0.0], np.float32)
    statements = ["arith.minimumf %a, %b", "arith.maximumf %a, %b"]
    least, most = np.signbit(apply_each(statements, "f32", "f32", x, y, np.float32))
    assert least.tolist() == [True, True, True, False]
    assert most.tolist() == [True, False, False, False]


def test_float_functions():
    plain = (
        "ceil cos cosh exp exp2 expm1 floor log log10 log1p log2 sin sinh sqrt tan tanh trunc cbrt"
    )
    unary = {name: getattr(np, name) for name in plain.split()}
    unary |= {
        f"a{n}": getattr(np, f"arc{n}") for n in ("cos", "cosh", "sin", "sinh", "tan", "tanh")
    }
    unary |= {"absf": np.abs, "roundeven": np.rint, "rsqrt": lambda x: x**-0.5}
    unary |= {"erf": np.vectorize(math.erf), "round": lambda x: np.trunc(x + np.copysign(0.5, x))}
    binary = {"math.powf": np.power, "math.atan2": np.arctan2, "math.copysign": np.copysign}
    binary |= {"arith.minnumf": np.fmin, "arith.maxnumf": np.fmax, "arith.divf": np.divide}
    binary |= {"arith.minimumf": np.minimum, "arith.maximumf": np.maximum}
    x, y = all_pairs([-2.5, -0.3, 0.5, 1.75, np.nan], np.float32)
    statements = [*(f"math.{name} %a" for name in unary), *(f"{name} %a, %b" for name in binary)]
    with np.errstate(all="ignore"):
        a, b = x.astype(float), y.astype(float)
        want = [*(f(a) for f in unary.values()), *(f(a, b) for f in binary.values())]
    found = apply_each(statements, "f32", "f32", x, y, np.float32)
    for statement, row, wanted in zip(statements, found, want, strict=True):
        np.testing.assert_allclose(row, wanted, rtol=3e-7, err_msg=statement)
