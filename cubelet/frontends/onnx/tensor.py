"""An `ssa` value with Python's operators, so that converters read like the formulas they state."""

from collections.abc import Callable, Mapping, Sequence
from types import EllipsisType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import SSAValue

from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import F32, I64, DType
from cubelet.dialects import ssa
from cubelet.dialects.ssa import indexing, views
from cubelet.frontends.onnx.builder import ModelBuilder
from cubelet.frontends.onnx.interface import Array

Operand: TypeAlias = "Tensor | Dim | float"
Entry: TypeAlias = "Dim | Tensor"
"""An integer: a dimension if that much is known, and else an i64 scalar."""
Integers: TypeAlias = "Tensor | Sequence[int]"
"""What older opsets have as an attribute, and newer ones as an input."""
Subscript: TypeAlias = int | slice | EllipsisType | None

MAX_LIST_LENGTH = 4096


def _unwrapped(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unwrapped, value))
    return value.value if isinstance(value, Tensor) else value


def _operator(function: str, reflected: bool = False) -> Callable[["Tensor", Operand], "Tensor"]:
    def apply(x: "Tensor", y: Operand) -> "Tensor":
        return compute(x.b, function, *((y, x) if reflected else (x, y)))

    return apply


class Tensor:
    """A dimension cannot stand to the left of one: write `x * n`, not `n * x`."""

    def __init__(self, b: ModelBuilder, value: SSAValue) -> None:
        self.b, self.value = b, value
        self.spec = b.spec(value)
        self.dtype, self.shape = self.spec
        self.rank = len(self.shape)

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("mul")
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __floordiv__, __mod__ = _operator("floor_div"), _operator("floor_mod")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("lt", "le", "gt", "ge"))
    __and__, __or__ = _operator("and"), _operator("or")
    eq, ne, min, max = map(_operator, ("eq", "ne", "min", "max"))

    def __neg__(self) -> "Tensor":
        return self.map("neg")

    def __abs__(self) -> "Tensor":
        return self.map("abs")

    def __invert__(self) -> "Tensor":
        return self.map("not")

    def __matmul__(self, other: "Tensor") -> "Tensor":
        return self.via(ssa.Builder.matmul, other)

    def via(self, build: Callable[..., SSAValue], /, *args: Any, **kwargs: Any) -> "Tensor":
        """Call a function of a builder and values, with this tensor as the first value."""
        return Tensor(self.b, build(self.b, self.value, *map(_unwrapped, args), **kwargs))

    def apply(self, primitive: str, /, **parameters: Any) -> "Tensor":
        return Tensor(self.b, self.b.apply(primitive, self.value, **parameters))

    def map(self, function: str, *others: Operand) -> "Tensor":
        return compute(self.b, function, self, *others)

    def where(self, if_true: Operand, if_false: Operand) -> "Tensor":
        return self.map("where", if_true, if_false)

    def clip(self, least: Operand, greatest: Operand) -> "Tensor":
        return self.max(least).min(greatest)

    def cast(self, dtype: DType) -> "Tensor":
        return self.via(ssa.Builder.cast, dtype)

    def widen(self) -> "Tensor":
        return self.cast(F32) if self.dtype.is_float and self.dtype.size < 4 else self

    def reduce(self, kind: str, axes: Sequence[int], keepdims: bool = False) -> "Tensor":
        return Tensor(self.b, self.b.reduce(kind, self.value, self.axes(axes), keepdims))

    def check(self, template: str, *values: Operand) -> None:
        """Raise unless all elements are true: at once if that is known, else at run time."""
        holds = self.reduce("and", range(self.rank))
        if holds.constant is None or not holds.constant:
            self.b.check(holds.value, "value", template, *map(_unwrapped, values))

    # Shapes

    def axes(self, axes: Sequence[int]) -> tuple[int, ...]:
        return views.normalize_axes(self.b, axes, self.rank)

    def axis(self, axis: int) -> int:
        return self.axes([axis])[0]

    def reshape(self, *shape: Dim) -> "Tensor":
        return self if shape == self.shape else self.via(ssa.Builder.reshape, shape)

    def flatten(self) -> "Tensor":
        return self.reshape(self.spec.size)

    def broadcast_to(self, shape: Shape) -> "Tensor":
        return self.via(ModelBuilder.broadcast_to, shape)

    def permute(self, *order: int) -> "Tensor":
        return self.via(views.permute, order)

    def move(self, source: int, destination: int) -> "Tensor":
        return self.via(views.move_axis, source, destination)

    def along(self, axis: int, rank: int) -> "Tensor":
        """With axes of extent 1 around its own, which then start at `axis` of `rank`."""
        return self.reshape(*[1] * axis, *self.shape, *[1] * (rank - axis - self.rank))

    def run(self, axis: int, start: Dim, count: Dim, step: Dim = 1) -> "Tensor":
        return self.via(views.take_runs, {self.axis(axis): (start, count, step)})

    def at(self, position: Dim) -> "Tensor":
        return self.run(0, position, 1).reshape(*self.shape[1:])

    def repeat(self, axis: int, count: Dim) -> "Tensor":
        """With each element `count` times in a row along `axis`."""
        before, extent, after = self.shape[:axis], self.shape[axis], self.shape[axis + 1 :]
        spread = self.reshape(*before, extent, 1, *after)
        repeated = spread.broadcast_to((*before, extent, count, *after))
        return repeated.reshape(*before, extent * count, *after)

    def look_up(self, table: ArrayLike) -> "Tensor":
        return constant(self.b, table).take(self)

    def take(self, index: "Tensor", axis: int = 0) -> "Tensor":
        return self.via(indexing.take, index, self.axis(axis))

    def gather(self, *indices: "Tensor") -> "Tensor":
        return self.via(indexing.gather, list(indices))

    def scatter(self, indices: Sequence["Tensor"], updates: "Tensor", kind: str) -> "Tensor":
        return self.via(indexing.scatter, list(indices), updates, kind)

    def __getitem__(self, key: Subscript | tuple[Subscript, ...]) -> "Tensor":
        """NumPy's basic indexing, but that an integer must not be negative."""
        parts = list(key) if isinstance(key, tuple) else [key]
        rest = self.rank - sum(part is not None and part is not ... for part in parts)
        gap = parts.index(...) if ... in parts else len(parts)
        parts[gap : gap + 1] = [slice(None)] * rest
        runs, shape = dict[int, views.Run](), list[Dim]()
        for part in parts:
            if isinstance(part, slice):
                run = views.slice_run(self.shape[len(runs)], part.start, part.stop, part.step or 1)
                runs[len(runs)] = run
                shape.append(run[1])
            elif isinstance(part, int):
                runs[len(runs)] = (part, 1, 1)
            else:
                shape.append(1)
        return self.via(views.take_runs, runs).reshape(*shape)

    # What is known of the elements

    @property
    def constant(self) -> Array | None:
        return self.b.constants.get(self.value)

    @property
    def known(self) -> Array | None:
        """The elements of a small tensor of integers, if all are dimensions."""
        return self.b.known.elements.get(self.value)

    def require(self, what: str) -> Array:
        """The elements, which the compiled code cannot leave open."""
        return self.b.demand(what, self.value) if self.constant is None else self.constant

    def made_by(self, function: str) -> "Application | None":
        if isinstance(op := self.value.owner, ssa.ComputeOp) and op.function == function:
            return Application(function, [Tensor(self.b, x) for x in op.inputs], op.parameters)
        return None

    def length(self) -> int:
        """The size of a tensor that lists something, such as axes or extents."""
        if (count := self.b.fixed(self.spec.size, "the length of a list")) > MAX_LIST_LENGTH:
            raise self.b.error(f"{self.spec} has more than {MAX_LIST_LENGTH} entries")
        return count

    def scalars(self) -> list["Tensor"]:
        """The elements, of which there must be a fixed number. Constant ones come as such."""
        if self.rank == 1 and (joined := self.made_by("concat")):
            return [each for part in joined.operands for each in part.scalars()]
        count, vector = self.length(), self.flatten()
        return [vector.at(position) for position in range(count)]

    def entries(self) -> list[Entry]:
        """As `scalars`, for integers."""
        if self.constant is not None:
            return list(integers(self))
        if self.known is not None:
            return list(self.known.flat)
        if self.dtype is I64 and (cast := self.made_by("cast")) and cast.operand.dtype.is_integer:
            return cast.operand.entries()
        return [
            x if x.known is None else x.known.item() for x in (y.cast(I64) for y in self.scalars())
        ]

    def extents(self) -> Shape:
        return tuple(extent_of(entry) for entry in self.entries())


