"""Inputs for each kernel, and NumPy's answer."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.kernels.case import Case, close, equal

f32, f64, i32, u32 = np.float32, np.float64, np.int32, np.uint32


def covering(extents, dim, check, **arguments):
    """A grid of cubes of `dim` that covers `extents`."""
    count = tuple(-(-extent // size) for extent, size in zip(extents, dim, strict=True))
    return Case(count, dim, arguments, check)


def bitonic(n, rng):
    keys = rng.integers(0, 1 << 30, n, i32)
    want = np.sort(keys.reshape(-1, 256))
    return covering([n], (256,), lambda out: equal(out, want), keys=keys, out=np.zeros(n, i32))


def convolve(n, rng):
    height, width = n * 3 // 4, n
    image, taps = rng.random((height, width), f32), rng.random((5, 5), f32)
    padded = np.pad(image.astype(f64), 2, "edge")
    want = sum(tap * padded[y : y + height, x : x + width] for (y, x), tap in np.ndenumerate(taps))
    arguments = {"height": i32(height), "width": i32(width), "image": image, "taps": taps}
    return covering(
        [width, height], (8, 8), lambda out: close(out, want), **arguments, out=0 * image
    )


def fft(n, rng):
    x = rng.standard_normal((n, 2), f32)
    want = np.fft.fft(x.astype(f64).view(complex).reshape(-1, 512)).view(f64)
    return covering([n // 2], (256,), lambda out: close(out, want, 1e-3), x=x, out=0 * x)


def bfs(n, rng):
    starts = np.concatenate([[0], rng.integers(1, 16, n).cumsum()]).astype(i32)
    edges = rng.integers(0, n, starts[-1], i32)
    levels = rng.choice(np.array([-1, 2, 3], i32), n, p=[0.8, 0.1, 0.1])
    reached = np.logical_or.reduceat(levels[edges] == 3, starts[:-1])
    want = np.where((levels < 0) & reached, 4, levels)
    graph = {"n": i32(n), "depth": i32(3), "starts": starts, "edges": edges, "levels": levels}
    return covering(
        [n], (256,), lambda following: equal(following, want), **graph, following=0 * levels
    )


def monte_carlo(n, rng):
    state, want = np.arange(n, dtype=u32) * u32(2654435761) + u32(1), np.zeros(n, i32)
    for _ in range(64):
        squares = 0
        for _ in "xy":
            state ^= state << 13
            state ^= state >> 17
            state ^= state << 5
            squares += ((state >> 8) * 2.0**-24) ** 2
        want += squares <= 1

    def check(hits):
        # Rounding moves a few points across the circle.
        return (hits != want).mean() < 1e-3

    return covering([n], (256,), check, n=i32(n), draws=i32(64), hits=0 * want)


def particles(n, rng):
    position, velocity, dt = rng.random((n, 3), f32), rng.standard_normal((n, 3), f32), f32(0.02)
    v = velocity - np.array([0, 0, 9.8 * dt])
    p = position + v * dt
    bounces = (p < 0) | (p > 1)
    want = np.where(p > 1, 2 - p, abs(p))
    # Rounding decides whether a point that just touches a wall bounces.
    clear = np.minimum(abs(p), abs(p - 1)) > 1e-6
    want_kicked = np.where(bounces, -0.9 * v, v)[clear]

    def check(moved, kicked):
        return close(moved, want) and close(kicked[clear], want_kicked)

    inputs = {"n": i32(n), "dt": dt, "position": position, "velocity": velocity}
    return covering([n], (128,), check, **inputs, moved=0 * position, kicked=0 * velocity)


def warp_dot(n, rng):
    matrix, x = rng.random((n, 200), f32), rng.random(200, f32)
    want = matrix @ x.astype(f64)
    arguments = {"width": i32(200), "matrix": matrix, "x": x, "y": np.zeros(n, f32)}
    return covering([32 * n], (128,), lambda y: close(y, want), **arguments)


def kepler(n, rng):
    mean, eccentricity = rng.uniform(0, 2 * np.pi, n), rng.uniform(0, 0.8, n)

    def check(anomaly):
        return abs(anomaly - eccentricity * np.sin(anomaly) - mean).max() < 1e-12

    inputs = {"n": i32(n), "mean": mean, "eccentricity": eccentricity}
    return covering([n], (256,), check, **inputs, anomaly=np.zeros(n))


def sobel(n, rng):
    height, width = n * 9 // 16, n
    image = rng.integers(100, 140, (height, width, 3), np.uint8)
    luma = image @ np.array([77, 150, 29], i32) >> 8
    across, down = luma[:, 2:] - luma[:, :-2], luma[2:] - luma[:-2]
    across = across[:-2] + 2 * across[1:-1] + across[2:]
    down = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    want = np.pad(np.minimum(abs(across) + abs(down), 255), 1)
    arguments = {"height": i32(height), "width": i32(width), "image": image}
    blank = np.zeros((height, width), np.uint8)
    return covering(
        [width, height], (32, 8), lambda edges: equal(edges, want), **arguments, edges=blank
    )


def smooth(n, rng):
    x = rng.random(n, f32)
    want = sliding_window_view(np.pad(x, 7), 15).mean(1, dtype=f64)
    return covering([n], (100,), lambda out: close(out, want), n=i32(n), x=x, out=0 * x)


def pool(n, rng):
    image = rng.random((2 * n, 2 * n), f32)
    rows = np.maximum(image[::2], image[1::2])
    want = np.maximum(rows[:, ::2], rows[:, 1::2])
    arguments = {"height": i32(n), "width": i32(n), "image": image, "out": 0 * want}
    return covering([n, n], (16, 16), lambda out: equal(out, want), **arguments)


def ragged_matmul(n, rng):
    rows, inner, cols = n, n + 7, n - 6
    a, b = rng.random((rows, inner), f32), rng.random((inner, cols), f32)
    want = a.astype(f64) @ b
    sizes = {"rows": i32(rows), "inner": i32(inner), "cols": i32(cols)}
    blank = np.zeros((rows, cols), f32)
    return covering([cols, rows], (16, 16), lambda c: close(c, want), **sizes, a=a, b=b, c=blank)


SIZES = {
    bitonic: (1 << 12, 1 << 19),
    convolve: (100, 1500),
    fft: (1 << 12, 1 << 19),
    bfs: (4000, 500_000),
    monte_carlo: (1000, 200_000),
    particles: (5000, 1_000_000),
    warp_dot: (128, 20_000),
    kepler: (1000, 200_000),
    sobel: (160, 1920),
    smooth: (10_000, 4_000_000),
    pool: (70, 1000),
    ragged_matmul: (45, 450),
}
