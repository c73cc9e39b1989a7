"""xDSL's interpreter, with what kernels need: lanes, memory, a target, and launches."""

import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.interpreter import Interpreter, OpImplResult, PythonValues
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.utils.exceptions import InterpretationError
from xdsl.utils.scoped_dict import ScopedDict

from cubelet.core import abi
from cubelet.core.dtypes import DType
from cubelet.core.errors import CompileError, Error
from cubelet.core.plugins import plugins_for
from cubelet.core.recursion import more_frames
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.core.target import Target, find_target
from cubelet.dialects.entry import EntryOp
from cubelet.dialects.locations import source_of
from cubelet.dialects.storage_types import ArrayType, spec_of
from cubelet.dialects.types import find_item
from cubelet.dialects.variable.positions import Family
from cubelet.dialects.variable.storage import scalar_count
from cubelet.interpreter.lanes import Array, Lanes, Triple, coordinate
from cubelet.interpreter.memory import Access, Memory
from cubelet.interpreter.scheduler import Outline, Scheduler
from cubelet.lowering.scalar.evaluation import evaluate

# Cubes run together until they have this many lanes, or this much memory of their own.
_BATCH_LANES = 4096
_BATCH_BYTES = 1 << 26
_PYTHON_FRAMES_PER_CALL = 16


def interpret(module: ModuleOp, cpu: str = "") -> "Machine":
    """An interpreter for a verified module of any level, which gives the results of `cpu`."""
    return Machine(module, find_target(cpu))


