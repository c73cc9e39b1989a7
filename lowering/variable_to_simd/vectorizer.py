"""Rebuilds one function in the `simd` dialect."""

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from cubelet.core.arrays import ArraySpec
from cubelet.core.errors import CompileError
from cubelet.core.target import Target
from cubelet.dialects import kernel, simd, variable
from cubelet.dialects.elementwise import ElementwiseOp, Lanewise
from cubelet.dialects.locations import source_of
from cubelet.dialects.storage_types import array_type, spec_of
from cubelet.dialects.types import ir_type, item_of
from cubelet.dialects.variable.storage import enclosing_entry, scalar_count
from cubelet.lowering.variable_to_simd import blocks, control, items, one_by_one, subcubes
from cubelet.lowering.variable_to_simd.arithmetic import apply
from cubelet.lowering.variable_to_simd.lanes import Lanes
from cubelet.lowering.variable_to_simd.memory import Access
from cubelet.lowering.variable_to_simd.values import LaneValue, Varying
from cubelet.lowering.variable_to_simd.vectors import VectorBuilder
from cubelet.passes.kernel.local_arrays import has_runs
from cubelet.passes.rebuilding import Rebuilder
from cubelet.passes.structure import Function, nested_ops

_VALUE_RULES = {**items.RULES, **subcubes.RULES}


class Vectorizer(Rebuilder[LaneValue]):
    """Code outside the pieces, and host code, is a block of one lane."""

    builder_type = VectorBuilder
    builder: VectorBuilder  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(self, function: Function, target: Target) -> None:
        super().__init__(function)
        self.target = target
        self.lanes = Lanes(self.builder, 1)
        self.positions: Sequence[LaneValue] | None = None

    def visit(self, op: Operation) -> Sequence[LaneValue]:
        lanes, operands = self.lanes, [self.values[value] for value in op.operands]
        if isinstance(op, ElementwiseOp):
            (dtype, width), result = item_of(op.operands[-1]), item_of(op.results[0]).dtype
            return (apply(lanes, op.function_name.data, operands, dtype, result, width),)
        if (rule := _VALUE_RULES.get(type(op))) is not None:
            return (lanes.simplest(rule(op, lanes, *operands), op.results[0]),)
        if (effect := one_by_one.RULES.get(type(op))) is not None:
            effect(op, lanes, *operands)
            return ()
        match op:
            case variable.AccessOp() if op.flat:
                return self.access(op, operands)
            case scf.IfOp():
                return control.visit_if(self, op, operands[0])
            case scf.WhileOp():
                return control.LoopVectorizer(self, op).build(operands)
            case kernel.UnitsOp():
                self.piece(op)
                return ()
            case variable.PositionOp(FAMILY="unit_pos", AXIS=int(axis)) if self.positions:
                return (self.positions[axis],)
            case variable.ParameterOp():
                return (self.values[op.parameter],)
            case variable.LocalArrayOp():
                return (self.local_array(op),)
            case kernel.ReturnOp():
                return self.builder.emit(simd.ReturnOp).results
            case _:
                return self.keep(op, operands)

    def keep(self, op: Operation, operands: Sequence[LaneValue]) -> Sequence[LaneValue]:
        """An op that stays what it is: on uniform operands, or on vectors if it is `Lanewise`."""
        uniform = [value for value in operands if isinstance(value, SSAValue)]
        is_lanewise = op.has_trait(Lanewise) and not any(item_of(x).width for x in op.operands)
        may_run_once = is_lanewise or not self.positions or op.dialect_name() == "variable"
        if len(uniform) == len(operands) and may_run_once:
            return self.copy(op, uniform)
        if isinstance(op, variable.PrefetchOp):
            return ()
        if not is_lanewise:
            raise CompileError(f"no pattern lowers {op.name} in a kernel", source_of(op))
        vectors = [self.lanes.vector(operand) for operand in operands]
        types = [ir_type(item_of(result).dtype, self.lanes.count) for result in op.results]
        return [*map(Varying, self.builder.emit(type(op), vectors, types, op.properties).results)]

    def piece(self, op: kernel.UnitsOp) -> None:
        function, outer = enclosing_entry(op), self.lanes

        def body(lanes: Lanes, positions: Sequence[LaneValue]) -> None:
            self.lanes, self.positions = lanes, positions
            self.visit_all(op.body.block)

        if function.lockstep or any(
            isinstance(inner, variable.SubcubeOp) for inner in nested_ops(op)
        ):
            blocks.over_subcubes(self.builder, op, function.cube_dim, function.subcube_dim, body)
        else:
            blocks.over_box(self.builder, op, function.cube_dim, body)
        self.lanes, self.positions = outer, None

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
        lanes = self.lanes
        is_own_row = False
        if isinstance(op.operands[0].owner, variable.LocalArrayOp) and lanes.count > 1:
            is_own_row = isinstance(offset, SSAValue)
            offset = self.place_in_block(op.operands[0], offset)
        if isinstance(op, variable.AtomicOp):
            return (one_by_one.atomic(op, lanes, array, offset, *values),)
        width = item_of((op.results or op.operands)[-1]).width

        def access(stored: LaneValue | None = None) -> Sequence[LaneValue]:
            loaded = Access(op, lanes, self.target, array, width, stored).build(offset)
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
        b, lanes = self.builder, self.lanes
        own = lanes.linear(b.constant(0), lanes.numbers)
        in_runs = (own, scalar_count(array) or 0, offset)
        major, scale, minor = in_runs if has_runs(array) else (offset, lanes.count, own)
        return apply(lanes, "add", (apply(lanes, "mul", (major, b.constant(scale))), minor))
