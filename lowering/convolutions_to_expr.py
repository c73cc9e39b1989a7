"""Convolutions as nodes: products of windows with filters, or sums where a group has one filter."""

from typing import NamedTuple

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim, Shape
from cubelet.dialects.ssa import Index, views
from cubelet.dialects.ssa.primitives import window_count
from cubelet.lowering.products_to_expr import ProductBuilder, is_weight, working_dtype

_FEW_CHANNELS = 8
"""With fewer, a window has longer runs in an image whose channels lie apart."""


class Window(NamedTuple):
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    low: Shape
    high: Shape
    groups: int = 1


def _windows(b: ProductBuilder, image: SSAValue, sizes: Shape, window: Window) -> SSAValue:
    """Of a padded image. Their axes are: group, batch, position, tap, and the group's channel."""
    batch, channels, *extents = b.shape(image)
    count, inputs = len(sizes), channels // window.groups
    places = map(window_count, extents, sizes, window.strides, window.dilations)
    shape = (window.groups, batch, *places, *sizes, inputs)

    def index(*moves: tuple[int, Dim]) -> Index:
        return Index(0, tuple(dict(moves).get(axis, 0) for axis in range(len(shape))))

    pairs = enumerate(zip(window.strides, window.dilations, strict=True), 2)
    spatial = (index((axis, stride), (axis + count, gap)) for axis, (stride, gap) in pairs)
    return b.view(image, [index((1, 1)), index((0, inputs), (len(shape) - 1, 1)), *spatial], shape)


def _stored(b: ProductBuilder, image: SSAValue, channels_last: bool) -> SSAValue:
    if not channels_last:
        return b.apply("pack", image, purpose="image")
    stored = b.apply("pack", views.move_axis(b, image, 1, -1), purpose="image")
    return views.move_axis(b, stored, -1, 1)


def _as_sums(b: ProductBuilder, image: SSAValue, weights: SSAValue, window: Window) -> SSAValue:
    """The groups of a weight come last, for they share a vector if the image's channels do."""
    sizes, dtype = b.shape(weights)[2:], working_dtype(image)
    count = len(sizes)
    filters = views.permute(b, weights, (*range(2, 2 + count), 1, 0))
    if window.groups > 1:
        filters = b.apply("pack", filters, purpose="panels" if is_weight(weights) else "copy")
    filters = views.expand_dims(b, views.move_axis(b, filters, -1, 0), range(1, 2 + count))
    factors = b.cast(_windows(b, image, sizes, window), dtype), b.cast(filters, dtype)
    sums = b.reduce("add", b.compute("mul", *factors), range(2 + count, 3 + 2 * count))
    return views.move_axis(b, sums, 0, 1)


def convolve(b: ProductBuilder, x: SSAValue, weights: SSAValue, window: Window) -> SSAValue:
    """The result lies with its channels last, as the next layer wants them."""
    (outputs, inputs, *sizes), groups = b.shape(weights), window.groups
    count, per_group = len(sizes), outputs // groups
    image = views.pad(b, x, (0, 0, *window.low), (0, 0, *window.high))
    if per_group == 1:
        return _as_sums(b, image, weights, window)
    channels_last = b.estimate(inputs) >= _FEW_CHANNELS or groups > 1
    windows = _windows(b, _stored(b, image, channels_last), tuple(sizes), window)
    if channels_last:
        weights = views.move_axis(b, weights, 1, -1)
    else:
        windows = views.move_axis(b, windows, -1, 2 + count)
    _, batch, *places = b.shape(windows)[: 2 + count]
    depth, points = inputs * dims.product(sizes), dims.product((batch, *places))
    filters = views.move_axis(b, b.reshape(weights, (groups, per_group, depth)), 1, -1)
    result = b.product(b.reshape(windows, (groups, points, depth)), filters)
    result = b.reshape(result, (groups, batch, *places, per_group))
    result = views.permute(b, result, (1, 0, 2 + count, *range(2, 2 + count)))
    return b.reshape(result, (batch, outputs, *places))
