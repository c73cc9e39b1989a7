"""Where an array comes from, and what errors call it."""

from xdsl.ir import BlockArgument, SSAValue

from cubelet.dialects.entry import EntryOp
from cubelet.dialects.storage_types import CellType, spec_of
from cubelet.dialects.variable.memory import SliceOp, ViewOp
from cubelet.dialects.variable.storage import GetOp, ParameterOp, SetOp


def roots_of(array: SSAValue) -> list[SSAValue]:
    """The parameters and allocations that an array, or a cell that holds one, may refer to."""
    seen, roots = [array], []
    for value in seen:
        if isinstance(value.type, CellType):
            uses = (use.operation for use in value.uses)
            sources = [op.value for op in uses if isinstance(op, SetOp)]
        elif isinstance(op := value.owner, GetOp | ViewOp | SliceOp):
            sources = [op.operands[0]]
        else:
            sources = []
            roots.append(value)
        seen.extend(source for source in dict.fromkeys(sources) if source not in seen)
    return roots


def label_of(array: SSAValue) -> str:
    """How a message names an array: `'x'`, `a slice of 'x'`, `'x' or 'y'`."""
    op = array.owner
    if isinstance(op, GetOp):
        return " or ".join(sorted({label_of(root) for root in roots_of(array)}))
    if isinstance(op, SliceOp | ViewOp):
        source = label_of(op.array)
        if isinstance(op.array.owner, GetOp | SliceOp | ViewOp):
            return source
        return f"a {'slice' if isinstance(op, SliceOp) else 'view'} of {source}"
    if isinstance(op, ParameterOp):
        return label_of(op.parameter)
    if isinstance(array, BlockArgument) and isinstance(entry := array.block.parent_op(), EntryOp):
        return f"'{entry.parameter_names[array.index]}'"
    label = getattr(op, "label", None)
    name = label.data if label else array.name_hint
    return f"'{name}'" if name else f"a {spec_of(array).space} array"
