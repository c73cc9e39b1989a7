"""Normalizations. They are written out, so that they fuse as the exporters' own forms do."""

from cubelet.core.dtypes import F32, F64
from cubelet.dialects.ssa import convolutions
from cubelet.frontends.onnx.operators.reductions import Axes, mean, total
from cubelet.frontends.onnx.reading import dtype_for
from cubelet.frontends.onnx.registry import Node, operator
from cubelet.frontends.onnx.tensor import Tensor


def _moments(x: Tensor, axes: Axes) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, the distances from it, and the variance."""
    distances = x - (centre := mean(x, axes))
    return centre, distances, mean(distances * distances, axes)


def _inverse_deviation(variance: Tensor, epsilon: float) -> Tensor:
    return 1 / (variance + epsilon).map("sqrt")


def _stashed(x: Tensor, stash_type: int) -> Tensor:
    """x in the type that its statistics are computed in, which is at least as wide as asked."""
    return x.cast(F64 if F64 in (x.dtype, dtype_for(stash_type)) else F32)


def _from_axis(x: Tensor, axis: int) -> Axes:
    return tuple(range(x.axis(axis), x.rank))


def _per_channel(x: Tensor, *vectors: Tensor) -> list[Tensor]:
    return [each.cast(x.dtype).along(1, x.rank) for each in vectors]


@operator("LayerNormalization")
def layer_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: int,
) -> tuple[Tensor, ...]:
    centre, distances, variance = _moments(_stashed(x, stash_type), _from_axis(x, axis))
    inverse = _inverse_deviation(variance, epsilon)
    y = distances * inverse * scale.cast(inverse.dtype)
    y = y if bias is None else y + bias.cast(y.dtype)
    return y.cast(x.dtype), *(each.cast(dtype_for(stash_type)) for each in (centre, inverse))


@operator("RMSNormalization")
def rms_normalization(
    x: Tensor, scale: Tensor, *, axis: int, epsilon: float, stash_type: int
) -> Tensor:
    x = _stashed(x, stash_type)
    inverse = _inverse_deviation(mean(x * x, _from_axis(x, axis)), epsilon)
    return (x * inverse * scale.cast(x.dtype)).cast(scale.dtype)


@operator("BatchNormalization")
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    known_mean: Tensor,
    known_variance: Tensor,
    *,
    epsilon: float,
    momentum: float,
    training_mode: int = 0,
    spatial: int = 1,
) -> tuple[Tensor, ...]:
    wide = x.widen() if x.rank > 1 else x.widen()[:, None]
    scale, bias, centre, variance = _per_channel(wide, scale, bias, known_mean, known_variance)
    running: list[Tensor] = []
    if training_mode:
        old = centre, variance
        centre, _, variance = _moments(wide, (0, *range(2, wide.rank)))
        running = [
            (before * momentum + now * (1 - momentum)).flatten().cast(known_mean.dtype)
            for before, now in zip(old, (centre, variance), strict=True)
        ]
    y = (wide - centre) * (scale * _inverse_deviation(variance, epsilon)) + bias
    return y.cast(x.dtype).reshape(*x.shape), *running


@operator("InstanceNormalization", wide=True)
def instance_normalization(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    _, distances, variance = _moments(x, tuple(range(2, x.rank)))
    scale, bias = _per_channel(x, scale, bias)
    return distances * (_inverse_deviation(variance, epsilon) * scale) + bias


@operator("GroupNormalization")
def group_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float,
    stash_type: int = 1,
    node: Node,
) -> Tensor:
    batch, channels, *extents = x.shape
    grouped = _stashed(x, stash_type).reshape(batch, num_groups, channels // num_groups, *extents)
    _, distances, variance = _moments(grouped, _from_axis(grouped, 2))
    if node.opset >= 21:  # Before, they had an element for each group.
        scale, bias = (each.reshape(*grouped.shape[1:3]) for each in (scale, bias))
    scale, bias = _per_channel(grouped, scale, bias)
    y = distances * (_inverse_deviation(variance, epsilon) * scale) + bias
    return y.cast(x.dtype).reshape(*x.shape)


@operator("MeanVarianceNormalization", wide=True)
def mean_variance_normalization(x: Tensor, *, axes: Axes, epsilon: float = 1e-9) -> Tensor:
    _, distances, variance = _moments(x, axes or tuple(range(x.rank)))
    return distances / (variance.map("sqrt") + epsilon)


@operator("LpNormalization", wide=True)
def lp_normalization(x: Tensor, *, axis: int, p: int) -> Tensor:
    if p not in (1, 2):
        raise x.b.error(f"its attribute 'p' must be 1 or 2, not {p}")
    norm = total(abs(x), (axis,)) if p == 1 else total(x * x, (axis,)).map("sqrt")
    return norm.eq(0).where(0, x / norm)


@operator("LRN", wide=True)
def local_response(x: Tensor, *, size: int, alpha: float, beta: float, bias: float) -> Tensor:
    def on_channels(value: int, elsewhere: int) -> tuple[int, ...]:
        return elsewhere, value, *[elsewhere] * (x.rank - 2)

    sums = (x * x).via(
        convolutions.reduce_window,
        kind="add",
        sizes=on_channels(size, 1),
        low=on_channels((size - 1) // 2, 0),
        high=on_channels(size // 2, 0),
    )
    return x / (sums * (alpha / size) + bias).map("pow", beta)