class Machine(Interpreter):
    def __init__(self, module: ModuleOp, target: Target) -> None:
        super().__init__(module, index_bitwidth=64)
        self.target = target
        self.memory = Memory()
        self.lanes = Lanes()
        self.atomic_changes = 0
        """Grows whenever an atomic changes memory, which tells waiting from progress."""
        self.call_depth = 0
        self.symbols = {
            name.data: op
            for op in module.ops
            if isinstance(name := op.get_attr_or_prop("sym_name"), StringAttr)
        }
        self._outlines: dict[Region, Outline] = {}
        for plugin in plugins_for({op.dialect_name() for op in module.walk()}):
            if plugin.interpreter:
                self.register_implementations(plugin.load(plugin.interpreter)())

    def launch(
        self, name: str, cube_count: Triple, arguments: Sequence[Any], shared_bytes: int = 0
    ) -> None:
        """Run a kernel on scalars and NumPy arrays, which must match its parameters."""
        entry = cast(EntryOp, self.symbols[name])
        self._from_python(
            entry,
            arguments,
            lambda values: self.run_grid(entry, cube_count, values, shared_bytes) or (),
        )

    def call(self, name: str, arguments: Sequence[Any]) -> PythonValues:
        """Run a function. Scalars and arrays cross as NumPy's, and other values as they are."""
        function = self.symbols[name]
        return self._from_python(function, arguments, lambda values: self.call_op(function, values))

    @more_frames(_PYTHON_FRAMES_PER_CALL * abi.MAX_CALL_DEPTH)
    def _from_python(
        self, op: Operation, arguments: Sequence[Any], run: Callable[[PythonValues], PythonValues]
    ) -> PythonValues:
        memory, self.memory = self.memory, Memory()
        try:
            parameters = op.regions[0].blocks[0].args
            with np.errstate(all="ignore"):
                values = map(self._to_value, arguments, parameters)
                results = run((*values, *arguments[len(parameters) :]))  # The rest are weights.
            if signature := op.get_attr_or_prop("function_type"):
                return tuple(map(self._to_python, results, cast(Any, signature).outputs))
            return results
        except Error as error:
            raise error.with_traceback(None) from None
        finally:
            self.memory = memory

    def _to_value(self, argument: Any, parameter: SSAValue) -> Any:
        if isinstance(parameter.type, ArrayType):
            return self.memory.adopt(argument, parameter.type.data)
        item = find_item(parameter.type)
        return argument if item is None else np.asarray(argument, item.dtype.numpy)[None]

    def _to_python(self, value: Any, type: Attribute) -> Any:
        if isinstance(type, ArrayType):
            return self.memory.export(value, type.data)
        return value if find_item(type) is None else value[0]

    def run_grid(
        self, entry: EntryOp, cube_count: Triple, arguments: PythonValues, shared_bytes: int
    ) -> None:
        cubes, host, blocks = range(math.prod(cube_count)), self.lanes, self.memory.blocks
        per_cube, private = Lanes.in_each_cube(entry), shared_bytes + 1
        for op in self.outline(entry.body).place:
            if op.results and not op.operands and isinstance(op.results[0].type, ArrayType):
                spec = spec_of(op.results[0])
                copies = {"shared": 1, "local": per_cube}.get(spec.space, 0)
                private += copies * (scalar_count(op.results[0]) or 0) * spec.dtype.size
        batch = max(min(_BATCH_LANES // per_cube, _BATCH_BYTES // private), 1)
        try:
            for first in cubes[::batch]:
                self.lanes = Lanes(entry, cube_count, cubes[first : first + batch], shared_bytes)
                self.memory.blocks = blocks.copy()
                self.run_body(entry.body, arguments)
        finally:
            self.lanes, self.memory.blocks = host, blocks

    def run_body(self, body: Region, arguments: PythonValues) -> PythonValues:
        """Run a kernel or a function in the active lanes."""
        storage, self.lanes.storage = self.lanes.storage, {}
        self.push_scope()
        try:
            return Scheduler(self, self.outline(body)).run(body.blocks[0], arguments)
        finally:
            self.pop_scope()
            self.lanes.storage = storage

    def outline(self, body: Region) -> Outline:
        if body not in self._outlines:
            self._outlines[body] = Outline(body)
        return self._outlines[body]

    @property
    def values(self) -> ScopedDict[SSAValue, Any]:
        return self._ctx

    def step(self, op: Operation, inputs: PythonValues) -> OpImplResult:
        # xDSL's own dispatch prints the whole module for each call that an error passes through.
        if (found := self._impls._impl_dict.get(type(op))) is None:
            raise CompileError(f"the interpreter has no rule for {op.name}", source_of(op))
        functions, rule = found
        try:
            return rule(functions, self, op, inputs)
        except InterpretationError as error:
            raise CompileError(f"cannot interpret {op.name}: {error}", source_of(op)) from None

    def compute(self, function: str, operands: Sequence[Array], result: DType) -> Array:
        return evaluate(SCALAR_OPS[function], operands, result, self.target)

    def position(self, family: Family, axis: int | None) -> Array:
        """The value of a position builtin."""
        lanes = self.lanes
        dim, count = lanes.kernel.cube_dim, lanes.cube_count
        if family in ("cube_dim", "cube_count"):
            extents = dim if family == "cube_dim" else count
            return np.array([math.prod(extents) if axis is None else extents[axis]], np.int64)
        if family != "absolute_pos":
            number = lanes.unit if family == "unit_pos" else lanes.cube + lanes.cubes.start
            extents = dim if family == "unit_pos" else count
            return number if axis is None else coordinate(number, extents, axis)
        if axis is not None:
            return self.position("cube_pos", axis) * dim[axis] + self.position("unit_pos", axis)
        x, y, z = (self.position(family, axis) for axis in range(3))
        return x + count[0] * dim[0] * (y + count[1] * dim[1] * z)

    def actors(self, op: Operation) -> Array:
        """The lanes that perform an op's effect: one for each cube, outside `kernel.units`."""
        entry, parent = self.lanes.entry, op.parent_op()
        if entry is None or not self.outline(entry.body).has_units:
            return self.lanes.rows
        while parent is not None and parent.name != "kernel.units":
            parent = parent.parent_op()
        return self.lanes.leaders(self.lanes.cube) if parent is None else self.lanes.rows

    def access(
        self,
        op: Operation,
        array: SSAValue,
        rows: Array,
        offsets: Array,
        mask: Array | None = None,
        margin: int = 0,
    ) -> Access:
        reference, dtype = self.values[array], spec_of(array).dtype
        return Access(self.memory, self.lanes, op, reference, dtype, rows, offsets, mask, margin)
