"""Ops that say where a value lives."""

import math
from typing import ClassVar

from xdsl import irdl
from xdsl.dialects.builtin import I64, IntegerAttr, StringAttr
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from cubelet.core.abi import MAX_SHARED_BYTES
from cubelet.core.arrays import Space
from cubelet.dialects.constants import ConstantOp
from cubelet.dialects.entry import EntryOp
from cubelet.dialects.storage_types import ArrayType, CellType, content_of, spec_of
from cubelet.dialects.types import expect_type, item_of

MAX_LOCAL_BYTES = 1 << 19


def enclosing_entry(op: Operation) -> EntryOp:
    parent = op.parent_op()
    while not isinstance(parent, EntryOp):
        if parent is None:
            raise VerifyException(f"{op.name} must be inside a kernel")
        parent = parent.parent_op()
    return parent


def parameter_group(type: Attribute) -> object:
    """Parameters are numbered apart in groups: inputs, outputs, and the scalars of each type."""
    return type.data.space if isinstance(type, ArrayType) else item_of(type).dtype


class ParameterOp(irdl.IRDLOperation):
    GROUP: ClassVar[Space | None] = None

    id = irdl.prop_def(IntegerAttr[I64])
    result = irdl.result_def()
    traits = irdl.traits_def(Pure())
    assembly_format = "$id attr-dict `:` type($result)"

    @property
    def parameter(self) -> BlockArgument:
        """The kernel's parameter that this op stands for."""
        group = self.GROUP or item_of(self.result).dtype
        arguments = enclosing_entry(self).body.block.args
        members = [argument for argument in arguments if parameter_group(argument.type) == group]
        if not 0 <= (id := self.id.value.data) < len(members):
            raise VerifyException(f"the kernel has no {group} parameter number {id}")
        return members[id]

    def verify_(self) -> None:
        expect_type("the result", self.result, self.parameter.type)


@irdl.irdl_op_definition
class GlobalInputArrayOp(ParameterOp):
    """The kernel's read-only array parameter number `id`, counting those alone.

    %x = variable.global_input_array 0 : !variable.array<?xf32, input>
    """

    name = "variable.global_input_array"
    GROUP: ClassVar = "input"


@irdl.irdl_op_definition
class GlobalOutputArrayOp(ParameterOp):
    """The kernel's writable array parameter number `id`, counting those alone.

    %y = variable.global_output_array 0 : !variable.array<?xf32, output>
    """

    name = "variable.global_output_array"
    GROUP: ClassVar = "output"


@irdl.irdl_op_definition
class GlobalScalarOp(ParameterOp):
    """The kernel's scalar parameter number `id`, counting those of the result's type alone.

    %alpha = variable.global_scalar 0 : f32
    """

    name = "variable.global_scalar"


@irdl.irdl_op_definition
class ConstantScalarOp(ConstantOp):
    """A constant. `inf` and `nan` are floats, and a hexadecimal float literal gives its bits.

    %half = variable.constant_scalar 0.5 : f32
    """

    name = "variable.constant_scalar"


class CellOp(irdl.IRDLOperation):
    result = irdl.result_def(CellType)
    assembly_format = "attr-dict `:` type($result)"


@irdl.irdl_op_definition
class LocalOp(CellOp):
    """A variable of each unit, which holds an item or a reference to an array.

    It lives until its region ends, and an item starts as zero. A reference must be set before it
    is got, and to the same array in all units of a cube.

    %v = variable.local : !variable.cell<vector<4xf32>>
    """

    name = "variable.local"

    def verify_(self) -> None:
        if not isinstance(content := self.result.type.content, ArrayType):
            item_of(content)


@irdl.irdl_op_definition
class LocalScalarOp(CellOp):
    """As `variable.local`, but it holds a scalar.

    %i = variable.local_scalar : !variable.cell<i64>
    """

    name = "variable.local_scalar"

    def verify_(self) -> None:
        if item_of(self.result.type.content).width:
            raise VerifyException("a local scalar cannot hold a vector; use variable.local")


@irdl.irdl_op_definition
class GetOp(irdl.IRDLOperation):
    """The value that this unit last put into a cell.

    %value = variable.get %cell : !variable.cell<f32> -> f32
    """

    name = "variable.get"
    cell = irdl.operand_def(CellType)
    result = irdl.result_def()
    traits = irdl.traits_def(MemoryReadEffect())
    assembly_format = "$cell attr-dict `:` type($cell) `->` type($result)"

    def verify_(self) -> None:
        expect_type("the result", self.result, content_of(self.cell))


@irdl.irdl_op_definition
class SetOp(irdl.IRDLOperation):
    """Puts a value into a cell.

    variable.set %cell, %value : !variable.cell<f32>, f32
    """

    name = "variable.set"
    cell = irdl.operand_def(CellType)
    value = irdl.operand_def()
    traits = irdl.traits_def(MemoryWriteEffect())
    assembly_format = "$cell `,` $value attr-dict `:` type($cell) `,` type($value)"

    def verify_(self) -> None:
        expect_type("the value", self.value, content_of(self.cell))


def scalar_count(array: SSAValue) -> int | None:
    """The number of scalars in an array, or None if only the launch knows it."""
    spec = spec_of(array)
    extents = [extent for extent in spec.shape if extent is not None]
    return math.prod(extents) * (spec.item_width or 1) if len(extents) == spec.rank else None


def verify_allocation(op_name: str, array: SSAValue, space: Space) -> None:
    spec, count = spec_of(array), scalar_count(array)
    if spec.space != space or spec.layout != "dense":
        raise VerifyException(f"{op_name} gives a dense {space} array")
    if count is None and (space, spec.rank) != ("shared", 1):
        raise VerifyException("only a shared array of rank 1 can be sized at launch")
    limit = MAX_SHARED_BYTES if space == "shared" else MAX_LOCAL_BYTES
    if (size := (count or 0) * spec.dtype.size) > limit:
        raise VerifyException(f"a {space} array has at most {limit} bytes, not {size}")


class AllocationOp(irdl.IRDLOperation):
    """An array with undefined contents. Errors call it by its label."""

    SPACE: ClassVar[Space]

    label = irdl.opt_prop_def(StringAttr)
    result = irdl.result_def(ArrayType)
    assembly_format = "($label^)? attr-dict `:` type($result)"

    def verify_(self) -> None:
        verify_allocation(self.name, self.result, self.SPACE)


@irdl.irdl_op_definition
class SharedMemoryOp(AllocationOp):
    """An array of each cube, with undefined contents. It is the same array each time the op runs.

    With the extent `?` it spans the shared bytes that the launch asks for. All such arrays of a
    kernel overlap, whatever their types.

    %tile = variable.shared_memory "tile" : !variable.array<16x16xf32, shared>
    """

    name = "variable.shared_memory"
    SPACE: ClassVar = "shared"


@irdl.irdl_op_definition
class LocalArrayOp(AllocationOp):
    """An array of each unit, with undefined contents. It is the same array each time the op runs.

    %window = variable.local_array "window" : !variable.array<9xf32, local>
    """

    name = "variable.local_array"
    SPACE: ClassVar = "local"
