"""What the sanitizer reports, and how."""

import inspect
import math

import numpy as np
import pytest

import cubelet as cb


def report(function, grid, *arguments, **options):
    with pytest.raises(cb.KernelError) as caught:
        cb.kernel(function, **{"sanitize": True} | options)[grid](*arguments)
    return caught.value


def line_of(function, code):
    lines, first = inspect.getsourcelines(function)
    return first + next(number for number, line in enumerate(lines) if code in line)


def ints(*shape):
    return np.zeros(shape, np.int32)


def test_a_race_names_both_lines_the_units_the_array_and_the_index():
    def shift(out):
        tile = cb.shared_memory((2, 4), np.int32)
        x, y = cb.UNIT_POS_X, cb.UNIT_POS_Y
        tile[y, x] = x
        cb.sync_units()
        if x == 1 and y == 0:
            out[0] = tile[1, 2]
        tile[y, x] = 9

    error = report(shift, (1, (4, 2)), ints(1))
    assert error.message == (
        f"race on [1, 2] of 'tile' between the read at {__file__}:{line_of(shift, 'out[0]')} "
        "(out[0] = tile[1, 2]), in cube (0, 0, 0), unit (1, 0, 0), and this write, "
        "in cube (0, 0, 0), unit (2, 1, 0)"
    )
    assert error.location.line == line_of(shift, "= 9")
    assert (error.cube, error.unit) == ((0, 0, 0), (2, 1, 0))


def test_cubes_race_in_global_memory_whatever_barriers_they_pass():
    def last_word(out):
        cb.sync_units()
        if cb.UNIT_POS == 3 and cb.CUBE_POS_X == 2 and cb.CUBE_POS_Y > 0:
            out[5] = cb.CUBE_POS

    message = report(last_word, ((3, 3), 4), ints(8)).message
    assert message.startswith("race on [5] of 'out' between the write")
    assert message.endswith(
        "in cube (2, 1, 0), unit (3, 0, 0), and this write, in cube (2, 2, 0), unit (3, 0, 0)"
    )


def one_place(x):
    x[0] = cb.UNIT_POS


