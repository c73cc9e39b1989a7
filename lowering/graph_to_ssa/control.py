"""Runs of nodes, with their branches, loops and returns. A branch's block is built in its place."""

from collections.abc import Sequence
from itertools import count

from xdsl.ir import Block, SSAValue
from xdsl.utils.exceptions import VerifyException

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, I64
from cubelet.dialects import graph, ssa
from cubelet.dialects.graph import Node
from cubelet.dialects.ssa import TensorSpec
from cubelet.lowering.graph_to_ssa import tasks
from cubelet.lowering.graph_to_ssa.frame import Frame, Unusable, Value
from cubelet.lowering.graph_to_ssa.joins import End, Merged, enter_with, join, merge, type_of
from cubelet.lowering.graph_to_ssa.layout import END_MARK, FULL_TRACE, MARK_WORDS, WORD, Key, Layout
from cubelet.lowering.graph_to_ssa.nodes import RULES
from cubelet.passes.graph.check import MAX_NODES
from cubelet.passes.graph.effects import Names, accesses_of

MAX_UNROLLED = 256


class Module:
    """What the functions of one program share."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.functions: list[ssa.FuncOp] = []
        self.numbers = {node: number for number, node in enumerate(layout.nodes)}
        self.built = count()


class Function(Frame):
    def __init__(self, b: ssa.Builder, module: Module, sizes: dict[str, Dim], track: str) -> None:
        super().__init__(b, module.layout, sizes)
        self.module, self.analysis, self.track = module, module.layout.analysis, track
        self.depth = 0
        self.returns: list[End] = []
        """The ends of the returns in the block that is being built."""
        self.live_at_return: Names = frozenset()

    def end(self) -> End:
        return End(self.b.block, self.scope)

    def run_to_end(self, nodes: Sequence[Node], live: Names) -> None:
        """Build all of the function but its return."""
        join(self, self.call(nodes, live), live)
        self.mark(END_MARK, self.depth + 1)

    def call(self, nodes: Sequence[Node], live: Names) -> list[End]:
        outer = self.returns, self.live_at_return
        self.returns, self.live_at_return = [], live
        ends = [self.end()] if self.run(nodes, live) else []
        ends, (self.returns, self.live_at_return) = self.returns + ends, outer
        return ends

    def run(self, nodes: Sequence[Node], live: Names) -> bool:
        """Gives whether control may get past the nodes."""
        live_after = self.analysis.live_after_each(nodes, live, self.live_at_return)
        done: set[Node] = set()
        self.depth += 1
        try:
            for node in (node for node in nodes if node not in done):
                self.b.location = node.location
                if next(self.module.built) > MAX_NODES:
                    raise self.b.error(
                        f"with its loops unrolled, a graph has at most {MAX_NODES} nodes"
                    )
                self.mark(self.module.numbers[node], self.depth)
                if isinstance(node, graph.ReturnOp):
                    self.returns.append(self.end())
                    return False
                if isinstance(node, graph.LoopOp) and not self.loop(node, live_after[node]):
                    return False
                if isinstance(node, graph.BranchOp):
                    self.branch(node, live_after[node])
                elif isinstance(node, graph.YieldOp) and self.track == graph.ENTRY:
                    done.update(tasks.fork(self, node, live_after))  # pyright: ignore[reportArgumentType]
                elif type(node) in RULES:
                    RULES[type(node)](self, node)
        except VerifyException as error:
            raise self.b.error(str(error)) from None
        finally:
            self.depth -= 1
        return True

    def mark(self, number: int, depth: int) -> None:
        """In a traced program, finish what has gone before, and note the time."""
        if (trace := self.memories.get(("trace", self.track))) is None:
            return
        b = self.b
        self.barrier()
        used = self.load(trace, 0, TensorSpec(I64))
        end = b.compute("add", b.compute("mul", used, MARK_WORDS), MARK_WORDS)
        b.check(b.compute("lt", end, b.spec(trace).size // WORD), "capacity", FULL_TRACE)
        now = b.insert(ssa.ClockOp.create(result_types=[used.type])).results[0]
        for back, word in enumerate((now, depth, number)):
            self.store(word, trace, b.compute("sub", end, back))
        self.store(b.compute("add", used, 1), trace, 0)

    def branch(self, node: graph.BranchOp, live: Names) -> None:
        b, targets = self.b, [self.symbols.blocks[name].nodes for name in node.targets]
        if node.cond is None:
            return join(self, self.call(targets[0], live), live)
        if self.get(node.cond.data).element.is_packed:
            raise b.error("a condition is not packed")
        blocks, scope, ends = (b.new_block("then"), b.new_block("else")), self.scope, list[End]()
        b.branch(self.scalar(node.cond.data, "a condition", BOOL), (blocks[0], ()), (blocks[1], ()))
        for block, nodes in zip(blocks, targets, strict=True):
            b.enter(block)
            self.scope = scope.copy()
            ends += self.call(nodes, live)
        b.location = node.location
        join(self, ends, live)

    def picks_weights(self, nodes: Sequence[Node], index: str, seen: set[str]) -> bool:
        """Whether the nodes, or the blocks that they call, choose from a family by this index."""
        for node in nodes:
            for access in accesses_of(node):
                if self.symbols.variables[access.name].pattern and index in access.terms():
                    return True
            called = set(node.targets) - seen if isinstance(node, graph.BranchOp) else set[str]()
            seen |= called
            bodies = (node.nodes, *(self.symbols.blocks[name].nodes for name in called))
            if any(self.picks_weights(body, index, seen) for body in bodies):
                return True
        return False

    def loop(self, node: graph.LoopOp, live: Names) -> bool:
        """A loop over weights is unrolled, so that each is a constant that can be packed."""
        index, trips = str(node.index.data), self.analysis.trips_of(node)
        body = self.analysis.of_all(node.nodes)
        needed = live | body.reads | (self.live_at_return if body.may_return else frozenset())
        is_short = trips is not None and not trips[MAX_UNROLLED:]
        if (
            trips is not None
            and is_short
            and (not trips[1:] or self.picks_weights(node.nodes, index, set()))
        ):
            goes_on = True
            for value in trips:
                self.indices[index] = self.b.constant(value, I64)
                if not (goes_on := self.run(node.nodes, needed)):
                    break
        else:
            goes_on = self.counted_loop(node, live, needed, is_entered=bool(trips))
        self.indices.pop(index, None)
        return goes_on

    def bound(self, term: graph.Term) -> SSAValue:
        if isinstance(term, str) and term not in self.sizes:
            return self.scalar(term, "a bound", I64)
        return self.b.tensor(self.integer(term))

    def counted_loop(
        self, node: graph.LoopOp, live: Names, needed: Names, is_entered: bool
    ) -> bool:
        """The test follows the body, so what the body only writes is not carried around."""
        b, ends = self.b, list[End]()
        start, end = self.bound(node.start.data), self.bound(node.end.data)
        if not is_entered:
            entered, skipped = b.new_block("enter"), b.new_block("skip")
            b.branch(b.compute("lt", start, end), (entered, ()), (skipped, ()))
            b.enter(skipped)
            ends.append(End(skipped, self.scope.copy()))
            b.enter(entered)
        body = self.analysis.of_all(node.nodes)
        keys: list[Key] = sorted(body.writes & (body.reads | needed - body.replaces))
        keys = [key for key in keys if key not in self.layout.caches]
        for name in sorted(body.reads & self.layout.caches.keys()):
            keys += self.layout.caches[name].keys("size")
        initial = {key: self.find(key) for key in keys}
        types = {key: type_of(value) for key, value in initial.items()}
        before, counts = self.end(), (len(self.returns), len(self.module.functions))
        while True:
            self.scope = before.scope.copy()
            header = self.enter_loop(start, initial, types)
            self.indices[str(node.index.data)] = header.args[0]
            if not self.run(node.nodes, needed):
                break
            b.location = node.location
            final = {key: self.find(key) for key in keys}
            if (wider := self.widened(header, types, final)) == types:
                following, done = b.compute("add", header.args[0], 1), b.new_block("done")
                again = header, [following, *_passed(final, types)]
                b.branch(b.compute("lt", following, end), again, (done, ()))
                b.enter(done)
                ends.append(self.end())
                break
            types = wider
            self.discard_from(header, before.block)
            del self.returns[counts[0] :], self.module.functions[counts[1] :]
        if ends:
            join(self, ends, live)
        return bool(ends)

    def enter_loop(
        self,
        start: SSAValue,
        initial: dict[Key, Value | Unusable],
        types: dict[Key, Merged | Unusable],
    ) -> Block:
        specs = [type.spec for type in types.values() if isinstance(type, Merged)]
        header = self.b.new_block("loop", [TensorSpec(I64), *specs])
        self.b.jump(header, [start, *_passed(initial, types)])
        enter_with(self, header, types)
        return header

    def widened(
        self, header: Block, types: dict[Key, Merged | Unusable], final: dict[Key, Value | Unusable]
    ) -> dict[Key, Merged | Unusable]:
        """Types for a loop's header that also suit what an iteration leaves."""
        definitions, wider = ssa.symbol_definitions(self.b.function), dict(types)
        own = {n for n, x in definitions.items() if isinstance(x, SSAValue) and x.owner is header}
        symbols: dict[tuple[Dim, ...], Dim] = {}
        for key, type in types.items():
            left = type_of(final[key])
            if isinstance(type, Merged) and isinstance(left, Merged):
                # A symbol of the header can stay, for those extents that go on being equal.
                for extents in zip(type.spec.shape, left.spec.shape, strict=False):
                    if dims.name_of(extents[0]) in own:
                        own.remove(str(extents[0]))
                        symbols[extents] = extents[0]
                    elif extents not in symbols and extents[0] in symbols.values():
                        symbols[extents] = self.b.new_symbol("n")
            wider[key] = merge(self, [type, left], symbols)
        return wider

    def discard_from(self, header: Block, before: Block) -> None:
        """Erase an attempt at a loop, and go on in the block that jumped to it."""
        region, jump = self.b.function.body, before.last_op
        blocks = list(region.blocks)
        for block in blocks[blocks.index(header) :]:
            region.detach_block(block).drop_all_references()
        assert jump is not None
        before.erase_op(jump)
        self.b.block = before


def _passed(
    values: dict[Key, Value | Unusable], types: dict[Key, Merged | Unusable]
) -> list[SSAValue]:
    kept = (value for key, value in values.items() if isinstance(types[key], Merged))
    return [value.tensor for value in kept if isinstance(value, Value)]
