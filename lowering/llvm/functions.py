"""A `func.func`: a pure helper, or host code with perhaps an entry point for Python."""

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.utils.hints import isa

from cubelet.core import abi
from cubelet.dialects.locations import source_of
from cubelet.lowering.llvm.arrays import load_slots, plain_type, store_slots
from cubelet.lowering.llvm.call_graph import is_public
from cubelet.lowering.llvm.control import (
    call,
    emit_blocks,
    parts_in_slots,
    returned_parts,
    struct_of,
)
from cubelet.lowering.llvm.function import THREAD, Function
from cubelet.lowering.llvm.program import Program
from cubelet.lowering.llvm.services import fail_at
from cubelet.lowering.llvm.writer import Value, integer, pointer

_OK = Value("i32", None, str(abi.Status.OK.value))
_RESULTS = pointer("%results")
_LONGEST_OPTIMIZED = 4000
"""Host code with more lines is a long row of launches. Optimising it takes quadratic time."""


def emit_function(program: Program, op: func.FuncOp) -> None:
    """A helper is inlined, unless it has the attribute `cold`."""
    fn, signature = Function(program, op), op.function_type
    parameters = [part._replace(text=fn.fresh()) for part in fn.part_types(signature.inputs)]
    fn.bind(op.body.blocks[0].args, parameters)
    depth = _count_call(fn) if op in program.calls.recursive else None
    end, fields = fn.join("return", fn.part_types(signature.outputs)), returned_parts(fn, op)
    slots = [_RESULTS] if parts_in_slots(fn, op) else []
    emit_blocks(fn, op.body, end)

    for exit in end, fn.failure:
        if exit.edges:
            values = fn.enter(exit)
            if depth:
                fn.store(depth, fn.thread_word(abi.Thread.DEPTH), "align 8")
            if exit is end and slots:
                store_slots(fn, _RESULTS, values)
                values = []
            _return(fn, fields, [_OK, *values] if exit is end and not fn.is_helper else values)

    listed = ", ".join(map(str, parameters if fn.is_helper else [THREAD, *parameters, *slots]))
    attributes = ["cold"] * ("cold" in op.attributes)
    if fn.is_helper:
        attributes += [
            "alwaysinline" if op in program.calls.inlined else "noinline",
            "memory(none)",
        ]
    elif fn.line_count > _LONGEST_OPTIMIZED:
        attributes += ["noinline", "optnone"]
    linkage = "" if fn.is_helper and is_public(op) else "internal "
    symbol = program.symbol(op)
    header = f"{linkage}{struct_of(fields)} @{symbol}({listed}) {' '.join([*attributes, '#0'])}"
    program.definitions[symbol] = fn.definition(header)


def _return(fn: Function, fields: Sequence[Value], values: Sequence[Value]) -> None:
    struct = Value(struct_of(fields), None, "zeroinitializer")
    for index, value in enumerate(values):
        struct = fn.let(struct.element, None, f"insertvalue {struct}, {value}, {index}")
    fn.do(f"ret {struct}")


def _count_call(fn: Function) -> Value:
    """Fail if calls are nested too deeply. Gives the depth to restore on the way out."""
    word = fn.thread_word(abi.Thread.DEPTH)
    depth = fn.load("i64", None, word, "align 8")
    allowed, too_deep = fn.fork(fn.compare("ult", depth, integer(abi.MAX_CALL_DEPTH)), True)
    fn.enter(too_deep)
    message = f"recursion is more than {abi.MAX_CALL_DEPTH} calls deep"
    fail_at(fn, fn.program.add_site(abi.Site("error", message, (), (), source_of(fn.op), None)))
    fn.enter(allowed)
    fn.store(fn.binary("add", depth, integer(1)), word, "align 8")
    return depth


def emit_entry(program: Program, op: func.FuncOp) -> abi.Entry:
    """The function by which the runtime calls `op`, with its arguments and results in slots."""
    fn, signature = Function(program, op), op.function_type
    arguments = load_slots(fn, pointer("%slots"), fn.part_types(signature.inputs))
    store_slots(fn, _RESULTS, call(fn, op, arguments, _RESULTS))
    fn.do(f"ret {_OK}")
    fn.do(f"ret {fn.enter(fn.failure)[0]}")

    symbol = program.entry_symbol(op)
    header = f"i32 @{symbol}(ptr %slots, {THREAD}, ptr %results) #0"
    program.definitions[symbol] = fn.definition(header)
    parameters = tuple(
        abi.Parameter(value.name_hint or f"arg{value.index}", plain_type(value.type))
        for value in op.body.blocks[0].args
    )
    results = tuple(map(plain_type, signature.outputs))
    listed = op.attributes.get("weights")
    weights = tuple(text.data for text in listed) if isa(listed, ArrayAttr[StringAttr]) else ()
    return abi.Entry(op.sym_name.data, symbol, parameters, results, weights=weights)
