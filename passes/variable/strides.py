"""How an integer changes from one unit to the next, as far as the IR of a piece tells."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from cubelet.dialects import variable
from cubelet.passes.structure import constant_integer, function_of
from cubelet.passes.variable.uniformity import is_private, propagate

Strides = tuple[int | None, ...]
"""The growth along x, y and z; None along an axis where it is not a constant."""


class UnitStrides:
    """A guide for choices that affect only speed: it ignores wrapping."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        self.varying = propagate(ops, (op.results[0] for op in ops if is_private(op)))
        self.found: dict[SSAValue, Strides | None] = {}
        for op in ops:
            if op.results and (result := op.results[0]) in self.varying:
                self.found[result] = self._find(result)

    def of(self, value: SSAValue) -> Strides | None:
        """None for a value that depends on data that varies."""
        return self.found.get(value) if value in self.varying else (0, 0, 0)

    def _find(self, value: SSAValue) -> Strides | None:
        op, (function, operands) = value.owner, function_of(value)
        if isinstance(op, variable.PositionOp):
            return tuple(int(axis == op.AXIS) for axis in range(3))
        parts = [part for operand in operands if (part := self.of(operand)) is not None]
        if not function or len(parts) < len(operands):
            return None
        if function == "cast":
            return parts[0]
        if function in ("add", "sub"):
            sign = 1 if function == "add" else -1
            pairs = zip(*parts, strict=True)
            return tuple(None if a is None or b is None else a + sign * b for a, b in pairs)
        if function == "mul" and (factor := constant_integer(operands[1])) is not None:
            return tuple(None if stride is None else stride * factor for stride in parts[0])
        return tuple(0 if set(along) == {0} else None for along in zip(*parts, strict=True))
