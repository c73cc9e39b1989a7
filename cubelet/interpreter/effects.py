"""The rules of the loads, stores, clocks and forks of `ssa`."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from xdsl.ir import Operation

from cubelet.core.dtypes import DType
from cubelet.core.errors import KernelIndexError, KernelValueError
from cubelet.dialects import ssa
from cubelet.dialects.ssa.effects import OUTSIDE_MEMORY
from cubelet.interpreter.lanes import Array

if TYPE_CHECKING:
    from cubelet.interpreter.ssa import Call


def _place(memory: Array, offset: Array, dtype: DType, count: int) -> Array:
    start, room = int(offset), len(memory) // dtype.size
    if min(start, count) < 0 or start + count > room:
        raise KernelIndexError(OUTSIDE_MEMORY.format(count, start, room))
    return memory[start * dtype.size : (start + count) * dtype.size].view(dtype.numpy)


def _load(call: "Call", op: ssa.LoadOp, memory: Array, offset: Array) -> list[Array]:
    spec: Any = ssa.spec_of(op.result).substitute(call.symbols)
    if (least := min(spec.shape, default=0)) < 0:
        raise KernelValueError(f"an extent cannot be negative, but is {least}")
    return [_place(memory, offset, spec.dtype, spec.size).reshape(spec.shape).copy()]


def _store(_: "Call", op: ssa.StoreOp, value: Array, memory: Array, offset: Array) -> list[Array]:
    _place(memory, offset, ssa.spec_of(op.value).dtype, value.size)[:] = value.reshape(-1)
    return []


def _clock(call: "Call", op: ssa.ClockOp) -> list[Array]:
    return [np.array(time.monotonic_ns(), np.int64)]


def _fork(call: "Call", op: ssa.ForkOp, *_: Array) -> list[Array]:
    results: list[Array] = []
    for callee, operands in op.calls():
        inner = type(call)(call.machine, callee, call.weights)
        results += inner.run([call.values[x] for x in operands])
    call.define(op.results, results)
    for value, array in zip(op.results, results, strict=True):
        if array.shape != (spec := ssa.spec_of(value)).substitute(call.symbols).shape:
            wanted = f"'result {value.index}' must have the shape {list(spec.shape)}"
            raise KernelValueError(f"{wanted}, not {list(array.shape)}")
    return results


RULES: dict[type[Operation], Callable[..., list[Array]]] = {
    ssa.LoadOp: _load,
    ssa.StoreOp: _store,
    ssa.ClockOp: _clock,
    ssa.ForkOp: _fork,
}
