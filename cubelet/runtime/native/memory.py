"""Blocks of memory. Large ones are recycled, since used pages fill faster than fresh ones."""

from __future__ import annotations

from typing import Annotated

from cubelet.core.abi import ALIGNMENT
from cubelet.runtime.native.language import WORD, Inline, Record, size_of
from cubelet.runtime.native.system import (
    ADVISE_HUGE_PAGES,
    PAGE_BYTES,
    Lock,
    acquire,
    free,
    madvise,
    malloc,
    release,
)

LARGEST_BYTES = 1 << 48
RECYCLED_FROM_BYTES = 1 << 15
MAX_SPARE_BLOCKS = 32
HUGE_PAGE_BYTES = 1 << 21


class Block(Record):
    """The header of an allocation, which `ALIGNMENT` harmless bytes follow."""

    data: int
    capacity: int
    next: Block
    owner: int
    """The Python object that will give the block back, once an array has been made of it."""


class Spares(Record):
    """Blocks that nobody holds, the most recently used first."""

    lock: Annotated[Lock, Inline(WORD)]
    first: Block
    max_bytes: int


SPARES = Spares()


def take_block(size: int) -> Block:
    """A block of at least `size` bytes, or null."""
    if size < 0 or size > LARGEST_BYTES:
        return Block.at(0)
    if size >= RECYCLED_FROM_BYTES:
        block = _take_spare(size, size + size // 2)
        if block:
            return block
        # The new block will serve for one that is a little smaller. Kept, such ones would pile up.
        outgrown = _take_spare(size - size // 3, size)
        if outgrown:
            free(outgrown.address)
    block = _new_block(size)
    if not block:
        _trim_spares(0)
        block = _new_block(size)
    return block


def give_back(block: Block) -> None:
    if block.capacity < RECYCLED_FROM_BYTES or block.capacity > SPARES.max_bytes:
        free(block.address)
        return
    acquire(SPARES.lock)
    block.next = SPARES.first
    SPARES.first = block
    release(SPARES.lock)
    _trim_spares(SPARES.max_bytes)


def _new_block(size: int) -> Block:
    # Whole huge pages take fewer faults to fill. The slack before them is never touched.
    is_huge = size >= 2 * HUGE_PAGE_BYTES
    alignment = HUGE_PAGE_BYTES if is_huge else ALIGNMENT
    block = Block.at(malloc(size_of(Block) + alignment + size + ALIGNMENT))
    if block:
        block.data = (block.address + size_of(Block) + alignment - 1) & -alignment
        block.capacity = size
        if is_huge:
            madvise(block.data, size & -PAGE_BYTES, ADVISE_HUGE_PAGES)
    return block


def _take_spare(least: int, most: int) -> Block:
    acquire(SPARES.lock)
    previous = Block.at(0)
    block = SPARES.first
    while block and (block.capacity < least or block.capacity > most):
        previous = block
        block = block.next
    if block and previous:
        previous.next = block.next
    elif block:
        SPARES.first = block.next
    release(SPARES.lock)
    return block


def _trim_spares(max_bytes: int) -> None:
    """Free the least recently used blocks, until the rest are within bounds."""
    acquire(SPARES.lock)
    last_kept = Block.at(0)
    block = SPARES.first
    count = 0
    while block and block.capacity <= max_bytes and count < MAX_SPARE_BLOCKS:
        max_bytes -= block.capacity
        count += 1
        last_kept = block
        block = block.next
    if last_kept:
        last_kept.next = Block.at(0)
    else:
        SPARES.first = Block.at(0)
    release(SPARES.lock)
    while block:
        following = block.next
        free(block.address)
        block = following
