"""Builds the kernel of a group."""

import math
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute, SSAValue

from cubelet.core import dims
from cubelet.core.arrays import ArraySpec, Space
from cubelet.core.dims import Dim
from cubelet.core.target import Target
from cubelet.dialects import kernel
from cubelet.dialects.attributes import string
from cubelet.dialects.expr import GroupOp
from cubelet.dialects.ssa import TensorSpec, spec_of
from cubelet.dialects.storage_types import array_type
from cubelet.dialects.types import INDEX_TYPE, ir_type
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Emitter, Span
from cubelet.lowering.expr_to_kernel.frame import END, FIRST, Frame
from cubelet.lowering.expr_to_kernel.lanes import choose_lanes
from cubelet.lowering.expr_to_kernel.maps import emit_map
from cubelet.lowering.expr_to_kernel.matvec import find_matvec
from cubelet.lowering.expr_to_kernel.prefetches import Prefetcher
from cubelet.lowering.expr_to_kernel.products.driver import emit_product
from cubelet.lowering.expr_to_kernel.reductions import emit_reduction
from cubelet.lowering.expr_to_kernel.sequences import emit_scan, emit_scatter
from cubelet.lowering.expr_to_kernel.sorting import emit_sort
from cubelet.lowering.expr_to_kernel.sorting.radix import parts_of
from cubelet.lowering.expr_to_kernel.stages import BATCH, ROW, Stage, Stages
from cubelet.lowering.expr_to_kernel.tiling import choose_tiling, lanes_share_rows
from cubelet.lowering.expr_to_kernel.transposes import block_side, emit_transpose
from cubelet.passes.expr.estimate import Estimator
from cubelet.passes.expr.nests import layout_of

_EARLIER = dims.symbol("#earlier")
_EMITTERS = {
    "reduce": emit_reduction,
    "arg_reduce": emit_reduction,
    "matmul": emit_product,
    "scan": emit_scan,
    "scatter": emit_scatter,
    "sort": emit_sort,
}


class Kernel(NamedTuple):
    """Its parameters are the group's operands, the results that have memory of their own, and then
    the `integers`."""

    op: kernel.FuncOp
    integers: list[Dim]
    counts: tuple[Dim, Dim, Dim]
    shared_bytes: Dim


def flat_type(value: SSAValue, space: Space = "output") -> Attribute:
    return array_type(ArraySpec(spec_of(value).dtype, (None,), space))


def passed_type(value: SSAValue, space: Space) -> Attribute:
    """How a tensor comes to a kernel: by value, as one row, or with its caller's strides."""
    (dtype, shape), layout = spec_of(value), layout_of(value)
    if not shape:
        return ir_type(dtype)
    if layout in ("rows", "strided"):
        return array_type(ArraySpec(dtype, (None,) * len(shape), space, layout))
    return flat_type(value, space)


