"""Lets scalar loops fetch what an index array points to, some rounds before they branch on it."""

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.dialects import simd, variable
from cubelet.dialects.builder import SimdBuilder
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.types import item_of
from cubelet.passes.structure import Loop, constant_integer, function_of, nested_ops
from cubelet.passes.variable.uniformity import condition_of, propagate

DISTANCE = 16
"""In rounds. The hardware follows the index array itself, but cannot guess where it points."""


def _source(loop: Loop, value: SSAValue) -> SSAValue:
    """The one value of the loop that `value` follows, through casts, sums and products."""
    function, operands = function_of(value)
    inner = [operand for operand in operands if loop.defines(operand)]
    is_simple = function in ("cast", "add", "mul") and len(inner) == 1
    return _source(loop, inner[0]) if is_simple else loop.origin(value)


def _recompute(value: SSAValue, new: SSAValue, loop: Loop, b: SimdBuilder) -> SSAValue:
    """`value`, with `new` in place of its source."""
    if not loop.defines(value):
        return value
    function, operands = function_of(value)
    parts = (_recompute(operand, new, loop, b) for operand in operands)
    return b.compute(function, *parts, to=item_of(value).dtype) if function else new


def _reads_list_in_order(loop: Loop, load: Operation) -> bool:
    spec, counter = spec_of(load.operands[0]), _source(loop, load.operands[1])
    if (spec.rank, spec.layout, spec.item_width) != (1, "dense", None):
        return False
    step = counter in loop.before.args and loop.step_of(loop.before.args.index(counter))
    return bool(step) and (step[0], constant_integer(step[1])) == ("add", 1)


def _steers(loop: Loop, value: SSAValue) -> bool:
    ops = [loop.op, *nested_ops(loop.op)]
    affected = propagate(ops, [value])
    return any(condition_of(op) in affected for op in ops if type(op) in (scf.IfOp, scf.WhileOp))


def _prefetch_in(loop: Loop) -> None:
    loads: dict[SSAValue, Operation] = {
        op.result: op
        for op in loop.after.ops
        if type(op) is simd.LoadOp and spec_of(op.array).is_global and not item_of(op.result).width
    }
    for value, load in loads.items():
        array, offset = load.operands
        lookup = loads.get(_source(loop, offset))
        if lookup and _reads_list_in_order(loop, lookup) and _steers(loop, value):
            indices, place = lookup.operands
            outside, b = SimdBuilder.ahead_of(loop.op), SimdBuilder.ahead_of(load)
            last = outside.compute("sub", outside.shape(indices, 0), outside.constant(1))
            ahead = b.compute("min", b.compute("add", place, b.constant(DISTANCE)), last)
            coming = b.value(simd.LoadOp, (indices, ahead), lookup.results[0].type)
            b.emit(variable.PrefetchOp, (array, _recompute(offset, coming, loop, b)))


class PrefetchGathersPass(ModulePass):
    """Adds a prefetch of `a[index[i + 16]]` to each scalar loop that branches on `a[index[i]]`.

    There a wrong guess of the branch stands until the load arrives. Other gathers overlap well by
    themselves, and a prefetch would only slow them.

    Needs: `simd` code. Ensures: the same results.
    """

    name = "simd-prefetch-gathers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for inner in nested_ops(op):
            if type(inner) is scf.WhileOp:
                _prefetch_in(Loop(inner))
