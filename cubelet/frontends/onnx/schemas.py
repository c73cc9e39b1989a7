"""What ONNX's schemas say of a node, and whether it can be imported."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import onnx
from onnx import FunctionProto, NodeProto, TypeProto, defs, helper

from cubelet.core.errors import CompileError, SourceLocation
from cubelet.frontends.onnx import operators as operators
from cubelet.frontends.onnx.narrow import Narrow, code_of, typed
from cubelet.frontends.onnx.reading import Model, graphs_in, type_name
from cubelet.frontends.onnx.registry import CONVERTERS, NEWEST_OPSETS, OLDEST_OPSET, Value
from cubelet.frontends.onnx.tensor import Tensor

_MAX_NODES_SHOWN = 3
_Option = defs.OpSchema.FormalParameterOption


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def opsets_of(holder: onnx.ModelProto | FunctionProto) -> dict[str, int]:
    return {_domain(each.domain): each.version for each in holder.opset_import}


def describe(node: NodeProto) -> str:
    return f"{node.op_type} node {_label(node)}"


def _label(node: NodeProto) -> str:
    return f"'{node.name}'" if node.name else f"for '{next(filter(None, node.output), '')}'"


def local_function(model: Model, node: NodeProto) -> FunctionProto | None:
    return model.functions.get((node.domain, node.op_type, node.overload))


def type_of(value: Value) -> TypeProto:
    if isinstance(value, Tensor):
        shape = [extent if isinstance(extent, int) else extent.text for extent in value.shape]
        return helper.make_tensor_type_proto(code_of(value), shape)
    return TypeProto() if value is None else TypeProto(sequence_type=TypeProto.Sequence())


class Operator:
    """An operator as one opset has it."""

    def __init__(self, schema: Any, opset: int) -> None:
        """`schema` is an `OpSchema`, whose stubs lack its function bodies."""
        self.schema, self.opset = schema, opset
        self.row = CONVERTERS.get((schema.domain, schema.name))
        self.attributes, self.inputs = schema.attributes, schema.inputs
        self.defaults = {
            name: each.default_value
            for name, each in self.attributes.items()
            if each.default_value.type
        }

    @property
    def has_body(self) -> bool:
        return self.schema.has_function or self.schema.has_context_dependent_function

    def check(self, node: NodeProto, types: Sequence[TypeProto]) -> None:
        if not self.schema.min_input <= len(types) <= self.schema.max_input:
            raise CompileError(f"it cannot take {len(types)} inputs")
        for position, given in enumerate(types):
            wanted = self.inputs[min(position, len(self.inputs) - 1)]
            is_optional = wanted.option == _Option.Optional
            if not is_optional and not node.input[position]:
                raise CompileError(f"its input '{wanted.name}' is missing")
            if given.HasField("tensor_type"):
                name = f"tensor({type_name(given.tensor_type.elem_type)})"
                if name not in wanted.types and f"optional({name})" not in wanted.types:
                    raise CompileError(f"its input '{wanted.name}' cannot be a {name}")
            elif given.HasField("sequence_type") and "seq(" not in str(wanted.types):
                raise CompileError(f"its input '{wanted.name}' cannot be a sequence")
            elif not (given.ByteSize() or is_optional or "optional(" in str(wanted.types)):
                raise CompileError(f"its input '{wanted.name}' has no value")
        kinds = {each.name: each.type for each in node.attribute}
        for name in sorted(kinds.keys() - self.attributes.keys()):
            raise CompileError(f"it has no attribute '{name}' in opset {self.opset}")
        for name, wanted in self.attributes.items():
            if kinds.get(name, None if wanted.required else int(wanted.type)) != int(wanted.type):
                raise CompileError(f"its attribute '{name}' must be given as {wanted.type.name}")

    def with_types(self, inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        """Outputs that have the type of a narrow input are narrow too."""
        outputs, results = self.schema.outputs, list(results)
        for position, x in enumerate(inputs):
            if isinstance(x, Narrow):
                formal = self.inputs[min(position, len(self.inputs) - 1)]
                if not formal.is_homogeneous:
                    raise CompileError(f"it cannot carry tensors of the type {type_name(x.code)}")
                for i, y in enumerate(results):
                    is_alike = outputs[min(i, len(outputs) - 1)].type_str == formal.type_str
                    results[i] = typed(y, x.code) if is_alike and isinstance(y, Tensor) else y
        return results

    def body(self, node: NodeProto, types: Sequence[TypeProto]) -> FunctionProto:
        schema = self.schema
        fixed, dependent = (
            schema.function_opset_versions,
            schema.context_dependent_function_opset_versions,
        )
        versions = dependent or fixed
        version = max((v for v in versions if v <= self.opset), default=min(versions))
        try:
            if dependent:
                data = schema.get_context_dependent_function_with_opset_version(
                    version, node.SerializeToString(), [each.SerializeToString() for each in types]
                )
            else:
                data = schema.get_function_with_opset_version(version)
        except (RuntimeError, ValueError, onnx.shape_inference.InferenceError) as error:
            raise CompileError(f"ONNX does not define it for these inputs: {error}") from None
        if not (function := FunctionProto.FromString(data)).node:
            raise CompileError("ONNX does not define it for these inputs and attributes")
        return function


@cache
def lookup(domain: str, name: str, opset: int) -> Operator | None:
    """The operator, if it is supported."""
    newest = defs.C.schema_version_map().get(domain, (0, 0))[1]
    if not 1 <= opset <= newest or not isinstance(name, str) or not defs.has(name, opset, domain):
        return None
    found = Operator(defs.get_schema(name, opset, domain), opset)
    is_old = not domain and opset < OLDEST_OPSET
    if is_old and found.schema.since_version != defs.get_schema(name, OLDEST_OPSET).since_version:
        return None
    if found.schema.since_version > NEWEST_OPSETS.get(domain, 0):
        found.row = None
    return found if found.row or (found.has_body and name not in operators.RANDOM) else None


def find(node: NodeProto, opsets: Mapping[str, int]) -> Operator | None:
    return lookup(domain := _domain(node.domain), node.op_type, opsets.get(domain, 0))


def refuse_unsupported(model: Model) -> None:
    """Raise one error that lists all the operators and interface types that stand in the way."""
    missing: defaultdict[str, list[str]] = defaultdict(list)
    visited: set[tuple[str, str, str]] = set()
    pending: list[tuple[Iterable[NodeProto], Mapping[str, int]]] = [
        (model.proto.graph.node, opsets_of(model.proto))
    ]
    for nodes, opsets in pending:
        for node in nodes:
            pending += [(graph.node, opsets) for graph in graphs_in(node)]
            if function := local_function(model, node):
                if (key := (node.domain, node.op_type, node.overload)) not in visited:
                    visited.add(key)
                    pending.append((function.node, {**opsets, **opsets_of(function)}))
            elif find(node, opsets) is None:
                domain = _domain(node.domain)
                opset = f"opset {opsets[domain]}" if domain in opsets else "no opset"
                missing[f"{domain}.{node.op_type} ({opset})".lstrip(".")].append(_label(node))
    lines = [f"{name}: {_some(labels)}" for name, labels in missing.items()]
    interface = model.interface()
    lines += [
        f"the type {port.type}: {role} '{port.name}'"
        for role, ports in (("input", interface.inputs), ("output", interface.outputs))
        for port in ports
        if port.dtype is None and (role == "input" or "undefined" not in port.type)
    ]
    if lines:
        message = "\n  ".join(["the model uses what is not supported:", *lines])
        raise CompileError(message, SourceLocation(model.name, 0))


def _some(labels: list[str]) -> str:
    shown, rest = ", ".join(labels[:_MAX_NODES_SHOWN]), len(labels) - _MAX_NODES_SHOWN
    return f"node{'s' * (len(labels) > 1)} {shown}" + f" and {rest} more" * (rest > 0)
