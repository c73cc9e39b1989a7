"""Makes the arithmetic and the checks of every array access explicit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.core import messages
from cubelet.core.arrays import ArraySpec
from cubelet.core.errors import CompileError
from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import string
from cubelet.dialects.builder import Builder
from cubelet.dialects.locations import source_of
from cubelet.dialects.storage_types import ArrayType, spec_of
from cubelet.dialects.types import INDEX_TYPE, item_of
from cubelet.dialects.variable.origins import label_of, roots_of
from cubelet.passes.structure import Function, constant_integer, erase, functions, nested_ops


@dataclass(frozen=True)
class _Window:
    """Where an array's items lie within a root: a parameter or an allocation."""

    roots: Sequence[SSAValue]
    offset: SSAValue | None
    shape: Sequence[SSAValue]
    strides: Sequence[SSAValue]
    label: str
    choice: SSAValue | None = None
    """Which of several roots it is, by the number that the flattener gives each."""


class Origin(NamedTuple):
    """The access that a flat one came from, as its author wrote it."""

    array: SSAValue
    label: str
    indices: Sequence[SSAValue]


def _strides(
    builder: Builder, spec: ArraySpec, shape: Sequence[SSAValue], stored: Callable[[int], SSAValue]
) -> list[SSAValue]:
    """The strides that the layout implies, and the `stored` ones elsewhere."""
    strides: list[SSAValue] = []
    for axis in reversed(range(spec.rank)):
        if spec.layout != "strided" and not strides:
            strides.append(builder.constant(spec.item_width or 1))
        elif spec.layout == "dense":
            strides.append(_times(builder, shape[axis + 1], strides[-1]))
        else:
            strides.append(stored(axis))
    return strides[::-1]


def _times(builder: Builder, index: SSAValue, stride: SSAValue) -> SSAValue:
    return index if constant_integer(stride) == 1 else builder.compute("mul", index, stride)


def _plus(builder: Builder, offset: SSAValue | None, more: SSAValue) -> SSAValue:
    return more if offset is None else builder.compute("add", offset, more)


