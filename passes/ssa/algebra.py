"""Identities that hold bit for bit, for infinities and signed zeros too."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from cubelet.core.dtypes import BOOL, DType
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import ssa
from cubelet.dialects.ssa.types import identity, normalize
from cubelet.passes.ssa.walking import FunctionPass, ops_of, replace

Rule = Callable[..., SSAValue | None]
"""Gets a builder, the operands and the parameters; gives a value for the result, or None."""

_RULES: dict[str, Rule] = {}


def _rule(*functions: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(functions, rule))
        return rule

    return register


def _made_by(function: str, x: SSAValue) -> ssa.ComputeOp | None:
    return op if isinstance(op := x.owner, ssa.ComputeOp) and op.function == function else None


def _number(x: SSAValue) -> Any:
    """The Python number that a scalar literal holds, or None."""
    literal = None if ssa.spec_of(x).shape else ssa.literal_of(x)
    return None if literal is None else literal.item()


def _is_zero(x: SSAValue, sign: int) -> bool:
    """Whether x is the integer 0, or the float zero of this sign."""
    number = _number(x)
    return number == 0 and (isinstance(number, int) or math.copysign(1, number) == sign)


@_rule("copy")
def _copy(b: ssa.Builder, x: SSAValue) -> SSAValue:
    return x


@_rule("neg")
def _neg(b: ssa.Builder, x: SSAValue) -> SSAValue | None:
    return (inner := _made_by("neg", x)) and inner.inputs[0]


@_rule("not")
def _not(b: ssa.Builder, x: SSAValue) -> SSAValue | None:
    return (inner := _made_by("not", x)) and inner.inputs[0]


@_rule("abs")
def _abs(b: ssa.Builder, x: SSAValue) -> SSAValue | None:
    return x if _made_by("abs", x) or ssa.spec_of(x).dtype.kind == "uint" else None


def _holds_all_of(wide: DType, narrow: DType) -> bool:
    if wide.is_float:
        return narrow is BOOL or wide.size > narrow.size
    return not narrow.is_float and all(wide.wrap(limit) == limit for limit in narrow.limits)


@_rule("cast")
def _cast(b: ssa.Builder, x: SSAValue, *, to: DType) -> SSAValue | None:
    """A detour through a type that loses nothing."""
    middle = ssa.spec_of(x).dtype
    if middle is to:
        return x
    if inner := _made_by("cast", x):
        source = ssa.spec_of(inner.inputs[0]).dtype
        is_alike = source is to or source.is_float == middle.is_float
        if is_alike and _holds_all_of(middle, source):
            return b.cast(inner.inputs[0], to)
    return None


@_rule("add")
def _add(b: ssa.Builder, x: SSAValue, y: SSAValue) -> SSAValue | None:
    """-0.0 + 0.0 is 0.0, so only -0.0 changes nothing."""
    return x if _is_zero(y, -1) else y if _is_zero(x, -1) else None


@_rule("sub")
def _sub(b: ssa.Builder, x: SSAValue, y: SSAValue) -> SSAValue | None:
    if x is y and (dtype := ssa.spec_of(x).dtype).is_integer:
        return b.constant(0, dtype)
    return x if _is_zero(y, 1) else None


@_rule("mul")
def _mul(b: ssa.Builder, x: SSAValue, y: SSAValue) -> SSAValue | None:
    for factor, other in ((x, y), (y, x)):
        if (number := _number(factor)) == 1:
            return other
        if number == 0 and isinstance(number, int):
            return factor
    return None


@_rule("div")
def _div(b: ssa.Builder, x: SSAValue, y: SSAValue) -> SSAValue | None:
    """The reciprocal of a power of two is exact, if the type can hold it."""
    number, dtype = _number(y), ssa.spec_of(y).dtype
    if isinstance(number, float) and number != 1 and abs(math.frexp(number)[0]) == 0.5:
        with np.errstate(over="ignore"):
            if float(dtype.numpy.type(1 / number)) * number == 1:
                return b.compute("mul", x, 1 / number)
    return x if number == 1 else None


@_rule("min", "max", "fmin", "fmax", "and", "or")
def _idempotent(b: ssa.Builder, x: SSAValue, y: SSAValue) -> SSAValue | None:
    return x if x is y else None


@_rule("where")
def _where(b: ssa.Builder, condition: SSAValue, x: SSAValue, y: SSAValue) -> SSAValue | None:
    if inverse := _made_by("not", condition):
        return b.apply("where", inverse.inputs[0], y, x)
    truth = _number(condition)
    return x if truth or x is y else None if truth is None else y


@_rule("view")
def _view(b: ssa.Builder, x: SSAValue, *, at: ssa.IndexMap, shape: Any) -> SSAValue | None:
    update = _made_by("update", x)
    if update and (update.parameters["at"], b.shape(update.inputs[1])) == (at, shape):
        return update.inputs[1]
    return b.view(x, at, shape) if _made_by("view", x) or shape == b.shape(x) else None


@_rule("reshape")
def _reshape(b: ssa.Builder, x: SSAValue, *, shape: Any) -> SSAValue | None:
    if (view := _made_by("view", x)) and not b.shape(view.inputs[0]):
        return view.inputs[0]
    is_view = [n for n in b.shape(x) if n != 1] == [n for n in shape if n != 1]
    return b.reshape(x, shape) if is_view or _made_by("reshape", x) else None


@_rule("update")
def _update(b: ssa.Builder, x: SSAValue, patch: SSAValue, *, at: ssa.IndexMap) -> SSAValue | None:
    shape = b.shape(patch)
    if shape == b.shape(x) and normalize(at, shape) == normalize(identity(len(shape)), shape):
        return patch
    view = _made_by("view", patch)
    if 0 in shape or (view and view.inputs[0] is x and view.parameters["at"] == at):
        return x
    earlier = _made_by("update", x)
    if earlier and (earlier.parameters["at"], b.shape(earlier.inputs[1])) == (at, shape):
        return b.apply("update", earlier.inputs[0], patch, at=at)
    return None


@_rule("pad")
def _pad(b: ssa.Builder, x: SSAValue, fill: SSAValue, *, low: Any, high: Any) -> SSAValue | None:
    return x if all(amount == 0 for amount in low + high) else None


@_rule("concat")
def _concat(b: ssa.Builder, *parts: SSAValue, axis: int) -> SSAValue | None:
    kept = [x for x in parts if b.shape(x)[axis] != 0] or parts[:1]
    if len(kept) == 1:
        return kept[0]
    return b.apply("concat", *kept, axis=axis) if len(kept) < len(parts) else None


def _without_broadcast(x: SSAValue) -> SSAValue:
    """The scalar that fills x, if one does."""
    view = _made_by("view", x)
    return view.inputs[0] if view and not ssa.spec_of(view.inputs[0]).shape else x


def _simplify(op: ssa.ComputeOp) -> SSAValue | None:
    rule, operands = _RULES.get(op.function), list(op.operands)
    scalars = list(map(_without_broadcast, operands)) if op.function in SCALAR_OPS else operands
    if rule is None and scalars == operands:
        return None
    b = ssa.Builder.ahead_of(op)
    result = rule and rule(b, *scalars, **op.parameters)
    if result is None and scalars != operands:
        result = b.apply(op.function, *scalars, **op.parameters)
    return result and b.broadcast_to(result, ssa.spec_of(op.result).shape)


@dataclass(frozen=True)
class AlgebraPass(FunctionPass):
    """Ensures: no view of a view, and no elementwise op takes a broadcast scalar.

    It also drops operations that change nothing. Leaves: dead ops, for `ssa-dce`.
    """

    name = "ssa-algebra"

    def run(self, function: ssa.FuncOp) -> None:
        for op in ops_of(function):
            if isinstance(op, ssa.ComputeOp) and (result := _simplify(op)) is not None:
                replace(op, result)
