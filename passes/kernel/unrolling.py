"""Decides which loops to unroll."""

from collections.abc import Callable

from xdsl.ir import Operation, SSAValue

from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import integer
from cubelet.dialects.constants import ConstantOp
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.types import find_item, item_of
from cubelet.passes.kernel.convergence import barriers_in
from cubelet.passes.ranges import Range
from cubelet.passes.static_ranges import loop_ranges
from cubelet.passes.structure import Loop, function_of, nested_ops

# LLVM unrolls plain loops at less cost than we can. We do it where a constant counter changes how
# a loop is vectorized: it shortens loops over units, fixes shuffles, or frees an array from memory.
PLAIN_BUDGET = 48
SHAPING_BUDGET = 900


def _is_shaped_by_counter(op: Operation) -> bool:
    if isinstance(op, variable.AccessOp):
        return spec_of(op.operands[0]).space == "local"
    return isinstance(op, variable.SubcubeShuffleOp)


def rounds_to_unroll(loop: Loop, outer_range: Callable[[SSAValue], Range]) -> int | None:
    """The number of rounds of a loop, if it is known and unrolling is worth the code."""
    ops = [op for op in nested_ops(loop.op) if not isinstance(op, ConstantOp)]
    is_geometric = any(
        function_of(value)[0] in ("mul", "shl", "shr", "floor_div", "div")
        and not item_of(value).dtype.is_float
        for value in loop.yielded
    )
    has_barrier = any(isinstance(op, kernel.LocalBarrierOp) for op in ops)
    is_shaping = (has_barrier and is_geometric) or any(map(_is_shaped_by_counter, ops))
    # What seldom runs, as the sanitizer's reports, must not keep the rest from its best shape.
    rare = {inner for op in ops if "unlikely" in op.attributes for inner in nested_ops(op)}
    size = sum(op not in rare for op in ops)
    most = max(SHAPING_BUDGET // size if is_shaping else PLAIN_BUDGET // len(ops), 1)
    return _count_rounds(loop, outer_range, most)


def number_barriers(loop: Loop, function: Operation) -> None:
    """Units in different rounds may wait at one barrier, so its copies must be known as such."""
    if fresh := [op for op in barriers_in(nested_ops(loop.op)) if op.copy_of is None]:
        numbers = [op.copy_of.value.data for op in barriers_in(nested_ops(function)) if op.copy_of]
        for number, barrier in enumerate(fresh, max(numbers, default=0) + 1):
            barrier.copy_of = integer(number)


def _count_rounds(loop: Loop, outer_range: Callable[[SSAValue], Range], most: int) -> int | None:
    """Run the loop on ranges, for as long as they decide its condition."""
    integers = [
        index
        for index, value in enumerate(loop.initial)
        if (item := find_item(value.type)) and not item.dtype.is_float
    ]
    carried = [outer_range(loop.initial[index]) for index in integers]
    for rounds in range(most + 1):
        known: dict[SSAValue, Range] = {
            loop.before.args[index]: now for index, now in zip(integers, carried, strict=True)
        }
        evaluate = loop_ranges(loop, outer_range, known)
        if (goes_on := evaluate(loop.condition).constant) != 1:
            return None if goes_on is None else rounds
        carried = [evaluate(loop.yielded[index]) for index in integers]
    return None
