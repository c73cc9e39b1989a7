"""Loops that carry tensors whose extents may change, and that collect a tensor in each round."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, I64
from cubelet.dialects.ssa import TensorSpec, views
from cubelet.frontends.onnx.builder import ModelBuilder
from cubelet.frontends.onnx.tensor import Entry, Tensor, extent_of, full, scalar, vector


class Round(NamedTuple):
    """What one pass through a loop's body gives."""

    carried: Sequence[Tensor]
    emitted: Sequence[Tensor] = ()
    goes_on: Tensor | None = None


Body = Callable[[Dim, list[Tensor]], Round]
"""It gets the number of the round, and what is carried. It is called more than once."""


def iterate(
    b: ModelBuilder,
    initial: Sequence[Tensor],
    body: Body,
    limit: "Entry | None" = None,
    starts: Tensor | None = None,
) -> tuple[list[Tensor], list[Tensor]]:
    """Gives what is carried at the end, and what was emitted, stacked along a new first axis."""
    outer = b.symbols
    specs, emitted, may_stop = _settle(b, initial, body)
    count = None
    if limit is not None and not may_stop and (starts is None or _is_true(starts)):
        count = extent_of(limit.max(0)) if isinstance(limit, Tensor) else dims.maximum(limit, 0)
    stacks = [_Stack(b, spec, count, outer) for spec in emitted]
    first = [scalar(b, 0), scalar(b, True, BOOL) if starts is None else starts, *initial]
    first += [x for stack in stacks for x in stack.initial]
    specs = [first[0].spec, first[1].spec, *specs, *(x for stack in stacks for x in stack.specs)]

    def unpack(values: Sequence[SSAValue]) -> tuple[Tensor, Tensor, list[Tensor], list[Tensor]]:
        number, goes_on, *rest = (Tensor(b, value) for value in values)
        return number, goes_on, rest[: len(initial)], rest[len(initial) :]

    def test(values: Sequence[SSAValue]) -> SSAValue:
        number, goes_on, _, _ = unpack(values)
        if count is not None:
            return (number < count).value
        return (goes_on if limit is None else goes_on & (number < limit)).value

    def advance(values: Sequence[SSAValue]) -> list[SSAValue]:
        number, goes_on, carried, held = unpack(values)
        with b.conditionally():
            done = body(position := b.bind(number.value, "round"), carried)
            following = [number + 1, done.goes_on or goes_on, *done.carried]
            for stack, x in zip(stacks, done.emitted, strict=True):
                following += stack.push(stack.take_own(held), position, x)
        return [x.value for x in following]

    number, _, carried, held = unpack(b.while_loop([x.value for x in first], test, advance, specs))
    rounds = extent_of(number) if count is None and stacks else count or 0
    return carried, [stack.finish(stack.take_own(held), rounds) for stack in stacks]


def _is_true(x: Tensor) -> bool:
    return x.constant is not None and bool(x.constant)


def _settle(
    b: ModelBuilder, initial: Sequence[Tensor], body: Body
) -> tuple[list[TensorSpec], list[TensorSpec], bool]:
    """The types of what is carried and emitted, and whether the body may end the loop."""
    specs, varying = [x.spec for x in initial], set[Dim]()

    def general(before: Dim, after: Dim) -> Dim:
        if before == after or before in varying:
            return before
        varying.add(symbol := b.new_symbol("n"))
        return symbol

    while True:
        with b.trial([TensorSpec(I64), *specs]) as (number, *carried):
            done = body(b.bind(number, "round"), [Tensor(b, x) for x in carried])
        widened: list[TensorSpec] = []
        for spec, x in zip(specs, done.carried, strict=True):
            if (spec.dtype, spec.rank) != (x.dtype, x.rank):
                raise b.error(f"a round of the loop turns {spec} into {x.spec}")
            widened.append(TensorSpec(spec.dtype, tuple(map(general, spec.shape, x.shape))))
        if widened == specs:
            may_stop = done.goes_on is not None and not _is_true(done.goes_on)
            return specs, [x.spec for x in done.emitted], may_stop
        specs = widened


class _Stack:
    """Collects tensors of one shape in a flat buffer, which doubles if its size is not known.

    If only the body knows the shape, the loop carries that too.
    """

    def __init__(
        self, b: ModelBuilder, spec: TensorSpec, count: Dim | None, outer: frozenset[str]
    ) -> None:
        self.shape = spec.shape if dims.symbols_of(*spec.shape) <= outer else None
        room = None if self.shape is None or count is None else spec.size * count
        self.grows = room is None
        self.initial = [full(b, (room or 0,), 0, spec.dtype)]
        self.specs = [TensorSpec(spec.dtype, (b.new_symbol("room") if room is None else room,))]
        if self.shape is None:
            self.initial.append(vector(b, [n if isinstance(n, int) else 0 for n in spec.shape]))
            self.specs.append(self.initial[-1].spec)

    def take_own(self, held: list[Tensor]) -> list[Tensor]:
        return [held.pop(0) for _ in self.specs]

    def push(self, state: list[Tensor], number: Dim, x: Tensor) -> list[Tensor]:
        b, (buffer, *shape), size = x.b, state, x.spec.size
        if shape:
            is_alike = shape[0].eq(now := vector(b, x.shape)) | scalar(b, number).eq(0)
            is_alike.check("round {} of the loop gives an output of another shape", number)
            shape = [now]
        if self.grows:
            needed, old = (number + 1) * size, buffer
            (grown,) = b.cond(
                (scalar(b, needed) > old.shape[0]).value,
                lambda: [old.via(views.pad, (0,), (needed,)).value],
                lambda: [old.value],
            )
            buffer = Tensor(b, grown)
        return [buffer.via(views.update_runs, {0: (number * size, size, 1)}, x.flatten()), *shape]

    def finish(self, state: list[Tensor], rounds: Dim) -> Tensor:
        shape = rounds, *(state[1].extents() if self.shape is None else self.shape)
        return state[0].run(0, 0, dims.product(shape)).reshape(*shape)
