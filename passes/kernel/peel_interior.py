"""Gives the cubes in the interior of a grid a version of each piece without guards or checks."""

import math
from functools import reduce
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.core.dtypes import BOOL, I64
from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import integers
from cubelet.dialects.builder import Builder
from cubelet.dialects.elementwise import ElementwiseOp
from cubelet.dialects.types import item_of
from cubelet.passes.static_ranges import box_ranges
from cubelet.passes.structure import (
    blocks_of,
    build_if,
    constant_integer,
    erase,
    function_of,
    holders_of,
    kernels,
    move_ops,
    nested_ops,
)
from cubelet.passes.variable.uniformity import is_unit_position

MAX_WORK = 60
"""In a piece that computes more than this, tests on each vector cost too little to matter."""
MAX_COPIED_OPS = 300
EDGE_LANES = 16


class _Bounds(NamedTuple):
    """The least and greatest value in a cube, computed for the cube, and a bound on their size."""

    low: SSAValue
    high: SSAValue
    size: int


class _Peeler:
    def __init__(self, piece: kernel.UnitsOp) -> None:
        self.piece = piece
        self.inside = set(nested_ops(piece))
        self.builder = Builder(Block(), piece.location)
        self.static = box_ranges(piece.box)
        self.tests: list[SSAValue] = []
        self.decided: dict[SSAValue, bool] = {}
        self.checks: list[Operation] = []
        self.known: dict[tuple[SSAValue, int], _Bounds | None] = {}

    def is_outer(self, value: SSAValue) -> bool:
        owner = value.owner
        return (owner if isinstance(owner, Operation) else owner.parent_op()) not in self.inside

    def bounds(self, value: SSAValue, limit: int = 1 << 58) -> _Bounds | None:
        """Holds if the tests do. They keep the cube's values under `limit`, so that none wraps."""
        if (value, limit) not in self.known:
            found = self.find_bounds(value, limit) if item_of(value) == (I64, None) else None
            self.known[value, limit] = found if found and found.size < 1 << 62 else None
        return self.known[value, limit]

    def find_bounds(self, value: SSAValue, limit: int) -> _Bounds | None:
        b, static = self.builder, self.static(value)
        size = max(-static.low, static.high)
        if self.is_outer(value):
            if static.high > limit:
                self.tests.append(b.compute("le", value, b.constant(limit)))
            if static.low < -limit:
                self.tests.append(b.compute("ge", value, b.constant(-limit)))
            return _Bounds(value, value, min(size, limit))
        function, operands = function_of(value)
        if function in ("add", "sub", "mul"):
            if function == "mul":
                factor = constant_integer(operands[1])
                limit = min(limit, 1 << 28) if factor is None else limit // max(abs(factor), 1)
            x, y = (self.bounds(operand, limit) for operand in operands)
            if x and y:
                return self.combine(function, x, y, operands)
        if is_unit_position(value.owner) or size <= 1 << 16:
            return _Bounds(b.constant(static.low), b.constant(static.high), size)
        return None

    def combine(
        self, function: str, x: _Bounds, y: _Bounds, operands: tuple[SSAValue, ...]
    ) -> _Bounds:
        b = self.builder
        if function == "mul":
            for operand, bounds in zip(operands, (x, y), strict=True):
                if self.static(operand).low < 0:
                    self.tests.append(b.compute("ge", bounds.low, b.constant(0)))
        first, second = (y.high, y.low) if function == "sub" else (y.low, y.high)
        size = x.size * y.size if function == "mul" else x.size + y.size
        return _Bounds(b.compute(function, x.low, first), b.compute(function, x.high, second), size)

    def compared(self, value: SSAValue) -> _Bounds | None:
        return _Bounds(value, value, 0) if self.is_outer(value) else self.bounds(value)

    def decide(self, condition: SSAValue) -> bool | None:
        """Assume what a guard gives in the middle of a large grid, if it is such a guard."""
        function, operands = function_of(condition)
        if function == "not":
            return None if (truth := self.decide(operands[0])) is None else not truth
        if function in ("and", "or"):
            outcomes = [self.decide(operand) for operand in operands]
            decisive = function == "or"
            return decisive if decisive in outcomes else None if None in outcomes else not decisive
        if (
            function not in ("lt", "eq")
            or self.is_outer(condition)
            or item_of(operands[0]).dtype is not I64
        ):
            return None
        if condition not in self.decided:
            moves = [_follows_cube(operand) for operand in operands]
            if sum(moves) != 1 or not all(bounds := [self.compared(x) for x in operands]):
                return None
            # A position is taken to be above small constants, and below all other limits.
            limit = constant_integer(operands[moves[0]])
            is_above = limit is not None and limit <= math.prod(map(len, self.piece.box))
            is_first_less = moves[0] != is_above
            small, large = bounds if is_first_less else bounds[::-1]
            assert small and large
            strict = is_first_less or function == "eq"
            self.tests.append(self.builder.compute("lt" if strict else "le", small.high, large.low))
            self.decided[condition] = is_first_less and function == "lt"
        return self.decided[condition]

    def survey(self, block: Block, is_certain: bool) -> None:
        b = self.builder
        for op in block.ops:
            if isinstance(op, kernel.CheckIndexOp):
                index, extent = op.operands
                # A check under another guard may well fail in the units that skip it.
                is_promising = self.is_outer(extent) and (is_certain or _follows_cube(index))
                if is_promising and (bounds := self.compared(index)):
                    self.tests.append(b.compute("ge", bounds.low, b.constant(0)))
                    self.tests.append(b.compute("lt", bounds.high, extent))
                    self.checks.append(op)
            elif isinstance(op, scf.IfOp):
                truth = self.decide(op.cond)
                for outcome, branch in zip((True, False), blocks_of(op), strict=False):
                    if truth in (None, outcome):
                        self.survey(branch, is_certain and truth is not None)
            elif isinstance(op, kernel.AssertOp | kernel.WhereOp):
                self.decide(op.operands[0])
            else:
                for inner in blocks_of(op):
                    self.survey(inner, is_certain)

    def peel(self) -> None:
        piece, builder = self.piece, Builder.ahead_of(self.piece)
        move_ops(list(self.builder.block.ops), builder)
        renamed: dict[SSAValue, SSAValue] = {}
        interior = piece.clone(renamed)
        checks = set(self.checks)
        for old, new in zip(nested_ops(piece), nested_ops(interior), strict=True):
            if old in checks:
                erase(new)
        for condition, truth in self.decided.items():
            renamed[condition].replace_all_uses_with(builder.constant(truth, BOOL))
        assert piece.lanes is not None
        lanes = list(piece.lanes.get_values())
        while math.prod(lanes) > EDGE_LANES:
            lanes[max(axis for axis in range(3) if lanes[axis] > 1)] //= 2
        piece.lanes = integers(tuple(lanes))
        builder.before = piece.next_op
        build_if(
            builder,
            reduce(lambda x, y: builder.compute("and", x, y), self.tests),
            lambda: builder.insert(interior).results,
            lambda: move_ops([piece], builder),
            hint="likely",
        )


