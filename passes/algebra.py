"""Exact identities of the scalar functions. None changes a bit of any result.

They also bring integer comparisons to `lt`, `eq` and `not`, the only ones that later passes know.
"""

from collections.abc import Callable
from typing import Protocol

from xdsl.ir import SSAValue

from cubelet.core.dtypes import BOOL, DType
from cubelet.dialects.types import item_of
from cubelet.passes import ranges


class Facts(Protocol):
    """What the identities ask of `FoldingBuilder`."""

    def range_of(self, value: SSAValue) -> ranges.Range: ...
    def integer(self, value: SSAValue) -> int | None: ...
    def definition(self, value: SSAValue) -> tuple[str, tuple[SSAValue, ...]]: ...
    def is_less(self, a: SSAValue, b: SSAValue) -> bool: ...
    def constant(self, value: int, dtype: DType, width: int | None) -> SSAValue: ...
    def like(self, value: int, model: SSAValue) -> SSAValue: ...
    def cast(self, value: SSAValue, to: DType) -> SSAValue: ...
    def compute(self, function: str, *operands: SSAValue) -> SSAValue: ...


Rule = Callable[..., SSAValue | None]
_INTEGER_RULES: dict[str, Rule] = {}


def simplify(
    b: Facts, function: str, operands: tuple[SSAValue, ...], result: DType
) -> SSAValue | None:
    """A simpler way to get a value, if there is one. A constant operand stands last if it can."""
    dtype = item_of(operands[-1]).dtype
    if function == "where":
        return _where(b, *operands)
    if function == "copy" or (function in ("cast", "bitcast") and dtype is result):
        return operands[0]
    if function == "cast":
        return _cast(b, operands[0], result)
    rule = None if dtype.is_float else _INTEGER_RULES.get(function)
    return rule(b, *operands) if rule else None


def _where(b: Facts, condition: SSAValue, x: SSAValue, y: SSAValue) -> SSAValue | None:
    if (truth := b.integer(condition)) is not None or x is y:
        return x if truth else y
    if (negated := b.definition(condition))[0] == "not":
        return b.compute("where", negated[1][0], y, x)
    if item_of(x).dtype is BOOL:
        if (fixed := 0 if y is condition else b.integer(y)) is not None:
            return b.compute(
                *(("or", b.compute("not", condition)) if fixed else ("and", condition)), x
            )
        if (fixed := 1 if x is condition else b.integer(x)) is not None:
            return b.compute(
                *(("or", condition) if fixed else ("and", b.compute("not", condition))), y
            )
    return None


def _cast(b: Facts, x: SSAValue, result: DType) -> SSAValue | None:
    """A cast of a cast that lost nothing is one cast."""
    function, operands = b.definition(x)
    if function != "cast" or (middle := item_of(x).dtype).is_float:
        return None
    if item_of(source := operands[0]).dtype.is_float:
        return None
    if result.is_float and middle.size < item_of(source).dtype.size:
        return None  # Narrow integers convert faster.
    is_lossless = b.range_of(source).within(*middle.limits)
    only_low_bits_count = result.is_integer and result.bits <= middle.bits
    return b.cast(source, result) if is_lossless or only_low_bits_count else None


