"""Decides which nodes are stored. All others are computed in line, wherever they are read."""

from collections import defaultdict
from collections.abc import Hashable

from xdsl.ir import Operation, SSAValue

from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import ssa
from cubelet.dialects.expr import NodeOp, node_of
from cubelet.dialects.ssa import spec_of
from cubelet.passes.expr.estimate import (
    REDUCTIONS,
    SORTS,
    VIEWS,
    Estimator,
    is_update_in_place,
    step_cost,
    steps_of,
    writes_in_place,
)
from cubelet.passes.expr.rows import SHORT_AXIS

STORE_COSTS: dict[str, int] = {"balanced": 5, "least_memory": 200, "least_compute": 0}
"""The operations that each strategy would repeat to save storing one element."""

_MAX_INLINED = 96
"""Nodes under one root. It keeps recursion shallow, and the work of LLVM linear."""
_MAX_COPIES = 12
"""How often the code of one node may be repeated."""
_NESTS = frozenset({*REDUCTIONS, "matmul", *SORTS, "scan", "scatter", "pack"})


def _must_store(node: NodeOp, phases: dict[Operation, int]) -> str | None:
    if node.operation in _NESTS or is_update_in_place(node):
        return "it is a loop nest of its own"
    for use in node.result.uses:
        if not isinstance(reader := use.operation, NodeOp):
            is_result = isinstance(reader, ssa.ReturnOp)
            return "it is a result" if is_result else f"{reader.name} needs it"
        if use.index == 0 and writes_in_place(reader):
            return "it is updated in place"
        if phases[reader] != phases[node] and node.operation not in (*VIEWS, "iota", "extent"):
            same_block = reader.parent is node.parent
            return "it is read after a barrier" if same_block else "another block reads it"
    return None


def _rearranges(node: NodeOp) -> bool:
    return node.operation in VIEWS and spec_of(node.inputs[0]).size == node.spec.size


def _repeats_in_last_axis(node: NodeOp) -> bool:
    """Whether a view holds one element all along its last axis, so that loops compute it once."""
    return node.operation == "view" and all(
        not i.steps or i.steps[-1] == 0 for i in node.parameters["at"]
    )


def _keeps_last_axis(node: NodeOp) -> bool:
    if node.operation not in ("reduce", "partial_reduce"):
        return False
    return spec_of(node.inputs[0]).rank - 1 not in node.parameters["axes"]


