"""Gives the cubes in the interior of a grid a version of each piece without guards or checks."""

import math
from functools import reduce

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
from cubelet.passes.dead_code import remove_dead_code
from cubelet.passes.kernel.cube_bounds import Bounds, CubeBounds
from cubelet.passes.structure import (
    Loop,
    blocks_of,
    build_if,
    constant_integer,
    erase,
    function_of,
    holders_of,
    ingredients,
    kernels,
    move_ops,
    nested_ops,
)

MAX_WORK_PER_ACCESS = 15
"""In a piece that computes more than this, tests on each vector cost too little to matter."""
MAX_COPIED_OPS = 400
MIN_UNITS = 8
EDGE_LANES = 16


def _follows_cube(value: SSAValue) -> bool:
    """Whether `value` is computed from the cube's position."""
    owners = (source.owner for source in ingredients(value))
    return any(isinstance(op, variable.PositionOp) and op.FAMILY == "cube_pos" for op in owners)


def _follows_loop(value: SSAValue) -> bool:
    owners = (source.owner for source in ingredients(value))
    return any(type(block) is Block and type(block.parent_op()) is scf.WhileOp for block in owners)


class _Peeler:
    def __init__(self, piece: kernel.UnitsOp) -> None:
        self.piece = piece
        self.bounds = CubeBounds(piece)
        self.decided: dict[SSAValue, bool] = {}
        self.passed: set[Operation] = set()
        self.has_edge = False
        """Whether a cube of a correct launch may fail the tests."""

    def order(self, small: Bounds, large: Bounds, relation: str) -> bool:
        return self.bounds.require(self.bounds.builder.compute(relation, small.high, large.low))

    def is_first_less(self, operands: tuple[SSAValue, ...]) -> bool | None:
        """How two values compare in the middle of a large grid, if one follows the cube.

        A position is taken to be above small constants, and below all other limits.
        """
        moves = [_follows_cube(operand) for operand in operands]
        if sum(moves) != 1:
            return None
        limit = constant_integer(operands[moves[0]])
        return moves[0] != (limit is not None and limit <= math.prod(map(len, self.piece.box)))

    def decide(self, condition: SSAValue, wanted: bool | None = None) -> bool | None:
        """Assume that a condition is as `wanted`, or else as it is in the middle of the grid."""
        function, operands = function_of(condition)
        if self.bounds.is_outer(condition) or condition in self.decided:
            return self.decided.get(condition)
        if function == "not":
            truth = self.decide(operands[0], None if wanted is None else not wanted)
            return None if truth is None else not truth
        if function in ("and", "or"):
            decisive = function == "or"
            outcomes = [self.decide(x, None if wanted == decisive else wanted) for x in operands]
            return decisive if decisive in outcomes else None if None in outcomes else not decisive
        if function not in ("lt", "eq"):
            return None
        is_less = (
            wanted if function == "lt" and wanted is not None else self.is_first_less(operands)
        )
        if is_less is None:
            return None
        small, large = map(self.bounds.exact, operands if is_less else operands[::-1])
        relation = "lt" if is_less or function == "eq" else "le"
        if not (small and large and self.order(small, large, relation)):
            return None
        self.has_edge |= wanted is None or not (small.is_tight and large.is_tight)
        self.decided[condition] = is_less and function == "lt"
        return self.decided[condition]

    def unclamp(self, op: ElementwiseOp) -> None:
        """Assume that a `min` or a `max` leaves a position as it is."""
        operands = tuple(op.operands)
        if item_of(op.result) != (I64, None) or (is_less := self.is_first_less(operands)) is None:
            return
        ordered = operands if is_less else operands[::-1]
        small, large = map(self.bounds.of, ordered)
        chosen = ordered[op.function.name == "max"]
        if _follows_cube(chosen) and small and large and self.order(small, large, "le"):
            self.bounds.equal[op.result], self.has_edge = (
                self.bounds.equal.get(chosen, chosen),
                True,
            )

    def check(self, op: kernel.CheckIndexOp, is_certain: bool) -> None:
        # A check under another guard may well fail in the units that skip it.
        if not (is_certain or _follows_cube(op.index)):
            return
        b, index, extent = self.bounds.builder, self.bounds.of(op.index), self.bounds.of(op.extent)
        if not index or not extent:
            return
        # Loose bounds are likely to fit only in the grid's interior, or under a loop's limit.
        if not (index.is_tight or _follows_cube(op.index) or _follows_loop(op.index)):
            return
        tests = b.compute("ge", index.low, b.constant(0)), b.compute("lt", index.high, extent.low)
        if self.bounds.require(*tests):
            self.passed.add(op)
            self.has_edge |= not (is_certain and index.is_tight and not extent.sources)

    def survey(self, block: Block, is_certain: bool) -> None:
        for op in block.ops:
            if isinstance(op, ElementwiseOp):
                if (function := op.function_name.data) in ("min", "max"):
                    self.unclamp(op)
                elif function == "where" and (truth := self.decide(op.operands[0])) is not None:
                    chosen = op.operands[2 - truth]
                    self.bounds.equal[op.result] = self.bounds.equal.get(chosen, chosen)
            elif isinstance(op, kernel.CheckIndexOp):
                self.check(op, is_certain)
            elif isinstance(op, kernel.AssertOp):
                if self.decide(op.condition, True):
                    self.passed.add(op)
                    self.has_edge |= not is_certain
            elif isinstance(op, scf.IfOp):
                truth = self.decide(op.cond)
                for outcome, branch in zip((True, False), blocks_of(op), strict=False):
                    if truth in (None, outcome):
                        self.survey(branch, is_certain and truth is not None)
            elif isinstance(op, scf.WhileOp):
                loop = self.bounds.loops[op.after_region.block] = Loop(op)
                self.survey(loop.after, is_certain and function_of(loop.condition)[0] == "lt")

    def interior(self, builder: Builder) -> kernel.UnitsOp:
        """A copy of the piece for the cubes that pass the tests."""
        renamed: dict[SSAValue, SSAValue] = {}
        copy = self.piece.clone(renamed)
        for old, new in zip(nested_ops(self.piece), nested_ops(copy), strict=True):
            if old in self.passed:
                erase(new)
        for cast in self.bounds.widened:
            op = renamed[cast].owner
            assert isinstance(op, Operation)
            wide = self.widen(function_of(cast)[1][0], renamed, Builder.ahead_of(op))
            renamed[cast].replace_all_uses_with(wide)
            renamed[cast] = wide
        for value, simpler in self.bounds.equal.items():
            renamed[value].replace_all_uses_with(renamed.get(simpler, simpler))
        for condition, truth in self.decided.items():
            renamed[condition].replace_all_uses_with(builder.constant(truth, BOOL))
        return copy

    def widen(self, value: SSAValue, renamed: dict[SSAValue, SSAValue], b: Builder) -> SSAValue:
        """In the copy, the i32 arithmetic that was bounded, computed in i64."""
        value = self.bounds.equal.get(value, value)
        if value not in self.bounds.expanded or item_of(value).dtype is I64:
            return b.cast(renamed.get(value, value), I64)
        function, operands = function_of(value)
        wide = [self.widen(operand, renamed, b) for operand in operands]
        return wide[0] if function == "cast" else b.compute(function, *wide)

    def peel(self) -> None:
        piece, builder = self.piece, Builder.ahead_of(self.piece)
        move_ops(list(self.bounds.builder.block.ops), builder)
        interior = self.interior(builder)
        builder.before = piece.next_op
        if not self.bounds.provisos:
            builder.insert(interior)
            erase(piece)
            return
        assert piece.lanes is not None
        lanes = list(piece.lanes.get_values())
        while math.prod(lanes) > (EDGE_LANES if self.has_edge else 1):
            lanes[max(axis for axis in range(3) if lanes[axis] > 1)] //= 2
        piece.lanes = integers(tuple(lanes))
        build_if(
            builder,
            reduce(lambda x, y: builder.compute("and", x, y), self.bounds.provisos),
            lambda: builder.insert(interior).results,
            lambda: move_ops([piece], builder),
            hint="likely",
        )


