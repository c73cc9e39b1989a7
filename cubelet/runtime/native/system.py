"""All that native code asks of the operating system: POSIX memory, threads and clocks."""

import mmap
import os
import sys
import time
from typing import Annotated

from cubelet.runtime.native.language import (
    WORD,
    Atomic,
    Inline,
    Int32,
    Record,
    Words,
    external,
    llvm,
    on_stack,
)

MICROSECOND = 1_000
MILLISECOND = 1_000_000

PAGE_BYTES = mmap.PAGESIZE
ADVISE_HUGE_PAGES = getattr(mmap, "MADV_HUGEPAGE", mmap.MADV_NORMAL)

# On macOS, only the raw clock counts single nanoseconds.
_CLOCK = time.CLOCK_MONOTONIC_RAW if sys.platform == "darwin" else time.CLOCK_MONOTONIC
_PAUSE = "x86.sse2.pause()" if os.uname().machine == "x86_64" else "aarch64.isb(i32 15)"

Opaque = Annotated[Words, Inline(64)]
"""Room for a mutex or a condition variable, on any system that we run on."""


@external
def malloc(size: int) -> int: ...
@external
def calloc(count: int, size: int) -> int: ...
@external
def realloc(address: int, size: int) -> int: ...
@external
def free(address: int) -> None: ...
@external
def madvise(address: int, size: int, advice: int) -> Int32: ...
@external
def memcpy(target: int, source: int, size: int) -> int: ...
@external
def memset(target: int, byte: int, size: int) -> int: ...
@external
def clock_gettime(clock: int, result: Words) -> Int32: ...
@external
def nanosleep(duration: Words, remainder: int) -> Int32: ...
@external
def sched_yield() -> Int32: ...
@external
def pthread_create(handle: Words, attributes: int, function: int, argument: int) -> Int32: ...
@external
def pthread_mutex_init(mutex: Words, attributes: int) -> Int32: ...
@external
def pthread_mutex_lock(mutex: Words) -> Int32: ...
@external
def pthread_mutex_unlock(mutex: Words) -> Int32: ...
@external
def pthread_cond_init(condition: Words, attributes: int) -> Int32: ...
@external
def pthread_cond_wait(condition: Words, mutex: Words) -> Int32: ...
@external
def pthread_cond_signal(condition: Words) -> Int32: ...


@llvm(f"call void @llvm.{_PAUSE}", "%result = add i64 0, 0")
def pause() -> None:
    """Tell the CPU that this thread is spinning."""


def now() -> int:
    """Nanoseconds since some fixed moment."""
    reading = on_stack(2)
    clock_gettime(_CLOCK, reading)
    return reading[0] * 1_000_000_000 + reading[1]


def wait_a_little(waited: int) -> None:
    """One turn of a wait that has lasted `waited` nanoseconds: spin, then yield, then sleep."""
    if waited < 20 * MICROSECOND:
        pause()
    elif waited < 2 * MILLISECOND:
        sched_yield()
    else:
        duration = on_stack(2)
        duration[0] = 0
        duration[1] = min(waited // 64, 10 * MILLISECOND)
        nanosleep(duration, 0)


if sys.platform == "linux":
    _MASK_WORDS = 64

    @external
    def sched_getcpu() -> Int32: ...
    @external
    def sched_getaffinity(thread: int, size: int, mask: Words) -> Int32: ...
    @external
    def sched_setaffinity(thread: int, size: int, mask: Words) -> Int32: ...

    def current_cpu() -> int:
        """The number of the CPU that this thread is on, or -1."""
        return sched_getcpu()

    def leave_cpu(cpu: int) -> None:
        """Move this thread to another CPU if it may use one, without tying it there."""
        mask = on_stack(_MASK_WORDS)
        if cpu < 64 * _MASK_WORDS and not sched_getaffinity(0, WORD * _MASK_WORDS, mask):
            word = mask[cpu >> 6]
            mask[cpu >> 6] = word - (word & 1 << (cpu & 63))
            sched_setaffinity(0, WORD * _MASK_WORDS, mask)
            mask[cpu >> 6] = word
            sched_setaffinity(0, WORD * _MASK_WORDS, mask)

else:

    def current_cpu() -> int:
        return -1

    def leave_cpu(cpu: int) -> None:
        return


class Lock(Record):
    """Guards a few instructions."""

    is_held: Atomic


def acquire(lock: Lock) -> None:
    while lock.is_held.exchange(1):
        sched_yield()


def release(lock: Lock) -> None:
    lock.is_held.publish(0)
