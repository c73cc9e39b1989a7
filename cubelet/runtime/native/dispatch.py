"""The one builtin through which Python calls all compiled code."""

from cubelet.core.abi import GRID_SLOTS, Status
from cubelet.runtime.native.arguments import fill_slots
from cubelet.runtime.native.fork import cubelet_clock, cubelet_fork
from cubelet.runtime.native.guards import all_hold
from cubelet.runtime.native.language import WORD, Words, call3, on_stack, size_of
from cubelet.runtime.native.launch import KernelRecord, cubelet_launch
from cubelet.runtime.native.pool import reset, set_max_threads
from cubelet.runtime.native.python import (
    Bytes,
    List,
    Object,
    Py_DecRef,
    Py_IncRef,
    PyErr_NoMemory,
    PyErr_SetObject,
    PyObject_Vectorcall,
    Tuple,
)
from cubelet.runtime.native.results import build_results
from cubelet.runtime.native.tables import Signature
from cubelet.runtime.native.threads import (
    Fault,
    begin_call,
    call_with_bytes,
    cubelet_allocate,
    cubelet_free,
    cubelet_poll,
    cubelet_print,
    end_call,
    take_gil,
    visit_python,
)

_NO_MATCH = -1


def dispatch(_module: int, arguments: Words, count: int, keywords: Tuple) -> int:
    """`dispatch((variants, grid, otherwise), *arguments, **keywords)`

    Runs the first variant that fits the arguments, or else calls `otherwise` with them. `variants`
    is a list of tuples that begin with the bytes of a `Signature` and those of its `Check`s. `grid`
    is the bytes of the grid's slots.
    """
    route = Tuple.at(arguments[0])
    variants = List.at(route.items[0])
    given = Words.at(arguments.address + WORD)
    has_keywords = keywords and keywords.size
    for index in range(0 if has_keywords else variants.size):
        variant = Tuple.at(variants.items[index])
        Py_IncRef(variant.address)  # Another thread may drop it from the list while it runs.
        result = _attempt(variant, Bytes.at(route.items[1]).data, given, count - 1)
        Py_DecRef(variant.address)
        if result != _NO_MATCH:
            return result
    return PyObject_Vectorcall(route.items[2], given.address, count - 1, keywords.address)


def _attempt(variant: Tuple, grid: Words, given: Words, count: int) -> int:
    signature = Signature.at(Bytes.at(variant.items[0]).data.address)
    if count != signature.argument_count:
        return _NO_MATCH
    slots = on_stack(GRID_SLOTS + signature.slot_count + signature.result_slot_count)
    parameters = Words.at(slots.address + WORD * GRID_SLOTS)
    results = Words.at(parameters.address + WORD * signature.slot_count)
    if not (fill_slots(signature, given, parameters) and all_hold(Bytes.at(variant.items[1]))):
        return _NO_MATCH
    caller = begin_call(signature.print_function, signature.site_sizes)
    if not caller:
        return PyErr_NoMemory()
    caller.max_threads = signature.max_threads
    if signature.is_kernel:
        for slot in range(GRID_SLOTS):
            slots[slot] = grid[slot]
        status = cubelet_launch(caller, KernelRecord.at(signature.code), slots)
    else:
        status = call3(signature.code, parameters.address, caller.address, results.address)
    take_gil(caller)
    if caller.backlog_bytes.load():
        visit_python(caller)
    result = 0
    if status == Status.FAULT and signature.site_sizes[caller.site] < 0:
        result = _NO_MATCH
    elif status and not caller.is_stopped:
        caller.status = status
        error = call_with_bytes(signature.fault_function, caller.address, size_of(Fault))
        if error:
            PyErr_SetObject(Object.at(error).type, error)
            Py_DecRef(error)
    elif not caller.is_stopped:
        result = build_results(caller, signature, given, results)
    end_call(caller)
    if signature.finish and result and not status:
        return _finish(signature.finish, result, given, count)
    return result


def _finish(function: int, results: int, given: Words, count: int) -> int:
    arguments = on_stack(1 + count)
    arguments[0] = results
    for index in range(count):
        arguments[1 + index] = given[index]
    finished = PyObject_Vectorcall(function, arguments.address, 1 + count, 0)
    Py_DecRef(results)
    return finished


EXPORTS = (
    dispatch,
    all_hold,
    reset,
    set_max_threads,
    cubelet_launch,
    cubelet_fork,
    cubelet_clock,
    cubelet_print,
    cubelet_poll,
    cubelet_allocate,
    cubelet_free,
)
