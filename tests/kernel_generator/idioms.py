"""Patterns of real kernels that chance would never build. Each function gives a node's `build`."""

from contextlib import contextmanager

from xdsl.ir import Block, Region

from cubelet.core.dtypes import BOOL, I32
from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import keyword
from cubelet.dialects.kernel.storage import INDEX_CELL
from cubelet.dialects.storage_types import MatrixSpec, MatrixType
from cubelet.dialects.types import INDEX_TYPE


def barrier(emit):
    emit.emit(kernel.LocalBarrierOp)


@contextmanager
def build_while(emit, test):
    before, body = Block(), Block()
    emit.emit(kernel.WhileOp, regions=[Region(before), Region(body)])
    with emit.inside(before):
        emit.emit(kernel.ConditionOp, (test(),))
    with emit.inside(body):
        yield
        if not emit.has_left:
            emit.emit(kernel.EndLoopOp)


def _slot(emit, board, owner):
    return board.array(emit), *board.indices(emit, owner, emit.constant(0))


def tree_reduction(board, function, cell):
    def build(emit):
        on, unit = emit.arithmetic, emit.position("unit_pos")
        step = emit.value(kernel.InitIndexOp, (emit.constant(board.owners // 2),), INDEX_CELL)
        barrier(emit)
        with build_while(emit, lambda: on("gt", emit.get(step), 0)):
            with emit.when(on("lt", unit, emit.get(step))):
                own, other = (
                    _slot(emit, board, unit),
                    _slot(emit, board, on("add", unit, emit.get(step))),
                )
                emit.write(emit.compute(function, emit.read(*own), emit.read(*other)), *own)
            barrier(emit)
            emit.set(step, on("floor_div", emit.get(step), 2))
        cell.set(emit, emit.read(*_slot(emit, board, emit.constant(0))))
        barrier(emit)

    return build


def scan(board, function, cell):
    def build(emit):
        on, unit = emit.arithmetic, emit.position("unit_pos")
        step = emit.value(kernel.InitIndexOp, (emit.constant(1),), INDEX_CELL)
        barrier(emit)
        with build_while(emit, lambda: on("lt", emit.get(step), min(board.owners, 8))):
            with emit.when(on("ge", unit, emit.get(step))):
                cell.set(emit, emit.read(*_slot(emit, board, on("sub", unit, emit.get(step)))))
            barrier(emit)
            own = _slot(emit, board, unit)
            emit.write(emit.compute(function, emit.read(*own), emit.get(cell.cell(emit))), *own)
            barrier(emit)
            emit.set(step, on("shl", emit.get(step), 1))

    return build


def staggered_barrier(cell):
    """All units wait at one barrier, but in different rounds of the loop around it."""

    def build(emit, index):
        own_round = emit.arithmetic("floor_mod", emit(index), 3)
        rounds = emit.loop(*map(emit.constant, (0, 3, 1)))
        with rounds as round, emit.when(emit.compute("eq", round, own_round)):
            barrier(emit)
            cell.set(emit, emit.cast(round, cell.type.dtype))

    return build


def add_under_lock(words):
    def build(emit, amount):
        array, value = words.array(emit), emit(amount)
        lock, total = emit.constant(0), emit.constant(1)
        free, taken = emit.constant(0, I32), emit.constant(1, I32)

        def is_busy():
            return emit.cast(emit.atomic("compare_and_swap", array, [lock], free, taken), BOOL)

        with build_while(emit, is_busy):
            pass
        emit.write(emit.compute("add", emit.read(array, total), value), array, total)
        emit.atomic("swap", array, [lock], free)

    return build


def add_by_retrying(words):
    def build(emit, amount):
        array, value, at = words.array(emit), emit(amount), [emit.constant(1)]

        def has_lost():
            old = emit.atomic("load", array, at)
            found = emit.atomic("compare_and_swap", array, at, old, emit.compute("add", old, value))
            return emit.compute("ne", found, old)

        with build_while(emit, has_lost):
            pass

    return build


def slot_by_slot(board, owner, rng):
    slots = list(range(board.depth))
    if rng.random() < 0.3:
        slots = rng.choices(slots, k=board.depth)
    steps = [(writes, slot) for writes in (False, True) for slot in slots]
    if rng.random() < 0.4:
        rng.shuffle(steps)
    by_alias = board.output and rng.random() < 0.3
    function = "xor" if board.type.dtype is BOOL else "add"

    def build(emit, start):
        total, own = emit(start), owner and emit(owner)
        first = board.indices(emit, own, emit.constant(0))
        for writes, slot in steps:
            at = board.indices(emit, own, emit.constant(slot))
            if board.arrangement == "interleaved":
                at = [emit.arithmetic("add", first[0], slot)]
            if writes:
                emit.write(total, board.array(emit), *at)
                total = emit.compute(function, total, total)
            else:
                array = board.output.alias(emit) if by_alias else board.array(emit)
                total = emit.compute(function, total, emit.read(array, *at))

    return build


def tile_product(sides, layouts, factors, products, subcubes_in_cube):
    def build(emit, corner):
        on, start, zero = emit.arithmetic, emit(corner), emit.constant(0)
        dtypes = {"a": factors.type.dtype, "b": factors.type.dtype, "accumulator": I32}
        a, b, c = (
            emit.value(
                variable.MatrixOp, (), MatrixType(MatrixSpec(role, *sides, dtype, "undefined"))
            )
            for role, dtype in dtypes.items()
        )
        width = emit.value(variable.SubcubeDimOp, (), INDEX_TYPE)
        first = on("mul", emit.position("cube_pos"), subcubes_in_cube)
        row = on("mul", on("add", first, on("floor_div", emit.position("unit_pos"), width)), 4)
        loads, store = layouts[:2], {"layout": keyword(layouts[2])}
        for fragment, layout, at in zip((a, b), loads, ((start, zero), (zero, start)), strict=True):
            operands = (fragment, factors.array(emit), *at)
            emit.emit(variable.MatrixLoadOp, operands, (), {"layout": keyword(layout)})
        emit.emit(variable.MatrixFillOp, (c, emit.cast(start, I32)))
        emit.emit(variable.MatrixExecuteOp, (a, b, c, c))
        emit.emit(variable.MatrixStoreOp, (c, products.array(emit), row, zero), (), store)

    return build
