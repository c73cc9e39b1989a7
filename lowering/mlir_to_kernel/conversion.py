"""The steps of the conversion, and its types."""

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    FunctionType,
    IndexType,
    IntegerType,
    MemRefType,
    ModuleOp,
    NoneAttr,
    Signedness,
    StridedLayoutAttr,
    VectorType,
)
from xdsl.ir import Attribute, Operation, SSAValue, Use
from xdsl.rewriter import Rewriter

from cubelet.core.arrays import ArraySpec, Layout
from cubelet.core.errors import CompileError
from cubelet.core.plugins import OUR_DIALECTS
from cubelet.dialects.locations import source_of
from cubelet.dialects.storage_types import ArrayType, array_type
from cubelet.dialects.types import INDEX_TYPE, find_item, ir_type
from cubelet.lowering.mlir_to_kernel import (
    arithmetic,
    control,
    has_foreign_types,
    is_foreign,
    memory,
    parallel,
)

_READERS = (memref.LoadOp, memref.DimOp, memref.RankOp)
_VIEWS = (memref.CastOp, memref.SubviewOp, memref.ExpandShapeOp, memref.CollapseShapeOp)


def convert(module: ModuleOp) -> None:
    _convert_types(module)
    memory.hoist_globals(module)
    parallel.outline_loops(module)
    for patterns in (memory.PATTERNS, arithmetic.PATTERNS, control.PATTERNS):
        patterns.apply(module)
    for op in list(module.walk()):
        if isinstance(op, memref.GlobalOp):
            Rewriter.erase_op(op)
        elif is_foreign(op):
            raise CompileError(f"'{op.name}' is not supported", source_of(op))


def _layout(type: MemRefType, op: Operation) -> Layout:
    if isinstance(type.layout, NoneAttr):
        return "dense"
    if not isinstance(type.layout, StridedLayoutAttr):
        raise CompileError(f"{type} needs the default or a strided layout", source_of(op))
    return "rows" if type.layout.get_strides()[-1:] == (1,) else "strided"


def _convert_type(type: Attribute, op: Operation) -> Attribute:
    if isinstance(type, IndexType):
        return INDEX_TYPE
    if isinstance(type, MemRefType):
        item = find_item(_convert_type(type.element_type, op))
        if item is None or item.width:
            raise CompileError(f"{type} must hold integers or floats", source_of(op))
        shape = tuple(None if extent == DYNAMIC_INDEX else extent for extent in type.get_shape())
        return array_type(ArraySpec(item.dtype, shape, "output", _layout(type, op)))
    if isinstance(type, IntegerType) and type.signedness.data is Signedness.SIGNED:
        type = IntegerType(type.width)
    if (item := find_item(type)) is not None:
        return ir_type(*item)
    if type.name.startswith("builtin.") or "." not in type.name or isinstance(type, VectorType):
        raise CompileError(f"the type {type} is not supported", source_of(op))
    return type


def _with_views(array: SSAValue) -> list[SSAValue]:
    found = [array]
    for each in found:
        found += (
            use.operation.results[0] for use in each.uses if isinstance(use.operation, _VIEWS)
        )
    return found


def _only_reads(use: Use) -> bool:
    is_source = isinstance(use.operation, memref.CopyOp) and use.index == 0
    return is_source or isinstance(use.operation, _READERS + _VIEWS)


def _inputs(module: ModuleOp) -> set[SSAValue]:
    """The arguments from Python that nothing writes, which may be read-only, and their views."""
    called = {op.callee.string_value() for op in module.walk() if isinstance(op, func.CallOp)}
    found = set[SSAValue]()
    for op in module.walk():
        if isinstance(op, func.FuncOp) and op.sym_name.data not in called and op.body.blocks:
            for arrays in map(_with_views, op.body.blocks[0].args):
                if all(_only_reads(use) for array in arrays for use in array.uses):
                    found.update(arrays)
    return found


def _convert_types(module: ModuleOp) -> None:
    unwritten = _inputs(module)
    for op in module.walk():
        if op.dialect_name() not in OUR_DIALECTS and has_foreign_types(op):
            raise CompileError(f"no pattern lowers {op.name}", source_of(op))
    for op in list(module.walk()):
        arguments = [a for region in op.regions for block in region.blocks for a in block.args]
        for value in (*op.results, *arguments):
            type = _convert_type(value.type, op)
            if type == value.type:
                continue
            if isinstance(type, ArrayType) and value in unwritten:
                type = array_type(type.data._replace(space="input"))
            Rewriter.replace_value_with_new_type(value, type).name_hint = value.name_hint
        if isinstance(op, func.FuncOp):
            inputs, outputs = (
                [_convert_type(type, op) for type in types]
                for types in (op.function_type.inputs, op.function_type.outputs)
            )
            if (entry := op.body.first_block) is not None:
                inputs = list(entry.arg_types)
            op.function_type = FunctionType.from_lists(inputs, outputs)
