"""SSA construction: block arguments where paths meet, for the variables still needed."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from xdsl.ir import Block

from cubelet.core.dims import Dim
from cubelet.dialects.graph import Element
from cubelet.dialects.ssa import TensorSpec, spec_of
from cubelet.lowering.graph_to_ssa.frame import Frame, Scope, Unusable, Value
from cubelet.lowering.graph_to_ssa.layout import Key


class End(NamedTuple):
    """A block that has no terminator yet, and the variables there."""

    block: Block
    scope: Scope


class Merged(NamedTuple):
    """The type of a block's argument."""

    element: Element
    spec: TensorSpec


def type_of(value: Value | Unusable) -> Merged | Unusable:
    return value if isinstance(value, Unusable) else Merged(value.element, spec_of(value.tensor))


def merge(
    frame: Frame, types: Sequence[Merged | Unusable], symbols: dict[tuple[Dim, ...], Dim]
) -> Merged | Unusable:
    """A type for all of these. Extents that differ alike share a new symbol from `symbols`."""
    usable = [each for each in types if isinstance(each, Merged)]
    if len(usable) < len(types):
        return next(each for each in types if isinstance(each, Unusable))
    if (
        len(kinds := dict.fromkeys(f"{each.element} of rank {each.spec.rank}" for each in usable))
        > 1
    ):
        return Unusable(f"is {' or '.join(kinds)} here, depending on the path that led here")
    shape: list[Dim] = []
    for extents in zip(*(each.spec.shape for each in usable), strict=True):
        if extents not in symbols:
            symbols[extents] = extents[0] if len(set(extents)) == 1 else frame.b.new_symbol("n")
        shape.append(symbols[extents])
    return Merged(usable[0].element, TensorSpec(usable[0].spec.dtype, tuple(shape)))


def enter_with(frame: Frame, block: Block, types: dict[Key, Merged | Unusable]) -> None:
    """Go on in a new block, whose last arguments are the variables that have a usable type."""
    count = sum(isinstance(type, Merged) for type in types.values())
    arguments = iter(frame.b.enter(block)[len(block.args) - count :])
    for key, type in types.items():
        if isinstance(type, Unusable):
            frame.scope.values[key] = type
            continue
        frame.scope.values[key] = Value(argument := next(arguments), type.element)
        if isinstance(key, str) and key.isascii() and argument.is_valid_name(key):
            argument.name_hint = key


def join(frame: Frame, ends: Sequence[End], live: Collection[str]) -> None:
    """Go on where the ends meet."""
    b = frame.b
    b.block, frame.scope = ends[0]
    if len(ends) == 1:
        return
    first = ends[0].scope
    keys = dict.fromkeys(key for end in ends for key in end.scope.values)
    needed = [key for key in keys if not isinstance(key, str) or key in live]
    same = {
        key: first.values[key]
        for key in needed
        if len({end.scope.values.get(key) for end in ends}) == 1
    }
    given: dict[Key, list[Value | Unusable]] = {key: [] for key in needed if key not in same}
    for b.block, frame.scope in ends:
        for key, values in given.items():
            values.append(frame.find(key))
    symbols: dict[tuple[Dim, ...], Dim] = {}
    types = {
        key: merge(frame, list(map(type_of, values)), symbols) for key, values in given.items()
    }
    passed = [values for key, values in given.items() if isinstance(types[key], Merged)]
    block = b.new_block("join", [type.spec for type in types.values() if isinstance(type, Merged)])
    for place, (b.block, _) in enumerate(ends):
        b.jump(block, [x.tensor for values in passed if isinstance(x := values[place], Value)])
    known = {
        key: dim
        for key, dim in first.known.items()
        if all(end.scope.known.get(key) == dim for end in ends)
    }
    frame.scope = Scope(same, known)
    enter_with(frame, block, types)
