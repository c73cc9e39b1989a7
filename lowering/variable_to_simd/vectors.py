"""A folding builder for `simd` code, which also narrows integer vectors where ranges allow."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import Operation, SSAValue

from cubelet.core.dtypes import BOOL, I16, I32, I64, U16, U64, DType
from cubelet.dialects import simd
from cubelet.dialects.attributes import integers, keyword
from cubelet.dialects.types import BOOL_TYPE, ir_type, item_of
from cubelet.passes import ranges
from cubelet.passes.folding import FoldingBuilder
from cubelet.passes.structure import build_if

_NARROWABLE = frozenset(
    {"add", "sub", "mul", "neg", "abs", "min", "max", "and", "or", "xor", "lt", "eq", "where"}
)
_DIVISIONS = frozenset({"div", "rem", "floor_div", "floor_mod"})


class VectorBuilder(FoldingBuilder):
    constant_op = simd.ConstantOp

    def elementwise_op(self, function: str, arity: int) -> type[Operation]:
        return simd.ComputeOp

    def _derived(self, value: SSAValue, name: str, *sources: SSAValue) -> SSAValue:
        """Note that `value` holds only elements of `sources`."""
        self.definitions[value] = (name, sources)
        if not item_of(value).dtype.is_float and len(sources) == 1:
            self.narrow(value, *self.range_of(sources[0])[:2])
        return value

    def splat(self, scalar: SSAValue, width: int) -> SSAValue:
        dtype = item_of(scalar).dtype
        if scalar in self.constants:
            return self.constant(self.constants[scalar], dtype, width)
        return self._derived(
            self.pure(simd.SplatOp, (scalar,), ir_type(dtype, width)), "splat", scalar
        )

    def shuffle(self, source: SSAValue, lanes: ArrayLike) -> SSAValue:
        (dtype, width), picked = item_of(source), np.asarray(lanes)
        wanted, count = picked >= 0, len(picked)
        if count == width and (picked == np.arange(count))[wanted].all():
            return source
        if source in self.constants:
            return self.constant(self.constants[source][picked], dtype, count)
        if (made := self.definition(source))[0] == "splat":
            return self.splat(made[1][0], count)
        properties = {"lanes": integers(tuple(picked.tolist()))}
        result = self.pure(simd.ShuffleOp, (source,), ir_type(dtype, count), properties)
        return self._derived(result, "shuffle", source) if wanted.all() else result

    def concat(self, parts: Sequence[SSAValue]) -> SSAValue:
        items = [item_of(part) for part in parts]
        if len(parts) == 1 and items[0].width:
            return parts[0]
        return self.pure(
            simd.ConcatOp, parts, ir_type(items[0].dtype, sum(item.width or 1 for item in items))
        )

    def extract(self, vector: SSAValue, lane: SSAValue | int) -> SSAValue:
        dtype = item_of(vector).dtype
        lane = self.constant(lane) if isinstance(lane, int) else lane
        if (made := self.definition(vector))[0] == "splat":
            return made[1][0]
        if vector in self.constants and (known := self.integer(lane)) is not None:
            return self.constant(self.constants[vector][known], dtype)
        return self._derived(
            self.pure(simd.ExtractOp, (vector, lane), ir_type(dtype)), "extract", vector
        )

    def test(self, kind: str, mask: SSAValue) -> SSAValue:
        """Whether `any` or `all` lanes of `mask` are true."""
        if mask in self.constants:
            return self.constant(getattr(self.constants[mask], kind)(), BOOL)
        if (made := self.definition(mask))[0] == "splat":
            return made[1][0]
        return self.pure(simd.MaskTestOp, (mask,), BOOL_TYPE, {"kind": keyword(kind)})

    def bits(self, mask: SSAValue) -> SSAValue:
        if mask in self.constants:
            return self.constant(
                sum(1 << int(lane) for lane in np.flatnonzero(self.constants[mask])), U64
            )
        return self.pure(simd.MaskBitsOp, (mask,), ir_type(U64))

    def transpose(self, matrix: SSAValue, side: int) -> SSAValue:
        """Transpose a square of lanes in steps that each take one or two machine shuffles."""
        columns = np.arange(side)
        rows = [self.shuffle(matrix, row * side + columns) for row in range(side)]
        bit = side // 2
        while bit:
            for row in (row for row in range(side) if not row & bit):
                pair = self.concat((rows[row], rows[row | bit]))
                low = np.where(columns & bit, side + columns - bit, columns)
                rows[row], rows[row | bit] = self.shuffle(pair, low), self.shuffle(pair, low + bit)
            bit //= 2
        return self.concat(rows)

    def clamp(self, value: SSAValue, low: int, high: int) -> SSAValue:
        return self.compute(
            "max", self.compute("min", value, self.like(high, value)), self.like(low, value)
        )

    def narrowed(self, vector: SSAValue, to: DType = I32) -> SSAValue | None:
        """An integer vector in a narrower type, if it fits and that takes no work."""
        if not self.range_of(vector).within(*to.limits):
            return None
        function, operands = self.definition(vector)
        if function == "splat":
            return self.splat(self.cast(operands[0], to), item_of(vector).width or 1)
        is_free = self._is_widened(vector, to.size) or vector in self.constants
        return self.cast(vector, to) if is_free else None

    def _is_widened(self, vector: SSAValue, size: int) -> bool:
        """Whether `vector` is a cast of integers of at most `size` bytes."""
        function, operands = self.definition(vector)
        if function != "cast":
            return False
        source = item_of(operands[0]).dtype
        return source.size <= size and not source.is_float

    def simplify(
        self, function: str, operands: tuple[SSAValue, ...], result: DType
    ) -> SSAValue | None:
        if (simpler := super().simplify(function, operands, result)) is not None:
            return simpler
        dtype, width = item_of(operands[-1])
        if width is None and function == "where" and dtype is I64:
            return self._wrapped_index(*operands)
        if width is None or not dtype.is_integer or dtype.size < 4:
            return None
        if function == "cast":
            fits = dtype.size == 8 and self.range_of(operands[0]).within(*I32.limits)
            if fits and result.is_float:
                return self.cast(self.cast(operands[0], I32), result)
            return None
        # Arithmetic on bytes, as in images, often fits 16 bits: half the registers, and a far
        # quicker multiplication.
        is_small = function not in _DIVISIONS and any(
            self._is_widened(x, 2) and self.range_of(x).high > 1 for x in operands
        )
        for to in ((I16, U16) if is_small else ()) + ((I32,) if dtype.size == 8 else ()):
            if (narrow := self._computed_in(to, function, operands, result)) is not None:
                return narrow
        return self._compare_with_wide(*operands) if function == "lt" and dtype is I64 else None

    def _wrapped_index(self, test: SSAValue, wrapped: SSAValue, index: SSAValue) -> SSAValue | None:
        """A negative index is rare, and a branch keeps its wrapping out of a chain of loads."""
        (relation, sides), (function, terms) = self.definition(test), self.definition(wrapped)
        if not (relation == "lt" and function == "add" and index in terms):
            return None
        if self.integer(sides[1]) != 0:
            return None

        def branch() -> SSAValue:
            (chosen,) = build_if(self, test, lambda: [wrapped], lambda: [index], "unlikely")
            return self.set_range(chosen, self.range_of(wrapped).join(self.range_of(index)))

        return self.once(("wrapped", wrapped, index), branch)

    def _computed_in(
        self, to: DType, function: str, operands: tuple[SSAValue, ...], result: DType
    ) -> SSAValue | None:
        known = [self.range_of(operand) for operand in operands]
        is_shift = function in ("shl", "shr") and known[1].within(0, to.bits - 1)
        if not (is_shift or function in _NARROWABLE or function in _DIVISIONS):
            return None
        if not all(
            x.within(*to.limits) for x in (*known, ranges.transfer(function, known, result))
        ):
            return None
        narrow: list[SSAValue] = []
        for operand in operands:
            if item_of(operand).dtype is BOOL:
                narrow.append(operand)
            elif (found := self.narrowed(operand, to)) is not None or function in _DIVISIONS:
                narrow.append(found or self.cast(operand, to))
            else:
                return None
        return self.cast(self.compute(function, *narrow), result)

    def _compare_with_wide(self, x: SSAValue, y: SSAValue) -> SSAValue | None:
        """Compare a narrow vector with one wide scalar, which may lie beyond the ends of i32."""
        for vector, other in ((x, y), (y, x)):
            function, operands = self.definition(other)
            if function == "splat" and (narrow := self.narrowed(vector)) is not None:
                scalar, width = operands[0], item_of(vector).width or 1
                bound = self.splat(self.cast(self.clamp(scalar, *I32.limits), I32), width)
                least, greatest = (self.constant(limit) for limit in I32.limits)
                if vector is x:
                    inside, beyond = (
                        self.compute("lt", narrow, bound),
                        self.compute("lt", greatest, scalar),
                    )
                else:
                    inside, beyond = (
                        self.compute("lt", bound, narrow),
                        self.compute("lt", scalar, least),
                    )
                return self.compute("or", inside, self.splat(beyond, width))
        return None
