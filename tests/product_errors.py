"""The errors of f32 products against f64, for each precision: the table of docs/precision.md.

python tests/product_errors.py [CPU]
"""

import sys
from functools import cache

import numpy as np

import cubelet as cb
from cubelet.core.target import host_target

TILE_CPU = "host" if host_target().has_amx else "emulated-amx"
DEPTHS = (64, 1024, 65536)


def gaussian(rng, shapes):
    return [rng.standard_normal(shape) for shape in shapes]


def positive(rng, shapes):
    """Sums only grow, so any bias in rounding would add up."""
    return [rng.random(shape) for shape in shapes]


def ill_scaled(rng, shapes):
    """Each element has a scale of its own, so a few terms make up each sum."""
    return [rng.uniform(-2, 2, shape) * 2.0 ** rng.integers(-16, 17, shape) for shape in shapes]


def cancelling_pairs(rng, shapes):
    """Each term is nearly undone by the next."""
    a, b = gaussian(rng, shapes)
    a[:, 1::2], b[1::2] = -a[:, ::2], b[::2] * rng.normal(1, 1e-5, b[::2].shape)
    return a, b


def cancelling_halves(rng, shapes):
    """The second half of each sum nearly undoes the first."""
    a, b = positive(rng, shapes)
    half = len(b) // 2
    a[:, half:], b[half:] = -a[:, :half], b[:half] * rng.normal(1, 1e-5, b[:half].shape)
    return a, b


DATA = (gaussian, positive, ill_scaled, cancelling_pairs, cancelling_halves)


@cache
def product(cpu, precision):
    return cb.jit(lambda a, b: a @ b, cpu=cpu, precision=precision)


def errors(data, depth, cpu, precisions):
    """For each precision: the RMS and the worst of |error| / (|a| @ |b|)."""
    factors = data(np.random.default_rng(depth), [(64, depth), (depth, 64)])
    a, b = (x.astype(np.float32) for x in factors)
    exact, scale = a.astype(float) @ b.astype(float), abs(a).astype(float) @ abs(b).astype(float)
    found = [abs(product(cpu, precision)(a, b) - exact) / scale for precision in precisions]
    return [np.array([np.sqrt(np.mean(each**2)), each.max()]) for each in found]


if __name__ == "__main__":
    precisions = ("fma", "f32", "bf16")
    print("| Data | K |", " | ".join(f'`"{name}"`' for name in precisions), "|")
    print("|---|--:|--:|--:|--:|")
    for data in DATA:
        for depth in DEPTHS:
            found = errors(data, depth, (*sys.argv, TILE_CPU)[1], precisions)
            cells = (f"{rms * 2**24:,.2f} / {worst * 2**24:,.2f}" for rms, worst in found)
            print(f"| {data.__name__.replace('_', ' ')} | {depth:,} |", " | ".join(cells), "|")
