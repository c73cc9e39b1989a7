"""Variants: the ways in which the native launcher can call compiled code with no help from Python.

Whatever is callable keeps `Variants`. A call runs the first whose checks its arguments pass, and
otherwise goes to a Python function, which compiles or converts as needed and adds a variant.
"""

import struct
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from cubelet.core.abi import Entry, slot_count
from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import F32, I64, DType
from cubelet.core.errors import ArgumentError
from cubelet.core.guards import ABSENT, Guard
from cubelet.runtime.arrays import LAYOUTS, dense_order, layout_of
from cubelet.runtime.grids import NO_GRID, Grid
from cubelet.runtime.library import runtime
from cubelet.runtime.native.pool import MAX_THREADS
from cubelet.runtime.native.python import ALIGNED, WRITEABLE
from cubelet.runtime.native.tables import Check, Condition, Operand, Passing, Signature, pack
from cubelet.runtime.program import Program

MAX_VARIANTS = 64
_STRIDED, _TRANSPOSED = 1 << LAYOUTS.index("strided"), 1 << len(LAYOUTS)


class Variant(NamedTuple):
    signature: bytes
    checks: bytes
    referents: list[object]
    """All that the signature and the checks point at."""

    def run(
        self,
        arguments: Sequence[Any],
        grid: Grid = NO_GRID,
        otherwise: Callable[..., Any] | None = None,
    ) -> Any:
        """Call it once, trusting that its guards hold."""
        route = [self._replace(checks=b"")], grid.slots, otherwise or _refuse
        return runtime().dispatch(route, *arguments)


def _refuse(*_: Any) -> NoReturn:
    raise ArgumentError("the arguments are not what this code was compiled for")


class Variants:
    """The variants of one callable, in the order in which they are tried."""

    def __init__(self) -> None:
        self._list: list[Variant] = []

    def route(self, otherwise: Callable[..., Any], grid: Grid = NO_GRID) -> tuple[Any, ...]:
        """`runtime().dispatch(route, *args)` runs a variant, or `otherwise(*args)`."""
        return self._list, grid.slots, otherwise

    def clear(self) -> None:
        self._list.clear()

    def add(self, variant: Variant, *, last: bool = False) -> None:
        """Also drop those that a changed value has made stale, and with them what they hold.

        One that is added `last` takes no call away from the others.
        """
        kept = [old for old in tuple(self._list) if runtime().call("all_hold", id(old.checks))]
        self._list[:] = (
            [*kept, variant][-MAX_VARIANTS:] if last else [variant, *kept][:MAX_VARIANTS]
        )


