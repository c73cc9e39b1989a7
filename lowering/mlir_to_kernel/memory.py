"""`memref` as arrays. Every access and every view is checked."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import reduce

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, BytesAttr, DenseIntOrFPElementsAttr, ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.traits import SymbolTable

from cubelet.core.dtypes import BOOL, F64, U8
from cubelet.core.errors import CompileError
from cubelet.dialects import kernel, simd, variable
from cubelet.dialects.attributes import string
from cubelet.dialects.builder import Builder
from cubelet.dialects.kernel.host import BLOCK_TYPE
from cubelet.dialects.locations import source_of
from cubelet.dialects.mlir_syntax import ATOMIC_RMW_KINDS
from cubelet.dialects.storage_types import ArrayType, spec_of
from cubelet.dialects.types import ir_type
from cubelet.passes.rewriting import Patterns
from cubelet.passes.structure import at_start, move_ops, terminator

PATTERNS = Patterns()

# The kinds of `memref.atomic_rmw` that we have an equal for.
ATOMIC_KINDS = {
    "addf": "add", "addi": "add", "assign": "swap", "andi": "and", "ori": "or", "xori": "xor",
    "maxs": "max", "mins": "min", "maximumf": "max", "minimumf": "min",
    "maxnumf": "fmax", "minnumf": "fmin",
}  # fmt: skip


def _fail(op: Operation, message: str) -> CompileError:
    return CompileError(f"'{op.name}': {message}", source_of(op))


def _extents(builder: Builder, array: SSAValue) -> list[SSAValue]:
    return [builder.shape(array, axis) for axis in range(spec_of(array).rank)]


def _strides(builder: Builder, array: SSAValue) -> list[SSAValue]:
    return [builder.stride(array, axis) for axis in range(spec_of(array).rank)]


def _product(builder: Builder, values: Sequence[SSAValue]) -> SSAValue:
    return reduce(lambda x, y: builder.compute("mul", x, y), values, builder.constant(1))


def _dense_strides(builder: Builder, extents: Sequence[SSAValue]) -> list[SSAValue]:
    return [_product(builder, extents[axis + 1 :]) for axis in range(len(extents))]


def _mixed(
    builder: Builder, static: Sequence[int | None], values: Sequence[SSAValue]
) -> list[SSAValue]:
    """MLIR lists the constants, with a mark for each place that an operand fills."""
    rest = iter(values)
    return [next(rest) if n in (None, DYNAMIC_INDEX) else builder.constant(n) for n in static]


def _require_equal(builder: Builder, what: str, found: SSAValue, wanted: SSAValue) -> None:
    same = builder.compute("eq", found, wanted)
    builder.require(same, "error", f"{what} must be {{}}, but is {{}}", wanted, found)


def _require_counts(builder: Builder, extents: Sequence[SSAValue]) -> None:
    """Extents are not negative, and their product cannot overflow."""
    size = builder.constant(1, F64)
    for extent in extents:
        is_count = builder.compute("ge", extent, builder.constant(0))
        builder.require(is_count, "error", "an extent cannot be {}", extent)
        size = builder.compute("mul", size, builder.cast(extent, F64))
    fits = builder.compute("lt", size, builder.constant(2.0**56, F64))
    builder.require(fits, "error", "an array of {:.3g} elements is too large", size)


def _view(
    op: Operation,
    builder: Builder,
    offset: SSAValue,
    extents: Sequence[SSAValue],
    strides: Sequence[SSAValue],
) -> Sequence[SSAValue]:
    """A view of the op's first operand, which must be all that the result's type promises."""
    spec = spec_of(op.results[0])
    if spec.rank != len(extents) or spec.dtype is not spec_of(op.operands[0]).dtype:
        raise _fail(op, "the result's rank or element type does not follow from the operands")
    implied = {"dense": spec.rank, "rows": 1, "strided": 0}[spec.layout]
    strides = list(strides)
    for axis, dense in enumerate(_dense_strides(builder, extents)):
        if (extent := spec.shape[axis]) is not None:
            _require_equal(builder, f"extent {axis}", extents[axis], builder.constant(extent))
        if axis >= spec.rank - implied:
            is_used = builder.compute("gt", extents[axis], builder.constant(1))
            stride = builder.compute("where", is_used, strides[axis], dense)
            _require_equal(builder, f"stride {axis}", stride, dense)
            strides[axis] = dense
    operands = (op.operands[0], offset, *extents, *strides)
    return [builder.value(variable.ViewOp, operands, op.results[0].type)]


def allocate(builder: Builder, type: Attribute, extents: Sequence[SSAValue]) -> SSAValue:
    assert isinstance(type, ArrayType)
    _require_counts(builder, extents)
    size = _product(builder, [*extents, builder.constant(type.data.dtype.size)])
    block = builder.value(kernel.AllocateOp, (size,), BLOCK_TYPE)
    operands = (block, builder.constant(0), *extents, *_dense_strides(builder, extents))
    return builder.value(variable.ViewOp, operands, type)


def _release_when_dead(array: SSAValue, op: Operation) -> None:
    """Without this, a loop or a recursion would pile up its temporary arrays."""
    block, owner = op.parent, op.parent_op()
    assert block is not None and owner is not None
    ends = [terminator(block)]
    if isinstance(owner, func.FuncOp) and block is owner.body.first_block:
        ends = [terminator(each) for each in owner.body.blocks]
    for end in ends:
        if not end.successors and not any(isinstance(t, ArrayType) for t in end.operand_types):
            Builder.ahead_of(end).emit(kernel.ReleaseOp, (array,))


@PATTERNS.rule(memref.AllocOp, memref.AllocaOp)
def allocation(op: memref.AllocOp | memref.AllocaOp, builder: Builder) -> Sequence[SSAValue]:
    shape = spec_of(op.memref).shape
    if shape.count(None) != len(op.dynamic_sizes):
        raise _fail(op, "each ? in its type needs one size")
    array = allocate(builder, op.memref.type, _mixed(builder, shape, op.dynamic_sizes))
    if isinstance(op, memref.AllocaOp):
        _release_when_dead(array, op)
    return [array]


@PATTERNS.rule(memref.DeallocOp)
def deallocation(op: memref.DeallocOp, builder: Builder) -> Sequence[SSAValue]:
    builder.emit(kernel.ReleaseOp, op.operands)
    return []


def hoist_globals(module: ModuleOp) -> None:
    """A constant is unpacked where it is got, so get it once for each call."""
    for function in module.ops:
        if isinstance(function, func.FuncOp) and (entry := function.body.first_block):
            for op in [op for op in function.walk() if isinstance(op, memref.GetGlobalOp)]:
                if op is not entry.first_op:
                    move_ops([op], at_start(entry, op))


@PATTERNS.rule(memref.GetGlobalOp)
def global_constant(op: memref.GetGlobalOp, builder: Builder) -> Sequence[SSAValue]:
    symbol, spec = SymbolTable.lookup_symbol(op, op.name_), spec_of(op.memref)
    dense = (
        symbol.initial_value if isinstance(symbol, memref.GlobalOp) and symbol.constant else None
    )
    if not isinstance(dense, DenseIntOrFPElementsAttr):
        raise _fail(op, f"{op.name_} must be a constant memref.global with a value")
    count, stored = len(dense), U8 if spec.dtype is BOOL else spec.dtype
    if spec.shape != tuple(dense.get_shape()) or len(dense.data.data) != count * stored.size:
        raise _fail(op, f"its type is not that of {op.name_}")
    array = allocate(builder, op.memref.type, _mixed(builder, spec.shape, ()))
    if count:
        with builder.loop(*map(builder.constant, (0, count, 1))) as index:
            table = {"table": BytesAttr(dense.data.data)}
            value = builder.value(simd.LookupOp, (index,), ir_type(stored), table)
            builder.write(builder.cast(value, spec.dtype), array, index, flat=True)
    _release_when_dead(array, op)
    return [array]


@PATTERNS.rule(memref.LoadOp)
def load(op: memref.LoadOp, builder: Builder) -> Sequence[SSAValue]:
    return [builder.read(op.memref, *op.indices)]


@PATTERNS.rule(memref.StoreOp)
def store(op: memref.StoreOp, builder: Builder) -> Sequence[SSAValue]:
    builder.write(op.value, op.memref, *op.indices)
    return []


@PATTERNS.rule(memref.AtomicRMWOp)
def atomic(op: memref.AtomicRMWOp, builder: Builder) -> Sequence[SSAValue]:
    kind = ATOMIC_KINDS.get(dict(enumerate(ATOMIC_RMW_KINDS)).get(op.kind.value.data, ""))
    if kind is None or len(op.indices) != spec_of(op.memref).rank:
        raise _fail(op, f"it needs an index for each axis, and one of {', '.join(ATOMIC_KINDS)}")
    return [builder.atomic(kind, op.memref, op.indices, op.value)]


@PATTERNS.rule(memref.DimOp)
def dimension(op: memref.DimOp, builder: Builder) -> Sequence[SSAValue]:
    rank, extent = builder.constant(spec_of(op.source).rank), builder.constant(0)
    builder.emit(kernel.CheckIndexOp, (op.index, rank), (), {"place": string("the shape")})
    for axis, own in enumerate(_extents(builder, op.source)):
        is_asked = builder.compute("eq", op.index, builder.constant(axis))
        extent = builder.compute("where", is_asked, own, extent)
    return [extent]


@PATTERNS.rule(memref.RankOp)
def rank(op: memref.RankOp, builder: Builder) -> Sequence[SSAValue]:
    return [builder.constant(spec_of(op.source).rank)]


@PATTERNS.rule(memref.CastOp)
def cast(op: memref.CastOp, builder: Builder) -> Sequence[SSAValue]:
    extents, strides = _extents(builder, op.source), _strides(builder, op.source)
    return _view(op, builder, builder.constant(0), extents, strides)


@PATTERNS.rule(memref.SubviewOp)
def subview(op: memref.SubviewOp, builder: Builder) -> Sequence[SSAValue]:
    lists = (op.static_offsets, op.static_sizes, op.static_strides)
    operands = (op.offsets, op.sizes, op.strides)
    starts, sizes, steps = (
        _mixed(builder, static.get_values(), values)
        for static, values in zip(lists, operands, strict=True)
    )
    if not len(starts) == len(sizes) == len(steps) == spec_of(op.source).rank:
        raise _fail(op, "it needs an offset, a size and a stride for each axis")
    _require_counts(builder, sizes)
    offset, extents, strides = builder.constant(0), [], []
    wanted = list(spec_of(op.result).shape)
    for axis, (start, size, step) in enumerate(zip(starts, sizes, steps, strict=True)):
        _require_inside(builder, builder.shape(op.source, axis), start, size, step)
        stride = builder.stride(op.source, axis)
        offset = builder.compute("add", offset, builder.compute("mul", start, stride))
        # The result may leave out axes of extent 1.
        is_one = op.static_sizes.get_values()[axis] == 1
        if not is_one or wanted[len(extents) : len(extents) + 1] == [1]:
            extents.append(size)
            strides.append(builder.compute("mul", step, stride))
    return _view(op, builder, offset, extents, strides)


def _require_inside(
    builder: Builder, extent: SSAValue, start: SSAValue, size: SSAValue, step: SSAValue
) -> None:
    """In floats, which cannot wrap round, and are exact for any array that fits in memory."""
    limit, first, count, stride = (builder.cast(v, F64) for v in (extent, start, size, step))
    zero, one = builder.constant(0, F64), builder.constant(1, F64)
    span = builder.compute("mul", builder.compute("sub", count, one), stride)
    last = builder.compute("add", first, span)
    above = builder.compute("ge", builder.compute("min", first, last), zero)
    below = builder.compute("lt", builder.compute("max", first, last), limit)
    is_empty = builder.compute("eq", count, zero)
    inside = builder.compute("or", is_empty, builder.compute("and", above, below))
    template = "a subview of {} elements from {} in steps of {} is out of bounds for extent {}"
    builder.require(inside, "index", template, size, start, step, extent)


@PATTERNS.rule(memref.ExpandShapeOp, memref.CollapseShapeOp)
def reshape(
    op: memref.ExpandShapeOp | memref.CollapseShapeOp, builder: Builder
) -> Sequence[SSAValue]:
    source, groups = op.operands[0], [[n.value.data for n in group] for group in op.reassociation]
    old = _extents(builder, source)
    is_expansion = isinstance(op, memref.ExpandShapeOp)
    fine = (
        _mixed(builder, op.static_output_shape.get_values(), op.output_shape)
        if is_expansion
        else old
    )
    coarse = [
        _product(builder, [fine[axis] for axis in group if axis < len(fine)]) for group in groups
    ]
    if spec_of(source).layout != "dense":
        raise _fail(op, "its source needs the default layout")
    extents = fine if is_expansion else coarse
    _require_counts(builder, extents)
    _require_equal(
        builder, "the number of elements", _product(builder, extents), _product(builder, old)
    )
    return _view(op, builder, builder.constant(0), extents, _dense_strides(builder, extents))


@PATTERNS.rule(memref.CopyOp)
def copy(op: memref.CopyOp, builder: Builder) -> Sequence[SSAValue]:
    source, destination = op.operands
    zero, one = builder.constant(0), builder.constant(1)
    extents = _extents(builder, source)
    for axis, extent in enumerate(extents):
        _require_equal(builder, f"extent {axis}", builder.shape(destination, axis), extent)
    with ExitStack() as loops:
        indices = [loops.enter_context(builder.loop(zero, extent, one)) for extent in extents]
        builder.write(builder.read(source, *indices), destination, *indices)
    return []


@PATTERNS.rule(memref.AssumeAlignmentOp)
def assume_alignment(op: memref.AssumeAlignmentOp, builder: Builder) -> Sequence[SSAValue]:
    return op.operands[: len(op.results)]
