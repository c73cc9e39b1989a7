"""Rows: the ways to cut a nest's outer loops so that cubes can take them through several nests."""

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.dialects.ssa import spec_of
from cubelet.passes.expr.nests import Nest, runs_of
from cubelet.passes.expr.positions import Axis, extents_of, flat_index, prefix_sizes
from cubelet.passes.expr.terms import Term, strides_of

SHORT_AXIS = 16
"""An axis with fewer points does not fill the vectors."""

Rows = dict[Dim, int]
"""Numbers of rows, each with how many of the nest's axes span it."""


def possible_rows(nest: Nest) -> Rows:
    if nest.kind == "matmul":
        return {dims.product(extents_of(nest.kept[:-1])): len(nest.kept) - 1}
    count = len(nest.kept)
    runs = runs_of(nest.kept, (*nest.terms, nest.target))
    # As an inner axis, a short one leaves the choice of the vector axis open.
    if len(runs) > 1 and dims.product(extents_of(runs[-1])) in range(SHORT_AXIS):
        count -= len(runs[-1])
    if nest.kind == "map" and len(runs) > 1 and transposes(nest):
        count = len(nest.kept) - len(runs[-1])
    sizes = prefix_sizes(extents_of(nest.kept[:count]))
    return {size: count for count, size in enumerate(sizes)}


def transposes(nest: Nest) -> bool:
    """Whether the nest reads a tensor that is contiguous along another axis than its last."""
    *others, last = nest.kept
    return any(
        strides_of(load, last.name)[0] not in (0, 1, -1)
        and any(strides_of(load, axis.name)[0] == 1 for axis in others)
        for load in nest.loads
    )


def rows_reading(nest: Nest, load: Term) -> set[Dim]:
    """The numbers of rows for which each row of the nest reads only that row of a tensor."""
    guards = [term for term in nest.terms if term.kind == "choose"]
    sizes = prefix_sizes(extents_of(nest.kept))
    found: set[Dim] = {1}
    for count, size in enumerate(sizes):
        outer: tuple[Axis, ...] = nest.kept[:count]
        names = {axis.name for axis in outer}
        # Under a guard, an offset need not lie in the tensor for every row.
        if load.needs or any(names & dims.symbols_of(*guard.places) for guard in guards):
            break
        if (row := dims.exact_div(spec_of(load.data).size, size)) is None:
            continue
        if not names & dims.symbols_of(load.places[0] - flat_index(outer) * row):
            found.add(size)
    return found
