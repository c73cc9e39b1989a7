"""Scalar operations on NumPy arrays, with the very bits that compiled code gives."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubelet.core.dtypes import DType, from_numpy
from cubelet.core.scalar_ops import SCALAR_OPS, ScalarOp
from cubelet.core.target import Target
from cubelet.lowering.scalar.values import Expansion, Machine, Value, Values


def evaluate(op: ScalarOp, operands: Sequence[Any], result: DType, target: Target) -> NDArray[Any]:
    """What `op` gives on `target`, but for the payloads of NaNs.

    The operands are NumPy scalars or arrays of the op's types, and are broadcast.
    """
    if op.exact:
        return op.evaluate(operands, result)
    machine = _NumPyMachine(target)
    values = [machine.value_of(operand) for operand in operands]
    return machine.apply(op.name, values, result).content


class _NumPyMachine(Machine):
    """An exact row is computed by its reference, so that compiled code can be judged by this."""

    is_vector = True

    def __init__(self, target: Target) -> None:
        self.target = target

    def value_of(self, numbers: Any) -> Value:
        array = np.asarray(numbers)
        dtype = from_numpy(array.dtype)
        assert dtype is not None
        return Value(self, dtype, array)

    def apply(self, function: str, operands: Values, result: DType) -> Value:
        if SCALAR_OPS[function].exact:
            return self.primitive(function, operands, result)
        return super().apply(function, operands, result)

    def primitive(self, function: str, operands: Values, result: DType) -> Value:
        if function == "mul_add" and not self.target.has_fma:
            return operands[0] * operands[1] + operands[2]
        arrays = [operand.content for operand in operands]
        return Value(self, result, SCALAR_OPS[function].evaluate(arrays, result))

    def constant(self, number: float, dtype: DType) -> Value:
        return Value(self, dtype, np.asarray(number, dtype.numpy))

    def lookup(self, table: NDArray[Any], index: Value) -> Value:
        return self.value_of(table[index.content])

    def if_any(self, condition: Value, then: Callable[[], Values], otherwise: Values) -> Values:
        return then() if condition.content.any() else otherwise

    def while_any(
        self, condition: Expansion, step: Callable[..., Values], values: Values
    ) -> Values:
        while condition(*values).content.any():
            values = step(*values)
        return values
