"""xDSL's parser, made to keep positions, to refuse bad text at its place, and to read more MLIR."""

import re
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from xdsl.context import Context
from xdsl.dialects.builtin import (
    AnyFloat,
    BytesAttr,
    LocationAttr,
    ModuleOp,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import AttributeInvT, Operation, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import AttrParser, Parser, ParserState, UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRTokenKind, StringLiteral

from cubelet.core.errors import Error, SourceLocation
from cubelet.dialects.locations import location_attr
from cubelet.dialects.mlir_syntax import SYNTAX

T = TypeVar("T")


class Lines:
    """Finds the line of a position by bisection, where xDSL counts from the top each time."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def locate(self, position: int) -> SourceLocation:
        line = bisect_right(self.starts, position)
        return SourceLocation(self.name, line, position - self.starts[line - 1] + 1)


class _Lexer(MLIRLexer):
    # xDSL's pattern backtracks, and so takes exponential time over a string that is not closed.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"')


@dataclass
class _WithSyntax:
    """Stands in for an op's class while its custom syntax, which xDSL lacks, is parsed."""

    op_type: type[Operation]

    def dialect_name(self) -> str:
        return self.op_type.dialect_name()

    def parse(self, parser: Parser) -> Operation:
        return SYNTAX[self.op_type.name](self.op_type, parser)


class LocatingParser(Parser):
    class _TensorLiteralElement(Parser._TensorLiteralElement):
        def to_type(self, parser: AttrParser, type: Any) -> Any:
            """A float in hexadecimal gives its bits, which xDSL prints but reads as an integer."""
            if isinstance(type, AnyFloat) and self.span.text.startswith(("0x", "0X")):
                data = cast(int, self.value).to_bytes(type.compile_time_size, "little")
                return type.unpack(data, 1)[0]
            return super().to_type(parser, type)

    def __init__(self, context: Context, text: str, lines: Lines) -> None:
        super().__init__(context, "")
        self._parser_state = ParserState(_Lexer(Input(text, lines.name)))
        self.lines = lines
        self.between_ops = 0
        self.open_ops: list[int] = []
        """Where each op begins that has not been read to its end."""
        self.early_uses: dict[SSAValue, UnresolvedOperand] = {}

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        try:
            module = super().parse_module(allow_implicit_module)
        except ParseError as error:
            if error.msg.startswith("values used but not defined"):
                self.report_undefined_value()
            raise
        except Error:
            raise
        except RecursionError:
            self.raise_error("this is nested too deeply")
        except Exception as error:  # Attributes and ops refuse bad parts with any exception.
            message = str(error) or f"malformed op or attribute ({type(error).__name__})"
            self.raise_error(message, self.open_ops[-1] if self.open_ops else None)
        self.report_undefined_value()  # xDSL misses an operand that the op's own region defines.
        return module

    def parse_optional_operation(self) -> Operation | None:
        self.between_ops = self.pos
        return super().parse_optional_operation()

    def end_of_unfinished_line(self, op_start: int) -> Span | None:
        """If the token at fault opens a line, what is missing belongs on the line of code above."""
        *above, own_line = self.lexer.input.content[op_start : self.pos].split("\n")
        while above and re.fullmatch(r"\s*(//.*)?", above[-1]):
            above.pop()
        if own_line.strip() or not above:
            return None
        end = op_start + len("\n".join(above).rstrip())
        return Span(end, end + 1, self.lexer.input)

    def parse_operation(self) -> Operation:
        self.open_ops.append(start := self.pos)
        try:
            op = super().parse_operation()
        except ParseError as error:
            if error.span.start == self.pos != self.between_ops:
                error.span = self.end_of_unfinished_line(start) or error.span
            raise
        self.open_ops.pop()
        if isinstance(op.location, UnknownLoc):
            op.location = location_attr(self.lines.locate(start))
        if isinstance(op, IRDLOperation):
            _restore_bytes(op)
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        op_type = super()._get_op_by_name(name)
        return cast(type[Operation], _WithSyntax(op_type)) if op_type.name in SYNTAX else op_type

    def _parse_generic_operation(self, op_type: type[Operation]) -> Operation:
        real = op_type.op_type if isinstance(op_type, _WithSyntax) else op_type
        return super()._parse_generic_operation(real)

    def parse_comma_separated_list(
        self, delimiter: Parser.Delimiter, parse: Callable[[], T], context_msg: str = ""
    ) -> list[T]:
        """In MLIR, a single result type after `->` needs no parentheses."""
        lacks_parenthesis = self._current_token.kind is not MLIRTokenKind.L_PAREN
        if delimiter is Parser.Delimiter.PAREN and lacks_parenthesis:
            before = self.lexer.input.content[max(self.pos - 80, 0) : self.pos]
            if before.rstrip().endswith("->"):
                return [parse()]
        return super().parse_comma_separated_list(delimiter, parse, context_msg)

    def parse_optional_argument(self, expect_type: bool = True) -> Any:
        """xDSL prints a `loc` after an argument's type, but reads it only in some signatures."""
        argument = super().parse_optional_argument(expect_type)
        if isinstance(argument, Parser.Argument):
            argument.location = self.parse_optional_location()
        return argument

    def parse_optional_str_literal(self) -> str | None:
        """xDSL takes text with both accents and escapes for bytes."""
        token = self._current_token
        if token.kind is MLIRTokenKind.BYTES_LIT:
            with suppress(UnicodeDecodeError):
                text = StringLiteral.from_span(token.span).string_contents
                self._consume_token()
                return text
        return super().parse_optional_str_literal()

    def _parse_location(self) -> LocationAttr:
        """MLIR defines its location aliases at the end of a file, where xDSL does not look."""
        token = self._current_token
        if token.kind is MLIRTokenKind.HASH_IDENT and token.text not in self.attribute_aliases:
            self._consume_token()
            return UnknownLoc()
        location = super()._parse_location()
        if self.parse_optional_keyword("to"):  # The end of a range, as in `to 5:9` or `to :9`.
            self.parse_optional_integer()
            self.parse_punctuation(":")
            self.parse_integer()
        return location

    def resolve_operand(
        self, operand: UnresolvedOperand, type: AttributeInvT
    ) -> SSAValue[AttributeInvT]:
        value = super().resolve_operand(operand, type)
        if operand.operand_name in self.forward_ssa_references:
            self.early_uses.setdefault(value, operand)
        return value

    def report_undefined_value(self) -> None:
        for value, operand in self.early_uses.items():
            for use in value.uses:
                message = f"'{use.operation.name}': {operand.span.text} is not defined here"
                self.raise_error(message, operand.span)


def _restore_bytes(op: IRDLOperation) -> None:
    """Bytes and text are written alike, so only the op can say which a property is."""
    definitions = op.get_irdl_definition().properties
    for name, value in op.properties.items():
        is_text = isinstance(value, StringAttr) and name in definitions
        if is_text and definitions[name].constr.get_bases() == {BytesAttr}:
            op.properties[name] = BytesAttr(cast(StringAttr, value).data.encode())
