"""A compiled version of a jit function, and how to run it on the inputs of a call."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cubelet.core.abi import Artefact
from cubelet.core.errors import MismatchError
from cubelet.core.guards import Guard
from cubelet.frontends.numpy.calls import Call, Sharing, as_parts
from cubelet.frontends.numpy.outputs import Plan
from cubelet.runtime.arrays import Array, dense_order, staged
from cubelet.runtime.program import Program
from cubelet.runtime.variants import Variants, make_variant

DECLINED: Any = object()
"""What a version gives for a call that its guards turn down."""


class Compiled(NamedTuple):
    """What the disk cache keeps of a version."""

    artefact: Artefact
    entry: str
    weights: tuple[Array, ...]
    plan: Plan


class Version:
    def __init__(self, plan: Plan, sharing: dict[int, Sharing]) -> None:
        self.plan = plan
        self.sharing = sharing

    def values(self, inputs: Sequence[Any]) -> list[Any]:
        """The value of each parameter."""
        values: list[Any] = []
        for number in self.plan.passed:
            if number in self.sharing and self.sharing[number].is_part:
                members = [inputs[n] for n, each in self.sharing.items() if each.first == number]
                values += as_parts(members)
            elif isinstance(value := inputs[number], np.ndarray) and (order := dense_order(value)):
                values.append(value.transpose(order))
            else:
                values.append(value)
        return values

    def run(
        self, call: Call, inputs: Sequence[Any], guards: Iterable[Guard], remember: Variants
    ) -> Any:
        """Give the call's value, or `DECLINED`. `remember` may get a variant for such calls."""
        raise NotImplementedError


class InterpretedVersion(Version):
    def __init__(
        self,
        plan: Plan,
        sharing: dict[int, Sharing],
        interpret: Callable[[list[Any]], Sequence[Any]],
    ) -> None:
        super().__init__(plan, sharing)
        self.interpret = interpret

    def run(
        self, call: Call, inputs: Sequence[Any], guards: Iterable[Guard], remember: Variants
    ) -> Any:
        try:
            results = [
                result[()] if not result.ndim else result
                for result in self.interpret(self.values(inputs))
            ]
        except MismatchError:
            return DECLINED
        assemble = self.plan.outputs.assembler(guards)
        return assemble(results[0] if len(results) == 1 else results, inputs)


class NativeVersion(Version):
    def __init__(self, compiled: Compiled, sharing: dict[int, Sharing]) -> None:
        super().__init__(compiled.plan, sharing)
        self.program = Program(compiled.artefact, declines=True)
        self.entry = self.program.entries[compiled.entry]
        self.weights = compiled.weights

    def run(
        self, call: Call, inputs: Sequence[Any], guards: Iterable[Guard], remember: Variants
    ) -> Any:
        values = [*self.values(inputs), *self.weights]
        with staged(self.entry.parameters, values) as usable:
            variant = make_variant(self.program, self.entry, usable, unwrap_rank_0=True)
            returned = variant.run(usable, otherwise=lambda *_: DECLINED)
        if returned is DECLINED:
            return DECLINED
        if not self.sharing and all(map(operator.is_, usable, values)) and self._is_apart(inputs):
            self._remember(call, inputs, guards, remember)
        return self.plan.outputs.assembler(guards)(returned, inputs)

    def _is_apart(self, inputs: Sequence[Any]) -> bool:
        """Whether the launcher's quick test of overlap would let such a call through."""
        arrays = [number for number in self.plan.passed if isinstance(inputs[number], np.ndarray)]
        pairs = ((w, n) for w in self.plan.written for n in arrays if n != w)
        return not any(np.may_share_memory(inputs[w], inputs[n]) for w, n in pairs)

    def _remember(
        self,
        call: Call,
        inputs: Sequence[Any],
        guards: Iterable[Guard],
        remember: Variants,
    ) -> None:
        outputs, count, given = self.plan.outputs, len(call.leaves), call.given
        first, captured = len(given) - count, inputs[count:]
        passed = {first + number for number in self.plan.passed if number < count}

        assemble = outputs.assembler(guards)

        def finish(returned: Any, *arguments: Any) -> Any:
            return assemble(returned, [*arguments[first:], *captured])

        remember.add(
            make_variant(
                self.program,
                self.entry,
                given,
                bound=[*(inputs[n] for n in self.plan.passed if n >= count), *self.weights],
                constants=set(range(len(given))) - passed,
                guards=guards,
                transposes=True,
                exclusive=True,
                unwrap_rank_0=True,
                finish=None if outputs.is_plain else finish,
            ),
            last=True,  # Other code might sum in another order, and equal calls give equal bits.
        )
