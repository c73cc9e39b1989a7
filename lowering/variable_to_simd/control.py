"""Branches and loops of a block. Where lanes disagree, all run each way under a mask."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from cubelet.core.dtypes import BOOL
from cubelet.dialects import kernel
from cubelet.dialects.elementwise import ElementwiseOp
from cubelet.dialects.types import find_item, item_of
from cubelet.lowering.variable_to_simd.lanes import Lanes
from cubelet.lowering.variable_to_simd.values import LaneValue, Linear, Mask, Varying
from cubelet.passes.ranges import Range
from cubelet.passes.static_ranges import counter_range
from cubelet.passes.structure import (
    Loop,
    body_ops,
    build_if,
    build_while,
    conjuncts,
    constant_integer,
    finish_if,
    is_pure,
    nested_ops,
)
from cubelet.passes.variable.uniformity import is_private, propagate

SPECULATION_BUDGET = 12
"""The cost up to which a pure branch runs without first asking whether any lane takes it."""


class Visitor(Protocol):
    lanes: Lanes

    @property
    def values(self) -> dict[SSAValue, LaneValue]: ...

    def inline(self, block: Block, arguments: Sequence[LaneValue] = ()) -> list[LaneValue]: ...


@contextmanager
def masked(lanes: Lanes, mask: Mask) -> Generator[None]:
    outer, lanes.active = lanes.active, mask
    try:
        yield
    finally:
        lanes.active = outer


def _is_cheap(block: Block) -> bool:
    ops = body_ops(block)
    cost = sum(op.function.cost for op in ops if isinstance(op, ElementwiseOp))
    return cost <= SPECULATION_BUDGET and all(is_pure(op) for op in ops)


def visit_if(visitor: Visitor, op: scf.IfOp, condition: LaneValue) -> Sequence[LaneValue]:
    lanes, branches = visitor.lanes, [region.first_block for region in op.regions]
    if isinstance(condition, SSAValue) and lanes.builder.integer(condition) is None:
        return _uniform_if(visitor, op, condition, [block for block in branches if block])
    taken = lanes.mask(condition)
    outcomes = (taken, lanes.invert(taken))
    sides = [
        (side, lanes.both(lanes.active, side), block)
        for side, block in zip(outcomes, branches, strict=True)
    ]
    sides = [side for side in sides if side[1].possible.any()]
    if len(sides) == 1 and sides[0][0].dynamic is None:
        return visitor.inline(block) if (block := sides[0][2]) else ()
    if len(sides) == 2 and (block := sides[1][2]) is not None and _is_cheap(block):
        sides.reverse()
    results: Sequence[LaneValue] | None = None
    for side, mask, block in sides:
        if block is not None:
            results = _masked_branch(visitor, op, block, side, mask, results)
    return results or ()


def _masked_branch(
    visitor: Visitor,
    op: scf.IfOp,
    block: Block,
    side: Mask,
    mask: Mask,
    others: Sequence[LaneValue] | None,
) -> Sequence[LaneValue]:
    """Run one branch, and merge its results into those of the lanes that went the other way."""
    lanes, b = visitor.lanes, visitor.lanes.builder

    def run() -> Sequence[LaneValue]:
        with masked(lanes, mask):
            own = visitor.inline(block)
        if others is None:
            return own
        return [Varying(lanes.select(side, *pair)) for pair in zip(own, others, strict=True)]

    if mask.dynamic is None or _is_cheap(block):
        return run()
    skipped = others or [b.constant(0, *item_of(result)) for result in op.results]
    merged = build_if(
        b,
        lanes.any(mask),
        lambda: [*map(lanes.vector, run())],
        (lambda: [*map(lanes.vector, skipped)]) if op.results else None,
    )
    return [*map(Varying, merged)]


def _uniform_if(
    visitor: Visitor, op: scf.IfOp, condition: SSAValue, branches: Sequence[Block]
) -> Sequence[LaneValue]:
    lanes, b = visitor.lanes, visitor.lanes.builder
    blocks, yields = [Block() for _ in branches], list[list[LaneValue]]()
    for truth, branch, block in zip((True, False), branches, blocks, strict=False):
        with b.inside(block):
            b.assume(condition, truth)
            yields.append(visitor.inline(branch))
    forms: list[Linear | type[Varying] | None] = []
    for first, second in zip(yields[0], yields[-1], strict=True):
        if (
            isinstance(first, Linear)
            and isinstance(second, Linear)
            and first.differs_by_base(second)
        ):
            forms.append(first)
        else:
            forms.append(
                None if isinstance(first, SSAValue) and isinstance(second, SSAValue) else Varying
            )
    for block, values in zip(blocks, yields, strict=True):
        with b.inside(block):
            passed = [
                lanes.vector(value)
                if form is Varying
                else value.base
                if isinstance(value, Linear)
                else _scalar(value)
                for form, value in zip(forms, values, strict=True)
            ]
            b.emit(scf.YieldOp, passed)
    new = finish_if(b, condition, blocks)
    new.attributes = dict(op.attributes)
    return [
        replace(form, base=result)
        if isinstance(form, Linear)
        else Varying(result)
        if form
        else result
        for form, result in zip(forms, new.results, strict=True)
    ]


def _scalar(value: LaneValue) -> SSAValue:
    assert isinstance(value, SSAValue), "the uniformity analysis missed a varying value"
    return value


class LoopVectorizer:
    def __init__(self, visitor: Visitor, op: scf.WhileOp) -> None:
        self.visitor, self.lanes, self.builder = visitor, visitor.lanes, visitor.lanes.builder
        self.loop = Loop(op)
        self.ops: list[Operation] = nested_ops(op) if self.lanes.count > 1 else []
        inside = {op, *self.ops}
        outer = {
            value
            for user in inside
            for value in user.operands
            if not isinstance(visitor.values.get(value, value), SSAValue)
            and not self.loop.defines(value)
        }
        own = [inner.results[0] for inner in self.ops if is_private(inner)]
        self.varying = propagate([op, *self.ops], [*outer, *own], within_subcube=True)

    def pack(self, models: Sequence[SSAValue], values: Sequence[LaneValue]) -> list[SSAValue]:
        """Vectors for the values whose models vary, and scalars for the rest."""
        pairs = zip(models, values, strict=True)
        return [self.lanes.vector(x) if model in self.varying else _scalar(x) for model, x in pairs]

    def unpack(self, models: Sequence[SSAValue], values: Sequence[SSAValue]) -> list[LaneValue]:
        return [
            Varying(x) if model in self.varying else x
            for model, x in zip(models, values, strict=True)
        ]

    def outer_range(self, value: SSAValue) -> Range:
        return self.lanes.range_of(self.visitor.values[value], item_of(value).dtype)

    def run_test(self, carried: Sequence[SSAValue]) -> tuple[LaneValue, list[SSAValue]]:
        """Visit the test region: its condition, and what it forwards."""
        loop = self.loop
        for index, value in enumerate(carried):
            is_counter = (
                (item := find_item(value.type)) and item.dtype.is_integer and not item.width
            )
            if is_counter and (known := counter_range(loop, index, self.outer_range)):
                self.builder.set_range(value, known)
        condition, *forwarded = self.visitor.inline(
            loop.before, self.unpack(loop.before.args, carried)
        )
        return condition, self.pack(loop.after.args, forwarded)

    def run_body(
        self, arguments: Sequence[SSAValue], sources: Sequence[SSAValue]
    ) -> list[SSAValue]:
        b, loop = self.builder, self.loop
        for value, source in zip(arguments, sources, strict=True):
            if (item := find_item(value.type)) and item.dtype.is_integer:
                b.set_range(value, b.range_of(source))
        return self.pack(
            loop.before.args,
            self.visitor.inline(loop.after, self.unpack(loop.after.args, arguments)),
        )

    def build(self, initial: Sequence[LaneValue]) -> Sequence[LaneValue]:
        loop = self.loop
        state = self.pack(loop.before.args, initial)
        if loop.condition not in self.varying:
            results = self.in_step(state, _scalar)
            return self.unpack(loop.after.args, results)
        if self.has_full_rounds(state):
            state = self.in_step(state, self.every_lane, keeps_state=True)
        return self.divergent(state)

    def in_step(
        self,
        state: Sequence[SSAValue],
        decide: Callable[[LaneValue], SSAValue],
        keeps_state: bool = False,
    ) -> Sequence[SSAValue]:
        """A loop that all lanes leave together. Gives its results, or the carried values."""
        sources: list[SSAValue] = []

        def test(carried: Sequence[SSAValue]) -> tuple[SSAValue, Sequence[SSAValue]]:
            condition, forwarded = self.run_test(carried)
            sources.extend(forwarded)
            return decide(condition), [*forwarded, *(carried if keeps_state else ())]

        count = len(self.loop.forwarded)
        results = build_while(
            self.builder, state, test, lambda values: self.run_body(values[:count], sources)
        )
        return results[count:] if keeps_state else results

    def every_lane(self, condition: LaneValue) -> SSAValue:
        mask = self.lanes.mask(condition)
        is_whole = mask.covers(self.lanes.active)
        return (
            mask.every() if mask.every and is_whole else self.builder.constant(mask.is_full, BOOL)
        )

    def has_full_rounds(self, state: Sequence[SSAValue]) -> bool:
        """Whether a scalar test can tell that all lanes go on, so that most rounds need no mask."""
        if not all(is_pure(op) for op in body_ops(self.loop.before)):
            return False
        if any(isinstance(op, scf.WhileOp | kernel.PrintOp) for op in self.ops):
            return False
        with self.builder.inside(Block(arg_types=[value.type for value in state])) as trial:
            found = self.builder.integer(self.every_lane(self.run_test(trial.args)[0])) != 0
        trial.drop_all_references()
        return found

    def split_condition(self) -> tuple[SSAValue, Mask]:
        """The loop's condition, just visited, as a scalar for all lanes and a mask."""
        b, lanes = self.builder, self.lanes
        scalar, mask = b.constant(True, BOOL), lanes.all
        for term in conjuncts(self.loop.condition):
            if isinstance(value := self.visitor.values[term], SSAValue):
                scalar = b.compute("and", scalar, value)
            else:
                mask = lanes.both(mask, lanes.mask(value))
        return scalar, mask

    def fixed_step(self, value: SSAValue) -> tuple[int, int] | None:
        """The place of a carried integer, and the constant that each round adds to it."""
        arguments = self.loop.before.args
        if value not in arguments or not item_of(value).dtype.is_integer:
            return None
        step = self.loop.step_of(index := arguments.index(value))
        amount = constant_integer(step[1]) if step and step[0] == "add" else None
        return None if amount is None else (index, amount)

    def divergent(self, state: Sequence[SSAValue]) -> Sequence[LaneValue]:
        """A loop that runs while any lane does. A lane's results are those of its last test."""
        lanes, b, loop = self.lanes, self.builder, self.loop
        outer, results, arguments = lanes.active, loop.op.results, loop.before.args
        # A carried vector holds its own result, if the lanes that have left stop changing it. For a
        # uniform counter, each lane counts its own rounds. Anything else is recorded at each test.
        frozen: dict[int, int] = {}
        steps: dict[int, int] = {}
        records: dict[int, SSAValue] = {}
        for place, (result, value) in enumerate(zip(results, loop.forwarded, strict=True)):
            if result.first_use is None:
                continue
            if value in arguments and value in self.varying:
                frozen[place] = arguments.index(value)
            elif counter := self.fixed_step(value):
                records[place], steps[place] = lanes.vector(state[counter[0]]), counter[1]
            else:
                records[place] = lanes.vector(b.constant(0, *item_of(result)))
        sources: list[SSAValue] = []

        def test(values: Sequence[SSAValue]) -> tuple[SSAValue, Sequence[SSAValue]]:
            running, carried = values[0], values[1 : 1 + len(state)]
            kept = dict(zip(records, values[1 + len(state) :], strict=True))
            with masked(lanes, Mask(outer.possible, lambda: running)):
                sources.extend(forwarded := self.run_test(carried)[1])
                goes_on, mask = self.split_condition()
                staying = b.compute("and", running, lanes.vector(mask))
                latest = self.unpack(loop.after.args, forwarded)
                for place in kept.keys() - steps.keys():
                    kept[place] = lanes.select(lanes.active, latest[place], Varying(kept[place]))
            goes_on = b.compute("and", goes_on, b.test("any", staying))
            return goes_on, [staying, *forwarded, *kept.values()]

        def body(values: Sequence[SSAValue]) -> Sequence[SSAValue]:
            running, forwarded = values[0], values[1 : 1 + len(results)]
            kept = dict(zip(records, values[1 + len(results) :], strict=True))
            with masked(lanes, Mask(outer.possible, lambda: running)):
                carried = self.run_body(forwarded, sources)
                for place, index in frozen.items():
                    new, old = Varying(carried[index]), Varying(forwarded[place])
                    carried[index] = lanes.select(lanes.active, new, old)
            for place, step in steps.items():
                more = b.compute("where", running, *(b.like(n, kept[place]) for n in (step, 0)))
                kept[place] = b.compute("add", kept[place], more)
            return [running, *carried, *kept.values()]

        final = build_while(b, [lanes.vector(outer), *state, *records.values()], test, body)
        vectors = dict(enumerate(final[1:]))
        vectors.update(zip(records, final[1 + len(results) :], strict=True))
        return [Varying(vectors[place]) for place in range(len(results))]
