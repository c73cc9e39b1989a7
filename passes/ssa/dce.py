"""Dead code elimination, which sees through loops."""

from dataclasses import dataclass

from xdsl.ir import BlockArgument, Operation, SSAValue

from cubelet.dialects import ssa
from cubelet.dialects.ssa.function import incoming_values
from cubelet.passes.ssa.walking import FunctionPass, ops_of, remove_arguments


def _is_pure(op: Operation) -> bool:
    return isinstance(op, ssa.ComputeOp | ssa.LoadConstantOp | ssa.LoadOp)


@dataclass(frozen=True)
class DcePass(FunctionPass):
    """Ensures: each computation and block argument reaches a result, a branch or an effect.

    Leaves: parameters, and arguments that define symbols.
    """

    name = "ssa-dce"

    def run(self, function: ssa.FuncOp) -> None:
        ops = ops_of(function)
        pending = [d for d in ssa.symbol_definitions(function).values() if isinstance(d, SSAValue)]
        for op in ops:
            if isinstance(op, ssa.BranchOp):
                pending.append(op.condition)
            elif not _is_pure(op) and not isinstance(op, ssa.JumpOp):
                pending.extend(op.operands)
        edges = {block: [v for _, v in incoming_values(block)] for block in function.body.blocks}
        live: set[SSAValue] = set()
        while pending:
            if (value := pending.pop()) in live:
                continue
            live.add(value)
            if isinstance(value, BlockArgument):
                pending.extend(values[value.index] for values in edges[value.block])
            elif isinstance(value.owner, Operation):
                pending.extend(value.owner.operands)
        for block in list(function.body.blocks)[1:]:
            remove_arguments(block, {each.index for each in block.args if each not in live})
        for op in reversed(ops):
            if _is_pure(op) and op.results[0] not in live:
                op.detach()
                op.erase(safe_erase=False)
