"""The pass that leaves only those scalar operations that LLVM has on every CPU."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import BytesAttr, ModuleOp, SymbolRefAttr, UnitAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from cubelet.core.dtypes import DType, from_numpy
from cubelet.core.target import Target, find_target
from cubelet.dialects import simd
from cubelet.dialects.attributes import integers, keyword
from cubelet.dialects.builder import SimdBuilder
from cubelet.dialects.types import BOOL_TYPE, dtype_of, ir_type, item_of
from cubelet.lowering.scalar.rules import find_rule
from cubelet.lowering.scalar.values import Expansion, Machine, Value, Values

_HELPER_PREFIX = "cubelet."

Helpers = dict[str, func.FuncOp]


@dataclass(frozen=True)
class ExpandMathPass(ModulePass):
    """Needs: simd IR. Ensures: every `simd.compute` is one that `emit_primitive` has for the CPU.

    A short expansion replaces its op. A long one becomes a call of a private function, such as
    `@cubelet.exp.8xf32`, which is built once for each type and width.
    """

    name = "simd-expand-math"

    cpu: str = ""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target, helpers, programs = find_target(self.cpu), Helpers(), list[Operation]()
        for top in op.ops:
            if isinstance(top, func.FuncOp) and top.sym_name.data.startswith(_HELPER_PREFIX):
                helpers[top.sym_name.data] = top
            else:
                programs.append(top)
        for compute in [o for top in programs for o in top.walk() if isinstance(o, simd.ComputeOp)]:
            _expand(compute, target, helpers)
        op.body.block.add_ops(helper for helper in helpers.values() if helper.parent is None)


def _expand(op: simd.ComputeOp, target: Target, helpers: Helpers) -> None:
    dtype, width = item_of(op.operands[-1])
    if (rule := find_rule(op.function_name.data, dtype, dtype_of(op.result))) is None:
        return
    assert op.parent is not None
    machine = _BuildingMachine(SimdBuilder(op.parent, op.location, op), width, target, helpers)
    op.result.replace_all_uses_with(rule(*map(machine.value_of, op.operands)).content)
    op.parent.erase_op(op)


def _contents(values: Values) -> list[SSAValue]:
    return [value.content for value in values]


class _BuildingMachine(Machine):
    """Builds `simd` ops, all of one width."""

    def __init__(
        self, builder: SimdBuilder, width: int | None, target: Target, helpers: Helpers
    ) -> None:
        self.builder = builder
        self.width = width
        self.is_vector = width is not None
        self.target = target
        self.helpers = helpers
        self.constants: dict[tuple[DType, bytes], Value] = {}

    def value_of(self, value: SSAValue) -> Value:
        return Value(self, dtype_of(value), value)

    def primitive(self, function: str, operands: Values, result: DType) -> Value:
        return Value(self, result, self.builder.compute(function, *_contents(operands), to=result))

    def constant(self, number: float, dtype: DType) -> Value:
        data = np.asarray(number, dtype.numpy).tobytes()
        if (known := self.constants.get((dtype, data))) is None:
            properties = {"data": BytesAttr(data * (self.width or 1))}
            made = self.builder.value(simd.ConstantOp, (), ir_type(dtype, self.width), properties)
            known = self.constants[dtype, data] = Value(self, dtype, made)
        return known

    def lookup(self, table: NDArray[Any], index: Value) -> Value:
        dtype = from_numpy(table.dtype)
        assert dtype is not None
        type, properties = ir_type(dtype, self.width), {"table": BytesAttr(table.tobytes())}
        return self.value_of(self.builder.value(simd.LookupOp, [index.content], type, properties))

    def if_any(self, condition: Value, then: Callable[[], Values], otherwise: Values) -> Values:
        test, branches = self._any(condition), []
        for branch in (then, lambda: otherwise):
            with self._inside(Block()) as block:
                self.builder.emit(scf.YieldOp, _contents(branch()))
            branches.append(Region(block))
        types = [value.content.type for value in otherwise]
        op = self.builder.emit(scf.IfOp, [test], types, regions=branches)
        op.attributes["unlikely"] = UnitAttr()
        return [self.value_of(result) for result in op.results]

    def while_any(
        self, condition: Expansion, step: Callable[..., Values], values: Values
    ) -> Values:
        types = [value.content.type for value in values]
        with self._inside(Block(arg_types=types)) as before:
            test = self._any(condition(*map(self.value_of, before.args)))
            self.builder.emit(scf.ConditionOp, [test, *before.args])
        with self._inside(Block(arg_types=types)) as after:
            self.builder.emit(scf.YieldOp, _contents(step(*map(self.value_of, after.args))))
        regions = [Region(before), Region(after)]
        op = self.builder.emit(scf.WhileOp, _contents(values), types, regions=regions)
        return [self.value_of(result) for result in op.results]

    def call(self, function: Expansion, operands: Values, cold: bool) -> Value:
        arguments, width = _contents(operands), self.width
        lanes = self.target.vector_bytes // operands[0].dtype.size
        if not cold or width is None or width <= lanes:
            return self.value_of(self._call_helper(function, arguments, cold))
        parts = []
        for start in range(0, width, lanes):
            chosen = range(start, min(start + lanes, width))
            slices = [self._slice(argument, chosen) for argument in arguments]
            parts.append(self._call_helper(function, slices, cold))
        type = ir_type(dtype_of(parts[0]), width)
        return self.value_of(self.builder.value(simd.ConcatOp, parts, type))

    def known_number(self, value: Value) -> Any:
        owner = value.content.owner
        if isinstance(owner, simd.SplatOp):
            owner = owner.scalar.owner
        if not isinstance(owner, simd.ConstantOp):
            return None
        first, *others = owner.value.reshape(-1).tolist()
        return first if all(other == first for other in others) else None

    def before_cast(self, value: Value) -> Value:
        owner = value.content.owner
        is_cast = isinstance(owner, simd.ComputeOp) and owner.function_name.data == "cast"
        return self.value_of(owner.operands[0]) if is_cast else value

    def _any(self, condition: Value) -> SSAValue:
        if not self.is_vector:
            return condition.content
        properties = {"kind": keyword("any")}
        return self.builder.value(simd.MaskTestOp, [condition.content], BOOL_TYPE, properties)

    def _slice(self, vector: SSAValue, lanes: range) -> SSAValue:
        type = ir_type(dtype_of(vector), len(lanes))
        return self.builder.value(simd.ShuffleOp, [vector], type, {"lanes": integers(tuple(lanes))})

    @contextmanager
    def _inside(self, block: Block) -> Generator[Block]:
        outer_constants = dict(self.constants)
        with self.builder.inside(block):
            yield block
        self.constants = outer_constants

    def _call_helper(self, function: Expansion, arguments: list[SSAValue], cold: bool) -> SSAValue:
        dtype, width = item_of(arguments[0])
        item = f"{width}x{dtype}" if width else dtype.name
        name = f"{_HELPER_PREFIX}{function.__name__.lstrip('_')}.{item}"
        if name not in self.helpers:
            block = Block(arg_types=[argument.type for argument in arguments])
            builder = SimdBuilder(block, self.builder.location)
            machine = _BuildingMachine(builder, width, self.target, self.helpers)
            result = function(*map(machine.value_of, block.args)).content
            builder.emit(func.ReturnOp, [result])
            helper = func.FuncOp(name, (block.arg_types, [result.type]), Region(block), "private")
            helper.location = self.builder.location
            if cold:
                helper.attributes["cold"] = UnitAttr()
            self.helpers[name] = helper
        (type,) = self.helpers[name].function_type.outputs
        return self.builder.value(func.CallOp, arguments, type, {"callee": SymbolRefAttr(name)})
