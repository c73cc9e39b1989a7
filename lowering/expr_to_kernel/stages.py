"""Stages: the nests of a group, merged where they can be, over the rows that they share.

A group's rows are numbered BATCH * height + ROW. All stages use those two axes for their outer
loops, and have inner axes of their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from xdsl.ir import BlockArgument, SSAValue

from cubelet.core import dims, dtypes
from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import BOOL, I64
from cubelet.core.errors import CompileError
from cubelet.dialects.expr import GroupOp, NodeOp, node_of
from cubelet.dialects.locations import source_of
from cubelet.passes.expr.nests import Nest, NestBuilder, runs_of, stored_strides
from cubelet.passes.expr.positions import Axis, Ranges, extents_of, prefix_sizes
from cubelet.passes.expr.rows import transposes
from cubelet.passes.expr.terms import Term, Terms, strides_of, walk

BATCH, ROW, COLUMN = "#batch", "#row", "#column"
STRIP = "strip"
"""The buffer in which a product leaves its sums for some rows of one panel, and `#strip` the
offset of a sum there."""
NARROW_RUN = 255


class Store(NamedTuple):
    target: Term
    value: Term


@dataclass(eq=False)
class Stage:
    """`node` is what the loops fold or multiply, if anything. `stores` happen at each point.

    For a product, the points of `stores` are those of its result.
    """

    kind: str
    node: NodeOp
    inner: list[Axis]
    folded: list[Axis]
    values: tuple[Term, ...]
    target: Term
    stores: list[Store]
    vector: str | None = None
    """The axis whose points the lanes share out."""
    terms: list[Term] = field(default_factory=list)

    @property
    def roots(self) -> list[Term]:
        """What is evaluated in the innermost loop."""
        targets = (self.target, *(store.target for store in self.stores))
        needs = (need for target in targets for need in target.needs)
        return [*self.values, *(store.value for store in self.stores), *needs]

    @property
    def points(self) -> Dim:
        """In one row."""
        return dims.product(extents_of((*self.inner, *self.folded)))


def nests_of(group: GroupOp, on_host: bool = False) -> tuple[list[Nest], Terms]:
    def strides(value: SSAValue) -> Shape | None:
        if isinstance(value, BlockArgument):
            return stored_strides(group.inputs[value.index], f"${value.index}.")
        node = node_of(value)
        return stored_strides(value, "") if node and "place" in node.metadata else None

    builder = NestBuilder(strides, lambda value: on_host or isinstance(value, BlockArgument))
    nests = [builder.build(node, node.metadata.get("order")) for node in group.stored]
    return nests, builder.terms


def _can_merge(nests: Sequence[Nest], nest: Nest) -> bool:
    """Whether `nest` can run in the loops of `nests`, and use their values as they are computed."""
    first, results = nests[0], {member.node.result for member in nests}
    inside = [load for load in nest.loads if load.data in results]
    if not all(map(nest.reads_in_step, inside)):
        return False
    if first.kind == "matmul":
        return nest.kind == "map" and bool(inside)
    is_alike = extents_of((*nest.kept, *nest.folded)) == extents_of(first.kept)
    is_along_rows = nest.kind == "map" or (nest.kind == "reduce" and bool(inside))
    return nests[-1].kind == "map" and is_alike and is_along_rows


class Stages:
    def __init__(self, group: GroupOp) -> None:
        self.group, self.rows = group, group.rows.data
        nests, self.terms = nests_of(group)
        if len(nests) == 1 and nests[0].kind == "map":
            nests = [self.contiguous_rows_last(nests[0])]
        merged: list[list[Nest]] = []
        for nest in nests:
            if merged and _can_merge(merged[-1], nest):
                merged[-1].append(nest)
            else:
                merged.append([nest])
        self.scratch: dict[NodeOp, tuple[int, int]] = {}
        """The nodes that a cube keeps for some rows, with the first and last stage to need each."""
        read = {x.data: place for place, nests in enumerate(merged) for n in nests for x in n.loads}
        for place, members in enumerate(merged):
            for nest in members:
                last = read.get(nest.node.result, place)
                is_needed = last > place or nest.kind not in ("map", "matmul")
                if is_needed and nest.node.metadata["place"] == "cube":
                    self.scratch[nest.node] = place, last
        self.height = self.choose_height(merged)
        self.batches = dims.exact_div(self.rows, self.height) if self.height != 0 else 1
        self.ranges = Ranges([Axis(BATCH, self.batches or 0), Axis(ROW, self.height)])
        self.row: Dim = dims.symbol(BATCH) * self.height + dims.symbol(ROW)
        self.stages = [
            self.product(members) if members[0].kind == "matmul" else self.loops(members)
            for members in merged
        ]
        for stage in self.stages:
            stage.terms = walk(stage.roots)

    def unrolled(self, stage: Stage) -> Stage:
        """A map whose last axis has a constant extent, with the stores of all its positions."""
        *inner, (name, extent) = stage.inner
        assert isinstance(extent, int)
        rewriters = [self.terms.rewriter({name: position}) for position in range(extent)]
        stores = [
            Store(at(target), at(value)) for target, value in stage.stores for at in rewriters
        ]
        made = replace(stage, inner=inner, target=rewriters[0](stage.target), stores=stores)
        made.terms = walk(made.roots)
        return made

    def outer_count(self, nest: Nest) -> int:
        """How many of the nest's axes span the rows."""
        if nest.kind == "matmul" and dims.product(extents_of(nest.kept[:-1])) == self.rows:
            return len(nest.kept) - 1
        if nest.kind == "matmul" or self.rows not in (sizes := prefix_sizes(extents_of(nest.kept))):
            raise CompileError(
                f"this node cannot be cut into {self.rows} rows", source_of(nest.node)
            )
        return sizes.index(self.rows)

    def contiguous_rows_last(self, nest: Nest) -> Nest:
        """A map may take its rows in any order. A transpose wants neighbours in memory together."""
        count = self.outer_count(nest)
        if not 1 < count < len(nest.kept) or not transposes(nest):
            return nest
        runs = runs_of(nest.kept[:count], self.accesses([nest]))
        runs.sort(key=lambda run: any(strides_of(x, run[-1].name) == [1] for x in nest.loads))
        return replace(nest, kept=(*(axis for run in runs for axis in run), *nest.kept[count:]))

    def accesses(self, nests: Sequence[Nest]) -> list[Term]:
        """All terms whose places decide which axes can be one loop."""
        limits = self.terms.make("position", I64, places=extents_of(nests[-1].folded))
        return [limits, *(term for nest in nests for term in (*nest.terms, nest.target))]

    def choose_height(self, merged: Sequence[Sequence[Nest]]) -> Dim:
        """The most rows along which the offsets of all stages move evenly."""
        heights: list[Dim] = []
        for nests in merged:
            if nests[0].kind == "matmul":
                return nests[0].kept[-2].extent
            runs = runs_of(nests[-1].kept[: self.outer_count(nests[-1])], self.accesses(nests))
            heights.append(dims.product(extents_of(runs[-1])) if runs else 1)
        common = (
            h for h in heights if all(dims.exact_div(other, h) is not None for other in heights)
        )
        return next(common, heights[0])

    def spread_over(self, flat: Dim, axes: Sequence[Axis], terms: Sequence[Term]) -> dict[str, Dim]:
        """A value for each of `axes`, such that `terms` see the point with the number `flat`."""
        runs = runs_of(axes, terms)
        position = self.ranges.unravel(flat, tuple(dims.product(extents_of(run)) for run in runs))
        values: dict[str, Dim] = {axis.name: 0 for axis in axes}
        return values | {run[-1].name: index for run, index in zip(runs, position, strict=True)}

    def is_stored(self, nest: Nest) -> bool:
        return nest.node.metadata["place"] == "memory" or nest.node in self.scratch

    def loops(self, nests: Sequence[Nest]) -> Stage:
        last, accesses = nests[-1], self.accesses(nests)
        count = self.outer_count(last)
        values = self.spread_over(self.row, last.kept[:count], accesses)
        parts: list[list[Axis]] = []
        for axes in (last.kept[count:], last.folded):
            runs = runs_of(axes, accesses)
            values |= {axis.name: 0 for run in runs for axis in run[:-1]}
            extents = (dims.substitute(dims.product(extents_of(run)), values) for run in runs)
            parts.append([Axis(run[-1].name, n) for run, n in zip(runs, extents, strict=True)])
        maps = [nest for nest in nests if nest.kind == "map"]
        computed = {nest.node.result: nest.values[0] for nest in maps}
        rewrite = self.terms.rewriter(
            values, lambda term: computed.get(term.data) if term.kind == "load" else None
        )

        def target(nest: Nest) -> Term:
            return (
                self.terms.rewriter(values)(nest.target) if nest in maps else rewrite(nest.target)
            )

        stores = [Store(target(n), rewrite(n.values[0])) for n in maps if self.is_stored(n)]
        folds = () if last.kind == "map" else tuple(map(rewrite, last.values))
        if last.kind == "reduce" and parts[1] and last.node.parameters["kind"] == "add":
            folds = (self.narrowed(*folds),)
        return Stage(last.kind, last.node, parts[0], parts[1], folds, target(last), stores)

    def narrowed(self, term: Term) -> Term:
        """A widened term of an integer sum, in a type that just holds `NARROW_RUN` of them."""
        if term.data != "cast" or not term.dtype.is_integer or term.operands[0].dtype.is_float:
            return term
        (source,) = term.operands
        size = 2 * source.dtype.size
        if source.dtype is BOOL:
            size = min(max(each.dtype.size for each in walk([source])), 4)
        if size >= term.dtype.size:
            return term
        narrow = dtypes.integer(size, signed=source.dtype.kind == "int")
        return self.terms.make("compute", narrow, "cast", term.operands, (), term.location)

    def product(self, nests: Sequence[Nest]) -> Stage:
        first = nests[0]
        *batch, row, column = first.kept
        self.outer_count(first)
        position = self.ranges.unravel(dims.symbol(BATCH), extents_of(batch))
        values = dict(zip((axis.name for axis in batch), position, strict=True))
        values |= {row.name: dims.symbol(ROW), column.name: dims.symbol(COLUMN)}
        rewrite = self.terms.rewriter(values)
        sums = self.terms.make("load", first.node.spec.dtype, STRIP, (), (dims.symbol("#strip"),))
        computed = {first.node.result: sums}
        stores = [Store(rewrite(first.target), sums)] * self.is_stored(first)
        for nest in nests[1:]:
            count, accesses = self.outer_count(nest), self.accesses([nest])
            values = self.spread_over(self.row, nest.kept[:count], accesses)
            values |= self.spread_over(dims.symbol(COLUMN), nest.kept[count:], accesses)
            # What is computed already names none of the axes that `values` replaces.
            value = self.terms.rewriter(
                values, lambda term: computed.get(term.data) if term.kind == "load" else None
            )(nest.values[0])
            computed[nest.node.result] = value
            stores += [Store(self.terms.rewriter(values)(nest.target), value)] * self.is_stored(
                nest
            )
        inner, factors = [Axis(COLUMN, column.extent)], tuple(map(rewrite, first.values))
        return Stage("matmul", first.node, inner, [*first.folded], factors, sums, stores, COLUMN)
