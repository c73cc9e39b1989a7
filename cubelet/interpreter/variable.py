"""The rules of the `variable` dialect."""

import numpy as np
from xdsl.ir import Operation

from cubelet.core import messages
from cubelet.dialects import variable
from cubelet.dialects.constants import ConstantOp
from cubelet.dialects.storage_types import ArrayType, spec_of
from cubelet.dialects.types import item_of
from cubelet.dialects.variable.origins import label_of
from cubelet.interpreter import arrays, matrices, subcubes, tiles
from cubelet.interpreter.kernel import declare
from cubelet.interpreter.lanes import Array, pick
from cubelet.interpreter.machine import Machine
from cubelet.interpreter.memory import BLOCK, OFFSET, extents_of, make_reference, strides_of
from cubelet.interpreter.rules import Rules

VariableFunctions = rules = Rules(subcubes.rules, matrices.rules, tiles.rules)

rules.of(variable.LocalOp, variable.LocalScalarOp)(declare)
rules.of(variable.SharedMemoryOp, variable.LocalArrayOp)(arrays.allocation)


@rules.of(variable.GlobalInputArrayOp, variable.GlobalOutputArrayOp, variable.GlobalScalarOp)
def parameter(machine: Machine, op: variable.ParameterOp) -> Array:
    return machine.values[op.parameter]


@rules.of(variable.ConstantScalarOp)
def constant(machine: Machine, op: ConstantOp) -> Array:
    return op.value[None]


@rules.of(variable.GetOp)
def get(machine: Machine, op: Operation, content: Array) -> Array:
    return content


@rules.of(*variable.POSITIONS.values())
def position(machine: Machine, op: variable.PositionOp) -> Array:
    return machine.position(op.FAMILY, op.AXIS)


@rules.of(variable.RankOp)
def rank(machine: Machine, op: Operation) -> Array:
    types = machine.lanes.kernel.body.block.arg_types
    ranks = [type.data.rank for type in types if isinstance(type, ArrayType)]
    return np.array([max(ranks, default=0)], np.int64)


@rules.of(variable.SubcubeDimOp)
def subcube_dim(machine: Machine, op: Operation) -> Array:
    return np.array([machine.lanes.kernel.subcube_dim], np.int64)


@rules.of(variable.ReadOp)
def read(machine: Machine, op: variable.ReadOp, *_: Array) -> Array:
    rows = machine.lanes.rows
    access = arrays.locate(machine, op, op.array, op.indices, op.result, rows)
    return arrays.loaded(machine, access, rows, op.result)


@rules.of(variable.WriteOp)
def write(machine: Machine, op: variable.WriteOp, *values: Array) -> None:
    rows = machine.lanes.rows
    access = arrays.locate(machine, op, op.array, op.indices, op.value, rows)
    access.store(arrays.stored(values[-1], rows))


@rules.of(variable.PrefetchOp)
def prefetch(*_: object) -> None:
    """There is no cache to fill."""


@rules.of(variable.AtomicOp)
def atomic(machine: Machine, op: variable.AtomicOp, *_: Array) -> Array:
    rows = machine.actors(op)
    access = arrays.locate(machine, op, op.array, op.indices, op.result, rows)
    operands = [pick(value, rows) for value in machine.get_values(op.values)]
    old = arrays.update_atomically(machine, op.kind.data, access, operands)
    # The lane that acts for a whole cube hands its result to those that follow it.
    return old[rows.searchsorted(np.arange(machine.lanes.count), side="right") - 1]


@rules.of(variable.ShapeOp)
def shape(machine: Machine, op: variable.ShapeOp, array: Array) -> Array:
    return extents_of(array)[op.axis.value.data]


@rules.of(variable.StrideOp)
def stride(machine: Machine, op: variable.StrideOp, array: Array) -> Array:
    return strides_of(array)[op.axis.value.data]


@rules.of(variable.SliceOp)
def window(machine: Machine, op: variable.SliceOp, array: Array, start: Array, end: Array) -> Array:
    axis, extents, strides = op.axis.value.data, extents_of(array), strides_of(array)
    place = messages.literal(f"axis {axis} of {label_of(op.array)}")
    template = f"slice [{{}}, {{}}) is out of bounds for {place} with extent {{}}"
    inside = (start >= 0) & (start <= end) & (end <= extents[axis])
    machine.lanes.require(inside, op, "index", template, (start, end, extents[axis]))
    offset = array[:, OFFSET] + start * strides[axis] * spec_of(op.array).dtype.size
    extents[axis] = end - start
    return make_reference(array[:, BLOCK], offset, extents, strides)


@rules.of(variable.ViewOp)
def view(machine: Machine, op: variable.ViewOp, array: Array, offset: Array, *_: Array) -> Array:
    start = array[:, OFFSET] + offset * spec_of(op.array).dtype.size
    extents, strides = machine.get_values(op.extents), machine.get_values(op.strides)
    return make_reference(array[:, BLOCK], start, extents, strides)


@rules.of(variable.MakeItemOp)
def make_item(machine: Machine, op: Operation, *scalars: Array) -> Array:
    item = np.stack(np.broadcast_arrays(*scalars), axis=1)
    return np.broadcast_to(item, (len(item), item_of(op.results[0]).width or 1))


@rules.of(variable.ItemGetOp)
def item_get(machine: Machine, op: Operation, item: Array, index: Array) -> Array:
    return np.take_along_axis(item, index[:, None] % item.shape[1], axis=1)[:, 0]


@rules.of(variable.ItemSetOp)
def item_set(machine: Machine, op: Operation, item: Array, index: Array, scalar: Array) -> Array:
    width = item.shape[1]
    return np.where(np.arange(width) == index[:, None] % width, scalar[:, None], item)
