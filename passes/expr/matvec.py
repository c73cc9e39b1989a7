"""How a matrix lies in memory, which decides how it is multiplied by a vector."""

from collections.abc import Sequence

from cubelet.core import dims
from cubelet.dialects.ssa import spec_of
from cubelet.passes.expr.estimate import Estimator
from cubelet.passes.expr.terms import Term, stride_of

STREAMS = 4
"""Long runs of memory that a core reads side by side. One alone gets two thirds of the bandwidth,
and so do neighbouring rows, whose ends break the runs."""
_MAX_PACKING = 8


def packing_along(axis: str, terms: Sequence[Term], estimate: Estimator) -> int | None:
    """If the largest tensor that the terms read runs along an axis, the points for each element.

    That is more than 1 where integers of a few bits share a byte.
    """
    loads = [term for term in terms if term.kind == "load"]
    matrix = max(loads, key=lambda load: estimate(spec_of(load.data).size), default=None)
    if matrix is None or matrix.needs:
        return None
    place = dims.substitute(matrix.places[0], {axis: _MAX_PACKING * dims.symbol(axis)})
    stride = stride_of(place, axis)
    if isinstance(stride, int) and stride > 0 and not _MAX_PACKING % stride:
        return _MAX_PACKING // stride
    return None
