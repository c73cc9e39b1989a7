"""`Matrix` and its methods. The ops' verifiers hold the rules for types and shapes."""

from functools import partial
from typing import get_args

from cubelet.dialects import variable
from cubelet.dialects.attributes import keyword
from cubelet.dialects.storage_types import MatrixSpec, MatrixType, Role
from cubelet.dialects.variable.matrix import MatrixTransferOp, fragment_spec
from cubelet.frontends.kernel import arrays, language
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.library.cube import reporting_verifier
from cubelet.frontends.kernel.library.views import expect_array
from cubelet.frontends.kernel.registry import attribute, implements, method
from cubelet.frontends.kernel.values import Fragment, Type, Value, describe

_LAYOUTS = get_args(language.MatrixLayout)


def _choice(emitter: Emitter, what: str, value: Value, choices: tuple[str, ...]) -> Value:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise emitter.error(f"{describe(value)} is not a fragment's {what}", f"Choose {listed}.")
    return value


@implements(language.Matrix)
def _matrix(
    emitter: Emitter, role: Value, m: Value, n: Value, k: Value, dtype: Value, layout: Value = None
) -> Fragment:
    m, n, k = (emitter.known_integer(side, "a fragment's size") for side in (m, n, k))
    role = _choice(emitter, "role", role, get_args(Role))
    layout = "undefined" if layout is None else _choice(emitter, "layout", layout, _LAYOUTS)
    type = MatrixType(MatrixSpec(role, m, n, k, emitter.dtype_named(dtype), layout))
    with emitter.inside(emitter.preamble), reporting_verifier(emitter):
        op = emitter.emit(variable.MatrixOp, (), (type,))
        op.verify_()
    return Fragment(op.result)


attribute(Fragment, "shape")(lambda emitter, fragment: fragment_spec(fragment.ssa).shape)
attribute(Fragment, "dtype")(lambda emitter, fragment: fragment_spec(fragment.ssa).dtype.numpy)


@method(Fragment, "fill")
def _fill(emitter: Emitter, fragment: Fragment, value: Value) -> None:
    scalar = emitter.convert(value, Type(fragment_spec(fragment.ssa).dtype))
    emitter.emit(variable.MatrixFillOp, (fragment.ssa, scalar))


def _transfer(
    op_type: type[MatrixTransferOp],
    emitter: Emitter,
    fragment: Fragment,
    array: Value,
    first: Value,
    second: Value,
    layout: Value = None,
) -> None:
    if layout is None:
        layout = "col_major" if fragment_spec(fragment.ssa).layout == "col_major" else "row_major"
    properties = {"layout": keyword(_choice(emitter, "layout", layout, _LAYOUTS))}
    operands = fragment.ssa, expect_array(emitter, array).ssa, *map(emitter.index, (first, second))
    op = emitter.emit(op_type, operands, (), properties)
    with reporting_verifier(emitter):
        if op_type is variable.MatrixStoreOp:
            arrays.mark_written(emitter, array)
            MatrixTransferOp.verify_(op)  # The array's type does not say `output` yet.
        else:
            op.verify_()


method(Fragment, "load")(partial(_transfer, variable.MatrixLoadOp))
method(Fragment, "store")(partial(_transfer, variable.MatrixStoreOp))


@method(Fragment, "multiply_add")
def _multiply_add(
    emitter: Emitter, fragment: Fragment, a: Value, b: Value, addend: Value = None
) -> None:
    fragments = a, b, fragment if addend is None else addend, fragment
    for part in fragments:
        if not isinstance(part, Fragment):
            raise emitter.error(f"expected a Matrix, but got {describe(part)}")
    with reporting_verifier(emitter):
        emitter.emit(variable.MatrixExecuteOp, [part.ssa for part in fragments]).verify_()
