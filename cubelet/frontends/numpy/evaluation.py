"""What a tensor holds, where the trace can tell: when no array argument has gone into it."""

from typing import Any

from numpy.typing import NDArray
from xdsl.ir import Operation, SSAValue

from cubelet.core.dims import Dim
from cubelet.dialects import ssa
from cubelet.dialects.ssa import parameters, references
from cubelet.frontends.numpy.trace import Trace
from cubelet.passes.ssa.infer_shapes import KnownDims


def _sources(trace: Trace, value: SSAValue, stop_early: bool) -> list[SSAValue] | None:
    """All that `value` is computed from, and itself, operands first. None if that includes data."""
    order: dict[SSAValue, None] = {}
    pending = [value]
    while pending:
        op = (top := pending[-1]).owner
        if top in trace.early and (stop_early or not isinstance(op, Operation)):
            missing = []
        elif isinstance(op, ssa.ComputeOp | ssa.LoadConstantOp):
            if not ssa.symbols_used(op) <= trace.hints.keys():
                return None
            missing = [operand for operand in op.operands if operand not in order]
        else:
            return None
        if missing:
            pending += missing
        else:
            order[pending.pop()] = None
    return list(order)


def is_known(trace: Trace, value: SSAValue) -> bool:
    return _sources(trace, value, stop_early=True) is not None


def evaluate(trace: Trace, value: SSAValue) -> NDArray[Any] | None:
    """The elements, under guards on the scalars and extents that decide them."""
    if (sources := _sources(trace, value, stop_early=True)) is None:
        return None
    known: dict[SSAValue, Any] = {}
    for source in sources:
        op = source.owner
        if source in trace.early:
            known[source] = trace.fix(source)
        elif isinstance(op, ssa.LoadConstantOp):
            known[source] = trace.weights[op.weight.data] if op.weight else op.value
        elif isinstance(op, ssa.ComputeOp):
            for extent in parameters.dims_in(op.parameters_attr.data):
                trace.force(extent)
            given = {k: parameters.substitute(v, trace.hints) for k, v in op.parameters.items()}
            operands = [known[operand] for operand in op.inputs]
            known[source] = references.evaluate(
                op.function, operands, given, ssa.spec_of(source).dtype
            )
    return known[value]


def as_dim(trace: Trace, scalar: SSAValue) -> Dim | None:
    """An integer scalar as a dimension, as symbolic as can be. None if data decides it."""
    if (sources := _sources(trace, scalar, stop_early=False)) is None:
        return None
    known = KnownDims()
    for source in sources:
        if isinstance(source.owner, Operation):
            known.visit(source.owner)
    if scalar in known.elements:
        return trace.simplify(known.elements[scalar].item())
    if scalar in trace.early:
        return trace.dim_of(scalar)
    value = evaluate(trace, scalar)
    return None if value is None else int(value)
