"""The parameters of tensor operations: plain Python values, and their text."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from cubelet.core import dims
from cubelet.core.dims import Dim, Expression
from cubelet.core.dtypes import F64, DType
from cubelet.dialects.constants import format_number
from cubelet.dialects.ssa.types import Index, parse_dim
from cubelet.dialects.types import find_item, ir_type

Parameters = Mapping[str, Any]
"""Booleans, floats, words, dtypes, dimensions, and tuples of dimensions or of indices."""

_FLOAT = re.compile(r"-?(\d+\.|inf\b)")


def format_value(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return format_number(np.float64(value), F64)
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, DType):
        return str(ir_type(value))
    return str(list(value) if isinstance(value, tuple) else value)


def format_parameters(parameters: Parameters) -> str:
    entries = (f"{name} = {format_value(value)}" for name, value in sorted(parameters.items()))
    return f"{{{', '.join(entries)}}}"


def _parse_value(parser: AttrParser, name: str) -> Any:
    start, square = parser.pos, parser.Delimiter.SQUARE
    if name == "to":
        if (item := find_item(parser.parse_type())) is None or item.width:
            parser.raise_error("expected a scalar type", start)
        return item.dtype
    listed = parser.parse_optional_comma_separated_list(square, lambda: parse_dim(parser))
    if listed is not None:
        return tuple(listed)
    if (truth := parser.parse_optional_boolean()) is not None:
        return truth
    if (word := parser.parse_optional_str_literal()) is not None:
        return word
    if _FLOAT.match(parser.lexer.input.content, start):
        sign = -1.0 if parser.parse_optional_punctuation("-") else 1.0
        return sign * (np.inf if parser.parse_optional_keyword("inf") else parser.parse_number())
    return parse_dim(parser)


def parse_parameters(parser: AttrParser) -> dict[str, Any]:
    """`{name = value, ...}`, or nothing. The entries of `at` are left as dimensions."""

    def parse_entry() -> tuple[str, Any]:
        name = parser.parse_identifier()
        parser.parse_punctuation("=")
        return name, _parse_value(parser, name)

    entries = parser.parse_optional_comma_separated_list(parser.Delimiter.BRACES, parse_entry)
    return dict(entries or ())


def parse_indices(parser: AttrParser, positions: Any, rank: int) -> tuple[Index, ...]:
    """The indices that were written as expressions of d0, d1 and so on."""
    if not isinstance(positions, tuple):
        parser.raise_error("'at' must list a position for each axis")
    origin = {f"d{axis}": 0 for axis in range(rank)}
    indices: list[Index] = []
    for position in positions:
        start = dims.substitute(position, origin)
        steps = (dims.substitute(position, origin | {name: 1}) - start for name in origin)
        indices.append(index := Index(start, tuple(steps)))
        if repr(index) != str(position) or not all(map(dims.is_symbol_name, symbols_in(index))):
            parser.raise_error(f"'{position}' is not linear in the {rank} axes d0, d1, ...")
    return tuple(indices)


def dims_in(value: Any) -> Iterator[Expression]:
    """The symbolic dimensions in a parameter's value, or in a tuple of values."""
    if isinstance(value, Expression):
        yield value
    elif isinstance(value, tuple):
        for part in value:
            yield from dims_in(part)


def symbols_in(value: Any) -> frozenset[str]:
    return dims.symbols_of(*dims_in(value))


def substitute(value: Any, symbols: Mapping[str, Dim]) -> Any:
    """A parameter's value, with symbols replaced."""
    if isinstance(value, Expression):
        return dims.substitute(value, symbols)
    if isinstance(value, tuple):
        parts = [substitute(part, symbols) for part in value]
        return Index(*parts) if isinstance(value, Index) else tuple(parts)
    return value


@irdl_attr_definition
class ParametersAttr(Data[tuple[tuple[str, Any], ...]]):
    """Named values that are fixed when a program is compiled, but for the symbols in them.

    #ssa.parameters<{axes = [0, 2], kind = "add"}>
    """

    name = "ssa.parameters"

    @cached_property
    def values(self) -> Parameters:
        return dict(self.data)

    @cached_property
    def symbols(self) -> frozenset[str]:
        return symbols_in(self.data)

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[tuple[str, Any], ...]:
        with parser.in_angle_brackets():
            values = parse_parameters(parser)
            if "at" in values:
                parser.parse_keyword("over")
                values["at"] = parse_indices(parser, values["at"], parser.parse_integer())
        return tuple(sorted(values.items()))

    def print_parameter(self, printer: Printer) -> None:
        at = self.values.get("at")
        axes = "" if at is None else f" over {len(at[0].steps) if at else 0}"
        printer.print_string(f"<{format_parameters(self.values)}{axes}>")


def parameters_attr(values: Parameters) -> ParametersAttr:
    entries = tuple(sorted(values.items()))
    if any(isinstance(value, float) for _, value in entries):
        return ParametersAttr(entries)  # A cache would confuse 0.0 with -0.0, and 1.0 with 1.
    return _interned(entries)


_interned = lru_cache(maxsize=4096)(ParametersAttr)
