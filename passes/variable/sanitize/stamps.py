"""Stamps: one i64 that says who did something, where in the source, and when.

From the highest bits down, a stamp holds the cube, the number of barriers that it has passed
(plus one, so that no stamp is zero), ticks within that interval, the unit, a flag, and the site.
Cubes run in rising order, so a stamp below the cube's own is an earlier cube's.
"""

import math
from collections.abc import Mapping

from xdsl.ir import Operation, SSAValue

from cubelet.dialects.locations import source_of
from cubelet.dialects.types import INDEX_TYPE
from cubelet.passes.variable.sanitize.code import Code, Prologue

TICK_BITS = 8
_STAMP_BITS = 62

PLACE = "{:label}"
WHO = "cube ({}, {}, {}), unit ({}, {}, {})"


def place_of(op: Operation) -> str:
    """An op's file and line, with the code there."""
    if (source := source_of(op)) is None:
        return "an unknown place"
    code = "".join(f" ({line.strip()})" for line in source.excerpt()[:1])
    return f"{source.file}:{source.line}{code}"


class Stamps:
    def __init__(self, top: Prologue, sites: Mapping[Operation, str], has_ticks: bool) -> None:
        """`sites` names each op that leaves stamps."""
        self.top, self.has_ticks = top, has_ticks
        self.sites = {op: number for number, op in enumerate(sites)}
        self.labels = [f"{name} at {place_of(op)}" for op, name in sites.items()]

        self.flag = 1 << len(sites).bit_length()
        self.unit_shift = self.flag.bit_length()
        self.tick = 1 << self.unit_shift + (top.entry.cube_size - 1).bit_length()
        self.unit_mask = self.tick - (1 << self.unit_shift)
        self.interval = self.tick << (TICK_BITS if has_ticks else 0)
        self.own_unit = top("mul", top.unit, 1 << self.unit_shift)

        # Each of the cube's coordinates takes the bits that its count needs.
        lasts = [top("sub", top.position("cube_count", axis), 1) for axis in range(3)]
        self.cube_bits = [top("sub", 64, top("leading_zeros", last)) for last in lasts]
        self.cube, total = top.constant(0), top.constant(0)
        for axis, bits in enumerate(self.cube_bits):
            self.cube = top("or", self.cube, top("shl", top.position("cube_pos", axis), total))
            total = top("add", total, bits)
        self.cube_mask = top("sub", top("shl", 1, total), 1)
        self.cube_shift = top("sub", _STAMP_BITS, total)
        self.cube_start = top("shl", self.cube, self.cube_shift)

        self._interval_start, self.time = top.cell(INDEX_TYPE), top.cell(INDEX_TYPE)
        top.set(self._interval_start, self.cube_start)
        self.pass_barrier(top)

    def pass_barrier(self, b: Code) -> None:
        b.set(self._interval_start, start := b("add", self.interval_start(b), self.interval))
        b.set(self.time, start)

    def interval_start(self, b: Code) -> SSAValue:
        """The least stamp that the cube can have left since its last barrier."""
        return b.get(self._interval_start)

    def new(self, b: Code, op: Operation) -> SSAValue:
        return b("add", b("add", b.get(self.time), self.sites[op]), self.own_unit)

    def is_recent(self, b: Code, stamp: SSAValue) -> SSAValue:
        return b("ge", stamp, self.interval_start(b))

    def is_from_other_cube(self, b: Code, stamp: SSAValue) -> SSAValue:
        return b.all(b("gt", stamp, 0), b("lt", stamp, self.cube_start))

    def is_flagged(self, b: Code, stamp: SSAValue) -> SSAValue:
        return b("ne", b("and", stamp, self.flag), 0)

    def site_of(self, b: Code, stamp: SSAValue) -> SSAValue:
        return b("and", stamp, self.flag - 1)

    def unit_of(self, b: Code, stamp: SSAValue) -> SSAValue:
        return b("shr", b("and", stamp, self.unit_mask), self.unit_shift)

    def cube_of(self, b: Code, stamp: SSAValue) -> SSAValue:
        return b("and", b("shr", stamp, self.cube_shift), self.cube_mask)

    def describe(self, b: Code, stamp: SSAValue, is_global: bool) -> list[SSAValue]:
        """The values for the fields of `PLACE` and `WHO`."""
        values, rest = [self.site_of(b, stamp)], self.cube_of(b, stamp) if is_global else self.cube
        for bits in self.cube_bits:
            values.append(b("and", rest, b("sub", b("shl", 1, bits), 1)))
            rest = b("shr", rest, bits)
        unit, dims = self.unit_of(b, stamp), self.top.entry.cube_dim
        for axis, extent in enumerate(dims):
            values.append(b("floor_mod", b("floor_div", unit, math.prod(dims[:axis])), extent))
        return values
