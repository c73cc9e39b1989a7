"""A builder that simplifies as it builds: constants, ranges, exact algebra, common values."""

from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xdsl.dialects.builtin import BytesAttr, LocationAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from cubelet.core.dtypes import BOOL, I64, DType
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects.builder import Builder
from cubelet.dialects.constants import encode
from cubelet.dialects.types import ir_type, item_of
from cubelet.passes import algebra, ranges
from cubelet.passes.ranges import Range

T = TypeVar("T")
Definition = tuple[str, tuple[SSAValue, ...]]


class FoldingBuilder(Builder):
    """Builds one function from top to bottom, and remembers what it knows of each value.

    What is learnt in a region is forgotten at its end. Constants go to the function's start.
    """

    def __init__(self, block: Block, location: LocationAttr | None = None) -> None:
        super().__init__(block, location)
        self.entry = block
        self.constants: dict[SSAValue, NDArray[Any]] = {}
        self.definitions: dict[SSAValue, Definition] = {}
        self._constant_values: dict[Hashable, SSAValue] = {}
        self._ranges: dict[SSAValue, Range] = {}
        self._facts: dict[Hashable, Any] = {}
        """Scoped: a value's narrowed range, or the value that an expression already has."""
        self._undo: list[tuple[Hashable, Any]] = []

    @contextmanager
    def inside(self, block: Block) -> Generator[Block]:
        with self.scope(), super().inside(block):
            yield block

    @contextmanager
    def scope(self) -> Generator[None]:
        """Forget afterwards what is learnt inside."""
        mark = len(self._undo)
        try:
            yield
        finally:
            while len(self._undo) > mark:
                key, earlier = self._undo.pop()
                self._facts[key] = earlier

    def _learn(self, key: Hashable, fact: Any) -> None:
        self._undo.append((key, self._facts.get(key)))
        self._facts[key] = fact

    def once(self, key: Hashable, build: Callable[[], T]) -> T:
        """What `build` gave for `key`, if that is visible here; else build it now."""
        if (found := self._facts.get(key)) is None:
            self._learn(key, found := build())
        return found

    def pure(
        self,
        op_type: type[Operation],
        operands: Sequence[SSAValue],
        result_type: Attribute,
        properties: Mapping[str, Attribute] | None = None,
    ) -> SSAValue:
        """As `value`, for an op that may be shared with an equal one."""
        key = (op_type, id(result_type), *operands, *(properties or {}).values())
        return self.once(key, lambda: self.value(op_type, operands, result_type, properties))

    def constant(self, value: ArrayLike, dtype: DType = I64, width: int | None = None) -> SSAValue:
        if type(value) not in (int, bool):
            data = encode(np.broadcast_to(value, width) if width else value, dtype)
            return self.encoded(data, dtype, width)
        if (made := self._constant_values.get(key := (value, dtype, width))) is None:
            made = self._constant_values[key] = self.constant(
                np.asarray(value, dtype.numpy), dtype, width
            )
        return made

    def encoded(self, data: BytesAttr, dtype: DType, width: int | None) -> SSAValue:
        """The constant with these bytes."""
        if (made := self._constant_values.get(key := (data.data, dtype, width))) is not None:
            return made
        op = self.constant_op.create(
            result_types=(ir_type(dtype, width),), properties={"data": data}, location=self.location
        )
        if (first := self.entry.first_op) is None:
            self.entry.add_op(op)
        else:
            self.entry.insert_op_before(op, first)
        made = self._constant_values[key] = op.results[0]
        self.constants[made] = values = op.value
        if not dtype.is_float:
            numbers = values.tolist() if width else [values.item()]
            low, high = int(min(numbers)), int(max(numbers))
            self._ranges[made] = ranges.exactly(low) if low == high else Range(low, high)
        return made

    def like(self, value: int, model: SSAValue) -> SSAValue:
        """A constant of the type of `model`."""
        return self.constant(value, *item_of(model))

    def all_of(self, *conditions: SSAValue) -> SSAValue:
        result = self.constant(True, BOOL)
        for condition in conditions:
            result = self.compute("and", result, condition)
        return result

    def spans(self, low: SSAValue, high: SSAValue, least: int, greatest: int) -> SSAValue:
        """Whether least <= low and high <= greatest."""
        return self.all_of(
            self.compute("ge", low, self.constant(least)),
            self.compute("le", high, self.constant(greatest)),
        )

    def range_of(self, value: SSAValue) -> Range:
        """What holds here for an integer or a bool, or for every element of a vector of them."""
        known = self._facts.get(value) or self._ranges.get(value)
        return known or ranges.anything(item_of(value).dtype)

    def integer(self, value: SSAValue) -> int | None:
        """The one integer that `value` is here, if it is known."""
        known = self._facts.get(value) or self._ranges.get(value)
        return known.low if known and known.low == known.high else None

    def set_range(self, value: SSAValue, known: Range) -> SSAValue:
        """State what holds for a new value wherever it is visible."""
        self._ranges[value] = known
        return value

    def definition(self, value: SSAValue) -> Definition:
        return self.definitions.get(value, ("", ()))

    def compute(self, function: str, *operands: SSAValue, to: DType | None = None) -> SSAValue:
        row, (dtype, width) = SCALAR_OPS[function], item_of(operands[-1])
        result = to or (BOOL if row.result == "bool" else dtype)
        known = None
        if not (dtype.is_float or result.is_float):
            known = ranges.transfer(function, [self.range_of(value) for value in operands], result)
            if known.low == known.high:
                return self.constant(known.low, result, width)
        if row.exact and all(value in self.constants for value in operands):
            values = [self.constants[value] for value in operands]
            return self.constant(row.evaluate(values, result), result, width)
        if row.commutative and operands[0] in self.constants and operands[1] not in self.constants:
            operands = operands[::-1]
        if (simpler := self.simplify(function, operands, result)) is not None:
            return simpler
        key = (function, result, *operands)
        if (made := self._facts.get(key)) is None:
            made = super().compute(function, *operands, to=result)
            self.definitions[made] = (function, operands)
            self._learn(key, made)
            if known is not None:
                self._ranges[made] = known
        elif (value := self.integer(made)) is not None:
            return self.constant(value, result, width)
        elif known is not None:
            self.narrow(made, known.low, known.high)
        return made

    def simplify(
        self, function: str, operands: tuple[SSAValue, ...], result: DType
    ) -> SSAValue | None:
        return algebra.simplify(self, function, operands, result)

    def narrow(self, value: SSAValue, low: int, high: int) -> None:
        """From here on, `value` lies between `low` and `high`."""
        known = self.range_of(value)
        low, high = max(low, known.low), min(high, known.high)
        if low <= high and (low, high) != known[:2]:
            self._learn(value, Range(low, high, known.zeros))
            function, operands = self.definition(value)
            if (
                function == "cast"
                and not item_of(operands[0]).dtype.is_float
                and self.range_of(operands[0]).within(*item_of(value).dtype.limits)
            ):
                self.narrow(operands[0], low, high)

    def assume(self, condition: SSAValue, truth: bool) -> None:
        """From here on, the scalar `condition` is `truth`."""
        if self.integer(condition) is not None:
            return
        self.narrow(condition, truth, truth)
        function, operands = self.definition(condition)
        if function == "not":
            self.assume(operands[0], not truth)
        elif function == ("and" if truth else "or"):
            for operand in operands:
                self.assume(operand, truth)
        elif function in ("lt", "eq") and not item_of(operands[0]).dtype.is_float:
            a, b = operands
            if function == "lt":
                self.assume_ordered(*((a, b, 1) if truth else (b, a, 0)))
            elif truth:
                self.assume_ordered(a, b, 0)
                self.assume_ordered(b, a, 0)
            elif (excluded := self.integer(b)) is not None:
                low, high, _ = self.range_of(a)
                self.narrow(a, low + (low == excluded), high - (high == excluded))

    def assume_ordered(self, small: SSAValue, large: SSAValue, gap: int) -> None:
        """From here on, `small` + `gap` <= `large`."""
        below, above = self.range_of(small), self.range_of(large)
        self.narrow(small, below.low, above.high - gap)
        self.narrow(large, below.low + gap, above.high)
        if gap:
            self._learn(("less", small, large), True)

    def is_less(self, a: SSAValue, b: SSAValue) -> bool:
        """Whether a < b is known to hold here."""
        if self.range_of(a).high < self.range_of(b).low or self._facts.get(("less", a, b)):
            return True
        function, operands = self.definition(a)
        if function == "floor_mod":
            return operands[1] is b and self.range_of(b).low > 0
        if function == "min":
            return any(self._facts.get(("less", operand, b)) for operand in operands)
        if function == "add" and (step := self.integer(operands[1])) is not None and step < 0:
            first = operands[0]
            never_wraps = self.range_of(first).low + step >= item_of(a).dtype.limits[0]
            return never_wraps and (first is b or self.is_less(first, b))
        return False
