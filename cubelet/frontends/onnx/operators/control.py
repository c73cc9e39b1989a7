"""Branches and loops, as blocks. What cannot be typed so is resolved on import instead."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count

from xdsl.ir import SSAValue

from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL
from cubelet.core.errors import CompileError
from cubelet.dialects.ssa import views
from cubelet.frontends.onnx.builder import ModelBuilder
from cubelet.frontends.onnx.loops import Round, iterate
from cubelet.frontends.onnx.registry import Node, Subgraph, Value, operator
from cubelet.frontends.onnx.tensor import Tensor, scalar, stack

MAX_UNROLLED_ROUNDS = 1024

Ints = tuple[int, ...]
_Outputs = tuple[list[Value], list[Tensor], Tensor | None]
"""As a `Round`, but that it may carry sequences."""


def _tensors(b: ModelBuilder, values: Sequence[Value]) -> list[Tensor]:
    tensors = [x for x in values if isinstance(x, Tensor)]
    if len(tensors) < len(values):
        raise b.error("only tensors can leave a branch or a loop that is decided at run time")
    return tensors


@operator("If")
def if_(condition: Tensor, *, then_branch: Subgraph, else_branch: Subgraph) -> tuple[Value, ...]:
    b, condition = condition.b, condition.reshape()
    if condition.constant is not None:
        return tuple((then_branch if condition.constant else else_branch).build([]))

    def build(branch: Subgraph) -> list[SSAValue]:
        with b.conditionally():
            return [x.value for x in _tensors(b, branch.build([]))]

    try:
        results = b.cond(condition.value, partial(build, then_branch), partial(build, else_branch))
    except CompileError:
        # The ranks may differ, or one branch may not suit these shapes: compile only the other.
        with suppress(CompileError):
            condition.require("the condition")
        raise
    return tuple(Tensor(b, value) for value in results)


@operator("Loop")
def loop(
    limit: Tensor | None = None,
    starts: Tensor | None = None,
    *initial: Value,
    body: Subgraph,
    node: Node,
) -> tuple[Value, ...]:
    b = node.b
    if limit is None and starts is None:
        raise b.error("it has neither a trip count nor a condition, so it never ends")

    def run(number: Dim, carried: Sequence[Value]) -> _Outputs:
        goes_on, *rest = body.build([scalar(b, number), scalar(b, True, BOOL), *carried])
        goes_on, *emitted = _tensors(b, [goes_on, *rest[len(initial) :]])
        return rest[: len(initial)], emitted, starts and goes_on.reshape()

    def one_round(number: Dim, carried: list[Tensor]) -> Round:
        following, emitted, goes_on = run(number, carried)
        return Round(_tensors(b, following), emitted, goes_on)

    starts, rounds = starts and starts.reshape(), limit and limit.reshape().entries()[0]
    if not all(isinstance(x, Tensor) for x in initial):
        return _unrolled(b, run, initial, limit, starts)
    try:
        final, stacks = iterate(b, _tensors(b, initial), one_round, rounds, starts)
    except CompileError:
        # A rank or an axis may change from round to round.
        with suppress(CompileError):
            return _unrolled(b, run, initial, limit, starts)
        raise
    return *final, *stacks


def _unrolled(
    b: ModelBuilder,
    run: Callable[[int, Sequence[Value]], _Outputs],
    carried: Sequence[Value],
    limit: Tensor | None,
    goes_on: Tensor | None,
) -> tuple[Value, ...]:
    outputs: list[list[Tensor]] = []
    last = limit and limit.require("the trip count of a loop over sequences").item()
    for number in count() if last is None else range(last):
        if goes_on and not goes_on.require("the condition of a loop over sequences"):
            break
        if number == MAX_UNROLLED_ROUNDS:
            raise b.error(f"a loop over sequences can have at most {MAX_UNROLLED_ROUNDS} rounds")
        carried, emitted, goes_on = run(number, carried)
        outputs.append(emitted)
    return *carried, *(stack(parts, 0) for parts in zip(*outputs, strict=True))


def _scan(
    inputs: Sequence[Tensor],
    body: Subgraph,
    *,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
) -> list[Tensor]:
    def described(tensors: Sequence[Tensor], *lists: Ints) -> Iterable[tuple[Tensor, int, int]]:
        axes, directions = (each or [0] * len(tensors) for each in lists)
        return zip(tensors, axes, directions, strict=True)

    b, states = inputs[0].b, len(inputs) - num_scan_inputs
    scanned = [
        x.move(axis, 0).via(views.flip, [0] * is_reversed)
        for x, axis, is_reversed in described(
            inputs[states:], scan_input_axes, scan_input_directions
        )
    ]
    length = scanned[0].shape[0]
    for x in scanned:
        b.unify(length, x.shape[0])

    def one_round(number: Dim, carried: list[Tensor]) -> Round:
        results = _tensors(b, body.build([*carried, *(x.at(number) for x in scanned)]))
        return Round(results[:states], results[states:])

    final, stacks = iterate(b, inputs[:states], one_round, length)
    return final + [
        x.via(views.flip, [0] * is_reversed).move(0, axis)
        for x, axis, is_reversed in described(stacks, scan_output_axes, scan_output_directions)
    ]


@operator("Scan")
def scan(
    *inputs: Tensor | None,
    body: Subgraph,
    node: Node,
    num_scan_inputs: int,
    directions: Ints = (),
    **lists: Ints,
) -> tuple[Tensor, ...]:
    b = node.b
    if node.opset > 8:
        return tuple(_scan(_tensors(b, inputs), body, num_scan_inputs=num_scan_inputs, **lists))
    if inputs[0] is not None:
        raise b.error("its input 'sequence_lens' is not supported")

    def scan_item(item: Sequence[Value]) -> list[Value]:
        options = {"num_scan_inputs": num_scan_inputs, "scan_input_directions": directions}
        return [*_scan(_tensors(b, item), body, **options)]

    # In opset 8, everything has a leading axis for the batch.
    batch = _tensors(b, inputs[1:])
    return tuple(_scan(batch, Subgraph(scan_item), num_scan_inputs=len(batch)))
