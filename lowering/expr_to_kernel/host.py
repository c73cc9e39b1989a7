"""Builds the host function: extents, scalars, memory, launches and control flow."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from typing import cast

from xdsl.dialects import cf, func
from xdsl.dialects.builtin import ArrayAttr, FunctionType, SymbolRefAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from cubelet.core import dims, messages
from cubelet.core.abi import ALIGNMENT, MAX_MESSAGE_VALUES
from cubelet.core.arrays import ArraySpec
from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import BOOL, F64, I64
from cubelet.core.weights import Weight
from cubelet.dialects import kernel, ssa, variable
from cubelet.dialects.attributes import integer, segments, string
from cubelet.dialects.expr import GroupOp
from cubelet.dialects.kernel.host import BLOCK_TYPE
from cubelet.dialects.ssa import spec_of
from cubelet.dialects.storage_types import ArrayType, array_type
from cubelet.dialects.types import INDEX_TYPE, ir_type
from cubelet.lowering.expr_to_kernel.constants import weight_of
from cubelet.lowering.expr_to_kernel.effects import EFFECTS
from cubelet.lowering.expr_to_kernel.emitter import Buffer, Emitter
from cubelet.lowering.expr_to_kernel.kernels import Kernel, flat_type
from cubelet.lowering.expr_to_kernel.stages import nests_of
from cubelet.passes.expr.estimate import bytes_of
from cubelet.passes.expr.liveness import Liveness, is_array, is_owned, overwritten_by
from cubelet.passes.expr.nests import layout_of
from cubelet.passes.expr.plan_memory import slot_sizes
from cubelet.passes.expr.positions import row_major
from cubelet.passes.expr.report import kernel_groups

_LITERAL_RUN = 64


def _shaped_type(value: SSAValue) -> Attribute:
    dtype, shape = spec_of(value)
    return array_type(ArraySpec(dtype, (None,) * len(shape), "output")) if shape else ir_type(dtype)


class HostBuilder:
    """A tensor of rank 0 becomes a scalar, and any other a flat array."""

    def __init__(
        self, function: ssa.FuncOp, kernel_for: Callable[[GroupOp], Kernel], is_timed: bool = False
    ) -> None:
        self.function, self.kernel_for = function, kernel_for
        self.timed = {g: n for n, g in enumerate(kernel_groups(function))} if is_timed else None
        self.times: SSAValue | None = None
        self.liveness = Liveness(function)
        self.definitions = ssa.symbol_definitions(function)
        self.blocks = {block: Block() for block in function.body.blocks}
        self.body = Region([self.blocks[function.entry]])
        self.emit = Emitter(self.blocks[function.entry], function.location, {}.__getitem__)
        self.values: dict[SSAValue, SSAValue] = {}
        self.weights: dict[Weight, SSAValue] = {}
        self.result_types: list[Attribute] = []
        self.in_arena: set[SSAValue] = set()
        self.arena: tuple[SSAValue, dict[int, SSAValue]] | None = None
        """The memory of the block's slots, once it is needed, and the offset of each."""

    def build(self) -> func.FuncOp:
        function, emit = self.function, self.emit
        self.enter_function()
        if self.timed is not None:
            self.times = self.parameter("times", array_type(ArraySpec(I64, (None,), "output")))
        for block, made in self.blocks.items():
            if block is not function.entry:
                self.enter_block(block, made)
            with emit.inside(made):
                self.release_all(
                    [x for x in block.args if (block, x) not in self.liveness.last_reader], block
                )
                for op in block.ops:
                    emit.location = op.location
                    self.lower(op)
        signature = FunctionType.from_lists(
            self.blocks[function.entry].arg_types, self.result_types
        )
        op = func.FuncOp(function.sym_name.data, signature, self.body)
        op.location = function.location
        if self.weights:
            op.attributes["weights"] = ArrayAttr(string(each.to_text()) for each in self.weights)
        return op

    def parameter(self, name: str, type: Attribute) -> SSAValue:
        entry = self.blocks[self.function.entry]
        value = entry.insert_arg(type, len(entry.args))
        value.name_hint = name if name.isascii() and value.is_valid_name(name) else None
        return value

    def enter_function(self) -> None:
        function, emit = self.function, self.emit
        arrays: list[tuple[str, SSAValue, SSAValue]] = []
        for value, (name, (dtype, shape), layout) in zip(
            function.entry.args, function.parameters, strict=True
        ):
            if layout == "scalar":
                self.values[value] = self.parameter(name, ir_type(dtype))
                continue
            space = "output" if value.index in function.updates or layout == "memory" else "input"
            layout = "dense" if layout == "memory" else layout
            array = self.parameter(
                name, array_type(ArraySpec(dtype, (None,) * len(shape), space, layout))
            )
            arrays.append((name, value, array))
            for axis, symbol in enumerate(map(dims.name_of, shape)):
                if symbol and symbol not in emit.symbols:
                    emit.symbols[symbol] = emit.pure(
                        variable.ShapeOp, (array,), INDEX_TYPE, _axis(axis)
                    )
        for name, value, array in arrays:
            shape = spec_of(value).shape
            self.check_shape(name, array, shape)
            if not shape:
                self.values[value] = emit.read(array)
            elif layout_of(value) == "dense":
                space = cast(ArrayType, array.type).data.space
                self.values[value] = self.view(
                    array, 0, (spec_of(value).size,), flat_type(value, space)
                )
            else:
                self.values[value] = array

    def check_shape(
        self, name: str, array: SSAValue, shape: Shape, fault: str = "mismatch"
    ) -> None:
        emit = self.emit
        given = [
            emit.pure(variable.ShapeOp, (array,), INDEX_TYPE, _axis(i)) for i in range(len(shape))
        ]
        matches = emit.constant(True, BOOL)
        for extent, wanted in zip(given, map(emit.dim, shape), strict=True):
            if extent is not wanted:
                matches = emit.compute("and", matches, emit.compute("eq", extent, wanted))
        if matches not in emit.constants:
            start = messages.literal(f"'{name}' must have the shape {list(shape)}")
            shown = given[:MAX_MESSAGE_VALUES]
            emit.require(matches, fault, f"{start}, not [{', '.join(['{}'] * len(shown))}]", *shown)

    def own_symbols(self, block: Block) -> dict[str, tuple[int, int]]:
        """The symbols that a block's arguments define, each with an argument and an axis."""
        found: dict[str, tuple[int, int]] = {}
        for value in block.args:
            for axis, name in enumerate(map(dims.name_of, spec_of(value).shape)):
                if name and self.definitions[name] is value:
                    found.setdefault(name, (value.index, axis))
        return found

    def enter_block(self, block: Block, made: Block) -> None:
        self.body.add_block(made)
        made.name_hint = block.name_hint
        for value in block.args:
            type = flat_type(value) if is_array(value) else ir_type(spec_of(value).dtype)
            self.values[value] = made.insert_arg(type, len(made.args))
        for name in self.own_symbols(block):
            self.emit.symbols[name] = made.insert_arg(INDEX_TYPE, len(made.args))

    def view(
        self, array: SSAValue, offset: SSAValue | int, shape: Shape, type: Attribute
    ) -> SSAValue:
        start = self.emit.constant(offset) if isinstance(offset, int) else offset
        operands = (array, start, *map(self.emit.dim, (*shape, *row_major(shape))))
        return self.emit.pure(variable.ViewOp, operands, type)

    def value(self, tensor: SSAValue) -> SSAValue:
        """Weights become parameters only when they are used, so a packed one is not kept twice."""
        if tensor in self.values or (weight := weight_of(tensor)) is None:
            return self.values[tensor]
        if weight not in self.weights:
            self.weights[weight] = self.parameter(weight.name, flat_type(tensor, "input"))
        array = self.weights[weight]
        return array if is_array(tensor) else self.emit.read(array, self.emit.constant(0))

    def allocate(self, tensor: SSAValue) -> SSAValue:
        self.check_size(tensor)
        block = self.emit.value(kernel.AllocateOp, (self.emit.dim(bytes_of(tensor)),), BLOCK_TYPE)
        return self.view(block, 0, (spec_of(tensor).size,), flat_type(tensor))

    def check_size(self, tensor: SSAValue) -> None:
        """A sum or a product of extents can wrap around."""
        emit, (dtype, shape) = self.emit, spec_of(tensor)
        size = emit.constant(dtype.size, F64)
        for extent in shape:
            size = emit.compute("mul", size, self.without_wrapping(extent))
        fits = emit.compute("lt", size, emit.constant(2.0**56, F64))
        if emit.integer(fits) != 1:
            message = "an array of {:.3g} bytes is too big"
            emit.once(("fits", fits), lambda: emit.require(fits, "value", message, size))

    def without_wrapping(self, extent: Dim) -> SSAValue:
        """An extent in f64."""
        emit, total = self.emit, self.emit.constant(0.0, F64)
        for atoms, coefficient in dims.terms_of(extent):
            term = emit.constant(float(coefficient), F64)
            for atom in atoms:
                term = emit.compute("mul", term, emit.cast(emit.atom(atom), F64))
            total = emit.compute("add", total, term)
        return total

    def slot(self, tensor: SSAValue, number: int, block: Block) -> SSAValue:
        emit = self.emit
        if self.arena is None:
            end, offsets = emit.constant(0), dict[int, SSAValue]()
            for slot, sizes in slot_sizes(block).items():
                offsets[slot], size = end, emit.constant(0)
                for each in dict.fromkeys(sizes):
                    size = emit.compute("max", size, emit.dim(each))
                size = emit.compute("add", size, emit.constant(ALIGNMENT - 1))
                end = emit.compute("add", end, emit.compute("and", size, emit.constant(-ALIGNMENT)))
            self.arena = emit.value(kernel.AllocateOp, (end,), BLOCK_TYPE), offsets
        self.check_size(tensor)
        self.in_arena.add(tensor)
        return self.view(
            self.arena[0], self.arena[1][number], (spec_of(tensor).size,), flat_type(tensor)
        )

    def release(self, tensor: SSAValue) -> None:
        is_allocated = tensor not in self.in_arena and tensor.owner is not self.function.entry
        if is_array(tensor) and is_allocated and is_owned(tensor, self.function):
            self.emit.emit(kernel.ReleaseOp, (self.values[tensor],))

    def release_all(self, tensors: Sequence[SSAValue], block: Block) -> None:
        for tensor in dict.fromkeys(tensors):
            if tensor not in self.liveness.live_out[block]:
                self.release(tensor)

    def lower(self, op: Operation) -> None:
        emit, block = self.emit, cast(Block, op.parent)
        if op.next_op is None:
            return self.leave(op, block)
        if isinstance(op, GroupOp) and not op.ahead:
            self.compute_scalars(op) if op.is_scalar else self.launch_group(op, block)
        elif isinstance(op, ssa.LaunchOp):
            self.launch_kernel(op)
        elif isinstance(op, ssa.LoadConstantOp) and op.value is not None:
            self.values[op.result] = self.literal(op)
        elif isinstance(op, ssa.BindOp):
            emit.symbols[op.symbol.data] = size = self.value(op.source)
            message = "an extent or a position cannot be negative, but is {}"
            emit.require(emit.compute("ge", size, emit.constant(0)), "value", message, size)
        elif type(op) in EFFECTS:
            EFFECTS[type(op)](self, op)
        elif isinstance(op, ssa.CheckOp):
            emit.emit(kernel.AssertOp, [self.value(x) for x in op.operands], (), op.properties)
        taken = {op.operands[place] for place in overwritten_by(op).values()}
        dead = (x for x in (*op.operands, *op.results) if x not in taken)
        self.release_all([x for x in dead if self.liveness.dies_at(x, op)], block)

    def literal(self, op: ssa.LoadConstantOp) -> SSAValue:
        emit, dtype, data = self.emit, spec_of(op.result).dtype, op.value
        assert data is not None
        if not data.shape:
            return emit.constant(data, dtype)
        array = self.allocate(op.result)
        for start in range(0, data.size, _LITERAL_RUN):
            run = data.reshape(-1)[start : start + _LITERAL_RUN]
            emit.write(emit.constant(run, dtype, len(run)), array, emit.constant(start), flat=True)
        return array

    def compute_scalars(self, group: GroupOp) -> None:
        emit = self.emit
        for given, own in zip(group.inputs, group.body.block.args, strict=True):
            emit.scalars[own] = value = self.value(given)
            emit.buffers[own] = Buffer(value)
            for axis in range(spec_of(given).rank * (layout_of(given) != "dense")):
                emit.symbols[f"${own.index}.{axis}"] = emit.stride(value, axis)
        for nest in nests_of(group, on_host=True)[0]:
            emit.scalars[nest.node.result] = emit.term(nest.values[0])
        for result, node in zip(group.results, group.yielded, strict=True):
            self.values[result] = emit.scalars[node.result]

    def launch(self, name: str, grid: Sequence[SSAValue], arguments: Sequence[SSAValue]) -> None:
        properties = {
            "kernel": SymbolRefAttr(name),
            **segments(1, 1, 1, len(grid) - 3, len(arguments)),
        }
        self.emit.emit(kernel.LaunchOp, (*grid, *arguments), (), properties)

    def inherit(self, result: SSAValue, operand: SSAValue) -> None:
        self.values[result] = self.values[operand]
        if operand in self.in_arena or operand.owner is self.function.entry:
            self.in_arena.add(result)

    def launch_group(self, group: GroupOp, block: Block) -> None:
        emit, arguments = self.emit, [self.value(x) for x in group.inputs]
        for result, node in zip(group.results, group.yielded, strict=True):
            if "into" in node.metadata:
                self.inherit(result, group.inputs[node.metadata["into"]])
            else:
                slot = node.metadata.get("slot")
                memory = self.allocate(result) if slot is None else self.slot(result, slot, block)
                self.values[result] = memory
                arguments.append(memory)
        if any(spec_of(result).size != 0 for result in group.results):
            op, integers, counts, shared = self.kernel_for(group)
            grid: list[Dim] = [*counts, shared] if shared != 0 else [*counts]
            arguments += map(emit.dim, integers)
            with self.timing(group):
                self.launch(op.sym_name.data, [*map(emit.dim, grid)], arguments)
        for result in group.results:
            if not is_array(result):
                self.take_scalar(result, self.values[result])

    @contextmanager
    def timing(self, group: GroupOp) -> Generator[None]:
        emit = self.emit
        if self.timed is None or self.times is None:
            yield
            return
        start = emit.value(kernel.ClockOp, (), INDEX_TYPE)
        yield
        elapsed = emit.compute("sub", emit.value(kernel.ClockOp, (), INDEX_TYPE), start)
        for column, amount in enumerate((elapsed, emit.constant(1))):
            place = emit.constant(2 * self.timed[group] + column)
            emit.write(emit.compute("add", emit.read(self.times, place), amount), self.times, place)

    def take_scalar(self, result: SSAValue, memory: SSAValue) -> None:
        self.values[result] = self.emit.read(memory, self.emit.constant(0), flat=True)
        if result not in self.in_arena:
            self.emit.emit(kernel.ReleaseOp, (memory,))

    def launch_kernel(self, op: ssa.LaunchOp) -> None:
        """A scalar that the kernel takes as an array gets memory for the launch."""
        emit, boxes, arguments = self.emit, dict[int, SSAValue](), list[SSAValue]()
        for type, place in zip(
            op.callee.body.block.arg_types, op.binding.get_values(), strict=True
        ):
            value = self.value(tensor := op.arguments[place])
            if isinstance(type, ArrayType):
                if not is_array(tensor) and place not in boxes:
                    boxes[place] = self.allocate(tensor)
                    emit.write(value, boxes[place], emit.constant(0), flat=True)
                dense = array_type(type.data._replace(layout="dense"))
                value = self.view(boxes.get(place, value), 0, spec_of(tensor).shape, dense)
            arguments.append(value)
        grid = [self.value(x) for x in op.operands[:4]]
        self.launch(op.kernel.root_reference.data, grid, arguments)
        for result, place in zip(op.results, op.written, strict=True):
            if place in boxes:
                self.take_scalar(result, boxes.pop(place))
            else:
                self.inherit(result, op.arguments[place])
        for box in boxes.values():
            emit.emit(kernel.ReleaseOp, (box,))

    def leave(self, op: Operation, block: Block) -> None:
        emit = self.emit
        if self.arena and not isinstance(op, ssa.ReturnOp):
            emit.emit(kernel.ReleaseOp, (self.arena[0],))
        self.arena = None
        if isinstance(op, ssa.ReturnOp):
            made = self.give_back(op)
        elif isinstance(op, ssa.BranchOp):
            edges = [self.edge(op, *edge) for edge in ssa.edges_of(op)]
            made = cf.ConditionalBranchOp(self.value(op.condition), *edges[0], *edges[1])
        else:
            target, values = self.edge(op, *ssa.edges_of(op)[0])
            made = cf.BranchOp(target, *values)
        made.location = op.location
        emit.insert(made)

    def edge(
        self, op: Operation, target: Block, passed: Sequence[SSAValue]
    ) -> tuple[Block, list[SSAValue]]:
        """What only the other edge needs is released in a block between."""
        emit, block = self.emit, cast(Block, op.parent)
        extents = (spec_of(passed[i]).shape[axis] for i, axis in self.own_symbols(target).values())
        values = [*map(self.value, passed), *map(emit.dim, extents)]
        held = dict.fromkeys((*self.liveness.live_out[block], *op.operands))
        with emit.inside(between := Block()):
            for x in held:
                if x not in self.liveness.live_in[target] and x not in passed:
                    self.release(x)
            if between.first_op is None:
                return self.blocks[target], values
            emit.insert(cf.BranchOp(self.blocks[target], *values))
        self.body.add_block(between)
        return between, []

    def give_back(self, op: ssa.ReturnOp) -> Operation:
        updates, entry = self.function.updates, self.blocks[self.function.entry]
        first = len(op.values) - len(updates)
        for position, tensor in zip(updates, op.values[first:], strict=True):
            if not is_array(tensor):
                self.emit.write(self.value(tensor), entry.args[position])
        results = [
            self.view(self.value(x), 0, spec_of(x).shape, _shaped_type(x))
            if is_array(x)
            else self.value(x)
            for x in op.values[:first]
        ]
        self.result_types = [value.type for value in results]
        return func.ReturnOp(*results)


def _axis(axis: int) -> dict[str, Attribute]:
    return {"axis": integer(axis)}
