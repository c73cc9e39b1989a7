"""`scf.parallel` as a kernel and its launch.

The last induction variable runs along the units, and the others number the cubes along y. Each
cube reduces its own values in a tree, and the host folds the cubes' results in order, so the
result does not depend on the number of threads.
"""

from collections.abc import Sequence
from itertools import count
from typing import cast

from xdsl.dialects import func, memref, scf
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.traits import ConstantLike, SymbolTable

from cubelet.core.arrays import ArraySpec
from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import segments
from cubelet.dialects.builder import Builder
from cubelet.dialects.storage_types import ArrayType, array_type, spec_of
from cubelet.dialects.types import dtype_of, find_item
from cubelet.dialects.variable.storage import MAX_LOCAL_BYTES, scalar_count
from cubelet.lowering.mlir_to_kernel.control import counted_loop, inline, require_positive
from cubelet.lowering.mlir_to_kernel.memory import allocate
from cubelet.passes.remarks import remark
from cubelet.passes.structure import move_ops, nested_ops, terminator

_MAX_INLINED_CALLS = 64


def outline_loops(module: ModuleOp) -> None:
    nested: set[Operation] = set()
    for op in nested_ops(module):
        if isinstance(op, scf.ParallelOp) and op.step and op not in nested:
            _inline_calls(op)
            if obstacle := next(filter(None, map(_obstacle, nested_ops(op))), None):
                remark(op, f"this loop runs as scalar code on one thread: {obstacle}")
            else:
                nested.update(nested_ops(op))
                _replace(op, _launch(op, module))
    for op in reversed(nested_ops(module)):
        if isinstance(op, scf.ParallelOp):
            _replace(op, _serial_loops(op, Builder.ahead_of(op), [], op.initVals))


def _replace(op: Operation, results: Sequence[SSAValue]) -> None:
    Rewriter.replace_op(op, (), results)


def _inline_calls(loop: scf.ParallelOp) -> None:
    for _ in range(_MAX_INLINED_CALLS):
        call = next((op for op in loop.walk() if isinstance(op, func.CallOp)), None)
        callee = SymbolTable.lookup_symbol(call, call.callee) if call else None
        if not (call and isinstance(callee, func.FuncOp) and len(callee.body.blocks) == 1):
            return
        if any(isinstance(op, func.CallOp) and op.callee == call.callee for op in callee.walk()):
            return
        _replace(call, _copy(Builder.ahead_of(call), callee.body.block, call.arguments))


def _copy(builder: Builder, block: Block, arguments: Sequence[SSAValue]) -> list[SSAValue]:
    """As `inline`, but leaves the block as it is."""
    values = dict[SSAValue, SSAValue](zip(block.args, arguments, strict=True))
    for op in list(block.ops)[:-1]:
        builder.insert(op.clone(values))
    return [values.get(value, value) for value in terminator(block).operands]


def _is_private(op: Operation) -> bool:
    """Whether an op allocates an array that can belong to one unit."""
    if not isinstance(op, memref.AllocaOp) or (scalars := scalar_count(op.memref)) is None:
        return False
    return scalars * spec_of(op.memref).dtype.size <= MAX_LOCAL_BYTES and all(
        isinstance(use.operation, memref.LoadOp | memref.StoreOp) for use in op.memref.uses
    )


def _obstacle(op: Operation) -> str | None:
    if isinstance(op, func.CallOp):
        return f"{op.callee} cannot be inlined"
    if isinstance(op, memref.AllocOp | memref.AllocaOp | memref.DeallocOp) and not _is_private(op):
        return f"it holds a {op.name} that is not a small array for loads and stores"
    if op.dialect_name() != "memref" and any(isinstance(t, ArrayType) for t in op.result_types):
        return f"its {op.name} gives a memref"
    if isinstance(op, scf.ReduceOp) and not all(map(_is_scalar, op.args)):
        return "it reduces something other than scalars"
    return None


def _is_scalar(value: SSAValue) -> bool:
    return (item := find_item(value.type)) is not None and item.width is None


def _combine(
    op: scf.ParallelOp, builder: Builder, left: Sequence[SSAValue], right: Sequence[SSAValue]
) -> list[SSAValue]:
    parts = zip(terminator(op.body.block).regions, left, right, strict=True)
    return [_copy(builder, region.block, (x, y))[0] for region, x, y in parts]


def _serial_loops(
    op: scf.ParallelOp, builder: Builder, counters: list[SSAValue], totals: Sequence[SSAValue]
) -> Sequence[SSAValue]:
    if (axis := len(counters)) == len(op.step):
        return _combine(op, builder, totals, inline(builder, op.body.block, counters))
    require_positive(builder, op.step[axis])
    return counted_loop(
        builder,
        (op.lowerBound[axis], op.upperBound[axis], op.step[axis]),
        totals,
        lambda counter, carried: _serial_loops(op, builder, [*counters, counter], carried),
    )


