"""Each composite against its definition in NumPy, on symbolic extents."""

from itertools import product

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

from cubelet.core import dims, dtypes
from cubelet.dialects import ssa
from cubelet.dialects.context import parse, to_text
from cubelet.dialects.ssa.composites import COMPOSITES
from cubelet.dialects.verify import verify
from cubelet.interpreter import interpret
from cubelet.runtime.loading import load_module

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 4, 5))
ROWS, PLACES = np.array([3, -4]), RNG.integers(0, 4, (4, 5))
TIES = np.array([[1.0, 3, 3], [2, 2, 1]])


def build(function, operands, parameters):
    """The first extent of each operand is a symbol, but for convolutions' weights."""
    declared = []
    for number, x in enumerate(operands):
        is_fixed = number and function in ("convolve", "conv_transpose")
        shape = x.shape if is_fixed else (dims.symbol(f"n{len(x)}"), *x.shape[1:])
        declared.append(
            ssa.Parameter(f"x{number}", ssa.TensorSpec(dtypes.from_numpy(x.dtype), shape))
        )
    b = ssa.Builder.for_function("main", declared)
    b.ret([b.apply(function, *b.block.args, **parameters)])
    verify(module := parse(to_text(ModuleOp([b.function]))))
    return module


def run(function, *operands, **parameters):
    return interpret(build(function, operands, parameters)).call("main", operands)[0]


def changed(x, key, values, ufunc=None):
    x = x.copy()
    ufunc.at(x, key, values) if ufunc else x.__setitem__(key, values)
    return x


def windows(fill):
    padded = np.pad(X, [(1, 0), (0, 1)], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, (2, 3))[::2]


WINDOW = {"sizes": (2, 3), "strides": (2, 1), "low": (1, 0), "high": (0, 1)}
SOFTPLUS = np.logaddexp(X, 0)
CASES = [
    ("square", [X], {}, X * X),
    ("recip", [X], {}, 1 / X),
    ("relu", [X], {}, X.clip(0)),
    ("prelu", [X, Y[:, :1]], {}, np.where(X < 0, X * Y[:, :1], X)),
    ("leaky_relu", [X], {"alpha": 0.2}, np.maximum(X, 0.2 * X)),
    ("elu", [X], {"alpha": 2.0}, np.where(X < 0, 2 * np.expm1(X), X)),
    ("sigmoid", [X], {}, (1 + np.tanh(X / 2)) / 2),
    ("silu", [X], {}, X * (1 + np.tanh(X / 2)) / 2),
    ("softplus", [X * 1000], {}, np.logaddexp(X * 1000, 0)),
    ("mish", [X], {}, X * np.tanh(SOFTPLUS)),
    ("gelu", [X], {}, X / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (X + 0.044715 * X**3)))),
    ("gelu", [np.array([1.0])], {"exact": True}, np.array([0.8413447460685429])),
    ("logical_and", [PLACES, X], {}, np.logical_and(PLACES, X)),
    ("logical_or", [PLACES, X > 0], {}, np.logical_or(PLACES, X > 0)),
    ("logical_xor", [PLACES, X > 0], {}, np.logical_xor(PLACES, X > 0)),
    ("logical_not", [PLACES], {}, PLACES == 0),
    ("dot", [X, Y[0]], {}, X @ Y[0]),
    ("sum", [X], {"axes": (-1,), "keepdims": True}, X.sum(1, keepdims=True)),
    ("prod", [X], {"axes": (0,)}, X.prod(0)),
    ("amax", [X], {"axes": (1, 0)}, X.max()),
    ("amin", [X], {"axes": (0,)}, X.min(0)),
    ("any", [PLACES], {"axes": (0,)}, PLACES.any(0)),
    ("all", [PLACES], {"axes": (0,)}, PLACES.all(0)),
    ("mean", [X], {"axes": (0,)}, X.mean(0)),
    ("mean", [np.array([-100, -101], np.int8)], {"axes": (0,)}, np.int8(-100)),
    ("var", [X + 1e6], {"axes": (1,)}, (X + 1e6).var(1)),
    ("std", [X], {"axes": (0,)}, X.std(0)),
    ("norm", [X], {"axes": (1,)}, np.linalg.norm(X, axis=1)),
    ("softmax", [X + 800], {"axis": 0}, np.exp(X) / np.exp(X).sum(0)),
    ("argmax", [TIES], {"axis": 1, "last": True}, np.array([2, 1])),
    ("argmin", [TIES], {"axis": 0, "keepdims": True}, np.array([[0, 1, 1]])),
    ("cumsum", [X], {"axis": -2}, X.cumsum(0)),
    ("broadcast", [X[:, :1]], {"shape": (2, 4, 3)}, np.broadcast_to(X[:, :1], (2, 4, 3))),
    ("permute", [X[:, None]], {"axes": (2, 0, 1)}, X.T[..., None]),
    ("transpose", [X], {}, X.T),
    ("flatten", [X], {}, X.ravel()),
    ("squeeze", [X[:1]], {"axes": (0,)}, X[0]),
    ("unsqueeze", [X], {"axes": (-1, 0)}, X[None, ..., None]),
    ("slice", [X], {"axis": 0, "start": -2, "end": -9, "step": -2}, X[-2:-9:-2]),
    ("slice", [X], {"axis": 0, "start": 1, "end": 9, "step": 2}, X[1:9:2]),
    ("split", [X], {"axis": 0, "sizes": (1, 3), "part": 1}, X[1:]),
    ("chunk", [X], {"axis": 1, "count": 2, "part": 1}, X[:, 3:]),
    ("stack", [X, Y], {"axis": 1}, np.stack([X, Y], 1)),
    ("index_select", [X, ROWS], {"axis": 1}, X[:, ROWS]),
    ("index_put", [X, ROWS, Y[:, :2]], {"axis": 1}, changed(X, (..., ROWS), Y[:, :2])),
    ("gather_elements", [X, PLACES], {"axis": 0}, np.take_along_axis(X, PLACES, 0)),
    ("scatter_elements", [X, PLACES, Y], {"axis": 0}, changed(X, (PLACES, range(5)), Y)),
    (
        "scatter_elements",
        [X, PLACES, Y],
        {"axis": 0, "kind": "max"},
        changed(X, (PLACES, range(5)), Y, np.maximum),
    ),
    ("reduce_window", [X], {"kind": "min", **WINDOW}, windows(np.inf).min((2, 3))),
    ("window_mean", [X], WINDOW, windows(0).mean((2, 3))),
]