class Application(NamedTuple):
    """How a tensor was made."""

    function: str
    operands: list[Tensor]
    parameters: Mapping[str, Any]

    @property
    def operand(self) -> Tensor:
        return self.operands[0]


def constant(b: ModelBuilder, array: ArrayLike) -> Tensor:
    return Tensor(b, b.array(np.asarray(array)))


def compute(b: ModelBuilder, function: str, *operands: Operand) -> Tensor:
    return Tensor(b, b.compute(function, *map(_unwrapped, operands)))


def scalar(b: ModelBuilder, value: Operand, dtype: DType = I64) -> Tensor:
    return Tensor(b, b.tensor(_unwrapped(value), dtype)).cast(dtype)


def full(b: ModelBuilder, shape: Shape, value: Operand, dtype: DType) -> Tensor:
    return scalar(b, value, dtype).broadcast_to(shape)


def arange(b: ModelBuilder, count: Dim, dtype: DType = I64) -> Tensor:
    return Tensor(b, b.iota((count,))).cast(dtype)


def positions(x: Tensor, axis: int) -> Tensor:
    """Each element's position along `axis`, in a shape that broadcasts to that of x."""
    return arange(x.b, x.shape[axis]).along(x.axis(axis), x.rank)


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    return Tensor(parts[0].b, views.concat(parts[0].b, [x.value for x in parts], axis))


def stack(parts: Sequence[Tensor], axis: int) -> Tensor:
    return concat([x.via(views.expand_dims, [axis]) for x in parts], axis)


def vector(b: ModelBuilder, entries: Sequence[Entry]) -> Tensor:
    if all(isinstance(entry, int) for entry in entries):
        return constant(b, np.array(entries, np.int64))
    return stack([scalar(b, entry) for entry in entries], 0)


def extent_of(entry: Entry) -> Dim:
    return entry.b.bind(entry.value) if isinstance(entry, Tensor) else entry


def entries_of(given: Integers) -> list[Entry]:
    return given.entries() if isinstance(given, Tensor) else list(given)


def integers(given: Integers, what: str = "the axes") -> tuple[int, ...]:
    if not isinstance(given, Tensor):
        return tuple(given)
    return tuple(map(int, given.require(what).flat)) if given.length() else ()
