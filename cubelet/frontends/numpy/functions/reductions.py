"""Reductions and running totals, and the methods of ufuncs that they rest on."""

from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from cubelet.core import dims
from cubelet.core.dtypes import BOOL, F32, U8, DType
from cubelet.dialects.ssa import references, views
from cubelet.dialects.ssa.primitives import Combiner
from cubelet.frontends.numpy import subscripts, ufuncs
from cubelet.frontends.numpy.conversions import as_array, axes_of, axis_of, dtype_for, tensor_of
from cubelet.frontends.numpy.dispatch import SCIPY_FUNCTIONS, UFUNC_METHODS, implements
from cubelet.frontends.numpy.functions.elementwise import where as choose
from cubelet.frontends.numpy.locations import unsupported
from cubelet.frontends.numpy.values import Array, new_array, new_result


def _combiner(ufunc: np.ufunc, method: str, dtype: DType) -> str:
    kind = ufuncs.row_for(ufunc.__name__, dtype)
    if kind is None or kind not in get_args(Combiner):
        raise unsupported(f"np.{ufunc.__name__}.{method}")
    return kind


def _accumulator(ufunc: np.ufunc, a: Array, dtype: Any, out: Any) -> DType:
    given = out.dtype if dtype is None and out is not None else dtype
    return dtype_for(ufunc.reduce(np.zeros(1, a.dtype), dtype=given).dtype)


def _finish(result: Array, out: Any) -> Array:
    return (
        result
        if out is None
        else ufuncs.store(out[0] if isinstance(out, tuple) else out, result.read())
    )


def reduced_axes(a: Array, axis: Any) -> tuple[int, ...]:
    """NumPy lets axis 0 or -1 of a scalar stand for none."""
    return () if not a.ndim and type(axis) is int and axis in (0, -1) else axes_of(axis, a.ndim)


def reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    a = as_array(array)
    b, axes = a.trace, reduced_axes(a, axis)
    if ufunc is np.logaddexp and dtype is initial is None and where is True:
        return _finish(SCIPY_FUNCTIONS["logsumexp"](a, axes, keepdims=keepdims), out)
    ours = _accumulator(ufunc, a, dtype, out[0] if isinstance(out, tuple) else out)
    kind, tensor = _combiner(ufunc, "reduce", ours), tensor_of(a, ours)
    if ufunc.identity is None and initial is None:
        if where is not True:
            raise ValueError(f"'{ufunc.__name__}' has no identity, so `where` needs `initial`")
        message = f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
        for each in axes:
            b.require(1, a.extents[each], ValueError, message)
    if where is not True:
        mask = b.broadcast_to(tensor_of(where, BOOL), a.extents)
        tensor = b.compute(
            "where", mask, tensor, b.constant(references.identity_of(kind, ours), ours)
        )
    total = b.reduce(kind, tensor, axes, bool(keepdims))
    if initial is not None:
        total = b.compute(kind, tensor_of(initial, ours), total)
    return _finish(new_result(b, total), out)


def accumulate(ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None) -> Array:
    a = as_array(array)
    b, ours = a.trace, _accumulator(ufunc, a, dtype, None)
    kind = _combiner(ufunc, "accumulate", ours)
    return new_array(b, b.apply("scan", tensor_of(a, ours), kind=kind, axis=axis_of(axis, a.ndim)))


def outer(ufunc: np.ufunc, A: Any, B: Any, dtype: Any = None) -> Array:
    second = as_array(B)
    return ufunc(as_array(A)[(..., *[None] * second.ndim)], second, dtype=dtype)


def at(ufunc: np.ufunc, a: Array, indices: Any, b: Any = None) -> None:
    selection = subscripts.select(a, indices)
    if not selection.arrays:
        a[indices] = ufunc(a[indices], b)
        return
    if ufunc is np.subtract:
        ufunc, b = np.add, -as_array(b, ufunc(a[...], as_array(b).sum()).dtype)
    if ufunc.nin != 2 or not np.can_cast(
        np.result_type(a, b if np.isscalar(b) else as_array(b)), a.dtype, "same_kind"
    ):
        raise unsupported(f"np.{ufunc.__name__}.at with these operands")
    subscripts.scatter_into(selection, b, _combiner(ufunc, "at", a.place.dtype))


