"""`cuda.random`: xoroshiro128+ generators that give the same numbers as numba's.

The states are an array of uint64 with a row of two for each generator.
"""

import math
from typing import Any

import numpy as np

from cubelet.frontends.cuda.dispatcher import jit
from cubelet.frontends.cuda.memory import DeviceNDArray, device_array
from cubelet.frontends.kernel.language import kernel_only

_JUMP = (np.uint64(0xBEAC0467EBA5FACB), np.uint64(0xD86B048B86AA9922))
"""The polynomial that advances a generator by 2^64 steps."""
_LOW_64_BITS = (1 << 64) - 1


def _rotate_left(x: Any, places: int) -> Any:
    return (x << places) | (x >> (64 - places))


def _advance(low: Any, high: Any) -> tuple[Any, Any]:
    mixed = low ^ high
    return _rotate_left(low, 55) ^ mixed ^ (mixed << 14), _rotate_left(mixed, 36)


def _jump(low: Any, high: Any) -> tuple[Any, Any]:
    far_low = far_high = np.uint64(0)
    for word in _JUMP:
        for bit in range(64):
            if (word >> bit) & 1:
                far_low, far_high = far_low ^ low, far_high ^ high
            low, high = _advance(low, high)
    return far_low, far_high


@jit
def _spread(states: Any, first: Any, skipped: int) -> None:
    low = high = first
    for index in range(-skipped, len(states)):
        if index >= 0:
            states[index] = low, high
        low, high = _jump(low, high)


def _splitmix64(seed: int) -> int:
    state = (seed + 0x9E3779B97F4A7C15) & _LOW_64_BITS
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ (state >> shift)) * factor & _LOW_64_BITS
    return state


def init_xoroshiro128p_states(
    states: DeviceNDArray, seed: int, subsequence_start: int = 0, stream: Any = 0
) -> None:
    """Set the generators 2^64 steps apart, along the sequence of one seed."""
    _spread[1, 1](states, np.uint64(_splitmix64(int(seed))), subsequence_start)


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: Any = 0
) -> DeviceNDArray:
    """The states of `n` generators."""
    states = device_array((n, 2), np.uint64)
    init_xoroshiro128p_states(states, seed, subsequence_start)
    return states


@kernel_only
def xoroshiro128p_next(states: Any, index: int) -> Any:
    """The next uint64 of generator `index`."""
    low, high = states[index, 0], states[index, 1]
    states[index, 0], states[index, 1] = _advance(low, high)
    return low + high


@kernel_only
def xoroshiro128p_uniform_float64(states: Any, index: int) -> Any:
    """A number in [0, 1)."""
    return np.int64(xoroshiro128p_next(states, index) >> 11) * 2.0**-53


@kernel_only
def xoroshiro128p_uniform_float32(states: Any, index: int) -> Any:
    """`xoroshiro128p_uniform_float64`, rounded."""
    return np.float32(xoroshiro128p_uniform_float64(states, index))


def _box_muller(states: Any, index: int, dtype: type) -> Any:
    radial = xoroshiro128p_uniform_float32(states, index)
    turns = xoroshiro128p_uniform_float32(states, index)
    return math.sqrt(dtype(-2) * math.log(radial)) * math.cos(dtype(math.tau) * turns)


@kernel_only
def xoroshiro128p_normal_float32(states: Any, index: int) -> Any:
    """A standard normal number. It takes two steps of the generator."""
    return _box_muller(states, index, np.float32)


@kernel_only
def xoroshiro128p_normal_float64(states: Any, index: int) -> Any:
    """A standard normal number. It takes two steps of the generator."""
    return _box_muller(states, index, np.float64)
