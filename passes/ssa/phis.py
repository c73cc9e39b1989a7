"""The conversions between phis and block arguments."""

from dataclasses import dataclass

from cubelet.dialects import ssa
from cubelet.dialects.attributes import integers
from cubelet.dialects.ssa.control import phis_of
from cubelet.dialects.ssa.function import incoming_values
from cubelet.passes.ssa.walking import FunctionPass, edit_edges_to, remove_arguments, replace


@dataclass(frozen=True)
class PhisToArgumentsPass(FunctionPass):
    """Ensures: no phis. Each becomes an argument of its block, which the predecessors pass."""

    name = "ssa-phis-to-arguments"
    takes_phis = True

    def run(self, function: ssa.FuncOp) -> None:
        numbers = {block: number for number, block in enumerate(function.body.blocks)}
        for block in numbers:
            if not (phis := phis_of(block)):
                continue
            passed = [dict(zip(phi.labels.get_values(), phi.incoming, strict=True)) for phi in phis]
            edges = {
                s: (block, [each[numbers[s]] for each in passed]) for s in block.predecessors()
            }
            edit_edges_to(block, lambda source, _, edges=edges: edges[source])
            for phi in phis:
                argument = block.insert_arg(phi.result.type, len(block.args), phi.location)
                argument.name_hint = phi.result.name_hint
                replace(phi, argument)


@dataclass(frozen=True)
class ArgumentsToPhisPass(FunctionPass):
    """Ensures: no block that has a predecessor has arguments. Each becomes a phi."""

    name = "ssa-arguments-to-phis"
    takes_phis = True

    def run(self, function: ssa.FuncOp) -> None:
        numbers = {block: number for number, block in enumerate(function.body.blocks)}
        for block in numbers:
            if block.name_hint == "entry":  # Phis would take it for the first block.
                block.name_hint = None
            if not block.args or not block.predecessors() or block.first_op is None:
                continue
            edges = sorted(incoming_values(block), key=lambda edge: numbers[edge[0]])
            labels = {"labels": integers(tuple(numbers[source] for source, _ in edges))}
            builder = ssa.Builder.ahead_of(block.first_op)
            phis = [
                ssa.PhiOp.create(
                    operands=[values[argument.index] for _, values in edges],
                    result_types=[argument.type],
                    properties=labels,
                )
                for argument in block.args
            ]
            for argument, phi in zip(block.args, phis, strict=True):
                builder.insert(phi).result.name_hint = argument.name_hint
                argument.replace_all_uses_with(phi.result)
            remove_arguments(block, range(len(phis)))
