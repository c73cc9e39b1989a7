"""Control flow between blocks, in both its forms: with phis, and with block arguments."""

from collections.abc import Sequence
from typing import Self
from weakref import WeakKeyDictionary

from xdsl import irdl
from xdsl.dialects.builtin import I64, DenseArrayBase
from xdsl.ir import Block, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from cubelet.dialects.attributes import integers, segments
from cubelet.dialects.dominance import UsesOnEdges
from cubelet.dialects.ssa.instructions import CONDITION_TYPE, parse_tensor, parse_tensor_type
from cubelet.dialects.ssa.primitives import expect
from cubelet.dialects.ssa.types import TensorType

Edge = tuple[Block, Sequence[SSAValue]]
"""A successor, and the values for its arguments."""

_UNLABELLED: WeakKeyDictionary["PhiOp", list[Block | None]] = WeakKeyDictionary()
"""The predecessors of parsed phis, until their function is whole and they can be numbered."""


@irdl.irdl_op_definition
class PhiOp(irdl.IRDLOperation, UsesOnEdges):
    """The operand that belongs to the block from which control came. Phis open their block.

    All of a block's phis take their values at once. Each names every predecessor once, by a label:
    its number in the function, written as its name, or `^entry` for the first. An operand states
    its type if the phi defines a symbol, and so differs from it.

    %i = ssa.phi [%zero, ^entry], [%next, ^body] : !ssa.tensor<i64[]>
    """

    name = "ssa.phi"
    incoming = irdl.var_operand_def(TensorType)
    labels = irdl.prop_def(DenseArrayBase[I64])
    result = irdl.result_def(TensorType)
    traits = irdl.traits_def(Pure())

    def incoming_blocks(self) -> Sequence[Block]:
        assert self.parent is not None and self.parent.parent is not None
        blocks, labels = list(self.parent.parent.blocks), self.labels.get_values()
        is_valid = len(labels) == len(self.incoming) and all(0 <= n < len(blocks) for n in labels)
        expect(is_valid, "each operand needs the label of a block")
        return [blocks[label] for label in labels]

    def verify_(self) -> None:
        assert self.parent is not None
        expect(self.prev_op is None or isinstance(self.prev_op, PhiOp), "phis must come first")
        expect(not self.parent.args, "a block cannot have both phis and arguments")
        blocks, predecessors = self.incoming_blocks(), set(self.parent.predecessors())
        if not blocks or len(blocks) != len(predecessors) or set(blocks) != predecessors:
            raise VerifyException("it must name each predecessor of its block once")

    def print(self, printer: Printer) -> None:
        def print_pair(pair: tuple[SSAValue, Block]) -> None:
            value, block = pair
            with printer.in_square_brackets():
                printer.print_ssa_value(value)
                printer.print_string(
                    ", " if value.type == self.result.type else f" : {value.type}, "
                )
                printer.print_block_name(block) if block.prev_block else printer.print_string(
                    "^entry"
                )

        printer.print_string(" ")
        printer.print_list(zip(self.incoming, self.incoming_blocks(), strict=True), print_pair)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names, types, blocks = [], [], []
        while not names or parser.parse_optional_punctuation(","):
            with parser.in_square_brackets():
                names.append(parser.parse_unresolved_operand())
                types.append(parser.parse_optional_punctuation(":") and parser.parse_type())
                parser.parse_punctuation(",")
                is_entry = parser.parse_optional_characters("^entry")
                blocks.append(None if is_entry else parser.parse_successor())
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        result = parse_tensor_type(parser)
        op = cls.create(
            operands=parser.resolve_operands(names, [t or result for t in types], parser.pos),
            result_types=[result],
            properties={"labels": integers(())},
            attributes=attributes,
        )
        _UNLABELLED[op] = blocks
        return op


def phis_of(block: Block) -> list[PhiOp]:
    phis: list[PhiOp] = []
    op = block.first_op
    while isinstance(op, PhiOp):
        phis.append(op)
        op = op.next_op
    return phis


