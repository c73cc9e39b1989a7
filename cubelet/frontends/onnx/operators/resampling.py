"""Operators that read a tensor between its elements."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, F32, F64, I64
from cubelet.frontends.onnx.operators.slicing import reflect
from cubelet.frontends.onnx.operators.windows import Ints, windows_of
from cubelet.frontends.onnx.registry import choose, operator
from cubelet.frontends.onnx.tensor import Tensor, arange, extent_of, positions, scalar


class Taps(NamedTuple):
    """For each point, on a last axis, the positions that it is read from and their weights."""

    positions: Tensor
    weights: Tensor

    def without_outside(self, extent: Dim) -> "Taps":
        is_inside = (self.positions >= 0) & (self.positions < extent)
        return self._replace(weights=is_inside.where(self.weights, 0))

    def clamped(self, extent: Dim) -> "Taps":
        return self._replace(positions=self.positions.clip(0, extent - 1))


class Filter(NamedTuple):
    radius: int
    weight: Callable[[Tensor], Tensor]
    """Of a distance, which is not negative."""

    def taps(self, points: Tensor, scale: Tensor | None = None) -> Taps:
        """A `scale` below 1 widens it."""
        reach = self.radius
        if scale is not None:
            reach = extent_of((self.radius / scale).map("ceil").cast(I64))
        points = points[..., None]
        near = points.map("floor") + (arange(points.b, 2 * reach, points.dtype) + (1 - reach))
        distances = abs(near - points)
        return Taps(near.cast(I64), self.weight(distances if scale is None else distances * scale))


_LINEAR = Filter(1, lambda distance: (1 - distance).max(0))


def _cubic(a: float) -> Filter:
    def weight(d: Tensor) -> Tensor:
        near, far = ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a
        return (d <= 1).where(near, (d < 2).where(far, 0))

    return Filter(2, weight)


def _real(x: Tensor) -> Tensor:
    return x.widen() if x.dtype.is_float else x.cast(F32 if x.dtype.size < 4 else F64)


def _like(y: Tensor, x: Tensor) -> Tensor:
    """Interpolated values in the type of their source."""
    if y.dtype.is_float and x.dtype.is_integer:
        y = y.map("round_even").clip(*x.dtype.limits)
    return y.cast(x.dtype)


def _weighted(values: Tensor, weights: Tensor) -> Tensor:
    """What has no weight has no effect, even if it is infinite."""
    weights = weights.cast(values.dtype)
    return weights.eq(0).where(0, values * weights)


# Resize


class _Axis(NamedTuple):
    """How one axis is resized. The tensors are f64 scalars."""

    old: Dim
    new: Dim
    scale: Tensor
    region: tuple[Tensor, Tensor] | None

    def sources(self, mode: str, snaps: bool) -> Tensor:
        """Where each new element lies among the old ones.

        A scale is only as exact as f32. With `snaps`, what misses an element or a midpoint by no
        more than that lies on it, so that 1 / 0.2 does not fall short of 5.
        """

        def unscaled(position: Tensor) -> Tensor:
            near = ((exact := position / self.scale) * 2).map("round_even") / 2
            return (abs(exact - near) <= exact * 2.0**-24).where(near, exact) if snaps else exact

        b, (start, end) = self.scale.b, self.region or (0.0, 1.0)
        at, old, new = arange(b, self.new, F64), scalar(b, self.old, F64), scalar(b, self.new, F64)
        centred = unscaled(at + 0.5) - 0.5
        spanning = at * (end - start) * (old - 1) / (new - 1) + (old - 1) * start
        return choose(
            "coordinate_transformation_mode",
            mode,
            half_pixel=centred,
            half_pixel_symmetric=centred + old / 2 * (1 - new / (self.scale * old)),
            pytorch_half_pixel=(new > 1).where(centred, 0),
            tf_half_pixel_for_nn=unscaled(at + 0.5),
            asymmetric=unscaled(at),
            align_corners=(new > 1).where(spanning, 0),
            tf_crop_and_resize=(new > 1).where(spanning, (old - 1) * (start + end) / 2),
        )


def _scaled(extent: Dim, scale: Tensor) -> Dim:
    """The product is taken in f32, so that 0.7 times 10 is 7."""
    ((scale > 0) & scale.map("is_finite")).check("a scale must be positive, but is {}", scale)
    value = math.nan if scale.constant is None else scale.constant.item()
    if math.isfinite(value) and (ratio := Fraction(value)).denominator <= 256:
        return extent * ratio.numerator // ratio.denominator
    return extent_of((scale * extent).cast(I64))


def _ratio(x: Tensor, new: Dim, old: Dim) -> Tensor:
    if isinstance(whole := dims.exact_div(new, old), int):
        return scalar(x.b, whole, F64)
    return scalar(x.b, new, F64) / old


def _given(x: Tensor | None) -> Tensor | None:
    return None if x is None or x.spec.size == 0 else x


def _sizes_and_scales(
    x: Tensor, old: list[Dim], scales: Tensor | None, sizes: Tensor | None, policy: str
) -> tuple[Sequence[Dim], list[Tensor]]:
    if scales is not None and sizes is None:
        factors = scales.scalars()
        new = [_scaled(*pair) for pair in zip(old, factors, strict=True)]
        return new, [factor.cast(F64) for factor in factors]
    if sizes is None or scales is not None:
        raise x.b.error("it needs either scales or sizes")
    factors = [_ratio(x, *pair) for pair in zip(sizes.extents(), old, strict=True)]
    choices = {"stretch": None, "not_larger": Tensor.min, "not_smaller": Tensor.max}
    if (prefer := choose("keep_aspect_ratio_policy", policy, **choices)) is None:
        return sizes.extents(), factors
    factor = reduce(prefer, factors)
    return [extent_of((factor * n + 0.5).cast(I64)) for n in old], [factor] * len(old)


_ROUNDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "round_prefer_floor": lambda at: (at - 0.5).map("ceil"),
    "round_prefer_ceil": lambda at: (at + 0.5).map("floor"),
    "floor": lambda at: at.map("floor"),
    "ceil": lambda at: at.map("ceil"),
}


def _repeats(resized: _Axis, mode: str, transformation: str, rounding: str) -> int | None:
    """How often each element is repeated, if that is all that happens."""
    scale, count = resized.scale.constant, dims.exact_div(resized.new, resized.old)
    if not isinstance(count, int) or scale is None or scale != count or resized.region:
        return None
    is_centred = transformation in ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel")
    is_even = "prefer" in rounding if is_centred else (transformation, rounding) in _FLOORED
    return count if count == 1 or (mode == "nearest" and is_even) else None


_FLOORED = (("asymmetric", "floor"), ("tf_half_pixel_for_nn", "floor"))


@operator("Resize")
def resize(
    x: Tensor,
    *inputs: Tensor | None,
    mode: str,
    axes: Ints = (),
    coordinate_transformation_mode: str | None = None,
    nearest_mode: str = "floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    antialias: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
) -> Tensor:
    if coordinate_transformation_mode is None:  # Before opset 11, there are only scales.
        inputs = None, *inputs
    transformation = coordinate_transformation_mode or "asymmetric"
    roi, scales, sizes = map(_given, [*inputs, None, None, None][:3])
    filter_ = choose("mode", mode, nearest=None, linear=_LINEAR, cubic=_cubic(cubic_coeff_a))
    chosen = x.axes(axes or range(x.rank))
    old = [x.shape[axis] for axis in chosen]
    new, factors = _sizes_and_scales(x, old, scales, sizes, keep_aspect_ratio_policy)
    regions: Sequence[tuple[Tensor, Tensor] | None] = [None] * len(chosen)
    if roi is not None and transformation == "tf_crop_and_resize":
        bounds = [bound.cast(F64) for bound in roi.scalars()]
        regions = list(zip(bounds[: len(chosen)], bounds[len(chosen) :], strict=True))

    y, is_outside = x if filter_ is None else _real(x), scalar(x.b, False, BOOL)
    for axis, resized in zip(chosen, map(_Axis, old, new, factors, regions), strict=True):
        if (count := _repeats(resized, mode, transformation, nearest_mode)) is not None:
            y = y.repeat(axis, count)
            continue
        at = resized.sources(transformation, snaps=filter_ is None)
        if resized.region:
            is_outside |= ((at < 0) | (at > resized.old - 1)).along(axis, x.rank)
        if filter_ is None:
            if coordinate_transformation_mode is None:
                at = (resized.scale < 1).where(at.map("ceil"), at)
            at = choose("nearest_mode", nearest_mode, **_ROUNDINGS)(at)
            y = y.take(at.cast(I64).clip(0, resized.old - 1), axis)
            continue
        taps = filter_.taps(at, resized.scale.min(1) if antialias else None)
        taps = taps.without_outside(resized.old) if exclude_outside else taps
        near, weights = taps.clamped(resized.old)
        if exclude_outside or antialias:
            weights /= weights.reduce("add", [1], keepdims=True)
        y = _weighted(y.take(near, axis), weights.along(axis, x.rank + 1)).reduce("add", [axis + 1])
    return _like(is_outside.where(extrapolation_value, y) if any(regions) else y, x)


@operator("Upsample")
def upsample(x: Tensor, scales: Tensor | tuple[float, ...], *, mode: str) -> Tensor:
    given = scales if isinstance(scales, Tensor) else Tensor(x.b, x.b.constant(scales, F32))
    return resize(x, given, mode=mode)


# Sampling at given points


def _samples(x: Tensor, leading: Sequence[Tensor], taps: Sequence[Taps]) -> Tensor:
    """Weighted elements of x [*leading, *spatial, channels], as [*points, *taps, channels].

    `leading` gives the positions on the first axes for each point.
    """
    count = len(taps)

    def placed(number: int, y: Tensor) -> Tensor:
        return y.reshape(*y.shape[:-1], *[1] * number, y.shape[-1], *[1] * (count - number - 1))

    indices = [index.reshape(*index.shape, *[1] * count) for index in leading]
    indices += [placed(number, each.positions) for number, each in enumerate(taps)]
    weights = reduce(Tensor.__mul__, (placed(n, each.weights) for n, each in enumerate(taps)))
    return _weighted(x.gather(*indices), weights[..., None])


def _interpolate(x: Tensor, leading: Sequence[Tensor], taps: Sequence[Taps]) -> Tensor:
    return _samples(x, leading, taps).reduce("add", range(-len(taps) - 1, -1))


def _mirrored(at: Tensor, extent: Dim, align_corners: int) -> Tensor:
    """Reflected at the outer elements' centres, or else at their outer edges."""
    if align_corners:
        return reflect(at, extent)
    return (folded := at % (2 * extent)).min(-folded + (2 * extent - 1))


