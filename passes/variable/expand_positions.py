"""Expresses every builtin through the few that a launch really has."""

import math
from collections.abc import Callable, Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from cubelet.dialects import variable
from cubelet.dialects.builder import Builder
from cubelet.dialects.storage_types import ArrayType
from cubelet.dialects.variable.positions import Family
from cubelet.dialects.variable.storage import enclosing_entry
from cubelet.passes.rewriting import Patterns

PATTERNS = Patterns()
Dims = tuple[int, int, int]


def _number(
    builder: Builder, position: Callable[[int], SSAValue], extent: Callable[[int], SSAValue]
) -> SSAValue:
    """x + extent(x) * (y + extent(y) * z)"""
    number = position(2)
    for axis in (1, 0):
        number = builder.compute(
            "add", builder.compute("mul", number, extent(axis)), position(axis)
        )
    return number


def build_position(builder: Builder, dims: Dims, family: Family, axis: int | None) -> SSAValue:
    """A builtin, from constants, `cube_pos`, `cube_count` and the unit's position by axis."""

    def along(family: Family) -> Callable[[int], SSAValue]:
        return lambda axis: build_position(builder, dims, family, axis)

    def product(first: SSAValue, second: SSAValue) -> SSAValue:
        return builder.compute("mul", first, second)

    dim, count = along("cube_dim"), along("cube_count")
    match family, axis:
        case "cube_dim", _:
            return builder.constant(math.prod(dims) if axis is None else dims[axis])
        case "unit_pos", None if dims[1:] == (1, 1):
            return along(family)(0)
        case "unit_pos", None:
            return _number(builder, along(family), dim)
        case "absolute_pos", None if dims[1:] == (1, 1):
            first = product(builder.position("cube_pos"), dim(0))
            return builder.compute("add", first, along("unit_pos")(0))
        case "absolute_pos", None:
            # The cube's share and the unit's stay apart, so that the first is computed only once.
            def width(axis: int) -> SSAValue:
                return product(count(axis), dim(axis))

            first = _number(
                builder, lambda axis: product(along("cube_pos")(axis), dim(axis)), width
            )
            return builder.compute("add", first, _number(builder, along("unit_pos"), width))
        case "absolute_pos", int():
            first = product(along("cube_pos")(axis), dim(axis))
            return builder.compute("add", first, along("unit_pos")(axis))
        case "unit_pos", int() if dims[axis] == 1:
            return builder.constant(0)
        case _:
            return builder.position(family, axis)


@PATTERNS.rule(*variable.POSITIONS.values())
def position(op: variable.PositionOp, builder: Builder) -> Sequence[SSAValue] | None:
    if op.FAMILY in ("cube_pos", "cube_count") or (op.FAMILY == "unit_pos" and op.AXIS is not None):
        return None
    return [build_position(builder, enclosing_entry(op).cube_dim, op.FAMILY, op.AXIS)]


@PATTERNS.rule(variable.SubcubeDimOp)
def subcube_dim(op: variable.SubcubeDimOp, builder: Builder) -> Sequence[SSAValue]:
    return [builder.constant(enclosing_entry(op).subcube_dim)]


@PATTERNS.rule(variable.RankOp)
def rank(op: variable.RankOp, builder: Builder) -> Sequence[SSAValue]:
    types = enclosing_entry(op).body.block.arg_types
    ranks = [type.data.rank for type in types if isinstance(type, ArrayType)]
    return [builder.constant(max(ranks, default=0))]


class ExpandPositionsPass(ModulePass):
    """Specialises a kernel on its cube's dimensions.

    Needs: verified IR. Ensures: the only builtins are `cube_pos`, `cube_count`, and `unit_pos`
    along one axis.
    """

    name = "variable-expand-positions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        PATTERNS.apply(op)
