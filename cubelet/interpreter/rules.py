"""A brief way to give xDSL the rules of ops that run in lanes."""

from collections.abc import Callable
from typing import Any

from xdsl.interpreter import InterpreterFunctions, PythonValues, impl, register_impls
from xdsl.ir import Operation

Rule = Callable[..., Any]
"""Takes the machine, the op and its operands' values. Gives the result, or several."""


class Rules:
    """A table of rules. Calling it gives them in the form that `Interpreter` registers."""

    def __init__(self, *parts: "Rules") -> None:
        self.methods: dict[str, Any] = {}
        for part in parts:
            self.methods |= part.methods

    def of(self, *op_types: type[Operation]) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            def run(_: Any, machine: Any, op: Operation, inputs: PythonValues) -> PythonValues:
                result = rule(machine, op, *inputs)
                return (result,) if len(op.results) == 1 else tuple(result) if op.results else ()

            self.methods.update({op_type.name: impl(op_type)(run) for op_type in op_types})
            return rule

        return register

    def __call__(self) -> InterpreterFunctions:
        return register_impls(type("Functions", (InterpreterFunctions,), self.methods))()
