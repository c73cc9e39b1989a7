"""The rules of yield and await, which leave consumers and `entry` nothing to race for."""

from collections.abc import Sequence

from cubelet.dialects import graph
from cubelet.dialects.graph import Node, Symbols, error_at
from cubelet.passes.graph.effects import EffectAnalysis, names_used

_Pending = dict[graph.YieldOp, None]
"""The yields that may not have been awaited yet."""


def check_consumers(symbols: Symbols) -> None:
    for name, block in symbols.blocks.items():
        handovers = [node for node in block.all_nodes() if isinstance(node, graph.HandoverOp)]
        if handovers and name in symbols.consumers:
            _check_consumer(block, handovers)
        elif handovers and name != graph.ENTRY:
            raise error_at(handovers[0], f"'{name}' is a branch's target, so it is no consumer")
    if symbols.consumers:
        _visit(symbols.blocks[graph.ENTRY].nodes, {}, EffectAnalysis(symbols), {})


def _check_consumer(block: graph.BlockOp, handovers: Sequence[graph.HandoverOp]) -> None:
    last = block.nodes[-1]
    given_back = last.names if isinstance(last, graph.YieldOp) else []
    for node in handovers:
        if isinstance(node, graph.YieldOp) and node is not last:
            raise error_at(node, "a consumer's yield must be its last node")
    for node in handovers:
        for name in node.names:
            if name not in given_back:
                raise error_at(node, f"this consumer must end by yielding '{name}'")


def _writers(start: graph.YieldOp, analysis: EffectAnalysis) -> dict[str, str]:
    """The consumer that writes each variable."""
    found: dict[str, str] = {}
    for consumer in analysis.symbols.consumers:
        for name in sorted(analysis.of_consumer(consumer, start).writes):
            if found.setdefault(name, consumer) != consumer:
                nodes = analysis.symbols.blocks[consumer].nodes
                node = next(node for node in nodes if name in analysis.of(node).writes)
                both = f"'{found[name]}' and '{consumer}'"
                raise error_at(node, f"the consumers {both} both write '{name}'")
    return found


def _visit(
    nodes: Sequence[Node],
    pending: _Pending,
    analysis: EffectAnalysis,
    known: dict[tuple[object, ...], _Pending],
) -> _Pending:
    for node in nodes:
        if isinstance(node, graph.ReturnOp):
            return {}
        if isinstance(node, graph.AwaitOp):
            pending = {}
        elif isinstance(node, graph.YieldOp):
            if pending:
                raise error_at(node, "this yields again before an await")
            pending = {node: None}
            _writers(node, analysis)
        elif isinstance(node, graph.LoopOp):
            _check_untouched(node, pending, analysis, own_only=True)
            if (key := (node, *pending)) not in known:
                trips, after = analysis.trips_of(node), _visit(node.nodes, pending, analysis, known)
                if trips is None or trips[1:]:
                    _visit(node.nodes, after, analysis, known)
                known[key] = after if trips else pending | after
            pending = known[key]
        else:
            _check_untouched(node, pending, analysis)
    return pending


def _check_untouched(
    node: Node, pending: _Pending, analysis: EffectAnalysis, *, own_only: bool = False
) -> None:
    effects = analysis.of(node)
    if own_only:
        effects = effects._replace(reads=frozenset(names_used(node)), writes=frozenset())
    for start in pending:
        written = analysis.of(start).writes
        taken = effects.writes & (written | set(start.names)) | effects.reads & written
        if taken:
            message = f"'{min(taken)}' belongs to the consumers until the await"
            raise error_at(node, message, "Move this node below the await.")


def shared_caches(analysis: EffectAnalysis) -> set[str]:
    """The persistent variables that one may read while another that runs beside it writes them."""
    symbols, found = analysis.symbols, set[str]()
    for node in symbols.blocks[graph.ENTRY].all_nodes():
        if isinstance(node, graph.YieldOp):
            parties = [analysis.of_consumer(name, node) for name in symbols.consumers]
            parties.append(analysis.of_all(analysis.beside_consumers(node)))
            written = frozenset().union(*(party.writes for party in parties))
            found.update(*(party.reads - party.writes & written for party in parties))
    return found & analysis.persistent
