"""Widens bytes that lie a few apart in memory, such as one colour of some pixels, on AVX2.

LLVM would pack them together and then spread them out, both across the halves of registers. Here
each half is loaded from where its bytes lie, and one shuffle within the halves does both.
"""

from functools import partial, reduce
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from cubelet.core.dtypes import F32, U8
from cubelet.dialects import simd
from cubelet.dialects.types import item_of
from cubelet.lowering.llvm.function import Function
from cubelet.lowering.llvm.writer import Value, integer

_HALF = 16
_MAX_WINDOWS = 2
_HARMLESS = (simd.LoadOp, simd.ComputeOp, simd.ShuffleOp, simd.ConcatOp, simd.SplatOp)


class _Byte(NamedTuple):
    load: simd.LoadOp
    offset: int


def _is_intact(load: Operation, reader: Operation) -> bool:
    """Whether memory still holds at `reader` what `load` has read."""
    op = load.next_op
    while op is not reader and isinstance(op, _HARMLESS):
        op = op.next_op
    return op is reader


def _bytes_of(vector: SSAValue, reader: Operation) -> list[_Byte] | None:
    found: list[_Byte] = []
    for part in vector.owner.operands if isinstance(vector.owner, simd.ConcatOp) else [vector]:
        load, width = part.owner, item_of(part).width or 1
        if not isinstance(load, simd.LoadOp) or load.mask or width < _HALF:
            return None
        if not _is_intact(load, reader):
            return None
        found += (_Byte(load, offset) for offset in range(width))
    return found


def _windows(wanted: list[_Byte]) -> list[_Byte]:
    """Where to load so as to cover these bytes. Round places serve the other colours too."""
    windows: list[_Byte] = []
    for byte in wanted:
        if all(_place_in(window, byte) is None for window in windows):
            last = (item_of(byte.load.result).width or 1) - _HALF
            windows.append(_Byte(byte.load, min(byte.offset & -4, last)))
    return windows


def _place_in(window: _Byte, byte: _Byte) -> int | None:
    place = byte.offset - window.offset
    return place if byte.load is window.load and 0 <= place < _HALF else None


def _load(fn: Function, window: _Byte) -> Value:
    array, offset = fn.arrays[window.load.operands[0]], fn.value(window.load.operands[1])
    address = fn.advance(fn.advance(array.address, "i8", offset), "i8", integer(window.offset))
    return fn.load("i8", _HALF, address, f"align 1{array.tag}")


def _register(fn: Function, halves: list[list[_Byte]], size: int) -> Value:
    parts: list[Value] = []
    low, high = map(_windows, halves)
    for turn in range(max(len(low), len(high))):
        windows = [each[min(turn, len(each) - 1)] for each in (low, high)]
        loaded = [_load(fn, window) for window in windows]
        lanes: list[int] = []
        for half, (window, wanted) in enumerate(zip(windows, halves, strict=True)):
            for place in (_place_in(window, byte) for byte in wanted):
                zero = (2 + half) * _HALF
                lanes += [zero if place is None else half * _HALF + place, *[zero] * (size - 1)]
        parts.append(fn.shuffle(fn.concatenate(loaded), lanes))
    whole = reduce(partial(fn.binary, "or"), parts)
    return fn.reinterpret(whole, f"i{8 * size}", 2 * _HALF // size)


def widen_spread_bytes(fn: Function, cast: simd.ComputeOp) -> Value | None:
    """The result of a cast, if it widens a shuffle of bytes that have just been loaded."""
    shuffle, dtype = cast.operands[0].owner, item_of(cast.result).dtype
    is_wider = dtype is F32 or (dtype.is_integer and dtype.size in (2, 4))
    if fn.target.vector_bytes != 2 * _HALF or not isinstance(shuffle, simd.ShuffleOp):
        return None
    lanes, count = shuffle.lanes.get_values(), _HALF // dtype.size
    if item_of(shuffle.result).dtype is not U8 or not is_wider or len(lanes) % (2 * count):
        return None
    is_spread = min(lanes) >= 0 and max(lanes) - min(lanes) > len(lanes)
    if not is_spread or (source := _bytes_of(shuffle.source, cast)) is None:
        return None
    halves = [[source[lane] for lane in lanes[i : i + count]] for i in range(0, len(lanes), count)]
    if any(len(_windows(half)) > _MAX_WINDOWS for half in halves):
        return None
    registers = [_register(fn, halves[i : i + 2], dtype.size) for i in range(0, len(halves), 2)]
    wide = fn.concatenate(registers)
    return fn.convert("sitofp", wide, "float") if dtype is F32 else wide
