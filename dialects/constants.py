"""What the constant ops share: values kept as bytes, so that -0.0 and every NaN survive."""

from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xdsl import irdl
from xdsl.dialects.builtin import BytesAttr
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from cubelet.core.dtypes import BOOL, DType
from cubelet.dialects.types import find_item, ir_type, item_of


@lru_cache(maxsize=4096)
def _bytes_attr(data: bytes) -> BytesAttr:
    return BytesAttr(data)


def encode(values: ArrayLike, dtype: DType) -> BytesAttr:
    with np.errstate(over="ignore"):
        return _bytes_attr(np.asarray(values, dtype.numpy).tobytes())


def format_number(value: np.generic, dtype: DType) -> str:
    """Text that reads back as the same bits. A NaN is written as its bits, in hexadecimal."""
    if dtype is BOOL:
        return "true" if value else "false"
    if dtype.is_integer:
        return str(value)
    if np.isnan(value):
        return f"0x{int.from_bytes(value.tobytes(), 'little'):0{2 * dtype.size}X}"
    text = str(value if dtype.size >= 4 else np.float32(value))
    return text.replace("e", ".0e") if "." not in text else text  # MLIR's floats need a point.


def parse_literal(parser: Parser) -> tuple[bool | int | float, bool]:
    """A literal, and whether it was written in hexadecimal."""
    if (truth := parser.parse_optional_boolean()) is not None:
        return truth, False
    sign = -1 if parser.parse_optional_punctuation("-") else 1
    if parser.parse_optional_keyword("inf"):
        return sign * np.inf, False
    if parser.parse_optional_keyword("nan"):
        return np.nan, False
    is_hex = parser.lexer.input.content.startswith("0x", parser.pos)
    return sign * parser.parse_number(), is_hex


def encode_literals(
    parser: Parser, literals: list[tuple[bool | int | float, bool]], dtype: DType, start: int
) -> bytes:
    """The bytes of what `parse_literal` gave. `start` is where an error points."""
    data = bytearray()
    for literal, is_hex in literals:
        if dtype.is_float and is_hex and 0 <= literal < 1 << dtype.bits:
            data += int(literal).to_bytes(dtype.size, "little")
        elif not is_hex and dtype.is_float and (isinstance(literal, float) or abs(literal) < 1e300):
            data += encode(float(literal), dtype).data
        elif dtype.is_float or isinstance(literal, float) or dtype.wrap(literal) != literal:
            parser.raise_error(f"{literal} is not a value of {dtype}", start)
        else:
            data += encode(literal, dtype).data
    return bytes(data)


class ConstantOp(irdl.IRDLOperation):
    """`literal : type`, or `[literal, ...] : vector`. One literal fills a whole vector."""

    data = irdl.prop_def(BytesAttr)
    result = irdl.result_def()
    traits = irdl.traits_def(Pure())

    @property
    def value(self) -> NDArray[Any]:
        """The constant, as a read-only array of rank 0 for a scalar and 1 for a vector."""
        dtype, width = item_of(self.result)
        values = np.frombuffer(self.data.data, dtype.numpy)
        return values if width else values.reshape(())

    def verify_(self) -> None:
        dtype, width = item_of(self.result)
        if len(self.data.data) != dtype.size * (width or 1):
            raise VerifyException(f"the number of values does not match {self.result.type}")

    def print(self, printer: Printer) -> None:
        dtype = item_of(self.result).dtype
        texts = [format_number(value, dtype) for value in self.value.reshape(-1)]
        printer.print_string(f" {texts[0]}" if len(set(texts)) == 1 else f" [{', '.join(texts)}]")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        listed = parser.parse_optional_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parse_literal(parser)
        )
        literals = [parse_literal(parser)] if listed is None else listed
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        if (item := find_item(parser.parse_type())) is None:
            parser.raise_error("expected a scalar or a vector of scalars", start)
        data = encode_literals(parser, literals, item.dtype, start)
        if listed is None:
            data *= item.width or 1
        return cls.create(
            result_types=[ir_type(*item)],
            properties={"data": _bytes_attr(data)},
            attributes=attributes,
        )
