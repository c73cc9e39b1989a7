"""Linear systems, by loops that each take one step of an elimination on whole rows."""

from typing import Any

import numpy as np

from cubelet.frontends.numpy.branching import while_loop
from cubelet.frontends.numpy.conversions import as_array, result_type
from cubelet.frontends.numpy.dispatch import implements
from cubelet.frontends.numpy.functions.creation import eye, positions
from cubelet.frontends.numpy.functions.elementwise import where
from cubelet.frontends.numpy.functions.joining import concatenate
from cubelet.frontends.numpy.functions.statistics import inexact
from cubelet.frontends.numpy.locations import unsupported
from cubelet.frontends.numpy.values import Array


def _square(a: Any) -> Array:
    """NumPy, too, solves in f64 whatever the dtype."""
    a = as_array(a, np.float64)
    if a.ndim > 2:
        raise unsupported("solving a stack of matrices")
    if a.ndim < 2 or a.shape[0] != a.shape[1]:
        raise ValueError("the matrix must be square")
    return a


def _eliminate(rows: Array) -> tuple[Array, Array, Array]:
    """Gaussian elimination with partial pivoting: the rows, their pivots, and the swaps' sign."""
    count = rows.shape[0]
    numbers = positions(count)

    def step(state: Any) -> Any:
        k, rows, sign = state
        best = where(numbers >= k, abs(rows[:, k]), -1.0).argmax()
        pivot_row = rows[best]
        rows = where(
            (numbers == k)[:, None], pivot_row, where((numbers == best)[:, None], rows[k], rows)
        )
        factors = rows[:, k] / pivot_row[k]
        is_reduced = (numbers > k) & (pivot_row[k] != 0)
        rows = where(is_reduced[:, None], rows - factors[:, None] * pivot_row, rows)
        return k + 1, rows, where(best == k, sign, -sign)[()]

    sign = as_array(1.0)[()]
    if count > 0:
        _, rows, sign = while_loop(lambda state: state[0] < count, step, (0, rows, sign))
    return rows, rows[:, :count].diagonal(), sign


@implements("linalg.solve")
def solve(a: Any, b: Any) -> Array:
    dtype = result_type(inexact(as_array(a)), inexact(b := as_array(b)))
    a = _square(a)
    if b.ndim not in (1, 2):
        raise unsupported("solving for other than a vector or a matrix")
    count, numbers = a.shape[0], positions(a.shape[0])[:, None]
    rows, pivots, _ = _eliminate(concatenate([a, b if b.ndim == 2 else b[:, None]], 1))
    a.trace.ensure((pivots != 0).all().read(), ValueError, "Singular matrix")

    def substitute(state: Any) -> Any:
        k, x = state
        solved = x[k] / pivots[k]
        return k - 1, where(
            numbers < k, x - rows[:, k, None] * solved, where(numbers == k, solved, x)
        )

    x = rows[:, count:]
    if count > 0:
        _, x = while_loop(lambda state: state[0] >= 0, substitute, (count - 1, x))
    return (x if b.ndim == 2 else x[:, 0]).astype(dtype, order="C")


@implements("linalg.inv")
def inv(a: Any) -> Array:
    return solve(a, eye(_square(a).shape[0], dtype=inexact(as_array(a))))


@implements("linalg.det")
def det(a: Any) -> Array:
    _, pivots, sign = _eliminate(_square(a))
    return (sign * pivots.prod()).astype(inexact(as_array(a)))


@implements("linalg.cholesky")
def cholesky(a: Any) -> Array:
    dtype, a = inexact(as_array(a)), _square(a)
    numbers = positions(count := a.shape[0])

    def step(state: Any) -> Any:
        k, rest = state
        a.trace.ensure((rest[k, k] > 0).read(), ValueError, "Matrix is not positive definite")
        column = rest[:, k] / np.sqrt(rest[k, k])
        later = where(numbers > k, rest - column[:, None] * column, rest)
        return k + 1, where(numbers == k, column[:, None], later)

    if count > 0:
        _, a = while_loop(lambda state: state[0] < count, step, (0, a))
    return np.tril(a).astype(dtype)
