"""Rebuilds one function in the `simd` dialect."""

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import I64
from cubelet.core.errors import CompileError
from cubelet.core.target import Target
from cubelet.dialects import kernel, simd, variable
from cubelet.dialects.elementwise import ElementwiseOp, Lanewise
from cubelet.dialects.locations import source_of
from cubelet.dialects.storage_types import array_type, spec_of
from cubelet.dialects.types import ir_type, item_of
from cubelet.dialects.variable.storage import enclosing_entry, scalar_count
from cubelet.lowering.variable_to_simd import blocks, control, items, one_by_one, subcubes
from cubelet.lowering.variable_to_simd.arithmetic import Arithmetic
from cubelet.lowering.variable_to_simd.lanes import Lanes
from cubelet.lowering.variable_to_simd.memory import Access
from cubelet.lowering.variable_to_simd.values import LaneValue, Varying
from cubelet.lowering.variable_to_simd.vectors import VectorBuilder
from cubelet.passes.kernel.local_arrays import has_runs
from cubelet.passes.rebuilding import Rebuilder
from cubelet.passes.structure import Function, nested_ops
from cubelet.passes.variable.uniformity import is_unit_position

_VALUE_RULES = {**items.RULES, **subcubes.RULES}


class Vectorizer(Rebuilder[LaneValue]):
    """Code outside the pieces, and host code, is a block of one lane."""

    builder_type = VectorBuilder
    builder: VectorBuilder  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(self, function: Function, target: Target) -> None:
        super().__init__(function)
        self.target = target
        self.arithmetic = Arithmetic(Lanes(self.builder, 1))
        self.positions: Sequence[LaneValue] | None = None

    @property
    def lanes(self) -> Lanes:
        return self.arithmetic.lanes

    def visit(self, op: Operation) -> Sequence[LaneValue]:
        arithmetic, operands = self.arithmetic, [self.values[value] for value in op.operands]
        if isinstance(op, ElementwiseOp):
            (dtype, width), result = item_of(op.operands[-1]), item_of(op.results[0]).dtype
            return (arithmetic.apply(op.function_name.data, operands, dtype, result, width),)
        if isinstance(op, variable.AccessOp) and op.flat:
            return self.access(op, operands)
        if (check := one_by_one.RULES.get(type(op))) is not None:
            check(op, arithmetic, *operands)
            return ()
        if (rule := _VALUE_RULES.get(type(op))) is not None:
            return (self.lanes.simplest(rule(op, arithmetic, *operands), op.results[0]),)
        if isinstance(op, scf.IfOp):
            return control.visit_if(self, op, operands[0])
        if isinstance(op, scf.WhileOp):
            return control.LoopVectorizer(self, op).build(operands)
        if isinstance(op, kernel.UnitsOp):
            self.piece(op)
            return ()
        if (
            isinstance(op, variable.PositionOp)
            and is_unit_position(op)
            and self.positions
            and op.AXIS is not None
        ):
            return (self.positions[op.AXIS],)
        if isinstance(op, variable.ParameterOp):
            return (self.values[op.parameter],)
        if isinstance(op, variable.LocalArrayOp):
            return (self.local_array(op),)
        if isinstance(op, kernel.ReturnOp):
            return self.builder.emit(simd.ReturnOp).results
        uniform = [value for value in operands if isinstance(value, SSAValue)]
        if isinstance(op, variable.PrefetchOp) and len(uniform) < len(operands):
            return ()
        if op.has_trait(Lanewise) and not any(item_of(x).width for x in op.operands):
            return self.copy(op, uniform) if len(uniform) == len(operands) else self.widen(op)
        if len(uniform) < len(operands) or (self.positions and op.dialect_name() != "variable"):
            raise CompileError(f"no pattern lowers {op.name} in a kernel", source_of(op))
        return self.copy(op, uniform)

    def widen(self, op: Operation) -> Sequence[LaneValue]:
        vectors = [self.lanes.vector(self.values[operand]) for operand in op.operands]
        types = [ir_type(item_of(result).dtype, self.lanes.count) for result in op.results]
        return list(
            map(Varying, self.builder.emit(type(op), vectors, types, op.properties).results)
        )

    def piece(self, op: kernel.UnitsOp) -> None:
        function, outer = enclosing_entry(op), self.arithmetic

        def body(arithmetic: Arithmetic, positions: Sequence[LaneValue]) -> None:
            self.arithmetic, self.positions = arithmetic, positions
            self.visit_all(op.body.block)

        if any(isinstance(inner, variable.SubcubeOp) for inner in nested_ops(op)):
            blocks.over_subcubes(self.builder, op, function.cube_dim, function.subcube_dim, body)
        else:
            blocks.over_box(self.builder, op, function.cube_dim, body)
        self.arithmetic, self.positions = outer, None

    def local_array(self, op: variable.LocalArrayOp) -> SSAValue:
        """One array for all lanes of the block."""
        dtype, length = spec_of(op.result).dtype, (scalar_count(op.result) or 0) * self.lanes.count
        if length * dtype.size <= simd.MAX_STACK_BYTES:
            return self.lanes.stack(dtype, length)
        type = array_type(ArraySpec(dtype, (length,), "shared"))
        return self.builder.value(variable.SharedMemoryOp, (), type, op.properties)

    def access(self, op: variable.AccessOp, operands: Sequence[LaneValue]) -> Sequence[LaneValue]:
        array, offset, *values = operands
        assert isinstance(array, SSAValue)
        arithmetic, lanes = self.arithmetic, self.lanes
        is_own_row = False
        if isinstance(op.operands[0].owner, variable.LocalArrayOp) and lanes.count > 1:
            is_own_row = isinstance(offset, SSAValue)
            offset = self.place_in_block(op.operands[0], offset)
        if isinstance(op, variable.AtomicOp):
            return (one_by_one.atomic(op, arithmetic, array, offset, *values),)
        width = item_of((op.results or op.operands)[-1]).width

        def access(stored: LaneValue | None = None) -> Sequence[LaneValue]:
            loaded = Access(op, arithmetic, self.target, array, width, stored).build(offset)
            return () if loaded is None else (loaded,)

        if not is_own_row or lanes.active.is_full:
            return access(*values)
        # Every lane has this element, so plain accesses do, and the array can live in registers.
        active = lanes.active
        with control.masked(lanes, lanes.all):
            old = access()
            return access(Varying(lanes.select(active, values[0], old[0]))) if values else old

    def place_in_block(self, array: SSAValue, offset: LaneValue) -> LaneValue:
        """Where each lane's own element of a local array lies."""
        b, lanes, apply = self.builder, self.lanes, self.arithmetic.apply
        own = lanes.linear(b.constant(0), lanes.numbers)
        in_runs = (own, scalar_count(array) or 0, offset)
        major, scale, minor = in_runs if has_runs(array) else (offset, lanes.count, own)
        return apply("add", (apply("mul", (major, b.constant(scale)), I64, I64), minor), I64, I64)
