"""AMX's eight tile registers, each set up as 16 rows of 64 bytes: real ones, or plain vectors."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager

from cubelet.core.tiles import SIDE, TILE_BYTES, Form
from cubelet.lowering.llvm.program import Program
from cubelet.lowering.llvm.writer import Value, Writer, integer, pointer

ROW_BYTES = 4 * SIDE
_COUNT = 8
# Palette 1, and then the bytes in a row and the rows of each of 16 registers, the unused ones 0.
CONFIGURATION = b"".join(
    field.ljust(size, b"\0")
    for field, size in (
        (b"\1", 16),
        (ROW_BYTES.to_bytes(2, "little") * _COUNT, 32),
        (bytes([SIDE]) * _COUNT, 16),
    )
)


class Helper(Writer):
    """A function that the backend writes by itself, and that is called, not inlined."""

    def __init__(self, program: Program, name: str, parameters: Sequence[Value]) -> None:
        super().__init__()
        self.program, self.name, self.parameters = program, name, parameters

    def finish(self) -> None:
        self.do("ret void")
        header = f"internal void @{self.name}({', '.join(map(str, self.parameters))}) noinline #0"
        self.program.definitions[self.name] = self.definition(header)

    def at(self, address: Value, index: Value | int, size: int = 1) -> Value:
        """The address `index` times `size` bytes on."""
        return self.advance(
            address, f"[{size} x i8]", integer(index) if isinstance(index, int) else index
        )

    @contextmanager
    def repeat(self, count: Value, carried: list[Value] | None = None) -> Generator[Value]:
        """A loop, given its counter. The body replaces the entries of `carried`, which end as
        its results."""
        carried = [] if carried is None else carried
        loop, end = self.join("repeat", [integer(""), *carried]), self.join("repeated", carried)
        some, none = self.fork(self.compare("sgt", count, integer(0)))
        self.enter(none)
        self.jump(end, [*carried])
        self.enter(some)
        self.jump(loop, [integer(0), *carried])
        counter, *carried[:] = self.enter(loop)
        yield counter
        following = self.binary("add nuw nsw", counter, integer(1))
        again, done = self.fork(self.compare("slt", following, count))
        self.enter(again)
        self.jump(loop, [following, *carried], self.program.loop_hint())
        self.enter(done)
        self.jump(end, [*carried])
        carried[:] = self.enter(end)


def dot_parts(
    code: Writer, sums: Value, a: Value, b: Value, signs: Sequence[bool], bits: int = 8
) -> Value:
    """To each lane of `sums`, add the products of the integers in that lane of `a` and `b`."""
    for shift in range(0, 32, bits):
        first, second = (
            code.binary(
                "ashr" if is_signed else "lshr",
                code.binary("shl", words, words.filled(shift)),
                words.filled(32 - bits),
            )
            for words, is_signed in zip((a, b), signs, strict=True)
        )
        sums = code.binary("add", sums, code.binary("mul", first, second))
    return sums


class Registers:
    """Each method is one instruction. The registers are numbered, so LLVM allocates none."""

    def __init__(self, code: Helper, left: Form, right: Form) -> None:
        self.code, self.is_float = code, left.element.is_float
        self.signs = [form.name == "i8" for form in (left, right)]
        letters = "".join("s" if is_signed else "u" for is_signed in self.signs)
        self.mnemonic = "tdpbf16ps" if self.is_float else f"tdpb{letters}d"

    def zero(self, tile: int) -> None:
        self.code.do(f"call void @llvm.x86.tilezero(i8 {tile})")

    def load(self, tile: int, address: Value, stride: int, is_passing: bool = False) -> None:
        """What `is_passing` should not push other lines out of the first-level cache."""
        name = "tileloaddt164" if is_passing else "tileloadd64"
        self.code.do(f"call void @llvm.x86.{name}(i8 {tile}, {address}, i64 {stride})")

    def store(self, tile: int, address: Value, stride: int) -> None:
        self.code.do(f"call void @llvm.x86.tilestored64(i8 {tile}, {address}, i64 {stride})")

    def multiply(self, sums: int, a: int, b: int) -> None:
        self.code.do(f"call void @llvm.x86.{self.mnemonic}(i8 {sums}, i8 {a}, i8 {b})")


class EmulatedRegisters(Registers):
    """The registers lie on the stack, and arithmetic follows Intel's manual to the bit."""

    def place(self, tile: int) -> Value:
        return self.code.at(self.code.buffer("tiles", _COUNT * TILE_BYTES), tile, TILE_BYTES)

    def zero(self, tile: int) -> None:
        self.code.do(f"call void @llvm.memset({self.place(tile)}, i8 0, i64 {TILE_BYTES}, i1 0)")

    def load(self, tile: int, address: Value, stride: int, is_passing: bool = False) -> None:
        self.copy(self.place(tile), ROW_BYTES, address, stride)

    def store(self, tile: int, address: Value, stride: int) -> None:
        self.copy(address, stride, self.place(tile), ROW_BYTES)

    def copy(self, to: Value, to_stride: int, source: Value, stride: int) -> None:
        code = self.code
        with code.repeat(integer(SIDE)) as row:
            words = code.load("i32", SIDE, code.at(source, row, stride), "align 1")
            code.store(words, code.at(to, row, to_stride), "align 1")

    def multiply(self, sums: int, a: int, b: int) -> None:
        if self.mnemonic not in self.code.program.definitions:
            self.define_multiply()
        places = ", ".join(str(self.place(tile)) for tile in (sums, a, b))
        self.code.do(f"call void @{self.mnemonic}({places})")

    def define_multiply(self) -> None:
        """Floats at even and odd depths are summed apart from zero, and only then added."""
        c, a, b = tiles = [pointer(name) for name in ("%c", "%a", "%b")]
        code, element = Helper(self.code.program, self.mnemonic, tiles), self.element
        with code.repeat(integer(SIDE)) as row:
            sums = [Value(element, SIDE, "zeroinitializer")] * (1 + self.is_float)
            with code.repeat(integer(SIDE), sums) as depth:
                word = code.at(code.at(a, row, ROW_BYTES), depth, 4)
                left = code.splat(code.load("i32", None, word, "align 4"), SIDE)
                right = code.load("i32", SIDE, code.at(b, depth, ROW_BYTES), "align 4")
                if not self.is_float:
                    sums[0] = dot_parts(code, sums[0], left, right, self.signs)
                for half in (0, 1) if self.is_float else ():
                    factors = (_piece(code, words, half) for words in (left, right))
                    total = code.call(element, SIDE, "llvm.fma", *factors, sums[half])
                    sums[half] = _flushed(code, total)
            place = code.at(c, row, ROW_BYTES)
            old = code.load(element, SIDE, place, "align 4")
            if self.is_float:
                both = _flushed(code, code.binary("fadd", *sums))
                code.store(_flushed(code, code.binary("fadd", old, both)), place, "align 4")
            else:
                code.store(code.binary("add", old, sums[0]), place, "align 4")
        code.finish()

    @property
    def element(self) -> str:
        return "float" if self.is_float else "i32"


def _piece(code: Writer, words: Value, half: int) -> Value:
    bits = code.binary("and" if half else "shl", words, words.filled(-(1 << 16) if half else 16))
    return _flushed(code, code.convert("bitcast", bits, "float"))


def _flushed(code: Writer, floats: Value) -> Value:
    bits = code.convert("bitcast", floats, "i32")
    is_tiny = code.compare("eq", code.binary("and", bits, bits.filled(0xFF << 23)), bits.zeros())
    zeros = code.binary("and", bits, bits.filled(-(1 << 31)))
    return code.convert("bitcast", code.select(is_tiny, zeros, bits), "float")
