"""Items. A varying item is one vector, with each lane's scalars side by side."""

from collections.abc import Callable

import numpy as np
from xdsl.ir import Operation, SSAValue

from cubelet.core.dtypes import I32, I64
from cubelet.dialects import simd, variable
from cubelet.dialects.types import ir_type, item_of
from cubelet.lowering.variable_to_simd.arithmetic import apply
from cubelet.lowering.variable_to_simd.lanes import Lanes
from cubelet.lowering.variable_to_simd.values import LaneValue, Varying


def _make(op: variable.MakeItemOp, lanes: Lanes, *scalars: LaneValue) -> LaneValue:
    b, width = lanes.builder, item_of(op.result).width or 1
    uniform = [scalar for scalar in scalars if isinstance(scalar, SSAValue)]
    if len(uniform) == len(scalars):
        return b.concat(uniform) if len(uniform) > 1 else b.splat(uniform[0], width)
    columns = b.concat([lanes.vector(scalar) for scalar in scalars])
    sources = np.arange(width) % len(scalars) * lanes.count
    return Varying(b.shuffle(columns, (lanes.numbers[:, None] + sources).ravel()))


def _place(lanes: Lanes, index: LaneValue, width: int) -> LaneValue:
    return apply(lanes, "floor_mod", (index, lanes.builder.constant(width)))


def _get(op: variable.ItemGetOp, lanes: Lanes, item: LaneValue, index: LaneValue) -> LaneValue:
    b, (dtype, width) = lanes.builder, item_of(op.item)
    place = _place(lanes, index, width or 1)
    if isinstance(item, SSAValue) and isinstance(place, SSAValue):
        return b.extract(item, place)
    firsts = b.constant(lanes.numbers * (width or 1), I64, lanes.count)
    wanted, vector = b.compute("add", lanes.vector(place), firsts), lanes.vector(item)
    if wanted in b.constants:
        return Varying(b.shuffle(vector, b.constants[wanted]))
    return Varying(
        b.value(simd.PermuteOp, (vector, b.cast(wanted, I32)), ir_type(dtype, lanes.count))
    )


def _set(
    op: variable.ItemSetOp,
    lanes: Lanes,
    item: LaneValue,
    index: LaneValue,
    scalar: LaneValue,
) -> LaneValue:
    b, width = lanes.builder, item_of(op.item).width or 1
    place = _place(lanes, index, width)
    if isinstance(item, SSAValue) and isinstance(place, SSAValue) and isinstance(scalar, SSAValue):
        chosen = b.compute("eq", b.splat(place, width), b.constant(np.arange(width), I64, width))
        return b.compute("where", chosen, b.splat(scalar, width), item)
    vector, total = lanes.vector(item), lanes.count * width
    places = b.constant(np.tile(np.arange(width), lanes.count), I64, total)
    chosen = b.compute("eq", lanes.widen(lanes.vector(place), vector), places)
    return Varying(b.compute("where", chosen, lanes.widen(lanes.vector(scalar), vector), vector))


RULES: dict[type[Operation], Callable[..., LaneValue]] = {
    variable.MakeItemOp: _make,
    variable.ItemGetOp: _get,
    variable.ItemSetOp: _set,
}
