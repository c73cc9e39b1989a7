"""Finds barriers that some of a cube's units miss, by waiting at another one or by ending."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from cubelet.core.dtypes import BOOL
from cubelet.dialects import kernel
from cubelet.dialects.types import INDEX_TYPE
from cubelet.passes.variable.sanitize.code import Code
from cubelet.passes.variable.sanitize.stamps import PLACE, WHO, Stamps


class BarrierChecks:
    def __init__(self, stamps: Stamps, barriers: Sequence[kernel.LocalBarrierOp]) -> None:
        self.stamps, top = stamps, stamps.top
        self.originals = {barrier.identity: barrier for barrier in barriers}
        self.last_arrival, self.first_end = top.scratch(1), top.scratch(1)
        self.ends = top.scratch(top.entry.cube_size)
        """The stamp of each unit that has ended."""

    def note_end(self, op: Operation) -> None:
        b, stamps = Code.ahead(op), self.stamps
        b.store(self.ends, stamps.top.unit, stamps.new(b, op))
        with b.when(b("eq", b.load(self.first_end, 0), 0)):
            b.store(self.first_end, 0, stamps.interval_start(b))

    def check_arrival(self, barrier: kernel.LocalBarrierOp) -> None:
        if len(self.originals) == 1:
            return
        b, stamps, site = Code.ahead(barrier), self.stamps, self.originals[barrier.identity]
        other = b.load(self.last_arrival, 0)
        is_elsewhere = b("ne", stamps.site_of(b, other), stamps.sites[site])
        with b.when(b.all(stamps.is_recent(b, other), is_elsewhere)):
            template = f"divergent barriers: units wait at the {PLACE}, in {WHO}, and at this one"
            values = stamps.describe(b, other, is_global=False)
            b.report(b.constant(True, BOOL), template, values, stamps.labels)
        b.store(self.last_arrival, 0, stamps.new(b, site))

    def check_departure(self, b: Code) -> None:
        """Just after a barrier. Units that have gone on and ended since do not count."""
        stamps = self.stamps

        def is_old(stamp: SSAValue) -> SSAValue:
            return b.all(b("gt", stamp, 0), b("not", stamps.is_recent(b, stamp)))

        with b.when(is_old(b.load(self.first_end, 0))):
            count, first, last = (b.cell(INDEX_TYPE) for _ in range(3))
            with (
                b.each(stamps.top.entry.cube_size) as unit,
                b.when(is_old(b.load(self.ends, unit))),
            ):
                b.set(first, b("where", b("eq", b.get(count), 0), unit, b.get(first)))
                b.set(last, b.index(unit))
                b.set(count, b("add", b.get(count), 1))
            site = stamps.site_of(b, b.load(self.ends, b.get(first)))
            template = (
                f"units {{}}-{{}} ({{}} in all) have ended by the {PLACE}, before this barrier"
            )
            values = (b.get(first), b.get(last), b.get(count), site)
            b.report(b.constant(True, BOOL), template, values, stamps.labels)