class _Chooser:
    def __init__(self, function: ssa.FuncOp, estimate: Estimator, strategy: str) -> None:
        self.estimate, self.store_cost = estimate, STORE_COSTS[strategy]
        self.stored: dict[NodeOp, str] = {}
        self.costs: dict[SSAValue, float] = {}
        """What one element takes if all that may be computed in line is."""
        self.epilogues: set[SSAValue] = set()
        """Products, and what could be computed from one while it is still in the cache."""
        self.reads: dict[SSAValue, dict[Hashable, float]] = defaultdict(dict)
        """How many elements are read along each path from a stored node."""
        self.paths: dict[Hashable, int] = {}
        self.by_columns: set[Hashable] = set()
        """The paths from a reduction whose innermost loop may not be along the last axis."""
        phases: dict[Operation, int] = {}
        phase = 0
        for op in (op for block in function.body.blocks for op in block.ops):
            phase += op.prev_op is None or isinstance(op, ssa.BarrierOp)
            phases[op] = phase
        self.nodes = [op for op in phases if isinstance(op, NodeOp)]
        for node in self.nodes:
            if reason := _must_store(node, phases) or self.ends_epilogue(node):
                self.stored[node] = reason
            else:
                self.costs[node.result] = self.cost_in_line(node)

    def size(self, value: SSAValue) -> int:
        return max(self.estimate(spec_of(value).size), 1)

    def cost_in_line(self, node: NodeOp) -> float:
        size, cost = self.size(node.result), step_cost(node.operation)
        for x in set(node.inputs):
            cost += self.costs.get(x, 1) * min(self.size(x) / size, 1)
        return min(cost, 1000)

    def ends_epilogue(self, node: NodeOp) -> str | None:
        """Storing the end of an epilogue, and not the product, costs nothing more."""
        is_elementwise = node.operation in SCALAR_OPS
        sources = [x for x in node.inputs if x in self.epilogues or _is_product(x)]
        if not (sources and (is_elementwise or _rearranges(node))):
            return None
        if is_elementwise and not all(map(_stays_elementwise, _readers(node))):
            return "it ends the epilogue of a product"
        self.epilogues.add(node.result)
        return None

    def choose(self) -> dict[NodeOp, str]:
        for node in reversed(self.nodes):
            reads = self.reads.pop(node.result, {})
            if node not in self.stored and (reason := self.is_worth_storing(node, reads)):
                self.stored[node] = reason
            if node in self.stored:
                reads = dict[Hashable, float]({node: max(self.estimate(steps_of(node)), 1)})
            self.pass_on(node, reads)
        self.limit_sizes()
        return self.stored

    def is_worth_storing(self, node: NodeOp, reads: dict[Hashable, float]) -> str | None:
        if node.operation in (*VIEWS, "iota", "extent"):
            return None
        if len(reads) > _MAX_COPIES:
            return f"{len(reads)} places read it"
        times, cost = sum(reads.values()) / self.size(node.result), self.costs[node.result]
        if times <= 1.001 or (times - 1) * cost <= times + self.store_cost:
            return None
        if not node.spec.shape and cost < 100:
            return None
        return f"it is read {times:.3g} times, and storing it costs less than computing it again"

    def pass_on(self, node: NodeOp, reads: dict[Hashable, float]) -> None:
        is_elementwise = node.operation in SCALAR_OPS
        for place, x in enumerate(node.inputs):
            if node_of(x) is None:
                continue
            share = 1.0
            if not spec_of(x).shape:
                share = 0.0
            elif _repeats_in_last_axis(node) and node.spec.shape:
                extent = max(self.estimate(node.spec.shape[-1]), 1)
                is_hoisted = extent >= SHORT_AXIS or self.by_columns.isdisjoint(reads)
                share = 1 / extent if is_hoisted else 1
            elif (
                node.operation in ("concat", "pad", "update") and not is_update_in_place(node)
            ) or (node.operation == "gather" and place):
                share = self.size(x) / self.size(node.result)
            for path, count in reads.items():
                if not is_elementwise:
                    is_by_columns = path in self.by_columns or _keeps_last_axis(node)
                    path = self.paths.setdefault((path, node, place), len(self.paths))
                    self.by_columns.update([path] * is_by_columns)
                self.reads[x][path] = count * share if spec_of(x).shape else 1.0
            if node.operation == "matmul" and place:
                # A right operand is fetched once for many rows.
                self.reads[x][self.paths[node, node, place]] = self.size(x)

    def limit_sizes(self) -> None:
        trees: dict[SSAValue, frozenset[NodeOp]] = {}
        for node in self.nodes:
            if node not in self.stored:
                tree = frozenset((node,)).union(*(trees.get(x, ()) for x in node.inputs))
                if len(tree) > _MAX_INLINED:
                    self.stored[node] = f"it takes more than {_MAX_INLINED} operations"
                else:
                    trees[node.result] = tree


def _is_product(value: SSAValue) -> bool:
    return (node := node_of(value)) is not None and node.operation == "matmul"


def _readers(node: NodeOp) -> list[Operation]:
    return [use.operation for use in node.result.uses]


def _stays_elementwise(reader: Operation) -> bool:
    if not isinstance(reader, NodeOp):
        return False
    if _rearranges(reader):
        return all(map(_stays_elementwise, _readers(reader)))
    return reader.operation in SCALAR_OPS


def choose_stored(function: ssa.FuncOp, estimate: Estimator, strategy: str) -> dict[NodeOp, str]:
    """The nodes to store, each with the reason."""
    return _Chooser(function, estimate, strategy).choose()
