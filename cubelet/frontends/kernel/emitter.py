"""The state of one kernel's translation, and the typed operations that the rest is made of."""

from collections.abc import Generator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from xdsl.dialects.builtin import FileLineColLoc
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from cubelet.core import dtypes, references
from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import BOOL, I64, DType
from cubelet.core.errors import CompileError, SourceLocation
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import kernel, variable
from cubelet.dialects.builder import Builder
from cubelet.dialects.storage_types import ArrayType, CellType, array_type
from cubelet.dialects.types import ir_type
from cubelet.frontends.kernel.rules import NumpyRules, promote
from cubelet.frontends.kernel.values import (
    TALLY,
    Array,
    Scalar,
    Storage,
    Tally,
    Type,
    Value,
    describe,
    is_number,
)

_ON_BOOLS = {"add": "or", "mul": "and", "min": "and", "max": "or", "abs": "copy"}
"""What NumPy makes of arithmetic on bools."""


class FlowEnded(Exception):
    """No unit gets past this point: it has returned, left its loop, or raised."""


class Emitter(Builder):
    def __init__(
        self, entry: Block, rules: NumpyRules, cube_dim: tuple[int, int, int],
        subcube_dim: int, checked: bool,
    ) -> None:  # fmt: skip
        super().__init__(entry)
        self.entry, self.rules, self.checked = entry, rules, checked
        self.cube_dim, self.subcube_dim = cube_dim, subcube_dim
        self.rank = 0
        self.steps = 0
        """The nodes of Python's syntax that have been translated."""
        self.parameters: list[Storage] = []
        self.captured: dict[int, tuple[np.ndarray[Any, Any], Array]] = {}
        self.compounds: dict[int, tuple[object, tuple[Any, ...]]] = {}
        """Captured arrays of complex numbers or records, and their views, by identity."""
        self.preamble = Block()
        """Ops that depend on nothing, and so are visible everywhere. They end up at the top."""
        self._memo: dict[object, SSAValue] = {}

    def error(self, message: str, remedy: str | None = None) -> CompileError:
        return CompileError(message, self.place, remedy)

    @property
    def place(self) -> SourceLocation | None:
        if not isinstance(at := self.location, FileLineColLoc):
            return None
        return SourceLocation(at.filename.data, at.line.data, at.column.data)

    @contextmanager
    def at(self, block: Block | None, before: Operation | None) -> Generator[None]:
        """Insert before an op for a while, or at the end of `block` if there is none."""
        assert block is not None
        with self.inside(block):
            self.before = before
            yield

    def is_everywhere(self, value: SSAValue) -> bool:
        owner = value.owner
        return owner is self.entry or (
            isinstance(owner, Operation) and owner.parent is self.preamble
        )

    def once(self, make: Any, *arguments: Any) -> SSAValue:
        """`make(*arguments)`, which is built in the preamble the first time."""
        if (value := self._memo.get(key := (make, arguments))) is None:
            with self.inside(self.preamble):
                value = self._memo[key] = make(*arguments)
        return value

    def splice(self, block: Block) -> None:
        """Move all ops of another block to here."""
        for op in list(block.ops):
            self.insert(block.detach_op(op))

    # Parameters

    def add_parameter(self, name: str, type: Attribute) -> SSAValue:
        argument = self.entry.insert_arg(type, len(self.entry.args))
        if name.isascii() and argument.is_valid_name(name):
            argument.name_hint = name
        self.parameters.append(Storage(name))
        return argument

    def add_array(self, name: str, spec: ArraySpec) -> Array:
        argument = self.add_parameter(name, array_type(spec._replace(space="input")))
        return Array(argument, self.parameters[-1])

    def capture(self, name: str, array: np.ndarray[Any, Any]) -> Array:
        """An array from outside the kernel, as one more parameter."""
        if id(array) not in self.captured:
            if (dtype := dtypes.from_numpy(array.dtype)) is None or not array.dtype.isnative:
                raise self.error(f"'{name}' holds {array.dtype}, which a kernel cannot read")
            layout = "dense" if array.flags.c_contiguous else "strided"
            value = self.add_array(name, ArraySpec(dtype, array.shape, "input", layout))
            value.storage.is_captured = True
            self.captured[id(array)] = array, value
        return self.captured[id(array)][1]

    def finish(self) -> None:
        """Put the preamble in its place, and mark the arrays that were written as output."""
        for op in reversed(list(self.preamble.ops)):
            op.detach()
            if op.results[0].first_use is None:
                op.erase()
            else:
                assert self.entry.first_op is not None
                self.entry.insert_op_before(op, self.entry.first_op)
        for op in list(self.entry.walk()):
            if isinstance(op, kernel.IfOp) and op.else_region.blocks:
                block = op.else_region.block
                if isinstance(block.first_op, kernel.EndIfOp):
                    op.else_region.erase_block(block)
        for storage in self.parameters:
            if storage.root.is_written:
                if storage.is_captured:
                    raise self.read_only_error(storage)
                for reference in storage.references:
                    Rewriter.replace_value_with_new_type(reference, _as_output(reference.type))

    def read_only_error(self, storage: Storage) -> CompileError:
        return self.error(
            f"'{storage.name}' comes from outside the kernel, and cannot be written",
            "Pass it to the kernel as an argument.",
        )

    # Types

    def type_of(self, value: Value) -> Type:
        if isinstance(value, Scalar):
            return value.type
        if isinstance(value, np.generic):
            if dtype := dtypes.from_numpy(value.dtype):
                return Type(dtype)
        elif isinstance(value, bool):
            return self.rules.BOOL
        elif isinstance(value, int):
            return TALLY if isinstance(value, Tally) else self.rules.integer_literal(value)
        elif isinstance(value, float):
            return self.rules.FLOAT
        remedy = "A unit works on one element at a time: index the array."
        raise self.error(
            f"expected a number, but got {describe(value)}",
            remedy if isinstance(value, Array) else None,
        )

    def types_of(self, *values: Value) -> list[Type]:
        """The types of values that are about to meet."""
        types = [self.type_of(value) for value in values]
        if len({type.width for type in types} - {None}) > 1:
            raise self.error(f"items of different widths meet: {' and '.join(map(str, types))}")
        return types

    def common_type(self, *values: Value) -> Type:
        common, *others = self.types_of(*values)
        for other in others:
            common = promote(common, other)
        return common

    def dtype_named(self, value: Value) -> DType:
        if (dtype := find_dtype(value)) is None:
            raise self.error(
                f"{describe(value)} is not an element type",
                "Use a bool, integer or float type, such as np.float32 or x.dtype.",
            )
        return dtype

    def known_integer(self, value: Value, what: str) -> int:
        if not isinstance(value, int | np.integer):
            raise self.error(
                f"{what} must be an integer that is known at compile time, not {describe(value)}",
                "Use a literal, a global, CUBE_DIM, or a parameter annotated as Comptime.",
            )
        return int(value)

    # Conversions

    def convert(self, value: Value, to: Type) -> SSAValue:
        """A number as the IR value of a type. A weak integer must fit."""
        if not isinstance(value, Scalar):
            data = self.known_as(value, to.dtype).tobytes()
            return self.once(self._constant_of_bytes, data, to.dtype, to.width)
        if value.type.width not in (None, to.width):
            raise self.error(f"expected {to}, but got {describe(value)}")
        if self.needs_check(value, to.dtype):
            self.require_fit(value, to.dtype)
        ssa = self.cast(value.ssa, to.dtype)
        if to.width != value.type.width:
            ssa = self.value(variable.MakeItemOp, (ssa,), ir_type(to.dtype, to.width))
        return ssa

    def _constant_of_bytes(self, data: bytes, dtype: DType, width: int | None) -> SSAValue:
        return self.constant(np.frombuffer(data, dtype.numpy)[0], dtype, width)

    def known_as(self, value: Value, dtype: DType) -> np.ndarray[Any, Any]:
        own = self.type_of(value)
        if isinstance(value, int):
            if dtype.is_integer and dtype.limits[0] <= value <= dtype.limits[1]:
                return np.asarray(value, dtype.numpy)
            if (own.weak and dtype.is_integer) or abs(value) >= 1 << (1023 if own.weak else 64):
                raise self.error(
                    f"the integer {value} does not fit {dtype.numpy_name}",
                    "Convert the other operand to a wider type, as in np.int64(x).",
                )
            if dtype.is_integer:
                return np.asarray(dtype.wrap(value), dtype.numpy)
            value = float(value)
        with np.errstate(all="ignore"):
            return references.cast(np.asarray(value), dtype)

    def needs_check(self, value: Value, to: DType) -> bool:
        is_weak_integer = isinstance(value, Scalar) and value.type.weak and value.type.dtype is I64
        return is_weak_integer and self.checked and to.is_integer and to is not I64

    def require_fit(self, value: Scalar, to: DType) -> None:
        """Raise at run time unless an integer scalar is a value of the type `to`."""
        own = value.type.dtype
        tests = [
            self.compute(function, value.ssa, self.convert(own.numpy.type(limit), Type(own)))
            for function, limit in zip(("ge", "le"), to.limits, strict=True)
            if own.limits[0] < limit < own.limits[1]
        ]
        fits = self.compute("and", *tests) if len(tests) == 2 else tests[0]
        self.require(fits, "overflow", f"the integer {{}} does not fit {to.numpy_name}", value.ssa)

    def retype(self, value: Value, to: Type) -> Value:
        """As `convert`, but what is known at compile time stays so."""
        if isinstance(value, Scalar) or to.width:
            return Scalar(self.convert(value, to), to)
        return _known(self.known_as(value, to.dtype), to)

    def index(self, value: Value, what: str = "an index") -> SSAValue:
        """An integer scalar of any type, as i64."""
        type = self.type_of(value) if is_number(value) else None
        if type is None or not type.dtype.is_integer or type.width:
            remedy = "Convert it with int(), or divide with // rather than /."
            raise self.error(
                f"{what} must be an integer, not {describe(value)}",
                remedy if type and type.dtype.is_float else None,
            )
        return self.convert(value, Type(I64))

    def integer(self, ssa: SSAValue) -> Scalar:
        """An i64 of the IR, as a Python integer."""
        return Scalar(ssa, self.rules.INT)

    def is_defined(self, function: str, type: Type) -> bool:
        is_logic = type.dtype is BOOL and function in _ON_BOOLS
        return is_logic or type.dtype.kind in SCALAR_OPS[function].kinds

    def apply(self, function: str, type: Type, *operands: Value) -> Value:
        """A row of the scalar table, on operands that are converted to `type`."""
        row = SCALAR_OPS[_ON_BOOLS.get(function, function) if type.dtype is BOOL else function]
        if type.dtype.kind not in row.kinds:
            raise self.error(f"'{function}' is not defined on {type}")
        result = Type(BOOL, type.weak, type.width) if row.result == "bool" else type
        pairs = list(zip(operands, row.operand_dtypes(type.dtype), strict=True))
        is_known = not any(isinstance(operand, Scalar) for operand in operands)
        # What Python itself would compute in f64 is folded even where the row is inexact.
        if is_known and (row.exact or (type.dtype is dtypes.F64 and row.arity < 3)):
            arrays = [self.known_as(operand, dtype) for operand, dtype in pairs]
            return _known(row.evaluate(arrays, result.dtype), result)
        inputs = [self.convert(operand, Type(dtype, False, type.width)) for operand, dtype in pairs]
        return Scalar(self.compute(row.name, *inputs), result)


def _known(array: np.ndarray[Any, Any], type: Type) -> Value:
    if type.tally:
        return Tally(array.item())
    return array.item() if type.weak else array[()]


def _as_output(type: Attribute) -> Attribute:
    if isinstance(type, CellType):
        return CellType(_as_output(type.content))
    assert isinstance(type, ArrayType)
    return array_type(type.data._replace(space="output"))


def numpy_dtype(value: Value) -> np.dtype[Any] | None:
    """The dtype that a scalar class, a name or one of numba's types stands for."""
    if isinstance(value, DType):
        return value.numpy
    if type(value).__module__.startswith("numba."):
        value = value.dtype if hasattr(value, "fields") else getattr(value, "name", None)
    with suppress(TypeError, SyntaxError):
        return np.dtype(value) if isinstance(value, type | np.dtype | str) else None
    return None


def find_dtype(value: Value) -> DType | None:
    return None if (dtype := numpy_dtype(value)) is None else dtypes.from_numpy(dtype)
