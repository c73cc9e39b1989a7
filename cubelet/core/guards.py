"""Guards: the facts about Python objects that a compiled function has built in."""

from enum import IntEnum
from typing import Any, NamedTuple

ABSENT: Any = object()
"""What a guard expects of an entry, a cell or an attribute that must not exist."""


class Read(IntEnum):
    ENTRY = 0
    """`holder[key]`, of a dictionary."""
    CELL = 1
    """`holder.cell_contents`."""
    ATTRIBUTE = 2
    """`getattr(holder, key)`."""
    ITEM = 3
    """`holder[key]`."""
    ITEMS = 4
    """`tuple(holder)`."""


class Guard(NamedTuple):
    """Holds while the read gives `expected`: that object, or an equal number, string or tuple."""

    read: Read
    holder: Any
    key: Any
    expected: Any
