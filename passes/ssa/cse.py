"""Common subexpression elimination, across blocks."""

from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.ir import Block, Operation
from xdsl.rewriter import Rewriter

from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import ssa
from cubelet.dialects.dominance import Dominators
from cubelet.passes.ssa.walking import FunctionPass, ops_of, replace


def _key(op: Operation) -> Hashable:
    """What two ops share if they do the same, or None for an op that must stay."""
    if isinstance(op, ssa.LoadConstantOp):
        return ssa.spec_of(op.result), op.weight and op.weight.data, op.data and op.data.data
    if isinstance(op, ssa.ComputeOp):
        commutes = op.function in SCALAR_OPS and SCALAR_OPS[op.function].commutative
        # Parameters are compared as text if they hold floats, among which 0.0 == -0.0.
        entries = op.parameters_attr.data
        exact = repr(entries) if any(isinstance(v, float) for _, v in entries) else entries
        return op.function, exact, (frozenset if commutes else tuple)(op.operands)
    return op.condition if isinstance(op, ssa.CheckOp) else None


@dataclass(frozen=True)
class CsePass(FunctionPass):
    """Ensures: no op repeats one that dominates it, unless a barrier may lie between them."""

    name = "ssa-cse"

    def run(self, function: ssa.FuncOp) -> None:
        dominators = Dominators(function.body)
        has_barriers = any(isinstance(op, ssa.BarrierOp) for op in ops_of(function))
        earlier: dict[Hashable, tuple[Operation, Block]] = {}
        for block in dominators.order:
            if has_barriers:
                earlier.clear()
            for op in list(block.ops):
                if isinstance(op, ssa.BarrierOp):
                    earlier.clear()
                elif (key := _key(op)) is None:
                    continue
                elif not (twin := earlier.get(key)) or not dominators.dominates(twin[1], block):
                    earlier[key] = op, block
                elif op.results:
                    replace(op, twin[0].results[0])
                else:
                    Rewriter.erase_op(op)
