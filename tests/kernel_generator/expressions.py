"""Random expressions."""

import math
from dataclasses import dataclass, field

import numpy as np

from cubelet.core.dtypes import BOOL, DTYPES, F32, I32, I64, U8, U64
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import integer, keyword, segments
from cubelet.dialects.storage_types import CellType
from cubelet.dialects.types import INDEX_TYPE, Item, ir_type

from .storage import INDEX, Global, Scalar, random_values
from .tree import Node, call, constant, sealed

FLAG = Item(BOOL)
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
COMMON = ("add", "sub", "mul", "min", "max", "xor", "and", "or", "mul_add")
_WRAPPING = ("add", "sub", "mul") * 2 + ("floor_div", "floor_mod", "div", "rem", "min", "max")
_WRAPPING += ("shl", "shr", "and", "or", "xor")
_SEE_NAN_BITS = ("bitcast", "copysign", "sign_bit")
_CUBE_DIMS = (1, 2, 3, 5, 7, 8, 16, 24, 31, 32, 33, 40, 64, 65, 100, 128, 256)
_FLAT_DIMS = (1, 2, 3, 4, 5, 8, 16, 32)


@dataclass(frozen=True)
class Scope:
    """What may be done at one place in the kernel."""

    names: tuple[tuple[Node, bool], ...] = ()
    """The loop counters and other values in sight, and whether each is the same in all units."""
    modes: dict = field(default_factory=dict)
    """For a board: "read", an atomic's kind, or the owner that each unit stands for."""
    together: bool = True
    """Whether all units that have not ended come here together, so that they may meet."""
    exits: tuple[tuple[type, bool], ...] = ()
    """The exits that may be taken, and whether some units may take each without the others."""
    uniform: bool = False
    """Whether an expression must be the same in all units of a cube."""
    depth: int = 0


