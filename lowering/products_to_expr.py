"""Products as nodes, with their operands in the forms that kernels want."""

from typing import cast

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dtypes import F32, DType
from cubelet.core.target import Target
from cubelet.dialects import ssa
from cubelet.dialects.expr import NodeBuilder, NodeOp, node_of
from cubelet.dialects.ssa import Index, spec_of, views
from cubelet.dialects.ssa.types import along, identity
from cubelet.lowering.matvec_to_expr import multiply_vector
from cubelet.passes.expr.estimate import VIEWS, Estimator
from cubelet.passes.expr.grouping import MIN_CUBES, shares_columns
from cubelet.passes.expr.tile_costs import narrowest, packed_tile, stored_narrow
from cubelet.passes.expr.tiles import (
    CHUNK,
    SHORT_SIDE,
    SPARSE_PANELS,
    Tile,
    is_large,
    record_tile,
    sparse_tile,
    vector_tile,
    widest,
)

_MANY_ROWS = 256
"""Cubes would pack the right operand of a product with more rows several times over."""
_FEW_ROWS = 160
"""With more, a cube makes enough of a right operand to pay for turning it."""
_STREAMING_ROWS, _STREAMING_DEPTH = 32, 128
"""So few rows wait for the right operand. Shallow blocks let a cube read longer runs of it."""
_PART_DEPTH, _MAX_PARTS = 256, 32
_SYMMETRIC_WORK, _MAX_STRIPS, _STRIP_ROWS, _STRIP_STEP = 1 << 24, 4, 32, 16
_MAX_PARTIAL_SUMS = 1 << 20
"""It holds for any extents, so that a plan for a small result does no harm to a large one."""


def working_dtype(x: SSAValue) -> DType:
    dtype = spec_of(x).dtype
    return F32 if dtype.is_float and dtype.size < 4 else dtype


def is_weight(x: SSAValue) -> bool:
    while (node := node_of(x)) and node.operation in VIEWS and not node.parameters_attr.symbols:
        x = node.inputs[0]
    return isinstance(x.owner, ssa.LoadConstantOp) and x.owner.weight is not None


def _is_rectified(x: SSAValue) -> bool:
    """Whether x is a maximum with zero, and so probably zero in about half of its places."""
    while (node := node_of(x)) and node.operation in (*VIEWS, "pad", "pack", "cast", "min"):
        x = node.inputs[0]
    if node is None or node.operation not in ("max", "fmax", "where"):
        return False
    return any(value is not None and not value.any() for value in map(ssa.literal_of, node.inputs))


def _follows_product(x: SSAValue) -> bool:
    pending, seen = [x], {x}
    for node in filter(None, map(node_of, pending)):
        if node.operation == "matmul":
            return True
        pending += (value for value in node.inputs if value not in seen)
        seen.update(node.inputs)
    return False


def _as_view(x: SSAValue) -> tuple[SSAValue, tuple[Index, ...]]:
    if (node := node_of(x)) and node.operation == "view":
        return node.inputs[0], tuple(node.parameters["at"])
    return x, identity(spec_of(x).rank)


def _is_transpose(a: SSAValue, b: SSAValue) -> bool:
    (first, at), (second, other) = _as_view(a), _as_view(b)
    turned = tuple(Index(start, steps[::-1]) for start, steps in other)
    return first is second and at == turned and spec_of(a).shape == spec_of(b).shape[::-1]


