"""What the nodes of a graph are made of: names, types, subscripts and attributes."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from cubelet.core.dtypes import F64, I64
from cubelet.dialects.constants import format_number
from cubelet.dialects.graph.elements import ELEMENTS, Element, no_such_element

T = TypeVar("T")

Term: TypeAlias = int | str
"""A literal, or the name of a size, a loop's index or a scalar variable."""
Extent: TypeAlias = tuple[Term, ...] | None
"""A product of literals and sizes; or None, for whatever extent a value has."""
Number: TypeAlias = bool | int | float


class Slice(NamedTuple):
    start: Term | None = None
    end: Term | None = None


class Access(NamedTuple):
    """A variable, with its subscripts if it has brackets."""

    name: str
    subscripts: tuple[Term | Slice, ...] | None = None

    def terms(self) -> Iterator[Term]:
        for subscript in self.subscripts or ():
            parts = subscript if isinstance(subscript, Slice) else (subscript,)
            yield from (part for part in parts if part is not None)


Operand: TypeAlias = Access | Number


class Type(NamedTuple):
    element: Element
    shape: tuple[Extent, ...] = ()

    def __str__(self) -> str:
        extents = ("?" if n is None else "*".join(map(str, n)) for n in self.shape)
        return f"{self.element}[{', '.join(extents)}]"


def parse_term(parser: AttrParser) -> Term:
    if (term := _parse_optional_term(parser)) is None:
        parser.raise_error("expected an integer or a name")
    return term


def _parse_optional_term(parser: AttrParser) -> Term | None:
    start = parser.pos
    if (name := parser.parse_optional_identifier_or_str_literal()) is not None:
        return name
    number = parser.parse_optional_integer(allow_boolean=False)
    if number is not None and I64.wrap(number) != number:
        parser.raise_error(f"{number} is too large", start)
    return number


def print_term(printer: Printer, term: Term | None) -> None:
    if isinstance(term, str):
        printer.print_identifier_or_string_literal(term)
    elif term is not None:
        printer.print_string(str(term))


def _print_list(printer: Printer, ends: str, items: Iterable[T], show: Callable[[T], None]) -> None:
    with printer.delimited(*ends):
        printer.print_list(items, show)


def _parse_element(parser: AttrParser) -> Element:
    start = parser.pos
    if (name := parser.parse_identifier()) not in ELEMENTS:
        parser.raise_error(no_such_element(name), start)
    return ELEMENTS[name]


def _parse_optional_access(parser: AttrParser) -> Access | None:
    def parse_subscript() -> Term | Slice:
        start = _parse_optional_term(parser)
        if parser.parse_optional_punctuation(":"):
            return Slice(start, _parse_optional_term(parser))
        return parse_term(parser) if start is None else start

    if (name := parser.parse_optional_symbol_name()) is None:
        return None
    listed = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, parse_subscript)
    return Access(name.data, None if listed is None else tuple(listed))


def _parse_value(parser: AttrParser) -> Any:
    if (access := _parse_optional_access(parser)) is not None:
        return access
    square = parser.Delimiter.SQUARE
    listed = parser.parse_optional_comma_separated_list(square, lambda: parse_term(parser))
    if listed is not None:
        return tuple(listed)
    if (text := parser.parse_optional_str_literal()) is not None:
        return text
    if (truth := parser.parse_optional_boolean()) is not None:
        return truth
    sign = -1 if parser.parse_optional_punctuation("-") else 1
    for word in ("inf", "nan"):
        if parser.parse_optional_keyword(word):
            return sign * float(word)
    if (number := parser.parse_optional_number()) is not None:
        return sign * number
    return _parse_element(parser)


def _print_value(printer: Printer, value: Any) -> None:
    def print_subscript(subscript: Term | Slice) -> None:
        parts = subscript if isinstance(subscript, Slice) else (subscript,)
        printer.print_list(parts, lambda part: print_term(printer, part), ":")

    if isinstance(value, Access):
        printer.print_symbol_name(value.name)
        if value.subscripts is not None:
            _print_list(printer, "[]", value.subscripts, print_subscript)
    elif isinstance(value, str):
        printer.print_string_literal(value)
    elif type(value) is tuple:
        _print_list(printer, "[]", value, lambda term: print_term(printer, term))
    elif isinstance(value, float) and value == value:
        printer.print_string(format_number(np.float64(value), F64))
    else:
        printer.print_string(str(value).lower())


