"""The algebra of dimensions, against Python's integers."""

import operator
from itertools import product
from random import Random

import pytest

from cubelet.core import dims
from cubelet.dialects.context import parse
from cubelet.dialects.ssa import spec_of

N, M = dims.symbol("n"), dims.symbol("m")
POINTS = [{"n": n, "m": m} for n, m in product((0, 1, 2, 3, 7, 12), repeat=2)]
OPERATIONS = [
    *[(function, function) for function in (operator.add, operator.sub, operator.mul)],
    *[(function, function) for function in (operator.floordiv, operator.mod)],
    (dims.minimum, min),
    (dims.maximum, max),
]


def random_dim(random, depth):
    """A dimension, and its value at each point."""
    if not depth:
        leaf = random.choice([N, M, N, random.randint(-4, 6)])
        return leaf, [point.get(str(leaf), leaf) for point in POINTS]
    symbolic, plain = random.choice(OPERATIONS)
    (a, lefts), (b, rights) = (random_dim(random, random.randrange(depth)) for _ in range(2))
    if plain in (operator.floordiv, operator.mod) and 0 in rights:
        return a, lefts
    return symbolic(a, b), list(map(plain, lefts, rights))


def test_simplification_and_proofs_are_sound():
    random = Random(0)
    for _ in range(400):
        (a, lefts), (b, rights) = random_dim(random, 5), random_dim(random, 3)
        assert [dims.evaluate(a, point) for point in POINTS] == lefts, a
        assert not dims.at_most(a, b) or all(map(operator.le, lefts, rights)), (a, b)
        assert b == 0 or dims.exact_div(a * b, b) == a


def test_text_reads_back():
    random = Random(1)
    shape = [dims.maximum(random_dim(random, 5)[0], 0) for _ in range(60)]
    module = parse(f'%x = "test.op"() : () -> !ssa.tensor<f32{shape}>')
    assert list(spec_of(module.ops.first.results[0]).shape) == shape


@pytest.mark.parametrize(
    ("dim", "text"),
    [
        ((N + 1) * (N - 1) - N * N, "-1"),
        ((N - 2) * (M - 2) // (N - 2), "m - 2"),
        ((4 * N + 6) // 2, "2*n + 3"),
        (((N + 1) // 2 + 1) // 2, "floor_div(n + 3, 4)"),
        (dims.maximum(dims.maximum(N - 1, 0) - 1, 0), "max(n - 2, 0)"),
        (dims.minimum(dims.minimum(N, 9), N), "min(n, 9)"),
        (6 * N % 3, "0"),
    ],
)
def test_normal_forms(dim, text):
    assert str(dim) == text
