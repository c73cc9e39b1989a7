"""Nested containers and objects, as a structure and a flat list of leaves."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import MemberDescriptorType, SimpleNamespace
from typing import Any

import numpy as np

from cubelet.core.errors import ArgumentError
from cubelet.frontends.capture import is_transparent

MAX_DEPTH = 64

Structure = tuple[type, tuple[Any, ...] | None, tuple["Structure", ...]] | int | None
"""None for a leaf; the number of a mutable container that was met before; or else the container's
class, its keys if it has any, and its parts."""

Parts = tuple[tuple[Any, ...] | None, Collection[Any]]
Containers = dict[int, tuple[int, Any]]
"""By its address, the number of each mutable container, and itself."""

LEFT_OUT = "..."
"""The attribute that stands for those of an object that were not taken."""

_LEAVES = frozenset({np.ndarray, int, float, bool, type(None), str, np.float32, np.float64})


@lru_cache(maxsize=256)
def _slots(kind: type) -> tuple[str, ...]:
    members = (item for base in kind.__mro__ for item in vars(base).items())
    return tuple(k for k, v in members if type(v) is MemberDescriptorType and k[:2] != "__")


def attributes_of(value: Any) -> dict[str, Any]:
    """What an object holds itself, read without running any code of its class."""
    found: dict[str, Any] = {}
    with suppress(AttributeError):
        found.update(object.__getattribute__(value, "__dict__"))
    for name in _slots(type(value)):
        with suppress(AttributeError):
            found[name] = object.__getattribute__(value, name)
    return found


def set_attribute(value: Any, name: str, item: Any) -> None:
    """The inverse of `attributes_of`."""
    if name in _slots(type(value)):
        object.__setattr__(value, name, item)
    else:
        object.__getattribute__(value, "__dict__")[name] = item


def parts_of(value: Any) -> Parts | None:
    """The keys and the items of a tuple, a list, a dictionary, a dataclass or a namespace."""
    kind = type(value)
    if kind is dict or kind is OrderedDict:
        return tuple(value), value.values()
    if kind is tuple or kind is list or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return None, value
    is_dataclass = hasattr(kind, "__dataclass_fields__") and kind.__module__[:8] != "cubelet."
    if is_dataclass or kind is SimpleNamespace:
        attributes = attributes_of(value) if _slots(kind) else vars(value)
        return tuple(attributes), attributes.values()
    return None


def object_parts(value: Any, names: Container[str] | None = None) -> Parts | None:
    """As `parts_of`; and of any other object that is only its attributes, those among `names`."""
    if (found := parts_of(value)) or not is_plain_object(value):
        return found
    attributes = attributes_of(value)
    taken = {k: v for k, v in attributes.items() if names is None or k in names}
    if len(taken) < len(attributes):
        taken[LEFT_OUT] = None
    return tuple(taken), taken.values()


def is_plain_object(value: Any) -> bool:
    return type(value) is not object and is_transparent(type(value))


def flatten(
    value: Any,
    leaves: list[Any],
    containers: Containers | None = None,
    take_apart: Callable[[Any], Parts | None] = parts_of,
    depth: int = 0,
) -> Structure:
    """Append the leaves of `value`, and give its structure.

    With `containers`, which this fills, one that appears twice keeps its identity.
    """
    if type(value) in _LEAVES or (found := take_apart(value)) is None:
        leaves.append(value)
        return None
    if containers is not None and not isinstance(value, tuple):
        if id(value) in containers:
            return containers[id(value)][0]
        containers[id(value)] = len(containers), value
    keys, items = found
    if _LEAVES.issuperset(map(type, items)):
        leaves += items
        return type(value), keys, (None,) * len(items)
    if depth > MAX_DEPTH:
        raise ArgumentError(f"containers can be nested at most {MAX_DEPTH} deep")
    parts = [flatten(item, leaves, containers, take_apart, depth + 1) for item in items]
    return type(value), keys, tuple(parts)


def unflatten(
    structure: Structure, leaves: Iterator[Any], containers: list[Any] | None = None
) -> Any:
    """`containers` gets the mutable ones, in the order of their numbers."""
    if structure is None:
        return next(leaves)
    containers = [] if containers is None else containers
    if isinstance(structure, int):
        return containers[structure]
    kind, keys, parts = structure
    items = (next(leaves) if x is None else unflatten(x, leaves, containers) for x in parts)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, items)
    is_object = kind not in (list, dict, OrderedDict)
    base = SimpleNamespace if issubclass(kind, SimpleNamespace) else object
    made: Any = base.__new__(kind) if is_object else kind()  # pyright: ignore
    containers.append(made)
    if keys is None:
        made.extend(items)
    elif is_object and _slots(kind):
        put(made, zip(keys, items, strict=True))
    else:
        (vars(made) if is_object else made).update(zip(keys, items, strict=True))
    return made


def put(container: Any, entries: Iterable[tuple[Any, Any]], without: Iterable[Any] = ()) -> None:
    """Set items or attributes, after removing some."""
    has_items = isinstance(container, list | dict)
    for key in without:
        (type(container).__delitem__ if has_items else object.__delattr__)(container, key)
    assign = type(container).__setitem__ if has_items else set_attribute
    for key, item in entries:
        assign(container, key, item)


def with_classes(structure: Structure, convert: Callable[[Any], Any]) -> Structure:
    """The structure with other classes and keys."""
    if not isinstance(structure, tuple):
        return structure
    kind, keys, parts = structure
    converted = tuple(with_classes(part, convert) for part in parts)
    return convert(kind), keys and tuple(map(convert, keys)), converted


def nodes_of(structure: Structure) -> Iterator[tuple[type, tuple[Any, ...]]]:
    """The class and the keys of each container."""
    if isinstance(structure, tuple):
        yield structure[0], structure[1] or ()
        for part in structure[2]:
            yield from nodes_of(part)


def leaf_names(structure: Structure, name: str) -> Iterator[str]:
    """How one would write each leaf of the container `name`."""
    if structure is None:
        yield name
    elif isinstance(structure, tuple):
        kind, keys, parts = structure
        for key, part in zip(keys or range(len(parts)), parts, strict=True):
            is_field = keys is not None and not issubclass(kind, dict)
            yield from leaf_names(part, f"{name}.{key}" if is_field else f"{name}[{key!r}]")
