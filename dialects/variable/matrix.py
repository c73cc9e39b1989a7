"""Matrix fragments: small tiles that a subcube multiplies as one.

All active units of a subcube must pass the same operands to these ops.
"""

from typing import cast

from xdsl import irdl
from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from cubelet.core.dtypes import F32, F64, I32
from cubelet.dialects.attributes import KeywordAttr
from cubelet.dialects.storage_types import ArrayType, MatrixSpec, MatrixType, spec_of
from cubelet.dialects.types import expect_type, ir_type
from cubelet.dialects.variable.memory import verify_writable

MAX_MATRIX_SIDE = 64


def fragment_spec(fragment: SSAValue) -> MatrixSpec:
    return cast(MatrixType, fragment.type).data


@irdl.irdl_op_definition
class MatrixOp(irdl.IRDLOperation):
    """A mutable fragment of each subcube, with undefined contents.

    %a = variable.matrix : !variable.matrix<a, 16x16x16xf16, row_major>
    """

    name = "variable.matrix"
    result = irdl.result_def(MatrixType)
    assembly_format = "attr-dict `:` type($result)"

    def verify_(self) -> None:
        spec = fragment_spec(self.result)
        if not all(1 <= side <= MAX_MATRIX_SIDE for side in (spec.m, spec.n, spec.k)):
            raise VerifyException(f"m, n and k must be from 1 to {MAX_MATRIX_SIDE}")
        if spec.dtype.kind == "bool":
            raise VerifyException("a fragment holds numbers, not i1")


@irdl.irdl_op_definition
class MatrixFillOp(irdl.IRDLOperation):
    """Sets every element of a fragment.

    variable.matrix_fill %c, %zero : !variable.matrix<accumulator, 16x16x16xf32, undefined>, f32
    """

    name = "variable.matrix_fill"
    fragment = irdl.operand_def(MatrixType)
    value = irdl.operand_def()
    assembly_format = "$fragment `,` $value attr-dict `:` type($fragment) `,` type($value)"

    def verify_(self) -> None:
        expect_type("the value", self.value, ir_type(fragment_spec(self.fragment).dtype))


class MatrixTransferOp(irdl.IRDLOperation):
    fragment = irdl.operand_def(MatrixType)
    array = irdl.operand_def(ArrayType)
    first = irdl.operand_def(i64)
    second = irdl.operand_def(i64)
    layout = irdl.prop_def(KeywordAttr)
    assembly_format = (
        "$layout $fragment `,` $array `[` $first `,` $second `]` attr-dict"
        " `:` type($fragment) `,` type($array)"
    )

    def verify_(self) -> None:
        self.layout.expect_one_of("layout", ("row_major", "col_major"))
        fragment, array = fragment_spec(self.fragment), spec_of(self.array)
        if array.rank not in (1, 2) or array.item_width or array.dtype is not fragment.dtype:
            raise VerifyException(f"expected an array of {fragment.dtype} of rank 1 or 2")
        if array.space == "local":
            raise VerifyException("a subcube's fragment cannot move to or from one unit's array")


@irdl.irdl_op_definition
class MatrixLoadOp(MatrixTransferOp):
    """Fills a fragment from an array. Every element's index is checked.

    In `row_major` layout, element (r, c) comes from array[first + r, second + c]. If the array has
    rank 1, `second` is a stride: array[first + r * second + c]. `col_major` swaps r and c. The
    layout must be the fragment's own, unless that is `undefined`.

    variable.matrix_load row_major %a, %x[%i, %j]
        : !variable.matrix<a, 16x16x16xf16, row_major>, !variable.array<?x?xf16, input>
    """

    name = "variable.matrix_load"

    def verify_(self) -> None:
        super().verify_()
        if (own := fragment_spec(self.fragment).layout) not in ("undefined", self.layout.data):
            raise VerifyException(f"a {own} fragment cannot be loaded as {self.layout.data}")


@irdl.irdl_op_definition
class MatrixStoreOp(MatrixTransferOp):
    """Writes a fragment to the places that `variable.matrix_load` would read, in either layout.

    variable.matrix_store row_major %c, %y[%i, %j]
        : !variable.matrix<accumulator, 16x16x16xf32, undefined>, !variable.array<?x?xf32, output>
    """

    name = "variable.matrix_store"

    def verify_(self) -> None:
        super().verify_()
        verify_writable(self.array)


@irdl.irdl_op_definition
class MatrixExecuteOp(irdl.IRDLOperation):
    """d = a b + c, where d may be c. The factors are converted to the accumulator's type.

    Floats narrower than f32 are summed in f32 and rounded once. The order of the sum is fixed for
    one CPU, but not stated.

    variable.matrix_execute %a, %b, %c, %c : !variable.matrix<a, 8x8x8xf16, row_major>,
        !variable.matrix<b, 8x8x8xf16, col_major>,
        !variable.matrix<accumulator, 8x8x8xf32, undefined>,
        !variable.matrix<accumulator, 8x8x8xf32, undefined>
    """

    name = "variable.matrix_execute"
    a = irdl.operand_def(MatrixType)
    b = irdl.operand_def(MatrixType)
    c = irdl.operand_def(MatrixType)
    d = irdl.operand_def(MatrixType)
    assembly_format = "operands attr-dict `:` type(operands)"

    def verify_(self) -> None:
        a, b, c, d = specs = [fragment_spec(operand) for operand in self.operands]
        if [spec.role for spec in specs] != ["a", "b", "accumulator", "accumulator"]:
            raise VerifyException("the fragments must be an a, a b and two accumulators")
        if len({(spec.m, spec.n, spec.k) for spec in specs}) > 1:
            raise VerifyException("the fragments must have the same m, n and k")
        wider = (F32, F64) if a.dtype.is_float else (I32,)
        accepted = [a.dtype, *(dtype for dtype in wider if dtype.size > a.dtype.size)]
        is_byte_pair = all(factor.dtype.is_integer and factor.dtype.size == 1 for factor in (a, b))
        if (
            not (a.dtype is b.dtype or is_byte_pair)
            or c.dtype is not d.dtype
            or c.dtype not in accepted
        ):
            raise VerifyException(
                f"cannot multiply {a.dtype} by {b.dtype}, and add {c.dtype} to give {d.dtype}"
            )
