"""The registry that says how each op is written in LLVM IR. A plug-in adds its own ops to it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from xdsl.ir import Operation

from cubelet.core.plugins import plugins_for

if TYPE_CHECKING:
    from cubelet.lowering.llvm.function import Function

OpT = TypeVar("OpT", bound=Operation)
Rule = Callable[["Function", OpT], None]

RULES: dict[type[Operation], Callable[[Any, Any], None]] = {}


def rule(*op_types: type[OpT]) -> Callable[[Rule[OpT]], Rule[OpT]]:
    """Register a function that appends an op's code to a `Function`, and defines its results."""

    def register(emit: Rule[OpT]) -> Rule[OpT]:
        RULES.update(dict.fromkeys(op_types, emit))
        return emit

    return register


def plugin_rule(op: Operation) -> Callable[[Any, Any], None] | None:
    """An op's rule, once the plug-ins of its dialect have registered theirs."""
    for plugin in plugins_for({op.dialect_name()}):
        if plugin.llvm:
            plugin.load(plugin.llvm)
    return RULES.get(type(op))
