"""What the units of a cube do together: shared memory, barriers, atomics and subcube ops."""

from collections.abc import Generator
from contextlib import contextmanager
from functools import partial

import numpy as np
from xdsl.utils.exceptions import VerifyException

from cubelet.core.arrays import MAX_RANK, ArraySpec
from cubelet.core.dtypes import BOOL, I64, U64
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import keyword
from cubelet.dialects.storage_types import array_type
from cubelet.dialects.types import BOOL_TYPE, ir_type
from cubelet.dialects.variable.memory import ATOMICS
from cubelet.frontends.kernel import arrays, language
from cubelet.frontends.kernel.compounds import take_apart
from cubelet.frontends.kernel.emitter import Emitter, numpy_dtype
from cubelet.frontends.kernel.library.conversions import item_width as known_width
from cubelet.frontends.kernel.library.views import expect_array
from cubelet.frontends.kernel.operators import truth
from cubelet.frontends.kernel.registry import implements
from cubelet.frontends.kernel.values import Array, Scalar, Storage, Type, Value, tuple_like


@contextmanager
def reporting_verifier(emitter: Emitter) -> Generator[None]:
    """Report at the user's line what an op's verifier finds."""
    try:
        yield
    except VerifyException as error:
        raise emitter.error(str(error)) from None


def _allocate(
    op_type: type[variable.AllocationOp],
    emitter: Emitter,
    shape: Value,
    dtype: Value,
    item_width: Value = None,
) -> Value:
    space = op_type.SPACE
    extents: tuple[int | None, ...] = (None,)
    if shape is not None:
        given = shape if isinstance(shape, tuple) else (shape,)
        if len(given) > MAX_RANK:
            raise emitter.error(f"an array has at most {MAX_RANK} axes, not {len(given)}")
        extents = tuple(emitter.known_integer(x, f"the shape of a {space} array") for x in given)
        if any(extent < 0 for extent in given):
            raise emitter.error(f"an array cannot have the shape {extents}")
        element = numpy_dtype(dtype)
        if element is not None and (fields := take_apart(np.empty((0,) * len(given), element))):
            return tuple_like(
                type(fields),
                (
                    _allocate(op_type, emitter, given + field.shape[len(given) :], field.dtype)
                    for field in fields
                ),
            )
    width = None if item_width is None else known_width(emitter, item_width)
    spec = ArraySpec(emitter.dtype_named(dtype), extents, space, "dense", width)
    with emitter.inside(emitter.preamble), reporting_verifier(emitter):
        op = emitter.emit(op_type, (), (array_type(spec),))
        op.verify_()
    return Array(op.result, Storage(f"{space} array"))


implements(language.shared_memory)(partial(_allocate, variable.SharedMemoryOp))
implements(language.local_array)(partial(_allocate, variable.LocalArrayOp))


@implements(language.sync_units)
def _sync_units(emitter: Emitter) -> None:
    emitter.emit(kernel.LocalBarrierOp)


def _atomic(kind: str, emitter: Emitter, array: Value, index: Value, *values: Value) -> Scalar:
    spec = expect_array(emitter, array).spec
    if spec.dtype.kind not in ATOMICS[kind][1] or spec.item_width:
        raise emitter.error(f"atomic_{kind} is not defined on {arrays.element_type(array)}")
    if (indices := arrays.element_indices(emitter, array, index)) is None:
        raise emitter.error(f"an atomic on {array} needs {spec.rank} indices", "Pass a tuple.")
    if values:
        arrays.mark_written(emitter, array)
    type = Type(spec.dtype)
    operands = [emitter.convert(value, type) for value in values]
    return Scalar(emitter.atomic(kind, array.ssa, indices, *operands), type)


def _update(kind: str, emitter: Emitter, array: Value, index: Value, value: Value) -> Scalar:
    return _atomic(kind, emitter, array, index, value)


@implements(language.atomic_load)
def _load(emitter: Emitter, array: Value, index: Value) -> Scalar:
    return _atomic("load", emitter, array, index)


@implements(language.atomic_compare_and_swap)
def _swap_if(emitter: Emitter, array: Value, index: Value, expected: Value, value: Value) -> Scalar:
    return _atomic("compare_and_swap", emitter, array, index, expected, value)


for _kind, (_count, _) in ATOMICS.items():
    if _count == 1:
        implements(getattr(language, f"atomic_{_kind}"))(partial(_update, _kind))


def _combine(function: str, mode: str | None, emitter: Emitter, value: Value) -> Scalar:
    """A reduction, or with `mode` a scan. Summing bools counts them."""
    type = emitter.type_of(value)
    if type.dtype is BOOL and function in ("add", "mul"):
        type = Type(I64, width=type.width) if type.width else emitter.rules.INT
    if type.dtype.kind not in SCALAR_OPS[function].kinds:
        raise emitter.error(f"a subcube cannot take the '{function}' of {type}")
    ssa, properties = emitter.convert(value, type), {"function": keyword(function)}
    op_type = variable.SubcubeScanOp if mode else variable.SubcubeReduceOp
    properties |= {"mode": keyword(mode)} if mode else {}
    return Scalar(emitter.value(op_type, (ssa,), ssa.type, properties), type)


def _vote(function: str, emitter: Emitter, value: Value) -> Scalar:
    return _combine(function, None, emitter, truth(emitter, value))


def _shuffle(mode: str, emitter: Emitter, value: Value, lane: Value) -> Scalar:
    type = emitter.type_of(value)
    operands = emitter.convert(value, type), emitter.index(lane, "a lane")
    properties = {"mode": keyword(mode)}
    return Scalar(
        emitter.value(variable.SubcubeShuffleOp, operands, operands[0].type, properties), type
    )


for _name, _function in {"sum": "add", "prod": "mul"}.items():
    implements(getattr(language, f"subcube_{_name}"))(partial(_combine, _function, None))
    for _mode in ("inclusive", "exclusive"):
        implements(getattr(language, f"subcube_{_mode}_{_name}"))(
            partial(_combine, _function, _mode)
        )
for _function in ("min", "max", "and", "or", "xor"):
    implements(getattr(language, f"subcube_{_function}"))(partial(_combine, _function, None))
implements(language.subcube_all)(partial(_vote, "and"))
implements(language.subcube_any)(partial(_vote, "or"))
implements(language.subcube_broadcast, language.subcube_shuffle)(partial(_shuffle, "index"))
implements(language.subcube_shuffle_xor)(
    lambda emitter, value, mask: _shuffle("xor", emitter, value, mask)
)
implements(language.subcube_shuffle_up)(
    lambda emitter, value, distance: _shuffle("up", emitter, value, distance)
)
implements(language.subcube_shuffle_down)(
    lambda emitter, value, distance: _shuffle("down", emitter, value, distance)
)


@implements(language.subcube_ballot)
def _ballot(emitter: Emitter, value: Value) -> Scalar:
    vote = emitter.convert(truth(emitter, value), Type(BOOL))
    return Scalar(emitter.value(variable.SubcubeBallotOp, (vote,), ir_type(U64)), Type(U64))


@implements(language.sync_subcube)
def _sync_subcube(emitter: Emitter) -> None:
    _ballot(emitter, True)  # The lanes of a subcube meet at any op that they do together.


@implements(language.subcube_elect)
def _elect(emitter: Emitter) -> Scalar:
    return Scalar(emitter.value(variable.SubcubeElectOp, (), BOOL_TYPE), emitter.rules.BOOL)
