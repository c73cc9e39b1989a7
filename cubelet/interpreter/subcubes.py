"""The rules of the subcube ops."""

import numpy as np
from xdsl.ir import Operation

from cubelet.core.dtypes import DType
from cubelet.dialects import variable
from cubelet.dialects.types import dtype_of
from cubelet.interpreter.lanes import Array, Lanes, pick
from cubelet.interpreter.machine import Machine
from cubelet.interpreter.rules import Rules

rules = Rules()


def _identity(function: str, dtype: DType) -> Array:
    return np.asarray(dtype.neutral(function), dtype.numpy)


def _lane(lanes: Lanes) -> Array:
    return lanes.unit % lanes.kernel.subcube_dim


def _table(lanes: Lanes, value: Array, filler: Array) -> Array:
    """A row for each subcube, as long as a power of two, with `filler` for inactive lanes."""
    length, rows = 1 << (lanes.kernel.subcube_dim - 1).bit_length(), lanes.rows
    table = np.full((lanes.subcube_count, length, *value.shape[1:]), filler, value.dtype)
    table[lanes.subcube[rows], _lane(lanes)[rows]] = pick(value, rows)
    return table


@rules.of(variable.SubcubeReduceOp)
def reduce(machine: Machine, op: variable.SubcubeReduceOp, value: Array) -> Array:
    function, dtype = op.function.data, dtype_of(op.result)
    table = _table(machine.lanes, value, _identity(function, dtype))
    while table.shape[1] > 1:
        table = machine.compute(function, np.split(table, 2, axis=1), dtype)
    return table[machine.lanes.subcube, 0]


@rules.of(variable.SubcubeScanOp)
def scan(machine: Machine, op: variable.SubcubeScanOp, value: Array) -> Array:
    function, dtype = op.function.data, dtype_of(op.result)
    table, distance = _table(machine.lanes, value, _identity(function, dtype)), 1
    while distance < table.shape[1]:
        pairs = (table[:, :-distance], table[:, distance:])
        table[:, distance:] = machine.compute(function, pairs, dtype)
        distance *= 2
    if op.mode.data == "exclusive":
        table = np.roll(table, 1, axis=1)
        table[:, 0] = _identity(function, dtype)
    return table[machine.lanes.subcube, _lane(machine.lanes)]


@rules.of(variable.SubcubeBallotOp)
def ballot(machine: Machine, op: Operation, vote: Array) -> Array:
    votes = _table(machine.lanes, vote.astype(np.uint64), np.asarray(0))
    bits = votes << np.arange(votes.shape[1], dtype=np.uint64)
    return bits.sum(axis=1)[machine.lanes.subcube]


@rules.of(variable.SubcubeElectOp)
def elect(machine: Machine, op: Operation) -> Array:
    leaders = machine.lanes.leaders(machine.lanes.subcube)
    return machine.lanes.spread(leaders, np.ones(len(leaders), bool))


@rules.of(variable.SubcubeShuffleOp)
def shuffle(machine: Machine, op: variable.SubcubeShuffleOp, value: Array, given: Array) -> Array:
    lanes, lane, own = machine.lanes, _lane(machine.lanes), np.arange(machine.lanes.count)
    sources = {"index": given, "xor": lane ^ given, "up": lane - given, "down": lane + given}
    source = sources[op.mode.data]
    exists = (source >= 0) & (source < lanes.kernel.subcube_dim)
    exists = exists & (lanes.unit - lane + source < lanes.per_cube)
    other = np.where(exists, own - lane + source, own)
    return pick(value, np.where(lanes.active[other], other, own))
