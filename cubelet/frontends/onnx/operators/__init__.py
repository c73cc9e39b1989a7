"""The converters, by family. Importing a module enters its converters in the table."""

from cubelet.frontends.onnx.operators import (
    attention,
    constants,
    control,
    elementwise,
    indexing,
    learning,
    noise,
    normalization,
    ordering,
    products,
    quantized,
    recurrent,
    reductions,
    resampling,
    sequences,
    shapes,
    signals,
    slicing,
    windows,
)

RANDOM = frozenset({"Bernoulli"})
"""They have function bodies, but those draw uniform random numbers."""