class Expressions:
    def __init__(self, rng, may_fault):
        self.rng, self.may_fault = rng, may_fault
        self.cube_dim = self.choose_cube()
        counts = [(1, 1, 1), (2, 1, 1), (3, 1, 1), (2, 2, 1), (1, 3, 1), (2, 1, 2)]
        self.cube_count = rng.choice(counts)
        self.subcube_dim = rng.choice([1, 2, 3, 4, 7, 8, 16, 32, 32, 32, 64])
        self.size, self.cubes = math.prod(self.cube_dim), math.prod(self.cube_count)
        self.total = self.size * self.cubes
        self.uses_subcubes = self.chance(0.35)
        self.dtypes = [rng.choice([I32, F32, I64]), rng.choice(list(DTYPES.values()))]
        self.types = [Item(dtype) for dtype in self.dtypes]
        if self.chance(0.2):
            self.types.append(Item(rng.choice(self.dtypes), rng.choice([2, 3, 4])))
        self.scalars, self.inputs = {}, {}
        self.cells, self.locals, self.boards = [], [], []
        self.names = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def weighted(self, options):
        return self.rng.choices(list(options), list(options.values()))[0]

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def choose_cube(self):
        if self.chance(0.55):
            return (
                self.rng.randint(1, 1024) if self.chance(0.04) else self.rng.choice(_CUBE_DIMS),
                1,
                1,
            )
        x, y = self.rng.choice(_FLAT_DIMS), self.rng.choice(_FLAT_DIMS[:6])
        return x, y, self.rng.choice([1, 1, 1, 2, 3])

    def parameter(self, stem, type, shape, space):
        layouts = ["dense"] * 4 + ["strided"] + ["rows"] * (len(shape) > 1)
        layout, seed = self.rng.choice(layouts), self.rng.getrandbits(32)
        return Global(self.name(stem), type, shape, space, layout, self.chance(0.2), seed)

    # Indices. Each knows the range of its values in this launch.

    def number(self, least, greatest):
        """A constant, or sometimes a parameter, whose value the compiler cannot know."""
        value = self.rng.randint(least, greatest)
        if self.chance(0.25):
            return Scalar(self.name("n"), np.int64(value), INDEX).node()
        return constant(value, INDEX)

    def position(self, scope, families=("unit_pos", "absolute_pos")):
        family = "cube_pos" if scope.uniform else self.rng.choice(families)
        axis = self.rng.choice([None, 0, *(a for a in (1, 2) if self.cube_dim[a] > 1)])
        extents = {
            "unit_pos": self.cube_dim,
            "cube_pos": self.cube_count,
            "absolute_pos": np.multiply(self.cube_dim, self.cube_count).tolist(),
        }[family]
        extent = math.prod(extents) if axis is None else extents[axis]
        return Node(lambda emit: emit.position(family, axis), type=INDEX, span=(0, extent - 1))

    def combine(self, function, left, right):
        """Integer arithmetic, where `right` is constant unless the function is monotonic."""
        right = constant(right, INDEX) if isinstance(right, int) else right
        if function in ("floor_mod", "and"):
            span = (0, right.span[1] - (function == "floor_mod"))
        elif function in ("rem", "xor", "or"):
            reach = 1 << max(abs(bound) for bound in (*left.span, *right.span)).bit_length()
            span = (0 if left.span[0] >= 0 else -reach, reach)
        else:
            corners = np.repeat(left.span, 2), np.tile(right.span, 2)
            values = SCALAR_OPS[function].evaluate(corners, I64).tolist()
            span = (min(values), max(values))
        return call(function, left, right, type=INDEX, span=span)

    def index(self, scope, depth=2):
        counters = [n for n, same in scope.names if n.span and (same or not scope.uniform)]
        kind = self.weighted(
            {"position": 4, "counter": 3 * bool(counters), "number": 1, "cube": 0.5}
            | ({"sum": 4, "scaled": 3, "divided": 2, "narrow": 0.5, "data": 1} if depth else {})
        )
        if kind == "position":
            return self.position(scope)
        if kind == "cube":
            return self.position(scope, ["cube_pos"])
        if kind == "counter":
            return self.rng.choice(counters)
        if kind == "number":
            return self.number(0, 9)
        if kind == "data":
            value = self.converted(self.value(scope, Item(self.rng.choice(self.dtypes)), 1), I64)
            return low_bits(value, self.rng.choice([3, 7, 31]))
        inner = self.index(scope, depth - 1)
        if kind == "sum":
            function = self.weighted({"add": 6, "sub": 2, "min": 0.5, "max": 0.5})
            return self.combine(function, inner, self.index(scope, depth - 1))
        if kind == "scaled":
            return self.combine("mul", inner, self.number(-2, 5))
        if kind == "narrow":
            dtype = self.rng.choice([d for d in DTYPES.values() if d.is_integer and d.size <= 4])
            fits = all(dtype.wrap(bound) == bound for bound in inner.span)
            narrow = call("cast", inner, type=Item(dtype))
            if dtype.size == 4 and not fits:
                return inner
            return call("cast", narrow, type=INDEX, span=inner.span if fits else dtype.limits)
        function = self.rng.choice(
            ["floor_div", "floor_mod"] * 2 + ["div", "rem", "shl", "shr", "xor", "and", "or"]
        )
        amounts = [1, 2, 3] if function in ("shl", "shr") else [1, 2, 3, 4, 7, 8, 16, 32]
        return self.combine(function, inner, self.rng.choice(amounts))

    def below(self, index, extent):
        """`index`, brought into [0, extent), except now and then in a kernel that may fault."""
        if self.may_fault and self.chance(0.2):
            return index
        least, greatest = index.span
        if least < 0 and greatest - least < extent:
            return self.combine("add", index, -least)
        if least >= 0 and greatest < extent:
            return index
        if self.chance(0.7):
            return self.combine("floor_mod", index, extent)
        return self.combine("min", self.combine("max", index, 0), extent - 1)

    def wrapped(self, index, extent):
        """An index in [0, extent) whatever becomes of `index`."""
        if extent == 1:
            return constant(0, INDEX)

        def build(emit, index):
            return emit.arithmetic("floor_mod", emit(index), extent)

        return Node(build, index, span=(0, extent - 1))

    def permutation(self):
        """A different owner for each unit."""
        size = self.size
        unit = Node(lambda emit: emit.position("unit_pos"), type=INDEX, span=(0, size - 1))
        kind = self.rng.choice(["reversed", "rotated", "flipped", "transposed", "table"])
        if kind == "reversed":
            return self.combine("sub", constant(size - 1, INDEX), unit)
        if kind == "rotated":
            factor = self.rng.choice([k for k in (1, 1, 3, 5) if math.gcd(k, size) == 1])
            moved = self.combine("add", self.combine("mul", unit, factor), self.number(0, size))
            return self.combine("floor_mod", moved, size)
        if kind == "flipped":
            return self.combine("xor", unit, self.rng.randrange(size & -size))
        if kind == "transposed":
            rows = self.rng.choice([k for k in range(1, size + 1) if size % k == 0])
            column = self.combine("mul", self.combine("floor_mod", unit, rows), size // rows)
            return self.combine("add", column, self.combine("floor_div", unit, rows))
        order = np.array(self.rng.sample(range(size), size), np.int32)
        table = Global(self.name("order"), Item(I32), (size,), values=order)
        return Node(lambda emit: emit.cast(emit.read(table.array(emit), emit(unit)), I64))

    # Values of any type.

    def condition(self, scope, depth=2):
        kind = self.weighted({"guard": 4, "index": 2, "value": 4, "both": 2 * (depth > 1)})
        function = self.rng.choice(COMPARISONS)
        if self.chance(0.08):
            return self.wrapping(scope, FLAG, depth)
        if kind == "guard":
            position = self.position(scope)
            return call(function, position, self.number(0, position.span[1] + 1), type=FLAG)
        if kind == "index":
            return call(function, self.index(scope), self.index(scope, 1), type=FLAG)
        if kind == "both":
            parts = (self.condition(scope, 1) for _ in range(2))
            return call(self.rng.choice(["and", "and", "or", "xor"]), *parts, type=FLAG)
        type = Item(self.rng.choice(self.dtypes))
        return call(function, self.value(scope, type, 1), self.value(scope, type, 0), type=FLAG)

    def converted(self, node, dtype):
        return (
            node if node.type.dtype is dtype else call("cast", node, type=Item(dtype, node.type[1]))
        )

    def value(self, scope, type, depth=2):
        if depth <= 0 or self.chance(0.1):
            return self.leaf(scope, type)
        subcubes = self.uses_subcubes and not scope.uniform
        kind = self.weighted(
            {
                self.applied: 8,
                self.selected: 1.5,
                self.cast: 2,
                self.item: 2 * (len(self.types) > 2),
            }
            | {self.subcube: 4 * subcubes, self.builtin: 0.2 * (not type.width)}
            | {self.wrapping: 2 * (not type.width)}
        )
        return kind(scope, type, depth - 1)

    def leaf(self, scope, type):
        dtype, width = type
        cells = [c for c in self.cells if c.type == type and (c.is_uniform or not scope.uniform)]
        names = [n for n, same in scope.names if n.type == type and (same or not scope.uniform)]
        locals = [array for array in self.locals if array.type == type and not scope.uniform]
        boards = [
            board for board in self.boards if board.type == type and self.may_read(scope, board)
        ]
        is_open = any(scope.modes.get(board) == "read" for board in boards)
        kind = self.weighted(
            {"cell": 4 * bool(cells), "name": 2 * bool(names), "local": 2 * bool(locals)}
            | {"board": (10 if is_open else 2) * bool(boards), "input": 3, "constant": 1.5}
            | {"scalar": 0.5 * (not width), "index": 1.5 * (not width)}
        )
        if kind == "cell":
            cell = self.rng.choice(cells)
            return Node(lambda emit: emit.get(cell.cell(emit)), type=type)
        if kind == "name":
            return self.rng.choice(names)
        if kind == "local":
            array = self.rng.choice(locals)
            at = self.below(self.index(scope, 1), array.length)
            return Node(lambda emit, at: emit.read(array.array(emit), emit(at)), at, type=type)
        if kind == "board":
            return self.board_read(scope, self.rng.choice(boards))
        if kind == "input":
            return self.input_read(scope, type)
        if kind == "index":
            return self.converted(self.index(scope, 1), dtype)
        value = random_values(self.rng.getrandbits(32), (width or 1,), dtype)
        if kind == "scalar":
            return self.scalars.setdefault(type, Scalar(self.name("s"), value[0], type)).node()
        return constant(value if width else value[0], type)

    def may_read(self, scope, board):
        mode = scope.modes.get(board)
        return mode == "read" or not (scope.uniform or isinstance(mode, str))

    def board_place(self, scope, board):
        """A node that gives the array and the indices of a slot that this unit may touch."""
        mode, slot = scope.modes.get(board), self.wrapped(self.index(scope, 1), board.depth)
        if isinstance(mode, str):
            owner = self.index(scope)
            is_inside = owner.span[0] >= 0 and owner.span[1] < self.size
            owner = sealed(owner) if is_inside else self.wrapped(owner, self.size)
        else:
            owner = Node(lambda emit: mode and emit(mode))
        slot.type = owner.type = None

        def build(emit, owner, slot):
            return board.array(emit), *board.indices(emit, emit(owner), emit(slot))

        return Node(build, owner, slot)

    def board_read(self, scope, board):
        place = self.board_place(scope, board)
        by_alias = board.output and self.chance(0.3)

        def build(emit, place):
            array, *at = emit(place)
            return emit.read(board.output.alias(emit) if by_alias else array, *at)

        return Node(build, place, type=board.type)

    def input_read(self, scope, type):
        dtype, width = type
        kinds = {"plain": 5, "guarded": 2, "matrix": 2, "slice": 1, "either": 0.3}
        kind = "run" if width and self.chance(0.4) else self.weighted(kinds)
        if (kind, type) not in self.inputs:
            shape = (2 * self.total + self.rng.randint(4, 40),)
            if kind in ("guarded", "matrix"):
                shape = tuple(
                    self.rng.randint(1, self.total + 4) for _ in range(1 + (kind == "matrix"))
                )
                shape = shape if len(shape) == 1 else (min(shape[0], 70), min(shape[1], 70))
            made = self.parameter("x", Item(dtype) if kind == "run" else type, shape, "input")
            made.layout = "dense" if kind == "run" else made.layout
            self.inputs[kind, type] = made
        source = self.inputs[kind, type]
        if kind == "guarded":
            return Node(
                lambda emit, at: guarded_load(emit, source, emit(at)), self.index(scope), type=type
            )
        if kind == "slice":
            length = self.rng.randint(1, 4)
            start = self.below(self.index(scope), source.shape[0] - length)
            parts = start, self.below(self.index(scope, 1), length)
            return Node(
                lambda emit, *p: read_slice(emit, source, length, *map(emit, p)), *parts, type=type
            )
        last = source.shape[-1] - (width - 1 if kind == "run" else 0)
        at = [self.below(self.index(scope), extent) for extent in (*source.shape[:-1], last)]
        if kind == "either":
            other = Global(
                self.name("x"), type, source.shape, "input", source.layout, source.is_static
            )
            choice = self.condition(Scope(uniform=True), 1)
            return Node(
                lambda emit, *p: read_either(emit, source, other, *map(emit, p)),
                choice,
                *at,
                type=type,
            )
        return Node(
            lambda emit, *at: emit.read(source.array(emit), *map(emit, at), width=width),
            *at,
            type=type,
        )

    def applied(self, scope, type, depth):
        rows = [
            row
            for row in SCALAR_OPS.values()
            if row.result == "same" and type.dtype.kind in row.kinds and row.name != "where"
        ]
        if self.chance(0.6):
            rows = [row for row in rows if row.name in COMMON]
        elif self.chance(0.8):  # The others take long to compile, and have their own tests.
            rows = [row for row in rows if row.cost <= 10]
        row = self.rng.choice(rows)
        operands = [self.value(scope, type, depth - (k > 0)) for k in range(row.arity)]
        self.rng.shuffle(operands)
        return self.call(row.name, operands, type)

    def call(self, function, operands, type):
        if function in _SEE_NAN_BITS and operands[0].type.dtype.is_float:
            operands = [Node(without_nans, operand) for operand in operands]
        return call(function, *operands, type=type)

    def wrapping(self, scope, type, depth):
        """Arithmetic on a position, in an integer type at whose limits it may wrap."""
        dtype = self.rng.choice([I64, I64, I32, *(d for d in DTYPES.values() if d.is_integer)])
        own, value = Item(dtype), self.converted(self.index(scope, 1), dtype)

        def edge():
            near = self.rng.choice([0, 0, *dtype.limits, *I32.limits, 1 << 32, 1 << 53])
            number = dtype.numpy.type(dtype.wrap(near + self.rng.randint(-self.total, 9)))
            return (
                Scalar(self.name("e"), number, own).node()
                if self.chance(0.6)
                else constant(number, own)
            )

        for _ in range(self.rng.randint(1, 3)):
            function = self.rng.choice(_WRAPPING)
            is_small = function in ("shl", "shr") or self.chance(0.3)
            other = constant(self.rng.choice([1, 2, 3, 7, 40]), own) if is_small else edge()
            value = call(function, *[value, other][:: self.rng.choice([1, 1, -1])], type=own)
        if type.dtype is BOOL or self.chance(0.3):
            value = call(self.rng.choice(COMPARISONS), value, edge(), type=FLAG)
        return self.converted(value, type.dtype)

    def selected(self, scope, type, depth):
        condition = (
            self.value(scope, Item(BOOL, type.width), 0) if type.width else self.condition(scope, 1)
        )
        return call(
            "where", condition, self.value(scope, type, depth), self.leaf(scope, type), type=type
        )

    def cast(self, scope, type, depth):
        dtype, source = type.dtype, self.rng.choice([*self.dtypes, U8, F32, I32])
        operand, function = self.value(scope, Item(source, type.width), depth), "cast"
        if dtype is BOOL and source.is_float:
            function = self.rng.choice(["cast", "is_nan", "is_inf", "is_finite", "sign_bit"])
        elif BOOL not in (source, dtype) and source.size == dtype.size and self.chance(0.3):
            function = "bitcast"
        return self.call(function, [operand], type)

    def builtin(self, scope, type, depth):
        sizes = [op for (family, _), op in variable.POSITIONS.items() if "pos" not in family]
        op = self.rng.choice([variable.SubcubeDimOp, variable.RankOp, *sizes])
        return self.converted(
            Node(lambda emit: emit.value(op, (), INDEX_TYPE), type=INDEX), type.dtype
        )

    def item(self, scope, type, depth):
        dtype, width = type
        if not width:
            whole = self.value(scope, self.types[-1], depth)
            part = operation(
                variable.ItemGetOp, Item(whole.type.dtype), whole, self.index(scope, 0)
            )
            return self.converted(part, dtype)
        if self.chance(0.5):
            parts = (
                self.value(scope, type, depth),
                self.index(scope, 0),
                self.leaf(scope, Item(dtype)),
            )
            return operation(variable.ItemSetOp, type, *parts)
        scalars = (self.leaf(scope, Item(dtype)) for _ in range(self.rng.choice([1, width])))
        return operation(variable.MakeItemOp, type, *scalars)

    def subcube(self, scope, type, depth):
        kind = self.weighted({"reduce": 3, "scan": 2, "shuffle": 3, "vote": 2 * (not type.width)})
        if kind == "vote":
            if self.chance(0.3):
                return self.converted(operation(variable.SubcubeElectOp, FLAG), type.dtype)
            bits = operation(variable.SubcubeBallotOp, Item(U64), self.condition(scope, 1))
            return self.converted(bits, type.dtype)
        value = self.value(scope, type, depth)
        if kind == "shuffle":
            lane = self.number(-1, self.subcube_dim) if self.chance(0.6) else self.index(scope, 1)
            mode = self.rng.choice(["index", "xor", "up", "down"])
            return operation(variable.SubcubeShuffleOp, type, value, lane, mode=mode)
        functions = ["add", "mul", "min", "max", "and", "or", "xor"]
        function = self.rng.choice([f for f in functions if type.dtype.kind in SCALAR_OPS[f].kinds])
        if kind == "reduce":
            return operation(variable.SubcubeReduceOp, type, value, function=function)
        mode = self.rng.choice(["inclusive", "exclusive"])
        return operation(variable.SubcubeScanOp, type, value, function=function, mode=mode)


def operation(op, type, *operands, **words):
    properties = {name: keyword(word) for name, word in words.items()}

    def build(emit, *operands):
        return emit.value(op, list(map(emit, operands)), ir_type(*type), properties)

    return Node(build, *operands, type=type)


def low_bits(value, mask):
    """The low bits of an i64."""
    return Node(
        lambda emit, v: emit.arithmetic("and", emit(v), mask), value, type=INDEX, span=(0, mask)
    )


def without_nans(emit, operand):
    """The bits of a NaN may differ, so they must not reach a result."""
    value = emit(operand)
    return emit.compute(
        "where", emit.compute("is_nan", value), emit.constant(0, *operand.type), value
    )


def inside(emit, array, index):
    return emit.compute(
        "and", emit.arithmetic("ge", index, 0), emit.compute("lt", index, emit.shape(array, 0))
    )


def guarded_load(emit, source, index):
    array = source.array(emit)
    operands = (array, index, inside(emit, array, index))
    return emit.value(kernel.LoadGlobalOp, operands, ir_type(*source.type), segments(1, 1, 1))


def read_slice(emit, source, length, start, index):
    array = source.array(emit)
    operands = (array, start, emit.arithmetic("add", start, length))
    type = variable.SliceOp.result_type(array, 0)
    return emit.read(emit.value(variable.SliceOp, operands, type, {"axis": integer(0)}), index)


def read_either(emit, source, other, choice, index):
    cell = emit.value(kernel.DeclareVarOp, (), CellType(source.array(emit).type))
    emit.set(cell, source.array(emit))
    with emit.when(choice):
        emit.set(cell, other.array(emit))
    return emit.read(emit.get(cell), index)