@operator("GridSample")
def grid_sample(
    x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: int
) -> Tensor:
    mode = mode.removeprefix("bi")
    filter_ = choose("mode", mode, nearest=None, linear=_LINEAR, cubic=_cubic(-0.75))
    pad = choose(
        "padding_mode",
        padding_mode,
        zeros=Taps.without_outside,
        border=Taps.clamped,
        reflection=lambda taps, n: Taps(_mirrored(taps.positions, n, align_corners), taps.weights),
    )
    x.b.unify(grid.shape[-1], x.rank - 2)
    all_taps: list[Taps] = []
    for coordinate, extent in enumerate(x.shape[:1:-1]):
        unit = grid[..., coordinate].widen() + 1
        at = unit / 2 * (extent - 1) if align_corners else (unit * extent - 1) / 2
        if filter_ is None:
            taps = Taps(at.map("round_even").cast(I64)[..., None], scalar(x.b, 1, F32)[None])
        else:
            taps = filter_.taps(at)
        all_taps.insert(0, pad(taps, extent).clamped(extent))
    batch = arange(x.b, x.b.unify(x.shape[0], grid.shape[0])).along(0, grid.rank - 1)
    return _like(_interpolate(_real(x).move(1, -1), [batch], all_taps).move(-1, 1), x)


