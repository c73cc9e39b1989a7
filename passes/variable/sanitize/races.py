"""Finds races, by the stamps that accesses leave in shadow memory.

Each kind of access has a plane of shadows. That of writes holds the last one. The others hold the
first that may still race. If a second unit comes (to write the same value, or to read as well),
the stamp is flagged, and the other's goes to a second plane. So the usual path makes one load for
each kind that may conflict, and all else is under a condition that is rarely true.

Units that share a vector see each other by reading back what they have just stored.
"""

from collections.abc import Generator
from contextlib import ExitStack, contextmanager

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import SSAValue

from cubelet.core.dtypes import BOOL, I64
from cubelet.dialects import variable
from cubelet.dialects.types import INDEX_TYPE, item_of
from cubelet.passes.variable.sanitize.accesses import CONFLICTS, Access, Kind
from cubelet.passes.variable.sanitize.code import Code, Operand
from cubelet.passes.variable.sanitize.ordering import Ordering
from cubelet.passes.variable.sanitize.stamps import PLACE, WHO, Stamps


def may_race(access: Access) -> bool:
    return not access.is_covered and any(not other.is_covered for other in access.rivals())


class RaceCheck:
    """The check of one access. It follows the access, which has made sure of the indices."""

    def __init__(self, access: Access, stamps: Stamps, ordering: Ordering | None) -> None:
        self.access, self.stamps, self.ordering = access, stamps, ordering
        self.is_global = access.region.space == "global"
        self.b = Code.behind(access.op)

    def build(self) -> None:
        access, b = self.access, self.b
        rivals = {other.kind for other in access.rivals() if not other.is_covered}
        may_collide = access.kind == "write" and "write" in rivals
        old = self.value_in_memory(Code.ahead(access.op)) if may_collide else None
        with b.each(access.length) as number:
            self.at = b("add", access.first_element(b), number)
            self.own = self.stamps.new(b, access.op)
            self.found: dict[Kind, SSAValue] = {
                kind: b.load(self.plane(kind), self.at)
                for kind in CONFLICTS[access.kind]
                if kind in rivals
            }
            if old is None:
                self.check_other()
            else:
                self.check_write(old, number)

    def plane(self, kind: Kind, is_second: bool = False) -> SSAValue:
        name = f"second {kind}" if is_second else kind
        return self.access.plane(self.stamps.top, name, I64, starts_clear=not is_second)

    def value_in_memory(self, b: Code) -> SSAValue:
        op = self.access.op
        return b.read(op.array, *op.indices, width=item_of(self.access.moved).width, flat=True)

    def is_unordered(self, stamp: SSAValue, or_flagged: bool = False) -> SSAValue:
        """Whether another unit left the stamp, with no barrier between then and now."""
        b, stamps = self.b, self.stamps
        mask = stamps.unit_mask | (stamps.flag if or_flagged else 0)
        found = b.all(stamps.is_recent(b, stamp), b("ne", b("and", stamp, mask), stamps.own_unit))
        return b.any(found, stamps.is_from_other_cube(b, stamp)) if self.is_global else found

    def races(self, stamp: SSAValue) -> SSAValue:
        b, found = self.b, self.is_unordered(stamp)
        return b.all(found, b("not", self.ordering.is_before(b, stamp))) if self.ordering else found

    def culprit(self, kind: Kind) -> SSAValue:
        """The stamp of an access of that kind which races with this one, or 0."""
        b, first = self.b, self.found[kind]
        second = b.cell(INDEX_TYPE)
        with b.when(self.stamps.is_flagged(b, first)):
            stamp = b.load(self.plane(kind, is_second=True), self.at)
            b.set(second, b("where", self.races(stamp), stamp, 0))
        return b("where", self.races(first), first, b.get(second))

    def report(self, culprits: list[SSAValue]) -> None:
        b, access, stamp = self.b, self.access, culprits[0]
        for other in culprits[1:]:
            stamp = b("max", stamp, other)
        with b.when(b("ne", stamp, 0)):
            template = (
                f"race on {access.template} between the {PLACE}, in {WHO}, and this {access.noun}"
            )
            values = [*access.origin.indices, *self.stamps.describe(b, stamp, self.is_global)]
            b.report(b.constant(True, BOOL), template, values, self.stamps.labels)

    def suspicions(self) -> list[SSAValue]:
        return [self.is_unordered(stamp, or_flagged=True) for stamp in self.found.values()]

    @contextmanager
    def when_suspect(self, *more: SSAValue) -> Generator[None]:
        """Most stamps of global memory are blank, which takes less work to see."""
        b = self.b
        with ExitStack() as tests:
            if self.is_global:
                is_marked = b("ne", b.any(*self.found.values()), 0)
                tests.enter_context(b.when(b.any(is_marked, *more)))
            suspect = tests.enter_context(b.when(b.any(*more, *self.suspicions())))
            suspect.attributes["unlikely"] = UnitAttr()
            yield

    def add_second(self, kind: Kind, first: SSAValue, second: SSAValue) -> None:
        self.b.store(self.plane(kind), self.at, self.b("or", first, self.stamps.flag))
        self.b.store(self.plane(kind, is_second=True), self.at, second)

    def check_other(self) -> None:
        b, stamps, kind = self.b, self.stamps, self.access.kind
        with self.when_suspect():
            self.report([self.culprit(rival) for rival in self.found])
        if kind == "write":  # No other unit writes here now, so there is no second to note.
            b.store(self.plane(kind), self.at, self.own)
            return
        earlier = b.load(plane := self.plane(kind), self.at)
        stays = stamps.is_recent(b, earlier)
        if self.is_global:
            stays = b.any(stays, stamps.is_from_other_cube(b, earlier))
        b.store(plane, self.at, b("where", stays, earlier, self.own))
        first = b.load(plane, self.at)
        with b.when(self.is_unordered(first)):
            self.add_second(kind, first, self.own)

    def check_write(self, old: SSAValue, number: Operand) -> None:
        b, access = self.b, self.access
        assert isinstance(access.op, variable.WriteOp)
        b.store(plane := self.plane("write"), self.at, self.own)
        winner = b.load(plane, self.at)
        collides = b("ne", winner, self.own)
        with self.when_suspect(collides):
            scalar = b("floor_div", number, access.ratio)
            value = b.scalar(access.moved, scalar)

            def unless_same(stamp: SSAValue, other: SSAValue) -> SSAValue:
                if access.follows_read:  # Two units that add to one place write the same sum.
                    return stamp
                return b("where", b.same_bits(b.scalar(other, scalar), value), 0, stamp)

            earlier = self.culprit("write")
            culprits = [self.culprit(kind) for kind in self.found if kind != "write"]
            beside = unless_same(b("where", collides, winner, 0), self.value_in_memory(b))
            self.report([unless_same(earlier, old), beside, *culprits])
            twin = b("where", collides, self.own, earlier)
            with b.when(b("ne", twin, 0)):
                self.add_second("write", winner, twin)
