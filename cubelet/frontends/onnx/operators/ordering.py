"""Operators that sort or select, most of which give extents that depend on the data."""

import math

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, I64
from cubelet.dialects.ssa import indexing, views
from cubelet.frontends.onnx.loops import Round, iterate
from cubelet.frontends.onnx.registry import operator
from cubelet.frontends.onnx.tensor import Tensor, arange, extent_of, full, scalar, stack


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
    return tuple(Tensor(x.b, y) for y in indexing.top_k(x.b, x.value, count, axis, bool(largest)))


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
    b, first, second = boxes.b, boxes[..., :2], boxes[..., 2:]
    if center_point_box:
        low, high = first - second / 2, first + second / 2
    else:
        low, high = first.min(second), first.max(second)
    areas = (high - low)[..., 0] * (high - low)[..., 1]
    images = arange(b, scores.shape[0])[:, None]
    keys = scores.max(-3.4028234e38)

    def pick(number: Dim, carried: list[Tensor]) -> Round:
        (is_left,) = carried
        best = is_left.where(keys, -math.inf).apply("arg_reduce", kind="max", axis=2)

        def both(x: Tensor) -> tuple[Tensor, Tensor]:
            return x.gather(images, best)[..., None], x[:, None]

        height, width = (
            (Tensor.min(*both(high[..., i])) - Tensor.max(*both(low[..., i]))).max(0)
            for i in (0, 1)
        )
        shared, (own, other) = height * width, both(areas)
        overlaps = shared / (own + other - shared) > _scalar_or(iou_threshold, 0)
        stays = is_left & ~overlaps & arange(b, scores.shape[2]).ne(best[..., None])
        picked = is_left.reduce("or", [2]).where(best, -1)
        return Round([stays], [picked], stays.reduce("or", range(3)))

    least = _scalar_or(score_threshold, math.nan)
    is_left = scores > least if isinstance(least, Tensor) else full(b, scores.shape, True, BOOL)
    rounds, has_any = scalar(b, _scalar_or(limit, 0)), is_left.reduce("or", range(3))
    _, (picks,) = iterate(b, [is_left], pick, rounds, has_any)
    found = _nonzero((picks := picks.move(0, -1)) >= 0)
    return stack([*found[:2], picks.gather(*found)], 1)
