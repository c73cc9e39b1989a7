"""Builds the nest of each stored node, and on the way chooses how its result lies in memory."""

from xdsl.ir import SSAValue

from cubelet.core.dims import Shape
from cubelet.dialects import ssa
from cubelet.dialects.expr import NodeBuilder, NodeOp, node_of
from cubelet.dialects.ssa import spec_of
from cubelet.passes.expr.estimate import VIEWS, Estimator, annotate, writes_in_place
from cubelet.passes.expr.factors import before_widening, crowds_cache, find_runs, suits_unit
from cubelet.passes.expr.nests import Nest, NestBuilder, layout_of, stored_strides
from cubelet.passes.expr.positions import Axis, extents_of, prefix_sizes, strides_in_order
from cubelet.passes.expr.terms import stride_of, strides_of
from cubelet.passes.expr.tiles import SHORT_SIDE

_SMALL_OPERAND = 1 << 14
"""A factor with no more elements stays in the cache, whichever way it is read."""


def constant_behind(node: NodeOp) -> list[NodeOp] | None:
    """The nodes from a weight to `node`, if all they do is rearrange it and pad it with zeros."""
    chain = [node]
    while (source := node_of(chain[0].inputs[0])) is not None:
        if source.operation not in (*VIEWS, "pad") or source.parameters_attr.symbols:
            return None
        if source.operation == "pad":
            fill = ssa.literal_of(source.inputs[1])
            if fill is None or any(fill.tobytes()) or any(source.parameters["low"]):
                return None
        chain.insert(0, source)
    first = chain[0].inputs[0].owner
    return chain if isinstance(first, ssa.LoadConstantOp) and first.weight else None


class Layouts:
    """Visits the stored nodes in order. `stored` loses the packs that prove needless."""

    def __init__(self, stored: dict[NodeOp, str], estimate: Estimator) -> None:
        self.stored, self.estimate = stored, estimate
        self.orders: dict[SSAValue, tuple[int, ...]] = {}
        self.known: dict[SSAValue, Shape] = {}
        self.builder = NestBuilder(self.strides, lambda _: False)

    def strides(self, value: SSAValue) -> Shape | None:
        if (node := node_of(value)) is not None and node not in self.stored:
            return None
        if value not in self.known:
            if order := self.orders.get(value):
                self.known[value] = strides_in_order(spec_of(value).shape, order)
            else:
                self.known[value] = stored_strides(value, f"${len(self.known)}.")
        return self.known[value]

    def nests_for(self, node: NodeOp) -> list[Nest]:
        """The node's nest, if it needs one, after those of any copies that it needs first."""
        nest = self.builder.build(node)
        if node.operation == "pack" and self.is_needless(nest):
            del self.stored[node]
            return []
        if writes_in_place(node) and reads_overwritten(nest):
            copies = [self.copy_operand(node, place) for place in range(1, len(node.inputs))]
            return [*map(self.builder.build, copies), self.builder.build(node)]
        if order := self.better_order(nest):
            self.orders[node.result] = order
            nest = self.builder.build(node, order)
        return [nest]

    def copy_operand(self, node: NodeOp, place: int) -> NodeOp:
        value = NodeBuilder.ahead_of(node).apply("pack", node.inputs[place], purpose="copy")
        node.operands[place] = value
        copy = node_of(value)
        assert copy is not None
        self.stored[annotate(copy, False)] = "it reads what the update overwrites"
        return copy

    def is_needless(self, nest: Nest) -> bool:
        """Whether the readers of a pack do well enough with its operand where that lies."""
        node, purpose, (load,) = nest.node, nest.node.parameters["purpose"], nest.values
        products = [op for use in node.result.uses if isinstance(op := use.operation, NodeOp)]
        units = {op.metadata.get("unit", "vector") for op in products}
        forms = {op.metadata.get("left", "") for op in products}
        load = before_widening(load, form := forms.pop() if len(forms) == 1 else "")
        if purpose not in ("rows", "image") or load.kind != "load" or not nest.kept:
            return False
        # A tensor of rank 0 comes by value, and so lies nowhere.
        if layout_of(load.data) != "dense" or load.needs or not spec_of(load.data).shape:
            return False
        is_small = self.estimate(spec_of(load.data).size) <= _SMALL_OPERAND
        if purpose == "image":
            strides = [strides_of(load, axis.name)[0] for axis in nest.kept[-2:]]
            return None not in strides and (strides[-1] == 1 or is_small)
        # A product splits no axes.
        axes = [[Axis(f"#i{n}", extent)] for n, extent in enumerate(node.spec.shape)]
        (load,) = self.builder.assemble(node, axes, range(len(axes)), len(axes)).values
        row, depth = axes[-2][0].name, axes[-1][0].name
        load = before_widening(load, form)
        runs = find_runs(load, row, depth)
        if runs is None or not all(suits_unit(runs, unit) for unit in units):
            return False
        # Read by columns, a tile takes a line for each step, and those must not share one set.
        is_spread = not crowds_cache(self.estimate(runs.stride) * load.dtype.size)
        is_narrow = all(self.estimate(op.spec.shape[-1]) <= SHORT_SIDE for op in products)
        by_columns = stride_of(runs.start, row) == 1 and is_spread and is_narrow
        return runs.stride == 1 or is_small or by_columns

    def better_order(self, nest: Nest) -> tuple[int, ...] | None:
        """The order in which the nest would read its largest operand straight through."""
        node = nest.node
        axes = [axis for axis, extent in enumerate(node.spec.shape) if extent != 1]
        if nest.kind not in ("map", "reduce") or len(axes) < 2:
            return None
        if node.operation in ("pack", "partial_reduce") or not _is_private(node):
            return None
        loads = [load for load in nest.loads if layout_of(load.data) == "dense"]
        orders: list[tuple[int, bool, list[int]]] = []
        for load in loads:
            strides = [strides_of(load, axis.name)[0] for axis in _finest_parts(nest, axes)]
            sizes = [abs(self.estimate(stride)) for stride in strides if stride is not None]
            if len(sizes) == len(axes) and all(sizes):
                ranked = sorted(
                    axes, key=dict(zip(axes, sizes, strict=True)).__getitem__, reverse=True
                )
                orders.append((self.estimate(spec_of(load.data).size), ranked == axes, ranked))
        largest = max((size for size, _, _ in orders), default=0)
        # Where operands of about one size disagree, the row-major one suits most readers.
        if not orders or any(is_plain and 2 * size > largest for size, is_plain, _ in orders):
            return None
        units = [axis for axis in range(node.spec.rank) if axis not in axes]
        return (*units, *max(orders, key=lambda order: order[0])[2])


def _finest_parts(nest: Nest, axes: list[int]) -> list[Axis]:
    """For each of the result's axes, the last of the nest's axes into which it was split."""
    ends = dict(zip(prefix_sizes(extents_of(nest.kept))[1:], nest.kept, strict=True))
    sizes = prefix_sizes([nest.node.spec.shape[axis] for axis in axes])[1:]
    return [ends[size] for size in sizes if size in ends]


def reads_overwritten(nest: Nest) -> bool:
    """Whether an update reads its own array anywhere but at the element that it writes."""
    own = nest.target.places if nest.kind == "map" else None
    return any(load.data is nest.node.inputs[0] and load.places != own for load in nest.loads)


def _is_private(node: NodeOp) -> bool:
    """Whether only nests read the result, which take it in any order."""
    return not writes_in_place(node) and all(
        isinstance(use.operation, NodeOp)
        and not (use.index == 0 and writes_in_place(use.operation))
        for use in node.result.uses
    )
