"""Uniformity analysis: which values may differ between the units that compute them together."""

from collections.abc import Iterable, Iterator, Sequence

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from cubelet.dialects import kernel, variable
from cubelet.dialects.storage_types import spec_of
from cubelet.passes.structure import kernels, nested_ops

SAME_IN_A_SUBCUBE = (variable.SubcubeReduceOp, variable.SubcubeBallotOp)


def is_unit_position(op: object) -> bool:
    return isinstance(op, variable.PositionOp) and op.FAMILY == "unit_pos"


def is_private(op: Operation) -> bool:
    """Whether each unit may get its own result from `op`, even from the same operands."""
    if isinstance(op, variable.ReadOp):
        return spec_of(op.operands[0]).space == "local"
    is_own = isinstance(op, variable.AtomicOp | variable.SubcubeOp) or is_unit_position(op)
    return is_own and bool(op.results)


def _affected(op: Operation, operand: int) -> Iterator[SSAValue]:
    """The values that vary if that operand of `op` does."""
    parent = op.parent_op()
    if isinstance(op, scf.WhileOp):
        yield op.regions[0].block.args[operand]
    elif isinstance(op, scf.ConditionOp) and parent is not None:
        if operand == 0:
            # Units leave in different rounds. Those still inside agree as they did before.
            yield from parent.results
        else:
            yield parent.results[operand - 1]
            yield parent.regions[1].block.args[operand - 1]
    elif isinstance(op, scf.YieldOp) and parent is not None:
        is_loop = isinstance(parent, scf.WhileOp)
        yield (parent.regions[0].block.args if is_loop else parent.results)[operand]
    else:
        yield from op.results


def propagate(
    ops: Sequence[Operation], seeds: Iterable[SSAValue], within_subcube: bool = False
) -> set[SSAValue]:
    """The values of `ops` that vary, given that `seeds` do."""
    scope = {op for op in ops if not (within_subcube and isinstance(op, SAME_IN_A_SUBCUBE))}
    work = [
        seed for seed in seeds if not (within_subcube and isinstance(seed.owner, SAME_IN_A_SUBCUBE))
    ]
    varying = set(work)
    for value in work:
        for use in value.uses:
            if use.operation in scope:
                for affected in _affected(use.operation, use.index):
                    if affected not in varying:
                        varying.add(affected)
                        work.append(affected)
    return varying


def varying_in_cube(function: kernel.FuncOp, ops: Sequence[Operation]) -> set[SSAValue]:
    """The values that may differ within a cube. Reads of one address differ only in a race."""
    if function.cube_size == 1:
        return set()
    return propagate(ops, (op.results[0] for op in ops if is_private(op)))


def condition_of(op: Operation) -> SSAValue:
    """What an `scf.if` or an `scf.while` branches on."""
    last = op.regions[0].block.last_op if isinstance(op, scf.WhileOp) else op
    assert last is not None
    return last.operands[0]


class AnnotateUniformityPass(ModulePass):
    """Shows the uniformity analysis: marks ops as `varying`, and control flow as `divergent`.

    Needs: SSA form. Ensures: nothing else changes.
    """

    name = "variable-annotate-uniformity"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in kernels(op):
            varying = varying_in_cube(function, ops := nested_ops(function))
            for inner in ops:
                if any(result in varying for result in inner.results):
                    inner.attributes["varying"] = UnitAttr()
                if isinstance(inner, scf.IfOp | scf.WhileOp) and condition_of(inner) in varying:
                    inner.attributes["divergent"] = UnitAttr()