class _Flattener:
    def __init__(self, function: Function) -> None:
        self.ops = nested_ops(function)
        self.function = function
        self.is_kernel = isinstance(function, kernel.FuncOp)
        self.is_checked = not (isinstance(function, kernel.FuncOp) and function.unchecked)
        self.windows: dict[SSAValue, _Window] = {}
        self.fields: dict[SSAValue, list[SSAValue]] = {}
        """The cells that replace one that held an array: choice, offset, extents and strides."""
        self.numbers: dict[SSAValue, int] = {}
        self.origins: dict[Operation, Origin] = {}

    def run(self) -> None:
        if self.is_kernel:
            self.hoist_roots()
        replaced = [op for op in self.ops if self.visit(op, Builder.ahead_of(op))]
        for op in reversed(replaced):
            if op.results and op.results[0].first_use is not None:
                raise CompileError("only a cell can carry an array in a kernel", source_of(op))
            erase(op)

    def hoist_roots(self) -> None:
        """Shared arrays exist once, and any array that a cell refers to must be visible there."""
        block = self.function.body.block
        for op in reversed(self.ops):
            if (
                isinstance(op, variable.AllocationOp | variable.ParameterOp)
                and op.parent is not block
            ):
                op.detach()
                assert block.first_op is not None
                block.insert_op_before(op, block.first_op)

    def window(self, array: SSAValue, builder: Builder) -> _Window:
        if (known := self.windows.get(array)) is not None:
            return known
        op, spec = array.owner, spec_of(array)
        if self.is_kernel and isinstance(op, Operation) and op.next_op is not None:
            builder = Builder.ahead_of(op.next_op)
        shape = [builder.shape(array, axis) for axis in range(spec.rank)]
        strides = _strides(builder, spec, shape, lambda axis: builder.stride(array, axis))
        window = _Window([array], None, shape, strides, label_of(array))
        if builder.before is not None and builder.before.parent is op.parent and self.is_kernel:
            self.windows[array] = window
        return window

    def visit(self, op: Operation, builder: Builder) -> bool:
        """Build what replaces `op`, if anything does."""
        if isinstance(op, variable.AccessOp):
            return self.access(op, builder)
        if isinstance(op, variable.SliceOp):
            self.slice(op, builder)
        elif not self.is_kernel:
            return False
        elif isinstance(op, variable.ShapeOp | variable.StrideOp):
            window = self.window(op.array, builder)
            values = window.shape if isinstance(op, variable.ShapeOp) else window.strides
            op.result.replace_all_uses_with(values[op.axis.value.data])
        elif isinstance(op, variable.ViewOp):
            if spec_of(op.array).dtype is not spec_of(op.result).dtype:
                raise CompileError("a view in a kernel cannot change its type", source_of(op))
            source = self.window(op.array, builder)
            offset = _plus(builder, source.offset, op.offset)
            label = label_of(op.result)
            self.windows[op.result] = replace(
                source, offset=offset, shape=op.extents, strides=op.strides, label=label
            )
        else:
            return self.cell_op(op, builder)
        return True

    def slice(self, op: variable.SliceOp, builder: Builder) -> None:
        source, axis = self.window(op.array, builder), op.axis.value.data
        bounds = (builder.constant(0), op.start, op.end, source.shape[axis])
        if self.is_checked:
            a, b, c = (builder.compute("le", *bounds[i : i + 2]) for i in range(3))
            place = messages.literal(f"axis {axis} of {source.label}")
            template = f"slice [{{}}, {{}}) is out of bounds for {place} with extent {{}}"
            inside = builder.compute("and", builder.compute("and", a, b), c)
            builder.require(inside, "index", template, *bounds[1:])
        offset = _plus(builder, source.offset, _times(builder, op.start, source.strides[axis]))
        shape = list(source.shape)
        shape[axis] = builder.compute("sub", op.end, op.start)
        if self.is_kernel:
            label = label_of(op.result)
            self.windows[op.result] = replace(source, offset=offset, shape=shape, label=label)
        else:
            operands = (op.array, offset, *shape, *source.strides)
            op.result.replace_all_uses_with(
                builder.value(variable.ViewOp, operands, op.result.type)
            )

    def cell_op(self, op: Operation, builder: Builder) -> bool:
        """Replace a cell that holds an array by cells that hold its window."""
        if isinstance(op, variable.LocalOp) and isinstance(
            held := op.result.type.content, ArrayType
        ):
            count = 2 + 2 * held.data.rank
            self.fields[op.result] = [builder.cell(INDEX_TYPE) for _ in range(count)]
        elif isinstance(op, variable.SetOp) and op.cell in self.fields:
            window = self.window(op.value, builder)
            choice = window.choice or builder.constant(self.number(window.roots[0]))
            values = (choice, window.offset or builder.constant(0), *window.shape, *window.strides)
            for cell, value in zip(self.fields[op.cell], values, strict=True):
                builder.set(cell, value)
        elif isinstance(op, variable.GetOp) and op.cell in self.fields:
            choice, offset, *stored = map(builder.get, self.fields[op.cell])
            spec, roots = spec_of(op.result), roots_of(op.cell)
            if not roots:
                raise CompileError("this cell never holds an array", source_of(op))
            shape = [
                stored[axis] if extent is None else builder.constant(extent)
                for axis, extent in enumerate(spec.shape)
            ]
            strides = _strides(builder, spec, shape, lambda axis: stored[spec.rank + axis])
            label = label_of(op.result)
            self.windows[op.result] = _Window(roots, offset, shape, strides, label, choice)
        else:
            return False
        return True

    def number(self, root: SSAValue) -> int:
        return self.numbers.setdefault(root, len(self.numbers))

    def access(self, op: variable.AccessOp, builder: Builder) -> bool:
        if op.flat and op.array not in self.windows:
            return False
        window, indices = self.window(op.array, builder), op.indices
        if op.flat:
            offset = _plus(builder, window.offset, indices[0])
        else:
            offset = window.offset
            for index, stride in zip(indices, window.strides, strict=True):
                offset = _plus(builder, offset, _times(builder, index, stride))
            if self.is_checked:
                self.check(op, window, builder)
        result = self.dispatch(op, window, window.roots, offset or builder.constant(0), builder)
        if result is not None:
            op.results[0].replace_all_uses_with(result)
        return True

    def check(self, op: variable.AccessOp, window: _Window, builder: Builder) -> None:
        checks = list(enumerate(op.indices))
        moved = op.value if isinstance(op, variable.WriteOp) else op.results[0]
        if (run := item_of(moved).width) and not spec_of(op.array).item_width:
            axis, first = checks[-1]
            checks.append((axis, builder.compute("add", first, builder.constant(run - 1))))
        for axis, index in checks:
            place = window.label if len(window.shape) == 1 else f"axis {axis} of {window.label}"
            builder.emit(
                kernel.CheckIndexOp, (index, window.shape[axis]), (), {"place": string(place)}
            )

    def dispatch(
        self,
        op: variable.AccessOp,
        window: _Window,
        roots: Sequence[SSAValue],
        offset: SSAValue,
        builder: Builder,
    ) -> SSAValue | None:
        """The flat form of `op`, on whichever of `roots` the window has chosen."""
        root = roots[0]
        if len(roots) == 1:
            return self.flat_access(op, window, root, offset, builder)
        assert window.choice is not None
        result = builder.cell(op.results[0].type) if op.results else None

        def branch(roots: Sequence[SSAValue]) -> None:
            if (value := self.dispatch(op, window, roots, offset, builder)) and result:
                builder.set(result, value)

        is_first = builder.compute("eq", window.choice, builder.constant(self.number(root)))
        with builder.when(is_first) as choice:
            branch(roots[:1])
        with builder.otherwise(choice):
            branch(roots[1:])
        return builder.get(result) if result else None

    def flat_access(
        self,
        op: variable.AccessOp,
        window: _Window,
        root: SSAValue,
        offset: SSAValue,
        builder: Builder,
    ) -> SSAValue | None:
        if isinstance(op, variable.WriteOp):
            result = builder.write(op.value, root, offset, flat=True, streaming=bool(op.streaming))
        elif isinstance(op, variable.AtomicOp):
            result = builder.atomic(op.kind.data, root, (offset,), *op.values, flat=True)
        else:
            result = builder.read(root, offset, width=item_of(op.results[0]).width, flat=True)
        if not op.flat:
            made = builder.block.last_op if builder.before is None else builder.before.prev_op
            assert made is not None
            self.origins[made] = Origin(op.array, window.label, tuple(op.indices))
        return result


def flatten(function: Function) -> dict[Operation, Origin]:
    """Flatten a function's accesses, and tell where each that was not flat already came from."""
    flattener = _Flattener(function)
    flattener.run()
    return flattener.origins


class FlattenAccessesPass(ModulePass):
    """Turns each access into `kernel.check_index` ops, index arithmetic and a flat access.

    Needs: parameters as `variable` ops, and cells not yet in SSA form. Ensures: every access is
    flat; in kernels it goes straight to a parameter or an allocation, which stand in the outermost
    block, and no slice, view or cell of arrays is left.
    """

    name = "variable-flatten-accesses"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            flatten(function)
