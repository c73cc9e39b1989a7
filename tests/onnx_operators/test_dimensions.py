"""Extents that the model leaves open, and shapes that it computes."""

import itertools
import random

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_operators.texts import assert_close, floats, model_of, runner

import cubelet

HEADS = """
    shape = Shape(x)
    batch = Gather(shape, zero)
    lead = Unsqueeze(batch, zeros)
    length = Slice(shape, ones, twos)
    target = Concat<axis=0>(lead, length, rest)
    y = Reshape(x, target)
"""
SMALL = {"zero": 0, "zeros": [0], "ones": [1], "twos": [2], "rest": [-1, 4]}


def test_a_chain_of_shapes_folds_into_dimensions():
    run = runner(HEADS, "float[B, N, 8] x", interpret=False, **SMALL)
    text = run.session.ir(stage="ssa")
    assert "f32[B, N, 2, 4]" in text and text.count("ssa.compute") == 1
    for shape in (2, 3), (1, 1), (5, 7):
        assert_close(run(x := floats(*shape, 8)), x.reshape(*shape, 2, 4))
    assert len(run.session.compiles) == 1


def test_a_computed_extent_of_zero_copies():
    nodes = "n = Shape(like) target = Concat<axis=0>(n, rest) y = Reshape(x, target)"
    run = runner(nodes, "float[A, B] x, float[N] like", rest=[-1])
    assert run(floats(4, 3), floats(6)).shape == (6, 2)
    assert run(floats(4, 3), floats(0)).shape == (4, 3)


def test_one_version_takes_any_shape_as_an_input():
    run = runner("y = Reshape(x, shape)", "float[A, B] x, int64[2] shape", interpret=False)
    x = floats(4, 3)
    for shape, expected in ([2, -1], (2, 6)), ([0, 3], (4, 3)), ([-1, 1], (12, 1)):
        assert_close(run(x, shape), x.reshape(expected))
    assert len(run.session.compiles) == 1
    with pytest.raises(cubelet.KernelError, match=r"Reshape node.*cannot reshape 12"):
        run(x, [5, -1])


def test_any_open_extent_may_broadcast():
    run = runner("y = Add(a, b)", "float[N] a, float[M] b", interpret=False)
    for n, m in (3, 3), (3, 1), (1, 4), (1, 1), (0, 1):
        assert_close(run(a := floats(n), b := floats(m, seed=1)), a + b)
    with pytest.raises(cubelet.Error, match="broadcast"):
        run(floats(2), floats(3))


def test_a_squeeze_without_axes_follows_the_feeds():
    run = runner("y = Squeeze(x)", "float[N, 1, M] x")
    for shape in (2, 1, 3), (1, 1, 3), (4, 1, 1), (0, 1, 2):
        assert run(floats(*shape)).shape == floats(*shape).squeeze().shape


def sliced(x, start, end, step):
    """As Python, but that going backward, a start before the first element is the first."""
    return x[0 if step < 0 and start < -len(x) else start : end : step]


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slices(step):
    bounds = [-(2**63), -7, -2, -1, 0, 1, 3, 2**31 - 1, 2**63 - 1]
    nodes, fixed = "y = Slice(x, start, end, axes, step)", {"axes": [0], "step": [step]}
    given = runner(nodes, "float[N] x, int64[1] start, int64[1] end", interpret=False, **fixed)
    for start, end in itertools.product(bounds, bounds):
        known = runner(nodes, "float[N] x", start=[start], end=[end], **fixed)
        for x in map(floats, (0, 1, 5)):
            assert_close(known(x), expected := sliced(x, start, end, step))
            assert_close(given(x, [start], [end]), expected)


