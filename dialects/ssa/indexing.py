"""Indexing by tensors, sorting and searching, on `gather`, `scatter` and `argsort`."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, I64, U32
from cubelet.dialects.ssa import views
from cubelet.dialects.ssa.builder import Builder

_WORD = 32


def _alike(b: Builder, indices: Sequence[SSAValue]) -> list[SSAValue]:
    shape = b.broadcast_shapes(*map(b.shape, indices))
    return [b.broadcast_to(b.cast(index, I64), shape) for index in indices]


def gather(b: Builder, x: SSAValue, indices: Sequence[SSAValue]) -> SSAValue:
    """The primitive `gather`, for indices of any integer types that broadcast."""
    return b.apply("gather", x, *_alike(b, indices))


def scatter(
    b: Builder, x: SSAValue, indices: Sequence[SSAValue], updates: SSAValue, kind: str = "set"
) -> SSAValue:
    """The primitive `scatter`, likewise. The updates broadcast too."""
    indices = _alike(b, indices)
    updates = b.broadcast_to(updates, b.shape(indices[0]) + b.shape(x)[len(indices) :])
    return b.apply("scatter", x, updates, *indices, kind=kind)


def take(b: Builder, x: SSAValue, index: SSAValue, axis: int) -> SSAValue:
    """NumPy's `take`: the axes of `index` replace `axis`."""
    picked, count = gather(b, views.move_axis(b, x, axis, 0), [index]), b.spec(index).rank
    order = [*range(count, count + axis), *range(count), *range(count + axis, b.spec(picked).rank)]
    return views.permute(b, picked, order)


def along_axis(b: Builder, index: SSAValue, axis: int) -> list[SSAValue]:
    """Indices for all axes: `index` on `axis`, and on the others each element's own position."""
    shape = b.shape(index)
    return [index if other == axis else b.iota(shape, other) for other in range(len(shape))]


def take_along_axis(b: Builder, x: SSAValue, index: SSAValue, axis: int) -> SSAValue:
    return gather(b, x, along_axis(b, index, axis))


def top_k(
    b: Builder, x: SSAValue, k: Dim, axis: int, largest: bool = True
) -> tuple[SSAValue, SSAValue]:
    """The k greatest or least elements along an axis, in order, and their positions."""
    order = b.apply("argsort", x, axis=axis, descending=largest)
    positions = views.take_runs(b, order, {axis: (0, k, 1)})
    return take_along_axis(b, x, positions, axis), positions


def nonzero(b: Builder, x: SSAValue) -> list[SSAValue]:
    """For each axis, the positions of the nonzero elements. Their number is a new symbol.

    The elements are packed into words, so that little work is in order and none is for each zero.
    """
    shape, size = b.shape(x), b.spec(x).size
    length = dims.ceil_div(size, _WORD)
    mask = views.pad(b, b.reshape(b.cast(x, BOOL), (size,)), (0,), (length * _WORD - size,))
    bits = b.cast(b.reshape(mask, (length, _WORD)), U32)
    words = b.reduce("or", b.compute("shl", bits, b.cast(b.iota((length, _WORD), 1), U32)), [1])
    counts = b.cast(b.compute("popcount", words), I64)
    count = b.bind(b.reduce("add", counts, [0]), "count")
    firsts = b.compute("sub", b.apply("scan", counts, kind="add", axis=0), counts)
    # Each word marks its first result. An empty one is overwritten, or marks a spare slot.
    marks = scatter(b, b.full((count + 1,), 0, I64), [firsts], b.iota((length,)))
    owners = b.apply("scan", views.take_runs(b, marks, {0: (0, count, 1)}), kind="max", axis=0)
    ranks = b.compute("sub", b.iota((count,)), gather(b, firsts, [owners]))
    places = _set_bit(b, gather(b, words, [owners]), b.cast(ranks, U32))
    return unravel(b, b.compute("add", b.compute("mul", owners, _WORD), b.cast(places, I64)), shape)


def _set_bit(b: Builder, word: SSAValue, rank: SSAValue) -> SSAValue:
    """The place of the set bit that has `rank` others below it, by bisection."""
    place = b.constant(0, U32)
    for half in (16, 8, 4, 2, 1):
        lower = b.compute("and", b.compute("shr", word, place), (1 << half) - 1)
        below = b.compute("popcount", lower)
        is_above = b.compute("ge", rank, below)
        rank = b.compute("where", is_above, b.compute("sub", rank, below), rank)
        place = b.compute("where", is_above, b.compute("add", place, half), place)
    return place


def unravel(b: Builder, flat: SSAValue, shape: Sequence[Dim]) -> list[SSAValue]:
    """Row-major positions, as a position on each axis."""
    positions: list[SSAValue] = []
    for extent in reversed(shape[1:]):
        positions.append(b.compute("rem", flat, extent))
        flat = b.compute("div", flat, extent)
    return [flat, *reversed(positions)]


def search_sorted(b: Builder, table: SSAValue, keys: SSAValue, right: bool = False) -> SSAValue:
    """Where each key would go in a sorted vector, by bisection. It builds a loop."""
    (length,) = b.shape(table)

    def precedes(entry: SSAValue) -> SSAValue:
        result = b.compute("le" if right else "lt", entry, keys)
        if not b.spec(keys).dtype.is_float:
            return result
        late = b.compute("is_nan", keys)
        return b.compute(
            "or", result, late if right else b.compute("and", late, b.compute("eq", entry, entry))
        )

    def halve(state: Sequence[SSAValue]) -> list[SSAValue]:
        first, remaining = state
        half = b.compute("shr", remaining, 1)
        entry = gather(b, table, [b.compute("add", first, half)])
        skipped = b.compute("add", first, b.compute("sub", remaining, half))
        return [b.compute("where", precedes(entry), skipped, first), half]

    initial = [b.full(b.shape(keys), 0, I64), b.tensor(length)]
    return b.while_loop(initial, lambda state: b.compute("gt", state[1], 0), halve)[0]
