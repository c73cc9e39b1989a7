"""Casts between floats and 64-bit integers, for which x86 has no vector code before AVX-512."""

from functools import reduce

from cubelet.core.dtypes import F32, F64, I64, U64, DType
from cubelet.lowering.scalar.values import FORMATS, Value, apply, cold, patch, where

_SMALL = 1 << 51
_ROUNDER = FORMATS[F64].rounder


def cast(to: DType, x: Value) -> Value:
    machine = x.machine
    origin = machine.before_cast(x)
    if x.dtype is I64 and origin.dtype.is_integer and origin.dtype.size < 8:
        return origin.to(to)
    has_instructions = (
        machine.target.architecture == "aarch64" or "avx512dq" in machine.target.features
    )
    if has_instructions or not machine.is_vector:
        return machine.primitive("cast", [x], to)
    if to.is_float:
        return _to_f64(round_to_odd(x) if to is F32 else x).to(to)
    inside = abs(x) < _SMALL if to is I64 else (x > -1) & (x < _SMALL)
    small = whole_to_integer(apply("trunc", x).to(F64)).view(to)
    return patch(~inside, small, lambda: (_any_to_i64 if to is I64 else _any_to_u64)(x))


@cold
def _any_to_i64(x: Value) -> Value:
    return x.machine.primitive("cast", [x], I64)


@cold
def _any_to_u64(x: Value) -> Value:
    return x.machine.primitive("cast", [x], U64)


def _to_f64(x: Value) -> Value:
    """Each half goes into the fraction of a float. Only their sum is rounded."""
    offset = 1 << 63 if x.dtype is I64 else 0
    low = (x.unsigned & 0xFFFFFFFF | _bits_of(x, 2.0**52)).view(F64)
    high = (x.unsigned >> 32 ^ _bits_of(x, 2.0**84 + offset)).view(F64)
    return high - (2.0**84 + 2.0**52 + offset) + low


def _bits_of(x: Value, number: float) -> Value:
    return x.machine.constant(number, F64).unsigned


def round_to_odd(x: Value) -> Value:
    """An integer that f64 holds exactly, and that rounds to any shorter float as x does."""
    sticky = x | (x & 0x7FF) + 0x7FF
    return where(fits_f64(x), x, sticky & x.dtype.wrap(~0x7FF))


def fits_f64(*values: Value) -> Value:
    """Whether all these 64-bit integers are small enough for `small_to_float`."""
    signed = values[0].dtype is I64
    merged = reduce(Value.__or__, [x + _SMALL // 2 if signed else x for x in values])
    return (merged >> 51).eq(0)


def small_to_float(x: Value) -> Value:
    return (x.unsigned + _bits_of(x, _ROUNDER)).view(F64) - _ROUNDER


def whole_to_integer(x: Value) -> Value:
    """The signed integer of x's size, for a whole x well below 2 ** `fraction_bits`."""
    return (x + x.format.rounder).bits - x.like(x.format.rounder).bits
