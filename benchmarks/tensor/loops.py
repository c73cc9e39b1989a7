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


def transposed_add(x, y):
    out, (rows, columns) = np.empty_like(y), y.shape
    for block in prange((rows + 31) // 32):
        for start in range(0, columns, 32):
            for i in range(32 * block, min(32 * block + 32, rows)):
                for j in range(start, min(start + 32, columns)):
                    out[i, j] = x[j, i] + y[i, j]
    return out


def stepped(x):
    out = np.empty((x.shape[0] // 2, x.shape[1] // 3), F)
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = x[2 * i, 3 * j] * x[2 * i + 1, 3 * j + 1]
    return out


def distances(points, others):
    out = np.empty((len(points), len(others)))
    for i in prange(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for j in range(len(others)):
            dx, dy, dz = x - others[j, 0], y - others[j, 1], z - others[j, 2]
            out[i, j] = math.sqrt(dx * dx + dy * dy + dz * dz)
    return out


def normalize(points):
    out = np.empty_like(points)
    for i in prange(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        factor = F(1) / math.sqrt(x * x + y * y + z * z)
        out[i, 0], out[i, 1], out[i, 2] = x * factor, y * factor, z * factor
    return out


def grey(image):
    out, flat = np.empty(image.shape[:2], np.uint8), image.reshape(len(image), -1)
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = (
                flat[i, 3 * j] * 77 + flat[i, 3 * j + 1] * 150 + flat[i, 3 * j + 2] * 29
            ) >> 8
    return out


def hashed(keys):
    out = np.empty_like(keys)
    for i in prange(len(keys)):
        mixed = np.int32((keys[i] ^ (keys[i] >> 16)) * 73244475)
        out[i] = (mixed ^ (mixed >> 16)) & 1023
    return out


def embed(table, tokens):
    out = np.empty((len(tokens), table.shape[1]), F)
    for i in prange(len(tokens)):
        total = out[i]
        total[:] = 0
        for token in tokens[i]:
            row = table[token]
            for j in range(len(row)):
                total[j] += row[j]
    return out


def standardize(x):
    out, (rows, columns) = np.empty_like(x), x.shape
    mean, variance = np.zeros(columns), np.zeros(columns)
    parts = np.zeros((2, 8, columns + 16))  # Threads write to separate cache lines.
    for part in prange(8):
        for i in range(part * rows // 8, (part + 1) * rows // 8):
            for j in range(columns):
                parts[0, part, j] += x[i, j]
    for part in range(8):
        for j in range(columns):
            mean[j] += parts[0, part, j] / rows
    for part in prange(8):
        for i in range(part * rows // 8, (part + 1) * rows // 8):
            for j in range(columns):
                parts[1, part, j] += (x[i, j] - mean[j]) ** 2
    for part in range(8):
        for j in range(columns):
            variance[j] += parts[1, part, j] / rows
    factor = 1 / np.sqrt(variance)
    for i in prange(rows):
        for j in range(columns):
            out[i, j] = (x[i, j] - mean[j]) * factor[j]
    return out


def matvec(a, x):
    out = np.empty(len(a), F)
    for i in prange(len(a)):
        total = F(0)
        for j in range(len(x)):
            total += a[i, j] * x[j]
        out[i] = total
    return out


def skinny(a, b):
    out, columns = np.empty((len(a), b.shape[1]), F), np.ascontiguousarray(b.T)
    for i in prange(len(a)):
        for j in range(len(columns)):
            total = F(0)
            for k in range(a.shape[1]):
                total += a[i, k] * columns[j, k]
            out[i, j] = total
    return out


def running_sum(x):
    out = np.empty_like(x)
    for i in prange(x.shape[0]):
        total = F(0)
        for j in range(x.shape[1]):
            total += x[i, j]
            out[i, j] = total
    return out
