"""Marks the small inner loops that LLVM should unroll."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from cubelet.core.target import Target, find_target
from cubelet.dialects import simd
from cubelet.dialects.attributes import integer
from cubelet.dialects.types import find_item
from cubelet.passes.structure import Loop, body_ops, constant_integer, function_of, nested_ops

UNROLLED_SIZE = 96
"""The instructions that an unrolled body may have, by a rough count."""
MAX_COPIES = 8


def _size(op: Operation, register_bytes: int) -> int:
    if isinstance(op, simd.SplatOp | simd.ConcatOp):
        return 0
    item = find_item((op.results or op.operands)[-1].type) if op.results or op.operands else None
    registers = max(item.dtype.size * (item.width or 1) // register_bytes, 1) if item else 1
    return registers * (op.function.cost if isinstance(op, simd.ComputeOp) else 1)


def _fills_registers(loop: Loop, ops: list[Operation], target: Target) -> bool:
    """Whether the carried vectors and the broadcasts of two rounds do, so that LLVM would spill."""
    items = (item for value in loop.initial if (item := find_item(value.type)) and item.width)
    carried = sum(item.dtype.size * (item.width or 1) // target.vector_bytes for item in items)
    return carried + 2 * sum(isinstance(op, simd.SplatOp) for op in ops) >= target.vector_registers


def _rounds(loop: Loop) -> int | None:
    """The number of rounds of a loop that counts up by one, between constants."""
    function, operands = function_of(loop.condition)
    if function != "lt" or operands[0] not in loop.before.args:
        return None
    index = loop.before.args.index(operands[0])
    start, stop = constant_integer(loop.initial[index]), constant_integer(operands[1])
    step = loop.step_of(index)
    is_counted = step is not None and (step[0], constant_integer(step[1])) == ("add", 1)
    return stop - start if is_counted and start is not None and stop is not None else None


@dataclass(frozen=True)
class PlanUnrollingPass(ModulePass):
    """Sets `unroll` on short, branch-free loops with a known number of rounds.

    The count divides that number, so no loop is needed for a remainder. Loops over blocks of units
    are left alone, as a block is already several registers wide.

    Needs: `simd` code, before math is expanded. Ensures: nothing else changes.
    """

    name = "simd-plan-unrolling"
    cpu: str = ""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = find_target(self.cpu)
        register_bytes = target.vector_bytes
        for inner in nested_ops(op):
            if not isinstance(inner, scf.WhileOp) or "unroll" in inner.attributes:
                continue
            ops = body_ops((loop := Loop(inner)).after)
            if (rounds := _rounds(loop)) and not any(part.regions for part in ops):
                most = UNROLLED_SIZE // max(sum(_size(part, register_bytes) for part in ops), 1)
                counts = [n for n in range(2, min(most, MAX_COPIES) + 1) if rounds % n == 0]
                if counts and not _fills_registers(loop, ops, target):
                    inner.attributes["unroll"] = integer(counts[-1])
