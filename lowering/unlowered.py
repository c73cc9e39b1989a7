"""The refusal of other dialects' ops that are still there when the tensor passes begin."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from cubelet.core.errors import CompileError
from cubelet.core.plugins import OUR_DIALECTS
from cubelet.dialects import ssa
from cubelet.dialects.locations import source_of


class RefuseUnloweredPass(ModulePass):
    """Names the first op of another dialect that is left in an `ssa.func`.

    Needs: the plug-ins' passes for the `ssa` level have run. Ensures: tensor code is all ours.
    """

    name = "ssa-refuse-unlowered"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for inner in op.walk():
            if (
                isinstance(inner.parent_op(), ssa.FuncOp)
                and inner.dialect_name() not in OUR_DIALECTS
            ):
                raise CompileError(
                    f"no pattern lowers {inner.name} in tensor code",
                    source_of(inner),
                    "Its plug-in needs a pass for the level 'ssa'.",
                )
