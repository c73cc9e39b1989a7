"""Turns matrix fragments into cells, arrays and plain arithmetic.

Where whole subcubes reach every fragment op, the units share out the columns of the `b` and
accumulator fragments, and each holds all of an `a`. A product is then a broadcast and a vector
multiply-add for each row: once the cells are registers, a register-blocked tile. In a cube of one
unit, a row is one item. Where only some units may arrive, the fragments lie in shared memory, and
one elected unit does the work.
"""

from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import BOOL, F32, U64
from cubelet.dialects import kernel, variable
from cubelet.dialects.builder import Builder
from cubelet.dialects.storage_types import array_type, spec_of
from cubelet.dialects.types import BOOL_TYPE, dtype_of, ir_type
from cubelet.dialects.variable.matrix import MatrixTransferOp, fragment_spec
from cubelet.passes.variable.convergence import subcubes_converge

MAX_UNROLLED_PRODUCTS = 64
"""A product with more multiply-adds for each unit is a loop over arrays, to keep the code small."""

Index = int | SSAValue
FRAGMENT_OPS = (
    variable.MatrixOp,
    variable.MatrixFillOp,
    MatrixTransferOp,
    variable.MatrixExecuteOp,
)


@dataclass
class _Fragment:
    """A unit's part of a fragment: `rows` by `pieces` values. Piece p is column lane + lanes p."""

    rows: int
    pieces: int
    lanes: int
    width: int | None
    """The width of a piece that is a whole row."""
    cells: list[SSAValue]
    array: SSAValue | None
    """Holds the values if there are no cells."""


