"""A call of a Python kernel: its arguments in a flat list, and the types to compile it for."""

import enum
import inspect
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import DType, from_numpy
from cubelet.core.errors import ArgumentError
from cubelet.frontends.kernel.compounds import take_apart
from cubelet.frontends.kernel.language import Comptime
from cubelet.runtime.arrays import Array, as_array, layout_of

MAX_FIXED_EXTENT = 4
"""A last axis up to this long, as of points or pixels, is compiled in."""

_MAX_NESTING = 32
_PASSED_AS_THEY_ARE = (np.ndarray, int, float, bool)
_ALWAYS_CONSTANT = (type(None), str, np.dtype, DType, enum.Enum)


class Binding:
    """Names, defaults and tuples are resolved, and foreign arrays have become NumPy's."""

    def __init__(
        self,
        name: str,
        signature: inspect.Signature,
        comptime: Collection[str],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        names = signature.parameters
        if not kwargs and len(args) == len(names) and _all_positional(signature):
            values = dict(zip(names, args, strict=True))
        else:
            try:
                bound = signature.bind(*args, **kwargs)
            except TypeError as error:
                raise ArgumentError(f"{name}({', '.join(names)}): {error}") from None
            bound.apply_defaults()
            values = bound.arguments
        self.leaves: list[Any] = []
        self.names: list[str] = []
        self.constants: set[int] = set()
        """The positions of the leaves that are compile-time values."""
        self.structure = tuple(
            self._add(name, value, name in comptime, 0) for name, value in values.items()
        )
        """For a leaf, whether it is a constant; for a tuple, its class and then its parts."""

    def _add(self, name: str, value: Any, is_constant: bool, depth: int) -> Any:
        if isinstance(value, Comptime):
            value, is_constant = value.value, True
        if not is_constant:
            value = take_apart(value) or value
        if is_constant or type(value) in _PASSED_AS_THEY_ARE:
            pass
        elif isinstance(value, tuple) and depth < _MAX_NESTING:
            parts = (self._add(f"{name}[{i}]", v, False, depth + 1) for i, v in enumerate(value))
            return type(value) if hasattr(value, "_fields") else tuple, *parts
        elif isinstance(value, int | float) and not isinstance(value, np.generic):
            value = int(value) if isinstance(value, int) else float(value)
        elif isinstance(value, _ALWAYS_CONSTANT) or callable(value):
            is_constant = True
        elif not isinstance(value, np.generic):
            value = _as_array(value, name)
        if is_constant:
            self.constants.add(len(self.leaves))
        self.leaves.append(value)
        self.names.append(name)
        return is_constant

    def leaf_types(self) -> list[Any]:
        """For each leaf, an `ArraySpec`, a `DType`, a Python scalar type, or a `Comptime`."""
        return [
            Comptime(value) if position in self.constants else _type_of(value, name)
            for position, (name, value) in enumerate(zip(self.names, self.leaves, strict=True))
        ]

    def argument_types(self) -> tuple[Any, ...]:
        """The leaves' types, grouped as the parameters are."""
        types = iter(self.leaf_types())
        return tuple(_regroup(part, types) for part in self.structure)

    def open_extents(self) -> dict[tuple[int, int], tuple[int, int]]:
        """The range of each last extent that is not compiled in, by IR parameter and axis."""
        passed = (leaf for i, leaf in enumerate(self.leaves) if i not in self.constants)
        return {
            (number, leaf.ndim - 1): (MAX_FIXED_EXTENT + 1, 1 << 62) if leaf.shape[-1] else (0, 0)
            for number, leaf in enumerate(passed)
            if isinstance(leaf, np.ndarray) and leaf.ndim >= 2
        }


def _all_positional(signature: inspect.Signature) -> bool:
    return all(each.kind <= each.POSITIONAL_OR_KEYWORD for each in signature.parameters.values())


def _as_array(value: Any, name: str) -> Array:
    if (array := as_array(value, name)) is None:
        raise ArgumentError(
            f"a kernel cannot take '{name}', which is of type {type(value).__name__}",
            remedy="Pass an array, a number or a tuple of them, or mark it as cb.Comptime.",
        )
    return array


def _type_of(value: Any, name: str) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        return type(value)
    if (dtype := from_numpy(value.dtype)) is None:
        raise ArgumentError(
            f"'{name}' has the dtype {value.dtype}, which kernels do not support",
            remedy="Use bool, an integer or a float type, or view it as one.",
        )
    if isinstance(value, np.generic):
        return dtype
    shape: list[int | None] = [None] * value.ndim
    if value.ndim >= 2 and 1 <= value.shape[-1] <= MAX_FIXED_EXTENT:
        shape[-1] = value.shape[-1]
    is_copied = not (value.flags.aligned and value.dtype.isnative)
    layout = "dense" if is_copied else layout_of(value) or "strided"
    return ArraySpec(dtype, tuple(shape), "output", layout)


def _regroup(structure: Any, types: Iterator[Any]) -> Any:
    if not isinstance(structure, tuple):
        return next(types)
    kind, *parts = structure
    members = [_regroup(part, types) for part in parts]
    return tuple(members) if kind is tuple else kind._make(members)
