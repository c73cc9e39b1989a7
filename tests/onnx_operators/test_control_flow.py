"""Branches, loops, sequences, local functions and recurrent networks."""

import numpy as np
import pytest
from onnx_operators.texts import assert_close, floats, runner

import cubelet


def test_branches_may_give_different_extents():
    nodes = """
        y = If(c) <
            then_branch = a () => (t) { t = Concat<axis=0>(x, x) },
            else_branch = b () => (e) { e = Neg(x) }>
    """
    run, x = runner(nodes, "bool c, float[N] x", interpret=False), floats(3)
    assert_close(run(True, x), np.tile(x, 2))
    assert_close(run(False, x), -x)
    assert len(run.session.compiles) == 1
    assert "ssa.phi" in run.session.ir(stage="ssa")


def test_branches_of_different_ranks_are_chosen_on_import():
    nodes = """
        n = Size(x)
        c = Equal(n, one)
        y = If(c) <
            then_branch = a () => (t) { t = Squeeze(x, axes) },
            else_branch = b () => (e) { e = Identity(x) }>
    """
    run = runner(nodes, "float[N] x", one=1, axes=[0])
    assert (run(floats(1)).shape, run(floats(3)).shape) == ((), (3,))


def test_a_check_in_one_branch_proves_nothing_after_it():
    nodes = """
        z = If(c) <
            then_branch = a () => (t) { t = MatMul(p, q) },
            else_branch = b () => (e) { e = ReduceSum<keepdims=0>(p) }>
        s = Add(p, q)
        y = Add(s, z)
    """
    p, q = floats(3), floats(1)
    assert_close(runner(nodes, "bool c, float[N] p, float[M] q")(False, p, q), p + q + p.sum())


def test_a_loop_that_its_body_ends():
    nodes = """
        y, steps = Loop(limit, go, x) <body = g (i, c, v) => (more, doubled, copy) {
            doubled = Add(v, v)
            top = ReduceMax<keepdims=0>(doubled)
            more = Less(top, bound)
            copy = Identity(v)
        }>
    """
    signature = "int64 limit, bool go, float[N] x"
    run = runner(nodes, signature, "y steps", interpret=False, bound=np.float32(1000))
    x = np.float32([1, 0.5])
    for limit, go, rounds in (2**63 - 1, True, 10), (3, True, 3), (5, False, 0), (-1, True, 0):
        y, steps = run(limit, go, x)
        assert_close(y, x * 2**rounds)
        assert_close(steps, 2.0 ** np.arange(rounds)[:, None] * x)


def test_what_a_loop_carries_may_grow():
    nodes = """
        y = Loop(limit, "", x) <body = g (i, c, v) => (c, longer) {
            total = ReduceSum(v)
            longer = Concat<axis=0>(v, total)
        }>
    """
    run = runner(nodes, "int64 limit, float[1] x", interpret=False)
    assert_close(run(5, np.float32([1])), [1, 1, 2, 4, 8, 16])


def test_what_a_loop_carries_may_change_its_rank():
    nodes = """
        y = Loop(three, "", zero) <body = g (i, c, v) => (c, sum) { sum = Add(v, x) }>
    """
    run = runner(nodes, "float[N] x", three=3, zero=np.float32(0))
    assert_close(run(floats(4)), 3 * floats(4))


def test_outputs_whose_shape_only_the_body_knows():
    nodes = """
        y = Scan(x) <num_scan_inputs = 1, body = g (row) => (places) { places = NonZero(row) }>
    """
    run = runner(nodes, "float[N, M] x", interpret=False)
    assert run(np.float32([[0, 1, 1], [1, 0, 1]])).tolist() == [[[1, 2]], [[0, 2]]]
    with pytest.raises(cubelet.KernelError, match="round 1 of the loop gives an output of another"):
        run(np.float32([[0, 1, 1], [1, 0, 0]]))


def test_scans_nest_and_follow_axes_and_directions():
    nodes = """
        y = Scan(x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [-1],
            body = g (column) => (sums) {
                total, sums = Scan(zero, column) <
                    num_scan_inputs = 1, scan_input_directions = [1], scan_output_directions = [1],
                    body = h (s, e) => (t, u) { t = Add(s, e) u = Identity(t) }>
            }>
    """
    run, x = runner(nodes, "float[N, M] x", interpret=False, zero=np.float32(0)), floats(4, 3)
    assert_close(run(x), x[::-1].cumsum(0)[::-1])


def test_a_loop_may_collect_a_sequence():
    nodes = """
        parts = SplitToSequence<keepdims=0>(x)
        count = SequenceLength(parts)
        empty = SequenceEmpty()
        turned = Loop(count, "", empty) <body = g (i, c, s) => (c, longer) {
            part = SequenceAt(parts, i)
            longer = SequenceInsert(s, part, zero)
        }>
        rest = SequenceErase(turned)
        negated = SequenceMap(rest) <body = h (e) => (n) { n = Neg(e) }>
        y = ConcatFromSequence<axis=1, new_axis=1>(negated)
    """
    run = runner(nodes, "float[N, M] x", zero=0)
    for x in floats(3, 2), floats(5, 4):
        assert_close(run(x), -x[:0:-1].T)


def test_local_functions_take_attributes_and_defaults():
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    functions = [
        header + "Leak <slope: float = 0.5> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }",
        header + "Twice <a> (x) => (y) { t = local.Leak<slope: float = @a>(x) y = local.Leak(t) }",
    ]
    run, x = runner("y = local.Twice<a=0.25>(x)", "float[N] x", functions=functions), floats(9)
    assert_close(run(x), np.maximum(x, x / 8))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(x, w, r):
    h, c, outputs = np.zeros(r.shape[1]), 0, np.zeros((len(x), r.shape[1]))
    for time, row in enumerate(x):
        enter, leave, forget, new = np.split(w @ row + r @ h, 4)
        c = sigmoid(forget) * c + sigmoid(enter) * np.tanh(new)
        outputs[time] = h = sigmoid(leave) * np.tanh(c)
    return outputs


def test_a_bidirectional_lstm_stops_at_each_length():
    w, r, x, lengths = floats(2, 20, 3), floats(2, 20, 5), floats(4, 3, 3), np.int32([4, 1, 2])
    nodes = 'y, last = LSTM<direction="bidirectional", hidden_size=5>(x, w, r, "", lengths)'
    run = runner(nodes, "float[T, B, 3] x, int32[B] lengths", "y last", interpret=False, w=w, r=r)
    y, last = run(x, lengths)
    for item, length in enumerate(lengths):
        for side, step in enumerate((1, -1)):
            expected = lstm(x[:length, item][::step], w[side], r[side])
            assert_close(y[:length, side, item], expected[::step])
            assert_close(last[side, item], expected[-1])
        assert not y[length:, :, item].any()
