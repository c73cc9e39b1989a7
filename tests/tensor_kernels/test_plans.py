"""What is fused, what lies in memory, and who owns that memory."""

import numpy as np
import pytest

from cubelet.core import dims
from cubelet.core.dtypes import F32, I64
from cubelet.core.errors import CompileError, KernelError, KernelIndexError
from cubelet.dialects import kernel, ssa
from cubelet.dialects.ssa import views
from cubelet.lowering import pipeline
from cubelet.passes.expr.estimate import Estimator
from cubelet.passes.expr.plan_memory import peak_bytes


def softmax(b, x):
    last = [b.spec(x).rank - 1]
    e = b.compute("exp", b.compute("sub", x, b.reduce("max", x, last, keepdims=True)))
    return b.compute("div", e, b.reduce("add", e, last, keepdims=True))


def layer_norm(b, x, scale):
    def mean(x):
        return b.compute("div", b.reduce("add", x, [1], keepdims=True), b.shape(x)[1])

    centred = b.compute("sub", x, mean(x))
    deviation = b.compute("sqrt", b.compute("add", mean(b.compute("mul", centred, centred)), 1e-5))
    return b.compute("mul", b.compute("div", centred, deviation), scale)


def nearest(b, points, centres):
    gaps = b.compute("sub", views.expand_dims(b, points, [1]), centres)
    return b.apply(
        "arg_reduce", b.reduce("add", b.compute("mul", gaps, gaps), [2]), kind="min", axis=1
    )


def attention(b, q, k, v):
    return b.matmul(
        softmax(b, b.compute("mul", b.matmul(q, views.permute(b, k, (0, 2, 1))), 0.25)), v
    )


@pytest.mark.parametrize(
    ("body", "shapes"),
    [
        (softmax, [("m", "n")]),
        (softmax, [(3, 100, 70)]),
        (layer_norm, [("m", "n"), ("n",)]),
        (nearest, [("m", 16), (32, 16)]),
        (attention, [(8, "m", 16), (8, "n", 16), (8, "n", 24)]),
    ],
)
def test_one_kernel_and_no_temporary(program, normal, body, shapes):
    def arrays(**sizes):
        return [normal(*(sizes.get(n, n) for n in shape)) for shape in shapes]

    f = program(body, *zip(arrays(m=200, n=90), shapes, strict=True))
    assert (len(f.groups()), f.temporaries()) == (1, [])
    f.check().check(*arrays(m=5, n=1)).check(*arrays(m=131, n=777))


def test_outputs_of_one_input_share_a_kernel(program, normal):
    f = program(lambda b, x: (b.compute("sin", x), b.compute("neg", x)), normal(300, 300)).check()
    assert [len(group.results) for group in f.groups()] == [2]


def test_equal_layers_share_one_kernel_and_two_slots(program, normal):
    def body(b, x, *weights):
        for w in weights:
            x = b.compute("tanh", b.matmul(x, w))
        return x

    f = program(body, normal(20, 32), weights=[normal(32, 32) / 6 for _ in range(6)]).check()
    assert {group.yielded[0].metadata.get("slot") for group in f.groups()} == {0, 1, None}
    pipeline.lower(module := f.module.clone(), "kernel")
    assert sum(isinstance(op, kernel.FuncOp) for op in module.ops) == 1


def peak(f):
    function = next(op for op in f.planned().ops if isinstance(op, ssa.FuncOp))
    return peak_bytes(function, Estimator(function))


def test_strategies_and_a_budget_change_the_plan(program, normal):
    def body(b, x):
        e = b.compute("exp", x)
        return b.reduce("max", b.compute("div", e, b.reduce("add", e, [0], keepdims=True)), [1])

    x = normal(200, 500)
    stored, lean = (program(body, x, strategy=s).check() for s in ("least_compute", "least_memory"))
    assert peak(stored) > x.nbytes > 50 * peak(lean)
    assert peak(program(body, x)) == peak(stored)
    assert peak(program(body, x, memory_budget=x.nbytes)) == peak(lean)
    with pytest.raises(CompileError, match="over the budget of 100"):
        program(body, x, memory_budget=100).planned()


def test_a_cache_grows_in_place_through_a_loop(program, normal):
    def body(b, cache, row):
        def step(values):
            i, state = values
            run = {0: (b.bind(i), 1, 1)}
            patch = b.compute("mul", row, b.cast(i, F32))
            return b.compute("add", i, 1), views.update_runs(b, state, run, patch)

        return b.while_loop([b.constant(1, I64), cache], lambda v: b.compute("lt", v[0], 4), step)[
            1
        ]

    f = program(body, normal(6, 40), normal(40), updates=[0]).check()
    assert [group.yielded[0].operation for group in f.groups()] == ["update"]


def test_a_loop_whose_array_grows_and_is_swapped(program, normal):
    def body(b, x):
        def step(values):
            i, first, second = values
            return (
                b.compute("add", i, 1),
                second,
                views.concat(b, [second, b.compute("neg", first)], 0),
            )

        specs = [ssa.TensorSpec(I64), *(ssa.TensorSpec(F32, (dims.symbol(n),)) for n in "pq")]
        _, *arrays = b.while_loop(
            [b.constant(0, I64), x, x], lambda v: b.compute("lt", v[0], 7), step, specs
        )
        return *arrays, x, arrays[0]

    f = program(body, (normal(3), ("n",))).check()
    results = f()
    assert not any(
        np.shares_memory(a, b) for a in results for b in (*results, *f.examples) if a is not b
    )


@pytest.mark.parametrize("step", [1, -2])
def test_parameters_that_trade_values(program, normal, step):
    def body(b, x, y):
        shifted = views.update_runs(b, x, {0: (1, 8, 1)}, views.take_runs(b, x, {0: (0, 8, 1)}))
        return shifted, x, y, b.compute("add", shifted, y)

    program(body, normal(9 * abs(step))[::step], normal(9), updates=[0, 1]).check()


def test_a_bad_index_names_itself(program, normal):
    f = program(
        lambda b, x, i: b.apply("gather", x, i), normal(5, 40), np.array([0, -5, 4])
    ).check()
    for bad in (5, -6):
        with pytest.raises(KernelIndexError, match=f"index {bad} is out of bounds for axis 0"):
            f(f.examples[0], np.array([0, bad, 1]))


def test_a_size_that_would_wrap_around_raises(program):
    f = program(lambda b, n: b.full((b.bind(n),) * 2, 1, F32), np.array(3)).check()
    with pytest.raises(KernelError, match="too big"):
        f(np.array(1 << 32))
