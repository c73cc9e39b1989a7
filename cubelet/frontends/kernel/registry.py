"""What a kernel can call, beyond plain Python functions. Plug-ins may add to the tables.

A handler gets the `Emitter`, and then the call's arguments as `values` describes them:

    @implements(scipy.special.erf)
    def _erf(emitter, x):
        return emitter.apply("erf", emitter.type_of(x), x)
"""

from collections.abc import Callable
from typing import Any, TypeVar

from cubelet.frontends.intrinsics import Intrinsic

Handler = Callable[..., Any]
HandlerT = TypeVar("HandlerT", bound=Handler)

# By identity, since callables need not be hashable. Holding the function keeps its id its own.
_FUNCTIONS: dict[int, tuple[object, Handler]] = {}
ATTRIBUTES: dict[tuple[type, str], Handler] = {}
METHODS: dict[tuple[type, str], Handler] = {}


def implements(*functions: object) -> Callable[[HandlerT], HandlerT]:
    """Compile calls of `functions` with the decorated handler."""

    def register(handler: HandlerT) -> HandlerT:
        _FUNCTIONS.update((id(function), (function, handler)) for function in functions)
        return handler

    return register


def find_handler(function: object) -> Handler | None:
    if isinstance(function, Intrinsic):
        return function.emit
    entry = _FUNCTIONS.get(id(function))
    return entry[1] if entry else None


def _member(
    table: dict[tuple[type, str], Handler], owner: type, names: tuple[str, ...]
) -> Callable[[HandlerT], HandlerT]:
    def register(handler: HandlerT) -> HandlerT:
        table.update(((owner, name), handler) for name in names)
        return handler

    return register


def attribute(owner: type, *names: str) -> Callable[[HandlerT], HandlerT]:
    """Compile `value.name`, for a class of run-time value, with the decorated handler."""
    return _member(ATTRIBUTES, owner, names)


def method(owner: type, *names: str) -> Callable[[HandlerT], HandlerT]:
    """Compile `value.name(...)`, for a class of run-time value, with the decorated handler."""
    return _member(METHODS, owner, names)
