"""The rules of the `simd` dialect. Here a lane of the interpreter is a whole cube."""

from typing import NoReturn

import numpy as np
from xdsl.ir import Operation, SSAValue

from cubelet.dialects import simd
from cubelet.dialects.types import dtype_of, item_of
from cubelet.interpreter import arrays, kernel, variable
from cubelet.interpreter.lanes import Array, pick
from cubelet.interpreter.machine import Machine
from cubelet.interpreter.memory import Access, undefined
from cubelet.interpreter.rules import Rules

SimdFunctions = rules = Rules()

rules.of(simd.ConstantOp)(variable.constant)
rules.of(simd.ComputeOp)(kernel.compute)
rules.of(simd.SplatOp)(variable.make_item)
rules.of(simd.PrintOp)(kernel.print_message)
rules.of(simd.StackOp)(arrays.allocation)

Transfer = simd.LoadOp | simd.StoreOp | simd.GatherOp | simd.ScatterOp


def _locate(machine: Machine, op: Transfer, moved: SSAValue, rows: Array) -> Access:
    if isinstance(op, simd.GatherOp | simd.ScatterOp):
        steps, margin = pick(machine.values[op.indices], rows), 0
    else:
        steps, margin = np.arange(item_of(moved).width or 1), simd.MARGIN if op.nearby else 0
    mask = None if op.mask is None else pick(machine.values[op.mask], rows)
    offsets = pick(machine.values[op.offset], rows)[:, None] + steps
    if margin:  # The promise holds for inactive lanes too.
        machine.access(op, op.array, rows, offsets, margin=margin)
    is_load = isinstance(op, simd.LoadOp)
    return machine.access(op, op.array, rows, offsets, mask, margin if is_load else 0)


@rules.of(simd.LoadOp, simd.GatherOp)
def load(machine: Machine, op: simd.LoadOp | simd.GatherOp, *_: Array) -> Array:
    rows = machine.lanes.rows
    return arrays.loaded(machine, _locate(machine, op, op.result, rows), rows, op.result)


@rules.of(simd.StoreOp, simd.ScatterOp)
def store(machine: Machine, op: simd.StoreOp | simd.ScatterOp, *_: Array) -> None:
    rows = machine.lanes.rows
    _locate(machine, op, op.value, rows).store(arrays.stored(machine.values[op.value], rows))


@rules.of(simd.AtomicOp)
def atomic(machine: Machine, op: simd.AtomicOp, _: Array, offset: Array, *values: Array) -> Array:
    rows = machine.lanes.rows
    access = machine.access(op, op.array, rows, pick(offset, rows)[:, None])
    operands = [pick(value, rows) for value in values]
    old = arrays.update_atomically(machine, op.kind.data, access, operands)
    return machine.lanes.spread(rows, old)


@rules.of(simd.TallyOp)
def tally(machine: Machine, op: simd.TallyOp, _: Array) -> tuple[Array, Array]:
    return arrays.allocation(machine, op), np.array([False])


@rules.of(simd.FailOp)
def fail(machine: Machine, op: simd.FailOp, unit: Array, *values: Array) -> NoReturn:
    lane = int(machine.lanes.rows[0])
    fault, template, number = op.fault.data, op.template.data, int(unit[lane % len(unit)])
    machine.lanes.fail(lane, op, fault, template, values, op.label_texts, number)


@rules.of(simd.ConcatOp)
def concat(machine: Machine, op: Operation, *parts: Array) -> Array:
    rows = np.arange(max(map(len, parts)))
    return np.concatenate([arrays.stored(part, rows) for part in parts], axis=1)


@rules.of(simd.PermuteOp)
def permute(machine: Machine, op: Operation, source: Array, chosen: Array) -> Array:
    exists = (chosen >= 0) & (chosen < source.shape[1])
    moved = np.take_along_axis(source, np.where(exists, chosen, 0), axis=1)
    return np.where(exists, moved, undefined(1, dtype_of(op.results[0])))


@rules.of(simd.ShuffleOp)
def shuffle(machine: Machine, op: simd.ShuffleOp, source: Array) -> Array:
    return permute(machine, op, source, np.array([op.lanes.get_values()]))


@rules.of(simd.ExtractOp)
def extract(machine: Machine, op: Operation, vector: Array, lane: Array) -> Array:
    exists = (lane >= 0) & (lane < vector.shape[1])
    machine.lanes.require(exists, op, "error", "the vector has no lane {}", (lane,))
    return variable.item_get(machine, op, vector, lane)


@rules.of(simd.MaskTestOp)
def mask_test(machine: Machine, op: simd.MaskTestOp, mask: Array) -> Array:
    return np.asarray(mask.any(axis=1) if op.kind.data == "any" else mask.all(axis=1))


@rules.of(simd.MaskBitsOp)
def mask_bits(machine: Machine, op: Operation, mask: Array) -> Array:
    return (mask.astype(np.uint64) << np.arange(mask.shape[1], dtype=np.uint64)).sum(axis=1)


@rules.of(simd.LookupOp)
def lookup(machine: Machine, op: simd.LookupOp, index: Array) -> Array:
    table = np.frombuffer(op.table.data, dtype_of(op.result).numpy)
    exists = ((index >= 0) & (index < len(table))).reshape(len(index), -1).all(axis=1)
    machine.lanes.require(np.asarray(exists), op, "error", "the table has no such entry")
    return table.take(index, mode="clip")
