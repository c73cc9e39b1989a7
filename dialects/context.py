"""IR as text: the dialects that it may use, a parser that keeps positions, and a printer."""

import codecs
import linecache
import os
import re
from bisect import bisect_right
from contextlib import suppress
from functools import partial
from importlib import import_module
from io import StringIO
from pathlib import Path
from typing import cast

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import (
    BytesAttr,
    DenseIntOrFPElementsAttr,
    LocationAttr,
    ModuleOp,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, AttributeInvT, Dialect, Operation, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind, StringLiteral

from cubelet.core.errors import CompileError, Error, SourceLocation
from cubelet.dialects.locations import location_attr


def _load_dialect(name: str) -> Dialect:
    members = vars(import_module(f"cubelet.dialects.{name}")).values()
    return next(m for m in members if isinstance(m, Dialect) and m.name == name)


DIALECTS = {
    name: partial(_load_dialect, name)
    for name in ("graph", "ssa", "expr", "kernel", "variable", "simd")
}
"""Our dialects. Each is imported when some text first uses it."""


def make_context() -> Context:
    """A context that knows our dialects and xDSL's."""
    context = Context()
    for name, load in (get_all_dialects() | DIALECTS).items():
        context.register_dialect(name, load)
    return context


def decode(data: bytes, name: str) -> str:
    """The text of a file in UTF-8, or with a byte-order mark in UTF-16, with plain line ends."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return re.sub("\r\n?", "\n", data.decode("utf-16" if is_wide else "utf-8-sig"))
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        place = SourceLocation(name, before.count(b"\n") + 1, len(before) - before.rfind(b"\n"))
        linecache.cache[name] = (0, None, [], name)  # There is no text to quote.
        raise CompileError("this is not UTF-8 text", place, "Save the file as UTF-8.") from None


def read_source(path: str | os.PathLike[str]) -> str:
    try:
        return decode(Path(path).read_bytes(), os.fspath(path))
    except OSError as error:
        raise Error(f"cannot read {os.fspath(path)}: {error.strerror}") from None


def parse_file(path: str | os.PathLike[str], context: Context | None = None) -> ModuleOp:
    """As `parse`, for a file."""
    return parse(read_source(path), os.fspath(path), context)


def parse(text: str, name: str = "<string>", context: Context | None = None) -> ModuleOp:
    """Parse a module, but do not verify it. An op with no `loc` gets its place in the text."""
    # Errors quote their line through this cache, which must hold the text as it is now.
    linecache.cache[name] = (len(text), None, [line + "\n" for line in text.split("\n")], name)
    lines = _Lines(text, name)
    if re.fullmatch(r"(?:\s|//[^\n]*+)*+", text):
        module = ModuleOp([])
    else:
        try:
            module = _LocatingParser(context or make_context(), text, lines).parse_module()
        except ParseError as error:
            message = " ".join(error.msg.split())
            raise CompileError(message, lines.locate(error.span.start)) from None
    if isinstance(module.location, UnknownLoc):
        module.location = location_attr(lines.locate(len(text) - len(text.lstrip("\n"))))
    return module


class _Lines:
    """Finds the line of a position by bisection, where xDSL counts from the top each time."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def locate(self, position: int) -> SourceLocation:
        line = bisect_right(self.starts, position)
        return SourceLocation(self.name, line, position - self.starts[line - 1] + 1)


class _LocatingParser(Parser):
    def __init__(self, context: Context, text: str, lines: _Lines) -> None:
        super().__init__(context, text, lines.name)
        self.lines = lines
        self.between_ops = 0
        self.early_uses: dict[SSAValue, UnresolvedOperand] = {}

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        try:
            return super().parse_module(allow_implicit_module)
        except ParseError as error:
            if error.msg.startswith("values used but not defined"):
                self.report_undefined_value()
            raise
        except Error:
            raise
        except RecursionError:
            self.raise_error("this is nested too deeply")
        except Exception as error:  # Attributes and ops refuse bad parts with any exception.
            self.raise_error(str(error) or f"malformed op or attribute ({type(error).__name__})")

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
        return Span(end, end, self.lexer.input)

    def parse_operation(self) -> Operation:
        start = self.pos
        try:
            op = super().parse_operation()
        except ParseError as error:
            if error.span.start == self.pos != self.between_ops:
                error.span = self.end_of_unfinished_line(start) or error.span
            raise
        if isinstance(op.location, UnknownLoc):
            op.location = location_attr(self.lines.locate(start))
        if isinstance(op, IRDLOperation):
            _restore_bytes(op)
        return op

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
        return super()._parse_location()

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


class _ExactPrinter(Printer):
    def print_string_literal(self, string: str) -> None:
        """Letters with accents stay readable."""
        escaped = (
            char
            if char.isprintable() and char not in '"\\'
            else "".join(f"\\{byte:02X}" for byte in char.encode(errors="replace"))
            for char in string
        )
        self.print_string(f'"{"".join(escaped)}"')

    def print_attribute(self, attribute: Attribute) -> None:
        """A dense constant is written as bytes if xDSL's numbers would lose some of its bits."""
        if isinstance(attribute, DenseIntOrFPElementsAttr):
            dense = cast(DenseIntOrFPElementsAttr, attribute)
            data, count = dense.data.data, len(dense)
            mixes_zeros = count and dense.is_splat() and data != data[: len(data) // count] * count
            if mixes_zeros or any(value != value for value in dense.get_values()):
                self.print_string(f'dense<"0x{data.hex().upper()}"> : ')
                attribute = dense.type
        super().print_attribute(attribute)


def to_text(op: Operation, *, generic: bool = False, locations: bool = False) -> str:
    """Text that `parse` reads back as the same IR."""
    stream = StringIO()
    _ExactPrinter(stream, print_generic_format=generic, print_debuginfo=locations).print_op(op)
    return stream.getvalue() + "\n"
