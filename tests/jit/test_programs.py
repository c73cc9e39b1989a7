"""Whole programs, written as their fields write them."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from tensor_generator.agreement import assert_agrees

import cubelet as cb

PROGRAMS = {}


def given(*shapes):
    """The program gets f64 arrays of these shapes, in which "n" takes several values."""

    def register(function):
        PROGRAMS[function.__name__] = function, shapes
        return function

    return register


@given(("n", 3), ("n", 3), ("n",))
def gravity(position, velocity, mass):
    gaps = position[np.newaxis] - position[:, np.newaxis]
    pull = ((gaps**2).sum(-1) + 1) ** -1.5
    np.fill_diagonal(pull, 0)
    velocity += 0.01 * np.einsum("ij,ijk,j->ik", pull, gaps, mass)
    position += 0.01 * velocity


@given(("n", "n"))
def life(noise):
    cells = (noise > 0).astype(np.uint8)
    shifts = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
    neighbours = sum(np.roll(cells, shift, (0, 1)) for shift in shifts)
    return (neighbours == 3) | (cells.astype(bool) & (neighbours == 2))


@given(("n", "n"), ("n",))
def conjugate_gradients(root, b):
    a = root @ root.T + 100 * np.eye(len(b))

    def step(state):
        x, r, p = state
        length = (r @ r) / (p @ a @ p)
        left = r - length * (a @ p)
        return x + length * p, left, left + (left @ left) / (r @ r) * p

    def is_far(state):
        return np.linalg.norm(state[1]) > 1e-14

    return cb.while_loop(is_far, step, (np.zeros_like(b), b, b))[0]


@given(("n", 2))
def k_means(points):
    def step(state):
        centres, turn = state
        labels = np.linalg.norm(points[:, None] - centres, axis=2).argmin(1)
        return np.array([points[labels == k].mean(axis=0) for k in range(2)]), turn + 1

    return cb.while_loop(lambda state: state[1] < 3, step, (points[:2], 0))


@given(("n",))
def exponential_average(x):
    y = x.copy()

    def step(i):
        y[i] = 0.25 * x[i] + 0.75 * y[i - 1]
        return i + 1

    cb.while_loop(lambda i: i < len(x), step, 1)
    return y


@given((2, 3, "n", "n"), (4, 3, 3, 3))
def convolution_by_strides(x, w):
    padded = np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))
    windows = as_strided(padded, (*x.shape, 3, 3), padded.strides + padded.strides[2:])
    return np.einsum("nchwij,fcij->nfhw", windows, w, optimize=True)


@given(("n", 8), (8, 24))
def causal_attention(x, w):
    mask = (1 - np.tri(len(x), dtype=x.dtype)) * -1e10

    def head(q, k, v):
        scores = q @ k.T / math.sqrt(q.shape[-1]) / 64 + mask
        powers = np.exp(scores - np.max(scores, axis=-1, keepdims=True))
        return powers / np.sum(powers, axis=-1, keepdims=True) @ v

    heads = (np.split(part, 2, axis=-1) for part in np.split(x @ w, 3, axis=-1))
    return np.hstack([head(*parts) for parts in zip(*heads, strict=True)])


@given(("n", "n"))
def equalized_vignette(image):
    height, width = image.shape
    y, x = np.ogrid[:height, :width]
    is_inside = (y - height // 2) ** 2 + (x - width // 2) ** 2 <= min(height, width) ** 2 // 4
    grey = np.clip(abs(image) * 100 * is_inside, 0, 255).astype(np.uint8)
    totals = np.histogram(grey.ravel(), 256, [0, 256])[0].cumsum()
    return (totals * 255 // totals[-1]).astype("uint8")[grey]


@given(("n",))
def peaks(x):
    smooth = np.convolve(x * np.hanning(len(x)), np.ones(3) / 3, "same")
    is_peak = (smooth[1:-1] > smooth[:-2]) & (smooth[1:-1] > smooth[2:])
    return smooth, np.where(is_peak)[0] + 1, np.diff(np.signbit(x)).sum()


@given(("n",))
def summary(x):
    low, high = np.percentile(x, [25, 75])
    kept = x[(x >= 2 * low - high) & (x <= 2 * high - low)]
    spread = np.median(abs(kept - np.median(kept)))
    return {"count": len(kept), "deviation": kept.std(ddof=1), "spread": float(spread)}


@given(("n", 2), (3, 2), (3, 2, 2))
def mixture(x, means, roots):
    covariances, gaps = roots @ roots.mT + 4 * np.eye(2), x[:, None] - means
    distances = np.einsum("nki,kij,nkj->nk", gaps, np.linalg.inv(covariances), gaps)
    logs = -0.5 * (distances + np.linalg.slogdet(covariances).logabsdet)
    return np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))


@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_with_numpy(jit, name):
    function, shapes = PROGRAMS[name]
    jitted, rng = jit(function), np.random.default_rng(0)
    for n in (9, 12, 7, 13) if jitted.settings.interpret else (19,):
        arrays = [rng.normal(size=[n if x == "n" else x for x in shape]) for shape in shapes]
        assert assert_agrees(jitted, *arrays) is None
    assert len(jitted.compiles) <= 3
