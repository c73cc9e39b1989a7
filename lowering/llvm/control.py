"""Rules for branches, loops and calls.

Three optional attributes guide LLVM: `likely` or `unlikely` on `scf.if`, and `unroll = n` on
`scf.while`.
"""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Region, SSAValue

from cubelet.core import abi
from cubelet.core.errors import CompileError
from cubelet.dialects import simd
from cubelet.dialects.dominance import reverse_postorder
from cubelet.dialects.locations import source_of
from cubelet.dialects.reporting import MessageOp
from cubelet.lowering.llvm.arrays import load_slots
from cubelet.lowering.llvm.function import THREAD, Function, refusal
from cubelet.lowering.llvm.loops import (
    CountedLoop,
    as_counted,
    is_tested_last,
    may_never_end,
    strip_length,
)
from cubelet.lowering.llvm.rules import rule
from cubelet.lowering.llvm.tile_products import configure_tiles
from cubelet.lowering.llvm.writer import Join, Value, integer, pointer
from cubelet.passes.structure import conjuncts

_MAX_UNROLL = 64


def _join_for(fn: Function, stem: str, values: Sequence[SSAValue]) -> Join:
    return fn.join(stem, fn.part_types((value.type for value in values), held=True))


def _is_cold(region: Region) -> bool:
    return any(isinstance(op, MessageOp) for block in region.blocks for op in block.ops)


@rule(scf.IfOp)
def emit_if(fn: Function, op: scf.IfOp) -> None:
    then_is_rare = "unlikely" in op.attributes or _is_cold(op.true_region)
    else_is_rare = "likely" in op.attributes or _is_cold(op.false_region)
    expected = None if then_is_rare == else_is_rare else else_is_rare
    end = _join_for(fn, "endif", op.results)
    for branch, region in zip(fn.fork(fn.value(op.cond), expected), op.regions, strict=True):
        fn.enter(branch)
        yielded = fn.emit_ops(region.block).operands if region.blocks else ()
        if then_is_rare and region is op.true_region and op.results:
            fn.do("call void @llvm.sideeffect()")  # Or LLVM would turn the branch into a select.
        fn.jump(end, fn.parts(yielded, held=True))
    fn.bind(op.results, fn.enter(end))


@rule(scf.WhileOp)
def emit_while(fn: Function, op: scf.WhileOp) -> None:
    counted = None if fn.is_helper or "unchecked" in fn.op.properties else as_counted(op)
    if counted and (length := strip_length(op, counted)):
        _emit_in_strips(fn, op, counted, length)
        return
    before, after = op.before_region.block, op.after_region.block
    header = _join_for(fn, "loop", before.args)
    countdown = None
    if not fn.is_helper and may_never_end(op):
        countdown = _new_countdown(fn)
        fn.store(integer(abi.POLL_INTERVAL), countdown, "align 8")
    fn.jump(header, fn.parts(op.operands, held=True))

    fn.bind(before.args, fn.enter(header))
    condition, *forwarded = fn.emit_ops(before).operands
    passed = fn.parts(forwarded, held=True)
    # Each term has its own branch, so that one which waits for memory does not delay the others.
    terms, end = conjuncts(condition), fn.join("done")
    for term in terms:
        goes_on, stops = fn.fork(fn.value(term), expected=True if len(terms) > 1 else None)
        fn.enter(stops)
        fn.jump(end)
        fn.enter(goes_on)
    fn.bind(after.args, passed)
    carried = fn.parts(fn.emit_ops(after).operands, held=True)
    if countdown:
        _poll(fn, countdown)
    fn.jump(header, carried, fn.program.loop_hint(_unroll_count(op)))

    fn.enter(end)
    fn.bind(op.results, passed)


def _emit_in_strips(fn: Function, op: scf.WhileOp, counted: CountedLoop, length: int) -> None:
    """A loop that may be long polls between strips of iterations, so that each costs no more."""
    before, after = op.before_region.block, op.after_region.block
    if op.is_ancestor(counted.stop.owner):
        stop = integer(int(cast(simd.ConstantOp, counted.stop.owner).value))
    else:
        stop = fn.value(counted.stop)
    strip = _join_for(fn, "strip", [counted.start, *before.args])
    fn.jump(strip, fn.parts([counted.start, *op.operands], held=True))

    start, *arguments = fn.enter(strip)
    reach = fn.call("i64", None, "llvm.sadd.sat", start, integer(length))
    limit = fn.call("i64", None, "llvm.smin" if length > 0 else "llvm.smax", reach, stop)
    fn.jump(header := _join_for(fn, "loop", before.args), arguments)

    fn.bind(before.args, arguments := fn.enter(header))
    condition, *forwarded = fn.emit_ops(before).operands
    passed, tested = fn.parts(forwarded, held=True), fn.value(counted.tested)
    body, paused = fn.fork(fn.compare("slt" if length > 0 else "sgt", tested, limit))

    fn.enter(body)
    fn.bind(after.args, passed)
    carried = fn.parts(fn.emit_ops(after).operands, held=True)
    fn.jump(header, carried, fn.program.loop_hint(_unroll_count(op)))

    fn.enter(paused)
    unfinished, end = fn.fork(fn.value(condition), expected=False)
    fn.enter(unfinished)
    _call_poll(fn)
    if is_tested_last(op):
        arguments = fn.parts(fn.emit_ops(after).operands, held=True)
    fn.jump(strip, [tested, *arguments])

    fn.enter(end)
    fn.bind(op.results, passed)


