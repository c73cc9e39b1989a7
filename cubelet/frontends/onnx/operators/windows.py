"""Convolution and pooling."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, I64
from cubelet.core.errors import CompileError
from cubelet.dialects import ssa
from cubelet.dialects.ssa import convolutions, indexing, views
from cubelet.dialects.ssa.primitives import window_count
from cubelet.dialects.ssa.references import identity_of
from cubelet.dialects.ssa.types import identity
from cubelet.frontends.onnx.operators.reductions import mean, total
from cubelet.frontends.onnx.registry import Node, choose, operator
from cubelet.frontends.onnx.tensor import Operand, Tensor, arange, full, positions

Ints = tuple[int, ...]


class Window(NamedTuple):
    """How a window slides along one axis."""

    size: Dim
    stride: int
    dilation: int
    low: Dim
    high: Dim

    @property
    def reach(self) -> Dim:
        return (self.size - 1) * self.dilation + 1

    def count(self, extent: Dim) -> Dim:  # pyright: ignore[reportIncompatibleMethodOverride]
        return window_count(self.low + extent + self.high, self.size, self.stride, self.dilation)

    def padded_by(self, amount: Dim, more_after: bool) -> Self:
        low = amount // 2 if more_after else amount - amount // 2
        return self._replace(low=low, high=amount - low)


def windows_of(
    sizes: Sequence[Dim], strides: Ints = (), dilations: Ints = (), pads: Ints = ()
) -> list[Window]:
    rank = len(sizes)
    pads = pads or (0,) * 2 * rank
    columns = strides or (1,) * rank, dilations or (1,) * rank, pads[:rank], pads[rank:]
    if any(len(column) != rank for column in columns) or min(pads, default=0) < 0:
        raise CompileError(f"its strides, dilations and pads do not suit {rank} spatial axes")
    if any(dims.at_most(n, 0) for n in (*sizes, *strides, *dilations)):
        raise CompileError("the sizes, strides and dilations of a window must be positive")
    return list(map(Window, sizes, *columns))


def _is_same(auto_pad: str) -> bool:
    return choose("auto_pad", auto_pad, NOTSET=False, VALID=False, SAME_UPPER=True, SAME_LOWER=True)


def _windows_over(x: Tensor, sizes: Sequence[Dim], auto_pad: str, **given: Ints) -> list[Window]:
    if len(sizes) != x.rank - 2:
        raise x.b.error(f"a window of {list(sizes)} does not suit {x.spec}")
    windows = windows_of(sizes, **given)
    for axis, (w, extent) in enumerate(zip(windows, x.shape[2:], strict=True)):
        if _is_same(auto_pad):
            needed = (dims.ceil_div(extent, w.stride) - 1) * w.stride + w.reach - extent
            windows[axis] = w.padded_by(dims.maximum(needed, 0), auto_pad == "SAME_UPPER")
    return windows


def _parameters(windows: Sequence[Window]) -> dict[str, Any]:
    _, *columns = zip(*windows, strict=True)
    return dict(zip(("strides", "dilations", "low", "high"), columns, strict=True))


def _with_bias(y: Tensor, bias: Tensor | None) -> Tensor:
    return y if bias is None else y + bias.along(1, y.rank)


def _fitted(x: Tensor, axis: int, extent: Dim) -> Tensor:
    """x, with an extent that it must have in the place of an open one."""
    x.b.unify(x.shape[axis], extent)
    return x.run(axis, 0, extent)


def _in_groups(x: Tensor, weights: Tensor, group: int) -> Tensor:
    if x.rank != weights.rank or x.rank < 3 or group < 1:
        raise x.b.error(f"cannot convolve {x.spec} with {weights.spec} in {group} groups")
    return _fitted(weights, 0, weights.shape[0] // group * group)


@operator("Conv")
def conv(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str,
    group: int,
    kernel_shape: Ints = (),
    **given: Ints,
) -> Tensor:
    weights = _in_groups(x, weights, group)
    x = _fitted(x, 1, weights.shape[1] * group)
    windows = _windows_over(x, weights.shape[2:], auto_pad, **given)
    y = x.via(convolutions.convolve, weights, groups=group, **_parameters(windows))
    return _with_bias(y, bias)


@operator("ConvTranspose")
def conv_transpose(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str,
    group: int,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    **given: Ints,
) -> Tensor:
    weights = _in_groups(x, weights, group)
    x = _fitted(x, 1, weights.shape[0])
    windows = windows_of(weights.shape[2:], **given)
    extra = list[Dim](output_padding or [0] * len(windows))
    for axis, (w, extent) in enumerate(zip(windows, x.shape[2:], strict=True)):
        if output_shape or _is_same(auto_pad):
            wanted = output_shape[axis - len(windows)] if output_shape else extent * w.stride
            surplus = (extent - 1) * w.stride + w.reach + extra[axis] - wanted
            windows[axis] = w.padded_by(dims.maximum(surplus, 0), auto_pad == "SAME_UPPER")
            extra[axis] += dims.maximum(-surplus, 0)
    parameters = _parameters(windows) | {"output_padding": tuple(extra), "groups": group}
    return _with_bias(x.via(convolutions.conv_transpose, weights, **parameters), bias)


# Pooling


class _Pool:
    """The windows of a pooling node. With `ceil_mode`, the last may overhang the padding."""

    def __init__(
        self, x: Tensor, *, kernel_shape: Ints, auto_pad: str, ceil_mode: int = 0, **given: Ints
    ) -> None:
        self.windows = _windows_over(x, kernel_shape, auto_pad, **given)
        self.axes = tuple(range(x.rank, x.rank + len(self.windows)))
        self.counts: list[Dim] = []
        self.overhangs: list[Dim] = []
        for w, extent in zip(self.windows, x.shape[2:], strict=True):
            count, overhang = w.count(extent), 0
            if ceil_mode and auto_pad == "NOTSET":
                starts_inside = dims.ceil_div(w.low + extent, w.stride)
                count = dims.minimum(w.count(extent + w.stride - 1), starts_inside)
                overhang = (count - 1) * w.stride + w.reach - (w.low + extent + w.high)
            self.counts.append(count)
            self.overhangs.append(dims.maximum(overhang, 0))

    def slide(self, x: Tensor, fill: Operand, is_padded: bool = False) -> Tensor:
        """[batch, channels, *counts, *sizes]"""
        low = 0, 0, *(0 if is_padded else w.low for w in self.windows)
        pairs = zip(self.windows, self.overhangs, strict=True)
        high = 0, 0, *(overhang + (0 if is_padded else w.high) for w, overhang in pairs)
        shape = *x.shape[:2], *self.counts, *(w.size for w in self.windows)
        at = list(identity(len(shape))[:2])
        for axis, w in enumerate(self.windows):
            steps = {2 + axis: w.stride, self.axes[axis]: w.dilation}
            at.append(ssa.Index(0, tuple(steps.get(other, 0) for other in range(len(shape)))))
        return x.via(views.pad, low, high, fill).via(ssa.Builder.view, at, shape)


@operator("MaxPool")
def max_pool(
    x: Tensor, *, node: Node, storage_order: int = 0, **given: Any
) -> Tensor | tuple[Tensor, Tensor]:
    pool = _Pool(x, **given)
    windows = pool.slide(x, identity_of("max", x.dtype))
    greatest = windows.reduce("max", pool.axes)
    if node.outputs == 1:
        return greatest
    nowhere = I64.limits[1]
    places = pool.slide(arange(x.b, x.spec.size).reshape(*x.shape), nowhere)
    is_found = windows.eq(greatest.along(0, windows.rank)) | windows.ne(windows)
    found = is_found.where(places, nowhere).reduce("min", pool.axes)
    if storage_order:
        flat_shape = x.shape[0] * x.shape[1], *x.shape[2:]
        found, *spatial = (Tensor(x.b, i) for i in indexing.unravel(x.b, found.value, flat_shape))
        for position, extent in zip(spatial[::-1], x.shape[:1:-1], strict=True):
            found = found * extent + position
    return greatest, found


@operator("AveragePool", wide=True)
def average_pool(x: Tensor, *, count_include_pad: int, **given: Any) -> Tensor:
    pool, includes = _Pool(x, **given), bool(count_include_pad)
    sums = pool.slide(x, 0).reduce("add", pool.axes)
    padding = [w.low + w.high for w in pool.windows]
    # ONNX counts an overhang as padding, but PyTorch, which has no dilations here, does not.
    counts_all = includes and any(w.dilation > 1 for w in pool.windows)
    if counts_all or all(n == 0 for n in pool.overhangs + ([] if includes else padding)):
        return sums / dims.product(w.size for w in pool.windows)
    counted = (n + added * includes for n, added in zip(x.shape[2:], padding, strict=True))
    ones = full(x.b, (1, 1, *counted), 1, x.dtype)
    return sums / pool.slide(ones, 0, includes).reduce("add", pool.axes)


def _lp_norm(x: Tensor, p: int, add_up: Any) -> Tensor:
    if p == 1:
        return add_up(abs(x))
    if p == 2:
        return add_up(x * x).map("sqrt")
    return add_up(abs(x).map("pow", p)).map("pow", 1 / p)


@operator("LpPool", wide=True)
def lp_pool(x: Tensor, *, p: int, **given: Any) -> Tensor:
    pool = _Pool(x, **given)
    return _lp_norm(x, p, lambda powers: pool.slide(powers, 0).reduce("add", pool.axes))


def _spatial(x: Tensor) -> Ints:
    return tuple(range(2, x.rank))


operator("GlobalAveragePool")(lambda x: mean(x, _spatial(x)))
operator("GlobalMaxPool")(lambda x: x.reduce("max", _spatial(x), keepdims=True))


@operator("GlobalLpPool", wide=True)
def global_lp_pool(x: Tensor, *, p: int) -> Tensor:
    return _lp_norm(x, p, partial(total, axes=_spatial(x)))


# Putting windows back


@operator("MaxUnpool")
def max_unpool(
    x: Tensor,
    places: Tensor,
    output_shape: Tensor | None = None,
    *,
    kernel_shape: Ints,
    **given: Ints,
) -> Tensor:
    pairs = zip(windows_of(kernel_shape, **given), x.shape[2:], strict=True)
    usual = *x.shape[:2], *((n - 1) * w.stride + w.reach - w.low - w.high for w, n in pairs)
    shape = usual if output_shape is None else output_shape.extents()
    zeros = full(x.b, (dims.product(shape),), 0, x.dtype)
    return zeros.scatter([places], x, "set").reshape(*shape)


@operator("Col2Im")
def columns_to_image(x: Tensor, image_shape: Tensor, block_shape: Tensor, **given: Ints) -> Tensor:
    sizes, extents = block_shape.extents(), image_shape.extents()
    pairs = list(zip(windows_of(sizes, **given), extents, strict=True))
    rank, planes = len(pairs), (x.shape[0], x.shape[1] // dims.product(sizes))
    blocks = x.reshape(*planes, *sizes, *(w.count(n) for w, n in pairs))
    indices = [positions(blocks, 0), positions(blocks, 1)] + [
        positions(blocks, 2 + axis) * w.dilation + positions(blocks, axis - rank) * w.stride
        for axis, (w, _) in enumerate(pairs)
    ]
    zeros = full(x.b, (*planes, *(w.low + n + w.high for w, n in pairs)), 0, x.dtype)
    padded = zeros.scatter(indices, blocks, "or" if x.dtype is BOOL else "add")
    return padded.via(
        views.take_runs, {axis: (w.low, n, 1) for axis, (w, n) in enumerate(pairs, 2)}
    )
