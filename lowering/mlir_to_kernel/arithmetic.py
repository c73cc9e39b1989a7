"""`arith` and `math` as rows of the scalar table.

MLIR's integers have no sign, and its ops choose one. Ours are signed, so an unsigned op casts its
operands and its result. Where MLIR leaves a result undefined, the table's meaning holds.
"""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr
from xdsl.ir import Operation, SSAValue

from cubelet.core import dtypes
from cubelet.core.dtypes import BOOL, F64, I8, DType
from cubelet.dialects.builder import Builder
from cubelet.dialects.types import dtype_of, find_item, item_of
from cubelet.passes.rewriting import Patterns
from cubelet.passes.structure import build_if

PATTERNS = Patterns()
Reading = Callable[[Builder, SSAValue], SSAValue]


def _like(builder: Builder, number: int, value: SSAValue) -> SSAValue:
    return builder.constant(number, *item_of(value))


def _plain(builder: Builder, value: SSAValue) -> SSAValue:
    return value


def _signed(builder: Builder, value: SSAValue) -> SSAValue:
    """As a signed number, the i1 `true` is -1."""
    return builder.compute("neg", builder.cast(value, I8)) if dtype_of(value) is BOOL else value


def _unsigned(builder: Builder, value: SSAValue) -> SSAValue:
    return builder.cast(value, dtypes.integer(dtype_of(value).size, signed=False))


def _narrowed(builder: Builder, value: SSAValue, to: DType) -> SSAValue:
    """An i1 is the lowest bit, where our cast asks whether any is set."""
    if to is BOOL and dtype_of(value).is_integer:
        value = builder.compute("and", value, _like(builder, 1, value))
    return builder.cast(value, to)


# For each way to read the operands, the ops that use it: `op=row`, or one name for both.
_ROWS: dict[Reading, str] = {
    _plain: """
        addf=add subf=sub mulf=mul divf=div negf=neg minimumf=min maximumf=max minnumf=fmin
        maxnumf=fmax andi=and ori=or xori=xor absf=abs powf=pow fma=mul_add
        roundeven=round_even round=round_away acos acosh asin asinh atan atan2 atanh cbrt ceil
        copysign cos cosh erf exp exp2 expm1 floor log log10 log1p log2 rsqrt sin sinh sqrt tan tanh
        trunc extf=copy truncf=copy
    """,
    _signed: """
        addi=add subi=sub muli=mul divsi=div remsi=rem floordivsi=floor_div ceildivsi=ceil_div
        minsi=min maxsi=max shli=shl shrsi=shr absi=abs ipowi=int_pow ctlz=leading_zeros
        extsi=copy trunci=copy sitofp=copy index_cast=copy
    """,
    _unsigned: """
        divui=div remui=rem ceildivui=ceil_div minui=min maxui=max shrui=shr ctpop=popcount
        cttz=trailing_zeros extui=copy uitofp=copy
    """,
}
_OPS = {op.name.split(".")[1]: op for op in (*arith.Arith.operations, *math.Math.operations)}


def _define(op_type: type[Operation], row: str, read: Reading) -> None:
    @PATTERNS.rule(op_type)
    def rule(op: Operation, builder: Builder) -> Sequence[SSAValue]:
        operands = [read(builder, operand) for operand in op.operands]
        result = operands[0] if row == "copy" else builder.compute(row, *operands)
        if row in ("min", "max") and dtype_of(result).is_float:
            result = _order_zeros(builder, row, result, *operands)
        elif row in ("leading_zeros", "trailing_zeros") and dtype_of(op.results[0]) is BOOL:
            result = builder.compute("not", op.operands[0])
        return [_narrowed(builder, result, dtype_of(op.results[0]))]


for _read, _listed in _ROWS.items():
    for _name, _, _row in (entry.partition("=") for entry in _listed.split()):
        _define(_OPS[_name], _row or _name, _read)


def _order_zeros(
    builder: Builder, row: str, result: SSAValue, x: SSAValue, y: SSAValue
) -> SSAValue:
    """MLIR puts -0 below +0, where our `min` and `max` give the second of two equal numbers."""
    has_sign = builder.compute("sign_bit", x if row == "min" else y)
    takes_first = builder.compute("and", builder.compute("eq", x, y), has_sign)
    return builder.compute("where", takes_first, x, result)


