"""The usual views, as index maps and as ops."""

from collections.abc import Mapping, Sequence

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim, Shape
from cubelet.dialects.ssa.builder import Builder, Operand
from cubelet.dialects.ssa.primitives import window_count
from cubelet.dialects.ssa.types import Index, along, normalize

Run = tuple[Dim, Dim, Dim]
"""Positions along an axis: the first, how many, and the step."""

_MAX_PARTS = 64


def normalize_axes(b: Builder, axes: Sequence[int], rank: int) -> tuple[int, ...]:
    """Distinct axes, of which the negative ones count from the end."""
    if not all(-rank <= axis < rank for axis in axes) or len({a % rank for a in axes}) < len(axes):
        raise b.error(f"{list(axes)} must be distinct axes of a tensor of rank {rank}")
    return tuple(axis % rank for axis in axes)


def normalize_axis(b: Builder, axis: int, x: SSAValue) -> int:
    return normalize_axes(b, [axis], b.spec(x).rank)[0]


def permute(b: Builder, x: SSAValue, order: Sequence[int]) -> SSAValue:
    """Axis i of the result is axis order[i] of x."""
    shape = b.shape(x)
    if len(order := normalize_axes(b, order, len(shape))) != len(shape):
        raise b.error(f"{list(order)} must list all {len(shape)} axes")
    at = [along(order.index(axis), len(shape)) for axis in range(len(shape))]
    return b.view(x, at, tuple(shape[axis] for axis in order))


def move_axis(b: Builder, x: SSAValue, source: int, destination: int) -> SSAValue:
    order = list(range(b.spec(x).rank))
    order.insert(normalize_axis(b, destination, x), order.pop(normalize_axis(b, source, x)))
    return permute(b, x, order)


def expand_dims(b: Builder, x: SSAValue, axes: Sequence[int]) -> SSAValue:
    """x with new axes of extent 1, at these places of the result."""
    rank, extents = b.spec(x).rank + len(axes), iter(b.shape(x))
    axes = normalize_axes(b, axes, rank)
    return b.reshape(x, tuple(1 if axis in axes else next(extents) for axis in range(rank)))


def slice_run(extent: Dim, start: Dim | None, stop: Dim | None, step: int = 1) -> Run:
    """Python's slice, clamped to the extent. Bounds that are symbolic must not be negative."""
    least, greatest = (0, extent) if step > 0 else (-1, extent - 1)

    def clamp(bound: Dim | None, default: Dim) -> Dim:
        if bound is None:
            return default
        if isinstance(bound, int) and bound < 0:
            return dims.maximum(extent + bound, least)
        return dims.minimum(bound, greatest)

    first, end = (
        clamp(start, least if step > 0 else greatest),
        clamp(stop, (least, greatest)[step > 0]),
    )
    distance = dims.maximum(end - first if step > 0 else first - end, 0)
    return first, dims.ceil_div(distance, abs(step)), step


def _map_of(shape: Shape, runs: Mapping[int, Run]) -> tuple[list[Index], Shape]:
    whole = [runs.get(axis, (0, extent, 1)) for axis, extent in enumerate(shape)]
    at = [along(axis, len(shape), first, step) for axis, (first, _, step) in enumerate(whole)]
    return at, tuple(length for _, length, _ in whole)


def take_runs(b: Builder, x: SSAValue, runs: Mapping[int, Run]) -> SSAValue:
    """The part of x that has these runs on some axes, and all of the others."""
    return b.view(x, *_map_of(b.shape(x), runs))


def update_runs(b: Builder, x: SSAValue, runs: Mapping[int, Run], patch: SSAValue) -> SSAValue:
    """x, but that the part which `take_runs` gives holds `patch`, broadcast."""
    at, shape = _map_of(b.shape(x), runs)
    return b.apply("update", x, b.broadcast_to(patch, shape), at=normalize(at, shape))


def flip(b: Builder, x: SSAValue, axes: Sequence[int]) -> SSAValue:
    shape = b.shape(x)
    return take_runs(b, x, {axis: (shape[axis] - 1, shape[axis], -1) for axis in axes})


def pad(b: Builder, x: SSAValue, low: Shape, high: Shape, fill: Operand = 0) -> SSAValue:
    """The primitive `pad`, but that a negative amount, if it is a constant, cuts."""
    cuts = [[-n if isinstance(n, int) and n < 0 else 0 for n in side] for side in (low, high)]
    spans = enumerate(zip(cuts[0], b.shape(x), cuts[1], strict=True))
    x = take_runs(
        b, x, {axis: (before, n - before - after, 1) for axis, (before, n, after) in spans}
    )
    low, high = (
        tuple(map(lambda n, cut: n + cut, *pair)) for pair in zip((low, high), cuts, strict=True)
    )
    if all(n == 0 for n in low + high):
        return x
    return b.apply("pad", x, b.tensor(fill, b.spec(x).dtype), low=low, high=high)


def windows(
    b: Builder, x: SSAValue, sizes: Shape, strides: Sequence[int], dilations: Sequence[int]
) -> SSAValue:
    """The windows that slide over all axes of x: first their positions, then their own axes."""
    rank = len(shape := b.shape(x))
    at: list[Index] = []
    for axis in range(rank):
        steps = [0] * (2 * rank)
        steps[axis], steps[rank + axis] = strides[axis], dilations[axis]
        at.append(Index(0, tuple(steps)))
    return b.view(x, at, (*map(window_count, shape, sizes, strides, dilations), *sizes))


def concat(b: Builder, parts: Sequence[SSAValue], axis: int) -> SSAValue:
    """The primitive `concat`. The parts' other extents are unified."""
    axis, shapes = normalize_axis(b, axis, parts[0]), [b.shape(x) for x in parts]
    if len(set(map(len, shapes))) > 1:
        raise b.error(f"cannot join the shapes {' and '.join(str(list(s)) for s in shapes)}")
    common = list(shapes[0])
    for shape in shapes[1:]:
        common = [n if i == axis else b.unify(n, shape[i]) for i, n in enumerate(common)]
    parts = [
        b.broadcast_to(x, (*common[:axis], shape[axis], *common[axis + 1 :]))
        for x, shape in zip(parts, shapes, strict=True)
    ]
    if len(parts) > _MAX_PARTS:
        return _concat_in_steps(b, parts, axis)
    return b.apply("concat", *parts, axis=axis) if len(parts) > 1 else parts[0]


def _concat_in_steps(b: Builder, parts: Sequence[SSAValue], axis: int) -> SSAValue:
    """Some parts at a time go into place, as one kernel for all would take quadratic time."""
    dtype, shape = b.spec(parts[0])
    length = sum(b.shape(x)[axis] for x in parts)
    whole = b.full((*shape[:axis], length, *shape[axis + 1 :]), 0, dtype)
    start: Dim = 0
    for first in range(0, len(parts), _MAX_PARTS):
        piece = concat(b, parts[first : first + _MAX_PARTS], axis)
        at = [along(each, len(shape), start if each == axis else 0) for each in range(len(shape))]
        whole = b.apply("update", whole, piece, at=normalize(at, b.shape(piece)))
        start += b.shape(piece)[axis]
    return whole
