"""Maps in each of their forms: unrolled short axes, transposes, and rows that a step repeats."""

import numpy as np
import pytest

import cubelet as cb


def agree(function, *arguments):
    np.testing.assert_array_equal(cb.jit(function)(*arguments), function(*arguments), strict=True)


@pytest.mark.parametrize("shape", [(5, 3), (1001, 2), (333, 4), (70, 7)])
def test_short_last_axes(normal, shape):
    def function(x, shift):
        centred = x - shift
        return np.stack([centred / np.abs(centred).max(1)[:, None], x], -1)

    agree(function, normal(*shape), normal(shape[1]))


def test_a_short_sum_is_part_of_its_reader(normal):
    function = cb.jit(lambda x: x / np.sqrt((x * x).sum(1, keepdims=True)))
    assert "reduce" not in function.ir(normal(100, 3), stage="kernel")
    assert not np.signbit(cb.jit(lambda x: x.sum(1))(np.full((9, 3), -0.0))).any()


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_transposes_with_ragged_edges(dtype):
    def function(x, y):
        y += x.swapaxes(1, 2)
        return np.ascontiguousarray(x.swapaxes(1, 2))

    compiled, rng = cb.jit(function), np.random.default_rng(0)
    for batch, rows, columns in [(2, 131, 517), (2, 20, 129), (2, 3, 2)]:
        x = rng.integers(100, size=(batch, rows, columns)).astype(dtype)
        y = np.ones((batch, columns, rows), dtype)
        np.testing.assert_array_equal(compiled(x, y), x.swapaxes(1, 2))
        np.testing.assert_array_equal(y, x.swapaxes(1, 2) + 1)


def test_lanes_across_the_rows_of_several_stages(normal):
    def function(x):
        top = x.max(1)
        return (x == top[:, None]).argmax(1) + top

    compiled = cb.jit(function)
    for rows in (5000, 5001, 33, 7, 3):
        np.testing.assert_array_equal(compiled(x := normal(rows, 9)), function(x))


def test_a_prefetch_reads_no_index_past_the_last(normal):
    table, tokens = normal(5000, 64), np.arange(-150, 150).reshape(60, 5)
    agree(lambda table, tokens: table[tokens].max(1), table, tokens)
    agree(lambda table, tokens: table[tokens], table, tokens)


@pytest.mark.parametrize("dtype", [np.int16, np.uint32, np.float32])
@pytest.mark.parametrize("colours", [2, 3, 4])
def test_colours_widen(dtype, colours):
    def function(pixels):
        wide = pixels.astype(dtype)
        return sum(wide[:, colour] * (colour + 2) for colour in range(colours)), wide[::-1, 1] + 1

    pixels = np.random.default_rng(0).integers(256, size=(333, colours), dtype=np.uint8)
    np.testing.assert_array_equal(cb.jit(function)(pixels), function(pixels))
