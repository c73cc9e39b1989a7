"""The state of one function while its ops are emitted: what each of their values is in LLVM."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.ir import Attribute, Block, Operation, SSAValue

from cubelet.core import abi
from cubelet.core.arrays import ArraySpec
from cubelet.core.errors import CompileError
from cubelet.dialects import simd, variable
from cubelet.dialects.locations import source_of
from cubelet.dialects.storage_types import ArrayType
from cubelet.dialects.types import find_item
from cubelet.lowering.llvm import masks
from cubelet.lowering.llvm.program import Program
from cubelet.lowering.llvm.rules import RULES, plugin_rule
from cubelet.lowering.llvm.types import llvm_type
from cubelet.lowering.llvm.writer import Value, Writer, integer, pointer

THREAD = pointer("%thread")


class Array(NamedTuple):
    address: Value
    extents: tuple[Value, ...]
    strides: tuple[Value, ...]
    tag: str = ""
    """The suffix of an access that tells LLVM what it cannot alias."""

    @property
    def parts(self) -> tuple[Value, ...]:
        return (self.address, *self.extents, *self.strides)


class Function(Writer):
    """A value is one LLVM value, or for an array, the parts that `Array` lists.

    A mask has two forms, which `cubelet.lowering.llvm.masks` explains: `value` gives the plain
    one, and `held` the one to keep across blocks. For any other value they are the same.
    """

    def __init__(self, program: Program, op: simd.FuncOp | func.FuncOp) -> None:
        super().__init__()
        self.program = program
        self.target = program.target
        self.op = op
        self.is_helper = op in program.calls.helpers
        self.arrays: dict[SSAValue, Array] = {}
        self.scratch_bytes = 0
        self.failure = self.join("failure", [Value("i32", None, "")])
        """The block that returns a status other than OK."""
        self._values: dict[SSAValue, Value] = {}
        self._held: set[SSAValue] = set()

    def emit_ops(self, block: Block) -> Operation:
        """Emit all ops but the terminator, and return that."""
        op = block.first_op
        assert op is not None
        while (following := op.next_op) is not None:
            self.emit(op)
            op = following
        return op

    def emit(self, op: Operation) -> None:
        if (rule := RULES.get(type(op)) or plugin_rule(op)) is None:
            raise refusal(op)
        rule(self, op)

    def define(self, result: SSAValue, value: Value) -> None:
        self._values[result] = value
        if value.element != "i1" and masks.is_mask(result):
            self._held.add(result)

    def value(self, operand: SSAValue) -> Value:
        value = self._values[operand]
        return self.compare("slt", value, value.zeros()) if operand in self._held else value

    def held(self, operand: SSAValue) -> Value:
        value = self._values[operand]
        if value.element == "i1" and value.width:
            return masks.hold(self, value, self.mask_bits)
        return value

    def is_held(self, operand: SSAValue) -> bool:
        return operand in self._held

    @cached_property
    def mask_bits(self) -> int:
        """The bits in each lane of a held mask."""
        return masks.choose_lane_bits(self.op, self.target)

    @cached_property
    def uses_tile_registers(self) -> bool:
        is_real = self.target.has_amx and not self.target.is_emulated
        products = (op for op in self.op.walk() if isinstance(op, variable.TileProductOp))
        return is_real and any(op.left.data != "i16" for op in products)

    def parts(self, operands: Iterable[SSAValue], held: bool = False) -> list[Value]:
        parts: list[Value] = []
        for operand in operands:
            if operand in self.arrays:
                parts += self.arrays[operand].parts
            else:
                parts.append(self.held(operand) if held else self.value(operand))
        return parts

    def part_types(self, types: Iterable[Attribute], held: bool = False) -> list[Value]:
        """Nameless values of the types that `parts` gives."""
        parts: list[Value] = []
        for type in types:
            if isinstance(type, ArrayType):
                parts += [pointer(""), *[integer("")] * (2 * type.data.rank)]
            elif (item := find_item(type)) is None:
                raise CompileError(f"{type} has no form in machine code", source_of(self.op))
            elif held and item.width and item.dtype.bits == 1:
                parts.append(Value(f"i{self.mask_bits}", item.width, ""))
            else:
                parts.append(Value(llvm_type(item.dtype), item.width, ""))
        return parts

    def bind(self, results: Iterable[SSAValue], parts: Iterable[Value]) -> None:
        """The reverse of `parts`."""
        remaining = iter(parts)
        for result in results:
            if isinstance(result.type, ArrayType):
                self.arrays[result] = self._array_from(result.type.data, remaining)
            else:
                self.define(result, next(remaining))

    def _array_from(self, spec: ArraySpec, parts: Iterator[Value]) -> Array:
        address, *sizes = (next(parts) for _ in range(abi.slot_count(spec)))
        tag = self.program.alias_tag("global") if spec.is_global else ""
        return self.describe(spec, address, sizes[: spec.rank], sizes[spec.rank :], tag)

    def describe(
        self,
        spec: ArraySpec,
        address: Value,
        extents: Sequence[Value],
        strides: Sequence[Value],
        tag: str,
    ) -> Array:
        """An array, in which all that its type implies replaces what is given."""
        sizes = [extents[axis] if n is None else integer(n) for axis, n in enumerate(spec.shape)]
        steps = [integer(spec.item_width or 1)][: spec.rank]
        if spec.layout == "dense":
            for extent in sizes[:0:-1]:
                steps.insert(0, self.binary("mul", steps[0], extent))
        else:
            steps = [*strides[:-1], *steps] if spec.layout == "rows" else strides
        return Array(address, tuple(sizes), tuple(steps), tag)

    def thread_word(self, word: int) -> Value:
        return self.advance(THREAD, "i64", integer(int(word)))

    def fail(self, status: abi.Status) -> None:
        """End the block by returning `status`."""
        self.jump(self.failure, [Value("i32", None, str(status.value))])

    def pass_on(self, status: Value) -> None:
        """Return `status` unless it is OK."""
        good, bad = self.fork(self.compare("eq", status, status.zeros()), expected=True)
        self.enter(bad)
        self.jump(self.failure, [status])
        self.enter(good)


def refusal(op: Operation, where: str = "") -> CompileError:
    return CompileError(
        f"{op.name} cannot be turned into machine code{where}",
        source_of(op),
        None if where else "Lower it to the simd level first, or register a rule for it.",
    )
