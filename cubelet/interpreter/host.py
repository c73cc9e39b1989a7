"""The rules of xDSL's `func` and `cf`, on values with lanes."""

from typing import cast

from xdsl.dialects import cf, func
from xdsl.interpreter import (
    Interpreter,
    InterpreterFunctions,
    PythonValues,
    ReturnedValues,
    Successor,
    TerminatorValue,
    impl,
    impl_callable,
    impl_terminator,
    register_impls,
)

from cubelet.core.abi import MAX_CALL_DEPTH
from cubelet.interpreter.machine import Machine

Jump = tuple[TerminatorValue, PythonValues]


@register_impls
class FuncFunctions(InterpreterFunctions):
    @impl_callable(func.FuncOp)
    def run(self, machine: Interpreter, op: func.FuncOp, inputs: PythonValues) -> PythonValues:
        if not op.body.blocks:
            machine.raise_error(f"{op.sym_name} has no body")
        return cast(Machine, machine).run_body(op.body, inputs)

    @impl(func.CallOp)
    def call(self, interpreter: Interpreter, op: func.CallOp, inputs: PythonValues) -> PythonValues:
        machine = cast(Machine, interpreter)
        if machine.call_depth >= MAX_CALL_DEPTH:
            template = f"recursion is more than {MAX_CALL_DEPTH} calls deep"
            machine.lanes.fail(int(machine.lanes.rows[0]), op, "error", template)
        machine.call_depth += 1
        try:
            return machine.call_op(machine.symbols[op.callee.root_reference.data], inputs)
        finally:
            machine.call_depth -= 1

    @impl_terminator(func.ReturnOp)
    def finish(self, machine: Interpreter, op: func.ReturnOp, inputs: PythonValues) -> Jump:
        return ReturnedValues(inputs), ()


@register_impls
class CfFunctions(InterpreterFunctions):
    @impl_terminator(cf.BranchOp)
    def jump(self, machine: Interpreter, op: cf.BranchOp, inputs: PythonValues) -> Jump:
        return Successor(op.successor, inputs), ()

    @impl_terminator(cf.ConditionalBranchOp)
    def branch(
        self, machine: Interpreter, op: cf.ConditionalBranchOp, inputs: PythonValues
    ) -> Jump:
        if inputs[0][0]:
            return Successor(op.then_block, machine.get_values(op.then_arguments)), ()
        return Successor(op.else_block, machine.get_values(op.else_arguments)), ()
