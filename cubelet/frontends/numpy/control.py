"""Control flow that array data decides. Outside a `jit` function, these run as they are written."""

from collections.abc import Callable
from typing import Any, TypeVar

State = TypeVar("State")
Result = TypeVar("Result")


def cond(
    condition: Any, if_true: Callable[..., Result], if_false: Callable[..., Result], *operands: Any
) -> Result:
    """`if_true(*operands)` if the scalar `condition` holds, and else `if_false(*operands)`.

    Both must give the same structure, dtypes and ranks. Only the one that is chosen runs.
    """
    return if_true(*operands) if condition else if_false(*operands)


def while_loop(test: Callable[[State], Any], body: Callable[[State], State], state: State) -> State:
    """Replace `state` by `body(state)` while the scalar `test(state)` holds, and give the last.

    The state is an array, a number, or a container of them. It keeps its structure and shapes.
    """
    while test(state):
        state = body(state)
    return state
