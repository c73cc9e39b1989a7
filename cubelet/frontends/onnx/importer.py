"""From a model to an `ssa` function: each node by its converter, or else by its function body."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import AttributeProto, NodeProto, helper
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from cubelet.core.dims import Dim
from cubelet.core.errors import CompileError, SourceLocation
from cubelet.dialects import ssa
from cubelet.dialects.locations import location_attr, source_at
from cubelet.frontends.onnx import narrow, schemas
from cubelet.frontends.onnx.builder import ModelBuilder
from cubelet.frontends.onnx.hints import add_hints, row_symbols
from cubelet.frontends.onnx.interface import Array, Needs, Port, Underdetermined, Variation
from cubelet.frontends.onnx.reading import Model, graphs_in
from cubelet.frontends.onnx.registry import Node, Row, Subgraph, Value
from cubelet.frontends.onnx.tensor import Tensor
from cubelet.passes.ssa.dce import DcePass

ENTRY = "main"
_MAX_DEPTH = 32


class Imported(NamedTuple):
    module: ModuleOp
    """Its function takes the inputs that are not constants, in order."""
    weights: dict[str, Array]
    row_dimensions: frozenset[str]
    """Feeds in which all of these are 1, as for one token, are worth a version of their own."""


def import_model(model: Model, variation: Variation) -> Imported:
    """Raises `Underdetermined` if the variation leaves too much open."""
    schemas.refuse_unsupported(model)
    b = ModelBuilder.for_function(ENTRY, (), location_attr(SourceLocation(model.name, 0)))
    b.may_assume = variation.assumes
    scope = Scope(b, model, schemas.opsets_of(model.proto), ChainMap(), {})
    scope.values.update(_declare_inputs(b, model, variation))
    for name, array in model.initializers.items():
        if name not in scope.values:
            scope.values[name] = scope.constant(array, name)
    graph = model.proto.graph
    results = scope.run(graph.node, [output.name for output in graph.output])
    b.location = b.function.location
    if not all(isinstance(result, Tensor) for result in results):
        raise b.error("all outputs must be tensors")
    b.ret([result.value for result in results if isinstance(result, Tensor)])
    b.check_assumptions()
    DcePass().apply(Context(), module := ModuleOp([b.function]))
    add_hints(b.function)
    rows = row_symbols(b.function)
    names = frozenset(b.dimensions[symbol] for symbol in rows if rows <= b.dimensions.keys())
    return Imported(module, {name: b.weights[name] for name in b.function.weights}, names)


def _declare_inputs(b: ModelBuilder, model: Model, variation: Variation) -> dict[str, Value]:
    interface, ranks = model.interface(), dict(variation.ranks)
    extents: dict[str, Dim] = dict(variation.extents)
    constants = {name: (shape, data) for name, shape, data in variation.values}
    values: dict[str, Value] = {}

    def extent_of(port: Port, axis: int) -> Dim:
        if port.shape is not None and isinstance(fixed := port.shape[axis], int):
            return fixed
        if (name := port.axis_name(axis)) not in extents:
            extents[name] = symbol = b.new_symbol(name)
            b.dimensions[symbol.text] = name
        return extents[name]

    for port in interface.inputs + [port for port in interface.defaults if port.name in ranks]:
        assert port.dtype is not None
        if port.name in constants:
            shape, data = constants[port.name]
            value = b.array(np.frombuffer(data, port.dtype.numpy).reshape(shape))
        elif (rank := ranks.get(port.name) if port.shape is None else len(port.shape)) is None:
            raise Underdetermined(Needs())
        else:
            shape = tuple(extent_of(port, axis) for axis in range(rank))
            parameter = ssa.Parameter(port.name, ssa.TensorSpec(port.dtype, shape))
            (value,) = b.function.add_parameters([parameter])
        values[port.name] = Tensor(b, value)
    return values


@dataclass(frozen=True)
class Scope:
    """What the nodes of one graph or function body can see."""

    b: ModelBuilder
    model: Model
    opsets: Mapping[str, int]
    values: ChainMap[str, Value]
    attributes: Mapping[str, tuple[AttributeProto, "Scope"]]
    """Those of the call, in a function's body, each with the scope where it was written."""
    is_standard: bool = False
    """Whether ONNX wrote these nodes, which then go by the name of the model's own node."""
    depth: int = 0

    def constant(self, array: Array, name: str | None = None) -> Tensor:
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        held = array.astype(narrow.carrier_for(code).numpy, copy=False)
        return narrow.typed(Tensor(self.b, self.b.array(held, name)), code)

    def run(self, nodes: Sequence[NodeProto], outputs: Sequence[str]) -> list[Value]:
        if self.depth > _MAX_DEPTH:
            raise self.b.error(f"functions and graphs are nested more than {_MAX_DEPTH} deep")
        outer = self.b.location
        for node in self._in_order(nodes, outputs):
            if not self.is_standard:
                place = f"{self.model.name}, {schemas.describe(node)}"
                self.b.location = location_attr(SourceLocation(place, 0))
            results = self._convert(node, [self._value(name) for name in node.input])
            if any(node.output[len(results) :]):
                raise self.b.error(f"it can give only {len(results)} outputs here")
            self.values.update(zip(node.output, results, strict=False))
        self.b.location = outer
        return [self._value(name) for name in outputs]

    def _value(self, name: str) -> Value:
        if name and name not in self.values:
            raise self.b.error(f"nothing defines the value '{name}'")
        return self.values[name] if name else None

    def _in_order(self, nodes: Sequence[NodeProto], outputs: Sequence[str]) -> list[NodeProto]:
        """The nodes that the outputs need. Not all writers sort them, as the standard asks."""
        makers = {name: i for i, node in enumerate(nodes) for name in node.output if name}
        needs: dict[int, set[int]] = {}
        pending = [makers[name] for name in outputs if name in makers]
        while pending:
            if (i := pending.pop()) not in needs:
                needs[i] = {makers[name] for name in _names_read(nodes[i]) if name in makers}
                pending += needs[i]
        if all(j < i for i in needs for j in needs[i]):
            return [nodes[i] for i in sorted(needs)]
        try:
            return [nodes[i] for i in TopologicalSorter(needs).static_order()]
        except CycleError as error:
            node = schemas.describe(nodes[error.args[1][0]])
            raise self.b.error(f"the graph has a cycle, through the {node}") from None

    def _convert(self, node: NodeProto, inputs: list[Value]) -> Sequence[Value]:
        given: dict[str, tuple[AttributeProto, Scope]] = {}
        for each in node.attribute:
            if not each.ref_attr_name:
                given[each.name] = each, self
            elif each.ref_attr_name in self.attributes:
                given[each.name] = self.attributes[each.ref_attr_name]
        if function := schemas.local_function(self.model, node):
            defaults = {each.name: (each, self) for each in function.attribute_proto}
            return self._call(function, inputs, defaults | given, self.is_standard)
        try:
            if (known := schemas.find(node, self.opsets)) is None:
                raise CompileError(f"ONNX defines it by {node.op_type}, which is not supported")
            refers = any(each.ref_attr_name for each in node.attribute)
            resolved = _with_attributes(node, given) if refers else node
            types = [schemas.type_of(x) for x in inputs]
            if not self.is_standard:
                known.check(resolved, types)
            given = {name: (each, self) for name, each in known.defaults.items()} | given
            if known.row is None:
                return self._call(self._body(known, resolved, inputs), inputs, given, True)
            context = Node(self.b, known.opset, len(node.output))
            return known.with_types(inputs, self._apply(known.row, inputs, given, context))
        except CompileError as error:
            error.location = error.location or source_at(self.b.location)
            raise

    def _body(
        self, known: schemas.Operator, node: NodeProto, inputs: list[Value]
    ) -> onnx.FunctionProto:
        node = deepcopy(node)  # In a function, it may name an input that the call has omitted.
        node.input[:] = [name * (x is not None) for name, x in zip(node.input, inputs, strict=True)]
        try:
            return known.body(node, list(map(schemas.type_of, inputs)))
        except CompileError:  # Some bodies are only defined for fixed shapes.
            with suppress(CompileError):
                extents = (n for x in inputs if isinstance(x, Tensor) for n in x.shape)
                self.b.demand("its shapes", *extents)
            raise

    def _apply(
        self,
        row: Row,
        inputs: list[Value],
        given: Mapping[str, tuple[AttributeProto, "Scope"]],
        node: Node,
    ) -> Sequence[Value]:
        attributes = {name: scope._attribute(each) for name, (each, scope) in given.items()}
        if "node" in row.signature.parameters:
            attributes["node"] = node
        try:
            row.signature.bind(*inputs, **attributes)
            results = row.convert(*inputs, **attributes)
        except (ValueError, LookupError, TypeError, ArithmeticError) as error:
            shown = ", ".join(str(x.spec) if isinstance(x, Tensor) else "-" for x in inputs)
            raise self.b.error(
                f"its attributes do not suit the inputs ({shown}): {error}"
            ) from error
        return results if isinstance(results, tuple) else (results,)

    def _attribute(self, attribute: AttributeProto) -> Any:
        value = helper.get_attribute_value(attribute)
        match attribute.type:
            case AttributeProto.GRAPH:
                return Subgraph(lambda inputs: self._enter(value, inputs))
            case AttributeProto.TENSOR:
                return self.constant(self.model.array(value))
            case AttributeProto.SPARSE_TENSOR:
                return self.constant(self.model.dense_array(value))
            case AttributeProto.STRING:
                return value.decode(errors="replace")
            case AttributeProto.STRINGS:
                return tuple(text.decode(errors="replace") for text in value)
            case _:
                return tuple(value) if isinstance(value, list) else value

    def _enter(self, graph: onnx.GraphProto, inputs: Sequence[Value]) -> list[Value]:
        if len(inputs) != len(graph.input):
            raise self.b.error(f"its graph takes {len(graph.input)} inputs, not {len(inputs)}")
        inner = replace(self, values=self.values.new_child(), depth=self.depth + 1)
        for tensor in graph.initializer:
            inner.values[tensor.name] = self.constant(self.model.array(tensor))
        inner.values.update(zip((each.name for each in graph.input), inputs, strict=True))
        return inner.run(graph.node, [each.name for each in graph.output])

    def _call(
        self,
        function: onnx.FunctionProto,
        inputs: list[Value],
        attributes: Mapping[str, tuple[AttributeProto, "Scope"]],
        is_standard: bool,
    ) -> list[Value]:
        """Bodies are expanded here and not beforehand, since many depend on the inputs' types."""
        values: dict[str, Value] = dict.fromkeys(function.input)
        values.update(zip(function.input, inputs, strict=False))
        opsets = {**self.opsets, **schemas.opsets_of(function)}
        inner = Scope(
            self.b, self.model, opsets, ChainMap(values), attributes, is_standard, self.depth + 1
        )
        defined = {*function.input, *(name for node in function.node for name in node.output)}
        return inner.run(function.node, [name * (name in defined) for name in function.output])


def _names_read(node: NodeProto) -> set[str]:
    names = set(node.input)
    for graph in graphs_in(node):
        inner = {each.name for each in graph.output}.union(*map(_names_read, graph.node))
        own = {each.name for each in (*graph.input, *graph.initializer)}
        names |= inner - own.union(*(each.output for each in graph.node))
    return names


def _with_attributes(
    node: NodeProto, given: Mapping[str, tuple[AttributeProto, Scope]]
) -> NodeProto:
    """The node with values in place of its references to the attributes of a call."""
    resolved = NodeProto(
        op_type=node.op_type, domain=node.domain, input=node.input, output=node.output
    )
    for name, (attribute, _) in given.items():
        resolved.attribute.append(attribute)
        resolved.attribute[-1].name = name
    return resolved
