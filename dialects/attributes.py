"""Small attributes that all our dialects use, built once for each value."""

from collections.abc import Collection, Mapping
from functools import lru_cache

from xdsl.dialects.builtin import I64, DenseArrayBase, IntegerAttr, StringAttr, i32, i64
from xdsl.ir import Attribute, Data, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException


@irdl_attr_definition
class KeywordAttr(Data[str], SpacedOpaqueSyntaxAttribute):
    """A bare word that selects one of an op's variants, such as the `add` of an atomic."""

    name = "kernel.keyword"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        return parser.parse_identifier()

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)

    def expect_one_of(self, what: str, choices: Collection[str]) -> None:
        if self.data not in choices:
            raise VerifyException(f"unknown {what} '{self.data}'; choose {', '.join(choices)}")


@lru_cache(maxsize=1024)
def keyword(word: str) -> KeywordAttr:
    return KeywordAttr(word)


@lru_cache(maxsize=1024)
def string(text: str) -> StringAttr:
    return StringAttr(text)


@lru_cache(maxsize=1024)
def integer(value: int) -> IntegerAttr[I64]:
    return IntegerAttr(value, i64)


@lru_cache(maxsize=1024)
def integers(values: tuple[int, ...]) -> DenseArrayBase[I64]:
    return DenseArrayBase.from_list(i64, values)


@lru_cache(maxsize=1024)
def segments(*sizes: int) -> Mapping[str, Attribute]:
    """The property that tells an op with several variadic operands how many each has."""
    return {"operandSegmentSizes": DenseArrayBase.from_list(i32, sizes)}
