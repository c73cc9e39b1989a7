"""Faults that users have reported against other tools that run GPU kernels on CPUs."""

import itertools
import os
import subprocess
import sys
import textwrap
import threading
from functools import partial

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb


@pytest.fixture(params=[False, True], ids=["compiled", "interpreted"])
def kernel(request):
    return partial(cb.kernel, interpret=request.param)


def line_of(function, offset):
    return function.__code__.co_firstlineno + offset


def test_conditional_barriers_in_nested_loops_run_what_follows_once(kernel):
    @kernel
    def count(counters, first, second):
        for _ in range(3):
            for _ in range(2):
                if first:
                    cb.sync_units()
                if second:
                    cb.sync_units()
                counters[cb.UNIT_POS] += 1

    for flags in itertools.product((False, True), repeat=2):
        counters = np.zeros(4, np.int32)
        count[1, 4](counters, *flags)
        assert counters.tolist() == [6] * 4


def test_a_guarded_barrier_in_a_loop_whose_length_differs(kernel):
    @kernel
    def triangle(out):
        total = 0
        for k in range(cb.UNIT_POS + 2):
            if k == 0:
                cb.sync_units()
            total += k
        out[cb.UNIT_POS] = total

    out = np.zeros(4, np.int32)
    triangle[1, 4](out)
    assert out.tolist() == [1, 3, 6, 10]


def rotate(x, out):
    slots, t = cb.shared_memory(8, x.dtype), cb.UNIT_POS
    if t >= len(x):
        return
    slots[t] = x[t]
    cb.sync_units()
    out[t] = slots[(t + 1) % len(x)]


def test_a_barrier_does_not_wait_for_units_that_returned(kernel):
    out = np.zeros(5, np.int64)
    kernel(rotate)[1, 8](np.arange(5), out)
    assert out.tolist() == [1, 2, 3, 4, 0]


def test_the_sanitizer_names_the_units_that_miss_a_barrier():
    with pytest.raises(cb.KernelError, match=r"(?s)barrier.*5.*7|5.*7.*barrier") as caught:
        cb.kernel(rotate, sanitize=True)[1, 8](np.arange(5), np.zeros(5, np.int64))
    assert caught.value.location.line == line_of(rotate, 5)


def test_compare_and_swap_loops_between_barriers(kernel):
    @kernel
    def count(out):
        counter = cb.shared_memory(1, np.int32)
        if cb.UNIT_POS == 0:
            counter[0] = 0
        cb.sync_units()
        seen = cb.atomic_load(counter, 0)
        while (found := cb.atomic_compare_and_swap(counter, 0, seen, seen + 1)) != seen:
            seen = found
        cb.sync_units()
        out[cb.UNIT_POS] = counter[0]

    out = np.zeros(12, np.int32)
    count[1, 12](out)
    assert out.tolist() == [12] * 12


def test_two_megabytes_live_across_a_barrier_on_a_small_stack():
    @cb.kernel
    def total(out, start):
        own = cb.local_array(512, np.int32)
        for k in range(512):
            own[k] = k
        cb.sync_units()
        for k in range(512):
            out[cb.UNIT_POS] += own[(k + start + cb.UNIT_POS) % 512]

    here, there = np.zeros((2, 1024), np.int32)
    total[1, 1024](here, 3)
    usual = threading.stack_size(512 * 1024)
    try:
        thread = threading.Thread(target=total[1, 1024], args=(there, 3))
        thread.start()
        thread.join()
    finally:
        threading.stack_size(usual)
    assert set(here) == set(there) == {130_816}


def test_every_lane_writes_the_shared_tile(kernel):
    @kernel
    def copy_out(out):
        tile, t = cb.shared_memory(4, np.int32), cb.UNIT_POS
        tile[t] = 0
        cb.sync_units()
        tile[t] = 5 + t
        cb.sync_units()
        if t == 0:
            out[:4], out[4] = tile, cb.CUBE_DIM

    out = np.zeros(5, np.int32)
    copy_out[1, 4](out)
    assert out.tolist() == [5, 6, 7, 8, 4]


def test_bfloat16_is_computed_by_value(kernel):
    @kernel
    def dot(a, b, pair, out):
        out[0], out[1] = a[0] * b[0] + a[1] * b[1], pair[0] < pair[1]

    out = np.zeros(2)
    dot[1, 1](*np.array([[1, -2], [3, 0.5], [-3, -1]], ml_dtypes.bfloat16), out)
    assert out.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("units", "expected"), [(40, [[2, 32, 528], [2, 8, 292]]), (3, [[1, 3, 6]])]
)
def test_a_short_last_subcube(kernel, units, expected):
    @kernel
    def measure(out):
        size, total = cb.subcube_sum(1), cb.subcube_sum(cb.UNIT_POS + 1)
        if cb.subcube_elect():
            out[cb.SUBCUBE_POS] = cb.SUBCUBE_COUNT, size, total

    out = np.zeros((len(expected), 3), np.int32)
    measure[1, units](out)
    assert out.tolist() == expected


