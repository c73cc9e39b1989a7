"""The traced forms of `cond` and `while_loop`: blocks, with arguments for all that they change."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from xdsl.ir import Block, SSAValue

from cubelet.core.dtypes import BOOL, DType
from cubelet.frontends.numpy import trees
from cubelet.frontends.numpy.changes import Watch, reachable_from
from cubelet.frontends.numpy.conversions import (
    as_array,
    dtype_for,
    result_type,
    tensor_of,
    weak_kind,
)
from cubelet.frontends.numpy.locations import refusal
from cubelet.frontends.numpy.places import Buffer, Place, Scope
from cubelet.frontends.numpy.trace import MAX_NESTING, Trace, current
from cubelet.frontends.numpy.values import PYTHON_DTYPES, Array, Number, Scalar, Traced, new_array
from cubelet.passes.ssa.walking import set_edges

Kind = tuple[type, DType]
"""What a value that crosses blocks comes back as: `Number`, `Scalar` or `Array`, and its dtype."""


def _is_numeric(value: Any) -> bool:
    return isinstance(value, Traced | np.ndarray | np.generic) or weak_kind(value) is not None


def _kind(*values: Any) -> Kind:
    """The kind that holds all these. Python numbers give way to NumPy's types."""
    if all(map(weak_kind, values)):
        return Number, PYTHON_DTYPES[max(map(weak_kind, values), key=[bool, int, float].index)]  # pyright: ignore
    is_scalar = all(weak_kind(x) or isinstance(x, np.generic) for x in values)
    return Scalar if is_scalar else Array, dtype_for(result_type(*values))


def _stand_in(b: Trace, kind: Kind, value: SSAValue) -> Any:
    if kind[0] is Array:
        return new_array(b, value, is_dense=b.spec(value).rank < 2)
    return Number(b, value) if kind[0] is Number else Scalar(Place.frozen(b, value))


def _truth(condition: Any) -> SSAValue:
    b, tensor = current(), tensor_of(condition, BOOL)
    if any(b.hint(extent) != 1 or not b.equals(extent, 1) for extent in b.shape(tensor)):
        raise ValueError("the condition must have one element; use .any() or .all()")
    return b.reshape(b.broadcast_to(tensor, (1,) * b.spec(tensor).rank), ())


@contextmanager
def _scope(
    b: Trace, reached: Sequence[Any], header: Block | None = None
) -> Generator[tuple[Scope, dict[Buffer, SSAValue]]]:
    """Gives the scope, and at its end what it left in outer buffers, which then are as before.

    Python runs its code once whatever the data, so that must not change what it has `reached`.
    """
    if len(b.scopes) >= MAX_NESTING:
        raise refusal(f"branches and loops can be nested at most {MAX_NESTING} deep")
    scope, written = Scope(header), dict[Buffer, SSAValue]()
    watch = Watch(reachable_from(*reached))
    b.scopes.append(scope)
    try:
        yield scope, written
    finally:
        b.scopes.pop()
        for buffer, before in scope.before.items():
            if buffer.value is not scope.carried.get(buffer, before):
                written[buffer] = buffer.value
            buffer.value = before
    for change in watch.changes():
        raise refusal(
            f"a branch or a loop cannot change '{change.name}', which is not its own",
            "Return the new value, or write into an array, as in `x[...] = value`.",
        )


def _different(what: str, first: Any, second: Any) -> Exception:
    return refusal(
        f"{what} must be alike, but one has {first!r} where the other has {second!r}",
        "Give both the same structure, dtypes and shapes.",
    )


def _flatten_alike(what: str, structure: trees.Structure, first: Any, second: Any) -> list[Any]:
    leaves: list[Any] = []
    if trees.flatten(second, leaves) != structure:
        raise _different(what, first, second)
    return leaves


def _agree(what: str, first: Any, second: Any) -> bool:
    """Whether two leaves are one constant. Otherwise they must be numbers or arrays that match."""
    if first is second or not (_is_numeric(first) and _is_numeric(second)):
        if first is not second and (_is_numeric(first) or _is_numeric(second) or first != second):
            raise _different(what, first, second)
        return True
    return False


