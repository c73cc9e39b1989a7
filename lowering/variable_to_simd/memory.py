"""Reads and writes of a block: vector accesses and shuffles, and gathers only for the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue

from cubelet.core.dtypes import BOOL, I32, I64
from cubelet.core.target import Target
from cubelet.dialects import simd
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.types import ir_type, item_of
from cubelet.lowering.variable_to_simd.addresses import Addresses, Segment
from cubelet.lowering.variable_to_simd.extremes import extremes
from cubelet.lowering.variable_to_simd.lanes import Lanes
from cubelet.lowering.variable_to_simd.linear import as_linear
from cubelet.lowering.variable_to_simd.values import Guarded, LaneValue, Linear, Varying
from cubelet.passes.remarks import remark
from cubelet.passes.structure import build_if

_NEARBY: dict[str, Attribute] = {"nearby": UnitAttr()}


class Access:
    """One read, or with `stored` one write, of items of `width` scalars by the active lanes."""

    def __init__(
        self,
        op: Operation,
        lanes: Lanes,
        target: Target,
        array: SSAValue,
        width: int | None,
        stored: LaneValue | None = None,
    ) -> None:
        self.op, self.array, self.width, self.stored = op, array, width, stored
        self.lanes, self.builder = lanes, lanes.builder
        self.dtype = spec_of(array).dtype
        self.register = max(target.vector_bytes // self.dtype.size, 2)
        self.has_masked_moves = target.has_masked_moves(self.dtype.size)
        self.count = self.lanes.count * (width or 1)
        self.owners = self.lanes.numbers.repeat(width or 1)
        """The lane that each scalar belongs to."""

    def build(self, offset: LaneValue) -> LaneValue | None:
        """The value read, or None for a write."""
        if isinstance(offset, SSAValue):
            return self.at_one_place(offset)
        results = self.at(offset, is_usual=True)
        return Varying(results[0]) if results else None

    def at_one_place(self, offset: SSAValue) -> SSAValue | None:
        b, lanes, value = self.builder, self.lanes, self.stored
        if value is None:
            return b.value(simd.LoadOp, (self.array, offset), ir_type(self.dtype, self.width))
        if not isinstance(value, SSAValue):
            # The highest active lane has the last word.
            zeros = b.cast(b.compute("leading_zeros", b.bits(lanes.vector(lanes.active))), I64)
            first = b.compute(
                "mul", b.compute("sub", b.constant(63), zeros), b.constant(self.width or 1)
            )
            vector = lanes.vector(value)
            parts = [
                b.extract(vector, b.compute("add", first, b.constant(i)))
                for i in range(self.width or 1)
            ]
            value = b.concat(parts) if self.width else parts[0]
        b.emit(simd.StoreOp, (self.array, offset, value))
        return None

    def at(self, offset: LaneValue, is_usual: bool) -> Sequence[SSAValue]:
        b, lanes, active = self.builder, self.lanes, self.lanes.active
        if isinstance(offset, Guarded):
            guarded = offset
            return build_if(
                b,
                guarded.holds,
                lambda: self.at(guarded.fast, is_usual),
                lambda: self.at(Varying(guarded.slow()), is_usual=False),
                "likely",
            )
        if isinstance(offset, SSAValue):
            loaded = self.at_one_place(offset)
            return [] if loaded is None else [lanes.vector(loaded)]
        addresses = self.addresses(as_linear(self.lanes, offset))
        order, plan = self.plan(addresses)
        if plan is None:
            if (permuted := self.load_permuted(addresses)) is not None:
                return [permuted]
            if is_usual:
                cause = (
                    "are not linear in the unit's position"
                    if addresses.linear.rest
                    else "lie far apart"
                )
                kind = "gather" if self.stored is None else "scatter"
                remark(self.op, f"{kind}, since the addresses {cause}")
            return self.scattered(addresses)
        planned = addresses if order is None else addresses.pick(order)
        nearby = self.is_nearby(addresses)

        def by_plan(is_masked: bool) -> Sequence[SSAValue]:
            return self.follow(plan, planned, order is not None, is_masked, nearby)

        if active.dynamic is None or (nearby and self.stored is None):
            return by_plan(False)
        can_mask = all(
            segment.kind in ("idle", "run")
            or (segment.kind == "spread" and self.stored is not None)
            for segment in plan
        )
        # A load may as well fetch its idle lanes, if they too lie inside the array.
        is_dear = self.stored is None and not (can_mask and self.has_masked_moves)
        is_plain = self.lies_inside(addresses) if is_dear else None
        if is_plain is None and can_mask and (active.every is None or nearby):
            return by_plan(True)
        hint = "likely" if is_plain or active.every else None
        return build_if(
            b,
            is_plain or self.are_all_active(),
            lambda: by_plan(False),
            lambda: by_plan(True) if can_mask else self.scattered(addresses),
            hint,
        )

    def are_all_active(self) -> SSAValue:
        b, active = self.builder, self.lanes.active
        if active.every is not None:
            return active.every()
        assert active.dynamic is not None
        idle = b.constant(~active.possible, BOOL, self.lanes.count)
        return b.test("all", b.compute("or", active.dynamic(), idle))

    def lies_inside(self, addresses: Addresses) -> SSAValue | None:
        """Whether the array holds all the addresses, if it has no gaps."""
        b, spec = self.builder, spec_of(self.array)
        if spec.layout != "dense" or not spec.is_global:
            return None

        def count_scalars() -> SSAValue:
            extents = (b.shape(self.array, axis) for axis in range(spec.rank))
            return reduce(partial(b.compute, "mul"), extents, b.constant(spec.item_width or 1))

        size = b.once((self.array, "size"), count_scalars)
        low, high, sound = extremes(self.lanes, addresses.linear, addresses.live)
        return b.all_of(sound, b.compute("ge", low, b.constant(0)), b.compute("lt", high, size))

    def addresses(self, linear: Linear) -> Addresses:
        addresses = Addresses(linear, self.lanes.active.possible)
        if self.width is None:
            return addresses
        addresses = addresses.pick(self.owners)
        offsets = addresses.linear.offsets + np.tile(np.arange(self.width), self.lanes.count)
        rest = linear.rest and self.builder.shuffle(linear.rest, self.owners)
        return replace(addresses, linear=replace(addresses.linear, offsets=offsets, rest=rest))

    def plan(self, addresses: Addresses) -> tuple[np.ndarray | None, list[Segment] | None]:
        """The segments, and the order of the lanes in them if that is the transposed one."""
        plan = addresses.plan(self.register, self.stored is not None)
        if (
            (side := self.lanes.square)
            and self.width is None
            and (plan is None or len(plan) > side)
        ):
            order = self.lanes.numbers.reshape(side, side).T.ravel()
            turned = addresses.pick(order).plan(self.register, self.stored is not None)
            if turned is not None and len(turned) <= side:
                return order, turned
        return None, plan

    def is_nearby(self, addresses: Addresses) -> bool:
        """One lane is active and in bounds, so lanes that are near it lie within the margin."""
        linear = addresses.linear
        reach = (int(np.ptp(linear.offsets[addresses.live])) + self.count) * self.dtype.size
        return spec_of(self.array).space == "shared" and linear.is_plain and reach <= simd.MARGIN

    def mask(self) -> SSAValue:
        return self.builder.shuffle(self.lanes.vector(self.lanes.active), self.owners)

    def follow(
        self,
        plan: list[Segment],
        addresses: Addresses,
        is_turned: bool,
        is_masked: bool,
        nearby: bool,
    ) -> Sequence[SSAValue]:
        b, side = self.builder, self.lanes.square or 1

        def turn(vector: SSAValue) -> SSAValue:
            return b.transpose(vector, side) if is_turned else vector

        mask = turn(self.mask()) if is_masked else b.constant(addresses.live, BOOL, self.count)
        properties = _NEARBY if nearby else None
        if self.stored is not None:
            vector = turn(self.lanes.vector(self.stored))
            for segment in plan:
                self.store(segment, self.locator(segment, addresses), vector, mask, properties)
            return []
        loads: dict[object, SSAValue] = {}

        def load(offset: SSAValue, width: int | None, mask: SSAValue | None = None) -> SSAValue:
            is_plain = mask is None or nearby or b.integer(mask) == 1
            operands = (
                (self.array, offset) if is_plain or mask is None else (self.array, offset, mask)
            )
            if (key := (width, *operands)) not in loads:
                loads[key] = b.value(simd.LoadOp, operands, ir_type(self.dtype, width), properties)
            return loads[key]

        return [
            turn(
                b.concat(
                    [
                        self.load(segment, self.locator(segment, addresses), mask, load)
                        for segment in plan
                    ]
                )
            )
        ]

    def locator(self, segment: Segment, addresses: Addresses) -> Callable[[int], SSAValue]:
        """A function from a distance within the segment to an offset in the array."""
        b, base = self.builder, addresses.linear.base
        for factor, steps in addresses.linear.terms if segment.kind != "idle" else ():
            base = b.compute(
                "add", base, b.compute("mul", factor, b.constant(int(steps[segment.leader])))
            )
        return lambda distance: b.compute("add", base, b.constant(segment.start + distance))

    def load(
        self,
        segment: Segment,
        locate: Callable[[int], SSAValue],
        mask: SSAValue,
        load: Callable[..., SSAValue],
    ) -> SSAValue:
        b, places = self.builder, segment.places
        if segment.kind == "idle":
            return b.constant(0, self.dtype, len(places))
        if segment.kind == "same":
            return b.splat(load(locate(0), None), len(places))
        if segment.kind == "run":
            return load(
                locate(0), len(places), b.shuffle(mask, np.arange(self.count)[segment.lanes])
            )
        # Whole registers cover the span. The last overlaps its neighbour, to stay inside.
        span = int(places.max()) + 1
        chunk = min(self.register, 1 << span.bit_length() - 1)
        starts = [*range(0, span - chunk, chunk), span - chunk]
        loaded = b.concat([load(locate(start), chunk) for start in starts])
        last = (len(starts) - 1) * chunk
        return b.shuffle(loaded, np.where(places >= last, places + last - starts[-1], places))

    def store(
        self,
        segment: Segment,
        locate: Callable[[int], SSAValue],
        vector: SSAValue,
        mask: SSAValue,
        properties: dict[str, Attribute] | None,
    ) -> None:
        b, lanes = self.builder, np.arange(self.count)[segment.lanes]
        if segment.kind == "idle":
            return
        live = segment.places >= 0
        if segment.kind == "same":
            b.emit(simd.StoreOp, (self.array, locate(0), b.extract(vector, int(lanes[live][-1]))))
            return
        if segment.kind == "spread":
            lanes = lanes[live][np.argsort(segment.places[live])]
        operands, own = (self.array, locate(0), b.shuffle(vector, lanes)), b.shuffle(mask, lanes)
        if b.integer(own) == 1:
            hint = self.op.properties.get("streaming") if len(lanes) == self.count else None
            b.emit(simd.StoreOp, operands, (), {"streaming": hint} if hint else None)
        else:
            b.emit(simd.StoreOp, (*operands, own), (), properties)

    def load_permuted(self, addresses: Addresses) -> SSAValue | None:
        """Read shared memory whole and permute it, if all lanes fall within a few registers."""
        b, linear = self.builder, addresses.linear
        if (
            self.stored is not None
            or linear.rest is None
            or linear.terms
            or spec_of(self.array).space != "shared"
        ):
            return None
        known = self.lanes.unwrapped_range(replace(linear, base=b.constant(0)))
        if (span := known.high - known.low + 1) > 2 * self.register:
            return None
        start = b.compute("add", linear.base, b.constant(known.low))
        width = 1 << (span - 1).bit_length()
        table = b.value(simd.LoadOp, (self.array, start), ir_type(self.dtype, width), _NEARBY)
        lanes = b.cast(self.lanes.vector(replace(linear, base=b.constant(-known.low))), I32)
        return b.value(simd.PermuteOp, (table, lanes), ir_type(self.dtype, self.count))

    def scattered(self, addresses: Addresses) -> Sequence[SSAValue]:
        b, active, linear = self.builder, self.lanes.active, addresses.linear
        is_masked = not active.is_full
        if is_masked and active.dynamic is None and self.stored is None:
            # An idle lane may as well read what a live one does.
            lanes = np.where(addresses.live, np.arange(self.count), np.argmax(addresses.live))
            linear = replace(
                addresses.pick(lanes).linear, rest=linear.rest and b.shuffle(linear.rest, lanes)
            )
            is_masked = False
        indices = self.lanes.vector(replace(linear, base=b.constant(0)))
        place = (self.array, linear.base, b.narrowed(indices) or indices)
        mask = (self.mask(),) if is_masked else ()
        if self.stored is None:
            return [
                b.value(simd.GatherOp, (*place, *mask), ir_type(self.dtype, item_of(indices).width))
            ]
        b.emit(simd.ScatterOp, (*place, self.lanes.vector(self.stored), *mask))
        return []
