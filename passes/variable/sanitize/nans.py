"""Finds the first NaN that arithmetic makes out of numbers."""

from xdsl.ir import Operation, SSAValue

from cubelet.core.dtypes import BOOL
from cubelet.dialects.elementwise import ElementwiseOp
from cubelet.dialects.types import dtype_of, item_of
from cubelet.passes.variable.sanitize.code import Code

_MOVE_BITS = ("copy", "where", "bitcast")

Guards = frozenset[tuple[SSAValue, bool]]
"""Conditions, each with the outcome without which a value is thrown away."""


def _guard_of(user: ElementwiseOp, operand: int) -> Guards:
    function = user.function.name
    if function == "where" and operand > 0:
        return frozenset({(user.inputs[0], operand == 1)})
    if function in ("and", "or") and operand == 1 and dtype_of(user.result) is BOOL:
        return frozenset({(user.inputs[0], function == "and")})
    return frozenset()


def trap_nans(ops: list[Operation]) -> None:
    """`sqrt(x) if x > 0 else 0` computes both sides, so a NaN counts only where it is chosen."""
    places: dict[object, int] = {op: place for place, op in enumerate(ops)}
    guards: dict[ElementwiseOp, Guards] = {}
    for op in reversed(ops):
        if isinstance(op, ElementwiseOp):
            needs = [
                guards[user] | _guard_of(user, use.index)
                if isinstance(user := use.operation, ElementwiseOp) and user.parent is op.parent
                else frozenset()
                for use in op.result.uses
            ]
            guards[op] = frozenset.intersection(*needs) if needs else frozenset()
    for op in reversed(guards):
        is_float = dtype_of(op.result).is_float and dtype_of(op.inputs[0]).is_float
        if is_float and op.function.name not in _MOVE_BITS:
            place = {guard: places.get(guard[0].owner, -1) for guard in guards[op]}
            _trap(op, sorted((g for g in place if place[g] < places[op]), key=place.__getitem__))


def _trap(op: ElementwiseOp, guards: list[tuple[SSAValue, bool]]) -> None:
    b = Code.behind(op)
    with b.each(item_of(op.result).width or 1) as number:
        operands = [b.scalar(operand, number) for operand in op.inputs]
        is_chosen = [b("eq", b.scalar(condition, number), truth) for condition, truth in guards]
        had_nan = b.any(*(b("is_nan", operand) for operand in operands))
        is_new = b.all(b("is_nan", b.scalar(op.result, number)), b("not", had_nan), *is_chosen)
        fields = ", ".join("{}" for _ in operands)
        b.report(is_new, f"{op.function.name}({fields}) gives NaN", operands, ())
