"""Finds reads of shared or local memory that nothing has written, by a byte for each scalar."""

from cubelet.core import messages
from cubelet.core.dtypes import I8
from cubelet.dialects import variable
from cubelet.passes.variable.sanitize.accesses import Access
from cubelet.passes.variable.sanitize.code import Code, Prologue
from cubelet.passes.variable.sanitize.stamps import place_of


def _only_writes(access: Access) -> bool:
    op = access.op
    if isinstance(op, variable.AtomicOp):
        return op.kind.data in ("store", "swap") and op.result.first_use is None
    return access.kind == "write"


def check_written(access: Access, top: Prologue) -> None:
    if all(map(_only_writes, access.region.accesses)):
        return
    b, plane = Code.behind(access.op), access.plane(top, "written", I8)
    at, width = access.first_element(b), access.length if access.length > 1 else None
    if _only_writes(access):
        b.write(b.constant(1, I8, width), plane, at, flat=True)
        return
    marks = b.read(plane, at, width=width, flat=True)
    template = f"unwritten {access.region.space} memory: nothing has written {access.template}"
    # The write that should have come first has not run, so only the source can point to it.
    late = dict.fromkeys(place_of(other.op) for other in access.rivals() if other.kind == "write")
    if late:
        template += messages.literal(f", and no barrier orders the write at {' or '.join(late)}")
    is_written = b.all(*(b.scalar(marks, number) for number in range(access.length)))
    template += f" before this {access.noun}"
    b.report(b("eq", is_written, 0), template, access.origin.indices, ())
