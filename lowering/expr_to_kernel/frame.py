"""What the code of each stage knows of the kernel around it."""

from collections.abc import Callable, Sequence

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.abi import ALIGNMENT
from cubelet.core.arrays import ArraySpec
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, DType
from cubelet.core.target import Target
from cubelet.dialects import variable
from cubelet.dialects.ssa import spec_of
from cubelet.dialects.storage_types import array_type
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Emitter, Span
from cubelet.lowering.expr_to_kernel.stages import ROW, Stage, Store
from cubelet.passes.expr.estimate import Estimator
from cubelet.passes.expr.positions import Axis
from cubelet.passes.expr.terms import Term

FIRST, END = dims.symbol("#first"), dims.symbol("#end")
"""The rows that the cube is taking through its stages."""
SLOT = dims.symbol("#slot")
UNCACHED_BYTES = 1 << 24
"""A tensor of this size has left the last cache before anything can read it again."""


class Frame:
    def __init__(self, emit: Emitter, target: Target, estimate: Estimator) -> None:
        self.emit, self.target, self.estimate = emit, target, estimate
        self.computed: dict[str, Dim] = {}
        """Parameters of the kernel that the host works out."""
        self.scratch_bytes: Dim = 0
        self.height: Dim = 1
        self.step: Dim = 1
        """The most rows that go through the stages together."""
        self.repeats_rows = False
        """Whether each step has a row for every lane, if the whole height has."""
        self.overwrites = False
        """Whether a result takes the memory of an operand, so that no point may be repeated."""
        self.prefetch: Callable[[str], None] = lambda axis: None
        """Called in the stage's loop along its vector axis, asks for what later rows will read."""
        self.rows = Span(ROW, FIRST, END)
        self.panels: tuple[Dim, Dim, Dim] | None = None
        """If cubes share a product's columns: this one's first and end panel, and the most."""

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

    def sweep(self, span: Span, body: Callable[[SSAValue], object], shift: Dim = 0) -> None:
        """Share out a span among the lanes, in whole vectors if it has one and points may repeat.

        The vectors at its ends then overlap their neighbours. The others begin `shift` short of a
        multiple of the lanes, which the argument of `body` tells. `SLOT` counts the lanes' turns.
        """
        emit, (name, start, stop), lanes = self.emit, span, self.emit.lanes
        here = dims.symbol(f"{name}.")

        def whole() -> None:
            with emit.count(Span(here.text, start - shift, stop), lanes):
                origin = emit.dim(here)
                if shift != 0:
                    origin = emit.compute("max", origin, emit.dim(start))
                if shift != 0 or (stop - start) % lanes != 0:
                    origin = emit.compute("min", origin, emit.dim(stop - lanes))
                slot = emit.compute("add", emit.dim(here - start), emit.lane())
                with (
                    emit.define(name, emit.compute("add", origin, emit.lane())),
                    emit.define(SLOT.text, slot),
                ):
                    body(emit.compute("eq", origin, emit.dim(here)))

        def in_turn() -> None:
            with emit.define(SLOT.text, emit.dim(dims.symbol(name) - start)):
                body(emit.constant(False, BOOL))

        if self.overwrites:
            return emit.share_out(span, in_turn)
        length = self.height if span is self.rows and self.repeats_rows else stop - start
        emit.either(
            emit.compute("ge", emit.dim(length), emit.constant(lanes)),
            whole,
            lambda: emit.first_lanes(span, in_turn),
        )

    def may_be_uncached(self, access: Term) -> bool:
        size = spec_of(access.data).size * access.dtype.size
        return self.estimate(size) * (1 if isinstance(size, int) else 64) >= UNCACHED_BYTES

    def bytes_of(self, access: Term) -> int:
        return self.estimate(spec_of(access.data).size) * access.dtype.size

    def is_uncached(self, access: Term) -> bool:
        return self.bytes_of(access) >= UNCACHED_BYTES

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
