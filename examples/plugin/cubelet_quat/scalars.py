"""A new row of the scalar table, which every level, the folder and the interpreter then know."""

import numpy as np

from cubelet.extend import FLOATS, ScalarOp, scalar_op, values


def expand_sinc(x):
    return values.where(values.apply("eq", x, 0), 1, values.apply("sin", x) / x)


sinc = scalar_op(
    ScalarOp("sinc", 1, FLOATS, lambda x: np.sinc(x / np.pi), "sin(x) / x; 1 at 0", exact=False),
    expand_sinc,
)
