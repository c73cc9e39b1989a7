"""The nodes that need no control flow."""

from collections.abc import Callable
from typing import Any

from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import graph
from cubelet.dialects.graph import Access, Node, functions, signatures
from cubelet.lowering.graph_to_ssa.caches import CacheAccess
from cubelet.lowering.graph_to_ssa.frame import Frame, Value
from cubelet.lowering.graph_to_ssa.operations import apply_operation, broadcast, literal
from cubelet.lowering.graph_to_ssa.packing import wrap


def _assign(frame: Frame, node: graph.AssignOp) -> None:
    frame.scope.values.pop(node.variable.data, None)


def _op(frame: Frame, node: graph.OpOp) -> None:
    b, name, options = frame.b, node.operation, node.options
    inputs = [frame.operand(x) if isinstance(x, Access) else x for x in node.inputs.data]
    types = [x.element if isinstance(x, Value) else x for x in inputs]
    operands = [x.tensor if isinstance(x, Value) else x for x in inputs]
    if (function := signatures.ssa_function(name)) is None:
        element = signatures.result_element(name, types, options)
        for key, value in node.options.items():
            if isinstance(value, Access):
                options[key] = frame.scalar(value.name, f"the attribute '{key}'")
        given = next(x.element for x in inputs if isinstance(x, Value))
        result = apply_operation(b, name, given, operands, options, element)
    else:
        elements = functions.typed_operands(function, types)
        for place, (x, element) in enumerate(zip(inputs, elements, strict=True)):
            if not isinstance(x, Value):
                signatures.verify_literals([x], element)
                operands[place] = literal(b, x, element.dtype)
        tensors: Any = operands
        tensors = broadcast(b, tensors) if function in SCALAR_OPS and tensors else tensors
        result = functions.apply_function(b, function, tensors, options, frame.position)
        result = wrap(b, result, element := functions.function_element(result, elements, options))
    frame.put(node.output.data, Value(result, element))


def _fence(frame: Frame, node: Node) -> None:
    frame.barrier()


def _cache_read(frame: Frame, node: graph.CacheReadOp) -> None:
    access = node.cache.data
    is_cache = access.name in frame.layout.caches
    value = CacheAccess(frame, access).read() if is_cache else frame.get(access.name)
    frame.put(node.output.data, value)


def _cache_write(frame: Frame, node: graph.CacheWriteOp) -> None:
    access, value = node.cache.data, frame.operand(node.source.data)
    if access.name in frame.layout.caches:
        CacheAccess(frame, access).write(value)
    else:
        frame.put(access.name, value)


def _count(frame: Frame, node: graph.CountOp) -> None:
    b, (tensor, element) = frame.b, frame.get(node.target.data)
    if element.is_integer:
        result = b.compute("add", tensor, element.dtype.wrap(node.change))
    else:
        result = apply_operation(b, "add", element, [tensor, node.change], {}, element)
    frame.put(node.target.data, Value(result, element))


def _cache_reset(frame: Frame, node: graph.CacheResetOp) -> None:
    if (access := node.cache.data).name in frame.layout.caches:
        CacheAccess(frame, access).reset()
    else:
        frame.scope.values[access.name] = frame.first_value(frame.symbols.variables[access.name])


def _transfer(frame: Frame, node: graph.TransferOp) -> None:
    frame.put(node.output.data, frame.operand(node.source.data))


RULES: dict[type[Node], Callable[[Frame, Any], None]] = {
    graph.AssignOp: _assign,
    graph.OpOp: _op,
    graph.BarrierOp: _fence,
    graph.DepOp: _fence,
    graph.CacheReadOp: _cache_read,
    graph.CacheWriteOp: _cache_write,
    graph.CacheIncrementOp: _count,
    graph.CacheDecrementOp: _count,
    graph.CacheResetOp: _cache_reset,
    graph.TransferOp: _transfer,
}