def _unroll_count(op: scf.WhileOp) -> int:
    count = op.attributes.get("unroll")
    return min(count.value.data, _MAX_UNROLL) if isinstance(count, IntegerAttr) else 1


def _new_countdown(fn: Function) -> Value:
    countdown = pointer(fn.fresh("%countdown"))
    fn.prologue += [
        f"{countdown.text} = alloca i64, align 8",
        f"store i64 {abi.POLL_INTERVAL}, {countdown}, align 8",
    ]
    return countdown


def _poll(fn: Function, countdown: Value) -> None:
    """Now and then, let the runtime stop a loop that might never end."""
    left = fn.binary("sub", fn.load("i64", None, countdown, "align 8"), integer(1))
    fn.store(left, countdown, "align 8")
    due, later = fn.fork(fn.compare("eq", left, integer(0)), expected=False)
    fn.enter(due)
    fn.store(integer(abi.POLL_INTERVAL), countdown, "align 8")
    _call_poll(fn)
    fn.jump(later)
    fn.enter(later)


def _call_poll(fn: Function) -> None:
    callee = fn.program.runtime_function("cubelet_poll")
    effects = "memory(argmem: readwrite, inaccessiblemem: readwrite)"  # It touches no array.
    fn.pass_on(fn.let("i32", None, f"call i32 @{callee}({THREAD}) cold {effects}"))
    configure_tiles(fn)  # Python's signal handlers may have run.


def emit_blocks(fn: Function, region: Region, end: Join) -> None:
    """Emit the body of a `func.func`, whose results go to `end`."""
    blocks = reverse_postorder(region)
    joins = {block: _join_for(fn, "block", block.args) for block in blocks}
    fn.jump(joins[blocks[0]], fn.parts(blocks[0].args, held=True))
    entered: set[Block] = set()

    def branch(to: Block, arguments: Sequence[SSAValue]) -> None:
        parts = fn.parts(arguments, held=True)
        if to in entered:
            _poll(fn, _new_countdown(fn))
        fn.jump(joins[to], parts)

    for block in blocks:
        entered.add(block)
        fn.bind(block.args, fn.enter(joins[block]))
        last = fn.emit_ops(block)
        if isinstance(last, func.ReturnOp):
            fn.jump(end, fn.parts(last.operands))
            continue
        from xdsl.dialects import cf  # Kernels have no use for it.

        if isinstance(last, cf.BranchOp):
            branch(last.successor, last.arguments)
        elif isinstance(last, cf.ConditionalBranchOp):
            yes, no = fn.fork(fn.value(last.cond))
            fn.enter(yes)
            branch(last.then_block, last.then_arguments)
            fn.enter(no)
            branch(last.else_block, last.else_arguments)
        else:
            raise refusal(last)


def parts_in_slots(fn: Function, callee: func.FuncOp) -> list[Value]:
    """The results that a function stores through its last parameter: all of host code's.

    It may have hundreds, and LLVM takes cubic time over a struct of them.
    """
    parts = fn.part_types(callee.function_type.outputs)
    return [] if callee in fn.program.calls.helpers or any(part.width for part in parts) else parts


def returned_parts(fn: Function, callee: func.FuncOp) -> list[Value]:
    """The fields of the struct that a function returns. One that can fail leads with a status."""
    status = [] if callee in fn.program.calls.helpers else [Value("i32", None, "")]
    parts = [] if parts_in_slots(fn, callee) else fn.part_types(callee.function_type.outputs)
    return [*status, *parts]


def struct_of(fields: Sequence[Value]) -> str:
    return f"{{{', '.join(field.type for field in fields)}}}"


def call(
    fn: Function, callee: func.FuncOp, arguments: Sequence[Value], slots: Value | None = None
) -> list[Value]:
    """Call a function, pass on its failure, and give the parts of its results.

    Those that it stores in the given `slots` are left there.
    """
    can_fail, fields = callee not in fn.program.calls.helpers, returned_parts(fn, callee)
    arguments = [THREAD, *arguments] if can_fail else arguments
    if stored := parts_in_slots(fn, callee):
        arguments = [*arguments, slots or fn.buffer("returned", 8 * len(stored))]
    returned = fn.call(struct_of(fields), None, fn.program.symbol(callee), *arguments)
    parts = [
        fn.let(field.element, field.width, f"extractvalue {returned}, {index}")
        for index, field in enumerate(fields)
    ]
    if can_fail:
        fn.pass_on(parts.pop(0))
    return load_slots(fn, arguments[-1], stored) if stored and not slots else parts


@rule(func.CallOp)
def emit_call(fn: Function, op: func.CallOp) -> None:
    callee = fn.program.calls.callee(op)
    if isinstance(fn.op, simd.FuncOp) and callee not in fn.program.calls.helpers:
        raise CompileError(
            f"a kernel cannot call '{callee.sym_name.data}'",
            source_of(op),
            "It may call private functions of scalars and vectors, without effects or recursion.",
        )
    fn.bind(op.results, call(fn, callee, fn.parts(op.operands)))
