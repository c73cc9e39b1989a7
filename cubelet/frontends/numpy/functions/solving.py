"""Linear systems, by loops that each take one step of an elimination on whole rows."""

from typing import Any

import numpy as np

from cubelet.frontends.numpy.branching import while_loop
from cubelet.frontends.numpy.conversions import as_array, result_type
from cubelet.frontends.numpy.dispatch import implements
from cubelet.frontends.numpy.functions import shapes
from cubelet.frontends.numpy.functions.creation import eye, full, positions
from cubelet.frontends.numpy.functions.elementwise import where
from cubelet.frontends.numpy.functions.joining import concatenate
from cubelet.frontends.numpy.functions.searching import take_along_axis
from cubelet.frontends.numpy.functions.statistics import inexact
from cubelet.frontends.numpy.values import Array

_SIGN_AND_LOG = type(np.linalg.slogdet(np.eye(1)))


def _square(a: Any) -> Array:
    """A matrix or a stack of them. NumPy, too, solves in f64 whatever the dtype."""
    a = as_array(a, np.float64)
    if a.ndim < 2 or a.shape[-2] != a.shape[-1]:
        raise ValueError("the matrix must be square")
    return a


def _eliminate(rows: Array) -> tuple[Array, Array, Array]:
    """Gaussian elimination with partial pivoting: the rows, their pivots, and the swaps' sign."""
    count = rows.shape[-2]
    numbers = positions(count)[:, None]

    def step(state: Any) -> Any:
        k, rows, sign = state
        best = where(numbers >= k, abs(rows[..., k, None]), -1.0).argmax(-2, keepdims=True)
        pivot_row = take_along_axis(rows, best, -2)
        rows = where(numbers == k, pivot_row, where(numbers == best, rows[..., k, None, :], rows))
        pivot = pivot_row[..., k, None]
        reduced = rows - rows[..., k, None] / pivot * pivot_row
        rows = where((numbers > k) & (pivot != 0), reduced, rows)
        return k + 1, rows, where(best[..., 0, 0] == k, sign, -sign)

    sign = full(rows.shape[:-2], 1.0)
    if count > 0:
        _, rows, sign = while_loop(lambda state: state[0] < count, step, (0, rows, sign))
    return rows, rows[..., :count].diagonal(0, -2, -1), sign


@implements("linalg.solve")
def solve(a: Any, b: Any) -> Array:
    dtype = result_type(inexact(as_array(a)), inexact(b := as_array(b)))
    a, columns = _square(a), b[:, None] if b.ndim == 1 else b
    stack = a.trace.broadcast_shapes(a.extents[:-2], columns.extents[:-2])
    sides = [shapes.broadcast_view(x, stack + x.extents[-2:]) for x in (a, columns)]
    count, numbers = a.shape[-1], positions(a.shape[-1])[:, None]
    rows, pivots, _ = _eliminate(concatenate(sides, -1))
    a.trace.ensure((pivots != 0).all().read(), ValueError, "Singular matrix")

    def substitute(state: Any) -> Any:
        k, x = state
        solved = x[..., k, None, :] / pivots[..., k, None, None]
        return k - 1, where(
            numbers < k, x - rows[..., k, None] * solved, where(numbers == k, solved, x)
        )

    x = rows[..., count:]
    if count > 0:
        _, x = while_loop(lambda state: state[0] >= 0, substitute, (count - 1, x))
    return (x[..., 0] if b.ndim == 1 else x).astype(dtype, order="C")


@implements("linalg.inv")
def inv(a: Any) -> Array:
    return solve(a, eye(_square(a).shape[-1], dtype=inexact(as_array(a))))


@implements("linalg.det")
def det(a: Any) -> Array:
    _, pivots, sign = _eliminate(_square(a))
    return (sign * pivots.prod(-1)).astype(inexact(as_array(a)))


@implements("linalg.slogdet")
def slogdet(a: Any) -> tuple[Array, Array]:
    _, pivots, sign = _eliminate(_square(a))
    parts = sign * np.sign(pivots).prod(-1) + 0.0, np.log(abs(pivots)).sum(-1)
    return _SIGN_AND_LOG(*(part.astype(inexact(as_array(a))) for part in parts))


@implements("linalg.cholesky")
def cholesky(a: Any) -> Array:
    dtype, a = inexact(as_array(a)), _square(a)
    numbers = positions(count := a.shape[-1])

    def step(state: Any) -> Any:
        k, rest = state
        pivot = rest[..., k, k, None, None]
        a.trace.ensure((pivot > 0).all().read(), ValueError, "Matrix is not positive definite")
        column = rest[..., k, None] / np.sqrt(pivot)
        later = where(numbers > k, rest - column * column.mT, rest)
        return k + 1, where(numbers == k, column, later)

    if count > 0:
        _, a = while_loop(lambda state: state[0] < count, step, (0, a))
    return np.tril(a).astype(dtype)
