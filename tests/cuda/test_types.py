"""`cubelet.cuda` types as compiled numba does."""

import itertools
import math
import operator

import numpy as np
import pytest
from kernel_frontend.oracle import types_of

from cubelet import cuda

numba = pytest.importorskip("numba")

SCALARS = [np.dtype(code).type(1) for code in "?bhilBHILfd"]
BINARY = "add sub mul truediv floordiv mod pow lshift rshift and_ or_ xor lt"


def numbas_type(function, *operands):
    context = numba.core.registry.cpu_target.typing_context
    context.refresh()
    try:
        signature = context.resolve_function_type(function, tuple(map(numba.typeof, operands)), {})
    except numba.TypingError:
        return None
    return signature and str(signature.return_type)


@pytest.mark.parametrize("function", [getattr(operator, name) for name in BINARY.split()])
def test_the_type_of_each_pair(function):
    expected = {
        (i, j): type
        for (i, x), (j, y) in itertools.product(enumerate(SCALARS), repeat=2)
        if (type := numbas_type(function, x, y))
    }
    pairs = list(expected)
    found = types_of(lambda *x: [function(x[i], x[j]) for i, j in pairs], *SCALARS, typing="numba")
    assert dict(zip(pairs, found, strict=True)) == expected


@pytest.mark.parametrize(
    "function", [operator.neg, operator.invert, abs, int, float, round, math.exp]
)
def test_the_type_of_each_unary(function):
    scalars = [x for x in SCALARS[1:] if numbas_type(function, x)]
    found = types_of(lambda *xs: [function(x) for x in xs], *scalars, typing="numba")
    assert found == [numbas_type(function, x) for x in scalars]


def mixed(i, byte, word, single, out, exact):
    b, w, s = byte[i], word[i], single[i]
    total = 0
    for k in range(3):
        total += b * k - byte[i - k]
    either = w if i % 2 else s
    out[i, 0], out[i, 1], out[i, 2], out[i, 3] = s * 0.1, s * s, s / 3, either / 7
    out[i, 4], out[i, 5], out[i, 6] = b - byte[-1], s**2, min(s, i) / 3
    exact[i, 0], exact[i, 1], exact[i, 2], exact[i, 3] = b + b, w * w, total, w << 20
    exact[i, 4], exact[i, 5], exact[i, 6] = ~w // 7, np.int8(300 + i), byte[i - 3 :].size
    byte[i] = b


def test_values_are_those_of_njit():
    inputs = np.uint8([200, 3, 255, 77]), np.int32([2**31 - 1, -5, 70000, 2**24 + 1])
    inputs += (np.float32([0.1, 3.3, -7.7, 1e10]),)
    expected, found = ([np.zeros((4, 7)), np.zeros((4, 7), np.int64)] for _ in range(2))
    compiled = numba.njit(mixed)
    for i in range(4):
        compiled(i, *inputs, *expected)

    @cuda.jit
    def each(*arguments):
        compiled(cuda.grid(1), *arguments)

    each[1, 4](*inputs, *found)
    np.testing.assert_array_equal(found[0], expected[0])
    np.testing.assert_array_equal(found[1], expected[1])


def test_numbas_types_are_accepted():
    from numba import float32, int16, void

    @cuda.jit(float32(float32, int16), device=True)
    def scale(x, by):
        return x * by

    @cuda.jit(void(numba.float64[::1], float32))
    def fill(out, x):
        tile = cuda.shared.array(2, dtype=numba.types.uint8)
        tile[0] = 257
        out[0], out[1], out[2] = x, scale(0.1, 65539), float32(0.2) + tile[0]

    out = cuda.device_array(3, numba.float64)
    fill[1, 1](out, 0.1)
    assert out.tolist() == [np.float32(0.1), np.float32(0.1) * 3, np.float32(0.2) + 1]


def test_random_states_match_numbas():
    from numba.cuda import random as theirs

    expected = np.empty(3, theirs.xoroshiro128p_dtype)
    theirs.init_xoroshiro128p_states_cpu(expected, 7, 2)
    states = cuda.random.create_xoroshiro128p_states(3, seed=7, subsequence_start=2)
    np.testing.assert_array_equal(states, expected.view(np.uint64).reshape(3, 2))

    @cuda.jit
    def draw(states, out):
        i = cuda.grid(1)
        out[i, 0] = cuda.random.xoroshiro128p_uniform_float64(states, i)
        out[i, 1] = cuda.random.xoroshiro128p_normal_float64(states, i)

    out = np.zeros((3, 2))
    draw[1, 3](states, out)
    draws = theirs.xoroshiro128p_uniform_float64, theirs.xoroshiro128p_normal_float64
    np.testing.assert_allclose(out, [[f(expected, i) for f in draws] for i in range(3)], rtol=1e-6)
