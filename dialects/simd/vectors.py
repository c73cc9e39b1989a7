"""Constants, arithmetic, and ops that move values between lanes."""

from typing import Self

from xdsl import irdl
from xdsl.dialects.builtin import I64, BytesAttr, DenseArrayBase, VectorType, i1, i64
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from cubelet.core.dtypes import BOOL, I32, U64
from cubelet.core.dtypes import I64 as INT64
from cubelet.dialects import constants
from cubelet.dialects.attributes import KeywordAttr, integers
from cubelet.dialects.elementwise import ElementwiseOp
from cubelet.dialects.entry import parse_integers
from cubelet.dialects.types import dtype_of, expect_type, find_item, ir_type, item_of


@irdl.irdl_op_definition
class ConstantOp(constants.ConstantOp):
    """A constant scalar or vector, written as for `variable.constant_scalar`.

    %lanes = simd.constant [0, 1, 2, 3] : vector<4xi32>
    """

    name = "simd.constant"


@irdl.irdl_op_definition
class ComputeOp(ElementwiseOp):
    """Applies a function of the scalar table to scalars, or to every lane of vectors.

    %sum = simd.compute add %x, %y : vector<8xf32>
    """

    name = "simd.compute"


@irdl.irdl_op_definition
class SplatOp(irdl.IRDLOperation):
    """A vector with one scalar in every lane.

    %v = simd.splat %s : f32 -> vector<8xf32>
    """

    name = "simd.splat"
    scalar = irdl.operand_def()
    result = irdl.result_def(VectorType)
    traits = irdl.traits_def(Pure())
    assembly_format = "$scalar attr-dict `:` type($scalar) `->` type($result)"

    def verify_(self) -> None:
        expect_type("the scalar", self.scalar, ir_type(dtype_of(self.result)))


@irdl.irdl_op_definition
class ConcatOp(irdl.IRDLOperation):
    """A vector of the lanes of its operands, in order. A scalar counts as one lane.

    %v = simd.concat %a, %b : vector<4xf32>, f32 -> vector<5xf32>
    """

    name = "simd.concat"
    parts = irdl.var_operand_def()
    result = irdl.result_def(VectorType)
    traits = irdl.traits_def(Pure())
    assembly_format = "$parts attr-dict `:` type($parts) `->` type($result)"

    def verify_(self) -> None:
        dtype, width = item_of(self.result)
        parts = [item_of(part) for part in self.parts]
        if {part.dtype for part in parts} != {dtype} or sum(p.width or 1 for p in parts) != width:
            raise VerifyException(f"the parts do not add up to {self.result.type}")


