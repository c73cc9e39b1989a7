"""The kernels of `kernels.cl`, line for line."""

import math

import numpy as np

import cubelet as cb

f32, i32 = np.float32, np.int32


@cb.kernel
def empty():
    pass


@cb.kernel
def saxpy(n, a, x, y):
    i = cb.ABSOLUTE_POS_X
    if i < n:
        y[i] = a * x[i] + y[i]


def normal_cdf(d):
    """The polynomial of Abramowitz and Stegun, 26.2.17."""
    k = 1.0 / (1.0 + 0.2316419 * abs(d))
    poly = k * (
        0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429)))
    )
    tail = 0.39894228 * math.exp(-0.5 * d * d) * poly
    return 1.0 - tail if d > 0.0 else tail


@cb.kernel
def black_scholes(n, rate, vol, spot, strike, years, call, put):
    i = cb.ABSOLUTE_POS_X
    if i >= n:
        return
    s, k, t = spot[i], strike[i], years[i]
    spread = vol * math.sqrt(t)
    d1 = (math.log(s / k) + (rate + 0.5 * vol * vol) * t) / spread
    p1, p2 = normal_cdf(d1), normal_cdf(d1 - spread)
    discounted = k * math.exp(-rate * t)
    call[i] = s * p1 - discounted * p2
    put[i] = discounted * (1.0 - p2) - s * (1.0 - p1)


@cb.kernel
def mandelbrot(n, limit, out):
    col, row = cb.ABSOLUTE_POS_X, cb.ABSOLUTE_POS_Y
    if col >= n or row >= n:
        return
    cx, cy = -2.0 + 3.0 * f32(col) / f32(n), -1.5 + 3.0 * f32(row) / f32(n)
    x, y = f32(0.0), f32(0.0)
    steps = i32(0)
    while steps < limit and x * x + y * y <= 4.0:
        following = x * x - y * y + cx
        y = 2.0 * x * y + cy
        x = following
        steps += 1
    out[row * n + col] = steps


@cb.kernel
def reduce(n, x, sums):
    part = cb.shared_memory(256, f32)
    t, i = cb.UNIT_POS_X, cb.ABSOLUTE_POS_X
    part[t] = x[i] if i < n else 0.0
    cb.sync_units()
    step = cb.CUBE_DIM_X // 2
    while step > 0:
        if t < step:
            part[t] += part[t + step]
        cb.sync_units()
        step >>= 1
    if t == 0:
        sums[cb.CUBE_POS_X] = part[0]


@cb.kernel
def scan(n, x, out):
    """An inclusive Hillis-Steele scan within each cube."""
    part = cb.shared_memory(256, i32)
    t, i = cb.UNIT_POS_X, cb.ABSOLUTE_POS_X
    part[t] = x[i] if i < n else 0
    cb.sync_units()
    step = 1
    while step < cb.CUBE_DIM_X:
        left = part[t - step] if t >= step else 0
        cb.sync_units()
        part[t] += left
        cb.sync_units()
        step <<= 1
    if i < n:
        out[i] = part[t]


@cb.kernel
def matmul(n, a, b, c):
    """n is a multiple of 16."""
    tile_a, tile_b = cb.shared_memory((16, 16), f32), cb.shared_memory((16, 16), f32)
    tx, ty = cb.UNIT_POS_X, cb.UNIT_POS_Y
    col, row = cb.ABSOLUTE_POS_X, cb.ABSOLUTE_POS_Y
    total = f32(0.0)
    for base in range(0, n, 16):
        tile_a[ty, tx] = a[row * n + base + tx]
        tile_b[ty, tx] = b[(base + ty) * n + col]
        cb.sync_units()
        for k in range(16):
            total += tile_a[ty, k] * tile_b[k, tx]
        cb.sync_units()
    c[row * n + col] = total


@cb.kernel
def transpose(n, src, dst):
    """A 32x8 cube moves one padded 32x32 tile; n is a multiple of 32."""
    tile = cb.shared_memory((32, 33), f32)
    tx, ty = cb.UNIT_POS_X, cb.UNIT_POS_Y
    left, top = cb.CUBE_POS_X * 32, cb.CUBE_POS_Y * 32
    for r in range(0, 32, 8):
        tile[ty + r, tx] = src[(top + ty + r) * n + left + tx]
    cb.sync_units()
    for r in range(0, 32, 8):
        dst[(left + ty + r) * n + top + tx] = tile[tx, ty + r]


