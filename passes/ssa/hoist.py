"""Moves computations out of loops, and views back to the blocks that use them."""

from dataclasses import dataclass, field

from xdsl.ir import Block, Operation, SSAValue

from cubelet.core import dims
from cubelet.dialects import ssa
from cubelet.dialects.dominance import Dominators
from cubelet.dialects.ssa.function import defining_block
from cubelet.passes.ssa.check_extents import obligations
from cubelet.passes.ssa.walking import FunctionPass, is_free


@dataclass
class _Loop:
    header: Block
    latches: list[Block]
    blocks: set[Block] = field(default_factory=set)


def _loops_around(dominators: Dominators) -> dict[Block, list[_Loop]]:
    """For each block, the natural loops that hold it and no barrier, outermost first."""
    around: dict[Block, list[_Loop]] = {}
    for header in dominators.order:
        latches = [each for each in header.predecessors() if dominators.dominates(header, each)]
        loop, pending = _Loop(header, latches, {header}), list(latches)
        while pending:
            if (block := pending.pop()) not in loop.blocks:
                loop.blocks.add(block)
                pending.extend(block.predecessors())
        if latches and not any(isinstance(op, ssa.BarrierOp) for b in loop.blocks for op in b.ops):
            for block in loop.blocks:
                around.setdefault(block, []).append(loop)
    return around


@dataclass(frozen=True)
class HoistPass(FunctionPass):
    """Ensures: what each iteration of a loop would compute alike is computed once, before it.

    Needs: only primitives. Leaves: ops that may raise or rely on a check, and those that some
    iterations skip.
    """

    name = "ssa-hoist"

    def run(self, function: ssa.FuncOp) -> None:
        dominators = Dominators(function.body)
        if not (around := _loops_around(dominators)):
            return
        definitions = ssa.symbol_definitions(function)
        promised = dims.symbols_of(*(n for x in function.entry.args for n in ssa.spec_of(x).shape))

        def cannot_fail(op: Operation) -> bool:
            if not isinstance(op, ssa.ComputeOp):
                return isinstance(op, ssa.LoadConstantOp)
            open_ = [dims.symbols_of(each.slack) for each in obligations(op)]
            is_valid = all(function.unchecked and names <= promised for names in open_)
            return is_valid and op.function not in ("gather", "scatter")

        for block in dominators.order:
            for op in filter(cannot_fail, list(block.ops) if block in around else ()):
                needs = (*op.operands, *(definitions[name] for name in ssa.symbols_used(op)))
                sources, place = set(map(defining_block, needs)), block
                for loop in reversed(around[block]):
                    always_runs = all(dominators.dominates(place, end) for end in loop.latches)
                    if not (always_runs or is_free(op)) or not sources.isdisjoint(loop.blocks):
                        break
                    place = dominators.parent[loop.header]
                if place is not block and place.last_op is not None:
                    op.detach()
                    place.insert_op_before(op, place.last_op)


@dataclass(frozen=True)
class SinkViewsPass(FunctionPass):
    """Ensures: each block has its own copies of the views and constants that it computes with.

    Fusion works on one block at a time, and would otherwise store them. Leaves: dead ops.
    """

    name = "ssa-sink-views"

    def run(self, function: ssa.FuncOp) -> None:
        for block in list(function.body.blocks)[1:]:
            copies: dict[SSAValue, SSAValue] = {}
            for op in list(block.ops):
                op.operands = [_local(value, op, copies) for value in op.operands]


def _local(value: SSAValue, user: Operation, copies: dict[SSAValue, SSAValue]) -> SSAValue:
    """`value`, or its copy in the block of `user`."""
    chain: list[Operation] = []
    source: SSAValue | None = value
    while source is not None and source not in copies:
        if (
            not isinstance(op := source.owner, Operation)
            or op.parent is user.parent
            or not is_free(op)
        ):
            break
        chain.append(op)
        source = op.operands[0] if op.operands else None
    for op in reversed(chain):
        assert user.parent is not None
        user.parent.insert_op_before(op.clone(copies), user)
    return copies.get(value, value)
