"""The thread pool. It helps one caller at a time; others run their cubes alone meanwhile.

The cubes are split into one contiguous share for each member of the job, the same from launch to
launch, so that data stays in that thread's cache. A member claims runs of cubes from the front of
its own share, and then from the others'. So the lowest unfinished cube is either running, or next
in line for a thread that is running nothing higher, and a cube may wait for a lower one.
"""

from __future__ import annotations

from typing import Annotated, ClassVar

from cubelet.core.abi import Status
from cubelet.runtime.native.language import (
    CACHE_LINE,
    Atomic,
    Inline,
    Record,
    Words,
    address_of,
    call5,
    on_stack,
    size_of,
)
from cubelet.runtime.native.memory import SPARES, Block
from cubelet.runtime.native.system import (
    MICROSECOND,
    MILLISECOND,
    Opaque,
    calloc,
    current_cpu,
    leave_cpu,
    memcpy,
    memset,
    now,
    pthread_cond_init,
    pthread_cond_signal,
    pthread_cond_wait,
    pthread_create,
    pthread_mutex_init,
    pthread_mutex_lock,
    pthread_mutex_unlock,
    release,
    wait_a_little,
)
from cubelet.runtime.native.threads import (
    Fault,
    ThreadState,
    attend,
    reserve_scratch,
    trim_scratch,
    visit_python,
)

MAX_THREADS = 512
NO_CUBE = 1 << 62

SPIN_FOR = 200 * MICROSECOND
"""How long an idle worker waits for the next job before it sleeps."""
MOVE_AT_MOST_EVERY = 2 * MILLISECOND
WORTH_WAKING = 50 * MICROSECOND
SHARE_TIME = 2 * MICROSECOND
"""The least work that is worth a thread."""
RUN_TIME = 50 * MICROSECOND
"""A run of cubes is at most about this long, so that uneven work is balanced and faults seen."""
SHORTEST_RUN_TIME = 2 * MICROSECOND

_OPEN, _ONE_INSIDE = 1, 2


class Job(Record):
    code: int
    slots: Words
    scratch_bytes: int
    first: int
    end: int
    cube_picoseconds: int
    """An estimate, which the pool replaces with what it has measured."""


class Member(Record):
    """A worker, or at index 0, the caller. Padding keeps what others write apart from the rest."""

    ALIGNMENT: ClassVar[int] = CACHE_LINE

    next_cube: Atomic
    end_cube: int
    padding: Annotated[Words, Inline(CACHE_LINE - 16)]
    is_called: Atomic
    is_asleep: Atomic
    more_padding: Annotated[Words, Inline(CACHE_LINE - 16)]
    mutex: Opaque
    alarm: Opaque
    state: ThreadState
    index: int


class Pool(Record):
    gate: Atomic
    """Whether workers may join the job, plus `_ONE_INSIDE` for each that has."""
    busy_time: Atomic
    job: Annotated[Job, Inline(48)]
    caller: ThreadState
    caller_cpu: int
    member_count: int
    members: Member
    padding: Annotated[Words, Inline(CACHE_LINE - 32)]
    is_taken: Atomic
    max_threads: int
    worker_count: int
    last_wanted: int
    wanted_by: int


POOL = Pool()


def set_max_threads(count: int) -> None:
    POOL.max_threads = count


def reset(max_threads: int, max_spare_bytes: int) -> None:
    """Start with no workers: when the library is loaded, and in the child of a fork."""
    memset(POOL.address, 0, size_of(Pool))
    POOL.max_threads = max_threads
    SPARES.max_bytes = max_spare_bytes
    if SPARES.lock.is_held.load():  # The thread that held it is gone, and its list is suspect.
        SPARES.first = Block.at(0)
        release(SPARES.lock)


