"""Which functions are pure helpers, and which can call themselves."""

from graphlib import CycleError, TopologicalSorter
from typing import cast

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp, VectorType
from xdsl.ir import Operation
from xdsl.traits import Pure

from cubelet.core.errors import CompileError
from cubelet.dialects import simd
from cubelet.dialects.locations import source_of
from cubelet.dialects.storage_types import ArrayType

_TRANSPARENT = (scf.IfOp, scf.WhileOp, func.CallOp, func.ReturnOp)
# Helpers that each call the next twice would otherwise grow exponentially.
_MAX_INLINED_OPS = 2000


def is_entry(function: func.FuncOp) -> bool:
    """Whether Python may call a function: it is public, and takes and gives no vectors."""
    types = (*function.function_type.inputs, *function.function_type.outputs)
    return is_public(function) and not any(isinstance(type, VectorType) for type in types)


def is_public(function: func.FuncOp) -> bool:
    return function.sym_visibility is None or function.sym_visibility.data == "public"


class CallGraph:
    def __init__(self, module: ModuleOp) -> None:
        self._by_name = {
            op.sym_name.data: op
            for op in module.ops
            if isinstance(op, simd.FuncOp) or (isinstance(op, func.FuncOp) and op.body.blocks)
        }
        self.helpers: set[Operation] = set()
        """Functions of scalars and vectors that have no effects and cannot fail."""
        self.inlined: dict[Operation, int] = {}
        """The helpers to inline, each with the number of ops that it then brings."""
        self.recursive: set[Operation] = set()
        """At least one function of each cycle of calls."""

        bodies = {
            f: list(f.walk())[1:] for f in self._by_name.values() if isinstance(f, func.FuncOp)
        }
        callees = {
            function: [self.callee(op) for op in ops if isinstance(op, func.CallOp)]
            for function, ops in bodies.items()
        }
        for function in self._callees_first(dict(callees)):
            called, ops = callees[function], bodies[function]
            if self.helpers.issuperset(called) and _may_be_helper(function, ops):
                self.helpers.add(function)
                size = len(ops) + sum(self.inlined.get(callee, 0) for callee in called)
                if size <= _MAX_INLINED_OPS and "cold" not in function.attributes:
                    self.inlined[function] = size

    def find(self, user: Operation, name: str) -> simd.FuncOp | func.FuncOp:
        if name not in self._by_name:
            raise CompileError(f"'{name}' has no body that can be compiled", source_of(user))
        return self._by_name[name]

    def callee(self, call: func.CallOp) -> func.FuncOp:
        return cast(func.FuncOp, self.find(call, call.callee.string_value()))

    def _callees_first(self, callees: dict[func.FuncOp, list[func.FuncOp]]) -> list[func.FuncOp]:
        """Take a function out of each cycle, and sort the rest."""
        while True:
            try:
                return list(TopologicalSorter(callees).static_order())
            except CycleError as error:
                self.recursive.add(function := error.args[1][0])
                del callees[function]


def _may_be_helper(function: func.FuncOp, ops: list[Operation]) -> bool:
    one_of_each = {type(op): op for op in ops}.values()
    return (
        not is_entry(function)
        and not any(isinstance(type, ArrayType) for type in function.function_type.inputs)
        and all(isinstance(op, _TRANSPARENT) or op.has_trait(Pure) for op in one_of_each)
    )
