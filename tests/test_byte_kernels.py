"""Kernels on bytes: arithmetic that is narrowed, and loads that take idle lanes along."""

import numpy as np
import pytest
from llvm.native import fenced

import cubelet as cb


@cb.kernel
def mix(x, y, out):
    i = cb.ABSOLUTE_POS
    if i < len(out):
        a, b = np.int32(x[i]), np.int32(y[i])
        out[i, 0] = (a * b + 255) >> 8
        out[i, 1] = abs(a * 127 - b * 128)
        out[i, 2] = a * 200 - b * 200
        out[i, 3] = max((a << 7) ^ b, -b) if a * 129 < b * b else (a - b) >> 3
        out[i, 4] = (a * b) << 1


@pytest.mark.parametrize("first", [np.uint8, np.int8])
@pytest.mark.parametrize("second", [np.uint8, np.int8])
def test_arithmetic_on_every_pair_of_bytes(first, second):
    x, y = np.indices((256, 256)).reshape(2, -1)
    x, y, out = x.astype(first), y.astype(second), np.zeros((1 << 16, 5), np.int32)
    mix[256, 256](x, y, out)
    a, b = x.astype(np.int64), y.astype(np.int64)
    chosen = np.where(a * 129 < b * b, np.maximum((a << 7) ^ b, -b), (a - b) >> 3)
    expected = (a * b + 255) >> 8, abs(a * 127 - b * 128), (a - b) * 200, chosen, a * b * 2
    np.testing.assert_array_equal(out, np.stack(expected, 1))


@cb.kernel
def pick(x, out):
    i = cb.ABSOLUTE_POS
    if i < len(out):
        out[i] = x[i] ^ x[3 * i] ^ x[len(x) - 1 - i]


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32])
def test_idle_lanes_never_pass_the_end_of_an_array(dtype):
    for count in range(1, 130):
        x, out = fenced(np.arange(3 * count - 2).astype(dtype)), np.zeros(count, dtype)
        pick[3, 64](x, out)
        np.testing.assert_array_equal(out, x[:count] ^ x[::3] ^ x[::-1][:count])