def _peel(piece: kernel.UnitsOp) -> bool:
    ops = nested_ops(piece)
    if piece.lanes is None or math.prod(map(len, piece.box)) < MIN_UNITS:
        return False
    accesses = [op for op in ops if isinstance(op, variable.AccessOp)]
    loops = [op for op in ops if isinstance(op, scf.WhileOp)]
    work = sum(op.function.cost for op in ops if isinstance(op, ElementwiseOp))
    is_light = not loops and work <= MAX_WORK_PER_ACCESS * (len(accesses) + 1)
    if len(ops) > MAX_COPIED_OPS or not (is_light or holders_of(accesses) & {*loops}):
        return False
    peeler = _Peeler(piece)
    peeler.survey(piece.body.block, is_certain=True)
    if not (peeler.decided or peeler.bounds.equal or peeler.passed):
        peeler.bounds.builder.block.drop_all_references()
        return False
    peeler.peel()
    return True


class PeelInteriorPass(ModulePass):
    """Tests guards such as `i < n`, clamps, and affine bounds once for each cube.

    Where they hold for all its units, the cube runs a copy of the piece without them. The piece
    itself serves the edge of the grid, with narrower vectors, or is scalar if only a fault can
    lead to it. Pieces that mostly compute are left alone, as the vectorizer's own test for each
    vector is lost in their work. So are `lockstep` kernels, whose vectors cannot narrow.

    Needs: `kernel.units` pieces with `lanes`, simplified. Leaves: constant conditions.
    """

    name = "kernel-peel-interior"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in (each for each in kernels(op) if not each.lockstep):
            pieces = [inner for inner in nested_ops(function) if isinstance(inner, kernel.UnitsOp)]
            if sum(map(_peel, pieces)):
                remove_dead_code(function)
