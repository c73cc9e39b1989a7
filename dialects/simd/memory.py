"""Memory accesses. An address is an array and an offset in scalars, and nothing is checked.

A lane whose mask is false touches no memory, and loads anything. `nearby` promises that the array
belongs to one thread, and that every lane's address is within `MARGIN` bytes of it, so a masked
access may load all lanes and store the inactive ones back unchanged.
"""

from xdsl import irdl
from xdsl.dialects.builtin import UnitAttr, VectorType, i1, i64
from xdsl.ir import SSAValue
from xdsl.traits import HasParent, MemoryReadEffect, MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException

from cubelet.core.abi import SCRATCH_MARGIN
from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import BOOL, F32, F64, I32, I64
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects.attributes import KeywordAttr
from cubelet.dialects.simd.structure import FuncOp
from cubelet.dialects.storage_types import ArrayType, spec_of
from cubelet.dialects.types import expect_type, ir_type, item_of
from cubelet.dialects.variable.memory import COMBINED_BY, verify_atomic, verify_writable
from cubelet.dialects.variable.storage import scalar_count, verify_allocation

MARGIN = SCRATCH_MARGIN
"""The bytes on each side of a thread's shared arrays that may be touched without harm."""

MAX_STACK_BYTES = 4096

_MASK = "(`if` $mask^ `:` type($mask))?"


@irdl.irdl_op_definition
class StackOp(irdl.IRDLOperation):
    """A small array on the thread's stack, which lives in registers if all offsets are constant.

    It has undefined contents and no margin.

    %a = simd.stack : !variable.array<72xf32, local>
    """

    name = "simd.stack"
    result = irdl.result_def(ArrayType)
    assembly_format = "attr-dict `:` type($result)"

    def verify_(self) -> None:
        verify_allocation(self.name, self.result, "local")
        if (scalar_count(self.result) or 0) * spec_of(self.result).dtype.size > MAX_STACK_BYTES:
            raise VerifyException(f"an array on the stack has at most {MAX_STACK_BYTES} bytes")


class AccessOp(irdl.IRDLOperation):
    # IRDL puts inherited operands last, so a subclass that adds any declares these again.
    array = irdl.operand_def(ArrayType)
    offset = irdl.operand_def(i64)

    def verify_moves(
        self, value: SSAValue, mask: SSAValue | None, indices: SSAValue | None = None
    ) -> None:
        width = item_of(value).width
        expect_type("the value", value, ir_type(spec_of(self.array).dtype, width))
        if mask is not None:
            expect_type("the mask", mask, ir_type(BOOL, width))
        if indices is not None and item_of(indices) not in ((I32, width), (I64, width)):
            raise VerifyException("expected an i32 or i64 index for each lane")


@irdl.irdl_op_definition
class LoadOp(AccessOp):
    """Loads a scalar, or a vector of neighbouring scalars.

    %v = simd.load %x[%i] : !variable.array<?xf32, input> -> vector<8xf32> if %m : vector<8xi1>
    """

    name = "simd.load"
    array = irdl.operand_def(ArrayType)
    offset = irdl.operand_def(i64)
    mask = irdl.opt_operand_def(VectorType.constr(i1))
    nearby = irdl.opt_prop_def(UnitAttr)
    result = irdl.result_def()
    traits = irdl.traits_def(MemoryReadEffect())
    assembly_format = (
        "$array `[` $offset `]` (`nearby` $nearby^)? attr-dict"
        f" `:` type($array) `->` type($result) {_MASK}"
    )

    def verify_(self) -> None:
        self.verify_moves(self.result, self.mask)


@irdl.irdl_op_definition
class StoreOp(AccessOp):
    """Stores a scalar, or a vector of neighbouring scalars.

    A `streaming` store may pass by the caches. It is aligned to its size or to 64 bytes.

    simd.store %y[%i], %v : !variable.array<?xf32, output>, vector<8xf32>
    """

    name = "simd.store"
    array = irdl.operand_def(ArrayType)
    offset = irdl.operand_def(i64)
    value = irdl.operand_def()
    mask = irdl.opt_operand_def(VectorType.constr(i1))
    nearby = irdl.opt_prop_def(UnitAttr)
    streaming = irdl.opt_prop_def(UnitAttr)
    traits = irdl.traits_def(MemoryWriteEffect())
    assembly_format = (
        "$array `[` $offset `]` (`nearby` $nearby^)? (`streaming` $streaming^)? `,` $value"
        f" attr-dict `:` type($array) `,` type($value) {_MASK}"
    )

    def verify_(self) -> None:
        self.verify_moves(self.value, self.mask)
        verify_writable(self.array)


