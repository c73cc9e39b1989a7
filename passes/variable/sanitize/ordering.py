"""How atomics and subcube ops order accesses that no barrier separates.

An atomic that writes *releases* what its unit has done, and one whose result is used *acquires*.
An access is ordered before another if it has been released, and the other's unit has acquired.
Barriers and subcube ops pass both on. It does not matter which places the atomics touch: that can
hide a race, but never invents one.
"""

from xdsl.ir import Operation, SSAValue

from cubelet.core import shadows
from cubelet.core.shadows import Shadow
from cubelet.dialects import variable
from cubelet.dialects.attributes import keyword
from cubelet.dialects.types import INDEX_TYPE
from cubelet.passes.variable.sanitize.code import Code
from cubelet.passes.variable.sanitize.stamps import Stamps


def acquires(op: Operation) -> bool:
    return isinstance(op, variable.AtomicOp) and op.result.first_use is not None


class Ordering:
    def __init__(self, stamps: Stamps, ops: list[Operation], has_shadows: bool) -> None:
        self.stamps, top = stamps, stamps.top
        self.size, self.width = top.entry.cube_size, top.entry.subcube_dim
        self.acquiring = {op for op in ops if acquires(op)}
        self.has_subcubes = any(isinstance(op, variable.SubcubeOp) for op in ops)
        self.has_shadows = has_shadows
        self.subcube = top("floor_div", top.unit, self.width)
        self.clocks = top.scratch(top.entry.subcube_count)
        """The latest time in each subcube."""
        self.met_at, self.acquired_at = top.cell(INDEX_TYPE), top.cell(INDEX_TYPE)
        """The time of the unit's last subcube op, and the interval of its last acquisition."""
        if self.acquiring:
            self.first_acquired = top.scratch(1)
            if has_shadows:
                self.unit_releases = top.parameter(Shadow(shadows.UNITS, "releases"))
                self.cube_releases = top.parameter(Shadow(shadows.CUBES, "releases"))
            else:
                self.unit_releases = top.scratch(self.size)
        for op in ops:
            if isinstance(op, variable.SubcubeOp):
                self.meet(Code.behind(op))
            elif isinstance(op, variable.AtomicOp) and self.acquiring:
                b = Code.behind(op)
                if op.kind.data != "load":
                    self.release(b)
                if op in self.acquiring:
                    self.acquire(b)

    def advance(self, b: Code) -> SSAValue:
        """A time after all the subcube's stamps. When the ticks run out, new ones are as old."""
        stamps = self.stamps
        later = b(
            "add", b("max", b.load(self.clocks, self.subcube), b.get(stamps.time)), stamps.tick
        )
        last = b("add", stamps.interval_start(b), stamps.interval - stamps.tick)
        b.set(stamps.time, time := b("min", later, last))
        b.store(self.clocks, self.subcube, time)
        return later

    def slot(self, b: Code, cube: SSAValue, unit: SSAValue) -> SSAValue:
        return b("add", b("mul", cube, self.size), unit) if self.has_shadows else unit

    def release(self, b: Code) -> SSAValue:
        stamps, time = self.stamps, self.advance(b)
        b.store(self.unit_releases, self.slot(b, stamps.cube, stamps.top.unit), time)
        if self.has_shadows:
            b.store(self.cube_releases, stamps.cube, stamps.interval_start(b))
        return time

    def acquire(self, b: Code) -> None:
        b.set(self.acquired_at, interval := self.stamps.interval_start(b))
        with b.when(b("eq", b.load(self.first_acquired, 0), 0)):
            b.store(self.first_acquired, 0, interval)

    def meet(self, b: Code) -> None:
        b.set(self.met_at, self.release(b) if self.acquiring else self.advance(b))
        if self.acquiring:
            own, properties = (b.get(self.acquired_at),), {"function": keyword("max")}
            b.set(self.acquired_at, b.value(variable.SubcubeReduceOp, own, INDEX_TYPE, properties))

    def is_before(self, b: Code, stamp: SSAValue) -> SSAValue:
        """Whether the access that left a stamp is ordered before what this unit does now."""
        stamps, ways = self.stamps, list[SSAValue]()
        unit, is_recent = stamps.unit_of(b, stamp), stamps.is_recent(b, stamp)
        if self.has_subcubes:
            is_neighbour = b("eq", b("floor_div", unit, self.width), self.subcube)
            ways.append(b.all(is_recent, is_neighbour, b("lt", stamp, b.get(self.met_at))))
        if self.acquiring:
            cube, acquired_at = stamps.cube_of(b, stamp), b.get(self.acquired_at)
            is_released = b("lt", stamp, b.load(self.unit_releases, self.slot(b, cube, unit)))
            ways.append(b.all(is_released, stamps.is_recent(b, acquired_at)))
            if self.has_shadows:
                is_released = b.any(is_released, b("lt", stamp, b.load(self.cube_releases, cube)))
                first = b.load(self.first_acquired, 0)
                by_cube = b.all(b("gt", first, 0), b("not", stamps.is_recent(b, first)))
                has_acquired = b.any(b("gt", acquired_at, 0), by_cube)
                ways.append(b.all(b("not", is_recent), is_released, has_acquired))
        return b.any(*ways)
