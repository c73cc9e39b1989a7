"""The names that a kernel uses. They stand for IR, so the functions cannot be called outside one.

Importing this module is cheap: it loads no part of the compiler.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Generic, Literal, ParamSpec, TypeVar, cast, get_origin

from numpy.typing import DTypeLike

from cubelet.core.errors import Error

T = TypeVar("T")
P = ParamSpec("P")
Index = int | tuple[int, ...]
MatrixLayout = Literal["row_major", "col_major"]


@dataclass(frozen=True)
class Comptime(Generic[T]):
    """A value that is fixed when the kernel is compiled, with one compiled kernel for each value.

    Annotate a parameter (`size: Comptime[int]`), or wrap an argument (`Comptime(16)`).
    """

    value: T


def comptime_parameters(function: Callable[..., Any]) -> frozenset[str]:
    """The names of the parameters that are annotated as `Comptime`."""
    return frozenset(
        name
        for name, annotation in inspect.get_annotations(function).items()
        if Comptime in (annotation, get_origin(annotation))
        or (isinstance(annotation, str) and re.match(r"['\"]?(\w+\.)*Comptime\b", annotation))
    )


@dataclass(frozen=True)
class Builtin:
    """An integer that a unit knows about its own place in the launch."""

    family: str
    axis: int | None = None

    def __repr__(self) -> str:
        return self.family.upper() + ("" if self.axis is None else f"_{'XYZ'[self.axis]}")


def _builtin(family: str, axis: int | None = None) -> int:
    return cast(int, Builtin(family, axis))


def _with_axes(family: str) -> list[int]:
    return [_builtin(family, axis) for axis in (None, 0, 1, 2)]


UNIT_POS, UNIT_POS_X, UNIT_POS_Y, UNIT_POS_Z = _with_axes("unit_pos")
CUBE_POS, CUBE_POS_X, CUBE_POS_Y, CUBE_POS_Z = _with_axes("cube_pos")
CUBE_DIM, CUBE_DIM_X, CUBE_DIM_Y, CUBE_DIM_Z = _with_axes("cube_dim")
CUBE_COUNT, CUBE_COUNT_X, CUBE_COUNT_Y, CUBE_COUNT_Z = _with_axes("cube_count")
ABSOLUTE_POS, ABSOLUTE_POS_X, ABSOLUTE_POS_Y, ABSOLUTE_POS_Z = _with_axes("absolute_pos")
SUBCUBE_DIM = _builtin("subcube_dim")
SUBCUBE_POS = _builtin("subcube_pos")
SUBCUBE_COUNT = _builtin("subcube_count")
LANE_POS = _builtin("lane_pos")
RANK = _builtin("rank")


def kernel_only(declaration: Callable[P, T]) -> Callable[P, T]:
    """Guard a function that means nothing outside a kernel.

    In a kernel, its handler in the registry is used if it has one, and else its body is inlined.
    """

    @wraps(declaration)
    def refuse(*args: P.args, **kwargs: P.kwargs) -> T:
        raise Error(
            f"{declaration.__qualname__} can only be used inside a kernel",
            remedy="Decorate the function with @cubelet.kernel, and launch it.",
        )

    return refuse


@kernel_only
def shared_memory(shape: Index | None, dtype: DTypeLike, item_width: int | None = None) -> Any:
    """An array of each cube, with undefined contents. With no shape, the launch sizes it."""


@kernel_only
def local_array(shape: Index, dtype: DTypeLike, item_width: int | None = None) -> Any:
    """An array of each unit, with undefined contents."""


@kernel_only
def sync_units() -> None:
    """Wait for the cube's other units, and see what they wrote."""


@kernel_only
def sync_subcube() -> None:
    """Wait for the subcube's other active units, and see what they wrote."""


@kernel_only
def item(*scalars: Any, width: int | None = None) -> Any:
    """A short vector of the given scalars, or of `width` copies of one."""


@kernel_only
def as_items(array: Any, width: int) -> Any:
    """A view of an array in which each `width` neighbours on the last axis are one item."""


