"""What the rules of several dialects do with arrays: allocate, index, and update atomically."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Operation, SSAValue

from cubelet.core import messages
from cubelet.core.dtypes import U8, DType
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.types import item_of
from cubelet.dialects.variable.origins import label_of
from cubelet.dialects.variable.storage import scalar_count
from cubelet.interpreter.lanes import Array, pick
from cubelet.interpreter.machine import Machine
from cubelet.interpreter.memory import (
    Access,
    dense_strides,
    extents_of,
    make_reference,
    strides_of,
)


def allocation(machine: Machine, op: Operation) -> Array:
    """The shared or local array of an op, which is the same each time that the op runs."""
    lanes, spec, count = machine.lanes, spec_of(op.results[0]), scalar_count(op.results[0])
    owners = lanes.cube if spec.space == "shared" else np.arange(lanes.count)
    if op not in lanes.storage:
        if count is not None:
            block = machine.memory.allocate(count * spec.dtype.size, spec.dtype, owners)
        elif (block := lanes.storage.get(None)) is None:
            block = lanes.storage[None] = machine.memory.allocate(lanes.shared_bytes, U8, owners)
        launched = lanes.shared_bytes // (spec.dtype.size * (spec.item_width or 1))
        extents = [launched if extent is None else extent for extent in spec.shape]
        lanes.storage[op] = make_reference(block, 0, extents, dense_strides(extents, spec))
    return lanes.storage[op]


def check_index(
    machine: Machine, op: Operation, array: SSAValue, axis: int, index: Array, extent: Array
) -> None:
    if (machine.lanes.active & ~(inside := (index >= 0) & (index < extent))).any():
        place = label_of(array) if spec_of(array).rank == 1 else f"axis {axis} of {label_of(array)}"
        template = f"index {{}} is out of bounds for {messages.literal(place)} with extent {{}}"
        machine.lanes.require(inside, op, "index", template, (index, extent))


def locate(
    machine: Machine,
    op: Operation,
    array: SSAValue,
    indices: Sequence[SSAValue],
    moved: SSAValue,
    rows: Array,
) -> Access:
    """Check the indices of an access to one item or run, and find its scalars."""
    at, width = machine.get_values(indices), item_of(moved).width or 1
    if "flat" in op.properties:
        offset = at[0]
    else:
        reference, offset = machine.values[array], np.zeros(1, np.int64)
        extents = extents_of(reference)
        for axis, stride in enumerate(strides_of(reference)):
            check_index(machine, op, array, axis, at[axis], extents[axis])
            offset = offset + at[axis] * stride
        if width > 1 and spec_of(array).item_width is None:
            check_index(machine, op, array, len(at) - 1, at[-1] + (width - 1), extents[-1])
    return machine.access(op, array, rows, pick(offset, rows)[:, None] + np.arange(width))


def loaded(machine: Machine, access: Access, rows: Array, result: SSAValue) -> Array:
    values = access.load()
    return machine.lanes.spread(rows, values if item_of(result).width else values[:, 0])


def stored(value: Array, rows: Array) -> Array:
    return pick(value if value.ndim == 2 else value[:, None], rows)


def update_atomically(
    machine: Machine, kind: str, access: Access, operands: Sequence[Array]
) -> Array:
    """Apply an atomic in each lane of an access, and give the old values."""
    found = access.load()[:, 0]
    for scalars, chosen, places in access.parts:
        waiting = np.arange(len(found))[:, None][chosen].reshape(-1)
        order = places.reshape(-1).argsort(kind="stable")
        waiting, places = waiting[order], places.reshape(-1)[order]
        # In each turn go all lanes that would change nothing, and then one more for each place.
        while len(waiting):
            found[waiting] = old = scalars[places]
            new = _atomic(machine, kind, old, [value[waiting] for value in operands], access.dtype)
            changes = _bits(new) != _bits(old)
            waiting, places, new = waiting[changes], places[changes], new[changes]
            if len(waiting):
                first = np.concatenate(([True], places[1:] != places[:-1]))
                scalars[places[first]] = new[first]
                waiting, places = waiting[~first], places[~first]
                machine.atomic_changes += 1
    return found


def _bits(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def _atomic(
    machine: Machine, kind: str, old: Array, operands: Sequence[Array], dtype: DType
) -> Array:
    match kind, operands:
        case "load", _:
            return old
        case (("store" | "swap"), [value]):
            return value
        case "inc", [limit]:
            return np.where(old >= limit, 0, old + 1)
        case "dec", [limit]:
            return np.where((old == 0) | (old > limit), limit, old - 1)
        case "compare_and_swap", [expected, value]:
            return np.where(_bits(old) == _bits(expected), value, old)
        case _:
            return machine.compute(kind, (old, *operands), dtype)