@pytest.mark.parametrize(
    ("dim", "expected"), [(1, 1), (3, 6), (7, 28), (33, 561), (100, 5050), ((5, 3, 2), 465)]
)
def test_a_sum_over_a_cube_of_any_shape(kernel, dim, expected):
    @kernel
    def total(out):
        parts = cb.shared_memory(cb.SUBCUBE_COUNT, np.int32)
        parts[cb.SUBCUBE_POS] = cb.subcube_sum(cb.UNIT_POS + 1)
        cb.sync_units()
        out[cb.UNIT_POS] = sum(parts)

    out = np.zeros(np.prod(dim), np.int32)
    total[1, dim](out)
    assert set(out) == {expected}


def test_inactive_lanes_do_not_divide(kernel):
    @kernel
    def divide(d, out):
        t = cb.UNIT_POS
        if t < len(d):
            out[0, t], out[1, t] = 60 // (d[t] - 1), 420 // d[t]
            if d[t] != 3:
                out[2, t] = 60 // (d[t] - 3)

    out = np.full((3, 5), -1, np.int32)
    divide[1, 8](np.int32([2, 3, 4, 5, 7]), out)
    assert out.tolist() == [[60, 30, 20, 15, 10], [210, 140, 105, 84, 60], [-60, -1, 60, 30, 15]]


@pytest.mark.parametrize("checked", [True, False])
def test_nothing_runs_below_a_break_that_all_took(kernel, checked):
    @kernel(checked=checked)
    def leave(stop, x, far):
        for _ in range(len(x)):
            if stop[cb.UNIT_POS]:
                break
            x[0] = 9
            x[1] = x[far]

    x = np.array([1, 2])
    leave[1, 8](np.ones(8, bool), x, 1 << 44)
    assert x.tolist() == [1, 2]


def test_positions_past_two_to_the_31():
    @cb.kernel
    def last(out):
        if cb.CUBE_POS == cb.CUBE_COUNT - 1 and cb.UNIT_POS == cb.CUBE_DIM - 1:
            out[0] = cb.ABSOLUTE_POS

    out = np.zeros(1, np.int64)
    last[2_097_153, 1024](out)
    assert out[0] == 2_147_484_671


def run_script(folder, text):
    path = folder / "script.py"
    path.write_text("import os\nimport numpy as np\nimport cubelet as cb\n" + textwrap.dedent(text))
    environment = os.environ | {"CUBELET_THREADS": "4"}
    process = subprocess.run(
        [sys.executable, path], env=environment, capture_output=True, text=True, timeout=90
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_launching_in_a_forked_child(tmp_path):
    script = """
        @cb.kernel
        def total(out, rounds):
            for _ in range(rounds):  # Enough work to wake the other threads.
                cb.atomic_add(out, 1 + cb.CUBE_POS, 1)
            cb.atomic_add(out, 0, cb.ABSOLUTE_POS)

        def report():
            for _ in range(3):
                out = np.zeros(126, np.int64)
                total[125, 8](out, 1000)
            print(out[0], flush=True)

        report()
        if (child := os.fork()) == 0:
            report()
        else:
            assert os.waitpid(child, 0)[1] == 0
            report()
        """
    assert run_script(tmp_path, script).split() == ["499500"] * 3


def read_then_sync(x, out):
    value = x[cb.UNIT_POS]
    cb.sync_units()
    out[cb.UNIT_POS] = value


@pytest.mark.parametrize("options", [{}, {"interpret": True}, {"sanitize": True}])
def test_a_fault_before_a_barrier_raises_once(options):
    launch, out = cb.kernel(read_then_sync, **options)[1, 8], np.zeros(8, np.int64)
    with pytest.raises(IndexError, match=r"index 5 is out of bounds .*'x' with extent 5") as caught:
        launch(np.arange(5), out)
    assert caught.value.unit == (5, 0, 0)
    assert caught.value.location[:2] == (__file__, line_of(read_then_sync, 1))
    launch(np.arange(8), out)
    assert out.tolist() == list(range(8))


def test_the_process_exits_after_a_fault_on_many_threads(tmp_path):
    script = """
        @cb.kernel
        def read(x, out):
            value = x[cb.UNIT_POS if cb.CUBE_POS == 900_000 else 0]
            cb.sync_units()
            out[cb.CUBE_POS] = value

        try:
            read[1_000_000, 8](np.zeros(5), np.zeros(1_000_000))
        except IndexError as error:
            print(*error.cube)
        """
    assert run_script(tmp_path, script) == "900000 0 0\n"


@pytest.mark.parametrize("writer", [0, 150, 299])
def test_every_unit_gets_past_a_spin_on_a_plain_read(writer):
    @cb.kernel
    def wait(out, writer):
        flags = cb.shared_memory(1, np.int32, item_width=2)
        flags[0] = 0
        cb.sync_units()
        if writer == cb.UNIT_POS:
            flags[0] = 1
        while not all(flags[0]):
            pass
        out[cb.UNIT_POS] += 1

    wait[1, 300](out := np.zeros(300, np.int32), writer)
    assert set(out) == {1}
