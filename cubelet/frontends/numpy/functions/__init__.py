"""The traced forms of NumPy's functions. Importing this package registers them all."""

from cubelet.frontends.numpy.functions import (
    creation,
    editing,
    einsum,
    elementwise,
    joining,
    linear_algebra,
    reductions,
    searching,
    shapes,
    solving,
    statistics,
)
