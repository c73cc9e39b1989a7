"""What all sorts share: integer keys for the elements, and a brief way to write their loops."""

from collections.abc import Generator
from contextlib import contextmanager

from xdsl.ir import SSAValue

from cubelet.core import dims, dtypes
from cubelet.core.dims import Dim
from cubelet.core.dtypes import I32, I64, U64
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Span
from cubelet.lowering.expr_to_kernel.frame import Frame
from cubelet.lowering.expr_to_kernel.stages import Stage


class Sort:
    """Arithmetic on positions is written with dimensions, whose symbols are never negative."""

    def __init__(self, frame: Frame, stage: Stage) -> None:
        self.frame, self.stage, self.emit = frame, stage, frame.emit
        ((self.axis, self.length),) = stage.folded
        self.whole = Span(self.axis, 0, self.length)
        self.dtype = stage.values[0].dtype
        self.key_type = I64 if self.dtype.size == 8 else I32
        self.unsigned = dtypes.integer(self.key_type.size, signed=False)
        self.gives_positions = stage.node.operation == "argsort"

    def key(self) -> SSAValue:
        """A signed integer that sorts as the element should."""
        emit, type, value = self.emit, self.key_type, self.emit.term(self.stage.values[0])
        if not self.dtype.is_float:
            key = self.reorder(emit.cast(value, type))
        else:
            if self.gives_positions:  # The two zeros tie.
                value = emit.compute("add", value, emit.constant(0, self.dtype))
            key = self.reorder(emit.compute("bitcast", value, to=type))
            greatest = emit.constant(type.limits[1], type)
            key = emit.compute("where", emit.compute("is_nan", value), greatest, key)
        return emit.compute("not", key) if self.stage.node.parameters.get("descending") else key

    def element(self, key: SSAValue) -> SSAValue:
        conversion = "bitcast" if self.dtype.is_float else "cast"
        return self.emit.compute(conversion, self.reorder(key), to=self.dtype)

    def reorder(self, bits: SSAValue) -> SSAValue:
        """Takes an element's bits to its key, and back."""
        emit, (least, greatest) = self.emit, self.key_type.limits
        if self.dtype.is_float:
            sign = emit.compute("shr", bits, emit.like(self.key_type.bits - 1, bits))
            return emit.compute("xor", bits, emit.compute("and", sign, emit.like(greatest, bits)))
        return emit.compute("xor", bits, emit.like(least * (self.dtype is self.unsigned), bits))

    def name(self, value: SSAValue | Dim) -> Dim:
        wide = self.emit.cast(value, I64) if isinstance(value, SSAValue) else value
        return self.emit.named("sort", wide)

    def on_dims(self, function: str, *operands: Dim) -> SSAValue:
        return self.emit.compute(function, *map(self.emit.dim, operands))

    def power(self, exponent: Dim) -> Dim:
        return self.name(self.on_dims("shl", 1, exponent))

    def bit_length(self, value: SSAValue) -> Dim:
        return self.name(
            64 - self.name(self.emit.compute("leading_zeros", self.emit.cast(value, U64)))
        )

    def read(self, buffer: Buffer, index: Dim) -> SSAValue:
        return self.emit.read(buffer.array, self.emit.dim(buffer.base + index), flat=True)

    def write(self, buffer: Buffer, index: Dim, value: SSAValue) -> None:
        self.emit.write(value, buffer.array, self.emit.dim(buffer.base + index), flat=True)

    def cell(self, value: SSAValue) -> SSAValue:
        self.emit.set(cell := self.emit.cell(value.type), value)
        return cell

    def fold(self, cell: SSAValue, function: str, value: SSAValue) -> None:
        self.emit.set(cell, self.emit.compute(function, self.emit.get(cell), value))

    @contextmanager
    def each(self, name: str, stop: Dim, start: Dim = 0) -> Generator[Dim]:
        with self.emit.count(Span(name, start, stop)):
            yield dims.symbol(name)
