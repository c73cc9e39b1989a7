"""The programs, as plain NumPy, and the rows that give them their inputs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


def chain(x, y):
    return np.maximum((x * y + 1.5) * x - y, 0) * 0.5


def gelu(x, bias):
    x = x + bias
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def layer_norm(x, scale, bias):
    centred = x - x.mean(-1, keepdims=True)
    variance = (centred * centred).mean(-1, keepdims=True)
    return centred * (1 / np.sqrt(variance + 1e-5)) * scale + bias


def column_sum(x):
    return x.sum(0)


def stencil(x):
    return 0.2 * (x[1:-1, 1:-1] + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:])


def kmeans(points, centres):
    return ((centres * centres).sum(1) - 2 * (points @ centres.T)).argmin(1)


def attention(q, k, v):
    return softmax(q @ k.swapaxes(1, 2) * 0.125) @ v


def matmul(a, b):
    return a @ b


@dataclass(frozen=True)
class Row:
    program: Callable
    size: str
    shapes: tuple[tuple[int, ...], ...]
    weights: int = 0
    """How many of the last inputs never change, so that a system may prepare them."""
    dtypes: tuple[str, ...] = ()
    """Of the inputs, if not f32."""
    multiply_adds: int = 0
    """Those of its matrix products, at the least."""

    @property
    def name(self):
        return self.program.__name__

    def inputs(self):
        """Floats are uniform in [-2, 2), and integers in [0, 30000) before they wrap."""
        rng = np.random.default_rng(0)
        dtypes = map(np.dtype, self.dtypes or ["f4"] * len(self.shapes))
        return [
            rng.random(shape, dtype) * 4 - 2
            if dtype.kind == "f"
            else rng.integers(30_000, size=shape).astype(dtype)
            for shape, dtype in zip(self.shapes, dtypes, strict=True)
        ]

    def expected(self, inputs):
        """In f64, and then rounded to the type of the inputs."""
        wide = self.program(*(x.astype(np.float64) if x.dtype.kind == "f" else x for x in inputs))
        return wide.astype(inputs[0].dtype) if wide.dtype.kind == "f" else wide


def _squares(program, matrices=1, vectors=0):
    shapes = {n: ((n, n),) * matrices + ((n,),) * vectors for n in (64, 512, 4096)}
    return [Row(program, f"{n}x{n}", each) for n, each in shapes.items()]


def product_row(program, m, k, n, **options):
    return Row(program, f"{m}x{k}x{n}", ((m, k), (k, n)), multiply_adds=m * k * n, **options)


ROWS = [
    *_squares(chain, matrices=2),
    *_squares(gelu, vectors=1),
    *_squares(softmax),
    *_squares(layer_norm, vectors=2),
    *_squares(column_sum),
    *_squares(stencil),
    Row(kmeans, "100000x16x32", ((100_000, 16), (32, 16)), multiply_adds=100_000 * 16 * 32),
    Row(attention, "12x512x64", ((12, 512, 64),) * 3, multiply_adds=2 * 12 * 512 * 512 * 64),
    product_row(matmul, 128, 128, 128),
    product_row(matmul, 128, 384, 1536, weights=1),
    product_row(matmul, 1024, 1024, 1024),
]
