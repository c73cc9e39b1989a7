"""The 47 operations of graphs, written with those of `ssa`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from cubelet.core import dims, references
from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import BOOL, F32, F64, I8, I64, U8, U64, DType
from cubelet.dialects import ssa
from cubelet.dialects.graph import Element
from cubelet.dialects.graph.signatures import BOUNDS, RUN_TIME_ATTRIBUTES, SIGNATURES
from cubelet.dialects.ssa import views
from cubelet.dialects.ssa.composites import COMPOSITES
from cubelet.dialects.ssa.types import along, identity
from cubelet.lowering.graph_to_ssa.packing import wrap

Rule = Callable[..., SSAValue]
"""Gets a builder, the operands' type, the operands, and the attributes by keyword."""

_RULES: dict[str, Rule] = {}
_ON_BOOLS = {"add": "or", "mul": "and"}
_ON_FLOATS = {"min": "fmin", "max": "fmax", "round": "round_away", "nearest": "round_away"}


def literal(b: ssa.Builder, number: float, dtype: DType) -> SSAValue:
    if not dtype.is_float:
        return b.constant(int(number), dtype)
    with np.errstate(over="ignore"):
        return b.constant(references.cast(np.array(float(number)), dtype))


def broadcast(b: ssa.Builder, operands: Sequence[SSAValue], kept: int = 0) -> list[SSAValue]:
    """NumPy's rule for all axes but the `kept` last ones, also where an extent is 1 at run time."""
    shapes = [b.shape(x)[: b.spec(x).rank - kept] for x in operands]
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    common = tuple(reduce(partial(_common_extent, b), column) for column in columns)
    results: list[SSAValue] = []
    for x, shape in zip(operands, shapes, strict=True):
        target = (*common, *b.shape(x)[len(shape) :])
        at = [
            along(axis, len(target), 0, _step(b, extent, target[axis]))
            for axis, extent in enumerate(b.shape(x), rank - len(shape))
        ]
        results.append(b.view(x, at, target) if at else x)
    return results


def _common_extent(b: ssa.Builder, m: Dim, n: Dim) -> Dim:
    if m == n or 1 in (m, n):
        return n if m == 1 else m
    if isinstance(m, int) and isinstance(n, int):
        raise b.error(f"the extents {m} and {n} do not broadcast")
    constant = next((extent for extent in (m, n) if isinstance(extent, int)), None)
    return dims.minimum(dims.maximum(m, n), m * n) if constant is None else constant


def _step(b: ssa.Builder, extent: Dim, wanted: Dim) -> Dim:
    if extent in (1, wanted):
        return int(extent != 1)
    fits = b.compute("or", b.compute("eq", extent, wanted), b.compute("eq", extent, 1))
    b.check(fits, "value", "an extent of {} does not broadcast to {}", extent, wanted)
    return dims.minimum(dims.maximum(extent - 1, 0), 1)


def conform(b: ssa.Builder, x: SSAValue, wanted: Sequence[Dim | None], subject: str) -> SSAValue:
    """x, if it has the wanted extents. `subject` begins the message, and is a template."""
    given = b.shape(x)
    shape: Shape = tuple(m if n is None else n for m, n in zip(given, wanted, strict=False))
    gaps = [m - n for m, n in zip(given, shape, strict=False)]
    if len(given) != len(wanted) or any(isinstance(gap, int) and gap for gap in gaps):
        shown = str(list(wanted)).replace("None", "?")
        raise b.error(f"{subject.format()} must have the shape {shown}, not {list(given)}")
    if shape == given:
        return x
    pairs = [(m, n) for m, n in zip(given, shape, strict=True) if m != n]
    holds = reduce(partial(b.compute, "and"), (b.compute("eq", m, n) for m, n in pairs))
    fields = f"[{', '.join(['{}'] * len(shape))}]"
    b.check(holds, "value", f"{subject} must have the shape {fields}, not {fields}", *shape, *given)
    return b.view(x, identity(len(shape)), shape)


