"""What `cubelet.load` does with a file that may hold a graph."""

from collections.abc import Mapping

from cubelet.core.errors import ArgumentError
from cubelet.dialects.context import decode, parse
from cubelet.dialects.graph import find_program
from cubelet.frontends.graph.builder import Graph
from cubelet.frontends.graph.openinfer import read_graph
from cubelet.frontends.graph.program import GraphProgram, compile_graph
from cubelet.frontends.graph.weights import Weights
from cubelet.runtime.settings import Settings


def load_graph(
    data: bytes,
    name: str,
    entry: str | None,
    settings: Settings,
    weights: Weights,
    sizes: Mapping[str, int] | None,
) -> GraphProgram | None:
    text, is_json = decode(data, name), name.lower().endswith(".json")
    module = read_graph(Graph(), text, name).module if is_json else parse(text, name)
    if find_program(module) is None:
        return None
    if entry is not None:
        raise ArgumentError(f"{name} holds a graph, which has no entry point {entry!r}")
    return compile_graph(module, weights, sizes, settings)
