"""Sine, cosine and tangent. An argument is reduced to a number of quarter turns and a rest."""

import math
from collections.abc import Callable

import numpy as np

from cubelet.core.dtypes import F32, F64, I32, U32
from cubelet.lowering.scalar.coefficients import (
    COS,
    HALF_PI,
    HALF_PI_PARTS,
    PI_PARTS,
    SIN,
    TWO_OVER_PI_WORDS,
    WIDE_SIN,
)
from cubelet.lowering.scalar.pairs import Pair, exact_product, exact_sum, ordered_sum
from cubelet.lowering.scalar.values import (
    Value,
    apply,
    clamp,
    cold,
    flip_sign,
    mul_add,
    patch,
    polynomial,
    shared,
    where,
)
from cubelet.lowering.scalar.wide_integers import small_to_float

_QUARTER_TURNS_LIMIT = 2.0**20
_HALF_TURNS_LIMIT = 2.0**17

Finish = Callable[[Value, Pair], Value]
"""A function of an angle, given as an unsigned count of quarter turns and a rest."""


@shared
def sin(x: Value) -> Value:
    if x.dtype is F32 and x.has_fma:
        return flip_sign(_by_half_turns(abs(x), 0, _sin_of_large), x)
    return flip_sign(_by_quarter_turns(abs(x), _sine, _sin_of_large), x)


@shared
def cos(x: Value) -> Value:
    if x.dtype is F32 and x.has_fma:
        return _by_half_turns(abs(x), 0.5, _cos_of_large)
    return _by_quarter_turns(abs(x), _cosine, _cos_of_large)


@shared
def tan(x: Value) -> Value:
    return flip_sign(_by_quarter_turns(abs(x), _tangent, _tan_of_large), x)


@cold
def _sin_of_large(x: Value) -> Value:
    return _sine(*_reduce_large(x))


@cold
def _cos_of_large(x: Value) -> Value:
    return _cosine(*_reduce_large(x))


@cold
def _tan_of_large(x: Value) -> Value:
    return _tangent(*_reduce_large(x))


def _by_half_turns(x: Value, phase: float, of_large: Callable[[Value], Value]) -> Value:
    """sin(x + phase * pi), with one polynomial. It is accurate enough only with FMA."""
    rounder = x.format.rounder
    if phase:
        rounded = mul_add(x, 1 / math.pi, phase) + rounder
        turns = rounded - rounder - phase
    else:
        rounded = mul_add(x, 1 / math.pi, rounder)
        turns = rounded - rounder
    rest = x
    for part in PI_PARTS:
        rest = mul_add(turns, -part, rest)
    square = rest * rest
    sine = clamp(mul_add(square * polynomial(square, WIDE_SIN[F32]), rest, rest), 1)
    result = (sine.bits ^ rounded.bits << 31).view(F32)
    return patch(x >= _HALF_TURNS_LIMIT, result, lambda: of_large(x))


def _by_quarter_turns(x: Value, finish: Finish, of_large: Callable[[Value], Value]) -> Value:
    """Cody and Waite's reduction: pi / 2 is taken out in parts whose multiples are exact."""
    wide, (first, second, third, fourth) = x.to(F64), HALF_PI_PARTS
    rounded = mul_add(wide, 2 / math.pi, wide.format.rounder)
    turns = rounded - wide.format.rounder
    head = mul_add(turns, -first, wide)
    if x.dtype is F32:
        reduced = _narrowed(rounded.unsigned, mul_add(turns, -(second + third), head))
    else:
        rest = exact_sum(head, turns * -second) + turns * -third
        reduced = rounded.unsigned, ordered_sum(rest.high, mul_add(turns, -fourth, rest.low))
    return patch(x >= _QUARTER_TURNS_LIMIT, finish(*reduced), lambda: of_large(x))


def _narrowed(turns: Value, rest: Value) -> tuple[Value, Pair]:
    high = rest.to(F32)
    return turns.to(U32), Pair(high, (rest - high.to(F64)).to(F32))


def _reduce_large(x: Value) -> tuple[Value, Pair]:
    """Payne and Hanek's reduction, for x >= 1: 192 digits of 2 / pi decide x * 2 / pi mod 4."""
    wide = x.to(F64)
    significand = wide.unsigned & (1 << 52) - 1 | 1 << 52
    first_digit = apply("max", wide.unsigned >> 52 & 0x7FF, 1023) - 1013
    table, index = np.array(TWO_OVER_PI_WORDS, np.uint64), (first_digit >> 6).to(I32)
    words, shift = [x.machine.lookup(table, index + i) for i in range(4)], first_digit & 63
    window = [words[i] << shift | words[i + 1] >> 64 - shift for i in range(3)]

    carried = apply("mul_high", significand, window[2])
    low = significand * window[1] + carried
    high = significand * window[0] + apply("mul_high", significand, window[1])
    high += (low < carried).to(high.dtype)

    # Two bits count quarter turns. The other 126, taken as signed, are the fraction of one.
    pieces = (high << 2).bits >> 22, (high & (1 << 20) - 1) << 22 | low >> 42, low & (1 << 42) - 1
    a, b, c = (small_to_float(piece) * 2.0 ** (-42 * (i + 1)) for i, piece in enumerate(pieces))
    not_finite = wide - wide
    turns, rest = high + (1 << 61) >> 62, (exact_sum(a + not_finite, b) + c)
    rest *= Pair.constant(HALF_PI, wide)
    return _narrowed(turns, rest.rounded()) if x.dtype is F32 else (turns, rest)


def sine_and_cosine(x: Pair) -> tuple[Pair, Pair]:
    """For |x| up to pi / 4. The low parts are not small yet."""
    square, dtype = exact_product(x.high, x.high), x.high.dtype
    z = square.high
    head = ordered_sum(1, z * -0.5)
    sine_tail = mul_add(z * x.high, polynomial(z, SIN[dtype]), x.low * head.high)
    correction = mul_add(-x.high, x.low, mul_add(square.low, -0.5, head.low))
    cosine_tail = mul_add(z * z, polynomial(z, COS[dtype]), correction)
    return Pair(x.high, sine_tail), Pair(head.high, cosine_tail)


def _negated_if(bit: Value, x: Value) -> Value:
    return (x.unsigned ^ bit << x.dtype.bits - 1).view(x.dtype)


def _sine(turns: Value, rest: Pair) -> Value:
    sine, cosine = sine_and_cosine(rest)
    return _negated_if(turns >> 1, where((turns & 1).eq(0), sine.rounded(), cosine.rounded()))


def _cosine(turns: Value, rest: Pair) -> Value:
    return _sine(turns + 1, rest)


def _tangent(turns: Value, rest: Pair) -> Value:
    sine, cosine = (ordered_sum(part.high, part.low) for part in sine_and_cosine(rest))
    even = (turns & 1).eq(0)
    return _negated_if(turns, (sine.where(even, cosine) / cosine.where(even, sine)).rounded())
