"""A compiled graph, with the persistent state of one session."""

import os
import threading
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp

from cubelet.core.errors import ArgumentError, Error, without_our_frames
from cubelet.dialects import graph
from cubelet.dialects.context import parse, to_text
from cubelet.dialects.graph.variables import Contents
from cubelet.dialects.verify import verify
from cubelet.frontends.graph import saving
from cubelet.frontends.graph.engines import Code, InterpretedEngine, NativeEngine
from cubelet.frontends.graph.inputs import Inputs
from cubelet.frontends.graph.memory import first_value
from cubelet.frontends.graph.tracing import Trace
from cubelet.frontends.graph.weights import Weights, bind
from cubelet.runtime.settings import Settings

Path = str | os.PathLike[str]


def compile_graph(
    module: ModuleOp, weights: Weights, sizes: Mapping[str, int] | None, settings: Settings
) -> "GraphProgram":
    """The module holds a `graph.program`, and is used up."""
    verify(module)
    program = graph.find_program(module)
    assert program is not None
    program.properties.pop("traced", None)
    return GraphProgram(Code(module, bind(program, weights, sizes), _resolved(settings)))


def _resolved(settings: Settings) -> Settings:
    """The sanitizer is for kernels that people write, and a graph has none."""
    return settings.with_environment()._replace(sanitize=False)


class GraphProgram:
    """Steps from several threads take turns. For more at once, give each thread a `session()`."""

    def __init__(self, code: Code) -> None:
        self._code, self._inputs = code, Inputs(code.layout)
        engine = InterpretedEngine if code.settings.interpret else NativeEngine
        self._engine = engine(code, self._inputs.convert)
        self._usual_names = self._inputs.names if self._inputs.are_plain else None
        self._outputs = tuple(variable.name for variable in code.symbols.outputs)
        self._lock = threading.Lock()
        self._trace: Trace | None = None

    @property
    def inputs(self) -> dict[str, graph.Type]:
        """The dtype and the shape of each dynamic variable."""
        return {each.name: each.op.value("type") for each in self._code.symbols.inputs}

    @property
    def sizes(self) -> dict[str, int]:
        return dict(self._code.symbols.sizes)

    def step(self, /, **inputs: Any) -> dict[str, Any]:
        """Run `entry`, and give the volatile variables. If it raises, the state is unchanged."""
        try:
            is_usual = tuple(inputs) == self._usual_names
            values = inputs.values() if is_usual else self._inputs.arrange(inputs)
            with self._lock:
                try:
                    results = self._engine.call(*values)
                except BaseException as error:
                    results = self._engine.recover(error, list(values))
                if self._trace:
                    self._trace.add_step(self._engine.take_marks())
        except Error as error:
            error.__traceback__ = error.__context__ = None
            raise
        return dict(zip(self._outputs, results if type(results) is tuple else (results,)))  # noqa: B905

    def session(self) -> "GraphProgram":
        """Another session, with fresh state, over the same code and weights."""
        return GraphProgram(self._code)

    def reset(self) -> None:
        """Put all persistent variables back as they were at first."""
        with self._lock:
            self._engine.restore(None)

    def _contents(self) -> dict[str, Contents]:
        with self._lock:
            return self._engine.contents()

    def state(self) -> dict[str, Any]:
        """A copy of each persistent variable, as a cache read of all of it would give."""
        symbols, found = self._code.symbols, dict[str, NDArray[Any]]()
        for name, (extents, indices, entries) in self._contents().items():
            variable = symbols.variables[name]
            dense = np.zeros((*extents, *entries.shape[1:]), entries.dtype)
            dense[(..., *map(slice, symbols.static_shape(variable)))] = first_value(variable)
            dense[None][(np.zeros(len(indices), int), *indices.T)] = entries
            found[name] = dense[()]
        return found

    @without_our_frames
    def save_state(self, path: Path) -> None:
        """Write the persistent variables. The file is replaced whole, or not at all."""
        saving.save_state(path, self._code.symbols, self._contents())

    @without_our_frames
    def load_state(self, path: Path) -> None:
        """Take the persistent variables from a file. If it raises, they are unchanged."""
        contents = saving.read_state(path, self._code.symbols)
        with self._lock:
            self._engine.restore(contents)

    @contextmanager
    def trace(self, path: Path | None = None) -> Generator[Trace]:
        """Time each node of the steps inside, unfused, and then write a file for Perfetto."""
        with self._lock:
            if self._trace:
                raise ArgumentError("this session is being traced already")
            self._engine.set_tracing(True)
            self._trace = trace = Trace(self._code.symbols)
        try:
            yield trace
        finally:
            with self._lock:
                self._trace = None
                self._engine.set_tracing(False)
            if path is not None:
                trace.save(path)

    @without_our_frames
    def ir(self, *, stage: str = "graph", **_: Any) -> str:
        """The program at a dialect's level, or as `llvm` or `asm`, whatever the inputs."""
        from cubelet.runtime import compiler

        return compiler.stage_text(self._code.module.clone(), stage, self._code.settings)

    @without_our_frames
    def explain(self, **_: Any) -> str:
        """What the optimiser did with the program."""
        from cubelet.runtime import compiler

        return compiler.explain(self._code.module.clone(), self._code.settings)

    def __repr__(self) -> str:
        return (
            f"<cubelet graph of ({', '.join(self._inputs.names)}) -> ({', '.join(self._outputs)})>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """It travels as text, weights and state, and is compiled for the CPU that it lands on."""
        code = self._code
        text = to_text(code.module, locations=True)
        return _unpickle, (text, code.weights, code.settings._replace(cpu=""), self._contents())


def _unpickle(
    text: str, weights: dict[str, NDArray[Any]], settings: Settings, state: dict[str, Contents]
) -> GraphProgram:
    program = GraphProgram(Code(parse(text, "<pickled graph>"), weights, _resolved(settings)))
    program._engine.restore(state)
    return program
