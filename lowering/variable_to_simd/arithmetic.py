"""Lane analysis: applies a scalar function to a block, keeping integers linear where it can."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from cubelet.core.dtypes import BOOL, F64, I32, I64, U64, DType
from cubelet.lowering.variable_to_simd.lanes import MAX_OFFSET, Lanes
from cubelet.lowering.variable_to_simd.values import (
    Guarded,
    LaneValue,
    Lazy,
    Linear,
    Mask,
    Offsets,
    Varying,
)
from cubelet.passes.structure import build_if

MAX_TERMS = 3


class Extremes(NamedTuple):
    """The least and the greatest value in the active lanes, if `sound` is true: nothing wraps."""

    low: SSAValue
    high: SSAValue
    sound: SSAValue


class Arithmetic:
    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        self.builder = lanes.builder
        self.rules: dict[str, Callable[..., LaneValue | None]] = {
            "add": self.add,
            "sub": lambda x, y: (
                self.add(x, negated)
                if (negated := self.scale(y, self.builder.constant(-1)))
                else None
            ),
            "neg": lambda x: self.scale(x, self.builder.constant(-1)),
            "mul": self.mul,
            "shl": self.shl,
            "shr": self.shr,
            "and": lambda x, y: self.bitwise("and", x, y),
            "or": lambda x, y: self.bitwise("or", x, y),
            "xor": lambda x, y: self.bitwise("xor", x, y),
        }

    def apply(
        self,
        function: str,
        operands: Sequence[LaneValue],
        dtype: DType,
        result: DType,
        width: int | None = None,
    ) -> LaneValue:
        """`dtype` is that of the last operand, and `width` that of an item."""
        b, lanes = self.builder, self.lanes
        uniform = [value for value in operands if isinstance(value, SSAValue)]
        if len(uniform) == len(operands):
            return b.compute(function, *uniform, to=result)

        def plainly() -> SSAValue:
            return b.compute(function, *map(lanes.vector, operands), to=result)

        found = None
        if width is None and function == "where":
            found = self.where(operands[0], operands[1], operands[2], dtype, plainly)
        elif width is None and dtype is BOOL:
            found = self.logic(function, operands)
        elif width is None and dtype.is_integer:
            found = self.integer(function, operands, dtype, result, plainly)
        if isinstance(found, Linear):
            return lanes.settle(found)
        return lanes.of_vector(plainly(), width) if found is None else found

    def logic(self, function: str, operands: Sequence[LaneValue]) -> LaneValue | None:
        lanes = self.lanes
        if all(isinstance(value, Varying) for value in operands):
            return None
        masks = [lanes.mask(value) for value in operands]
        if function == "or":
            return lanes.invert(lanes.both(*map(lanes.invert, masks)))
        return (
            lanes.invert(*masks)
            if function == "not"
            else lanes.both(*masks)
            if function == "and"
            else None
        )

    def where(
        self, condition: LaneValue, x: LaneValue, y: LaneValue, dtype: DType, plainly: Lazy
    ) -> LaneValue | None:
        b = self.builder
        if isinstance(condition, SSAValue):
            if (truth := b.integer(condition)) is not None:
                return x if truth else y
            if isinstance(x, Linear) and isinstance(y, Linear) and same_lanes(x, y):
                return replace(x, base=b.compute("where", condition, x.base, y.base))
        elif isinstance(condition, Mask) and condition.every and condition.never and dtype is I64:
            # This clamps or wraps an index, which leaves most blocks as they were.
            if not (condition.possible >= self.lanes.active.possible).all():
                return None
            if isinstance(y, Linear) and not (isinstance(x, Linear) and self.is_closer(x, y)):
                return Guarded(dtype, condition.never(), y, plainly)
            if isinstance(x, Linear):
                return Guarded(dtype, condition.every(), x, plainly)
        return None

    def is_closer(self, x: Linear, y: Linear) -> bool:
        """Whether `y` was computed from `x`."""
        return x.base in self.builder.definition(y.base)[1] or not y.is_plain

    def integer(
        self,
        function: str,
        operands: Sequence[LaneValue],
        dtype: DType,
        result: DType,
        plainly: Lazy,
    ) -> LaneValue | None:
        if guarded := [value for value in operands if isinstance(value, Guarded)]:
            if any(isinstance(value, Varying) for value in operands) or result.is_float:
                return None
            fast = [value.fast if isinstance(value, Guarded) else value for value in operands]
            holds = reduce(
                lambda x, y: self.builder.compute("and", x, y), (x.holds for x in guarded)
            )
            return self.under(
                holds,
                self.apply(function, fast, dtype, result),
                result,
                function,
                operands,
                plainly,
            )
        if function == "cast":
            return self.cast(operands[0], result, plainly)
        if dtype is not I64 and all(isinstance(value, Varying | SSAValue) for value in operands):
            return None
        if function in ("lt", "eq", "min", "max", "floor_div", "floor_mod"):
            if dtype is I64:
                linears = [self.as_linear(value, I64) for value in operands]
                if any(value.rest is not None for value in linears):
                    return None
                if function in ("lt", "eq"):
                    return self.compare(function, linears[0], linears[1], plainly)
                rule = self.extreme if function in ("min", "max") else self.divide
                return rule(function, linears[0], linears[1], plainly)
            if dtype is U64 or any(isinstance(value, Varying) for value in operands):
                return None
            wide = [self.apply("cast", [value], dtype, I64) for value in operands]
            found = self.apply(function, wide, I64, BOOL if result is BOOL else I64)
            if isinstance(found, Varying):
                return None
            return found if result is BOOL else self.apply("cast", [found], I64, result)
        if (rule := self.rules.get(function)) is None:
            return None
        if dtype is not I64 and any(isinstance(value, Varying) for value in operands):
            return None
        return rule(*(self.as_linear(value, dtype) for value in operands))

    def under(
        self,
        holds: SSAValue,
        fast: LaneValue,
        result: DType,
        function: str,
        operands: Sequence[LaneValue],
        plainly: Lazy,
    ) -> LaneValue | None:
        """The result of a function of guarded operands, given what it is on their fast forms."""
        b, lanes = self.builder, self.lanes

        def slow() -> SSAValue:
            parts = (x.slow() if isinstance(x, Guarded) else lanes.vector(x) for x in operands)
            return b.once(slow, lambda: b.compute(function, *parts, to=result))

        if result is BOOL:
            mask = lanes.mask(fast)
            if mask.dynamic is None:
                live = mask.possible[lanes.active.possible]
                every, never = (
                    (lambda: b.constant(live.all(), BOOL)),
                    (lambda: b.constant(not live.any(), BOOL)),
                )
            elif (every := mask.every) is None or (never := mask.never) is None:
                return None
            return Mask(
                lanes.active.possible,
                plainly,
                lambda: b.compute("and", holds, every()),
                lambda: b.compute("and", holds, never()),
            )
        if isinstance(fast, Guarded):
            holds, fast = b.compute("and", holds, fast.holds), fast.fast
        return Guarded(result, holds, fast, slow) if isinstance(fast, SSAValue | Linear) else None

    def as_linear(self, value: LaneValue, dtype: DType) -> Linear:
        b, zeros = self.builder, np.zeros(self.lanes.count, np.int64)
        if isinstance(value, Linear):
            return value
        if isinstance(value, SSAValue):
            return Linear(dtype, b.cast(value, I64), zeros)
        return Linear(dtype, b.constant(0), zeros, rest=self.lanes.vector(value))

    def uniform(self, value: Linear) -> SSAValue | None:
        return value.base if value.is_plain and not value.offsets.any() else None

    def constant(self, value: Linear) -> int | None:
        return None if (base := self.uniform(value)) is None else self.builder.integer(base)

    def add(self, x: Linear, y: Linear) -> Linear | None:
        b, terms = self.builder, dict(x.terms)
        for factor, steps in y.terms:
            terms[factor] = terms[factor] + steps if factor in terms else steps
        offsets = x.offsets + y.offsets
        if len(terms) > MAX_TERMS or not _are_small(offsets, *terms.values()):
            return None
        rest = b.compute("add", x.rest, y.rest) if x.rest and y.rest else x.rest or y.rest
        kept = tuple(term for term in terms.items() if term[1].any())
        return Linear(x.dtype, b.compute("add", x.base, y.base), offsets, kept, rest)

    def mul(self, x: Linear, y: Linear) -> Linear | None:
        if (factor := self.uniform(y)) is not None:
            return self.scale(x, factor)
        return None if (factor := self.uniform(x)) is None else self.scale(y, factor)

    def scale(self, x: Linear, factor: SSAValue) -> Linear | None:
        b, known = self.builder, self.builder.integer(factor)
        terms: dict[SSAValue, Offsets] = {}
        for own, steps in x.terms:
            product = b.compute("mul", own, factor)
            terms[product] = terms.get(product, 0) + steps
        offsets = x.offsets * 0
        if known is not None and abs(known) * int(abs(x.offsets).max()) <= MAX_OFFSET:
            offsets = x.offsets * known
        elif x.offsets.any():
            terms[factor] = terms.get(factor, 0) + x.offsets
        if len(terms) > MAX_TERMS:
            return None
        rest = x.rest and b.compute("mul", x.rest, b.splat(factor, self.lanes.count))
        return Linear(
            x.dtype, b.compute("mul", x.base, factor), offsets, tuple(terms.items()), rest
        )

    def shl(self, x: Linear, y: Linear) -> Linear | None:
        if (count := self.constant(y)) is None or not 0 <= count < min(x.dtype.bits, 63):
            return None
        return self.scale(x, self.builder.constant(1 << count))

    def aligned(self, x: Linear) -> tuple[SSAValue, Offsets, int] | None:
        """`x` as a base with some low zero bits, and offsets; with the number of those bits."""
        b = self.builder
        if (
            not x.is_plain
            or not self.lanes.unwrapped_range(x).within(*x.dtype.limits)
            or x.dtype is U64
        ):
            return None
        base, offsets = x.base, x.offsets
        function, operands = b.definition(base)
        if (
            function == "add"
            and (more := b.integer(operands[1])) is not None
            and abs(more) + int(abs(offsets).max()) < MAX_OFFSET
            and b.range_of(operands[0]).within(-1 << 62, 1 << 62)
        ):
            base, offsets = operands[0], offsets + more
        return base, offsets, min(b.range_of(base).zeros, 62)

    def shr(self, x: Linear, y: Linear) -> Linear | None:
        b = self.builder
        if (
            (count := self.constant(y)) is None
            or not 0 <= count < 62
            or not (found := self.aligned(x))
        ):
            return None
        base, offsets, zeros = found
        if zeros >= count or _fit(offsets, zeros):
            return Linear(x.dtype, b.compute("shr", base, b.constant(count)), offsets >> count)
        return None

    def bitwise(self, function: str, x: Linear, y: Linear) -> Linear | None:
        """Where the base and the offsets have no bit in common, each can be treated alone."""
        b = self.builder
        if self.uniform(x) is not None:
            x, y = y, x
        if (other := self.uniform(y)) is None or not (found := self.aligned(x)):
            return None
        (base, offsets, zeros), known = found, b.integer(other)
        if function == "and" and known is not None and 0 <= known < min(1 << zeros, MAX_OFFSET):
            return Linear(x.dtype, b.constant(0), offsets & known)
        zeros = min(zeros, int(offsets.max()).bit_length())
        if not _fit(offsets, zeros):
            return None
        low = (1 << zeros) - 1
        high = b.compute(function, base, b.compute("and", other, b.constant(~low)))
        own = b.compute("and", other, b.constant(low))
        if (known := b.integer(own)) is not None:
            return Linear(x.dtype, high, getattr(offsets, f"__{function}__")(known))
        count = self.lanes.count
        rest = b.compute(function, b.constant(offsets, I64, count), b.splat(own, count))
        return Linear(x.dtype, high, offsets * 0, rest=rest)

    def cast(self, x: LaneValue, result: DType, plainly: Lazy) -> LaneValue | None:
        b, lanes = self.builder, self.lanes
        if not isinstance(x, Linear) or result is BOOL:
            return None
        exact = lanes.unwrapped_range(x)
        if result.is_float:
            if x.dtype is not I64 or not x.is_plain or exact.within(*I32.limits):
                return None

            # Few CPUs convert i64 vectors, but the sum is exact in f64 for all but huge values.
            def summed() -> list[SSAValue]:
                base = b.splat(b.cast(x.base, F64), lanes.count)
                return [
                    b.cast(b.compute("add", base, b.constant(x.offsets, F64, lanes.count)), result)
                ]

            is_small = self.within(x.base, -1 << 52, 1 << 52)
            if b.integer(is_small) == 1:
                return Varying(summed()[0])
            return Varying(build_if(b, is_small, summed, lambda: [plainly()], "likely")[0])
        if x.rest is not None:
            return None
        if result.bits <= x.dtype.bits or exact.within(*x.dtype.limits):
            return replace(x, dtype=result)
        if x.dtype.bits < 32:
            return None
        low, high, sound = self.extremes(x)
        least, greatest = x.dtype.limits
        fits = b.compute(
            "and",
            b.compute("ge", low, b.constant(least)),
            b.compute("le", high, b.constant(greatest)),
        )
        return Guarded(result, b.compute("and", sound, fits), replace(x, dtype=result), plainly)

    def within(self, value: SSAValue, low: int, high: int) -> SSAValue:
        b = self.builder
        return b.compute(
            "and", b.compute("ge", value, b.constant(low)), b.compute("le", value, b.constant(high))
        )

    def extremes(self, x: Linear, live: np.ndarray | None = None) -> Extremes:
        b = self.builder
        live = self.lanes.active.possible if live is None else live
        low, high = (
            b.compute("add", x.base, b.constant(int(end)))
            for end in (x.offsets[live].min(), x.offsets[live].max())
        )
        sound = b.constant(True, BOOL)
        for factor, steps in x.terms:
            ends = [
                b.compute("mul", factor, b.constant(int(end)))
                for end in (steps[live].min(), steps[live].max())
            ]
            low, high = (
                b.compute("add", low, b.compute("min", *ends)),
                b.compute("add", high, b.compute("max", *ends)),
            )
            limit = (1 << 59) // int(abs(steps).max())
            sound = b.compute("and", sound, self.within(factor, -limit, limit))
        if not self.lanes.unwrapped_range(x).within(*I64.limits):
            sound = b.compute("and", sound, b.compute("le", low, high))
        return Extremes(low, high, sound)

    def compare(self, function: str, x: Linear, y: Linear, plainly: Lazy) -> LaneValue:
        b, lanes = self.builder, self.lanes
        live = lanes.active.possible
        if x.is_plain and y.is_plain:
            first, second = (lanes.settle(replace(v, offsets=v.offsets[live])) for v in (x, y))
            if isinstance(first, SSAValue) and isinstance(second, SSAValue):
                return b.compute(function, first, second)
            if x.base in b.constants and y.base in b.constants:
                return lanes.of_vector(plainly())

        def ordered(small: Linear, large: Linear, relation: str) -> SSAValue:
            below, above = self.extremes(small, live), self.extremes(large, live)
            return b.compute(
                "and",
                b.compute("and", below.sound, above.sound),
                b.compute(relation, below.high, above.low),
            )

        def vector() -> SSAValue:
            return self.compare_narrowly(function, x, y) or plainly()

        if function == "eq":
            return Mask(
                live,
                vector,
                lambda: b.constant(False, BOOL),
                lambda: b.compute("or", ordered(x, y, "lt"), ordered(y, x, "lt")),
            )
        first, second = lanes.range_of(x, I64), lanes.range_of(y, I64)
        if first.high < second.low or first.low >= second.high:
            return b.constant(first.high < second.low, BOOL)
        return Mask(live, vector, lambda: ordered(x, y, "lt"), lambda: ordered(y, x, "le"))

    def compare_narrowly(self, function: str, x: Linear, y: Linear) -> SSAValue | None:
        """Compare base + offsets with a scalar as offsets with their difference, which fits i32."""
        b, count = self.builder, self.lanes.count
        for moving, fixed in ((x, y), (y, x)):
            known = self.lanes.unwrapped_range(moving)
            if (
                (bound := self.uniform(fixed)) is not None
                and moving.is_plain
                and known.within(-1 << 61, 1 << 62)
            ):
                distance = b.compute(
                    "sub", b.clamp(bound, known.low - 1, known.high + 1), moving.base
                )
                near = b.clamp(
                    distance, int(moving.offsets.min()) - 1, int(moving.offsets.max()) + 1
                )
                pair = b.constant(moving.offsets, I32, count), b.splat(b.cast(near, I32), count)
                return b.compute(function, *(pair if moving is x else pair[::-1]))
        return None

    def extreme(self, function: str, x: Linear, y: Linear, plainly: Lazy) -> LaneValue | None:
        """`min` or `max` with a scalar clamps an index, which leaves most blocks as they were."""
        b = self.builder
        if self.uniform(x) is not None:
            x, y = y, x
        if (bound := self.uniform(y)) is None or (x.base in b.constants and bound in b.constants):
            return None
        low, high, sound = self.extremes(x)
        stays = b.compute("le", *((high, bound) if function == "min" else (bound, low)))
        return self.guarded(b.compute("and", sound, stays), x, plainly)

    def divide(self, function: str, x: Linear, y: Linear, plainly: Lazy) -> LaneValue | None:
        """Most blocks lie within one row, with a uniform quotient and a linear remainder."""
        b = self.builder
        if (
            (divisor := self.uniform(y)) is None
            or not x.is_plain
            or (x.base in b.constants and divisor in b.constants)
        ):
            return None
        steps = x.offsets - x.offsets.min()
        if b.range_of(divisor).high <= (span := int(steps.max())) * 2:
            return None
        low, _, sound = self.extremes(x, self.lanes.all.possible)
        remainder = b.compute("floor_mod", low, divisor)
        one_row = b.compute(
            "and",
            b.compute("lt", b.constant(span), divisor),
            b.compute("lt", remainder, b.compute("sub", divisor, b.constant(span))),
        )
        fast = (
            b.compute("floor_div", low, divisor)
            if function == "floor_div"
            else Linear(I64, remainder, steps)
        )
        return self.guarded(b.compute("and", sound, one_row), fast, plainly)

    def guarded(self, holds: SSAValue, fast: SSAValue | Linear, slow: Lazy) -> LaneValue | None:
        known = self.builder.integer(holds)
        return Guarded(I64, holds, fast, slow) if known is None else fast if known else None


def same_lanes(x: Linear, y: Linear) -> bool:
    """Whether two integers differ only in their bases."""
    return x.is_plain and y.is_plain and bool((x.offsets == y.offsets).all())


def _are_small(*arrays: Offsets) -> bool:
    return all(abs(array).max() <= MAX_OFFSET for array in arrays)


def _fit(offsets: Offsets, bits: int) -> bool:
    return offsets.min() >= 0 and int(offsets.max()) < 1 << bits
