"""Ops by which a unit speaks up: printing and checks."""

from xdsl import irdl
from xdsl.dialects.builtin import StringAttr, i1, i64

from cubelet.core import messages
from cubelet.core.errors import FAULTS
from cubelet.dialects.attributes import KeywordAttr
from cubelet.dialects.reporting import MESSAGE_FORMAT, MessageOp


@irdl.irdl_op_definition
class PrintOp(MessageOp):
    """Writes a message to Python's standard output, with a value in each field of the template.

    No newline is added. Messages are whole, but those of different units come in any order.

    kernel.print "x = {:.2f}\\n" (%x : f32)
    """

    name = "kernel.print"
    values = irdl.var_operand_def()
    assembly_format = MESSAGE_FORMAT

    def verify_(self) -> None:
        self.verify_message(self.values)


@irdl.irdl_op_definition
class AssertOp(MessageOp):
    """Unless the condition holds, stops the launch and raises, naming the line, cube and unit.

    The fault is `error`, `index`, `assertion` or `overflow`. Other units may run on for a while.

    kernel.assert %ok else assertion "{} is negative" (%x : f32)
    """

    name = "kernel.assert"
    condition = irdl.operand_def(i1)
    values = irdl.var_operand_def()
    fault = irdl.prop_def(KeywordAttr)
    assembly_format = f"$condition `else` $fault {MESSAGE_FORMAT}"

    def verify_(self) -> None:
        self.fault.expect_one_of("fault", FAULTS)
        self.verify_message(self.values)


@irdl.irdl_op_definition
class CheckIndexOp(irdl.IRDLOperation):
    """Raises an index fault unless 0 <= index < extent. `place` says what was indexed.

    kernel.check_index %i, %n in "axis 0 of 'x'"
    """

    name = "kernel.check_index"
    index = irdl.operand_def(i64)
    extent = irdl.operand_def(i64)
    place = irdl.prop_def(StringAttr)
    assembly_format = "$index `,` $extent `in` $place attr-dict"

    @property
    def template(self) -> str:
        """The message, with fields for the index and the extent."""
        return (
            f"index {{}} is out of bounds for {messages.literal(self.place.data)} with extent {{}}"
        )
