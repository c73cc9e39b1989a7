"""A checked graph with its weights, and the two ways to run its steps."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from cubelet.core.abi import Entry
from cubelet.core.errors import CapacityError, MismatchError
from cubelet.core.target import find_target
from cubelet.core.weights import Weight, prepare_weights
from cubelet.dialects import graph
from cubelet.dialects.context import to_text
from cubelet.dialects.graph.variables import Contents
from cubelet.dialects.verify import verify
from cubelet.frontends.graph.memory import Memory
from cubelet.frontends.graph.tracing import Marks
from cubelet.lowering.graph_to_ssa.layout import END_MARK, MARK_WORDS, Layout, stack_name
from cubelet.lowering.graph_to_ssa.lower import MAIN, GraphToSsaPass
from cubelet.passes.graph.check import CheckPass
from cubelet.passes.graph.order import OrderNodesPass
from cubelet.runtime import cache
from cubelet.runtime.library import runtime
from cubelet.runtime.program import Program, runnable_target
from cubelet.runtime.settings import Settings
from cubelet.runtime.variants import Variants, make_variant

Convert = Callable[[Sequence[Any]], list[Any]]
"""Checks a step's inputs, and makes dense arrays and NumPy scalars of them."""


class Compiled(NamedTuple):
    program: Program
    entry: Entry
    weights: list[NDArray[Any]]


class Code:
    """What the sessions of a graph share. `module` is bound to `weights`, and is kept."""

    def __init__(
        self, module: ModuleOp, weights: dict[str, NDArray[Any]], settings: Settings
    ) -> None:
        verify(module)
        for step in (CheckPass(), OrderNodesPass()):
            step.apply(Context(), module)
        self.module, self.weights, self.settings = module, weights, settings
        program = graph.find_program(module)
        assert program is not None
        self.symbols = graph.Symbols(program)
        self.layout = Layout(self.symbols)
        self._compiled: dict[bool, Compiled] = {}
        if settings.interpret:  # The errors that only the lowering finds are the same either way.
            GraphToSsaPass().apply(Context(), module.clone())

    def compiled(self, *, is_traced: bool) -> Compiled:
        with cache.COMPILE_LOCK:
            if is_traced not in self._compiled:
                self._compiled[is_traced] = self._compile(is_traced)
            return self._compiled[is_traced]

    def _compile(self, is_traced: bool) -> Compiled:
        module = self.module.clone()
        (graph.find_program(module) or self.symbols.program).update(traced=is_traced)
        text = to_text(module, locations=True)
        key = cache.make_key(runnable_target(self.settings.cpu), "graph", text, self.settings)
        if (artefact := cache.load(key)) is None:
            from cubelet.runtime import compiler

            is_storable = not compiler.may_use_plug_ins(module)
            artefact = compiler.compile_module(module, self.settings)
            if is_storable:
                cache.store(key, artefact)
        program = Program(artefact)
        entry = program.entries[MAIN]
        arrays = self.with_stacks([Weight.from_text(text).name for text in entry.weights])
        return Compiled(program, entry, prepare_weights(entry.weights, arrays))

    def with_stacks(self, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        """The weights, and those among `names` that hold a whole family."""
        return self.weights | {
            stack_name(family): np.stack([self.weights[family.key_of(m)] for m in family.members])
            for family in self.symbols.variables.values()
            if family.members and stack_name(family) in names
        }


class NativeEngine:
    """`call(*inputs)` is native throughout. If it raises, `recover` must follow."""

    def __init__(self, code: Code, convert: Convert) -> None:
        self.code, self.convert = code, convert
        self.is_traced = False
        self.restore(None)

    def restore(self, contents: Mapping[str, Contents] | None) -> None:
        self.memory = Memory(self.code.layout, contents)
        self.connect()

    def contents(self) -> dict[str, Contents]:
        return self.memory.contents()

    def set_tracing(self, is_traced: bool) -> None:
        self.is_traced = is_traced
        self.connect()

    def connect(self) -> None:
        """Forget the variants, which hold the addresses of the code and of the memories."""
        program, entry, weights = self.code.compiled(is_traced=self.is_traced)
        bound = [*self.memory.arrays(is_traced=self.is_traced), *weights]
        dispatch, variants, convert = runtime().dispatch, Variants(), self.convert

        def learn(*inputs: Any) -> Any:
            variants.add(variant := make_variant(program, entry, inputs, bound=bound))
            return variant.run(inputs)

        checked = variants.route(learn)
        self.call = partial(dispatch, variants.route(lambda *x: dispatch(checked, *convert(x))))

    def recover(self, error: BaseException, inputs: Sequence[Any]) -> Any:
        """Undo the step. If it only lacked room, make some and run it again."""
        while True:
            self.memory.undo()
            if isinstance(error, MismatchError):
                self.convert(inputs)  # It tells which input is at fault.
            if not isinstance(error, CapacityError):
                self.take_marks()
                raise error
            try:
                self.memory.grow(error)
                self.take_marks()
                self.connect()
                return self.call(*inputs)
            except BaseException as another:
                error = another

    def take_marks(self) -> Marks:
        nodes, marks = self.code.layout.nodes, dict[str, Any]()
        for track, words in self.memory.traces.items():
            rows = words[1 : 1 + MARK_WORDS * words[0]].reshape(-1, MARK_WORDS).tolist()
            marks[track] = [(None if n == END_MARK else nodes[n], *rest) for n, *rest in rows]
            words[0] = 0
        return marks


class InterpretedEngine:
    def __init__(self, code: Code, convert: Convert) -> None:
        from cubelet.interpreter.graph import GraphInterpreter

        target = find_target(code.settings.cpu)
        self.interpreter, self.convert = (
            GraphInterpreter(code.symbols, code.weights, target),
            convert,
        )

    def restore(self, contents: Mapping[str, Contents] | None) -> None:
        self.interpreter.restore(contents) if contents else self.interpreter.reset()

    def contents(self) -> dict[str, Contents]:
        return self.interpreter.contents()

    def set_tracing(self, is_traced: bool) -> None:
        """The interpreter always notes the times."""

    def call(self, *inputs: Any) -> Any:
        return self.interpreter.step(self.convert(inputs))

    def recover(self, error: BaseException, inputs: Sequence[Any]) -> Any:
        raise error

    def take_marks(self) -> Marks:
        return self.interpreter.marks