def _rule(names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for name in names.split():
            _RULES[name] = partial(rule, name) if " " in names else rule
        return rule

    return register


def _function(name: str, element: Element) -> str:
    renamed = _ON_FLOATS if element.dtype.is_float else _ON_BOOLS if element.dtype is BOOL else {}
    return renamed.get(name, name)


@_rule("add sub mul abs neg rem min max floor ceil trunc round and or xor not eq ne lt le gt ge")
def _plain(name: str, b: ssa.Builder, element: Element, *operands: SSAValue) -> SSAValue:
    return b.compute(_function(name, element), *operands)


@_rule("div floor_div recip")
def _divide(
    name: str, b: ssa.Builder, element: Element, *operands: SSAValue, div_by_zero_mask: Any
) -> SSAValue:
    quotient = b.compute("div", 1, *operands) if name == "recip" else b.compute(name, *operands)
    if div_by_zero_mask is None and not element.dtype.is_float:
        return quotient
    mask = np.nan if div_by_zero_mask is None else div_by_zero_mask
    return b.compute("where", b.compute("eq", operands[-1], 0), mask, quotient)


@_rule("fma")
def _fma(b: ssa.Builder, element: Element, x: SSAValue, y: SSAValue, z: SSAValue) -> SSAValue:
    return b.compute("add", b.compute("mul", x, y), z)


@_rule("relu")
def _relu(b: ssa.Builder, element: Element, x: SSAValue, alpha: Any, clamp_max: Any) -> SSAValue:
    # With no slope, -inf gives 0 and not NaN.
    below = b.compute(
        "where", b.compute("eq", alpha, 0), 0, wrap(b, b.compute("mul", x, alpha), element)
    )
    return _clamp(b, element, b.compute("where", b.compute("lt", x, 0), below, x), None, clamp_max)


@_rule("clamp")
def _clamp(b: ssa.Builder, element: Element, x: SSAValue, min: Any, max: Any) -> SSAValue:
    for test, bound in (("lt", min), ("gt", max)):
        x = x if bound is None else b.compute("where", b.compute(test, x, bound), bound, x)
    return x


@_rule("fill")
def _fill(b: ssa.Builder, element: Element, x: SSAValue, value: SSAValue) -> SSAValue:
    return b.broadcast_to(value, b.shape(x))


@_rule("sign")
def _sign(b: ssa.Builder, element: Element, x: SSAValue) -> SSAValue:
    return b.compute("sub", *(b.cast(b.compute(test, x, 0), I8) for test in ("gt", "lt")))


@_rule("shl shr")
def _shift(name: str, b: ssa.Builder, element: Element, x: SSAValue, bits: Any) -> SSAValue:
    if isinstance(bits, int):
        return b.compute(name, x, min(bits, 64))
    return b.compute(
        name, x, b.cast(b.compute("min", b.cast(b.cast(bits, I64), U64), 64), element.dtype)
    )


@_rule("popcount")
def _popcount(b: ssa.Builder, element: Element, x: SSAValue) -> SSAValue:
    own = b.compute("and", x, (1 << element.bits) - 1) if element.is_packed else x
    return b.cast(b.compute("popcount", own), U8)


@_rule("is_nan is_inf")
def _classify(name: str, b: ssa.Builder, element: Element, x: SSAValue) -> SSAValue:
    return b.compute(name, b.cast(x, F32) if element.is_integer else x)


@_rule("is_finite")
def _is_finite(b: ssa.Builder, element: Element, x: SSAValue) -> SSAValue:
    return b.reduce("and", _classify("is_finite", b, element, x), range(b.spec(x).rank))


@_rule("is_neg")
def _is_neg(b: ssa.Builder, element: Element, x: SSAValue) -> SSAValue:
    return b.compute("lt", x, 0) if element.is_integer else b.compute("sign_bit", x)


@_rule("filter")
def _filter(b: ssa.Builder, element: Element, x: SSAValue, y: SSAValue, c: SSAValue) -> SSAValue:
    return b.compute("where", b.cast(c, BOOL), x, y)


@_rule("matmul")
def _matmul(b: ssa.Builder, element: Element, x: SSAValue, y: SSAValue) -> SSAValue:
    if element.dtype is BOOL:
        return b.cast(b.matmul(b.cast(x, F32), b.cast(y, F32)), BOOL)
    return b.matmul(x, y)


@_rule("sum_axis prod_axis max_axis min_axis")
def _reduce(
    name: str, b: ssa.Builder, element: Element, x: SSAValue, axes: Sequence[int], keepdims: bool
) -> SSAValue:
    kind = {"sum_axis": "add", "prod_axis": "mul"}.get(name) or _function(name[:3], element)
    result = b.reduce(kind, x, views.normalize_axes(b, axes, b.spec(x).rank), keepdims)
    # With no elements, the extreme is that of the dtype that holds the values.
    return (
        _clamp(b, element, result, *element.limits)
        if element.is_packed and kind in ("min", "max")
        else result
    )


@_rule("mean_axis")
def _mean(b: ssa.Builder, element: Element, x: SSAValue, **axes: Any) -> SSAValue:
    return COMPOSITES["mean"](b, x, **axes)


@_rule("argmax_axis argmin_axis")
def _arg_reduce(
    name: str, b: ssa.Builder, element: Element, x: SSAValue, select_first: bool, **axis: Any
) -> SSAValue:
    return COMPOSITES[name.removesuffix("_axis")](b, x, last=not select_first, **axis)


@_rule("cast")
def _cast(
    b: ssa.Builder, element: Element, x: SSAValue, to: Element, rounding_mode: str, saturate: bool
) -> SSAValue:
    if to.dtype.is_float or element.is_integer:
        return b.cast(x, to.dtype)
    whole = b.compute(_function(rounding_mode, element), x)
    if saturate:  # Wider integers are reached with saturation anyway.
        return b.cast(_clamp(b, element, whole, *to.limits) if to.bits < 32 else whole, to.dtype)
    low_bits = b.cast(b.compute("abs", b.compute("rem", b.cast(whole, F64), 2.0**64)), U64)
    is_negative = b.compute("lt", whole, 0)
    return b.cast(b.compute("where", is_negative, b.compute("neg", low_bits), low_bits), to.dtype)


def _attribute(b: ssa.Builder, name: str, value: Any, element: Element, dtype: DType) -> Any:
    """A number or a scalar in the dtype that the operation computes in."""
    if value is None or name == "bits" or name not in RUN_TIME_ATTRIBUTES:
        return value
    is_bound = name in BOUNDS and element.is_integer
    if not isinstance(value, SSAValue):
        least, greatest = element.limits if is_bound else (value, value)
        return wrap(b, literal(b, min(max(value, least), greatest), dtype), element)
    if is_bound and (b.spec(value).dtype is not dtype or element.is_packed):
        least, greatest = element.limits
        value = _clamp(b, element, b.cast(value, I64), least, min(greatest, I64.limits[1]))
    return wrap(b, b.cast(value, dtype), element)


def apply_operation(
    b: ssa.Builder,
    name: str,
    element: Element,
    operands: Sequence[SSAValue | float],
    options: Mapping[str, Any],
    result: Element,
) -> SSAValue:
    """Operands that are numbers broadcast for any operation. Attributes may be scalars."""
    signature, given = SIGNATURES[name], [x for x in operands if isinstance(x, SSAValue)]
    first = b.shape(given[0])
    if name == "matmul" and (len(given) < 2 or min(b.spec(x).rank for x in given) < 2):
        raise b.error("the operands of 'matmul' must have two axes or more")
    if signature.broadcasts:
        given = broadcast(b, given, 2 if name == "matmul" else 0)
    else:
        given = [conform(b, x, first, f"each operand of '{name}'") for x in given]
    options, tensors = {**signature.defaults, **options}, iter(given)
    values = [
        next(tensors) if isinstance(x, SSAValue) else literal(b, x, element.dtype) for x in operands
    ]
    element = options.pop("acc", None) or element
    is_narrow = element.dtype.is_float and element.bits < 32 and name != "matmul"
    dtype = F32 if is_narrow else element.dtype
    attributes = {key: _attribute(b, key, value, element, dtype) for key, value in options.items()}
    computed = _RULES[name](b, element, *(b.cast(x, dtype) for x in values), **attributes)
    return wrap(b, b.cast(computed, result.dtype), result)
