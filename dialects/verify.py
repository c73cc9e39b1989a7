"""Verification that names the op and its line, and makes the checks that xDSL leaves out."""

from collections.abc import Callable, Sequence

from xdsl.ir import Attribute, Block, ErasedSSAValue, Operation, Region, SSAValue
from xdsl.traits import IsolatedFromAbove, NoTerminator
from xdsl.utils.exceptions import VerifyException

from cubelet.core.errors import CompileError
from cubelet.dialects.dominance import Dominators, UsesOnEdges
from cubelet.dialects.locations import source_of


def verify(root: Operation, after: str | None = None) -> None:
    """Raise a `CompileError` at the first invalid op. `after` names the pass that ran last."""
    _Verifier(after).visit(root)


class _Verifier:
    def __init__(self, after: str | None) -> None:
        self.prefix = f"invalid IR after pass '{after}': " if after else ""
        self.defined: set[SSAValue] = set()
        self.open_blocks: dict[Region, Block] = {}
        """For each region whose values are in scope, the block that is being visited."""
        self.dominators: dict[Region, Dominators] = {}

    def visit(self, op: Operation) -> None:
        uses_edges = isinstance(op, UsesOnEdges)
        if not uses_edges:
            for position in range(len(op.operands)):
                self.check_use(op, position)
        if op.regions:
            outer = self.open_blocks
            if op.has_trait(IsolatedFromAbove, value_if_unregistered=False):
                self.open_blocks = {}
            for region in op.regions:
                self.visit_region(op, region)
            self.open_blocks = outer
        try:
            if check := _EXTRA_CHECKS.get(op.name):
                check(op)  # First, since xDSL words some of these faults poorly.
            op.verify(verify_nested_ops=False)
            edges = op.incoming_blocks() if uses_edges else ()
        except VerifyException as error:
            raise self.error(op, " ".join(str(error).split())) from None
        except Exception as error:  # Verifiers lean on neighbours that may be invalid themselves.
            raise self.error(
                op, f"it or an op that it refers to is malformed: {error!r}"
            ) from error
        for position, edge in enumerate(edges):
            self.check_use(op, position, edge)
        self.defined.update(op.results)

    def visit_region(self, op: Operation, region: Region) -> None:
        for block in region.blocks:
            if block.is_empty and (len(region.blocks) > 1 or not op.has_trait(NoTerminator)):
                raise self.error(op, "a block is empty, but needs a terminator")
            self.open_blocks[region] = block
            self.defined.update(block.args)
            for inner in block.ops:
                self.visit(inner)
        self.open_blocks.pop(region, None)

    def check_use(self, op: Operation, position: int, edge: Block | None = None) -> None:
        value = op.operands[position]
        if fault := self.find_fault(op, value, edge):
            named = value.old_value if isinstance(value, ErasedSSAValue) else value
            name = f" (%{named.name_hint})" if named.name_hint else ""
            raise self.error(op, f"operand {position}{name} {fault}")

    def find_fault(self, op: Operation, value: SSAValue, edge: Block | None) -> str | None:
        owner = value.owner
        block = owner if isinstance(owner, Block) else owner.parent
        if isinstance(value, ErasedSSAValue) or block is None or (region := block.parent) is None:
            return "has a definition that is no longer in the IR"
        if (user := self.open_blocks.get(region)) is None:
            if block.get_toplevel_object() is not op.get_toplevel_object():
                return "has a definition that is no longer in the IR"
            return "is defined in a region that is out of scope here"
        if edge is not None and edge.parent is region:
            user = edge
        elif user is block:
            return None if value in self.defined else "is used before its definition"
        if region not in self.dominators:
            self.dominators[region] = Dominators(region)
        if self.dominators[region].dominates(block, user):
            return None
        return "is not defined on every path that leads here"

    def error(self, op: Operation, message: str) -> CompileError:
        return CompileError(f"{self.prefix}'{op.name}': {message}", source_of(op))


def _expect_types(what: str, values: Sequence[SSAValue], types: Sequence[Attribute]) -> None:
    if (given := [value.type for value in values]) != list(types):
        expected, found = (", ".join(map(str, listed)) for listed in (types, given))
        raise VerifyException(f"{what} must be ({expected}), but are ({found})")


def _ending(region: Region, name: str) -> Operation:
    if len(region.blocks) != 1 or (last := region.block.last_op) is None or last.name != name:
        raise VerifyException(f"a region must be one block that ends with {name}")
    return last


def _verify_if(op: Operation) -> None:
    if op.results and not op.regions[1].blocks:
        raise VerifyException("it has results, so it needs an else region")
    for region in op.regions:
        if region.blocks:
            yielded = _ending(region, "scf.yield").operands
            _expect_types("the yielded values", yielded, op.result_types)
            _expect_types("a region's arguments", region.block.args, ())


def _verify_while(op: Operation) -> None:
    test, body = op.regions
    passed, yielded = _ending(test, "scf.condition").operands, _ending(body, "scf.yield").operands
    _expect_types("the first region's arguments", test.block.args, op.operand_types)
    _expect_types("the values that scf.condition passes on", passed[1:], op.result_types)
    _expect_types("the second region's arguments", body.block.args, op.result_types)
    _expect_types("the yielded values", yielded, op.operand_types)


def _verify_branch(op: Operation) -> None:
    passed = op.operands[1:] if op.name == "cf.cond_br" else op.operands
    wanted = [argument.type for block in op.successors for argument in block.args]
    _expect_types("the values for the successors", passed, wanted)
    if any(block.parent and block is block.parent.first_block for block in op.successors):
        raise VerifyException("the entry block cannot be a successor")


# By name, so that verifying imports no dialect.
_EXTRA_CHECKS: dict[str, Callable[[Operation], None]] = {
    "scf.if": _verify_if,
    "scf.while": _verify_while,
    "cf.br": _verify_branch,
    "cf.cond_br": _verify_branch,
}
