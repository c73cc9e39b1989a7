"""Tensor types, and the affine maps by which one tensor views another."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias, cast

from xdsl.ir import Data, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from cubelet.core import dims
from cubelet.core.arrays import MAX_RANK
from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import DType
from cubelet.dialects.types import find_item, ir_type


class TensorSpec(NamedTuple):
    dtype: DType
    shape: Shape = ()

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return dims.product(self.shape)

    def __str__(self) -> str:
        return f"{ir_type(self.dtype)}{list(self.shape)}"

    def substitute(self, values: Mapping[str, Dim]) -> "TensorSpec":
        return TensorSpec(self.dtype, tuple(dims.substitute(dim, values) for dim in self.shape))


class Index(NamedTuple):
    """Where a view stands along one axis of its source: start + steps . (d0, d1, ...)."""

    start: Dim
    steps: tuple[Dim, ...]
    """For each axis of the view, how far a step along it moves along the source's axis."""

    def __repr__(self) -> str:
        moves = (step * dims.symbol(f"d{axis}") for axis, step in enumerate(self.steps))
        return str(sum(moves, self.start))

    def span(self, shape: Shape) -> tuple[Dim, Dim]:
        """The least and the greatest position, in a view of this shape that is not empty."""
        least = greatest = self.start
        for step, extent in zip(self.steps, shape, strict=True):
            if step != 0:
                least += dims.minimum(step, 0) * (extent - 1)
                greatest += dims.maximum(step, 0) * (extent - 1)
        return least, greatest


IndexMap: TypeAlias = tuple[Index, ...]


@lru_cache(maxsize=1024)
def along(axis: int | None, rank: int, start: Dim = 0, step: Dim = 1) -> Index:
    """The index that follows one of a view's `rank` axes, or with None stays at `start`."""
    return Index(start, tuple(step if other == axis else 0 for other in range(rank)))


@lru_cache(maxsize=MAX_RANK)
def identity(rank: int) -> IndexMap:
    return tuple(along(axis, rank) for axis in range(rank))


def compose(first: IndexMap, second: IndexMap, rank: int) -> IndexMap:
    """The map of the view `second`, which has `rank` axes, of the view `first`."""
    composed: list[Index] = []
    for start, outer_steps in first:
        steps: list[Dim] = [0] * rank
        for scale, inner in zip(outer_steps, second, strict=True):
            if scale != 0:
                start += scale * inner.start
                steps = [step + scale * own for step, own in zip(steps, inner.steps, strict=True)]
        composed.append(Index(start, tuple(steps)))
    return tuple(composed)


def normalize(at: Sequence[Index], shape: Shape) -> IndexMap:
    """The same map, with no steps along axes of extent 1."""
    if 1 not in shape:
        return tuple(at)
    return tuple(
        Index(start, tuple(0 if n == 1 else step for step, n in zip(steps, shape, strict=True)))
        for start, steps in at
    )


def is_one_to_one(at: IndexMap, shape: Shape) -> bool:
    """Whether each axis of a view is the only one to move along some axis of its source."""
    movers = [[axis for axis, step in enumerate(index.steps) if step != 0] for index in at]
    return all(extent in (0, 1) or [axis] in movers for axis, extent in enumerate(shape))


def number_beyond_i64(*extents: Dim) -> str | None:
    numbers = re.findall(r"\b\d{19,}", " ".join(map(str, extents)))
    return next((number for number in numbers if int(number) >= 1 << 63), None)


def parse_dim(parser: AttrParser) -> Dim:
    """Integers and symbols under `+`, `-`, `*`, `floor_div(a, b)`, `min(a, b)` and `max(a, b)`."""
    start, total = parser.pos, _parse_term(parser)
    while sign := parser.parse_optional_punctuation("+") or parser.parse_optional_punctuation("-"):
        total += _parse_term(parser) * (1 if sign == "+" else -1)
    if number := number_beyond_i64(total):
        parser.raise_error(f"{number} is too large", start)
    return total


def _parse_term(parser: AttrParser) -> Dim:
    term = _parse_factor(parser)
    while parser.parse_optional_punctuation("*"):
        term *= _parse_factor(parser)
    return term


def _parse_factor(parser: AttrParser) -> Dim:
    if parser.parse_optional_punctuation("-"):
        return -_parse_factor(parser)
    if parser.parse_optional_punctuation("("):
        inner = parse_dim(parser)
        parser.parse_punctuation(")")
        return inner
    if (name := parser.parse_optional_identifier()) is None:
        return parser.parse_integer(allow_boolean=False)
    if name in dims.FUNCTIONS and parser.parse_optional_punctuation("("):
        first = parse_dim(parser)
        parser.parse_punctuation(",")
        second = parse_dim(parser)
        parser.parse_punctuation(")")
        return dims.FUNCTIONS[name](first, second)
    return dims.symbol(name)


@irdl_attr_definition
class TensorType(Data[TensorSpec], TypeAttribute):
    """An immutable n-dimensional value. Its extents may be expressions of named symbols.

    A symbol is a non-negative integer. The first parameter, block argument or phi that has it as a
    whole extent defines it, or else `ssa.bind` does. A scalar is a tensor of rank 0.

    !ssa.tensor<f32[batch, 2*n + 1, 4]>
    """

    name = "ssa.tensor"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> TensorSpec:
        with parser.in_angle_brackets():
            start = parser.pos
            if (item := find_item(parser.parse_type())) is None or item.width:
                parser.raise_error("expected the scalar type of the elements", start)
            shape = parser.parse_comma_separated_list(
                parser.Delimiter.SQUARE, lambda: parse_dim(parser)
            )
        if len(shape) > MAX_RANK or any(dims.at_most(extent, -1) for extent in shape):
            parser.raise_error(f"a tensor has at most {MAX_RANK} extents, none negative", start)
        return TensorSpec(item.dtype, tuple(shape))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@lru_cache(maxsize=4096)
def tensor_type(spec: TensorSpec) -> TensorType:
    return TensorType(spec)


def spec_of(tensor: SSAValue) -> TensorSpec:
    return cast(TensorType, tensor.type).data
