"""A builder for checks, and the places where they keep their records."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from functools import reduce

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Block, Operation, SSAValue

from cubelet.core.arrays import ArraySpec, Space
from cubelet.core.dtypes import I64, DType, integer
from cubelet.core.shadows import Shadow
from cubelet.dialects import attributes, kernel, variable
from cubelet.dialects.builder import Builder
from cubelet.dialects.storage_types import array_type, spec_of
from cubelet.dialects.types import dtype_of, ir_type, item_of
from cubelet.dialects.variable.storage import parameter_group
from cubelet.passes.structure import move_ops

Operand = SSAValue | int


class Code(Builder):
    """Python integers serve as operands, with the type of the others."""

    @staticmethod
    def ahead(op: Operation) -> "Code":
        assert op.parent is not None
        return Code(op.parent, op.location, op)

    @staticmethod
    def behind(op: Operation) -> "Code":
        assert op.parent is not None
        return Code(op.parent, op.location, op.next_op)

    def __call__(self, function: str, *operands: Operand) -> SSAValue:
        numbers = operands[1:] if function == "where" else operands
        item = next((item_of(x) for x in numbers if isinstance(x, SSAValue)), (I64, None))
        values = (x if isinstance(x, SSAValue) else self.constant(x, *item) for x in operands)
        return self.compute(function, *values)

    def all(self, *truths: SSAValue) -> SSAValue:
        return reduce(lambda x, y: self("and", x, y), truths)

    def any(self, *truths: SSAValue) -> SSAValue:
        return reduce(lambda x, y: self("or", x, y), truths)

    def index(self, value: Operand) -> SSAValue:
        return value if isinstance(value, SSAValue) else self.constant(value)

    def load(self, array: SSAValue, offset: Operand) -> SSAValue:
        return self.read(array, self.index(offset), flat=True)

    def store(self, array: SSAValue, offset: Operand, value: SSAValue) -> None:
        self.write(value, array, self.index(offset), flat=True)

    def scalar(self, item: SSAValue, number: Operand) -> SSAValue:
        """One scalar of an item, or a scalar itself."""
        if item_of(item).width is None:
            return item
        return self.value(variable.ItemGetOp, (item, self.index(number)), ir_type(dtype_of(item)))

    def same_bits(self, x: SSAValue, y: SSAValue) -> SSAValue:
        if (dtype := dtype_of(x)).is_float:
            x, y = (self.compute("bitcast", value, to=integer(dtype.size)) for value in (x, y))
        return self("eq", x, y)

    @contextmanager
    def each(self, count: int) -> Generator[Operand]:
        """Repeat the code inside for each number below `count`."""
        if count == 1:
            yield 0
        else:
            with self.loop(*map(self.constant, (0, count, 1))) as number:
                yield number

    def report(
        self, is_fault: SSAValue, template: str, values: Sequence[SSAValue], labels: Sequence[str]
    ) -> None:
        check = self.require(self("not", is_fault), "error", template, *values)
        if labels:
            check.labels = ArrayAttr(map(attributes.string, labels))


class Prologue(Code):
    """Builds what the checks of one kernel need before it starts."""

    def __init__(self, entry: kernel.FuncOp) -> None:
        super().__init__(Block(), entry.location)
        self.entry = entry
        self.unit = self.position("unit_pos")
        self.needs_barrier = False

    def allocate(self, length: int, dtype: DType, space: Space) -> SSAValue:
        op = variable.SharedMemoryOp if space == "shared" else variable.LocalArrayOp
        return self.value(op, (), array_type(ArraySpec(dtype, (length,), space)))

    def scratch(self, length: int) -> SSAValue:
        """A shared array of zeros."""
        self.clear(array := self.allocate(length, I64, "shared"))
        return array

    def clear(self, array: SSAValue) -> None:
        """Fill an array with zeros at the start of each cube."""
        spec, length = spec_of(array), self.shape(array, 0)
        together = spec.space != "local"
        first, step = (self.unit, self.entry.cube_size) if together else (self.constant(0), 1)
        with self.loop(first, length, self.constant(step)) as offset:
            self.store(array, offset, self.constant(0, spec.dtype))
        self.needs_barrier |= together

    def parameter(self, shadow: Shadow, dtype: DType = I64) -> SSAValue:
        entry, type = self.entry, array_type(ArraySpec(dtype, (None,), "output"))
        block = entry.body.block
        number = sum(parameter_group(earlier) == "output" for earlier in block.arg_types)
        block.insert_arg(type, len(block.args))
        entry.names = ArrayAttr([*entry.names, attributes.string(shadow.parameter_name)])
        properties = {"id": attributes.integer(number)}
        return self.value(variable.GlobalOutputArrayOp, (), type, properties)

    def finish(self) -> None:
        if self.needs_barrier:
            self.emit(kernel.LocalBarrierOp)
        block = self.entry.body.block
        move_ops(list(self.block.ops), Builder(block, before=block.first_op))
