"""Mutable arrays on immutable tensors.

A `Buffer` stands for the memory of an array, and holds the tensor that is there now. A `Place` is
a buffer or a view of one. Writing to a place gives its buffer a new tensor, which all views see.
"""

from dataclasses import dataclass, field
from itertools import pairwise

from xdsl.ir import Block, SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import DType
from cubelet.core.errors import CompileError
from cubelet.dialects import ssa
from cubelet.dialects.ssa import indexing
from cubelet.dialects.ssa.types import MAX_RANK, compose, is_one_to_one, normalize
from cubelet.frontends.numpy.locations import refusal
from cubelet.frontends.numpy.trace import ACTIVE, Trace, leak_error


@dataclass(eq=False)
class Scope:
    """A branch, or a loop with its `header`."""

    header: Block | None = None
    before: "dict[Buffer, SSAValue]" = field(default_factory=dict)
    """The outer buffers that it has touched, and what they held when it began."""
    carried: "dict[Buffer, SSAValue]" = field(default_factory=dict)
    """For a loop, the argument of the header that carries each of those."""


class Buffer:
    __slots__ = ("doubts", "hazard", "is_dense", "is_frozen", "scopes", "trace", "twins", "value")

    def __init__(self, trace: Trace, value: SSAValue, is_dense: bool) -> None:
        self.trace = trace
        self.value = value
        self.is_dense = is_dense
        """Whether NumPy would certainly lay it out in C order."""
        self.is_frozen = False
        """True for a scalar, which nothing can write to."""
        self.scopes = tuple(trace.scopes)
        self.doubts: list[tuple[Place, SSAValue, tuple[Scope, ...], bool]] = []
        """Reshaped places that NumPy might make copies. Only a write needs to know."""
        self.twins: list[Buffer] = []
        """Buffers that NumPy might or might not keep in the same memory."""
        self.hazard: CompileError | None = None
        """What reading it raises, once a twin has been written."""

    def read(self) -> SSAValue:
        scopes = self.trace.scopes
        if ACTIVE.get(None) is not self.trace or tuple(scopes[: len(self.scopes)]) != self.scopes:
            raise leak_error()
        if self.hazard:
            raise self.hazard
        for scope in () if self.is_frozen else scopes[len(self.scopes) :]:
            if self not in scope.before:
                scope.before[self] = self.value
                if scope.header is not None:
                    argument = scope.header.insert_arg(self.value.type, len(scope.header.args))
                    self.value = scope.carried[self] = argument
        return self.value

    def write(self, value: SSAValue) -> None:
        self.read()
        self.value = value
        for twin in self.twins:
            twin.spoil()

    def spoil(self) -> None:
        self.hazard = refusal(
            "this writes to an array that may or may not share its memory with another, "
            "which is used afterwards",
            "Take a .copy() of what the reshape, cb.cond or cb.while_loop takes or gives.",
        )

    def entangle(self, other: "Buffer") -> None:
        if other is not self:
            mine, theirs = [self, *self.twins], [other, *other.twins]
            for buffer in mine:
                buffer.twins = [*buffer.twins, *(b for b in theirs if b not in mine)]
            for buffer in theirs:
                buffer.twins = [*buffer.twins, *(b for b in mine if b not in theirs)]

    def settle_doubts(self) -> None:
        doubts, self.doubts = self.doubts, []
        for place, value, scopes, must_be_dense in doubts:
            assert place.parent is not None
            owner = place.parent.buffer
            if (shares := _shares_memory(place.parent, place.shape, must_be_dense)) is not True:
                place.parent, place.own = None, Buffer(self.trace, value, is_dense=True)
                place.own.scopes, place.is_writable = scopes, True
                if shares is None:
                    place.own.entangle(owner)


