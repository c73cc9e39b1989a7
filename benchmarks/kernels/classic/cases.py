"""Inputs for each kernel, and NumPy's answer."""

import math

import numpy as np

from benchmarks.kernels.case import Case, close, equal

f32, f64, i32 = np.float32, np.float64, np.int32


def linear(n, check, **arguments):
    return Case((-(-n // 256),), (256,), {"n": i32(n), **arguments}, check)


def square(n, check, **arguments):
    return Case((n // 16, n // 16), (16, 16), {"n": i32(n), **arguments}, check)


def empty(n, rng):
    return Case((-(-n // 256),), (min(n, 256),), {}, lambda: True)


def saxpy(n, rng):
    x, y = rng.random(n, f32), rng.random(n, f32)
    want = 2 * x + y
    return linear(n, lambda y: close(y, want), a=f32(2), x=x, y=y)


def black_scholes(n, rng):
    spot, strike = (rng.uniform(10, 50, n).astype(f32) for _ in range(2))
    years, rate, vol = rng.uniform(0.25, 5, n).astype(f32), 0.02, 0.3
    knots = np.linspace(-8, 8, 20_001)
    cdf = [math.erfc(-d / math.sqrt(2)) / 2 for d in knots]
    s, k, t = spot.astype(f64), strike.astype(f64), years.astype(f64)
    spread, discounted = vol * np.sqrt(t), k * np.exp(-rate * t)
    d1 = (np.log(s / k) + (rate + vol * vol / 2) * t) / spread
    want = s * np.interp(d1, knots, cdf) - discounted * np.interp(d1 - spread, knots, cdf)
    want_put = want - s + discounted

    def check(call, put):
        return close(call, want, 1e-4) and close(put, want_put, 1e-4)

    inputs = {"rate": f32(rate), "vol": f32(vol), "spot": spot, "strike": strike, "years": years}
    return linear(n, check, **inputs, call=np.zeros(n, f32), put=np.zeros(n, f32))


def mandelbrot(n, rng):
    axis = 3 * np.arange(n, dtype=f32) / n
    c = (axis - 2 + 1j * (axis[:, None] - 1.5)).ravel()
    z, live, want = np.zeros_like(c), np.arange(n * n), np.full(n * n, 256, i32)
    for steps in range(1, 256):
        z = z * z + c
        inside = z.real**2 + z.imag**2 <= 4
        want[live[~inside]] = steps
        z, c, live = z[inside], c[inside], live[inside]
    # Fused multiply-adds change the count at a few chaotic points.
    return square(
        n, lambda out: (out != want).mean() < 0.005, limit=i32(256), out=np.zeros(n * n, i32)
    )


def reduce(n, rng):
    x = rng.random(n, f32)
    want = x.reshape(-1, 256).sum(1, dtype=f64)
    return linear(n, lambda sums: close(sums, want), x=x, sums=np.zeros(n // 256, f32))


def scan(n, rng):
    x = rng.integers(0, 100, n, i32)
    want = x.reshape(-1, 256).cumsum(1)
    return linear(n, lambda out: equal(out, want), x=x, out=np.zeros(n, i32))


def matmul(n, rng):
    a, b = rng.random(n * n, f32), rng.random(n * n, f32)
    want = a.reshape(n, n).astype(f64) @ b.reshape(n, n).astype(f64)
    return square(n, lambda c: close(c, want), a=a, b=b, c=np.zeros(n * n, f32))


def transpose(n, rng):
    src = rng.random(n * n, f32)
    want = src.reshape(n, n).T.copy()
    arguments = {"n": i32(n), "src": src, "dst": np.zeros(n * n, f32)}
    return Case((n // 32, n // 32), (32, 8), arguments, lambda dst: equal(dst, want))


def stencil(n, rng):
    src = rng.random(n * n, f32)
    p = np.pad(src.reshape(n, n).astype(f64), 1)
    want = 0.2 * (p[1:-1, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] + p[:-2, 1:-1] + p[2:, 1:-1])
    return square(n, lambda dst: close(dst, want), src=src, dst=np.zeros(n * n, f32))


def histogram(n, rng):
    x = rng.integers(0, 256, n, np.uint8)
    want = np.bincount(x, minlength=256)
    arguments = {"n": i32(n), "x": x, "bins": np.zeros(256, i32)}
    return Case((n // 16 // 256,), (256,), arguments, lambda bins: equal(bins, want))


def nbody(n, rng):
    bodies, want = rng.random((n, 4), f32), np.zeros((n, 4))
    places, masses = bodies[:, :3].astype(f64), bodies[:, 3].astype(f64)
    for i in range(n):
        d = places - places[i]
        squared = np.einsum("jk,jk->j", d, d) + 0.01
        want[i, :3] = masses / (squared * np.sqrt(squared)) @ d
    accel = np.ones((n, 4), f32)
    return linear(n, lambda accel: close(accel, want, 1e-5 * n), bodies=bodies, accel=accel)


def spmv(n, rng):
    starts = np.zeros(n + 1, i32)
    starts[1:] = rng.integers(1, 32, n).cumsum()
    cols, values = rng.integers(0, n, starts[n], i32), rng.random(starts[n], f32)
    x, y = rng.random(n, f32), np.zeros(n, f32)
    want = np.add.reduceat(values.astype(f64) * x[cols], starts[:-1])
    return linear(n, lambda y: close(y, want), starts=starts, cols=cols, values=values, x=x, y=y)


def softmax(n, rng):
    x = rng.uniform(-4, 4, (n, 1024)).astype(f32)
    e = np.exp(x.astype(f64))
    want = e / e.sum(1, keepdims=True)
    arguments = {"width": i32(1024), "x": x.ravel(), "out": np.zeros(n * 1024, f32)}
    return Case((n,), (256,), arguments, lambda out: close(out, want, 0))


SIZES = {
    empty: (1, 16_384),
    saxpy: (16_000, 16_000_000),
    black_scholes: (16_000, 4_000_000),
    mandelbrot: (128, 1024),
    reduce: (1 << 14, 1 << 22),
    scan: (1 << 14, 1 << 22),
    matmul: (64, 512),
    transpose: (128, 2048),
    stencil: (128, 2048),
    histogram: (1 << 14, 1 << 22),
    nbody: (512, 4096),
    spmv: (4096, 1 << 18),
    softmax: (16, 4096),
}