@pytest.mark.parametrize(
    ("function", "operands", "parameters", "expected"), CASES, ids=[c[0] for c in CASES]
)
def test_agrees_with_numpy(function, operands, parameters, expected):
    actual = run(function, *operands, **parameters)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


def test_every_composite_has_a_case():
    assert {name for name in COMPOSITES if "conv" not in name} == {case[0] for case in CASES}


def convolve_by_loops(x, w, strides, dilations, low, high, groups):
    x = np.pad(x, [(0, 0), (0, 0), *zip(low, high, strict=True)])
    counts = (np.array(x.shape[2:]) - (np.array(w.shape[2:]) - 1) * dilations - 1) // strides + 1
    y = np.zeros((len(x), len(w), *counts))
    for output, place, tap in product(range(len(w)), np.ndindex(*counts), np.ndindex(w.shape[2:])):
        first = output // (len(w) // groups) * w.shape[1]
        source = np.array(place) * strides + np.array(tap) * dilations
        y[:, output, *place] += x[:, first : first + w.shape[1], *source] @ w[output, :, *tap]
    return y


@pytest.mark.parametrize(
    ("extents", "sizes", "options"),
    [
        ((9,), (3,), ((2,), (2,), (5,), (1,), 2)),
        ((6, 7), (2, 3), ((1, 3), (2, 1), (0, 1), (1, 1), 1)),
        ((3, 4, 3), (2, 1, 2), ((1, 2, 1), (1, 1, 1), (1, 0, 0), (0, 0, 1), 2)),
    ],
)
def test_convolutions_and_their_gradients(extents, sizes, options):
    """A gradient is right if it gives the same inner product as the convolution does."""
    options = dict(zip(("strides", "dilations", "low", "high", "groups"), options, strict=True))
    x, w = RNG.normal(size=(2, 4, *extents)), RNG.normal(size=(6, 4 // options["groups"], *sizes))
    np.testing.assert_allclose(
        y := run("convolve", x, w, **options), convolve_by_loops(x, w, **options)
    )
    dy = RNG.normal(size=y.shape)
    shortest = run("conv_transpose", dy, w, **options).shape[2:]
    extra = {"output_padding": tuple(np.subtract(extents, shortest).tolist())}
    for function, operands, more, partner in [
        ("conv_transpose", (dy, w), extra, x),
        ("conv_grad_weight", (x, dy), {"sizes": sizes}, w),
        ("conv_transpose_grad_weight", (dy, x), {"sizes": sizes}, w),
    ]:
        gradient = run(function, *operands, **options, **more)
        assert gradient.shape == partner.shape
        assert np.vdot(gradient, partner) == pytest.approx(np.vdot(y, dy))
        if len(extents) == 1:
            compiled = load_module(build(function, operands, options | more))
            np.testing.assert_allclose(compiled(*operands), gradient, atol=1e-12)


def test_no_composite_hides_behind_a_primitive():
    assert not COMPOSITES.keys() & ssa.PRIMITIVES.keys()
