"""The static errors that span several ops."""

from collections.abc import Sequence
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import VerifyException

from cubelet.dialects import graph
from cubelet.dialects.graph import Access, Node, Slice, Symbols, Term, Variable, error_at
from cubelet.dialects.graph.functions import names_in
from cubelet.dialects.graph.signatures import (
    RUN_TIME_ATTRIBUTES,
    result_element,
    ssa_function,
)
from cubelet.dialects.graph.structure import extent_value
from cubelet.dialects.graph.syntax import expect
from cubelet.passes.graph.consumers import check_consumers

MAX_NODES = 100_000
"""With each branch counting as the nodes that it calls."""
MAX_DEPTH = 64
MAX_ELEMENTS = 1 << 48


def _check_shape(variable: Variable, symbols: Symbols) -> None:
    is_fixed = variable.kind == "persistent" or variable.ref or variable.pattern
    size = 1
    for extent in variable.shape if variable.type else ():
        for name in (factor for factor in extent or () if isinstance(factor, str)):
            if name not in symbols.sizes and (is_fixed or name not in symbols.input_axes):
                remedy = "Give it as a size, or make it an extent of an input."
                if name in symbols.input_axes:
                    remedy = "Weights and persistent memory cannot depend on an input's shape."
                raise error_at(variable.op, f"the size '{name}' is unknown", remedy)
        if is_fixed and extent is None:
            raise error_at(variable.op, f"each extent of '{variable.name}' must be given")
        size *= extent_value(extent, symbols.sizes) or 1
    if size > MAX_ELEMENTS:
        raise error_at(variable.op, f"'{variable.name}' has more than {MAX_ELEMENTS} elements")


