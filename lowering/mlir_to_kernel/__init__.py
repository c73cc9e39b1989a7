"""From MLIR's `arith`, `math`, `memref`, `scf`, `cf` and `func` to the kernel level."""

from xdsl.context import Context
from xdsl.dialects.builtin import IndexType, MemRefType, ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

_SHARED_OPS = {"scf.if", "scf.while", "scf.condition", "scf.yield", "cf.br", "cf.cond_br"}


def has_foreign_types(op: Operation) -> bool:
    arguments = (a for region in op.regions for block in region.blocks for a in block.args)
    values = (*op.operands, *op.results, *arguments)
    return any(isinstance(value.type, IndexType | MemRefType) for value in values)


def is_foreign(op: Operation) -> bool:
    if op.dialect_name() in ("arith", "math", "memref", "scf", "cf"):
        return op.name not in _SHARED_OPS
    return op.dialect_name() == "func" and has_foreign_types(op)


class MlirToKernelPass(ModulePass):
    """Turns ordinary MLIR into host functions and kernels.

    Needs: verified IR. Ensures: `index` is i64 and each `memref` an array; of MLIR's own ops, only
    those of `func`, `scf.if`, `scf.while`, `cf.br` and `cf.cond_br` are left. An outermost
    `scf.parallel` is a kernel and its launch.
    """

    name = "mlir-to-kernel"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if any(map(is_foreign, op.walk())):
            # Importing MLIR's dialects takes as long as compiling a kernel.
            from cubelet.lowering.mlir_to_kernel.conversion import convert

            convert(op)