class Part(Data[T]):
    """Bare within its op's own syntax, and in angle brackets in the generic one."""

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> T:
        raise NotImplementedError

    def print_bare(self, printer: Printer) -> None:
        raise NotImplementedError

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> T:
        with parser.in_angle_brackets():
            return cls.parse_bare(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            self.print_bare(printer)


@irdl_attr_definition
class NameAttr(Part[str]):
    """The name of a variable or of a block.

    #graph.name<@x>
    """

    name = "graph.name"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> str:
        return parser.parse_symbol_name().data

    def print_bare(self, printer: Printer) -> None:
        printer.print_symbol_name(self.data)


@irdl_attr_definition
class TermAttr(Part[Term]):
    """An integer, or the name of a size, a loop's index or a scalar variable.

    #graph.term<layers>
    """

    name = "graph.term"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Term:
        return parse_term(parser)

    def print_bare(self, printer: Printer) -> None:
        print_term(printer, self.data)


@irdl_attr_definition
class TypeAttr(Part[Type]):
    """A dtype and extents. Each is a product of literals and sizes, or `?` to allow any.

    #graph.type<i4[B, 2*D, ?]>
    """

    name = "graph.type"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Type:
        def parse_extent() -> Extent:
            if parser.parse_optional_punctuation("?"):
                return None
            factors = [parse_term(parser)]
            while parser.parse_optional_punctuation("*"):
                factors.append(parse_term(parser))
            return tuple(factors)

        element = _parse_element(parser)
        shape = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, parse_extent)
        return Type(element, tuple(shape or ()))

    def print_bare(self, printer: Printer) -> None:
        def print_extent(extent: Extent) -> None:
            printer.print_list(extent or (), lambda term: print_term(printer, term), "*")
            printer.print_string("" if extent else "?")

        printer.print_string(self.data.element.name)
        if self.data.shape:
            _print_list(printer, "[]", self.data.shape, print_extent)


@irdl_attr_definition
class ValueAttr(Part[Any]):
    """A variable with any subscripts, a number, a string, a dtype, or a list of terms.

    #graph.value<@cache[layer, 0:t]>
    """

    name = "graph.value"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Any:
        return _parse_value(parser)

    def print_bare(self, printer: Printer) -> None:
        _print_value(printer, self.data)


@irdl_attr_definition
class ValuesAttr(Part[tuple[Any, ...]]):
    """Several of what `#graph.value` holds.

    #graph.values<(@x, @w[layer], 0.5)>
    """

    name = "graph.values"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[Any, ...]:
        paren = parser.Delimiter.PAREN
        return tuple(parser.parse_comma_separated_list(paren, lambda: _parse_value(parser)))

    def print_bare(self, printer: Printer) -> None:
        _print_list(printer, "()", self.data, lambda value: _print_value(printer, value))


@irdl_attr_definition
class PairsAttr(Part[tuple[tuple[str, Any], ...]]):
    """Names, each with what `#graph.value` holds.

    #graph.pairs<{axes = [1], alpha = @slope, acc = i32}>
    """

    name = "graph.pairs"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[tuple[str, Any], ...]:
        def parse_pair() -> tuple[str, Any]:
            name = parser.parse_optional_identifier_or_str_literal() or parser.parse_identifier()
            parser.parse_punctuation("=")
            return name, _parse_value(parser)

        return tuple(parser.parse_comma_separated_list(parser.Delimiter.BRACES, parse_pair))

    def print_bare(self, printer: Printer) -> None:
        def print_pair(pair: tuple[str, Any]) -> None:
            printer.print_identifier_or_string_literal(pair[0])
            printer.print_string(" = ")
            _print_value(printer, pair[1])

        _print_list(printer, "{}", self.data, print_pair)


PARTS = (NameAttr, TermAttr, TypeAttr, ValueAttr, ValuesAttr, PairsAttr)
