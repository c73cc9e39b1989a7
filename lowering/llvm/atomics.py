"""The rule for the atomics that `simd-expand-atomics` leaves."""

from cubelet.dialects import simd
from cubelet.lowering.llvm.arrays import from_memory, to_memory
from cubelet.lowering.llvm.function import Function, refusal
from cubelet.lowering.llvm.memory import place_of
from cubelet.lowering.llvm.rules import rule
from cubelet.passes.simd.expand_atomics import is_native

_OPCODES = {"store": "xchg", "swap": "xchg"}
_UNSIGNED_OPCODES = {**_OPCODES, "min": "umin", "max": "umax"}


@rule(simd.AtomicOp)
def emit_atomic(fn: Function, op: simd.AtomicOp) -> None:
    if not is_native(op):
        raise refusal(op, " before simd-expand-atomics has run")
    place, kind = place_of(fn, op), op.kind.data
    address, size = place.address, place.dtype.size
    bits, order = f"i{8 * size}", f"seq_cst, align {size}"
    values = [fn.convert("bitcast", to_memory(fn, fn.value(v)), bits) for v in op.values]
    if kind == "load":
        old = fn.let(bits, None, f"load atomic {bits}, {address} {order}")
    elif kind == "compare_and_swap":
        exchange = f"cmpxchg {address}, {values[0]}, {values[1]} seq_cst {order}"
        outcome = fn.let(f"{{{bits}, i1}}", None, exchange)
        old = fn.let(bits, None, f"extractvalue {outcome}, 0")
    else:
        opcode = (_UNSIGNED_OPCODES if place.dtype.kind == "uint" else _OPCODES).get(kind, kind)
        old = fn.let(bits, None, f"atomicrmw {opcode} {address}, {values[0]} {order}")
    fn.define(op.result, from_memory(fn, fn.convert("bitcast", old, place.element), place.dtype))
