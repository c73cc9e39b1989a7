"""Rules for ops that make and describe arrays, and the way in which values lie in memory."""

from collections.abc import Iterable

from xdsl.ir import Attribute, SSAValue

from cubelet.core import abi
from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import BOOL, DType
from cubelet.dialects import simd, variable
from cubelet.dialects.storage_types import ArrayType, spec_of
from cubelet.dialects.types import dtype_of
from cubelet.dialects.variable.storage import scalar_count
from cubelet.lowering.llvm.function import Array, Function, refusal
from cubelet.lowering.llvm.rules import rule
from cubelet.lowering.llvm.types import memory_type
from cubelet.lowering.llvm.writer import Value, Writer, integer, pointer

SHARED_BYTES = integer("%shared_bytes")
SIZED_AT_LAUNCH = pointer("%sized_at_launch")


def to_memory(writer: Writer, value: Value) -> Value:
    return writer.convert("zext", value, "i8") if value.element == "i1" else value


def from_memory(writer: Writer, value: Value, dtype: DType) -> Value:
    return writer.compare("ne", value, value.zeros()) if dtype is BOOL else value


def store_slots(writer: Writer, slots: Value, values: Iterable[Value]) -> None:
    for index, value in enumerate(values):
        address = writer.advance(slots, "i64", integer(index))
        writer.store(to_memory(writer, value), address, "align 8")


def load_slots(writer: Writer, slots: Value, like: Iterable[Value]) -> list[Value]:
    values: list[Value] = []
    for index, (element, _, _) in enumerate(like):
        address = writer.advance(slots, "i64", integer(index))
        value = writer.load("i8" if element == "i1" else element, None, address, "align 8")
        values.append(from_memory(writer, value, BOOL) if element == "i1" else value)
    return values


def plain_type(type: Attribute) -> DType | ArraySpec:
    """The type of a parameter or a result, as an artefact's metadata gives it."""
    return type.data if isinstance(type, ArrayType) else dtype_of(type)


def static_bytes(array: SSAValue) -> int:
    return (scalar_count(array) or 0) * spec_of(array).dtype.size


@rule(variable.ShapeOp)
def emit_shape(fn: Function, op: variable.ShapeOp) -> None:
    fn.define(op.result, fn.arrays[op.array].extents[op.axis.value.data])


@rule(variable.StrideOp)
def emit_stride(fn: Function, op: variable.StrideOp) -> None:
    fn.define(op.result, fn.arrays[op.array].strides[op.axis.value.data])


@rule(variable.ViewOp)
def emit_view(fn: Function, op: variable.ViewOp) -> None:
    source, element = fn.arrays[op.array], memory_type(spec_of(op.array).dtype)
    address = fn.advance(source.address, element, fn.value(op.offset))
    extents, strides = fn.parts(op.extents), fn.parts(op.strides)
    fn.arrays[op.result] = fn.describe(spec_of(op.result), address, extents, strides, source.tag)


@rule(variable.SharedMemoryOp)
def emit_shared_memory(fn: Function, op: variable.SharedMemoryOp) -> None:
    if not isinstance(fn.op, simd.FuncOp):
        raise refusal(op, " outside a kernel")
    spec = spec_of(op.result)
    if scalar_count(op.result) is None:
        extent = fn.binary("udiv", SHARED_BYTES, integer(spec.dtype.size * (spec.item_width or 1)))
        tag = fn.program.alias_tag("sized at launch")
        fn.arrays[op.result] = fn.describe(spec, SIZED_AT_LAUNCH, [extent], (), tag)
    else:
        fn.arrays[op.result] = reserve_scratch(fn, op.result)


def reserve_scratch(fn: Function, array: SSAValue) -> Array:
    address = fn.advance(pointer("%scratch"), "i8", integer(fn.scratch_bytes))
    tag = fn.program.alias_tag(f"shared at {fn.scratch_bytes}")
    # A `nearby` store rewrites bytes outside its array, and LLVM may move it past an access to any
    # other. So a margin lies between each two.
    size = static_bytes(array) + simd.MARGIN
    fn.scratch_bytes += size + -size % abi.ALIGNMENT
    return fn.describe(spec_of(array), address, (), (), tag)


@rule(simd.StackOp)
def emit_stack(fn: Function, op: simd.StackOp) -> None:
    address, size = pointer(fn.fresh("%stack")), static_bytes(op.result)
    # LLVM takes unwritten stack memory for a different value at each use, even in a bounds check.
    fn.prologue += [
        f"{address.text} = alloca [{size} x i8], align {abi.ALIGNMENT}",
        f"call void @llvm.memset({address}, i8 0, i64 {size}, i1 false)",
    ]
    fn.arrays[op.result] = fn.describe(spec_of(op.result), address, (), (), "")
