"""`sum`, `math.prod`, `min`, `max`, `any` and `all`: unrolled if they can be, else a loop."""

import math
from collections.abc import Callable
from functools import partial, reduce

from cubelet.dialects import kernel
from cubelet.frontends.kernel import operators, sequences
from cubelet.frontends.kernel.control import Flow
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.registry import implements
from cubelet.frontends.kernel.values import Range, Scalar, Value

_TOTAL = "the total"


def _fold(
    emitter: Emitter, combine: Callable[[Value, Value], Value], sequence: Value, *start: Value
) -> Value:
    count = sequences.length(emitter, sequence)
    has_any = operators.compare(emitter, "gt", count, 0)
    if not start:
        operators.require(emitter, has_any, "value", "min() or max() of nothing")
    if not sequences.needs_loop(sequence, count):
        return reduce(combine, (*start, *sequences.elements(emitter, sequence)))
    flow, element = Flow(emitter, {}), partial(sequences.element, emitter, sequence)

    def add_one(index: Scalar) -> None:
        flow.variables[_TOTAL] = combine(flow.read(_TOTAL), element(index))

    def add_all() -> Value:
        # The first element stands apart, so that the total has the type that it has in Python.
        first = emitter.integer(emitter.index(0))
        flow.variables[_TOTAL] = reduce(combine, (*start, element(first)))
        flow.counted_loop(None, [_TOTAL], Range(1, count, 1), add_one)
        return flow.read(_TOTAL)

    return flow.joiner.force(flow.branch(has_any if start else True, add_all, lambda: start[0]))


@implements(sum)
def _sum(emitter: Emitter, sequence: Value, /, start: Value = 0) -> Value:
    return _fold(emitter, partial(operators.binary, emitter, "add"), sequence, start)


@implements(math.prod)
def _prod(emitter: Emitter, sequence: Value, /, *, start: Value = 1) -> Value:
    return _fold(emitter, partial(operators.binary, emitter, "mul"), sequence, start)


def _extreme(function: str, emitter: Emitter, first: Value, /, *others: Value) -> Value:
    sequence = (first, *others) if others else first
    return _fold(emitter, partial(operators.extreme, emitter, function), sequence)


implements(min)(partial(_extreme, "min"))
implements(max)(partial(_extreme, "max"))


def _quantify(function: str, emitter: Emitter, sequence: Value, /) -> Value:
    count, decisive = sequences.length(emitter, sequence), function == "or"
    if not sequences.needs_loop(sequence, count):
        return operators.combine(emitter, function, list(sequences.elements(emitter, sequence)))
    flow = Flow(emitter, {_TOTAL: not decisive})

    def decide() -> None:
        flow.variables[_TOTAL] = decisive
        flow.leave_round(kernel.BreakOp)

    def test_one(index: Scalar) -> None:
        test = operators.truth if decisive else operators.logical_not
        flow.branch(
            test(emitter, sequences.element(emitter, sequence, index)), decide, lambda: None
        )

    flow.counted_loop(None, [_TOTAL], Range(0, count, 1), test_one)
    return flow.read(_TOTAL)


implements(all)(partial(_quantify, "and"))
implements(any)(partial(_quantify, "or"))
