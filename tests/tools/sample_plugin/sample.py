"""A plug-in for the tests: passes with faults, and an op that has nothing but an LLVM rule."""

from xdsl import irdl
from xdsl.ir import Dialect
from xdsl.passes import ModulePass
from xdsl.universe import Universe

from cubelet import Plugin
from cubelet.dialects.attributes import keyword
from cubelet.extend import Lanewise, llvm_rule


def applications(module, function):
    return [op for op in module.walk() if op.properties.get("function") == keyword(function)]


class SwapSubtractions(ModulePass):
    name = "sample-swap"

    def apply(self, ctx, op):
        for subtraction in applications(op, "sub"):
            subtraction.operands = subtraction.operands[::-1]


class DetachSubtractions(ModulePass):
    name = "sample-detach"

    def apply(self, ctx, op):
        for subtraction in applications(op, "sub"):
            subtraction.detach()


class Crash(ModulePass):
    name = "sample-crash"

    def apply(self, ctx, op):
        op.body.block.first_op.detach()
        raise ZeroDivisionError("a fault of the pass")


@irdl.irdl_op_definition
class SwapBytesOp(irdl.IRDLOperation):
    name = "sample.swap_bytes"
    source = irdl.operand_def()
    result = irdl.result_def()
    traits = irdl.traits_def(Lanewise())


@irdl.irdl_op_definition
class NoRuleOp(irdl.IRDLOperation):
    name = "sample.no_rule"
    source = irdl.operand_def()
    result = irdl.result_def()


@llvm_rule(SwapBytesOp)
def emit_swap_bytes(function, op):
    x = function.value(op.source)
    function.define(op.result, function.call(x.element, x.width, "llvm.bswap", x))


UNIVERSE = Universe(
    all_dialects={"sample": lambda: Dialect("sample", [SwapBytesOp, NoRuleOp])},
    all_passes={p.name: lambda p=p: p for p in (SwapSubtractions, DetachSubtractions, Crash)},
)
PLUGIN = Plugin(dialects=["sample"], llvm="sample")

CLASHING = Universe(all_passes={"cse": lambda: Crash, "sample-absent": lambda: 1 / 0})
MISSING_PASS = Plugin(dialects=["sample"], passes={"kernel": ["sample:Absent"]})
