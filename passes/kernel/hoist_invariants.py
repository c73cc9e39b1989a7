"""Moves work that need not be repeated in front of its loop."""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.core.dtypes import I64, U64
from cubelet.dialects import kernel, variable
from cubelet.dialects.builder import Builder
from cubelet.dialects.types import item_of
from cubelet.passes.aliasing import ALL_MEMORY, changed_by, memory_of
from cubelet.passes.structure import (
    Loop,
    body_ops,
    build_if,
    constant_integer,
    erase,
    function_of,
    is_pure,
    kernels,
    move_ops,
    nested_ops,
)


def _move_out_invariants(loop: Loop) -> None:
    builder = Builder.ahead_of(loop.op)
    for op in (*body_ops(loop.before), *body_ops(loop.after)):
        if is_pure(op) and not any(map(loop.defines, op.operands)):
            move_ops([op], builder)


def _is_ramp(loop: Loop, value: SSAValue, counter: SSAValue) -> bool:
    """Whether `value` is the counter plus invariants."""
    function, operands = function_of(value)
    inner = [operand for operand in operands if loop.defines(operand)]
    if function == "add" or (function == "sub" and inner == [operands[0]]):
        return len(inner) == 1 and _is_ramp(loop, inner[0], counter)
    return loop.origin(value) is counter


def _at_start(loop: Loop, ramp: SSAValue, start: SSAValue, builder: Builder) -> SSAValue:
    if not loop.defines(ramp):
        return ramp
    function, operands = function_of(ramp)
    parts = (_at_start(loop, operand, start, builder) for operand in operands)
    return builder.compute(function, *parts) if function else start


def _invariant_reads(loop: Loop, hoisted: Sequence[Operation]) -> list[Operation]:
    """The reads that give the same in every round, and that no remaining check comes before."""
    changed = {changed_by(op) for op in nested_ops(loop.op)}
    reads: list[Operation] = []
    for op in loop.after.ops if ALL_MEMORY not in changed else ():
        if op.regions or (isinstance(op, kernel.CheckIndexOp) and op not in hoisted):
            break
        is_read = isinstance(op, variable.ReadOp) and op.flat and memory_of(op.array) not in changed
        if is_read and not any(map(loop.defines, op.operands)):
            reads.append(op)
    return reads


def _hoist(loop: Loop) -> None:
    function, operands = function_of(loop.condition)
    if function != "lt" or item_of(operands[0]).dtype is not I64 or loop.defines(operands[1]):
        return
    counters = [
        (counter, start)
        for index, (counter, start) in enumerate(zip(loop.before.args, loop.initial, strict=True))
        if (step := loop.step_of(index))
        and (step[0], constant_integer(step[1])) == ("add", 1)
        and _is_ramp(loop, operands[0], counter)
    ]
    if not counters:
        return
    (counter, start), checks = counters[0], list[kernel.CheckIndexOp]()
    for op in loop.after.ops:
        if isinstance(op, kernel.CheckIndexOp) and not loop.defines(op.extent):
            checks += [op] * (not loop.defines(op.index) or _is_ramp(loop, op.index, counter))
    reads = _invariant_reads(loop, checks)
    if not checks and not reads:
        return
    b = Builder.ahead_of(loop.op)
    first, stop = _at_start(loop, operands[0], start, b), operands[1]

    def enter() -> list[SSAValue]:
        one = b.constant(1)
        # The count of further rounds, which as an unsigned number cannot wrap.
        further = b.cast(b.compute("sub", b.compute("sub", stop, first), one), U64)
        for check in checks:
            b.location = check.location
            index = _at_start(loop, check.index, start, b)
            b.emit(kernel.CheckIndexOp, (index, check.extent), (), check.properties)
            if loop.defines(check.index):
                # The first index that fails, if any does, is the extent itself.
                room = b.cast(b.compute("sub", check.extent, index), U64)
                b.require(
                    b.compute("lt", further, room), "index", check.template, *[check.extent] * 2
                )
            erase(check)
        return [b.insert(read.clone()).results[0] for read in reads]

    def skip() -> list[SSAValue]:
        return [b.constant(0, *item_of(read.results[0])) for read in reads]

    values = build_if(b, b.compute("lt", first, stop), enter, skip if reads else None)
    for read, value in zip(reads, values, strict=True):
        read.results[0].replace_all_uses_with(value)
        erase(read)
    _move_out_invariants(loop)


def _may_speak_first(op: Operation) -> bool:
    return isinstance(op, kernel.PrintOp | kernel.AssertOp)


class HoistInvariantsPass(ModulePass):
    """Moves invariant arithmetic out of loops; also checks and reads, if a loop counts by one.

    Such a loop is certain to reach its first index and its last, so those two are checked before
    it, and a fault is only reported sooner. A loop that prints or asserts keeps its checks, since
    it may have something to say first.

    Needs: SSA form and flat accesses, simplified.
    """

    name = "kernel-hoist-invariants"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in kernels(op):
            for inner in reversed(nested_ops(function)):
                if not isinstance(inner, scf.WhileOp):
                    continue
                _move_out_invariants(loop := Loop(inner))
                if not any(map(_may_speak_first, nested_ops(inner))):
                    _hoist(loop)
