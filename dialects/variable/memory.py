"""Ops that describe arrays, and read and write their items."""

from collections.abc import Sequence

from xdsl import irdl
from xdsl.dialects.builtin import I64, IntegerAttr, UnitAttr, i64
from xdsl.ir import SSAValue
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from cubelet.core.scalar_ops import ANY, FLOATS, INTEGERS, NUMBERS
from cubelet.dialects.attributes import KeywordAttr
from cubelet.dialects.storage_types import ArrayType, spec_of
from cubelet.dialects.types import expect_type, ir_type, item_of

ATOMICS = {
    "load": (0, ANY),
    "store": (1, ANY),
    "swap": (1, NUMBERS),
    "add": (1, NUMBERS),
    "sub": (1, NUMBERS),
    "min": (1, NUMBERS),
    "max": (1, NUMBERS),
    "fmin": (1, FLOATS),
    "fmax": (1, FLOATS),
    "and": (1, INTEGERS),
    "or": (1, INTEGERS),
    "xor": (1, INTEGERS),
    "inc": (1, INTEGERS),
    "dec": (1, INTEGERS),
    "compare_and_swap": (2, NUMBERS),
}
"""Each atomic's number of values, and the kinds of element that it accepts."""


def verify_writable(array: SSAValue) -> None:
    if spec_of(array).space == "input":
        raise VerifyException("an input array cannot be written; declare it as output")


def verify_access(
    array: SSAValue, indices: Sequence[SSAValue], value: SSAValue, flat: bool
) -> None:
    spec, (dtype, width) = spec_of(array), item_of(value)
    if len(indices) != (needed := 1 if flat else spec.rank):
        raise VerifyException(f"expected {needed} indices, but got {len(indices)}")
    is_run = spec.item_width is None and spec.rank > 0 and spec.layout != "strided"
    expected = ir_type(spec.dtype, width if is_run or flat else spec.item_width)
    if ir_type(dtype, width) is not expected:
        raise VerifyException(f"the array holds {expected}, not {value.type}")


COMBINED_BY = {"sub": "add"} | {
    kind: kind for kind in ("add", "min", "max", "fmin", "fmax", "and", "or", "xor")
}
"""For the atomics whose values can be combined before they are applied, the function that does."""


def verify_atomic(
    kind: KeywordAttr, array: SSAValue, values: Sequence[SSAValue], old: SSAValue
) -> None:
    kind.expect_one_of("atomic", ATOMICS)
    (count, kinds), spec = ATOMICS[kind.data], spec_of(array)
    if len(values) != count:
        raise VerifyException(f"atomic '{kind.data}' takes {count} values")
    if spec.dtype.kind not in kinds or spec.item_width:
        raise VerifyException(f"atomic '{kind.data}' is not defined on {array.type}")
    for value in (*values, old):
        expect_type("a value of an atomic", value, ir_type(spec.dtype))
    if count:
        verify_writable(array)


class AccessOp(irdl.IRDLOperation):
    """An access to the item at `indices`, each of which is checked against its axis.

    A `flat` access is not checked, and has one index: a distance in scalars from the array's first
    item.
    """

    # IRDL puts inherited operands last, so a subclass that adds any declares these again.
    array = irdl.operand_def(ArrayType)
    indices = irdl.var_operand_def(i64)
    flat = irdl.opt_prop_def(UnitAttr)


_PLACE = "$array `[` $indices `]` (`flat` $flat^)?"


@irdl.irdl_op_definition
class ReadOp(AccessOp):
    """Reads an item. An index outside its axis touches no memory, and raises.

    A vector read from an array of scalars is a run along the last axis, which must be contiguous.
    A `flat` read is not checked, and has one index: a distance in scalars from the first item.

    %v = variable.read %x[%i] : !variable.array<?xf32, input> -> f32
    """

    name = "variable.read"
    result = irdl.result_def()
    traits = irdl.traits_def(MemoryReadEffect())
    assembly_format = f"{_PLACE} attr-dict `:` type($array) `->` type($result)"

    def verify_(self) -> None:
        verify_access(self.array, self.indices, self.result, self.flat is not None)


@irdl.irdl_op_definition
class WriteOp(AccessOp):
    """Writes an item, which it finds as `variable.read` does.

    A `streaming` write may pass by the caches. It promises that the units of its subcube write
    neighbouring scalars, whose first is aligned to their joint size or to 64 bytes.

    variable.write %y[%i], %v : !variable.array<?xf32, output>, f32
    """

    name = "variable.write"
    array = irdl.operand_def(ArrayType)
    indices = irdl.var_operand_def(i64)
    value = irdl.operand_def()
    streaming = irdl.opt_prop_def(UnitAttr)
    traits = irdl.traits_def(MemoryWriteEffect())
    assembly_format = (
        f"{_PLACE} (`streaming` $streaming^)? `,` $value attr-dict"
        " `:` type($array) `,` type($value)"
    )

    def verify_(self) -> None:
        verify_access(self.array, self.indices, self.value, self.flat is not None)
        verify_writable(self.array)


@irdl.irdl_op_definition
class PrefetchOp(irdl.IRDLOperation):
    """Asks for the cache line that lies `offset` scalars into a parameter, and changes nothing.

    The offset may lie outside the array. One that differs between units may be ignored.

    variable.prefetch %x[%ahead] : !variable.array<?xf32, input>
    """

    name = "variable.prefetch"
    array = irdl.operand_def(ArrayType)
    offset = irdl.operand_def(i64)
    assembly_format = "$array `[` $offset `]` attr-dict `:` type($array)"


