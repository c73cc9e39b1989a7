"""Products of matrices."""

from cubelet.core.dtypes import F64
from cubelet.frontends.onnx.registry import operator
from cubelet.frontends.onnx.tensor import Tensor


@operator("MatMul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@operator("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
) -> Tensor:
    def scaled(x: Tensor, factor: float) -> Tensor:
        return x if factor == 1 else x * factor

    y = a.permute(*((1, 0) if transA else (0, 1))) @ b.permute(*((1, 0) if transB else (0, 1)))
    has_fractions = not a.dtype.is_float and (alpha % 1 or beta % 1)
    y = scaled(y.cast(F64) if has_fractions else y.widen(), alpha)
    if c is not None and beta != 0:
        y += scaled(c.cast(y.dtype), beta).broadcast_to(y.shape)
    return y.cast(a.dtype)