def _check_calls(symbols: Symbols) -> None:
    branches = {
        name: [node for node in block.all_nodes() if isinstance(node, graph.BranchOp)]
        for name, block in symbols.blocks.items()
    }
    for node in (node for nodes in branches.values() for node in nodes):
        for target in node.targets:
            if target not in symbols.blocks:
                raise error_at(node, f"there is no block '{target}'")
    callees = {
        name: [t for node in nodes for t in node.targets] for name, nodes in branches.items()
    }
    try:
        order = list(TopologicalSorter(callees).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        node = next(node for node in branches[cycle[0]] if cycle[1] in node.targets)
        raise error_at(node, f"this branch is recursive: {' -> '.join(cycle)}") from None
    measures: dict[str, tuple[int, int]] = {}

    def measure(nodes: Sequence[Node]) -> tuple[int, int]:
        """How many nodes there are once branches are expanded, and how deeply they nest."""
        inner = [measure(node.nodes) for node in nodes if node.regions]
        inner += [measures[t] for n in nodes if isinstance(n, graph.BranchOp) for t in n.targets]
        return len(nodes) + sum(n for n, _ in inner), 1 + max((d for _, d in inner), default=0)

    for name in order:
        count, depth = measures[name] = measure(symbols.blocks[name].nodes)
        if count > MAX_NODES or depth > MAX_DEPTH:
            limits = f"{MAX_NODES} nodes, nested at most {MAX_DEPTH} deep"
            raise error_at(symbols.blocks[name], f"with all it calls, a block has at most {limits}")
        if graph.ENTRY in callees[name]:
            node = next(node for node in branches[name] if graph.ENTRY in node.targets)
            raise error_at(node, f"no branch can go to '{graph.ENTRY}'")


class _NodeChecker:
    """Follows branches, since a block sees the indices of the loops that call it."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.indices: frozenset[str] = frozenset()
        self.visited: set[tuple[str, frozenset[str]]] = set()

    def visit_block(self, name: str) -> None:
        if (name, self.indices) not in self.visited:
            self.visited.add((name, self.indices))
            self.visit(self.symbols.blocks[name].nodes)

    def visit(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            try:
                getattr(self, f"check_{node.kind}", lambda _: None)(node)
            except VerifyException as error:
                raise error_at(node, str(error)) from None

    def variable(self, name: str) -> Variable:
        if name not in self.symbols.variables:
            expect(name not in self.indices, f"the index '{name}' can be used only in subscripts")
            close = get_close_matches(name, self.symbols.variables, 1)
            hint = f"; did you mean '{close[0]}'?" if close else ""
            raise VerifyException(f"there is no variable '{name}'{hint}")
        return self.symbols.variables[name]

    def operand(self, access: Access) -> Variable:
        variable, count = self.variable(access.name), len(access.subscripts or ())
        name, wanted = variable.name, len(variable.indices)
        expect(variable.kind != "persistent", f"'{name}' is persistent, so use a cache node")
        expect(wanted or access.subscripts is None, f"'{name}' takes no subscripts")
        is_single = not any(isinstance(each, Slice) for each in access.subscripts or ())
        expect(count == wanted and is_single, f"'{name}' needs {wanted} single subscripts")
        self.subscripts(access, ())
        return variable

    def output(self, name: str, element: graph.Element | None) -> None:
        variable = self.variable(name)
        expect(variable.kind != "constant", f"'{name}' is constant, and cannot be written")
        expect(variable.kind != "persistent", f"'{name}' is persistent, so use a cache node")
        expect(variable.pattern is None, f"'{name}' is a family, and cannot be written")
        if variable.type and element:
            expect(variable.element is element, f"'{name}' holds {variable.element}, not {element}")

    def scalar(self, name: str, role: str, *, is_integer: bool = False) -> None:
        if (variable := self.variable(name)).type is None:
            return
        extents = {extent_value(extent, self.symbols.sizes) for extent in variable.shape}
        is_scalar = not variable.indices and (extents <= {1, None} or name in self.symbols.rebound)
        is_scalar &= variable.kind != "persistent" or variable.is_counter
        expect(is_scalar, f"{role} must be a scalar, but '{name}' is {variable.type}")
        expect(variable.element.is_integer or not is_integer, f"{role} must be an integer")

    def is_size(self, term: Term) -> bool:
        return (
            isinstance(term, int) or term in self.symbols.sizes or term in self.symbols.input_axes
        )

    def subscripts(self, access: Access, own: Sequence[str]) -> None:
        for term in access.terms():
            if self.is_size(term) or term in self.indices:
                continue
            variable = self.symbols.variables.get(str(term))
            is_counter = variable and variable.is_counter and variable.element.is_integer
            kinds = "a size, a loop's index or a persistent integer scalar"
            expect(is_counter or term in own, f"the subscript '{term}' is not {kinds}")
        for subscript in access.subscripts or ():
            start, end = subscript if isinstance(subscript, Slice) else (subscript, None)
            if isinstance(start, int):
                expect(start >= 0, f"only the end of a slice may be negative, not {start}")
                is_empty = isinstance(end, int) and 0 <= end < start
                expect(not is_empty, f"the slice {start}:{end} ends before it starts")

    def cache(self, access: Access, *, needs_brackets: bool = True) -> Variable:
        variable, subscripts = self.variable(access.name), access.subscripts
        name, count = variable.name, len(variable.indices)
        expect(variable.kind == "persistent", f"'{name}' is {variable.kind}, not persistent")
        expect(count or subscripts is None, f"'{name}' takes no subscripts")
        expect(len(subscripts or ()) <= count, f"'{name}' takes at most {count} subscripts")
        is_bare = needs_brackets and variable.table_rank and subscripts is None
        expect(not is_bare, f"the table '{name}' needs brackets")
        self.subscripts(access, variable.indices)
        return variable

    def check_op(self, node: graph.OpOp) -> None:
        inputs = [self.operand(x) if isinstance(x, Access) else x for x in node.inputs.data]
        element = None
        if ssa_function(node.operation):
            for name in names_in(node.options):
                if not self.is_size(name) and name not in self.indices:
                    self.scalar(name, "a name in an extent", is_integer=True)
        else:
            for name, value in node.options.items():
                if isinstance(value, Access):
                    self.scalar(value.name, f"the attribute '{name}'")
                    expect(name in RUN_TIME_ATTRIBUTES, f"the attribute '{name}' cannot vary")
            if all(x.type for x in inputs if isinstance(x, Variable)):
                operands = [x.element if isinstance(x, Variable) else x for x in inputs]
                element = result_element(node.operation, operands, node.options)
        self.output(node.output.data, element)

    def check_branch(self, node: graph.BranchOp) -> None:
        if node.cond:
            self.scalar(node.cond.data, "a condition")
            variable = self.variable(node.cond.data)
            expect(not (variable.type and variable.element.is_packed), "a condition is not packed")
        for target in node.targets:
            self.visit_block(target)

    def check_loop(self, node: graph.LoopOp) -> None:
        for bound in (node.start.data, node.end.data):
            if not self.is_size(bound):
                self.scalar(str(bound), "a bound", is_integer=True)
        index, outer = str(node.index.data), self.indices
        expect(index not in outer and not self.is_size(index), f"the name '{index}' is taken")
        self.indices |= {index}
        self.visit(node.nodes)
        self.indices = outer

    def check_cache_read(self, node: graph.CacheReadOp) -> None:
        self.output(node.output.data, self.cache(node.cache.data).element)

    def check_cache_write(self, node: graph.CacheWriteOp) -> None:
        source, cache = self.operand(node.source.data), self.cache(node.cache.data)
        subscripts, rank = node.cache.data.subscripts or (), cache.table_rank
        singles = [not isinstance(each, Slice) for each in subscripts]
        expect(sum(singles[:rank]) == rank, "a write needs a single index on each axis of a table")
        is_whole = all(each == Slice() for each in subscripts[rank:] if isinstance(each, Slice))
        expect(is_whole, "a write replaces all of an auto_dim axis, not a slice")
        if source.type:
            message = f"'{cache.name}' holds {cache.element}, not {source.element}"
            expect(source.element is cache.element, message)

    def check_cache_increment(self, node: graph.CountOp) -> None:
        variable = self.variable(node.target.data)
        self.cache(Access(variable.name), needs_brackets=False)
        expect(variable.is_counter, f"'{variable.name}' must be a scalar to be counted")
        element = variable.element
        can_count = (element.is_integer or element.dtype.is_float) and not element.is_packed
        expect(can_count, f"{element} cannot be counted")

    check_cache_decrement = check_cache_increment

    def check_cache_reset(self, node: graph.CacheResetOp) -> None:
        self.cache(node.cache.data, needs_brackets=False)
        has_slice = any(isinstance(each, Slice) for each in node.cache.data.subscripts or ())
        expect(not has_slice, "a reset takes no slices")

    def check_transfer(self, node: graph.TransferOp) -> None:
        source = self.operand(node.source.data)
        self.output(node.output.data, source.type and source.element)

    def check_yield(self, node: graph.HandoverOp) -> None:
        for variable in map(self.variable, node.names):
            is_constant = variable.kind == "constant" and isinstance(node, graph.AwaitOp)
            expect(not is_constant, f"'{variable.name}' is constant, and cannot be awaited")

    check_await = check_yield


class CheckPass(ModulePass):
    """Refuses a graph whose names, dtypes, subscripts, branches or consumers break the rules.

    Leaves: the shapes of results, and the types of temporaries that have none, to `graph-to-ssa`.
    """

    name = "graph-check"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if (program := graph.find_program(op)) is None:
            return
        symbols = Symbols(program)
        if graph.ENTRY not in symbols.blocks:
            raise error_at(program, f"a graph needs a block named '{graph.ENTRY}'")
        for variable in symbols.variables.values():
            _check_shape(variable, symbols)
        _check_calls(symbols)
        checker = _NodeChecker(symbols)
        for name in (graph.ENTRY, *symbols.consumers):
            checker.visit_block(name)
        check_consumers(symbols)
