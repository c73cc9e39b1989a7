"""Range analysis: what is known about an integer, and how each scalar function carries it over."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from cubelet.core.dtypes import DType


class Range(NamedTuple):
    """The integers from `low` to `high` that are multiples of 2 to the power `zeros`."""

    low: int
    high: int
    zeros: int = 0

    @property
    def constant(self) -> int | None:
        return self.low if self.low == self.high else None

    def within(self, low: int, high: int) -> bool:
        return low <= self.low and self.high <= high

    def join(self, other: "Range") -> "Range":
        zeros = min(self.zeros, other.zeros)
        return Range(min(self.low, other.low), max(self.high, other.high), zeros)


def exactly(value: int) -> Range:
    return Range(value, value, (value & -value).bit_length() - 1 if value else 64)


@cache
def anything(dtype: DType) -> Range:
    return Range(*dtype.limits)


FALSE, TRUE, EITHER = exactly(0), exactly(1), Range(0, 1)


def _hull(values: Sequence[int], zeros: int = 0) -> Range:
    return Range(min(values), max(values), zeros)


def product(a: Range, b: Range) -> Range:
    return _hull([x * y for x in a[:2] for y in b[:2]], min(a.zeros + b.zeros, 64))


def _floor_div(a: Range, b: Range) -> Range | None:
    if b.low > 0:
        return _hull([x // y for x in a[:2] for y in b[:2]])
    return Range(0, a.high) if a.low >= 0 and b.low >= 0 else None


def _floor_mod(a: Range, b: Range) -> Range | None:
    if b.low < 0:
        return None
    if (divisor := b.constant) and a.low // divisor == a.high // divisor:
        return Range(a.low % divisor, a.high % divisor)
    high = max(b.high - 1, 0)
    return Range(0, min(high, a.high) if a.low >= 0 else high)


def _shl(a: Range, b: Range) -> Range | None:
    return product(a, Range(1 << b.low, 1 << b.high, b.low)) if b.within(0, 63) else None


def _shr(a: Range, b: Range) -> Range:
    counts = b[:2] if b.within(0, 64) else (0, 64)
    return _hull([x >> y for x in a[:2] for y in counts], max(a.zeros - counts[1], 0))


def _bitwise(apply: Callable[[int, int], int], is_and: bool = False) -> Callable[..., Range | None]:
    def rule(a: Range, b: Range) -> Range | None:
        if a.low == a.high and b.low == b.high:
            return exactly(apply(a.low, b.low))
        highs = [side.high for side in (a, b) if side.low >= 0]
        if is_and:
            return Range(0, min(highs), max(a.zeros, b.zeros)) if highs else None
        if len(highs) < 2:
            return None
        low = max(a.low, b.low) if apply(1, 1) else 0
        return Range(low, (1 << max(highs).bit_length()) - 1, min(a.zeros, b.zeros))

    return rule


def _less(a: Range, b: Range) -> Range:
    return TRUE if a.high < b.low else FALSE if a.low >= b.high else EITHER


def _equal(a: Range, b: Range) -> Range:
    if a.high < b.low or b.high < a.low:
        return FALSE
    return TRUE if a.low == a.high == b.low == b.high else EITHER


def _where(condition: Range, a: Range, b: Range) -> Range:
    return a if condition.low else a.join(b) if condition.high else b


_RULES: dict[str, Callable[..., Range | None]] = {
    "cast": lambda a: a,
    "bitcast": lambda a: a,
    "neg": lambda a: Range(-a.high, -a.low, a.zeros),
    "abs": lambda a: Range(max(a.low, -a.high, 0), max(-a.low, a.high)),
    "add": lambda a, b: Range(a.low + b.low, a.high + b.high, min(a.zeros, b.zeros)),
    "sub": lambda a, b: Range(a.low - b.high, a.high - b.low, min(a.zeros, b.zeros)),
    "mul": product,
    "floor_div": _floor_div,
    "floor_mod": _floor_mod,
    "div": lambda a, b: _floor_div(a, b) if a.low >= 0 else None,
    "rem": lambda a, b: _floor_mod(a, b) if a.low >= 0 else None,
    "min": lambda a, b: Range(min(a.low, b.low), min(a.high, b.high), min(a.zeros, b.zeros)),
    "max": lambda a, b: Range(max(a.low, b.low), max(a.high, b.high), min(a.zeros, b.zeros)),
    "shl": _shl,
    "shr": _shr,
    "and": _bitwise(int.__and__, is_and=True),
    "or": _bitwise(int.__or__),
    "xor": _bitwise(int.__xor__),
    "lt": _less,
    "le": lambda a, b: _less(a, Range(b.low + 1, b.high + 1)),
    "gt": lambda a, b: _less(b, a),
    "ge": lambda a, b: _less(b, Range(a.low + 1, a.high + 1)),
    "eq": _equal,
    "ne": lambda a, b: {TRUE: FALSE, FALSE: TRUE}.get(_equal(a, b), EITHER),
    "where": _where,
    "popcount": lambda a: Range(0, 64),
    "leading_zeros": lambda a: Range(0, 64),
    "trailing_zeros": lambda a: Range(0, 64),
}


def unwrapped(function: str, operands: Sequence[Range]) -> Range | None:
    """The range that a function of integers would have if its result never wrapped."""
    rule = _RULES.get(function)
    return rule(*operands) if rule else None


def transfer(function: str, operands: Sequence[Range], result: DType) -> Range:
    """The range of a function of integers or bools, whose result has the type `result`."""
    least, greatest = result.limits
    if function == "not":
        return Range(least + greatest - operands[0].high, least + greatest - operands[0].low)
    found = unwrapped(function, operands)
    if (
        found is None
        or (result.bits == 1 and found.high > 1)
        or (result.bits == 1 and found.low < 0)
    ):
        return anything(result)
    if found.low == found.high:
        return exactly(result.wrap(found.low))
    return found if found.within(least, greatest) else Range(least, greatest, found.zeros)
