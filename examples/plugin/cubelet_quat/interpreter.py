"""What the ops mean, stated apart from their lowering, so that the two can be compared.

A number is an array here: it has an entry for each unit, or it is a tensor. A quaternion is such an
array with one more axis at the end.
"""

import numpy as np

from cubelet.extend import Rules
from cubelet_quat.dialect import ConjOp, MakeOp, MulOp, PartsOp, RotateOp

RULES = Rules()


@RULES.of(MakeOp)
def make(machine, op, *parts):
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


@RULES.of(PartsOp)
def parts(machine, op, q):
    return tuple(np.moveaxis(q, -1, 0))


@RULES.of(ConjOp)
def conj(machine, op, q):
    return q * np.array([1, -1, -1, -1], q.dtype)


@RULES.of(MulOp)
def mul(machine, op, p, q):
    (a, b, c, d), (e, f, g, h) = parts(machine, op, p), parts(machine, op, q)
    w, x = a * e - b * f - c * g - d * h, a * f + b * e + c * h - d * g
    y, z = a * g - b * h + c * e + d * f, a * h + b * g - c * f + d * e
    return make(machine, op, w, x, y, z)


@RULES.of(RotateOp)
def rotate(machine, op, q, x, y, z):
    v = make(machine, op, np.zeros_like(x), x, y, z)
    return parts(machine, op, mul(machine, op, mul(machine, op, q, v), conj(machine, op, q)))[1:]
