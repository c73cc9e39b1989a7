"""Reductions and running totals."""

from collections.abc import Callable
from functools import partial

from cubelet.core import dims
from cubelet.core.dtypes import BOOL, F64
from cubelet.dialects.ssa import composites, views
from cubelet.frontends.onnx.registry import Node, operator
from cubelet.frontends.onnx.tensor import Integers, Tensor, integers, positions

Axes = tuple[int, ...]
Reduction = Callable[[Tensor, Axes], Tensor]
"""It keeps the axes."""


def total(x: Tensor, axes: Axes) -> Tensor:
    return x.reduce("add", axes, keepdims=True)


def mean(x: Tensor, axes: Axes) -> Tensor:
    return x.via(composites.mean, axes=axes, keepdims=True)


def _greatest(x: Tensor, axes: Axes) -> Tensor:
    return x.reduce("or" if x.dtype is BOOL else "max", axes, keepdims=True)


def _real(x: Tensor) -> Tensor:
    return x if x.dtype.is_float else x.cast(F64)


def log_of_sum(terms: Tensor, axes: Axes) -> Tensor:
    """For terms that are not negative. The axes vanish.

    Powers that are shifted by their greatest have a 1 among them, beside which small ones would
    be lost, so the ones are counted apart.
    """
    is_one = terms.eq(1)
    ones, rest = (x.reduce("add", axes) for x in (is_one.cast(terms.dtype), is_one.where(0, terms)))
    return (ones > 0).where((ones - 1 + rest).map("log1p"), rest.map("log"))


def _log_sum_exp(x: Tensor, axes: Axes) -> Tensor:
    top = _greatest(x := _real(x), axes)
    top = top.map("is_finite").where(top, 0)
    return log_of_sum((x - top).map("exp"), axes).reshape(*top.shape) + top


_REDUCTIONS: dict[str, Reduction] = {
    "Sum": total,
    "Mean": mean,
    "Max": _greatest,
    "Min": lambda x, axes: x.reduce("and" if x.dtype is BOOL else "min", axes, keepdims=True),
    "Prod": lambda x, axes: x.reduce("mul", axes, keepdims=True),
    "SumSquare": lambda x, axes: total(x * x, axes),
    "L1": lambda x, axes: total(abs(x), axes),
    "L2": lambda x, axes: total((real := _real(x)) * real, axes).map("sqrt"),
    "LogSum": lambda x, axes: total(_real(x), axes).map("log"),
    "LogSumExp": _log_sum_exp,
}


def _reduce(
    reduction: Reduction,
    x: Tensor,
    axes: "Integers | None" = None,
    *,
    keepdims: int,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    chosen = tuple({x.axis(axis) for axis in (() if axes is None else integers(axes))})
    if not chosen and not noop_with_empty_axes:
        chosen = tuple(range(x.rank))
    result = reduction(x if reduction is total else x.widen(), chosen).cast(x.dtype)
    kept = (n for axis, n in enumerate(x.shape) if axis not in chosen)
    return result if keepdims else result.reshape(*kept)


for _name, _reduction in _REDUCTIONS.items():
    operator(f"Reduce{_name}")(partial(_reduce, _reduction))


def _position_of(
    name: str, x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0
) -> Tensor:
    find = composites.COMPOSITES[name]
    return x.via(find, axis=axis, keepdims=bool(keepdims), last=bool(select_last_index))


operator("ArgMax")(partial(_position_of, "argmax"))
operator("ArgMin")(partial(_position_of, "argmin"))


def _running(kind: str, x: Tensor, axis: Tensor, *, exclusive: int, reverse: int) -> Tensor:
    (chosen,) = x.axes(integers(axis, "the axis"))
    flipped = [chosen] * bool(reverse)
    totals = x.via(views.flip, flipped).apply("scan", kind=kind, axis=chosen)
    if exclusive:
        shift = tuple(int(other == chosen) for other in range(x.rank))
        totals = totals.via(views.pad, shift, (0,) * x.rank, int(kind == "mul"))
        totals = totals.run(chosen, 0, x.shape[chosen])
    return totals.via(views.flip, flipped)


operator("CumSum")(partial(_running, "add"))
operator("CumProd")(partial(_running, "mul"))


def _along_axis(
    function: Callable[[Tensor, int], Tensor], x: Tensor, *, axis: int, node: Node
) -> Tensor:
    """Before opset 13, these treat all axes from `axis` on as one."""
    axis = x.axis(axis)
    rows = x if node.opset >= 13 else x.reshape(*x.shape[:axis], dims.product(x.shape[axis:]))
    return function(rows.widen(), axis).cast(x.dtype).reshape(*x.shape)


def _log_softmax(x: Tensor, axis: int) -> Tensor:
    shifted = x - (top := _greatest(x, (axis,)))
    return shifted - log_of_sum(shifted.map("exp"), (axis,)).reshape(*top.shape)


def _hardmax(x: Tensor, axis: int) -> Tensor:
    return _position_of("argmax", x, axis=axis, keepdims=1).eq(positions(x, axis))


operator("Softmax")(partial(_along_axis, lambda x, axis: x.via(composites.softmax, axis=axis)))
operator("LogSoftmax")(partial(_along_axis, _log_softmax))
operator("Hardmax")(partial(_along_axis, _hardmax))
