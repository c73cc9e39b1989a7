"""Puts large matrix fragments on AMX or VNNI.

Each fragment lies in its subcube's part of a shared array, and 16 units move it. A factor is packed
as it is loaded, so all the products that use it share that work.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import BOOL, U32, DType
from cubelet.core.precision import check_precision
from cubelet.core.target import Target, find_target
from cubelet.core.tiles import SIDE, Form, forms_for
from cubelet.dialects import kernel, variable
from cubelet.dialects.builder import Builder
from cubelet.dialects.storage_types import MatrixSpec, array_type
from cubelet.dialects.types import ir_type
from cubelet.dialects.variable.matrix import fragment_spec
from cubelet.passes.structure import erase, kernels, nested_ops
from cubelet.passes.variable.convergence import subcubes_converge
from cubelet.passes.variable.expand_matrices import FRAGMENT_OPS, Expander, Index
from cubelet.passes.variable.tile_packing import Exponents, Packer, multiply_tiles, suit_tiles

_Forms = dict[SSAValue, Form | None]
"""The form of each factor, and None for each accumulator."""
_Elements = Callable[[Index, Index], SSAValue]
"""Gives a lane's element, from the row and the column of the first lane's."""


class _Shared(NamedTuple):
    array: SSAValue
    size: int
    """Of each subcube's part."""


class _Factor(NamedTuple):
    form: Form
    words: _Shared
    exponents: list[SSAValue]
    """Cells, if the form has a guard."""


def _block(side: int) -> int:
    """What one product of tiles covers of a side."""
    return SIDE if side % (2 * SIDE) else 2 * SIDE


