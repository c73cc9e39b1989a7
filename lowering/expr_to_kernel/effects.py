"""Host code for the loads, stores, clocks and forks of `ssa`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Operation, SSAValue

from cubelet.core import dims
from cubelet.core.dtypes import U64
from cubelet.core.weights import Weight
from cubelet.dialects import kernel, ssa
from cubelet.dialects.ssa import spec_of
from cubelet.dialects.ssa.effects import OUTSIDE_MEMORY
from cubelet.dialects.storage_types import ArrayType
from cubelet.dialects.types import INDEX_TYPE
from cubelet.lowering.expr_to_kernel.kernels import flat_type
from cubelet.passes.expr.liveness import is_array

if TYPE_CHECKING:
    from cubelet.lowering.expr_to_kernel.host import HostBuilder


def _place(host: "HostBuilder", op: ssa.LoadOp | ssa.StoreOp, tensor: SSAValue) -> SSAValue:
    """The part of the op's memory that holds the tensor, as a flat array."""
    emit, spec, offset = host.emit, spec_of(tensor), host.value(op.offset)
    host.check_size(tensor)
    count, size = emit.dim(spec.size), emit.constant(spec.dtype.size)
    room = emit.compute("div", emit.dim(spec_of(op.memory).size), size)
    # As unsigned numbers, negative ones are too large.
    start, length, end = (emit.cast(x, U64) for x in (offset, count, room))
    fits = emit.compute("le", length, emit.compute("sub", end, start))
    is_inside = emit.compute("and", emit.compute("le", start, end), fits)
    emit.require(is_inside, "index", OUTSIDE_MEMORY, count, offset, room)
    first_byte = emit.compute("mul", offset, size)
    return host.view(host.value(op.memory), first_byte, (spec.size,), flat_type(tensor))


def _load(host: "HostBuilder", op: ssa.LoadOp) -> None:
    emit = host.emit
    for extent in spec_of(op.result).shape:
        if not dims.at_most(0, extent):
            is_valid = emit.compute("ge", emit.dim(extent), emit.constant(0))
            message = "an extent cannot be negative, but is {}"
            emit.require(is_valid, "value", message, emit.dim(extent))
    place = _place(host, op, op.result)
    is_view = is_array(op.result)
    host.values[op.result] = place if is_view else emit.read(place, emit.constant(0), flat=True)


def _store(host: "HostBuilder", op: ssa.StoreOp) -> None:
    emit, place, value = host.emit, _place(host, op, op.value), host.value(op.value)
    if is_array(op.value):
        emit.emit(kernel.CopyOp, (value, place))
    else:
        emit.write(value, place, emit.constant(0), flat=True)


def _clock(host: "HostBuilder", op: ssa.ClockOp) -> None:
    host.values[op.result] = host.emit.value(kernel.ClockOp, (), INDEX_TYPE)


def _fork(host: "HostBuilder", op: ssa.ForkOp) -> None:
    """The functions stand earlier, so they are host code already, with their weights listed."""
    emit, module = host.emit, cast(Operation, host.function.parent_op())
    lowered = {f.sym_name.data: f for f in module.regions[0].ops if isinstance(f, func.FuncOp)}
    callees = [lowered[name.root_reference.data] for name in op.functions]
    operands, arguments = iter(op.arguments), list[SSAValue]()
    for callee in callees:
        listed = cast(ArrayAttr[StringAttr], callee.attributes.get("weights", ()))
        weights = [Weight.from_text(text.data) for text in listed]
        types = callee.function_type.inputs.data
        for type, tensor in zip(types[: len(types) - len(weights)], operands, strict=False):
            value = host.value(tensor)
            if isinstance(type, ArrayType):
                value = host.view(value, 0, spec_of(tensor).shape, type)
            arguments.append(value)
        for weight, type in zip(weights, types[len(types) - len(weights) :], strict=True):
            if weight not in host.weights:
                host.weights[weight] = host.parameter(weight.name, type)
            arguments.append(host.weights[weight])
    outputs = [type for callee in callees for type in callee.function_type.outputs]
    made = emit.emit(kernel.ForkOp, arguments, outputs, {"functions": op.functions})
    for result, value in zip(op.results, made.results, strict=True):
        shape = spec_of(result).shape
        for axis, name in enumerate(map(dims.name_of, shape)):
            if name and name not in emit.symbols:
                emit.symbols[name] = emit.shape(value, axis)
        if shape:
            host.check_shape(f"result {result.index}", value, shape, "value")
            value = host.view(value, 0, (spec_of(result).size,), flat_type(result))
        host.values[result] = value


EFFECTS: dict[type[Operation], Callable[..., None]] = {
    ssa.LoadOp: _load,
    ssa.StoreOp: _store,
    ssa.ClockOp: _clock,
    ssa.ForkOp: _fork,
}
