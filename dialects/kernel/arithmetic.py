"""Elementwise arithmetic. The functions are the rows of `cubelet.core.scalar_ops`."""

from typing import ClassVar

from xdsl import irdl

from cubelet.dialects.elementwise import ElementwiseOp


@irdl.irdl_op_definition
class UnaryOp(ElementwiseOp):
    """Applies a scalar function of one operand. A conversion states its result's type.

    %e = kernel.unary exp %x : f32
    %i = kernel.unary cast %x : f32 to i32
    """

    name = "kernel.unary"
    ARITY: ClassVar = 1


@irdl.irdl_op_definition
class BinaryOp(ElementwiseOp):
    """Applies a scalar function of two operands of one type. A comparison gives i1.

    %sum = kernel.binary add %x, %y : f32
    """

    name = "kernel.binary"
    ARITY: ClassVar = 2


@irdl.irdl_op_definition
class TernaryOp(ElementwiseOp):
    """Applies a scalar function of three operands of one type.

    %r = kernel.ternary mul_add %x, %y, %z : f32
    """

    name = "kernel.ternary"
    ARITY: ClassVar = 3


@irdl.irdl_op_definition
class WhereOp(ElementwiseOp):
    """The second operand where the first is true, and the third elsewhere.

    %r = kernel.where %condition, %x, %y : f32
    """

    name = "kernel.where"
    FUNCTION: ClassVar = "where"


def op_for(function: str, arity: int) -> type[ElementwiseOp]:
    """The op that applies a function of the scalar table."""
    return WhereOp if function == "where" else (UnaryOp, BinaryOp, TernaryOp)[arity - 1]
