"""Nodes: tensor operations with what a planner needs to know of them."""

from functools import lru_cache
from typing import Any, Self

from xdsl import irdl
from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Attribute, Data, SSAValue
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import NoMemoryEffect
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from cubelet.core.dims import Dim
from cubelet.dialects import ssa
from cubelet.dialects.attributes import KeywordAttr, keyword, string
from cubelet.dialects.expr.primitives import OWN_PRIMITIVES, rule_for
from cubelet.dialects.ssa.instructions import parse_tensor, parse_tensor_type
from cubelet.dialects.ssa.parameters import (
    Parameters,
    ParametersAttr,
    format_parameters,
    parameters_attr,
    parse_indices,
    parse_parameters,
)
from cubelet.dialects.ssa.primitives import expect
from cubelet.dialects.ssa.signatures import infer
from cubelet.dialects.ssa.types import TensorSpec, TensorType, parse_dim, spec_of

_METADATA = {
    "place": str,
    "order": tuple[int, ...],
    "cut": str,
    "into": int,
    "slot": int,
    "unit": str,
    "tile": tuple[int, int, int],
    "left": str,
    "right": str,
    "packed": bool,
}


@irdl.irdl_attr_definition
class DimAttr(Data[Dim]):
    """An integer that may depend on symbols.

    #expr.dim<4*m*n>
    """

    name = "expr.dim"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Dim:
        with parser.in_angle_brackets():
            return parse_dim(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


dim_attr = lru_cache(maxsize=4096)(DimAttr)


@irdl.irdl_op_definition
class NodeOp(irdl.IRDLOperation):
    """Applies a primitive of `ssa` other than `conv`, or `pack` or `partial_reduce`.

    The node runs `on` a device, by default "cpu". Once estimated, `memory` is the bytes that its
    result would take, `cost` counts simple operations on scalars, and `in_place` says that it may
    write over an operand. Its metadata records the plan:

    - `place`: where a result that is stored lies, in "memory" or in a "cube" for some rows at a
      time. A node without a place is computed anew wherever it is read.
    - `order`: the result's axes as they lie in memory, the slowest first, if not row-major.
    - `cut`: why the result is stored.
    - `into`: the operand of the node's group whose memory the result takes over.
    - `slot`: the result's part of its block's arena. Without one, it is allocated by itself.
    - `unit`, `tile`: what multiplies a `matmul`, and how many rows, columns and terms at a time.

    %e = expr.node exp(%x) : !ssa.tensor<f32[n]> memory 4*n cost 20*n in_place
        metadata {place = "memory"}
    """

    name = "expr.node"
    inputs = irdl.var_operand_def(TensorType)
    result = irdl.result_def(TensorType)
    operation_name = irdl.prop_def(KeywordAttr, prop_name="operation")
    parameters_attr = irdl.prop_def(ParametersAttr, prop_name="parameters")
    device = irdl.opt_prop_def(StringAttr)
    memory_usage = irdl.opt_prop_def(DimAttr)
    compute_cost = irdl.opt_prop_def(DimAttr)
    can_compute_inplace = irdl.opt_prop_def(UnitAttr)
    metadata_attr = irdl.opt_prop_def(ParametersAttr, prop_name="metadata")
    traits = irdl.traits_def(NoMemoryEffect())

    @property
    def operation(self) -> str:
        return self.operation_name.data

    @property
    def parameters(self) -> Parameters:
        return self.parameters_attr.values

    @property
    def spec(self) -> TensorSpec:
        return self.result.type.data

    @property
    def memory(self) -> Dim:
        return self.memory_usage.data if self.memory_usage else 0

    @property
    def cost(self) -> Dim:
        return self.compute_cost.data if self.compute_cost else 0

    @property
    def metadata(self) -> Parameters:
        return self.metadata_attr.values if self.metadata_attr else {}

    def annotate(self, **entries: Any) -> None:
        self.metadata_attr = parameters_attr({**self.metadata, **entries})

    def verify_(self) -> None:
        if rule_for(self.operation) is None:
            raise VerifyException(f"a node cannot apply '{self.operation}'")
        operands, own = [spec_of(x) for x in self.inputs], OWN_PRIMITIVES.get(self.operation)
        if (inferred := infer(self.operation, operands, self.parameters, own)) != self.spec:
            raise VerifyException(f"the result must be {inferred}, but is {self.spec}")
        for name, value in self.metadata.items():
            is_valid = name in _METADATA and isa(value, _METADATA[name])
            expect(is_valid, f"the metadata cannot have {format_parameters({name: value})}")
        is_valid = self.metadata.get("place") in (None, "memory", "cube")
        expect(is_valid, 'the place must be "memory" or "cube"')
        axes = list(range(self.spec.rank))
        expect(sorted(self.metadata.get("order", axes)) == axes, "the order must list each axis")

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.operation}")
        with printer.in_parens():
            printer.print_list(self.inputs, printer.print_ssa_value)
        shown = {k: v for k, v in self.parameters.items() if k not in ("shape", "to")}
        printer.print_string(f" {format_parameters(shown)}" if shown else "")
        printer.print_string(f" : {self.result.type}")
        printer.print_string(f" on {self.device}" if self.device else "")
        printer.print_string(f" memory {self.memory}" if self.memory_usage else "")
        printer.print_string(f" cost {self.cost}" if self.compute_cost else "")
        printer.print_string(" in_place" if self.can_compute_inplace else "")
        printer.print_string(f" metadata {format_parameters(self.metadata)}" * bool(self.metadata))
        printer.print_op_attributes(self.attributes, print_keyword=True)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operation = parser.parse_identifier()
        paren = parser.Delimiter.PAREN
        inputs = parser.parse_comma_separated_list(paren, lambda: parse_tensor(parser))
        parameters = parse_parameters(parser)
        parser.parse_punctuation(":")
        dtype, shape = (result := parse_tensor_type(parser)).data
        if operation in ("view", "reshape", "iota"):
            parameters["shape"] = shape
        elif operation in ("cast", "bitcast"):
            parameters["to"] = dtype
        if "at" in parameters and inputs:
            rank = len(shape) if operation == "view" else spec_of(inputs[-1]).rank
            parameters["at"] = parse_indices(parser, parameters["at"], rank)
        properties: dict[str, Attribute] = {
            "operation": keyword(operation),
            "parameters": parameters_attr(parameters),
        }
        if parser.parse_optional_keyword("on"):
            properties["device"] = string(parser.parse_str_literal())
        for word, name in (("memory", "memory_usage"), ("cost", "compute_cost")):
            if parser.parse_optional_keyword(word):
                properties[name] = dim_attr(parse_dim(parser))
        if parser.parse_optional_keyword("in_place"):
            properties["can_compute_inplace"] = UnitAttr()
        if parser.parse_optional_keyword("metadata"):
            properties["metadata"] = parameters_attr(parse_parameters(parser))
        attributes = parser.parse_optional_attr_dict_with_keyword()
        return cls.create(
            operands=inputs,
            result_types=[result],
            properties=properties,
            attributes=attributes.data if attributes else {},
        )


def node_of(value: SSAValue) -> NodeOp | None:
    return value.owner if isinstance(value.owner, NodeOp) else None


class NodeBuilder(ssa.Builder):
    """Builds as for `ssa`, but makes nodes."""

    def apply(self, function: str, /, *operands: SSAValue, **parameters: Any) -> SSAValue:
        rule = rule_for(function)
        assert rule is not None
        properties = {"operation": keyword(function), "parameters": parameters_attr(parameters)}
        result = rule(*map(spec_of, operands), **parameters)
        return self._value(NodeOp, operands, result, properties)