class ProductBuilder(NodeBuilder):
    target: Target
    precision: str
    estimate: Estimator

    def product(self, a: SSAValue, b: SSAValue) -> SSAValue:
        if spec_of(b).rank == 2 and _is_transpose(a, b) and (count := self.count_strips(b)) > 1:
            return self.symmetric_product(a, b, count)
        return self.plain_product(a, b)

    def plain_product(self, a: SSAValue, b: SSAValue) -> SSAValue:
        (*batch, m, k), n = self.shape(a), self.shape(b)[-1]
        shape, dtype = (*batch, m, n), working_dtype(a)
        # Batch axes along which the right operand stays the same are only more rows.
        own = len(batch)
        while own and (batch[own - 1] == 1 or self.repeats_along(b, own - 1)):
            own -= 1
        rows = dims.product((*batch[own:], m))
        if rows == 1 or n == 1:
            return multiply_vector(self, a, b, dtype, self.estimate)
        if not batch and not is_weight(narrowest(self, b)):
            if self.is_better_turned(a, b):
                turned = self.product(*(views.permute(self, x, (1, 0)) for x in (b, a)))
                return views.permute(self, turned, (1, 0))
            if self.is_deep(m, k, n):
                return self.product_in_parts(a, b)
        b = narrow if is_weight(narrow := narrowest(self, b)) else b
        tile = self.choose_tile(a, b, rows)
        if tile.forms and is_large(self.estimate(k), self.estimate(n), dtype):
            a = stored_narrow(self, a, tile.forms.left)
        a = self.apply(
            "pack", self.cast(self.reshape(a, (*batch[:own], rows, k)), dtype), purpose="rows"
        )
        b = self.right_operand(self.first_along(b, range(own, len(batch))), dtype, rows, tile)
        result = self.apply("matmul", a, b)
        record_tile(cast(NodeOp, result.owner), tile)
        return self.reshape(result, shape)

    def count_strips(self, b: SSAValue) -> int:
        """More strips save more work, but each has its own kernel and packs its operands again."""
        depth, side = self.estimate(self.shape(b)[0]), self.shape(b)[1]
        if (
            not isinstance(side, int)
            or side * side * depth < _SYMMETRIC_WORK
            or depth < _PART_DEPTH
        ):
            return 1
        return min(side // _STRIP_ROWS, _MAX_STRIPS)

    def symmetric_product(self, a: SSAValue, b: SSAValue, count: int) -> SSAValue:
        """x.T @ x in strips of rows, each from the diagonal on. The rest is their mirror image."""
        side = self.shape(b)[1]
        height = dims.floor_div(side, count * _STRIP_STEP) * _STRIP_STEP
        starts, strips, rows = [number * height for number in range(count)], [], []
        for start, end in zip(starts, [*starts[1:], side], strict=True):
            mirrored = [
                views.permute(self, self.columns(strip, start - first, end - first), (1, 0))
                for strip, first in zip(strips, starts, strict=False)
            ]
            left = views.take_runs(self, a, {0: (start, end - start, 1)})
            strips.append(self.plain_product(left, self.columns(b, start, side)))
            rows.append(views.concat(self, [*mirrored, strips[-1]], 1))
        return views.concat(self, rows, 0)

    def columns(self, x: SSAValue, start: dims.Dim, end: dims.Dim) -> SSAValue:
        return views.take_runs(self, x, {1: (start, end - start, 1)})

    def is_better_turned(self, a: SSAValue, b: SSAValue) -> bool:
        """Whether b lies by columns, and is so large that turning a and the result costs less."""
        node, rows = node_of(narrowest(self, b)), self.estimate(self.shape(a)[0])
        at = node.parameters["at"] if node and node.operation == "view" else None
        depth, columns = map(self.estimate, self.shape(b))
        is_few = 0 < rows <= _FEW_ROWS and 4 * rows <= min(depth, columns)
        return is_few and bool(at) and at[-1].steps == (1, 0)

    def is_deep(self, rows: dims.Dim, depth: dims.Dim, columns: dims.Dim) -> bool:
        """Whether the result has too few parts for the cores, but the depth has enough."""
        parts = (dims.ceil_div(extent, SHORT_SIDE) for extent in (rows, columns))
        is_long = self.estimate(depth) >= MIN_CUBES * _PART_DEPTH
        return is_long and self.estimate(dims.product(parts)) <= 2

    def product_in_parts(self, a: SSAValue, b: SSAValue) -> SSAValue:
        """The sum of a batch of products over equal parts of the depth, and of the terms left."""
        (m, k), n, dtype = self.shape(a), self.shape(b)[1], working_dtype(a)
        room = dims.floor_div(_MAX_PARTIAL_SUMS, dims.maximum(m * n, 1))
        parts = dims.minimum(dims.minimum(dims.floor_div(k, _PART_DEPTH), _MAX_PARTS), room)
        parts = dims.maximum(parts, 1)
        run = dims.floor_div(k, parts)
        left = self.view(a, [along(1, 3), Index(0, (run, 0, 1))], (parts, m, run))
        right = self.view(b, [Index(0, (run, 1, 0)), along(2, 3)], (parts, run, n))
        total = self.reduce("add", self.product(left, right), [0])
        if (rest := k - parts * run) == 0:
            return total
        depth, space = along(0, 3, parts * run), (rest, m, n)
        factors = (
            self.view(a, [along(1, 3), depth], space),
            self.view(b, [depth, along(2, 3)], space),
        )
        terms = self.compute("mul", *(self.cast(x, dtype) for x in factors))
        return self.compute("add", total, self.reduce("add", terms, [0]))

    def choose_tile(self, a: SSAValue, b: SSAValue, rows: dims.Dim) -> Tile:
        target, dtype, factors = (
            self.target,
            working_dtype(a),
            (narrowest(self, a), narrowest(self, b)),
        )
        tile = packed_tile(
            target, self.precision, self.estimate, dtype, factors, rows, is_weight(b)
        )
        return tile or self.tile_in_registers(a, b, rows)

    def tile_in_registers(self, a: SSAValue, b: SSAValue, rows: dims.Dim) -> Tile:
        target, dtype, (depth, columns) = self.target, working_dtype(a), self.shape(b)[-2:]

        def is_filled(tile: Tile, panels: int = 1) -> bool:
            return -self.estimate(columns) % (panels * tile.columns) <= self.estimate(columns) // 8

        is_sparse = self.estimate(depth) >= CHUNK and _is_rectified(a)
        if is_sparse and (tile := sparse_tile(target, dtype)) and is_filled(tile, SPARSE_PANELS):
            return tile
        # The products of one kernel have one width, and so large an operand is always alone.
        is_alone = is_large(self.estimate(depth), self.estimate(columns), dtype)
        if is_alone and is_filled(tile := vector_tile(target, dtype, widest(target))):
            is_streamed = self.estimate(rows) <= _STREAMING_ROWS and not is_weight(b)
            return tile._replace(depth=_STREAMING_DEPTH) if is_streamed else tile
        tile = vector_tile(target, dtype, 1)
        is_narrow = self.estimate(columns) <= tile.columns and not _follows_product(a)
        return tile if is_narrow else vector_tile(target, dtype)

    def repeats_along(self, x: SSAValue, axis: int) -> bool:
        node = node_of(x)
        at = node.parameters["at"] if node and node.operation == "view" else None
        return at is not None and all(index.steps[axis] == 0 for index in at)

    def first_along(self, x: SSAValue, axes: range) -> SSAValue:
        """x without `axes`, along which it does not change. They may be empty."""
        kept = [axis for axis in range(spec_of(x).rank) if axis not in axes]
        shape = tuple(self.shape(x)[axis] for axis in kept)
        if not axes or (node := node_of(x)) is None or node.operation != "view":
            return self.reshape(x, shape)
        at = [Index(start, tuple(steps[i] for i in kept)) for start, steps in node.parameters["at"]]
        return self.view(node.inputs[0], at, shape)

    def right_operand(self, b: SSAValue, dtype: DType, rows: dims.Dim, tile: Tile) -> SSAValue:
        """b, read from panels as wide as a tile if it pays to store those."""
        *batch, k, n = self.shape(b)
        if not is_weight(b):
            b, sizes = self.cast(b, dtype), (dims.product(batch), rows, k, n)
            batches, height, depth, columns = map(self.estimate, sizes)
            is_tall = tile.unit == "vector" and shares_columns(
                batches, height, depth, columns, dtype
            )
            if is_tall or height <= _MANY_ROWS:
                return b
        width, rank = tile.columns, len(batch) + 2
        count = dims.ceil_div(n, width)
        b = views.pad(self, b, (0,) * rank, (*[0] * (rank - 1), count * width - n))
        swap = (*range(rank - 2), rank - 1, rank - 2, rank)
        panels = views.permute(self, self.reshape(b, (*batch, k, count, width)), swap)
        form = {"form": tile.forms.right.name} if tile.forms and tile.forms.is_packed else {}
        panels = self.apply("pack", panels, purpose="panels", **form)
        b = self.reshape(views.permute(self, panels, swap), (*batch, k, count * width))
        return self.cast(views.take_runs(self, b, {rank - 1: (0, n, 1)}), dtype)
