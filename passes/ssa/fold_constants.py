"""Computes at compile time what depends on literals alone."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from cubelet.core.errors import KernelError
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import ssa
from cubelet.dialects.ssa import references
from cubelet.passes.ssa.walking import FunctionPass, ops_of, replace

_ORDERED = frozenset({"reduce", "scan", "matmul", "conv"})
"""Their float results depend on the order of the terms, which only compiled code knows."""


def evaluate(
    op: ssa.ComputeOp, known: dict[SSAValue, NDArray[Any]], max_size: int = ssa.MAX_LITERAL_SIZE
) -> NDArray[Any] | None:
    """The result, if it is small and compiled code would give the very same bits."""
    if not all(operand in known for operand in op.inputs) or ssa.symbols_used(op):
        return None
    spec = ssa.spec_of(op.result)
    if op.function in SCALAR_OPS:
        is_exact = SCALAR_OPS[op.function].exact
    else:
        is_ordered = op.function in _ORDERED and spec.dtype.is_float
        is_exact = op.function in ssa.PRIMITIVES and not is_ordered
    if not is_exact or not isinstance(size := spec.size, int) or size > max_size:
        return None
    try:
        operands = [known[operand] for operand in op.inputs]
        return references.evaluate(op.function, operands, op.parameters, spec.dtype)
    except KernelError:  # It must be raised if and when the op runs.
        return None


@dataclass(frozen=True)
class FoldConstantsPass(FunctionPass):
    """Ensures: small results of literals are literals, and checks that must pass are gone.

    Leaves: broadcasts and `iota`, which cost less than their elements; dead ops, for `ssa-dce`.
    """

    name = "ssa-fold-constants"

    def run(self, function: ssa.FuncOp) -> None:
        known: dict[SSAValue, NDArray[Any]] = {}
        compact: set[SSAValue] = set()
        """Tensors that are cheaper to compute where they are used than to load."""
        for op in ops_of(function):
            if isinstance(op, ssa.LoadConstantOp) and (value := op.value) is not None:
                known[op.result] = value
            elif isinstance(op, ssa.CheckOp) and known.get(op.condition):
                Rewriter.erase_op(op)
            elif isinstance(op, ssa.ComputeOp) and (value := evaluate(op, known)) is not None:
                is_view = op.function == "view"
                is_compact = op.function == "iota" or (
                    is_view and (op.inputs[0] in compact or known[op.inputs[0]].size < value.size)
                )
                if is_compact and value.size > 1:
                    known[op.result] = value
                    compact.add(op.result)
                else:
                    known[literal := ssa.Builder.ahead_of(op).constant(value)] = value
                    replace(op, literal)