def _atomic(name: str, meaning: str) -> Callable[[Any, Index, Any], Any]:
    def atomic(array: Any, index: Index, value: Any) -> Any: ...

    atomic.__name__ = atomic.__qualname__ = f"atomic_{name}"
    atomic.__doc__ = f"Set `array[index]` to {meaning} in one step, and give its old value."
    return kernel_only(atomic)


atomic_store = _atomic("store", "`value`")
atomic_swap = _atomic("swap", "`value`")
atomic_add = _atomic("add", "`old + value`")
atomic_sub = _atomic("sub", "`old - value`")
atomic_min = _atomic("min", "`np.minimum(old, value)`")
atomic_max = _atomic("max", "`np.maximum(old, value)`")
atomic_fmin = _atomic("fmin", "`np.fmin(old, value)`")
atomic_fmax = _atomic("fmax", "`np.fmax(old, value)`")
atomic_and = _atomic("and", "`old & value`")
atomic_or = _atomic("or", "`old | value`")
atomic_xor = _atomic("xor", "`old ^ value`")
atomic_inc = _atomic("inc", "`0 if old >= value else old + 1`")
atomic_dec = _atomic("dec", "`value if old == 0 or old > value else old - 1`")


@kernel_only
def atomic_load(array: Any, index: Index) -> Any:
    """Read `array[index]`, which other units may be updating."""


@kernel_only
def atomic_compare_and_swap(array: Any, index: Index, expected: Any, value: Any) -> Any:
    """Set `array[index]` to `value` if it has the bits of `expected`, and give its old value."""


def _unary(name: str, doc: str) -> Callable[[Any], Any]:
    def unary(value: Any) -> Any: ...

    unary.__name__ = unary.__qualname__ = name
    unary.__doc__ = doc
    return kernel_only(unary)


subcube_sum = _unary("subcube_sum", "The sum over the subcube's active units.")
subcube_prod = _unary("subcube_prod", "The product over the subcube's active units.")
subcube_min = _unary("subcube_min", "The least value in the subcube's active units.")
subcube_max = _unary("subcube_max", "The greatest value in the subcube's active units.")
subcube_and = _unary("subcube_and", "The bitwise and over the subcube's active units.")
subcube_or = _unary("subcube_or", "The bitwise or over the subcube's active units.")
subcube_xor = _unary("subcube_xor", "The exclusive or over the subcube's active units.")
subcube_all = _unary("subcube_all", "Whether the value is true in all active units.")
subcube_any = _unary("subcube_any", "Whether the value is true in any active unit.")
subcube_ballot = _unary("subcube_ballot", "A uint64 with a bit for each active, true lane.")
subcube_inclusive_sum = _unary("subcube_inclusive_sum", "The sum up to and with this lane.")
subcube_exclusive_sum = _unary("subcube_exclusive_sum", "The sum over the lower lanes.")
subcube_inclusive_prod = _unary("subcube_inclusive_prod", "The product up to and with this lane.")
subcube_exclusive_prod = _unary("subcube_exclusive_prod", "The product over the lower lanes.")


@kernel_only
def subcube_elect() -> Any:
    """True in the subcube's lowest active lane alone."""


@kernel_only
def subcube_broadcast(value: Any, lane: int) -> Any:
    """The value in one lane, for the whole subcube."""


@kernel_only
def subcube_shuffle(value: Any, lane: int) -> Any:
    """The value in lane `lane`. As in all shuffles, a unit keeps its own if that is not active."""


@kernel_only
def subcube_shuffle_xor(value: Any, mask: int) -> Any:
    """The value in lane `LANE_POS ^ mask`."""


@kernel_only
def subcube_shuffle_up(value: Any, distance: int) -> Any:
    """The value in lane `LANE_POS - distance`."""


@kernel_only
def subcube_shuffle_down(value: Any, distance: int) -> Any:
    """The value in lane `LANE_POS + distance`."""


