"""Rebuilds each function through the folding builder, in one walk."""

from collections import Counter
from collections.abc import Hashable, Sequence

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from cubelet.dialects import kernel, variable
from cubelet.dialects.elementwise import ElementwiseOp
from cubelet.dialects.types import find_item, item_of
from cubelet.passes.aliasing import ALL_MEMORY, changed_by, memory_of
from cubelet.passes.dead_code import remove_dead_code
from cubelet.passes.kernel.unrolling import number_barriers, rounds_to_unroll
from cubelet.passes.ranges import Range
from cubelet.passes.rebuilding import Rebuilder
from cubelet.passes.static_ranges import counter_range
from cubelet.passes.structure import (
    Function,
    Loop,
    blocks_of,
    body_ops,
    build_while,
    finish_if,
    functions,
    is_pure,
)

SPECULATION_BUDGET = 8
"""The cost up to which both branches of an `if` are computed, and one result is selected."""
MAX_UNROLLED_OPS = 4000


def _is_integer(value: SSAValue) -> bool:
    return (item := find_item(value.type)) is not None and not item.dtype.is_float


def _is_cheap(op: Operation) -> bool:
    cost = 0
    for block in blocks_of(op):
        for inner in body_ops(block):
            if isinstance(inner, scf.IfOp) and _is_cheap(inner):
                cost += 2
            elif not is_pure(inner):
                return False
            elif isinstance(inner, ElementwiseOp):
                cost += inner.function.cost
    scalars = all((item := find_item(value.type)) and not item.width for value in op.results)
    return scalars and cost <= SPECULATION_BUDGET


