"""Control flow: which lanes run which op next.

Lanes that are at the same op, in the same round of each loop around it, form a *strand*. The
earliest strand in program order always runs first. So strands that parted at a condition meet
again where their paths join, and a strand is just the active set that subcube ops are defined on.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from xdsl.dialects import scf
from xdsl.interpreter import PythonValues, ReturnedValues
from xdsl.ir import Block, Operation, Region, SSAValue

from cubelet.core.errors import KernelError
from cubelet.dialects import kernel, simd, variable
from cubelet.dialects.locations import source_of
from cubelet.interpreter.lanes import Array, blend

if TYPE_CHECKING:
    from cubelet.interpreter.machine import Machine

PATIENCE = 256
"""Turns without a change to memory, after which a subcube op stops waiting for spinning units."""

_LOOPS = (kernel.LoopOp, kernel.WhileOp, scf.WhileOp)
_COLLECTIVES = (
    variable.SubcubeOp,
    variable.MatrixFillOp,
    variable.MatrixLoadOp,
    variable.MatrixStoreOp,
    variable.MatrixExecuteOp,
)

Rounds = tuple[int, ...]
"""For each loop around an op, from the outermost: its place in the program, and its round."""


class Strand(NamedTuple):
    op: Operation
    rounds: Rounds
    mask: Array


Strands = dict[tuple[int, ...], Strand]
"""By rounds and then place, which orders them in time."""


class Outline:
    """What the scheduler needs to know of a function, whatever its arguments."""

    def __init__(self, body: Region) -> None:
        self.place: dict[Operation, int] = {}
        self.depth: dict[Operation, int] = {}
        """The length of the op's `Rounds`."""
        self.polling: set[Operation] = set()
        """The loops that may wait for another unit, since they hold an atomic."""
        self.has_units = False
        self._visit(body, ())

    def _visit(self, region: Region, loops: tuple[Operation, ...]) -> None:
        for block in region.blocks:
            for op in block.ops:
                self.place[op], self.depth[op] = len(self.place), 2 * len(loops)
                self.has_units |= isinstance(op, kernel.UnitsOp)
                if isinstance(op, variable.AtomicOp | simd.AtomicOp):
                    self.polling.update(op for op in loops if not isinstance(op, kernel.LoopOp))
                for inner in op.regions:
                    self._visit(inner, (*loops, op) if isinstance(op, _LOOPS) else loops)


