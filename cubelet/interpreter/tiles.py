"""The rule of `variable.tile_product`."""

import numpy as np

from cubelet.core.tiles import SIDE, Form, terms_of
from cubelet.dialects import variable
from cubelet.dialects.storage_types import spec_of
from cubelet.interpreter.lanes import Array, pick
from cubelet.interpreter.machine import Machine
from cubelet.interpreter.rules import Rules

rules = Rules()


def _flushed(values: Array) -> Array:
    if values.dtype.kind != "f":
        return values
    return np.where(abs(values) < np.finfo(np.float32).tiny, np.copysign(0, values), values)


def _elements(scalars: Array, form: Form) -> Array:
    return _flushed(scalars.ravel().view(form.element.numpy).astype(form.summed_in.numpy))


@rules.of(variable.TileProductOp)
def multiply(machine: Machine, op: variable.TileProductOp, *values: Array) -> None:
    (m, n), (left, right) = op.shape, op.forms
    for leader in machine.lanes.leaders(machine.lanes.subcube)[:, None]:
        *offsets, _, steps, adds = (int(pick(value, leader)[0]) for value in values[4:])
        steps = max(steps, 0)
        words = m * n, m * steps * left.pieces * SIDE, steps * right.pieces * SIDE * n
        c, a, b = (
            machine.access(
                op, x, leader, start + np.arange(4 * count // spec_of(x).dtype.size)[None]
            )
            for x, start, count in zip(op.operands, offsets, words, strict=False)
        )
        rows = _elements(a.load(), left).reshape(m // SIDE, steps, left.pieces, SIDE, left.step)
        columns = _elements(b.load(), right).reshape(steps, right.pieces, SIDE, n, right.per_word)
        sums = np.zeros((m, n), rows.dtype)
        with np.errstate(all="ignore"):
            for step in range(steps):
                for i, j in terms_of(left, right):
                    factor = columns[step, j].swapaxes(1, 2).reshape(-1, n)
                    sums = _flushed(sums + rows[:, step, i].reshape(m, -1) @ factor)
            c.store(sums.reshape(1, -1) + c.load() if adds else sums.reshape(1, -1))
