"""The rules of `expr`. The plan changes no value, so only the operations count."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from xdsl.ir import Operation

from cubelet.core import dims
from cubelet.dialects import expr
from cubelet.dialects.ssa import references
from cubelet.interpreter.lanes import Array

if TYPE_CHECKING:
    from cubelet.interpreter.ssa import Call


def _node(call: "Call", op: expr.NodeOp, *operands: Array) -> list[Array]:
    if op.operation == "pack":
        return [operands[0].astype(op.spec.dtype.numpy, copy=False)]
    if op.operation != "partial_reduce":
        return [call.apply(op.operation, op.parameters, op.spec, operands)]
    (x,), given = operands, {name: op.parameters[name] for name in ("kind", "axes")}
    run, axis = dims.evaluate(op.parameters["run"], call.symbols), given["axes"][0]
    parts = np.split(x, range(run, x.shape[axis], run), axis) if x.shape[axis] else []
    results = [references.evaluate("reduce", [part], given, op.spec.dtype) for part in parts]
    shape: Any = op.spec.substitute(call.symbols).shape
    return [np.array(results, x.dtype).reshape(shape)]


def _group(call: "Call", op: expr.GroupOp, *operands: Array) -> list[Array]:
    *body, end = op.body.block.ops
    call.values.update(zip(op.body.block.args, operands, strict=True))
    for inner in body:
        call.step(inner)
    return [call.values[x] for x in cast(Operation, end).operands]


RULES: dict[type[Operation], Callable[..., list[Array]]] = {
    expr.NodeOp: _node,
    expr.GroupOp: _group,
}
"""Nodes and groups stand in an `ssa.func`, whose call runs them."""
