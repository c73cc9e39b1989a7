"""The vectorizer: from pieces that each unit runs to the vector code of a whole cube."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Region
from xdsl.passes import ModulePass

from cubelet.core.target import find_target
from cubelet.dialects import kernel, simd
from cubelet.dialects.builder import Builder
from cubelet.lowering.variable_to_simd.vectorizer import Vectorizer
from cubelet.passes.dead_code import remove_dead_code
from cubelet.passes.structure import erase, functions, nested_ops


@dataclass(frozen=True)
class VariableToSimdPass(ModulePass):
    """Runs each piece over blocks of units, with one unit in each lane.

    A value is uniform, linear in the lane, or varying. Uniform ones stay scalar; linear addresses
    become vector accesses and shuffles, and are checked by their extremes. Divergent branches and
    loops run under masks.

    Needs: SSA form, flat accesses, and `kernel.units` pieces. Ensures: each kernel is a
    `simd.func`, and host functions hold `simd` arithmetic and accesses.
    """

    name = "variable-to-simd"
    cpu: str = ""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = find_target(self.cpu)
        for function in functions(op):
            body = Region(Vectorizer(function, target).rebuild())
            if isinstance(function, kernel.FuncOp):
                new = Builder.ahead_of(function).emit(
                    simd.FuncOp, (), (), function.properties, [body]
                )
                new.attributes = function.attributes
                erase(function)
            else:
                new, function.regions = function, ()
                function.add_region(body)
            remove_dead_code(new)
