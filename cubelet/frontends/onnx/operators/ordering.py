"""Operators that sort or select, most of which give extents that depend on the data."""

import math
from collections.abc import Sequence

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, I64
from cubelet.dialects.ssa import composites, indexing, views
from cubelet.dialects.ssa.references import identity_of
from cubelet.frontends.onnx.loops import Round, iterate
from cubelet.frontends.onnx.registry import operator
from cubelet.frontends.onnx.tensor import Tensor, arange, extent_of, full, positions, scalar, stack

_BLOCK = 64


def _nonzero(x: Tensor) -> list[Tensor]:
    return [Tensor(x.b, axis) for axis in indexing.nonzero(x.b, x.value)]


@operator("NonZero")
def nonzero(x: Tensor) -> Tensor:
    return stack(_nonzero(x), 0)[: x.rank]


@operator("Compress")
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    (kept,) = _nonzero(condition)
    return x.flatten().take(kept) if axis is None else x.take(kept, axis)


@operator("TopK")
def top_k(
    x: Tensor, k: Tensor | int, *, axis: int, largest: int = 1, sorted: int = 1
) -> tuple[Tensor, ...]:
    axis, count = x.axis(axis), extent_of(k if isinstance(k, int) else k.reshape().entries()[0])
    template = "cannot take the top {} of {} elements"
    x.b.check_dims(count, "le", x.shape[axis], "value", template, count, x.shape[axis])
    x = x.move(axis, -1)
    is_few = isinstance(count, int) and not dims.at_most(x.shape[-1], 2 * count * _BLOCK)
    return tuple(y.move(-1, axis) for y in (_select if is_few else _sort)(x, count, bool(largest)))


def _sort(x: Tensor, count: Dim, largest: bool) -> list[Tensor]:
    return [Tensor(x.b, y) for y in indexing.top_k(x.b, x.value, count, x.rank - 1, largest)]