class _Tiler(Expander):
    def __init__(self, entry: kernel.FuncOp, forms: _Forms) -> None:
        super().__init__(entry, converged=True)
        self.forms = forms
        self.factors: dict[SSAValue, _Factor] = {}
        self.plain: dict[SSAValue, _Shared] = {}
        """The elements of accumulators, and of factors that the guard may refuse."""

    def expand(self, op: Operation) -> None:
        self.build = b = Builder.ahead_of(op)
        match op:
            case variable.MatrixOp():
                self.allocate(op.result)
            case variable.MatrixFillOp():
                self.assign(op.fragment, lambda *_: op.value)
            case variable.MatrixLoadOp():
                self.assign(op.fragment, lambda *at: b.read(op.array, *self.in_array(op, *at)))
            case variable.MatrixStoreOp():
                with self.in_lockstep(), self.over(fragment_spec(op.fragment)) as at:
                    b.write(self.element(op.fragment, *at), op.array, *self.in_array(op, *at))
            case _:
                self.execute(*op.operands)

    def shared(self, dtype: DType, size: int) -> _Shared:
        spec = ArraySpec(dtype, (size * self.subcube_count,), "shared")
        return _Shared(self.build.value(variable.SharedMemoryOp, (), array_type(spec)), size)

    def allocate(self, fragment: SSAValue) -> None:
        spec, form = fragment_spec(fragment), self.forms[fragment]
        if form is None or form.is_guarded:
            dtype = form.summed_in if form else spec.dtype
            self.plain[fragment] = self.shared(dtype, spec.shape[0] * spec.shape[1])
        if form is not None:
            size = (spec.m if spec.role == "a" else spec.n) * _words(spec, form)
            cells = [self.build.cell(ir_type(U32)) for _ in range(2 * form.is_guarded)]
            self.factors[fragment] = _Factor(form, self.shared(U32, size), cells)

    def at(self, shared: _Shared, *terms: tuple[Index, int]) -> tuple[SSAValue, SSAValue]:
        """The array, and the offset that is the sum of some products into this subcube's part."""
        place: Index = 0
        if self.size > self.subcube_dim:
            place = self.offset(0, self.unit("floor_div"), shared.size)
        for index, scale in terms:
            place = self.offset(place, index, scale)
        return shared.array, self.value(place)

    def in_array(
        self, op: variable.MatrixLoadOp | variable.MatrixStoreOp, row: Index, column: Index
    ) -> list[SSAValue]:
        return self.indices(op, row, self.offset(column, self.lane()))

    def in_panels(self, spec: MatrixSpec, column: Index, size: int) -> list[tuple[Index, int]]:
        """The place of a column, among panels that have `size` scalars for each of theirs."""
        b, width = self.build, _block(spec.shape[1])
        number, rest = (
            b.compute(function, self.value(column), b.constant(width))
            for function in ("floor_div", "floor_mod")
        )
        return [(number, width * size), (rest, 1)]

    def place(
        self, fragment: SSAValue, row: Index, column: Index, lane: Index
    ) -> tuple[SSAValue, SSAValue]:
        spec = fragment_spec(fragment)
        across = self.in_panels(spec, column, spec.shape[0])
        return self.at(self.plain[fragment], *across, (row, _block(spec.shape[1])), (lane, 1))

    def element(self, fragment: SSAValue, row: Index, column: Index) -> SSAValue:
        return self.build.read(*self.place(fragment, row, column, self.lane()), flat=True)

    def put(self, value: SSAValue, fragment: SSAValue, row: Index, column: Index) -> None:
        self.build.write(value, *self.place(fragment, row, column, self.lane()), flat=True)

    @contextmanager
    def loops(self, *sides: tuple[int, int]) -> Generator[Sequence[Index]]:
        """A loop for each extent and step."""
        (extent, step), *inner = sides
        with self.build.loop(*map(self.build.constant, (0, extent, step))) as counter:
            if not inner:
                yield [counter]
                return
            with self.loops(*inner) as counters:
                yield [counter, *counters]

    @contextmanager
    def in_lanes(self, *sides: tuple[int, int]) -> Generator[Sequence[Index]]:
        b = self.build
        with b.when(b.compute("lt", self.lane(), b.constant(SIDE))), self.loops(*sides) as counters:
            yield counters

    def over(self, spec: MatrixSpec) -> AbstractContextManager[Sequence[Index]]:
        """The row and the column of each run of 16 elements."""
        return self.in_lanes((spec.shape[0], 1), (spec.shape[1], SIDE))

    def assign(self, fragment: SSAValue, elements: _Elements) -> None:
        if fragment not in self.factors:
            with self.over(fragment_spec(fragment)) as at:
                self.put(elements(*at), fragment, *at)
            return
        b, spec, (form, words, cells) = self.build, fragment_spec(fragment), self.factors[fragment]
        packer, is_left = Packer(b, form), spec.role == "a"

        def value(depth: int, minor: Index, major: Index) -> SSAValue:
            if depth >= spec.k:
                return b.constant(0, form.summed_in)
            at = (
                (self.offset(major, minor), depth)
                if is_left
                else (self.offset(minor, depth), major)
            )
            found = b.cast(elements(*at), form.summed_in)
            if form.is_guarded:
                self.put(found, fragment, *at)
            return found

        side, size = spec.m if is_left else spec.n, _words(spec, form)
        width = SIDE if is_left else _block(side)
        with self.in_lanes((side, SIDE), (SIDE, 1)) as (major, minor):
            across = [(major, size)] if is_left else self.in_panels(spec, major, size)
            for step, start in enumerate(range(0, spec.k, form.step)):
                values = [value(start + n, minor, major) for n in range(0, form.step, SIDE)]
                for tile, word in enumerate(packer.words(values), step * form.pieces):
                    terms = *across, (tile, SIDE * width), (minor, width), (self.lane(), 1)
                    b.write(word, *self.at(words, *terms), flat=True)
        for cell, bound in zip(cells, packer.exponents() if cells else (), strict=True):
            b.set(cell, bound)

    def execute(self, left: SSAValue, right: SSAValue, addend: SSAValue, sums: SSAValue) -> None:
        b, factors = self.build, (self.factors[left], self.factors[right])
        if addend is not sums:
            self.assign(sums, lambda *at: self.element(addend, *at))
        if not factors[0].form.is_guarded:
            return self.on_tiles(*factors, sums)
        bounds = (Exponents(*map(b.get, factor.exponents)) for factor in factors)
        with b.when(suit_tiles(b, *bounds)) as branch:
            self.on_tiles(*factors, sums)
        with b.otherwise(branch), self.over(spec := fragment_spec(sums)) as (row, column):
            b.set(total := b.cell(ir_type(spec.dtype)), self.element(sums, row, column))
            with self.loops((spec.k, 1)) as (depth,):
                factor = b.read(*self.place(left, row, depth, 0), flat=True)
                terms = factor, self.element(right, depth, column), b.get(total)
                b.set(total, b.compute("mul_add", *terms))
            self.put(b.get(total), sums, row, column)

    def on_tiles(self, left: _Factor, right: _Factor, sums: SSAValue) -> None:
        b, spec = self.build, fragment_spec(sums)
        shape, forms = (_block(spec.m), _block(spec.n)), (left.form, right.form)
        with self.loops((spec.n, shape[1]), (spec.m, shape[0])) as (column, row):
            rows = self.at(left.words, (row, _words(spec, left.form)))
            panel = self.at(right.words, (column, _words(spec, right.form)))
            places = self.place(sums, row, column, 0), rows, panel, panel
            steps = b.constant(-(-spec.k // left.form.step))
            multiply_tiles(b, shape, forms, places, steps, b.constant(True, BOOL))


def _words(spec: MatrixSpec, form: Form) -> int:
    """For each row of a left factor, or each column of a right one."""
    return -(-spec.k // form.step) * form.pieces * SIDE


def _choose_forms(ops: Sequence[Operation], target: Target, precision: str) -> _Forms:
    """The fragments that are used only in products that tiles can do, with others like them."""
    forms: _Forms = {}
    refused: set[SSAValue] = set()
    products = [op for op in ops if isinstance(op, variable.MatrixExecuteOp)]
    for op in products:
        a, b, c, _ = map(fragment_spec, op.operands)
        pair = forms_for(target, precision, c.dtype, a.dtype, b.dtype)
        if pair is None or pair[0].name == "i16" or any(side % SIDE for side in (c.m, c.n, c.k)):
            refused.update(op.operands)
        else:
            forms.update(zip(op.operands, (*pair, None, None), strict=True))
    stored = (op.fragment for op in ops if isinstance(op, variable.MatrixStoreOp))
    refused.update(fragment for fragment in stored if forms.get(fragment))
    for op in products * len(products):
        if not refused.isdisjoint(op.operands):
            refused.update(op.operands)
    return {fragment: form for fragment, form in forms.items() if fragment not in refused}


@dataclass(frozen=True)
class TileMatricesPass(ModulePass):
    """Multiplies fragments with `variable.tile_product`, if `cpu` has a unit for their types.

    Their sides must be multiples of 16, and whole subcubes of at least 16 units must reach all
    their ops. Sanitized kernels are left alone.

    Needs: variable-level kernels, with their cells and exits. Leaves: all other fragments.
    """

    name = "variable-tile-matrices"
    cpu: str = ""
    precision: str = "f32"
    sanitize: bool | Literal["nan"] = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        check_precision(self.precision)
        target = find_target(self.cpu)
        if self.sanitize or not (target.has_amx or target.has_vnni):
            return
        for entry in kernels(op):
            ops = [inner for inner in nested_ops(entry) if isinstance(inner, FRAGMENT_OPS)]
            forms = _choose_forms(ops, target, self.precision)
            ops = [inner for inner in ops if (inner.results or inner.operands)[0] in forms]
            fewest = entry.cube_size % entry.subcube_dim or entry.subcube_dim
            if ops and fewest >= SIDE and subcubes_converge(entry, ops):
                tiler = _Tiler(entry, forms)
                for inner in ops:
                    tiler.expand(inner)
                for inner in reversed(ops):
                    erase(inner)
