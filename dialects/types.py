"""Scalars and vectors as xDSL types.

`i1` is bool, a signless `iN` is signed, and `uiN` is unsigned. A `vector<NxT>` is an item in the
`kernel` and `variable` dialects, and a group of lanes in `simd`.
"""

from functools import cache
from typing import NamedTuple, cast

from xdsl.dialects import builtin
from xdsl.dialects.builtin import IntegerType, Signedness, VectorType
from xdsl.ir import Attribute, SSAValue, TypeAttribute
from xdsl.utils.exceptions import VerifyException

from cubelet.core import dtypes
from cubelet.core.dtypes import DType

MAX_VECTOR_WIDTH = 4096


class Item(NamedTuple):
    """A scalar type, or a vector of them."""

    dtype: DType
    width: int | None = None


_FLOAT_TYPES: dict[DType, TypeAttribute] = {
    dtypes.F8E4M3: builtin.Float8E4M3FNType(),
    dtypes.F8E5M2: builtin.Float8E5M2Type(),
    dtypes.F16: builtin.f16,
    dtypes.BF16: builtin.bf16,
    dtypes.F32: builtin.f32,
    dtypes.F64: builtin.f64,
}
# Attributes are slow to build, hash and compare, so ours are built once and known by identity.
_ITEMS_BY_ID: dict[int, Item] = {}


def ir_type(dtype: DType, width: int | None = None) -> TypeAttribute:
    """The xDSL type of a scalar, or of a vector of `width` scalars."""
    return _interned_type(dtype, width)


@cache
def _interned_type(dtype: DType, width: int | None) -> TypeAttribute:
    if width is not None:
        made = VectorType(ir_type(dtype), [width])
    elif dtype.is_float:
        made = _FLOAT_TYPES[dtype]
    else:
        signedness = Signedness.UNSIGNED if dtype.kind == "uint" else Signedness.SIGNLESS
        made = IntegerType(dtype.bits, signedness)
    _ITEMS_BY_ID[id(made)] = Item(dtype, width)
    return made


_DTYPES_BY_TYPE = {ir_type(dtype): dtype for dtype in dtypes.DTYPES.values()}
BOOL_TYPE = ir_type(dtypes.BOOL)
INDEX_TYPE = ir_type(dtypes.I64)


def find_item(type: Attribute) -> Item | None:
    """What `type` holds, or None if it is neither one of our scalars nor a vector of them."""
    if (known := _ITEMS_BY_ID.get(id(type))) is not None:
        return known
    if not isinstance(type, VectorType):
        dtype = _DTYPES_BY_TYPE.get(cast(TypeAttribute, type))
        return Item(dtype) if dtype else None
    dtype, shape = _DTYPES_BY_TYPE.get(type.element_type), type.get_shape()
    if dtype is None or len(shape) != 1 or type.get_num_scalable_dims():
        return None
    return Item(dtype, shape[0]) if 1 <= shape[0] <= MAX_VECTOR_WIDTH else None


def item_of(typed: SSAValue | Attribute) -> Item:
    """What a value or a type holds. Anything but a scalar or a vector fails verification."""
    type = cast(Attribute, getattr(typed, "type", typed))  # Far quicker than `isinstance`.
    if (item := _ITEMS_BY_ID.get(id(type)) or find_item(type)) is None:
        raise VerifyException(f"expected a scalar or a vector of scalars, but got {type}")
    return item


def dtype_of(typed: SSAValue | Attribute) -> DType:
    return item_of(typed).dtype


def expect_type(what: str, value: SSAValue, expected: Attribute) -> None:
    if value.type is not expected and value.type != expected:
        raise VerifyException(f"{what} must be {expected}, but is {value.type}")
