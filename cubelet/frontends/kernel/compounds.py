"""Complex numbers, and arrays of them or of records, as tuples of what the IR does have.

An array becomes one strided view for each field. This module needs no compiler, so that the
runtime can take arguments apart.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np


class Complex(NamedTuple):
    real: Any
    imag: Any


class Columns(tuple[Any, ...]):
    """An array of complex numbers or of records: an array for each field."""

    _fields: ClassVar[tuple[str, ...]]
    rank: ClassVar[int]
    """That of the whole array. A field that is itself an array has more axes."""
    is_complex: ClassVar[bool]

    @classmethod
    def _make(cls, columns: Iterable[Any]) -> Self:
        return cls(columns)


@cache
def columns_type(fields: tuple[str, ...], rank: int, is_complex: bool) -> type[Columns]:
    name = f"{'Complex' if is_complex else 'Record'}Columns{rank}"
    members = {"_fields": fields, "rank": rank, "is_complex": is_complex, "__module__": __name__}
    return type(name, (Columns,), members)


def take_apart(value: Any) -> tuple[Any, ...] | None:
    """The parts of a complex number or of a compound array, or None for anything else."""
    if isinstance(value, complex | np.complexfloating):
        return Complex(value.real, value.imag)
    if not isinstance(value, np.ndarray):
        return None
    if value.dtype.kind == "c":
        return columns_type(Complex._fields, value.ndim, True)((value.real, value.imag))
    if not (names := value.dtype.names):
        return None
    return columns_type(names, value.ndim, False)(value[name] for name in names)
