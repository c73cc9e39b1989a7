"""The text of one LLVM function: instructions, blocks and phis. It knows nothing of our IR."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cubelet.lowering.llvm.types import vector_constant, vector_of


class Value(NamedTuple):
    """An LLVM value. It prints with its type, as a first operand is written."""

    element: str
    width: int | None
    text: str

    @property
    def type(self) -> str:
        return vector_of(self.element, self.width)

    @property
    def lanes(self) -> int:
        return self.width or 1

    def filled(self, literal: object) -> "Value":
        """A constant of the same type."""
        text = f"splat ({self.element} {literal})" if self.width else str(literal)
        return Value(self.element, self.width, text)

    def zeros(self) -> "Value":
        return Value(self.element, self.width, "zeroinitializer")

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def integer(text: object) -> Value:
    return Value("i64", None, str(text))


def pointer(text: str) -> Value:
    return Value("ptr", None, text)


class Join:
    """A block that is reached with values. Its phis are written last, when all edges are known."""

    def __init__(self, label: str, phis: Sequence[Value]) -> None:
        self.label = label
        self.phis = phis
        self.edges: list[tuple[str, Sequence[Value]]] = []

    def __str__(self) -> str:
        lines = [f"{self.label}:"]
        for index, phi in enumerate(self.phis):
            edges = ", ".join(f"[{values[index].text}, %{label}]" for label, values in self.edges)
            lines.append(f"  {phi.text} = phi {phi.type} {edges}")
        return "\n".join(lines)


class Writer:
    def __init__(self) -> None:
        self.block = "start"
        self.prologue: list[str] = []
        """Instructions that run once, before all others."""
        self._lines: list[str | Join] = []
        self._count = 0
        self._buffers: dict[str, int] = {}

    def fresh(self, stem: str = "%v") -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def do(self, instruction: str) -> None:
        self._lines.append("  " + instruction)

    def let(self, element: str, width: int | None, instruction: str) -> Value:
        self._count += 1
        name = f"%v{self._count}"
        self._lines.append(f"  {name} = {instruction}")
        return Value(element, width, name)

    @property
    def line_count(self) -> int:
        return len(self._lines)

    def buffer(self, purpose: str, size: int) -> Value:
        """Stack memory for the span of one op. All buffers for one purpose are the same."""
        self._buffers[purpose] = max(size, self._buffers.get(purpose, 0))
        return pointer(f"%{purpose}")

    def definition(self, header: str) -> str:
        buffers = [f"%{name} = alloca [{n} x i8], align 64" for name, n in self._buffers.items()]
        entry = [f"  {line}" for line in (*buffers, *self.prologue, "br label %start")]
        return "\n".join([f"define {header} {{", *entry, "start:", *map(str, self._lines), "}"])

    # Control flow

    def join(self, stem: str, like: Iterable[Value] = ()) -> Join:
        """A new block, with a phi of the type of each value."""
        phis = [Value(value.element, value.width, self.fresh()) for value in like]
        return Join(self.fresh(stem), phis)

    def enter(self, join: Join) -> Sequence[Value]:
        self.block = join.label
        self._lines.append(join)
        return join.phis

    def jump(self, join: Join, values: Sequence[Value] = (), suffix: str = "") -> None:
        join.edges.append((self.block, values))
        self.do(f"br label %{join.label}{suffix}")

    def fork(self, condition: Value, expected: bool | None = None) -> tuple[Join, Join]:
        """End the block with a branch to two new ones, which the caller then enters."""
        yes, no = self.join("then"), self.join("else")
        weights = {True: "i32 2000, i32 1", False: "i32 1, i32 2000", None: None}[expected]
        profile = f', !prof !{{!"branch_weights", {weights}}}' if weights else ""
        self.do(f"br {condition}, label %{yes.label}, label %{no.label}{profile}")
        return yes, no

    # Instructions

    def binary(self, opcode: str, left: Value, right: Value) -> Value:
        return self.let(left.element, left.width, f"{opcode} {left}, {right.text}")

    def compare(self, predicate: str, left: Value, right: Value) -> Value:
        return self.let("i1", left.width, f"icmp {predicate} {left}, {right.text}")

    def select(self, condition: Value, yes: Value, no: Value) -> Value:
        return self.let(yes.element, yes.width, f"select {condition}, {yes}, {no}")

    def convert(self, opcode: str, value: Value, element: str) -> Value:
        if value.element == element:
            return value
        target = vector_of(element, value.width)
        return self.let(element, value.width, f"{opcode} {value} to {target}")

    def reinterpret(self, value: Value, element: str, width: int | None) -> Value:
        return self.let(element, width, f"bitcast {value} to {vector_of(element, width)}")

    def call(self, element: str, width: int | None, callee: str, *arguments: object) -> Value:
        listed = ", ".join(map(str, arguments))
        return self.let(element, width, f"call {vector_of(element, width)} @{callee}({listed})")

    def advance(self, address: Value, element: str, count: Value) -> Value:
        """The address, or addresses, `count` elements on. It may lie outside the array."""
        return self.let("ptr", count.width, f"getelementptr {element}, {address}, {count}")

    def load(self, element: str, width: int | None, address: Value, suffix: str) -> Value:
        return self.let(element, width, f"load {vector_of(element, width)}, {address}, {suffix}")

    def store(self, value: Value, address: Value, suffix: str) -> None:
        self.do(f"store {value}, {address}, {suffix}")

    # Lanes

    def extract(self, vector: Value, lane: object) -> Value:
        return self.let(vector.element, None, f"extractelement {vector}, i64 {lane}")

    def pack(self, scalars: Sequence[Value]) -> Value:
        vector = Value(scalars[0].element, len(scalars), "poison")
        for lane, scalar in enumerate(scalars):
            vector = self.let(*vector[:2], f"insertelement {vector}, {scalar}, i64 {lane}")
        return vector

    def splat(self, scalar: Value, width: int) -> Value:
        one = self.pack([scalar])
        lanes = f"<{width} x i32> zeroinitializer"
        return self.let(one.element, width, f"shufflevector {one}, {one.type} poison, {lanes}")

    def shuffle(self, first: Value, lanes: Sequence[int], second: Value | None = None) -> Value:
        """The given lanes of the two vectors laid end to end. Lane -1 is poison."""
        if lanes == range(first.lanes):
            return first
        listed = vector_constant("i32", (lane if lane >= 0 else "poison" for lane in lanes))
        operands = f"{first}, {second or first.zeros()}, <{len(lanes)} x i32> {listed}"
        return self.let(first.element, len(lanes), f"shufflevector {operands}")

    def window(self, vector: Value, start: int, width: int) -> Value:
        """`width` lanes from `start` on, with zeros where the vector has none."""
        lanes: Sequence[int] = range(start, start + width)
        if start < 0 or start + width > vector.lanes:
            lanes = [lane if 0 <= lane < vector.lanes else vector.lanes for lane in lanes]
        return self.shuffle(vector, lanes)

    def split(self, vector: Value, width: int) -> list[Value]:
        return [self.window(vector, start, width) for start in range(0, vector.lanes, width)]

    def concatenate(self, vectors: Sequence[Value]) -> Value:
        if len(vectors) == 1:
            return vectors[0]
        middle = 1 << (len(vectors) - 1).bit_length() - 1
        low, high = self.concatenate(vectors[:middle]), self.concatenate(vectors[middle:])
        width = max(low.lanes, high.lanes)
        lanes = [*range(low.lanes), *range(width, width + high.lanes)]
        return self.shuffle(self.window(low, 0, width), lanes, self.window(high, 0, width))
