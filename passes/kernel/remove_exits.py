"""Turns jumps into flags, so that every region is left only at its end."""

from collections.abc import Sequence
from functools import reduce

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from cubelet.core.dtypes import BOOL
from cubelet.core.errors import CompileError
from cubelet.dialects import kernel
from cubelet.dialects.builder import Builder
from cubelet.dialects.locations import source_of
from cubelet.dialects.types import BOOL_TYPE, INDEX_TYPE
from cubelet.passes.structure import (
    at_start,
    blocks_of,
    body_ops,
    constant_integer,
    erase,
    functions,
    move_ops,
    nested_ops,
    terminator,
)

MAX_NESTING = 128

Flags = dict[SSAValue, None]
"""The cells, in a fixed order, that are true in a unit which is on its way out."""


class _ExitRemover:
    def __init__(self, function: Operation) -> None:
        # Targets are found first, as they are lost once ops move.
        self.targets = {
            op: op.target for op in nested_ops(function) if isinstance(op, kernel.ExitOp)
        }
        self.depth = 0
        self.flags: dict[tuple[Operation, type[Operation]], SSAValue] = {}

    def flag_for(self, jump: kernel.ExitOp) -> SSAValue:
        target = self.targets[jump]
        if (key := (target, type(jump))) not in self.flags:
            # A cell starts as false each time it is declared.
            *_, body = blocks_of(target)
            is_inside = isinstance(jump, kernel.ContinueOp | kernel.ReturnOp)
            builder = at_start(body, target) if is_inside else Builder.ahead_of(target)
            self.flags[key] = builder.cell(BOOL_TYPE)
        return self.flags[key]

    def visit_block(self, block: Block, end: type[Operation] | None) -> Flags:
        """Make `block` finish with `end`, and return the flags that it may set."""
        if (depth := self.depth + 1) > MAX_NESTING:
            raise CompileError(
                f"control flow is nested more than {MAX_NESTING} deep",
                source_of(block.first_op),
                "The code after an early exit counts as nested. Merge some of the conditions.",
            )
        flags: Flags = {}
        op, self.depth = block.first_op, depth
        while op is not None:
            following = op.next_op
            if isinstance(op, kernel.ExitOp) and end is not None and not isinstance(op, end):
                builder = Builder.ahead_of(op)
                builder.set(flag := self.flag_for(op), builder.constant(True, BOOL))
                builder.emit(end)
                erase(op)
                flags[flag] = None
            elif op.regions:
                self.sink_rest(op, end)
                following = op.next_op
                if raised := self.visit(op):
                    flags |= raised
                    following = self.guard_rest(following, raised, end)
            op = following
        self.depth -= 1
        return flags

    def take_rest(self, first: Operation | None, end: type[Operation] | None) -> list[Operation]:
        """The ops from `first` on that a unit skips on its way out. Their block keeps an end."""
        rest: list[Operation] = []
        while first is not None:
            rest.append(first)
            first = first.next_op
        if end is None or not rest:
            return []
        if isinstance(last := rest[-1], end):
            return rest[:-1]
        assert last.parent is not None
        Builder(last.parent, last.location).emit(end)
        return rest

    def sink_rest(self, op: Operation, end: type[Operation] | None) -> None:
        """`if c: jump` and what follows become `if c: jump` `else: what follows`, with no flag."""
        if not isinstance(op, kernel.IfOp):
            return
        stays = [
            region
            for region in op.regions
            if not (region.blocks and isinstance(region.block.last_op, kernel.ExitOp))
        ]
        if len(stays) == 1 and (rest := self.take_rest(op.next_op, end)):
            if stays[0].blocks:
                erase(terminator(stays[0].block))
            else:
                stays[0].add_block(Block())
            _fill_branch(stays[0].block, rest, op)

    def guard_rest(
        self, first: Operation | None, flags: Flags, end: type[Operation] | None
    ) -> Operation | None:
        """Let only the units without `flags` run the ops from `first` on. Returns the new `if`."""
        if not (rest := self.take_rest(first, end)):
            return None
        builder, block = Builder.ahead_of(rest[0]), Block()
        guard = builder.emit(
            kernel.IfOp, (_none_of(builder, flags),), regions=(Region(block), Region())
        )
        _fill_branch(block, rest, guard)
        return guard

    def visit(self, op: Operation) -> Flags:
        if isinstance(op, kernel.IfOp):
            return {
                flag: None
                for block in blocks_of(op)
                for flag in self.visit_block(block, kernel.EndIfOp)
            }
        if isinstance(op, kernel.ScopeOp):
            flags = self.visit_block(op.body.block, kernel.LeaveOp)
            move_ops(body_ops(op.body.block), Builder.ahead_of(op))
            erase(op)
            return self.without(flags, op, kernel.LeaveOp)
        if isinstance(op, kernel.LoopOp | kernel.WhileOp):
            return self.visit_loop(op)
        for block in blocks_of(op):
            self.visit_block(block, None)
        return {}

    def visit_loop(self, op: kernel.LoopOp | kernel.WhileOp) -> Flags:
        flags = self.visit_block(op.body.block, kernel.EndLoopOp)
        stops = self.without(flags, op, kernel.ContinueOp)
        if isinstance(op, kernel.WhileOp):
            self.visit_block(op.test.block, None)
        loop = _to_while(op) if isinstance(op, kernel.LoopOp) else op
        if stops:
            test = loop.test.block
            ops, last = body_ops(test), terminator(test)
            builder = Builder.ahead_of(last)
            goes_on = builder.cell(BOOL_TYPE)
            with builder.when(_none_of(builder, stops)):
                move_ops(ops, builder)
                builder.set(goes_on, last.operands[0])
            last.operands = [builder.get(goes_on)]
        return self.without(stops, op, kernel.BreakOp)

    def without(self, flags: Flags, target: Operation, jump: type[Operation]) -> Flags:
        own = self.flags.get((target, jump))
        return {flag: None for flag in flags if flag is not own}


