"""Structured control flow. Values cross regions through cells, so no op here has results."""

from typing import ClassVar, Self

from xdsl import irdl
from xdsl.dialects.builtin import I64, IntegerAttr, i1, i64
from xdsl.ir import Operation, Region
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from cubelet.dialects.entry import EntryOp
from cubelet.dialects.types import INDEX_TYPE


def _verify_end(op: Operation, region: Region, *ends: type[Operation]) -> None:
    if not isinstance(region.block.last_op, ends):
        raise VerifyException(f"this region of {op.name} must end with {ends[0].name}")


def _verify_arguments(op: Operation, region: Region, count: int = 0) -> None:
    if [argument.type for argument in region.block.args] != [INDEX_TYPE] * count:
        raise VerifyException(f"this region of {op.name} takes {count} i64 arguments")


class TerminatorOp(irdl.IRDLOperation):
    traits = irdl.traits_def(IsTerminator())
    assembly_format = "attr-dict"


@irdl.irdl_op_definition
class EndIfOp(TerminatorOp):
    """Ends a branch of `kernel.if`.

    kernel.end_if
    """

    name = "kernel.end_if"


@irdl.irdl_op_definition
class EndLoopOp(TerminatorOp):
    """Ends one round of `kernel.loop` or `kernel.while`.

    kernel.end_loop
    """

    name = "kernel.end_loop"


@irdl.irdl_op_definition
class ConditionOp(irdl.IRDLOperation):
    """Ends the first region of `kernel.while`: the unit goes on to the body if it is true.

    kernel.condition %go
    """

    name = "kernel.condition"
    condition = irdl.operand_def(i1)
    traits = irdl.traits_def(IsTerminator())
    assembly_format = "$condition attr-dict"


class ExitOp(TerminatorOp):
    """A jump out of any number of regions, for the units that reach it."""

    PLACE: ClassVar[str]

    def ends_at(self, op: Operation) -> bool:
        return isinstance(op, LoopOp | WhileOp)

    @property
    def target(self) -> Operation:
        """The enclosing op that this one leaves, or goes round again."""
        region = self.parent_region()
        while region is not None and (parent := region.parent) is not None:
            if isinstance(parent, WhileOp) and region is parent.test:
                break
            if self.ends_at(parent):
                return parent
            if not isinstance(parent, IfOp | LoopOp | WhileOp | ScopeOp):
                break
            region = parent.parent_region()
        raise VerifyException(f"{self.name} must be inside {self.PLACE}")

    def verify_(self) -> None:
        _ = self.target


@irdl.irdl_op_definition
class BreakOp(ExitOp):
    """Leaves the innermost loop.

    kernel.break
    """

    name = "kernel.break"
    PLACE: ClassVar = "the body of a loop"


@irdl.irdl_op_definition
class ContinueOp(ExitOp):
    """Ends this round of the innermost loop.

    kernel.continue
    """

    name = "kernel.continue"
    PLACE: ClassVar = "the body of a loop"


@irdl.irdl_op_definition
class LeaveOp(ExitOp):
    """Leaves the innermost `kernel.scope`, as the return of an inlined function does.

    kernel.leave
    """

    name = "kernel.leave"
    PLACE: ClassVar = "kernel.scope"

    def ends_at(self, op: Operation) -> bool:
        return isinstance(op, ScopeOp)


@irdl.irdl_op_definition
class ReturnOp(ExitOp):
    """Ends this unit. The others go on, and no barrier waits for it.

    kernel.return
    """

    name = "kernel.return"
    PLACE: ClassVar = "kernel.func"

    def ends_at(self, op: Operation) -> bool:
        return isinstance(op, EntryOp)


@irdl.irdl_op_definition
class IfOp(irdl.IRDLOperation):
    """Each unit runs the first region if its condition is true, and else the second, if any.

    kernel.if %inside {
      kernel.end_if
    } else {
      kernel.return
    }
    """

    name = "kernel.if"
    condition = irdl.operand_def(i1)
    then_region = irdl.region_def("single_block")
    else_region = irdl.region_def()
    assembly_format = "$condition $then_region (`else` $else_region^)? attr-dict"

    def verify_(self) -> None:
        if len(self.else_region.blocks) > 1:
            raise VerifyException("the else region has at most one block")
        for region in self.regions:
            if region.blocks:
                _verify_arguments(self, region)
                _verify_end(self, region, EndIfOp, ExitOp)


@irdl.irdl_op_definition
class LoopOp(irdl.IRDLOperation):
    """Runs its body for each value of Python's `range(start, stop, step)`; never if step is 0.

    The three are read once, may differ between units, and must lie within 2^62 of zero.

    kernel.loop %i = %start to %stop step %step {
      kernel.end_loop
    }
    """

    name = "kernel.loop"
    start = irdl.operand_def(i64)
    stop = irdl.operand_def(i64)
    step = irdl.operand_def(i64)
    body = irdl.region_def("single_block")

    def verify_(self) -> None:
        _verify_arguments(self, self.body, 1)
        _verify_end(self, self.body, EndLoopOp, ExitOp)

    def print(self, printer: Printer) -> None:
        values = (self.body.block.args[0], self.start, self.stop, self.step)
        for word, value in zip((" ", " = ", " to ", " step "), values, strict=True):
            printer.print_string(word)
            printer.print_ssa_value(value)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        counter = parser.parse_argument(expect_type=False).resolve(INDEX_TYPE)
        operands = []
        for word in ("=", "to", "step"):
            parser.parse_characters(word)
            operands.append(parser.parse_operand(INDEX_TYPE))
        body = parser.parse_region([counter])
        return cls.create(
            operands=operands, regions=[body], attributes=parser.parse_optional_attr_dict()
        )


@irdl.irdl_op_definition
class WhileOp(irdl.IRDLOperation):
    """Each unit runs the first region, and then the body, until that region's condition is false.

    kernel.while {
      kernel.condition %go
    } do {
      kernel.end_loop
    }
    """

    name = "kernel.while"
    test = irdl.region_def("single_block")
    body = irdl.region_def("single_block")
    assembly_format = "$test `do` $body attr-dict"

    def verify_(self) -> None:
        _verify_arguments(self, self.test)
        _verify_arguments(self, self.body)
        _verify_end(self, self.test, ConditionOp)
        _verify_end(self, self.body, EndLoopOp, ExitOp)


@irdl.irdl_op_definition
class ScopeOp(irdl.IRDLOperation):
    """Runs its body once. `kernel.leave` jumps to its end.

    kernel.scope {
      kernel.leave
    }
    """

    name = "kernel.scope"
    body = irdl.region_def("single_block")
    assembly_format = "$body attr-dict"

    def verify_(self) -> None:
        _verify_arguments(self, self.body)
        _verify_end(self, self.body, LeaveOp, ExitOp)


@irdl.irdl_op_definition
class LocalBarrierOp(irdl.IRDLOperation):
    """Waits for the cube's other units, and makes their writes visible, shared and global alike.

    Each unit runs to its next barrier or to its end. If all that wait are at the same barrier, they
    go on; otherwise the launch raises. Ops with one `copy_of` number count as the same barrier: a
    pass that copies a barrier, as unrolling does, first gives it such a number.

    kernel.local_barrier
    """

    name = "kernel.local_barrier"
    copy_of = irdl.opt_prop_def(IntegerAttr[I64])
    assembly_format = "(`copy_of` $copy_of^)? attr-dict"

    @property
    def identity(self) -> object:
        return self if self.copy_of is None else self.copy_of.value.data
