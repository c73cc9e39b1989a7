"""Ops in which the units of a subcube work together.

The units that take part are the *active* ones: those that came the same way through the enclosing
conditions, are in the same round of the enclosing loops, and have not left them. None of these ops
is pure, since moving one would change who takes part.
"""

from xdsl import irdl
from xdsl.dialects.builtin import i1, i64
from xdsl.utils.exceptions import VerifyException

from cubelet.core.dtypes import U64
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects.attributes import KeywordAttr
from cubelet.dialects.types import dtype_of, expect_type, ir_type

COMBINERS = ("add", "mul", "min", "max", "and", "or", "xor")
SHUFFLES = ("index", "xor", "up", "down")


class SubcubeOp(irdl.IRDLOperation):
    """The base of all subcube ops."""


class CombiningOp(SubcubeOp):
    function = irdl.prop_def(KeywordAttr)
    value = irdl.operand_def()
    result = irdl.result_def()

    def verify_(self) -> None:
        self.function.expect_one_of("subcube function", COMBINERS)
        if (dtype := dtype_of(self.value)).kind not in SCALAR_OPS[self.function.data].kinds:
            raise VerifyException(f"'{self.function.data}' is not defined on {dtype}")
        expect_type("the result", self.result, self.value.type)


@irdl.irdl_op_definition
class SubcubeReduceOp(CombiningOp):
    """Combines the values of the active units, and gives the result to each.

    The function is `add`, `mul`, `min`, `max`, `and`, `or` or `xor`; on i1 the last three are all,
    any and parity. The order is fixed: inactive lanes, and extra ones up to a power of two, hold
    the function's identity (-0.0 for a float sum), and lane i is combined with lane i + n/2 until
    one is left.

    %sum = variable.subcube_reduce add %v : f32 -> f32
    """

    name = "variable.subcube_reduce"
    assembly_format = "$function $value attr-dict `:` type($value) `->` type($result)"


@irdl.irdl_op_definition
class SubcubeScanOp(CombiningOp):
    """Gives each active unit the combination of the active units up to itself, or before itself.

    Inactive lanes hold the identity. For d = 1, 2, 4 and so on, lane i >= d becomes the function of
    lane i - d and itself. An `exclusive` scan then moves up one lane, and lane 0 gets the identity.

    %before = variable.subcube_scan exclusive add %v : i32 -> i32
    """

    name = "variable.subcube_scan"
    mode = irdl.prop_def(KeywordAttr)
    assembly_format = "$mode $function $value attr-dict `:` type($value) `->` type($result)"

    def verify_(self) -> None:
        self.mode.expect_one_of("scan", ("inclusive", "exclusive"))
        super().verify_()


@irdl.irdl_op_definition
class SubcubeBallotOp(SubcubeOp):
    """Bit i of the result is set if lane i is active and its vote is true.

    %bits = variable.subcube_ballot %vote
    """

    name = "variable.subcube_ballot"
    vote = irdl.operand_def(i1)
    result = irdl.result_def(ir_type(U64))
    assembly_format = "$vote attr-dict"


@irdl.irdl_op_definition
class SubcubeElectOp(SubcubeOp):
    """True in the lowest active lane, and false in the others.

    %first = variable.subcube_elect
    """

    name = "variable.subcube_elect"
    result = irdl.result_def(i1)
    assembly_format = "attr-dict"


@irdl.irdl_op_definition
class SubcubeShuffleOp(SubcubeOp):
    """Gives each active unit the value of another lane, or its own if there is no such active lane.

    Lane i reads lane `lane` (mode `index`, which with one lane for all is a broadcast), lane
    i xor `lane` (`xor`), lane i - `lane` (`up`) or lane i + `lane` (`down`).

    %next = variable.subcube_shuffle down %v, %one : f32 -> f32
    """

    name = "variable.subcube_shuffle"
    mode = irdl.prop_def(KeywordAttr)
    value = irdl.operand_def()
    lane = irdl.operand_def(i64)
    result = irdl.result_def()
    assembly_format = "$mode $value `,` $lane attr-dict `:` type($value) `->` type($result)"

    def verify_(self) -> None:
        self.mode.expect_one_of("shuffle", SHUFFLES)
        dtype_of(self.value)
        expect_type("the result", self.result, self.value.type)