class _KernelBuilder:
    def __init__(self, name: str, group: GroupOp, target: Target, estimate: Estimator) -> None:
        self.group, self.plan = group, Stages(group)
        self.side = block_side(self.plan, target, estimate)
        self.matvec = find_matvec(self.plan, target, estimate)
        if self.matvec:
            lanes, self.tiling = self.matvec.lanes, self.matvec.tiling
        elif self.side:
            lanes = self.side
        else:
            lanes = choose_lanes(self.plan, target, estimate)
            self.tiling = choose_tiling(self.plan, lanes, target, estimate)
        cube_dim = (side, side, 1) if (side := self.side) else (lanes, 1, 1)
        size = math.prod(cube_dim)
        self.op = kernel.FuncOp.declare(name, (), cube_dim, size, checked=False, lockstep=True)
        self.op.location = group.location
        self.names: list[str] = []
        self.integers: list[Dim] = []
        self.emit = Emitter(self.op.body.block, group.location, self.fetch, lanes)
        self.frame = Frame(self.emit, target, estimate)
        self.declare_tensors()

    def parameter(self, name: str, type: Attribute) -> SSAValue:
        value = self.op.body.block.insert_arg(type, len(self.names))
        value.name_hint = name if value.is_valid_name(name) else None
        self.names.append(name)
        return value

    def fetch(self, symbol: str) -> SSAValue:
        self.integers.append(self.frame.computed.get(symbol, dims.symbol(symbol)))
        return self.parameter(symbol.partition(":")[0], INDEX_TYPE)

    def declare_tensors(self) -> None:
        group, emit = self.group, self.emit
        taken = {node.metadata.get("into"): node for node in group.yielded}
        for place, (given, own) in enumerate(zip(group.inputs, group.body.block.args, strict=True)):
            type = passed_type(given, "output" if place in taken else "input")
            emit.scalars[own] = value = self.parameter(f"x{place}", type)
            emit.buffers[own] = Buffer(value)
            for axis in range(spec_of(given).rank * (layout_of(given) != "dense")):
                emit.symbols[f"${place}.{axis}"] = emit.stride(value, axis)
            if place in taken:
                emit.buffers[taken[place].result] = Buffer(value)
                self.frame.overwrites = True
        for place, node in enumerate(group.yielded):
            if "into" not in node.metadata:
                emit.buffers[node.result] = Buffer(
                    self.parameter(f"y{place}", flat_type(node.result))
                )

    def share(self, axis: int, total: Dim, each: Dim) -> tuple[Dim, Dim, Dim]:
        """This cube's part of a range, along an axis of the grid, and the number of such parts."""
        if dims.at_most(total, each):
            return 0, total, 1
        count, each = dims.ceil_div(total, each), self.frame.on_host("share", each)
        name = f"cube.{'xyz'[axis]}:"
        self.emit.symbols[name] = self.emit.position("cube_pos", axis)
        start = dims.symbol(name) * each
        is_even = isinstance(each, int) and total % each == 0
        return start, start + each if is_even else dims.minimum(start + each, total), count

    @contextmanager
    def steps(self, start: Dim, stop: Dim) -> Generator[None]:
        """Go through the cube's rows, with `frame.rows` set to those of each step."""
        emit, frame = self.emit, self.frame
        length = stop - start
        if self.tiling.step == self.tiling.rows or dims.at_most(length, self.tiling.step):
            frame.rows = Span(ROW, start, stop)
            yield
            return
        is_even = isinstance(frame.step, int) and length % frame.step == 0
        frame.rows = Span(ROW, FIRST, FIRST + frame.step if is_even else END)
        with (
            emit.count(Span(FIRST.text, start, stop), frame.step),
            emit.define(END.text, emit.dim(dims.minimum(FIRST + frame.step, stop))),
        ):
            yield

    @contextmanager
    def whole_vectors(self) -> Generator[None]:
        """Let a step with fewer rows than lanes repeat some of the rows before it."""
        emit, frame, (_, first, end) = self.emit, self.frame, self.frame.rows
        if not frame.repeats_rows or dims.at_most(emit.lanes, end - first):
            yield
            return
        frame.rows = Span(ROW, _EARLIER, end)
        earlier = dims.maximum(dims.minimum(first, end - emit.lanes), 0)
        with emit.define(_EARLIER.text, emit.dim(earlier)):
            yield

    def build(self) -> Kernel:
        counts = emit_transpose(self.frame, self.plan, self.side) if self.side else self.emit_rows()
        self.emit.emit(kernel.ReturnOp)
        self.op.names = ArrayAttr(map(string, self.names))
        return Kernel(self.op, self.integers, counts, self.frame.scratch_bytes)

    def emit_rows(self) -> tuple[Dim, Dim, Dim]:
        """Gives the counts of cubes."""
        plan, tiling, frame, emit = self.plan, self.tiling, self.frame, self.emit
        frame.height, frame.step = plan.height, frame.on_host("step", tiling.step)
        is_sort = plan.stages[0].kind == "sort"
        frame.repeats_rows = not (frame.overwrites or is_sort) and lanes_share_rows(plan)
        *rows, count_y = self.share(1, plan.height, tiling.rows)
        *batches, count_z = self.share(2, plan.batches or 0, tiling.batches)
        count_x = parts_of(plan.stages[0]) if is_sort else 1
        if tiling.panels is not None:
            panels = dims.ceil_div(plan.stages[-1].inner[0].extent, emit.lanes)
            first, end, count_x = self.share(0, panels, tiling.panels)
            frame.panels = first, end, tiling.panels
        with emit.count(Span(BATCH, *batches)), self.steps(*rows), self.whole_vectors():
            self.place_scratch()
            for stage in plan.stages:
                emit.location = stage.node.location
                frame.prefetch = Prefetcher(frame, stage, self.plan).emit
                with emit.scope():
                    self.emit_stage(stage)
        return count_x, count_y, count_z

    def place_scratch(self) -> None:
        """Each kept node gets a window on its rows, which a node like it may have had before."""
        plan, frame = self.plan, self.frame
        first_row = dims.symbol(BATCH) * plan.height + frame.rows.start
        windows: list[tuple[TensorSpec, Buffer, int]] = []
        for node, (first, last) in plan.scratch.items():
            row = TensorSpec(node.spec.dtype, (dims.exact_div(node.spec.size, plan.rows) or 0,))
            free = next((each for each in windows if each[0] == row and each[2] < first), None)
            buffer = free[1] if free else frame.reserve(row.dtype, frame.step * row.size)
            windows = [*(each for each in windows if each is not free), (row, buffer, last)]
            self.emit.buffers[node.result] = buffer._replace(
                base=buffer.base - first_row * row.size
            )

    def emit_stage(self, stage: Stage) -> None:
        """Without a vector axis all lanes do the same, which is harmless unless they overwrite."""
        emit, frame = self.emit, self.frame
        is_needed = emit.lanes > 1 and stage.vector is None and frame.overwrites
        guard = emit.compute("eq", emit.lane(), emit.constant(0)) if is_needed else None
        with emit.when(guard) if guard else nullcontext():
            if self.matvec:
                self.matvec.emit(frame)
            elif stage.kind == "map":
                emit_map(frame, stage, self.plan.terms)
            else:
                _EMITTERS[stage.kind](frame, stage)


def build_kernel(name: str, group: GroupOp, target: Target, estimate: Estimator) -> Kernel:
    return _KernelBuilder(name, group, target, estimate).build()
