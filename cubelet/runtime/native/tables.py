"""The tables that tell the one native launcher how to call each piece of compiled code.

All fields are words. Python objects appear by address, and the variant keeps them alive.
"""

import struct
from enum import IntEnum

from cubelet.runtime.native.language import Record, Words


class Passing(IntEnum):
    ARRAY = 0
    SCALAR = 1
    """A Python float or a NumPy scalar, as it is."""
    INTEGER = 2
    BOOL = 3
    FLOAT_AS_F32 = 4
    CONSTANT = 5
    """A value that the code has built in. It takes no slot."""
    ONLY_ELEMENT = 6
    """A result of rank 0, which becomes a NumPy scalar."""


class Operand(Record):
    """An argument or a result."""

    passing: int
    type: int
    """An argument's exact Python type; a constant itself; a result's NumPy dtype."""
    scalar_type: int
    """An array's `dtype.type`."""
    size_shift: int
    """The logarithm of a scalar's bytes."""
    rank: int
    item_width: int
    """The extent of one more axis, which has no slots; or 0."""
    flags: int
    """The NumPy flags that an array must have."""
    layouts: int
    """A bit for each layout that an array may have, in the order of `arrays.Layout`; then one
    for a strided array that is dense in some other order of its axes."""
    order: int
    """If not 0, the array is dense once transposed: four bits for each axis, the last lowest."""
    is_exclusive: int
    """Whether the array must overlap no other."""


class Condition(Record):
    """The range of an extent or of an integer."""

    slot: int
    least: int
    greatest: int


class Check(Record):
    """A `core.guards.Guard`."""

    read: int
    holder: int
    key: int
    expected: int
    """Null if there must be no such entry."""


class Signature(Record):
    code: int
    """A host function, or a kernel's record."""
    is_kernel: int
    max_threads: int
    """With 1, all cubes run on the calling thread, in rising order."""
    slot_count: int
    arguments: Operand
    argument_count: int
    """Those that the caller gives. The bound ones follow."""
    bound: Words
    bound_count: int
    has_exclusive: int
    conditions: Condition
    condition_count: int
    results: Operand
    result_count: int
    result_slot_count: int
    finish: int
    """Null, or a function of the results and the arguments that gives what the call returns."""
    site_sizes: Words
    """The number of values that each site shows; -1 for one that means "try another variant"."""
    print_function: int
    fault_function: int
    """Turns the bytes of a `threads.Fault` into an exception."""


def pack(record: type[Record], **fields: int) -> bytes:
    """The bytes of a record. Fields that are left out are zero."""
    words = [fields.pop(name, 0) for name in record.__annotations__]
    assert not fields, fields
    return struct.pack(f"{len(words)}q", *words)
