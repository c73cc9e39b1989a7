"""Random statements, and whole kernels of them."""

import random
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from xdsl.ir import Block, Region

from cubelet.core.dtypes import BOOL, F32, F64, I32, U8
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import kernel
from cubelet.dialects.attributes import segments
from cubelet.dialects.types import Item
from cubelet.dialects.variable.memory import ATOMICS

from . import idioms
from .expressions import FLAG, Expressions, Scope, inside
from .idioms import barrier, build_while
from .storage import ARRANGEMENTS, INDEX, Board, Cell, Global, Local
from .tree import Kernel, Node, block, call, constant

LOOP_EXITS = (kernel.BreakOp, kernel.ContinueOp)


def generate(seed, *, spotless=False):
    """A race-free kernel. A `spotless` one never faults, and none of its units misses a barrier."""
    return Statements(random.Random(seed), spotless).kernel()


class Statements(Expressions):
    def __init__(self, rng, spotless):
        super().__init__(rng, may_fault=not spotless and rng.random() < 0.1)
        self.spotless = spotless
        self.budget = rng.choice([1, 1, 2, 2, 2, 3, 3, 5])
        self.has_barriers = self.chance(0.6)

    def kernel(self):
        rng, nowhere = self.rng, Scope()
        starts = {type: self.leaf(nowhere, type) for type in self.types}
        for type in [*self.types, rng.choice(self.types)]:
            saved = self.parameter("saved", type, (self.total,), "output")
            self.cells.append(Cell(type, starts[type] if self.chance(0.7) else None, saved))
        saved = self.parameter("saved", self.types[0], (self.total,), "output")
        self.cells.append(Cell(self.types[0], None, saved, is_uniform=True))
        if self.chance(0.3):
            length = rng.choice([1, 2, 3, 8, 9, 40])
            self.locals.append(Local(rng.choice(self.types), length, rng.choice(["sum", "max"])))
        for number in range(2):
            type, depth = rng.choice(self.types), rng.choice([1, 1, 2, 3, 4])
            layout = rng.choice(["dense"] * 4 + ["strided"]) if number or self.chance(0.2) else None
            shape = rng.choice(ARRANGEMENTS), depth, self.cube_dim, self.cubes
            board = Board(self.name("board"), type, *shape, starts[type], layout, self.chance(0.15))
            self.boards.append(board)
        may_return = not (self.spotless and self.has_barriers)
        scope = Scope(exits=((kernel.ReturnOp, True),) * may_return, together=self.has_barriers)
        statements = []
        while self.budget > 0:
            statements.append(self.statement(scope))
        if self.has_barriers and not self.spotless and self.chance(0.3):
            self.budget = 2
            statements.append(self.parting(scope))
        return Kernel(block(*statements), self.cube_count, self.cube_dim, self.subcube_dim)

    def body(self, scope, ending=0.0):
        scope = replace(scope, depth=scope.depth + 1)
        statements = [self.statement(scope)]
        while self.budget > 0 and self.chance(0.55):
            statements.append(self.statement(scope))
        if scope.exits and self.chance(ending):
            statements.append(self.exit(scope))
        return block(*statements)

    def exit(self, scope):
        op = self.weighted({op: 1 if op is kernel.ReturnOp else 4 for op, _ in scope.exits})
        return Node(lambda emit: emit.emit(op))

    def statement(self, scope):
        self.budget -= 1
        options = {self.assignment: 5, self.store: 4, self.edge_store: 1, self.atomic: 1}
        options |= {self.neighbours: 1, self.cube_store: 1, self.product: 0.2}
        options |= {
            self.early_exit: sum(0.5 if op is kernel.ReturnOp else 1.5 for op, _ in scope.exits)
        }
        if scope.depth < 4 and self.budget >= 0:
            options |= {self.branch: 4, self.counted_loop: 2.5, self.while_loop: 1.5}
            options |= {self.inlined: 0.7, self.named: 1, self.strided_loop: 0.7, self.locked: 0.15}
        if scope.together:
            options |= {self.phase: 7 * (self.budget >= 0), self.meeting: 1, self.folding: 1}
        return self.weighted(options)(scope)

    def apart(self, scope):
        """The scope of code that only some units run."""
        return replace(scope, together=False, exits=tuple(e for e in scope.exits if e[1]))

    def assignment(self, scope):
        cell = self.rng.choice([c for c in self.cells if scope.together or not c.is_uniform])
        value = self.value(replace(scope, uniform=cell.is_uniform), cell.type)
        if self.chance(0.5):
            old = Node(lambda emit: emit.get(cell.cell(emit)), type=cell.type)
            value = call("xor" if cell.type.dtype is BOOL else "add", old, value, type=cell.type)
        return Node(lambda emit, value: cell.set(emit, emit(value)), value)

    def owned(self, scope):
        return [board for board in self.boards if not isinstance(scope.modes.get(board), str)]

    def store(self, scope):
        if not (arrays := self.owned(scope) + self.locals):
            return self.assignment(scope)
        array = self.rng.choice(arrays)
        if isinstance(array, Local):
            at = self.below(self.index(scope, 1), array.length)
            place = Node(lambda emit, at: (array.array(emit), emit(at)), at)
        else:
            place = self.board_place(scope, array)
        value = self.value(scope, array.type)
        return Node(lambda emit, value, place: emit.write(emit(value), *emit(place)), value, place)

    def neighbours(self, scope):
        """Reads and writes of a unit's slots one by one, as of a point's coordinates."""
        boards = [board for board in self.owned(scope) if board.depth > 1]
        if not boards:
            return self.store(scope)
        board = self.rng.choice(boards)
        steps = idioms.slot_by_slot(board, scope.modes.get(board), self.rng)
        return Node(steps, self.value(scope, board.type, 1))

    def cube_store(self, scope):
        """One unit writes the cube's result, or all write the same."""
        type, is_unanimous = self.rng.choice(self.types), self.chance(0.25)
        output = self.parameter("result", type, (self.cubes,), "output")
        leader = self.number(0, self.size - 1) if self.chance(0.5) else constant(0, INDEX)
        value = (
            self.leaf(scope, type)
            if not is_unanimous
            else constant(np.ones((), type.dtype.numpy), type)
        )

        def build(emit, value):
            made, is_leader = (
                emit(value),
                emit.compute("eq", emit.position("unit_pos"), emit(leader)),
            )
            with nullcontext() if is_unanimous else emit.when(is_leader):
                emit.write(made, output.array(emit), emit.position("cube_pos"))

        return Node(build, value)

    def product(self, scope):
        """Each subcube multiplies two tiles of integers, whose product is exact."""
        sides, dtype = [self.rng.choice([1, 2, 4]) for _ in range(3)], self.rng.choice([I32, U8])
        subcubes = self.cubes * -(-self.size // self.subcube_dim)
        factors = self.parameter("factors", Item(dtype), (6, 7), "input")
        products = self.parameter("products", Item(I32), (4 * subcubes, 4), "output")
        layouts = [self.rng.choice(["row_major", "col_major"]) for _ in range(3)]
        corner = self.wrapped(self.index(replace(scope, uniform=True), 1), 3)
        steps = idioms.tile_product(sides, layouts, factors, products, subcubes // self.cubes)
        return Node(steps, corner)

    def edge_store(self, scope):
        """A store to an array that ends before the grid does."""
        type, shift = self.rng.choice(self.types), self.rng.choice([0, 0, -1, 3])
        output = self.parameter("edge", type, (self.rng.randint(1, self.total + 2),), "output")

        def build(emit, value):
            array, at = (
                output.array(emit),
                emit.arithmetic("add", emit.position("absolute_pos"), shift),
            )
            operands = (array, at, emit(value), inside(emit, array, at))
            emit.emit(kernel.StoreGlobalOp, operands, (), segments(1, 1, 1, 1))

        return Node(build, self.value(scope, type))

    def commuting_atomic(self, dtype):
        if dtype.is_float:
            return self.rng.choice(["min", "max", "fmin", "fmax"])
        return self.rng.choice(["add", "add", "sub", "min", "max", "and", "or", "xor"])

    def commuting_operand(self, scope, dtype):
        """For floats, neither NaN nor zero: with those, the order would show."""
        if not dtype.is_float:
            return self.value(scope, Item(dtype), 1)
        return Node(
            lambda e, n: e.cast(e.arithmetic("or", e.arithmetic("and", e(n), 31), 1), dtype),
            self.index(scope),
        )

    def atomic(self, scope):
        numbers = [b for b in self.boards if not b.type.width and b.type.dtype is not BOOL]
        if shared := [b for b in numbers if scope.modes.get(b) in ATOMICS]:
            board = self.rng.choice(shared)
            kind, place = scope.modes[board], self.board_place(scope, board)
            value = self.commuting_operand(scope, board.type.dtype)
        elif (own := [b for b in numbers if b in self.owned(scope)]) and self.chance(0.4):
            return self.own_atomic(scope, self.rng.choice(own))
        else:
            dtype = self.rng.choice([d for d in (*self.dtypes, I32, U8, F32) if d is not BOOL])
            bins = self.parameter("bins", Item(dtype), (self.rng.choice([1, 3, 16]),), "output")
            kind, value = self.commuting_atomic(dtype), self.commuting_operand(scope, dtype)
            if dtype in (F32, F64) and self.chance(0.6):
                kind, bins.values = "add", np.zeros(bins.shape, dtype.numpy)  # Sums are exact.
            at = self.below(self.index(scope), bins.shape[0])
            place = Node(lambda emit, at: (bins.array(emit), emit(at)), at)

        def build(emit, place, value):
            array, *at = emit(place)
            emit.atomic(kind, array, at, emit(value))

        return Node(build, place, value)

    def own_atomic(self, scope, board):
        """Any atomic, on a slot that no other unit touches, so that its result is certain."""
        dtype = board.type.dtype
        kinds = [kind for kind, (_, accepted) in ATOMICS.items() if dtype.kind in accepted]
        kind = self.rng.choice([k for k in kinds if not dtype.is_float or k != "compare_and_swap"])
        cell = next(cell for cell in self.cells if cell.type == board.type)
        values = [self.leaf(scope, board.type) for _ in range(ATOMICS[kind][0])]

        def build(emit, place, *values):
            array, *at = emit(place)
            cell.set(emit, emit.atomic(kind, array, at, *map(emit, values)))

        return Node(build, self.board_place(scope, board), *values)

    def split(self, scope):
        """A condition, and the scope of the code under it."""
        if self.chance(0.5 if scope.together else 0.15):
            condition = self.condition(replace(scope, uniform=True))
            return self.disguised(condition) if self.chance(0.3) else condition, scope
        return self.condition(scope), self.apart(scope)

    def disguised(self, node):
        """The same value in all units, though no compiler could prove it."""
        ones = Global(self.name("ones"), FLAG, (self.size,), values=np.ones(self.size, bool))

        def build(emit, node):
            truth, value = emit.read(ones.array(emit), emit.position("unit_pos")), emit(node)
            return emit.compute("where", truth, value, emit.constant(0, node.type.dtype))

        return Node(build, node, type=node.type, span=node.span)

    def branch(self, scope):
        condition, inner = self.split(scope)
        return conditional(
            condition, *(self.body(inner, 0.15) for _ in range(1 + self.chance(0.4)))
        )

    def early_exit(self, scope):
        condition, inner = self.split(scope)
        return conditional(condition, block(self.exit(inner))) if inner.exits else self.store(scope)

    def around(self, scope, ops, is_uniform):
        """The scope inside a loop or an inlined function, which `ops` leave."""
        meets = scope.together and is_uniform and self.chance(0.7)
        outer = scope if meets else self.apart(scope)
        exits = [exit for exit in outer.exits if exit[0] not in ops]
        return replace(outer, exits=(*exits, *((op, not meets) for op in ops)))

    def counted_loop(self, scope, parts=False):
        is_uniform = not parts and self.chance(0.5)
        bounds = replace(scope, uniform=is_uniform)
        start = self.index(bounds, 1) if self.chance(0.4) else constant(0, INDEX)
        step = self.rng.choice([1, 1, 1, 1, 2, 3, -1, -2])
        reach = self.number(0, 5) if self.chance(0.5) else self.wrapped(self.index(bounds, 1), 5)
        reach.type = INDEX
        if is_uniform and self.chance(0.15):
            reach = self.disguised(reach)
        stride = self.number(step, step)
        counter = Node(lambda emit: emit.known[counter], type=INDEX)
        counter.span = (start.span[0] - 5 * (step < 0), start.span[1] + 5 * (step > 0))
        inner = self.parted(scope) if parts else self.around(scope, LOOP_EXITS, is_uniform)
        inner = replace(inner, names=(*scope.names, (counter, is_uniform)))

        def build(emit, start, reach, body):
            first, length = (
                emit(start),
                emit.arithmetic("min", emit(reach), 5) if reach.parts else emit(reach),
            )
            stop = emit.compute("add" if step > 0 else "sub", first, length)
            with emit.loop(first, stop, emit(stride)) as emit.known[counter]:
                emit(body)
            del emit.known[counter]

        return Node(build, Node(lambda emit: emit(start)), reach, self.body(inner, 0.05))

    def while_loop(self, scope, parts=False):
        is_uniform, limit = not parts and self.chance(0.4), self.number(1, 4)
        condition = self.condition(replace(scope, uniform=is_uniform))
        inner = self.parted(scope) if parts else self.around(scope, LOOP_EXITS, is_uniform)

        def build(emit, condition, body):
            rounds = emit.value(kernel.DeclareIndexOp, (), kernel.storage.INDEX_CELL)

            def test():
                is_early = emit.compute("lt", emit.get(rounds), emit(limit))
                return emit.compute("and", is_early, emit(condition))

            with build_while(emit, test):
                emit.emit(kernel.SetIndexOp, (rounds, emit.arithmetic("add", emit.get(rounds), 1)))
                emit(body)

        return Node(build, condition, self.body(inner, 0.05))

    def strided_loop(self, scope):
        """The units share out the elements of an array, or of their cube's row of it."""
        type, is_row = self.rng.choice(self.types), self.chance(0.5)
        length = self.rng.randint(0, 3 * (self.size if is_row else self.total) + 2)
        shape = (self.cubes, length) if is_row else (length,)
        output = self.parameter("long", type, shape, "output")
        counter = Node(lambda emit: emit.known[counter], type=INDEX, span=(0, max(length - 1, 0)))
        inner = self.around(scope, LOOP_EXITS, is_uniform=False)
        inner = replace(inner, names=(*scope.names, (counter, False), (counter, False)))

        def build(emit, body, value):
            array, step = output.array(emit), emit.position("cube_dim")
            step = step if is_row else emit.compute("mul", step, emit.position("cube_count"))
            first = emit.position("unit_pos" if is_row else "absolute_pos")
            with emit.loop(first, emit.shape(array, len(shape) - 1), step) as emit.known[counter]:
                row = [emit.position("cube_pos")] * is_row
                emit.write(emit(value), array, *row, emit.known[counter])
                emit(body)
            del emit.known[counter]

        return Node(build, self.body(inner), self.value(inner, type))

    def inlined(self, scope):
        def build(emit, body):
            emit.emit(kernel.ScopeOp, regions=[Region(inner := Block())])
            with emit.inside(inner):
                emit(body)
                if not emit.has_left:
                    emit.emit(kernel.LeaveOp)

        return Node(build, self.body(self.around(scope, (kernel.LeaveOp,), is_uniform=True), 0.1))

    def named(self, scope):
        """An SSA value that later statements use, perhaps across barriers."""
        value = (
            self.index(scope)
            if self.chance(0.5)
            else self.value(scope, self.rng.choice(self.types))
        )
        name = Node(lambda emit: emit.known[name], type=value.type, span=value.span)

        def build(emit, body):
            emit.known[name] = emit(value)
            emit(body)
            del emit.known[name]

        return Node(build, self.body(replace(scope, names=(*scope.names, (name, False)))))

    def phase(self, scope):
        """Between two barriers, the units use a board in another way."""
        board = self.boards[self.chance(0.25)]
        kind = self.weighted({"read": 6, "moved": 2, "atomic": 1.5})
        if kind == "atomic" and not board.type.width and board.type.dtype.is_integer:
            mode = self.commuting_atomic(board.type.dtype)
        else:
            mode = self.permutation() if kind == "moved" else "read"
        exits = tuple(exit for exit in scope.exits if exit[0] is kernel.ReturnOp)
        inner = replace(scope, modes=scope.modes | {board: mode}, exits=exits)
        cell = next(cell for cell in self.cells if cell.type == board.type)
        if mode == "read":
            first = Node(
                lambda emit, value: cell.set(emit, emit(value)), self.board_read(inner, board)
            )
        else:
            first = self.atomic(inner) if isinstance(mode, str) else self.store(inner)

        def build(emit, body):
            barrier(emit)
            emit(body)
            if not emit.has_left:
                barrier(emit)

        return Node(build, block(first, *(self.body(inner).parts if self.chance(0.6) else ())))

    def meeting(self, scope):
        if self.may_fault and self.chance(0.3):
            return conditional(
                self.condition(scope), block(Node(barrier)), block(Node(barrier)), hoists=False
            )
        if self.chance(0.6):
            return Node(barrier)
        cell = self.rng.choice([cell for cell in self.cells if not cell.type.width][:-1])
        return Node(idioms.staggered_barrier(cell), self.index(scope, 1))

    def folding(self, scope):
        """A tree reduction or a scan, on a board whose units keep to their own slots."""
        if not (boards := [board for board in self.boards if board not in scope.modes]):
            return self.meeting(scope)
        board, functions = self.rng.choice(boards), ["add", "max", "xor"]
        kind = board.type.dtype.kind
        function = self.rng.choice([f for f in functions if kind in SCALAR_OPS[f].kinds])
        cell = next(cell for cell in self.cells if cell.type == board.type)
        return Node(self.rng.choice([idioms.tree_reduction, idioms.scan])(board, function, cell))

    def locked(self, scope):
        """A sum that the units add to under a spin lock, or by retrying a compare-and-swap."""
        if self.total > 48 or scope.depth > 1:
            return self.atomic(scope)
        words = Global(self.name("locked"), Item(I32), (2,), "output", values=np.zeros(2, np.int32))
        idiom = self.rng.choice([idioms.add_under_lock, idioms.add_by_retrying])
        return Node(idiom(words), self.leaf(scope, Item(I32)))

    def parted(self, scope):
        return replace(scope, exits=((kernel.ReturnOp, True), (kernel.BreakOp, True)))

    def parting(self, scope):
        """A last statement in which some units meet at barriers, while the others end."""
        kind = self.rng.choice([self.branch, self.counted_loop, self.while_loop])
        if kind != self.branch:
            return kind(scope, parts=True)
        return conditional(self.condition(scope), self.body(scope))


def conditional(condition, *branches, hoists=True):
    def build(emit, condition, first, second=None):
        with emit.when(emit(condition)) as op:
            emit(first)
        if second:
            with emit.otherwise(op):
                emit(second)

    if not hoists:
        return Node(lambda emit, condition: build(emit, condition, *branches), condition)
    node = Node(build, condition, *branches)
    node.bodies = lambda: node.parts[1:]
    return node
