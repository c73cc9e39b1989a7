"""Lane analysis: applies a scalar function to a block, in the cheapest form that its result has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.ir import SSAValue

from cubelet.core.dtypes import BOOL, F64, I32, I64, U64, DType
from cubelet.lowering.variable_to_simd import extremes, linear
from cubelet.lowering.variable_to_simd.lanes import Lanes
from cubelet.lowering.variable_to_simd.values import Guarded, LaneValue, Linear, Mask, Varying
from cubelet.passes.structure import build_if


def apply(
    lanes: Lanes,
    function: str,
    operands: Sequence[LaneValue],
    dtype: DType = I64,
    result: DType = I64,
    width: int | None = None,
) -> LaneValue:
    """`dtype` is that of the last operand, and `width` that of an item."""
    uniform = [value for value in operands if isinstance(value, SSAValue)]
    if len(uniform) == len(operands):
        return lanes.builder.compute(function, *uniform, to=result)
    call = _Call(lanes, function, operands, dtype, result)
    found = None if width else call.analyse()
    if isinstance(found, Linear):
        return lanes.settle(found)
    return lanes.of_vector(call.plainly(), width) if found is None else found


@dataclass(frozen=True, eq=False)
class _Call:
    """Each method gives the result in a special form, or None if it has none."""

    lanes: Lanes
    function: str
    operands: Sequence[LaneValue]
    dtype: DType
    result: DType

    def plainly(self) -> SSAValue:
        vectors = map(self.lanes.vector, self.operands)
        return self.lanes.builder.compute(self.function, *vectors, to=self.result)

    def has(self, form: type) -> bool:
        return any(type(value) is form for value in self.operands)

    def analyse(self) -> LaneValue | None:
        if self.function == "where":
            return self.where(*self.operands)
        if self.dtype is BOOL:
            return self.logic()
        # Only i64, the type of addresses, gains from a uniform part beside an unknown one.
        if self.dtype.is_float or (
            self.has(Varying) and (self.dtype is not I64 or self.has(Guarded))
        ):
            return None
        if self.has(Guarded):
            return None if self.result.is_float else self.guarded()
        if self.function == "cast":
            return self.cast(x) if isinstance(x := self.operands[0], Linear) else None
        if self.function in extremes.RULES:
            return self.by_extremes()
        if (rule := linear.RULES.get(self.function)) is None:
            return None
        return rule(
            self.lanes, *(linear.as_linear(self.lanes, x, self.dtype) for x in self.operands)
        )

    def logic(self) -> LaneValue | None:
        lanes = self.lanes
        if all(isinstance(value, Varying) for value in self.operands):
            return None
        masks = [lanes.mask(value) for value in self.operands]
        match self.function:
            case "not":
                return lanes.invert(*masks)
            case "and":
                return lanes.both(*masks)
            case "or":
                return lanes.invert(lanes.both(*map(lanes.invert, masks)))
            case _:
                return None

    def where(self, condition: LaneValue, x: LaneValue, y: LaneValue) -> LaneValue | None:
        b = self.lanes.builder
        if isinstance(condition, SSAValue):
            if (truth := b.integer(condition)) is not None:
                return x if truth else y
            if isinstance(x, Linear) and isinstance(y, Linear) and x.differs_by_base(y):
                return replace(x, base=b.compute("where", condition, x.base, y.base))
        if not (isinstance(condition, Mask) and condition.every and condition.never):
            return None
        if self.dtype is not I64 or not condition.covers(self.lanes.active):
            return None
        # This clamps or wraps an index. Most blocks keep the one that the other was computed from.
        is_derived = (
            isinstance(x, Linear)
            and isinstance(y, Linear)
            and (not y.is_plain or x.base in b.definition(y.base)[1])
        )
        if isinstance(y, Linear) and not is_derived:
            return Guarded(condition.never(), y, self.plainly)
        return Guarded(condition.every(), x, self.plainly) if isinstance(x, Linear) else None

    def by_extremes(self) -> LaneValue | None:
        lanes = self.lanes
        if self.dtype is I64:
            x, y = (linear.as_linear(lanes, value) for value in self.operands)
            return (
                None
                if x.rest or y.rest
                else extremes.RULES[self.function](lanes, x, y, self.plainly)
            )
        if self.dtype is U64:
            return None
        wide = [apply(lanes, "cast", [value], self.dtype) for value in self.operands]
        found = apply(lanes, self.function, wide, result=BOOL if self.result is BOOL else I64)
        if isinstance(found, Varying):
            return None
        return found if self.result is BOOL else apply(lanes, "cast", [found], result=self.result)

    def guarded(self) -> LaneValue | None:
        """Apply the function to the operands' fast forms, under all their guards."""
        lanes, b = self.lanes, self.lanes.builder
        holds = b.all_of(*(x.holds for x in self.operands if isinstance(x, Guarded)))
        forms = [x.fast if isinstance(x, Guarded) else x for x in self.operands]
        fast = apply(lanes, self.function, forms, self.dtype, self.result)
        if self.result is BOOL:
            return self.guarded_mask(holds, lanes.mask(fast))

        def slow() -> SSAValue:
            parts = (x.slow() if isinstance(x, Guarded) else lanes.vector(x) for x in self.operands)
            return b.once(self, lambda: b.compute(self.function, *parts, to=self.result))

        if isinstance(fast, Guarded):
            holds, fast = b.all_of(holds, fast.holds), fast.fast
        return Guarded(holds, fast, slow) if isinstance(fast, SSAValue | Linear) else None

    def guarded_mask(self, holds: SSAValue, fast: Mask) -> Mask | None:
        b, live = self.lanes.builder, self.lanes.active.possible
        if fast.dynamic is None:
            always, ever = bool(fast.possible[live].all()), fast.possible[live].any()
            fast = replace(
                fast,
                every=lambda: b.constant(always, BOOL),
                never=lambda: b.constant(not ever, BOOL),
            )
        if (every := fast.every) is None or (never := fast.never) is None:
            return None
        return Mask(
            live, self.plainly, lambda: b.all_of(holds, every()), lambda: b.all_of(holds, never())
        )

    def cast(self, x: Linear) -> LaneValue | None:
        exact = self.lanes.unwrapped_range(x)
        if self.result is BOOL or x.rest is not None:
            return None
        if self.result.is_float:
            is_wide = x.dtype is I64 and not exact.within(*I32.limits)
            return self.to_float(x) if is_wide and x.is_plain else None
        if self.result.bits <= x.dtype.bits or exact.within(*x.dtype.limits):
            return replace(x, dtype=self.result)
        return (
            extremes.widen(self.lanes, x, self.result, self.plainly) if x.dtype.bits >= 32 else None
        )

    def to_float(self, x: Linear) -> Varying:
        """Few CPUs convert i64 vectors, but base + offsets is exact in f64 unless it is huge."""
        b, count = self.lanes.builder, self.lanes.count

        def summed() -> list[SSAValue]:
            base, offsets = b.splat(b.cast(x.base, F64), count), b.constant(x.offsets, F64, count)
            return [b.cast(b.compute("add", base, offsets), self.result)]

        if b.integer(is_small := b.spans(x.base, x.base, -1 << 52, 1 << 52)) == 1:
            return Varying(*summed())
        return Varying(*build_if(b, is_small, summed, lambda: [self.plainly()], "likely"))
