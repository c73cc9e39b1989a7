"""What a dialect needs beyond xDSL's own entry points, for other packages and for ours alike."""

import sys
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cache
from pkgutil import resolve_name
from typing import Any, TypeVar

from cubelet.core.errors import Error

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Plugin:
    """The object that an entry point in the group `cubelet.plugins` names.

    It names its parts as `module:object`, and each is imported only when some IR needs it.
    """

    dialects: Sequence[str]
    """It takes part in a compile if the IR has an op of one of these."""
    passes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a level, the passes that run when IR reaches it, ahead of the level's own."""
    interpreter: str = ""
    """Something to call for the `InterpreterFunctions` of its ops."""
    llvm: str = ""
    """A module that registers emission rules for ops that stay until the end."""
    scalar_ops: str = ""
    """A module that adds rows to the scalar table. It is imported before any text is parsed."""
    name: str = "cubelet"
    """For messages. The name of the entry point takes its place."""

    def load(self, part: str) -> Any:
        try:
            return resolve_name(part)
        except Exception as error:
            raise broken(self.name, error) from error


_MLIR = Plugin(
    ("arith", "math", "memref", "scf", "cf", "func"),
    passes={"kernel": ("cubelet.lowering.mlir_to_kernel:MlirToKernelPass",)},
)
_BUILT_IN = (
    Plugin(("ssa",), interpreter="cubelet.interpreter.ssa:SsaFunctions"),
    Plugin(("kernel",), interpreter="cubelet.interpreter.kernel:KernelFunctions"),
    Plugin(("variable",), interpreter="cubelet.interpreter.variable:VariableFunctions"),
    Plugin(("simd",), interpreter="cubelet.interpreter.simd:SimdFunctions"),
    Plugin(("func",), interpreter="cubelet.interpreter.host:FuncFunctions"),
    Plugin(("cf",), interpreter="cubelet.interpreter.host:CfFunctions"),
    _MLIR,
)
OUR_DIALECTS = frozenset(
    ("builtin", "graph", "ssa", "expr", "kernel", "variable", "simd", *_MLIR.dialects)
)


def broken(name: str, cause: Exception) -> Error:
    return Error(f"the plug-in '{name}' is broken: {type(cause).__name__}: {cause}")


def warn(problem: object) -> None:
    print(f"warning: {problem}", file=sys.stderr)


def load_entry_points(group: str, kind: type[T], skip: Collection[str] = ()) -> dict[str, T]:
    """The objects of a group, by name. One that is broken is reported and left out."""
    from importlib.metadata import entry_points  # Slow, and a plain kernel has no need of it.

    found: dict[str, T] = {}
    for point in sorted(entry_points(group=group), key=lambda point: point.name):
        if point.name in skip:
            continue
        try:
            if not isinstance(loaded := point.load(), kind):
                raise TypeError(f"{point.value} is not a {kind.__name__}")
            found[point.name] = loaded
        except Exception as error:
            warn(broken(point.name, error))
    return found


@cache
def installed() -> tuple[Plugin, ...]:
    found = load_entry_points("cubelet.plugins", Plugin)
    return tuple(replace(plugin, name=name) for name, plugin in found.items())


def plugins_for(dialects: Set[str]) -> list[Plugin]:
    """The plug-ins that IR with these dialects needs."""
    others = () if dialects <= OUR_DIALECTS else installed()
    needed = [plugin for plugin in others if not dialects.isdisjoint(plugin.dialects)]
    if needed:
        dialects = dialects | {"arith"}  # Their passes may lower to ordinary MLIR.
    return needed + [plugin for plugin in _BUILT_IN if not dialects.isdisjoint(plugin.dialects)]


@cache
def load_scalar_ops() -> None:
    for plugin in installed():
        try:
            if plugin.scalar_ops:
                plugin.load(plugin.scalar_ops)
        except Error as error:
            warn(error)