def pairs(x):
    x[cb.UNIT_POS // 2] = cb.UNIT_POS


def scattered(x):
    x[cb.UNIT_POS * cb.UNIT_POS % 5] = cb.UNIT_POS


def lost_update(x):
    x[0] += 1


def lost_update_in_two_steps(x):
    old = x[0]
    if old >= 0:
        x[0] = old + 1


def last_reader_writes(x):
    seen = x[0]
    if cb.UNIT_POS == cb.CUBE_DIM - 1:
        x[0] = seen + 1


def first_reader_writes(x):
    seen = x[0]
    if cb.UNIT_POS == 0:
        x[0] = seen + 1


def twin_changes_its_mind(x):
    x[0] = 5
    if cb.UNIT_POS == cb.CUBE_DIM - 1:
        x[0] = 6


def atomic_and_write(x):
    if cb.UNIT_POS == 1:
        x[0] = 7
    cb.atomic_add(x, 0, 1)


def atomic_and_read(x):
    cb.atomic_add(x, 0, 1)
    x[1 + cb.UNIT_POS] = x[0]


def through_slices(x):
    left, right = x[:8], x[4:]
    if cb.UNIT_POS == 0:
        left[6] = 1
    if cb.UNIT_POS == 1:
        right[2] = 2


def through_items(x):
    if cb.UNIT_POS == 0:
        cb.as_items(x, 4)[1] = cb.item(np.int32(1), width=4)
    if cb.UNIT_POS == 1:
        x[7] = 2


def in_a_later_round(x):
    for round in range(cb.UNIT_POS, 4):
        x[round] = cb.UNIT_POS


def ticket_shared_by_two(x):
    x[1 + cb.atomic_add(x, 0, 1) // 2] = cb.UNIT_POS


def one_skips_the_lock(x):
    if cb.UNIT_POS == 1:
        x[1] += 1
    else:
        while cb.atomic_compare_and_swap(x, 0, 0, 1) != 0:
            pass
        x[1] += 1
        cb.atomic_swap(x, 0, 0)


RACY = [
    one_place,
    pairs,
    scattered,
    lost_update,
    lost_update_in_two_steps,
    last_reader_writes,
    first_reader_writes,
    twin_changes_its_mind,
    atomic_and_write,
    atomic_and_read,
    through_slices,
    through_items,
    in_a_later_round,
    ticket_shared_by_two,
    one_skips_the_lock,
]


@pytest.mark.parametrize("function", RACY)
def test_a_race_between_units_of_one_vector_is_found(function):
    assert report(function, (1, 4), ints(12)).message.startswith("race on")


@pytest.mark.parametrize("function", [one_place, lost_update, twin_changes_its_mind])
def test_a_race_in_shared_memory_is_found(function):
    def in_shared_memory():
        x = cb.shared_memory(100, np.int32)
        x[cb.UNIT_POS] = 0
        cb.sync_units()
        function(x)

    assert report(in_shared_memory, (1, 100)).message.startswith("race on [0] of 'x'")


def test_an_earlier_cubes_read_is_remembered_past_later_ones():
    def overwrite(x, out):
        out[cb.ABSOLUTE_POS] = x[0]
        cb.sync_units()
        if cb.ABSOLUTE_POS == 5:
            x[0] = 1

    assert "in cube (0, 0, 0)" in report(overwrite, (2, 4), ints(1), ints(8)).message


def copy(source, target):
    target[cb.ABSOLUTE_POS] = source[cb.ABSOLUTE_POS]


def test_overlapping_arguments_race_only_where_different_units_meet():
    kernel, x = cb.kernel(copy, sanitize=True), np.arange(17, dtype=np.int32)
    kernel[2, 4](x[:8], x[8:])
    kernel[2, 4](x, x)
    kernel[2, 4](x[0::2], x[1::2])
    for source, target in [(x[1:], x[:-1]), (x[7::-1], x)]:
        with pytest.raises(cb.KernelError, match=r"race on \[\d\] of '(source|target)'"):
            kernel[2, 4](source, target)


def test_overlapping_arguments_may_differ_in_type():
    def low_bytes(words, data, step):
        data[step * cb.UNIT_POS] = words[cb.UNIT_POS] & 1

    kernel, words = cb.kernel(low_bytes, sanitize=True), np.arange(4, dtype=np.int32)
    kernel[1, 4](words, words.view(np.uint8), 4)
    with pytest.raises(cb.KernelError, match=r"race on \[\d\] of 'data' between the read"):
        kernel[1, 4](words, words.view(np.uint8), 3)


def test_arrays_sized_at_launch_overlap():
    def pun(out):
        words, halves = cb.shared_memory(None, np.int32), cb.shared_memory(None, np.int16)
        words[cb.UNIT_POS] = 1
        cb.sync_units()
        out[cb.UNIT_POS] = halves[cb.UNIT_POS + 1]
        words[cb.UNIT_POS] = 2

    assert "of 'words' between the read" in report(pun, (1, 4, 16), ints(4)).message


def test_unwritten_shared_memory_is_found_in_each_cube():
    def first_cube_only(out):
        part = cb.shared_memory(4, np.int32)
        if cb.CUBE_POS == 0 or cb.UNIT_POS != 2:
            part[cb.UNIT_POS] = 1
        cb.sync_units()
        out[cb.ABSOLUTE_POS] = part[3 - cb.UNIT_POS]

    assert report(first_cube_only, (2, 4), ints(8)).message == (
        "unwritten shared memory: nothing has written [2] of 'part' before this read, "
        "in cube (1, 0, 0), unit (1, 0, 0)"
    )


def test_a_read_that_overtakes_its_write_points_to_it():
    def reverse(out):
        part = cb.shared_memory(256, np.int32)
        part[cb.UNIT_POS] = 1
        out[cb.UNIT_POS] = part[255 - cb.UNIT_POS]

    error = report(reverse, (1, 256), ints(256))
    assert f"the write at {__file__}:{line_of(reverse, '= 1')} " in error.message
    assert error.location.line == line_of(reverse, "255")


def test_unwritten_local_memory_is_found():
    def window(out):
        mine = cb.local_array(4, np.int32)
        for k in range(cb.UNIT_POS, 4):
            mine[k] = k
        out[cb.UNIT_POS] = mine[2]

    error = report(window, (1, 4), ints(4))
    assert error.message.startswith("unwritten local memory: nothing has written [2] of 'mine'")
    assert error.unit == (3, 0, 0)


def test_an_atomic_needs_written_memory_too():
    def count():
        cb.atomic_add(cb.shared_memory(1, np.int32), 0, 1)

    assert "before this atomic add" in report(count, (1, 4)).message


def test_divergent_barriers_are_both_named():
    def part_ways():
        if cb.UNIT_POS == 0:
            cb.sync_units()  # first
        else:
            cb.sync_units()  # second

    error = report(part_ways, (1, 4))
    assert error.message.startswith("divergent barriers")
    assert f":{line_of(part_ways, 'first')} " in error.message
    assert "unit (0, 0, 0), and at this one" in error.message
    assert error.location.line == line_of(part_ways, "second")


def test_units_that_ended_before_a_barrier_are_named():
    def guarded(x):
        if len(x) <= cb.ABSOLUTE_POS:
            return
        cb.sync_units()
        x[cb.ABSOLUTE_POS] = 1

    cb.kernel(guarded, sanitize=True)[3, 8](ints(16))
    error = report(guarded, (2, 8), ints(13))
    place = f"{__file__}:{line_of(guarded, 'return')}"
    assert error.message.startswith(f"units 5-7 (3 in all) have ended by the return at {place} ")
    assert (error.location.line, error.cube) == (line_of(guarded, "sync_units"), (1, 0, 0))


def test_units_that_leave_a_loop_of_barriers_early_are_named():
    def uneven():
        for _ in range(1 + cb.UNIT_POS % 2):
            cb.sync_units()

    assert report(uneven, (1, 6)).message.startswith("units 0-4 (3 in all) have ended")


def test_the_first_nan_is_trapped_on_request():
    def roots(x):
        value = x[cb.UNIT_POS] * 2
        guarded = math.sqrt(value) if value >= 0 else np.float32(0)
        x[cb.UNIT_POS] = guarded + math.log(value + 4)

    cb.kernel(roots, sanitize=True)[1, 1](np.float32([-3]))
    error = report(roots, (1, 4), np.float32([1, np.nan, -1, -3]), sanitize="nan")
    assert error.message == "log(-2.0) gives NaN, in cube (0, 0, 0), unit (3, 0, 0)"


def test_an_unchecked_kernel_has_its_indices_checked():
    assert isinstance(report(copy, (1, 4), ints(4), ints(3), checked=False), IndexError)


def test_the_environment_turns_it_on(monkeypatch):
    kernel = cb.kernel(one_place)
    kernel[1, 4](ints(1))
    monkeypatch.setenv("CUBELET_SANITIZE", "1")
    with pytest.raises(cb.KernelError, match="race"):
        kernel[1, 4](ints(1))
