"""A vectorized kernel, and the ways in which it speaks to the host."""

from xdsl import irdl
from xdsl.dialects.builtin import i64
from xdsl.traits import HasParent, IsTerminator
from xdsl.utils.exceptions import VerifyException

from cubelet.core.errors import FAULTS
from cubelet.dialects.attributes import KeywordAttr
from cubelet.dialects.entry import EntryOp
from cubelet.dialects.reporting import MESSAGE_FORMAT, MessageOp


@irdl.irdl_op_definition
class FuncOp(EntryOp):
    """A kernel as the program of one whole cube, which one thread runs. It is launched as before.

    Besides `simd` ops, it holds `scf.if`, `scf.while`, `func.call`, and the `variable` ops that
    describe the launch: `cube_pos` and `cube_count` by axis, `shape`, `stride`, `view` and
    `shared_memory`.

    simd.func @fill(%y: !variable.array<?xf32, output>, %v: f32) cube_dim [256] {
      simd.return
    }
    """

    name = "simd.func"

    def verify_(self) -> None:
        super().verify_()
        if not isinstance(self.body.block.last_op, ReturnOp):
            raise VerifyException("a vectorized kernel must end with simd.return")


@irdl.irdl_op_definition
class ReturnOp(irdl.IRDLOperation):
    """Ends the cube.

    simd.return
    """

    name = "simd.return"
    traits = irdl.traits_def(IsTerminator(), HasParent(FuncOp))
    assembly_format = "attr-dict"


@irdl.irdl_op_definition
class PrintOp(MessageOp):
    """Prints one message, as `kernel.print` does.

    simd.print "x = {}\\n" (%x : f32)
    """

    name = "simd.print"
    values = irdl.var_operand_def()
    assembly_format = MESSAGE_FORMAT

    def verify_(self) -> None:
        self.verify_message(self.values)


@irdl.irdl_op_definition
class FailOp(MessageOp):
    """Ends the cube at once, and makes the launch raise on behalf of the unit with that number.

    In a host function, the unit is ignored.

    simd.fail index in %unit "index {} is out of bounds" (%i : i64)
    """

    name = "simd.fail"
    fault = irdl.prop_def(KeywordAttr)
    unit = irdl.operand_def(i64)
    values = irdl.var_operand_def()
    assembly_format = f"$fault `in` $unit {MESSAGE_FORMAT}"

    def verify_(self) -> None:
        self.fault.expect_one_of("fault", FAULTS)
        self.verify_message(self.values)
