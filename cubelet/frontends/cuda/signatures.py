"""Explicit signatures, as numba's objects or as text such as `void(float32[:, ::1], int32)`."""

import ast
from typing import Any, NamedTuple

import numpy as np

from cubelet.core.errors import ArgumentError

_NUMBA_NAMES = {
    "boolean": "bool", "bool_": "bool", "b1": "bool", "byte": "uint8", "char": "int8",
    "uchar": "uint8", "int_": "int64", "uint": "uint64", "long_": "int64", "float_": "float32",
}  # fmt: skip


class Declared(NamedTuple):
    """A scalar or an array. Tuples, records and complex numbers are taken as they come."""

    dtype: Any = None
    """A NumPy scalar type, or None."""
    ndim: int | None = None

    def __str__(self) -> str:
        name = np.dtype(self.dtype).name if self.dtype else "any"
        return name if self.ndim is None else f"{name}[{', '.join(':' * self.ndim)}]"


class Signature(NamedTuple):
    result: Declared
    parameters: tuple[Declared, ...]

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.parameters))})"


def parse_signatures(given: Any) -> tuple[Signature, ...]:
    """One signature, or a list of them."""
    return tuple(map(_signature, given if isinstance(given, list) else [given]))


def _signature(given: Any) -> Signature:
    if isinstance(given, Signature):
        return given
    try:
        if isinstance(given, str):
            return _from_text(ast.parse(given.strip(), mode="eval").body)
        if isinstance(given, tuple):
            return Signature(Declared(), tuple(map(_from_numba, given)))
        return Signature(_from_numba(given.return_type), tuple(map(_from_numba, given.args)))
    except (AttributeError, SyntaxError, TypeError):
        raise ArgumentError(
            f"{given!r} is not a signature", remedy="Write one such as 'void(float32[:], int32)'."
        ) from None


def _scalar_type(name: str) -> Any:
    is_open = name in ("void", "none", "complex64", "complex128", "c8", "c16")
    return None if is_open else np.dtype(_NUMBA_NAMES.get(name, name)).type


def _from_text(node: ast.expr) -> Signature:
    if isinstance(node, ast.Call):
        return Signature(_from_syntax(node.func), tuple(map(_from_syntax, node.args)))
    parts = node.elts if isinstance(node, ast.Tuple) else [node]
    return Signature(Declared(), tuple(map(_from_syntax, parts)))


def _from_syntax(node: ast.expr) -> Declared:
    if isinstance(node, ast.Subscript):
        axes = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        return Declared(_from_syntax(node.value).dtype, len(axes))
    return Declared() if isinstance(node, ast.Call) else Declared(_scalar_type(ast.unparse(node)))


def _from_numba(type: Any) -> Declared:
    if hasattr(type, "ndim"):
        return Declared(_from_numba(type.dtype).dtype, type.ndim)
    return Declared(_scalar_type(type.name)) if type.name.isidentifier() else Declared()
