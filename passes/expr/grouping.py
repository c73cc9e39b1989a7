"""Gathers loop nests into groups that a cube can work through a few rows at a time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from xdsl.ir import SSAValue

from cubelet.core.dims import Dim
from cubelet.core.dtypes import DType
from cubelet.dialects import ssa
from cubelet.dialects.expr import NodeOp, node_of
from cubelet.dialects.ssa import spec_of
from cubelet.passes.expr.estimate import (
    CUBE_COST,
    Estimator,
    loose_nodes,
    steps_of,
    writes_in_place,
)
from cubelet.passes.expr.layouts import Layouts, constant_behind
from cubelet.passes.expr.nests import Nest
from cubelet.passes.expr.rows import possible_rows, rows_reading
from cubelet.passes.expr.storage import choose_stored
from cubelet.passes.expr.tiles import SHORT_SIDE, is_large

MIN_CUBES = 8
"""Fusion may not leave a large group with fewer cubes."""
PRODUCT_ROWS = 48
"""The fewest rows for which a cube should go through the right operand of a product."""
_MAX_NESTS = 12
_MAX_TERMS = 320


def shares_columns(batches: int, rows: int, depth: int, columns: int, dtype: DType) -> bool:
    """Whether the cubes of a product should take only some columns each."""
    return is_large(depth, columns, dtype) or batches * -(-rows // PRODUCT_ROWS) < MIN_CUBES


@dataclass(eq=False)
class Group:
    nests: list[Nest]
    rows: set[Dim]
    cost: Dim
    closed: str | None = None
    """Why no more nests can join, if none can."""
    is_wide: bool = False
    """Whether it has a product whose columns, too, must be shared among cubes."""
    is_ahead: bool = False
    cuts: dict[NodeOp, str] = field(default_factory=dict)
    """For each node that a later group reads, why the first such reader did not join."""


class Grouper:
    """Takes the stored nodes in order. Each joins what it can of the groups that it reads.

    Only a group that no other reads can grow. It then moves down to its last member, so no cycle
    forms, and nothing moves ahead of a check.
    """

    def __init__(self, function: ssa.FuncOp, strategy: str) -> None:
        self.estimate = Estimator(function)
        self.stored = choose_stored(function, self.estimate, strategy)
        self.layouts = Layouts(self.stored, self.estimate)
        self.groups: dict[Group, None] = {}
        self.group_of: dict[SSAValue, Group] = {}
        self.open: dict[Group, None] = {}
        self.sources: dict[NodeOp, list[SSAValue]] = {}
        nodes = set(loose_nodes(function))
        for op in [op for block in function.body.blocks for op in block.ops]:
            if isinstance(op, NodeOp):
                for nest in self.layouts.nests_for(op) if op in self.stored else ():
                    self.add(nest)
            elif isinstance(op, ssa.BarrierOp) or op.next_op is None:
                self.close(list(self.open), "a barrier or the end of a block follows it")
            else:
                read = (self.group_of[x] for x in op.operands if x.owner in nodes)
                self.close(read, f"{op.name} needs it first")

    def close(self, groups: Iterable[Group], reason: str) -> None:
        for group in groups:
            group.closed = group.closed or reason
            self.open.pop(group, None)

    def find_sources(self, node: NodeOp) -> list[SSAValue]:
        """The stored tensors from which a stored node is computed."""
        found: list[SSAValue] = []
        pending, seen = list(dict.fromkeys(node.inputs)), set(node.inputs)
        for x in pending:
            if (inner := node_of(x)) is None or inner in self.stored:
                found.append(x)
            else:
                pending += [y for y in dict.fromkeys(inner.inputs) if y not in seen]
                seen.update(inner.inputs)
        return found

    def add(self, nest: Nest) -> None:
        node = nest.node
        cost = steps_of(node) * nest.point_cost
        own = Group([nest], set(possible_rows(nest)), cost, self.reason_to_be_alone(nest))
        own.is_wide = nest.kind == "matmul" and self.is_wide(nest)
        own.is_ahead = node.operation == "pack" and constant_behind(node) is not None
        if writes_in_place(node):
            self.close(list(self.open), "an update in place follows it")
        tensors = self.sources[node] = self.find_sources(node)
        read = {self.group_of[x]: None for x in tensors if x in self.group_of}
        refused: dict[Group, str] = {}
        for group in sorted(read, key=lambda group: not group.is_wide):
            if reason := self.try_to_join(own, nest, group):
                refused[group] = reason
        if len(own.nests) == 1 and (sibling := self.sibling(nest)) and sibling not in read:
            self.try_to_join(own, nest, sibling)
        for group, reason in refused.items():
            for member in group.nests:
                if member.node.result in tensors:
                    group.cuts.setdefault(member.node, reason)
        self.close(refused, "another group reads it first")
        self.groups[own] = None
        self.group_of.update((member.node.result, own) for member in own.nests)
        if not own.closed:
            self.open[own] = None

    def reason_to_be_alone(self, nest: Nest) -> str | None:
        node = nest.node
        if node.operation == "pack" and node.parameters["purpose"] == "panels":
            return "it is packed once for all rows of a product"
        if writes_in_place(node) or nest.kind in ("scan", "sort"):
            return f"{node.operation} is a kernel of its own"
        if node.operation == "partial_reduce":
            return "many cubes share one reduction"
        return "it is a constant" if node.operation == "pack" and constant_behind(node) else None

    def sibling(self, nest: Nest) -> Group | None:
        """The latest open group, if it goes through the same operand in the same way."""
        if (last := next(reversed(self.open), None)) is None or last.is_wide or not nest.kept:
            return None
        mine = {load.data for load in nest.loads if nest.reads_in_step(load)}
        other = last.nests[-1]
        is_alike = any(load.data in mine and other.reads_in_step(load) for load in other.loads)
        return last if is_alike and nest.kind != "matmul" else None

    def is_wide(self, nest: Nest) -> bool:
        *batch, rows, columns = (self.estimate(axis.extent) for axis in nest.kept)
        depth = self.estimate(nest.folded[0].extent)
        return shares_columns(math.prod(batch), rows, depth, columns, nest.node.spec.dtype)

    def is_worth_repeating(self, pack: Nest, product: Nest) -> bool:
        """Whether each share of the columns should compute the rows that it needs."""
        read = sum(self.estimate(spec_of(x).size) for x in self.sources[pack.node])
        is_narrow = self.estimate(product.kept[-1].extent) <= SHORT_SIDE
        return is_narrow or self.estimate(pack.node.spec.size) > 2 * read

    def try_to_join(self, own: Group, nest: Nest, group: Group) -> str | None:
        """Move the nests of `group` into `own`, or say why that cannot be."""
        if reason := group.closed or own.closed or self.clash_of_products(own, nest, group):
            return reason
        nests = group.nests + own.nests
        if len(nests) > _MAX_NESTS or sum(len(member.terms) for member in nests) > _MAX_TERMS:
            return "the kernel is large enough"
        if nest.kept and not any(member.kept or member.folded for member in group.nests):
            return "the host computes it"
        rows, cost = own.rows & group.rows, own.cost + group.cost
        for load in nest.loads:
            if self.group_of.get(load.data) is group:
                rows &= rows_reading(nest, load)
        is_small = isinstance(cost, int) and cost <= 2 * CUBE_COST
        # Only what is left after the last reduction is no work to speak of.
        if rows <= {1} and not (rows and (is_small or group.rows == own.rows == {1})):
            return "each row of its reader needs other rows of it"
        most = max(map(self.estimate, rows))
        before = min(max(map(self.estimate, each.rows)) for each in (own, group))
        if most < min(MIN_CUBES, before) and self.estimate(cost) > MIN_CUBES * CUBE_COST:
            return f"together they have only {most} rows to share among the cores"
        own.nests, own.rows, own.cost = nests, rows, cost
        own.is_wide |= group.is_wide
        del self.groups[group], self.open[group]
        return None

    def clash_of_products(self, own: Group, nest: Nest, group: Group) -> str | None:
        products = [member for member in own.nests + group.nests if member.kind == "matmul"]
        if len({member.kept[-2].extent for member in products}) > 1:
            return "the products differ in height"
        tiles = [(member.node.metadata.get("tile"), member.node.spec.dtype) for member in products]
        if len({tile[1] if tile else dtype.size for tile, dtype in tiles}) > 1:
            return "the products differ in the width of their tiles"
        if own.is_wide:
            first = group.nests[0].node
            is_prologue = len(group.nests) == 1 and first.operation == "pack"
            if not (is_prologue and nest.kind == "matmul" and first.result is nest.node.inputs[0]):
                return "its reader is a product, or follows one, whose columns cubes share"
            if not self.is_worth_repeating(group.nests[0], nest):
                return "it is packed once for all columns of a product"
        if group.is_wide:
            inside = [load for load in nest.loads if self.group_of.get(load.data) is group]
            is_epilogue = nest.kind == "map" and all(map(nest.reads_in_step, inside))
            if len(own.nests) > 1 or not is_epilogue:
                return "cubes share its columns, but its reader needs whole rows"
        return None

    def is_read_outside(self) -> set[SSAValue]:
        """The stored values that must lie in memory."""
        found: set[SSAValue] = set()
        for group in self.groups:
            for nest in group.nests:
                node = nest.node
                read = self.sources[node]
                found.update(x for x in read if self.group_of.get(x, group) is not group)
                if not all(isinstance(use.operation, NodeOp) for use in node.result.uses):
                    found.add(node.result)
        return found

    def peak_bytes(self) -> int:
        """About the most memory that stored values take at once."""
        in_memory, last = self.is_read_outside(), dict[SSAValue, Group]()
        for group in self.groups:
            last.update((load.data, group) for nest in group.nests for load in nest.loads)
        live = peak = 0
        for group in self.groups:
            made = [
                n.node for n in group.nests if n.node.result in in_memory and not group.is_ahead
            ]
            peak = max(peak, live := live + sum(self.estimate(node.memory) for node in made))
            for x in {load.data for nest in group.nests for load in nest.loads} & in_memory:
                if last[x] is group and not self.group_of[x].is_ahead:
                    live -= self.estimate(spec_of(x).size) * spec_of(x).dtype.size
        return peak