class Expander:
    def __init__(self, entry: kernel.FuncOp, converged: bool) -> None:
        self.converged = converged
        self.size, self.subcube_dim = entry.cube_size, entry.subcube_dim
        self.subcube_count = entry.subcube_count
        self.fragments: dict[SSAValue, _Fragment] = {}
        self.build = Builder(entry.body.block)

    def expand(self, op: Operation) -> None:
        self.build = Builder.ahead_of(op)
        if isinstance(op, variable.MatrixOp):
            self.fragments[op.result] = self.declare(op.result)
            return
        is_store = isinstance(op, variable.MatrixStoreOp)
        with self.in_lockstep() if is_store else nullcontext(), self.by_workers():
            if isinstance(op, variable.MatrixFillOp):
                self.fill(self.fragments[op.fragment], op.value)
            elif isinstance(op, variable.MatrixExecuteOp):
                self.multiply(op)
            elif isinstance(op, variable.MatrixLoadOp):
                self.load(op)
            else:
                self.store(cast(variable.MatrixStoreOp, op))

    def declare(self, fragment: SSAValue) -> _Fragment:
        spec, build = fragment_spec(fragment), self.build
        present = (self.size % self.subcube_dim or self.subcube_dim) if self.converged else 1
        lanes = max(count for count in range(1, present + 1) if spec.n % count == 0)
        width = spec.n if self.size == 1 and spec.n > 1 else None
        pieces = 1 if width else spec.n // lanes
        is_small = self.converged and spec.m * spec.k * pieces <= MAX_UNROLLED_PRODUCTS
        if spec.role == "a":
            pieces, lanes, width = spec.k, 1, None
        rows = spec.shape[0]
        if is_small:
            cells = [build.cell(ir_type(spec.dtype, width)) for _ in range(rows * pieces)]
            return _Fragment(rows, pieces, lanes, width, cells, None)
        if self.converged:
            storage = ArraySpec(spec.dtype, (rows * pieces,), "local", item_width=width)
            array = build.value(variable.LocalArrayOp, (), array_type(storage))
        else:
            storage = ArraySpec(spec.dtype, (self.subcube_count * rows * pieces,), "shared")
            array = build.value(variable.SharedMemoryOp, (), array_type(storage))
        return _Fragment(rows, pieces, lanes, width, [], array)

    @contextmanager
    def in_lockstep(self) -> Generator[None]:
        """Order the accesses within against the other accesses of the subcube."""
        self.meet()
        yield
        self.meet()

    def meet(self) -> None:
        if self.size > 1:
            vote = self.build.constant(True, BOOL)
            self.build.value(variable.SubcubeBallotOp, (vote,), ir_type(U64))

    @contextmanager
    def by_workers(self) -> Generator[None]:
        if self.converged:
            yield
        else:
            with self.build.when(self.build.value(variable.SubcubeElectOp, (), BOOL_TYPE)):
                yield

    def each(self, fragment: _Fragment, count: int) -> Iterator[Index]:
        """Repeat the code that the caller builds: unrolled for cells, and else in a loop."""
        if fragment.cells or count == 1:
            yield from range(count)
        else:
            with self.build.loop(*map(self.build.constant, (0, count, 1))) as counter:
                yield counter

    def value(self, index: Index) -> SSAValue:
        return self.build.constant(index) if isinstance(index, int) else index

    def offset(self, base: Index, index: Index, scale: Index = 1) -> Index:
        """base + index * scale"""
        if isinstance(index, int) and isinstance(scale, int):
            index *= scale
        elif index != 0 and scale != 1:
            index = self.build.compute("mul", self.value(index), self.value(scale))
        if isinstance(base, int) and isinstance(index, int):
            return base + index
        if base == 0 or index == 0:
            return index if base == 0 else base
        return self.build.compute("add", self.value(base), self.value(index))

    def unit(self, function: str) -> SSAValue:
        """The unit's lane for `floor_mod`, and its subcube for `floor_div`."""
        position = self.build.position("unit_pos")
        return self.build.compute(function, position, self.build.constant(self.subcube_dim))

    def slot(self, fragment: _Fragment, row: Index, piece: Index) -> SSAValue:
        place = self.offset(0, self.offset(piece, row, fragment.pieces), fragment.width or 1)
        if not self.converged:
            place = self.offset(place, self.unit("floor_div"), fragment.rows * fragment.pieces)
        return self.value(place)

    def get(self, fragment: _Fragment, row: Index, piece: Index) -> SSAValue:
        if fragment.array is None:
            return self.build.get(
                fragment.cells[cast(int, self.offset(piece, row, fragment.pieces))]
            )
        return self.build.read(fragment.array, self.slot(fragment, row, piece), flat=True)

    def set(self, fragment: _Fragment, row: Index, piece: Index, value: SSAValue) -> None:
        if fragment.array is None:
            self.build.set(
                fragment.cells[cast(int, self.offset(piece, row, fragment.pieces))], value
            )
        else:
            self.build.write(value, fragment.array, self.slot(fragment, row, piece), flat=True)

    def item(self, width: int | None, *scalars: SSAValue) -> SSAValue:
        if width is None:
            return scalars[0]
        return self.build.value(variable.MakeItemOp, scalars, ir_type(dtype_of(scalars[0]), width))

    def fill(self, fragment: _Fragment, scalar: SSAValue) -> None:
        value = self.item(fragment.width, scalar)
        for row in self.each(fragment, fragment.rows):
            for piece in self.each(fragment, fragment.pieces):
                self.set(fragment, row, piece, value)

    def lane(self) -> SSAValue:
        if self.size <= self.subcube_dim:
            return self.build.position("unit_pos")
        return self.unit("floor_mod")

    def has_spare_lanes(self, fragment: _Fragment) -> bool:
        return self.converged and fragment.lanes < min(self.size, self.subcube_dim)

    def indices(self, op: MatrixTransferOp, row: Index, column: Index) -> list[SSAValue]:
        if op.layout.data == "col_major":
            row, column = column, row
        if spec_of(op.array).rank == 1:
            return [self.value(self.offset(self.offset(op.first, row, op.second), column))]
        return [self.value(self.offset(op.first, row)), self.value(self.offset(op.second, column))]

    def load(self, op: variable.MatrixLoadOp) -> None:
        fragment, build = self.fragments[op.fragment], self.build
        lane: Index = self.lane() if fragment.lanes > 1 else 0
        if fragment.lanes > 1 and self.has_spare_lanes(fragment):
            lane = build.compute("floor_mod", self.value(lane), build.constant(fragment.lanes))
        for row in self.each(fragment, fragment.rows):
            for piece in self.each(fragment, fragment.pieces):
                if fragment.width and not _moves_runs(op):
                    places = (self.indices(op, row, column) for column in range(fragment.width))
                    value = self.item(fragment.width, *(build.read(op.array, *at) for at in places))
                else:
                    place = self.indices(op, row, self.offset(lane, piece, fragment.lanes))
                    value = build.read(op.array, *place, width=fragment.width)
                self.set(fragment, row, piece, value)

    def store(self, op: variable.MatrixStoreOp) -> None:
        fragment, build = self.fragments[op.fragment], self.build
        guard = nullcontext()
        if self.has_spare_lanes(fragment):
            guard = build.when(build.compute("lt", self.lane(), build.constant(fragment.lanes)))
        with guard:
            lane = self.lane() if fragment.lanes > 1 else 0
            for row in self.each(fragment, fragment.rows):
                for piece in self.each(fragment, fragment.pieces):
                    self.write(op, row, self.offset(lane, piece, fragment.lanes), piece)

    def write(self, op: variable.MatrixStoreOp, row: Index, column: Index, piece: Index) -> None:
        fragment, build = self.fragments[op.fragment], self.build
        value = self.get(fragment, row, piece)
        if not fragment.width or _moves_runs(op):
            build.write(value, op.array, *self.indices(op, row, column))
            return
        for column in range(fragment.width):
            operands = (value, build.constant(column))
            scalar = build.value(variable.ItemGetOp, operands, ir_type(dtype_of(value)))
            build.write(scalar, op.array, *self.indices(op, row, column))

    def multiply(self, op: variable.MatrixExecuteOp) -> None:
        a, b, c, d = (self.fragments[operand] for operand in op.operands)
        build, result = self.build, fragment_spec(op.d).dtype
        dtype = F32 if result.is_float and result.size < 4 else result
        for piece in self.each(d, d.pieces):
            columns = [build.cast(self.get(b, k, piece), dtype) for k in range(b.rows)]
            for row in self.each(d, d.rows):
                total = build.cast(self.get(c, row, piece), dtype)
                for k, column in enumerate(columns):
                    factor = self.item(d.width, build.cast(self.get(a, row, k), dtype))
                    if dtype.is_float:
                        total = build.compute("mul_add", factor, column, total)
                    else:
                        total = build.compute("add", total, build.compute("mul", factor, column))
                self.set(d, row, piece, build.cast(total, result))


def _moves_runs(op: MatrixTransferOp) -> bool:
    """Whether each row of the fragment is contiguous in the array."""
    return op.layout.data == "row_major" and spec_of(op.array).layout != "strided"


@dataclass(frozen=True)
class ExpandMatricesPass(ModulePass):
    """Needs: variable-level kernels, with their cells and exits. Ensures: no fragment is left."""

    name = "variable-expand-matrices"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for entry in op.ops:
            if not isinstance(entry, kernel.FuncOp):
                continue
            ops = [op for op in entry.walk() if isinstance(op, FRAGMENT_OPS)]
            if not ops:
                continue
            expander = Expander(entry, entry.cube_size == 1 or subcubes_converge(entry, ops))
            for matrix_op in ops:
                expander.expand(matrix_op)
            for matrix_op in reversed(ops):
                matrix_op.detach()
                matrix_op.erase()
