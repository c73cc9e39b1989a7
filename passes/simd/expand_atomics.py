"""Builds every atomic from those that CPUs have."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from cubelet.core import dtypes
from cubelet.dialects import simd
from cubelet.dialects.attributes import keyword
from cubelet.dialects.builder import SimdBuilder
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.types import dtype_of

EXCHANGES = frozenset({"load", "store", "swap", "compare_and_swap"})
INTEGER_UPDATES = frozenset({"add", "sub", "and", "or", "xor", "min", "max"})


def is_native(op: simd.AtomicOp) -> bool:
    spec, kind = spec_of(op.array), op.kind.data
    return spec.is_global and (
        kind in EXCHANGES or (kind in INTEGER_UPDATES and spec.dtype.is_integer)
    )


@dataclass(frozen=True)
class ExpandAtomicsPass(ModulePass):
    """Rewrites the atomics that no CPU has, and those that need no lock.

    One thread runs a whole cube, so an atomic on a shared or local array is a load and a store.
    On a global array, float arithmetic, `inc` and `dec` retry a `compare_and_swap` until it holds.

    Needs: the simd level, before its arithmetic is expanded.
    Ensures: each atomic is on a global array, and is an exchange or plain integer arithmetic.
    """

    name = "simd-expand-atomics"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for atomic in [inner for inner in op.walk() if isinstance(inner, simd.AtomicOp)]:
            if not is_native(atomic):
                assert atomic.parent is not None
                builder = SimdBuilder(atomic.parent, atomic.location, atomic)
                expand = _retry if spec_of(atomic.array).is_global else _load_and_store
                Rewriter.replace_op(atomic, [], [expand(builder, atomic)])


def _load_and_store(builder: SimdBuilder, op: simd.AtomicOp) -> SSAValue:
    old = builder.value(simd.LoadOp, (op.array, op.offset), op.result.type)
    if op.kind.data != "load":
        builder.emit(simd.StoreOp, (op.array, op.offset, _updated(builder, op, old)))
    return old


def _retry(builder: SimdBuilder, op: simd.AtomicOp) -> SSAValue:
    type = op.result.type

    def atomic(kind: str, *values: SSAValue) -> SSAValue:
        operands = (op.array, op.offset, *values)
        return builder.value(simd.AtomicOp, operands, type, {"kind": keyword(kind)})

    attempt, again = Block(arg_types=[type]), Block(arg_types=[type])
    with builder.inside(attempt):
        old = attempt.args[0]
        seen = atomic("compare_and_swap", old, _updated(builder, op, old))
        builder.emit(scf.ConditionOp, (_compare_bits(builder, "ne", seen, old), seen))
    with builder.inside(again):
        builder.emit(scf.YieldOp, again.args)
    regions = (Region(attempt), Region(again))
    return builder.emit(scf.WhileOp, (atomic("load"),), (type,), regions=regions).results[0]


def _updated(builder: SimdBuilder, op: simd.AtomicOp, old: SSAValue) -> SSAValue:
    kind, value, compute = op.kind.data, op.values[-1], builder.compute
    if kind in ("store", "swap"):
        return value
    if kind == "compare_and_swap":
        return compute("where", _compare_bits(builder, "eq", old, op.values[0]), value, old)
    if kind not in ("inc", "dec"):
        return compute(kind, old, value)
    zero, one = (builder.constant(number, dtype_of(old)) for number in (0, 1))
    if kind == "inc":
        return compute("where", compute("ge", old, value), zero, compute("add", old, one))
    wraps = compute("or", compute("eq", old, zero), compute("gt", old, value))
    return compute("where", wraps, value, compute("sub", old, one))


def _compare_bits(builder: SimdBuilder, function: str, *values: SSAValue) -> SSAValue:
    if (dtype := dtype_of(values[0])).is_float:
        bits = dtypes.integer(dtype.size)
        values = tuple(builder.compute("bitcast", value, to=bits) for value in values)
    return builder.compute(function, *values)
