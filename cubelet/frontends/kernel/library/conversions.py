"""Conversions between number types, and what scalars and items tell about themselves."""

from functools import partial

import numpy as np

from cubelet.core.dtypes import I64, U64, DType
from cubelet.dialects import variable
from cubelet.dialects.types import MAX_VECTOR_WIDTH, ir_type
from cubelet.frontends.kernel import language, operators, sequences
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.registry import attribute, implements, method
from cubelet.frontends.kernel.values import Scalar, Type, Value, is_item

implements(bool)(lambda emitter, x=False, /: operators.truth(emitter, x))


def cast_to(emitter: Emitter, x: Value = 0, /, *, dtype: DType) -> Value:
    """`np.float32(x)` and its kin."""
    if isinstance(x, str):
        return operators.at_compile_time(emitter, dtype.numpy.type, x)
    return emitter.retype(x, emitter.type_of(x).holding(Type(dtype)))


@method(Scalar, "astype")
def _astype(emitter: Emitter, x: Value, dtype: Value) -> Value:
    return cast_to(emitter, x, dtype=emitter.dtype_named(dtype))


@implements(int)
def to_int(emitter: Emitter, x: Value = 0, /) -> Value:
    if isinstance(x, int | str) or (isinstance(x, float) and np.isfinite(x)):
        return operators.at_compile_time(emitter, int, x)
    if is_item(x):
        return cast_to(emitter, x, dtype=I64)
    type = emitter.rules.to_int(own := emitter.type_of(x))
    if own.dtype is U64 and type.weak:
        if not isinstance(x, Scalar):
            return int(x)
        if emitter.checked:
            emitter.require_fit(x, I64)
    return emitter.retype(x, type)


@implements(float)
def _float(emitter: Emitter, x: Value = 0.0, /) -> Value:
    if isinstance(x, str):
        return operators.at_compile_time(emitter, float, x)
    return emitter.retype(x, emitter.rules.to_float(emitter.type_of(x)))


@method(Scalar, "item")
def _python_number(emitter: Emitter, x: Value) -> Value:
    kind = emitter.type_of(x).dtype.kind
    return {"bool": operators.truth, "float": _float}.get(kind, to_int)(emitter, x)


@implements(language.bitcast)
@method(Scalar, "view")
def _bitcast(emitter: Emitter, value: Value, dtype: Value) -> Value:
    own, to = emitter.type_of(value), emitter.dtype_named(dtype)
    if own.dtype.bits != to.bits or to.kind == "bool":
        raise emitter.error(f"cannot view {own} as {to.numpy_name}: their sizes differ")
    ssa = emitter.compute("bitcast", emitter.convert(value, own), to=to)
    return Scalar(ssa, own.holding(Type(to)))


attribute(Scalar, "dtype")(lambda emitter, x: emitter.type_of(x).dtype.numpy)
attribute(Scalar, "itemsize")(lambda emitter, x: emitter.type_of(x).dtype.size)
attribute(Scalar, "shape")(lambda emitter, x: (x.type.width,) if is_item(x) else ())
attribute(Scalar, "real")(lambda emitter, x: x)
attribute(Scalar, "imag")(lambda emitter, x: emitter.retype(0, emitter.type_of(x)))
for _name, _index in sequences.COMPONENTS.items():
    attribute(Scalar, _name)(partial(sequences.get, key=_index))


def item_width(emitter: Emitter, width: Value) -> int:
    if not 1 <= (width := emitter.known_integer(width, "an item's width")) <= MAX_VECTOR_WIDTH:
        raise emitter.error(f"an item has 1 to {MAX_VECTOR_WIDTH} scalars, not {width}")
    return width


@implements(language.item)
def _item(emitter: Emitter, *scalars: Value, width: Value = None) -> Value:
    width = item_width(emitter, len(scalars) if width is None else width)
    if len(scalars) not in (1, width) or any(map(is_item, scalars)):
        raise emitter.error(f"an item of {width} is made of 1 or {width} scalars")
    common = emitter.common_type(*scalars)
    type = Type(common.dtype, common.weak and common.dtype.is_float)
    operands = [emitter.convert(scalar, type) for scalar in scalars]
    ssa = emitter.value(variable.MakeItemOp, operands, ir_type(type.dtype, width))
    return Scalar(ssa, type._replace(width=width))