def _select(x: Tensor, count: Dim, largest: bool) -> list[Tensor]:
    """As `_sort`, but it sorts only the blocks with the best extremes, which hold all the best."""
    *batch, extent = x.shape
    kind = "max" if largest else "fmin" if x.dtype.is_float else "min"
    blocks, zeros = dims.ceil_div(extent, _BLOCK), (0,) * x.rank
    high = *zeros[1:], blocks * _BLOCK - extent
    rows = x.via(views.pad, zeros, high, identity_of(kind, x.dtype)).reshape(*batch, blocks, _BLOCK)
    kept = dims.minimum(count, blocks)
    _, best = _sort(rows.reduce(kind, [-1]), kept, largest)
    best, _ = _sort(best, kept, largest=False)  # Ties go by position.
    leading = [positions(best, axis) for axis in range(len(batch))]
    values, places = _sort(
        rows.gather(*leading, best).reshape(*batch, kept * _BLOCK), count, largest
    )
    return [values, best.gather(*leading, places // _BLOCK) * _BLOCK + places % _BLOCK]


def _argsort(x: Tensor) -> Tensor:
    return x.apply("argsort", axis=0, descending=False)


def _lexical_order(rows: Tensor) -> Tensor:
    count, width = rows.shape
    if width == 1:
        return _argsort(rows[:, 0])

    def by_column(number: Dim, carried: list[Tensor]) -> Round:
        (order,), column = carried, rows.permute(1, 0).at(width - 1 - number)
        return Round([order.take(_argsort(column.take(order)))])

    return iterate(rows.b, [arange(rows.b, count)], by_column, width)[0][0]


def _placed(values: Tensor, order: Tensor) -> Tensor:
    """The vector whose elements in this order are `values`."""
    return full(order.b, order.shape, 0, I64).scatter([order], values, "set")


@operator("Unique")
def unique(x: Tensor, *, sorted: int, axis: int | None = None) -> tuple[Tensor, ...]:
    x, axis = (x.flatten(), 0) if axis is None else (x, axis)
    b, (count, *rest) = x.b, x.move(axis, 0).shape
    rows = x.move(axis, 0).reshape(count, dims.product(rest)).widen()
    order, place = _lexical_order(rows), arange(b, count)
    row, before = rows.take(order), rows.take(order.take((place - 1).max(0)))
    differs = row.ne(before) & (row.eq(row) | before.eq(before))
    is_first = differs.reduce("or", [1]) | place.eq(0)
    (starts,) = _nonzero(is_first)
    first, counts = order.take(starts), starts.via(views.pad, (0,), (1,), count)[1:] - starts
    groups = is_first.cast(I64).apply("scan", kind="add", axis=0) - 1
    if not sorted:
        by_place = _argsort(first)
        first, counts = first.take(by_place), counts.take(by_place)
        groups = _placed(arange(b, first.shape[0]), by_place).take(groups)
    return x.take(first, axis), first, _placed(groups, order), counts


def _scalar_or(x: Tensor | None, default: float) -> "Tensor | float":
    return default if x is None or x.spec.size == 0 else x.reshape()


@operator("NonMaxSuppression")
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor | None = None,
    iou_threshold: Tensor | None = None,
    score_threshold: Tensor | None = None,
    *,
    center_point_box: int,
) -> Tensor:
    """Each round picks the best box that is left, for all images and classes at once."""
    b, least = boxes.b, _scalar_or(score_threshold, math.nan)
    is_kept = scores > least if isinstance(least, Tensor) else full(b, scores.shape, True, BOOL)
    images, classes = (positions(scores, axis) for axis in (0, 1))
    candidates, is_left = _true_positions(is_kept)
    keys = scores.gather(images, classes, candidates).max(-3.4028234e38)
    first, second = (
        [boxes[..., i].gather(images, candidates) for i in ij] for ij in ((0, 1), (2, 3))
    )
    spans = [
        (p - q / 2, p + q / 2) if center_point_box else (p.min(q), p.max(q))
        for p, q in zip(first, second, strict=True)
    ]

    def pick(number: Dim, carried: list[Tensor]) -> Round:
        (is_left,) = carried
        best = is_left.where(keys, -math.inf).via(composites.COMPOSITES["argmax"], axis=2)[
            ..., None
        ]
        own = [[x.gather(images, classes, best) for x in span] for span in spans]
        common = [(p.max(r), q.min(s)) for (p, q), (r, s) in zip(spans, own, strict=True)]
        shared = _area(common)
        overlaps = shared / (_area(own) + _area(spans) - shared) > _scalar_or(iou_threshold, 0)
        stays = is_left & ~overlaps & positions(keys, 2).ne(best)
        picked = is_left.reduce("or", [2]).where(
            candidates.gather(images, classes, best)[..., 0], -1
        )
        return Round([stays], [picked], stays.reduce("or", range(3)))

    rounds, has_any = scalar(b, _scalar_or(limit, 0)), is_left.reduce("or", range(3))
    _, (picks,) = iterate(b, [is_left], pick, rounds, has_any)
    found = _nonzero((picks := picks.move(0, -1)) >= 0)
    return stack([*found[:2], picks.gather(*found)], 1)


def _area(spans: Sequence[Sequence[Tensor]]) -> Tensor:
    height, width = ((high - low).max(0) for low, high in spans)
    return height * width


def _true_positions(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Those on the last of three axes, filled up to the greatest number, and which are real."""
    counts = mask.cast(I64).reduce("add", [2], keepdims=True)
    most = extent_of(counts.reduce("max", range(3)).max(0))
    slots = mask.where(mask.cast(I64).apply("scan", kind="add", axis=2) - 1, most)
    indices = [positions(mask, 0), positions(mask, 1), slots]
    found = full(mask.b, (*mask.shape[:2], most + 1), 0, I64).scatter(
        indices, positions(mask, 2), "set"
    )
    return found.run(2, 0, most), arange(mask.b, most) < counts
