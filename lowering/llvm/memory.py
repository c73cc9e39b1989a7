"""Rules for loads and stores of neighbouring scalars, with or without a mask.

Where the CPU has no masked access, LLVM would branch on every lane. We never leave that to it.
"""

import math
from itertools import groupby
from typing import NamedTuple

from xdsl.ir import SSAValue

from cubelet.core.dtypes import DType
from cubelet.dialects import simd, variable
from cubelet.dialects.simd.memory import AccessOp
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.types import item_of
from cubelet.dialects.variable.storage import scalar_count
from cubelet.lowering.llvm import masks
from cubelet.lowering.llvm.arrays import from_memory, to_memory
from cubelet.lowering.llvm.function import Function
from cubelet.lowering.llvm.rules import rule
from cubelet.lowering.llvm.types import memory_type
from cubelet.lowering.llvm.vectors import reduce_mask
from cubelet.lowering.llvm.writer import Value, integer

_MAX_RUNS = 64
_MAX_RUNS_WITH_MASK_REGISTERS = 1

# It saves the few registers that it uses, so a call to it makes no hot loop spill.
_COPY_LANES = """\
define internal preserve_allcc void @{name}(ptr %to, ptr %from, i64 %mask) noinline #0 {{
start:
  br label %test
test:
  %left = phi i64 [%mask, %start], [%rest, %copy]
  %done = icmp eq i64 %left, 0
  br i1 %done, label %end, label %copy
copy:
  %lane = call i64 @llvm.cttz(i64 %left, i1 true)
  %source = getelementptr {element}, ptr %from, i64 %lane
  %target = getelementptr {element}, ptr %to, i64 %lane
  %value = load {element}, ptr %source, align 1
  store {element} %value, ptr %target, align 1
  %below = sub i64 %left, 1
  %rest = and i64 %left, %below
  br label %test
end:
  ret void
}}"""


class Place(NamedTuple):
    """The address of a scalar, and what LLVM should know of an access near it."""

    address: Value
    dtype: DType
    tag: str = ""

    @property
    def element(self) -> str:
        return memory_type(self.dtype)

    @property
    def suffix(self) -> str:
        return f"align {self.dtype.size}{self.tag}"

    def moved(self, fn: Function, count: Value) -> "Place":
        return self._replace(address=fn.advance(self.address, self.element, count))

    def load(self, fn: Function, width: int | None = None) -> Value:
        return fn.load(self.element, width, self.address, self.suffix)

    def store(self, fn: Function, value: Value) -> None:
        fn.store(value, self.address, self.suffix)


def place_of(fn: Function, op: AccessOp) -> Place:
    array, offset = op.operands[:2]
    start = Place(fn.arrays[array].address, spec_of(array).dtype, fn.arrays[array].tag)
    return start.moved(fn, fn.value(offset))


@rule(simd.LoadOp)
def emit_load(fn: Function, op: simd.LoadOp) -> None:
    place, width, mask = place_of(fn, op), item_of(op.result).width, op.mask
    if mask is None or width is None or _may_touch_all_lanes(op, width):
        value = place.load(fn, width)
    elif (runs := _active_runs(mask)) is not None:
        value = _load_span(fn, place, width, runs)
    elif _has_masked_moves(fn, place.dtype, width):
        zeros = Value(place.element, width, "zeroinitializer")
        address = f"ptr align {place.dtype.size} {place.address.text}"
        call = f"call {zeros.type} @llvm.masked.load({address}, {fn.value(mask)}, {zeros})"
        value = fn.let(place.element, width, call + place.tag)
    else:
        value = _load_by_lanes(fn, place, width, mask)
    fn.define(op.result, from_memory(fn, value, place.dtype))


def _load_span(fn: Function, place: Place, width: int, runs: list[range]) -> Value:
    """What lies between two scalars of an array can be read."""
    if not runs:
        return Value(place.element, width, "zeroinitializer")
    start, stop = runs[0].start, runs[-1].stop
    return fn.window(place.moved(fn, integer(start)).load(fn, stop - start), -start, width)


def _load_by_lanes(fn: Function, place: Place, width: int, mask: SSAValue) -> Value:
    whole, partial = fn.fork(reduce_mask(fn, "all", mask), expected=True)
    end = fn.join("loaded", [Value(place.element, width, "")])
    fn.enter(whole)
    fn.jump(end, [place.load(fn, width)])
    fn.enter(partial)
    buffer = Place(fn.buffer("lanes", width * place.dtype.size), place.dtype)
    buffer.store(fn, end.phis[0].zeros())
    _copy_lanes(fn, buffer, place, fn.value(mask))
    fn.jump(end, [buffer.load(fn, width)])
    return fn.enter(end)[0]


