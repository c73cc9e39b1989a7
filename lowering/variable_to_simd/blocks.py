"""Walks a piece's box of units in blocks of lanes."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from xdsl.ir import SSAValue

from cubelet.core.dtypes import BOOL
from cubelet.dialects import kernel
from cubelet.lowering.variable_to_simd.arithmetic import apply
from cubelet.lowering.variable_to_simd.lanes import Lanes
from cubelet.lowering.variable_to_simd.values import LaneValue, Mask
from cubelet.lowering.variable_to_simd.vectors import VectorBuilder
from cubelet.passes.ranges import Range, exactly
from cubelet.passes.structure import build_if, build_while

Body = Callable[[Lanes, Sequence[LaneValue]], None]
"""Builds the code of one block, given the x, y and z of its lanes."""


def _for_each(b: VectorBuilder, starts: range, body: Callable[[SSAValue], None]) -> None:
    if len(starts) == 1:
        body(b.constant(starts[0]))
        return
    zeros = min(exactly(starts.start).zeros, exactly(starts.step).zeros)

    def step(state: Sequence[SSAValue]) -> Sequence[SSAValue]:
        body(b.set_range(state[0], Range(starts[0], starts[-1], zeros)))
        return [b.compute("add", state[0], b.constant(starts.step))]

    stop = b.constant(starts.stop)
    build_while(
        b, [b.constant(starts.start)], lambda state: (b.compute("lt", state[0], stop), state), step
    )


def _keep(lanes: Lanes, value: LaneValue, wanted: range) -> None:
    """Switch off the lanes whose `value` is not in `wanted`."""
    b = lanes.builder
    for pair in ((b.constant(wanted.start - 1), value), (value, b.constant(wanted.stop))):
        if lanes.active.possible.any():
            lanes.active = lanes.both(
                lanes.active, lanes.mask(apply(lanes, "lt", pair, result=BOOL))
            )


def over_box(b: VectorBuilder, piece: kernel.UnitsOp, dims: Sequence[int], body: Body) -> None:
    """Blocks of the shape that the piece asks for, with x the fastest axis."""
    shape = piece.lanes.get_values() if piece.lanes is not None else (1, 1, 1)
    box = piece.box

    def block(origin: Sequence[SSAValue]) -> None:
        is_square = shape[0] == shape[1] > 1 and shape[2] == 1
        lanes = Lanes(b, math.prod(shape), shape[0] if is_square else None)
        offsets = np.unravel_index(lanes.numbers, shape, order="F")
        positions = [lanes.linear(*pair) for pair in zip(origin, offsets, strict=True)]
        lanes.unit = positions[2]
        for axis in (1, 0):
            scaled = apply(lanes, "mul", (lanes.unit, b.constant(dims[axis])))
            lanes.unit = apply(lanes, "add", (scaled, positions[axis]))
        for position, wanted, size in zip(positions, box, shape, strict=True):
            if len(wanted) % size:
                _keep(lanes, position, wanted)
        body(lanes, positions)

    def loop(origin: tuple[SSAValue, ...]) -> None:
        if (axis := 2 - len(origin)) < 0:
            block(origin)
        else:
            _for_each(b, box[axis][:: shape[axis]], lambda start: loop((start, *origin)))

    loop(())


def over_subcubes(
    b: VectorBuilder, piece: kernel.UnitsOp, dims: Sequence[int], width: int, body: Body
) -> None:
    """One block for each subcube that has a unit in the box."""
    size, box = math.prod(dims), piece.box
    width = min(width, size)
    first, last = (
        int(np.ravel_multi_index([axis[end] for axis in box], dims, order="F")) for end in (0, -1)
    )

    def block(start: SSAValue) -> None:
        is_square = dims[0] == dims[1] > 1 and width == dims[0] ** 2 and width.bit_count() == 1
        lanes = Lanes(b, 1 << (width - 1).bit_length(), dims[0] if is_square else None)
        lanes.unit = rest = lanes.linear(start, lanes.numbers)
        lanes.active = Mask(lanes.numbers < width)
        if size % width:
            _keep(lanes, lanes.unit, range(size))
        positions: list[LaneValue] = []
        for axis, extent in enumerate(dims):
            if math.prod(dims[axis + 1 :]) == 1:
                positions.append(rest)
                rest = b.constant(0)
            else:
                is_power = extent.bit_count() == 1
                low = ("and", extent - 1) if is_power else ("floor_mod", extent)
                high = ("shr", extent.bit_length() - 1) if is_power else ("floor_div", extent)
                position, rest = [
                    apply(lanes, name, (rest, b.constant(by))) for name, by in (low, high)
                ]
                positions.append(position)
        if math.prod(map(len, box)) == size:
            body(lanes, positions)
            return
        for position, wanted in zip(positions, box, strict=True):
            _keep(lanes, position, wanted)
        if lanes.active.possible.any():
            build_if(b, lanes.any(lanes.active), lambda: body(lanes, positions))

    _for_each(b, range(first // width * width, last + 1, width), block)
