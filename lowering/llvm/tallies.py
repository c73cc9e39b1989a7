"""`simd.tally`: a thread opens it before its run of cubes, and hands it in however the run ends."""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

from xdsl.ir import SSAValue

from cubelet.dialects import simd
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.variable.storage import scalar_count
from cubelet.lowering.llvm.arrays import reserve_scratch
from cubelet.lowering.llvm.atomics import update_atomically
from cubelet.lowering.llvm.function import Function
from cubelet.lowering.llvm.memory import Place
from cubelet.lowering.llvm.rules import rule
from cubelet.lowering.llvm.types import llvm_constant, llvm_type
from cubelet.lowering.llvm.writer import Value, integer

_UPDATES_OF_A_UNIT = 8
"""A guess, for judging whether a run makes enough updates to repay handing a tally in."""


class Tally(NamedTuple):
    kind: str
    own: Place
    shared: Place
    length: Value
    """The scalars in use, which are none unless it is open."""

    @property
    def neutral(self) -> Value:
        dtype = self.own.dtype
        return Value(llvm_type(dtype), None, llvm_constant(dtype.neutral(self.kind), dtype))


def _count_up(fn: Function, length: Value, body: Callable[[Value], object]) -> None:
    header = fn.join("each_scalar", [integer(0)])
    fn.jump(header, [integer(0)])
    (index,) = fn.enter(header)
    more, done = fn.fork(fn.compare("ult", index, length))
    fn.enter(more)
    body(index)
    fn.jump(header, [fn.binary("add", index, integer(1))])
    fn.enter(done)


def _span(fn: Function, array: SSAValue) -> tuple[Value, Value]:
    """The address of an array's lowest byte, and the one after its highest."""
    spec, (address, extents, strides, _) = spec_of(array), fn.arrays[array]
    low, high = integer(0), integer(spec.item_width or 1)
    for extent, stride in zip(extents, strides, strict=True):
        reach = fn.binary("mul", fn.binary("sub", extent, integer(1)), stride)
        low = fn.binary("add", low, fn.call("i64", None, "llvm.smin", reach, integer(0)))
        high = fn.binary("add", high, fn.call("i64", None, "llvm.smax", reach, integer(0)))
    scalar = f"i{8 * spec.dtype.size}"
    return fn.advance(address, scalar, low), fn.advance(address, scalar, high)


def _open(fn: Function, op: simd.TallyOp, updates: Value) -> Tally:
    spec, array = spec_of(op.array), fn.arrays[op.array]
    length = reduce(partial(fn.binary, "mul"), array.extents, integer(spec.item_width or 1))
    is_open = fn.compare("ule", length, integer(scalar_count(op.tally) or 0))
    is_open = fn.binary("and", is_open, fn.compare("ule", length, updates))
    start, end = _span(fn, op.array)
    for other in fn.op.body.block.args:
        if other in fn.arrays and other is not op.array:
            low, high = _span(fn, other)
            is_apart = fn.binary("or", fn.compare("ule", high, start), fn.compare("ule", end, low))
            is_open = fn.binary("and", is_open, is_apart)
    fn.arrays[op.tally] = own = reserve_scratch(fn, op.tally)
    fn.define(op.is_open, is_open)
    places = (Place(each.address, spec.dtype, each.tag) for each in (own, array))
    tally = Tally(op.kind.data, *places, length=fn.select(is_open, length, integer(0)))
    _count_up(fn, tally.length, lambda index: tally.own.moved(fn, index).store(fn, tally.neutral))
    return tally


def open_tallies(fn: Function, units: Value) -> list[Tally]:
    """For a run of so many units."""
    ops = [op for op in fn.op.body.block.ops if isinstance(op, simd.TallyOp)]
    return [_open(fn, op, fn.binary("mul", units, integer(_UPDATES_OF_A_UNIT))) for op in ops]


def hand_in(fn: Function, tallies: list[Tally]) -> None:
    def merge(tally: Tally, index: Value) -> None:
        value, bits = tally.own.moved(fn, index).load(fn), f"i{tally.own.dtype.bits}"
        sides = (fn.convert("bitcast", each, bits) for each in (value, tally.neutral))
        changed, untouched = fn.fork(fn.compare("ne", *sides))
        fn.enter(changed)
        update_atomically(fn, tally.kind, tally.shared.moved(fn, index), value)
        fn.jump(untouched)
        fn.enter(untouched)

    for tally in tallies:
        _count_up(fn, tally.length, partial(merge, tally))


@rule(simd.TallyOp)
def emit_tally(fn: Function, op: simd.TallyOp) -> None:
    """`open_tallies` has defined its results, ahead of the loop over cubes."""
