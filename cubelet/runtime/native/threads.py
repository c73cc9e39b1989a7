"""The state of a thread that runs compiled code, and its dealings with Python meanwhile.

A *caller* is the thread that called from Python. It alone takes the GIL: workers leave what they
print with it, and it looks for signals on behalf of all.
"""

from __future__ import annotations

from typing import Annotated

from cubelet.core.abi import MAX_MESSAGE_VALUES, SCRATCH_MARGIN, Status
from cubelet.runtime.native.language import CACHE_LINE, WORD, Atomic, Inline, Record, Words, size_of
from cubelet.runtime.native.memory import Block, give_back, take_block
from cubelet.runtime.native.python import (
    Py_DecRef,
    PyBytes_FromStringAndSize,
    PyErr_CheckSignals,
    PyEval_RestoreThread,
    PyEval_SaveThread,
    PyObject_CallOneArg,
)
from cubelet.runtime.native.system import (
    MICROSECOND,
    MILLISECOND,
    Lock,
    acquire,
    calloc,
    free,
    memcpy,
    now,
    realloc,
    release,
    wait_a_little,
)

HOLD_GIL_FOR = 50 * MICROSECOND
"""A shorter call keeps the GIL: winning it back from a busy thread takes milliseconds."""
VISIT_PYTHON_EVERY = 100 * MILLISECOND
MAX_BACKLOG_BYTES = 1 << 20
KEPT_SCRATCH_BYTES = 1 << 20


class Fault(Record):
    """The words of `abi.Thread`, and then what the runtime adds to them."""

    depth: int
    site: int
    cube: int
    unit: int
    values: Annotated[Words, Inline(WORD * MAX_MESSAGE_VALUES)]
    grid: Annotated[Words, Inline(WORD * 4)]
    status: int


class ThreadState(Fault):
    caller: ThreadState
    scratch: Block
    first_cube: int
    """The start of the run of cubes that the thread is in."""
    runner: ThreadState
    """For a task of a fork, which launches as a caller does: the thread that runs it."""

    # The rest is for callers.
    next_idle: ThreadState
    blocks: Block
    """What host code has allocated."""
    saved_python: int
    """Python's state for this thread while the GIL is released, else null."""
    time: int
    """The latest reading of the clock."""
    launch_start: int
    next_visit: int
    """When the caller next attends to Python."""
    max_threads: int
    is_stopped: int
    """True once a Python exception is set."""
    print_function: int
    site_sizes: Words
    backlog_lock: Annotated[Lock, Inline(WORD)]
    backlog: Words
    """Messages to print. Each is a first cube, a site, and that site's values."""
    backlog_bytes: Atomic
    backlog_capacity: int
    padding: Annotated[Words, Inline(CACHE_LINE)]
    """Workers keep reading what follows, so it lies apart from what the caller keeps writing."""
    is_helped: int
    failed_cube: Atomic
    """While it is helped: cubes from here on need not run."""


class IdleStates(Record):
    """The GIL guards this."""

    first: ThreadState


IDLE_STATES = IdleStates()


def begin_call(print_function: int, site_sizes: Words) -> ThreadState:
    """A state for a caller, or null."""
    caller = IDLE_STATES.first
    if caller:
        IDLE_STATES.first = caller.next_idle
    else:
        caller = ThreadState.at(calloc(1, size_of(ThreadState)))
        if not caller:
            return caller
    caller.caller = caller
    caller.depth = 0
    caller.is_stopped = False
    caller.print_function = print_function
    caller.site_sizes = site_sizes
    caller.time = now()
    caller.next_visit = caller.time + HOLD_GIL_FOR
    return caller


def end_call(caller: ThreadState) -> None:
    while caller.blocks:
        block = caller.blocks
        caller.blocks = block.next
        if block.owner:
            Py_DecRef(block.owner)
        else:
            give_back(block)
    caller.next_idle = IDLE_STATES.first
    IDLE_STATES.first = caller


def reserve_scratch(thread: ThreadState, size: int) -> int:
    """The address of `size` bytes between margins, or null."""
    size += 2 * SCRATCH_MARGIN
    if thread.scratch and thread.scratch.capacity < size:
        give_back(thread.scratch)
        thread.scratch = Block.at(0)
    if not thread.scratch:
        thread.scratch = take_block(size)
    return thread.scratch.data + SCRATCH_MARGIN if thread.scratch else 0


