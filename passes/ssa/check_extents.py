"""Makes sure at run time of what the types cannot prove, so that no access leaves its tensor."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.dialects import ssa
from cubelet.passes.ssa.walking import FunctionPass


class Obligation(NamedTuple):
    """That `slack` is not negative, unless `unless_zero` is 0."""

    slack: Dim
    fault: str
    template: str
    values: tuple[Dim, ...]
    unless_zero: Dim = 1


def _all_obligations(op: ssa.ComputeOp) -> Iterator[Obligation]:
    parameters, result = op.parameters, ssa.spec_of(op.result)
    extents = parameters.get("shape", ()) + parameters.get("low", ()) + parameters.get("high", ())
    for extent in extents + (result.shape[2:] if op.function == "conv" else ()):
        yield Obligation(extent, "value", "an extent cannot be negative, but is {}", (extent,))
    if op.function == "reshape":
        sizes = ssa.spec_of(op.inputs[0]).size, result.size
        for slack in (sizes[0] - sizes[1], sizes[1] - sizes[0]):
            yield Obligation(slack, "value", "cannot reshape {} elements into {}", sizes)
    if op.function in ("view", "update"):
        viewed = result if op.function == "view" else ssa.spec_of(op.inputs[1])
        for index, extent in zip(parameters["at"], ssa.spec_of(op.inputs[0]).shape, strict=True):
            least, greatest = index.span(viewed.shape)
            template = "the positions {} to {} exceed the extent {}"
            for slack in (least, extent - 1 - greatest):
                yield Obligation(slack, "index", template, (least, greatest, extent), viewed.size)


def obligations(op: ssa.ComputeOp) -> list[Obligation]:
    """What must hold for a primitive to be valid, but cannot be proved."""
    if op.function not in ("view", "update", "reshape", "iota", "pad", "conv"):
        return []
    # The extents of operands were checked where those were made.
    given = {extent for x in op.inputs for extent in ssa.spec_of(x).shape}
    return [
        each
        for each in _all_obligations(op)
        if each.unless_zero != 0 and each.slack not in given and not dims.at_most(0, each.slack)
    ]


@dataclass(frozen=True)
class CheckExtentsPass(FunctionPass):
    """Ensures: a check stands before each op whose extents or positions may not be valid.

    Needs: only primitives. Leaves: `unchecked` functions as they are.
    """

    name = "ssa-check-extents"

    def run(self, function: ssa.FuncOp) -> None:
        at_entry: set[tuple[Dim, Dim]] = set()
        for block in () if function.unchecked else function.body.blocks:
            checked = at_entry if block is function.entry else set[tuple[Dim, Dim]]()
            for op in list(block.ops):
                for each in obligations(op) if isinstance(op, ssa.ComputeOp) else ():
                    if (
                        key := (each.slack, each.unless_zero)
                    ) not in checked and key not in at_entry:
                        checked.add(key)
                        _check(ssa.Builder.ahead_of(op), each)


def _check(b: ssa.Builder, obligation: Obligation) -> None:
    slack, fault, template, values, unless_zero = obligation
    holds = b.compute("ge", slack, 0)
    if not isinstance(unless_zero, int):
        holds = b.compute("or", holds, b.compute("eq", unless_zero, 0))
    b.check(holds, fault, template, *values)