def _follows_cube(value: SSAValue) -> bool:
    """Whether `value` is computed from the cube's position."""
    found = [value]
    for current in found:
        if isinstance(op := current.owner, variable.PositionOp) and op.FAMILY == "cube_pos":
            return True
        found.extend(new for new in function_of(current)[1] if new not in found)
    return False


def _peel(piece: kernel.UnitsOp) -> None:
    ops = nested_ops(piece)
    if piece.lanes is None or math.prod(piece.lanes.get_values()) == 1 or len(ops) > MAX_COPIED_OPS:
        return
    loops = holders_of(op for op in ops if isinstance(op, variable.AccessOp))
    streams = any(isinstance(op, scf.WhileOp) and op in loops for op in ops)
    if not streams and (
        sum(op.function.cost for op in ops if isinstance(op, ElementwiseOp)) > MAX_WORK
        or any(isinstance(op, scf.WhileOp) for op in ops)
    ):
        return
    peeler = _Peeler(piece)
    peeler.survey(piece.body.block, is_certain=True)
    if peeler.decided:
        peeler.peel()
    else:
        peeler.builder.block.drop_all_references()


class PeelInteriorPass(ModulePass):
    """Tests guards such as `i < n`, and affine bounds, once for each cube.

    Where they hold for all its units, the cube runs a copy of the piece without them. The piece
    itself serves the edge of the grid, with narrower vectors. Pieces that mostly compute are left
    alone, as the vectorizer's own test for each vector is lost in their work.

    Needs: `kernel.units` pieces with `lanes`, simplified. Leaves: constant conditions.
    """

    name = "kernel-peel-interior"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in kernels(op):
            for piece in nested_ops(function):
                if isinstance(piece, kernel.UnitsOp):
                    _peel(piece)
