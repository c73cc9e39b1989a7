"""f16, bf16 and the f8 types, which are integers to LLVM and are computed in f32."""

from typing import NamedTuple

from cubelet.core.dtypes import BF16, BOOL, F8E4M3, F8E5M2, F16, F32, F64, I32, DType, integer
from cubelet.lowering.scalar import floats, wide_integers
from cubelet.lowering.scalar.rules import is_narrow_float
from cubelet.lowering.scalar.values import Value, apply, at_most, where


class _Layout(NamedTuple):
    fraction_bits: int
    bias: int
    overflow: int
    """The bits of the least magnitude that is not finite."""
    nan: int

    @property
    def shift(self) -> int:
        """How many more bits the fraction of an f32 has."""
        return 23 - self.fraction_bits

    @property
    def least_subnormal(self) -> float:
        return 2.0 ** (1 - self.bias - self.fraction_bits)


_LAYOUTS = {
    F16: _Layout(10, 15, 0x7C00, 0x7E00),
    F8E5M2: _Layout(2, 15, 0x7C, 0x7E),
    F8E4M3: _Layout(3, 7, 0x7F, 0x7F),  # It has no infinity: what overflows is NaN.
}


def compute(function: str, *operands: Value) -> Value:
    """Any row but a conversion, on narrow floats."""
    x, sign_bit = operands[0], -(1 << operands[0].dtype.bits - 1)
    match function:
        case "neg":
            return (x.bits ^ sign_bit).view(x.dtype)
        case "abs":
            return (x.bits & ~sign_bit).view(x.dtype)
        case "copysign":
            return (x.bits & ~sign_bit | operands[1].bits & sign_bit).view(x.dtype)
        case "sign_bit":
            return x.bits < 0
        case "next_after":
            return floats.next_after(*operands)
    result = apply(function, *(operand.to(F32) for operand in operands))
    return result if result.dtype is BOOL else result.to(x.dtype)


def cast(to: DType, x: Value) -> Value:
    if x.dtype is to:
        return x
    if is_narrow_float(x.dtype):
        return _widen(x).to(to)
    return _narrow(_round_to_odd(x), to)


def _round_to_odd(x: Value) -> Value:
    """An f32 that rounds to any narrow float as x would. Rounding to nearest twice would not."""
    if x.dtype is F32 or x.dtype.size < 4:
        return x.to(F32)
    wide = (wide_integers.round_to_odd(x) if x.dtype.is_integer and x.dtype.size == 8 else x).to(
        F64
    )
    near = wide.to(F32)
    toward_zero = near.bits - (abs(near.to(F64)) > abs(wide)).to(I32)
    return (toward_zero | near.to(F64).ne(wide).to(I32)).view(F32)


def _widen(x: Value) -> Value:
    if x.dtype is F16 and x.machine.target.has_f16_casts:
        return x.machine.primitive("cast", [x], F32)
    code = x.unsigned.to(I32)
    if x.dtype is BF16:
        return (code << 16).view(F32)
    layout, top = _LAYOUTS[x.dtype], x.dtype.bits - 1
    magnitude = code & (1 << top) - 1
    normal = (magnitude << layout.shift) + (127 - layout.bias << 23)
    normal = where(magnitude >= layout.overflow, normal | 0xFF << 23, normal)
    subnormal = (magnitude.to(F32) * layout.least_subnormal).bits
    unsigned = where(magnitude < 1 << layout.fraction_bits, subnormal, normal)
    return (unsigned | code >> top << 31).view(F32)


def _narrow(x: Value, to: DType) -> Value:
    if to is F16 and x.machine.target.has_f16_casts:
        return x.machine.primitive("cast", [x], F16)
    if to is BF16:
        code = where(apply("is_nan", x), 0x7FC0, _shift_rounding(x.bits, 16))
        return code.to(integer(2)).view(to)
    layout, magnitude = _LAYOUTS[to], abs(x)
    normal = _shift_rounding(magnitude.bits - (127 - layout.bias << 23), layout.shift)
    rounder = x.like(layout.least_subnormal * 2**23)  # Its last bit is worth one subnormal step.
    subnormal = (magnitude + rounder).bits - rounder.bits
    code = where(magnitude < 2.0 ** (1 - layout.bias), subnormal, at_most(normal, layout.overflow))
    code = where(apply("is_nan", x), layout.nan, code) | x.bits >> 31 << to.bits - 1
    return code.to(integer(to.size)).view(to)


def _shift_rounding(bits: Value, shift: int) -> Value:
    """`bits >> shift`, rounded to nearest, halves to even."""
    return bits + ((1 << shift - 1) - 1) + (bits >> shift & 1) >> shift
