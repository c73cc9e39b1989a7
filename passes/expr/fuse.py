"""Fusion: from loose nodes to groups."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from cubelet.core.errors import CompileError
from cubelet.dialects import ssa
from cubelet.dialects.expr import GroupOp, NodeOp, YieldOp
from cubelet.dialects.expr.nodes import dim_attr
from cubelet.dialects.ssa import spec_of
from cubelet.passes.expr.estimate import bytes_of, functions_of, loose_nodes, writes_in_place
from cubelet.passes.expr.grouping import Group, Grouper
from cubelet.passes.expr.liveness import is_array
from cubelet.passes.expr.nests import Nest
from cubelet.passes.expr.storage import STORE_COSTS


def _is_scalar_literal(op: Operation | Block) -> bool:
    return isinstance(op, ssa.LoadConstantOp) and bool(op.data) and not spec_of(op.result).shape


class _Writer:
    """Makes the op of one group, with its own copy of each node that it computes."""

    def __init__(self, group: Group, plan: Grouper) -> None:
        self.group, self.plan = group, plan
        self.body = Block()
        self.copies: dict[SSAValue, SSAValue] = {}
        self.inputs: list[SSAValue] = []

    def copy(self, op: Operation) -> Operation:
        made = op.create(
            operands=[self.copies.get(x) or self.fetch(x) for x in op.operands],
            result_types=op.result_types,
            properties=op.properties,
            location=op.location,
        )
        self.body.add_op(made)
        self.copies[op.results[0]] = made.results[0]
        made.results[0].name_hint = op.results[0].name_hint
        return made

    def fetch(self, value: SSAValue) -> SSAValue:
        owner = value.owner
        if _is_scalar_literal(owner) or (
            isinstance(owner, NodeOp) and owner not in self.plan.stored
        ):
            assert isinstance(owner, Operation)
            return self.copy(owner).results[0]
        self.inputs.append(value)
        self.copies[value] = self.body.insert_arg(value.type, len(self.body.args))
        return self.copies[value]

    def overwritable(self, nest: Nest) -> SSAValue | None:
        """An operand that only this nest reads, each element just where it writes its own."""
        node = nest.node
        if writes_in_place(node):
            return node.inputs[0]
        if nest.kind != "map" or not node.can_compute_inplace or not node.spec.shape:
            return None
        elsewhere = {x.data for other in self.group.nests if other is not nest for x in other.loads}
        elsewhere |= {load.data for load in nest.loads if not nest.reads_in_step(load)}
        candidates = [
            load.data
            for load in nest.loads
            if load.data not in elsewhere and load.data in self.inputs
            if bytes_of(load.data) == node.memory
            and load.dtype is node.spec.dtype
            and is_array(load.data)
            and not isinstance(load.data.owner, ssa.LoadConstantOp)
        ]
        # A parameter can be overwritten only by its own new value, so it comes last but for that.
        return min(candidates, key=lambda x: self.rank_of(x, node), default=None)

    def rank_of(self, operand: SSAValue, node: NodeOp) -> int:
        function = node.parent_op()
        assert isinstance(function, ssa.FuncOp)
        if operand.owner is not function.entry:
            return 1
        return 0 if function.entry.args.index(operand) in function.updates else 2

    def write(self, in_memory: set[SSAValue]) -> tuple[GroupOp, list[SSAValue]]:
        """Gives the op, and the values that its results replace."""
        group, plan = self.group, self.plan
        made = {nest: self.copy(nest.node) for nest in group.nests}
        results: list[SSAValue] = [nest.node.result for nest in group.nests]
        yielded = [value for value in results if value in in_memory]
        for nest, node in made.items():
            assert isinstance(node, NodeOp)
            value = nest.node.result
            cut = group.cuts.get(nest.node) or plan.stored[nest.node]
            if isinstance(value.first_use and value.first_use.operation, ssa.ReturnOp):
                cut = "it is a result"
            node.annotate(place="memory" if value in in_memory else "cube", cut=cut)
            if order := plan.layouts.orders.get(value):
                node.annotate(order=order)
            if value in in_memory and (operand := self.overwritable(nest)) is not None:
                node.annotate(into=self.inputs.index(operand))
        self.body.add_op(YieldOp.create(operands=[self.copies[value] for value in yielded]))
        rows = max(group.rows, key=lambda rows: (plan.estimate(rows), len(str(rows)), str(rows)))
        op = GroupOp.create(
            operands=self.inputs,
            result_types=[value.type for value in yielded],
            properties={
                "rows": dim_attr(rows),
                **({"ahead": UnitAttr()} if group.is_ahead else {}),
            },
            regions=[Region(self.body)],
            location=group.nests[-1].node.location,
        )
        return op, yielded


def _plan(function: ssa.FuncOp, strategy: str, budget: int) -> Grouper:
    plan = Grouper(function, strategy)
    if budget and strategy != "least_memory" and plan.peak_bytes() > budget:
        return Grouper(function, "least_memory")
    return plan


def fuse(function: ssa.FuncOp, strategy: str = "balanced", budget: int = 0) -> None:
    """Put the function's loose nodes into groups."""
    plan = _plan(function, strategy, budget)
    nodes, in_memory = list(loose_nodes(function)), plan.is_read_outside()
    replaced: dict[SSAValue, SSAValue] = {}
    for group in plan.groups:
        last = group.nests[-1].node
        if last.parent is not None and any(nest.node.result in in_memory for nest in group.nests):
            op, values = _Writer(group, plan).write(in_memory)
            last.parent.insert_op_after(op, last)
            replaced.update(zip(values, op.results, strict=True))
    for old, new in replaced.items():
        new.name_hint = old.name_hint
        old.replace_all_uses_with(new)
    literals = [op for block in function.body.blocks for op in block.ops if _is_scalar_literal(op)]
    for op in (*reversed(nodes), *literals):
        if op.results[0].first_use is None:
            op.detach()
            op.erase()


@dataclass(frozen=True)
class FusePass(ModulePass):
    """Chooses what to store and what to compute again, and groups the stored nodes into kernels.

    The `strategy` is `balanced`, `least_memory` or `least_compute`. If its plan would take more
    bytes than a `memory_budget` that is not 0, `least_memory` takes over.

    Needs: estimated nodes. Ensures: every node is in a group, and a node's `into` names an operand
    that it could overwrite. Leaves: whether that operand is free to be overwritten.
    """

    name = "expr-fuse"
    strategy: str = "balanced"
    memory_budget: int = 0

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.strategy not in STORE_COSTS:
            remedy = f"Choose {', '.join(STORE_COSTS)}."
            raise CompileError(f"there is no strategy {self.strategy!r}", remedy=remedy)
        for function in functions_of(op):
            if next(loose_nodes(function), None):
                fuse(function, self.strategy, self.memory_budget)
