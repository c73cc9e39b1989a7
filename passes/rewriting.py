"""Rewrite patterns that are keyed by op class, and keep source locations."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern

from cubelet.dialects.builder import Builder

Rule = Callable[[Any, Builder], Sequence[SSAValue] | None]
RuleT = TypeVar("RuleT", bound=Rule)


class Patterns(RewritePattern):
    """A set of rules, each applied once to every op of its class.

    A rule gets the op and a builder that inserts ahead of it, with its location. It returns the
    values that replace the op's results, or None to leave the op alone.
    """

    def __init__(self) -> None:
        self.rules: dict[type[Operation], Rule] = {}

    def rule(self, *op_types: type[Operation]) -> Callable[[RuleT], RuleT]:
        def register(rule: RuleT) -> RuleT:
            self.rules.update(dict.fromkeys(op_types, rule))
            return rule

        return register

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if (rule := self.rules.get(type(op))) and (
            results := rule(op, Builder.ahead_of(op))
        ) is not None:
            rewriter.replace(op, (), results)

    def apply(self, module: ModuleOp) -> None:
        # Inner ops go first, so that a rule may move its op's regions elsewhere.
        walker = PatternRewriteWalker(self, apply_recursively=False, walk_regions_first=True)
        walker.rewrite_module(module)
