"""Runs a graph node by node."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import VerifyException

from cubelet.core import dtypes, references
from cubelet.core.errors import CompileError, KernelError, KernelIndexError, KernelValueError
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.core.target import Target
from cubelet.dialects import graph, ssa
from cubelet.dialects.graph import Access, Element, Node, Symbols, Term, functions, signatures
from cubelet.dialects.graph.structure import extent_value
from cubelet.dialects.graph.variables import Contents
from cubelet.dialects.locations import source_of
from cubelet.interpreter.graph.caches import Cache
from cubelet.interpreter.graph.operations import as_element, check_broadcast, evaluate
from cubelet.interpreter.lanes import Array
from cubelet.interpreter.machine import Machine
from cubelet.interpreter.ssa import Call
from cubelet.passes.graph.effects import EffectAnalysis

Marks = dict[str, list[tuple[Node | None, int, int]]]
"""For `entry` and each consumer: the nodes that started, with depth and time. None ends them."""


class _Value(NamedTuple):
    array: Array
    element: Element


class GraphInterpreter:
    """One session of a graph that compiles. `weights` has packed integers as bytes."""

    def __init__(self, symbols: Symbols, weights: Mapping[str, Array], target: Target) -> None:
        self.symbols, self.weights = symbols, weights
        self.machine = Machine(ModuleOp([]), target)
        self.analysis = EffectAnalysis(symbols)
        self.marks: Marks = {}
        """Those of the latest step."""
        self.reset()

    def reset(self) -> None:
        persistent, shape_of = self.symbols.of_kind("persistent"), self.symbols.static_shape
        self.caches = {each.name: Cache.empty(each, shape_of(each)) for each in persistent}

    def contents(self) -> dict[str, Contents]:
        return {name: cache.contents() for name, cache in self.caches.items()}

    def restore(self, contents: Mapping[str, Contents]) -> None:
        self.caches = {name: cache.holding(contents[name]) for name, cache in self.caches.items()}

    def step(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        """The outputs, for inputs of the declared dtypes and shapes."""
        symbols, self.marks = self.symbols, {}
        values = {
            each.name: _Value(np.asarray(x, each.element.dtype.numpy), each.element)
            for each, x in zip(symbols.inputs, inputs, strict=True)
        }
        sizes = {
            size: values[name].array.shape[n] for size, (name, n) in symbols.input_axes.items()
        }
        run = _Run(self, graph.ENTRY, symbols.sizes | sizes, values, dict(self.caches))
        with np.errstate(all="ignore"):
            run.run_to_end()
        outputs = tuple(np.array(run.get(each.name).array)[()] for each in symbols.outputs)
        self.caches = run.caches
        return outputs


class _Run:
    """`entry`, or a consumer."""

    def __init__(
        self,
        session: GraphInterpreter,
        name: str,
        sizes: dict[str, int],
        values: dict[str, _Value],
        caches: dict[str, Cache],
    ) -> None:
        self.session, self.symbols, self.name = session, session.symbols, name
        self.sizes, self.values, self.caches = sizes, values, caches
        self.indices: dict[str, int] = {}
        self.pending: list[tuple[_Run, frozenset[str]]] = []
        """The consumers that have not been awaited, each with what it gives back."""
        self.marks = session.marks.setdefault(name, [])
        self.depth = 0

    def run_to_end(self) -> None:
        self.run(self.symbols.blocks[self.name].nodes)
        self.join()
        self.marks.append((None, 1, time.monotonic_ns()))

    def run(self, nodes: Sequence[Node]) -> bool:
        """Gives whether a node returned."""
        self.depth += 1
        has_returned = any(map(self.visit, nodes))
        self.depth -= 1
        return has_returned

    def visit(self, node: Node) -> bool | None:
        self.marks.append((node, self.depth, time.monotonic_ns()))
        try:
            return getattr(self, f"run_{node.kind}")(node)
        except KernelError as error:
            error.location = error.location or source_of(node)
            raise

    # Variables

    def weight(self, key: str, variable: graph.Variable) -> _Value:
        element, shape = variable.element, self.symbols.static_shape(variable)
        data = self.session.weights[key]
        values = element.unpack(data, int(np.prod(shape))) if element.is_packed else data
        return _Value(values.reshape(shape), element)

    def get(self, name: str) -> _Value:
        variable = self.symbols.variables[name]
        if name in self.caches:
            return _Value(self.caches[name].entry(()), variable.element)
        if name in self.values:
            return self.values[name]
        if variable.ref is not None:
            return self.weight(variable.ref, variable)
        shape = [extent_value(extent, self.sizes) or 0 for extent in variable.shape]
        first = as_element(variable.init, variable.element)
        return _Value(np.broadcast_to(first, shape), variable.element)

    def put(self, name: str, value: _Value) -> None:
        variable, given = self.symbols.variables[name], list(value.array.shape)
        if variable.type and name not in self.symbols.rebound:
            declared = [extent_value(extent, self.sizes) for extent in variable.shape]
            wanted = [m if n is None else n for m, n in zip(given, declared, strict=True)]
            if given != wanted:
                raise KernelValueError(f"'{name}' must have the shape {wanted}, not {given}")
        self.values[name] = value

    def operand(self, access: Access) -> _Value:
        if (variable := self.symbols.variables[access.name]).pattern is None:
            return self.get(access.name)
        if (member := tuple(map(self.position, access.terms()))) not in (variable.members or ()):
            raise KernelIndexError(f"'{access.name}' has no member {list(member)}")
        return self.weight(variable.key_of(member), variable)

    def scalar(self, name: str, role: str) -> Array:
        if (array := self.get(name).array).size != 1:
            wanted = f"{role} must have the shape {[1] * array.ndim}"
            raise KernelValueError(f"{wanted}, not {list(array.shape)}")
        return array.reshape(())

    def integer(self, term: Term, role: str = "") -> int:
        if isinstance(term, int):
            return term
        if term in self.sizes or (term in self.indices and not role):
            return (self.indices | self.sizes)[term]
        return dtypes.I64.wrap(int(self.scalar(term, role or f"'{term}'")))

    def position(self, term: Term) -> int:
        if (value := self.integer(term)) < 0:
            raise KernelIndexError(f"'{term}' is negative: {value}")
        return value

    def subscript(self, term: Term) -> int | None:
        variable = self.symbols.variables.get(str(term))
        is_counter = variable and variable.is_counter and variable.element.is_integer
        is_known = isinstance(term, int) or term in self.sizes or term in self.indices
        return self.integer(term) if is_known or is_counter else None

    # Nodes

    def run_assign(self, node: graph.AssignOp) -> None:
        self.values.pop(node.variable.data, None)

    def run_op(self, node: graph.OpOp) -> None:
        inputs = [self.operand(x) if isinstance(x, Access) else x for x in node.inputs.data]
        types = [x.element if isinstance(x, _Value) else x for x in inputs]
        operands = [x.array if isinstance(x, _Value) else x for x in inputs]
        if (function := signatures.ssa_function(node.operation)) is not None:
            return self.put(node.output.data, self.apply(function, operands, types, node.options))
        result = signatures.result_element(node.operation, types, node.options)
        options = {
            name: self.scalar(x.name, f"the attribute '{name}'") if isinstance(x, Access) else x
            for name, x in node.options.items()
        }
        element = next(x.element for x in inputs if isinstance(x, _Value))
        array = evaluate(node.operation, element, operands, options, result)
        self.put(node.output.data, _Value(array, result))

    def apply(
        self, function: str, operands: list[Any], types: list[Any], options: dict[str, Any]
    ) -> _Value:
        """A function of `ssa`, by that dialect's own rules, on the shapes of this very run."""
        elements = functions.typed_operands(function, types)
        pairs = zip(operands, elements, strict=True)
        arrays = [x if isinstance(x, np.ndarray) else as_element(x, each) for x, each in pairs]
        check_broadcast([x.shape for x in arrays if function in SCALAR_OPS])
        specs = [
            ssa.TensorSpec(each.dtype, x.shape) for x, each in zip(arrays, elements, strict=True)
        ]
        b = ssa.Builder.for_function(function, [ssa.Parameter("x", spec) for spec in specs])
        try:
            result = functions.apply_function(b, function, b.block.args, options, self.position)
        except (VerifyException, CompileError) as error:
            raise KernelValueError(str(error)) from None
        b.ret([result])
        (array,) = Call(self.session.machine, b.function, {}).run(arrays)
        element = functions.function_element(result, elements, options)
        return _Value(
            as_element(array, element) if element.is_packed else np.asarray(array), element
        )

    def run_branch(self, node: graph.BranchOp) -> None:
        condition = self.scalar(node.cond.data, "a condition") if node.cond else np.array(True)
        is_false = not references.cast(condition, dtypes.BOOL)
        self.run(self.symbols.blocks[node.targets[is_false]].nodes)

    def run_barrier(self, node: Node) -> None:
        pass

    run_dep = run_barrier

    def run_cache_read(self, node: graph.CacheReadOp) -> None:
        name, subscripts = node.cache.data
        self.caches[name], array = self.caches[name].read(subscripts or (), self.subscript)
        self.put(node.output.data, _Value(array, self.symbols.variables[name].element))

    def run_cache_write(self, node: graph.CacheWriteOp) -> None:
        (name, subscripts), value = node.cache.data, self.operand(node.source.data)
        self.caches[name] = self.caches[name].write(subscripts or (), self.subscript, value.array)

    def run_cache_increment(self, node: graph.CountOp) -> None:
        array, element = self.get(name := node.target.data)
        total = evaluate("add", element, [array, node.change], {}, element)
        self.caches[name] = self.caches[name].write((), self.subscript, total)

    run_cache_decrement = run_cache_increment

    def run_cache_reset(self, node: graph.CacheResetOp) -> None:
        name, subscripts = node.cache.data
        self.caches[name] = self.caches[name].reset(subscripts or (), self.subscript)

    def run_transfer(self, node: graph.TransferOp) -> None:
        self.put(node.output.data, self.operand(node.source.data))

    def run_yield(self, node: graph.YieldOp) -> None:
        hidden = {each.name for each in self.symbols.inputs} - set(node.names)
        for name in self.symbols.consumers if self.name == graph.ENTRY else ():
            values = {key: value for key, value in self.values.items() if key not in hidden}
            consumer = _Run(self.session, name, self.sizes, values, dict(self.caches))
            consumer.run_to_end()
            self.pending.append((consumer, self.session.analysis.of_consumer(name, node).writes))

    def run_await(self, node: graph.AwaitOp) -> None:
        self.join()

    def join(self) -> None:
        for consumer, names in self.pending:
            for name in names:
                if name in self.caches:
                    self.caches[name] = consumer.caches[name]
                elif name in consumer.values:
                    self.values[name] = consumer.values[name]
                else:
                    self.values.pop(name, None)
        self.pending = []

    def run_loop(self, node: graph.LoopOp) -> bool:
        index, has_returned = str(node.index.data), False
        for value in range(*(self.integer(x.data, "a bound") for x in (node.start, node.end))):
            self.indices[index] = value
            if has_returned := self.run(node.nodes):
                break
        self.indices.pop(index, None)
        return has_returned

    def run_return(self, node: graph.ReturnOp) -> bool:
        return True
