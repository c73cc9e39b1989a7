"""Lets guards on the unit's position shorten the loops over units."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import pairwise

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.dialects import kernel, variable
from cubelet.dialects.builder import Builder
from cubelet.dialects.variable.storage import enclosing_entry
from cubelet.passes.dead_code import remove_dead_code
from cubelet.passes.static_ranges import box_ranges
from cubelet.passes.structure import body_ops, erase, is_pure, kernels, nested_ops
from cubelet.passes.variable.uniformity import is_private

Box = tuple[range, ...]

GRAIN = 32
"""A piece is cut only at multiples of this many units, so that each part has whole vectors."""
MAX_COPIED_OPS = 40


def _trim(box: Box, axis: int, can_drop: Callable[[Box], bool]) -> tuple[int, int]:
    """How many positions along `axis` can be dropped at the start, and how many at the end."""
    positions = box[axis]

    def count(part: Callable[[int], range]) -> int:
        def must_keep(length: int) -> bool:
            return not can_drop((*box[:axis], part(length), *box[axis + 1 :]))

        return 0 if must_keep(1) else bisect_left(range(1, len(positions) + 1), True, key=must_keep)

    return count(lambda n: positions[:n]), count(lambda n: positions[-n:])


def _narrow(box: Box, condition: SSAValue, idle: int) -> Box | None:
    """The least box outside which `condition` is `idle`, or None if it is so everywhere."""
    for axis in (2, 1, 0):
        start, end = _trim(box, axis, lambda part: box_ranges(part)(condition).constant == idle)
        if not (kept := box[axis][start : len(box[axis]) - end]):
            return None
        box = (*box[:axis], kept, *box[axis + 1 :])
    return box


def _cut(box: Box, conditions: list[SSAValue]) -> list[Box]:
    """Parts of `box` along x: a ragged end is its own, as is the vector where a guard changes."""
    xs = box[0]
    cuts = {0, len(xs) // GRAIN * GRAIN, len(xs)}
    for condition in conditions:
        start, end = _trim(
            box, 0, lambda part, c=condition: box_ranges(part)(c).constant is not None
        )
        if start < len(xs) and start + end >= len(xs):
            cuts |= {start // GRAIN * GRAIN, min(-(-start // GRAIN) * GRAIN, len(xs))}
            break
    return [(xs[low:high], *box[1:]) for low, high in pairwise(sorted(cuts))]


def _boxes_for(piece: kernel.UnitsOp) -> list[Box]:
    box, ops = piece.box, nested_ops(piece)
    if not any(is_private(op) or isinstance(op, kernel.PrintOp) for op in ops):
        return [tuple(axis[:1] for axis in box)]
    effects: list[Operation] = [op for op in piece.body.block.ops if not is_pure(op)]
    if len(effects) == 1 and isinstance(guard := effects[0], scf.IfOp):
        is_busy = [bool(region.blocks and body_ops(region.block)) for region in guard.regions]
        if not all(is_busy):
            narrowed = _narrow(box, guard.cond, idle=int(is_busy[1]))
            if narrowed != box:
                return [narrowed] if narrowed else []
    if len(box[0]) <= GRAIN or len(ops) > MAX_COPIED_OPS:
        return [box]
    if enclosing_entry(piece).lockstep or any(isinstance(op, variable.SubcubeOp) for op in ops):
        return [box]
    return _cut(box, [op.operands[0] for op in effects if isinstance(op, scf.IfOp)])


class ShortenUnitsPass(ModulePass):
    """Runs each piece only in the units that do something, or in parts with its guard decided.

    A piece that is all under `if t < 64` runs in 64 units, and one that does not depend on the unit
    runs in one.

    Needs: `kernel.units` pieces. Leaves: the decided guards, for `kernel-simplify`.
    """

    name = "kernel-shorten-units"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in kernels(op):
            remove_dead_code(function)
            for piece in nested_ops(function):
                if isinstance(piece, kernel.UnitsOp):
                    boxes = _boxes_for(piece)
                    copies = [Builder.ahead_of(piece).insert(piece.clone()) for _ in boxes[1:]]
                    for part, box in zip([*copies, piece], boxes, strict=False):
                        part.properties |= kernel.UnitsOp.box_properties(box)
                    if not boxes:
                        erase(piece)
