"""The kernels of `kernels.cl`, line for line, but with n-dimensional arrays."""

import math

import numpy as np

import cubelet as cb

f32, i32, u32 = np.float32, np.int32, np.uint32


@cb.kernel
def bitonic(keys, out):
    """Sorts each run of 256 keys."""
    part = cb.shared_memory(256, i32)
    t, i = cb.UNIT_POS_X, cb.ABSOLUTE_POS_X
    part[t] = keys[i]
    cb.sync_units()
    k = 2
    while k <= 256:
        j = k >> 1
        while j > 0:
            partner = t ^ j
            if partner > t:
                a, b = part[t], part[partner]
                if (a > b) == ((t & k) == 0):
                    part[t] = b
                    part[partner] = a
            cb.sync_units()
            j >>= 1
        k <<= 1
    out[i] = part[t]


@cb.kernel
def convolve(height, width, image, taps, out):
    """A 5x5 filter with clamped edges, in cubes of 8x8."""
    x, y = cb.ABSOLUTE_POS_X, cb.ABSOLUTE_POS_Y
    if x >= width or y >= height:
        return
    total = f32(0.0)
    for dy in range(5):
        for dx in range(5):
            row = min(max(y + dy - 2, 0), height - 1)
            col = min(max(x + dx - 2, 0), width - 1)
            total += taps[dy, dx] * image[row, col]
    out[y, x] = total


@cb.kernel
def fft(x, out):
    """A Stockham transform of 512 points in each cube of 256."""
    re, im = cb.shared_memory(512, f32), cb.shared_memory(512, f32)
    t, base = cb.UNIT_POS_X, cb.CUBE_POS_X * 512
    for j in range(t, 512, 256):
        re[j] = x[base + j, 0]
        im[j] = x[base + j, 1]
    cb.sync_units()
    span = 1
    while span < 512:
        k = t & (span - 1)
        angle = -math.pi * f32(k) / f32(span)
        c, s = math.cos(angle), math.sin(angle)
        ar, ai = re[t], im[t]
        br, bi = re[t + 256] * c - im[t + 256] * s, re[t + 256] * s + im[t + 256] * c
        cb.sync_units()
        j = 2 * t - k
        re[j] = ar + br
        im[j] = ai + bi
        re[j + span] = ar - br
        im[j + span] = ai - bi
        cb.sync_units()
        span <<= 1
    for j in range(t, 512, 256):
        out[base + j, 0] = re[j]
        out[base + j, 1] = im[j]


@cb.kernel
def bfs(n, depth, starts, edges, levels, following):
    """One bottom-up step: an unvisited node joins the next level if it has a neighbour in this."""
    node = cb.ABSOLUTE_POS_X
    if node >= n:
        return
    level = levels[node]
    if level < 0:
        for e in range(starts[node], starts[node + 1]):
            if levels[edges[e]] == depth:
                level = depth + 1
                break
    following[node] = level


def xorshift(state):
    state ^= state << 13
    state ^= state >> 17
    return state ^ (state << 5)


@cb.kernel
def monte_carlo(n, draws, hits):
    """Counts the random points that fall in the unit circle, with a generator for each unit."""
    i = cb.ABSOLUTE_POS_X
    if i >= n:
        return
    state = u32(i) * 2654435761 + 1
    count = i32(0)
    for _ in range(draws):
        state = xorshift(state)
        x = f32(state >> 8) * 2.0**-24
        state = xorshift(state)
        y = f32(state >> 8) * 2.0**-24
        if x * x + y * y <= 1.0:
            count += 1
    hits[i] = count


@cb.kernel
def particles(n, dt, position, velocity, moved, kicked):
    """Points of three coordinates fall, and bounce off the walls of the unit box."""
    i = cb.ABSOLUTE_POS_X
    if i >= n:
        return
    for axis in range(3):
        v = velocity[i, axis]
        if axis == 2:
            v -= 9.8 * dt
        p = position[i, axis] + v * dt
        if p < 0.0 or p > 1.0:
            p = -p if p < 0.0 else 2.0 - p
            v = -0.9 * v
        moved[i, axis] = p
        kicked[i, axis] = v


@cb.kernel
def warp_dot(width, matrix, x, y):
    """Each subcube of 32 multiplies one row by a vector, and sums by shuffles."""
    row, lane = cb.ABSOLUTE_POS_X // 32, cb.UNIT_POS_X % 32
    total = f32(0.0)
    for j in range(lane, width, 32):
        total += matrix[row, j] * x[j]
    distance = 16
    while distance > 0:
        total += cb.subcube_shuffle_xor(total, distance)
        distance >>= 1
    if lane == 0:
        y[row] = total


@cb.kernel
def kepler(n, mean, eccentricity, anomaly):
    """Solves Kepler's equation by Newton's method, in double precision."""
    i = cb.ABSOLUTE_POS_X
    if i >= n:
        return
    m, e = mean[i], eccentricity[i]
    x = m
    for _ in range(20):
        step = (x - e * math.sin(x) - m) / (1.0 - e * math.cos(x))
        x -= step
        if abs(step) < 1e-12:
            break
    anomaly[i] = x


def luma(image, y, x):
    return (77 * i32(image[y, x, 0]) + 150 * i32(image[y, x, 1]) + 29 * i32(image[y, x, 2])) >> 8


@cb.kernel
def sobel(height, width, image, edges):
    """The edge strength of an 8-bit RGB image."""
    x, y = cb.ABSOLUTE_POS_X, cb.ABSOLUTE_POS_Y
    if x < 1 or y < 1 or x >= width - 1 or y >= height - 1:
        return
    nw, n, ne = luma(image, y - 1, x - 1), luma(image, y - 1, x), luma(image, y - 1, x + 1)
    w, e = luma(image, y, x - 1), luma(image, y, x + 1)
    sw, s, se = luma(image, y + 1, x - 1), luma(image, y + 1, x), luma(image, y + 1, x + 1)
    across, down = ne + 2 * e + se - nw - 2 * w - sw, sw + 2 * s + se - nw - 2 * n - ne
    edges[y, x] = min(abs(across) + abs(down), 255)


@cb.kernel
def smooth(n, x, out):
    """A moving average of 15, in cubes of 100; n is a multiple of 100."""
    window = cb.shared_memory(114, f32)
    t, i = cb.UNIT_POS_X, cb.ABSOLUTE_POS_X
    window[t + 7] = x[i]
    if t < 7:
        window[t] = x[i - 7] if i >= 7 else 0.0
        window[t + 107] = x[i + 100] if i + 100 < n else 0.0
    cb.sync_units()
    total = f32(0.0)
    for k in range(15):
        total += window[t + k]
    out[i] = total / 15.0


@cb.kernel
def pool(height, width, image, out):
    """The maximum of each 2x2 square, read with a stride of two."""
    x, y = cb.ABSOLUTE_POS_X, cb.ABSOLUTE_POS_Y
    if x >= width or y >= height:
        return
    top = np.fmax(image[2 * y, 2 * x], image[2 * y, 2 * x + 1])
    out[y, x] = np.fmax(top, np.fmax(image[2 * y + 1, 2 * x], image[2 * y + 1, 2 * x + 1]))


@cb.kernel
def ragged_matmul(rows, inner, cols, a, b, c):
    """No size is a multiple of the cube's, and there are no tiles."""
    col, row = cb.ABSOLUTE_POS_X, cb.ABSOLUTE_POS_Y
    if row < rows and col < cols:
        total = f32(0.0)
        for k in range(inner):
            total += a[row, k] * b[k, col]
        c[row, col] = total
