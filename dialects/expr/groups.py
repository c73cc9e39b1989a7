"""Groups: nodes that are computed together, by one kernel."""

from typing import Self, cast

from xdsl import irdl
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, OpResult, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, NoMemoryEffect

from cubelet.core import dims
from cubelet.dialects import ssa
from cubelet.dialects.expr.nodes import DimAttr, NodeOp, dim_attr, node_of
from cubelet.dialects.ssa.instructions import parse_tensor
from cubelet.dialects.ssa.primitives import expect
from cubelet.dialects.ssa.types import TensorType, parse_dim


@irdl.irdl_op_definition
class GroupOp(irdl.IRDLOperation):
    """Computes the nodes in its body from its operands, and gives those that it yields.

    Each node that has a place is a nest of loops. The outer loops of every nest together count to
    `rows`, and row r of one reads only row r of the others, so a cube can take a few rows through
    all of them. The results are the nodes whose place is "memory". A group that is computed `ahead`
    only rearranges a constant, and does so once, when the program is loaded.

    %sums = expr.group rows n (%a = %x) {
      %s = expr.node reduce(%a) {axes = [1], kind = "add"} : !ssa.tensor<f32[n]>
          metadata {place = "memory"}
      expr.yield %s
    }
    """

    name = "expr.group"
    inputs = irdl.var_operand_def(TensorType)
    outputs = irdl.var_result_def(TensorType)
    rows = irdl.prop_def(DimAttr)
    ahead = irdl.opt_prop_def(UnitAttr)
    body = irdl.region_def("single_block")
    traits = irdl.traits_def(IsolatedFromAbove(), NoMemoryEffect())

    @property
    def nodes(self) -> list[NodeOp]:
        return [op for op in self.body.block.ops if isinstance(op, NodeOp)]

    @property
    def stored(self) -> list[NodeOp]:
        return [node for node in self.nodes if "place" in node.metadata]

    @property
    def yielded(self) -> list[NodeOp]:
        """The node that each result comes from."""
        values = cast(YieldOp, self.body.block.last_op).values
        return [cast(NodeOp, value.owner) for value in values]

    @property
    def is_scalar(self) -> bool:
        """Whether it only does arithmetic on scalars, for which the host needs no kernel."""
        return not any(
            node.spec.shape or "kind" in node.parameters or node.operation == "update"
            for node in self.stored
        )

    def verify_(self) -> None:
        ops, end = [*self.body.block.ops][:-1], self.body.block.last_op
        expect(isinstance(end, YieldOp), "a group must end with expr.yield")
        for op in ops:
            is_scalar = (
                isinstance(op, ssa.LoadConstantOp) and op.data and not op.result.type.data[1]
            )
            expect(isinstance(op, NodeOp) or bool(is_scalar), f"a group cannot hold {op.name}")
        is_valid = self.body.block.arg_types == self.operand_types
        expect(is_valid, "the body needs an argument like each operand")
        values = list(cast(YieldOp, end).values)
        in_memory = [node.result for node in self.nodes if node.metadata.get("place") == "memory"]
        is_valid = values == in_memory and [x.type for x in values] == list(self.result_types)
        expect(is_valid and bool(values), 'the results must be the nodes whose place is "memory"')
        for node in self.yielded:
            if (into := node.metadata.get("into")) is not None:
                expect(0 <= into < len(self.inputs), f"the group has no operand {into}")
                given = ssa.spec_of(self.inputs[into])
                fits = dims.at_most(
                    node.spec.size * node.spec.dtype.size, given.size * given[0].size
                )
                expect(fits, f"{node.spec} does not fit into {given}")

    def print(self, printer: Printer) -> None:
        def print_input(position: int) -> None:
            printer.print_ssa_value(self.body.block.args[position])
            printer.print_string(" = ")
            printer.print_ssa_value(self.inputs[position])

        printer.print_string(f"{' ahead' if self.ahead else ''} rows {self.rows.data} ")
        with printer.in_parens():
            printer.print_list(range(len(self.inputs)), print_input)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_input() -> tuple[Parser.Argument, SSAValue]:
            argument = parser.parse_argument(expect_type=False)
            parser.parse_punctuation("=")
            value = parse_tensor(parser)
            return argument.resolve(value.type), value

        properties: dict[str, Attribute] = {}
        if parser.parse_optional_keyword("ahead"):
            properties["ahead"] = UnitAttr()
        parser.parse_keyword("rows")
        properties["rows"] = dim_attr(parse_dim(parser))
        inputs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_input)
        body = parser.parse_region([argument for argument, _ in inputs])
        end = body.last_block.last_op if body.last_block else None
        return cls.create(
            operands=[value for _, value in inputs],
            result_types=end.operand_types if end else (),
            properties=properties,
            regions=[body],
            attributes=parser.parse_optional_attr_dict(),
        )


@irdl.irdl_op_definition
class YieldOp(irdl.IRDLOperation):
    """Ends a group with its results.

    expr.yield %mean, %variance
    """

    name = "expr.yield"
    values = irdl.var_operand_def(TensorType)
    traits = irdl.traits_def(IsTerminator(), HasParent(GroupOp))

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.values, printer.print_ssa_value)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        listed = parser.Delimiter.NONE
        return cls.create(operands=parser.parse_comma_separated_list(listed, parser.parse_operand))


def producer_of(value: SSAValue) -> NodeOp | None:
    """The node that computes `value`, be it the result of a group."""
    if isinstance(value, OpResult) and isinstance(value.op, GroupOp):
        return value.op.yielded[value.index]
    return node_of(value)
