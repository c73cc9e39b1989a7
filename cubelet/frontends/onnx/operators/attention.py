"""Attention. Its function body would copy the keys for each group, and add masks of zeros."""

import math
from functools import reduce

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, F64
from cubelet.dialects.ssa import composites, views
from cubelet.frontends.onnx.reading import dtype_for
from cubelet.frontends.onnx.registry import Node, operator
from cubelet.frontends.onnx.tensor import Tensor, arange, concat, scalar


def _by_heads(x: Tensor, heads: int | None) -> Tensor:
    """[batch, heads, length, size]"""
    if x.rank == 4:
        return x
    if not heads:
        raise x.b.error("inputs of rank 3 need the numbers of heads")
    batch, length, width = x.shape
    return x.reshape(batch, length, heads, width // heads).move(2, 1)


def _as_bias(mask: Tensor, like: Tensor) -> Tensor:
    if mask.dtype is BOOL:
        return mask.where(scalar(mask.b, 0, like.dtype), -math.inf)
    return mask.cast(like.dtype)


def _lengthened(bias: Tensor, keys: Dim) -> Tensor:
    """The keys that a mask does not reach are masked."""
    if bias.b.are_equal(bias.shape[-1], keys):
        return bias
    zeros = (0,) * bias.rank
    return bias.via(views.pad, zeros, (*zeros[1:], keys - bias.shape[-1]), -math.inf)


@operator("Attention")
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    lengths: Tensor | None = None,
    *,
    node: Node,
    is_causal: int,
    qk_matmul_output_mode: int,
    softcap: float,
    scale: float | None = None,
    softmax_precision: int | None = None,
    q_num_heads: int | None = None,
    kv_num_heads: int | None = None,
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> tuple[Tensor, ...]:
    b, q = node.b, _by_heads(query.widen(), q_num_heads)
    key, value = (_by_heads(x, kv_num_heads) for x in (key, value))
    batch, heads, queries, size = q.shape
    earlier: Tensor | Dim = 0
    if past_key is not None and past_value is not None:
        earlier = past_key.shape[2]
        key, value = concat([past_key, key], 2), concat([past_value, value], 2)
    elif past_key is not None or past_value is not None:
        raise b.error("it needs both past keys and past values, or neither")
    elif lengths is not None:
        earlier = lengths.along(0, 4) - queries
    _, groups, keys, _ = key.shape

    def grouped(x: Tensor) -> Tensor:
        """With two axes for heads, if some share their keys."""
        x = x.along(4 - x.rank, 4)
        if heads == groups:
            return x
        if x.shape[1] == 1:
            return x[:, :, None]
        x = x.broadcast_to((x.shape[0], heads, *x.shape[2:]))
        return x.reshape(x.shape[0], groups, heads // groups, *x.shape[2:])

    def shared(x: Tensor) -> Tensor:
        return x.cast(q.dtype) if heads == groups else x.cast(q.dtype)[:, :, None]

    def ungrouped(x: Tensor) -> Tensor:
        return x.reshape(batch, heads, *x.shape[-2:]).cast(query.dtype)

    column, diagonal = arange(b, keys), arange(b, queries)[:, None] + earlier
    reach = 0 if is_causal else right_window_size
    allowed = [column <= diagonal + reach] if reach >= 0 else []
    may_hide_all = mask is not None or lengths is not None or left_window_size >= 0
    allowed += [column >= diagonal - left_window_size] if left_window_size >= 0 else []
    allowed += [] if lengths is None else [column < lengths.along(0, 4)]
    biases = [_as_bias(reduce(Tensor.__and__, allowed), q)] if allowed else []
    if mask is not None:
        biases.append(
            _lengthened(_as_bias(mask, q), keys) if node.opset > 23 else _as_bias(mask, q)
        )
    bias = grouped(reduce(Tensor.__add__, biases)) if biases else None

    factor = 1 / scalar(b, size, q.dtype).map("sqrt") if scale is None else scale
    scores = grouped(q) @ shared(key).move(-1, -2) * factor
    capped = (scores / softcap).map("tanh") * softcap if softcap > 0 else scores
    biased = capped if bias is None else capped + bias
    is_precise = softmax_precision is not None and dtype_for(softmax_precision) is F64
    weights = (biased.cast(F64) if is_precise else biased).via(composites.softmax).cast(q.dtype)
    y = weights @ shared(value)
    if bias is not None and may_hide_all:
        sees_any = bias.ne(-math.inf).reduce("or", [-1], keepdims=True)
        y, weights = sees_any.where(y, 0), sees_any.where(weights, 0)
    y = ungrouped(y)
    if query.rank == 3:
        y = y.move(1, 2).reshape(batch, queries, dims.product(y.shape[1::2]))
    return y, key, value, ungrouped((scores, capped, biased, weights)[qk_matmul_output_mode])
