"""Arrays, their views and items."""

import itertools

import numpy as np
import pytest
from kernel_frontend.oracle import check_against_python, launch_each

import cubelet as cb

CUBOID = np.arange(3 * 5 * 6).reshape(3, 5, 6)


def digest(array):
    """A number that depends on every element and on its place."""
    total = len(array)
    for part in array:
        total = (total * 31 + (part if array.ndim == 1 else digest(part))) % 1_000_003
    return total


@pytest.mark.parametrize("x", [CUBOID, CUBOID[::-1, :, ::2], CUBOID[:, 1:, :5]])
def test_attributes(x):
    @cb.kernel
    def describe(x, out):
        out[:] = *x.shape, *x.strides, x.size, x.ndim, x.itemsize, x.nbytes, len(x), x[-1, -2, -1]

    out = np.zeros(12, np.int64)
    describe[1, 1](x, out)
    expected = *x.shape, *x.strides, x.size, x.ndim, x.itemsize, x.nbytes, len(x), x[-1, -2, -1]
    assert tuple(out) == expected


def test_views():
    def views(i, x, out):
        out[i, :4] = digest(x[i]), digest(x[:, i]), digest(x[..., i]), digest(x[i, 1:, i + 1 :: 2])
        out[i, 4:7] = digest(x.T[i, i]), x.reshape(-1, 9)[i, 8], x[i].ravel()[7 * i]
        out[i, 7] = x.transpose(1, 0, 2)[4][i][5]

    check_against_python(views, 3, CUBOID, np.zeros((3, 8), np.int64))


def test_slices_clip_as_in_python():
    def slices(i, x, bounds, out):
        a, b = bounds[i]
        out[i, :5] = [digest(part) for part in (x[a:b], x[a:b:2], x[a:b:-2], x[a::-1], x[:b:-3])]
        out[i, 5:] = [
            digest(part) for part in (x[-2:b], x[a:-9], x[-9::-1], x[-1:a:-1], x[:: a + 1])
        ]

    bounds = np.array(list(itertools.product((0, 2, 5, 9), repeat=2)))
    out = np.zeros((len(bounds), 10), np.int64)
    check_against_python(slices, len(bounds), np.arange(1, 6), bounds, out, modes=[True])


def test_assigning_to_views():
    def fill(i, x, out):
        out[i] = 7
        out[i, 1:3] = x[i, 0]
        out[i, :, -1] = x[i, :, 0]
        out[i][0][:2] = i, -i
        out[i, 4] = out[i, 0]
        out[i, 2:4] = x[i, :2]

    check_against_python(fill, 3, CUBOID, np.zeros_like(CUBOID))


def test_swapping_array_variables():
    def relax(i, a, b, steps):
        old, new = a, b
        for _ in range(steps):
            new[i] = 2 * old[i] + 1
            old, new = new, old
        old[i] += 100

    check_against_python(relax, 5, np.arange(5), np.zeros(10, np.int64)[::2], 3)


def test_each_unit_may_choose_its_own_view():
    def choose(i, x, y, out):
        row = x[0, i] if i % 2 else x[1, 0, i:]
        source = x[2, 0] if i < 2 else y
        out[i] = row[1] + len(row) + source[i]

    check_against_python(choose, 5, CUBOID, -np.arange(5), np.zeros(5, np.int64))


def test_only_written_arrays_are_output():
    @cb.kernel
    def copy(a, b, c, d, e):
        row = b[0]
        row[0] = a[0] + cb.atomic_load(c, 0)
        cb.atomic_add(d, 0, 1)
        if e.ndim == 2:
            e[0, 0] = 1

    line = np.zeros(1, np.int32)
    text = copy[1, 1].ir(line, np.zeros((1, 9), np.int32), line, line, line).splitlines()[1]
    spaces = [word.strip(">,)") for word in text.split() if word.startswith(("input", "output"))]
    assert spaces == ["input", "output", "input", "output", "input"]


@pytest.mark.parametrize(
    ("access", "message"),
    [
        (lambda x, i: x[0, i - 1, 0], "index -1 is out of bounds for axis 1"),
        (lambda x, i: x[-4, 0, 0], "index -1 is out of bounds for axis 0"),
        (lambda x, i: x[i + 3][0, 0], "index 3 is out of bounds for axis 0"),
        (lambda x, i: x[0, 0, 1:3][i + 2], "index 2 is out of bounds .* extent 2"),
        (lambda x, i: x[0, 0, i - 1 :][0], "-1"),
        (lambda x, i: (1, 2)[i + 2], "index 2 is out of bounds for a tuple"),
        (lambda x, i: cb.item(1, 2)[i + 2], "index 2 is out of bounds for an item"),
    ],
)
def test_bad_indices_raise(access, message):
    def read(i, x, out):
        out[0] = access(x, i)

    with pytest.raises(IndexError, match=message):
        launch_each(read, 1, CUBOID, np.zeros(1))


