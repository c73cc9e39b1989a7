"""The rule for `variable.tile_product`: a call of a function that is scheduled by hand."""

from itertools import product

from cubelet.core.abi import ALIGNMENT
from cubelet.core.dtypes import I8, I16
from cubelet.core.errors import CompileError
from cubelet.core.tiles import SIDE, TILE_BYTES, terms_of
from cubelet.dialects import variable
from cubelet.dialects.locations import source_of
from cubelet.dialects.storage_types import spec_of
from cubelet.lowering.llvm.function import Function
from cubelet.lowering.llvm.program import Program
from cubelet.lowering.llvm.rules import rule
from cubelet.lowering.llvm.tile_registers import (
    CONFIGURATION,
    ROW_BYTES,
    EmulatedRegisters,
    Helper,
    Registers,
    dot_parts,
)
from cubelet.lowering.llvm.types import memory_type
from cubelet.lowering.llvm.writer import Value, integer, pointer

_C, _A, _B, _AHEAD = (pointer(name) for name in ("%c", "%a", "%b", "%ahead"))
_STEPS, _ADDS = integer("%steps"), Value("i1", None, "%adds")
_FIRST_A, _FIRST_B = 4, 6
"""Tile registers. The sums take those before them."""


def configure_tiles(fn: Function) -> None:
    """At the start of a kernel, and after it has run code that may have released the tiles."""
    if fn.uses_tile_registers:
        fn.do(f"call void @llvm.x86.ldtilecfg(ptr {fn.program.table(CONFIGURATION)})")


def release_tiles(fn: Function) -> None:
    """Or else the system would save 8 KiB at each switch of threads, and the core sleep lightly."""
    if fn.uses_tile_registers:
        fn.do("call void @llvm.x86.tilerelease()")


@rule(variable.TileProductOp)
def emit_tile_product(fn: Function, op: variable.TileProductOp) -> None:
    (m, n), (left, right), target = op.shape, op.forms, fn.target
    if left.element is I16:
        kind = _OnPairs if "avx2" in target.features else None
    elif target.has_amx:
        kind = _OnTiles
    else:
        kind = _OnVectors if target.has_vnni and not left.element.is_float else None
    if kind is None:
        raise CompileError(f"the CPU {target.cpu} has no unit for {left.name} tiles", source_of(op))
    name = f"tile_product.{m}x{n}.{left.name}.{right.name}"
    if name not in fn.program.definitions:
        kind(fn.program, name, op).build()
    places = [
        fn.advance(fn.arrays[array].address, memory_type(spec_of(array).dtype), fn.value(offset))
        for array, offset in zip(op.operands[:4], op.operands[4:8], strict=True)
    ]
    arguments = *places, fn.value(op.steps), fn.value(op.adds)
    fn.do(f"call void @{name}({', '.join(map(str, arguments))})")


