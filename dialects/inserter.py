"""What the builders of all levels share: a place in a block, and a source location."""

from collections.abc import Mapping, Sequence
from typing import Self, TypeVar

from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

OpT = TypeVar("OpT", bound=Operation)


class Inserter:
    """Adds ops to the end of `block`, or before the op `before`, and gives each `location`."""

    before: Operation | None

    def __init__(
        self, block: Block, location: LocationAttr | None = None, before: Operation | None = None
    ) -> None:
        self.block = block
        self.before = before
        self.location = location or UnknownLoc()

    @classmethod
    def ahead_of(cls, op: Operation) -> Self:
        """A builder that inserts before `op`, with its location."""
        assert op.parent is not None
        return cls(op.parent, op.location, op)

    def insert(self, op: OpT) -> OpT:
        if type(op.location) is UnknownLoc:
            op.location = self.location
        if self.before is None:
            self.block.add_op(op)
        else:
            self.block.insert_op_before(op, self.before)
        return op

    def emit(
        self,
        op_type: type[OpT],
        operands: Sequence[SSAValue] = (),
        result_types: Sequence[Attribute] = (),
        properties: Mapping[str, Attribute] | None = None,
        regions: Sequence[Region] = (),
    ) -> OpT:
        op = op_type.create(
            operands=operands,
            result_types=result_types,
            properties=properties or {},
            regions=regions,
            location=self.location,
        )
        return self.insert(op)

    def value(
        self,
        op_type: type[Operation],
        operands: Sequence[SSAValue],
        result_type: Attribute,
        properties: Mapping[str, Attribute] | None = None,
    ) -> SSAValue:
        """Add an op that has one result, and return that."""
        return self.emit(op_type, operands, (result_type,), properties).results[0]
