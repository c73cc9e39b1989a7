"""Parts of tensors, and tensors made of parts."""

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.dialects.ssa import composites, views
from cubelet.frontends.onnx.builder import ModelBuilder
from cubelet.frontends.onnx.registry import Node, choose, operator
from cubelet.frontends.onnx.tensor import (
    Entry,
    Integers,
    Tensor,
    arange,
    concat,
    entries_of,
    extent_of,
    integers,
    positions,
    scalar,
)

_ENDLESS = 2**31 - 1
"""Exporters write an open end as the greatest i64, or as the greatest i32."""


def _position(b: ModelBuilder, bound: Entry, extent: Dim, least: int, greatest: Dim) -> Dim:
    """A bound of a slice, counted from the start and clamped."""
    if isinstance(bound, int):
        if bound >= 2**62 or (bound == _ENDLESS and not isinstance(extent, int)):
            return greatest
        if bound <= -_ENDLESS and (bound <= -(2**62) or not isinstance(extent, int)):
            return dims.minimum(least, greatest)
        position = extent + bound if bound < 0 else bound
        is_usually_inside = abs(bound) <= 1
    elif isinstance(bound, Tensor) or not (dims.at_most(bound, -1) or b.assume(bound)):
        given = scalar(b, bound)
        clamped = (given < 0).where(given + extent, given).clip(least, greatest)
        return extent_of(clamped + 1) - 1 if least or greatest != extent else extent_of(clamped)
    else:
        position = extent + bound if dims.at_most(bound, -1) else bound
        is_usually_inside = isinstance(extent, int)  # Such as a table of positions.
    if is_usually_inside and b.assume(position - least, greatest - position):
        return position
    return dims.minimum(dims.maximum(position, least), greatest)


@operator("Slice")
def slice_(
    x: Tensor,
    starts: Integers,
    ends: Integers,
    axes: "Integers | None" = None,
    steps: Tensor | None = None,
) -> Tensor:
    bounds = list(zip(entries_of(starts), entries_of(ends), strict=True))
    chosen = x.axes(range(len(bounds)) if axes is None else integers(axes))
    strides = [1] * len(bounds) if steps is None else integers(steps, "the steps")
    runs: dict[int, views.Run] = {}
    for axis, (start, end), step in zip(chosen, bounds, strides, strict=True):
        if step == 0:
            raise x.b.error("the step of a slice cannot be 0")
        extent = x.shape[axis]
        greatest = extent if step > 0 else extent - 1
        first = _position(x.b, start, extent, 0, greatest)
        last = _position(x.b, end, extent, 0 if step > 0 else -1, greatest)
        distance = last - first if step > 0 else first - last
        if not (dims.at_most(0, distance + 2) and x.b.assume(distance)):
            distance = dims.maximum(distance, 0)
        step = max(-(2**40), min(step, 2**40))
        runs[axis] = first, dims.ceil_div(distance, abs(step)), step
    return x.via(views.take_runs, runs)


@operator("Split")
def split(
    x: Tensor, split: "Integers | None" = None, *, axis: int, num_outputs: int = 0, node: Node
) -> tuple[Tensor, ...]:
    if split is not None and (sizes := tuple(map(extent_of, entries_of(split)))):
        return split_by(x, sizes, axis)
    if num_outputs:
        chunks = range(num_outputs)
        return tuple(x.via(composites.chunk, axis=axis, count=num_outputs, part=i) for i in chunks)
    return split_by(x, (x.shape[x.axis(axis)] // node.outputs,) * node.outputs, axis)


def split_by(x: Tensor, sizes: tuple[Dim, ...], axis: int) -> tuple[Tensor, ...]:
    x.b.unify(x.shape[x.axis(axis)], sum(sizes))
    return tuple(x.run(axis, sum(sizes[:part]), size) for part, size in enumerate(sizes))


@operator("Concat")
def concat_(*parts: Tensor, axis: int) -> Tensor:
    return concat(parts, axis)


def _added_and_cut(amount: Entry) -> tuple[Dim, Dim]:
    if isinstance(amount, Tensor):
        return extent_of(amount.max(0)), extent_of((-amount).max(0))
    return dims.maximum(amount, 0), dims.maximum(-amount, 0)


def reflect(position: Tensor, extent: Dim) -> Tensor:
    """Where a position falls if the axis is mirrored at its first and its last element."""
    period = dims.maximum(2 * extent - 2, 1)
    return (folded := position % period).min(-folded + period)


@operator("Pad")
def pad(
    x: Tensor,
    pads: Integers,
    value: Tensor | float | None = None,
    axes: Tensor | None = None,
    *,
    mode: str,
) -> Tensor:
    source = choose(
        "mode",
        mode,
        constant=None,
        edge=lambda position, extent: position.clip(0, extent - 1),
        reflect=reflect,
        wrap=lambda position, extent: position % extent,
    )
    amounts = [_added_and_cut(amount) for amount in entries_of(pads)]
    chosen = x.axes(range(x.rank) if axes is None else integers(axes))
    low, high = list[Dim]([0] * x.rank), list[Dim]([0] * x.rank)
    sides = amounts[: len(chosen)], amounts[len(chosen) :]
    cuts: dict[int, views.Run] = {}
    for axis, (before, skipped), (after, dropped) in zip(chosen, *sides, strict=True):
        low[axis], high[axis] = before, after
        cuts[axis] = skipped, x.shape[axis] - skipped - dropped, 1
    if source is None:
        fill = value or 0
        if isinstance(fill, Tensor):
            fill = fill.reshape() if fill.spec.size != 0 else 0
        # Cutting comes last, as it may take more than x has.
        runs = {i: (start, low[i] + count + high[i], 1) for i, (start, count, _) in cuts.items()}
        return x.via(views.pad, tuple(low), tuple(high), fill).via(views.take_runs, runs)
    x = x.via(views.take_runs, cuts)
    for axis, extent in enumerate(x.shape):
        if (added := low[axis] + high[axis]) != 0:
            x = x.take(source(arange(x.b, extent + added) - low[axis], extent), axis)
    return x


@operator("Trilu")
def trilu(x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    above = positions(x, -1) - positions(x, -2)
    offset = 0 if k is None else k.reshape()
    return (above >= offset if upper else above <= offset).where(x, 0)
