"""The tensor operations that are defined by others.

Each is a function of a builder, the operands, and the parameters by keyword. A front end calls it,
or applies it by name and leaves the call to `ssa-decompose`. Its docstring is its specification.
Axes may be negative, and count from the end.
"""

import math
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import BOOL, F32, I64
from cubelet.dialects.ssa import convolutions, indexing, views
from cubelet.dialects.ssa.builder import Builder
from cubelet.dialects.ssa.primitives import Combiner

Composite = Callable[..., SSAValue]
CompositeT = TypeVar("CompositeT", bound=Composite)
Axes = tuple[int, ...]

COMPOSITES: dict[str, Composite] = {
    function.__name__: function
    for function in (
        convolutions.convolve,
        convolutions.conv_transpose,
        convolutions.conv_grad_weight,
        convolutions.conv_transpose_grad_weight,
        convolutions.reduce_window,
        convolutions.window_mean,
    )
}


def _composite(function: CompositeT) -> CompositeT:
    COMPOSITES[function.__name__] = function
    return function


def _on_floats(function: CompositeT) -> CompositeT:
    """A composite of one float tensor, which computes narrow floats in f32 and rounds once."""

    @wraps(function)
    def widened(b: Builder, x: SSAValue, **parameters: Any) -> SSAValue:
        if not (dtype := b.spec(x).dtype).is_float:
            raise b.error(f"'{function.__name__}' is not defined on {dtype}")
        return b.cast(function(b, b.cast(x, F32) if dtype.size < 4 else x, **parameters), dtype)

    return _composite(cast(CompositeT, widened))


# Elementwise


@_composite
def square(b: Builder, x: SSAValue) -> SSAValue:
    """x * x"""
    return b.compute("mul", x, x)


@_composite
def recip(b: Builder, x: SSAValue) -> SSAValue:
    """1 / x"""
    return b.compute("div", 1, x)


@_composite
def relu(b: Builder, x: SSAValue) -> SSAValue:
    """max(x, 0)"""
    return b.compute("max", x, 0)


@_composite
def prelu(b: Builder, x: SSAValue, slope: SSAValue) -> SSAValue:
    """slope * x where x is negative, and x elsewhere. The operands broadcast."""
    return b.compute("where", b.compute("lt", x, 0), b.compute("mul", x, slope), x)


@_on_floats
def leaky_relu(b: Builder, x: SSAValue, *, alpha: float = 0.01) -> SSAValue:
    """alpha * x where x is negative, and x elsewhere."""
    return prelu(b, x, b.tensor(alpha, b.spec(x).dtype))


@_on_floats
def elu(b: Builder, x: SSAValue, *, alpha: float = 1.0) -> SSAValue:
    """alpha * (exp(x) - 1) where x is negative, and x elsewhere."""
    below = b.compute("mul", b.compute("expm1", x), alpha)
    return b.compute("where", b.compute("lt", x, 0), below, x)


@_on_floats
def sigmoid(b: Builder, x: SSAValue) -> SSAValue:
    """1 / (1 + exp(-x))"""
    return recip(b, b.compute("add", b.compute("exp", b.compute("neg", x)), 1))


@_on_floats
def silu(b: Builder, x: SSAValue) -> SSAValue:
    """x * sigmoid(x)"""
    return b.compute("div", x, b.compute("add", b.compute("exp", b.compute("neg", x)), 1))


@_on_floats
def softplus(b: Builder, x: SSAValue) -> SSAValue:
    """log(1 + exp(x)), without overflow."""
    tail = b.compute("log1p", b.compute("exp", b.compute("neg", b.compute("abs", x))))
    return b.compute("add", relu(b, x), tail)


@_on_floats
def mish(b: Builder, x: SSAValue) -> SSAValue:
    """x * tanh(softplus(x))"""
    return b.compute("mul", x, b.compute("tanh", softplus(b, x)))


@_on_floats
def gelu(b: Builder, x: SSAValue, *, exact: bool = False) -> SSAValue:
    """x times the normal distribution function at x: by tanh, or if `exact` by erf."""
    if exact:
        step = b.compute("erf", b.compute("mul", x, math.sqrt(0.5)))
    else:
        cubic = b.compute("mul", x, b.compute("add", b.compute("mul", square(b, x), 0.044715), 1))
        step = b.compute("tanh", b.compute("mul", cubic, math.sqrt(2 / math.pi)))
    return b.compute("mul", b.compute("mul", x, 0.5), b.compute("add", step, 1))


def _logical(function: str, b: Builder, x: SSAValue, y: SSAValue) -> SSAValue:
    return b.compute(function, b.cast(x, BOOL), b.cast(y, BOOL))


@_composite
def logical_and(b: Builder, x: SSAValue, y: SSAValue) -> SSAValue:
    """Whether both are nonzero."""
    return _logical("and", b, x, y)


