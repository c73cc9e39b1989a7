"""How a function keeps state between calls, reads the time, and runs others at once."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

from xdsl import irdl
from xdsl.dialects.builtin import ArrayAttr, SymbolRefAttr
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.traits import CallableOpInterface, SymbolTable
from xdsl.utils.exceptions import VerifyException

from cubelet.dialects.ssa.instructions import COUNT_TYPE
from cubelet.dialects.ssa.primitives import expect
from cubelet.dialects.ssa.types import TensorType, spec_of

if TYPE_CHECKING:
    from cubelet.dialects.ssa.function import FuncOp

OUTSIDE_MEMORY = "{} elements from {} on do not lie in memory that holds {}"


def is_memory(value: SSAValue) -> bool:
    """Whether `value` is a parameter with the layout `memory`."""
    if not isinstance(value, BlockArgument):
        return False
    function = cast("FuncOp", value.block.parent_op())
    if function is None or function.name != "ssa.func" or value.block is not function.entry:
        return False
    return function.layouts.data[value.index].data == "memory"


@irdl.irdl_op_definition
class LoadOp(irdl.IRDLOperation):
    """The tensor that memory holds now, in row-major order, from `offset` of its elements on.

    It raises unless all of it lies inside. Nothing is copied, unless a store to that memory comes
    before the tensor's last use.

    %row = ssa.load %cache[%offset] : !ssa.tensor<ui8[bytes]> -> !ssa.tensor<f32[n, 64]>
    """

    name = "ssa.load"
    memory = irdl.operand_def(TensorType)
    offset = irdl.operand_def(COUNT_TYPE)
    result = irdl.result_def(TensorType)
    assembly_format = "$memory `[` $offset `]` attr-dict `:` type($memory) `->` type($result)"

    def verify_(self) -> None:
        expect(is_memory(self.memory), "it reads a parameter whose layout is memory")


@irdl.irdl_op_definition
class StoreOp(irdl.IRDLOperation):
    """Puts a tensor where `ssa.load` would find it. The caller sees it, even if a later op raises.

    ssa.store %row, %cache[%offset] : !ssa.tensor<f32[64]>, !ssa.tensor<ui8[bytes]>
    """

    name = "ssa.store"
    value = irdl.operand_def(TensorType)
    memory = irdl.operand_def(TensorType)
    offset = irdl.operand_def(COUNT_TYPE)
    assembly_format = (
        "$value `,` $memory `[` $offset `]` attr-dict `:` type($value) `,` type($memory)"
    )

    def verify_(self) -> None:
        expect(is_memory(self.memory), "it writes a parameter whose layout is memory")


@irdl.irdl_op_definition
class ClockOp(irdl.IRDLOperation):
    """Nanoseconds since some fixed moment. Only a barrier keeps computations on one side of it.

    %now = ssa.clock
    """

    name = "ssa.clock"
    result = irdl.result_def(COUNT_TYPE)
    assembly_format = "attr-dict"


@irdl.irdl_op_definition
class ForkOp(irdl.IRDLOperation):
    """Calls functions of this module, at the same time if that proves faster, and waits for all.

    Each takes as many operands as it has parameters, and their results follow one another. A new
    symbol that is a whole extent of a result is defined here; any other extent is checked. If
    several raise, the first one's error counts. They must stand earlier in the module, update no
    parameter, and not write memory that another of them uses.

    %a, %b = ssa.fork [@left, @right](%x, %x)
        : (!ssa.tensor<f32[n]>, !ssa.tensor<f32[n]>) -> (!ssa.tensor<f32[n]>, !ssa.tensor<f32[k]>)
    """

    name = "ssa.fork"
    functions = irdl.prop_def(ArrayAttr[SymbolRefAttr])
    arguments = irdl.var_operand_def(TensorType)
    outputs = irdl.var_result_def(TensorType)
    assembly_format = (
        "$functions `(` $arguments `)` attr-dict `:` functional-type($arguments, $outputs)"
    )

    def calls(self) -> Iterator[tuple["FuncOp", Sequence[SSAValue]]]:
        """Each function with its operands."""
        start = 0
        for name in self.functions:
            callee = SymbolTable.lookup_symbol(self, name)
            if callee is None or callee.name != "ssa.func":
                raise VerifyException(f"{name} is not an ssa.func")
            end = start + len(cast("FuncOp", callee).entry.args)
            yield cast("FuncOp", callee), self.arguments[start:end]
            start = end

    def verify_(self) -> None:
        caller, calls = cast(Operation, self.parent_op()), list(self.calls())
        parameters = [x for callee, _ in calls for x in callee.entry.args]
        results: list[TensorType] = []
        for callee, _ in calls:
            is_valid = callee.is_before_in_block(caller) and not callee.updates
            expect(is_valid, f"@{callee.sym_name.data} must stand earlier, and update nothing")
            signature = cast(CallableOpInterface, callee.get_trait(CallableOpInterface))
            results += cast(Sequence[TensorType], signature.get_result_types(callee))
        given, taken = (
            [(spec_of(x).dtype, spec_of(x).rank, is_memory(x)) for x in values]
            for values in (self.arguments, parameters)
        )
        expect(given == taken, "the operands must match the functions' parameters")
        stated = [(spec_of(x).dtype, spec_of(x).rank) for x in self.outputs]
        is_valid = stated == [(type.data.dtype, type.data.rank) for type in results]
        expect(is_valid, "the results must match those of the functions")
        for x, parameter in zip(self.arguments, parameters, strict=True):
            if is_written(parameter) and list(self.arguments).count(x) > 1:
                raise VerifyException("memory that one function writes cannot go to another")


def written_memories(op: Operation) -> list[SSAValue]:
    if isinstance(op, ForkOp):
        pairs = (
            pair
            for callee, operands in op.calls()
            for pair in zip(operands, callee.entry.args, strict=False)
        )
        return [x for x, parameter in pairs if is_written(parameter)]
    return [op.memory] if isinstance(op, StoreOp) else []


def is_written(parameter: SSAValue) -> bool:
    users = {use.operation for use in parameter.uses} if is_memory(parameter) else ()
    return any(parameter in written_memories(user) for user in users)


def verify_memory(parameter: SSAValue) -> None:
    dtype, shape = spec_of(parameter)
    expect((dtype.name, len(shape)) == ("u8", 1), "memory is a vector of ui8")
    for use in parameter.uses:
        op = use.operation
        is_accessed = isinstance(op, LoadOp | ForkOp) or (isinstance(op, StoreOp) and use.index)
        expect(bool(is_accessed), f"memory is no value, so {op.name} cannot take it")