UFUNC_METHODS.update(reduce=reduce, accumulate=accumulate, outer=outer, at=at)


def without_nan(a: Any, fill: Any) -> Array:
    a = as_array(a)
    return choose(np.isnan(a), a.dtype.type(fill), a) if a.place.dtype.is_float else a


def _define_total(name: str, ufunc: np.ufunc) -> None:
    def total(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Array:
        return reduce(ufunc, a, axis, dtype, out, keepdims, initial, where)

    def running(a: Any, axis: Any = None, dtype: Any = None) -> Array:
        a = as_array(a)
        return accumulate(ufunc, a.flatten() if axis is None or not a.ndim else a, axis or 0, dtype)

    def ignoring_nan(function: Callable[..., Array]) -> Callable[..., Array]:
        return lambda a, *rest, **options: function(
            without_nan(a, ufunc.identity), *rest, **options
        )

    implements(name, method=True)(total)
    implements(f"cum{name}", method=True)(running)
    implements(f"cumulative_{name}")(lambda x, *, axis=None, dtype=None: running(x, axis, dtype))
    implements(f"nan{name}")(ignoring_nan(total))
    implements(f"nancum{name}")(ignoring_nan(running))


_define_total("sum", np.add)
_define_total("prod", np.multiply)


def _selector(ufunc: np.ufunc) -> Callable[..., Array]:
    def select(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Array:
        return _finish(reduce(ufunc, a, axis, None, None, keepdims, initial, where), out)

    return select


amax = implements("max", "amax", method=True)(_selector(np.maximum))
amin = implements("min", "amin", method=True)(_selector(np.minimum))
implements("nanmax")(_selector(np.fmax))
implements("nanmin")(_selector(np.fmin))
implements("any", method=True)(_selector(np.logical_or))
implements("all", method=True)(_selector(np.logical_and))


@implements("ptp")
def ptp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
    return amax(a, axis, None, keepdims) - amin(a, axis, None, keepdims)


@implements("count_nonzero")
def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
    return reduce(np.add, as_array(a, bool), axis, np.intp, keepdims=keepdims)


def _define_arg_reduction(kind: str) -> None:
    def find(a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
        a = as_array(a)
        b, rank, tensor = a.trace, a.ndim, tensor_of(a, U8 if a.place.dtype is BOOL else None)
        whole = axis is None or not rank
        tensor = b.reshape(tensor, (dims.product(a.extents),)) if whole else tensor
        along = 0 if whole else axis_of(axis, rank)
        b.require(
            1, b.shape(tensor)[along], ValueError, f"attempt to get arg{kind} of an empty sequence"
        )
        found = b.apply("arg_reduce", tensor, kind=kind, axis=along)
        kept = [] if not keepdims else range(rank) if whole else [along]
        return new_result(b, views.expand_dims(b, found, kept))

    def find_number(a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
        if (a := as_array(a)).place.dtype.is_float:
            has_numbers = ~np.isnan(a).all(axis).any()
            a.trace.ensure(has_numbers.read(), ValueError, "All-NaN slice encountered")
        return find(without_nan(a, np.inf if kind == "min" else -np.inf), axis, keepdims=keepdims)

    implements(f"arg{kind}", method=True)(find)
    implements(f"nanarg{kind}")(find_number)


_define_arg_reduction("min")
_define_arg_reduction("max")


def widened(a: Array) -> Array:
    """Floats narrower than f32 as f32, in which sums of many steps are formed."""
    dtype = a.place.dtype
    return a.astype(F32.numpy) if dtype.is_float and dtype.size < 4 else a
