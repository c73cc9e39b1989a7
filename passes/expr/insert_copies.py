"""Makes it safe to treat tensors as memory that is overwritten, handed on and given away."""

from collections import defaultdict
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from cubelet.dialects import ssa
from cubelet.dialects.expr import GroupOp, NodeBuilder, NodeOp, YieldOp
from cubelet.dialects.expr.nodes import dim_attr
from cubelet.dialects.ssa import spec_of
from cubelet.dialects.ssa.parameters import parameters_attr
from cubelet.dialects.ssa.types import identity
from cubelet.passes.expr.estimate import annotate, functions_of, writes_in_place
from cubelet.passes.expr.liveness import Liveness, is_array, is_owned, overwritten_by
from cubelet.passes.expr.nests import layout_of

_FRESH = -1


def copy_before(op: Operation, value: SSAValue, why: str, into: SSAValue | None = None) -> SSAValue:
    """A copy of `value` in new memory, or in that of `into`."""
    inputs = [value] if into is None else [into, value]
    body = Block(arg_types=[x.type for x in inputs])
    build = NodeBuilder(body, op.location)
    if into is None:
        copy = build.apply("pack", *body.args, purpose="copy")
    else:
        copy = build.apply("update", *body.args, at=identity(spec_of(value).rank))
    node = annotate(cast(NodeOp, copy.owner), into is not None)
    node.annotate(place="memory", cut=why, **({} if into is None else {"into": 0}))
    body.add_op(YieldOp.create(operands=[copy]))
    group = GroupOp.create(
        operands=inputs,
        result_types=[copy.type],
        properties={"rows": dim_attr(spec_of(value).size)},
        regions=[Region(body)],
    )
    return NodeBuilder.ahead_of(op).insert(group).results[0]


class _Copier:
    def __init__(self, function: ssa.FuncOp) -> None:
        self.function = function
        self.liveness = Liveness(function)
        for block in list(function.body.blocks):
            for op in list(block.ops):
                if isinstance(op, GroupOp):
                    self.visit_group(op)
                elif isinstance(op, ssa.LaunchOp):
                    self.visit_launch(op)
                elif op.successors:
                    self.visit_edges(op)
        origins = self.find_origins()
        for block in function.body.blocks:
            if isinstance(block.last_op, ssa.ReturnOp):
                self.visit_return(block.last_op, origins)

    def is_free(self, op: Operation, place: int) -> bool:
        x = op.operands[place]
        is_alone = list(op.operands).count(x) == 1
        return is_alone and is_owned(x, self.function) and self.liveness.dies_at(x, op)

    def is_new_value_of(self, result: SSAValue, parameter: SSAValue) -> bool:
        updates = self.function.updates
        back = len(updates) - updates.index(self.function.entry.args.index(parameter))
        uses = (use for use in result.uses if isinstance(use.operation, ssa.ReturnOp))
        return any(use.index == len(use.operation.operands) - back for use in uses)

    def visit_group(self, op: GroupOp) -> None:
        for result, node in zip(op.results, op.yielded, strict=True):
            if (place := node.metadata.get("into")) is None:
                continue
            x, is_free = op.operands[place], self.is_free(op, place)
            if writes_in_place(node):
                if not is_free:
                    op.operands[place] = copy_before(op, x, "its source must outlast an update")
            elif not is_free or (
                x.owner is self.function.entry and not self.is_new_value_of(result, x)
            ):
                rest = {name: value for name, value in node.metadata.items() if name != "into"}
                node.metadata_attr = parameters_attr(rest)

    def visit_launch(self, op: ssa.LaunchOp) -> None:
        written = set(overwritten_by(op).values())
        for place, x in enumerate(op.operands):
            is_ready = self.is_free(op, place) if place in written else layout_of(x) == "dense"
            if is_array(x) and not is_ready:
                op.operands[place] = copy_before(op, x, "a kernel needs a dense array of its own")

    def visit_edges(self, op: Operation) -> None:
        edges: list[tuple[Block, list[SSAValue]]] = []
        for target, values in ssa.edges_of(op):
            shared = [
                place
                for place, x in enumerate(values)
                if is_array(x)
                if x in values[:place]
                or x in self.liveness.live_in[target]
                or not is_owned(x, self.function)
            ]
            jump, edge = op, (target, list(values))
            if shared and isinstance(op, ssa.BranchOp):
                jump = ssa.JumpOp.create(operands=values, successors=[target], location=op.location)
                edge = (Block([jump]), [])
                self.function.body.insert_block_after(edge[0], cast(Block, op.parent))
            for place in shared:
                jump.operands[place] = copy_before(jump, values[place], "a block needs its own")
            edges.append(edge)
        if isinstance(op, ssa.BranchOp) and [edge[0] for edge in edges] != list(op.successors):
            ssa.Builder.ahead_of(op).branch(op.condition, *edges)
            op.detach()
            op.erase()

    def find_origins(self) -> dict[SSAValue, set[int]]:
        """The parameters in whose memory each array may lie, and `_FRESH` for other memory."""
        heirs: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        pending: list[tuple[SSAValue, int]] = [(x, x.index) for x in self.function.entry.args]
        for op in (op for block in self.function.body.blocks for op in block.ops):
            taken = overwritten_by(op)
            for result in op.results:
                if result in taken:
                    heirs[op.operands[taken[result]]].append(result)
                else:
                    pending.append((result, _FRESH))
            for target, values in ssa.edges_of(op):
                for x, argument in zip(values, target.args, strict=True):
                    heirs[x].append(argument)
        origins: dict[SSAValue, set[int]] = defaultdict(set)
        while pending:
            x, origin = pending.pop()
            if origin not in origins[x]:
                origins[x].add(origin)
                pending += [(heir, origin) for heir in heirs[x]]
        return origins

    def visit_return(self, op: ssa.ReturnOp, origins: dict[SSAValue, set[int]]) -> None:
        function, values = self.function, list(op.values)
        first = len(values) - len(function.updates)
        for place, x in enumerate(values[:first]):
            is_new = origins[x] == {_FRESH} and is_owned(x, function) and x not in values[:place]
            if is_array(x) and not is_new:
                op.operands[place] = copy_before(op, x, "a result is a new array")
        moving = [
            (place, position)
            for place, position in enumerate(function.updates, first)
            if is_array(values[place]) and origins[values[place]] != {position}
        ]
        for place, _ in moving:
            if origins[values[place]] & {position for _, position in moving}:
                values[place] = copy_before(op, values[place], "its memory is about to be written")
        for place, position in moving:
            why = "it is the new value of a parameter"
            op.operands[place] = copy_before(op, values[place], why, function.entry.args[position])


class InsertCopiesPass(ModulePass):
    """Copies a tensor wherever its memory would otherwise have two owners.

    Needs: groups. Ensures: what is overwritten (`into`, or by a launch) or passed to a block is
    owned by the function and dead afterwards; results are distinct and new; and each parameter's
    new value lies in that parameter. An elementwise node loses its `into` rather than get a copy.
    """

    name = "expr-insert-copies"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_of(op):
            _Copier(function)
