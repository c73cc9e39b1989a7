"""The frame of a pass that reads a function and builds its new body in one walk."""

from collections.abc import Sequence
from typing import Generic, TypeVar, cast

from xdsl.ir import Block, Operation, Region, SSAValue

from cubelet.dialects import variable
from cubelet.dialects.constants import ConstantOp
from cubelet.dialects.dominance import reverse_postorder
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.types import item_of
from cubelet.passes.folding import FoldingBuilder
from cubelet.passes.static_ranges import launch_range
from cubelet.passes.structure import Function, is_constant, is_pure, terminator

Value = TypeVar("Value")


class Rebuilder(Generic[Value]):
    """`visit` says what becomes of each op. A `Value` is what an old value became."""

    builder_type: type[FoldingBuilder] = FoldingBuilder

    def __init__(self, function: Function) -> None:
        self.function = function
        self.values: dict[SSAValue, Value | SSAValue] = {}
        self.blocks: dict[Block, Block] = {}
        self.visited = 0
        self.order = reverse_postorder(function.body)
        self.builder = self.builder_type(self.new_block(self.order[0]), function.location)

    def visit(self, op: Operation) -> Sequence[Value | SSAValue]:
        raise NotImplementedError

    def new_block(self, old: Block) -> Block:
        self.blocks[old] = block = Block(arg_types=old.arg_types)
        for argument, new in zip(old.args, block.args, strict=True):
            new.name_hint = argument.name_hint
            self.values[argument] = new
        return block

    def rebuild(self) -> list[Block]:
        """The function's new blocks."""
        for old in self.order[1:]:
            self.new_block(old)
        self.visit_all(self.order[0])
        for old in self.order[1:]:
            with self.builder.inside(self.blocks[old]):
                self.visit_all(old)
        return [self.blocks[old] for old in self.order]

    def visit_all(self, block: Block, end: Operation | None = None) -> None:
        """Visit a block's ops, up to but without `end`."""
        op, builder, values = block.first_op, self.builder, self.values
        outer = builder.location
        while op is not None and op is not end:
            builder.location = op.location
            if is_constant(op):
                data = cast(ConstantOp, op).data
                values[op.results[0]] = builder.encoded(data, *item_of(op.results[0]))
            else:
                self.visited += 1
                for old, new in zip(op.results, self.visit(op), strict=True):
                    values[old] = new
                    if old.name_hint and isinstance(new, SSAValue) and not new.name_hint:
                        new.name_hint = old.name_hint
            op = op.next_op
        builder.location = outer

    def inline(
        self, block: Block, arguments: Sequence[Value | SSAValue] = ()
    ) -> list[Value | SSAValue]:
        """Visit a block where the builder stands, and return what its terminator passes on."""
        self.values.update(zip(block.args, arguments, strict=True))
        self.visit_all(block, end := terminator(block))
        return [self.values[value] for value in end.operands]

    def copy(self, op: Operation, operands: Sequence[SSAValue]) -> Sequence[SSAValue]:
        """The same op on new operands."""
        b = self.builder
        is_shape = isinstance(op, variable.ShapeOp)
        if is_shape and (extent := spec_of(operands[0]).shape[op.axis.value.data]) is not None:
            return (b.constant(extent),)
        if is_pure(op):
            value = b.pure(type(op), operands, op.results[0].type, op.properties)
            if known := launch_range(op):
                b.set_range(value, known)
            results = (value,)
        else:
            regions = [
                Region([self.copy_block(block) for block in region.blocks]) for region in op.regions
            ]
            new = b.emit(type(op), operands, op.result_types, op.properties, regions)
            new.attributes = dict(op.attributes)
            if op.successors:
                new.successors = [self.blocks[block] for block in op.successors]
            results = new.results
        return results

    def copy_block(self, old: Block) -> Block:
        with self.builder.inside(self.new_block(old)) as block:
            self.visit_all(old)
        return block
