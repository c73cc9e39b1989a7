"""Numbers in kernels have the types and the values of NumPy 2's scalars."""

import cmath
import itertools
import math
import operator

import ml_dtypes
import numpy as np
import pytest
from kernel_frontend.oracle import check_against_python, launch_each, types_of

import cubelet as cb

DTYPES = [np.dtype(code).type for code in "?bhilBHILefd"]
SCALARS = [*(dtype(1) for dtype in DTYPES), True, 1, 1.0]
BINARY = "add sub mul truediv floordiv mod pow lshift rshift and_ or_ xor lt"
UFUNCS = ["add", "divide", "minimum", "fmax", "arctan2", "hypot", "copysign", "logical_and", "less"]


def type_name(value):
    return value.dtype.name if isinstance(value, np.generic) else type(value).__name__


def defined(function, *operands):
    try:
        with np.errstate(all="ignore"):
            return type_name(function(*operands))
    except TypeError:
        return None


@pytest.mark.parametrize(
    "function",
    [
        *(getattr(operator, name) for name in BINARY.split()),
        *(getattr(np, name) for name in UFUNCS),
    ],
)
def test_the_type_of_each_pair(function):
    pairs = [
        (i, j)
        for (i, x), (j, y) in itertools.product(enumerate(SCALARS), repeat=2)
        if defined(function, x, y)
    ]
    found = types_of(lambda *xs: [function(xs[i], xs[j]) for i, j in pairs], *SCALARS)
    expected = [defined(function, SCALARS[i], SCALARS[j]) for i, j in pairs]
    assert dict(zip(pairs, found, strict=True)) == dict(zip(pairs, expected, strict=True))


@pytest.mark.parametrize(
    "function",
    [
        operator.neg,
        operator.invert,
        abs,
        int,
        float,
        math.floor,
        np.sqrt,
        np.floor,
        np.abs,
        np.isnan,
    ],
)
def test_the_type_of_each_unary(function):
    scalars = [x for x in SCALARS if x is not True and defined(function, x)]
    found = types_of(lambda *xs: [function(x) for x in xs], *scalars)
    assert found == [defined(function, x) for x in scalars]


def test_math_keeps_a_float_type():
    def results(single, byte, whole):
        return math.exp(single), math.exp(byte), math.sqrt(whole) * single, math.pow(single, byte)

    found = types_of(results, np.float32(1), np.uint8(1), 2)
    assert found == ["float32", "float", "float32", "float32"]


def test_a_variable_has_the_promotion_of_what_reaches_it():
    def variables(x, bytes, n):
        total, count, weak, late, either = 0.0, 0, 0, np.float32(0), 1
        for i in range(n):
            total += x[i]
            count += bytes[i]
            weak += i
            late = late + either
            either = np.float64(i)
        before = bytes[0] if n else 0
        if n:  # noqa: SIM108
            both = bytes[0]
        else:
            both = 0
        again = total
        again = bytes[0]
        return total, count, weak, late, before, both, again

    found = types_of(variables, np.zeros(1, np.float32), np.zeros(1, np.uint8), 1)
    assert found == ["float32", "int64", "int", "float64", "uint8", "uint8", "uint8"]


def test_each_copy_of_an_unrolled_loop_has_its_own_types():
    def totals(*arrays):
        found = ()
        for array in arrays:
            total = 0.0
            for value in array:
                total += value
            found += (total,)
        return found

    assert types_of(totals, np.zeros(1), np.zeros(1, np.float32)) == ["float64", "float32"]


def test_summing_bytes_does_not_wrap():
    @cb.kernel
    def sums(x, out):
        looped = 0
        for value in x:
            looped += value
        straight = 300
        straight = straight * 2 + x[0]
        straight += x[1]
        out[0], out[1], out[2] = looped, straight, x[0] + x[1]

    out = np.zeros(3, np.int64)
    sums[1, 1](np.full(5, 200, np.uint8), out)
    assert out.tolist() == [1000, 1000, 144]


def test_integers_floor_and_wrap():
    def divide(i, x, y, out):
        out[i] = x[i] // y[i], x[i] % y[i], x[i] * y[i], x[i] >> 1, -x[i], abs(x[i]), x[i] ** 3

    x = np.array([-9, 9, -9, 5, -128, 100, 127], np.int8)
    y = np.array([4, -4, -4, 0, -1, 3, 127], np.int8)
    check_against_python(divide, len(x), x, y, np.zeros((len(x), 7), np.int8))