def trim_scratch(thread: ThreadState) -> None:
    if thread.scratch and thread.scratch.capacity > KEPT_SCRATCH_BYTES:
        give_back(thread.scratch)
        thread.scratch = Block.at(0)


def release_gil(caller: ThreadState) -> None:
    if not caller.saved_python:
        caller.saved_python = PyEval_SaveThread()
        caller.next_visit = caller.time + VISIT_PYTHON_EVERY


def take_gil(caller: ThreadState) -> None:
    if caller.saved_python:
        PyEval_RestoreThread(caller.saved_python)
        caller.saved_python = 0


def attend(thread: ThreadState) -> int:
    """Read the clock, and on the caller's thread do what is due. STOPPED if Python has raised."""
    thread.time = now()
    caller = thread.caller
    if thread == caller or thread.runner == caller:
        caller.time = thread.time
        if caller.time >= caller.next_visit or caller.backlog_bytes.load() >= MAX_BACKLOG_BYTES:
            if caller.saved_python:
                visit_python(caller)
            release_gil(caller)
    return Status.STOPPED if caller.is_stopped else Status.OK


def visit_python(caller: ThreadState) -> None:
    """Take the GIL, print the backlog, and run signal handlers."""
    take_gil(caller)
    acquire(caller.backlog_lock)
    backlog = caller.backlog
    size = caller.backlog_bytes.exchange(0)
    caller.backlog = Words.at(0)
    caller.backlog_capacity = 0
    release(caller.backlog_lock)
    if size and not caller.is_stopped:
        result = call_with_bytes(caller.print_function, backlog.address, size)
        caller.is_stopped = not result
        Py_DecRef(result)
    free(backlog.address)
    caller.is_stopped = caller.is_stopped or PyErr_CheckSignals() != 0
    if caller.is_stopped:
        caller.failed_cube.exchange(-1)


def call_with_bytes(function: int, address: int, size: int) -> int:
    argument = PyBytes_FromStringAndSize(address, size)
    result = PyObject_CallOneArg(function, argument) if argument else 0
    Py_DecRef(argument)
    return result


def cubelet_poll(thread: ThreadState) -> int:
    caller = thread.caller
    if (thread == caller or thread.runner) and attend(thread):
        return Status.STOPPED
    is_moot = caller.is_helped and caller.failed_cube.load() < thread.first_cube
    return Status.STOPPED if is_moot else Status.OK


def cubelet_print(thread: ThreadState, site: int, values: Words) -> int:
    caller = thread.caller
    start = now()
    while caller.backlog_bytes.load() >= MAX_BACKLOG_BYTES:
        if cubelet_poll(thread):
            return Status.STOPPED
        wait_a_little(now() - start)
    size = WORD * (2 + caller.site_sizes[site])
    acquire(caller.backlog_lock)
    used = caller.backlog_bytes.load()
    if used + size > caller.backlog_capacity:
        grown = Words.at(realloc(caller.backlog.address, 2 * (used + size)))
        if not grown:
            release(caller.backlog_lock)
            return Status.NO_MEMORY
        caller.backlog = grown
        caller.backlog_capacity = 2 * (used + size)
    message = Words.at(caller.backlog.address + used)
    message[0] = thread.first_cube if caller.is_helped else -1
    message[1] = site
    memcpy(message.address + 2 * WORD, values.address, size - 2 * WORD)
    caller.backlog_bytes.publish(used + size)
    release(caller.backlog_lock)
    return cubelet_poll(thread)


def cubelet_allocate(caller: ThreadState, size: int) -> int:
    block = take_block(size)
    if not block:
        return 0
    block.owner = 0
    block.next = caller.blocks
    caller.blocks = block
    return block.data


def cubelet_free(caller: ThreadState, data: int) -> None:
    previous = Block.at(0)
    block = caller.blocks
    while block and block.data != data:
        previous = block
        block = block.next
    if not block:
        return
    if previous:
        previous.next = block.next
    else:
        caller.blocks = block.next
    give_back(block)
