"""Which variables a node or a run of nodes reads and writes, through branches and consumers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cubelet.dialects import graph
from cubelet.dialects.graph import Access, Node, Symbols
from cubelet.dialects.graph.functions import names_in
from cubelet.dialects.graph.signatures import ssa_function

Names = frozenset[str]


class Effects(NamedTuple):
    reads: Names = frozenset()
    """What may be read before it is written."""
    writes: Names = frozenset()
    """What may be written. A read of a cache, though it may grow it, is no write."""
    replaces: Names = frozenset()
    """What is sure to get a whole new value."""
    may_return: bool = False
    is_fence: bool = False
    """Whether it holds a barrier, a yield or an await."""


def accesses_of(node: Node) -> Iterator[Access]:
    """The variables that the node itself reads as values, or uses as a cache."""
    values = [node.value("source"), node.value("cache"), *node.value("inputs", ())]
    yield from (value for value in values if isinstance(value, Access))


def names_used(node: Node) -> Iterator[str]:
    """The names that the node itself reads, some of which are sizes or loop indices."""
    for access in accesses_of(node):
        yield from (access.name, *(term for term in access.terms() if isinstance(term, str)))
    if isinstance(node, graph.OpOp) and ssa_function(node.operation):
        yield from names_in(node.options)
    elif isinstance(node, graph.OpOp):
        yield from (value.name for value in node.options.values() if isinstance(value, Access))
    named = map(node.value, ("cond", "target", "start", "end"))
    yield from (name for name in named if isinstance(name, str))


class EffectAnalysis:
    """Needs a program in which no block reaches itself."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.persistent = frozenset(each.name for each in symbols.of_kind("persistent"))
        self._nodes: dict[Node, Effects] = {}
        self._blocks: dict[str, Effects] = {}

    def of_block(self, name: str) -> Effects:
        if name not in self._blocks:
            effects = self.of_all(self.symbols.blocks[name].nodes)
            self._blocks[name] = effects._replace(may_return=False)
        return self._blocks[name]

    def of_all(self, nodes: Iterable[Node]) -> Effects:
        reads, writes, replaces = set[str](), set[str](), set[str]()
        may_return = is_fence = False
        for node in nodes:
            effects = self.of(node)
            reads |= effects.reads - replaces
            writes |= effects.writes
            may_return |= effects.may_return
            is_fence |= effects.is_fence
            if not may_return:
                replaces |= effects.replaces
        return Effects(
            frozenset(reads), frozenset(writes), frozenset(replaces), may_return, is_fence
        )

    def of(self, node: Node) -> Effects:
        if node not in self._nodes:
            effects = self._without_reads(node)
            own = frozenset(names_used(node)) & self.symbols.variables.keys()
            self._nodes[node] = effects._replace(reads=effects.reads | own)
        return self._nodes[node]

    def _without_reads(self, node: Node) -> Effects:
        if isinstance(node, graph.LoopOp):
            body = self.of_all(node.nodes)
            return body if self.trips_of(node) else body._replace(replaces=frozenset())
        if isinstance(node, graph.BranchOp):
            first, last = (self.of_block(node.targets[place]) for place in (0, -1))
            either = first.reads | last.reads, first.writes | last.writes
            is_fence = first.is_fence or last.is_fence
            return Effects(*either, first.replaces & last.replaces, False, is_fence)
        if isinstance(node, graph.YieldOp) and block_of(node) == graph.ENTRY:
            consumers = [self.of_consumer(name, node) for name in self.symbols.consumers]
            reads = frozenset().union(*(each.reads | each.writes for each in consumers))
            return Effects(reads, frozenset().union(*(c.writes for c in consumers)), is_fence=True)
        if isinstance(node, graph.CacheWriteOp | graph.CacheResetOp):
            return Effects(writes=frozenset([node.cache.data.name]))
        written = frozenset(map(node.value, ("output", "variable", "target"))) - {None}
        is_fence = isinstance(node, graph.BarrierOp | graph.HandoverOp)
        return Effects(frozenset(), written, written, isinstance(node, graph.ReturnOp), is_fence)

    def of_consumer(self, name: str, start: graph.YieldOp) -> Effects:
        """What the rest of the program notices of a consumer."""
        effects, yielded = self.of_block(name), frozenset(start.names)
        hidden = {each.name for each in self.symbols.inputs} - yielded
        return Effects(effects.reads - hidden, effects.writes & (yielded | self.persistent))

    def trips_of(self, loop: graph.LoopOp) -> range | None:
        """The values of the index, if they are known."""
        sizes, terms = self.symbols.sizes, (loop.start.data, loop.end.data)
        start, end = (sizes.get(term) if isinstance(term, str) else term for term in terms)
        return None if start is None or end is None else range(start, end)

    def live_after_each(
        self, nodes: Sequence[Node], live_at_end: Names, live_at_return: Names
    ) -> dict[Node, Names]:
        """The variables whose values may still be needed, after each node that joins paths."""
        live, found = set(live_at_end), dict[Node, Names]()
        for node in reversed(nodes):
            if isinstance(node, graph.BranchOp | graph.LoopOp | graph.HandoverOp):
                found[node] = frozenset(live)
            effects = self.of(node)
            live -= live.copy() if isinstance(node, graph.ReturnOp) else effects.replaces
            live |= effects.reads | (live_at_return if effects.may_return else set())
        return found

    def beside_consumers(self, start: graph.YieldOp) -> list[Node]:
        """The nodes between a yield and its await, if they can run beside the consumers."""
        nodes: list[Node] = []
        node = start.next_op
        while isinstance(node, Node) and not isinstance(node, graph.AwaitOp):
            is_handover = any(isinstance(inner, graph.HandoverOp) for inner in node.walk())
            if is_handover or self.of(node).may_return:
                return []
            nodes.append(node)
            node = node.next_op
        return nodes if node is not None else []


def block_of(node: Node) -> str:
    parent = node.parent_op()
    while not isinstance(parent, graph.BlockOp):
        assert parent is not None
        parent = parent.parent_op()
    return parent.block_name.data
