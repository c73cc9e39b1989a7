"""What the `ssa` passes share: their driver, and edits of ops, edges and symbols."""

from collections.abc import Callable, Collection, Mapping, Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, ParametrizedAttribute, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from cubelet.core.dims import Dim
from cubelet.core.errors import CompileError
from cubelet.dialects import ssa
from cubelet.dialects.locations import source_of
from cubelet.dialects.ssa import parameters
from cubelet.dialects.ssa.control import Edge

_FREE = frozenset({"view", "reshape", "iota", "extent"})


class FunctionPass(ModulePass):
    """A pass that works on each `ssa.func` by itself."""

    takes_phis = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, ssa.FuncOp):
                for block in () if self.takes_phis else function.body.blocks:
                    if isinstance(block.first_op, ssa.PhiOp):
                        message = f"{self.name} needs block arguments, but here is a phi"
                        remedy = "Run ssa-phis-to-arguments first."
                        raise CompileError(message, source_of(block.first_op), remedy)
                self.run(function)

    def run(self, function: ssa.FuncOp) -> None:
        raise NotImplementedError


def ops_of(function: ssa.FuncOp) -> list[Operation]:
    """All ops, each after those that define its operands."""
    return [op for block in function.body.blocks for op in block.ops]


def is_free(op: Operation) -> bool:
    """Whether an op's result needs neither work nor memory, once it is fused with its users."""
    if not isinstance(op, ssa.ComputeOp):
        return type(op) is ssa.LoadConstantOp
    if op.function == "cast":  # Reading narrow elements saves more than widening them costs.
        source, result = map(ssa.spec_of, (op.inputs[0], op.result))
        return bool(source.shape) and source.dtype.size < result.dtype.size
    return op.function in _FREE


def replace(op: Operation, value: SSAValue) -> None:
    (result,) = op.results
    if value.name_hint is None and isinstance(value.owner, Operation):
        value.name_hint = result.name_hint
    result.replace_all_uses_with(value)
    Rewriter.erase_op(op)


def set_edges(terminator: Operation, edges: Sequence[Edge]) -> None:
    """Replace a jump or a branch by one that has these edges, and the same condition."""
    builder = ssa.Builder.ahead_of(terminator)
    if len(edges) == 1:
        builder.jump(*edges[0])
    else:
        builder.branch(terminator.operands[0], *edges)
    Rewriter.erase_op(terminator)


def edit_edges_to(block: Block, edit: Callable[[Block, Sequence[SSAValue]], Edge]) -> None:
    """Replace each edge into `block` by what `edit` makes of its source and its values."""
    for source in block.predecessors():
        assert source.last_op is not None
        edges = ssa.edges_of(source.last_op)
        set_edges(source.last_op, [edit(source, e[1]) if e[0] is block else e for e in edges])


def remove_arguments(block: Block, positions: Collection[int]) -> None:
    """Remove these arguments, and what is passed for them."""

    def shorten(_: Block, values: Sequence[SSAValue]) -> Edge:
        return block, [value for i, value in enumerate(values) if i not in positions]

    if positions:
        edit_edges_to(block, shorten)
        for position in sorted(positions, reverse=True):
            block.erase_arg(block.args[position], safe_erase=False)


def substitute_symbols(function: ssa.FuncOp, values: Mapping[str, Dim]) -> None:
    """Replace symbols in all types and parameters."""

    def substituted(type: Attribute) -> Attribute:
        if isinstance(type, ssa.TensorType):
            return ssa.tensor_type(type.data.substitute(values))
        if isinstance(type, ParametrizedAttribute):  # A plug-in's type may hold tensor types.
            return type.new([substituted(part) for part in type.parameters])
        return type

    def retype(value: SSAValue) -> None:
        if (type := substituted(value.type)) is not value.type and type != value.type:
            Rewriter.replace_value_with_new_type(value, type)

    for block in function.body.blocks if values else ():
        for argument in block.args:
            retype(argument)
        for op in block.ops:
            if isinstance(op, ssa.ComputeOp) and not ssa.symbols_used(op).isdisjoint(values):
                new = {k: parameters.substitute(v, values) for k, v in op.parameters.items()}
                op.parameters_attr = parameters.parameters_attr(new)
            for result in op.results:
                retype(result)