class Scheduler:
    """One run of a kernel or a function, by the lanes that are active when it starts."""

    def __init__(self, machine: "Machine", outline: Outline) -> None:
        self.machine = machine
        self.lanes = machine.lanes
        self.outline = outline
        self.ready: Strands = {}
        self.deferred: Strands = {}
        """Those that let all others have a turn first, so that a lock's holder can release it."""
        self.waiting: Strands = {}
        """Those at a barrier, or at the end of a `kernel.units`."""
        self.idle_turns = 0
        self.fault: KernelError | None = None
        self.results: PythonValues = ()

    def run(self, body: Block, arguments: PythonValues) -> PythonValues:
        callers = self.lanes.active
        self.enter(body, arguments, (), callers)
        while self.ready:
            changes = self.machine.atomic_changes
            while self.ready:
                self.advance(self.ready.pop(min(self.ready)))
            self.idle_turns = self.idle_turns + 1 if changes == self.machine.atomic_changes else 0
            self.open_barriers()
            for strand in self.deferred.values():
                self.go(*strand)
            self.deferred.clear()
        self.lanes.active = callers
        if self.fault is not None:
            raise self.fault
        return self.results

    def go(self, op: Operation, rounds: Rounds, mask: Array, among: Strands | None = None) -> None:
        """Move lanes to an op, where they join any that are already there."""
        if mask.any():
            among = self.ready if among is None else among
            rounds = rounds[: self.outline.depth[op]]
            key = (*rounds, self.outline.place[op])
            among[key] = Strand(op, rounds, mask | among[key].mask if key in among else mask)

    def go_past(self, op: Operation, rounds: Rounds, mask: Array) -> None:
        if op.next_op is not None:
            self.go(op.next_op, rounds, mask)
        else:  # Only the body of `kernel.units` has no terminator.
            self.go(_parent(op), rounds, mask, self.waiting)

    def enter(
        self,
        block: Block,
        arguments: Sequence[Any],
        rounds: Rounds,
        mask: Array,
        among: Strands | None = None,
    ) -> None:
        self.bind(block.args, arguments, mask)
        assert block.first_op is not None
        self.go(block.first_op, rounds, mask, among)

    def bind(self, names: Sequence[SSAValue], values: Sequence[Any], mask: Array | None) -> None:
        """Give values to SSA names, in the lanes of `mask` or in all."""
        known = self.machine.values
        for name, value in zip(names, values, strict=True):
            is_partial = mask is not None and isinstance(value, np.ndarray) and not mask.all()
            old = known.local_scope.get(name) if is_partial else None
            known[name] = value if mask is None or old is None else blend(mask, value, old)

    def advance(self, strand: Strand) -> None:
        """Run a strand up to its next branch."""
        op, rounds, mask = strand
        machine = self.machine
        if self.deferred and isinstance(op, _COLLECTIVES):
            mask = self.hold_back(strand)
            if not mask.any():
                return
        self.lanes.active = mask
        # Lanes that have fallen behind or run ahead keep the values of their own round.
        written = mask if self.ready or self.deferred or self.waiting else None
        try:
            while True:
                inputs = machine.get_values(op.operands)
                if (branch := _BRANCHES.get(type(op))) is not None:
                    return branch(self, op, inputs, rounds, mask)
                if isinstance(op, variable.SetOp | kernel.SetIndexOp):
                    self.bind(op.operands[:1], inputs[1:], written)
                else:
                    results, jump = machine.step(op, inputs)
                    self.bind(op.results, results, written)
                    if isinstance(jump, ReturnedValues):
                        self.results = jump.values
                        return
                    if jump is not None:
                        return self.enter(jump.block, jump.args, rounds, mask)
                if op.next_op is None or isinstance(op.next_op, _COLLECTIVES):
                    return self.go_past(op, rounds, mask)
                op = op.next_op
        except KernelError as fault:
            self.go(op, rounds, mask)  # An op checks before it acts, so it can be run again.
            self.stop_cubes(fault)

    def stop_cubes(self, fault: KernelError) -> None:
        """Let only the cubes below the failed one go on: a launch reports its lowest failure."""
        if self.lanes.failed_cube is None:
            raise fault
        self.fault, lower = fault, self.lanes.cube < self.lanes.failed_cube
        for strands in (self.ready, self.deferred, self.waiting):
            before = list(strands.values())
            strands.clear()
            for op, rounds, mask in before:
                self.go(op, rounds, mask & lower, strands)

    def hold_back(self, strand: Strand) -> Array:
        """Defer the subcubes that still expect a spinning unit, and return the other lanes."""
        op, rounds, mask = strand
        now, subcube = (*rounds, self.outline.place[op]), self.lanes.subcube
        expecting = np.zeros(self.lanes.subcube_count, bool)
        for key, other in self.deferred.items():
            if key < now and self.idle_turns < PATIENCE:
                expecting[subcube[other.mask]] = True
        self.go(op, rounds, mask & expecting[subcube], self.deferred)
        return mask & ~expecting[subcube]

    def open_barriers(self) -> None:
        """Release the cubes in which every unit either waits or has ended."""
        cube = self.lanes.cube
        busy = np.zeros(len(self.lanes.cubes), bool)
        for strand in self.deferred.values():
            busy[cube[strand.mask]] = True
        try:
            self.check_barriers(~busy[cube])
        except KernelError as fault:
            self.stop_cubes(fault)
        waiting, self.waiting = self.waiting, {}
        for op, rounds, mask in waiting.values():
            self.go(op, rounds, mask & busy[cube], self.waiting)
            self.go_past(op, rounds, mask & ~busy[cube])

    def check_barriers(self, settled: Array) -> None:
        if len(self.waiting) < 2:
            return
        lanes, places = self.lanes, np.full(self.lanes.count, -1)
        barriers, numbers = dict[int, Operation](), dict[object, int]()
        for op, _, mask in sorted(self.waiting.values(), key=lambda s: self.outline.place[s.op]):
            identity = op.identity if isinstance(op, kernel.LocalBarrierOp) else op
            places[mask & settled] = number = numbers.setdefault(identity, len(numbers))
            barriers[number] = op
        last = places.reshape(-1, lanes.per_cube).max(axis=1)
        if (odd := (places >= 0) & (places != last[lanes.cube])).any():
            lane = int(odd.argmax())
            other = source_of(barriers[last[lanes.cube[lane]]])
            place = f"line {other.line}" if other else "another place"
            message = f"divergent barriers: this unit waits here, and others at {place}"
            lanes.fail(lane, barriers[places[lane]], "error", message)

    def first_round(self, loop: Operation, rounds: Rounds) -> Rounds:
        return (*rounds, self.outline.place[loop], 0)

    def next_round(
        self, loop: Operation, carried: Sequence[Any], rounds: Rounds, mask: Array
    ) -> None:
        depth = self.outline.depth[loop]
        rounds = (*rounds[: depth + 1], rounds[depth + 1] + 1)
        if isinstance(loop, kernel.LoopOp):
            counter, step = self.machine.get_values((loop.body.block.args[0], loop.step))
            self.count_to(loop, counter + step, rounds, mask)
        else:
            among = self.deferred if loop in self.outline.polling else None
            self.enter(loop.regions[0].block, carried, rounds, mask, among)

    def count_to(self, loop: kernel.LoopOp, counter: Array, rounds: Rounds, mask: Array) -> None:
        stop, step = self.machine.get_values((loop.stop, loop.step))
        goes_on = (step > 0) & (counter < stop) | (step < 0) & (counter > stop)
        self.enter(loop.body.block, (counter,), rounds, mask & goes_on)
        self.go_past(loop, rounds, mask & ~goes_on)