def test_a_table_may_be_shorter_than_its_slice():
    run = runner("n = Shape(x) y = Slice(t, zeros, n)", "float[N] x", t=floats(4), zeros=[0])
    for count in 0, 3, 4, 9:
        assert_close(run(floats(count)), floats(4)[:count])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pads_as_an_input(mode):
    run = runner(f'y = Pad<mode="{mode}">(x, p)', "float[N] x, int64[2] p", interpret=False)
    for count, low, high in (4, 2, 3), (5, -1, 2), (3, 0, -2), (1, 2, 0), (3, 7, 0):
        kept = (x := floats(count))[max(-low, 0) : count + min(high, 0)]
        assert_close(run(x, [low, high]), np.pad(kept, (max(low, 0), max(high, 0)), mode))


def test_extents_that_depend_on_the_data():
    nodes = """
        places = NonZero(mask)
        rows = Transpose(places)
        kept = GatherND(x, rows)
        y, first, inverse, counts = Unique(kept)
    """
    run = runner(nodes, "float[N] x, bool[N] mask", "y counts", interpret=False)
    x = floats(40).round()
    for mask in x > 0, x < 9, x > 9:
        for result, expected in zip(
            run(x, mask), np.unique(x[mask], False, False, True), strict=True
        ):
            assert_close(result, expected)


def random_window(rng, may_pad, may_be_same):
    size, stride = rng.randint(1, 3), rng.randint(1, 3)
    paddings = [f"pads=[{rng.randrange(size) * may_pad}, {rng.randrange(size) * may_pad}]"] * 2
    if may_be_same and stride <= size:  # The reference fails otherwise.
        paddings += ['auto_pad="SAME_UPPER"', 'auto_pad="SAME_LOWER"']
    return size, f"kernel_shape=[{size}], strides=[{stride}], {rng.choice(paddings)}"


@pytest.mark.parametrize(
    ("call", "may_pad", "may_be_same"),
    [
        ("Conv<{}>(x, w)", True, True),
        ("ConvTranspose<{}>(x, w)", True, False),
        ("AveragePool<{}>(x)", True, True),
        ("LpPool<{}>(x)", False, False),
    ],
)
def test_windows_over_open_extents(call, may_pad, may_be_same):
    rng = random.Random(call)
    for _ in range(12):
        size, attributes = random_window(rng, may_pad, may_be_same)
        model, w = (f"y = {call.format(attributes)}", "float[N, 2, L] x"), floats(2, 2, size)
        run, reference = runner(*model, w=w), ReferenceEvaluator(model_of(*model, w=w))
        for x in (floats(2, 2, length) for length in (5, 6, 7)):
            assert_close(run(x), reference.run(None, {"x": x})[0])


@pytest.mark.parametrize(("length", "expected"), [(3, [1]), (4, [1, 2.5]), (5, [1, 3])])
def test_a_last_window_that_overhangs_counts_only_what_it_covers(length, expected):
    nodes = "y = AveragePool<kernel_shape=[3], strides=[2], ceil_mode=1, count_include_pad=1>(x)"
    x = np.arange(length, dtype=np.float32)[None, None]
    assert_close(runner(nodes, "float[1, 1, L] x")(x)[0, 0], expected)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("corners", ["half_pixel", "align_corners", "asymmetric"])
def test_resizing_open_extents(mode, corners):
    nodes = f'y = Resize<mode="{mode}", coordinate_transformation_mode="{corners}">(x, "", s)'
    model, scales = (nodes, "float[N, H, W] x"), np.float32([1, 2, 0.75])
    run, reference = runner(*model, s=scales), ReferenceEvaluator(model_of(*model, s=scales))
    for x in floats(1, 3, 5), floats(2, 4, 8):
        assert_close(run(x), reference.run(None, {"x": x})[0])


@pytest.mark.parametrize("length", [1, 64, 400, 67, 2 * 131])
def test_long_fourier_transforms(length):
    x = floats(2, length, 2)
    y = runner("y = DFT(x)", f"float[N, {length}, 2] x")(x)
    assert_close(y[..., 0] + 1j * y[..., 1], np.fft.fft(x[..., 0] + 1j * x[..., 1].astype(float)))
