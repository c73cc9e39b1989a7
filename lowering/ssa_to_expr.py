"""From `ssa.compute` to `expr.node`, with products in the form that kernels want."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from cubelet.core.errors import CompileError
from cubelet.core.precision import check_precision
from cubelet.core.target import find_target
from cubelet.dialects import ssa
from cubelet.dialects.expr.primitives import rule_for
from cubelet.dialects.locations import source_of
from cubelet.dialects.ssa import spec_of
from cubelet.lowering.convolutions_to_expr import Window, convolve
from cubelet.lowering.products_to_expr import ProductBuilder, working_dtype
from cubelet.passes.expr.estimate import Estimator, functions_of


class _Converter(ProductBuilder):
    def convert(self, op: ssa.ComputeOp) -> SSAValue:
        function, inputs, parameters = op.function, op.inputs, op.parameters
        if function == "copy":
            return inputs[0]
        if function == "matmul":
            result = self.product(*inputs)
        elif function == "conv":
            result = convolve(self, inputs[0], inputs[1], Window(**parameters))
        elif function in ("reduce", "scan", "arg_reduce", "argsort", "sort"):
            result = self.apply(
                function, self.cast(inputs[0], working_dtype(inputs[0])), **parameters
            )
        elif rule_for(function):
            result = self.apply(function, *inputs, **parameters)
        else:
            raise CompileError(
                f"'{function}' is no primitive; run ssa-decompose first", source_of(op)
            )
        return self.cast(result, spec_of(op.result).dtype)


@dataclass(frozen=True)
class SsaToExprPass(ModulePass):
    """Makes a node of each `ssa.compute`. Functions, constants and control flow stay as they are.

    Floats narrower than f32 are widened for reductions and products. A convolution becomes a
    product of windows, and a product with one row or column a reduction. The operands of other
    products get `pack` nodes, in tiles that suit `cpu` and `precision`.

    Needs: primitives only, block arguments, and checked extents. Ensures: no `ssa.compute`.
    """

    name = "ssa-to-expr"
    cpu: str = ""
    precision: str = "f32"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        check_precision(self.precision)
        for function in functions_of(op):
            build = _Converter(function.entry)
            build.target, build.estimate = find_target(self.cpu), Estimator(function)
            build.precision = self.precision
            for compute in [inner for inner in function.walk() if isinstance(inner, ssa.ComputeOp)]:
                assert compute.parent is not None
                build.block, build.before, build.location = (
                    compute.parent,
                    compute,
                    compute.location,
                )
                result = build.convert(compute)
                result.name_hint = result.name_hint or compute.result.name_hint
                compute.result.replace_all_uses_with(result)
                compute.detach()
                compute.erase()
            for inner in reversed(list(function.walk())):
                is_loose = inner.dialect_name() == "expr" and inner.parent_op() is function
                if is_loose and not any(x.first_use for x in inner.results):
                    inner.detach()
                    inner.erase()
