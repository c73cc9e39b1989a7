"""Lets each thread gather its atomic updates by itself, so that threads fight over no memory."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.core.arrays import ArraySpec
from cubelet.dialects import simd, variable
from cubelet.dialects.attributes import keyword
from cubelet.dialects.builder import SimdBuilder
from cubelet.dialects.storage_types import ArrayType, array_type, spec_of
from cubelet.dialects.types import BOOL_TYPE
from cubelet.passes.structure import build_if, erase

TALLY_BYTES = 1 << 14


def _combiner(op: Operation) -> str | None:
    """How the updates of an atomic combine, if nobody sees them one by one."""
    if not isinstance(op, simd.AtomicOp) or op.result.first_use is not None:
        return None
    return variable.COMBINED_BY.get(op.kind.data)


def _redirect(atomic: Operation, tally: SSAValue, is_open: SSAValue) -> None:
    assert atomic.parent is not None
    b = SimdBuilder(atomic.parent, atomic.location, atomic)

    def update(array: SSAValue) -> None:
        operands = (array, *atomic.operands[1:])
        b.emit(simd.AtomicOp, operands, atomic.result_types, atomic.properties)

    build_if(b, is_open, lambda: update(tally), lambda: update(atomic.operands[0]))
    erase(atomic)


def _tally(function: simd.FuncOp, array: SSAValue) -> None:
    spec, block = spec_of(array), function.body.block
    users = [use.operation for use in array.uses]
    atomics = [op for op in users if not isinstance(op, variable.ShapeOp | variable.StrideOp)]
    kinds = set(map(_combiner, atomics))
    if len(kinds) != 1 or (kind := kinds.pop()) is None or not simd.TallyOp.accepts(spec):
        return
    own = array_type(ArraySpec(spec.dtype, (TALLY_BYTES // spec.dtype.size,), "shared"))
    b = SimdBuilder(block, atomics[0].location, block.first_op)
    results = b.emit(simd.TallyOp, (array,), (own, BOOL_TYPE), {"kind": keyword(kind)}).results
    for atomic in atomics:
        _redirect(atomic, *results)


class TallyAtomicsPass(ModulePass):
    """Gives a `simd.tally` to each array that a kernel only counts, sums or bounds into.

    Needs: the simd level, with its atomics not yet expanded. Leaves alone: unchecked kernels, whose
    offsets may pass an array's extents.
    """

    name = "simd-tally-atomics"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, simd.FuncOp) and not function.unchecked:
                for array in function.body.block.args:
                    if isinstance(array.type, ArrayType):
                        _tally(function, array)
