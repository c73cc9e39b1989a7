"""The loops, switches and assertions of `scf` and `cf`."""

from collections.abc import Callable, Sequence

from xdsl.dialects import cf, memref, scf
from xdsl.ir import Block, Operation, SSAValue

from cubelet.core import messages
from cubelet.core.dtypes import I64
from cubelet.dialects.attributes import segments
from cubelet.dialects.builder import Builder
from cubelet.dialects.types import dtype_of
from cubelet.passes.rewriting import Patterns
from cubelet.passes.structure import body_ops, build_if, move_ops, terminator

PATTERNS = Patterns()


def inline(builder: Builder, block: Block, arguments: Sequence[SSAValue] = ()) -> list[SSAValue]:
    """Move a block's ops to the builder, and give the values that its terminator passes on."""
    for parameter, argument in zip(block.args, arguments, strict=True):
        parameter.replace_all_uses_with(argument)
    move_ops(body_ops(block), builder)
    return list(terminator(block).operands)


def require_positive(builder: Builder, step: SSAValue) -> None:
    is_positive = builder.compute("gt", step, builder.constant(0))
    builder.require(is_positive, "error", "a loop's step must be positive, but is {}", step)


def counted_loop(
    builder: Builder,
    bounds: Sequence[SSAValue],
    initial: Sequence[SSAValue],
    body: Callable[[SSAValue, list[SSAValue]], Sequence[SSAValue]],
) -> list[SSAValue]:
    """A `kernel.loop` that carries values from round to round."""
    cells = [builder.cell(value.type) for value in initial]
    for cell, value in zip(cells, initial, strict=True):
        builder.set(cell, value)
    with builder.loop(*bounds) as counter:
        for cell, value in zip(cells, body(counter, list(map(builder.get, cells))), strict=True):
            builder.set(cell, value)
    return list(map(builder.get, cells))


@PATTERNS.rule(scf.ForOp)
def for_loop(op: scf.ForOp, builder: Builder) -> Sequence[SSAValue]:
    def body(counter: SSAValue, carried: list[SSAValue]) -> Sequence[SSAValue]:
        return inline(builder, op.body.block, [builder.cast(counter, dtype_of(op.lb)), *carried])

    bounds = [builder.cast(bound, I64) for bound in (op.lb, op.ub, op.step)]
    require_positive(builder, bounds[2])
    return counted_loop(builder, bounds, op.iter_args, body)


@PATTERNS.rule(scf.IndexSwitchOp)
def index_switch(op: scf.IndexSwitchOp, builder: Builder) -> Sequence[SSAValue]:
    cases = list(zip(op.cases.get_values(), op.case_regions, strict=True))

    def choose(position: int) -> Sequence[SSAValue]:
        if position == len(cases):
            return inline(builder, op.default_region.block)
        number, region = cases[position]
        matches = builder.compute("eq", op.arg, builder.constant(number))
        return build_if(
            builder, matches, lambda: inline(builder, region.block), lambda: choose(position + 1)
        )

    return choose(0)


@PATTERNS.rule(scf.ExecuteRegionOp, memref.AllocaScopeOp)
def execute_region(op: Operation, builder: Builder) -> Sequence[SSAValue] | None:
    block = op.regions[0].first_block
    if block is None or block.next_block is not None or block.args:
        return None
    return inline(builder, block) if terminator(block).operand_types == op.result_types else None


@PATTERNS.rule(cf.SwitchOp)
def switch(op: cf.SwitchOp, builder: Builder) -> Sequence[SSAValue]:
    """Each case gets a block that tests for it."""
    block, region, dtype = op.parent, op.parent_region(), dtype_of(op.flag)
    assert block is not None and region is not None
    numbers = op.case_values.get_values() if op.case_values else ()
    for number, target, passed in zip(numbers, op.case_blocks, op.case_operand, strict=True):
        matches = builder.compute("eq", op.flag, builder.constant(dtype.wrap(number), dtype))
        region.insert_block_after(following := Block(), block)
        branch = builder.emit(
            cf.ConditionalBranchOp, (matches, *passed), (), segments(1, len(passed), 0)
        )
        branch.successors = [target, following]
        builder, block = Builder(following, op.location), following
    builder.emit(cf.BranchOp, op.default_operands).successors = [op.default_block]
    return []


@PATTERNS.rule(cf.AssertOp)
def assertion(op: cf.AssertOp, builder: Builder) -> Sequence[SSAValue]:
    builder.require(op.arg, "assertion", messages.literal(op.msg.data))
    return []
