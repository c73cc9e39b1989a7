"""A builder for kernel-level IR that is brief to use and quick to run."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from cubelet.core.dtypes import BOOL, I64, DType
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import constants, kernel, simd, variable
from cubelet.dialects.attributes import integer, keyword, segments, string
from cubelet.dialects.inserter import Inserter
from cubelet.dialects.storage_types import CellType, content_of, spec_of
from cubelet.dialects.types import INDEX_TYPE, ir_type, item_of
from cubelet.dialects.variable.positions import Family

_FLAT: dict[str, Attribute] = {"flat": UnitAttr()}


class Builder(Inserter):
    """Builds the ops of `kernel`, `variable` and `simd`."""

    constant_op: type[constants.ConstantOp] = variable.ConstantScalarOp

    @contextmanager
    def inside(self, block: Block) -> Generator[Block]:
        """Add to the end of `block` for a while."""
        outer = self.block, self.before, self.location
        self.block, self.before = block, None
        try:
            yield block
        finally:
            self.block, self.before, self.location = outer

    def constant(self, value: ArrayLike, dtype: DType = I64, width: int | None = None) -> SSAValue:
        """A scalar, or with `width` a vector, which one value may fill."""
        data = constants.encode(np.broadcast_to(value, width) if width else value, dtype)
        return self.value(self.constant_op, (), ir_type(dtype, width), {"data": data})

    def compute(self, function: str, *operands: SSAValue, to: DType | None = None) -> SSAValue:
        """Apply a row of the scalar table. A conversion needs `to`."""
        dtype, width = item_of(operands[-1])
        result = to or (BOOL if SCALAR_OPS[function].result == "bool" else dtype)
        op_type = self.elementwise_op(function, len(operands))
        return self.value(
            op_type, operands, ir_type(result, width), {"function": keyword(function)}
        )

    def elementwise_op(self, function: str, arity: int) -> type[Operation]:
        return kernel.op_for(function, arity)

    def cast(self, value: SSAValue, to: DType) -> SSAValue:
        return value if item_of(value).dtype is to else self.compute("cast", value, to=to)

    def position(self, family: Family, axis: int | None = None) -> SSAValue:
        return self.value(variable.POSITIONS[family, axis], (), INDEX_TYPE)

    def shape(self, array: SSAValue, axis: int) -> SSAValue:
        if (extent := spec_of(array).shape[axis]) is not None:
            return self.constant(extent)
        return self.value(variable.ShapeOp, (array,), INDEX_TYPE, {"axis": integer(axis)})

    def stride(self, array: SSAValue, axis: int) -> SSAValue:
        return self.value(variable.StrideOp, (array,), INDEX_TYPE, {"axis": integer(axis)})

    def cell(self, content: Attribute) -> SSAValue:
        return self.value(variable.LocalOp, (), CellType(content))

    def get(self, cell: SSAValue) -> SSAValue:
        return self.value(variable.GetOp, (cell,), content_of(cell))

    def set(self, cell: SSAValue, value: SSAValue) -> None:
        self.emit(variable.SetOp, (cell, value))

    def read(
        self, array: SSAValue, *indices: SSAValue, width: int | None = None, flat: bool = False
    ) -> SSAValue:
        """An item of the array, or with `width` a run of its scalars."""
        spec = spec_of(array)
        type = ir_type(spec.dtype, width or spec.item_width)
        return self.value(variable.ReadOp, (array, *indices), type, _FLAT if flat else None)

    def write(
        self,
        value: SSAValue,
        array: SSAValue,
        *indices: SSAValue,
        flat: bool = False,
        streaming: bool = False,
    ) -> None:
        properties = (_FLAT if flat else {}) | ({"streaming": UnitAttr()} if streaming else {})
        self.emit(variable.WriteOp, (array, *indices, value), (), properties)

    def atomic(
        self,
        kind: str,
        array: SSAValue,
        indices: Sequence[SSAValue],
        *values: SSAValue,
        flat: bool = False,
    ) -> SSAValue:
        properties = {"kind": keyword(kind), **segments(1, len(indices), len(values))}
        type = ir_type(spec_of(array).dtype)
        operands = (array, *indices, *values)
        return self.value(variable.AtomicOp, operands, type, properties | (_FLAT if flat else {}))

    def require(
        self, condition: SSAValue, fault: str, template: str, *values: SSAValue
    ) -> kernel.AssertOp:
        properties = {"fault": keyword(fault), "template": string(template)}
        return self.emit(kernel.AssertOp, (condition, *values), (), properties)

    @contextmanager
    def when(self, condition: SSAValue) -> Generator[kernel.IfOp]:
        """Build the first branch of a `kernel.if`."""
        op = self.emit(kernel.IfOp, (condition,), regions=(Region(Block()), Region()))
        with self._branch(op.then_region.block, kernel.EndIfOp):
            yield op

    @contextmanager
    def otherwise(self, op: kernel.IfOp) -> Generator[None]:
        """Build the second branch of a `kernel.if`."""
        op.else_region.add_block(block := Block())
        with self._branch(block, kernel.EndIfOp):
            yield

    @contextmanager
    def loop(self, start: SSAValue, stop: SSAValue, step: SSAValue) -> Generator[SSAValue]:
        """Build the body of a `kernel.loop`, given its counter."""
        block = Block(arg_types=(INDEX_TYPE,))
        self.emit(kernel.LoopOp, (start, stop, step), regions=(Region(block),))
        with self._branch(block, kernel.EndLoopOp):
            yield block.args[0]

    @contextmanager
    def _branch(self, block: Block, end: type[Operation]) -> Generator[None]:
        with self.inside(block):
            yield
            if not isinstance(block.last_op, kernel.ExitOp):
                self.emit(end)


class SimdBuilder(Builder):
    """A builder whose constants and arithmetic are `simd` ops."""

    constant_op = simd.ConstantOp

    def elementwise_op(self, function: str, arity: int) -> type[Operation]:
        return simd.ComputeOp
