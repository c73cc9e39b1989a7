"""Decides which loaded tensors may stay where they are."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from cubelet.dialects import ssa
from cubelet.dialects.ssa.effects import written_memories
from cubelet.passes.expr.estimate import functions_of
from cubelet.passes.expr.insert_copies import copy_before
from cubelet.passes.expr.liveness import Liveness, is_array
from cubelet.passes.expr.nests import layout_of


def _overwritten_loads(function: ssa.FuncOp) -> dict[ssa.LoadOp, None]:
    liveness, found = Liveness(function), dict[ssa.LoadOp, None]()

    def loads_among(values: list[SSAValue]) -> dict[ssa.LoadOp, None]:
        return {x.owner: None for x in values if isinstance(x.owner, ssa.LoadOp) and is_array(x)}

    for block in function.body.blocks:
        live = loads_among(list(liveness.live_out[block]))
        for op in reversed(block.ops):
            read = loads_among(list(op.operands))
            # A store has read all of its operand before it writes, but a fork has not.
            exposed = live | read if isinstance(op, ssa.ForkOp) else live
            for memory in written_memories(op):
                found |= {load: None for load in exposed if load.memory is memory}
            live |= read
            if isinstance(op, ssa.LoadOp):
                live.pop(op, None)
    return found


class CopyLoadsPass(ModulePass):
    """Copies a loaded tensor if its memory may be written before its last use.

    Needs: groups in their final order. Ensures: any other `ssa.load` can be a view, and all that
    is stored or given to `ssa.fork` is dense.
    """

    name = "expr-copy-loads"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_of(op):
            effects = [
                inner
                for block in function.body.blocks
                for inner in block.ops
                if isinstance(inner, ssa.StoreOp | ssa.ForkOp)
            ]
            for load in _overwritten_loads(function) if effects else ():
                assert load.next_op is not None
                uses = list(load.result.uses)
                copy = copy_before(load.next_op, load.result, "its memory is written meanwhile")
                for use in uses:
                    use.operation.operands[use.index] = copy
            for effect in effects:
                for place, x in enumerate(effect.operands):
                    if is_array(x) and layout_of(x) != "dense":
                        effect.operands[place] = copy_before(effect, x, "it must be dense")
