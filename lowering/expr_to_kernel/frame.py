"""What the code of each stage knows of the kernel around it."""

from collections.abc import Sequence

from cubelet.core import dims
from cubelet.core.abi import ALIGNMENT
from cubelet.core.arrays import ArraySpec
from cubelet.core.dims import Dim
from cubelet.core.dtypes import DType
from cubelet.core.target import Target
from cubelet.dialects import variable
from cubelet.dialects.storage_types import array_type
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Emitter, Span
from cubelet.lowering.expr_to_kernel.stages import ROW, Stage, Store
from cubelet.passes.expr.estimate import Estimator
from cubelet.passes.expr.positions import Axis

FIRST, END = dims.symbol("#first"), dims.symbol("#end")
"""The rows that the cube is taking through its stages."""


class Frame:
    def __init__(self, emit: Emitter, target: Target, estimate: Estimator) -> None:
        self.emit, self.target, self.estimate = emit, target, estimate
        self.computed: dict[str, Dim] = {}
        """Parameters of the kernel that the host works out."""
        self.scratch_bytes: Dim = 0
        self.height: Dim = 1
        self.step: Dim = 1
        """The most rows that go through the stages together."""
        self.overwrites = False
        """Whether a result takes the memory of an operand, so that no point may be repeated."""
        self.rows = Span(ROW, FIRST, END)
        self.panels: tuple[Dim, Dim] | None = None
        """The panels of a product's columns that this cube takes, if not all."""

    def on_host(self, name: str, value: Dim) -> Dim:
        """A parameter for `value`, so that cubes need not divide for themselves."""
        if isinstance(value, int) or dims.name_of(value):
            return value
        self.computed[name := f"{name}:{len(self.computed)}"] = value
        return dims.symbol(name)

    def reserve(self, dtype: DType, count: Dim) -> Buffer:
        """Scratch for `count` elements, in the cube's shared memory."""
        start = self.on_host("scratch", dims.floor_div(self.scratch_bytes, dtype.size))
        lines = dims.ceil_div(dims.substitute(count, self.computed) * dtype.size, ALIGNMENT)
        self.scratch_bytes += lines * ALIGNMENT
        type = array_type(ArraySpec(dtype, (None,), "shared"))
        return Buffer(self.emit.pure(variable.SharedMemoryOp, (), type), start)

    def kept_spans(self, stage: Stage) -> list[Span]:
        """The loops over the stage's points in these rows, with the vector axis innermost."""
        return vector_last([self.rows, *spans_of(stage.inner)], stage)

    def store_all(self, stores: Sequence[Store]) -> None:
        """All values come first, since a target may lie where they read."""
        values = [self.emit.term(store.value) for store in stores]
        for store, value in zip(stores, values, strict=True):
            self.emit.store(store.target, value)


def spans_of(axes: Sequence[Axis]) -> list[Span]:
    return [Span(name, 0, extent) for name, extent in axes]


def vector_last(spans: Sequence[Span], stage: Stage) -> list[Span]:
    return sorted(spans, key=lambda span: span.name == stage.vector)
