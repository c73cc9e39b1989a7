"""Whether a product can read its left operand where it lies."""

from typing import NamedTuple

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.tiles import FORMS, SIDE
from cubelet.passes.expr.terms import Term, stride_of
from cubelet.passes.expr.tiles import CHUNK, SET_BYTES

_SHORTEST_RUN = 3


class Runs(NamedTuple):
    """Rows that each start anywhere, and go on alike: so do the windows of a convolution."""

    start: Dim
    """The part of the place that does not depend on the depth."""
    offset: Dim
    """The part that does not depend on the row."""
    stride: Dim
    length: Dim | None
    """The offset grows by the stride, but jumps at multiples of this."""


def before_widening(value: Term, form: str) -> Term:
    """Tiles take narrow elements where they lie, unless multiply-adds may have to stand in."""
    if form not in FORMS or FORMS[form].is_guarded:
        return value
    is_cast = value.kind == "compute" and value.data == "cast"
    return value.operands[0] if is_cast and value.operands[0].dtype.size < 4 else value


def find_runs(load: Term, row: str, depth: str) -> Runs | None:
    if load.kind != "load" or load.needs:
        return None
    start = dims.substitute(load.places[0], {depth: 0})
    even = offset = load.places[0] - start
    lengths: list[Dim] = []
    for monomial, coefficient in dims.terms_of(offset):
        for atom in monomial:
            if atom.function == "floor_div" and dims.name_of(atom.arguments[0]) == depth:
                lengths.append(atom.arguments[1])
                even -= coefficient * dims.product(map(dims.of_atom, monomial))
    common = (n for n in lengths if all(dims.exact_div(other, n) is not None for other in lengths))
    length, stride = next(common, None), stride_of(even, depth)
    if stride is None or (lengths and length is None) or row in dims.symbols_of(offset):
        return None
    return Runs(start, offset, stride, length)


def suits_unit(runs: Runs, unit: str) -> bool:
    """Whether a matrix unit can follow the runs, and they are long enough to be worth it."""
    if unit == "sparse":
        return runs.stride == 1 and (runs.length is None or runs.length % CHUNK == 0)
    if unit == "vector":
        return runs.length is None or not dims.at_most(runs.length, _SHORTEST_RUN - 1)
    return runs.length is None or runs.length % SIDE == 0


def crowds_cache(stride_bytes: int) -> bool:
    """Whether lines that lie this far apart share a few sets of a cache."""
    return stride_bytes % SET_BYTES == 0
