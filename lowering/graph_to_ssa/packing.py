"""Integers of fewer than eight bits: bytes in memory, and one to a byte while they are computed."""

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Shape
from cubelet.core.dtypes import I32, U8, U32, DType
from cubelet.dialects import ssa
from cubelet.dialects.graph import Element
from cubelet.dialects.ssa import views


def wrap(b: ssa.Builder, x: SSAValue, element: Element) -> SSAValue:
    """The values of a packed type that have the same low bits."""
    if not element.is_packed:
        return x
    if element.kind == "uint":
        return b.compute("and", x, element.limits[1])
    return b.compute("shr", b.compute("shl", x, 8 - element.bits), 8 - element.bits)


def _shifts(b: ssa.Builder, element: Element, shape: Shape, dtype: DType) -> SSAValue:
    """The lowest bit of each field. At its full shape, fusion computes it and never stores it."""
    return b.compute("mul", b.cast(b.iota(shape, len(shape) - 1), dtype), element.bits)


def pack(b: ssa.Builder, x: SSAValue, element: Element) -> SSAValue:
    """What memory holds for a tensor."""
    if not element.is_packed:
        return x
    size, per_byte = b.spec(x).size, 8 // element.bits
    count = dims.ceil_div(size, per_byte)
    flat = views.pad(b, b.reshape(b.cast(x, U8), (size,)), (0,), (count * per_byte - size,))
    fields = b.compute("and", b.reshape(flat, (count, per_byte)), (1 << element.bits) - 1)
    return b.reduce("or", b.compute("shl", fields, _shifts(b, element, (count, per_byte), U8)), [1])


def unpack(b: ssa.Builder, data: SSAValue, element: Element, shape: Shape) -> SSAValue:
    """The tensors of this shape whose bytes are the last axis of `data`."""
    *leading, count = b.shape(data)
    # In words, for vectors of bytes cannot be shifted, and a product would widen them anyway.
    word, space = I32 if element.kind == "int" else U32, (*leading, count, 8 // element.bits)
    words = b.cast(b.broadcast_to(b.reshape(data, (*leading, count, 1)), space), word)
    rises = b.compute("sub", 32 - element.bits, _shifts(b, element, space, word))
    fields = b.compute("shr", b.compute("shl", words, rises), 32 - element.bits)
    flat = b.reshape(b.cast(fields, element.dtype), (*leading, count * space[-1]))
    used = views.take_runs(b, flat, {len(leading): (0, dims.product(shape), 1)})
    return b.reshape(used, (*leading, *shape))
