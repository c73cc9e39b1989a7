"""The builtins: where a unit is in its cube and in the grid. All are i64."""

from typing import ClassVar, Literal

from xdsl import irdl
from xdsl.dialects.builtin import i64
from xdsl.traits import Pure

from cubelet.dialects.variable.storage import enclosing_entry

Family = Literal["unit_pos", "cube_pos", "cube_dim", "cube_count", "absolute_pos"]


class BuiltinOp(irdl.IRDLOperation):
    result = irdl.result_def(i64)
    traits = irdl.traits_def(Pure())
    assembly_format = "attr-dict"

    def verify_(self) -> None:
        enclosing_entry(self)


@irdl.irdl_op_definition
class RankOp(BuiltinOp):
    """The highest rank among the kernel's array parameters, or 0 if it has none.

    %rank = variable.rank
    """

    name = "variable.rank"


@irdl.irdl_op_definition
class SubcubeDimOp(BuiltinOp):
    """The kernel's `subcube_dim`. Unit u is lane u mod subcube_dim of subcube u div subcube_dim.

    %width = variable.subcube_dim
    """

    name = "variable.subcube_dim"


class PositionOp(BuiltinOp):
    FAMILY: ClassVar[Family]
    AXIS: ClassVar[int | None]
    """0, 1 or 2 for x, y or z; None for the form that combines all three."""


_MEANINGS: dict[Family, tuple[str, str]] = {
    "unit_pos": (
        "The unit's position u in its cube, along {axis}.",
        "The unit's number in its cube: ux + Dx (uy + Dy uz).",
    ),
    "cube_pos": (
        "The cube's position c in the grid, along {axis}.",
        "The cube's number in the grid: cx + Nx (cy + Ny cz).",
    ),
    "cube_dim": ("The number D of units in a cube, along {axis}.", "Units in a cube: Dx Dy Dz."),
    "cube_count": ("The number N of cubes in the grid, along {axis}.", "All cubes: Nx Ny Nz."),
    "absolute_pos": (
        "The unit's position a in the grid, along {axis}: c D + u.",
        "The unit's number in the grid: ax + Nx Dx (ay + Ny Dy az). In more than one dimension, "
        "this is not cube_pos * cube_dim + unit_pos.",
    ),
}


def _define(family: Family, axis: int | None) -> type[PositionOp]:
    along, combined = _MEANINGS[family]
    word = family if axis is None else f"{family}_{'xyz'[axis]}"
    meaning = combined if axis is None else along.format(axis="xyz"[axis])
    fields = {
        "name": f"variable.{word}",
        "FAMILY": family,
        "AXIS": axis,
        "__annotations__": {"FAMILY": ClassVar, "AXIS": ClassVar},
        "__doc__": f"{meaning}\n\n%{word} = variable.{word}",
        "__module__": __name__,
    }
    return irdl.irdl_op_definition(
        type(word.title().replace("_", "") + "Op", (PositionOp,), fields)
    )


POSITIONS: dict[tuple[Family, int | None], type[PositionOp]] = {
    (family, axis): _define(family, axis) for family in _MEANINGS for axis in (None, 0, 1, 2)
}
"""The twenty position ops, by family and axis."""
