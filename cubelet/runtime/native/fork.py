"""Several host functions at once. Each has one thread then, so it is not always the faster way."""

from cubelet.core.abi import Status
from cubelet.runtime.native.language import (
    WORD,
    Record,
    Words,
    address_of,
    call3,
    on_stack,
    size_of,
)
from cubelet.runtime.native.memory import Block, give_back
from cubelet.runtime.native.pool import Job, recruit, run_together
from cubelet.runtime.native.system import MICROSECOND, calloc, free, memcpy, now
from cubelet.runtime.native.threads import HOLD_GIL_FOR, Fault, ThreadState, release_gil

_WORTH_SHARING = 20 * MICROSECOND
_RETRY_EVERY = 32
"""So often the slower way is timed again, since sizes change."""


class ForkRecord(Record):
    """See `abi.FORK_RECORD_TYPE`. Times are zero until measured, and callers race to write them."""

    time_in_turn: int
    time_together: int
    calls: int


class Task(Record):
    """See `abi.TASK_WORDS`."""

    code: int
    slots: int
    results: Words
    result_slot_count: int
    state: ThreadState


def cubelet_clock(_thread: int) -> int:
    return now()


def cubelet_fork(caller: ThreadState, record: ForkRecord, tasks: Task, count: int) -> int:
    record.calls += 1
    is_faster = record.time_together <= record.time_in_turn
    is_retry = record.calls & _RETRY_EVERY - 1 == 0
    is_wanted = record.time_in_turn >= _WORTH_SHARING and is_faster != is_retry
    states = ThreadState.at(calloc(count, size_of(ThreadState)) if is_wanted else 0)
    member_count = recruit(caller, count, record.time_in_turn) if states else 0
    start = now()
    if member_count:
        if record.time_in_turn > HOLD_GIL_FOR:
            release_gil(caller)
        status = _run_together(caller, tasks, states, count, member_count)
        record.time_together = now() - start
    else:
        status = _run_in_turn(caller, tasks, count)
        record.time_in_turn = now() - start
    free(states.address)
    return status


def _run_in_turn(caller: ThreadState, tasks: Task, count: int) -> int:
    for index in range(count):
        task = tasks[index]
        older = caller.blocks
        caller.blocks = Block.at(0)
        status = call3(task.code, task.slots, caller.address, task.results.address)
        caller.blocks = _keep_results(task, status, caller.blocks, older)
        if status:
            return status
    return Status.OK


def _keep_results(task: Task, status: int, block: Block, kept: Block) -> Block:
    """Put the blocks that the results lie in ahead of `kept`, and give back the others."""
    while block:
        following = block.next
        is_result = False
        for slot in range(0 if status else task.result_slot_count):
            offset = task.results[slot] - block.data
            is_result = is_result or (offset >= 0 and offset <= block.capacity)
        if is_result:
            block.next = kept
            kept = block
        else:
            give_back(block)
        block = following
    return kept


def _run_together(
    caller: ThreadState, tasks: Task, states: ThreadState, count: int, member_count: int
) -> int:
    """Each task is a cube of one job. It gets a state that leaves the GIL to the caller."""
    for index in range(count):
        state = states[index]
        state.caller = caller
        state.max_threads = 1
        state.saved_python = True
        tasks[index].state = state
    job = Job.at(on_stack(size_of(Job) // WORD).address)
    job.code = address_of(_run_tasks)
    job.slots = Words.at(tasks.address)
    job.scratch_bytes = 0
    job.first = 0
    job.end = count
    job.cube_picoseconds = 1000 * 1000 * MICROSECOND
    status = run_together(caller, job, member_count)
    for index in range(count):
        state = states[index]
        if state.status and not status:
            status = state.status
            memcpy(caller.address, state.address, size_of(Fault))
        caller.blocks = _keep_results(tasks[index], status, state.blocks, caller.blocks)
        if state.scratch:
            give_back(state.scratch)
    return status


def _run_tasks(tasks: Task, thread: ThreadState, _scratch: int, first: int, end: int) -> int:
    for offset in range(end - first):
        task = tasks[first + offset]
        state = task.state
        state.runner = thread
        state.status = call3(task.code, task.slots, state.address, task.results.address)
    return Status.OK
