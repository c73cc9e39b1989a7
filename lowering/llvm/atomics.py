"""The rule for the atomics that `simd-expand-atomics` leaves."""

from cubelet.dialects import simd
from cubelet.lowering.llvm.arrays import from_memory, to_memory
from cubelet.lowering.llvm.function import Function, refusal
from cubelet.lowering.llvm.memory import Place, place_of
from cubelet.lowering.llvm.rules import rule
from cubelet.lowering.llvm.writer import Value
from cubelet.passes.simd.expand_atomics import is_native

_OPCODES = {
    "int": {},
    "uint": {"min": "umin", "max": "umax"},
    "float": {"add": "fadd", "min": "fminimum", "max": "fmaximum"},
}


def update_atomically(fn: Function, kind: str, place: Place, value: Value) -> Value:
    """The old value."""
    opcode = "xchg" if kind in ("store", "swap") else _OPCODES[place.dtype.kind].get(kind, kind)
    update = f"atomicrmw {opcode} {place.address}, {value} seq_cst, align {place.dtype.size}"
    return fn.let(value.element, None, update)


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
        old = update_atomically(fn, kind, place, values[0])
    fn.define(op.result, from_memory(fn, fn.convert("bitcast", old, place.element), place.dtype))