@_composite
def logical_or(b: Builder, x: SSAValue, y: SSAValue) -> SSAValue:
    """Whether either is nonzero."""
    return _logical("or", b, x, y)


@_composite
def logical_xor(b: Builder, x: SSAValue, y: SSAValue) -> SSAValue:
    """Whether just one is nonzero."""
    return _logical("xor", b, x, y)


@_composite
def logical_not(b: Builder, x: SSAValue) -> SSAValue:
    """Whether x is zero."""
    return b.compute("not", b.cast(x, BOOL))


@_composite
def dot(b: Builder, x: SSAValue, y: SSAValue) -> SSAValue:
    """`matmul` as in NumPy: leading axes broadcast, and either operand may be a vector."""
    return b.matmul(x, y)


# Reductions. With `keepdims`, the axes stay, with extent 1.


def _reduction(name: str, kind: Combiner, summary: str) -> None:
    def reduction(b: Builder, x: SSAValue, *, axes: Axes, keepdims: bool = False) -> SSAValue:
        x = b.cast(x, BOOL) if kind in ("and", "or") else x
        return b.reduce(kind, x, views.normalize_axes(b, axes, b.spec(x).rank), keepdims)

    reduction.__name__, reduction.__doc__ = name, f"{summary} along `axes`."
    _composite(reduction)


_reduction("sum", "add", "The sum")
_reduction("prod", "mul", "The product")
_reduction("amax", "max", "The greatest element, or NaN if there is one,")
_reduction("amin", "min", "The least element, or NaN if there is one,")
_reduction("any", "or", "Whether any element is nonzero")
_reduction("all", "and", "Whether all elements are nonzero")


@_composite
def mean(b: Builder, x: SSAValue, *, axes: Axes, keepdims: bool = False) -> SSAValue:
    """The mean along `axes`. That of integers is truncated."""
    dtype, shape = b.spec(x)
    axes = views.normalize_axes(b, axes, len(shape))
    wide = b.cast(x, (F32 if dtype.is_float else I64) if dtype.size <= 4 else dtype)
    count = dims.product(shape[axis] for axis in axes)
    return b.cast(b.compute("div", b.reduce("add", wide, axes, keepdims), count), dtype)


@_on_floats
def var(b: Builder, x: SSAValue, *, axes: Axes, keepdims: bool = False) -> SSAValue:
    """The mean square of the distances from the mean."""
    distances = b.compute("sub", x, mean(b, x, axes=axes, keepdims=True))
    return mean(b, square(b, distances), axes=axes, keepdims=keepdims)


@_on_floats
def std(b: Builder, x: SSAValue, *, axes: Axes, keepdims: bool = False) -> SSAValue:
    """The square root of `var`."""
    return b.compute("sqrt", var(b, x, axes=axes, keepdims=keepdims))


@_on_floats
def norm(b: Builder, x: SSAValue, *, axes: Axes, keepdims: bool = False) -> SSAValue:
    """The square root of the sum of squares."""
    return b.compute("sqrt", COMPOSITES["sum"](b, square(b, x), axes=axes, keepdims=keepdims))


@_on_floats
def softmax(b: Builder, x: SSAValue, *, axis: int = -1) -> SSAValue:
    """exp(x), scaled to sum to 1 along `axis`, without overflow."""
    axes = [views.normalize_axis(b, axis, x)]
    powers = b.compute("exp", b.compute("sub", x, b.reduce("max", x, axes, keepdims=True)))
    return b.compute("div", powers, b.reduce("add", powers, axes, keepdims=True))


def _arg_reduction(name: str, kind: str) -> None:
    def reduction(
        b: Builder, x: SSAValue, *, axis: int, keepdims: bool = False, last: bool = False
    ) -> SSAValue:
        axis = views.normalize_axis(b, axis, x)
        found = b.apply("arg_reduce", views.flip(b, x, [axis] * last), kind=kind, axis=axis)
        found = b.compute("sub", b.shape(x)[axis] - 1, found) if last else found
        return views.expand_dims(b, found, [axis] * keepdims)

    reduction.__name__ = name
    reduction.__doc__ = f"The position of the first {kind}imum along `axis`, or of the `last`."
    _composite(reduction)


_arg_reduction("argmax", "max")
_arg_reduction("argmin", "min")


@_composite
def cumsum(b: Builder, x: SSAValue, *, axis: int) -> SSAValue:
    """The running sums along `axis`."""
    return b.apply("scan", x, kind="add", axis=views.normalize_axis(b, axis, x))


# Shapes


@_composite
def broadcast(b: Builder, x: SSAValue, *, shape: Shape) -> SSAValue:
    """x, repeated along new leading axes and along those of extent 1."""
    return b.broadcast_to(x, shape)


