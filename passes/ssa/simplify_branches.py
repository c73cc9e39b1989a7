"""Simplifies the control-flow graph."""

from dataclasses import dataclass

from xdsl.ir import Block
from xdsl.rewriter import Rewriter

from cubelet.dialects import ssa
from cubelet.dialects.dominance import reverse_postorder, successors
from cubelet.dialects.ssa.function import incoming_values
from cubelet.passes.ssa.walking import (
    FunctionPass,
    edit_edges_to,
    remove_arguments,
    set_edges,
)


@dataclass(frozen=True)
class SimplifyBranchesPass(FunctionPass):
    """Ensures: no branch on a literal, no unreachable block, and no needless block or argument.

    An argument is needless if it always gets the same value; a block, if it only jumps on, or if
    its one predecessor has no other successor.
    """

    name = "ssa-simplify-branches"

    def run(self, function: ssa.FuncOp) -> None:
        if function.body.first_block is function.body.last_block:
            return
        for block in function.body.blocks:
            _decide_branch(block)
        blocks = _keep_reachable(function)
        # Inner loops come later, and must go first for a value that passes through them unchanged.
        for block in (*reversed(blocks[1:]), *blocks[1:]):
            _remove_constant_arguments(block)
        for block in blocks:
            while block.parent and _absorb_successor(block):
                pass
        for block in list(function.body.blocks)[1:]:
            _bypass(block)
        _keep_reachable(function)


def _decide_branch(block: Block) -> None:
    if not isinstance(branch := block.last_op, ssa.BranchOp):
        return
    edges, source = ssa.edges_of(branch), branch.condition.owner
    if (truth := ssa.literal_of(branch.condition)) is not None:
        set_edges(branch, [edges[0 if truth else 1]])
    elif isinstance(source, ssa.ComputeOp) and source.function == "not":
        branch.operands[0] = source.inputs[0]
        set_edges(branch, edges[::-1])


def _keep_reachable(function: ssa.FuncOp) -> list[Block]:
    """Erase the other blocks, and put these in an order in which dominators come first."""
    reachable = reverse_postorder(function.body)
    kept = set(reachable)
    # A function that never ends still states its results' types, in a return that is never reached.
    if not any(isinstance(block.last_op, ssa.ReturnOp) for block in reachable):
        return list(function.body.blocks)
    for block in list(function.body.blocks):
        function.body.detach_block(block)
        if block not in kept:
            block.drop_all_references()
    function.body.add_block(reachable)
    return reachable


def _remove_constant_arguments(block: Block) -> None:
    edges, needless = [values for _, values in incoming_values(block)], set[int]()
    for argument in block.args:
        given = {values[argument.index] for values in edges} - {argument}
        value = given.pop() if len(given) == 1 else None
        if value is not None and value.type == argument.type and value.owner is not block:
            argument.replace_all_uses_with(value)
            needless.add(argument.index)
    remove_arguments(block, needless)


def _absorb_successor(block: Block) -> bool:
    if not isinstance(jump := block.last_op, ssa.JumpOp):
        return False
    target = jump.target
    if target is block or target.args or len(target.predecessors()) > 1:
        return False
    Rewriter.erase_op(jump)
    for op in list(target.ops):
        op.detach()
        block.add_op(op)
    assert target.parent is not None
    target.parent.erase_block(target)
    return True


def _bypass(block: Block) -> None:
    if block.args or not isinstance(jump := block.first_op, ssa.JumpOp):
        return
    if not any(jump.target in successors(source) for source in block.predecessors()):
        edit_edges_to(block, lambda *_: (jump.target, jump.arguments))
