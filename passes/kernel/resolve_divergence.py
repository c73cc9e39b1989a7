"""Runs a kernel in rounds, if its units may reach barriers out of step or wait for each other.

Each unit becomes a coroutine. In one round it seeks the point where it stopped, and runs on to its
next barrier, the end of a spin loop's round, or its end. Then the cube votes on who goes on:

    while true:
        <the kernel, each stretch under `if seeking == RUNNING`>
        furthest = the greatest `stopped_at` in the cube
        if furthest == ENDED: break
        if furthest is a barrier: all must be there or have ended, and all go on
        else: only those in spin loops go on

A subcube op that spinning units may yet reach is a stop too, but only while some unit of that
subcube spins. The units that wait there go on together once none does.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import BOOL, I32
from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import keyword, string
from cubelet.dialects.builder import Builder
from cubelet.dialects.locations import source_of
from cubelet.dialects.storage_types import array_type
from cubelet.dialects.types import ir_type
from cubelet.passes.kernel.convergence import (
    barriers_in,
    has_divergent_barrier,
    is_spin_loop,
    meetings_after,
)
from cubelet.passes.kernel.simplify import simplify
from cubelet.passes.remarks import remark
from cubelet.passes.structure import (
    Loop,
    body_ops,
    erase,
    holders_of,
    is_pure,
    kernels,
    move_ops,
    nested_ops,
    terminator,
)
from cubelet.passes.variable.expand_positions import build_position
from cubelet.passes.variable.locals_to_ssa import promote_cells
from cubelet.passes.variable.uniformity import varying_in_cube

RUNNING, ENDED = 0, -1
"""Stopping points are numbered from 1: the barriers, the subcube ops, then the spin loops."""


class _Coroutine:
    def __init__(
        self, function: kernel.FuncOp, barriers: list[kernel.LocalBarrierOp], spins: list[Operation]
    ) -> None:
        self.copies: dict[object, list[Operation]] = {}
        for barrier in barriers:
            self.copies.setdefault(barrier.identity, []).append(barrier)
        self.barriers = [barrier for copies in self.copies.values() for barrier in copies]
        self.meetings = meetings_after(spins, nested_ops(function))
        stops = [*self.barriers, *self.meetings, *spins]
        self.numbers = {op: number for number, op in enumerate(stops, 1)}
        self.holders = holders_of(self.numbers) | set(spins)
        self.old = function.body.detach_block(0)
        function.body.add_block(block := Block(arg_types=self.old.arg_types))
        for old, new in zip(self.old.args, block.args, strict=True):
            old.replace_all_uses_with(new)
        self.builder = b = Builder(block, function.location)
        self.top = Builder.ahead_of(b.emit(kernel.LocalBarrierOp))
        """Where things go that last for all rounds."""
        self.seeking, self.stopped_at = (self.top.cell(ir_type(I32)) for _ in range(2))
        if spins:
            self.set_units_apart()
        self.cells: dict[SSAValue, SSAValue] = {}
        self.scattered: tuple[SSAValue, SSAValue] | None = None
        """Where the unit's subcube notes that some of its units have stopped in a spin loop."""
        if self.meetings:
            top, width = self.top, function.subcube_dim
            spec = ArraySpec(BOOL, (function.subcube_count,), "shared")
            unit = build_position(top, function.cube_dim, "unit_pos", None)
            subcube = top.compute("floor_div", unit, top.constant(width))
            self.scattered = top.value(variable.SharedMemoryOp, (), array_type(spec)), subcube
            top.write(top.constant(False, BOOL), *self.scattered, flat=True)

    def set_units_apart(self) -> None:
        """Start from a private value: units that poll one place need not see the same there."""
        top, zero = self.top, self.top.constant(0)
        own = top.value(variable.LocalArrayOp, (), array_type(ArraySpec(I32, (1,), "local")))
        top.write(top.constant(RUNNING, I32), own, zero, flat=True)
        top.set(self.seeking, top.read(own, zero, flat=True))

    def run(self) -> None:
        b, test = self.builder, Block()
        vote_type = array_type(ArraySpec(I32, (1,), "shared"))
        vote = self.top.value(variable.SharedMemoryOp, (), vote_type)
        zero, ended = self.top.constant(0), self.top.constant(ENDED, I32)
        self.top.write(ended, vote, zero, flat=True)
        self.top.set(self.stopped_at, ended)
        with b.inside(test):
            self.block(self.old, lambda _: None)
            b.atomic("max", vote, (zero,), own := b.get(self.stopped_at), flat=True)
            b.emit(kernel.LocalBarrierOp)
            furthest = b.read(vote, zero, flat=True)
            b.emit(kernel.LocalBarrierOp)
            b.write(ended, vote, zero, flat=True)
            last_barrier = b.constant(len(self.barriers), I32)
            none_spins = b.compute("le", furthest, last_barrier)
            if len(self.copies) > 1:
                with b.when(b.compute("and", none_spins, b.compute("ne", own, furthest))):
                    self.report_mismatch(own, furthest)
            goes_on = b.compute("or", none_spins, self.resumes(own))
            b.set(self.seeking, b.compute("where", goes_on, own, ended))
            b.set(self.stopped_at, b.compute("where", goes_on, ended, own))
            b.emit(kernel.LocalBarrierOp)
            b.emit(kernel.ConditionOp, (b.compute("ne", furthest, ended),))
        with b.inside(Block()) as body:
            b.emit(kernel.EndLoopOp)
        b.emit(kernel.WhileOp, regions=(Region(test), Region(body)))
        b.emit(kernel.ReturnOp)

    def resumes(self, own: SSAValue) -> SSAValue:
        """Whether a unit goes on from a spin loop or a subcube op."""
        b = self.builder
        is_past_barriers = b.compute("gt", own, b.constant(len(self.barriers), I32))
        if self.scattered is None:
            return is_past_barriers
        spins = b.compute("gt", own, b.constant(self.numbers[self.meetings[-1]], I32))
        any_spins = b.value(
            variable.SubcubeReduceOp, (spins,), spins.type, {"function": keyword("or")}
        )
        b.write(any_spins, *self.scattered, flat=True)
        return b.compute("where", any_spins, spins, is_past_barriers)

    def report_mismatch(self, own: SSAValue, furthest: SSAValue) -> None:
        b = self.builder
        places = [source_of(barrier) for barrier in self.barriers]
        lines = ["", *(f"line {place.line}" if place else "another place" for place in places)]
        for copies in list(self.copies.values())[:-1]:
            b.location = copies[0].location
            first, last = (b.constant(self.numbers[copies[end]], I32) for end in (0, -1))
            is_fine = b.compute("or", b.compute("lt", own, first), b.compute("le", furthest, last))
            is_fine = b.compute("or", is_fine, b.compute("gt", own, last))
            template = "divergent barriers: this unit waits here, and others at {:label}"
            check = b.require(is_fine, "error", template, furthest)
            check.labels = ArrayAttr(map(string, lines))

    def seeks(self, number: int) -> SSAValue:
        b = self.builder
        return b.compute("eq", b.get(self.seeking), b.constant(number, I32))

    def cell(self, value: SSAValue) -> SSAValue:
        if value not in self.cells:
            self.cells[value] = self.top.cell(value.type)
        return self.cells[value]

    def fetch(self, value: SSAValue) -> SSAValue:
        return self.builder.get(self.cells[value]) if value in self.cells else value

    def assign(self, targets: Sequence[SSAValue], values: Sequence[SSAValue]) -> None:
        """In the running units, give all `targets` their `values` at once."""
        if targets:
            with self.builder.when(self.seeks(RUNNING)):
                for target, value in zip(targets, [*map(self.fetch, values)], strict=True):
                    self.builder.set(self.cell(target), value)

    def block(self, block: Block, finish: Callable[[Sequence[SSAValue]], None]) -> None:
        stretch: list[Operation] = []
        lasting = self.top.block
        for op in body_ops(block):
            if (is_pure(op) or isinstance(op, variable.AllocationOp)) and all(
                value.owner is lasting or value.owner.parent is lasting for value in op.operands
            ):
                move_ops([op], self.top)
            elif op in self.numbers or op in self.holders:
                self.stretch(stretch)
                stretch = []
                self.builder.location = op.location
                if isinstance(op, kernel.LocalBarrierOp):
                    self.stop(self.numbers[op])
                elif isinstance(op, variable.SubcubeOp):
                    self.meet(self.numbers[op])
                    stretch.append(op)
                else:
                    (self.branch if isinstance(op, scf.IfOp) else self.loop)(op)
            else:
                stretch.append(op)
        self.stretch(stretch)
        finish(tuple(terminator(block).operands))

    def stretch(self, ops: list[Operation]) -> None:
        """Ops with no stop among them. Values enter and leave through cells."""
        if not ops:
            return
        b, fetched = self.builder, dict[SSAValue, SSAValue]()
        with b.when(self.seeks(RUNNING)):
            for op in ops:
                for user in (op, *nested_ops(op)):
                    for value in user.operands:
                        if value in self.cells and value not in fetched:
                            fetched[value] = self.fetch(value)
                    user.operands = [fetched.get(value, value) for value in user.operands]
                move_ops([op], b)
            for op in ops:
                for result in op.results:
                    b.set(self.cell(result), result)

    def stop(self, number: int) -> None:
        b = self.builder
        with b.when(self.seeks(RUNNING)) as arrives:
            b.set(self.stopped_at, b.constant(number, I32))
            b.set(self.seeking, b.constant(ENDED, I32))
        with b.otherwise(arrives), b.when(self.seeks(number)):
            b.set(self.seeking, b.constant(RUNNING, I32))

    def meet(self, number: int) -> None:
        b = self.builder
        assert self.scattered is not None
        with b.when(b.compute("or", b.read(*self.scattered, flat=True), self.seeks(number))):
            self.stop(number)

    def enters(self, condition: SSAValue, stops: Sequence[int]) -> SSAValue:
        """Whether a unit goes into a region: by its condition, or to find one of its stops."""
        b = self.builder
        runs = b.compute("and", self.seeks(RUNNING), self.fetch(condition))
        return reduce(lambda a, c: b.compute("or", a, c), map(self.seeks, stops), runs)

    def stops_in(self, block: Block) -> list[int]:
        return [self.numbers[op] for op in nested_ops(block) if op in self.numbers]

    def branch(self, op: Operation) -> None:
        b, first, second = self.builder, op.regions[0].block, op.regions[1].first_block
        with b.when(self.enters(op.operands[0], self.stops_in(first))) as new:
            self.block(first, lambda values: self.assign(op.results, values))
        if second is not None:
            with b.otherwise(new):
                self.block(second, lambda values: self.assign(op.results, values))

    def loop(self, op: Operation) -> None:
        b, loop = self.builder, Loop(op)
        stops = self.stops_in(loop.after) + ([self.numbers[op]] if op in self.numbers else [])

        def finish_test(values: Sequence[SSAValue]) -> None:
            self.assign([*loop.after.args, *op.results], [*values[1:], *values[1:]])
            b.emit(kernel.ConditionOp, (self.enters(values[0], stops),))

        self.assign(loop.before.args, loop.initial)
        with b.inside(Block()) as test:
            self.block(loop.before, finish_test)
        with b.inside(Block()) as body:
            self.block(loop.after, lambda values: self.assign(loop.before.args, values))
            if op in self.numbers:
                if self.scattered is not None:
                    with b.when(self.seeks(RUNNING)):
                        b.write(b.constant(True, BOOL), *self.scattered, flat=True)
                self.stop(self.numbers[op])
            b.emit(kernel.EndLoopOp)
        b.emit(kernel.WhileOp, regions=(Region(test), Region(body)))


class ResolveDivergencePass(ModulePass):
    """Makes all barriers uniform, and lets a unit that spins give way to the others.

    Most kernels need nothing. The others run in rounds, and raise if units wait at different
    barriers.

    Needs: SSA form, simplified. Ensures: only uniform conditions enclose a barrier, but for an `if`
    whose other units go straight to their end.
    """

    name = "kernel-resolve-divergence"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in kernels(op):
            ops = nested_ops(function)
            if function.cube_size == 1 or any(isinstance(inner, kernel.UnitsOp) for inner in ops):
                continue
            barriers = barriers_in(ops)
            holders = holders_of(barriers)
            spins: list[Operation] = [
                inner
                for inner in ops
                if isinstance(inner, scf.WhileOp) and inner not in holders and is_spin_loop(inner)
            ]
            if spins or (
                barriers and has_divergent_barrier(barriers, varying_in_cube(function, ops))
            ):
                reason = "a loop may wait for another unit" if spins else "a barrier may diverge"
                remark((spins or barriers)[0], f"the cube runs in rounds, since {reason}")
                coroutine = _Coroutine(function, barriers, spins)
                coroutine.run()
                for left in list(coroutine.old.ops):
                    erase(left)
                promote_cells(function)
                simplify(function)
