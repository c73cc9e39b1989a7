"""Where an operator's result hangs on a tie, a border or something left out."""

import numpy as np
import pytest
from onnx_operators.texts import assert_close, floats, runner

FLOORED = 'Resize<nearest_mode="floor", coordinate_transformation_mode="asymmetric">'


@pytest.mark.parametrize("interpret", [True, False])
def test_nearest_by_a_scale_that_f32_cannot_hold(interpret):
    run = runner(f'y = {FLOORED}(x, "", s)', "float[N] x, float[1] s", interpret=interpret)
    x = np.arange(30, dtype=np.float32)
    for step in (3, 5, 10):
        assert run(x, np.float32([1 / step])).tolist() == x[::step].tolist()


def test_nearest_breaks_ties_as_the_written_scale_would():
    run = runner('y = Resize(x, "", s)', "float[N] x", s=np.float32([1.3]))
    tenths = 10 * np.arange(130) + 5
    assert run(np.arange(100, dtype=np.float32)).tolist() == (-(-tenths // 13) - 1).tolist()


def test_nearest_by_sizes_is_exact():
    run = runner(f'y = {FLOORED}(x, "", "", size)', "float[N] x, int64[1] size")
    for new in range(1, 60):
        assert run(np.arange(14, dtype=np.float32), [new]).tolist() == [
            i * 14 // new for i in range(new)
        ]


@pytest.mark.parametrize(("dilation", "expected"), [(1, [2, 4, 6, 7.5]), (2, [3, 5, 4])])
def test_an_average_counts_an_overhang_only_with_dilations(dilation, expected):
    window = f"kernel_shape=[3], strides=[2], dilations=[{dilation}]"
    run = runner(
        f"y = AveragePool<{window}, ceil_mode=1, count_include_pad=1>(x)", "float[1, 1, N] x"
    )
    assert_close(run(np.arange(1, 9, dtype=np.float32)[None, None]), [[expected]])


@pytest.mark.parametrize(
    "function",
    [
        "f<skip>(a, b) => (c) { c = NegativeLogLikelihoodLoss<ignore_index: int = @skip>(a, b) }",
        "f(a, b, weights) => (c) { c = NegativeLogLikelihoodLoss(a, b, weights) }",
    ],
    ids=["attribute", "input"],
)
def test_what_a_call_omits_is_omitted_in_a_standard_body(function):
    functions = [f'<domain: "local", opset_import: ["": 21]> {function}']
    run = runner("y = local.f(x, i)", "float[2, 3] x, int64[2] i", functions=functions)
    x = floats(2, 3)
    assert_close(run(x, [0, 1]), -(x[0, 0] + x[1, 1]) / 2)
