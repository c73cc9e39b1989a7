"""The forms in which the factors of a product lie in tiles, as AMX, VNNI and AVX2 read them.

A *word* has four bytes: some elements of one row, or of one column. A *step* is the depth of 16
words. A float may be the sum of up to three *pieces*, which are bf16.

Word i of a step has the elements at the depths i, i + 16 and so on. So packing needs no shuffle,
and AMX, which sums each half of the words apart, adds neighbours together as multiply-adds would.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubelet.core.dtypes import BF16, F16, F32, I8, I16, I32, U8, DType
from cubelet.core.target import Target

SIDE = 16
"""The rows of a tile, and the words in each."""
TILE_BYTES = 4 * SIDE * SIDE

HALF, HIGH_BITS = 0x8000, 0xFFFF0000
"""Adding one to the bits of an f32, and keeping the other, rounds it to a piece."""
LEAST_EXPONENT, GREATEST_EXPONENT = 127 - 103, 127 + 126
"""As biased in f32. Between them, no piece of a number is subnormal or infinite."""
LEAST_SUM, GREATEST_SUM = 2 * 127 - 80, 2 * 127 + 100
"""Of two exponents. Between them, no sum of products of pieces is subnormal or infinite."""
UNSPLIT = 0xFFFF
"""As the last piece of a weight, this NaN says that the others are the weight's own bits."""


class Form(NamedTuple):
    name: str
    element: DType
    pieces: int = 1
    is_guarded: bool = False
    """Whether its product must be that of f32, so that some magnitudes have to stay off tiles."""

    @property
    def per_word(self) -> int:
        return 4 // self.element.size

    @property
    def step(self) -> int:
        return SIDE * self.per_word

    @property
    def summed_in(self) -> DType:
        return F32 if self.element is BF16 else I32


FORMS = {
    form.name: form
    for form in (
        Form("i8", I8),
        Form("u8", U8),
        Form("i16", I16),
        Form("rounded", BF16),
        *(Form(f"bf16x{count}", BF16, count, is_guarded=True) for count in (1, 2, 3)),
    )
}


def forms_for(
    target: Target, precision: str, summed_in: DType, left: DType, right: DType
) -> tuple[Form, Form] | None:
    """The forms of two factors that hold values of these types, if the CPU may multiply them so."""
    if summed_in is I32 and {left, right} <= {I8, U8} and (target.has_amx or target.has_vnni):
        return FORMS[left.name], FORMS[right.name]
    if summed_in is I32 and {left, right} <= {I8, U8, I16} and "avx2" in target.features:
        return FORMS["i16"], FORMS["i16"]
    if summed_in is not F32 or not target.has_amx or precision == "fma":
        return None
    if precision == "bf16":
        return FORMS["rounded"], FORMS["rounded"]
    return _exact_form(left), _exact_form(right)


def _exact_form(dtype: DType) -> Form:
    """The fewest pieces that hold any value of `dtype`, once it is converted to f32."""
    return FORMS["bf16x1" if dtype is BF16 or dtype.size == 1 else f"bf16x{3 - (dtype is F16)}"]


def terms_of(left: Form, right: Form) -> list[tuple[int, int]]:
    """The pairs of pieces to multiply. Those left out come to less than 2**-23 of the product.

    The largest is last, so that the others are not rounded at its scale. Each pair shares a piece
    with the one before it, which saves loading that.
    """
    order = (2, 0), (1, 0), (1, 1), (0, 1), (0, 2), (0, 0)
    return [(i, j) for i, j in order if i < left.pieces and j < right.pieces]


def panel_words(form: Form, steps: Any, columns: int) -> Any:
    """The size of a weight's panel: `SIDE` words for its exponents, and then its steps."""
    return SIDE + steps * form.pieces * SIDE * columns


def pack_panels(panels: NDArray[Any], form: Form) -> NDArray[np.uint32]:
    """The words of each panel, for an array whose last axes are the depth and the columns."""
    *_, depth, columns = panels.shape
    steps, count = -(-depth // form.step), int(np.prod(panels.shape[:-2]))
    packed = np.zeros((count, panel_words(form, steps, columns)), np.uint32)
    values = np.zeros((steps * form.step, columns), form.summed_in.numpy)
    for words, panel in zip(packed, panels.reshape(count, depth, columns), strict=True):
        values[:depth] = panel
        if form.is_guarded:
            twice = values.view(np.uint32) << 1
            words[:2] = (twice - 1).min(initial=2**32 - 1) >> 24, twice.max(initial=0) >> 24
        elements = words[SIDE:].view(f"u{form.element.size}")
        elements = elements.reshape(steps, form.pieces, SIDE, columns, form.per_word)
        for number, piece in enumerate(_pieces_of(values, form)):
            elements[:, number] = np.moveaxis(
                piece.reshape(steps, form.per_word, SIDE, columns), 1, 3
            )
    return packed


def _pieces_of(values: NDArray[Any], form: Form) -> list[NDArray[Any]]:
    """The bits of each piece."""
    with np.errstate(invalid="ignore", over="ignore"):
        if form.pieces == 1:
            return [values.astype(form.element.numpy).view(f"u{form.element.size}")]
        pieces, rest = list[NDArray[Any]](), values
        for _ in range(form.pieces):
            piece = (rest.view(np.uint32) + HALF) & HIGH_BITS
            pieces.append(piece >> 16)
            rest = rest - piece.view(np.float32)
    bits = np.where(np.isnan(values), np.float32("nan"), values).view(np.uint32)
    exponents = bits >> 23 & 0xFF
    is_odd = (exponents > GREATEST_EXPONENT) | (exponents < LEAST_EXPONENT) & (bits << 1 != 0)
    own = [*(bits >> 16, bits & 0xFFFF)[: form.pieces - 1], UNSPLIT]
    return [np.where(is_odd, *pair) for pair in zip(own, pieces, strict=True)]
