"""Code that packs a factor for `variable.tile_product`, and the guard that may refuse it."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from xdsl.ir import SSAValue

from cubelet.core import tiles
from cubelet.core.dtypes import BF16, F32, U16, U32
from cubelet.core.tiles import Form
from cubelet.dialects import variable
from cubelet.dialects.attributes import integer, keyword
from cubelet.dialects.builder import Builder
from cubelet.dialects.types import ir_type


class Exponents(NamedTuple):
    """Bounds on the biased exponents of the numbers in a factor that are not zero."""

    least: SSAValue
    greatest: SSAValue


class Packer:
    """Cuts values into pieces, and notes the magnitudes that it meets."""

    def __init__(self, build: Builder, form: Form) -> None:
        self.build, self.form = build, form
        self.bounds = [build.cell(ir_type(U32)) for _ in range(2 * form.is_guarded)]
        for cell, start in zip(self.bounds, (U32.limits[1], 0), strict=False):
            build.set(cell, build.constant(start, U32))

    def apply(self, function: str, bits: SSAValue, number: int) -> SSAValue:
        return self.build.compute(function, bits, self.build.constant(number, U32))

    def note(self, bits: SSAValue) -> None:
        """Doubling drops the sign, and taking one off makes zero the largest of all."""
        b, twice = self.build, self.apply("shl", bits, 1)
        least, greatest = self.bounds
        b.set(least, b.compute("min", b.get(least), self.apply("sub", twice, 1)))
        b.set(greatest, b.compute("max", b.get(greatest), twice))

    def exponents(self) -> Exponents:
        """Of all that the subcube's units have packed."""
        b = self.build
        bounds = (
            b.value(
                variable.SubcubeReduceOp, (b.get(cell),), ir_type(U32), {"function": keyword(name)}
            )
            for cell, name in zip(self.bounds, ("min", "max"), strict=True)
        )
        return Exponents(*(self.apply("shr", bound, 24) for bound in bounds))

    def pieces(self, value: SSAValue) -> list[SSAValue]:
        """Each in the top of a word, above zeros. Rounding halves the terms that are left out."""
        b = self.build
        if not self.form.element.is_float:
            return [self.apply("shl", b.cast(value, U32), 32 - self.form.element.bits)]
        if not self.form.is_guarded:
            bits = b.compute("bitcast", b.cast(value, BF16), to=U16)
            return [self.apply("shl", b.cast(bits, U32), 16)]
        value = b.cast(value, F32)
        self.note(bits := b.compute("bitcast", value, to=U32))
        pieces: list[SSAValue] = []
        for _ in range(self.form.pieces - 1):
            pieces.append(self.apply("and", self.apply("add", bits, tiles.HALF), tiles.HIGH_BITS))
            value = b.compute("sub", value, b.compute("bitcast", pieces[-1], to=F32))
            bits = b.compute("bitcast", value, to=U32)
        return [*pieces, bits]

    def words(self, values: Sequence[SSAValue]) -> list[SSAValue]:
        """A word for each piece, of values that are 16 apart in depth."""
        size = self.form.element.bits

        def join(low: SSAValue, high: SSAValue) -> SSAValue:
            return self.build.compute("or", self.apply("shr", low, size), high)

        return [reduce(join, parts) for parts in zip(*map(self.pieces, values), strict=True)]


def suit_tiles(b: Builder, left: Exponents, right: Exponents) -> SSAValue:
    """Whether tiles would neither flush anything to zero, nor meet an infinity or a NaN."""
    tests = (
        ("ge", b.compute("min", left.least, right.least), tiles.LEAST_EXPONENT),
        ("le", b.compute("max", left.greatest, right.greatest), tiles.GREATEST_EXPONENT),
        ("ge", b.compute("add", left.least, right.least), tiles.LEAST_SUM),
        ("le", b.compute("add", left.greatest, right.greatest), tiles.GREATEST_SUM),
    )
    truths = (b.compute(function, x, b.constant(bound, U32)) for function, x, bound in tests)
    return reduce(lambda first, second: b.compute("and", first, second), truths)


def multiply_tiles(
    b: Builder,
    shape: tuple[int, int],
    forms: tuple[Form, Form],
    places: Sequence[tuple[SSAValue, SSAValue]],
    steps: SSAValue,
    adds: SSAValue,
) -> None:
    """`places` are the array and the offset of c, a, b and what lies ahead."""
    sizes = dict(zip("mn", map(integer, shape), strict=True))
    names = {"left": keyword(forms[0].name), "right": keyword(forms[1].name)}
    arrays, offsets = zip(*places, strict=True)
    b.emit(variable.TileProductOp, (*arrays, *offsets, steps, adds), (), sizes | names)
