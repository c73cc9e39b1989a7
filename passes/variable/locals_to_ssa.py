"""Turns cells into SSA values."""

from collections.abc import Iterable

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from cubelet.core.errors import CompileError
from cubelet.dialects import kernel, variable
from cubelet.dialects.builder import Builder
from cubelet.dialects.locations import source_of
from cubelet.dialects.storage_types import content_of
from cubelet.dialects.types import find_item
from cubelet.passes.structure import blocks_of, erase, functions, nested_ops, terminator, types_of

Contents = dict[SSAValue, SSAValue]
"""What each cell holds at one point of the program."""


class _Promoter:
    def __init__(self, function: Operation) -> None:
        self.assigned: dict[Operation, dict[SSAValue, None]] = {}
        """For each op with regions, the outer cells that are set inside it."""
        for op in nested_ops(function):
            if isinstance(op, variable.SetOp):
                cell, inner = op.operands[0], op
                home = cell.owner.parent
                while inner.parent is not home and (inner := inner.parent_op()) is not None:
                    self.assigned.setdefault(inner, {})[cell] = None

    def visit_block(self, block: Block, contents: Contents) -> None:
        for op in list(block.ops):
            if isinstance(op, variable.GetOp):
                op.results[0].replace_all_uses_with(self.content(op, contents))
                erase(op)
            elif isinstance(op, variable.SetOp):
                cell, value = op.operands
                contents[cell] = value
                erase(op)
            elif isinstance(op, variable.CellOp):
                if item := find_item(content_of(op.result)):
                    contents[op.result] = Builder.ahead_of(op).constant(0, *item)
                erase(op)
            elif isinstance(op, kernel.IfOp | scf.IfOp):
                self.visit_if(op, contents)
            elif isinstance(op, kernel.WhileOp | scf.WhileOp):
                self.visit_while(op, contents)
            elif op.regions:
                if op in self.assigned:
                    raise CompileError(f"{op.name} cannot set a cell from outside", source_of(op))
                for inner in blocks_of(op):
                    self.visit_block(inner, dict(contents))

    def content(self, op: variable.GetOp, contents: Contents) -> SSAValue:
        if (value := contents.get(op.operands[0])) is None:
            raise CompileError(
                "this cell may hold nothing here",
                source_of(op),
                "Set it in the block that declares it, and use it only in that block.",
            )
        return value

    def changed_cells(self, op: Operation, contents: Contents) -> list[SSAValue]:
        return [cell for cell in self.assigned.get(op, ()) if cell in contents]

    def run_block(
        self, block: Block, contents: Contents, cells: list[SSAValue], end: type[Operation]
    ) -> Contents:
        """Visit a region's block, whose terminator then also passes on what `cells` hold."""
        self.visit_block(block, inner := dict(contents))
        last = terminator(block)
        Builder.ahead_of(last).emit(end, (*last.operands, *(inner[cell] for cell in cells)))
        erase(last)
        return inner

    def visit_if(self, op: Operation, contents: Contents) -> None:
        cells = self.changed_cells(op, contents)
        if cells and not op.regions[1].blocks:
            op.regions[1].add_block(block := Block())
            Builder(block, op.location).emit(scf.YieldOp)
        for block in blocks_of(op):
            self.run_block(block, contents, cells, scf.YieldOp)
        self.replace(op, scf.IfOp, op.operands, cells, contents)

    def visit_while(self, op: Operation, contents: Contents) -> None:
        cells = self.changed_cells(op, contents)
        for block, end in zip(blocks_of(op), (scf.ConditionOp, scf.YieldOp), strict=True):
            carried = {cell: block.insert_arg(content_of(cell), len(block.args)) for cell in cells}
            for cell, argument in carried.items():
                argument.name_hint = cell.name_hint
            self.run_block(block, contents | carried, cells, end)
        initial = (*op.operands, *(contents[cell] for cell in cells))
        self.replace(op, scf.WhileOp, initial, cells, contents)

    def replace(
        self,
        op: Operation,
        op_type: type[Operation],
        operands: Iterable[SSAValue],
        cells: list[SSAValue],
        contents: Contents,
    ) -> None:
        """Replace `op` by one with the same regions and a further result for each cell."""
        regions = [
            Region([region.detach_block(0)] if region.blocks else []) for region in op.regions
        ]
        types = [*types_of(op.results), *map(content_of, cells)]
        new = Builder.ahead_of(op).emit(op_type, tuple(operands), types, regions=regions)
        new.attributes = op.attributes
        for old, result in zip(op.results, new.results, strict=False):
            old.replace_all_uses_with(result)
        contents.update(zip(cells, new.results[len(op.results) :], strict=True))
        erase(op)


def promote_cells(function: Operation) -> None:
    promoter = _Promoter(function)
    for block in blocks_of(function):
        promoter.visit_block(block, {})


class LocalsToSsaPass(ModulePass):
    """Replaces cells by SSA values, which `scf.if` and `scf.while` carry across regions.

    Needs: no exits but at the ends of regions. Ensures: no cell, `kernel.if` or `kernel.while`.
    Leaves: results that nothing uses, for `kernel-simplify`.
    """

    name = "variable-locals-to-ssa"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            promote_cells(function)
