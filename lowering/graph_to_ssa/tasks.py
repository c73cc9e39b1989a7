"""A yield: each consumer, and what `entry` does until its await, is a function of one `ssa.fork`.

The rules of yield leave `entry` no way to notice that the consumers have ended before the await.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from xdsl.dialects.builtin import ArrayAttr, SymbolRefAttr
from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import U8
from cubelet.dialects import graph, ssa
from cubelet.dialects.graph import Access, Node
from cubelet.dialects.ssa import TensorSpec, spec_of
from cubelet.dialects.ssa.effects import is_memory
from cubelet.dialects.ssa.function import Layout
from cubelet.lowering.graph_to_ssa.caches import CacheAccess
from cubelet.lowering.graph_to_ssa.frame import Unusable, Value
from cubelet.lowering.graph_to_ssa.layout import STEP, Key
from cubelet.passes.graph.effects import Effects, Names

if TYPE_CHECKING:
    from cubelet.lowering.graph_to_ssa.control import Function


class _Task(NamedTuple):
    track: str
    nodes: Sequence[Node]
    effects: Effects
    """Those that the rest of the program notices."""


class _Built(NamedTuple):
    function: ssa.FuncOp
    arguments: list[SSAValue]
    results: dict[Key, Value | Unusable]
    """In the function's own values and symbols."""


def fork(caller: "Function", node: graph.YieldOp, live_after: Mapping[Node, Names]) -> list[Node]:
    """Gives the nodes of `entry` that it has built along with the consumers."""
    b, analysis, symbols = caller.b, caller.analysis, caller.symbols
    if not symbols.consumers:
        return []
    tasks = [
        _Task(name, symbols.blocks[name].nodes, analysis.of_consumer(name, node))
        for name in symbols.consumers
    ]
    live = live_after[node]
    if beside := analysis.beside_consumers(node):
        tasks.append(_Task(graph.ENTRY, beside, analysis.of_all(beside)))
        live = next(names for each, names in live_after.items() if each.prev_op is beside[-1])
    written = frozenset().union(*(task.effects.writes for task in tasks))
    shared = frozenset().union(*(task.effects.reads - task.effects.writes for task in tasks))
    copies = {
        name: CacheAccess(caller, Access(name)).copy_entries()
        for name in sorted(written & shared & caller.layout.caches.keys())
    }
    built = [_build(caller, task, live, copies) for task in tasks]
    results = [(key, x, each) for each in built for key, x in each.results.items()]
    renamed: dict[tuple[ssa.FuncOp, Dim], Dim] = {}

    def outer_extent(extent: Dim, function: ssa.FuncOp) -> Dim:
        given = dims.symbols_of(*(n for x in function.entry.args for n in spec_of(x).shape))
        if (key := (function, extent)) not in renamed:
            renamed[key] = extent if dims.symbols_of(extent) <= given else b.new_symbol("n")
        return renamed[key]

    specs = [
        TensorSpec(dtype, tuple(outer_extent(extent, each.function) for extent in shape))
        for _, x, each in results
        if isinstance(x, Value)
        for dtype, shape in [spec_of(x.tensor)]
    ]
    op = ssa.ForkOp.create(
        operands=[x for each in built for x in each.arguments],
        result_types=list(map(ssa.tensor_type, specs)),
        properties={"functions": ArrayAttr(SymbolRefAttr(x.function.sym_name) for x in built)},
    )
    outputs = iter(b.insert(op).results)
    for key, x, _ in results:
        caller.scope.values[key] = Value(next(outputs), x.element) if isinstance(x, Value) else x
    return beside


def _build(caller: "Function", task: _Task, live: Names, copies: Mapping[str, SSAValue]) -> _Built:
    effects, caches = task.effects, caller.layout.caches
    kept = effects.writes & live
    keys: list[Key] = [STEP, *sorted(effects.reads | kept - effects.replaces)]
    results: list[Key] = [name for name in sorted(kept) if name not in caches]
    memories = {("trace", task.track): caller.memories.get(("trace", task.track))}
    for name in sorted(effects.reads & caches.keys()):
        keys += caches[name].keys("size") + caches[name].keys("capacity")
        memories["entries", name] = copies.get(name) or caller.memories["entries", name]
        if name in effects.writes:
            memories |= {(what, name): caller.memories[what, name] for what in ("entries", "log")}
        if name in effects.writes or task.track == graph.ENTRY:
            results += caches[name].keys("size")
    values = {key: caller.scope.values[key] for key in keys if key in caller.scope.values}
    indices = caller.indices if task.track == graph.ENTRY else {}
    tensors = [x.tensor for x in values.values() if isinstance(x, Value)]
    given = [*tensors, *indices.values(), *filter(None, memories.values())]
    callee, inner, arguments = _declare(caller, task.track, given)
    callee.scope.values = {
        key: Value(inner[x.tensor], x.element) if isinstance(x, Value) else x
        for key, x in values.items()
    }
    callee.indices = {name: inner[x] for name, x in indices.items()}
    callee.memories = {key: inner[x] for key, x in memories.items() if x}
    callee.depth = caller.depth - 1 if task.track == graph.ENTRY else 0
    callee.run_to_end(task.nodes, kept)
    found = {key: callee.find(key) for key in results}
    callee.b.ret([x.tensor for x in found.values() if isinstance(x, Value)])
    caller.module.functions.append(callee.b.function)
    return _Built(callee.b.function, arguments, found)


def _declare(
    caller: "Function", track: str, given: Sequence[SSAValue]
) -> tuple["Function", dict[SSAValue, SSAValue], list[SSAValue]]:
    """A function that has the caller's symbols, its value for each given one, and its arguments."""
    b = caller.b
    arguments = [x for x in dict.fromkeys(given) if ssa.literal_of(x) is None]
    extents = [extent for x in arguments for extent in spec_of(x).shape]
    # An empty tensor brings each symbol that is no argument's extent.
    for name in sorted(dims.symbols_of(*extents, *caller.sizes.values())):
        if dims.symbol(name) not in extents:
            arguments.append(b.full((dims.symbol(name), 0), 0, U8))
    parameters = [
        ssa.Parameter(x.name_hint or f"arg{place}", spec_of(x), _layout_of(x))
        for place, x in enumerate(arguments)
    ]
    name = f"{track}.{len(caller.module.functions)}"
    builder = ssa.Builder.for_function(name, parameters, b.location)
    inner: dict[SSAValue, SSAValue] = dict(zip(arguments, builder.block.args, strict=True))
    for x in given:
        if (literal := ssa.literal_of(x)) is not None:
            inner[x] = builder.constant(literal)
    return type(caller)(builder, caller.module, caller.sizes, track), inner, arguments


def _layout_of(x: SSAValue) -> Layout:
    return "memory" if is_memory(x) else "dense" if spec_of(x).shape else "scalar"
