"""The `ssa` builder for ONNX: it knows constants and shapes, and any extent may broadcast."""

import hashlib
import itertools
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from cubelet.core import dims, dtypes
from cubelet.core.dims import Dim, Expression, Shape
from cubelet.core.dtypes import I32, I64
from cubelet.core.errors import KernelError
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import ssa
from cubelet.dialects.ssa import references
from cubelet.dialects.ssa.types import along
from cubelet.frontends.onnx.interface import Array, Needs, Underdetermined
from cubelet.passes.ssa.infer_shapes import KnownDims

_MOVES = ("view", "reshape", "iota")
"""They cost nothing at run time, so they stay even if their elements are known."""
_MAX_FOLDED_BYTES = 1 << 20
"""A constant may grow by folding up to this size. Beyond it, quantized weights stay narrow."""
_MAX_WIDENED_BYTES = 1 << 10
"""A larger matrix of bytes stays one, since products of bytes are faster than those of i32."""


class ModelBuilder(ssa.Builder):
    def __init__(
        self, block: Block, location: LocationAttr | None = None, before: Operation | None = None
    ) -> None:
        super().__init__(block, location, before)
        self.weights: dict[str, Array] = {}
        self.constants: dict[SSAValue, Array] = {}
        self.known = KnownDims((I32, I64, dtypes.BOOL))
        self.dimensions: dict[str, str] = {}
        """For each symbol that an input's axis defines, the model's name for it."""
        self.may_assume = True
        self.assumptions: dict[Dim, None] = {}
        """Dimensions that the code takes not to be negative. It declines feeds where one is."""
        self.draws = itertools.count()
        """Numbers the nodes that draw random numbers."""
        self._unified: set[frozenset[Dim]] = set()
        self._bound: dict[Dim, SSAValue] = {}
        self._trials: Sequence[ssa.FuncOp] = ()

    # Constants

    def constant(self, value: Any, dtype: dtypes.DType | None = None) -> SSAValue:
        result = super().constant(value, dtype)
        op = result.owner
        assert isinstance(op, ssa.LoadConstantOp) and op.value is not None
        self.constants[result] = op.value
        self.known.visit(op)
        return result

    def array(self, array: Array, name: str | None = None) -> SSAValue:
        """A literal if it is small, and else a weight, by default named for its contents."""
        if array.size <= ssa.MAX_LITERAL_SIZE or not (dtype := dtypes.from_numpy(array.dtype)):
            return self.constant(array)
        if name is None:
            array = np.ascontiguousarray(array)
            digest = hashlib.sha256(f"{dtype}{array.shape}".encode())
            digest.update(array.view(np.uint8).data)
            name = f"constant.{digest.hexdigest()[:24]}"
        result = self.weight(name, ssa.TensorSpec(dtype, array.shape))
        self.constants[result] = self.weights.setdefault(name, array)
        return result

    def apply(self, function: str, /, *operands: SSAValue, **parameters: Any) -> SSAValue:
        result = super().apply(function, *operands, **parameters)
        op = result.owner
        assert isinstance(op, ssa.ComputeOp)
        self.known.visit(op)
        elements = self.known.elements.get(result)
        if elements is not None and not dims.symbols_of(*elements.ravel().tolist()):
            return self.constant(elements.astype(np.int64), self.spec(result).dtype)
        if all(operand in self.constants for operand in operands) and not ssa.symbols_used(op):
            return self._fold(op)
        return result

    def _fold(self, op: ssa.ComputeOp) -> SSAValue:
        """The result as a constant, unless that would take much more memory than its operands."""
        arrays, (dtype, shape) = [self.constants[x] for x in op.inputs], self.spec(op.result)
        held = [_without_repeats(array) for array in arrays]
        is_elementwise = op.function in SCALAR_OPS
        size = np.broadcast(0, *held).size if is_elementwise else dims.product(shape)
        is_free = op.function == "view" or (
            op.function == "reshape" and arrays[0].flags.c_contiguous
        )
        budget = max(_MAX_FOLDED_BYTES, sum(array.nbytes for array in held))
        is_quantized = op.function == "cast" and (arrays[0].itemsize, dtype) == (1, I32)
        if is_quantized and len(shape) > 1 and not dims.at_most(size, _MAX_WIDENED_BYTES):
            return op.result
        if not (is_free or dims.at_most(size * dtype.size, budget)):
            return op.result
        try:
            operands = held if is_elementwise else arrays
            array = references.evaluate(op.function, operands, op.parameters, dtype)
        except KernelError:  # It must be raised if and when the op runs.
            return op.result
        if op.function in _MOVES:
            self.constants[op.result] = array
            return op.result
        return self.broadcast_to(self.array(array), shape)

    def bind(self, size: SSAValue, hint: str = "n") -> Dim:
        if (known := self.known.elements.get(size)) is not None and self.assume(known.item()):
            return known.item()
        self._bound[dim := super().bind(size, hint)] = size
        return dim

    @property
    def symbols(self) -> frozenset[str]:
        """All that there are so far."""
        return frozenset(self._symbols or ())

    def demand(self, what: str, *sources: SSAValue | Dim) -> NoReturn:
        """Start again with constants for the inputs and dimensions that `sources` depend on."""
        parameters = dict(zip(self._outermost.entry.args, self._outermost.parameters, strict=True))
        inputs, names = set[ssa.Parameter](), set[str]()
        pending, seen = list(sources), set[SSAValue | Dim]()
        while pending:
            if (source := pending.pop()) in seen or isinstance(source, int):
                continue
            seen.add(source)
            if isinstance(source, Expression) and dims.name_of(source) is None:
                pending += map(dims.symbol, source.symbols)
            elif isinstance(source, Expression) and source.text in self.dimensions:
                names.add(self.dimensions[source.text])
            elif isinstance(source, Expression) and source in self._bound:
                pending.append(self._bound[source])
            elif isinstance(source, BlockArgument) and source in parameters:
                inputs.add(parameters[source])
            elif isinstance(source, SSAValue) and isinstance(op := source.owner, Operation):
                pending += [*op.operands, *map(dims.symbol, ssa.symbols_used(op))]
            else:
                raise self.error(f"{what} cannot depend on a loop or a branch")
        is_large = any(dims.at_most(ssa.MAX_LITERAL_SIZE + 1, x.spec.size) for x in inputs)
        if is_large or not (inputs or names):
            raise self.error(f"{what} must be a constant, or follow from shapes and small inputs")
        # An input of an open size may turn out to be large, so its extents come first.
        sizes = {self.dimensions[n] for x in inputs for n in dims.symbols_of(*x.spec.shape)}
        values = frozenset(() if sizes else (x.name for x in inputs))
        raise Underdetermined(Needs(frozenset(names | sizes), values))

    def fixed(self, dim: Dim, what: str) -> int:
        return dim if isinstance(dim, int) else self.demand(what, dim)

    # Assumptions

    def assume(self, *slacks: Dim) -> bool:
        """Whether none of `slacks` is negative: provably, or for all accepted feeds."""
        doubtful = [slack for slack in slacks if not dims.at_most(0, slack)]
        may_hold = not any(dims.at_most(slack, -1) for slack in doubtful)
        is_early = self.may_assume and dims.symbols_of(*doubtful) <= self.dimensions.keys()
        if doubtful and not (may_hold and is_early):
            return False
        self.assumptions |= dict.fromkeys(doubtful)
        return True

    def check_assumptions(self) -> None:
        first = self.function.entry.first_op
        assert first is not None
        ahead = ssa.Builder(self.function.entry, self.function.location, first)
        for slack in self.assumptions:
            ahead.check_dims(0, "le", slack, "mismatch", f"the code assumes that {slack} >= 0")

    def unify(self, a: Dim, b: Dim) -> Dim:
        if a != b:
            super().unify(a, b)
            self._unified.add(frozenset((a, b)))
        return _simpler(a, b)

    def broadcast_shapes(self, *shapes: Shape) -> Shape:
        result: list[Dim] = [1] * max(map(len, shapes))
        for shape in shapes:
            for axis, b in enumerate(shape, len(result) - len(shape)):
                if (a := result[axis]) == 1 or b in (1, a):
                    result[axis] = b if a == 1 else a
                elif isinstance(a, int) and isinstance(b, int):
                    shown = " and ".join(str(list(shape)) for shape in shapes)
                    raise self.error(f"the shapes {shown} do not broadcast")
                elif isinstance(a, int) or isinstance(b, int) or self.are_equal(a, b):
                    result[axis] = _simpler(a, b)
                else:
                    result[axis] = self.bind(self.compute("where", self.compute("eq", a, 1), b, a))
        return tuple(result)

    def are_equal(self, a: Dim, b: Dim) -> bool:
        return a == b or frozenset((a, b)) in self._unified or self.assume(a - b, b - a)

    def broadcast_to(self, x: SSAValue, shape: Shape) -> SSAValue:
        """An extent that may turn out to be 1 gets a step that is then 0."""
        if (old := self.shape(x)) == shape or len(old) > len(shape):
            return super().broadcast_to(x, shape)
        at: list[ssa.Index] = []
        for axis, extent in enumerate(old, len(shape) - len(old)):
            step: Dim = int(extent != 1)
            if step and not self.are_equal(extent, wanted := shape[axis]):
                if isinstance(extent, int):
                    self.unify(extent, wanted)
                else:
                    fits = self.compute("eq", extent, 1), self.compute("eq", extent, wanted)
                    template = "cannot broadcast the extent {} to {}"
                    self.check(self.compute("or", *fits), "value", template, extent, wanted)
                    step = self.bind(self.compute("ne", extent, 1), "step")
            at.append(along(axis, len(shape), 0, step))
        return self.view(x, at, shape)

    # Code that may not run

    @property
    def _outermost(self) -> ssa.FuncOp:
        return self._trials[0] if self._trials else self.function

    @contextmanager
    def conditionally(self) -> Generator[None]:
        """Build code that may not run, so that its checks prove nothing afterwards."""
        unified = set(self._unified)
        yield
        self._unified = unified

    @contextmanager
    def trial(self, specs: Sequence[ssa.TensorSpec]) -> Generator[Sequence[SSAValue]]:
        """Build code only to learn its types, from values of these. Nothing of it stays."""
        state = self.block, self._trials, dict(self.assumptions), set(self._unified)
        self._trials, scratch = [*self._trials, self.function], ssa.FuncOp.declare("trial")
        self.block = scratch.entry
        try:
            yield self.enter(self.new_block("trial", specs))
        finally:
            self.block, self._trials, self.assumptions, self._unified = state
            scratch.drop_all_references()


def _without_repeats(array: Array) -> Array:
    """With an extent of 1 on the axes along which it is broadcast."""
    return array[*(slice(None if stride else 1) for stride in array.strides), ...]


def _simpler(a: Dim, b: Dim) -> Dim:
    return min(
        a, b, key=lambda dim: (len(dim.text), dim.text) if isinstance(dim, Expression) else ()
    )