def test_a_reshape_cannot_reach_outside_its_array():
    def read(i, x, rows, columns):
        x.reshape(rows, columns)[0, 0] = 1

    for rows, columns in ((3, 3), (-2, -4), (2**62 + 2, 4)):
        with pytest.raises(cb.KernelError, match="cannot"):
            launch_each(read, 1, np.zeros(8), rows, columns)


def test_captured_arrays_are_read_at_each_launch():
    table = np.arange(8.0)[::2]

    @cb.kernel
    def look_up(out):
        out[cb.UNIT_POS] = table[cb.UNIT_POS] + table.shape[0]

    out = np.zeros(4)
    for _ in range(2):
        table += 10
        look_up[1, 4](out)
        np.testing.assert_array_equal(out, table + 4)


@pytest.mark.parametrize("interpret", [False, True])
def test_items(interpret):
    @cb.kernel(interpret=interpret)
    def shade(x, out):
        i = cb.UNIT_POS
        tile = cb.shared_memory(8, np.float32, item_width=4)
        tile[i] = cb.as_items(x, 4)[i]
        tile[i].w = -1
        cb.sync_units()
        total = cb.item(0.0, width=4)
        for k in range(3):
            total += 2 * tile[(i + k) % 8]
            total[k] += 1
        total.x = sum(total * total)
        a, b, _, _ = total
        cb.as_items(out.ravel(), 4)[i] = np.where(total > 50, total, cb.item(a, b, 0, i))

    x, out = np.arange(32, dtype=np.float32), np.zeros((8, 4), np.float32)
    shade[1, 8](x, out)
    tile = x.reshape(8, 4).copy()
    tile[:, 3] = -1
    total = sum(2 * np.roll(tile, -k, 0) for k in range(3)) + np.array([1, 1, 1, 0])
    total[:, 0] = (total**2).sum(1)
    other = np.column_stack([total[:, :2], np.zeros(8), np.arange(8)])
    np.testing.assert_array_equal(out, np.where(total > 50, total, other))


ROOTS = np.exp(2j * np.pi * np.arange(4) / 4)


def test_arrays_of_complex_numbers():
    def spin(i, z, out, factor):
        old, new = z[i], out[i]
        for _ in range(2):
            for k, value in enumerate(old):
                new[k] = value * factor + ROOTS[k] * z.real[i, 0]
            old, new = new, old
        out[i, 1:3] = out[i, 0].imag
        out[i, -1] += z.size + len(z) * 1j

    z = (np.arange(12) * (1 - 2j)).reshape(3, 4)
    check_against_python(spin, 3, z, np.zeros_like(z), 0.5 - 1j, rtol=1e-14)


def test_complex_numbers_and_records_in_shared_and_local_memory():
    record = np.dtype([("place", "i4", 2), ("value", "c16")])

    @cb.kernel
    def reverse(z):
        tile = cb.shared_memory(4, z.dtype)
        tile[cb.UNIT_POS] = z[cb.UNIT_POS]
        cb.sync_units()
        own = cb.local_array(2, record)[1]
        own.place = cb.UNIT_POS, 3 - cb.UNIT_POS
        own.value = tile[own.place[1]]
        z[own.place[0]] = own.value.conjugate()

    z = ROOTS.copy()
    reverse[1, 4](z)
    np.testing.assert_array_equal(z, ROOTS[::-1].conj())


@pytest.mark.parametrize("align", [True, False])
def test_arrays_of_records(align):
    def move(i, bodies, copies):
        body = bodies[i]
        body.steps += 1
        for axis in range(len(body.place)):
            body["place"][axis] += bodies["mass"][i] * axis
        copies[len(copies) - 1 - i] = body
        copies[1:][0:0] = 0

    dtype = np.dtype([("steps", "u1"), ("mass", "f8"), ("place", "f4", 3)], align=align)
    bodies = np.rec.array([(k, k / 2, (1, 2, 3)) for k in range(5)], dtype)
    check_against_python(move, 5, bodies, np.zeros_like(bodies))
