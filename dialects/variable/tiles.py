"""The product of factors that are packed in tiles, which AMX or VNNI computes."""

from xdsl import irdl
from xdsl.dialects.builtin import I64, IntegerAttr, i1, i64
from xdsl.utils.exceptions import VerifyException

from cubelet.core.tiles import FORMS, SIDE, Form
from cubelet.dialects.attributes import KeywordAttr
from cubelet.dialects.storage_types import ArrayType, spec_of
from cubelet.dialects.variable.memory import verify_writable
from cubelet.dialects.variable.subcube import SubcubeOp


@irdl.irdl_op_definition
class TileProductOp(SubcubeOp):
    """Once for the subcube, sets the m by n sums at `c` to a b, or if `adds` is true, adds that.

    This is the compiler's own tool. Offsets are flat and unchecked, and are those of the first
    active unit. m and n are 16 or 32, and the depth is `steps` times that of 16 words. A word has
    four bytes, for elements of a row of a, or of a column of b.

    - a is words[m / 16][steps][pieces][16 rows][16]
    - b is words[steps][pieces][16][n columns]
    - from `ahead` on, a quarter as many bytes as b has may be prefetched

    A factor's form is `i8`, `u8` or `i16`, for sums of i32. Or it is `rounded`, `bf16x1`, `bf16x2`
    or `bf16x3`, for sums of f32: each number is one, one, two or three pieces of bf16, the largest
    first. Pieces i and j are multiplied if i + j < 3, and subnormal pieces and sums are zero.
    Floats need a CPU with AMX, bytes one with AMX or VNNI, and `i16` one with AVX2.

    variable.tile_product 32 by 32 %c[%i] adds %more, bf16x3 %a[%j], bf16x3 %b[%k]
        steps %n ahead %b[%next] : !variable.array<?xf32, shared>, !variable.array<?xui32, shared>,
        !variable.array<?xui32, input>, !variable.array<?xui32, input>
    """

    name = "variable.tile_product"
    c = irdl.operand_def(ArrayType)
    a = irdl.operand_def(ArrayType)
    b = irdl.operand_def(ArrayType)
    ahead = irdl.operand_def(ArrayType)
    c_offset = irdl.operand_def(i64)
    a_offset = irdl.operand_def(i64)
    b_offset = irdl.operand_def(i64)
    ahead_offset = irdl.operand_def(i64)
    steps = irdl.operand_def(i64)
    adds = irdl.operand_def(i1)
    m = irdl.prop_def(IntegerAttr[I64])
    n = irdl.prop_def(IntegerAttr[I64])
    left = irdl.prop_def(KeywordAttr)
    right = irdl.prop_def(KeywordAttr)
    assembly_format = (
        "$m `by` $n $c `[` $c_offset `]` `adds` $adds `,` $left $a `[` $a_offset `]` `,`"
        " $right $b `[` $b_offset `]` `steps` $steps `ahead` $ahead `[` $ahead_offset `]`"
        " attr-dict `:` type($c) `,` type($a) `,` type($b) `,` type($ahead)"
    )

    @property
    def shape(self) -> tuple[int, int]:
        return self.m.value.data, self.n.value.data

    @property
    def forms(self) -> tuple[Form, Form]:
        return FORMS[self.left.data], FORMS[self.right.data]

    def verify_(self) -> None:
        for form in (self.left, self.right):
            form.expect_one_of("form", FORMS)
        if not {*self.shape} <= {SIDE, 2 * SIDE}:
            raise VerifyException(f"m and n must be {SIDE} or {2 * SIDE}")
        (left, right), sums = self.forms, spec_of(self.c).dtype
        if not left.summed_in is right.summed_in is sums or left.step != right.step:
            raise VerifyException(f"cannot multiply {left.name} by {right.name} to give {sums}")
        if any(spec_of(array).space == "local" for array in self.operands[:4]):
            raise VerifyException("a subcube's tiles cannot lie in one unit's array")
        verify_writable(self.c)