def _fill_branch(block: Block, ops: Sequence[Operation], owner: Operation) -> None:
    move_ops(ops, builder := Builder(block, owner.location))
    if not isinstance(ops[-1], kernel.ExitOp):
        builder.emit(kernel.EndIfOp)


def _none_of(builder: Builder, flags: Flags) -> SSAValue:
    values = [builder.get(flag) for flag in flags]
    return builder.compute("not", reduce(lambda a, b: builder.compute("or", a, b), values))


def _to_while(op: kernel.LoopOp) -> kernel.WhileOp:
    builder, test = Builder.ahead_of(op), Block()
    builder.set(counter := builder.cell(INDEX_TYPE), op.start)
    body = op.body.detach_block(0)
    # The step comes first, so that it is the same for the units that skip the rest of a round.
    inner = at_start(body, op)
    body.args[0].replace_all_uses_with(current := inner.get(counter))
    body.erase_arg(body.args[0])
    inner.set(counter, inner.compute("add", current, op.step))
    with builder.inside(test):
        current = builder.get(counter)
        goes_on = builder.compute("lt", current, op.stop)
        if (constant_integer(op.step) or 0) <= 0:
            zero = builder.constant(0)
            falls = builder.compute("lt", op.step, zero)
            down = builder.compute("and", falls, builder.compute("lt", op.stop, current))
            goes_on = builder.compute("where", builder.compute("lt", zero, op.step), goes_on, down)
        builder.emit(kernel.ConditionOp, (goes_on,))
    loop = builder.emit(kernel.WhileOp, regions=(Region(test), Region(body)))
    erase(op)
    return loop


class RemoveExitsPass(ModulePass):
    """Replaces break, continue, leave and early return by flags and conditions.

    Needs: verified IR. Ensures: the only control flow of the `kernel` dialect is `kernel.if` and
    `kernel.while`, and each region runs to its end. Leaves: unused flags, for `kernel-simplify`.
    """

    name = "kernel-remove-exits"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            remover = _ExitRemover(function)
            end = kernel.ReturnOp if isinstance(function, kernel.FuncOp) else None
            for block in blocks_of(function):
                remover.visit_block(block, end)
