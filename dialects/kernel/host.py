"""What only host functions do: get and copy memory, read the time, and run others at once."""

from xdsl import irdl
from xdsl.dialects.builtin import ArrayAttr, FunctionType, StringAttr, SymbolRefAttr, i64
from xdsl.ir import Attribute, Operation
from xdsl.traits import SymbolTable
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


@irdl.irdl_op_definition
class CopyOp(irdl.IRDLOperation):
    """Fills a dense vector with the first elements of another, which must have as many.

    They may overlap.

    kernel.copy %x to %y : !variable.array<?xf32, input>, !variable.array<?xf32, output>
    """

    name = "kernel.copy"
    source = irdl.operand_def(ArrayType)
    target = irdl.operand_def(ArrayType)
    assembly_format = "$source `to` $target attr-dict `:` type($source) `,` type($target)"

    def verify_(self) -> None:
        _verify_on_host(self)
        source, target = spec_of(self.source), spec_of(self.target)
        wanted = ArraySpec(source.dtype, (None,), "output")
        if not source.is_global or not source._replace(space="output") == target == wanted:
            raise VerifyException("it copies a dense vector to an output array of the same type")


@irdl.irdl_op_definition
class ClockOp(irdl.IRDLOperation):
    """Nanoseconds since some fixed moment.

    %now = kernel.clock
    """

    name = "kernel.clock"
    result = irdl.result_def(i64)
    assembly_format = "attr-dict"

    def verify_(self) -> None:
        _verify_on_host(self)


@irdl.irdl_op_definition
class ForkOp(irdl.IRDLOperation):
    """Calls public host functions, at the same time if that proves faster, and waits for all.

    Each takes as many operands as it has parameters, and their results follow one another. What
    they allocate but do not return is released. If several raise, the first one's error counts.

    %a, %b = kernel.fork [@left, @right](%x, %y) : (f32, f32) -> (f32, f32)
    """

    name = "kernel.fork"
    functions = irdl.prop_def(ArrayAttr[SymbolRefAttr])
    arguments = irdl.var_operand_def()
    outputs = irdl.var_result_def()
    assembly_format = (
        "$functions `(` $arguments `)` attr-dict `:` functional-type($arguments, $outputs)"
    )

    def verify_(self) -> None:
        _verify_on_host(self)
        inputs, outputs = list[Attribute](), list[Attribute]()
        for name in self.functions:
            callee = SymbolTable.lookup_symbol(self, name)
            signature = callee and callee.get_attr_or_prop("function_type")
            if not (callee and isinstance(signature, FunctionType)):
                raise VerifyException(f"{name} is not a function")
            if callee.get_attr_or_prop("sym_visibility") not in (None, StringAttr("public")):
                raise VerifyException(f"{name} must be public")
            inputs += signature.inputs
            outputs += signature.outputs
        if (inputs, outputs) != (list(self.operand_types), list(self.result_types)):
            raise VerifyException("the operands and results must match those of the functions")
