"""The programs as loops for numba. Its `prange` is a plain range unless it compiles in parallel."""

import math

import numpy as np
from numba import prange

F = np.float32


def chain(x, y):
    out = np.empty_like(x)
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j] = max((x[i, j] * y[i, j] + F(1.5)) * x[i, j] - y[i, j], F(0)) * F(0.5)
    return out


def gelu(x, bias):
    out = np.empty_like(x)
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            v = x[i, j] + bias[j]
            inner = F(0.7978845608028654) * (v + F(0.044715) * v * v * v)
            out[i, j] = F(0.5) * v * (F(1) + math.tanh(inner))
    return out


def softmax(x):
    out = np.empty_like(x)
    for i in prange(x.shape[0]):
        top, total = x[i].max(), F(0)
        for j in range(x.shape[1]):
            out[i, j] = math.exp(x[i, j] - top)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] *= F(1) / total
    return out


def layer_norm(x, scale, bias):
    out, n = np.empty_like(x), x.shape[1]
    for i in prange(x.shape[0]):
        total, squares = F(0), F(0)
        for j in range(n):
            total += x[i, j]
        mean = total / F(n)
        for j in range(n):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        factor = F(1) / math.sqrt(squares / F(n) + F(1e-5))
        for j in range(n):
            out[i, j] = (x[i, j] - mean) * factor * scale[j] + bias[j]
    return out


def column_sum(x):
    parts, rows = np.zeros((8, x.shape[1]), F), x.shape[0]
    for part in prange(8):
        for i in range(part * rows // 8, (part + 1) * rows // 8):
            for j in range(x.shape[1]):
                parts[part, j] += x[i, j]
    out = parts[0].copy()
    for part in range(1, 8):
        for j in range(x.shape[1]):
            out[j] += parts[part, j]
    return out


def stencil(x):
    out = np.empty((x.shape[0] - 2, x.shape[1] - 2), F)
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            around = x[i, j + 1] + x[i + 2, j + 1] + x[i + 1, j] + x[i + 1, j + 2]
            out[i, j] = F(0.2) * (x[i + 1, j + 1] + around)
    return out


def kmeans(points, centres):
    out = np.empty(len(points), np.int64)
    for i in prange(len(points)):
        best, choice = F(1e38), 0
        for k in range(len(centres)):
            distance = F(0)
            for j in range(points.shape[1]):
                distance += (points[i, j] - centres[k, j]) ** 2
            if distance < best:
                best, choice = distance, k
        out[i] = choice
    return out
