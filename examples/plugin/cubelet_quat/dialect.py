"""The `quat` dialect. Its parts are floats in a kernel, and tensors of floats in tensor code."""

from typing import ClassVar

from xdsl import irdl
from xdsl.ir import Attribute, Dialect, ParametrizedAttribute, TypeAttribute
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from cubelet.extend import element_dtype


@irdl.irdl_attr_definition
class QuaternionType(ParametrizedAttribute, TypeAttribute):
    """w + x i + y j + z k, where all four parts have one type."""

    name = "quat.quaternion"
    part: Attribute

    def verify(self) -> None:
        if (dtype := element_dtype(self.part)) is None or not dtype.is_float:
            raise VerifyException(f"a quaternion is made of floats, not of {self.part}")


class QuatOp(irdl.IRDLOperation):
    """The quaternions of one op have the same type, which its syntax ends with."""

    PART: ClassVar = irdl.VarConstraint("Part", irdl.AnyAttr())
    QUATERNION: ClassVar = irdl.VarConstraint(
        "Whole", irdl.ParamAttrConstraint.get(QuaternionType, PART)
    )
    THREE: ClassVar = irdl.RangeOf(PART).of_length(3)
    FOUR: ClassVar = irdl.RangeOf(PART).of_length(4)
    traits = irdl.traits_def(Pure())


@irdl.irdl_op_definition
class MakeOp(QuatOp):
    """%q = quat.make %w, %x, %y, %z : !quat.quaternion<f32>"""

    name = "quat.make"
    parts = irdl.var_operand_def(QuatOp.FOUR)
    result = irdl.result_def(QuatOp.QUATERNION)
    assembly_format = "$parts attr-dict `:` type($result)"


@irdl.irdl_op_definition
class PartsOp(QuatOp):
    """%w, %x, %y, %z = quat.parts %q : !quat.quaternion<f32>"""

    name = "quat.parts"
    source = irdl.operand_def(QuatOp.QUATERNION)
    parts = irdl.var_result_def(QuatOp.FOUR)
    assembly_format = "$source attr-dict `:` type($source)"


@irdl.irdl_op_definition
class MulOp(QuatOp):
    """Hamilton's product: the rotation `right`, and then the rotation `left`."""

    name = "quat.mul"
    left = irdl.operand_def(QuatOp.QUATERNION)
    right = irdl.operand_def(QuatOp.QUATERNION)
    result = irdl.result_def(QuatOp.QUATERNION)
    assembly_format = "$left `,` $right attr-dict `:` type($result)"


@irdl.irdl_op_definition
class ConjOp(QuatOp):
    """w - x i - y j - z k, which undoes a rotation."""

    name = "quat.conj"
    source = irdl.operand_def(QuatOp.QUATERNION)
    result = irdl.result_def(QuatOp.QUATERNION)
    assembly_format = "$source attr-dict `:` type($result)"


@irdl.irdl_op_definition
class RotateOp(QuatOp):
    """The vector part of q v conj(q), for a quaternion q of length 1."""

    name = "quat.rotate"
    rotation = irdl.operand_def(QuatOp.QUATERNION)
    vector = irdl.var_operand_def(QuatOp.THREE)
    rotated = irdl.var_result_def(QuatOp.THREE)
    assembly_format = "$vector `by` $rotation attr-dict `:` type($rotation)"


Quat = Dialect("quat", [MakeOp, PartsOp, MulOp, ConjOp, RotateOp], [QuaternionType])
