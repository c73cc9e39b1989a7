"""The converters, by family. Importing a module enters its converters in the table."""

from cubelet.frontends.onnx.operators import (
    constants,
    elementwise,
    indexing,
    normalization,
    products,
    reductions,
    shapes,
    slicing,
    windows,
)

RANDOM = frozenset({"Bernoulli"})
"""They have function bodies, but those draw random numbers."""
