"""The pass, and the sharing of kernels among equal groups."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from cubelet.core.errors import CompileError
from cubelet.core.target import Target, find_target
from cubelet.dialects import ssa
from cubelet.dialects.expr import GroupOp, NodeOp
from cubelet.dialects.locations import source_of
from cubelet.lowering.expr_to_kernel.host import HostBuilder
from cubelet.lowering.expr_to_kernel.kernels import Kernel, build_kernel
from cubelet.passes.expr.estimate import VIEWS, Estimator, functions_of, loose_nodes
from cubelet.passes.expr.nests import layout_of, order_of


def _key_of(group: GroupOp) -> Hashable:
    """All that decides a group's kernel."""
    numbers: dict[SSAValue, int] = {x: x.index for x in group.body.block.args}
    key: list[Hashable] = [(ssa.spec_of(x), layout_of(x), order_of(x)) for x in group.inputs]
    for op in group.body.block.ops:
        numbers.update(dict.fromkeys(op.results, len(numbers)))
        if isinstance(op, ssa.LoadConstantOp):
            key.append((op.data, ssa.spec_of(op.result)))
        elif isinstance(op, NodeOp):
            plan = [
                entry for entry in sorted(op.metadata.items()) if entry[0] not in ("cut", "slot")
            ]
            # A fault names its line.
            line = op.location if op.operation in ("gather", "scatter") else None
            operands = [numbers[x] for x in op.inputs]
            in_place = op.can_compute_inplace
            key.append((op.operation, op.parameters_attr.data, in_place, line, *plan, *operands))
    return group.rows.data, *key


class Kernels:
    """The kernels of a module. Each is named after the main operations of its group."""

    def __init__(self, module: ModuleOp, target: Target) -> None:
        self.target = target
        self.known: dict[Hashable, Kernel] = {}
        symbols = (op.get_attr_or_prop("sym_name") for op in module.ops)
        self.taken = {name.data for name in symbols if isinstance(name, StringAttr)}

    def kernel_for(self, estimate: Estimator, group: GroupOp) -> Kernel:
        if (key := _key_of(group)) not in self.known:
            words = [node.operation for node in group.stored if node.operation not in VIEWS]
            name = f"{'_'.join(list(dict.fromkeys(words))[:3]) or 'copy'}.{len(self.known)}"
            while name in self.taken:
                name += "_"
            self.known[key] = build_kernel(name, group, self.target, estimate)
        return self.known[key]


@dataclass(frozen=True)
class ExprToKernelPass(ModulePass):
    """Makes a kernel for each distinct group, and a `func.func` of each `ssa.func`.

    A cube is one subcube, whose units are the lanes of a few vectors. Cubes share out the group's
    rows, and take a few at a time through all its nests. The function takes the weights that it
    uses after its parameters, flat and packed as its attribute `weights` describes. The function
    named `timed` takes an i64 array before them, to which each group adds its nanoseconds and 1.

    Needs: planned groups. Ensures: no op of `ssa` or `expr`.
    """

    name = "expr-to-kernel"
    cpu: str = ""
    timed: str = ""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernels = Kernels(op, find_target(self.cpu))
        for function in functions_of(op):
            if (node := next(loose_nodes(function), None)) is not None:
                raise CompileError("this node is in no group; run expr-fuse first", source_of(node))
            count = len(kernels.known)
            kernel_for = partial(kernels.kernel_for, Estimator(function))
            host = HostBuilder(function, kernel_for, function.sym_name.data == self.timed).build()
            made = [kernel.op for kernel in list(kernels.known.values())[count:]]
            op.body.block.insert_ops_before([*made, host], function)
            function.detach()
            function.erase()
