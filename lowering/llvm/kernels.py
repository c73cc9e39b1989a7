"""A `simd.func` as the runtime calls it: a loop over a range of cubes, and a record."""

import math
from functools import reduce

from cubelet.core import abi
from cubelet.dialects import simd, variable
from cubelet.lowering.llvm.arrays import SHARED_BYTES, SIZED_AT_LAUNCH, load_slots, plain_type
from cubelet.lowering.llvm.function import Function, refusal
from cubelet.lowering.llvm.loops import estimate_cost
from cubelet.lowering.llvm.program import Program
from cubelet.lowering.llvm.rules import rule
from cubelet.lowering.llvm.tallies import hand_in, open_tallies
from cubelet.lowering.llvm.tile_products import configure_tiles, release_tiles
from cubelet.lowering.llvm.writer import Join, Value, integer, pointer

_PARAMETERS = (
    "ptr noalias readonly %slots, ptr noalias %thread,"
    f" ptr noalias align {abi.ALIGNMENT} %scratch, i64 %first_cube, i64 %end_cube"
)
_CUBE = integer("%cube")
_POSITIONS = [integer(f"%cube_{axis}") for axis in "xyz"]
_COUNTS = [integer(f"%count_{axis}") for axis in "xyz"]


def emit_kernel(program: Program, op: simd.FuncOp) -> abi.Entry:
    fn, arguments = Function(program, op), op.body.block.args
    for index, word in enumerate([*_COUNTS, SHARED_BYTES]):
        address = fn.advance(pointer("%slots"), "i64", integer(index))
        fn.do(f"{word.text} = load i64, {address}, align 8, !range !{{i64 0, i64 {1 << 62}}}")
    slots = fn.advance(pointer("%slots"), "i64", integer(abi.GRID_SLOTS))
    fn.bind(arguments, load_slots(fn, slots, fn.part_types(value.type for value in arguments)))

    cubes = fn.binary("sub", integer("%end_cube"), integer("%first_cube"))
    tallies = open_tallies(fn, fn.binary("mul", cubes, integer(math.prod(op.cube_dim))))
    configure_tiles(fn)
    _loop_over_cubes(fn, op)
    release_tiles(fn)
    hand_in(fn, tallies)
    fn.do(f"ret i32 {abi.Status.OK.value}")
    if fn.failure.edges:
        (status,) = fn.enter(fn.failure)
        fn.store(_CUBE, fn.thread_word(abi.Thread.CUBE), "align 8")
        release_tiles(fn)
        hand_in(fn, tallies)
        fn.do(f"ret {status}")
    fn.prologue.append(
        f"{SIZED_AT_LAUNCH.text} = getelementptr i8, ptr %scratch, i64 {fn.scratch_bytes}"
    )

    symbol, cost = program.symbol(op), estimate_cost(program, op)
    # Left alone, LLVM may spill vectors to a stack on which they straddle cache lines.
    alignment = f"alignstack({program.target.vector_bytes})"
    program.definitions[symbol] = (
        fn.definition(f"internal i32 @run.{symbol}({_PARAMETERS}) {alignment} #0")
        + f"\n\n@{symbol} = global {abi.KERNEL_RECORD_TYPE} {{ ptr @run.{symbol},"
        f" i64 {fn.scratch_bytes}, i64 {cost}, [5 x i64] zeroinitializer }}, align 64"
    )
    types = (plain_type(argument.type) for argument in arguments)
    parameters = tuple(map(abi.Parameter, op.parameter_names, types))
    return abi.Entry(op.sym_name.data, symbol, parameters, (), op.cube_dim, fn.scratch_bytes, cost)


def _loop_over_cubes(fn: Function, op: simd.FuncOp) -> None:
    """Divide once to find the first cube's position, then count as an odometer does."""
    first, one = integer("%first_cube"), integer(1)
    row = fn.binary("udiv", first, _COUNTS[0])
    start = (
        fn.binary("urem", first, _COUNTS[0]),
        fn.binary("urem", row, _COUNTS[1]),
        fn.binary("udiv", row, _COUNTS[1]),
    )
    loop = Join("each_cube", [_CUBE, *_POSITIONS])
    fn.jump(loop, [first, *start])
    fn.enter(loop)
    fn.emit_ops(op.body.block)

    following: list[Value] = [fn.binary("add nuw nsw", _CUBE, one)]
    carry = one
    for position, count in zip(_POSITIONS, _COUNTS, strict=True):
        moved = fn.binary("add nuw nsw", position, carry)
        wraps = fn.compare("eq", moved, count)
        following.append(fn.select(wraps, integer(0), moved))
        carry = fn.convert("zext", wraps, "i64")
    more, done = fn.fork(fn.compare("ult", following[0], integer("%end_cube")))
    fn.enter(more)
    fn.jump(loop, following, fn.program.loop_hint())
    fn.enter(done)


@rule(*(op for (name, _), op in variable.POSITIONS.items() if name in ("cube_pos", "cube_count")))
def emit_position(fn: Function, op: variable.PositionOp) -> None:
    if not isinstance(fn.op, simd.FuncOp):
        raise refusal(op, " outside a kernel")
    if op.AXIS is not None:
        value = (_POSITIONS if op.FAMILY == "cube_pos" else _COUNTS)[op.AXIS]
    elif op.FAMILY == "cube_pos":
        value = _CUBE
    else:
        value = reduce(lambda product, count: fn.binary("mul", product, count), _COUNTS)
    fn.define(op.result, value)
