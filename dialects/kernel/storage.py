"""Global loads and stores, and declarations. All become `variable` ops."""

from xdsl import irdl
from xdsl.dialects.builtin import StringAttr, i1, i64
from xdsl.ir import SSAValue
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException

from cubelet.dialects.attributes import KeywordAttr
from cubelet.dialects.storage_types import ArrayType, CellType, spec_of
from cubelet.dialects.types import INDEX_TYPE, item_of
from cubelet.dialects.variable.memory import verify_access, verify_writable
from cubelet.dialects.variable.storage import SharedMemoryOp, verify_allocation

INDEX_CELL = CellType(INDEX_TYPE)


class GlobalAccessOp(irdl.IRDLOperation):
    array = irdl.operand_def(ArrayType)
    indices = irdl.var_operand_def(i64)
    guard = irdl.opt_operand_def(i1)
    irdl_options = (irdl.AttrSizedOperandSegments(as_property=True),)

    def verify_moves(self, value: SSAValue) -> None:
        if not spec_of(self.array).is_global:
            raise VerifyException(f"{self.name} needs an input or output array")
        verify_access(self.array, self.indices, value, flat=False)


@irdl.irdl_op_definition
class LoadGlobalOp(GlobalAccessOp):
    """Reads an item of a global array, as `variable.read` does. Under a false guard, it gives 0.

    %v = kernel.load_global %x[%i] if %inside : !variable.array<?xf32, input> -> f32
    """

    name = "kernel.load_global"
    result = irdl.result_def()
    traits = irdl.traits_def(MemoryReadEffect())
    assembly_format = (
        "$array `[` $indices `]` (`if` $guard^)? attr-dict `:` type($array) `->` type($result)"
    )

    def verify_(self) -> None:
        self.verify_moves(self.result)


@irdl.irdl_op_definition
class StoreGlobalOp(GlobalAccessOp):
    """Writes an item of a global array, as `variable.write` does, unless the guard is false.

    kernel.store_global %y[%i], %v if %inside : !variable.array<?xf32, output>, f32
    """

    name = "kernel.store_global"
    # IRDL puts inherited operands last, so they are declared again.
    array = irdl.operand_def(ArrayType)
    indices = irdl.var_operand_def(i64)
    value = irdl.operand_def()
    guard = irdl.opt_operand_def(i1)
    traits = irdl.traits_def(MemoryWriteEffect())
    assembly_format = (
        "$array `[` $indices `]` `,` $value (`if` $guard^)? attr-dict"
        " `:` type($array) `,` type($value)"
    )

    def verify_(self) -> None:
        self.verify_moves(self.value)
        verify_writable(self.array)


class RegisterOp(irdl.IRDLOperation):
    label = irdl.opt_prop_def(StringAttr)
    result = irdl.result_def(irdl.base(CellType) | irdl.base(ArrayType))

    def verify_(self) -> None:
        if isinstance(self.result.type, ArrayType):
            verify_allocation(self.name, self.result, "local")
        elif not isinstance(content := self.result.type.content, ArrayType):
            item_of(content)


@irdl.irdl_op_definition
class DeclareVarOp(RegisterOp):
    """Declares a unit's own storage: a cell as `variable.local`, or a `variable.local_array`.

    %v = kernel.declare_var : !variable.cell<f32>
    %window = kernel.declare_var "window" : !variable.array<9xf32, local>
    """

    name = "kernel.declare_var"
    assembly_format = "($label^)? attr-dict `:` type($result)"


@irdl.irdl_op_definition
class InitAccumulatorOp(RegisterOp):
    """As `kernel.declare_var`, with every element set to where a reduction starts.

    A `sum` starts at 0, and a `max` at minus infinity or the least integer.

    %top = kernel.init_accumulator max : !variable.cell<f32>
    """

    name = "kernel.init_accumulator"
    kind = irdl.prop_def(KeywordAttr)
    assembly_format = "$kind ($label^)? attr-dict `:` type($result)"

    def verify_(self) -> None:
        self.kind.expect_one_of("accumulator", ("sum", "max"))
        super().verify_()
        if isinstance(self.result.type, CellType):
            item_of(self.result.type.content)


@irdl.irdl_op_definition
class DeclareLocalVarOp(irdl.IRDLOperation):
    """Declares an array that the units of a cube share, as `variable.shared_memory`.

    %tile = kernel.declare_local_var "tile" : !variable.array<256xf32, shared>
    """

    name = "kernel.declare_local_var"
    label = irdl.opt_prop_def(StringAttr)
    result = irdl.result_def(ArrayType)
    assembly_format = SharedMemoryOp.assembly_format

    def verify_(self) -> None:
        verify_allocation(self.name, self.result, "shared")


@irdl.irdl_op_definition
class DeclareIndexOp(irdl.IRDLOperation):
    """Declares a mutable index, which starts as 0. `variable.get` reads it.

    %i = kernel.declare_index
    """

    name = "kernel.declare_index"
    result = irdl.result_def(INDEX_CELL)
    assembly_format = "attr-dict"


@irdl.irdl_op_definition
class InitIndexOp(irdl.IRDLOperation):
    """Declares a mutable index, and sets it.

    %i = kernel.init_index %start
    """

    name = "kernel.init_index"
    value = irdl.operand_def(i64)
    result = irdl.result_def(INDEX_CELL)
    assembly_format = "$value attr-dict"


@irdl.irdl_op_definition
class SetIndexOp(irdl.IRDLOperation):
    """Sets a mutable index.

    kernel.set_index %i, %next
    """

    name = "kernel.set_index"
    index = irdl.operand_def(INDEX_CELL)
    value = irdl.operand_def(i64)
    traits = irdl.traits_def(MemoryWriteEffect())
    assembly_format = "$index `,` $value attr-dict"
