"""Memory that host functions get while they run."""

from xdsl import irdl
from xdsl.dialects.builtin import i64
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import U8
from cubelet.dialects.entry import EntryOp
from cubelet.dialects.storage_types import ArrayType, array_type, spec_of

BLOCK_TYPE = array_type(ArraySpec(U8, (None,), "output"))


def _verify_on_host(op: Operation) -> None:
    parent = op.parent_op()
    while parent is not None:
        if isinstance(parent, EntryOp):
            raise VerifyException(f"{op.name} belongs in a host function, not in a kernel")
        parent = parent.parent_op()


@irdl.irdl_op_definition
class AllocateOp(irdl.IRDLOperation):
    """A block of bytes with undefined contents, aligned to 64. `variable.view` makes arrays in it.

    It lives until it is released, or until the call from Python ends. An array which that call
    returns keeps its block alive. A negative size, or one that cannot be had, raises.

    %block = kernel.allocate %bytes : !variable.array<?xui8, output>
    """

    name = "kernel.allocate"
    size = irdl.operand_def(i64)
    result = irdl.result_def(BLOCK_TYPE)
    assembly_format = "$size attr-dict `:` type($result)"

    def verify_(self) -> None:
        _verify_on_host(self)


@irdl.irdl_op_definition
class ReleaseOp(irdl.IRDLOperation):
    """Gives back the block that starts where this array does. Any other array is left alone.

    kernel.release %block : !variable.array<?xui8, output>
    """

    name = "kernel.release"
    array = irdl.operand_def(ArrayType)
    assembly_format = "$array attr-dict `:` type($array)"

    def verify_(self) -> None:
        _verify_on_host(self)
        if not spec_of(self.array).is_global:
            raise VerifyException("only an input or output array can be released")