class Place:
    __slots__ = ("_shape", "at", "dtype", "is_writable", "own", "parent", "trace")

    def __init__(
        self,
        trace: Trace,
        spec: ssa.TensorSpec,
        own: Buffer | None = None,
        parent: "Place | None" = None,
        at: ssa.IndexMap | None = None,
    ) -> None:
        if len(spec.shape) > MAX_RANK:
            raise ValueError(f"an array can have at most {MAX_RANK} axes")
        self.trace = trace
        self.dtype: DType = spec.dtype
        self._shape = spec.shape
        self.own = own
        self.parent = parent
        self.at = at
        """How it views its parent; None if it reshapes it."""
        self.is_writable: bool = parent.is_writable if parent else True

    @classmethod
    def holding(cls, trace: Trace, value: SSAValue, is_dense: bool | None = None) -> "Place":
        """A place with a new buffer."""
        is_dense = value not in trace.unordered if is_dense is None else is_dense
        return cls(trace, ssa.spec_of(value), Buffer(trace, value, is_dense))

    @classmethod
    def frozen(cls, trace: Trace, scalar: SSAValue) -> "Place":
        place = cls.holding(trace, scalar)
        place.is_writable, place.buffer.is_frozen = False, True
        if scalar in trace.early:
            place.buffer.scopes = ()
        return place

    @property
    def shape(self) -> Shape:
        return self.trace.simplify(self._shape)

    def chain(self) -> "list[Place]":
        """The place that has the buffer, and each view from there to this one."""
        places: list[Place] = [self]
        while (parent := places[-1].parent) is not None:
            places.append(parent)
        return places[::-1]

    @property
    def buffer(self) -> Buffer:
        own = self.own or self.chain()[0].own
        assert own is not None
        return own

    def view(self, at: ssa.IndexMap, shape: Shape) -> "Place":
        parent = self
        if self.parent is not None and self.at is not None:
            parent, at = self.parent, compose(self.at, at, len(shape))
        place = Place(
            self.trace, ssa.TensorSpec(self.dtype, shape), None, parent, normalize(at, shape)
        )
        place.is_writable = self.is_writable
        return place

    def reshape(self, shape: Shape, must_be_dense: bool = False) -> "Place":
        """A view where NumPy makes one, and else a copy. `ravel` views only dense arrays."""
        place = Place(self.trace, ssa.TensorSpec(self.dtype, shape), parent=self)
        is_settled = self.own is not None and self.own.is_dense
        if not is_settled and (must_be_dense or len(self.shape) > 1):
            doubt = place, place.read(), tuple(self.trace.scopes), must_be_dense
            self.buffer.doubts.append(doubt)
        return place

    def read(self) -> SSAValue:
        return self._read_chain()[-1]

    def _read_chain(self) -> list[SSAValue]:
        trace = self.trace
        if trace.scopes and self.buffer.doubts:  # A later iteration may see a write.
            self.buffer.settle_doubts()
        root, *views = self.chain()
        assert root.own is not None
        values = [root.own.read()]
        if not root.own.is_dense and len(root._shape) > 1:
            trace.unordered.add(values[0])
        for place in views:
            if (key := (place, values[-1])) not in trace.memo:
                if place.at is None:
                    trace.memo[key] = trace.reshape(values[-1], place.shape)
                else:
                    trace.memo[key] = trace.view(values[-1], place.at, place.shape)
                    if not _keeps_order(place.at):
                        trace.unordered.add(trace.memo[key])
            values.append(trace.memo[key])
        return values

    def write(self, value: SSAValue) -> None:
        """`value` has the place's dtype, and broadcasts to its shape."""
        self.buffer.settle_doubts()
        if not self.is_writable:
            raise ValueError("assignment destination is read-only")
        trace, (root, *views) = self.trace, self.chain()
        value = trace.broadcast_to(value, self.shape)
        if self.parent and self.at is not None and self._is_view_at(value, self.parent.read()):
            return  # `x[key] += y` assigns to x[key] what is already there.
        wholes = self.parent._read_chain() if self.parent else []
        for place, whole in zip(reversed(views), reversed(wholes), strict=True):
            if place.at is None:
                value = trace.reshape(value, trace.shape(whole))
            elif is_one_to_one(place.at, place.shape):
                value = trace.apply("update", whole, value, at=place.at)
            else:
                indices = [_positions(trace, index, place.shape) for index in place.at]
                value = indexing.scatter(trace, whole, indices, value)
        root.buffer.write(value)

    def _is_view_at(self, value: SSAValue, whole: SSAValue) -> bool:
        op = value.owner
        is_view = isinstance(op, ssa.ComputeOp) and op.function == "view"
        return is_view and op.operands[0] is whole and op.parameters["at"] == self.at  # pyright: ignore


def _positions(trace: Trace, index: ssa.Index, shape: Shape) -> SSAValue:
    positions = trace.tensor(index.start)
    for axis, step in enumerate(index.steps):
        positions = trace.compute(
            "add", positions, trace.compute("mul", trace.iota(shape, axis), step)
        )
    return positions


def _keeps_order(at: ssa.IndexMap) -> bool:
    axes = [axis for index in at for axis, step in enumerate(index.steps) if step != 0]
    return all(a < b for a, b in pairwise(axes))


def _dense_strides(shape: Shape) -> list[Dim]:
    return [dims.product(shape[axis + 1 :]) for axis in range(len(shape))]


def layout_of(place: Place) -> tuple[Dim, list[Dim]] | None:
    """Where it starts in its buffer, and NumPy's strides, in elements, if those are known."""
    root, *views = place.chain()
    start: Dim = 0
    strides = _dense_strides(root.shape) if root.buffer.is_dense else None
    for parent, view in pairwise((root, *views)):
        if strides is None:
            return None
        if view.at is None:
            strides = _reshaped_strides(place.trace, parent.shape, strides, view.shape)
        else:
            rows = list(zip(view.at, strides, strict=True))
            start += sum(index.start * stride for index, stride in rows)
            strides = [sum(i.steps[axis] * s for i, s in rows) for axis in range(len(view.shape))]
    return None if strides is None else (start, strides)


def _reshaped_strides(trace: Trace, old: Shape, strides: list[Dim], new: Shape) -> list[Dim] | None:
    """The strides of a reshaped view; None if axes would merge that do not follow one another."""
    axes = [(n, stride) for n, stride in zip(old, strides, strict=True) if not trace.equals(n, 1)]
    result: list[Dim] = []
    taken: Dim = 1
    offered: Dim = 1
    first: Dim = 1
    for extent in reversed(new):
        if trace.equals(taken, offered) and axes and not trace.equals(extent, 1):
            (offered, first), taken = axes.pop(), 1
        result.append(first * taken)
        taken *= extent
        while axes and not trace.at_most(taken, offered):
            size, stride = axes.pop()
            if not trace.equals(stride, first * offered):
                return None
            offered *= size
    return result[::-1]


def _shares_memory(source: Place, shape: Shape, must_be_dense: bool) -> bool | None:
    trace, size = source.trace, dims.product(shape)
    if not must_be_dense and [n for n in source.shape if n != 1] == [n for n in shape if n != 1]:
        return True
    if any(trace.hint(n) is None for n in source.shape) or (layout := layout_of(source)) is None:
        return None
    strides = layout[1]
    if trace.at_most(size, 1):
        return True
    if must_be_dense:
        return (flat := _reshaped_strides(trace, source.shape, strides, (size,))) is not None and (
            trace.equals(flat[0], 1)
        )
    return _reshaped_strides(trace, source.shape, strides, shape) is not None
