"""What a kernel's entry point is, before and after vectorizing."""

import math
from collections.abc import Sequence
from typing import Self

from xdsl import irdl
from xdsl.dialects.builtin import I64, ArrayAttr, DenseArrayBase, IntegerAttr, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, Region
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from cubelet.core.abi import MAX_CUBE_SIZE, MAX_SUBCUBE_DIM
from cubelet.dialects.attributes import integer, integers, string
from cubelet.dialects.storage_types import ArrayType
from cubelet.dialects.types import find_item

DEFAULT_SUBCUBE_DIM = 32


class EntryOp(irdl.IRDLOperation):
    """`@name(...) cube_dim [x, y, z] (subcube_dim n)? lockstep? unchecked? (names [...])? body`.

    Errors name a parameter by `names`, which default to the names in the signature.
    """

    sym_name = irdl.prop_def(StringAttr)
    names = irdl.prop_def(ArrayAttr[StringAttr])
    cube_dim_attr = irdl.prop_def(DenseArrayBase[I64], prop_name="cube_dim")
    subcube_dim_attr = irdl.prop_def(IntegerAttr[I64], prop_name="subcube_dim")
    lockstep = irdl.opt_prop_def(UnitAttr)
    unchecked = irdl.opt_prop_def(UnitAttr)
    body = irdl.region_def("single_block")
    traits = irdl.traits_def(IsolatedFromAbove(), SymbolOpInterface())

    @classmethod
    def declare(
        cls,
        name: str,
        parameters: Sequence[tuple[str, Attribute]],
        cube_dim: tuple[int, int, int],
        subcube_dim: int = DEFAULT_SUBCUBE_DIM,
        checked: bool = True,
        lockstep: bool = False,
    ) -> Self:
        """An entry point with an empty body."""
        block = Block(arg_types=[type for _, type in parameters])
        for argument, (label, _) in zip(block.args, parameters, strict=True):
            if label.isascii() and argument.is_valid_name(label):
                argument.name_hint = label
        labels = [label for label, _ in parameters]
        properties = _properties(name, labels, cube_dim, subcube_dim, checked, lockstep)
        return cls.create(properties=properties, regions=[Region(block)])

    @property
    def cube_dim(self) -> tuple[int, int, int]:
        x, y, z = self.cube_dim_attr.get_values()
        return x, y, z

    @property
    def cube_size(self) -> int:
        return math.prod(self.cube_dim)

    @property
    def subcube_dim(self) -> int:
        return self.subcube_dim_attr.value.data

    @property
    def subcube_count(self) -> int:
        """The last subcube may be short."""
        return -(-self.cube_size // self.subcube_dim)

    @property
    def parameter_names(self) -> list[str]:
        return [name.data for name in self.names]

    def verify_(self) -> None:
        dims = self.cube_dim_attr.get_values()
        if len(dims) != 3 or min(dims) < 1 or math.prod(dims) > MAX_CUBE_SIZE:
            raise VerifyException(f"a cube has three dimensions and 1 to {MAX_CUBE_SIZE} units")
        if not 1 <= self.subcube_dim <= MAX_SUBCUBE_DIM:
            raise VerifyException(f"a subcube has 1 to {MAX_SUBCUBE_DIM} units")
        if self.lockstep and math.prod(dims) != self.subcube_dim:
            raise VerifyException("only a cube that is one subcube can run in lockstep")
        if len(self.names) != len(self.body.block.args):
            raise VerifyException("each parameter needs exactly one name")
        for name, argument in zip(self.parameter_names, self.body.block.args, strict=True):
            if isinstance(argument.type, ArrayType):
                is_valid = argument.type.data.is_global
            else:
                is_valid = (item := find_item(argument.type)) is not None and item.width is None
            if not is_valid:
                raise VerifyException(f"parameter '{name}' must be a scalar or a global array")

    def print(self, printer: Printer) -> None:
        arguments = self.body.block.args
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        with printer.in_parens():
            printer.print_list(arguments, printer.print_block_argument)
        printer.print_string(f" cube_dim {list(self.cube_dim)}")
        if self.subcube_dim != DEFAULT_SUBCUBE_DIM:
            printer.print_string(f" subcube_dim {self.subcube_dim}")
        if self.lockstep:
            printer.print_string(" lockstep")
        if self.unchecked:
            printer.print_string(" unchecked")
        if self.parameter_names != [argument.name_hint for argument in arguments]:
            printer.print_string(" names ")
            printer.print_attribute(self.names)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_symbol_name().data
        arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_argument)
        labels = [argument.name.text[1:] for argument in arguments]
        parser.parse_keyword("cube_dim")
        dims = parse_integers(parser)
        subcube_dim = DEFAULT_SUBCUBE_DIM
        if parser.parse_optional_keyword("subcube_dim"):
            subcube_dim = _parse_small_integer(parser)
        lockstep = bool(parser.parse_optional_keyword("lockstep"))
        checked = not parser.parse_optional_keyword("unchecked")
        if parser.parse_optional_keyword("names"):
            labels = parser.parse_comma_separated_list(
                parser.Delimiter.SQUARE, parser.parse_str_literal
            )
        attributes = parser.parse_optional_attr_dict_with_keyword()
        return cls.create(
            properties=_properties(
                name, labels, (*dims, *[1] * (3 - len(dims))), subcube_dim, checked, lockstep
            ),
            attributes=attributes.data if attributes else {},
            regions=[parser.parse_region(arguments)],
        )


def _parse_small_integer(parser: Parser) -> int:
    start = parser.pos
    if abs(value := parser.parse_integer(allow_boolean=False)) >= 1 << 63:
        parser.raise_error(f"{value} is too large", start)
    return value


def parse_integers(parser: Parser) -> tuple[int, ...]:
    """`[1, 2, 3]`"""
    square = parser.Delimiter.SQUARE
    return tuple(parser.parse_comma_separated_list(square, lambda: _parse_small_integer(parser)))


def _properties(
    name: str,
    labels: Sequence[str],
    cube_dim: tuple[int, ...],
    subcube_dim: int,
    checked: bool,
    lockstep: bool,
) -> dict[str, Attribute]:
    return {
        "sym_name": string(name),
        "names": ArrayAttr(map(string, labels)),
        "cube_dim": integers(cube_dim),
        "subcube_dim": integer(subcube_dim),
        **({"lockstep": UnitAttr()} if lockstep else {}),
        **({} if checked else {"unchecked": UnitAttr()}),
    }
