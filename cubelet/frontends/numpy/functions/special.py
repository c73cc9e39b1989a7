"""Windows, and the functions of `scipy.special` that are not ufuncs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cubelet.frontends.numpy.conversions import as_array
from cubelet.frontends.numpy.dispatch import SCIPY_FUNCTIONS, implements
from cubelet.frontends.numpy.functions.creation import arange
from cubelet.frontends.numpy.functions.elementwise import where
from cubelet.frontends.numpy.functions.statistics import inexact
from cubelet.frontends.numpy.values import Array


def _define_window(name: str, shape: Callable[[Array], Any]) -> None:
    """`shape` gets points from -1 to 1."""

    def window(M: Any) -> Array:
        last = as_array(M - 1, np.float64)
        return where(last == 0, 1.0, shape(arange(1 - M, M, 2) / last))

    implements(name)(window)


_define_window("hanning", lambda x: 0.5 + 0.5 * np.cos(np.pi * x))
_define_window("hamming", lambda x: 0.54 + 0.46 * np.cos(np.pi * x))
_define_window("blackman", lambda x: 0.42 + 0.5 * np.cos(np.pi * x) + 0.08 * np.cos(2 * np.pi * x))
_define_window("bartlett", lambda x: 1 - abs(x))


def _floats(x: Any) -> Array:
    return as_array(x, inexact(as_array(x)))


def _finite_peak(x: Array, axis: Any) -> Array:
    peak = x.max(axis, keepdims=True, initial=-np.inf)
    return where(np.isfinite(peak), peak, 0)


def softmax(x: Any, axis: Any = None) -> Array:
    powers = np.exp((x := _floats(x)) - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def log_softmax(x: Any, axis: Any = None) -> Array:
    shifted = (x := _floats(x)) - _finite_peak(x, axis)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def logsumexp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    """The greatest terms stay out of the sum, so that those far below them are not rounded away."""
    peak = _finite_peak(a := _floats(a), axis)
    is_peak = a == peak
    rest = where(is_peak, 0, np.exp(a - peak)).sum(axis, keepdims=True)
    total = np.log1p(rest + (is_peak.sum(axis, a.dtype, keepdims=True) - 1)) + peak
    return total if keepdims else total.squeeze(axis)[()]


SCIPY_FUNCTIONS.update(softmax=softmax, log_softmax=log_softmax, logsumexp=logsumexp)
