"""Cubelet: GPU-style kernels and NumPy code, compiled to SIMD, multi-core CPU code.

Each name is imported when it is first used, so that a program pays only for the parts it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cubelet.core.errors import ArgumentError, CompileError, Error, KernelError
    from cubelet.core.plugins import Plugin
    from cubelet.frontends.graph.builder import Graph
    from cubelet.frontends.graph.program import GraphProgram
    from cubelet.frontends.kernel.language import *  # noqa: F403
    from cubelet.frontends.numpy.control import cond, while_loop
    from cubelet.frontends.numpy.jit import Jit, jit
    from cubelet.runtime.kernel import Kernel, kernel
    from cubelet.runtime.library import get_threads, set_threads
    from cubelet.runtime.loading import load

_EXPORTS = {
    "core.errors": ("Error", "ArgumentError", "CompileError", "KernelError"),
    "core.plugins": ("Plugin",),
    "frontends.graph.builder": ("Graph",),
    "frontends.graph.program": ("GraphProgram",),
    "frontends.numpy.control": ("cond", "while_loop"),
    "frontends.numpy.jit": ("Jit", "jit"),
    "runtime.kernel": ("Kernel", "kernel"),
    "runtime.library": ("get_threads", "set_threads"),
    "runtime.loading": ("load",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
_SUBMODULES = ("cuda", "onnx")


def _language() -> Any:
    """The names that kernels use, such as `UNIT_POS` and `shared_memory`."""
    return import_module("cubelet.frontends.kernel.language")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        value = getattr(import_module(f"cubelet.{_HOMES[name]}"), name)
    elif name in _SUBMODULES:
        value = import_module(f"cubelet.{name}")
    elif name == "__all__":
        value = [*_HOMES, *_language().__all__]
    elif name == "__version__":
        value = import_module("importlib.metadata").version("cubelet")
    elif not name.startswith("_") and name in _language().__all__:
        value = getattr(_language(), name)
    else:
        raise AttributeError(f"module 'cubelet' has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBMODULES, *__getattr__("__all__")})