@irdl.irdl_op_definition
class ShuffleOp(irdl.IRDLOperation):
    """Lane i of the result is lane `lanes[i]` of the source, or anything if that is -1.

    %even = simd.shuffle %v [0, 2, 4, 6] : vector<8xf32>
    """

    name = "simd.shuffle"
    source = irdl.operand_def(VectorType)
    lanes = irdl.prop_def(DenseArrayBase[I64])
    result = irdl.result_def(VectorType)
    traits = irdl.traits_def(Pure())

    def verify_(self) -> None:
        (dtype, width), lanes = item_of(self.source), self.lanes.get_values()
        if not lanes or not all(-1 <= lane < (width or 0) for lane in lanes):
            raise VerifyException(f"expected lanes from -1 to {(width or 0) - 1}")
        expect_type("the result", self.result, ir_type(dtype, len(lanes)))

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.source)
        printer.print_string(f" {list(self.lanes.get_values())}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.source.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, lanes = parser.parse_unresolved_operand(), parse_integers(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        if (item := find_item(type := parser.parse_type())) is None:
            parser.raise_error("expected a scalar or a vector of scalars")
        return cls.create(
            operands=[parser.resolve_operand(source, type)],
            result_types=[ir_type(item.dtype, len(lanes) or 1)],
            properties={"lanes": integers(lanes)},
            attributes=attributes,
        )


@irdl.irdl_op_definition
class PermuteOp(irdl.IRDLOperation):
    """As `simd.shuffle`, with i32 lanes known only at run time. One out of range gives anything.

    %w = simd.permute %v[%lanes] : vector<8xf32>, vector<8xi32> -> vector<8xf32>
    """

    name = "simd.permute"
    source = irdl.operand_def(VectorType)
    lanes = irdl.operand_def(VectorType)
    result = irdl.result_def(VectorType)
    traits = irdl.traits_def(Pure())
    assembly_format = (
        "$source `[` $lanes `]` attr-dict `:` type($source) `,` type($lanes) `->` type($result)"
    )

    def verify_(self) -> None:
        width = item_of(self.result).width
        expect_type("the lanes", self.lanes, ir_type(I32, width))
        expect_type("the result", self.result, ir_type(dtype_of(self.source), width))


@irdl.irdl_op_definition
class ExtractOp(irdl.IRDLOperation):
    """One lane of a vector. The lane must exist.

    %s = simd.extract %v[%lane] : vector<8xf32> -> f32
    """

    name = "simd.extract"
    vector = irdl.operand_def(VectorType)
    lane = irdl.operand_def(i64)
    result = irdl.result_def()
    traits = irdl.traits_def(Pure())
    assembly_format = "$vector `[` $lane `]` attr-dict `:` type($vector) `->` type($result)"

    def verify_(self) -> None:
        expect_type("the result", self.result, ir_type(dtype_of(self.vector)))


@irdl.irdl_op_definition
class MaskTestOp(irdl.IRDLOperation):
    """Whether `any` lane of a mask is true, or whether `all` are.

    %some = simd.mask_test any %mask : vector<8xi1>
    """

    name = "simd.mask_test"
    kind = irdl.prop_def(KeywordAttr)
    mask = irdl.operand_def(VectorType.constr(i1))
    result = irdl.result_def(i1)
    traits = irdl.traits_def(Pure())
    assembly_format = "$kind $mask attr-dict `:` type($mask)"

    def verify_(self) -> None:
        self.kind.expect_one_of("test", ("any", "all"))
        item_of(self.mask)


@irdl.irdl_op_definition
class MaskBitsOp(irdl.IRDLOperation):
    """An integer whose bit i is lane i of a mask of at most 64 lanes.

    %bits = simd.mask_bits %mask : vector<8xi1>
    """

    name = "simd.mask_bits"
    mask = irdl.operand_def(VectorType.constr(i1))
    result = irdl.result_def(ir_type(U64))
    traits = irdl.traits_def(Pure())
    assembly_format = "$mask attr-dict `:` type($mask)"

    def verify_(self) -> None:
        if (item_of(self.mask).width or 0) > 64:
            raise VerifyException("a mask of more than 64 lanes does not fit an integer")


@irdl.irdl_op_definition
class LookupOp(irdl.IRDLOperation):
    """Each lane's entry of a constant table, which is given as bytes. The entry must exist.

    %v = simd.lookup "\\00\\01\\04\\09"[%i] : vector<8xi32> -> vector<8xi8>
    """

    name = "simd.lookup"
    table = irdl.prop_def(BytesAttr)
    index = irdl.operand_def()
    result = irdl.result_def()
    traits = irdl.traits_def(Pure())

    def verify_(self) -> None:
        (dtype, width), index = item_of(self.result), item_of(self.index)
        if index.dtype not in (I32, INT64) or index.width != width:
            raise VerifyException("expected an i32 or i64 index for each lane")
        if dtype is BOOL or not self.table.data or len(self.table.data) % dtype.size:
            raise VerifyException(f"the table is not a list of {dtype} numbers")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_bytes_literal(self.table.data)
        with printer.in_square_brackets():
            printer.print_ssa_value(self.index)
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" : {self.index.type} -> {self.result.type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        text = parser.parse_optional_str_literal()
        table = parser.parse_bytes_literal() if text is None else text.encode()
        with parser.in_square_brackets():
            index = parser.parse_unresolved_operand()
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        operand = parser.resolve_operand(index, parser.parse_type())
        parser.parse_punctuation("->")
        return cls.create(
            operands=[operand],
            result_types=[parser.parse_type()],
            properties={"table": BytesAttr(table)},
            attributes=attributes,
        )