@irdl.irdl_op_definition
class GatherOp(AccessOp):
    """Loads each lane from the offset plus that lane's index.

    %v = simd.gather %x[%i + %j] : !variable.array<?xf32, input>, vector<8xi32> -> vector<8xf32>
    """

    name = "simd.gather"
    array = irdl.operand_def(ArrayType)
    offset = irdl.operand_def(i64)
    indices = irdl.operand_def(VectorType)
    mask = irdl.opt_operand_def(VectorType.constr(i1))
    result = irdl.result_def(VectorType)
    traits = irdl.traits_def(MemoryReadEffect())
    assembly_format = (
        "$array `[` $offset `+` $indices `]` attr-dict"
        f" `:` type($array) `,` type($indices) `->` type($result) {_MASK}"
    )

    def verify_(self) -> None:
        self.verify_moves(self.result, self.mask, self.indices)


@irdl.irdl_op_definition
class ScatterOp(AccessOp):
    """Stores each lane at the offset plus that lane's index, from the lowest lane up.

    simd.scatter %y[%i + %j], %v : !variable.array<?xf32, output>, vector<8xi32>, vector<8xf32>
    """

    name = "simd.scatter"
    array = irdl.operand_def(ArrayType)
    offset = irdl.operand_def(i64)
    indices = irdl.operand_def(VectorType)
    value = irdl.operand_def(VectorType)
    mask = irdl.opt_operand_def(VectorType.constr(i1))
    traits = irdl.traits_def(MemoryWriteEffect())
    assembly_format = (
        "$array `[` $offset `+` $indices `]` `,` $value attr-dict"
        f" `:` type($array) `,` type($indices) `,` type($value) {_MASK}"
    )

    def verify_(self) -> None:
        self.verify_moves(self.value, self.mask, self.indices)
        verify_writable(self.array)


@irdl.irdl_op_definition
class AtomicOp(AccessOp):
    """One atomic update of a scalar, as `variable.atomic`. Only a global array needs a lock.

    %old = simd.atomic add %bins[%i] (%one : i32) : !variable.array<?xi32, output> -> i32
    """

    name = "simd.atomic"
    kind = irdl.prop_def(KeywordAttr)
    array = irdl.operand_def(ArrayType)
    offset = irdl.operand_def(i64)
    values = irdl.var_operand_def()
    result = irdl.result_def()
    traits = irdl.traits_def(MemoryReadEffect(), MemoryWriteEffect())
    assembly_format = (
        "$kind $array `[` $offset `]` (` ` `(` $values^ `:` type($values) `)`)? attr-dict"
        " `:` type($array) `->` type($result)"
    )

    def verify_(self) -> None:
        verify_atomic(self.kind, self.array, self.values, self.result)


@irdl.irdl_op_definition
class TallyOp(irdl.IRDLOperation):
    """A thread's stand-in for an array, which takes the atomics of one kind while `is_open`.

    Its scalars start neutral, and are combined into those of the array before the launch ends, even
    by a fault. It is never open if the array is longer, or overlaps another argument, and need not
    be otherwise. The kernel must not read the array.

    %own, %is_open = simd.tally add %bins
        : !variable.array<?xi32, output> -> !variable.array<4096xi32, shared>
    """

    name = "simd.tally"
    kind = irdl.prop_def(KeywordAttr)
    array = irdl.operand_def(ArrayType)
    tally = irdl.result_def(ArrayType)
    is_open = irdl.result_def(i1)
    traits = irdl.traits_def(HasParent(FuncOp))
    assembly_format = "$kind $array attr-dict `:` type($array) `->` type($tally)"

    @staticmethod
    def accepts(spec: ArraySpec) -> bool:
        is_native = spec.dtype.is_integer or spec.dtype in (F32, F64)
        return is_native and (spec.space, spec.layout) == ("output", "dense")

    def verify_(self) -> None:
        spec, own = spec_of(self.array), spec_of(self.tally)
        kinds = [kind for kind in COMBINED_BY.values() if spec.dtype.kind in SCALAR_OPS[kind].kinds]
        self.kind.expect_one_of("kind", dict.fromkeys(kinds))
        verify_allocation(self.name, self.tally, "shared")
        fits = own.dtype is spec.dtype and scalar_count(self.tally)
        if not (fits and self.accepts(spec) and self.array.owner is self.parent):
            raise VerifyException(
                "a tally has a fixed length and the dtype of its array, which is a dense output"
                " argument of integers, f32 or f64"
            )
