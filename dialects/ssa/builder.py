"""The builder that every front end makes `ssa` code with. It infers types as it goes."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any, Literal, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xdsl.dialects.builtin import BytesAttr, LocationAttr, SymbolRefAttr, UnknownLoc
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from cubelet.core import dims, dtypes
from cubelet.core.dims import Dim, Expression, Shape
from cubelet.core.dtypes import I64, DType
from cubelet.core.errors import CompileError
from cubelet.dialects.attributes import integers, keyword, string
from cubelet.dialects.entry import EntryOp
from cubelet.dialects.inserter import Inserter
from cubelet.dialects.locations import source_at
from cubelet.dialects.ssa import primitives, signatures
from cubelet.dialects.ssa.control import BranchOp, Edge, JumpOp, ReturnOp
from cubelet.dialects.ssa.function import FuncOp, Parameter, symbol_definitions
from cubelet.dialects.ssa.instructions import (
    BindOp,
    CheckOp,
    ComputeOp,
    LaunchOp,
    LoadConstantOp,
    written_operands,
)
from cubelet.dialects.ssa.parameters import parameters_attr
from cubelet.dialects.ssa.types import (
    Index,
    TensorSpec,
    along,
    compose,
    identity,
    normalize,
    spec_of,
    tensor_type,
)

OpT = TypeVar("OpT", bound=Operation)
Operand = SSAValue | Dim | float
"""A tensor, or a number or a dimension that takes the dtype of the tensors beside it."""

MAX_LITERAL_SIZE = 256
"""Front ends should keep a constant with more elements outside the IR, as a weight."""


class Builder(Inserter):
    """Builds the ops of `ssa`.

    An application that is not valid is a `CompileError` at `location`. `cubelet.dialects.ssa` has
    more to build with, in `views`, `indexing`, `composites` and `convolutions`.
    """

    def __init__(
        self, block: Block, location: LocationAttr | None = None, before: Operation | None = None
    ) -> None:
        super().__init__(block, location, before)
        self._symbols: set[str] | None = None

    @classmethod
    def for_function(
        cls, name: str, parameters: Sequence[Parameter], location: LocationAttr | None = None
    ) -> Self:
        """A builder at the start of a new function, whose parameters are `block.args`."""
        function = FuncOp.declare(name, parameters)
        function.location = location or UnknownLoc()
        return cls(function.entry, location)

    @property
    def function(self) -> FuncOp:
        return cast(FuncOp, self.block.parent_op())

    def error(self, message: str, remedy: str | None = None) -> CompileError:
        return CompileError(message, source_at(self.location), remedy)

    def insert(self, op: OpT) -> OpT:
        op.location = self.location
        return super().insert(op)

    def _value(
        self,
        op_type: type[Operation],
        operands: Sequence[SSAValue],
        result: TensorSpec,
        properties: Mapping[str, Attribute],
    ) -> SSAValue:
        types = (tensor_type(result),)
        op = op_type.create(operands=operands, result_types=types, properties=properties)
        return self.insert(op).results[0]

    def spec(self, x: SSAValue) -> TensorSpec:
        return spec_of(x)

    def shape(self, x: SSAValue) -> Shape:
        return self.spec(x).shape

    def apply(self, function: str, /, *operands: SSAValue, **parameters: Any) -> SSAValue:
        """Add one `ssa.compute`, exactly as it is given. Sequences must be tuples."""
        specs = [self.spec(x) for x in operands]
        try:
            if rule := primitives.rule_for(function):
                result = rule(*specs, **parameters)
            else:
                result = signatures.infer(function, specs, parameters)
        except VerifyException as error:
            raise self.error(str(error)) from None
        properties = {"function": keyword(function), "parameters": parameters_attr(parameters)}
        return self._value(ComputeOp, operands, result, properties)

    # Constants and dimensions

    def constant(self, value: ArrayLike, dtype: DType | None = None) -> SSAValue:
        """A literal, by default of the dtype that NumPy gives `value`."""
        with np.errstate(all="ignore"):
            array = np.asarray(value, dtype and dtype.numpy)
        if (dtype := dtype or dtypes.from_numpy(array.dtype)) is None:
            raise self.error(f"tensors cannot hold {array.dtype}")
        data = BytesAttr(array.astype(dtype.numpy, copy=False).tobytes())
        return self._value(LoadConstantOp, (), TensorSpec(dtype, array.shape), {"data": data})

    def weight(self, name: str, spec: TensorSpec) -> SSAValue:
        return self._value(LoadConstantOp, (), spec, {"weight": string(name)})

    def tensor(self, value: Operand, dtype: DType = I64) -> SSAValue:
        """A number or a dimension as a scalar of `dtype`. A tensor stays as it is."""
        if isinstance(value, SSAValue):
            return value
        if isinstance(value, Expression):
            return self.cast(self.apply("extent", of=value), dtype)
        return self.constant(value, dtype)

    def full(self, shape: Shape, value: Operand, dtype: DType) -> SSAValue:
        return self.broadcast_to(self.tensor(value, dtype), shape)

    def iota(self, shape: Shape, axis: int = 0) -> SSAValue:
        return self.apply("iota", shape=shape, axis=axis)

    def new_symbol(self, hint: str) -> Expression:
        """A symbol with a name like `hint` that the function does not have yet."""
        if self._symbols is None:
            function = self.block.parent_op()
            self._symbols = set(
                symbol_definitions(function) if isinstance(function, FuncOp) else ()
            )
        name = re.sub(r"[^A-Za-z0-9_.]", "_", hint)
        name = stem = name if dims.is_symbol_name(name) else f"_{name}"
        numbers = count(len(self._symbols))
        while name in self._symbols:
            name = f"{stem}.{next(numbers)}"
        self._symbols.add(name)
        return dims.symbol(name)

    def bind(self, size: SSAValue, hint: str = "n") -> Dim:
        """The dimension whose value an integer scalar holds. A negative one raises."""
        if (known := literal_of(size)) is not None and known >= 0:
            return int(known)
        symbol, source = self.new_symbol(hint), self.cast(size, I64)
        self.insert(BindOp.create(operands=[source], properties={"symbol": string(symbol.text)}))
        return symbol

    # Checks

    def check(self, condition: SSAValue, fault: str, template: str, *values: Operand) -> None:
        operands = [condition, *map(self.tensor, values)]
        properties = {"fault": keyword(fault), "template": string(template)}
        self.insert(CheckOp.create(operands=operands, properties=properties))

    def check_dims(
        self, a: Dim, relation: Literal["eq", "le"], b: Dim, fault: str, template: str, *values: Dim
    ) -> None:
        """Check that a == b or a <= b, unless that can be proved."""
        if a != b and not (relation == "le" and dims.at_most(a, b)):
            holds = self.apply(relation, self.tensor(a), self.tensor(b))
            self.check(holds, fault, template, *values)

    def unify(self, a: Dim, b: Dim) -> Dim:
        """One name for two extents that must be equal. If they may differ, that is checked."""
        if isinstance(a - b, int) and a != b:
            raise self.error(f"the extents {a} and {b} must be equal")
        self.check_dims(a, "eq", b, "value", "the extents {} and {} must be equal", a, b)
        return b if isinstance(b, int) else a

    # Views

    def view(self, x: SSAValue, at: Sequence[Index], shape: Shape) -> SSAValue:
        """The primitive `view`. Views of views are merged, and one of all of x is x."""
        if isinstance(source := x.owner, ComputeOp) and source.function == "view":
            x, at = source.inputs[0], compose(source.parameters["at"], tuple(at), len(shape))
        at = normalize(at, shape)
        if shape == self.shape(x) and at == normalize(identity(len(shape)), shape):
            return x
        return self.apply("view", x, at=at, shape=shape)

    def reshape(self, x: SSAValue, shape: Shape) -> SSAValue:
        """The primitive `reshape`, or a view where only axes of extent 1 come and go."""
        if isinstance(source := x.owner, ComputeOp) and source.function == "reshape":
            x = source.inputs[0]
        old = self.shape(x)
        if [n for n in old if n != 1] != [n for n in shape if n != 1]:
            return self.apply("reshape", x, shape=shape)
        kept = (axis for axis, n in enumerate(shape) if n != 1)
        return self.view(x, [along(None if n == 1 else next(kept), len(shape)) for n in old], shape)

    def broadcast_shapes(self, *shapes: Shape) -> Shape:
        """NumPy's rule, but that only a constant 1 stretches."""
        result: list[Dim] = [1] * max(map(len, shapes))
        for shape in shapes:
            for axis, extent in enumerate(shape, len(result) - len(shape)):
                if extent != 1 and extent != result[axis]:
                    result[axis] = extent if result[axis] == 1 else self.unify(result[axis], extent)
        return tuple(result)

    def broadcast_to(self, x: SSAValue, shape: Shape) -> SSAValue:
        if (old := self.shape(x)) == shape:
            return x
        if len(old) > len(shape):
            raise self.error(f"cannot broadcast {list(old)} to {list(shape)}")
        at: list[Index] = []
        for axis, extent in enumerate(old, len(shape) - len(old)):
            if extent != 1 and extent != shape[axis]:
                self.unify(shape[axis], extent)
            at.append(along(None if extent == 1 else axis, len(shape)))
        return self.view(x, at, shape)

    # Arithmetic

    def cast(self, x: SSAValue, to: DType) -> SSAValue:
        return x if spec_of(x).dtype is to else self.apply("cast", x, to=to)

    def compute(self, function: str, *operands: Operand) -> SSAValue:
        """A row of the scalar table, with broadcasting. Dtypes are not promoted."""
        typed = operands[1:] if function == "where" else operands
        dtype = next((spec_of(x).dtype for x in typed if isinstance(x, SSAValue)), I64)
        tensors = [self.tensor(x, dtype) for x in operands]
        if len(shapes := [shape for x in tensors if (shape := self.shape(x))]) > 1:
            shape = self.broadcast_shapes(*shapes)
            tensors = [self.broadcast_to(x, shape) if spec_of(x).shape else x for x in tensors]
        return self.apply(function, *tensors)

    def reduce(
        self, kind: str, x: SSAValue, axes: Sequence[int], keepdims: bool = False
    ) -> SSAValue:
        if not axes:
            return x
        result = self.apply("reduce", x, kind=kind, axes=tuple(sorted(axes)))
        kept = tuple(1 if axis in axes else n for axis, n in enumerate(self.shape(x)))
        return self.reshape(result, kept) if keepdims else result

    def matmul(self, a: SSAValue, b: SSAValue) -> SSAValue:
        """NumPy's `matmul`: leading axes broadcast, and either operand may be a vector."""
        left, right = self.shape(a), self.shape(b)
        if not left or not right:
            raise self.error("a scalar cannot be an operand of matmul")
        rows, columns = left[-2:-1], right[-1:] if len(right) > 1 else ()
        depth = self.unify(left[-1], right[-2 if columns else 0])
        batch = self.broadcast_shapes(left[:-2], right[:-2])
        a = self.broadcast_to(a, (*batch, *(rows or (1,)), depth))
        b = b if columns else self.reshape(b, (*self.shape(b), 1))
        b = self.broadcast_to(b, (*batch, depth, *(columns or (1,))))
        return self.reshape(self.apply("matmul", a, b), (*batch, *rows, *columns))

    def launch(
        self,
        kernel: EntryOp,
        grid: Sequence[Operand],
        arguments: Sequence[SSAValue],
        binding: Sequence[int],
    ) -> dict[int, SSAValue]:
        """`grid` is x, y, z and shared bytes. Gives the written arguments' values, by position."""
        written = written_operands(kernel, binding)
        op = LaunchOp.create(
            operands=[*map(self.tensor, grid), *arguments],
            result_types=[arguments[position].type for position in written],
            properties={"kernel": SymbolRefAttr(kernel.sym_name), "binding": integers((*binding,))},
        )
        return dict(zip(written, self.insert(op).results, strict=True))

    # Control flow

    def new_block(self, name: str, specs: Sequence[TensorSpec] = ()) -> Block:
        """A block that joins the function when it is entered."""
        block = Block(arg_types=map(tensor_type, specs))
        block.name_hint = name
        return block

    def enter(self, block: Block) -> Sequence[SSAValue]:
        """Put a new block last in the function and go on there. Gives its arguments."""
        self.function.body.add_block(block)
        self.block, self.before = block, None
        return block.args

    def jump(self, target: Block, values: Sequence[SSAValue] = ()) -> None:
        self.insert(JumpOp.create(operands=values, successors=[target]))

    def branch(self, condition: SSAValue, if_true: Edge, if_false: Edge) -> None:
        self.insert(BranchOp.between(condition, if_true, if_false))

    def ret(self, results: Sequence[SSAValue], updates: Mapping[int, SSAValue] = {}) -> None:
        """Return `results`, and store each of `updates` in the parameter that its key numbers."""
        if updates:
            self.function.updates_attr = integers(tuple(updates))
        self.insert(ReturnOp.create(operands=[*results, *updates.values()]))

    def cond(
        self,
        condition: SSAValue,
        if_true: Callable[[], Sequence[SSAValue]],
        if_false: Callable[[], Sequence[SSAValue]],
    ) -> Sequence[SSAValue]:
        """Build two branches, and `join` their values."""
        blocks = self.new_block("then"), self.new_block("else")
        self.branch(condition, (blocks[0], ()), (blocks[1], ()))
        ends: list[Edge] = []
        for block, build in zip(blocks, (if_true, if_false), strict=True):
            self.enter(block)
            values = build()
            ends.append((self.block, values))
        return self.join(ends)

    def join(self, ends: Sequence[Edge]) -> Sequence[SSAValue]:
        """Go on where two open blocks meet, with their values. Unequal extents get symbols."""
        first, second = ([self.spec(x) for x in values] for _, values in ends)
        if [(x.dtype, x.rank) for x in first] != [(x.dtype, x.rank) for x in second]:
            shown = " and ".join(f"({', '.join(map(str, specs))})" for specs in (first, second))
            raise self.error(f"the branches give {shown}, whose dtypes or ranks differ")
        symbols: dict[tuple[Dim, Dim], Dim] = {}

        def merge(a: Dim, b: Dim) -> Dim:
            if (a, b) not in symbols:
                symbols[a, b] = a if a == b else self.new_symbol("n")
            return symbols[a, b]

        pairs = zip(first, second, strict=True)
        specs = [TensorSpec(a.dtype, tuple(map(merge, a.shape, b.shape))) for a, b in pairs]
        join = self.new_block("join", specs)
        for self.block, values in ends:
            self.jump(join, values)
        return self.enter(join)

    def while_loop(
        self,
        initial: Sequence[SSAValue],
        test: Callable[[Sequence[SSAValue]], SSAValue],
        body: Callable[[Sequence[SSAValue]], Sequence[SSAValue]],
        specs: Sequence[TensorSpec] | None = None,
    ) -> Sequence[SSAValue]:
        """Build a loop. `specs` types what it carries, with a new symbol if an extent varies."""
        header = self.new_block("loop", specs or [self.spec(x) for x in initial])
        self.jump(header, initial)
        carried = self.enter(header)
        inside, after = self.new_block("body"), self.new_block("done")
        self.branch(test(carried), (inside, ()), (after, ()))
        self.enter(inside)
        self.jump(header, body(carried))
        self.enter(after)
        return carried


def literal_of(x: SSAValue) -> NDArray[Any] | None:
    """The elements of a tensor, if a literal defines it."""
    return x.owner.value if isinstance(x.owner, LoadConstantOp) else None
