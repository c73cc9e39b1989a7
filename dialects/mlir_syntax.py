"""MLIR's custom syntax for the common ops that xDSL reads only in generic form."""

from collections.abc import Callable

from xdsl.dialects.builtin import (
    IndexType,
    MemRefType,
    TensorType,
    UnitAttr,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser

from cubelet.dialects.attributes import integer, segments, string

ATOMIC_RMW_KINDS = (
    *("addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu"),
    *("minimumf", "minnumf", "mins", "minu", "mulf", "muli", "ori", "xori"),
)


def _indices(parser: Parser, delimiter: Parser.Delimiter) -> list[SSAValue]:
    return parser.parse_comma_separated_list(delimiter, lambda: parser.parse_operand(IndexType()))


def _parallel(op_type: type[Operation], parser: Parser) -> Operation:
    """`(%i, ...) = (%lower, ...) to (...) step (...) [init (%x, ...) -> (type, ...)] body`"""
    start, paren = parser.pos, parser.Delimiter.PAREN
    counters = parser.parse_comma_separated_list(
        paren, lambda: parser.parse_argument(expect_type=False).resolve(IndexType())
    )
    groups: list[list[SSAValue]] = []
    for word in ("=", "to", "step"):
        parser.parse_characters(word)
        groups.append(_indices(parser, paren))
    names, types = [], []
    if parser.parse_optional_keyword("init"):
        names = parser.parse_comma_separated_list(paren, parser.parse_unresolved_operand)
        parser.parse_punctuation("->")
        types = parser.parse_comma_separated_list(paren, parser.parse_type)
    groups.append(list(parser.resolve_operands(names, types, start)))
    body = parser.parse_region(counters)
    last = body.blocks[-1].last_op
    if last is None or last.name != "scf.reduce":
        body.blocks[-1].add_op(parser.ctx.get_op("scf.reduce").create())
    return op_type.create(
        operands=[value for group in groups for value in group],
        result_types=types,
        properties=segments(*map(len, groups)),
        regions=[body],
        attributes=parser.parse_optional_attr_dict(),
    )


def _copy_or_cast(op_type: type[Operation], parser: Parser) -> Operation:
    """`%source[, %destination] : type to type`"""
    start = parser.pos
    names = parser.parse_comma_separated_list(
        parser.Delimiter.NONE, parser.parse_unresolved_operand
    )
    parser.parse_punctuation(":")
    types = [parser.parse_type()]
    parser.parse_keyword("to")
    types.append(parser.parse_type())
    operands = parser.resolve_operands(names, types[: len(names)], start)
    return op_type.create(operands=operands, result_types=types[len(names) :])


def _rank(op_type: type[Operation], parser: Parser) -> Operation:
    """`%source : type`"""
    name = parser.parse_unresolved_operand()
    parser.parse_punctuation(":")
    source = parser.resolve_operand(name, parser.parse_type())
    return op_type.create(operands=[source], result_types=[IndexType()])


def _atomic(op_type: type[Operation], parser: Parser) -> Operation:
    """`kind %value, %memref[%i, ...] : (type, memref type) -> type`"""
    start, kind = parser.pos, parser.parse_keyword_in(ATOMIC_RMW_KINDS)
    names = parser.parse_comma_separated_list(
        parser.Delimiter.NONE, parser.parse_unresolved_operand
    )
    indices = _indices(parser, parser.Delimiter.SQUARE)
    parser.parse_punctuation(":")
    signature = parser.parse_function_type()
    return op_type.create(
        operands=[*parser.resolve_operands(names, signature.inputs.data, start), *indices],
        result_types=signature.outputs.data,
        properties={"kind": integer(ATOMIC_RMW_KINDS.index(kind))},
    )


def _global(op_type: type[Operation], parser: Parser) -> Operation:
    """`["private"] [constant] @name : type [= dense<...> | = uninitialized]`"""
    properties: dict[str, Attribute] = {"initial_value": UnitAttr()}
    properties["sym_visibility"] = string(parser.parse_optional_str_literal() or "public")
    if parser.parse_optional_keyword("constant"):
        properties["constant"] = UnitAttr()
    properties["sym_name"] = parser.parse_symbol_name()
    parser.parse_punctuation(":")
    if not isinstance(type := parser.parse_type(), MemRefType):
        parser.raise_error("expected a memref type")
    properties["type"] = type
    if parser.parse_optional_punctuation("=") and not parser.parse_optional_keyword(
        "uninitialized"
    ):
        parser.parse_keyword("dense")
        tensor = TensorType(type.element_type, type.get_shape())
        properties["initial_value"] = parser.parse_dense_int_or_fp_elements_attr(tensor)
    attributes = parser.parse_optional_attr_dict()
    if "alignment" in attributes:
        properties["alignment"] = attributes.pop("alignment")
    return op_type.create(properties=properties, attributes=attributes)


SYNTAX: dict[str, Callable[[type[Operation], Parser], Operation]] = {
    "scf.parallel": _parallel,
    "memref.copy": _copy_or_cast,
    "memref.cast": _copy_or_cast,
    "memref.rank": _rank,
    "memref.atomic_rmw": _atomic,
    "memref.global": _global,
}