@rule(simd.StoreOp)
def emit_store(fn: Function, op: simd.StoreOp) -> None:
    place, value, mask = place_of(fn, op), to_memory(fn, fn.value(op.value)), op.mask
    if mask is None and op.streaming:
        # The locked instructions by which threads join order these stores, too. Were it not
        # volatile, LLVM would merge it with a plain store in another branch.
        alignment = math.gcd(value.lanes * place.dtype.size, 64)
        hint = f"!nontemporal {fn.program.node('i32 1')}"
        fn.do(f"store volatile {value}, {place.address}, align {alignment}{place.tag}, {hint}")
        return
    if mask is None and _may_keep_loaded_lanes(op) and fn.mask_bits != 1:
        # Were it not volatile, LLVM would make it a masked store, which is far slower.
        fn.do(f"store volatile {value}, {place.address}, {place.suffix}")
        return
    if mask is None:
        place.store(fn, value)
        return
    runs, has_mask_registers = _active_runs(mask), fn.mask_bits == 1
    # A call would keep an array on the stack out of registers.
    blends = _is_inside_stack(op, value.lanes) or (op.nearby and not has_mask_registers)
    max_runs = _MAX_RUNS_WITH_MASK_REGISTERS if has_mask_registers or blends else _MAX_RUNS
    if runs is not None and len(runs) <= max_runs:
        for run in runs:
            place.moved(fn, integer(run.start)).store(fn, fn.window(value, run.start, len(run)))
    elif blends:
        # Unless the old value is frozen, LLVM turns this back into a masked store.
        old = fn.let(value.element, value.width, f"freeze {place.load(fn, value.width)}")
        place.store(fn, fn.select(fn.value(mask), value, old))
    elif has_mask_registers:
        _store_some_lanes(fn, place, value, fn.value(mask))
    else:  # Even AVX2's masked store is ten times as slow as a plain one on AMD's CPUs.
        whole, partial = fn.fork(reduce_mask(fn, "all", mask), expected=True)
        end = fn.join("stored")
        fn.enter(whole)
        place.store(fn, value)
        fn.jump(end)
        fn.enter(partial)
        _store_some_lanes(fn, place, value, fn.value(mask))
        fn.jump(end)
        fn.enter(end)


def _may_keep_loaded_lanes(op: simd.StoreOp) -> bool:
    """Whether it stores a choice between something and what it has loaded from the same array."""
    choice = op.value.owner
    if not isinstance(choice, simd.ComputeOp) or choice.function.name != "where":
        return False
    loads = (x.owner for x in choice.operands if isinstance(x.owner, simd.LoadOp))
    is_global = spec_of(op.array).is_global and item_of(op.value).width is not None
    return is_global and any(load.operands[0] is op.array for load in loads)


@rule(variable.PrefetchOp)
def emit_prefetch(fn: Function, op: variable.PrefetchOp) -> None:
    """For reading, into the second-level cache, where it displaces nothing that is in use."""
    element = memory_type(spec_of(op.array).dtype)
    line = fn.advance(fn.arrays[op.array].address, element, fn.value(op.offset))
    fn.do(f"call void @llvm.prefetch({line}, i32 0, i32 2, i32 1)")


def _store_some_lanes(fn: Function, place: Place, value: Value, mask: Value) -> None:
    if _has_masked_moves(fn, place.dtype, value.lanes):
        address = f"ptr align {place.dtype.size} {place.address.text}"
        fn.do(f"call void @llvm.masked.store({value}, {address}, {mask}){place.tag}")
    else:
        buffer = Place(fn.buffer("lanes", value.lanes * place.dtype.size), place.dtype)
        buffer.store(fn, value)
        _copy_lanes(fn, place, buffer, mask)


def _copy_lanes(fn: Function, to: Place, source: Place, mask: Value) -> None:
    element = f"i{8 * to.dtype.size}"
    name = f"copy_lanes.{element}"
    fn.program.definitions[name] = _COPY_LANES.format(name=name, element=element)
    for start in range(0, mask.lanes, 64):
        bits = masks.to_bits(fn, fn.window(mask, start, min(64, mask.lanes - start)))
        first, second = (place.moved(fn, integer(start)).address for place in (to, source))
        fn.do(f"call preserve_allcc void @{name}({first}, {second}, {bits})")


def _has_masked_moves(fn: Function, dtype: DType, width: int) -> bool:
    return width > 1 and fn.target.has_masked_moves(dtype.size)


def _may_touch_all_lanes(op: simd.LoadOp, width: int) -> bool:
    return op.nearby is not None or _is_inside_stack(op, width)


def _is_inside_stack(op: AccessOp, width: int) -> bool:
    offset = op.offset.owner
    return (
        isinstance(op.array.owner, simd.StackOp)
        and isinstance(offset, simd.ConstantOp)
        and 0 <= int(offset.value) <= (scalar_count(op.array) or 0) - width
    )


def _active_runs(mask: SSAValue) -> list[range] | None:
    """The runs of true lanes in a mask, if it is constant."""
    if not isinstance(mask.owner, simd.ConstantOp):
        return None
    active = mask.owner.data.data
    runs = (list(run) for on, run in groupby(range(len(active)), active.__getitem__) if on)
    return [range(run[0], run[-1] + 1) for run in runs]
