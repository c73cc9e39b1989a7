"""Kernels, their launches, and the loops over units that barriers cut them into."""

import math
from typing import Self

from xdsl import irdl
from xdsl.dialects.builtin import I64, DenseArrayBase, SymbolRefAttr, i64
from xdsl.ir import Attribute, Block
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator, SymbolTable
from xdsl.utils.exceptions import VerifyException

from cubelet.dialects.attributes import integers
from cubelet.dialects.entry import EntryOp, parse_integers
from cubelet.dialects.kernel.control import ReturnOp
from cubelet.dialects.storage_types import ArrayType
from cubelet.dialects.variable.storage import enclosing_entry


@irdl.irdl_op_definition
class FuncOp(EntryOp):
    """A kernel: the program of one unit, which a launch runs in every unit of a grid of cubes.

    The parameters are scalars and global arrays, which may overlap. A cube has 1 to 1,024 units in
    up to three dimensions. `unchecked` drops the checks of indices.

    A `lockstep` cube is one subcube, in which all active units finish an op before any begins the
    next. So they see each other's writes without a barrier, and are the lanes of one vector. The
    sanitizer looks for no races in such a kernel.

    kernel.func @fill(%y: !variable.array<?xf32, output>, %v: f32) cube_dim [256] {
      kernel.return
    }
    """

    name = "kernel.func"

    def verify_(self) -> None:
        super().verify_()
        if not isinstance(self.body.block.last_op, ReturnOp):
            raise VerifyException("a kernel must end with kernel.return")


@irdl.irdl_op_definition
class UnitsOp(irdl.IRDLOperation):
    """Runs its body, which has no barrier, in the units whose x, y and z lie in [lower, upper).

    In a kernel that has this op, all code outside it runs once for each cube. `lanes` has no effect
    on the meaning: it is the block of units, in powers of two, that will share a vector.

    kernel.units [0, 0, 0] to [128, 1, 1] lanes [32, 1, 1] {
    }
    """

    name = "kernel.units"
    lower = irdl.prop_def(DenseArrayBase[I64])
    upper = irdl.prop_def(DenseArrayBase[I64])
    lanes = irdl.opt_prop_def(DenseArrayBase[I64])
    body = irdl.region_def("single_block")
    traits = irdl.traits_def(NoTerminator())

    @property
    def box(self) -> tuple[range, ...]:
        """The positions along x, y and z."""
        return tuple(map(range, self.lower.get_values(), self.upper.get_values()))

    @staticmethod
    def box_properties(box: tuple[range, ...]) -> dict[str, Attribute]:
        return {
            "lower": integers(tuple(axis.start for axis in box)),
            "upper": integers(tuple(axis.stop for axis in box)),
        }

    def verify_(self) -> None:
        box, dims = self.box, enclosing_entry(self).cube_dim
        if not len(self.lower) == len(self.upper) == 3 or not all(
            0 <= axis.start < axis.stop <= dim for axis, dim in zip(box, dims, strict=True)
        ):
            raise VerifyException("the units must form a non-empty box inside the cube")
        lanes = self.lanes.get_values() if self.lanes is not None else (1, 1, 1)
        if len(lanes) != 3 or min(lanes) < 1 or math.prod(lanes) not in (1, 2, 4, 8, 16, 32, 64):
            raise VerifyException("the lanes must be three powers of two, and at most 64 in all")
        for op in self.body.walk():
            if op.name in (self.name, "kernel.local_barrier"):
                raise VerifyException(f"{self.name} cannot hold {op.name}")

    def print(self, printer: Printer) -> None:
        lower, upper = self.lower.get_values(), self.upper.get_values()
        printer.print_string(f" {list(lower)} to {list(upper)} ")
        if self.lanes is not None:
            printer.print_string(f"lanes {list(self.lanes.get_values())} ")
        printer.print_region(self.body, print_empty_block=False)
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        lower = parse_integers(parser)
        parser.parse_keyword("to")
        properties = {"lower": integers(lower), "upper": integers(parse_integers(parser))}
        if parser.parse_optional_keyword("lanes"):
            properties["lanes"] = integers(parse_integers(parser))
        body = parser.parse_region()
        if not body.blocks:
            body.add_block(Block())
        return cls.create(
            properties=properties, regions=[body], attributes=parser.parse_optional_attr_dict()
        )


def _can_pass(argument: Attribute, parameter: Attribute) -> bool:
    if not (isinstance(argument, ArrayType) and isinstance(parameter, ArrayType)):
        return argument == parameter
    given, wanted, layouts = argument.data, parameter.data, ("dense", "rows", "strided")
    return (
        (given.dtype, given.item_width, given.rank)
        == (wanted.dtype, wanted.item_width, wanted.rank)
        and given.space in ("output", wanted.space)
        and layouts.index(given.layout) <= layouts.index(wanted.layout)
        and all(want in (None, have) for have, want in zip(given.shape, wanted.shape, strict=True))
    )


@irdl.irdl_op_definition
class LaunchOp(irdl.IRDLOperation):
    """Runs a kernel on a grid of x by y by z cubes, and waits for it. It stands in a `func.func`.

    `shared` gives the bytes of the shared arrays that are sized at launch. An argument's type may
    say more than its parameter's. If a unit raises, so does the host function.

    kernel.launch @fill[%count, %one, %one] (%y, %v : !variable.array<?xf32, output>, f32)
    """

    name = "kernel.launch"
    kernel = irdl.prop_def(SymbolRefAttr)
    count_x = irdl.operand_def(i64)
    count_y = irdl.operand_def(i64)
    count_z = irdl.operand_def(i64)
    shared_bytes = irdl.opt_operand_def(i64)
    arguments = irdl.var_operand_def()
    irdl_options = (irdl.AttrSizedOperandSegments(as_property=True),)
    assembly_format = (
        "$kernel `[` $count_x `,` $count_y `,` $count_z `]` (`shared` $shared_bytes^)?"
        " (` ` `(` $arguments^ `:` type($arguments) `)`)? attr-dict"
    )

    def verify_(self) -> None:
        parent = self.parent_op()
        while parent is not None:
            if isinstance(parent, EntryOp):
                raise VerifyException("a kernel cannot launch another")
            parent = parent.parent_op()
        if not isinstance(kernel := SymbolTable.lookup_symbol(self, self.kernel), EntryOp):
            raise VerifyException(f"{self.kernel} is not a kernel")
        parameters = kernel.body.block.args
        if len(parameters) != len(self.arguments):
            raise VerifyException(f"{self.kernel} takes {len(parameters)} arguments")
        for argument, parameter in zip(self.arguments, parameters, strict=True):
            if not _can_pass(argument.type, parameter.type):
                raise VerifyException(f"cannot pass {argument.type} as {parameter.type}")
