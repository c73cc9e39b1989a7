"""Notices what traced code does to Python's own variables, containers and objects."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import CellType, FunctionType, MethodType
from typing import Any, NamedTuple

from cubelet.frontends.numpy import trees
from cubelet.frontends.numpy.values import Traced

_MISSING = object()


class Change(NamedTuple):
    holder: Any
    name: str
    """What the user calls the variable, the container or the attribute."""
    entries: dict[Any, Any]
    """Those that are new or different, by key, position or name."""
    removed: tuple[Any, ...]
    is_resized: bool


def contents_of(holder: Any) -> dict[Any, Any]:
    if isinstance(holder, CellType):
        with suppress(ValueError):
            return {0: holder.cell_contents}
        return {}
    if isinstance(holder, dict):
        return dict(holder.items())
    if isinstance(holder, list | deque | set):
        return dict(enumerate(holder))
    return dict(vars(holder)) if isinstance(holder, type) else trees.attributes_of(holder)


class Watch:
    def __init__(self, holders: Iterable[tuple[Any, str]] = ()) -> None:
        self._watched = [(holder, name, contents_of(holder)) for holder, name in holders]

    def add(self, holder: Any, name: str) -> None:
        self._watched.append((holder, name, contents_of(holder)))

    def changes(self) -> Iterator[Change]:
        for holder, name, before in self._watched:
            now = contents_of(holder)
            # Entries that were taken out and put back have moved to the end.
            kept = before if list(now)[: len(before)] == list(before) else {}
            entries = {
                key: item
                for key, item in now.items()
                if kept.get(key, _MISSING) is not item
                and (key in before or not _is_cache(holder, key))
            }
            removed = () if kept else tuple(before)
            if entries or removed:
                is_object = not isinstance(holder, CellType | dict | list | deque | set)
                shown = f"{name}.{next(iter(entries or removed))}" if is_object else name
                yield Change(holder, shown, entries, removed, len(now) != len(before))


def _is_cache(holder: Any, key: Any) -> bool:
    member = getattr(type(holder), str(key), None)
    return isinstance(member, cached_property) or key == "__slotnames__"


def reachable_from(*values: Any) -> Iterator[tuple[Any, str]]:
    """The variables, containers and objects that a call with these values could change."""
    pending, seen = [(value, "an operand") for value in values], set[int]()
    while pending:
        value, name = pending.pop()
        if id(value) in seen or isinstance(value, Traced):
            continue
        seen.add(id(value))
        if isinstance(value, FunctionType):
            pending += zip(value.__closure__ or (), value.__code__.co_freevars, strict=True)
        elif isinstance(value, MethodType):
            pending.append((value.__self__, "self"))
        elif isinstance(value, partial):
            pending += [(part, name) for part in (value.func, value.args, value.keywords)]
        elif isinstance(value, tuple):
            pending += [(item, name) for item in value]
        elif isinstance(value, CellType | dict | list | deque) or trees.is_plain_object(value):
            yield value, name
            pending += [(item, name) for item in contents_of(value).values()]
