"""Twenty kernels of the kinds that GPU courses teach. Only the import is not numba's."""

import math

import numpy as np

from cubelet import cuda

BLOCK = 128
TILE = 16
RADIUS = 3
FULL_MASK = 0xFFFFFFFF
TAPS = np.array([1, 4, 9, 12, 9, 4, 1], np.float32) / 40


@cuda.jit
def vector_add(a, b, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a[i] + b[i]


@cuda.jit("void(float32, float32[:], float32[:])")
def saxpy(alpha, x, y):
    for i in range(cuda.grid(1), x.shape[0], cuda.gridsize(1)):
        y[i] = alpha * x[i] + y[i]


@cuda.jit
def grayscale(image, gray):
    col, row = cuda.grid(2)
    if row < image.shape[0] and col < image.shape[1]:
        pixel = image[row, col]
        gray[row, col] = (77 * int(pixel[0]) + 150 * int(pixel[1]) + 29 * int(pixel[2])) >> 8


@cuda.jit
def matmul(a, b, c):
    i, j = cuda.grid(2)
    if i < c.shape[0] and j < c.shape[1]:
        total = 0.0
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        c[i, j] = total


@cuda.jit
def tiled_matmul(a, b, c):
    tile_a = cuda.shared.array((TILE, TILE), np.float32)
    tile_b = cuda.shared.array(shape=(TILE, TILE), dtype=np.float32)
    col, row = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = np.float32(0)
    for base in range(0, a.shape[1], TILE):
        tile_a[ty, tx] = 0
        tile_b[ty, tx] = 0
        if row < a.shape[0] and base + tx < a.shape[1]:
            tile_a[ty, tx] = a[row, base + tx]
        if col < b.shape[1] and base + ty < b.shape[0]:
            tile_b[ty, tx] = b[base + ty, col]
        cuda.syncthreads()
        for k in range(TILE):
            total += tile_a[ty, k] * tile_b[k, tx]
        cuda.syncthreads()
    if row < c.shape[0] and col < c.shape[1]:
        c[row, col] = total


@cuda.jit
def transpose(source, target):
    tile = cuda.shared.array((TILE, TILE + 1), np.float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = cuda.blockIdx.x * TILE, cuda.blockIdx.y * TILE
    if top + ty < source.shape[0] and left + tx < source.shape[1]:
        tile[ty, tx] = source[top + ty, left + tx]
    cuda.syncthreads()
    if left + ty < target.shape[0] and top + tx < target.shape[1]:
        target[left + ty, top + tx] = tile[tx, ty]


@cuda.jit
def block_sums(x, sums):
    part = cuda.shared.array(BLOCK, np.int64)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = x[i] if i < len(x) else 0
    cuda.syncthreads()
    step = cuda.blockDim.x // 2
    while step > 0:
        if t < step:
            part[t] += part[t + step]
        cuda.syncthreads()
        step //= 2
    if t == 0:
        sums[cuda.blockIdx.x] = part[0]


@cuda.jit
def dot(a, b, result):
    part = cuda.shared.array(0, a.dtype)
    t = cuda.threadIdx.x
    total = 0.0
    for i in range(cuda.grid(1), len(a), cuda.gridsize(1)):
        total += a[i] * b[i]
    part[t] = total
    step = 1
    while step < cuda.blockDim.x:
        cuda.syncthreads()
        if t % (2 * step) == 0:
            part[t] += part[t + step]
        step *= 2
    if t == 0:
        cuda.atomic.add(result, 0, part[0])


@cuda.jit
def warp_sum(x, result):
    i = cuda.grid(1)
    value = x[i] if i < x.size else 0
    offset = cuda.warpsize // 2
    while offset > 0:
        value += cuda.shfl_down_sync(FULL_MASK, value, offset)
        offset //= 2
    if cuda.laneid == 0:
        cuda.atomic.add(result, 0, value)


@cuda.jit
def exclusive_scan(x, out):
    tree = cuda.shared.array(2 * BLOCK, np.int32)
    t, base = cuda.threadIdx.x, 2 * BLOCK * cuda.blockIdx.x
    tree[2 * t], tree[2 * t + 1] = x[base + 2 * t], x[base + 2 * t + 1]
    offset, active = 1, BLOCK
    while active > 0:
        cuda.syncthreads()
        if t < active:
            tree[offset * (2 * t + 2) - 1] += tree[offset * (2 * t + 1) - 1]
        offset, active = offset * 2, active // 2
    if t == 0:
        tree[-1] = 0
    active = 1
    while active <= BLOCK:
        offset >>= 1
        cuda.syncthreads()
        if t < active:
            left, right = offset * (2 * t + 1) - 1, offset * (2 * t + 2) - 1
            tree[left], tree[right] = tree[right], tree[left] + tree[right]
        active *= 2
    cuda.syncthreads()
    out[base + 2 * t], out[base + 2 * t + 1] = tree[2 * t], tree[2 * t + 1]


@cuda.jit
def histogram(text, bins):
    counts = cuda.shared.array(BLOCK, np.uint32)
    counts[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), text.size, cuda.gridsize(1)):
        if text[i] < BLOCK:
            cuda.atomic.add(counts, text[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(bins, cuda.threadIdx.x, counts[cuda.threadIdx.x])


@cuda.jit
def convolve(x, out):
    taps = cuda.const.array_like(TAPS)
    window = cuda.shared.array(BLOCK + 2 * RADIUS, np.float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    for slot in range(t, BLOCK + 2 * RADIUS, BLOCK):
        source = i - t + slot - RADIUS
        window[slot] = x[source] if 0 <= source < len(x) else 0
    cuda.syncthreads()
    if i < len(out):
        total = np.float32(0)
        for k, tap in enumerate(taps):
            total += tap * window[t + k]
        out[i] = total


@cuda.jit
def heat_step(old, new, rate):
    j, i = cuda.grid(2)
    rows, cols = old.shape
    if 0 < i < rows - 1 and 0 < j < cols - 1:
        around = old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1]
        new[i, j] = old[i, j] + rate * (around - 4 * old[i, j])


@cuda.jit
def life(board, after):
    col, row = cuda.grid(2)
    rows, cols = board.shape
    if row >= rows or col >= cols:
        return
    neighbours = 0
    for dy in (-1, 0, 1):
        for dx in (-1, 0, 1):
            if dx != 0 or dy != 0:
                neighbours += board[(row + dy) % rows, (col + dx) % cols]
    after[row, col] = neighbours == 3 or (neighbours == 2 and board[row, col] == 1)


@cuda.jit(device=True)
def escape_time(x, y, limit):
    c, z = complex(x, y), 0j
    for step in range(limit):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag >= 4:
            return step
    return limit


@cuda.jit
def mandelbrot(image, limit):
    height, width = image.shape
    first_x, first_y = cuda.grid(2)
    step_x, step_y = cuda.gridsize(2)
    for y in range(first_y, height, step_y):
        for x in range(first_x, width, step_x):
            image[y, x] = escape_time(3 * x / width - 2, 2 * y / height - 1, limit)


@cuda.jit(device=True)
def normal_cdf(d):
    return 0.5 * math.erfc(-d / math.sqrt(2))


@cuda.jit
def black_scholes(spot, strike, years, rate, volatility, call):
    i = cuda.grid(1)
    if i < len(spot):
        spread = volatility * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + (rate + volatility**2 / 2) * years[i]) / spread
        discounted = strike[i] * math.exp(-rate * years[i])
        call[i] = spot[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)


@cuda.jit
def nbody(positions, masses, accelerations):
    i = cuda.grid(1)
    if i >= len(masses):
        return
    pull = cuda.local.array(3, np.float64)
    apart = cuda.local.array(3, np.float64)
    pull[:] = 0
    for j in range(len(masses)):
        squared = 0.01
        for axis in range(3):
            apart[axis] = positions[j, axis] - positions[i, axis]
            squared += apart[axis] ** 2
        for axis in range(3):
            pull[axis] += masses[j] * apart[axis] / (squared * math.sqrt(squared))
    for axis in range(3):
        accelerations[i, axis] = pull[axis]


@cuda.jit
def spmv(starts, columns, values, x, y):
    row = cuda.grid(1)
    if row < len(y):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total


@cuda.jit
def bitonic_sort(keys):
    shared = cuda.shared.array(BLOCK, np.int32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    shared[t] = keys[i]
    size = 2
    while size <= BLOCK:
        distance = size // 2
        while distance > 0:
            cuda.syncthreads()
            partner = t ^ distance
            if partner > t and (shared[t] > shared[partner]) == (t & size == 0):
                shared[t], shared[partner] = shared[partner], shared[t]
            distance //= 2
        size *= 2
    cuda.syncthreads()
    keys[i] = shared[t]


@cuda.jit
def nearest_centre(points, centres, labels, members):
    i = cuda.grid(1)
    if i < points.shape[0]:
        best, best_distance = -1, math.inf
        for k in range(centres.shape[0]):
            distance = 0.0
            for a, b in zip(points[i], centres[k]):  # noqa: B905
                distance += (a - b) ** 2
            if distance < best_distance:
                best, best_distance = k, distance
        labels[i] = best
        cuda.atomic.add(members, best, 1)
