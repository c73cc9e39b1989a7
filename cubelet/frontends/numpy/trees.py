"""Nested tuples, lists, dictionaries and dataclasses, as a structure and a flat list of leaves."""

import dataclasses
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from cubelet.core.errors import ArgumentError

MAX_DEPTH = 64

Structure = tuple[type, tuple[Any, ...] | None, tuple["Structure", ...]] | None
"""None for a leaf; else the container's class, its keys if it has any, and its parts."""

_LEAVES = frozenset({np.ndarray, int, float, bool, type(None), str})


def _parts(value: Any) -> tuple[tuple[Any, ...] | None, Iterable[Any]] | None:
    kind = value.__class__
    if kind in (tuple, list) or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return None, value
    if kind in (dict, OrderedDict):
        return tuple(value), value.values()
    if dataclasses.is_dataclass(kind) and not kind.__module__.startswith("cubelet."):
        names = (
            *(field.name for field in dataclasses.fields(kind)),
            *getattr(value, "__dict__", ()),
        )
        names = tuple(dict.fromkeys(names))
        return names, [getattr(value, name) for name in names]
    return None


def flatten(value: Any, leaves: list[Any], depth: int = 0) -> Structure:
    """Append the leaves of `value`, and give its structure."""
    if type(value) in _LEAVES or (found := _parts(value)) is None:
        leaves.append(value)
        return None
    if depth > MAX_DEPTH:
        raise ArgumentError(f"containers can be nested at most {MAX_DEPTH} deep")
    return value.__class__, found[0], tuple([flatten(part, leaves, depth + 1) for part in found[1]])


def unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, parts = structure
    items = [unflatten(part, leaves) for part in parts]
    if keys is None:
        return kind(items) if kind in (tuple, list) else kind(*items)
    if issubclass(kind, dict):
        return kind(zip(keys, items, strict=True))
    instance = object.__new__(kind)
    for name, item in zip(keys, items, strict=True):
        object.__setattr__(instance, name, item)
    return instance


def leaf_names(structure: Structure, name: str) -> Iterator[str]:
    """How one would write each leaf of the container `name`."""
    if structure is None:
        yield name
        return
    kind, keys, parts = structure
    for key, part in zip(keys or range(len(parts)), parts, strict=True):
        is_field = keys is not None and not issubclass(kind, dict)
        yield from leaf_names(part, f"{name}.{key}" if is_field else f"{name}[{key!r}]")
