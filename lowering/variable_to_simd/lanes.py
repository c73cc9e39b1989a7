"""A block of lanes: turns its values into vectors, and works with its masks."""

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.ir import SSAValue

from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import BOOL, I32, I64, U64, DType
from cubelet.dialects import simd
from cubelet.dialects.constants import encode
from cubelet.dialects.storage_types import array_type
from cubelet.dialects.types import INDEX_TYPE, ir_type, item_of
from cubelet.lowering.variable_to_simd.values import (
    Guarded,
    LaneValue,
    Lazy,
    Linear,
    Mask,
    Offsets,
    Varying,
)
from cubelet.lowering.variable_to_simd.vectors import VectorBuilder
from cubelet.passes import ranges
from cubelet.passes.ranges import Range
from cubelet.passes.structure import build_if, build_while

MAX_OFFSET = 1 << 30
"""Offsets and steps stay below this, so that sums of them are far from wrapping."""


class Lanes:
    def __init__(self, builder: VectorBuilder, count: int, square: int | None = None) -> None:
        self.builder = builder
        self.count = count
        self.square = square
        """The side of the block, if it is as long in y as in x."""
        self.numbers: Offsets = np.arange(count)
        self.all = Mask(np.ones(count, bool))
        self.active = self.all
        """The lanes that run the code being built. At least one does, if that code has effects."""
        self.unit: LaneValue = builder.constant(0)
        """Each lane's number in its cube."""

    def linear(self, base: SSAValue, offsets: Offsets, dtype: DType = I64) -> LaneValue:
        return self.settle(Linear(dtype, base, offsets))

    def settle(self, value: Linear) -> LaneValue:
        """`value` in its simplest form."""
        b, first = self.builder, int(value.offsets[0])
        if value.is_plain and (value.offsets == first).all():
            return b.cast(b.compute("add", value.base, b.constant(first)), value.dtype)
        return value

    def of_vector(self, vector: SSAValue, width: int | None = None) -> LaneValue:
        """Describe a vector, seeing through constants."""
        b, dtype = self.builder, item_of(vector).dtype
        if width is None and (values := b.constants.get(vector)) is not None:
            if values.tobytes() == values[:1].tobytes() * self.count:
                return b.constant(values[0], dtype)
            if dtype is BOOL:
                return Mask(values)
            if dtype.is_integer and b.range_of(vector).within(-MAX_OFFSET, MAX_OFFSET):
                return Linear(dtype, b.constant(0), values.astype(np.int64))
        return Varying(vector)

    def simplest(self, value: LaneValue, model: SSAValue) -> LaneValue:
        """`value`, which in a block of one lane is uniform. `model` has its type in the kernel."""
        if self.count > 1 or isinstance(value, SSAValue):
            return value
        vector = self.vector(value)
        return vector if item_of(model).width else self.builder.extract(vector, 0)

    def vector(self, value: LaneValue) -> SSAValue:
        b = self.builder
        if isinstance(value, Varying):
            return value.vector
        if isinstance(value, SSAValue):
            if (width := item_of(value).width) is None:
                return b.splat(value, self.count)
            return b.shuffle(value, np.tile(np.arange(width), self.count))
        return b.once(value, lambda: self._build_vector(value))

    def _build_vector(self, value: Linear | Guarded | Mask) -> SSAValue:
        b = self.builder
        if isinstance(value, Guarded):
            fast, slow = value.fast, value.slow
            return build_if(
                b, value.holds, lambda: [self.vector(fast)], lambda: [slow()], "likely"
            )[0]
        if isinstance(value, Mask):
            possible = b.constant(value.possible, BOOL, self.count)
            return b.compute("and", value.dynamic(), possible) if value.dynamic else possible
        dtype, count = value.dtype, len(value.offsets)

        def spread(scalar: SSAValue) -> SSAValue:
            return b.splat(b.cast(scalar, dtype), count)

        def constant(offsets: Offsets) -> SSAValue:
            return b.constant(offsets.astype(dtype.numpy), dtype, count)

        total = constant(value.offsets)
        for factor, steps in value.terms:
            total = b.compute("add", b.compute("mul", spread(factor), constant(steps)), total)
        if value.rest is not None:
            total = b.compute("add", b.cast(value.rest, dtype), total)
        return b.compute("add", spread(value.base), total)

    def range_of(self, value: LaneValue, dtype: DType) -> Range:
        """What holds in every lane."""
        if isinstance(value, Linear):
            exact = self.unwrapped_range(value)
            return exact if exact.within(*dtype.limits) else ranges.anything(dtype)
        if isinstance(value, SSAValue | Varying):
            return self.builder.range_of(value if isinstance(value, SSAValue) else value.vector)
        return ranges.anything(dtype)

    def unwrapped_range(self, value: Linear) -> Range:
        b = self.builder
        parts = [b.range_of(value.base), Range(int(value.offsets.min()), int(value.offsets.max()))]
        for factor, steps in value.terms:
            parts.append(
                ranges.product(b.range_of(factor), Range(int(steps.min()), int(steps.max())))
            )
        if value.rest is not None:
            parts.append(b.range_of(value.rest))
        return Range(sum(part.low for part in parts), sum(part.high for part in parts))

    def mask(self, value: LaneValue) -> Mask:
        b, everywhere = self.builder, self.all.possible
        if isinstance(value, Mask):
            return value
        if not isinstance(value, SSAValue):
            return Mask(everywhere, lambda: self.vector(value))
        if (truth := b.integer(value)) is not None:
            return Mask(everywhere if truth else ~everywhere)
        return Mask(
            everywhere, lambda: self.vector(value), lambda: value, lambda: b.compute("not", value)
        )

    def both(self, x: Mask, y: Mask) -> Mask:
        possible = x.possible & y.possible
        if not possible.any():
            return Mask(possible)
        if x.dynamic is None or y.dynamic is None:
            only = y if x.dynamic is None else x
            return Mask(possible, only.dynamic, only.every, only.never)
        every = self._join("and", x.every, y.every) if x.every and y.every else None
        never = self._join("or", x.never, y.never) if x.never and y.never else x.never or y.never
        return Mask(possible, self._join("and", x.dynamic, y.dynamic), every, never)

    def _join(self, function: str, x: Lazy, y: Lazy) -> Lazy:
        def joined() -> SSAValue:
            return self.builder.once(joined, lambda: self.builder.compute(function, x(), y()))

        return joined

    def invert(self, x: Mask) -> Mask:
        """The opposite of `x` in the active lanes."""
        b, everywhere = self.builder, self.all.possible
        if (dynamic := x.dynamic) is None:
            return Mask(~x.possible)
        if x.covers(self.active):
            return Mask(self.active.possible, lambda: b.compute("not", dynamic()), x.never, x.every)
        return Mask(everywhere, lambda: b.compute("not", self.vector(x)))

    def any(self, mask: Mask) -> SSAValue:
        b = self.builder
        if mask.dynamic is None:
            return b.constant(mask.possible.any(), BOOL)
        if mask.every is None:
            return b.test("any", self.vector(mask))
        every = mask.every()
        is_clear = b.compute("or", every, mask.never()) if mask.never else every
        if b.integer(is_clear) == 1:
            return every
        return build_if(
            b, is_clear, lambda: [every], lambda: [b.test("any", self.vector(mask))], "likely"
        )[0]

    def select(self, mask: Mask, x: LaneValue, y: LaneValue) -> SSAValue:
        chosen, other = self.vector(x), self.vector(y)
        return self.builder.compute("where", self.widen(self.vector(mask), chosen), chosen, other)

    def widen(self, vector: SSAValue, model: SSAValue) -> SSAValue:
        """Repeat each lane of `vector` for every scalar of an item of `model`."""
        return self.builder.shuffle(
            vector, self.numbers.repeat((item_of(model).width or 1) // self.count)
        )

    def stack(self, dtype: DType, length: int) -> SSAValue:
        return self.builder.value(
            simd.StackOp, (), array_type(ArraySpec(dtype, (length,), "local"))
        )

    def reader(self, value: LaneValue) -> Callable[[SSAValue], SSAValue]:
        """A function that gives the scalar of a lane which is known only at run time."""
        b = self.builder
        if isinstance(value, SSAValue):
            return lambda lane: value
        if isinstance(value, Linear) and value.rest is None:
            linear = value
            return lambda lane: self._read_linear(linear, lane)
        vector = self.vector(value)
        dtype = item_of(vector).dtype
        # The narrowest form is the cheapest to store.
        while (
            (made := b.definition(vector))[0] == "cast"
            and dtype.is_integer
            and (
                (source := item_of(made[1][0]).dtype).is_integer
                and source.size < item_of(vector).dtype.size
                and b.range_of(made[1][0]).within(*item_of(vector).dtype.limits)
            )
        ):
            vector = made[1][0]
        stored = item_of(vector).dtype
        b.emit(simd.StoreOp, (array := self.stack(stored, self.count), b.constant(0), vector))
        return lambda lane: b.cast(b.value(simd.LoadOp, (array, lane), ir_type(stored)), dtype)

    def _read_linear(self, value: Linear, lane: SSAValue) -> SSAValue:
        b, total = self.builder, value.base
        for factor, steps in ((b.constant(1), value.offsets), *value.terms):
            first, stride = int(steps[0]), int(steps[1] - steps[0])
            if (steps == first + stride * self.numbers).all():
                step = b.compute(
                    "add", b.compute("mul", lane, b.constant(stride)), b.constant(first)
                )
            else:
                step = b.cast(
                    b.value(simd.LookupOp, (lane,), ir_type(I32), {"table": encode(steps, I32)}),
                    I64,
                )
            total = b.compute("add", total, b.compute("mul", step, factor))
        return b.cast(total, value.dtype)

    def each(self, mask: Mask, body: Callable[[SSAValue], object]) -> None:
        """Build `body` for each true lane of `mask`, from the lowest up."""
        b, chosen = self.builder, np.flatnonzero(mask.possible)
        if mask.dynamic is None and len(chosen) == 1:
            body(b.constant(int(chosen[0])))
            return
        if mask.dynamic is None and chosen[-1] - chosen[0] == len(chosen) - 1:
            start, stop = b.constant(int(chosen[0])), b.constant(int(chosen[-1]) + 1)

            def step(state: Sequence[SSAValue]) -> Sequence[SSAValue]:
                body(state[0])
                return [b.compute("add", state[0], b.constant(1))]

        else:
            start, stop = b.bits(self.vector(mask)), b.constant(0, U64)

            def step(state: Sequence[SSAValue]) -> Sequence[SSAValue]:
                body(b.cast(b.compute("trailing_zeros", state[0]), I64))
                return [b.compute("and", state[0], b.compute("sub", state[0], b.constant(1, U64)))]

        relation = "lt" if start.type is INDEX_TYPE else "ne"
        build_while(b, [start], lambda state: (b.compute(relation, state[0], stop), state), step)
