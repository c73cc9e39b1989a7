"""The rules of the `kernel` dialect. Its control flow is the scheduler's."""

import sys
import time

import numpy as np
from xdsl.ir import Operation, SSAValue

from cubelet.core import abi, messages
from cubelet.core.dtypes import U8
from cubelet.core.faults import grid_problem
from cubelet.dialects import kernel
from cubelet.dialects.elementwise import ElementwiseOp
from cubelet.dialects.entry import EntryOp
from cubelet.dialects.reporting import MessageOp
from cubelet.dialects.storage_types import ArrayType, content_of, spec_of
from cubelet.dialects.types import dtype_of, item_of
from cubelet.dialects.variable.storage import scalar_count
from cubelet.interpreter import arrays
from cubelet.interpreter.lanes import Array, pick
from cubelet.interpreter.machine import Machine
from cubelet.interpreter.memory import (
    BLOCK,
    EXTENTS,
    OFFSET,
    Access,
    Block,
    make_reference,
    undefined,
)
from cubelet.interpreter.rules import Rules

KernelFunctions = rules = Rules()


@rules.of(kernel.UnaryOp, kernel.BinaryOp, kernel.TernaryOp, kernel.WhereOp)
def compute(machine: Machine, op: ElementwiseOp, *operands: Array) -> Array:
    return machine.compute(op.function_name.data, operands, dtype_of(op.result))


@rules.of(kernel.DeclareVarOp, kernel.DeclareLocalVarOp, kernel.DeclareIndexOp)
def declare(machine: Machine, op: Operation) -> Array:
    """An array is a reference, and the value of a cell is what it holds."""
    if isinstance(op.results[0].type, ArrayType):
        return arrays.allocation(machine, op)
    if isinstance(content := content_of(op.results[0]), ArrayType):
        return np.zeros((1, EXTENTS + 2 * content.data.rank), np.int64)
    dtype, width = item_of(content)
    return np.zeros((1, width) if width else 1, dtype.numpy)


@rules.of(kernel.InitAccumulatorOp)
def init_accumulator(machine: Machine, op: kernel.InitAccumulatorOp) -> Array:
    storage, is_array = declare(machine, op), isinstance(op.result.type, ArrayType)
    dtype = spec_of(op.result).dtype if is_array else dtype_of(content_of(op.result))
    start = np.asarray(0 if op.kind.data == "sum" else dtype.extremes[0], dtype.numpy)
    if not is_array:
        return np.full_like(storage, start)
    rows, machine.values[op.result] = machine.lanes.rows, storage
    offsets = pick(np.arange(scalar_count(op.result) or 0)[None], rows)
    machine.access(op, op.result, rows, offsets).store(start)
    return storage


@rules.of(kernel.InitIndexOp)
def init_index(machine: Machine, op: Operation, value: Array) -> Array:
    return value


def _guarded(
    machine: Machine, op: kernel.LoadGlobalOp | kernel.StoreGlobalOp, moved: SSAValue
) -> tuple[Access, Array]:
    lanes, active = machine.lanes, machine.lanes.active
    try:
        lanes.active = active if op.guard is None else active & machine.values[op.guard]
        return arrays.locate(machine, op, op.array, op.indices, moved, lanes.rows), lanes.rows
    finally:
        lanes.active = active


@rules.of(kernel.LoadGlobalOp)
def load_global(machine: Machine, op: kernel.LoadGlobalOp, *_: Array) -> Array:
    return arrays.loaded(machine, *_guarded(machine, op, op.result), op.result)


@rules.of(kernel.StoreGlobalOp)
def store_global(machine: Machine, op: kernel.StoreGlobalOp, *_: Array) -> None:
    access, rows = _guarded(machine, op, op.value)
    access.store(arrays.stored(machine.values[op.value], rows))


@rules.of(kernel.PrintOp)
def print_message(machine: Machine, op: MessageOp, *values: Array) -> None:
    template, labels = op.template.data, op.label_texts
    for lane in machine.actors(op):
        shown = [value[lane % len(value)] for value in values]
        sys.stdout.write(messages.render(template, shown, labels))


@rules.of(kernel.AssertOp)
def check(machine: Machine, op: kernel.AssertOp, condition: Array, *values: Array) -> None:
    machine.lanes.require(condition, op, op.fault.data, op.template.data, values, op.label_texts)


@rules.of(kernel.CheckIndexOp)
def check_index(machine: Machine, op: kernel.CheckIndexOp, index: Array, extent: Array) -> None:
    inside = (index >= 0) & (index < extent)
    machine.lanes.require(inside, op, "index", op.template, (index, extent))


@rules.of(kernel.LaunchOp)
def launch(machine: Machine, op: kernel.LaunchOp, *values: Array) -> None:
    x, y, z = (int(value[0]) for value in values[:3])
    shared_bytes = 0 if op.shared_bytes is None else int(values[3][0])
    if problem := grid_problem((x, y, z), shared_bytes):
        machine.lanes.fail(0, op, "error", problem)
    entry = machine.symbols[op.kernel.root_reference.data]
    assert isinstance(entry, EntryOp)
    machine.run_grid(entry, (x, y, z), machine.get_values(op.arguments), shared_bytes)


@rules.of(kernel.AllocateOp)
def allocate(machine: Machine, op: Operation, size: Array) -> Array:
    if (length := int(size[0])) < 0:
        raise MemoryError(f"cannot allocate {length} bytes")
    padded = undefined(length + abi.ALIGNMENT, U8)
    data = padded[-padded.ctypes.data % abi.ALIGNMENT :][:length]
    number = machine.memory.add(Block(data, length))
    machine.memory.releasable.add(number)
    return make_reference(number, 0, [length], [1])


@rules.of(kernel.CopyOp)
def copy(machine: Machine, op: kernel.CopyOp, source: Array, target: Array) -> None:
    read, written = (machine.memory.export(x, spec_of(op.target)) for x in (source, target))
    written[:] = read[: len(written)]


@rules.of(kernel.ClockOp)
def clock(machine: Machine, op: Operation) -> Array:
    return np.array([time.monotonic_ns()], np.int64)


@rules.of(kernel.ForkOp)
def fork(machine: Machine, op: kernel.ForkOp, *arguments: Array) -> Array | list[Array]:
    results: list[Array] = []
    for name in op.functions:
        callee = machine.symbols[name.root_reference.data]
        count = len(callee.regions[0].blocks[0].args)
        results += machine.call_op(callee, arguments[:count])
        arguments = arguments[count:]
    return results[0] if len(results) == 1 else results


@rules.of(kernel.ReleaseOp)
def release(machine: Machine, op: Operation, array: Array) -> None:
    if array[0, OFFSET] == 0 and int(array[0, BLOCK]) in machine.memory.releasable:
        machine.memory.blocks.pop(int(array[0, BLOCK]), None)
