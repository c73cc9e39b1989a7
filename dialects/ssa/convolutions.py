"""Convolutions and pooling, on the primitives `conv`, `pad`, `view` and `reduce`.

An empty tuple of strides or dilations means 1 on each axis, and one of paddings 0.
"""

from typing import Any, cast

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim, Shape
from cubelet.dialects.ssa import views
from cubelet.dialects.ssa.builder import Builder
from cubelet.dialects.ssa.primitives import Combiner, window_count
from cubelet.dialects.ssa.references import identity_of
from cubelet.dialects.ssa.types import Index

Ints = tuple[int, ...]


def _per_axis(b: Builder, given: Shape, rank: int, default: int) -> tuple[Any, ...]:
    if len(given) not in (0, rank) or any(dims.at_most(n, default - 1) for n in given):
        raise b.error(f"{list(given)} must be {rank} values of at least {default}")
    return given or (default,) * rank


def _split_channels(b: Builder, x: SSAValue, axis: int, groups: int) -> SSAValue:
    shape = b.shape(x)
    if len(shape) < 3 or groups < 1 or shape[axis] % groups != 0:
        raise b.error(f"the channels of {b.spec(x)} do not form {groups} groups")
    return b.reshape(x, (*shape[:axis], groups, shape[axis] // groups, *shape[axis + 1 :]))


def convolve(
    b: Builder,
    x: SSAValue,
    weights: SSAValue,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    low: Shape = (),
    high: Shape = (),
    groups: int = 1,
) -> SSAValue:
    """The primitive `conv`, with defaults."""
    rank = b.spec(x).rank - 2
    return b.apply(
        "conv",
        x,
        weights,
        strides=_per_axis(b, strides, rank, 1),
        dilations=_per_axis(b, dilations, rank, 1),
        low=_per_axis(b, low, rank, 0),
        high=_per_axis(b, high, rank, 0),
        groups=groups,
    )


def _overlap_taps(b: Builder, x: SSAValue, grouped: SSAValue, strides: Ints) -> SSAValue:
    """A transposed convolution up to a whole stride, which multiplies no zeros between the points.

    Each point is multiplied by all taps. Place s q + r then sums the taps s j + r of points q - j.
    """
    (groups, inputs, outputs, *sizes), (batch, _, *extents) = b.shape(grouped), b.shape(x)
    rank = len(sizes)
    filters = views.permute(b, grouped, (0, *range(3, rank + 3), 2, 1))
    filters = b.reshape(filters, (groups * dims.product(sizes) * outputs, inputs, *[1] * rank))
    taps = convolve(b, x, filters, groups=cast(int, groups))
    taps = b.reshape(taps, (batch, groups, *sizes, outputs, *extents))
    turns = [dims.ceil_div(size, stride) for size, stride in zip(sizes, strides, strict=True)]
    margin = [n - 1 for n in turns]
    spare = (-size % stride for size, stride in zip(sizes, strides, strict=True))
    taps = views.pad(b, taps, (*[0] * (rank + 3), *margin), (0, 0, *spare, 0, *margin))
    points = [extent + n for extent, n in zip(extents, margin, strict=True)]
    pairs = list(zip(points, strides, strict=True))
    shape = (batch, groups, outputs, *(n for pair in pairs for n in pair), *turns)

    def index(start: Dim, moves: dict[int, int]) -> Index:
        return Index(start, tuple(moves.get(axis, 0) for axis in range(len(shape))))

    q, r, j = (
        range(3, 3 + 2 * rank, 2),
        range(4, 4 + 2 * rank, 2),
        range(3 + 2 * rank, len(shape)),
    )
    at = [
        index(0, {0: 1}),
        index(0, {1: 1}),
        *(index(0, {r[i]: 1, j[i]: strides[i]}) for i in range(rank)),
        index(0, {2: 1}),
        *(index(margin[i], {q[i]: 1, j[i]: -1}) for i in range(rank)),
    ]
    terms = b.view(taps, at, shape)
    sums = b.reduce("add", terms, j) if any(margin) else terms
    return b.reshape(sums, (batch, groups * outputs, *(n * stride for n, stride in pairs)))


def conv_transpose(
    b: Builder,
    x: SSAValue,
    weights: SSAValue,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    low: Shape = (),
    high: Shape = (),
    output_padding: Shape = (),
    groups: int = 1,
) -> SSAValue:
    """The gradient of `conv` by its input, for weights [in, out / groups, ...].

    `low` and `high` cut the result, and `output_padding` lengthens it at the high end.
    """
    grouped = _split_channels(b, weights, 0, groups)
    (_, inputs, outputs, *sizes), rank = b.shape(grouped), b.spec(weights).rank - 2
    strides, dilations = (_per_axis(b, given, rank, 1) for given in (strides, dilations))
    low, high, extra = (_per_axis(b, given, rank, 0) for given in (low, high, output_padding))
    if len(shape := b.shape(x)) != rank + 2:
        raise b.error(f"{b.spec(x)} and {b.spec(weights)} must have the same rank")
    dtype, is_fixed = b.spec(x).dtype, not dims.symbols_of(*sizes, *low, *high, *extra)
    is_summed_wider = dtype.is_float and dtype.size < 4
    if max(strides) > 1 and max(dilations) == 1 and is_fixed and not is_summed_wider:
        whole = _overlap_taps(b, x, grouped, strides)
        spare = (-size % stride for size, stride in zip(sizes, strides, strict=True))
        after = (more - cut - n for more, cut, n in zip(extra, high, spare, strict=True))
        return views.pad(b, whole, (0, 0, *(-n for n in low)), (0, 0, *after))
    if max(strides) > 1:
        runs = {axis: (0, shape[axis], stride) for axis, stride in enumerate(strides, 2)}
        spread = (*shape[:2], *((n - 1) * stride + 1 for _, n, stride in runs.values()))
        x = views.update_runs(b, b.full(spread, 0, b.spec(x).dtype), runs, x)
    reach = [(size - 1) * dilation for size, dilation in zip(sizes, dilations, strict=True)]
    before = tuple(reach[i] - low[i] for i in range(rank))
    after = tuple(reach[i] - high[i] + extra[i] for i in range(rank))
    cuts = [(0, 0, *(dims.minimum(n, 0) for n in side)) for side in (before, after)]
    x = views.pad(b, x, cuts[0], cuts[1])
    turned = views.flip(b, views.move_axis(b, grouped, 2, 1), range(3, rank + 3))
    turned = b.reshape(turned, (groups * outputs, inputs, *sizes))
    before, after = (tuple(dims.maximum(n, 0) for n in side) for side in (before, after))
    return convolve(b, x, turned, dilations=dilations, low=before, high=after, groups=groups)


def conv_grad_weight(
    b: Builder,
    x: SSAValue,
    gradient: SSAValue,
    *,
    sizes: Ints,
    strides: Ints = (),
    dilations: Ints = (),
    low: Shape = (),
    high: Shape = (),
    groups: int = 1,
) -> SSAValue:
    """The gradient of `conv` by its weights, which have these `sizes`, given that by its result."""
    grouped = _split_channels(b, x, 1, groups)
    batch, _, inputs, *extents = b.shape(grouped)
    sizes = _per_axis(b, sizes, len(extents), 1)
    # The batch is summed over, so it takes the place of the channels.
    x = views.permute(b, grouped, [2, 1, 0, *range(3, len(extents) + 3)])
    x = b.reshape(x, (inputs, groups * batch, *extents))
    taps = views.move_axis(b, gradient, 1, 0)
    sums = convolve(
        b, x, taps, strides=dilations, dilations=strides, low=low, high=high, groups=groups
    )
    kept = {axis: (0, size, 1) for axis, size in enumerate(sizes, 2)}
    return views.take_runs(b, views.move_axis(b, sums, 1, 0), kept)


def conv_transpose_grad_weight(
    b: Builder,
    x: SSAValue,
    gradient: SSAValue,
    *,
    sizes: Ints,
    strides: Ints = (),
    dilations: Ints = (),
    low: Shape = (),
    high: Shape = (),
    groups: int = 1,
) -> SSAValue:
    """The gradient of `conv_transpose` by its weights, given that by its result."""
    return conv_grad_weight(
        b,
        gradient,
        x,
        sizes=sizes,
        strides=strides,
        dilations=dilations,
        low=low,
        high=high,
        groups=groups,
    )


def reduce_window(
    b: Builder,
    x: SSAValue,
    *,
    kind: Combiner,
    sizes: Shape,
    strides: Ints = (),
    dilations: Ints = (),
    low: Shape = (),
    high: Shape = (),
) -> SSAValue:
    """Reduces each window that slides over all axes of x, which is padded with the identity."""
    dtype, rank = b.spec(x).dtype, b.spec(x).rank
    strides, dilations = (_per_axis(b, given, rank, 1) for given in (strides, dilations))
    low, high = (_per_axis(b, given, rank, 0) for given in (low, high))
    sizes = _per_axis(b, sizes, rank, 1)
    x = views.pad(b, x, low, high, identity_of(kind, dtype))
    counts = tuple(map(window_count, b.shape(x), sizes, strides, dilations))
    windows = views.windows(b, x, sizes, strides, dilations)
    windows = b.reshape(windows, (*counts, *(size for size in sizes if size != 1)))
    return b.reduce(kind, windows, range(rank, b.spec(windows).rank))


def window_mean(
    b: Builder,
    x: SSAValue,
    *,
    sizes: Shape,
    strides: Ints = (),
    dilations: Ints = (),
    low: Shape = (),
    high: Shape = (),
) -> SSAValue:
    """The mean of each window, as for `reduce_window`. Padding counts as zeros."""
    sums = reduce_window(
        b, x, kind="add", sizes=sizes, strides=strides, dilations=dilations, low=low, high=high
    )
    return b.compute("div", sums, dims.product(sizes))