def recruit(caller: ThreadState, cube_count: int, expected_time: int) -> int:
    """Take the pool if it is free and that pays, and give the number of members. Else give 0."""
    allowed = min(POOL.max_threads, caller.max_threads)
    wanted = min(min(allowed, cube_count), expected_time // SHARE_TIME)
    if wanted < 2 or POOL.is_taken.exchange(1):
        return 0
    # Waking a worker takes longer than a short job, but pays if such jobs keep coming.
    is_in_demand = (
        caller.time - POOL.last_wanted < SPIN_FOR and POOL.wanted_by != caller.launch_start
    )
    POOL.wanted_by = caller.launch_start
    if is_in_demand or expected_time >= WORTH_WAKING:
        while POOL.worker_count + 1 < wanted and _start_worker():
            continue
        if POOL.worker_count:
            return min(wanted, POOL.worker_count + 1)
    POOL.last_wanted = caller.time
    POOL.is_taken.publish(0)
    return 0


def run_together(caller: ThreadState, job: Job, member_count: int) -> int:
    """Run a job on the pool that `recruit` has taken, and give that back."""
    memcpy(POOL.job.address, job.address, size_of(Job))
    POOL.caller = caller
    POOL.caller_cpu = current_cpu()
    POOL.member_count = member_count
    POOL.busy_time.publish(0)
    count = job.end - job.first
    for index in range(member_count):
        POOL.members[index].next_cube.publish(job.first + count * index // member_count)
        POOL.members[index].end_cube = job.first + count * (index + 1) // member_count
    caller.failed_cube.publish(NO_CUBE)
    caller.status = Status.OK
    caller.is_helped = True
    POOL.gate.add(_OPEN)
    _take_part(caller, 0)
    POOL.gate.add(-_OPEN)
    start = caller.time
    while POOL.gate.load():
        wait_a_little(caller.time - start)
        attend(caller)
    caller.is_helped = False
    job.cube_picoseconds = 1000 * POOL.busy_time.load() // count
    if caller.failed_cube.load() != NO_CUBE:
        _collect_fault(caller, member_count)
    POOL.last_wanted = caller.time
    POOL.is_taken.publish(0)
    status = caller.status
    if caller.backlog_bytes.load():
        visit_python(caller)
    return Status.STOPPED if caller.is_stopped else status


def _collect_fault(caller: ThreadState, member_count: int) -> None:
    """Leave the fault of the lowest cube with the caller."""
    depth = caller.depth
    for index in range(member_count - 1):
        worker = POOL.members[index + 1].state
        if worker.status and (not caller.status or worker.cube < caller.cube):
            memcpy(caller.address, worker.address, size_of(Fault))
        worker.status = Status.OK
    caller.depth = depth


def _take_part(thread: ThreadState, index: int) -> None:
    # Each member calls two more, so that no thread wakes many.
    _call(2 * index + 1)
    _call(2 * index + 2)
    job = POOL.job
    caller = POOL.caller
    scratch = reserve_scratch(thread, job.scratch_bytes)
    if not scratch:
        _fail(thread, Status.NO_MEMORY)
        return
    cubes_per_share = (job.end - job.first) // POOL.member_count
    shortest = min(1000 * SHORTEST_RUN_TIME // job.cube_picoseconds, cubes_per_share // 4)
    longest = min(1000 * RUN_TIME // job.cube_picoseconds, 1024)
    start = now()
    time = start
    for turn in range(POOL.member_count):
        other = index + turn
        share = POOL.members[other if other < POOL.member_count else other - POOL.member_count]
        while share.next_cube.load() < share.end_cube:
            half = (share.end_cube - share.next_cube.load()) // 2
            length = max(max(min(half, longest), min(shortest, longest)), 1)
            first = share.next_cube.add(length)
            end = min(first + length, share.end_cube)
            if first >= end or first >= caller.failed_cube.load():
                break
            thread.first_cube = first
            status = call5(job.code, job.slots.address, thread.address, scratch, first, end)
            if status and status != Status.STOPPED:
                _fail(thread, status)
            previous = time
            if thread == caller:
                attend(caller)
            time = caller.time if thread == caller else now()
            longest = min((end - first) * RUN_TIME // max(time - previous, 1), 4 * longest + 1)
    POOL.busy_time.add(time - start)
    trim_scratch(thread)


def _fail(thread: ThreadState, status: int) -> None:
    """Lower cubes still run, so that the same fault is reported whatever the number of threads."""
    if status != Status.FAULT:
        thread.cube = -1
    thread.status = status
    POOL.caller.failed_cube.lower_to(thread.cube)


def _call(index: int) -> None:
    if index >= POOL.member_count:
        return
    worker = POOL.members[index]
    worker.is_called.exchange(1)
    if worker.is_asleep.load() and worker.is_asleep.exchange(0):
        pthread_mutex_lock(worker.mutex)
        pthread_mutex_unlock(worker.mutex)
        pthread_cond_signal(worker.alarm)


def _wait_for_call(worker: Member) -> None:
    start = now()
    waited = 0
    while not worker.is_called.load() and waited < SPIN_FOR:
        wait_a_little(waited)
        waited = now() - start
    if not worker.is_called.load():
        pthread_mutex_lock(worker.mutex)
        worker.is_asleep.exchange(1)
        while not worker.is_called.load():
            pthread_cond_wait(worker.alarm, worker.mutex)
            worker.is_asleep.exchange(1)
        worker.is_asleep.publish(0)
        pthread_mutex_unlock(worker.mutex)
    worker.is_called.exchange(0)


def _work(worker: Member) -> None:
    next_move = 0
    while True:
        _wait_for_call(worker)
        # Linux may wake a worker on the caller's CPU, and leave both there for seconds.
        cpu = current_cpu()
        if cpu >= 0 and cpu == POOL.caller_cpu and now() >= next_move:
            leave_cpu(cpu)
            next_move = now() + MOVE_AT_MOST_EVERY
        # A worker that wakes late finds the gate shut, or open to a job that it has no part in.
        if POOL.gate.add(_ONE_INSIDE) & _OPEN and worker.index < POOL.member_count:
            worker.state.caller = POOL.caller
            _take_part(worker.state, worker.index)
        POOL.gate.add(-_ONE_INSIDE)


def _start_worker() -> bool:
    if not POOL.members:
        members = calloc(MAX_THREADS + 1, size_of(Member))
        POOL.members = Member.at((members + CACHE_LINE - 1) & -CACHE_LINE)
    if not POOL.members:
        return False
    worker = POOL.members[POOL.worker_count + 1]
    worker.index = POOL.worker_count + 1
    if not worker.state:
        worker.state = ThreadState.at(calloc(1, size_of(ThreadState)))
        pthread_mutex_init(worker.mutex, 0)
        pthread_cond_init(worker.alarm, 0)
    if not worker.state or pthread_create(on_stack(1), 0, address_of(_work), worker.address):
        return False
    POOL.worker_count += 1
    return True
