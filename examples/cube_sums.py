"""Sums an array: each cube adds up 256 numbers in shared memory, as a GPU would."""

import numpy as np

import cubelet as cb


@cb.kernel
def cube_sums(x, sums):
    part = cb.shared_memory(256, np.float32)
    t, i = cb.UNIT_POS, cb.ABSOLUTE_POS
    part[t] = x[i] if i < len(x) else 0.0
    cb.sync_units()
    step = cb.CUBE_DIM // 2
    while step > 0:
        if t < step:
            part[t] += part[t + step]
        cb.sync_units()
        step //= 2
    if t == 0:
        sums[cb.CUBE_POS] = part[0]


if __name__ == "__main__":
    x = np.random.default_rng(0).random(1_000_000, np.float32)
    cube_count = (len(x) + 255) // 256
    sums = np.empty(cube_count, np.float32)
    cube_sums[cube_count, 256](x, sums)
    np.testing.assert_allclose(sums, np.add.reduceat(x, range(0, len(x), 256), dtype=float), 1e-6)
    print(f"{cube_count} cubes give the sum {sums.sum(dtype=float):.2f}, as NumPy does")