def make_variant(
    program: Program,
    entry: Entry,
    arguments: Sequence[Any],
    *,
    bound: Sequence[Any] = (),
    constants: Collection[int] = (),
    guards: Iterable[Guard] = (),
    extents: Mapping[tuple[int, int], tuple[int, int]] | None = None,
    transposes: bool = False,
    exclusive: bool = False,
    max_threads: int = MAX_THREADS,
    unwrap_rank_0: bool = False,
    finish: Callable[..., Any] | None = None,
) -> Variant:
    """A variant for all calls with arguments of these types, dtypes, ranks and layouts.

    The arguments must be as `check_arguments` and `staged` leave them.

    bound: further arguments, which follow those of each call.
    constants: the positions of arguments that are no parameters, and must stay the same.
    extents: the least and the greatest extent, by the number of a parameter and an axis.
    transposes: whether an array that has a `dense_order` is passed in that order.
    exclusive: whether a written array must overlap no other.
    max_threads: a limit beside the pool's. With 1, the caller runs all cubes, in rising order.
    unwrap_rank_0: whether a result of rank 0 becomes a NumPy scalar.
    finish: called as `finish(results, *arguments)`, to give what the call returns.
    """
    values = [*arguments, *bound]
    referents: list[object] = [program, finish]

    def address(value: object) -> int:
        referents.append(value)
        return id(value)

    def table(rows: Iterable[bytes]) -> int:
        return address(b"".join(rows)) + bytes.__basicsize__ - 1

    operands: list[bytes] = []
    limits: list[tuple[int, int, int]] = []
    parameters, slot = enumerate(entry.parameters), 0
    for position, value in enumerate(values):
        if position in constants:
            operands.append(pack(Operand, passing=Passing.CONSTANT, type=address(value)))
            continue
        number, (_, wanted) = next(parameters)
        if isinstance(wanted, ArraySpec):
            layouts = 1 << LAYOUTS.index(layout_of(value, wanted.item_width) or "dense")
            order = dense_order(value) if transposes else None
            if layouts == _STRIDED:
                layouts = _TRANSPOSED if order else layouts if transposes else layouts | _TRANSPOSED
            fields = _array_fields(wanted) | {
                "scalar_type": address(value.dtype.type),
                "flags": ALIGNED | (WRITEABLE if wanted.space == "output" else 0),
                "layouts": layouts,
                "order": sum(axis << 4 * i for i, axis in enumerate(reversed(order or ()))),
                "is_exclusive": exclusive and wanted.space == "output",
            }
            for axis, extent in enumerate(wanted.shape):
                span = (extents or {}).get((number, axis)) if extent is None else (extent, extent)
                limits += [(slot + 1 + axis, *span)] if span else []
        else:
            fields = {"passing": _passing(value, wanted), "size_shift": _size_shift(wanted)}
            if type(value) is int and wanted is not I64:
                limits.append((slot, wanted.limits[0], min(wanted.limits[1], I64.limits[1])))
        operands.append(pack(Operand, type=address(type(value)), **fields))
        slot += slot_count(wanted)
    assert next(parameters, None) is None, "each parameter needs an argument"

    signature = pack(
        Signature,
        code=program.library[entry.symbol],
        is_kernel=entry.cube_dim is not None,
        max_threads=max_threads,
        slot_count=slot,
        arguments=table(operands),
        argument_count=len(arguments),
        bound=table(struct.pack("q", address(value)) for value in bound),
        bound_count=len(bound),
        has_exclusive=exclusive,
        conditions=table(pack(Condition, slot=s, least=a, greatest=b) for s, a, b in limits),
        condition_count=len(limits),
        results=table(_result(type, unwrap_rank_0) for type in entry.results),
        result_count=len(entry.results),
        result_slot_count=sum(map(slot_count, entry.results)),
        finish=id(finish) if finish else 0,
        site_sizes=table([program.site_sizes]),
        print_function=id(program.print_backlog),
        fault_function=id(program.describe_fault),
    )
    referents.append(guards := tuple(guards))
    return Variant(signature, pack_guards(guards), referents)


def _size_shift(dtype: DType) -> int:
    return dtype.size.bit_length() - 1


def _array_fields(spec: ArraySpec) -> dict[str, int]:
    return {
        "passing": Passing.ARRAY,
        "size_shift": _size_shift(spec.dtype),
        "rank": spec.rank,
        "item_width": spec.item_width or 0,
    }


def _passing(value: Any, dtype: DType) -> Passing:
    if type(value) is float:
        return Passing.FLOAT_AS_F32 if dtype is F32 else Passing.SCALAR
    if isinstance(value, np.generic):
        return Passing.SCALAR
    return {int: Passing.INTEGER, bool: Passing.BOOL}[type(value)]


def _result(type: DType | ArraySpec, unwrap_rank_0: bool) -> bytes:
    """A `DType` lives for ever, and so does its NumPy dtype."""
    if not isinstance(type, ArraySpec):
        return pack(Operand, passing=Passing.SCALAR, type=id(type.numpy))
    if unwrap_rank_0 and not type.rank and not type.item_width:
        return pack(Operand, passing=Passing.ONLY_ELEMENT, type=id(type.dtype.numpy))
    return pack(Operand, type=id(type.dtype.numpy), **_array_fields(type))


def pack_guards(guards: Iterable[Guard]) -> bytes:
    """A table of `Check`s, which is good while the guards live."""
    return b"".join(
        pack(
            Check,
            read=read,
            holder=id(holder),
            key=id(key),
            expected=0 if expected is ABSENT else id(expected),
        )
        for read, holder, key, expected in guards
    )
