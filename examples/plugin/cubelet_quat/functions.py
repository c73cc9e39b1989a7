"""Quaternions for kernels and `jit` functions. In Python, a quaternion is a tuple (w, x, y, z)."""

import numpy as np

from cubelet.extend import intrinsic
from cubelet_quat.dialect import ConjOp, MakeOp, MulOp, PartsOp, QuaternionType, RotateOp
from cubelet_quat.scalars import sinc


def _make(builder, parts):
    op = MakeOp.create(operands=parts, result_types=[QuaternionType(parts[0].type)])
    return builder.insert(op).result


def _apply(builder, op_type, *quaternions):
    operands = [_make(builder, parts) for parts in quaternions]
    op = builder.insert(op_type.create(operands=operands, result_types=[operands[0].type]))
    split = PartsOp.create(operands=op.results, result_types=[op.result.type.part] * 4)
    return tuple(builder.insert(split).results)


@intrinsic
def multiply(builder, p, q):
    """The rotation q, and then the rotation p."""
    return _apply(builder, MulOp, p, q)


@intrinsic
def conjugate(builder, q):
    """The opposite rotation."""
    return _apply(builder, ConjOp, q)


@intrinsic
def rotate(builder, q, v):
    """The vector v = (x, y, z), turned by q."""
    op = RotateOp.create(operands=[_make(builder, q), *v], result_types=[q[0].type] * 3)
    return tuple(builder.insert(op).results)


def from_rotation_vector(x, y, z):
    """The rotation about (x, y, z), by as many radians as that is long. Plain Python will do."""
    half = 0.5 * np.sqrt(x * x + y * y + z * z)
    scale = 0.5 * sinc(half)
    return np.cos(half), scale * x, scale * y, scale * z
