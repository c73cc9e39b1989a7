"""The syntax that all ops of `graph` share: properties in order, each after its own word."""

from typing import Any, ClassVar, Self, cast

from xdsl import irdl
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from cubelet.core.errors import CompileError
from cubelet.dialects.graph.attributes import PairsAttr, Part, ValuesAttr
from cubelet.dialects.locations import source_of


def expect(condition: object, message: str) -> None:
    if not condition:
        raise VerifyException(message)


def error_at(op: Operation, message: str, remedy: str | None = None) -> CompileError:
    return CompileError(message, source_of(op), remedy)


class GraphOp(irdl.IRDLOperation):
    """It has no operands or results: variables go by name."""

    SYNTAX: ClassVar[dict[str, str]] = {}
    """The word before each property. An optional one is there if its word or its brace is."""
    PARENTS: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def _type_of(cls, name: str) -> type[Attribute]:
        return cast(Any, cls.get_irdl_definition().properties[name].constr).attr

    @classmethod
    def of(cls, **values: Any) -> Self:
        """An op with these plain values for properties. None and a false flag are left out."""
        op = cls.create(regions=[Region(Block()) for _ in cls.get_irdl_definition().regions])
        op.update(**values)
        return op

    def update(self, **values: Any) -> None:
        for name, value in values.items():
            if (kind := self._type_of(name)) is UnitAttr:
                self.properties |= {name: UnitAttr()} if value else {}
            elif value is not None:
                self.properties[name] = cast(type[Part[Any]], kind)(value)

    def value(self, name: str, default: Any = None) -> Any:
        """The plain value of a property that may be absent."""
        attribute = self.properties.get(name)
        return default if attribute is None else cast(Part[Any], attribute).data

    @property
    def children(self) -> list["GraphOp"]:
        blocks = (block for region in self.regions for block in region.blocks)
        return [cast(GraphOp, op) for block in blocks for op in block.ops]

    def verify_(self) -> None:
        parent = self.parent_op()
        is_placed = parent is not None and parent.name in self.PARENTS
        expect(is_placed, f"it must stand in {' or '.join(self.PARENTS)}")
        for region in self.regions:
            expect(not region.block.args, "its region takes no arguments")
            for op in region.block.ops:
                expect(isinstance(op, GraphOp), f"it cannot hold {op.name}")
        self.verify_values()

    def verify_values(self) -> None:
        pass

    def print(self, printer: Printer) -> None:
        for name, word in self.SYNTAX.items():
            if (attribute := self.properties.get(name)) is None:
                continue
            printer.print_string(f" {word}" if word else "")
            if isinstance(attribute, Part):
                printer.print_string("" if isinstance(attribute, ValuesAttr) else " ")
                attribute.print_bare(printer)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        for region in self.regions:
            printer.print_string(" ")
            printer.print_region(region, print_empty_block=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        definition, properties = cls.get_irdl_definition(), dict[str, Attribute]()
        for name, word in cls.SYNTAX.items():
            kind = cast(Any, cls._type_of(name))
            if not isinstance(definition.properties[name], irdl.OptPropertyDef):
                is_there = not word or parser.parse_characters(word)
            elif kind is PairsAttr and not word:
                is_there = parser.lexer.input.content.startswith("{", parser.pos)
            else:
                is_there = parser.parse_optional_characters(word)
            if is_there:
                properties[name] = kind() if kind is UnitAttr else kind(kind.parse_bare(parser))
        attributes = parser.parse_optional_attr_dict_with_keyword()
        regions = [parser.parse_region() for _ in definition.regions]
        for region in regions:
            region.add_block([] if region.blocks else [Block()])
        return cls.create(
            properties=properties, regions=regions, attributes=attributes.data if attributes else {}
        )