def cond(
    condition: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    if not isinstance(condition, Traced):
        return if_true(*operands) if condition else if_false(*operands)
    b, what = current(), "the results of both branches"
    blocks = b.new_block("then"), b.new_block("else")
    b.branch(_truth(condition), (blocks[0], ()), (blocks[1], ()))
    results, ends, writes, tensors = [], [], [], []
    for block, function in zip(blocks, (if_true, if_false), strict=True):
        b.enter(block)
        with _scope(b, (function, operands)) as (_, written):
            results.append(function(*operands))
            trees.flatten(results[-1], leaves := [])
            tensors.append([x.read() if isinstance(x, Traced) else None for x in leaves])
        ends.append(b.block)
        writes.append(written)

    structure = trees.flatten(results[0], firsts := [])
    pairs = list(zip(firsts, _flatten_alike(what, structure, *results), strict=True))
    kinds = {i: _kind(*pair) for i, pair in enumerate(pairs) if not _agree(what, *pair)}
    for first, second in (pairs[i] for i in kinds):
        strong = {x.dtype for x in (first, second) if not weak_kind(x)}
        if len(strong) > 1 or getattr(first, "ndim", 0) != getattr(second, "ndim", 0):
            raise _different(what, first, second)
    changed = list({**writes[0], **writes[1]})
    edges: list[tuple[Block, list[SSAValue]]] = []
    for side, b.block in enumerate(ends):
        b.memo.clear()
        values = [
            b.cast(tensors[side][i] or tensor_of(pairs[i][side], dtype), dtype)
            for i, (_, dtype) in kinds.items()
        ]
        edges.append((b.block, values + [writes[side].get(each, each.value) for each in changed]))
    joined = b.join(edges)
    for buffer, value in zip(changed, joined[len(kinds) :], strict=True):
        buffer.write(value)
    for (i, kind), value in zip(kinds.items(), joined, strict=False):
        firsts[i] = _stand_in(b, kind, value)
        for source in (x for x in pairs[i] if type(x) is Array):
            firsts[i].place.buffer.entangle(source.place.buffer)
    return trees.unflatten(structure, iter(firsts))


def while_loop(test: Callable[[Any], Any], body: Callable[[Any], Any], state: Any) -> Any:
    """The body is traced again if it shows that the state needs other kinds."""
    b, structure = current(), trees.flatten(state, initial := [])
    kinds = {i: _kind(leaf) for i, leaf in enumerate(initial) if _is_numeric(leaf)}
    start = b.block
    while (final := _trace_loop(b, test, body, structure, initial, kinds)) is None:
        while (abandoned := start.next_block) is not None:
            b.function.body.detach_block(abandoned).drop_all_references()
        assert start.last_op is not None
        start.erase_op(start.last_op)
        b.block = start
        b.memo.clear()
    return trees.unflatten(structure, iter(final))


def _trace_loop(
    b: Trace,
    test: Callable[[Any], Any],
    body: Callable[[Any], Any],
    structure: trees.Structure,
    initial: Sequence[Any],
    kinds: dict[int, Kind],
) -> list[Any] | None:
    """The leaves of the final state; or None, having corrected `kinds`, which the loop carries."""
    what, start = "the states before and after the body", b.block
    entering = [tensor_of(initial[i], dtype) for i, (_, dtype) in kinds.items()]
    header = b.new_block("loop", [b.spec(value) for value in entering])
    b.jump(header)
    arguments = dict(zip(kinds, b.enter(header), strict=True))
    inside, after, given = b.new_block("body"), b.new_block("done"), list(initial)
    with _scope(b, (test, body, *initial), header) as (scope, written):
        for i, argument in arguments.items():
            given[i] = _stand_in(b, kinds[i], argument)
        state = trees.unflatten(structure, iter(given))
        b.branch(_truth(test(state)), (inside, ()), (after, ()))
        is_changed = [each.value is not argument for each, argument in scope.carried.items()]
        if any(is_changed) or any(given[i].read() is not arguments[i] for i in kinds):
            raise refusal("the test of a loop cannot write to arrays", "Do that in its body.")
        b.enter(inside)
        returned = _flatten_alike(what, structure, state, body(state))
        before = dict(kinds)
        for i, (old, new) in enumerate(zip(given, returned, strict=True)):
            if i not in kinds:
                if not _agree(what, old, new):
                    raise _different(what, old, new)
            elif new is old and type(old) is Array and old.read() is not arguments[i]:
                del kinds[i]  # It is updated in place, so the loop works on the array itself.
            elif not _agree(what, old, new):
                kinds[i] = _carried_kind(what, old, new)
        if kinds != before:
            return None
        again = [
            b.broadcast_to(tensor_of(returned[i], kinds[i][1]), b.shape(arguments[i]))
            for i in kinds
        ]
        is_touched = {i for i in kinds if given[i].read() is not arguments[i]}
    b.jump(header, [*again, *(written.get(each, x) for each, x in scope.carried.items())])
    assert start.last_op is not None
    set_edges(start.last_op, [(header, [*entering, *map(scope.before.get, scope.carried)])])  # pyright: ignore
    b.enter(after)
    for buffer in written:
        buffer.write(scope.carried[buffer])
    final = list(initial)
    for i, argument in arguments.items():
        final[i] = _stand_in(b, kinds[i], argument)
        if type(initial[i]) is Array:
            if i in is_touched:
                initial[i].place.buffer.spoil()
            if returned[i] is given[i]:
                final[i] = initial[i]
    return final


def _carried_kind(what: str, old: Any, new: Any) -> Kind:
    kind = _kind(old, new)
    b, shapes = current(), [as_array(x).extents for x in (old, new)]
    if len(shapes[0]) != len(shapes[1]) or any(b.hint(m - n) for m, n in zip(*shapes, strict=True)):
        raise _different(what, old, new)
    for pair in zip(*shapes, strict=True):
        b.unify(*pair)
    if not weak_kind(old) and not weak_kind(new) and old.dtype != new.dtype:
        raise _different(what, old, new)
    return kind
