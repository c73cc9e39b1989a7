"""The primitive tensor operations, each given by the function that infers its result's type.

Such a function takes the operands' types, and the parameters by keyword. Its docstring is the
operation's specification. Every row of the scalar table is a primitive too: each of its operands
has the result's shape, or rank 0. Axes count from 0, and are never negative.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, TypeVar

from xdsl.utils.exceptions import VerifyException

from cubelet.core import dims
from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import BOOL, I64, DType
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects.ssa.types import Index, TensorSpec, is_one_to_one

Combiner = Literal["add", "mul", "min", "max", "fmin", "fmax", "and", "or", "xor"]
Rule = Callable[..., TensorSpec]
RuleT = TypeVar("RuleT", bound=Rule)

PRIMITIVES: dict[str, Rule] = {}
"""All but the elementwise ones."""


def _primitive(rule: RuleT) -> RuleT:
    PRIMITIVES[rule.__name__] = rule
    return rule


def expect(condition: bool, message: str) -> None:
    if not condition:
        raise VerifyException(message)


def _expect_axes(axes: Sequence[int], x: TensorSpec) -> None:
    if list(axes) != sorted(set(axes)) or not all(0 <= axis < x.rank for axis in axes):
        raise VerifyException(f"{list(axes)} must be axes of {x}, in rising order")


def _expect_one_dtype(*operands: TensorSpec) -> None:
    if len({operand.dtype for operand in operands}) > 1:
        raise VerifyException(f"the elements of {' and '.join(map(str, operands))} differ in type")


def _expect_defined(function: str, dtype: DType) -> None:
    if dtype.kind not in SCALAR_OPS[function].kinds:
        raise VerifyException(f"'{function}' is not defined on {dtype}")


def _made(dtype: DType, shape: Shape) -> TensorSpec:
    if any(isinstance(extent, int) and extent < 0 for extent in shape):
        raise VerifyException(f"the shape {list(shape)} has a negative extent")
    return TensorSpec(dtype, shape)


def _without(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(extent for axis, extent in enumerate(shape) if axis not in axes)


def elementwise(name: str, /, *operands: TensorSpec, to: DType | None = None) -> TensorSpec:
    function = SCALAR_OPS[name]
    if len(operands) != function.arity:
        raise VerifyException(f"'{name}' takes {function.arity} operands")
    dtype, shape = operands[-1].dtype, ()
    _expect_defined(name, dtype)
    for operand, wanted in zip(operands, function.operand_dtypes(dtype), strict=True):
        if operand.dtype is not wanted:
            raise VerifyException(f"an operand of '{name}' must hold {wanted}, but is {operand}")
        if shape and operand.shape and operand.shape != shape:
            raise VerifyException(f"the shapes {list(shape)} and {list(operand.shape)} differ")
        shape = shape or operand.shape
    if (to is None) == (function.result == "chosen"):
        raise VerifyException("only a conversion has the parameter 'to', and it needs it")
    if to is not None and name == "bitcast" and to.bits != dtype.bits:
        raise VerifyException(f"'bitcast' cannot turn {dtype} into {to}: sizes differ")
    return TensorSpec(to or (BOOL if function.result == "bool" else dtype), shape)


def rule_for(name: str) -> Rule | None:
    return partial(elementwise, name) if name in SCALAR_OPS else PRIMITIVES.get(name)


@_primitive
def iota(*, shape: Shape, axis: int) -> TensorSpec:
    """Each element is its own position along `axis`, as i64."""
    _expect_axes([axis], result := _made(I64, shape))
    return result


@_primitive
def extent(*, of: Dim) -> TensorSpec:
    """The value of a dimension, as an i64 scalar."""
    return TensorSpec(I64)


def _expect_map(x: TensorSpec, at: tuple[Index, ...], shape: Shape) -> None:
    if len(at) != x.rank or any(len(index.steps) != len(shape) for index in at):
        raise VerifyException(f"'at' must give a position on each axis of {x}")


@_primitive
def view(x: TensorSpec, *, at: tuple[Index, ...], shape: Shape) -> TensorSpec:
    """Element (d0, d1, ...) is x[at], where each position is linear in d0, d1 and so on.

    This is every broadcast, transpose, slice, flip, diagonal and sliding window. Unless the result
    is empty, all positions must lie in x.
    """
    _expect_map(x, at, shape)
    return _made(x.dtype, shape)


@_primitive
def update(x: TensorSpec, patch: TensorSpec, *, at: tuple[Index, ...]) -> TensorSpec:
    """x, but that its view `at` holds `patch`. No two elements of that view may coincide."""
    _expect_one_dtype(x, patch)
    _expect_map(x, at, patch.shape)
    expect(is_one_to_one(at, patch.shape), "each axis of the patch must have an axis to itself")
    return x


@_primitive
def reshape(x: TensorSpec, *, shape: Shape) -> TensorSpec:
    """The same elements in row-major order. Both shapes must have as many."""
    result = _made(x.dtype, shape)
    if isinstance(surplus := x.size - result.size, int) and surplus:
        raise VerifyException(f"cannot reshape {x} into {list(shape)}")
    return result


@_primitive
def pad(x: TensorSpec, fill: TensorSpec, *, low: Shape, high: Shape) -> TensorSpec:
    """x with `low` copies of the scalar `fill` before it on each axis, and `high` after it."""
    _expect_one_dtype(x, fill)
    expect(not fill.shape, "the fill must be a scalar")
    expect(len(low) == len(high) == x.rank, "'low' and 'high' need an entry for each axis")
    _made(x.dtype, low + high)
    return TensorSpec(x.dtype, tuple(map(lambda a, n, b: a + n + b, low, x.shape, high)))


@_primitive
def concat(first: TensorSpec, *others: TensorSpec, axis: int) -> TensorSpec:
    """The operands one after another along `axis`. All their other extents are equal."""
    _expect_axes([axis], first)
    _expect_one_dtype(first, *others)
    for x in others:
        if x.rank != first.rank or _without(x.shape, [axis]) != _without(first.shape, [axis]):
            raise VerifyException(f"cannot join {first} and {x} along axis {axis}")
    total = sum((x.shape[axis] for x in others), first.shape[axis])
    return TensorSpec(first.dtype, (*first.shape[:axis], total, *first.shape[axis + 1 :]))


@_primitive
def reduce(x: TensorSpec, *, kind: Combiner, axes: tuple[int, ...]) -> TensorSpec:
    """Combines the elements along `axes`, which vanish, in an unspecified but fixed order.

    No elements give the identity: for `max`, -inf or the least integer; for `fmax`, NaN. Floats
    are combined in f32 at least, and sums are as accurate as pairwise ones.
    """
    _expect_axes(axes, x)
    _expect_defined(kind, x.dtype)
    return TensorSpec(x.dtype, _without(x.shape, axes))


@_primitive
def arg_reduce(x: TensorSpec, *, kind: Literal["min", "max"], axis: int) -> TensorSpec:
    """The i64 position along `axis` of the first NaN, or else of the first extreme; 0 if empty."""
    _expect_axes([axis], x)
    _expect_defined(kind, x.dtype)
    return TensorSpec(I64, _without(x.shape, [axis]))


@_primitive
def scan(x: TensorSpec, *, kind: Combiner, axis: int) -> TensorSpec:
    """Each element combined with all those before it along `axis`, from first to last."""
    _expect_axes([axis], x)
    _expect_defined(kind, x.dtype)
    return x


@_primitive
def sort(x: TensorSpec, *, axis: int) -> TensorSpec:
    """x, rising along `axis`. NaN is greatest, and the order of 0.0 and -0.0 is unspecified."""
    _expect_axes([axis], x)
    return x


@_primitive
def argsort(x: TensorSpec, *, axis: int, descending: bool = False) -> TensorSpec:
    """The i64 positions that sort x along `axis`. NaN is greatest, and ties keep their order."""
    _expect_axes([axis], x)
    return TensorSpec(I64, x.shape)


@_primitive
def matmul(a: TensorSpec, b: TensorSpec) -> TensorSpec:
    """[..., m, k] times [..., k, n], with equal leading extents. Floats sum in f32 at least."""
    _expect_one_dtype(a, b)
    _expect_defined("mul", a.dtype)
    if min(a.rank, b.rank) < 2 or (a.shape[:-2], a.shape[-1]) != (b.shape[:-2], b.shape[-2]):
        raise VerifyException(f"cannot multiply {a} by {b}")
    return TensorSpec(a.dtype, (*a.shape[:-1], b.shape[-1]))


def window_count(extent: Dim, size: Dim, stride: int, dilation: int = 1) -> Dim:
    """How many windows fit. If none does, this is 0 or negative."""
    return dims.floor_div(extent - (size - 1) * dilation - 1, stride) + 1


@_primitive
def conv(
    x: TensorSpec,
    weights: TensorSpec,
    *,
    strides: tuple[int, ...],
    dilations: tuple[int, ...],
    low: Shape,
    high: Shape,
    groups: int = 1,
) -> TensorSpec:
    """Correlates x [batch, in, ...], padded with zeros, with weights [out, in / groups, ...].

    The result is [batch, out, ...]. Each of the `groups` of outputs sees one group of inputs.
    """
    _expect_one_dtype(x, weights)
    _expect_defined("mul", x.dtype)
    counts = {x.rank - 2, weights.rank - 2, *map(len, (strides, dilations, low, high))}
    expect(len(counts) == 1 and x.rank > 2, "all must agree on the number of spatial axes")
    expect(min(*strides, *dilations, groups) > 0, "strides, dilations and groups are positive")
    _made(x.dtype, low + high)
    outputs, inputs, *sizes = weights.shape
    if x.shape[1] != inputs * groups or outputs % groups != 0:
        raise VerifyException(f"the channels of {x} and {weights} do not form {groups} groups")
    padded = map(lambda a, n, b: a + n + b, low, x.shape[2:], high)
    counts = map(window_count, padded, sizes, strides, dilations)
    return _made(x.dtype, (x.shape[0], outputs, *counts))


@_primitive
def gather(x: TensorSpec, *indices: TensorSpec) -> TensorSpec:
    """x[i, j, ...] as in NumPy, for i64 tensors of one shape that index the leading axes.

    A negative index counts from the end. One that is out of bounds raises, if its element is used.
    """
    expect(1 <= len(indices) <= x.rank, "there must be one index for each of some leading axes")
    alike = TensorSpec(I64, indices[0].shape)
    expect(all(index == alike for index in indices), "the indices must be i64, of one shape")
    return TensorSpec(x.dtype, alike.shape + x.shape[len(indices) :])


@_primitive
def scatter(
    x: TensorSpec, updates: TensorSpec, *indices: TensorSpec, kind: Combiner | Literal["set"]
) -> TensorSpec:
    """x, with `updates` set at or combined into what `gather` would read, in row-major order."""
    if updates != (wanted := gather(x, *indices)):
        raise VerifyException(f"the updates must be {wanted}, but are {updates}")
    if kind != "set":
        _expect_defined(kind, x.dtype)
    return x