@operator("DeformConv", wide=True)
def deform_conv(
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    group: int,
    offset_group: int,
    kernel_shape: Ints = (),
    **given: Ints,
) -> Tensor:
    (batch, channels, *extents), (outputs, _, *sizes) = x.shape, weights.shape
    windows, rank = windows_of(sizes, **given), len(sizes)
    counts = [w.count(extent) for w, extent in zip(windows, extents, strict=True)]
    points = batch, offset_group, *sizes, *counts
    offsets = offsets.reshape(*points[: 2 + rank], rank, *counts).move(2 + rank, 0)
    taps: list[Taps] = []
    for axis, (w, extent) in enumerate(zip(windows, extents, strict=True)):
        shift = offsets[axis]
        usual = positions(shift, 2 + axis) * w.dilation + positions(shift, axis - rank) * w.stride
        at = (usual - w.low).cast(x.dtype) + shift
        taps.append(_LINEAR.taps(at).without_outside(extent).clamped(extent))
    grouped = x.reshape(batch, offset_group, channels // offset_group, *extents).move(2, -1)
    columns = _interpolate(grouped, [positions(offsets[0], axis) for axis in (0, 1)], taps)
    columns = columns if mask is None else columns * mask.reshape(*points, 1)
    depth = dims.product(weights.shape[1:])
    columns = columns.move(-1, 2).reshape(batch, group, depth, dims.product(counts))
    y = (weights.reshape(group, outputs // group, depth) @ columns).reshape(batch, outputs, *counts)
    return y if bias is None else y + bias.along(1, y.rank)


@operator("RoiAlign", wide=True)
def roi_align(
    x: Tensor,
    rois: Tensor,
    images: Tensor,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Tensor:
    """Each region is sampled as [bins, samples] on both axes, with as many as any region needs."""
    shifts = {"half_pixel": 0.5, "output_half_pixel": 0.0}
    shift = choose("coordinate_transformation_mode", coordinate_transformation_mode, **shifts)
    corners = rois * spatial_scale - shift

    def along(column: int, bins: int, extent: Dim) -> tuple[Taps, Tensor]:
        start, end = (corners[:, i, None, None] for i in (column, column + 2))
        size = ((end - start) if shift else (end - start).max(1)) / bins
        needed = scalar(x.b, sampling_ratio, x.dtype) if sampling_ratio else size.map("ceil")
        most = sampling_ratio or extent_of(needed.cast(I64).reduce("max", range(3)).max(1))
        sample = arange(x.b, most, x.dtype)
        at = start + arange(x.b, bins, x.dtype)[:, None] * size + (sample + 0.5) * size / needed
        is_used = (sample < needed).broadcast_to(at.shape)
        near, weights = _LINEAR.taps(at.clip(0, extent - 1)).clamped(extent)
        counts = (is_used & (at >= -1) & (at <= extent))[..., None]
        return Taps(near, counts.where(weights, 0)), is_used

    rows, is_row_used = along(1, output_height, x.shape[2])
    columns, is_column_used = along(0, output_width, x.shape[3])
    taps = [
        Taps(*(y[:, :, :, None, None] for y in rows)),
        Taps(*(y[:, None, None] for y in columns)),
    ]
    samples = _samples(x.move(1, -1), [images.along(0, 5)], taps)
    is_used = (is_row_used[..., None, None] & is_column_used[:, None, None])[..., None]
    count = is_used.cast(x.dtype).reduce("add", (2, 4))
    if choose("mode", mode, avg=True, max=False):
        return (samples.reduce("add", (2, 4, 5, 6)) / count.max(1)).move(-1, 1)
    greatest = is_used[..., None, None].where(samples, -math.inf).reduce("max", (2, 4, 5, 6))
    return (count > 0).where(greatest, 0).move(-1, 1)