@irdl.irdl_op_definition
class AtomicOp(AccessOp):
    """Updates a scalar indivisibly, and gives its old value. Units take turns in any order.

    `load` changes nothing; `store` and `swap` put the value there. `add`, `sub`, `min`, `max`,
    `fmin`, `fmax`, `and`, `or` and `xor` apply that function to the old value and the given one.
    `inc` counts up, to 0 from the value or above; `dec` counts down, to the value from 0 or from
    above the value. `compare_and_swap` puts its second value there if the bits equal its first.
    Atomics are sequentially consistent, and order the plain accesses of their unit.

    %old = variable.atomic add %bins[%i] (%one : i32) : !variable.array<?xi32, output> -> i32
    """

    name = "variable.atomic"
    kind = irdl.prop_def(KeywordAttr)
    array = irdl.operand_def(ArrayType)
    indices = irdl.var_operand_def(i64)
    values = irdl.var_operand_def()
    result = irdl.result_def()
    irdl_options = (irdl.AttrSizedOperandSegments(as_property=True),)
    traits = irdl.traits_def(MemoryReadEffect(), MemoryWriteEffect())
    assembly_format = (
        f"$kind {_PLACE} (` ` `(` $values^ `:` type($values) `)`)? attr-dict"
        " `:` type($array) `->` type($result)"
    )

    def verify_(self) -> None:
        verify_atomic(self.kind, self.array, self.values, self.result)
        verify_access(self.array, self.indices, self.result, self.flat is not None)


def _verify_axis(array: SSAValue, axis: IntegerAttr[I64]) -> None:
    if not 0 <= axis.value.data < (rank := spec_of(array).rank):
        raise VerifyException(f"an array of rank {rank} has no axis {axis.value.data}")


class AxisOp(irdl.IRDLOperation):
    array = irdl.operand_def(ArrayType)
    axis = irdl.prop_def(IntegerAttr[I64])
    result = irdl.result_def(i64)
    traits = irdl.traits_def(Pure())
    assembly_format = "$array `,` $axis attr-dict `:` type($array)"

    def verify_(self) -> None:
        _verify_axis(self.array, self.axis)


@irdl.irdl_op_definition
class ShapeOp(AxisOp):
    """The number of items along an axis.

    %n = variable.shape %x, 0 : !variable.array<?xf32, input>
    """

    name = "variable.shape"


@irdl.irdl_op_definition
class StrideOp(AxisOp):
    """The distance in scalars between neighbours along an axis. It may be zero or negative.

    %s = variable.stride %x, 0 : !variable.array<?xf32, input, strided>
    """

    name = "variable.stride"


@irdl.irdl_op_definition
class SliceOp(irdl.IRDLOperation):
    """The window [start, end) of an array along one axis, which shares the array's memory.

    Raises unless 0 <= start <= end <= extent. Accesses are checked against the window.

    %s = variable.slice %x[%a to %b] axis 0
        : !variable.array<?xf32, input> -> !variable.array<?xf32, input>
    """

    name = "variable.slice"
    array = irdl.operand_def(ArrayType)
    start = irdl.operand_def(i64)
    end = irdl.operand_def(i64)
    axis = irdl.prop_def(IntegerAttr[I64])
    result = irdl.result_def(ArrayType)
    assembly_format = (
        "$array `[` $start `to` $end `]` `axis` $axis attr-dict `:` type($array) `->` type($result)"
    )

    @staticmethod
    def result_type(array: SSAValue, axis: int) -> ArrayType:
        spec = spec_of(array)
        shape = (*spec.shape[:axis], None, *spec.shape[axis + 1 :])
        layout = "rows" if axis and spec.layout == "dense" else spec.layout
        return ArrayType(spec._replace(shape=shape, layout=layout))

    def verify_(self) -> None:
        _verify_axis(self.array, self.axis)
        expect_type("the result", self.result, self.result_type(self.array, self.axis.value.data))


@irdl.irdl_op_definition
class ViewOp(irdl.IRDLOperation):
    """Any array over another's memory: it starts `offset` of the source's scalars into it.

    This is the compiler's own tool, and is not checked: the view must lie inside the source, and
    its extents and strides must agree with its type. Only a host function may change the element
    type.

    %row = variable.view %x[%offset] shape(%n) strides(%one)
        : !variable.array<?x?xf32, input> -> !variable.array<?xf32, input>
    """

    name = "variable.view"
    array = irdl.operand_def(ArrayType)
    offset = irdl.operand_def(i64)
    extents = irdl.var_operand_def(i64)
    strides = irdl.var_operand_def(i64)
    result = irdl.result_def(ArrayType)
    irdl_options = (irdl.SameVariadicOperandSize(),)
    traits = irdl.traits_def(Pure())
    assembly_format = (
        "$array `[` $offset `]` `shape` `(` $extents `)` `strides` `(` $strides `)` attr-dict"
        " `:` type($array) `->` type($result)"
    )

    def verify_(self) -> None:
        source, view = spec_of(self.array), spec_of(self.result)
        if len(self.extents) != view.rank:
            raise VerifyException(f"a view of rank {view.rank} needs as many extents and strides")
        if view.space != source.space and (source.space, view.space) != ("output", "input"):
            raise VerifyException(f"a view of a {source.space} array cannot be {view.space}")
