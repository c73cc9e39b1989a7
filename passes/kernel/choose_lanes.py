"""Chooses, for each piece, the block of units that shares a vector."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from cubelet.core.target import Target, find_target
from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import integers
from cubelet.dialects.elementwise import ElementwiseOp
from cubelet.dialects.types import item_of
from cubelet.dialects.variable.storage import enclosing_entry
from cubelet.passes.remarks import remark
from cubelet.passes.structure import Loop, kernels, nested_ops
from cubelet.passes.variable.strides import Strides, UnitStrides

MAX_LANES = 64


def _power_at_least(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _power_at_most(count: int) -> int:
    return 1 << max(count, 1).bit_length() - 1


class _Survey:
    """What a piece does, as far as it bears on the choice."""

    def __init__(self, piece: kernel.UnitsOp) -> None:
        self.ops = nested_ops(piece)
        strides = UnitStrides(self.ops)
        self.varying, self.strides = strides.varying, strides.of
        self.loops = [op for op in self.ops if isinstance(op, scf.WhileOp)]

    def accesses(self, ops: Sequence[Operation]) -> list[Strides | None]:
        return [
            self.strides(op.operands[1])
            for op in ops
            if isinstance(op, variable.ReadOp | variable.WriteOp)
        ]

    def work(self, ops: Sequence[Operation]) -> int:
        computed = (op for op in ops if isinstance(op, ElementwiseOp) and op.result in self.varying)
        return sum(op.function.cost for op in computed)

    def element_size(self) -> int:
        """The size of the numbers that most vectors hold. Indices seldom become vectors."""
        sizes = [
            max(item.dtype.size, 2) * (item.width or 1)
            for value in self.varying
            if self.strides(value) is None and (item := item_of(value)).dtype.bits > 1
            if item.dtype.is_float
            or item.dtype.size < 8
            or isinstance(value.owner, variable.ReadOp)
        ]
        return sorted(sizes)[len(sizes) * 2 // 3] if sizes else 4

    def reason_for_scalar(self) -> tuple[Operation, str] | None:
        for op in self.ops:
            if isinstance(op, variable.AtomicOp) and op.kind.data == "compare_and_swap":
                return op, "lanes would only contend for this compare-and-swap"
        for op in self.loops:
            ops = nested_ops(op)
            scattered = self.accesses(ops).count(None)
            if Loop(op).condition in self.varying and self.work(ops) < 8 * scattered:
                return op, "this loop diverges and mostly gathers"
        return None

    def vectors_at_once(self, target: Target) -> int:
        """How many registers each value should fill: more hide latency, too many spill."""
        if not self.loops:
            return 4 if self.work(self.ops) < 30 else 2
        innermost = [
            op
            for op in self.loops
            if not any(other is not op and op.is_ancestor(other) for other in self.loops)
        ]
        op = max(innermost, key=lambda op: self.work(nested_ops(op)))
        loop, ops = Loop(op), nested_ops(op)
        carried = sum(value in self.varying for value in loop.before.args)
        if loop.condition in self.varying or not carried:
            return 4 if carried <= 4 else 2
        spare = target.vector_registers - 4 - min(self.work(ops) // carried, 4)
        return max(_power_at_most(spare // carried), 2 if carried <= 8 else 1)


def choose_lanes(piece: kernel.UnitsOp, target: Target) -> tuple[int, int, int]:
    extents = [_power_at_least(len(axis)) for axis in piece.box]
    if math.prod(extents) == 1:
        return 1, 1, 1
    if enclosing_entry(piece).lockstep:
        return extents[0], extents[1], extents[2]
    survey = _Survey(piece)
    has_subcubes = any(isinstance(op, variable.SubcubeOp) for op in survey.ops)
    if not has_subcubes and (reason := survey.reason_for_scalar()):
        remark(reason[0], f"scalar code, since {reason[1]}")
        return 1, 1, 1
    register = max(target.vector_bytes // survey.element_size(), 1)
    accesses = [strides for strides in survey.accesses(survey.ops) if strides]
    if any(y == 1 and x not in (0, 1) for x, y, _ in accesses) and min(extents[:2]) >= 4:
        # Memory runs along y here, so a square block can be transposed in registers.
        side = min(_power_at_most(register), 8, *extents[:2])
        return side, side, 1
    room = min(_power_at_most(register) * survey.vectors_at_once(target), MAX_LANES)
    x = min(extents[0], room)
    if len(piece.box[0]) % x == x // 2 and x > 2 * register:
        x, room = x // 2, room // 2  # Whole blocks need no mask.
    y = min(extents[1], room // x)
    return x, y, min(extents[2], room // (x * y))


@dataclass(frozen=True)
class ChooseLanesPass(ModulePass):
    """Sets the `lanes` of each piece: several registers' worth, or one where gathers would lose.

    Needs: `kernel.units` pieces, simplified. Ensures: each has `lanes`.
    """

    name = "kernel-choose-lanes"
    cpu: str = ""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = find_target(self.cpu)
        for function in kernels(op):
            for piece in nested_ops(function):
                if isinstance(piece, kernel.UnitsOp) and piece.lanes is None:
                    piece.lanes = integers(choose_lanes(piece, target))
