"""Bare loops that do only what no form of a program can avoid, timed in turn with the systems.

Each takes a row, and its inputs and result. It gives a call, or None if it does not apply.
"""

from functools import partial

import numpy as np

import cubelet as cb

_CUBE_BYTES = 1 << 16
_STEPS = 256


@cb.kernel
def _read(words, found):
    bits = np.int32(0)
    for start in range(0, _CUBE_BYTES // 16, cb.CUBE_DIM):
        for stream in range(4):
            bits |= words[cb.CUBE_POS, stream, start + cb.UNIT_POS]
    if bits:
        found[0] = bits


@cb.kernel
def _multiply_add(values):
    """Six chains for each unit hide the latency."""
    x, y = values[0, cb.UNIT_POS], values[1, 0]
    a, b, c, d, e, f = x, x + 1, x + 2, x + 3, x + 4, x + 5
    for _ in range(_STEPS):
        a, b, c, d, e, f = a * y + y, b * y + y, c * y + y, d * y + y, e * y + y, f * y + y
    if a + b + c + d + e + f < 0:
        values[0, 0] = 0


def bandwidth(row, arrays):
    """Reads as many bytes as the inputs and the result have, from whichever cache they fit."""
    cubes = sum(x.nbytes for x in arrays) // _CUBE_BYTES
    if cubes < 8:
        return None
    words = np.empty((cubes, 4, _CUBE_BYTES // 16), np.int32)
    words.fill(0)  # Untouched pages would all be one.
    return partial(_read[cubes, 32], words, np.zeros(1, np.int32))


def fma(row, arrays):
    """Does the multiply-adds of the products, in registers."""
    cubes = row.multiply_adds // (6 * 32 * _STEPS)
    values = np.full((2, 32), 0.5, arrays[0].dtype)
    return partial(_multiply_add[cubes, 32], values) if cubes else None


BOUNDS = {"bandwidth": bandwidth, "FMA": fma}