def _rule(*functions: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _INTEGER_RULES.update(dict.fromkeys(functions, rule))
        return rule

    return register


@_rule("add")
def _add(b: Facts, x: SSAValue, y: SSAValue) -> SSAValue | None:
    if (amount := b.integer(y)) is None:
        return y if b.integer(x) == 0 else None
    function, operands = b.definition(x)
    if amount and function == "add" and (earlier := b.integer(operands[1])) is not None:
        total = item_of(x).dtype.wrap(earlier + amount)
        # The sum keeps its own form where that would lose what is known about `x`.
        direct = ranges.transfer(
            "add", (b.range_of(operands[0]), ranges.exactly(earlier)), item_of(x).dtype
        )
        if direct[:2] == b.range_of(x)[:2] or total == 0:
            return b.compute("add", operands[0], b.like(total, x))
    return None if amount else x


@_rule("sub")
def _sub(b: Facts, x: SSAValue, y: SSAValue) -> SSAValue | None:
    dtype = item_of(x).dtype
    if (amount := b.integer(y)) is not None and (dtype.kind == "int" or amount == 0):
        return b.compute("add", x, b.like(dtype.wrap(-amount), x))
    function, operands = b.definition(x)
    if function == "add" and y in operands:
        return operands[operands[0] is y]
    return b.like(0, x) if x is y else None


@_rule("mul")
def _mul(b: Facts, x: SSAValue, y: SSAValue) -> SSAValue | None:
    return x if b.integer(y) == 1 else y if b.integer(x) == 1 else None


def _power_of_two(b: Facts, value: SSAValue) -> int | None:
    known = b.integer(value) or 0
    return known.bit_length() - 1 if known > 0 and known.bit_count() == 1 else None


@_rule("floor_div")
def _floor_div(b: Facts, x: SSAValue, y: SSAValue) -> SSAValue | None:
    if (shift := _power_of_two(b, y)) is not None:
        return b.compute("shr", x, b.like(shift, x))
    return None


@_rule("floor_mod")
def _floor_mod(b: Facts, x: SSAValue, y: SSAValue) -> SSAValue | None:
    if b.range_of(x).low >= 0 and b.is_less(x, y):
        return x
    if (shift := _power_of_two(b, y)) is not None:
        return b.compute("and", x, b.like((1 << shift) - 1, x))
    return None


def _floors_too(floored: str) -> Rule:
    def rule(b: Facts, x: SSAValue, y: SSAValue) -> SSAValue | None:
        signs_agree = b.range_of(x).low >= 0 and b.range_of(y).low >= 0
        return b.compute(floored, x, y) if signs_agree else None

    return rule


_rule("div")(_floors_too("floor_div"))
_rule("rem")(_floors_too("floor_mod"))


@_rule("shl", "shr", "xor")
def _by_zero(b: Facts, x: SSAValue, y: SSAValue) -> SSAValue | None:
    return x if b.integer(y) == 0 else None


@_rule("and")
def _and(b: Facts, x: SSAValue, y: SSAValue) -> SSAValue | None:
    for kept, mask in ((x, y), (y, x)):
        bits = b.integer(mask)
        if bits == -1 or (bits and bits & (bits + 1) == 0 and b.range_of(kept).within(0, bits)):
            return kept
    return x if x is y else None


@_rule("or")
def _or(b: Facts, x: SSAValue, y: SSAValue) -> SSAValue | None:
    if x is y or b.integer(y) == 0:
        return x
    if b.integer(x) == 0:
        return y
    if b.definition(x)[0] == b.definition(y)[0] == "not":
        return b.compute("not", b.compute("and", b.compute("not", x), b.compute("not", y)))
    return None


@_rule("not")
def _not(b: Facts, x: SSAValue) -> SSAValue | None:
    function, operands = b.definition(x)
    return operands[0] if function == "not" else None


@_rule("abs")
def _abs(b: Facts, x: SSAValue) -> SSAValue | None:
    return x if b.range_of(x).low >= 0 else None


def _at_most(b: Facts, x: SSAValue, y: SSAValue) -> bool:
    return x is y or b.range_of(x).high <= b.range_of(y).low


_rule("min")(lambda b, x, y: x if _at_most(b, x, y) else y if _at_most(b, y, x) else None)
_rule("max")(lambda b, x, y: y if _at_most(b, x, y) else x if _at_most(b, y, x) else None)


@_rule("lt")
def _lt(b: Facts, x: SSAValue, y: SSAValue) -> SSAValue | None:
    if x is y or b.is_less(x, y):
        return b.constant(x is not y, BOOL, item_of(x).width)
    return None


_rule("gt")(lambda b, x, y: b.compute("lt", y, x))
_rule("ge")(lambda b, x, y: b.compute("not", b.compute("lt", x, y)))
_rule("le")(lambda b, x, y: b.compute("not", b.compute("lt", y, x)))
_rule("ne")(lambda b, x, y: b.compute("not", b.compute("eq", x, y)))
_rule("eq")(lambda b, x, y: b.constant(True, BOOL, item_of(x).width) if x is y else None)
