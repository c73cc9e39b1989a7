"""The rules of `ssa`. A tensor is a NumPy array that nothing writes to."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from xdsl.interpreter import (
    Interpreter,
    InterpreterFunctions,
    PythonValues,
    impl_callable,
    register_impls,
)
from xdsl.ir import Block, Operation, SSAValue

from cubelet.core import dims, messages
from cubelet.core.errors import FAULTS, KernelError, KernelValueError, MismatchError
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import ssa
from cubelet.dialects.locations import source_of
from cubelet.dialects.ssa import parameters, references
from cubelet.dialects.ssa.composites import COMPOSITES
from cubelet.dialects.ssa.control import phis_of
from cubelet.dialects.ssa.function import inputs_of
from cubelet.dialects.ssa.parameters import Parameters
from cubelet.interpreter import effects, expr
from cubelet.interpreter.lanes import Array
from cubelet.interpreter.machine import Machine


@register_impls
class SsaFunctions(InterpreterFunctions):
    @impl_callable(ssa.FuncOp)
    def run(self, machine: Interpreter, op: ssa.FuncOp, inputs: PythonValues) -> PythonValues:
        """The inputs are the arguments, and then the weights in the order of `op.weights`."""
        count = len(op.entry.args)
        weights = dict(zip(op.weights, inputs[count:], strict=True))
        outputs = Call(cast(Machine, machine), op, weights).run(inputs[:count])
        results = [np.array(output, order="C") for output in outputs]
        for position in reversed(op.updates):
            inputs[position][...] = results.pop()
        return tuple(results)


class Call:
    """One call of a function: the values of its tensors and symbols."""

    def __init__(self, machine: Machine, function: ssa.FuncOp, weights: dict[str, Array]) -> None:
        self.machine = machine
        self.function = function
        self.weights = weights
        self.definitions = ssa.symbol_definitions(function)
        self.values: dict[SSAValue, Array] = {}
        self.symbols: dict[str, int] = {}

    def run(self, arguments: Sequence[Any]) -> list[Array]:
        block, blocks = self.function.entry, list(self.function.body.blocks)
        declared = self.function.parameters
        pairs = zip(arguments, declared, strict=True)
        self.enter(block, [np.asarray(x, each.spec.dtype.numpy) for x, each in pairs])
        for (name, spec, _), parameter in zip(declared, block.args, strict=True):
            if (shape := self.values[parameter].shape) != spec.substitute(self.symbols).shape:
                message = f"'{name}' must have the shape {list(spec.shape)}, not {list(shape)}"
                raise MismatchError(message, source_of(self.function))
        while True:
            *body, end = block.ops
            for op in body:
                self.step(op)
            if isinstance(end, ssa.ReturnOp):
                return [self.values[x] for x in end.values]
            taken = isinstance(end, ssa.BranchOp) and not self.values[end.condition]
            source, (block, passed) = block, ssa.edges_of(end)[taken]
            for phi in phis_of(block):
                labels = phi.labels.get_values()
                passed = [*passed, phi.incoming[labels.index(blocks.index(source))]]
            self.enter(block, [self.values[x] for x in passed])

    def enter(self, block: Block, arrays: Sequence[Array]) -> None:
        self.define(inputs_of(block), arrays)

    def define(self, values: Sequence[SSAValue], arrays: Sequence[Array]) -> None:
        for value, array in zip(values, arrays, strict=True):
            self.values[value] = array
            for extent, size in zip(ssa.spec_of(value).shape, array.shape, strict=False):
                if (name := dims.name_of(extent)) and self.definitions[name] is value:
                    self.symbols[name] = size

    def step(self, op: Operation) -> None:
        if isinstance(op, ssa.PhiOp | ssa.BarrierOp):
            return
        try:
            inputs = tuple(self.values[x] for x in op.operands)
            rule = _RULES.get(type(op))
            results = rule(self, op, *inputs) if rule else self.machine.step(op, inputs).values
        except KernelError as error:
            error.location = error.location or source_of(op)
            raise
        self.values.update(zip(op.results, results, strict=True))

    def compute(self, op: ssa.ComputeOp, *operands: Array) -> list[Array]:
        if op.function in COMPOSITES:
            return [self.expand(op)]
        return [self.apply(op.function, op.parameters, ssa.spec_of(op.result), operands)]

    def apply(
        self, function: str, named: Parameters, spec: ssa.TensorSpec, operands: Sequence[Array]
    ) -> Array:
        if function in SCALAR_OPS:
            return np.asarray(self.machine.compute(function, operands, spec.dtype))
        given = {k: parameters.substitute(v, self.symbols) for k, v in named.items()}
        amounts = (*given.get("low", ()), *given.get("high", ()))
        result = spec.substitute(self.symbols)
        if (least := min(cast(tuple[int, ...], result.shape + amounts), default=0)) < 0:
            raise KernelValueError(f"an extent cannot be negative, but is {least}")
        if function == "reshape" and operands[0].size != result.size:
            raise KernelValueError(f"cannot reshape {operands[0].size} elements into {result.size}")
        return references.evaluate(function, operands, given, spec.dtype)

    def expand(self, op: ssa.ComputeOp) -> Array:
        block = Block(arg_types=op.operand_types)
        result = COMPOSITES[op.function](
            ssa.Builder(block, op.location), *block.args, **op.parameters
        )
        self.values.update(zip(block.args, [self.values[x] for x in op.inputs], strict=True))
        for inner in block.ops:
            self.step(inner)
        array = self.values[result]
        for value in (*block.args, *(x for inner in block.ops for x in inner.results)):
            del self.values[value]
        return array

    def load_constant(self, op: ssa.LoadConstantOp) -> list[Any]:
        return [self.weights[op.weight.data] if op.weight else op.value]

    def bind(self, op: ssa.BindOp, size: Array) -> list[Array]:
        if size < 0:
            raise KernelValueError(f"an extent or a position cannot be negative, but is {size}")
        self.symbols[op.symbol.data] = int(size)
        return []

    def check(self, op: ssa.CheckOp, condition: Array, *shown: Array) -> list[Array]:
        if not condition:
            scalars = [value[()] for value in shown]
            raise FAULTS[op.fault.data](messages.render(op.template.data, scalars, op.label_texts))
        return []

    def launch(self, op: ssa.LaunchOp, *operands: Array) -> list[Array]:
        x, y, z, shared_bytes = map(int, operands[:4])
        if min(x, y, z, shared_bytes) < 0:
            raise KernelError("a launch cannot have a negative number of cubes or of shared bytes")
        copies = [np.array(operand, order="C") for operand in operands[4:]]
        arguments = [copies[position] for position in op.binding.get_values()]
        self.machine.launch(op.kernel.root_reference.data, (x, y, z), arguments, shared_bytes)
        return [copies[position] for position in op.written]


_RULES: dict[type[Operation], Callable[..., list[Array]]] = {
    **expr.RULES,
    **effects.RULES,
    ssa.ComputeOp: Call.compute,
    ssa.LoadConstantOp: Call.load_constant,
    ssa.BindOp: Call.bind,
    ssa.CheckOp: Call.check,
    ssa.LaunchOp: Call.launch,
}
