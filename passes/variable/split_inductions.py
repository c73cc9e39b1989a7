"""Separates a loop counter's start, which varies between units, from its uniform progress."""

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from cubelet.dialects.builder import Builder
from cubelet.dialects.types import item_of
from cubelet.passes.structure import Loop, at_start, kernels, nested_ops, terminator
from cubelet.passes.variable.uniformity import varying_in_cube


def _split(loop: Loop, index: int, function: str, step: SSAValue) -> None:
    start, counter, op = loop.initial[index], loop.before.args[index], loop.op
    test, end = terminator(loop.before), terminator(loop.after)
    copies = [place for place, value in enumerate(loop.forwarded) if value is counter]
    assert op.next_op is not None

    def restore(progress: SSAValue, builder: Builder) -> None:
        total = builder.compute("add", start, progress)
        progress.replace_uses_with_if(total, lambda use: use.operation is not total.owner)

    restore(counter, at_start(loop.before, op))
    for place in copies:
        test.operands[place + 1] = counter
        restore(loop.after.args[place], at_start(loop.after, op))
        restore(op.results[place], Builder.ahead_of(op.next_op))
    op.operands[index] = Builder.ahead_of(op).constant(0, *item_of(start))
    end.operands[index] = Builder.ahead_of(end).compute(function, loop.after.args[copies[0]], step)


class SplitInductionsPass(ModulePass):
    """Rewrites `i = start; i += step` as `k = 0; k += step; i = start + k`.

    It does so where the start varies and the step does not, as in a grid-stride loop. The loop then
    carries a scalar, and the lane analysis still sees how `i` depends on the unit.

    Needs: SSA form. Leaves: the old step, as dead code.
    """

    name = "variable-split-inductions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in kernels(op):
            ops = nested_ops(function)
            if not (loops := [inner for inner in ops if isinstance(inner, scf.WhileOp)]):
                continue
            varying = varying_in_cube(function, ops)
            found = [
                (inner, index)
                for inner in loops
                for loop in [Loop(inner)]
                for index, start in enumerate(loop.initial)
                if start in varying
                and item_of(start).dtype.is_integer
                and (step := loop.step_of(index))
                and step[1] not in varying
            ]
            for inner, index in found:
                if step := (loop := Loop(inner)).step_of(index):
                    _split(loop, index, *step)
