"""The exception for a fault, which is the same whether code is compiled or interpreted."""

from cubelet.core.errors import FAULTS, KernelError, SourceLocation

Position = tuple[int, int, int]


def position_of(number: int, extents: Position) -> Position:
    """The x, y and z of the cube or unit with that number, where x varies fastest."""
    rest, x = divmod(number, extents[0])
    z, y = divmod(rest, extents[1])
    return x, y, z


def fault_error(
    fault: str,
    message: str,
    location: SourceLocation | None,
    cube: Position | None = None,
    unit: Position | None = None,
) -> KernelError:
    """`fault` is a key of `FAULTS`. A fault of host code has no cube and no unit."""
    if cube is not None:
        message += f", in cube {cube}, unit {unit}"
    error = FAULTS[fault](message, location)
    error.cube, error.unit = cube, unit
    return error
