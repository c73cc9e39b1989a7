"""The rules of matrix fragments. The first active unit of a subcube gives the operands."""

from dataclasses import dataclass

import numpy as np
from xdsl.ir import Operation

from cubelet.core import references
from cubelet.core.dtypes import F32
from cubelet.dialects import variable
from cubelet.dialects.variable.matrix import MatrixTransferOp, fragment_spec
from cubelet.interpreter import arrays
from cubelet.interpreter.lanes import Array, pick
from cubelet.interpreter.machine import Machine
from cubelet.interpreter.memory import Access, extents_of, strides_of, undefined
from cubelet.interpreter.rules import Rules

rules = Rules()


@dataclass
class Fragment:
    tiles: Array
    """A matrix for each subcube."""


def _leaders(machine: Machine) -> tuple[Array, Array]:
    """The lanes that act, and their subcubes."""
    rows = machine.lanes.leaders(machine.lanes.subcube)
    return rows, machine.lanes.subcube[rows]


@rules.of(variable.MatrixOp)
def declare(machine: Machine, op: variable.MatrixOp) -> Fragment:
    lanes, spec = machine.lanes, fragment_spec(op.result)
    if op not in lanes.storage:
        lanes.storage[op] = Fragment(undefined((lanes.subcube_count, *spec.shape), spec.dtype))
    return lanes.storage[op]


@rules.of(variable.MatrixFillOp)
def fill(machine: Machine, op: Operation, fragment: Fragment, value: Array) -> None:
    rows, subcubes = _leaders(machine)
    fragment.tiles[subcubes] = pick(value, rows)[:, None, None]


def _locate(
    machine: Machine, op: MatrixTransferOp, array: Array, first: Array, second: Array
) -> Access:
    """The places of the fragment's elements, in row-major order."""
    major, minor = np.indices(fragment_spec(op.fragment).shape).reshape(2, 1, -1)
    if op.layout.data == "col_major":
        major, minor = minor, major
    first, second, extents = first[:, None], second[:, None], extents_of(array)
    rows, _ = _leaders(machine)
    first, second, offsets = pick(first, rows), pick(second, rows), np.zeros((), np.int64)
    at = [first + major * second + minor] if len(extents) == 1 else [first + major, second + minor]
    for axis, (index, stride) in enumerate(zip(at, strides_of(array), strict=True)):
        for bound in (index.min(axis=1), index.max(axis=1)):
            by_lane = bound[rows.searchsorted(np.arange(machine.lanes.count), side="right") - 1]
            arrays.check_index(machine, op, op.array, axis, by_lane, extents[axis])
        offsets = offsets + index * pick(stride, rows)[:, None]
    return machine.access(op, op.array, rows, offsets)


@rules.of(variable.MatrixLoadOp)
def load(machine: Machine, op: MatrixTransferOp, fragment: Fragment, *place: Array) -> None:
    elements = _locate(machine, op, *place).load()
    fragment.tiles[_leaders(machine)[1]] = elements.reshape(-1, *fragment.tiles.shape[1:])


@rules.of(variable.MatrixStoreOp)
def store(machine: Machine, op: MatrixTransferOp, fragment: Fragment, *place: Array) -> None:
    tiles = fragment.tiles[_leaders(machine)[1]]
    _locate(machine, op, *place).store(tiles.reshape(len(tiles), -1))


@rules.of(variable.MatrixExecuteOp)
def execute(machine: Machine, op: variable.MatrixExecuteOp, *fragments: Fragment) -> None:
    subcubes, dtype = _leaders(machine)[1], fragment_spec(op.d).dtype
    summed_in = F32 if dtype.is_float and dtype.size < 4 else dtype
    a, b, c = (references.cast(part.tiles[subcubes], summed_in) for part in fragments[:3])
    fragments[3].tiles[subcubes] = references.cast(a @ b + c, dtype)
