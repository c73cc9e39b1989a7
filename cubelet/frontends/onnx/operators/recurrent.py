"""RNN, GRU and LSTM. The inputs of all steps go through one matrix product, ahead of the loop."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from cubelet.core.dims import Dim
from cubelet.core.errors import CompileError
from cubelet.dialects.ssa import views
from cubelet.frontends.onnx.loops import Round, iterate
from cubelet.frontends.onnx.operators.indexing import reversed_prefixes
from cubelet.frontends.onnx.operators.slicing import split_by
from cubelet.frontends.onnx.registry import CONVERTERS, choose, operator
from cubelet.frontends.onnx.tensor import Tensor, full, stack

Activation = Callable[[Tensor], Tensor]

_ACTIVATIONS: dict[str, dict[str, float]] = {
    **{name: {} for name in ("Relu", "Tanh", "Sigmoid", "Softsign", "Softplus")},
    "LeakyRelu": {"alpha": 0.01},
    "ThresholdedRelu": {"alpha": 1.0},
    "Elu": {"alpha": 1.0},
    "HardSigmoid": {"alpha": 0.2, "beta": 0.5},
    "Affine": {"alpha": 1.0, "beta": 0.0},
    "ScaledTanh": {"alpha": 1.0, "beta": 1.0},
}
"""The parameters that each takes, with their defaults."""
_NOT_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Affine": lambda x, alpha, beta: x * alpha + beta,
    "ScaledTanh": lambda x, alpha, beta: (x * beta).map("tanh") * alpha,
}


def _activation(given: str, **supplies: Iterator[float]) -> Activation:
    name = choose("activations", given.lower(), **{name.lower(): name for name in _ACTIVATIONS})
    parameters = {key: next(supplies[key], usual) for key, usual in _ACTIVATIONS[name].items()}
    return partial(_NOT_OPERATORS.get(name) or CONVERTERS["", name].convert, **parameters)


class _Pass(NamedTuple):
    """What a cell needs in one direction."""

    number: int
    weights: Tensor
    """[hidden, gates * hidden]"""
    bias: Tensor
    functions: list[Activation]
    clip: float | None

    def gates(self, x: Tensor) -> tuple[Tensor, ...]:
        hidden = self.weights.shape[0]
        count = x.b.fixed(x.shape[-1] // hidden, "the number of gates")
        return split_by(x, (hidden,) * count, -1)

    def activate(self, function: int, x: Tensor) -> Tensor:
        return self.functions[function](x if self.clip is None else x.clip(-self.clip, self.clip))


Cell = Callable[..., list[Tensor]]
"""It gets a `_Pass`, the weighted input with its bias, and the states, and gives the new states."""


def _recur(
    cell: Cell,
    usual_activations: tuple[str, ...],
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    biases: Tensor | None,
    lengths: Tensor | None,
    *initial: Tensor | None,
    direction: str,
    layout: int = 0,
    hidden_size: int | None = None,
    clip: float | None = None,
    activations: tuple[str, ...] = (),
    activation_alpha: tuple[float, ...] = (),
    activation_beta: tuple[float, ...] = (),
) -> tuple[Tensor, ...]:
    b, dtype, x = x.b, x.dtype, x.widen().move(layout, 0)
    passes = choose("direction", direction, forward=[0], reverse=[1], bidirectional=[0, 1])
    (steps, batch, _), (count, width, hidden) = x.shape, recurrent.shape
    b.unify(count, len(passes))
    b.unify(hidden, hidden_size or hidden)
    alpha, beta, each = iter(activation_alpha), iter(activation_beta), len(usual_activations)
    names = activations or usual_activations * len(passes)
    if len(functions := [_activation(n, alpha=alpha, beta=beta) for n in names]) < each * len(
        passes
    ):
        raise CompileError(f"it needs {each} activations for each direction")
    if lengths is not None:
        ((lengths >= 0) & (lengths <= steps)).check("a sequence's length is not in 0 to {}", steps)
    biases = full(b, (count, 2 * width), 0, x.dtype) if biases is None else biases.widen()

    def run(number: int, is_reversed: int) -> list[Tensor]:
        def in_order(y: Tensor) -> Tensor:
            if lengths is not None and is_reversed:
                return reversed_prefixes(y, lengths)
            return y.via(views.flip, [0] * is_reversed)

        own, recurrent_bias = split_by(biases[number], (width, width), 0)
        inputs = in_order(x @ weights[number].widen().permute(1, 0) + own)
        chosen = functions[number * each : (number + 1) * each]
        this = _Pass(number, recurrent[number].widen().permute(1, 0), recurrent_bias, chosen, clip)

        def step(time: Dim, states: list[Tensor]) -> Round:
            following = cell(this, inputs.at(time), *states)
            if lengths is None:
                return Round(following, following[:1])
            is_live = lengths[:, None] > time
            return Round(
                list(map(is_live.where, following, states)), [is_live.where(following[0], 0)]
            )

        zeros = full(b, (batch, hidden), 0, x.dtype)
        first = [zeros if s is None else s.widen().move(layout, 0)[number] for s in initial]
        final, (outputs,) = iterate(b, [s.broadcast_to(zeros.shape) for s in first], step, steps)
        return [in_order(outputs), *final]

    outputs, *final = zip(*(run(*pair) for pair in enumerate(passes)), strict=True)
    y = stack(outputs, 1).move(2, 0) if layout else stack(outputs, 1)
    return tuple(result.cast(dtype) for result in (y, *(stack(s, layout) for s in final)))


def _padded(inputs: tuple[Tensor | None, ...], count: int) -> list[Any]:
    return [*inputs, *[None] * (count - len(inputs))]


@operator("RNN")
def rnn(*inputs: Tensor | None, **attributes: Any) -> tuple[Tensor, ...]:
    def cell(this: _Pass, x: Tensor, h: Tensor) -> list[Tensor]:
        return [this.activate(0, x + h @ this.weights + this.bias)]

    return _recur(cell, ("Tanh",), *_padded(inputs, 6), **attributes)


@operator("GRU")
def gru(*inputs: Tensor | None, linear_before_reset: int, **attributes: Any) -> tuple[Tensor, ...]:
    def cell(this: _Pass, x: Tensor, h: Tensor) -> list[Tensor]:
        given, hidden = this.gates(x), this.weights.shape[0]
        early = hidden * (3 if linear_before_reset else 2)
        recalled = this.gates(h @ this.weights[:, :early] + this.bias[:early])
        update, reset = (this.activate(0, given[gate] + recalled[gate]) for gate in (0, 1))
        if linear_before_reset:
            past = reset * recalled[2]
        else:
            past = (reset * h) @ this.weights[:, early:] + this.bias[early:]
        return [(1 - update) * this.activate(1, given[2] + past) + update * h]

    return _recur(cell, ("Sigmoid", "Tanh"), *_padded(inputs, 6), **attributes)


@operator("LSTM")
def lstm(*inputs: Tensor | None, input_forget: int, **attributes: Any) -> tuple[Tensor, ...]:
    *common, peepholes = _padded(inputs, 8)

    def cell(this: _Pass, x: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
        *sums, candidate = this.gates(x + h @ this.weights + this.bias)

        def gate(number: int, seen: Tensor) -> Tensor:
            if peepholes is None:
                return this.activate(0, sums[number])
            peephole = this.gates(peepholes[this.number].widen())[number]
            return this.activate(0, sums[number] + peephole * seen)

        entering = gate(0, c)
        c = (1 - entering if input_forget else gate(2, c)) * c + entering * this.activate(
            1, candidate
        )
        return [gate(1, c) * this.functions[2](c), c]

    return _recur(cell, ("Sigmoid", "Tanh", "Tanh"), *common, **attributes)
