"""The same kernels as a numba.cuda author writes them, with casts to stay in 32 bits."""

import math

import numpy as np

from cubelet import cuda

f32, i32, u32 = np.float32, np.int32, np.uint32


@cuda.jit
def bitonic(keys, out):
    """Sorts each run of 256 keys."""
    part = cuda.shared.array(256, i32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = keys[i]
    cuda.syncthreads()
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
            cuda.syncthreads()
            j >>= 1
        k <<= 1
    out[i] = part[t]


@cuda.jit
def convolve(height, width, image, taps, out):
    """A 5x5 filter with clamped edges, in blocks of 8x8."""
    x, y = cuda.grid(2)
    if x >= width or y >= height:
        return
    total = f32(0.0)
    for dy in range(5):
        for dx in range(5):
            row = min(max(y + dy - 2, 0), height - 1)
            col = min(max(x + dx - 2, 0), width - 1)
            total += taps[dy, dx] * image[row, col]
    out[y, x] = total


@cuda.jit
def fft(x, out):
    """A Stockham transform of 512 points in each block of 256."""
    re, im = cuda.shared.array(512, f32), cuda.shared.array(512, f32)
    t, base = cuda.threadIdx.x, cuda.blockIdx.x * 512
    for j in range(t, 512, 256):
        re[j] = x[base + j, 0]
        im[j] = x[base + j, 1]
    cuda.syncthreads()
    span = 1
    while span < 512:
        k = t & (span - 1)
        angle = f32(-math.pi) * f32(k) / f32(span)
        c, s = math.cos(angle), math.sin(angle)
        ar, ai = re[t], im[t]
        br, bi = re[t + 256] * c - im[t + 256] * s, re[t + 256] * s + im[t + 256] * c
        cuda.syncthreads()
        j = 2 * t - k
        re[j] = ar + br
        im[j] = ai + bi
        re[j + span] = ar - br
        im[j + span] = ai - bi
        cuda.syncthreads()
        span <<= 1
    for j in range(t, 512, 256):
        out[base + j, 0] = re[j]
        out[base + j, 1] = im[j]


@cuda.jit
def bfs(n, depth, starts, edges, levels, following):
    """One bottom-up step: an unvisited node joins the next level if it has a neighbour in this."""
    node = cuda.grid(1)
    if node >= n:
        return
    level = levels[node]
    if level < 0:
        for e in range(starts[node], starts[node + 1]):
            if levels[edges[e]] == depth:
                level = depth + 1
                break
    following[node] = level


@cuda.jit(device=True)
def xorshift(state):
    state = u32(state ^ (state << 13))
    state = u32(state ^ (state >> 17))
    return u32(state ^ (state << 5))


@cuda.jit
def monte_carlo(n, draws, hits):
    """Counts the random points that fall in the unit circle, with a generator for each thread."""
    i = cuda.grid(1)
    if i >= n:
        return
    state = u32(i * 2654435761 + 1)
    count = 0
    for _ in range(draws):
        state = xorshift(state)
        x = f32(state >> 8) * f32(2.0**-24)
        state = xorshift(state)
        y = f32(state >> 8) * f32(2.0**-24)
        if x * x + y * y <= f32(1.0):
            count += 1
    hits[i] = count


@cuda.jit
def particles(n, dt, position, velocity, moved, kicked):
    """Points of three coordinates fall, and bounce off the walls of the unit box."""
    i = cuda.grid(1)
    if i >= n:
        return
    for axis in range(3):
        v = velocity[i, axis]
        if axis == 2:
            v -= f32(9.8) * dt
        p = position[i, axis] + v * dt
        if p < 0.0 or p > 1.0:
            p = -p if p < 0.0 else f32(2.0) - p
            v = f32(-0.9) * v
        moved[i, axis] = p
        kicked[i, axis] = v


@cuda.jit
def warp_dot(width, matrix, x, y):
    """Each warp multiplies one row by a vector, and sums by shuffles."""
    row, lane = cuda.grid(1) // 32, cuda.threadIdx.x % 32
    total = f32(0.0)
    for j in range(lane, width, 32):
        total += matrix[row, j] * x[j]
    distance = 16
    while distance > 0:
        total += cuda.shfl_xor_sync(0xFFFFFFFF, total, distance)
        distance >>= 1
    if lane == 0:
        y[row] = total


@cuda.jit
def kepler(n, mean, eccentricity, anomaly):
    """Solves Kepler's equation by Newton's method, in double precision."""
    i = cuda.grid(1)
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


@cuda.jit(device=True)
def luma(image, y, x):
    return (77 * image[y, x, 0] + 150 * image[y, x, 1] + 29 * image[y, x, 2]) >> 8


@cuda.jit
def sobel(height, width, image, edges):
    """The edge strength of an 8-bit RGB image."""
    x, y = cuda.grid(2)
    if x < 1 or y < 1 or x >= width - 1 or y >= height - 1:
        return
    nw, n, ne = luma(image, y - 1, x - 1), luma(image, y - 1, x), luma(image, y - 1, x + 1)
    w, e = luma(image, y, x - 1), luma(image, y, x + 1)
    sw, s, se = luma(image, y + 1, x - 1), luma(image, y + 1, x), luma(image, y + 1, x + 1)
    across, down = ne + 2 * e + se - nw - 2 * w - sw, sw + 2 * s + se - nw - 2 * n - ne
    edges[y, x] = min(abs(across) + abs(down), 255)


@cuda.jit
def smooth(n, x, out):
    """A moving average of 15, in blocks of 100; n is a multiple of 100."""
    window = cuda.shared.array(114, f32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    window[t + 7] = x[i]
    if t < 7:
        window[t] = x[i - 7] if i >= 7 else 0
        window[t + 107] = x[i + 100] if i + 100 < n else 0
    cuda.syncthreads()
    total = f32(0.0)
    for k in range(15):
        total += window[t + k]
    out[i] = total / f32(15.0)


@cuda.jit
def pool(height, width, image, out):
    """The maximum of each 2x2 square, read with a stride of two."""
    x, y = cuda.grid(2)
    if x >= width or y >= height:
        return
    top = max(image[2 * y, 2 * x], image[2 * y, 2 * x + 1])
    out[y, x] = max(top, max(image[2 * y + 1, 2 * x], image[2 * y + 1, 2 * x + 1]))


@cuda.jit
def ragged_matmul(rows, inner, cols, a, b, c):
    """No size is a multiple of the block's, and there are no tiles."""
    col, row = cuda.grid(2)
    if row < rows and col < cols:
        total = f32(0.0)
        for k in range(inner):
            total += a[row, k] * b[k, col]
        c[row, col] = total
