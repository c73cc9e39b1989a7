"""What the elementwise ops of all kernel-level dialects share: a row of the scalar table."""

from typing import ClassVar, Self

from xdsl import irdl
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from cubelet.core.dtypes import BOOL
from cubelet.core.scalar_ops import SCALAR_OPS, ScalarOp
from cubelet.dialects.attributes import KeywordAttr, keyword
from cubelet.dialects.types import expect_type, find_item, ir_type, item_of


class Lanewise(Pure):
    """The trait of a plug-in's op on scalars that does the same in each lane of vectors.

    The vectorizer widens its types, and leaves the op for its LLVM rule.
    """


class ElementwiseOp(irdl.IRDLOperation):
    """`function operands : type`, where the type is the last operand's.

    A conversion adds `to type`. Vectors are computed element by element.
    """

    ARITY: ClassVar[int | None] = None
    """The only number of operands that the op takes, if there is one."""
    FUNCTION: ClassVar[str | None] = None
    """The only function that the op applies, if there is one. The syntax then omits it."""

    inputs = irdl.var_operand_def()
    result = irdl.result_def()
    function_name = irdl.prop_def(KeywordAttr, prop_name="function")
    traits = irdl.traits_def(Pure())

    @property
    def function(self) -> ScalarOp:
        return SCALAR_OPS[self.function_name.data]

    def verify_(self) -> None:
        name = self.function_name.data
        if (function := SCALAR_OPS.get(name)) is None or self.FUNCTION not in (None, name):
            raise VerifyException(f"{self.name} has no function '{name}'")
        if len(self.inputs) != function.arity:
            raise VerifyException(f"'{name}' takes {function.arity} operands")
        if self.ARITY not in (None, function.arity):
            raise VerifyException(
                f"'{name}' takes {function.arity} operands, so it belongs in another op"
            )
        dtype, width = item_of(self.inputs[-1])
        if dtype.kind not in function.kinds:
            raise VerifyException(f"'{name}' is not defined on {dtype}")
        for operand, expected in zip(self.inputs, function.operand_dtypes(dtype), strict=True):
            expect_type(f"an operand of '{name}'", operand, ir_type(expected, width))
        result = {"same": dtype, "bool": BOOL}.get(function.result) or item_of(self.result).dtype
        expect_type(f"the result of '{name}'", self.result, ir_type(result, width))
        if name == "bitcast" and result.bits != dtype.bits:
            raise VerifyException(f"'bitcast' cannot turn {dtype} into {result}: sizes differ")

    def print(self, printer: Printer) -> None:
        printer.print_string(" " if self.FUNCTION else f" {self.function_name.data} ")
        printer.print_list(self.inputs, printer.print_ssa_value)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.inputs[-1].type)
        if self.function.result == "chosen":
            printer.print_string(" to ")
            printer.print_attribute(self.result.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        name = cls.FUNCTION or parser.parse_identifier()
        if (function := SCALAR_OPS.get(name)) is None:
            parser.raise_error(f"{cls.name} has no function '{name}'", start)
        names = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        if len(names) != function.arity:
            parser.raise_error(f"'{name}' takes {function.arity} operands", start)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        if (item := find_item(parser.parse_type())) is None:
            parser.raise_error("expected a scalar or a vector of scalars", start)
        types = [ir_type(dtype, item.width) for dtype in function.operand_dtypes(item.dtype)]
        result = ir_type(BOOL, item.width) if function.result == "bool" else types[-1]
        if function.result == "chosen":
            parser.parse_keyword("to")
            result = parser.parse_type()
        return cls.create(
            operands=parser.resolve_operands(names, types, start),
            result_types=[result],
            properties={"function": keyword(name)},
            attributes=attributes,
        )
