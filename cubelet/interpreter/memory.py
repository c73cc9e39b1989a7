"""Blocks of memory, and the references into them that array values are.

A reference is a row of integers in each lane: the number of a block, an offset in bytes, the
extents, and the strides in scalars. So it can differ between lanes as any other value does.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided
from xdsl.ir import Operation

from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import BOOL, DType
from cubelet.interpreter.lanes import Array, Lanes, pick

BLOCK, OFFSET, EXTENTS = 0, 1, 2


def make_reference(
    block: Any, offset: Any, extents: Sequence[Any], strides: Sequence[Any]
) -> Array:
    """A reference from integers, or from values with lanes."""
    fields = (block, offset, *extents, *strides)
    reference = np.empty((max(map(np.size, fields)), len(fields)), np.int64)
    for column, field in enumerate(fields):
        reference[:, column] = field
    return reference


def extents_of(reference: Array) -> list[Array]:
    return list(reference.T[EXTENTS : EXTENTS + (reference.shape[1] - EXTENTS) // 2])


def strides_of(reference: Array) -> list[Array]:
    return list(reference.T[EXTENTS + (reference.shape[1] - EXTENTS) // 2 :])


def dense_strides(extents: Sequence[int], spec: ArraySpec) -> list[int]:
    return [math.prod(extents[axis + 1 :]) * (spec.item_width or 1) for axis in range(spec.rank)]


def undefined(shape: Any, dtype: DType) -> Array:
    """Contents that are likely to be noticed if they are used: NaN, -1 or true."""
    filled = np.empty(shape, dtype.numpy)
    filled.view(np.uint8).fill(1 if dtype is BOOL else 0xFF)
    return filled


class Block:
    """Bytes that all lanes share, or a copy of them for each cube or each unit."""

    def __init__(self, data: Array, size: int, owners: Array | None = None) -> None:
        self.data = data
        self.size = size
        self.starts = None if owners is None else owners * size

    def scalars(self, dtype: DType) -> Array:
        """The scalar that starts at each byte."""
        length = max(len(self.data) - dtype.size + 1, 0)
        return np.ndarray(length, dtype.numpy, self.data, strides=(1,))


class Memory:
    def __init__(self) -> None:
        self.blocks: dict[int, Block] = {}
        self.releasable: set[int] = set()
        self._numbers = count(1)  # A cell that was never set refers to block 0.

    def add(self, block: Block) -> int:
        self.blocks[number := next(self._numbers)] = block
        return number

    def allocate(self, size: int, dtype: DType, owners: Array | None = None) -> int:
        copies = 1 if owners is None else int(owners[-1]) + 1
        data = undefined(-(-copies * size // dtype.size), dtype).view(np.uint8)
        return self.add(Block(data, size, owners))

    def adopt(self, array: Array, spec: ArraySpec) -> Array:
        """A reference to the very memory of a NumPy array."""
        extents, data, offset = array.shape[: spec.rank], np.empty(0, np.uint8), 0
        if array.size:
            low, high = byte_bounds(array)
            corner = [slice(-1, None) if stride < 0 else slice(1) for stride in array.strides]
            first_bytes = array[(*corner, ...)].reshape(1).view(np.uint8)
            data, offset = as_strided(first_bytes, (high - low,)), array.ctypes.data - low
        # NumPy's strides mean nothing along an axis of extent 1, but the type's do.
        strides = dense_strides(extents, spec)
        stored = {"dense": 0, "rows": max(spec.rank - 1, 0), "strided": spec.rank}[spec.layout]
        strides[:stored] = [stride // array.itemsize for stride in array.strides[:stored]]
        return make_reference(self.add(Block(data, len(data))), offset, extents, strides)

    def export(self, reference: Array, spec: ArraySpec) -> Array:
        """The NumPy array that a reference of host code stands for."""
        block, offset, *fields = reference[0].tolist()
        shape, strides = fields[: spec.rank], fields[spec.rank :]
        if spec.item_width:
            shape, strides = [*shape, spec.item_width], [*strides, 1]
        if 0 in shape:
            return np.empty(shape, spec.dtype.numpy)
        steps = [stride * spec.dtype.size for stride in strides]
        return np.ndarray(shape, spec.dtype.numpy, self.blocks[block].data, offset, steps)


class Access:
    """The scalars that one op touches: `offsets` has a row of them for each lane of `rows`.

    Offsets count scalars from the reference's first item. Where `mask` is false, nothing is
    touched. Compiled code would not notice an access outside the block, but this raises.
    """

    def __init__(
        self,
        memory: Memory,
        lanes: Lanes,
        op: Operation,
        reference: Array,
        dtype: DType,
        rows: Array,
        offsets: Array,
        mask: Array | None = None,
        margin: int = 0,
    ) -> None:
        self.dtype = dtype
        self.shape = offsets.shape
        self.parts: list[tuple[Array, Any, Array]] = []
        """For each block: its scalars, which entries of `offsets` lie in it, and where."""
        places = pick(reference[:, OFFSET], rows)[:, None] + offsets * dtype.size
        for number, chosen in _by_block(reference, rows, mask, self.shape):
            if (block := memory.blocks.get(number)) is None:
                lanes.fail(rows[0], op, "error", "this array was never set, or has been released")
            last = block.size - dtype.size
            if (outside := (places < 0) | (places > last)).any():
                wild = _only(chosen, (places < -margin) | (places > last + margin))
                if wild.any():
                    lane = rows[wild.any(axis=1).argmax()]
                    lanes.fail(lane, op, "index", "an unchecked access is outside its array")
                chosen = _only(chosen, ~outside)
            starts = 0 if block.starts is None else block.starts[rows, None]
            self.parts.append((block.scalars(dtype), chosen, (places + starts)[chosen]))

    def load(self) -> Array:
        values = undefined(self.shape, self.dtype)
        for scalars, chosen, places in self.parts:
            values[chosen] = scalars[places]
        return values

    def store(self, values: Array) -> None:
        """Where several lanes write to one place, the last wins."""
        values = np.broadcast_to(values, self.shape)
        for scalars, chosen, places in self.parts:
            if places.size:
                scalars[places] = values[chosen]


def _only(chosen: Any, mask: Array) -> Array:
    return mask if chosen is ... else chosen & mask


def _by_block(
    reference: Array, rows: Array, mask: Array | None, shape: tuple[int, ...]
) -> Iterator[tuple[int, Any]]:
    """Each block that the lanes refer to, with an index for the entries that touch it."""
    chosen = ... if mask is None else mask
    numbers = reference[:, BLOCK] if len(reference) == 1 else reference[rows, BLOCK]
    if len(distinct := set(numbers.tolist())) == 1:
        yield distinct.pop(), chosen
        return
    for number in distinct:
        yield number, _only(chosen, np.broadcast_to((numbers == number)[:, None], shape))
