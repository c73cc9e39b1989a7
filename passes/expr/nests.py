"""Loop nests: a stored node, with all that it computes in line, as loops around a term."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, count
from typing import cast

from xdsl.ir import BlockArgument, SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import I64
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import ssa
from cubelet.dialects.expr import NodeOp, producer_of
from cubelet.dialects.ssa import spec_of
from cubelet.passes.expr.estimate import (
    REDUCTIONS,
    SORTS,
    is_update_in_place,
    step_cost,
    writes_in_place,
)
from cubelet.passes.expr.positions import (
    Axis,
    Position,
    Ranges,
    dot,
    extents_of,
    flat_index,
    strides_in_order,
)
from cubelet.passes.expr.terms import Term, Terms, strides_of, walk

ACCESS_COST = 2
_MAX_SPLITS = 6


@dataclass(eq=False)
class Nest:
    """For each point of the `kept` axes, the node's work along the `folded` ones, if any.

    `values` are what it reads at a point: the element, or a product's two factors. `target` is the
    element that it writes.
    """

    node: NodeOp
    kept: tuple[Axis, ...]
    folded: tuple[Axis, ...]
    values: tuple[Term, ...]
    target: Term

    @property
    def kind(self) -> str:
        """`map`, `reduce`, `arg_reduce`, `matmul`, `scan`, `sort` or `scatter`."""
        operation = self.node.operation.removeprefix("partial_")
        if operation in SORTS:
            return "sort"
        is_own = operation in (*REDUCTIONS, "matmul", "scan", "scatter")
        return operation if is_own else "map"

    @cached_property
    def terms(self) -> list[Term]:
        return walk((*self.values, *self.target.needs))

    @cached_property
    def loads(self) -> list[Term]:
        return [term for term in self.terms if term.kind == "load"]

    @cached_property
    def point(self) -> Dim:
        """The offset of a dense tensor that the nest reads in its own order, each element once."""
        return flat_index((*self.kept, *self.folded))

    @cached_property
    def point_cost(self) -> int:
        if self.kind == "matmul":
            return step_cost("matmul")
        own = ACCESS_COST if self.kind == "map" else step_cost(self.node.operation)
        computed = sum(SCALAR_OPS[term.data].cost for term in self.terms if term.kind == "compute")
        return own + computed + ACCESS_COST * len(self.loads)

    def reads_in_step(self, load: Term) -> bool:
        size = dims.product(extents_of((*self.kept, *self.folded)))
        return load.places[0] == self.point and spec_of(load.data).size == size


def are_adjacent(outer: Axis, inner: Axis, terms: Sequence[Term]) -> bool:
    """Whether all places move along the two axes as along one."""
    for term in terms:
        if term.places and (outer.name in term.symbols or inner.name in term.symbols):
            pairs = zip(strides_of(term, outer.name), strides_of(term, inner.name), strict=True)
            if any(
                slow is None or fast is None or slow != fast * inner.extent for slow, fast in pairs
            ):
                return False
    return True


def runs_of(axes: Sequence[Axis], terms: Sequence[Term]) -> list[list[Axis]]:
    """The axes, in runs that can each be one loop."""
    runs: list[list[Axis]] = []
    for axis in axes:
        if runs and are_adjacent(runs[-1][-1], axis, terms):
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs


def layout_of(value: SSAValue) -> str:
    """`dense` if the tensor has no gaps, whatever its order; else the layout of a parameter."""
    function = value.block.parent_op() if isinstance(value, BlockArgument) else None
    if isinstance(function, ssa.FuncOp) and value.owner is function.entry and spec_of(value).shape:
        layout = function.layouts.data[cast(BlockArgument, value).index].data
        return "dense" if layout == "memory" else layout
    return "dense"


def order_of(value: SSAValue) -> tuple[int, ...] | None:
    return node.metadata.get("order") if (node := producer_of(value)) else None


def stored_strides(value: SSAValue, name: str) -> Shape:
    """Strides that only the caller knows are symbols: `name`, and the axis."""
    shape, layout = spec_of(value).shape, layout_of(value)
    if layout == "dense":
        return strides_in_order(shape, order_of(value))
    strides = tuple(dims.symbol(f"{name}{axis}") for axis in range(len(shape)))
    return (*strides[:-1], 1) if layout == "rows" else strides


class NestBuilder:
    """Builds nests. `strides` tells how a tensor is stored, or None if it is computed in line.

    `is_scalar` tells whether a stored tensor of rank 0 comes by value.
    """

    def __init__(
        self, strides: Callable[[SSAValue], Shape | None], is_scalar: Callable[[SSAValue], bool]
    ) -> None:
        self.strides, self.is_scalar = strides, is_scalar
        self.terms = Terms()
        self.ranges = Ranges(())
        self.known: dict[tuple[SSAValue, Position], Term] = {}

    def build(self, node: NodeOp, order: Sequence[int] | None = None) -> Nest:
        """Axes are split until the positions need no division, as far as that is possible."""
        kept, folded = _extents(node)
        order = order or range(len(kept))
        is_product = node.operation == "matmul"
        factors = [[n] if n != 1 or is_product else [] for n in (*kept, *folded)]
        if node.operation in ("arg_reduce", "scan", *SORTS, "partial_reduce"):
            factors[len(kept)] = [folded[0]]
        listed = [*order, *range(len(kept), len(factors))]
        splits = 0
        while True:
            names = count()
            axes = {i: [Axis(f"#i{next(names)}", n) for n in factors[i]] for i in listed}
            nest = self.assemble(node, [axes[i] for i in range(len(factors))], order, len(kept))
            if splits == _MAX_SPLITS or nest.kind not in ("map", "reduce"):
                return nest
            if node.operation == "partial_reduce" or not _split(nest, axes, factors):
                return nest
            splits += 1

    def assemble(
        self, node: NodeOp, axes: list[list[Axis]], order: Sequence[int], rank: int
    ) -> Nest:
        kept = tuple(axis for i in order for axis in axes[i])
        folded = tuple(axis for part in axes[rank:] for axis in part)
        self.ranges, self.known = Ranges((*kept, *folded)), {}
        indices = tuple(map(flat_index, axes))
        outer, inner = indices[:rank], indices[rank:]
        operation, parameters, inputs = node.operation, node.parameters, node.inputs
        written = outer
        if operation == "partial_reduce":
            first = outer[0] * parameters["run"]
            run, total = parameters["run"], spec_of(inputs[0]).shape[parameters["axes"][0]]
            if dims.at_most(total, run):
                folded = (folded[0]._replace(extent=total), *folded[1:])
            elif dims.exact_div(total, run) is None:
                folded = (folded[0]._replace(extent=dims.minimum(run, total - first)), *folded[1:])
            position = _interleave(outer[1:], (first + inner[0], *inner[1:]), parameters["axes"])
            values = (self.value(inputs[0], position),)
        elif operation in ("reduce", "arg_reduce", "scan", *SORTS):
            position = _interleave(outer, inner, _folded_axes(node))
            values = (self.value(inputs[0], position),)
            written = outer if operation in REDUCTIONS else position
        elif operation == "matmul":
            *batch, row, column = outer
            left, right = (*batch, row, *inner), (*batch, *inner, column)
            values = self.value(inputs[0], left), self.value(inputs[1], right)
        elif operation == "scatter":
            values = (self.value(inputs[1], (*inner, *outer)),)
            written = (*self.indices(node, inputs[2:], inner), *outer)
        elif is_update_in_place(node):
            values = (self.value(inputs[1], outer),)
            written = tuple(dot(outer, steps, start) for start, steps in parameters["at"])
        else:
            values = (self.expand(node, outer),)
        strides = strides_in_order(node.spec.shape, order if written is outer else None)
        if writes_in_place(node):
            strides = self.strides(inputs[0]) or ()
        target = self.terms.make("load", node.spec.dtype, node.result, (), (dot(written, strides),))
        return Nest(node, kept, folded, values, target)

    def value(self, tensor: SSAValue, position: Position) -> Term:
        if (term := self.known.get(key := (tensor, position))) is None:
            term = self.known[key] = self.find(tensor, position)
        return term

    def find(self, tensor: SSAValue, position: Position) -> Term:
        dtype, shape = spec_of(tensor)
        if not shape and isinstance(literal := tensor.owner, ssa.LoadConstantOp) and literal.data:
            return self.terms.make("constant", dtype, literal.data.data)
        if (strides := self.strides(tensor)) is None:
            return self.expand(cast(NodeOp, tensor.owner), position)
        if not shape and self.is_scalar(tensor):
            return self.terms.make("scalar", dtype, tensor)
        return self.terms.make("load", dtype, tensor, (), (dot(position, strides),))

    def expand(self, node: NodeOp, position: Position) -> Term:
        operation, parameters, inputs = node.operation, node.parameters, node.operands
        make = self.terms.make
        if operation in SCALAR_OPS:
            operands = tuple([self.value(x, position if spec_of(x).shape else ()) for x in inputs])
            return make("compute", node.spec.dtype, operation, operands, (), node.location)
        if operation == "view":
            at = parameters["at"]
            return self.value(inputs[0], tuple(dot(position, steps, start) for start, steps in at))
        if operation == "reshape":
            source = spec_of(inputs[0]).shape
            return self.value(inputs[0], self.ranges.reshape(position, node.spec.shape, source))
        if operation == "iota":
            return make("position", I64, places=(position[parameters["axis"]],))
        if operation == "extent":
            return make("position", I64, places=(parameters["of"],))
        if operation == "pad":
            inside = tuple(i - low for i, low in zip(position, parameters["low"], strict=True))
            return self.overlay(inputs[0], inside, (), lambda: self.value(inputs[1], ()))
        if operation == "update":
            return self.update(node, position)
        if operation == "concat":
            return self.concat(inputs, parameters["axis"], position)
        if operation == "gather":
            rank = spec_of(inputs[1]).rank
            indices = self.indices(node, inputs[1:], position[:rank])
            return self.value(inputs[0], (*indices, *position[rank:]))
        return self.value(inputs[0], position)

    def indices(self, node: NodeOp, tensors: Sequence[SSAValue], position: Position) -> Position:
        indices: list[Dim] = []
        for axis, (tensor, extent) in enumerate(
            zip(tensors, spec_of(node.inputs[0]).shape, strict=False)
        ):
            index = self.value(tensor, position)
            if index.kind == "position" and self.ranges.is_below(index.places[0], extent):
                indices.append(index.places[0])
            else:
                checked = self.terms.make("checked", I64, axis, (index,), (extent,), node.location)
                indices.append(dims.symbol(checked.data[0]))
        return tuple(indices)

    def choose(
        self, conditions: Sequence[Dim], inside: Callable[[], Term], outside: Callable[[], Term]
    ) -> Term:
        signs = [self.ranges.sign(condition) for condition in conditions]
        if False in signs:
            return outside()
        open = tuple(c for c, sign in zip(conditions, signs, strict=True) if sign is None)
        first = inside()
        return (
            self.terms.make("choose", first.dtype, None, (first, outside()), open)
            if open
            else first
        )

    def overlay(
        self, patch: SSAValue, position: Position, also: Position, outside: Callable[[], Term]
    ) -> Term:
        """The patch where `position` lies in it and none of `also` is negative."""
        pairs = zip(position, spec_of(patch).shape, strict=True)
        conditions = [*also, *(c for i, extent in pairs for c in (i, extent - 1 - i))]
        return self.choose(conditions, lambda: self.value(patch, position), outside)

    def update(self, node: NodeOp, position: Position) -> Term:
        base, patch = node.inputs
        inside: list[Dim] = [0] * spec_of(patch).rank
        fixed: list[Dim] = []
        for index, (start, steps) in zip(position, node.parameters["at"], strict=True):
            if 1 in steps:
                inside[steps.index(1)] = index - start
            else:
                fixed += index - start, start - index
        return self.overlay(patch, tuple(inside), tuple(fixed), lambda: self.value(base, position))

    def concat(self, parts: Sequence[SSAValue], axis: int, position: Position) -> Term:
        starts = [0, *accumulate(spec_of(part).shape[axis] for part in parts)]

        def search(low: int, high: int) -> Term:
            if high - low == 1:
                inside = (*position[:axis], position[axis] - starts[low], *position[axis + 1 :])
                return self.value(parts[low], inside)
            middle = (low + high) // 2
            condition = starts[middle] - 1 - position[axis]
            return self.choose(
                [condition], lambda: search(low, middle), lambda: search(middle, high)
            )

        return search(0, len(parts))


def _folded_axes(node: NodeOp) -> tuple[int, ...]:
    return node.parameters["axes"] if "axes" in node.parameters else (node.parameters["axis"],)


def _interleave(kept: Position, folded: Position, axes: Sequence[int]) -> Position:
    parts = iter(kept), iter(folded)
    return tuple(next(parts[axis in axes]) for axis in range(len(kept) + len(folded)))


def _extents(node: NodeOp) -> tuple[Shape, Shape]:
    """The extents that the node keeps, and those that it folds."""
    operation, shape = node.operation, node.spec.shape
    if operation in REDUCTIONS or operation in ("scan", *SORTS):
        source, axes = spec_of(node.inputs[0]).shape, _folded_axes(node)
        folded = tuple(source[axis] for axis in axes)
        if operation == "partial_reduce":
            return shape, (node.parameters["run"], *folded[1:])
        return tuple(n for axis, n in enumerate(source) if axis not in axes), folded
    if operation == "matmul":
        return shape, spec_of(node.inputs[0]).shape[-1:]
    if operation == "scatter":
        return shape[len(node.inputs) - 2 :], spec_of(node.inputs[2]).shape
    return spec_of(node.inputs[1]).shape if is_update_in_place(node) else shape, ()


def _split(nest: Nest, axes: dict[int, list[Axis]], factors: list[list[Dim]]) -> bool:
    """Split each axis that some place divides by a factor of its extent."""
    divisors: dict[str, Dim] = {}
    for place in (place for term in nest.terms for place in term.places):
        for atom in (atom for monomial, _ in dims.terms_of(place) for atom in monomial):
            if atom.function == "floor_div" and (name := dims.name_of(atom.arguments[0])):
                divisors.setdefault(name, atom.arguments[1])
    before = sum(map(len, factors))
    for i, parts in axes.items() if divisors else ():
        factors[i] = []
        for name, extent in parts:
            times = dims.exact_div(extent, divisors[name]) if name in divisors else None
            factors[i] += [extent] if times in (None, 1) else [times, divisors[name]]
    return sum(map(len, factors)) > before
