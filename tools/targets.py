"""The output formats that `cubelet-opt` adds. It lowers a module first if they need that."""

from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from cubelet.core.target import find_target
from cubelet.lowering import pipeline
from cubelet.tools.dot import DotTarget


@dataclass(frozen=True)
class LlvmTarget(Target, pipeline.Options):
    """LLVM IR, as we emit it or, with `optimize`, as LLVM's optimiser leaves it."""

    name = "llvm"
    optimize: bool = False

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        from cubelet.lowering.llvm import emitter, machine

        target = find_target(self.cpu)
        text = emitter.emit_module(module, target).text
        output.write(machine.optimized_text(text, target) if self.optimize else text)


@dataclass(frozen=True)
class AssemblyTarget(Target, pipeline.Options):
    """Assembly for any CPU that we know, which need not be this machine's."""

    name = "asm"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        from cubelet.lowering.llvm import emitter, machine

        target = find_target(self.cpu)
        output.write(machine.compile_assembly(emitter.emit_module(module, target).text, target))


TARGETS = {"llvm": lambda: LlvmTarget, "asm": lambda: AssemblyTarget, "dot": lambda: DotTarget}
