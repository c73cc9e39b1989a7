"""`cuda.reduce`: a reduction of a whole array, from a function of two values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cubelet.core.errors import ArgumentError, without_our_frames
from cubelet.frontends.cuda.device import grid, gridsize
from cubelet.frontends.cuda.dispatcher import jit

# The threads of each round. The last gives the result.
_ROUNDS = ((64, 256), (1, 64), (1, 1))


@jit
def _fold(combine: Callable[[Any, Any], Any], values: Any, partials: Any) -> None:
    first = grid(1)
    if first < len(values):
        total = values[first]
        for index in range(first + gridsize(1), len(values), gridsize(1)):
            total = values.dtype.type(combine(total, values[index]))
        partials[first] = total


class Reduce:
    """`functor` must be associative and commutative."""

    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        self._functor = functor

    @without_our_frames
    def __call__(
        self, arr: Any, size: int | None = None, res: Any = None, init: Any = 0, stream: Any = 0
    ) -> Any:
        """Combine `init` and the first `size` values. With `res`, put the result into `res[0]`."""
        if arr.ndim != 1:
            raise ArgumentError(f"a reduction takes an array of one dimension, not {arr.ndim}")
        values = np.asarray(arr)[:size]
        for blocks, threads in _ROUNDS:
            if threads == 1:
                values = np.concatenate([np.array([init], arr.dtype), values])
            partials = np.empty(min(len(values), blocks * threads), arr.dtype)
            _fold[blocks, threads](self._functor, values, partials)
            values = partials
        if res is None:
            return values[0]
        res[0] = values[0]
        return None
