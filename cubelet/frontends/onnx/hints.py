"""Typical values for the dimensions that a model leaves open, by which its kernels are planned."""

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.dialects import ssa
from cubelet.dialects.ssa.parameters import parameters_attr
from cubelet.passes.expr.estimate import TYPICAL_EXTENT

_TYPICAL_BATCH = 2
_LEAST_POSITIONS = 49
"""What strides leave of a typical input: 7 x 7 of an image, or the frames of a second of sound."""
_LONGEST = 1 << 20


def add_hints(function: ssa.FuncOp) -> None:
    """Images and sequences come in small batches, and are as large as their strides need."""
    shapes = [parameter.spec.shape for parameter in function.parameters]
    lengths = {name for shape in shapes for name in dims.symbols_of(*shape[1:])}
    firsts = (shape[0] for shape in shapes if len(shape) > 2 or dims.symbols_of(*shape[1:]))
    batches = dims.symbols_of(*firsts) - lengths
    convolutions = (
        op for op in function.walk() if isinstance(op, ssa.ComputeOp) and op.function == "conv"
    )
    areas = {dims.product(ssa.spec_of(op.result).shape[2:]) for op in convolutions}

    def at(area: Dim, length: int) -> int:
        return dims.evaluate(area, dict.fromkeys(lengths, length))

    growing = [
        a for a in areas if dims.symbols_of(a) <= lengths and at(a, _LONGEST) >= _LEAST_POSITIONS
    ]
    length = TYPICAL_EXTENT
    while any(at(area, length) < _LEAST_POSITIONS for area in growing):
        length *= 2
    strided = dims.symbols_of(*growing) if length != TYPICAL_EXTENT else ()
    hints = dict.fromkeys(batches, _TYPICAL_BATCH) | dict.fromkeys(strided, length)
    if hints:
        function.hints_attr = parameters_attr(dict(sorted(hints.items())))