@cb.kernel
def stencil(n, src, dst):
    """The boundary is zero; n is a multiple of 16."""
    tile = cb.shared_memory((18, 18), f32)
    tx, ty = cb.UNIT_POS_X + 1, cb.UNIT_POS_Y + 1
    col, row = cb.ABSOLUTE_POS_X, cb.ABSOLUTE_POS_Y
    i = row * n + col
    tile[ty, tx] = src[i]
    if tx == 1:
        tile[ty, 0] = src[i - 1] if col > 0 else 0.0
    if tx == 16:
        tile[ty, 17] = src[i + 1] if col < n - 1 else 0.0
    if ty == 1:
        tile[0, tx] = src[i - n] if row > 0 else 0.0
    if ty == 16:
        tile[17, tx] = src[i + n] if row < n - 1 else 0.0
    cb.sync_units()
    dst[i] = 0.2 * (
        tile[ty, tx] + tile[ty, tx - 1] + tile[ty, tx + 1] + tile[ty - 1, tx] + tile[ty + 1, tx]
    )


@cb.kernel
def histogram(n, x, bins):
    counts = cb.shared_memory(256, i32)
    t = cb.UNIT_POS_X
    counts[t] = 0
    cb.sync_units()
    for i in range(cb.ABSOLUTE_POS_X, n, cb.CUBE_COUNT_X * cb.CUBE_DIM_X):
        cb.atomic_add(counts, x[i], 1)
    cb.sync_units()
    cb.atomic_add(bins, t, counts[t])


@cb.kernel
def nbody(n, bodies, accel):
    """A body is a row (x, y, z, mass); n is a multiple of 256."""
    tile = cb.shared_memory((256, 4), f32)
    t, i = cb.UNIT_POS_X, cb.ABSOLUTE_POS_X
    x, y, z = bodies[i, 0], bodies[i, 1], bodies[i, 2]
    ax, ay, az = f32(0.0), f32(0.0), f32(0.0)
    for base in range(0, n, 256):
        for field in range(4):
            tile[t, field] = bodies[base + t, field]
        cb.sync_units()
        for j in range(256):
            dx, dy, dz = tile[j, 0] - x, tile[j, 1] - y, tile[j, 2] - z
            inv = cb.rsqrt(dx * dx + dy * dy + dz * dz + 0.01)
            pull = tile[j, 3] * inv * inv * inv
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        cb.sync_units()
    accel[i, 0], accel[i, 1], accel[i, 2], accel[i, 3] = ax, ay, az, 0.0


@cb.kernel
def spmv(n, starts, cols, values, x, y):
    row = cb.ABSOLUTE_POS_X
    if row >= n:
        return
    total = f32(0.0)
    for j in range(starts[row], starts[row + 1]):
        total += values[j] * x[cols[j]]
    y[row] = total


@cb.kernel
def softmax(width, x, out):
    """One cube of 256 for each row."""
    part = cb.shared_memory(256, f32)
    t, base = cb.UNIT_POS_X, cb.CUBE_POS_X * width
    top = f32(-math.inf)
    for j in range(t, width, 256):
        top = np.fmax(top, x[base + j])
    part[t] = top
    cb.sync_units()
    step = 128
    while step > 0:
        if t < step:
            part[t] = np.fmax(part[t], part[t + step])
        cb.sync_units()
        step >>= 1
    top = part[0]
    cb.sync_units()
    total = f32(0.0)
    for j in range(t, width, 256):
        e = math.exp(x[base + j] - top)
        out[base + j] = e
        total += e
    part[t] = total
    cb.sync_units()
    step = 128
    while step > 0:
        if t < step:
            part[t] += part[t + step]
        cb.sync_units()
        step >>= 1
    scale = 1.0 / part[0]
    for j in range(t, width, 256):
        out[base + j] *= scale