def label_parsed_phis(blocks: Sequence[Block]) -> None:
    numbers = {None: 0} | {block: number for number, block in enumerate(blocks)}
    for block in blocks:
        for op in block.ops:
            if isinstance(op, PhiOp) and op in _UNLABELLED:
                op.labels = integers(tuple(numbers[each] for each in _UNLABELLED.pop(op)))


def _print_edge(printer: Printer, edge: Edge) -> None:
    printer.print_string(" ")
    printer.print_block_name(edge[0])
    if edge[1]:
        with printer.in_parens():
            printer.print_list(edge[1], printer.print_ssa_value)


def _parse_edge(parser: Parser) -> Edge:
    block, paren = parser.parse_successor(), parser.Delimiter.PAREN
    values = parser.parse_optional_comma_separated_list(paren, lambda: parse_tensor(parser))
    return block, values or []


@irdl.irdl_op_definition
class JumpOp(irdl.IRDLOperation):
    """Goes on at a block, with a value for each of its arguments.

    ssa.jump ^loop(%next)
    """

    name = "ssa.jump"
    arguments = irdl.var_operand_def(TensorType)
    target = irdl.successor_def()
    traits = irdl.traits_def(IsTerminator())

    def print(self, printer: Printer) -> None:
        _print_edge(printer, (self.target, self.arguments))
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        target, values = _parse_edge(parser)
        attributes = parser.parse_optional_attr_dict()
        return cls.create(operands=values, successors=[target], attributes=attributes)


@irdl.irdl_op_definition
class BranchOp(irdl.IRDLOperation):
    """Goes on at the first block if a scalar condition holds, and else at the second.

    The two blocks must differ.

    ssa.branch %more, ^body(%x), ^done
    """

    name = "ssa.branch"
    condition = irdl.operand_def(CONDITION_TYPE)
    true_arguments = irdl.var_operand_def(TensorType)
    false_arguments = irdl.var_operand_def(TensorType)
    true_block = irdl.successor_def()
    false_block = irdl.successor_def()
    irdl_options = (irdl.AttrSizedOperandSegments(as_property=True),)
    traits = irdl.traits_def(IsTerminator())

    @classmethod
    def between(cls, condition: SSAValue, if_true: Edge, if_false: Edge) -> Self:
        return cls.create(
            operands=[condition, *if_true[1], *if_false[1]],
            successors=[if_true[0], if_false[0]],
            properties=segments(1, len(if_true[1]), len(if_false[1])),
        )

    def verify_(self) -> None:
        expect(self.true_block is not self.false_block, "the two blocks must differ")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.condition)
        for edge in edges_of(self):
            printer.print_string(",")
            _print_edge(printer, edge)
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition = parse_tensor(parser)
        parser.parse_punctuation(",")
        if_true = _parse_edge(parser)
        parser.parse_punctuation(",")
        op = cls.between(condition, if_true, _parse_edge(parser))
        op.attributes = parser.parse_optional_attr_dict()
        return op


@irdl.irdl_op_definition
class ReturnOp(irdl.IRDLOperation):
    """Ends the function with its results, followed by a new value for each parameter it updates.

    ssa.return %y, %new_state
    """

    name = "ssa.return"
    values = irdl.var_operand_def(TensorType)
    traits = irdl.traits_def(IsTerminator())

    def print(self, printer: Printer) -> None:
        printer.print_string(" " if self.values else "")
        printer.print_list(self.values, printer.print_ssa_value)
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        values: list[SSAValue] = []
        if parser.lexer.input.content.startswith("%", parser.pos):
            values = parser.parse_comma_separated_list(
                parser.Delimiter.NONE, lambda: parse_tensor(parser)
            )
        return cls.create(operands=values, attributes=parser.parse_optional_attr_dict())


def edges_of(terminator: Operation | None) -> list[Edge]:
    if isinstance(terminator, BranchOp):
        return [
            (terminator.true_block, terminator.true_arguments),
            (terminator.false_block, terminator.false_arguments),
        ]
    return [(terminator.target, terminator.arguments)] if isinstance(terminator, JumpOp) else []
