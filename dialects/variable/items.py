"""Ops that build items, the short vectors that one unit holds, and take them apart."""

from xdsl import irdl
from xdsl.dialects.builtin import VectorType, i64
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from cubelet.dialects.types import dtype_of, expect_type, ir_type, item_of


@irdl.irdl_op_definition
class MakeItemOp(irdl.IRDLOperation):
    """An item of the given scalars. A single scalar fills the whole item.

    %v = variable.make_item %a, %b : f32, f32 -> vector<2xf32>
    """

    name = "variable.make_item"
    scalars = irdl.var_operand_def()
    result = irdl.result_def(VectorType)
    traits = irdl.traits_def(Pure())
    assembly_format = "$scalars attr-dict `:` type($scalars) `->` type($result)"

    def verify_(self) -> None:
        dtype, width = item_of(self.result)
        if len(self.scalars) not in (1, width):
            raise VerifyException(f"{self.result.type} is made of 1 or {width} scalars")
        for scalar in self.scalars:
            expect_type("a scalar of the item", scalar, ir_type(dtype))


@irdl.irdl_op_definition
class ItemGetOp(irdl.IRDLOperation):
    """One scalar of an item. The index is taken modulo the item's width.

    %s = variable.item_get %v[%i] : vector<4xf32> -> f32
    """

    name = "variable.item_get"
    item = irdl.operand_def(VectorType)
    index = irdl.operand_def(i64)
    result = irdl.result_def()
    traits = irdl.traits_def(Pure())
    assembly_format = "$item `[` $index `]` attr-dict `:` type($item) `->` type($result)"

    def verify_(self) -> None:
        expect_type("the result", self.result, ir_type(dtype_of(self.item)))


@irdl.irdl_op_definition
class ItemSetOp(irdl.IRDLOperation):
    """A copy of an item with one scalar replaced. The index is taken modulo the item's width.

    %w = variable.item_set %v[%i], %s : vector<4xf32>, f32 -> vector<4xf32>
    """

    name = "variable.item_set"
    item = irdl.operand_def(VectorType)
    index = irdl.operand_def(i64)
    scalar = irdl.operand_def()
    result = irdl.result_def(VectorType)
    traits = irdl.traits_def(Pure())
    assembly_format = (
        "$item `[` $index `]` `,` $scalar attr-dict"
        " `:` type($item) `,` type($scalar) `->` type($result)"
    )

    def verify_(self) -> None:
        expect_type("the scalar", self.scalar, ir_type(dtype_of(self.item)))
        expect_type("the result", self.result, self.item.type)
