"""One launch. The caller starts alone, and calls in the pool as soon as the rest looks worth it."""

from cubelet.core.abi import GRID_SLOTS, MAX_CUBES, Status
from cubelet.runtime.native.language import WORD, Record, Words, call5, on_stack, size_of
from cubelet.runtime.native.memory import LARGEST_BYTES
from cubelet.runtime.native.pool import RUN_TIME, Job, recruit, run_together
from cubelet.runtime.native.system import memcpy
from cubelet.runtime.native.threads import (
    HOLD_GIL_FOR,
    ThreadState,
    attend,
    release_gil,
    reserve_scratch,
    trim_scratch,
)

_PICOSECONDS_PER_INSTRUCTION = 300
_LONGEST_CUBE = 1 << 40
"""In picoseconds. Estimates stop here, so that their products fit a word."""


class KernelRecord(Record):
    """See `abi.KERNEL_RECORD_TYPE`."""

    code: int
    scratch_bytes: int
    cost: int
    cube_picoseconds: int
    """Zero until the kernel has run. Callers race to write it, and any value will do."""


def cubelet_launch(caller: ThreadState, kernel: KernelRecord, slots: Words) -> int:
    count = _count_cubes(slots)
    status = Status.BAD_GRID if count < 0 else Status.OK
    if count > 0:
        job = Job.at(on_stack(size_of(Job) // WORD).address)
        job.code = kernel.code
        job.slots = slots
        job.scratch_bytes = kernel.scratch_bytes + slots[3]
        job.first = 0
        job.end = count
        known = kernel.cube_picoseconds
        guess = min(kernel.cost, _LONGEST_CUBE) * _PICOSECONDS_PER_INSTRUCTION
        job.cube_picoseconds = _bounded(known if known else guess)
        if not known or _expected_time(job) > HOLD_GIL_FOR:
            release_gil(caller)
        status = _run(caller, job, known != 0)
        # A long launch taken for a short one costs more than the reverse, so estimates fall slowly.
        measured = _bounded(job.cube_picoseconds)
        kernel.cube_picoseconds = max(measured, (3 * known + measured) // 4)
    if status:
        memcpy(caller.grid.address, slots.address, WORD * GRID_SLOTS)
    return status


def _count_cubes(slots: Words) -> int:
    """The number of cubes in a grid, or -1 if it is past the limits.

    Host code may ask for any scratch that memory can hold, as it does to sort a long row.
    """
    if (slots[0] | slots[1] | slots[2] | slots[3]) < 0 or slots[3] > LARGEST_BYTES:
        return -1
    if not (slots[0] and slots[1] and slots[2]):
        return 0
    is_small = (slots[0] | slots[1] | slots[2]) < 1 << 16
    if not is_small and slots[0] > MAX_CUBES // slots[1] // slots[2]:
        return -1
    return slots[0] * slots[1] * slots[2]


def _bounded(picoseconds: int) -> int:
    return max(min(picoseconds, _LONGEST_CUBE), 1)


def _expected_time(job: Job) -> int:
    return min(job.end - job.first, 1 << 22) * job.cube_picoseconds // 1000


def _run(caller: ThreadState, job: Job, is_timed: bool) -> int:
    scratch = reserve_scratch(caller, job.scratch_bytes)
    status = Status.OK if scratch else Status.NO_MEMORY
    caller.launch_start = caller.time
    length = min(job.end // 16, 256) if is_timed else 1
    while job.first < job.end and not status:
        member_count = recruit(caller, job.end - job.first, _expected_time(job))
        if member_count:
            return run_together(caller, job, member_count)
        length = max(min(length, 1000 * RUN_TIME // job.cube_picoseconds), 1)
        end = min(job.first + length, job.end)
        status = call5(job.code, job.slots.address, caller.address, scratch, job.first, end)
        status = Status.STOPPED if attend(caller) else status
        job.cube_picoseconds = _bounded(1000 * (caller.time - caller.launch_start) // end)
        job.first = end
        length *= 32 if is_timed else 4
    trim_scratch(caller)
    return status