def _parent(op: Operation) -> Operation:
    parent = op.parent_op()
    assert parent is not None
    return parent


Branch = Callable[[Scheduler, Any, PythonValues, Rounds, Array], None]
_BRANCHES: dict[type[Operation], Branch] = {}


def _branch(*op_types: type[Operation]) -> Callable[[Branch], Branch]:
    def register(rule: Branch) -> Branch:
        _BRANCHES.update(dict.fromkeys(op_types, rule))
        return rule

    return register


@_branch(kernel.IfOp, scf.IfOp)
def _if(run: Scheduler, op: Operation, inputs: PythonValues, rounds: Rounds, mask: Array) -> None:
    for region, taken in zip(op.regions, (mask & inputs[0], mask & ~inputs[0]), strict=True):
        if region.first_block is None:
            run.go_past(op, rounds, taken)
        else:
            run.enter(region.first_block, (), rounds, taken)


@_branch(kernel.ScopeOp)
def _scope(run: Scheduler, op: Operation, _: PythonValues, rounds: Rounds, mask: Array) -> None:
    run.enter(op.regions[0].block, (), rounds, mask)


@_branch(kernel.LoopOp)
def _loop(
    run: Scheduler, op: kernel.LoopOp, inputs: PythonValues, rounds: Rounds, mask: Array
) -> None:
    run.count_to(op, inputs[0], run.first_round(op, rounds), mask)


@_branch(kernel.WhileOp, scf.WhileOp)
def _while(
    run: Scheduler, op: Operation, inputs: PythonValues, rounds: Rounds, mask: Array
) -> None:
    run.enter(op.regions[0].block, inputs, run.first_round(op, rounds), mask)


@_branch(kernel.ConditionOp, scf.ConditionOp)
def _test(run: Scheduler, op: Operation, inputs: PythonValues, rounds: Rounds, mask: Array) -> None:
    loop, (condition, *passed) = _parent(op), inputs
    run.enter(loop.regions[1].block, passed, rounds, mask & condition)
    if (leaving := mask & ~condition).any():
        run.bind(loop.results, passed, leaving)
        run.go_past(loop, rounds, leaving)


@_branch(kernel.EndIfOp, kernel.EndLoopOp, scf.YieldOp)
def _end(run: Scheduler, op: Operation, inputs: PythonValues, rounds: Rounds, mask: Array) -> None:
    if isinstance(parent := _parent(op), _LOOPS):
        run.next_round(parent, inputs, rounds, mask)
    else:
        run.bind(parent.results, inputs, mask)
        run.go_past(parent, rounds, mask)


@_branch(kernel.BreakOp, kernel.LeaveOp)
def _leave(run: Scheduler, op: kernel.ExitOp, _: PythonValues, rounds: Rounds, mask: Array) -> None:
    run.go_past(op.target, rounds, mask)


@_branch(kernel.ContinueOp)
def _continue(
    run: Scheduler, op: kernel.ExitOp, _: PythonValues, rounds: Rounds, mask: Array
) -> None:
    run.next_round(op.target, (), rounds, mask)


@_branch(kernel.ReturnOp, simd.ReturnOp)
def _return(run: Scheduler, op: Operation, _: PythonValues, rounds: Rounds, mask: Array) -> None:
    """The lanes go nowhere, and so end."""


@_branch(kernel.LocalBarrierOp)
def _barrier(run: Scheduler, op: Operation, _: PythonValues, rounds: Rounds, mask: Array) -> None:
    run.go(op, rounds, mask, run.waiting)


@_branch(kernel.UnitsOp)
def _units(
    run: Scheduler, op: kernel.UnitsOp, _: PythonValues, rounds: Rounds, mask: Array
) -> None:
    inside = mask if op.body.block.first_op else np.zeros_like(mask)
    for axis, span in enumerate(op.box):
        position = run.machine.position("unit_pos", axis)
        inside = inside & (span.start <= position) & (position < span.stop)
    run.go(op, rounds, mask & ~inside, run.waiting)
    if inside.any():
        run.enter(op.body.block, (), rounds, inside)