@PATTERNS.rule(arith.ConstantOp)
def constant(op: arith.ConstantOp, builder: Builder) -> Sequence[SSAValue] | None:
    dtype, width = item_of(op.result)
    numbers: list[Any]
    if isinstance(op.value, DenseIntOrFPElementsAttr):
        numbers = list(op.value.get_values())
    elif isinstance(op.value, IntegerAttr | FloatAttr):
        numbers = [op.value.value.data]
    else:
        return None
    values = [number if dtype.is_float else dtype.wrap(number) for number in numbers]
    return [builder.constant(values if width else values[0], dtype, width)]


@PATTERNS.rule(arith.FPToSIOp, arith.FPToUIOp)
def float_to_integer(op: Operation, builder: Builder) -> Sequence[SSAValue]:
    to = dtype_of(op.results[0])
    through = dtypes.integer(to.size, signed=isinstance(op, arith.FPToSIOp))
    return [_narrowed(builder, builder.cast(op.operands[0], through), to)]


@PATTERNS.rule(arith.BitcastOp)
def bitcast(op: arith.BitcastOp, builder: Builder) -> Sequence[SSAValue] | None:
    if op.input.type == op.result.type:
        return [op.input]
    if find_item(op.result.type) is None:
        return None
    return [builder.compute("bitcast", op.input, to=dtype_of(op.result))]


@PATTERNS.rule(math.FPowIOp)
def float_to_integer_power(op: math.FPowIOp, builder: Builder) -> Sequence[SSAValue]:
    base, power = (builder.cast(value, F64) for value in (op.lhs, _signed(builder, op.rhs)))
    return [builder.cast(builder.compute("pow", base, power), dtype_of(op.result))]


@PATTERNS.rule(arith.AddUIExtendedOp)
def add_with_carry(op: arith.AddUIExtendedOp, builder: Builder) -> Sequence[SSAValue]:
    x, y = (_unsigned(builder, operand) for operand in op.operands)
    total = _narrowed(builder, builder.compute("add", x, y), dtype_of(op.sum))
    return [total, builder.compute("lt", _unsigned(builder, total), x)]


@PATTERNS.rule(arith.MulSIExtendedOp, arith.MulUIExtendedOp)
def full_product(op: Operation, builder: Builder) -> Sequence[SSAValue]:
    read = _signed if isinstance(op, arith.MulSIExtendedOp) else _unsigned
    x, y = (read(builder, operand) for operand in op.operands)
    halves = (builder.compute(row, x, y) for row in ("mul", "mul_high"))
    return [_narrowed(builder, half, dtype_of(op.results[0])) for half in halves]


@PATTERNS.rule(arith.CmpiOp)
def compare_integers(op: arith.CmpiOp, builder: Builder) -> Sequence[SSAValue] | None:
    if not 0 <= op.predicate.value.data < len(arith.CMPI_COMPARISON_OPERATIONS):
        return None
    predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
    read = {"s": _signed, "u": _unsigned}.get(predicate[0], _plain)
    return [builder.compute(predicate[-2:], read(builder, op.lhs), read(builder, op.rhs))]


_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "no": "rd"}


@PATTERNS.rule(arith.CmpfOp)
def compare_floats(op: arith.CmpfOp, builder: Builder) -> Sequence[SSAValue] | None:
    if not 0 <= op.predicate.value.data < len(arith.CMPF_COMPARISON_OPERATIONS):
        return None
    predicate = arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]
    if predicate in ("true", "false"):
        return [builder.constant(predicate == "true", BOOL)]
    # An unordered comparison is the negation of the opposite ordered one.
    is_unordered = predicate[0] == "u"
    relation = _OPPOSITES[predicate[1:]] if is_unordered else predicate[1:]
    if relation in ("ne", "rd"):
        below = builder.compute("lt" if relation == "ne" else "le", op.lhs, op.rhs)
        holds = builder.compute("or", below, builder.compute("gt", op.lhs, op.rhs))
    else:
        holds = builder.compute(relation, op.lhs, op.rhs)
    return [builder.compute("not", holds) if is_unordered else holds]


@PATTERNS.rule(arith.SelectOp)
def select(op: arith.SelectOp, builder: Builder) -> Sequence[SSAValue]:
    if (item := find_item(op.result.type)) is not None and item.width is None:
        return [builder.compute("where", *op.operands)]
    return build_if(builder, op.cond, lambda: [op.lhs], lambda: [op.rhs])
