"""Replaces composite operations by their definitions."""

from dataclasses import dataclass

from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import ssa
from cubelet.passes.ssa.walking import FunctionPass, ops_of, replace


@dataclass(frozen=True)
class DecomposePass(FunctionPass):
    """Ensures: each `ssa.compute` is a primitive or a row of the scalar table."""

    name = "ssa-decompose"

    def run(self, function: ssa.FuncOp) -> None:
        for op in ops_of(function):
            if not isinstance(op, ssa.ComputeOp):
                continue
            if op.function not in SCALAR_OPS and op.function not in ssa.PRIMITIVES:
                from cubelet.dialects.ssa.composites import COMPOSITES  # Few programs need them.

                builder = ssa.Builder.ahead_of(op)
                replace(op, COMPOSITES[op.function](builder, *op.inputs, **op.parameters))
