"""The exception for a fault, which is the same whether code is compiled or interpreted."""

import math

from cubelet.core.abi import MAX_CUBES, MAX_SHARED_BYTES
from cubelet.core.errors import FAULTS, KernelError, SourceLocation

Position = tuple[int, int, int]


def position_of(number: int, extents: Position) -> Position:
    """The x, y and z of the cube or unit with that number, where x varies fastest."""
    rest, x = divmod(number, extents[0])
    z, y = divmod(rest, extents[1])
    return x, y, z


def grid_problem(count: Position, shared_bytes: int) -> str | None:
    """Why a launch is past the limits, if it is."""
    if min(count) < 0:
        return f"the cube count {count} is negative"
    if max(count) > MAX_CUBES or math.prod(count) > MAX_CUBES:
        return f"a launch has at most {MAX_CUBES} cubes, but the cube count is {count}"
    if not 0 <= shared_bytes <= MAX_SHARED_BYTES:
        return f"a launch has 0 to {MAX_SHARED_BYTES} shared bytes, not {shared_bytes}"
    return None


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
