"""Which tensors have memory of their own, and for how long it is needed."""

from xdsl.ir import Block, Operation, SSAValue

from cubelet.dialects import ssa
from cubelet.dialects.expr import GroupOp
from cubelet.dialects.ssa import spec_of


def is_array(value: SSAValue) -> bool:
    """Tensors of rank 0 are the host's scalars, and have no memory."""
    return bool(spec_of(value).shape)


def is_owned(value: SSAValue, function: ssa.FuncOp) -> bool:
    """Whether the function may overwrite the tensor's memory, or pass it on, when it is done."""
    owner = value.owner
    if owner is function.entry:
        position = function.entry.args.index(value)
        return position in function.updates and function.layouts.data[position].data == "dense"
    if isinstance(owner, ssa.LoadConstantOp):
        return owner.weight is None
    return not (isinstance(owner, ssa.LoadOp) or (isinstance(owner, GroupOp) and owner.ahead))


def overwritten_by(op: Operation) -> dict[SSAValue, int]:
    """For each result of `op` that takes over the memory of an operand, that operand's number."""
    if isinstance(op, GroupOp):
        pairs = zip(op.results, op.yielded, strict=True)
        return {x: node.metadata["into"] for x, node in pairs if "into" in node.metadata}
    if isinstance(op, ssa.LaunchOp):
        first = len(op.operands) - len(op.arguments)
        return {x: first + place for x, place in zip(op.results, op.written, strict=True)}
    return {}


class Liveness:
    def __init__(self, function: ssa.FuncOp) -> None:
        blocks = list(function.body.blocks)
        self.live_in: dict[Block, dict[SSAValue, None]] = {}
        """The arrays of earlier blocks that are read in or after each block."""
        self.live_out: dict[Block, dict[SSAValue, None]] = {block: {} for block in blocks}
        self.last_reader: dict[tuple[Block, SSAValue], Operation] = {}
        for block in blocks:
            self.live_in[block] = {}
            for op in block.ops:
                for x in filter(is_array, op.operands):
                    self.last_reader[block, x] = op
        pending = [(block, x) for block, x in self.last_reader]
        sources = {block: list(block.predecessors()) for block in blocks}
        while pending:
            block, x = pending.pop()
            if block is not _block_of(x) and x not in self.live_in[block]:
                self.live_in[block][x] = None
                for source in sources[block]:
                    self.live_out[source][x] = None
                    pending.append((source, x))

    def dies_at(self, value: SSAValue, op: Operation) -> bool:
        """Whether nothing reads an operand or a result of `op` after it."""
        assert op.parent is not None
        is_last = self.last_reader.get((op.parent, value), op) is op
        return is_last and value not in self.live_out[op.parent]


def _block_of(value: SSAValue) -> Block | None:
    return value.owner if isinstance(value.owner, Block) else value.owner.parent
