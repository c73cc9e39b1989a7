"""From a module at the end of the pipeline to LLVM IR text, and on to an artefact."""

from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from cubelet.core import abi
from cubelet.core.recursion import compiler_stack
from cubelet.core.target import Target
from cubelet.dialects import simd

# Importing these registers their rules.
from cubelet.lowering.llvm import atomics, indexed, memory, services, vectors  # noqa: F401
from cubelet.lowering.llvm.call_graph import is_entry
from cubelet.lowering.llvm.function import refusal
from cubelet.lowering.llvm.functions import emit_entry, emit_function
from cubelet.lowering.llvm.kernels import emit_kernel
from cubelet.lowering.llvm.program import Program


class Emitted(NamedTuple):
    text: str
    entries: tuple[abi.Entry, ...]
    sites: tuple[abi.Site, ...]


@compiler_stack()
def emit_module(module: ModuleOp, target: Target) -> Emitted:
    """Every kernel, and every public function of scalars and arrays, becomes an entry."""
    program = Program(module, target)
    entries: list[abi.Entry] = []
    for op in module.ops:
        if isinstance(op, simd.FuncOp):
            entries.append(emit_kernel(program, op))
        elif not isinstance(op, func.FuncOp):
            raise refusal(op)
        elif op.body.blocks:
            emit_function(program, op)
            if is_entry(op):
                entries.append(emit_entry(program, op))
    return Emitted(str(program), tuple(entries), tuple(program.sites))


def build_artefact(module: ModuleOp, target: Target) -> abi.Artefact:
    from cubelet.lowering.llvm.machine import compile_object  # Text alone needs no LLVM.

    text, entries, sites = emit_module(module, target)
    return abi.Artefact(compile_object(text, target), entries, sites)
