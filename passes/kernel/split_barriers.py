"""Cuts a kernel at its barriers into loops over units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import BOOL
from cubelet.core.errors import CompileError
from cubelet.dialects import kernel, variable
from cubelet.dialects.builder import Builder
from cubelet.dialects.elementwise import ElementwiseOp
from cubelet.dialects.locations import source_of
from cubelet.dialects.storage_types import array_type
from cubelet.dialects.types import item_of
from cubelet.passes.kernel.convergence import barriers_in, is_final_guard
from cubelet.passes.kernel.local_arrays import place_local_arrays
from cubelet.passes.structure import (
    Loop,
    at_start,
    blocks_of,
    body_ops,
    build_if,
    erase,
    finish_if,
    holders_of,
    is_pure,
    kernels,
    move_ops,
    nested_ops,
    terminator,
)
from cubelet.passes.variable.expand_positions import build_position
from cubelet.passes.variable.uniformity import condition_of, varying_in_cube

RECOMPUTE_BUDGET = 40
"""The cost up to which a value is computed again after a barrier, rather than kept."""

Guards = tuple[tuple[SSAValue, bool], ...]
"""The conditions, and their outcomes, under which a unit has not yet ended."""


@dataclass(eq=False)
class _Piece:
    op: kernel.UnitsOp
    builder: Builder
    number: int
    imported: dict[SSAValue, SSAValue] = field(default_factory=dict)
    unit: SSAValue | None = None


@dataclass(eq=False)
class _Slot:
    """Scratch memory for one value: an element for each unit, or one for the whole cube."""

    array: SSAValue
    width: int | None
    per_unit: bool
    last_reader: int = -1


class _Splitter:
    def __init__(self, function: kernel.FuncOp, ops: Sequence[Operation]) -> None:
        self.function = function
        self.varying = varying_in_cube(function, ops)
        self.holders = holders_of(barriers_in(ops))
        self.homes: dict[SSAValue, _Piece] = {}
        self.slots: dict[SSAValue, _Slot] = {}
        self.recipes: dict[SSAValue, tuple[int, tuple[SSAValue, ...]]] = {}
        """For a value that can be recomputed: its cost, and its operands as they first were."""
        self.piece_count = 0
        self.open: _Piece | None = None

    def split(self, block: Block, guards: Guards) -> None:
        self.open = None
        for op in body_ops(block):
            if isinstance(op, kernel.LocalBarrierOp):
                self.open = None
                erase(op)
            elif op in self.holders:
                self.split_control(op, guards)
                self.open = None
            elif self.suits_cube(op):
                if self.open is not None:
                    move_ops([op], Builder.ahead_of(self.open.op))
                op.operands = [self.for_cube(value, op) for value in op.operands]
            else:
                self.add_to_piece(op, guards)

    def suits_cube(self, op: Operation) -> bool:
        return isinstance(op, variable.AllocationOp) or (
            is_pure(op)
            and op.results[0] not in self.varying
            and not (self.open and any(self.homes.get(x) is self.open for x in op.operands))
        )

    def piece_at(self, op: Operation, guards: Guards) -> _Piece:
        """The open piece, or a new one just ahead of `op`."""
        if self.open is None:
            box = kernel.UnitsOp.box_properties(tuple(map(range, self.function.cube_dim)))
            units = Builder.ahead_of(op).emit(
                kernel.UnitsOp, (), (), box, [Region(block := Block())]
            )
            self.piece_count += 1
            self.open = piece = _Piece(units, b := Builder(block, op.location), self.piece_count)
            if guards:
                terms = [self.outcome(piece, *guard) for guard in guards]
                build_if(b, reduce(lambda x, y: b.compute("and", x, y), terms), lambda: ())
                piece.builder = Builder.ahead_of(terminator(terminator(block).regions[0].block))
        return self.open

    def outcome(self, piece: _Piece, condition: SSAValue, truth: bool) -> SSAValue:
        value = self.for_piece(condition, piece)
        return value if truth else piece.builder.compute("not", value)

    def add_to_piece(self, op: Operation, guards: Guards) -> None:
        piece, operands = self.piece_at(op, guards), tuple(op.operands)
        piece.builder.location = op.location
        for user in (op, *nested_ops(op)):
            if any(value in self.homes or value in self.slots for value in user.operands):
                user.operands = [self.for_piece(value, piece) for value in user.operands]
        move_ops([op], piece.builder)
        self.homes.update(dict.fromkeys(op.results, piece))
        if is_pure(op) and (result := op.results[0]) in self.varying:
            parts = [value for value in operands if value in self.varying]
            if all(value in self.recipes for value in parts):
                # Integers keep their form for the lane analysis, which is worth more work.
                cost = op.function.cost if isinstance(op, ElementwiseOp) else 0
                cost *= 10 if item_of(result).dtype.is_float else 1
                cost += sum(self.recipes[value][0] for value in parts)
                if cost <= RECOMPUTE_BUDGET:
                    self.recipes[result] = (cost, operands)

    def new_slot(self, value: SSAValue) -> _Slot:
        (dtype, width), per_unit = item_of(value), value in self.varying
        size = (self.function.cube_size if per_unit else 1) * (width or 1)
        builder = at_start(self.function.body.block, self.function)
        array = builder.value(
            variable.SharedMemoryOp, (), array_type(ArraySpec(dtype, (size,), "shared"))
        )
        array.name_hint = value.name_hint
        return _Slot(array, width, per_unit)

    def slot_of(self, value: SSAValue) -> _Slot:
        if value not in self.slots:
            self.slots[value] = slot = self.new_slot(value)
            self.write(slot, value, self.homes[value])
        return self.slots[value]

    def offset(self, slot: _Slot, piece: _Piece) -> SSAValue:
        b = piece.builder
        if not slot.per_unit:
            return b.constant(0)
        if piece.unit is None:
            piece.unit = build_position(b, self.function.cube_dim, "unit_pos", None)
        return b.compute("mul", piece.unit, b.constant(slot.width)) if slot.width else piece.unit

    def write(self, slot: _Slot, value: SSAValue, piece: _Piece) -> None:
        piece.builder.write(value, slot.array, self.offset(slot, piece), flat=True)

    def for_piece(self, value: SSAValue, piece: _Piece) -> SSAValue:
        """`value` as a unit of `piece` sees it."""
        if self.homes.get(value) is piece or not (value in self.homes or value in self.slots):
            return value
        if value not in piece.imported:
            if value in self.recipes and isinstance(op := value.owner, Operation):
                operands = [self.for_piece(operand, piece) for operand in self.recipes[value][1]]
                new = piece.builder.value(type(op), operands, value.type, op.properties)
            else:
                slot = self.slot_of(value)
                slot.last_reader = piece.number
                new = piece.builder.read(
                    slot.array, self.offset(slot, piece), width=slot.width, flat=True
                )
            new.name_hint = value.name_hint
            piece.imported[value] = new
        return piece.imported[value]

    def for_cube(self, value: SSAValue, user: Operation) -> SSAValue:
        """A uniform `value`, as the code outside the pieces sees it."""
        builder = Builder.ahead_of(user)
        if value not in self.homes:
            return value
        slot = self.slot_of(value)
        return builder.read(slot.array, builder.constant(0), width=slot.width, flat=True)

    def pass_on(
        self, op: Operation, targets: Sequence[SSAValue], guards: Guards, skip: int = 0
    ) -> None:
        """Let `op` pass its uniform operands to `targets`, and put the others in their slots."""
        pairs = list(zip(op.operands[skip:], targets, strict=True))
        moves = [
            (value, self.slots[target])
            for value, target in pairs
            if target in self.varying and self.slots.get(value) is not self.slots[target]
        ]
        still_needed = {self.slots.get(value) for value, _ in moves}
        late: list[tuple[SSAValue, _Slot]] = []
        for value, slot in moves:
            home = self.homes.get(value)
            if (
                home
                and home.op.parent is op.parent
                and slot.last_reader <= home.number
                and slot not in still_needed
            ):
                self.write(slot, value, home)
            else:
                late.append((value, slot))
        if late:
            piece = self.piece_at(op, guards)
            for value, slot in [(self.for_piece(value, piece), slot) for value, slot in late]:
                self.write(slot, value, piece)
        for index, (value, target) in enumerate(pairs, skip):
            if target in self.varying:
                op.operands[index] = Builder.ahead_of(op).constant(0, *item_of(value))
            else:
                op.operands[index] = self.for_cube(value, op)

    def give_slots(self, values: Sequence[SSAValue]) -> None:
        self.slots.update(
            {value: self.new_slot(value) for value in values if value in self.varying}
        )

    def split_control(self, op: Operation, guards: Guards) -> None:
        if not isinstance(op, scf.IfOp | scf.WhileOp):
            raise CompileError(f"{op.name} cannot hold a barrier", source_of(op))
        if condition_of(op) in self.varying:
            if not is_final_guard(op, self.holders):
                raise CompileError(
                    "this barrier may diverge",
                    source_of(op),
                    "Run kernel-resolve-divergence first.",
                )
            self.split_final_guard(op, guards)
        elif isinstance(op, scf.IfOp):
            op.operands[0] = self.for_cube(op.operands[0], op)
            self.give_slots(op.results)
            for block in blocks_of(op):
                self.split(block, guards)
                self.pass_on(terminator(block), op.results, guards)
        else:
            loop = Loop(op)
            self.give_slots(loop.before.args)
            self.pass_on(op, loop.before.args, guards)
            self.split(loop.before, guards)
            for value, *copies in zip(loop.forwarded, loop.after.args, op.results, strict=True):
                if value in self.varying:
                    self.slots.update(dict.fromkeys(copies, self.slot_of(value)))
            self.pass_on(test := terminator(loop.before), op.results, guards, skip=1)
            test.operands[0] = self.for_cube(test.operands[0], test)
            self.split(loop.after, guards)
            self.pass_on(terminator(loop.after), loop.before.args, guards)

    def split_final_guard(self, op: Operation, guards: Guards) -> None:
        """The units that take the branch with the barriers go on alone, if there are any."""
        condition, piece = op.operands[0], self.piece_at(op, guards)
        truth = bool(barriers_in(nested_ops(op.regions[0].block)))
        blocks = [region.detach_block(0) if region.blocks else None for region in op.regions]
        waiting, ending = blocks if truth else blocks[::-1]
        assert waiting is not None
        before, builder = Builder.ahead_of(piece.op), Builder.ahead_of(op)
        anyone = self.new_slot(no := before.constant(False, BOOL))
        before.write(no, anyone.array, zero := before.constant(0), flat=True)
        b = piece.builder
        build_if(
            b,
            self.outcome(piece, condition, truth),
            lambda: b.write(b.constant(True, BOOL), anyone.array, zero, flat=True),
        )
        if ending is not None:
            leaves = self.outcome(piece, condition, not truth)
            self.add_to_piece(finish_if(builder, leaves, [ending]), guards)
        finish_if(builder, builder.read(anyone.array, zero, flat=True), [waiting])
        erase(op)
        self.split(waiting, (*guards, (condition, truth)))


class SplitBarriersPass(ModulePass):
    """Cuts each kernel at its barriers into `kernel.units` pieces.

    Control flow around barriers, and uniform arithmetic, move out to the cube. A value that crosses
    a cut is recomputed from the unit's position if that is cheap, and else kept in shared memory.

    Needs: SSA form, flat accesses and uniform barriers. Ensures: no barrier; whatever depends on
    the unit is inside a piece. Leaves: dead code.
    """

    name = "kernel-split-barriers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in kernels(op):
            ops = nested_ops(function)
            if any(isinstance(inner, kernel.UnitsOp) for inner in ops):
                continue
            if function.cube_size == 1:
                for barrier in barriers_in(ops):
                    erase(barrier)
                ops = nested_ops(function)
            _Splitter(function, ops).split(function.body.block, ())
            place_local_arrays(function)
