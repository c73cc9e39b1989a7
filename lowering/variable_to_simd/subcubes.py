"""Subcube ops. A piece that has any runs one subcube to a block, so they only move lanes about."""

from collections.abc import Callable

import numpy as np
from xdsl.ir import SSAValue

from cubelet.core.dtypes import BOOL, I32, I64, U64, DType
from cubelet.dialects import simd, variable
from cubelet.dialects.types import ir_type, item_of
from cubelet.lowering.variable_to_simd.arithmetic import apply
from cubelet.lowering.variable_to_simd.lanes import Lanes
from cubelet.lowering.variable_to_simd.values import LaneValue, Offsets, Varying


def _scalars(lanes: Offsets, width: int | None) -> Offsets:
    """The places of all scalars of the items in `lanes`."""
    return lanes if width is None else (lanes[:, None] * width + np.arange(width)).ravel()


def reduce_lanes(
    lanes: Lanes, function: str, value: LaneValue, dtype: DType, width: int | None = None
) -> SSAValue:
    b = lanes.builder
    vector = lanes.select(lanes.active, value, b.constant(dtype.neutral(function), dtype, width))
    if dtype is BOOL and width is None and function != "xor":
        return b.test("all" if function == "and" else "any", vector)
    count = lanes.count
    while count := count // 2:
        halves = (
            b.shuffle(vector, _scalars(np.arange(count) + start, width)) for start in (0, count)
        )
        vector = b.compute(function, *halves)
    return vector if width else b.extract(vector, 0)


def _reduce(op: variable.SubcubeReduceOp, lanes: Lanes, value: LaneValue) -> LaneValue:
    return reduce_lanes(lanes, op.function.data, value, *item_of(op.result))


def _scan(op: variable.SubcubeScanOp, lanes: Lanes, value: LaneValue) -> LaneValue:
    function, (dtype, width) = op.function.data, item_of(op.result)
    b, numbers = lanes.builder, lanes.numbers
    identity = b.constant(dtype.neutral(function), dtype, width)
    vector = lanes.select(lanes.active, value, identity)

    def shifted(distance: int) -> SSAValue:
        both = b.concat((vector, lanes.vector(identity)))
        return b.shuffle(
            both, _scalars(np.where(numbers < distance, lanes.count, numbers - distance), width)
        )

    for power in range(lanes.count.bit_length() - 1):
        vector = b.compute(function, shifted(1 << power), vector)
    return Varying(shifted(1) if op.mode.data == "exclusive" else vector)


def _ballot(op: variable.SubcubeBallotOp, lanes: Lanes, vote: LaneValue) -> LaneValue:
    return lanes.builder.bits(lanes.vector(lanes.both(lanes.active, lanes.mask(vote))))


def _elect(op: variable.SubcubeElectOp, lanes: Lanes) -> LaneValue:
    b = lanes.builder
    first = b.cast(b.compute("trailing_zeros", b.bits(lanes.vector(lanes.active))), I64)
    return apply(lanes, "eq", (lanes.linear(b.constant(0), lanes.numbers), first), result=BOOL)


def _shuffle(
    op: variable.SubcubeShuffleOp, lanes: Lanes, value: LaneValue, amount: LaneValue
) -> LaneValue:
    if isinstance(value, SSAValue):
        return value
    b, (dtype, width) = lanes.builder, item_of(op.result)
    count, own = lanes.count, lanes.linear(b.constant(0), lanes.numbers)
    function = {"xor": "xor", "up": "sub", "down": "add"}.get(op.mode.data)
    source = apply(lanes, function, (own, amount)) if function else amount
    vector, active = lanes.vector(value), lanes.vector(lanes.active)
    wanted = lanes.vector(source)
    if (fixed := b.constants.get(wanted)) is not None:
        chosen = np.where((fixed >= 0) & (fixed < count), fixed, lanes.numbers)
        exists, moved = b.shuffle(active, chosen), b.shuffle(vector, _scalars(chosen, width))
    elif isinstance(source, SSAValue) and width is None:
        lane = b.compute("and", source, b.constant(count - 1))
        exists = b.splat(
            b.compute("and", b.compute("eq", lane, source), b.extract(active, lane)), count
        )
        moved = b.splat(b.extract(vector, lane), count)
    else:
        within = b.compute("and", wanted, b.constant(count - 1, I64, count))
        exists, chosen = b.compute("eq", within, wanted), b.cast(within, I32)
        if not lanes.active.is_full:
            bits = b.compute("shr", b.splat(b.bits(active), count), b.cast(chosen, U64))
            exists = b.compute("and", exists, b.cast(b.compute("and", bits, b.like(1, bits)), BOOL))
        if width:
            first = b.compute("mul", wide := lanes.widen(chosen, vector), b.like(width, wide))
            chosen = b.compute(
                "add", first, b.constant(np.tile(np.arange(width), count), I32, count * width)
            )
        moved = b.value(simd.PermuteOp, (vector, chosen), ir_type(dtype, count * (width or 1)))
    return Varying(b.compute("where", lanes.widen(exists, vector), moved, vector))


RULES: dict[type[variable.SubcubeOp], Callable[..., LaneValue]] = {
    variable.SubcubeReduceOp: _reduce,
    variable.SubcubeScanOp: _scan,
    variable.SubcubeBallotOp: _ballot,
    variable.SubcubeElectOp: _elect,
    variable.SubcubeShuffleOp: _shuffle,
}
