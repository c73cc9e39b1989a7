"""Rules for constants, arithmetic, and moves between lanes."""

from itertools import groupby

from xdsl.ir import SSAValue

from cubelet.core.dtypes import BOOL
from cubelet.dialects import simd
from cubelet.dialects.types import item_of
from cubelet.lowering.llvm import masks
from cubelet.lowering.llvm.function import Function
from cubelet.lowering.llvm.rules import rule
from cubelet.lowering.llvm.spread_bytes import widen_spread_bytes
from cubelet.lowering.llvm.types import constant_from_bytes, llvm_type
from cubelet.lowering.llvm.writer import Value
from cubelet.lowering.scalar.primitives import emit_primitive

_MASK_LOGIC = frozenset({"and", "or", "xor", "not", "eq", "ne", "where", "copy"})


@rule(simd.ConstantOp)
def emit_constant(fn: Function, op: simd.ConstantOp) -> None:
    dtype, width = item_of(op.results[0])
    value = Value(llvm_type(dtype), width, constant_from_bytes(op.data.data, dtype, width))
    if value.text.startswith("<") and dtype is not BOOL:
        value = fn.reinterpret(value, value.element, width)  # A name is shorter at each use.
    fn.define(op.results[0], value)


@rule(simd.ComputeOp)
def emit_compute(fn: Function, op: simd.ComputeOp) -> None:
    operands, result = op.operands, op.results[0]
    dtype, width = item_of(result)
    if dtype is BOOL and masks.is_mask(operands[-1]) and op.function.name in _MASK_LOGIC:
        fn.define(result, _combine_masks(fn, op.function.name, *map(fn.held, operands)))
        return
    if op.function.name == "cast" and (widened := widen_spread_bytes(fn, op)):
        fn.define(result, widened)
        return
    texts, name = [fn.value(operand).text for operand in operands], fn.fresh()
    fn.do(emit_primitive(op, texts, name, fn.target).replace("\n", "\n  "))
    fn.define(result, Value(llvm_type(dtype), width, name))


def _combine_masks(fn: Function, function: str, first: Value, *others: Value) -> Value:
    match function:
        case "copy":
            return first
        case "not":
            return fn.binary("xor", first, first.filled(-1))
        case "eq":
            return _combine_masks(fn, "not", fn.binary("xor", first, *others))
        case "where":
            difference = fn.binary("and", first, fn.binary("xor", *others))
            return fn.binary("xor", others[1], difference)
        case _:
            return fn.binary("xor" if function == "ne" else function, first, *others)


def _as_lanes(fn: Function, operand: SSAValue) -> Value:
    """A scalar or a vector, in the form that the lanes of a held vector have."""
    value = fn.held(operand)
    return fn.convert("sext", value, f"i{fn.mask_bits}") if value.element == "i1" else value


@rule(simd.SplatOp)
def emit_splat(fn: Function, op: simd.SplatOp) -> None:
    fn.define(op.result, fn.splat(_as_lanes(fn, op.scalar), item_of(op.result).width or 1))


@rule(simd.ConcatOp)
def emit_concat(fn: Function, op: simd.ConcatOp) -> None:
    parts = [_as_lanes(fn, part) for part in op.parts]
    vectors: list[Value] = []
    for are_scalars, group in groupby(parts, lambda part: part.width is None):
        run = list(group)
        vectors += [fn.pack(run)] if are_scalars else run
    fn.define(op.result, fn.concatenate(vectors))


@rule(simd.ShuffleOp)
def emit_shuffle(fn: Function, op: simd.ShuffleOp) -> None:
    lanes = op.lanes.get_values()
    value = fn.shuffle(fn.held(op.source), lanes)
    if -1 in lanes:  # Poison would spread even through a mask that drops the lane.
        value = fn.let(value.element, value.width, f"freeze {value}")
    fn.define(op.result, value)


@rule(simd.ExtractOp)
def emit_extract(fn: Function, op: simd.ExtractOp) -> None:
    value = fn.extract(fn.held(op.vector), fn.value(op.lane).text)
    fn.define(op.result, fn.convert("trunc", value, llvm_type(item_of(op.result).dtype)))


def reduce_mask(fn: Function, kind: str, mask: SSAValue) -> Value:
    """Whether `any` or `all` lanes are true."""
    bits = None if fn.is_held(mask) or fn.mask_bits == 1 else masks.lane_bits_met(mask.owner)
    held = masks.hold(fn, fn.value(mask), bits) if bits else fn.held(mask)
    return masks.reduce(fn, "or" if kind == "any" else "and", held, fn.target)


@rule(simd.MaskTestOp)
def emit_mask_test(fn: Function, op: simd.MaskTestOp) -> None:
    fn.define(op.result, reduce_mask(fn, op.kind.data, op.mask))


@rule(simd.MaskBitsOp)
def emit_mask_bits(fn: Function, op: simd.MaskBitsOp) -> None:
    fn.define(op.result, masks.to_bits(fn, fn.value(op.mask)))
