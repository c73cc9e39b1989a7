"""Puts nodes in the order that their deps ask for."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from cubelet.dialects import graph
from cubelet.dialects.graph import Node, error_at
from cubelet.passes.graph.effects import EffectAnalysis

_Edges = dict[int, set[int]]
"""For each node's place, those of the nodes that must come later."""


def _names_of(node: Node) -> set[str]:
    named = [node.value(name) for name in ("label", "function", "output")]
    return {node.kind, node.kind.replace("_", "."), *(str(x) for x in named if x is not None)}


def _find(dep: graph.DepOp, role: str, place: int, places: dict[str, list[int]]) -> int:
    name = str(dep.value(role))
    if name not in places:
        remedy = "Name a node beside it by its label, operation, kind or output."
        raise error_at(dep, f"this dep names '{name}', but there is no such node", remedy)
    is_wanted_above = role == "after"
    return min(places[name], key=lambda at: ((at < place) != is_wanted_above, abs(at - place)))


def _data_edges(nodes: Sequence[Node], analysis: EffectAnalysis) -> _Edges:
    """The order that meaning needs. All nodes read one more variable, which fences write."""
    later: _Edges = defaultdict(set)
    writer: dict[str | None, int] = {}
    readers: dict[str | None, list[int]] = defaultdict(list)
    for place, node in enumerate(nodes):
        if isinstance(node, graph.DepOp):
            continue
        effects = analysis.of(node)
        # A read may grow a cache, which later slices notice.
        caches = (name for name in effects.reads if analysis.symbols.variables[name].indices)
        written: set[str | None] = {*effects.writes, *analysis.persistent.intersection(caches)}
        if effects.is_fence or effects.may_return:
            written.add(None)
        for name in {None, *effects.reads, *written}:
            if name in writer:
                later[writer[name]].add(place)
            if name in written:
                for reader in readers.pop(name, ()):
                    later[reader].add(place)
                writer[name] = place
            else:
                readers[name].append(place)
    return later


def _order(block: Block, analysis: EffectAnalysis) -> None:
    nodes = [op for op in block.ops if isinstance(op, Node)]
    places: dict[str, list[int]] = defaultdict(list)
    for place, node in enumerate(nodes):
        for name in () if isinstance(node, graph.DepOp) else _names_of(node):
            places[name].append(place)
    later, ranks = _data_edges(nodes, analysis), [float(place) for place in range(len(nodes))]
    for place, node in enumerate(nodes):
        if isinstance(node, graph.DepOp):
            after, before = (_find(node, role, place, places) for role in ("after", "before"))
            later[after].add(place)
            later[place].add(before)
            ranks[place] = before - 0.5
    waiting = [0] * len(nodes)
    for place in (place for targets in later.values() for place in targets):
        waiting[place] += 1
    ready = sorted((ranks[place], place) for place, count in enumerate(waiting) if not count)
    while ready:
        _, place = heapq.heappop(ready)
        block.add_op(block.detach_op(nodes[place]))
        for target in later[place]:
            waiting[target] -= 1
            if not waiting[target]:
                heapq.heappush(ready, (ranks[target], target))
    if any(waiting):
        dep = _dep_on_cycle(nodes, later, waiting)
        after, before = dep.after.data, dep.before.data
        raise error_at(dep, f"this dep forms a cycle: '{after}' cannot come ahead of '{before}'")


def _dep_on_cycle(nodes: Sequence[Node], later: _Edges, waiting: Sequence[int]) -> graph.DepOp:
    earlier = {to: place for place, count in enumerate(waiting) if count for to in later[place]}
    place, path = next(iter(earlier)), dict[int, None]()
    while place not in path:
        path[place] = None
        place = earlier[place]
    cycle = sorted(list(path)[list(path).index(place) :], reverse=True)
    return next(node for place in cycle if isinstance(node := nodes[place], graph.DepOp))


class OrderNodesPass(ModulePass):
    """Moves nodes so that each `graph.dep` stands between the two that it names.

    Needs: `graph-check`. Ensures: a dep asks for no more than a barrier in its place would.
    """

    name = "graph-order-nodes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        blocks = {each.parent: None for each in op.walk() if isinstance(each, graph.DepOp)}
        if blocks and (program := graph.find_program(op)):
            analysis = EffectAnalysis(graph.Symbols(program))
            for block in filter(None, blocks):
                _order(block, analysis)
