"""Masks on CPUs that have no mask registers.

There, a comparison gives lanes of all ones or all zeros, as wide as its operands. LLVM instead
packs an `<N x i1>` into bytes wherever it meets a phi, a block's end or another wide mask, and
unpacks it for each use: more work than a small loop's own. So we hold masks as integer vectors,
and make the plain `i1` form only for the instruction that reads it.
"""

from collections import Counter

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from cubelet.core.dtypes import BOOL
from cubelet.core.target import Target
from cubelet.dialects import simd
from cubelet.dialects.types import find_item
from cubelet.lowering.llvm.writer import Value, Writer

_LOOP_WEIGHT = 8


def is_mask(value: SSAValue) -> bool:
    item = find_item(value.type)
    return item is not None and item.dtype is BOOL and item.width is not None


def choose_lane_bits(function: Operation, target: Target) -> int:
    """The size of the lanes that a function's masks meet most often, or 1 with mask registers."""
    if target.vector_bytes == 64:
        return 1
    votes = Counter({32: 0})
    pending = [(function, 1)]
    for parent, weight in pending:
        for op in (op for region in parent.regions for block in region.blocks for op in block.ops):
            if op.regions:
                pending.append((op, weight * (_LOOP_WEIGHT if isinstance(op, scf.WhileOp) else 1)))
            elif bits := lane_bits_met(op):
                votes[bits] += 4 * weight
            elif isinstance(op, simd.LoadOp) and is_mask(op.result):
                votes[8] += 3 * weight
    return max(votes, key=votes.__getitem__)


def lane_bits_met(op: object) -> int | None:
    """The size of the lanes that an op compares or selects."""
    if isinstance(op, simd.ComputeOp):
        operands = op.operands
        item = find_item(operands[-1].type)
        if item and item.width and (is_mask(op.results[0]) or is_mask(operands[0])):
            return None if item.dtype is BOOL else item.dtype.bits
    return None


def hold(writer: Writer, mask: Value, bits: int) -> Value:
    held = writer.convert("sext", mask, f"i{bits}")
    if bits == 1 or bits * mask.lanes % 32 or not mask.text.startswith("%"):
        return held
    # LLVM would turn it all back into i1. A fence, which emits nothing, hides where it came from.
    floats = writer.reinterpret(held, "float", bits * mask.lanes // 32)
    fenced = writer.call("float", floats.width, "llvm.arithmetic.fence", floats)
    return writer.reinterpret(fenced, held.element, held.width)


def reduce(writer: Writer, opcode: str, held: Value, target: Target) -> Value:
    """The `and` or the `or` of all lanes. Registers are combined first, for one test at the end."""
    if held.element != "i1":
        register = 8 * target.vector_bytes // int(held.element[1:])
        while held.lanes > register:
            half = 1 << (held.lanes - 1).bit_length() - 1
            rest = [lane if lane < held.lanes else lane - half for lane in range(half, 2 * half)]
            held = writer.binary(opcode, writer.window(held, 0, half), writer.shuffle(held, rest))
        held = writer.compare("slt", held, held.zeros())
    return writer.call("i1", None, f"llvm.vector.reduce.{opcode}", held)


def to_bits(writer: Writer, mask: Value) -> Value:
    """A plain mask of at most 64 lanes, as an i64."""
    return writer.convert("zext", writer.reinterpret(mask, f"i{mask.lanes}", None), "i64")
