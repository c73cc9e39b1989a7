"""The names that a function binds, and the Python objects that it reaches outside itself."""

import ast
import math
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from types import FunctionType
from typing import Any, cast

import numpy as np

from cubelet.dialects.variable.positions import Family
from cubelet.frontends.kernel.compounds import take_apart
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.joins import UNASSIGNED
from cubelet.frontends.kernel.language import Builtin, Comptime
from cubelet.frontends.kernel.operators import binary
from cubelet.frontends.kernel.values import Value, tuple_like

_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.GeneratorExp)


def walk_scope(nodes: Iterable[ast.AST], stop: tuple[type, ...] = _SCOPES) -> Iterator[ast.AST]:
    """All nodes below `nodes`, without entering functions and comprehensions."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, stop):
            for name in node._fields:
                if isinstance(child := getattr(node, name, None), list):
                    pending += (part for part in child if isinstance(part, ast.AST))
                elif isinstance(child, ast.AST) and name not in ("ctx", "op"):
                    pending.append(child)


def stored_names(nodes: Iterable[ast.AST]) -> tuple[set[str], set[str]]:
    """The names that are bound, and those that have a part assigned (`v[k] = ...`, `v.x = ...`)."""
    bound: set[str] = set()
    changed: set[str] = set()
    for node in walk_scope(nodes):
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                bound.add(node.id)
        elif isinstance(node, ast.Subscript | ast.Attribute):
            if isinstance(node.ctx, ast.Store) and isinstance(node.value, ast.Name):
                changed.add(node.value.id)
        elif isinstance(node, ast.FunctionDef | ast.MatchAs) and node.name:
            bound.add(node.name)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name.partition(".")[0])
    return bound, changed


def outer_value(function: FunctionType, name: str) -> Any:
    """What a name means in a function's closure, globals or builtins, else UNASSIGNED."""
    if name in (free := function.__code__.co_freevars):
        assert function.__closure__ is not None
        try:
            return function.__closure__[free.index(name)].cell_contents
        except ValueError:
            return UNASSIGNED
    builtins: dict[str, Any] = cast(Any, function).__builtins__
    return function.__globals__.get(name, builtins.get(name, UNASSIGNED))


def named_parts(name: str, whole: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    """The members of a tuple or a list, with the names that errors give them."""
    fields = getattr(whole, "_fields", None)
    for place, part in enumerate(whole):
        yield f"{name}.{fields[place]}" if fields else f"{name}[{place}]", part


def adopt(emitter: Emitter, name: str, found: Any) -> Value:
    """A Python object from outside the kernel, as a value inside it."""
    if isinstance(found, Builtin):
        return _builtin(emitter, found)
    if isinstance(found, np.ndarray) and (columns := take_apart(found)):
        # The views are kept, so that each is captured only once.
        found = emitter.compounds.setdefault(id(found), (found, columns))[1]
    if isinstance(found, np.ndarray):
        return emitter.capture(name, found)
    if isinstance(found, tuple | list):
        return tuple_like(type(found), [adopt(emitter, *part) for part in named_parts(name, found)])
    if isinstance(found, complex | np.complexfloating):
        return take_apart(found)
    if isinstance(found, Comptime):
        return adopt(emitter, name, found.value)
    if isinstance(found, Enum) and isinstance(found, int):
        return int(found)
    return found


def _builtin(emitter: Emitter, builtin: Builtin) -> Value:
    size, width = math.prod(emitter.cube_dim), emitter.subcube_dim
    match builtin.family:
        case "cube_dim":
            return size if builtin.axis is None else emitter.cube_dim[builtin.axis]
        case "subcube_dim":
            return width
        case "subcube_count":
            return -(-size // width)
        case "rank":
            return emitter.rank
        case "subcube_pos" | "lane_pos":
            function = "floor_mod" if builtin.family == "lane_pos" else "floor_div"
            return binary(emitter, function, _builtin(emitter, Builtin("unit_pos")), width)
        case family:
            return emitter.integer(
                emitter.once(emitter.position, cast(Family, family), builtin.axis)
            )
