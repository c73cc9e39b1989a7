"""Operators on quantized tensors."""

from typing import Any

import ml_dtypes
import numpy as np
from onnx import TensorProto

from cubelet.core import dims
from cubelet.core.dtypes import F16, F32, I8, I32, U8, U16
from cubelet.frontends.onnx import narrow
from cubelet.frontends.onnx.operators.windows import conv
from cubelet.frontends.onnx.reading import dtype_for
from cubelet.frontends.onnx.registry import choose, operator
from cubelet.frontends.onnx.tensor import Tensor, arange, concat, constant, scalar


def _spread(parameter: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or a zero point, for a whole tensor, an axis or its blocks, to broadcast with x."""
    if parameter.spec.size == 1 or not x.rank:
        return parameter.reshape()
    axis = x.axis(axis) if x.rank > 1 else 0
    if not block_size:
        return parameter.flatten().along(axis, x.rank)
    x.b.unify(parameter.shape[axis], dims.ceil_div(x.shape[axis], block_size))
    return parameter.repeat(axis, block_size).run(axis, 0, x.shape[axis])


def _quantized(steps: Tensor, zero: Tensor | None, code: int, saturate: int = 1) -> Tensor:
    is_float = narrow.carrier_for(code).is_float
    steps = steps.widen() if is_float else steps.widen().map("round_even")
    steps = steps if zero is None else steps + zero.cast(steps.dtype)
    if is_float:
        return narrow.convert(steps, code, saturate)
    return narrow.typed(steps.clip(*narrow.limits_of(code)), code)


@operator("QuantizeLinear")
def quantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    saturate: int = 1,
    output_dtype: int = 0,
    precision: int = 0,
) -> Tensor:
    code = narrow.code_of(zero) if zero else output_dtype or TensorProto.UINT8
    dtype = dtype_for(precision) if precision else scale.dtype if scale.dtype.is_float else F32
    steps = x.cast(dtype) / _spread(scale.cast(dtype), x, axis, block_size)
    return _quantized(steps, zero and _spread(zero, x, axis, block_size), code, saturate)


@operator("DequantizeLinear")
def dequantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    steps = x.cast(F32)
    if zero is not None and not _is_zero(zero):
        steps -= _spread(zero.cast(F32), x, axis, block_size)
    y = steps * _spread(scale.cast(F32), x, axis, block_size)
    return y.cast(dtype_for(output_dtype) if output_dtype else scale.dtype)


def _centred(x: Tensor, zero: Tensor | None, axis: int) -> Tensor:
    steps = x.cast(F32 if x.dtype.is_float else I32)
    return steps if zero is None else steps - _for_matrices(zero.cast(steps.dtype), x, axis)


def _for_matrices(parameter: Tensor, x: Tensor, axis: int) -> Tensor:
    return parameter if parameter.rank > 1 else _spread(parameter, x, axis)


@operator("MatMulInteger")
def matmul_integer(
    a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    """Zero points are taken off the sums, so that the factors stay bytes for AMX and VNNI."""
    if a.dtype.is_float or b.dtype.is_float or min(a.rank, b.rank) < 2:
        return _centred(a, a_zero, -2) @ _centred(b, b_zero, -1)
    sums = a.cast(I32) @ b.cast(I32)
    if b_zero is not None and not _is_zero(b_zero):
        sums -= _totals(a, -1) * _for_matrices(b_zero.cast(I32), b, -1)
        if a_zero is not None:
            sums += (
                _for_matrices(a_zero.cast(I32), a, -2)
                * _for_matrices(b_zero.cast(I32), b, -1)
                * scalar(a.b, a.shape[-1], I32)
            )
    if a_zero is not None and not _is_zero(a_zero):
        sums -= _for_matrices(a_zero.cast(I32), a, -2) * _totals(b, -2)
    return sums


def _is_zero(x: Tensor) -> bool:
    return x.constant is not None and not x.constant.any()


def _totals(x: Tensor, axis: int) -> Tensor:
    if x.constant is not None:
        return constant(x.b, x.constant.sum(axis, np.int32, keepdims=True))
    return x.cast(I32).reduce("add", [axis], keepdims=True)


@operator("ConvInteger")
def conv_integer(
    x: Tensor, w: Tensor, x_zero: Tensor | None = None, w_zero: Tensor | None = None, **given: Any
) -> Tensor:
    return conv(_centred(x, x_zero, 1), _centred(w, w_zero, 0), **given)


@operator("QLinearMatMul")
def linear_matmul(*inputs: Tensor) -> Tensor:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = inputs
    sums = matmul_integer(a, b, a_zero, b_zero).cast(F32)
    factor = _for_matrices(a_scale.widen(), a, -2) * _for_matrices(b_scale.widen(), b, -1)
    steps = sums * (factor / _for_matrices(scale.widen(), sums, -2))
    return _quantized(steps, _for_matrices(zero, sums, -2), narrow.code_of(zero))


@operator("QLinearConv")
def linear_conv(*inputs: Tensor, **given: Any) -> Tensor:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, *bias = inputs
    sums = conv(_centred(x, x_zero, 1), _centred(w, w_zero, 0), *bias, **given)
    steps = sums.cast(F32) * _spread(x_scale * w_scale / scale, sums, 1)
    return _quantized(steps, zero.reshape(), narrow.code_of(zero))


# GGUF's blocks of 32 elements

_NONLINEAR = np.array(
    [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113], np.float32
)
_FLOAT4 = np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).astype(np.float32)


def _half(blocks: Tensor, start: int) -> Tensor:
    low, high = (blocks[:, i : i + 1].cast(U16) for i in (start, start + 1))
    return (low | high.map("shl", 8)).apply("bitcast", to=F16).cast(F32)


def _codes(blocks: Tensor, has_fifth_bits: bool = False) -> Tensor:
    """A block ends with the low bits, 4 for each element, and has any fifth bits before those."""
    codes = concat([blocks[:, -16:] & 15, blocks[:, -16:].map("shr", 4)], 1)
    if not has_fifth_bits:
        return codes
    fifth = blocks[:, -20:-16].repeat(1, 8).map("shr", arange(blocks.b, 32, U8) & 7) & 1
    return codes | fifth.map("shl", 4)


_BLOCKS = {
    "gguf:q4_0": (18, lambda x: _half(x, 0) * (_codes(x).cast(F32) - 8)),
    "gguf:q4_1": (20, lambda x: _half(x, 0) * _codes(x).cast(F32) + _half(x, 2)),
    "gguf:q5_0": (22, lambda x: _half(x, 0) * (_codes(x, True).cast(F32) - 16)),
    "gguf:q5_1": (24, lambda x: _half(x, 0) * _codes(x, True).cast(F32) + _half(x, 2)),
    "gguf:q8_0": (34, lambda x: _half(x, 0) * x[:, 2:].cast(I8).cast(F32)),
    "gguf:q8_1": (36, lambda x: _half(x, 0) * x[:, 4:].cast(I8).cast(F32)),
    "gguf:iq4_nl": (18, lambda x: _half(x, 0) * _codes(x).look_up(_NONLINEAR)),
    "gguf:mxfp4": (
        17,
        lambda x: _codes(x).look_up(_FLOAT4).map("ldexp", x[:, :1].cast(F32) - 127),
    ),
}
"""The bytes of a block, and how to decode them."""


@operator("DequantizePacked")
def dequantize_packed(
    x: Tensor, *, format: str, shape: tuple[int, ...], output_dtype: int
) -> Tensor:
    size, decode = choose("format", format, **_BLOCKS)
    if shape[-1] % 32:
        raise x.b.error(f"the last extent of {list(shape)} must be a multiple of 32")
    blocks = x.reshape(dims.product(shape) // 32, size)
    return decode(blocks).reshape(*shape).cast(dtype_for(output_dtype))
