"""Inputs for each kernel, and NumPy's answer."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.cuda import kernels
from benchmarks.cuda.kernels import BLOCK, TAPS, TILE

LENGTH = 300
ROWS, COLS = 14, 27
LINE = (-(-LENGTH // BLOCK), BLOCK)
PLANE = ((-(-COLS // TILE), -(-ROWS // TILE)), (TILE, TILE))


class Case(NamedTuple):
    launch: tuple
    arguments: tuple
    expected: dict[int, np.ndarray]
    """The contents of the outputs, by their place among the arguments."""

    def check(self):
        for place, expected in self.expected.items():
            found = self.arguments[place]
            tolerance = {"f": 1e-4 if found.itemsize == 4 else 1e-11}.get(found.dtype.kind, 0)
            np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


CASES: dict[str, Callable[[np.random.Generator], Case]] = {}


def case(make):
    CASES[make.__name__] = make
    return make


def prepare(name):
    """A kernel, and a fresh case for it."""
    return getattr(kernels, name), CASES[name](np.random.default_rng(1))


@case
def vector_add(rng):
    a, b = rng.random((2, LENGTH), np.float32)
    return Case(LINE, (a, b, np.zeros_like(a)), {2: a + b})


@case
def saxpy(rng):
    x, y = rng.random((2, LENGTH), np.float32)
    return Case((2, BLOCK), (2.5, x, y), {2: 2.5 * x + y})


@case
def grayscale(rng):
    image = rng.integers(256, size=(ROWS, COLS, 3), dtype=np.uint8)
    return Case(PLANE, (image, np.zeros((ROWS, COLS), np.uint8)), {1: image @ [77, 150, 29] >> 8})


@case
def matmul(rng):
    a, b = rng.random((COLS, 20)), rng.random((20, ROWS))
    return Case(PLANE, (a, b, np.zeros((COLS, ROWS))), {2: a @ b})


@case
def tiled_matmul(rng):
    a, b = rng.random((ROWS, 20), np.float32), rng.random((20, COLS), np.float32)
    return Case(PLANE, (a, b, np.zeros((ROWS, COLS), np.float32)), {2: a.astype(float) @ b})


@case
def transpose(rng):
    source = rng.random((ROWS, COLS), np.float32)
    return Case(PLANE, (source, np.zeros((COLS, ROWS), np.float32)), {1: source.T})


@case
def block_sums(rng):
    x = rng.integers(1 << 30, size=LENGTH, dtype=np.int32)
    sums = np.add.reduceat(x, range(0, LENGTH, BLOCK), dtype=np.int64)
    return Case(LINE, (x, np.zeros_like(sums)), {1: sums})


@case
def dot(rng):
    a, b = rng.random((2, LENGTH))
    return Case((2, BLOCK, 0, 8 * BLOCK), (a, b, np.zeros(1)), {2: [a @ b]})


@case
def warp_sum(rng):
    x = rng.integers(1000, size=LENGTH)
    return Case(LINE, (x, np.zeros(1, np.int64)), {1: [x.sum()]})


@case
def exclusive_scan(rng):
    x = rng.integers(100, size=(2, 2 * BLOCK), dtype=np.int32)
    return Case((2, BLOCK), (x.ravel(), np.zeros(x.size, np.int32)), {1: (x.cumsum(1) - x).ravel()})


@case
def histogram(rng):
    text = rng.integers(256, size=2 * LENGTH, dtype=np.uint8)
    return Case((2, BLOCK), (text, np.zeros(BLOCK, np.uint32)), {1: np.bincount(text)[:BLOCK]})


@case
def convolve(rng):
    x = rng.random(LENGTH, np.float32)
    return Case(LINE, (x, np.zeros_like(x)), {1: np.convolve(x.astype(float), TAPS, "same")})


@case
def heat_step(rng):
    old = rng.random((ROWS, COLS))
    new = old.copy()
    around = old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:]
    new[1:-1, 1:-1] += 0.2 * (around - 4 * old[1:-1, 1:-1])
    return Case(PLANE, (old, old.copy(), 0.2), {1: new})


@case
def life(rng):
    board = rng.integers(2, size=(ROWS, COLS), dtype=np.uint8)
    shifts = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]
    neighbours = sum(np.roll(board, shift, (0, 1)) for shift in shifts)
    after = (neighbours == 3) | ((neighbours == 2) & (board == 1))
    return Case(PLANE, (board, np.zeros_like(board)), {1: after})


@case
def mandelbrot(rng):
    limit = 20
    c = (3 * np.arange(COLS) / COLS - 2) + 1j * (2 * np.arange(ROWS) / ROWS - 1)[:, None]
    z, steps = np.zeros_like(c), np.full(c.shape, limit)
    for step in range(limit):
        z = np.where(steps == limit, z * z + c, 0)
        steps[z.real**2 + z.imag**2 >= 4] = step
    return Case(((2, 1), (8, 8)), (np.zeros(c.shape, np.uint8), limit), {0: steps})


@case
def black_scholes(rng):
    spot, strike, years = rng.uniform([[20], [20], [0.25]], [[50], [50], [5]], (3, LENGTH))
    rate, volatility = 0.02, 0.3
    cdf = np.vectorize(lambda d: 0.5 + 0.5 * math.erf(d / math.sqrt(2)))
    spread = volatility * np.sqrt(years)
    d1 = (np.log(spot / strike) + rate * years) / spread + spread / 2
    call = spot * cdf(d1) - strike * np.exp(-rate * years) * cdf(d1 - spread)
    return Case(LINE, (spot, strike, years, rate, volatility, np.zeros(LENGTH)), {5: call})


@case
def nbody(rng):
    positions, masses = rng.random((50, 3)), rng.random(50)
    apart = positions[None] - positions[:, None]
    weights = masses / ((apart**2).sum(2) + 0.01) ** 1.5
    expected = (weights[..., None] * apart).sum(1)
    return Case((2, 32), (positions, masses, np.zeros((50, 3))), {2: expected})


@case
def spmv(rng):
    matrix = rng.random((LENGTH, 100)) * (rng.random((LENGTH, 100)) < 0.04)
    rows, columns = matrix.nonzero()
    starts, x = np.searchsorted(rows, range(LENGTH + 1)).astype(np.int32), rng.random(100)
    arguments = starts, columns.astype(np.int32), matrix[rows, columns], x, np.zeros(LENGTH)
    return Case(LINE, arguments, {4: matrix @ x})


@case
def bitonic_sort(rng):
    keys = rng.integers(-1000, 1000, (2, BLOCK), np.int32)
    return Case((2, BLOCK), (keys.flatten(),), {0: np.sort(keys).ravel()})


@case
def nearest_centre(rng):
    points, centres = rng.random((LENGTH, 3)), rng.random((5, 3))
    labels = ((points[:, None] - centres) ** 2).sum(2).argmin(1)
    arguments = points, centres, np.zeros(LENGTH, np.int32), np.zeros(5, np.int32)
    return Case(LINE, arguments, {2: labels, 3: np.bincount(labels)})
