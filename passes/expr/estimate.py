"""The cost model: what each node takes, and what symbolic amounts typically come to."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.errors import CompileError
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import ssa
from cubelet.dialects.expr import NodeOp, node_of
from cubelet.dialects.expr.nodes import dim_attr
from cubelet.dialects.locations import source_of
from cubelet.dialects.ssa import IndexMap, spec_of

TYPICAL_EXTENT = 128
"""The value of a symbol that has no hint."""
CUBE_COST = 1 << 18
"""The cost that makes a cube worth handing to another thread: some five microseconds."""

VIEWS = frozenset({"view", "reshape"})
REDUCTIONS = frozenset({"reduce", "partial_reduce", "arg_reduce"})
SORTS = frozenset({"sort", "argsort"})
_COSTS = {"gather": 8, "scatter": 16, "scan": 16, "arg_reduce": 3, "sort": 250, "argsort": 500}
"""For each step of the operation, in vectorized additions. The others cost 1, and views nothing."""


class Estimator:
    """Gives the typical value of a dimension in a function."""

    def __init__(self, function: ssa.FuncOp) -> None:
        # A plan must suit other values than its hints, so it relies on no extent of 0 or 1.
        hints = {name: max(hint, 2) for name, hint in function.hints.items()}
        self.values = defaultdict(lambda: TYPICAL_EXTENT, hints)
        self.known: dict[Dim, int] = {}

    def __call__(self, dim: Dim) -> int:
        if isinstance(dim, int):
            return dim
        if dim not in self.known:
            # An extent that depends on an axis is greatest where that begins.
            values = {name: 0 if name[0] == "#" else self.values[name] for name in dim.symbols}
            self.known[dim] = dims.evaluate(dim, values)
        return self.known[dim]


def functions_of(module: ModuleOp) -> list[ssa.FuncOp]:
    return [op for op in module.ops if isinstance(op, ssa.FuncOp)]


def loose_nodes(function: ssa.FuncOp) -> Iterator[NodeOp]:
    """The nodes that are in no group yet."""
    return (op for block in function.body.blocks for op in block.ops if isinstance(op, NodeOp))


def bytes_of(value: SSAValue) -> Dim:
    spec = spec_of(value)
    return spec.size * spec.dtype.size


def steps_of(node: NodeOp) -> Dim:
    """How often the node's innermost loop would run."""
    if node.operation in REDUCTIONS:
        return spec_of(node.inputs[0]).size
    if node.operation == "matmul":
        return node.spec.size * spec_of(node.inputs[0]).shape[-1]
    if writes_in_place(node):
        return spec_of(node.inputs[1]).size
    return node.spec.size


def step_cost(operation: str) -> int:
    if operation in SCALAR_OPS:
        return SCALAR_OPS[operation].cost
    return 0 if operation in VIEWS else _COSTS.get(operation, 1)


def is_update_in_place(node: NodeOp) -> bool:
    return node.operation == "update" and node.can_compute_inplace is not None


def writes_in_place(node: NodeOp) -> bool:
    """Whether the node changes only part of its first operand, and so needs that one's memory."""
    return node.operation == "scatter" or is_update_in_place(node)


def is_box(at: IndexMap) -> bool:
    """Whether the map only shifts its axes, so that it covers a box with no holes."""
    axes = [axis for index in at for axis, step in enumerate(index.steps) if step != 0]
    is_shift = all([step for step in index.steps if step != 0] in ([], [1]) for index in at)
    return is_shift and len(set(axes)) == len(axes)


def annotate(node: NodeOp, in_place: bool) -> NodeOp:
    node.can_compute_inplace = UnitAttr() if in_place else None
    node.memory_usage = dim_attr(bytes_of(node.result))
    node.compute_cost = dim_attr(steps_of(node) * step_cost(node.operation))
    return node


def _is_spent(node: NodeOp, function: ssa.FuncOp, places: dict[Operation, int]) -> bool:
    """Whether the first operand has memory of its own, of which this node is the last reader."""
    base = node.inputs[0]
    if base.owner is function.entry:
        position = function.entry.args.index(base)
        if position not in function.updates or function.layouts.data[position].data != "dense":
            return False
    elif isinstance(base.owner, ssa.LoadConstantOp) or (
        (source := node_of(base)) and (source.operation in SCALAR_OPS or source.operation in VIEWS)
    ):
        return False
    readers = (use.operation for use in base.uses if use.operation.parent is node.parent)
    return all(places[reader] <= places[node] for reader in readers)


@dataclass(frozen=True)
class EstimatePass(ModulePass):
    """Fills in each node's memory, cost and in-place flag, and refuses devices that we lack.

    An update is in place if that saves writing the whole array, or if it has no simpler form.

    Needs: nodes. Leaves: groups, and nodes that have their estimates, as they are.
    """

    name = "expr-estimate"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_of(op):
            places = {inner: place for place, inner in enumerate(function.walk())}
            for node in places:
                if isinstance(node, NodeOp) and node.device and node.device.data != "cpu":
                    raise CompileError(
                        f"the device {node.device} is not available",
                        source_of(node),
                        'Cubelet runs on "cpu".',
                    )
            for node in loose_nodes(function):
                if node.memory_usage and node.compute_cost:
                    continue
                in_place = node.operation in SCALAR_OPS or node.operation == "scatter"
                if node.operation == "update":
                    in_place = not is_box(node.parameters["at"]) or _is_spent(
                        node, function, places
                    )
                annotate(node, in_place)
