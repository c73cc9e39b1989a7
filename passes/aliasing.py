"""Which memory an op may change, and so which reads stay valid across it."""

from collections.abc import Hashable

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from cubelet.dialects import kernel, variable
from cubelet.dialects.variable.storage import scalar_count
from cubelet.passes.structure import is_pure, kind_test

ALL_MEMORY = "all memory"

_leaves_memory_alone = kind_test(
    variable.ReadOp,
    variable.PrefetchOp,
    variable.AllocationOp,
    kernel.CheckIndexOp,
    kernel.AssertOp,
    kernel.PrintOp,
    scf.IfOp,
    scf.WhileOp,
    scf.YieldOp,
    scf.ConditionOp,
)


def memory_of(array: SSAValue) -> Hashable:
    """Equal for any two arrays that may overlap: all global ones, or all that the launch sizes."""
    if isinstance(array.owner, variable.AllocationOp):
        return "sized at launch" if scalar_count(array) is None else array
    return "global"


def changed_by(op: Operation) -> Hashable | None:
    """The memory that an op itself changes, if any.

    A barrier, an atomic or a subcube op lets a unit see all that the others wrote.
    """
    if type(op) is variable.WriteOp:
        return memory_of(op.operands[0])
    return None if is_pure(op) or _leaves_memory_alone(op) else ALL_MEMORY
