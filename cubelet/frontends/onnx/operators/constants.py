"""Tensors that are made from attributes and extents."""

import numpy as np

from cubelet.core import dims
from cubelet.core.dtypes import F32, F64, I64
from cubelet.frontends.onnx.reading import dtype_for
from cubelet.frontends.onnx.registry import Node, operator
from cubelet.frontends.onnx.tensor import Tensor, arange, constant, extent_of, full, positions


@operator("Constant")
def constant_(*, node: Node, **given: object) -> Tensor:
    ((name, value),) = given.items()
    if isinstance(value, Tensor):
        return value
    if "string" in name:
        raise node.b.error("tensors of the type string are not supported")
    return constant(node.b, np.array(value, "f4" if "float" in name else "i8"))


@operator("ConstantOfShape")
def constant_of_shape(shape: Tensor, *, value: Tensor | None = None) -> Tensor:
    if value is None:
        return full(shape.b, shape.extents(), 0, F32)
    return value.reshape().broadcast_to(shape.extents())


@operator("Range")
def range_(start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    dtype = start.dtype
    start, limit, delta = (x.reshape().widen() for x in (start, limit, delta))
    delta.ne(0).check("the step of a range cannot be 0")
    if dtype.is_float:
        count = ((limit.cast(F64) - start.cast(F64)) / delta.cast(F64)).map("ceil").cast(I64).max(0)
    else:
        (distance,), (step,) = (limit.cast(I64) - start.cast(I64)).entries(), delta.entries()
        if isinstance(distance, Tensor) or not isinstance(step, int) or not step:
            count = (limit.cast(I64) - start.cast(I64)).map("ceil_div", delta.cast(I64)).max(0)
        else:
            count = dims.ceil_div(distance if step > 0 else -distance, abs(step))
            count = count if start.b.assume(count) else dims.maximum(count, 0)
    return (arange(start.b, extent_of(count), start.dtype) * delta + start).cast(dtype)


@operator("EyeLike")
def eye_like(x: Tensor, *, k: int, dtype: int | None = None) -> Tensor:
    rows, columns = x.shape
    on_diagonal = (positions(x, 0) + k).eq(positions(x, 1)).broadcast_to((rows, columns))
    return on_diagonal.cast(x.dtype if dtype is None else dtype_for(dtype))
