"""The traced forms of NumPy's functions. Importing this package registers them all."""

from cubelet.frontends.numpy.dispatch import trace_source_of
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
    special,
    statistics,
)

trace_source_of(
    "apply_over_axes", "cumulative_prod", "cumulative_sum", "dsplit", "fft.fftshift",
    "fft.ifftshift", "gradient", "intersect1d", "isreal", "linalg.diagonal", "linalg.matrix_norm",
    "linalg.multi_dot", "linalg.tensordot", "linalg.trace", "polyadd", "polyder",
    "polynomial.chebyshev.chebval", "polynomial.legendre.legval",
    "polynomial.polynomial.polyval", "rollaxis", "union1d", "unwrap", "vander",
)  # fmt: skip