class _Simplifier(Rebuilder[SSAValue]):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        dims = function.cube_dim if isinstance(function, kernel.FuncOp) else (1, 1, 1)
        self.box = tuple(map(range, dims))
        self.unrolled = 0
        self.versions = Counter[Hashable]()
        """How often each memory may have changed. Reads of one place and version are shared."""

    def visit(self, op: Operation) -> Sequence[SSAValue]:
        b, operands = self.builder, [self.values[value] for value in op.operands]
        if isinstance(op, ElementwiseOp):
            return (b.compute(op.function_name.data, *operands, to=item_of(op.results[0]).dtype),)
        if type(op) is variable.ReadOp and op.flat and isinstance(self.function, kernel.FuncOp):
            version = self.versions[memory_of(op.array)], self.versions[ALL_MEMORY]
            return b.once((version, op.result.type, *operands), lambda: self.copy(op, operands))
        if (memory := changed_by(op)) is not None:
            self.versions[memory] += 1
        if isinstance(op, variable.PositionOp) and op.FAMILY == "unit_pos" and op.AXIS is not None:
            if len(positions := self.box[op.AXIS]) == 1:
                return (b.constant(positions[0]),)
            return (b.set_range(self.copy(op, operands)[0], Range(positions[0], positions[-1])),)
        if isinstance(op, kernel.CheckIndexOp):
            index, extent = operands
            if b.range_of(index).low < 0 or not b.is_less(index, extent):
                self.copy(op, operands)
                b.assume_ordered(b.constant(0), index, 0)
                b.assume_ordered(index, extent, 1)
            return ()
        if isinstance(op, kernel.AssertOp):
            if b.integer(operands[0]) != 1:
                self.copy(op, operands)
                b.assume(operands[0], True)
            return ()
        if isinstance(op, scf.IfOp):
            return self.visit_if(op, operands[0])
        if isinstance(op, scf.WhileOp):
            return self.visit_while(Loop(op), operands)
        if isinstance(op, kernel.UnitsOp):
            outer, self.box = self.box, op.box
            self.copy(op, operands)
            self.box = outer
            return ()
        return self.copy(op, operands)

    def visit_if(self, op: scf.IfOp, condition: SSAValue) -> Sequence[SSAValue]:
        b = self.builder
        branches = [region.first_block for region in op.regions]
        if (truth := b.integer(condition)) is not None:
            taken = branches[not truth]
            return self.inline(taken) if taken else ()
        if op.results and _is_cheap(op):
            pairs = zip(*(self.inline(block) for block in blocks_of(op)), strict=True)
            return [b.compute("where", condition, *pair) for pair in pairs]
        if (negated := b.definition(condition))[0] == "not" and all(branches) and not op.attributes:
            condition, branches = negated[1][0], branches[::-1]
        blocks: list[Block] = []
        yields: list[Sequence[SSAValue]] = []
        known: list[dict[int, Range]] = []
        for truth, branch in zip((True, False), branches, strict=True):
            if branch is not None:
                with b.inside(Block()) as block:
                    b.assume(condition, truth)
                    b.emit(scf.YieldOp, values := self.inline(branch))
                    known.append({i: b.range_of(x) for i, x in enumerate(values) if _is_integer(x)})
                blocks.append(block)
                yields.append(values)
        b.location = op.location
        new = finish_if(b, condition, blocks)
        new.attributes, results = dict(op.attributes), list[SSAValue](new.results)
        for index, result in enumerate(results):
            first, second = (values[index] for values in yields)
            if first is second:
                results[index] = first
            elif first in b.constants and second in b.constants and not item_of(first).width:
                results[index] = b.compute("where", condition, first, second)
            elif _is_integer(result):
                b.set_range(result, known[0][index].join(known[1][index]))
        return results

    def visit_while(self, loop: Loop, initial: Sequence[SSAValue]) -> Sequence[SSAValue]:
        b = self.builder

        def outer_range(value: SSAValue) -> Range:
            return b.range_of(self.values[value])

        rounds = rounds_to_unroll(loop, outer_range)
        if rounds is not None and (self.unrolled < MAX_UNROLLED_OPS or rounds <= 1):
            if rounds:
                number_barriers(loop, self.function)
            start = self.visited
            for _ in range(rounds):
                initial = self.inline(loop.after, self.inline(loop.before, initial)[1:])
            self.unrolled += self.visited - start
            return self.inline(loop.before, initial)[1:]

        self.versions[ALL_MEMORY] += 1  # A later round may have written, or another unit.
        # A carried value that never changes is replaced by its first value.
        fixed = [
            loop.origin(new) is old for new, old in zip(loop.yielded, loop.before.args, strict=True)
        ]
        passed: list[SSAValue] = []

        def test(arguments: Sequence[SSAValue]) -> tuple[SSAValue, Sequence[SSAValue]]:
            for index, argument in enumerate(arguments):
                if _is_integer(argument) and (known := counter_range(loop, index, outer_range)):
                    b.set_range(argument, known)
            current = [
                a if stays else c for a, c, stays in zip(initial, arguments, fixed, strict=True)
            ]
            passed.extend(self.inline(loop.before, current))
            return passed[0], passed[1:]

        def outside(values: Sequence[SSAValue]) -> list[SSAValue]:
            """The forwarded values, with what is known of them from the test."""
            for value, source in zip(values, passed[1:], strict=True):
                if _is_integer(value):
                    b.set_range(value, b.range_of(source))
            return [
                source if source in initial or source in b.constants else value
                for value, source in zip(values, passed[1:], strict=True)
            ]

        def body(arguments: Sequence[SSAValue]) -> Sequence[SSAValue]:
            current = outside(arguments)
            self.assume_test(passed[0], dict(zip(passed[1:], current, strict=True)))
            return self.inline(loop.after, current)

        return outside(build_while(b, initial, test, body))

    def assume_test(self, condition: SSAValue, renamed: dict[SSAValue, SSAValue]) -> None:
        """In a loop's body, learn the flags and comparisons that its test has just seen."""
        b, truth = self.builder, True
        function, operands = b.definition(condition)
        if function == "and":
            for operand in operands:
                self.assume_test(operand, renamed)
            return
        if function == "not":
            condition, truth = operands[0], False
            function, operands = b.definition(condition)
        if condition in renamed:
            b.assume(renamed[condition], truth)
        elif function == "lt" and _is_integer(operands[0]):
            ordered = (renamed.get(value, value) for value in operands[:: 1 if truth else -1])
            b.assume_ordered(*ordered, gap=int(truth))


def simplify(function: Function) -> None:
    simplifier = _Simplifier(function)
    blocks = simplifier.rebuild()
    function.regions = ()
    function.add_region(Region(blocks))
    remove_dead_code(function)


class SimplifyPass(ModulePass):
    """Folds constants, applies exact algebra, shares equal values and removes dead code.

    Range analysis decides conditions and removes the checks that cannot fail. Loops with few
    rounds unroll, and cheap branches become selects.

    Needs: SSA form. Ensures: integers are compared only by `lt` and `eq`.
    """

    name = "kernel-simplify"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            simplify(function)
