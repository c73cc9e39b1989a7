"""Whether a subcube or a cube is sure to reach an op together, judged on cells and exits."""

from collections.abc import Iterable

from xdsl.ir import Operation, SSAValue

from cubelet.dialects import kernel, variable
from cubelet.dialects.storage_types import spec_of
from cubelet.passes.variable.uniformity import SAME_IN_A_SUBCUBE


class _Divergence:
    """Finds the values and cells that may differ between units, and the ops that may part them."""

    def __init__(self, entry: kernel.FuncOp, within_cube: bool = False) -> None:
        self.subcube_dim, self.within_cube = entry.subcube_dim, within_cube
        self.rows_are_subcubes = not within_cube and entry.cube_dim[0] % entry.subcube_dim == 0
        self.varying: set[SSAValue] = set()
        self.splitting: set[Operation] = set()
        known = -1
        while known < (known := len(self.varying) + len(self.splitting)):
            for op in entry.walk():
                self.visit(op)

    def is_split(self, op: Operation, within: Operation | None = None) -> bool:
        parent = op.parent_op()
        while parent is not None and parent is not within:
            if parent in self.splitting:
                return True
            parent = parent.parent_op()
        return False

    def visit(self, op: Operation) -> None:
        varies = not self.varying.isdisjoint(op.operands)
        if isinstance(op, kernel.ExitOp):
            if self.is_split(op, op.target):
                self.splitting.add(op.target)
        elif isinstance(op, variable.SetOp):
            if varies or self.is_split(op):
                self.varying.add(op.cell)
        elif isinstance(op, kernel.ConditionOp):
            if varies and (loop := op.parent_op()):
                self.splitting.add(loop)
        elif op.regions and op.dialect_name() != "kernel":  # Its values are not followed.
            self.splitting.add(op)
            self.varying.update(op.results)
        elif op.regions:
            if varies:
                self.splitting.add(op)
                self.varying.update(op.regions[0].block.args)
        elif isinstance(op, SAME_IN_A_SUBCUBE) and not self.within_cube:
            if self.is_split(op):
                self.varying.update(op.results)
        elif self.differs_by_itself(op) or (varies and not self.numbers_subcubes(op)):
            self.varying.update(op.results)

    def differs_by_itself(self, op: Operation) -> bool:
        if isinstance(op, variable.PositionOp):
            is_same = self.rows_are_subcubes and op.AXIS in (1, 2)
            return op.FAMILY in ("unit_pos", "absolute_pos") and not is_same
        if isinstance(op, variable.ReadOp):
            return spec_of(op.array).space == "local"
        return isinstance(op, variable.AtomicOp | variable.SubcubeOp)

    def numbers_subcubes(self, op: Operation) -> bool:
        """Whether `op` divides a position by the width of whole subcubes."""
        if not (isinstance(op, kernel.BinaryOp) and op.function.name in ("floor_div", "div")):
            return False
        position, divisor = (operand.owner for operand in op.operands)
        if isinstance(divisor, variable.ConstantScalarOp):
            is_whole = divisor.value % self.subcube_dim == 0
        else:
            is_whole = isinstance(divisor, variable.SubcubeDimOp)
        return bool(
            is_whole and self.rows_are_subcubes and isinstance(position, variable.PositionOp)
        )


def subcubes_converge(entry: kernel.FuncOp, ops: Iterable[Operation]) -> bool:
    """True only if every one of `ops` is run by whole subcubes."""
    divergence = _Divergence(entry)
    return not any(divergence.is_split(op) for op in ops)


def cubes_converge(entry: kernel.FuncOp, ops: Iterable[Operation]) -> bool:
    """True only if every one of `ops` is run by whole cubes."""
    divergence = _Divergence(entry, within_cube=True)
    return not any(divergence.is_split(op) for op in ops)