class _Product(Helper):
    def __init__(self, program: Program, name: str, op: variable.TileProductOp) -> None:
        super().__init__(program, name, (_C, _A, _B, _AHEAD, _STEPS, _ADDS))
        (self.m, self.n), (self.left, self.right) = op.shape, op.forms
        self.stride = 4 * self.n
        """Between the rows of b, and of c."""
        self.b_step = self.right.pieces * SIDE * self.stride

    def prefetch(self, step: Value, part: int = 0, parts: int = 1) -> None:
        """A part of what one step asks for, into the second-level cache."""
        size = self.b_step // 4
        lines, start = range(0, size, ALIGNMENT), self.at(_AHEAD, step, size)
        for line in lines[part * len(lines) // parts : (part + 1) * len(lines) // parts]:
            self.do(f"call void @llvm.prefetch({self.at(start, line)}, i32 0, i32 2, i32 1)")


class _OnTiles(_Product):
    """Up to two by two tiles of sums, and two tiles of each factor.

    A multiplication takes 16 cycles, and a load 8 from the first-level cache. Registers are not
    renamed, so each load comes just before its first use, when the last use of what it replaces is
    furthest behind. Loads of a pass by the first-level cache, in which b stays.
    """

    def build(self) -> None:
        kind = EmulatedRegisters if self.program.target.is_emulated else Registers
        self.tiles = kind(self, self.left, self.right)
        self.blocks = list(product(range(self.m // SIDE), range(self.n // SIDE)))
        for row, column in self.blocks:
            self.tiles.zero(2 * row + column)
        a_step = self.left.pieces * TILE_BYTES
        bands = [_A, self.at(_A, _STEPS, a_step)]
        with self.repeat(_STEPS) as step:
            self.step(step, [self.at(band, step, a_step) for band in bands])
        self.deliver()
        self.finish()

    def step(self, step: Value, bands: list[Value]) -> None:
        held, b = dict[int, int](), self.at(_B, step, self.b_step)
        terms = terms_of(self.left, self.right)
        for number, (i, j) in enumerate(terms):
            keeps_a = held.get(_FIRST_A) == i
            for row, column in sorted(self.blocks, key=lambda block: block[keeps_a]):
                if held.get(first := _FIRST_A + row) != i:
                    self.tiles.load(first, self.at(bands[row], i, TILE_BYTES), ROW_BYTES, True)
                if held.get(second := _FIRST_B + column) != j:
                    place = self.at(b, j * SIDE * self.stride + column * ROW_BYTES)
                    self.tiles.load(second, place, self.stride)
                held |= {first: i, second: j}
                self.tiles.multiply(2 * row + column, first, second)
            self.prefetch(step, number, len(terms))

    def deliver(self) -> None:
        """Sums that began at zero, and join the totals only now, lose little to rounding."""
        spare = self.buffer("sums", self.m * self.stride)
        sums = self.select(_ADDS, spare, _C)
        for row, column in self.blocks:
            place = self.at(sums, row * SIDE * self.stride + column * ROW_BYTES)
            self.tiles.store(2 * row + column, place, self.stride)
        element, add = ("float", "fadd") if self.left.element.is_float else ("i32", "add")
        with self.repeat(self.select(_ADDS, integer(self.m // 2), integer(0))) as pair:
            places = [self.at(start, pair, 2 * self.stride) for start in (_C, spare)]
            parts = (self.load(element, 2 * self.n, place, "align 4") for place in places)
            self.store(self.binary(add, *parts), places[0], "align 4")


class _OnVectors(_Product):
    """VNNI, with half of the registers for sums, two across.

    It multiplies only unsigned bytes by signed ones. If the factors are alike, b has its top bits
    flipped, which moves it by 128; the product with a column of flipped zeros is then taken off.
    """

    def build(self) -> None:
        target = self.program.target
        self.lanes, height = target.vector_bytes // 4, target.vector_registers // 4
        self.flip = Value("i32", self.lanes, "").filled(0x80808080 - (1 << 32))
        self.flips = self.left == self.right and self.left.element.size == 1
        self.across = min(self.n // self.lanes, 2)
        width = self.across * self.lanes
        with (
            self.repeat(integer(self.m // SIDE)) as band,
            self.repeat(integer(SIDE // height)) as part,
        ):
            a = self.at(_A, self.binary("mul", band, _STEPS), TILE_BYTES)
            a = self.at(a, part, height * ROW_BYTES)
            c = self.at(self.at(_C, band, SIDE * self.stride), part, height * self.stride)
            starts = self.starts([self.at(a, row, ROW_BYTES) for row in range(height)])
            with self.repeat(integer(self.n // width)) as side:
                self.sum_block(self.at(c, side, 4 * width), a, self.at(_B, side, 4 * width), starts)
        self.finish()

    def dot(self, sums: Value, a: Value, b: Value) -> Value:
        unsigned, signed = (b, a) if self.left.element is I8 else (a, b)
        if self.program.target.is_emulated:
            return dot_parts(self, sums, unsigned, signed, (False, True))
        factors = (self.reinterpret(words, "i8", 4 * self.lanes) for words in (unsigned, signed))
        name = f"llvm.x86.avx512.vpdpbusd.{32 * self.lanes}"
        return self.call("i32", self.lanes, name, sums, *factors)

    def starts(self, rows: list[Value]) -> list[Value]:
        """What the sums of each row begin with."""
        sums = [self.flip.zeros()] * len(rows)
        if not self.flips:
            return sums
        with self.repeat(_STEPS, sums) as step:
            for (number, row), start in product(enumerate(rows), range(0, SIDE, self.lanes)):
                place = self.at(self.at(row, step, TILE_BYTES), start, 4)
                words = self.load("i32", self.lanes, place, "align 1")
                sums[number] = self.dot(sums[number], words, self.flip)
        totals = (self.call("i32", None, "llvm.vector.reduce.add", each) for each in sums)
        return [self.splat(self.binary("sub", x.zeros(), x), self.lanes) for x in totals]

    def sum_block(self, c: Value, a: Value, b: Value, starts: list[Value]) -> None:
        size, across = 4 * self.lanes, range(self.across)
        sums = [start for start in starts for _ in across]
        with self.repeat(_STEPS, sums) as step:
            self.prefetch(step)
            rows, lines = self.at(a, step, TILE_BYTES), self.at(b, step, self.b_step)
            with self.repeat(integer(SIDE), sums) as depth:
                line, words = self.at(lines, depth, self.stride), self.at(rows, depth, 4)
                places = (self.at(line, n, size) for n in across)
                right = [self.load("i32", self.lanes, place, "align 1") for place in places]
                right = [self.binary("xor", x, self.flip) for x in right] if self.flips else right
                for row in range(len(starts)):
                    word = self.load("i32", None, self.at(words, row, ROW_BYTES), "align 1")
                    left = self.splat(word, self.lanes)
                    for number, column in enumerate(right, row * self.across):
                        sums[number] = self.dot(sums[number], left, column)
        for total, (row, n) in zip(sums, product(range(len(starts)), across), strict=True):
            place = self.at(c, row * self.stride + n * size)
            old = self.select(_ADDS, self.load("i32", self.lanes, place, "align 4"), total.zeros())
            self.store(self.binary("add", old, total), place, "align 4")


class _OnPairs(_OnVectors):
    """Any CPU with AVX2 multiplies pairs of 16-bit integers, twice as many at a time as floats."""

    def dot(self, sums: Value, a: Value, b: Value) -> Value:
        if self.program.target.is_emulated:
            return dot_parts(self, sums, a, b, (True, True), 16)
        factors = [self.reinterpret(words, "i16", 2 * self.lanes) for words in (a, b)]
        name = "llvm.x86.avx512.pmaddw.d.512" if self.lanes == 16 else "llvm.x86.avx2.pmadd.wd"
        return self.binary("add", sums, self.call("i32", self.lanes, name, *factors))
