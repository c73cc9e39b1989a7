"""The variables and arrays of a generated kernel, and the rules that keep races out of them."""

import math
from dataclasses import dataclass, field

import numpy as np

from cubelet.core import references
from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import I64
from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import keyword, string
from cubelet.dialects.storage_types import CellType, array_type, spec_of
from cubelet.dialects.types import Item, ir_type

from .tree import Node

INDEX = Item(I64)


def random_values(seed, shape, dtype):
    """Mostly small numbers, so that comparisons go both ways, and some extreme ones."""
    rng = np.random.default_rng(seed)
    if dtype.is_float:
        usual = np.round(rng.normal(0, 4, shape), rng.choice([0, 1, 9]))
        extreme = rng.choice([np.nan, np.inf, -np.inf, -0.0, 1e-42, 3e9, -1e30, 6e-8], shape)
    elif dtype.is_integer:
        usual = rng.integers(-4 if dtype.kind == "int" else 0, 13, shape).astype(dtype.numpy)
        extreme = rng.integers(*dtype.limits, shape, dtype.numpy, endpoint=True)
        limits = rng.choice(np.array(dtype.limits, dtype.numpy), shape)
        extreme = np.where(rng.random(shape) < 0.3, limits, extreme)
    else:
        return np.asarray(rng.random(shape) < 0.5)
    values = np.where(rng.random(shape) < rng.choice([0, 0.03, 0.3]), extreme, usual)
    with np.errstate(all="ignore"):
        return np.asarray(references.cast(values, dtype))


def laid_out(values, layout, rank):
    """A copy of `values` with the strides that `layout` allows, among bytes that must survive."""
    if layout == "dense":
        return values.copy()
    stepped = rank if layout == "strided" else rank - 1
    room = [2 * n + 1 if axis < stepped else n for axis, n in enumerate(values.shape)]
    steps = [slice(1, None, 2), slice(-2, None, -2)][sum(values.shape) % 2]
    view = np.zeros(room, values.dtype)[(steps,) * stepped]
    view[...] = values
    return view


@dataclass(eq=False)
class Global:
    """An array parameter."""

    name: str
    type: Item
    shape: tuple[int, ...]
    space: str = "input"
    layout: str = "dense"
    is_static: bool = False
    seed: int = 0
    values: np.ndarray | None = None

    def array(self, emit):
        return emit.declared(self, lambda: self._declare(emit))

    def alias(self, emit):
        """The same memory, as another parameter that is only read."""
        type = array_type(spec_of(self.array(emit))._replace(space="input"))
        name = f"{self.name}_again"
        return emit.declared(name, lambda: emit.parameter(name, type, lambda made: made[self.name]))

    def _declare(self, emit):
        dtype, width = self.type
        extents = self.shape if self.is_static else (None,) * len(self.shape)
        spec = ArraySpec(dtype, extents, self.space, self.layout, width)
        if self.values is None:
            shape = (*self.shape, width) if width else self.shape
            self.values = random_values(self.seed, shape, dtype)
        return emit.parameter(
            self.name, array_type(spec), lambda _: laid_out(self.values, self.layout, spec.rank)
        )


@dataclass(eq=False)
class Scalar:
    name: str
    value: np.generic
    type: Item

    def node(self):
        def declare(emit):
            return emit.parameter(self.name, ir_type(*self.type), lambda _: self.value)

        span = (int(self.value),) * 2 if self.type == INDEX else None
        return Node(lambda e: e.declared(self, lambda: declare(e)), type=self.type, span=span)


@dataclass(eq=False)
class Cell:
    """A variable. If it is ever set, each unit that reaches the end saves it."""

    type: Item
    start: Node | None
    saved: Global
    is_uniform: bool = False

    def cell(self, emit):
        def declare():
            cell = emit.value(kernel.DeclareVarOp, (), CellType(ir_type(*self.type)))
            if self.start:
                emit.set(cell, emit(self.start))
            return cell

        return emit.declared(self, declare)

    def set(self, emit, value):
        emit.set(self.cell(emit), value)
        emit.declared((self, "saved"), lambda: emit.epilogue.append(Node(self._save)))

    def _save(self, emit):
        value = emit.get(self.cell(emit))
        emit.write(value, self.saved.array(emit), emit.position("absolute_pos"))


@dataclass(eq=False)
class Local:
    type: Item
    length: int
    kind: str

    def array(self, emit):
        type = array_type(
            ArraySpec(self.type.dtype, (self.length,), "local", "dense", self.type[1])
        )
        properties = {"kind": keyword(self.kind), "label": string("mine")}
        return emit.declared(
            self, lambda: emit.value(kernel.InitAccumulatorOp, (), type, properties)
        )


ARRANGEMENTS = ("interleaved", "planar", "rows", "columns", "tile", "transposed")


@dataclass(eq=False)
class Board:
    """Memory that a cube's units pass values through: `depth` slots for each of as many owners.

    It is shared memory, or the cube's part of an output. Between two barriers, either each unit
    keeps to the slots of one owner, or all only read, or all apply one commuting atomic.
    """

    name: str
    type: Item
    arrangement: str
    depth: int
    cube_dim: tuple[int, int, int]
    cubes: int
    start: Node
    layout: str | None = None
    """That of the output, or None for shared memory."""
    is_sized_at_launch: bool = False
    output: Global | None = field(init=False, default=None)

    def __post_init__(self):
        self.owners, width = math.prod(self.cube_dim), self.cube_dim[0]
        if self.arrangement in ("tile", "transposed"):
            self.depth = 1
        self.shape = {
            "rows": (self.owners, self.depth),
            "columns": (self.depth, self.owners),
            "tile": (self.owners // width, width + 1),
            "transposed": (width, self.owners // width),
        }.get(self.arrangement, (self.owners * self.depth,))
        if self.layout:
            shape = (self.cubes * self.shape[0], *self.shape[1:])
            self.output = Global(
                self.name, self.type, shape, "output", self.layout, seed=self.depth
            )

    def array(self, emit):
        if self.output:
            return self.output.array(emit)
        return emit.declared(self, lambda: self._declare(emit))

    def _declare(self, emit):
        (dtype, width), shape = self.type, self.shape
        if self.is_sized_at_launch and len(shape) == 1:
            emit.shared_bytes, shape = shape[0] * dtype.size * (width or 1), (None,)
        type = array_type(ArraySpec(dtype, shape, "shared", "dense", width))
        array = emit.value(variable.SharedMemoryOp, (), type, {"label": string(self.name)})
        for slot in range(self.depth):
            emit.write(emit(self.start), array, *self.indices(emit, None, emit.constant(slot)))
        return array

    def indices(self, emit, owner, slot):
        """Where a slot is. No owner stands for the unit itself."""
        width, on = self.cube_dim[0], emit.arithmetic
        if self.arrangement in ("tile", "transposed"):
            if owner is None:
                x, y, z = (emit.position("unit_pos", axis) for axis in range(3))
                at = [on("add", y, on("mul", z, self.cube_dim[1])), x]
            else:
                at = [on("floor_div", owner, width), on("floor_mod", owner, width)]
            at = at if self.arrangement == "tile" else at[::-1]
        else:
            owner = owner or emit.position("unit_pos")
            if self.arrangement in ("rows", "columns"):
                at = [owner, slot] if self.arrangement == "rows" else [slot, owner]
            elif self.arrangement == "planar":
                at = [on("add", on("mul", slot, self.owners), owner)]
            else:
                at = [on("add", on("mul", owner, self.depth), slot)]
        if self.output:
            at[0] = on("add", on("mul", emit.position("cube_pos"), self.shape[0]), at[0])
        return at
