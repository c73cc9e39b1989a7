"""Asks early for what later rows will read, where the CPU would not do so by itself."""

from typing import NamedTuple

from cubelet.core import dims
from cubelet.core.abi import ALIGNMENT
from cubelet.core.dims import Dim
from cubelet.dialects import variable
from cubelet.lowering.expr_to_kernel.frame import Frame
from cubelet.lowering.expr_to_kernel.lanes import work_of
from cubelet.lowering.expr_to_kernel.stages import BATCH, ROW, Stage, Stages
from cubelet.passes.expr.positions import extents_of
from cubelet.passes.expr.terms import Term, stride_of, strides_of, walk

_GATHERS_AHEAD = 16
_LARGE_TABLE = 1 << 20
"""In bytes. It does not fit a core's own caches."""


class _Request(NamedTuple):
    """The element `distance` after that of a load, if it had the `later_index`."""

    load: Term
    distance: Dim
    later_index: Term | None = None


class Prefetcher:
    def __init__(self, frame: Frame, stage: Stage, plan: Stages) -> None:
        self.frame, self.stage, self.plan = frame, stage, plan
        has_product = any(each.kind == "matmul" for each in plan.stages)
        self.requests = [] if has_product else [*self.next_step(), *self.later_gathers()]

    def next_step(self) -> list[_Request]:
        """While the costliest of the later stages computes, memory would stand idle."""
        first, *later = self.plan.stages
        alike = [each for each in later if each.points == first.points]
        if self.stage is not max(alike, key=work_of, default=None) or self.stage.vector == ROW:
            return []
        loads = (term for term in first.terms if term.kind == "load" and not term.needs)
        strides = {x: strides_of(x, ROW)[0] for x in loads if self.frame.may_be_uncached(x)}
        return [_Request(x, stride * self.frame.step) for x, stride in strides.items() if stride]

    def later_gathers(self) -> list[_Request]:
        """The rows of a table that a later row's indices pick."""
        each = self.frame.estimate(dims.product(extents_of(self.stage.folded)))
        axis, extent = ROW, self.plan.height
        if self.stage.vector == ROW:
            axis, extent = BATCH, self.plan.batches or 0
        later = dims.symbol(axis) + dims.ceil_div(_GATHERS_AHEAD, max(each, 1))
        rewrite = self.plan.terms.rewriter({axis: dims.minimum(later, extent - 1)})
        # Under a choice, an index need not exist for every row.
        if any(term.kind == "choose" for term in self.stage.terms):
            return []
        return [
            _Request(load, 0, rewrite(load.needs[0].operands[0]))
            for load in self.stage.terms
            if load.kind == "load" and self.frame.bytes_of(load) >= _LARGE_TABLE
            if len(load.needs) == 1 and axis in load.needs[0].symbols
            if not any(term.needs for term in walk(load.needs))
        ]

    def emit(self, axis: str) -> None:
        emit = self.frame.emit
        for load, distance, index in self.requests:
            is_known = all(name[0] != "#" or name in emit.axes for name in load.symbols)
            if not is_known or strides_of(load, axis) != [1]:
                continue
            origin = emit.compute("sub", emit.offset(load), emit.lane())
            if index is not None:
                (checked,) = load.needs
                stride = emit.dim(stride_of(load.places[0], checked.data[0]) or 0)
                moved = emit.compute("sub", emit.term(index), emit.term(checked))
                origin = emit.compute("add", origin, emit.compute("mul", moved, stride))
            for line in range(0, emit.lanes, ALIGNMENT // load.dtype.size):
                ahead = emit.compute("add", origin, emit.dim(distance + line))
                emit.emit(variable.PrefetchOp, (emit.buffers[load.data].array, ahead))
