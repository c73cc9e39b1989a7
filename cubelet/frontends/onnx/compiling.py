"""What a session asks of the compiler. A cache hit never imports it, nor so xDSL or onnx."""

import gc
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from cubelet.core.abi import Artefact
from cubelet.core.weights import Weight
from cubelet.frontends.onnx.importer import ENTRY, import_model
from cubelet.frontends.onnx.interface import Array, Variation
from cubelet.frontends.onnx.reading import Model
from cubelet.lowering import pipeline
from cubelet.passes.ssa.phis import ArgumentsToPhisPass
from cubelet.runtime import compiler
from cubelet.runtime.settings import Settings


class Translation:
    """A model in `ssa`, and its weights. Each method but `prepare` uses up the module."""

    def __init__(self, model: Model, variation: Variation) -> None:
        self.model = model
        self.module, self.weights, self.row_dimensions = import_model(model, variation)
        model.drop_pages()

    def compile(self, settings: Settings, show: Callable[[str], None]) -> Artefact:
        names = [step.name for step in pipeline.passes_to(self.module, "llvm", pipeline.Options())]
        names, numbers = [*names, "machine code"], itertools.count()
        kept = sys.getallocatedblocks()

        def between_passes(*_: object) -> None:
            nonlocal kept
            if 3 * sys.getallocatedblocks() > 4 * kept:  # Old IR may outweigh a model's weights.
                gc.collect()
                kept = sys.getallocatedblocks()
            number = next(numbers)
            show(f"step {number + 1} of {len(names)}, {names[number]}")

        between_passes()
        return compiler.compile_module(self.module, settings, after_each=between_passes)

    def prepare(self, texts: Sequence[str]) -> Iterator[Array]:
        """The weights as the code takes them, one by one."""
        return (each.prepare(self.weights[each.name]) for each in map(Weight.from_text, texts))

    def interpreter(self, settings: Settings) -> Callable[..., Sequence[Any]]:
        from cubelet.interpreter import interpret

        module, weights = self.module, [array.copy() for array in self.weights.values()]
        return lambda *values: interpret(module, settings.cpu).call(ENTRY, [*values, *weights])

    def with_phis(self) -> ModuleOp:
        ArgumentsToPhisPass().apply(Context(), self.module)
        return self.module

    def text(self, stage: str, settings: Settings) -> str:
        return compiler.stage_text(self.with_phis(), stage, settings)

    def explain(
        self, settings: Settings, values: Sequence[Array] | None, compiles: list[str]
    ) -> str:
        from cubelet.runtime.explaining import explain_plan

        entry = None if values is None else ENTRY
        return explain_plan(self.module, settings, entry, values or (), self.weights, compiles)
