"""Rules for ops that need the runtime: faults, printing, launches and memory."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects import func
from xdsl.ir import SSAValue

from cubelet.core import abi
from cubelet.dialects import kernel, simd
from cubelet.dialects.locations import source_of
from cubelet.dialects.reporting import MessageOp
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.types import dtype_of
from cubelet.lowering.llvm.arrays import load_slots, store_slots
from cubelet.lowering.llvm.function import THREAD, Function
from cubelet.lowering.llvm.rules import rule
from cubelet.lowering.llvm.tile_products import configure_tiles
from cubelet.lowering.llvm.writer import Value, integer, pointer


def _add_site(fn: Function, op: MessageOp, fault: str | None, values: Sequence[SSAValue]) -> int:
    cube_dim = fn.op.cube_dim if isinstance(fn.op, simd.FuncOp) else None
    labels, dtypes = tuple(op.label_texts), tuple(map(dtype_of, values))
    site = abi.Site(fault, op.template.data, labels, dtypes, source_of(op), cube_dim)
    return fn.program.add_site(site)


def _slots(fn: Function, values: Sequence[Value]) -> Value:
    slots = fn.buffer("arguments", 8 * len(values))
    store_slots(fn, slots, values)
    return slots


def fail_at(fn: Function, site: int) -> None:
    fn.store(integer(site), fn.thread_word(abi.Thread.SITE), "align 8")
    fn.fail(abi.Status.FAULT)


@rule(simd.FailOp)
def emit_fail(fn: Function, op: simd.FailOp) -> None:
    if isinstance(fn.op, simd.FuncOp):
        fn.store(fn.value(op.unit), fn.thread_word(abi.Thread.UNIT), "align 8")
    store_slots(fn, fn.thread_word(abi.Thread.VALUES), fn.parts(op.values))
    fail_at(fn, _add_site(fn, op, op.fault.data, op.values))
    fn.enter(fn.join("unreachable"))


@rule(simd.PrintOp)
def emit_print(fn: Function, op: simd.PrintOp) -> None:
    site, slots = integer(_add_site(fn, op, None, op.values)), _slots(fn, fn.parts(op.values))
    callee = fn.program.runtime_function("cubelet_print")
    fn.pass_on(fn.call("i32", None, callee, THREAD, site, slots))
    configure_tiles(fn)


@rule(kernel.LaunchOp)
def emit_launch(fn: Function, op: kernel.LaunchOp) -> None:
    record = pointer("@" + fn.program.symbol(fn.program.calls.find(op, op.kernel.string_value())))
    counts = fn.parts((op.count_x, op.count_y, op.count_z))
    shared = integer(0) if op.shared_bytes is None else fn.value(op.shared_bytes)
    slots = _slots(fn, [*counts, shared, *fn.parts(op.arguments)])
    callee = fn.program.runtime_function("cubelet_launch")
    fn.pass_on(fn.call("i32", None, callee, THREAD, record, slots))


@rule(kernel.AllocateOp)
def emit_allocate(fn: Function, op: kernel.AllocateOp) -> None:
    size = fn.value(op.size)
    address = fn.call("ptr", None, fn.program.runtime_function("cubelet_allocate"), THREAD, size)
    denied, granted = fn.fork(fn.compare("eq", address, pointer("null")), expected=False)
    fn.enter(denied)
    fn.fail(abi.Status.NO_MEMORY)
    fn.enter(granted)
    fn.bind(op.results, [address, size, integer(1)])


@rule(kernel.ReleaseOp)
def emit_release(fn: Function, op: kernel.ReleaseOp) -> None:
    callee = fn.program.runtime_function("cubelet_free")
    fn.do(f"call void @{callee}({THREAD}, {fn.arrays[op.array].address})")


@rule(kernel.CopyOp)
def emit_copy(fn: Function, op: kernel.CopyOp) -> None:
    source, target = fn.arrays[op.source], fn.arrays[op.target]
    size = fn.binary("mul", target.extents[0], integer(spec_of(op.target).dtype.size))
    fn.do(f"call void @llvm.memmove({target.address}, {source.address}, {size}, i1 false)")


@rule(kernel.ClockOp)
def emit_clock(fn: Function, op: kernel.ClockOp) -> None:
    fn.define(op.result, fn.call("i64", None, fn.program.runtime_function("cubelet_clock"), THREAD))


@rule(kernel.ForkOp)
def emit_fork(fn: Function, op: kernel.ForkOp) -> None:
    """One buffer holds all arguments, then all results, and then the table of tasks."""
    program, arguments = fn.program, fn.parts(op.arguments)
    results = fn.part_types(op.result_types)
    table_start = len(arguments) + len(results)
    words = fn.buffer("fork", 8 * (table_start + abi.TASK_WORDS * len(op.functions)))
    store_slots(fn, words, arguments)
    table: list[Value] = []
    starts = [0, len(arguments)]
    for name in op.functions:
        callee = cast(func.FuncOp, program.calls.find(op, name.string_value()))
        signature = callee.function_type
        counts = [len(fn.part_types(types)) for types in (signature.inputs, signature.outputs)]
        places = [fn.advance(words, "i64", integer(start)) for start in starts]
        table += [
            pointer("@" + program.entry_symbol(callee)),
            *places,
            *map(integer, (counts[1], 0)),
        ]
        starts = [start + count for start, count in zip(starts, counts, strict=True)]
    store_slots(fn, tasks := fn.advance(words, "i64", integer(table_start)), table)
    record = f"fork.{len(program.definitions)}"
    program.definitions[record] = (
        f"@{record} = internal global {abi.FORK_RECORD_TYPE} zeroinitializer"
    )
    run, count = program.runtime_function("cubelet_fork"), integer(len(op.functions))
    fn.pass_on(fn.call("i32", None, run, THREAD, pointer("@" + record), tasks, count))
    fn.bind(op.results, load_slots(fn, fn.advance(words, "i64", integer(len(arguments))), results))