def _launch(op: scf.ParallelOp, module: ModuleOp) -> Sequence[SSAValue]:
    host, size = Builder.ahead_of(op), 256 if len(op.step) == 1 else 64
    zero, one, counts = host.constant(0), host.constant(1), []
    for lower, upper, step in zip(op.lowerBound, op.upperBound, op.step, strict=True):
        require_positive(host, step)
        span = host.compute("max", host.compute("sub", upper, lower), zero)
        counts.append(host.compute("ceil_div", span, step))
    columns, rows = host.compute("ceil_div", counts[-1], host.constant(size)), one
    for trips in counts[:-1]:
        rows = host.compute("mul", rows, trips)
    cubes = host.compute("mul", columns, rows)
    partials = [
        allocate(host, array_type(ArraySpec(dtype_of(value), (None,), "output")), [cubes])
        for value in op.initVals
    ]
    body = Block()
    _build_unit(op, Builder(body, op.location), size, counts, partials)
    name, arguments = _outline(body, size, op, module)
    properties = {"kernel": SymbolRefAttr(name), **segments(1, 1, 1, 0, len(arguments))}
    host.emit(kernel.LaunchOp, (columns, rows, one, *arguments), (), properties)

    def fold(cube: SSAValue, totals: list[SSAValue]) -> list[SSAValue]:
        return _combine(op, host, totals, [host.read(array, cube) for array in partials])

    results = counted_loop(host, (zero, cubes, one), op.initVals, fold) if partials else []
    for array in partials:
        host.emit(kernel.ReleaseOp, (array,))
    return results


def _build_unit(
    op: scf.ParallelOp,
    unit: Builder,
    size: int,
    counts: Sequence[SSAValue],
    partials: Sequence[SSAValue],
) -> None:
    numbers, row = [unit.position("absolute_pos", 0)], unit.position("cube_pos", 1)
    for trips in reversed(counts[1:-1]):
        numbers.append(unit.compute("rem", row, trips))
        row = unit.compute("div", row, trips)
    numbers = [row, *reversed(numbers)][-len(counts) :]
    counters = [
        unit.compute("add", lower, unit.compute("mul", number, step))
        for lower, number, step in zip(op.lowerBound, numbers, op.step, strict=True)
    ]
    shared_types = (ArraySpec(spec_of(array).dtype, (size,), "shared") for array in partials)
    parts = [unit.value(variable.SharedMemoryOp, (), array_type(spec)) for spec in shared_types]
    lane = unit.position("unit_pos", 0)
    with unit.when(unit.compute("lt", numbers[-1], counts[-1])):
        for part, value in zip(parts, inline(unit, op.body.block, counters), strict=True):
            unit.write(value, part, lane)
    for half in (size >> level for level in range(1, size.bit_length()) if parts):
        unit.emit(kernel.LocalBarrierOp)
        distance = unit.constant(half)
        has_partner = unit.compute("lt", unit.compute("add", numbers[-1], distance), counts[-1])
        with unit.when(unit.compute("lt", lane, distance)), unit.when(has_partner):
            own = [unit.read(part, lane) for part in parts]
            other = [unit.read(part, unit.compute("add", lane, distance)) for part in parts]
            for part, value in zip(parts, _combine(op, unit, own, other), strict=True):
                unit.write(value, part, lane)
    if parts:
        with unit.when(unit.compute("eq", lane, unit.constant(0))):
            for array, part in zip(partials, parts, strict=True):
                unit.write(unit.read(part, lane), array, unit.position("cube_pos"))
    unit.emit(kernel.ReturnOp)


def _outline(
    body: Block, size: int, loop: Operation, module: ModuleOp
) -> tuple[str, list[SSAValue]]:
    """Make a kernel of `body`. Returns its name, and the values that it needs from outside."""
    ops = nested_ops(body)
    outside = dict.fromkeys(
        value for op in ops for value in op.operands if not body.is_ancestor(value.owner)
    )
    constants = [
        v for v in outside if isinstance(v.owner, Operation) and v.owner.has_trait(ConstantLike)
    ]
    passed = [value for value in outside if value not in constants]
    host = next(op for op in module.ops if op.is_ancestor(loop))
    stem = host.sym_name.data if isinstance(host, func.FuncOp) else "loop"
    names = (f"{stem}.parallel{number or ''}" for number in count())
    name = next(name for name in names if SymbolTable.lookup_symbol(module, name) is None)
    parameters = [(value.name_hint or "value", value.type) for value in passed]
    function = kernel.FuncOp.declare(name, parameters, (size, 1, 1))
    function.location = loop.location
    module.body.block.insert_op_before(function, host)
    builder = Builder(function.body.block, loop.location)
    inner = dict[SSAValue, SSAValue](zip(passed, function.body.block.args, strict=True))
    for value in constants:
        builder.insert(cast(Operation, value.owner).clone(inner))
    move_ops(list(body.ops), builder)
    for op in ops:
        op.operands = [inner.get(value, value) for value in op.operands]
    for op in filter(_is_private, ops):
        local = array_type(spec_of(op.results[0])._replace(space="local", layout="dense"))
        _replace(op, [Builder.ahead_of(op).value(variable.LocalArrayOp, (), local)])
    return name, passed
