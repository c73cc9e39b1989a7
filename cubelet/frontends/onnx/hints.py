"""What values of the dimensions that a model leaves open are worth planning for."""

from collections import Counter

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.dialects import ssa
from cubelet.dialects.ssa.parameters import parameters_attr
from cubelet.passes.expr.estimate import TYPICAL_EXTENT

_TYPICAL_BATCH = 2
_LEAST_POSITIONS = 49
"""What strides leave of a typical input: 7 x 7 of an image, or the frames of a second of sound."""
_LONGEST = 1 << 20
_LARGE_WEIGHTS = 1 << 20
"""For fewer elements, a second compile would take longer than it could ever save."""


def _computes(function: ssa.FuncOp, name: str) -> list[ssa.ComputeOp]:
    return [op for op in function.walk() if isinstance(op, ssa.ComputeOp) and op.function == name]


def add_hints(function: ssa.FuncOp) -> None:
    """Images and sequences come in small batches, and are as large as their strides need."""
    shapes = [parameter.spec.shape for parameter in function.parameters]
    lengths = {name for shape in shapes for name in dims.symbols_of(*shape[1:])}
    firsts = (
        first for first, *rest in filter(None, shapes) if len(rest) > 1 or dims.symbols_of(*rest)
    )
    batches = dims.symbols_of(*firsts) - lengths
    areas = {dims.product(ssa.spec_of(op.result).shape[2:]) for op in _computes(function, "conv")}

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


def row_symbols(function: ssa.FuncOp) -> frozenset[str]:
    """The symbols which, if all are 1, leave most of the large weights a single row to multiply.

    Such a product is bound by memory, and has a kernel of its own.
    """
    sizes = Counter[frozenset[str]]()
    for op in _computes(function, "conv"):
        if isinstance(size := ssa.spec_of(op.inputs[1]).size, int):
            sizes[frozenset()] += size
    for op in _computes(function, "matmul"):
        left, right = (ssa.spec_of(x).shape for x in op.inputs)
        symbols = dims.symbols_of(rows := dims.product(left[:-1]))
        is_single = dims.evaluate(rows, dict.fromkeys(symbols, 1)) == 1
        if isinstance(size := dims.product(right[-2:]), int):
            sizes[symbols if is_single else frozenset()] += size
    symbols, size = max(sizes.items(), key=lambda pair: pair[1], default=(frozenset(), 0))
    return symbols if size >= _LARGE_WEIGHTS and 2 * size > sizes.total() else frozenset()
