"""Normal noise, as generative models draw it: a hash of a key and of each element's position."""

import math
import struct

from cubelet.core.dims import Shape
from cubelet.core.dtypes import F32, F64, U64, DType
from cubelet.dialects import ssa
from cubelet.frontends.onnx.builder import ModelBuilder
from cubelet.frontends.onnx.reading import dtype_for
from cubelet.frontends.onnx.registry import Node, operator
from cubelet.frontends.onnx.tensor import Tensor, arange, scalar

_GOLDEN = 0x9E3779B97F4A7C15


def _mixed(x: Tensor) -> Tensor:
    """The output function of SplitMix64."""
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        x = x.map("xor", x.map("shr", shift)) * factor
    return x


def _key(b: ModelBuilder, seed: float | None) -> Tensor:
    if seed is not None:
        return _mixed(scalar(b, int.from_bytes(struct.pack("d", seed)), U64))
    now = b.insert(ssa.ClockOp.create(result_types=[ssa.tensor_type(scalar(b, 0).spec)]))
    # Two nodes may read the same time.
    return _mixed(_mixed(Tensor(b, now.results[0]).cast(U64)) + next(b.draws))


def _normal(
    b: ModelBuilder,
    shape: Shape,
    dtype: DType,
    *,
    mean: float,
    scale: float,
    seed: float | None = None,
) -> Tensor:
    """By the Box-Muller transform."""
    if not dtype.is_float:
        raise b.error(f"normal noise cannot have the type {dtype}")
    wide, count = F64 if dtype is F64 else F32, ssa.TensorSpec(dtype, shape).size
    bits = _mixed(arange(b, count, U64) * _GOLDEN + _key(b, seed))
    first, second = (
        (x.cast(wide) + 0.5) * 2.0**-32 for x in (bits.map("shr", 32), bits & 2**32 - 1)
    )
    noise = (first.map("log") * -2).map("sqrt") * (second * math.tau).map("cos")
    return (noise * scale + mean).cast(dtype).reshape(*shape)


@operator("RandomNormal")
def random_normal(*, shape: tuple[int, ...], dtype: int, node: Node, **given: float) -> Tensor:
    return _normal(node.b, shape, dtype_for(dtype), **given)


@operator("RandomNormalLike")
def random_normal_like(x: Tensor, *, dtype: int | None = None, **given: float) -> Tensor:
    return _normal(x.b, x.shape, x.dtype if dtype is None else dtype_for(dtype), **given)
