"""Launching a `@kernel` from a traced function."""

import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from cubelet.core.arrays import ArraySpec
from cubelet.core.dims import Dim
from cubelet.dialects.attributes import string
from cubelet.dialects.entry import EntryOp
from cubelet.dialects.storage_types import spec_of
from cubelet.frontends.kernel.language import Comptime, comptime_parameters
from cubelet.frontends.numpy.conversions import (
    as_array,
    concrete,
    extent_of,
    items_of,
    tensor_of,
    weak_kind,
)
from cubelet.frontends.numpy.locations import refusal
from cubelet.frontends.numpy.places import Place
from cubelet.frontends.numpy.trace import Trace, current
from cubelet.frontends.numpy.values import Array
from cubelet.runtime.grids import Triple, parse_grid
from cubelet.runtime.kernel import Kernel

if TYPE_CHECKING:
    from cubelet.frontends.numpy.environment import Environment


class TracedKernel:
    """Stands for a kernel. The cube count may be traced; the cube dim is compiled in."""

    def __init__(self, kernel: Kernel, environment: "Environment") -> None:
        self.kernel = kernel
        self.environment = environment
        self.built: dict[Any, tuple[EntryOp, list[Any]]] = {}

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.kernel(*arguments, **options)

    def __getitem__(self, key: Any) -> Any:
        count, *rest = key if isinstance(key, tuple) else (key,)
        counts = items_of(count)
        dim = parse_grid(([1] * len(counts), *concrete(rest[:1]), *[0] * len(rest[1:]))).dim
        grid = [*map(extent_of, counts), *[1] * (3 - len(counts)), extent_of(*rest[1:] or [0])]
        return lambda *arguments, **options: self._launch(grid, dim, arguments, options)

    def _type_of(self, value: Any, leaves: list[Any], is_constant: bool) -> Any:
        if isinstance(value, Comptime):
            return value
        if isinstance(value, tuple) and not is_constant:
            parts = [self._type_of(part, leaves, False) for part in value]
            return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
        if is_constant or not (weak_kind(value) or isinstance(value, np.ndarray | np.generic)):
            return Comptime(self.environment.original(concrete(value)))
        leaves.append(value if weak_kind(value) else as_array(value))
        if weak_kind(value) or isinstance(value, np.generic):
            return weak_kind(value) or leaves[-1].place.dtype
        shape = tuple(n if isinstance(n, int) else None for n in leaves[-1].extents)
        return ArraySpec(leaves[-1].place.dtype, shape, "output")

    def _build(self, dim: Triple, types: tuple[Any, ...]) -> tuple[EntryOp, list[Any]]:
        b, key = current(), (dim, repr(types))
        if key not in self.built:
            module, captured = self.kernel.build(dim, types)
            entry = next(op for op in module.ops if isinstance(op, EntryOp))
            entry.detach()
            entry.sym_name = string(f"{entry.sym_name.data}.{len(b.kernels)}")
            b.kernels.append(entry)
            self.built[key] = entry, [as_array(self.environment.wrap(array)) for array in captured]
        return self.built[key]

    def _launch(self, grid: list[Dim], dim: Triple, arguments: Any, options: Any) -> None:
        b, function, leaves = current(), self.kernel.function, list[Any]()
        bound = inspect.signature(function).bind(*arguments, **options)
        bound.apply_defaults()
        constants = comptime_parameters(function)
        types = [self._type_of(v, leaves, name in constants) for name, v in bound.arguments.items()]
        entry, captured = self._build(dim, tuple(types))
        for array in captured:
            for extent in array.extents:
                b.force(extent)
        leaves += captured
        # Parameters that get the same elements share an operand.
        keys = [_identity(x.place) if type(x) is Array else i for i, x in enumerate(leaves)]
        distinct = dict(zip(keys, leaves, strict=True))
        binding = list(map(list(distinct).index, keys))
        operands = [tensor_of(leaf) for leaf in distinct.values()]
        for position, parameter in zip(binding, entry.body.block.args, strict=True):
            if shape := b.shape(operands[position]):
                fixed = zip(spec_of(parameter).shape, shape, strict=True)
                operands[position] = b.broadcast_to(
                    operands[position], tuple(n if k is None else k for k, n in fixed)
                )
        places = [x.place if type(x) is Array else None for x in distinct.values()]
        for position, value in b.launch(entry, grid, operands, binding).items():
            written = places[position]
            assert written is not None
            if not all(
                other in (None, written) or _are_apart(b, written, other) for other in places
            ):  # pyright: ignore
                raise refusal(
                    f"{function.__name__} writes to an argument that may overlap another",
                    "Pass a .copy() of the one that it only reads.",
                )
            written.write(value)


def _identity(place: Place) -> Any:
    return (place.parent, place.at, place.shape) if place.parent and place.at is not None else place


def _are_apart(b: Trace, first: Place, second: Place) -> bool:
    first.buffer.settle_doubts()
    if first.buffer is not second.buffer:
        return True
    if first.parent is not second.parent or first.at is None or second.at is None:
        return False
    for mine, theirs in zip(first.at, second.at, strict=True):
        (low, high), (other_low, other_high) = mine.span(first.shape), theirs.span(second.shape)
        if b.at_most(high + 1, other_low) or b.at_most(other_high + 1, low):
            return True
    return False
