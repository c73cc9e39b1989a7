"""What the lanes of a block must do one at a time: atomics, printing, and reporting a fault."""

from collections.abc import Callable, Sequence

from xdsl.ir import Attribute, Operation, SSAValue

from cubelet.core.dtypes import I32, I64, U32, U64
from cubelet.dialects import kernel, simd, variable
from cubelet.dialects.attributes import keyword, string
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.types import ir_type
from cubelet.lowering.variable_to_simd.extremes import extremes
from cubelet.lowering.variable_to_simd.lanes import Lanes
from cubelet.lowering.variable_to_simd.linear import as_linear
from cubelet.lowering.variable_to_simd.subcubes import reduce_lanes
from cubelet.lowering.variable_to_simd.values import Guarded, LaneValue, Linear, Mask, Varying
from cubelet.passes.structure import build_if


def _for_each(
    lanes: Lanes, mask: Mask, values: Sequence[LaneValue], body: Callable[..., object]
) -> None:
    """Call `body` with a lane's number and its scalars of `values`."""
    readers = [lanes.reader(value) for value in values]
    lanes.each(mask, lambda lane: body(lane, *(read(lane) for read in readers)))


def atomic(
    op: variable.AtomicOp,
    lanes: Lanes,
    array: SSAValue,
    offset: LaneValue,
    *values: LaneValue,
) -> LaneValue:
    b, dtype, kind = lanes.builder, spec_of(array).dtype, op.kind

    def update(*operands: SSAValue) -> SSAValue:
        return b.value(simd.AtomicOp, (array, *operands), ir_type(dtype), {"kind": kind})

    if lanes.count == 1:
        return update(*(lanes.reader(value)(b.constant(0)) for value in (offset, *values)))
    is_used = op.result.first_use is not None
    if isinstance(offset, SSAValue) and not is_used and kind.data in variable.COMBINED_BY:
        # Units take their turns in any order, so those of a block may combine their values first.
        return update(
            offset, reduce_lanes(lanes, variable.COMBINED_BY[kind.data], values[0], dtype)
        )
    if isinstance(offset, SSAValue) and kind.data == "load":
        return update(offset)
    if not is_used:
        _for_each(lanes, lanes.active, (offset, *values), lambda _, *operands: update(*operands))
        return b.constant(0, dtype)
    olds = lanes.stack(dtype, lanes.count)
    _for_each(
        lanes,
        lanes.active,
        (offset, *values),
        lambda lane, *operands: b.emit(simd.StoreOp, (olds, lane, update(*operands))),
    )
    return Varying(b.value(simd.LoadOp, (olds, b.constant(0)), ir_type(dtype, lanes.count)))


def _print(op: kernel.PrintOp, lanes: Lanes, *values: LaneValue) -> None:
    b = lanes.builder
    _for_each(
        lanes,
        lanes.active,
        values,
        lambda _, *scalars: b.emit(simd.PrintOp, scalars, (), op.properties),
    )


def _first(lanes: Lanes, mask: Mask) -> SSAValue:
    b = lanes.builder
    return b.cast(b.compute("trailing_zeros", b.bits(lanes.vector(mask))), I64)


def _once(op: variable.TileProductOp, lanes: Lanes, *values: LaneValue) -> None:
    uniform = [
        value if isinstance(value, SSAValue) else lanes.reader(value)(_first(lanes, lanes.active))
        for value in values
    ]
    lanes.builder.emit(type(op), uniform, (), op.properties)


def _fail_in_first(
    lanes: Lanes, mask: Mask, values: Sequence[LaneValue], properties: dict[str, Attribute]
) -> None:
    b, first = lanes.builder, _first(lanes, mask)
    b.emit(
        simd.FailOp, [lanes.reader(value)(first) for value in (lanes.unit, *values)], (), properties
    )


def _require(
    lanes: Lanes, holds: LaneValue, values: Sequence[LaneValue], properties: dict[str, Attribute]
) -> None:
    b = lanes.builder
    if isinstance(holds, SSAValue):
        culprits, fails = lanes.active, b.compute("not", holds)
    else:
        culprits = lanes.both(lanes.active, lanes.invert(lanes.mask(holds)))
        fails = lanes.any(culprits)
    if b.integer(fails) != 0:
        build_if(
            b, fails, lambda: _fail_in_first(lanes, culprits, values, properties), hint="unlikely"
        )


def _assert(op: kernel.AssertOp, lanes: Lanes, holds: LaneValue, *values: LaneValue) -> None:
    _require(lanes, holds, values, op.properties)


def _check_index(
    op: kernel.CheckIndexOp, lanes: Lanes, index: LaneValue, extent: LaneValue
) -> None:
    b = lanes.builder
    properties: dict[str, Attribute] = {"fault": keyword("index"), "template": string(op.template)}

    def is_inside(index: SSAValue, extent: SSAValue) -> SSAValue:
        # As an unsigned number, a negative index is beyond any extent.
        return b.compute(
            "lt", b.cast(index, U64), b.cast(b.compute("max", extent, b.like(0, extent)), U64)
        )

    if isinstance(index, SSAValue) and isinstance(extent, SSAValue):
        _require(lanes, is_inside(index, extent), (index, extent), properties)
        return

    def check_each_lane() -> None:
        vector = index.slow() if isinstance(index, Guarded) else lanes.vector(index)
        if isinstance(extent, SSAValue) and (narrow := b.narrowed(vector)) is not None:
            bound = b.splat(b.cast(b.clamp(extent, 0, I32.limits[1] + 1), U32), lanes.count)
            holds = b.compute("lt", b.cast(narrow, U32), bound)
        else:
            holds = is_inside(vector, lanes.vector(extent))
        own = index if isinstance(index, Linear) else Varying(vector)
        _require(lanes, Varying(holds), (own, extent), properties)

    fast = index.fast if isinstance(index, Guarded) else index
    is_linear = isinstance(fast, SSAValue) or (isinstance(fast, Linear) and fast.rest is None)
    if not is_linear or not isinstance(extent, SSAValue):
        check_each_lane()
        return
    low, high, sound = extremes(lanes, as_linear(lanes, fast), lanes.active.possible)
    tests = [sound, b.compute("ge", low, b.constant(0)), b.compute("lt", high, extent)]
    if isinstance(index, Guarded):
        tests.append(index.holds)
    is_safe = b.all_of(*tests)
    if b.integer(is_safe) != 1:
        # The lane that lies outside may be an inactive one.
        build_if(b, b.compute("not", is_safe), check_each_lane, hint="unlikely")


RULES: dict[type[Operation], Callable[..., None]] = {
    kernel.PrintOp: _print,
    kernel.AssertOp: _assert,
    kernel.CheckIndexOp: _check_index,
    variable.TileProductOp: _once,
}
