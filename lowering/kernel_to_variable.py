"""From the `kernel` dialect's declarations and global accesses to `variable` storage."""

from collections import Counter
from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, SSAValue
from xdsl.passes import ModulePass

from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import integer
from cubelet.dialects.builder import Builder
from cubelet.dialects.storage_types import ArrayType, CellType, content_of, spec_of
from cubelet.dialects.types import find_item, item_of
from cubelet.dialects.variable.storage import parameter_group, scalar_count
from cubelet.passes.rewriting import Patterns
from cubelet.passes.structure import at_start, kernels

PATTERNS = Patterns()


def _declare_cell(builder: Builder, content: Attribute) -> SSAValue:
    is_scalar = (item := find_item(content)) is not None and item.width is None
    return builder.value(
        variable.LocalScalarOp if is_scalar else variable.LocalOp, (), CellType(content)
    )


@PATTERNS.rule(kernel.DeclareVarOp, kernel.DeclareLocalVarOp, kernel.DeclareIndexOp)
def declare(
    op: kernel.DeclareVarOp | kernel.InitAccumulatorOp, builder: Builder
) -> Sequence[SSAValue]:
    if not isinstance(type := op.result.type, ArrayType):
        return [_declare_cell(builder, content_of(op.result))]
    storage = variable.SharedMemoryOp if type.data.space == "shared" else variable.LocalArrayOp
    return [builder.value(storage, (), type, {"label": op.label} if op.label else None)]


@PATTERNS.rule(kernel.InitAccumulatorOp)
def init_accumulator(op: kernel.InitAccumulatorOp, builder: Builder) -> Sequence[SSAValue]:
    [storage] = declare(op, builder)
    is_array = isinstance(storage.type, ArrayType)
    dtype, width = (spec_of(storage).dtype, None) if is_array else item_of(content_of(storage))
    start = builder.constant(0 if op.kind.data == "sum" else dtype.extremes[0], dtype, width)
    if is_array:
        bounds = (builder.constant(bound) for bound in (0, scalar_count(storage) or 0, 1))
        with builder.loop(*bounds) as offset:
            builder.write(start, storage, offset, flat=True)
    else:
        builder.set(storage, start)
    return [storage]


@PATTERNS.rule(kernel.InitIndexOp)
def init_index(op: kernel.InitIndexOp, builder: Builder) -> Sequence[SSAValue]:
    builder.set(cell := _declare_cell(builder, op.value.type), op.value)
    return [cell]


@PATTERNS.rule(kernel.SetIndexOp)
def set_index(op: kernel.SetIndexOp, builder: Builder) -> Sequence[SSAValue]:
    builder.set(op.index, op.value)
    return []


@PATTERNS.rule(kernel.LoadGlobalOp)
def load_global(op: kernel.LoadGlobalOp, builder: Builder) -> Sequence[SSAValue]:
    width = item_of(op.result).width
    if op.guard is None:
        return [builder.read(op.array, *op.indices, width=width)]
    loaded = _declare_cell(builder, op.result.type)
    with builder.when(op.guard):
        builder.set(loaded, builder.read(op.array, *op.indices, width=width))
    return [builder.get(loaded)]


@PATTERNS.rule(kernel.StoreGlobalOp)
def store_global(op: kernel.StoreGlobalOp, builder: Builder) -> Sequence[SSAValue]:
    if op.guard is None:
        builder.write(op.value, op.array, *op.indices)
    else:
        with builder.when(op.guard):
            builder.write(op.value, op.array, *op.indices)
    return []


def _bind_parameters(function: kernel.FuncOp) -> None:
    builder, seen = at_start(function.body.block, function), Counter[object]()
    arrays = {"input": variable.GlobalInputArrayOp, "output": variable.GlobalOutputArrayOp}
    for argument in function.body.block.args:
        group = parameter_group(argument.type)
        if argument.first_use is not None:
            op_type = arrays[group] if isinstance(group, str) else variable.GlobalScalarOp
            bound = builder.value(op_type, (), argument.type, {"id": integer(seen[group])})
            argument.replace_all_uses_with(bound)
        seen[group] += 1


class KernelToVariablePass(ModulePass):
    """Turns parameters, declarations and global accesses into `variable` ops.

    Needs: verified IR. Ensures: no kernel uses its block arguments; of the `kernel` dialect, only
    arithmetic, control flow, barriers and diagnostics are left. A guard becomes a `kernel.if`.
    """

    name = "kernel-to-variable"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        PATTERNS.apply(op)
        for function in kernels(op):
            _bind_parameters(function)