rsqrt = _unary("rsqrt", "1 / sqrt(value).")
exp10 = _unary("exp10", "10 to the power `value`.")
round_away = _unary("round_away", "The nearest whole float, with halves away from zero, as in C.")
popcount = _unary("popcount", "The number of set bits.")
leading_zeros = _unary("leading_zeros", "The number of zero bits above the highest set one.")
trailing_zeros = _unary("trailing_zeros", "The number of zero bits below the lowest set one.")
reverse_bits = _unary("reverse_bits", "The bits in reverse order.")


@kernel_only
def mul_add(x: Any, y: Any, z: Any) -> Any:
    """x * y + z, rounded once where the CPU can."""


@kernel_only
def mul_high(x: Any, y: Any) -> Any:
    """The high half of the full product of two integers."""


@kernel_only
def ceil_div(x: Any, y: Any) -> Any:
    """The quotient of two integers, rounded up."""


@kernel_only
def bitcast(value: Any, dtype: DTypeLike) -> Any:
    """The same bits, as another type of the same size."""


class Matrix:
    """A fragment of D(m, n) = A(m, k) B(k, n) + C(m, n), which a whole subcube holds.

    All active units of a subcube must pass the same arguments to its methods.
    """

    @kernel_only
    def __init__(
        self,
        role: Literal["a", "b", "accumulator"],
        m: int,
        n: int,
        k: int,
        dtype: DTypeLike,
        layout: MatrixLayout | None = None,
    ) -> None: ...

    @kernel_only
    def fill(self, value: Any) -> None:
        """Set every element."""

    @kernel_only
    def load(self, array: Any, first: int, second: int, layout: MatrixLayout | None = None) -> None:
        """Read the tile whose corner is `array[first, second]`.

        In an array of rank 1, the tile starts at `first`, and `second` is the stride of its rows.
        `col_major` transposes the tile. The layout defaults to the fragment's, else `row_major`.
        """

    @kernel_only
    def store(
        self, array: Any, first: int, second: int, layout: MatrixLayout | None = None
    ) -> None:
        """Write to the places that `load` would read."""

    @kernel_only
    def multiply_add(self, a: "Matrix", b: "Matrix", addend: "Matrix | None" = None) -> None:
        """Set this accumulator to `a @ b + addend`. The addend defaults to itself."""


__all__ = [
    "ABSOLUTE_POS", "ABSOLUTE_POS_X", "ABSOLUTE_POS_Y", "ABSOLUTE_POS_Z",
    "CUBE_COUNT", "CUBE_COUNT_X", "CUBE_COUNT_Y", "CUBE_COUNT_Z",
    "CUBE_DIM", "CUBE_DIM_X", "CUBE_DIM_Y", "CUBE_DIM_Z",
    "CUBE_POS", "CUBE_POS_X", "CUBE_POS_Y", "CUBE_POS_Z",
    "LANE_POS", "RANK", "SUBCUBE_COUNT", "SUBCUBE_DIM", "SUBCUBE_POS",
    "UNIT_POS", "UNIT_POS_X", "UNIT_POS_Y", "UNIT_POS_Z",
    "Comptime", "Matrix", "as_items",
    "atomic_add", "atomic_and", "atomic_compare_and_swap", "atomic_dec", "atomic_fmax",
    "atomic_fmin", "atomic_inc", "atomic_load", "atomic_max", "atomic_min", "atomic_or",
    "atomic_store", "atomic_sub", "atomic_swap", "atomic_xor",
    "bitcast", "ceil_div", "exp10", "item", "leading_zeros", "local_array", "mul_add", "mul_high",
    "popcount", "reverse_bits", "round_away", "rsqrt", "shared_memory",
    "subcube_all", "subcube_and", "subcube_any", "subcube_ballot", "subcube_broadcast",
    "subcube_elect", "subcube_exclusive_prod", "subcube_exclusive_sum", "subcube_inclusive_prod",
    "subcube_inclusive_sum", "subcube_max", "subcube_min", "subcube_or", "subcube_prod",
    "subcube_shuffle", "subcube_shuffle_down", "subcube_shuffle_up", "subcube_shuffle_xor",
    "subcube_sum", "subcube_xor", "sync_subcube", "sync_units", "trailing_zeros",
]  # fmt: skip