def test_comparisons_of_integers_are_exact():
    def compare(i, byte, signed, unsigned, weak, out):
        b, s, u = byte[i], signed[i], unsigned[i]
        out[i, :4] = b < 300, b == -1, b > weak, i - 2 < b
        out[i, 4:] = s < u, u <= s, s == u, u > weak, u < 2**64 - 1, s < 2**70, u != s

    byte = np.array([0, 255, 44, 7], np.uint8)
    signed = np.array([-1, 2**63 - 1, 2**53 + 1, 0])
    unsigned = np.array([2**64 - 1, 2**63, 2**53, 0], np.uint64)
    check_against_python(compare, 4, byte, signed, unsigned, -212, np.zeros((4, 11), bool))


def test_min_max_and_rounding_are_pythons():
    def pick(i, x, small, out):
        v = x[i]
        out[i, :5] = min(v, 1), max(1, v), np.minimum(v, 1), np.fmax(v, 1), np.clip(v, -1, 2)
        out[i, 5:9] = min(small[i], 1000), max(i - 2, small[i]), np.clip(small[i], -5, 300), v**0.5
        out[i, 9:] = (round(v), math.floor(v), int(v)) if math.isfinite(v) else (0, 0, 0)

    x = np.array([np.nan, 2.5, -3.5, 0.25, -np.inf], np.float32)
    small = np.arange(5, dtype=np.uint8) * 60
    check_against_python(pick, 5, x, small, np.zeros((5, 12)), rtol=1e-6)


def test_math_functions():
    names = """sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh
        tanh asinh atanh erf erfc gamma lgamma fabs degrees radians ceil trunc"""
    functions = [getattr(math, name) for name in names.split()]

    def apply(i, x, out):
        v = x[i]
        out[i] = (
            *[function(v) for function in functions],
            *(math.atan2(v, 2), math.hypot(v, 1, 2), math.log(v, 3), math.pow(v, 1.7), v**-1),
            *(*math.modf(9 * v), *math.frexp(v), math.ldexp(v, i), math.fmod(7, v), v**4),
            *(math.gcd(12, 3 * i), round(v, 1), np.sign(v), np.arccosh(1 + v), *divmod(7, v)),
        )

    x = np.array([0.1, 0.33, 0.72, 0.9])
    out = np.zeros((4, len(functions) + 18))
    check_against_python(apply, 4, x, out, rtol=1e-14, modes=[True])


def test_complex_numbers():
    def arithmetic(i, x, out):
        z = 0
        for _ in range(2):
            z = z * z + complex(x[i], 1) / (2 - 1j)
        w = -(z.conjugate() ** 2) - 1
        out[i] = w.real, w.imag, abs(w), z == w, z != 0, *cmath.polar(cmath.exp(z))

    check_against_python(arithmetic, 3, np.array([0.5, -2, 3]), np.zeros((3, 7)), rtol=1e-13)


def test_a_product_and_a_sum_in_one_expression_contract():
    @cb.kernel
    def terms(x, wide, out):
        a, b, c = x[0], x[1], x[2]
        out[0] = a * b + c
        out[1] = c - a * b
        out[2] = a * b + c * c
        out[3] += a * b
        product = a * b
        out[4] = product + c
        wide[0] += a * b

    text = terms[1, 1].ir(np.zeros(3, np.float32), np.zeros(1), np.zeros(5, np.float32))
    assert (text.count("mul_add"), text.count("binary mul ")) == (4, 3)


def test_bfloat16_computes_on_values():
    def scale(i, x, out):
        out[i] = x[i] * x[i] - x[0]

    x = np.array([1, -2, 3.5], ml_dtypes.bfloat16)
    check_against_python(scale, 3, x, np.zeros_like(x))


@pytest.mark.parametrize("interpret", [False, True])
def test_a_weak_integer_must_fit_at_run_time(interpret):
    def store(i, out, start):
        out[i] = start + i

    out = np.zeros(4, np.uint8)
    launch_each(store, 4, out, 252, interpret=interpret)
    assert out.tolist() == [252, 253, 254, 255]
    for start, bad in ((253, 256), (-1, -1)):
        with pytest.raises(OverflowError, match=f"the integer {bad} does not fit uint8"):
            launch_each(store, 4, out, start, interpret=interpret)


def test_bit_functions():
    @cb.kernel
    def bits(x, out):
        v = x[0]
        out[:4] = cb.popcount(v), cb.leading_zeros(v), cb.trailing_zeros(v), cb.reverse_bits(v)
        out[4:] = cb.mul_high(v, 1 << 31), cb.ceil_div(v, 5), np.float32(1).view(np.uint32)

    out = np.zeros(7, np.uint32)
    bits[1, 1](np.array([12], np.uint32), out)
    assert out.tolist() == [2, 28, 2, 3 << 28, 6, 3, 0x3F800000]
