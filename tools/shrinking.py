"""The search for a smaller module that is still valid and still interesting, in any dialect."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator

from cubelet.core.errors import CompileError
from cubelet.dialects.builder import Builder
from cubelet.dialects.context import to_text
from cubelet.dialects.dominance import reverse_postorder
from cubelet.dialects.types import find_item
from cubelet.dialects.verify import verify

Edit = Callable[[Operation], None]
"""Simplifies around one op if it can. The result need not be valid."""


def op_count(module: ModuleOp) -> int:
    return sum(1 for _ in module.body.walk())


def shrink(module: ModuleOp, is_interesting: Callable[[str], bool]) -> Iterator[ModuleOp]:
    """Ever smaller copies of `module`, until no edit of a single op helps.

    As in delta debugging, each edit is tried on long runs of ops first, and then on shorter ones.
    """
    tried = {to_text(module)}
    while True:
        at_start = module
        for edit in _EDITS:
            length = op_count(module) if edit in _DELETIONS else 1
            while length:
                # From the end, so that users go before what they use, and positions stay put.
                end = op_count(module)
                while end > 0:
                    start = max(end - length, 0)
                    candidate = _edited(module, edit, start, end)
                    if candidate and (text := to_text(candidate)) not in tried:
                        tried.add(text)
                        if is_interesting(text):
                            yield (module := candidate)
                    end = start
                length //= 2
        if module is at_start:
            return


def _size(module: ModuleOp) -> tuple[int, int]:
    ops = list(module.walk())
    return len(ops), sum(len(op.operands) for op in ops)


def _edited(module: ModuleOp, edit: Edit, start: int, end: int) -> ModuleOp | None:
    copy = module.clone()
    for op in reversed(list(copy.body.walk())[start:end]):
        if copy.is_ancestor(op):
            edit(op)
    if _size(copy) >= _size(module):
        return None
    try:
        verify(copy)
    except CompileError:
        return None
    return copy


def _values_before(op: Operation) -> Iterator[SSAValue]:
    """The values that certainly dominate an op: its operands, and then the nearest first."""
    yield from op.operands
    place: Operation | None = op
    while place and place.parent:
        earlier = place
        while earlier := earlier.prev_op:
            yield from earlier.results
        yield from place.parent.args
        place = place.parent_op()
        if place and place.has_trait(IsolatedFromAbove):
            return


def _erase(op: Operation, replacements: Sequence[SSAValue | None]) -> None:
    pairs = [(old, new) for old, new in zip(op.results, replacements, strict=True) if old.uses]
    if op.has_trait(IsTerminator) or any(new is None for _, new in pairs):
        return
    for old, new in pairs:
        assert new is not None
        old.replace_all_uses_with(new)
    op.detach()
    op.erase(safe_erase=False)


def _like(value: SSAValue, candidates: Iterator[SSAValue]) -> SSAValue | None:
    return next((other for other in candidates if other.type == value.type), None)


def _delete_unused(op: Operation) -> None:
    _erase(op, [None] * len(op.results))


def _bypass(op: Operation) -> None:
    """Delete an op, and give its users other values of the same types."""
    _erase(op, [_like(result, _values_before(op)) for result in op.results])


def _make_constant(number: int, op: Operation) -> None:
    if op.operands and len(op.results) == 1 and (item := find_item(op.results[0].type)):
        _erase(op, [Builder.ahead_of(op).constant(number, *item)])


def _inline(index: int, op: Operation) -> None:
    """Replace an op by one run of one of its regions."""
    if index >= len(op.regions) or len(op.regions[index].blocks) != 1 or op.parent is None:
        return
    block: Block = op.regions[index].block
    last = block.last_op if block.last_op and block.last_op.has_trait(IsTerminator) else None
    for argument in block.args:
        if (stand_in := _like(argument, _values_before(op))) is not None:
            argument.replace_all_uses_with(stand_in)
    for inner in list(block.ops):
        if inner is not last:
            inner.detach()
            op.parent.insert_op_before(inner, op)
    passed = list(last.operands if last else ())[-len(op.results) :]
    if [value.type for value in passed] == list(op.result_types):
        _erase(op, passed)
    else:
        _bypass(op)


def _delete_unreachable(op: Operation) -> None:
    for region in op.regions:
        reachable = set(reverse_postorder(region))
        for block in [block for block in region.blocks if block not in reachable]:
            region.erase_block(block, safe_erase=False)


_DELETIONS = (_delete_unused, _bypass)
_EDITS: tuple[Edit, ...] = (
    *_DELETIONS,
    *(partial(_inline, index) for index in (0, 1)),
    *(partial(_make_constant, number) for number in (0, 1)),
    _delete_unreachable,
)