@_composite
def permute(b: Builder, x: SSAValue, *, axes: Axes) -> SSAValue:
    """Axis i of the result is axis axes[i] of x."""
    return views.permute(b, x, axes)


@_composite
def transpose(b: Builder, x: SSAValue, *, axes: Axes = (-2, -1)) -> SSAValue:
    """x with two axes swapped."""
    if len(axes := views.normalize_axes(b, axes, rank := b.spec(x).rank)) != 2:
        raise b.error("'transpose' swaps two axes; 'permute' orders them all")
    swapped = dict(zip(axes, reversed(axes), strict=True))
    return views.permute(b, x, [swapped.get(axis, axis) for axis in range(rank)])


@_composite
def flatten(b: Builder, x: SSAValue) -> SSAValue:
    """The elements as a vector."""
    return b.reshape(x, (b.spec(x).size,))


@_composite
def squeeze(b: Builder, x: SSAValue, *, axes: Axes) -> SSAValue:
    """x without these axes, whose extents must be 1."""
    axes = views.normalize_axes(b, axes, len(shape := b.shape(x)))
    x = views.take_runs(b, x, {axis: (0, b.unify(shape[axis], 1), 1) for axis in axes})
    return b.reshape(x, tuple(extent for axis, extent in enumerate(shape) if axis not in axes))


@_composite
def unsqueeze(b: Builder, x: SSAValue, *, axes: Axes) -> SSAValue:
    """x with new axes of extent 1, at these places of the result."""
    return views.expand_dims(b, x, axes)


@_composite
def slice(
    b: Builder,
    x: SSAValue,
    *,
    axis: int,
    start: Dim | None = None,
    end: Dim | None = None,
    step: int = 1,
) -> SSAValue:
    """Python's start:end:step along `axis`."""
    if step == 0:
        raise b.error("the step of a slice cannot be 0")
    axis = views.normalize_axis(b, axis, x)
    return views.take_runs(b, x, {axis: views.slice_run(b.shape(x)[axis], start, end, step)})


@_composite
def split(b: Builder, x: SSAValue, *, axis: int, sizes: Shape, part: int) -> SSAValue:
    """One of the parts of these sizes into which `axis` is cut."""
    if not 0 <= part < len(sizes):
        raise b.error(f"there is no part {part} of {len(sizes)}")
    axis = views.normalize_axis(b, axis, x)
    b.unify(b.shape(x)[axis], sum(sizes))
    return views.take_runs(b, x, {axis: (sum(sizes[:part]), sizes[part], 1)})


@_composite
def chunk(b: Builder, x: SSAValue, *, axis: int, count: int, part: int) -> SSAValue:
    """One of `count` equal parts along `axis`, of which the last may be short."""
    if not 0 <= part < count:
        raise b.error(f"there is no part {part} of {count}")
    size = dims.ceil_div(b.shape(x)[views.normalize_axis(b, axis, x)], count)
    return slice(b, x, axis=axis, start=part * size, end=(part + 1) * size)


@_composite
def stack(b: Builder, first: SSAValue, *others: SSAValue, axis: int = 0) -> SSAValue:
    """The operands side by side along a new axis."""
    return views.concat(b, [views.expand_dims(b, x, [axis]) for x in (first, *others)], axis)


# Indexing. A negative index counts from the end, and one out of bounds raises.


@_composite
def index_select(b: Builder, x: SSAValue, index: SSAValue, *, axis: int) -> SSAValue:
    """The slices of x at `index` along `axis`."""
    return indexing.take(b, x, index, views.normalize_axis(b, axis, x))


@_composite
def index_put(b: Builder, x: SSAValue, index: SSAValue, values: SSAValue, *, axis: int) -> SSAValue:
    """x, but that its slices at the vector `index` along `axis` hold `values`."""
    x, values = map(partial(views.move_axis, b, source=axis, destination=0), (x, values))
    return views.move_axis(b, indexing.scatter(b, x, [index], values), 0, axis)


@_composite
def gather_elements(b: Builder, x: SSAValue, index: SSAValue, *, axis: int) -> SSAValue:
    """For each element of `index`, that of x with its position, but at `index` along `axis`."""
    return indexing.take_along_axis(b, x, index, views.normalize_axis(b, axis, index))


@_composite
def scatter_elements(
    b: Builder,
    x: SSAValue,
    index: SSAValue,
    updates: SSAValue,
    *,
    axis: int,
    kind: Combiner | None = None,
) -> SSAValue:
    """x, with `updates` set at, or combined by `kind` into, what `gather_elements` would read."""
    indices = indexing.along_axis(b, index, views.normalize_axis(b, axis, index))
    return indexing.scatter(b, x, indices, updates, kind or "set")
