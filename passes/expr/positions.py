"""Arithmetic on positions, which knows how far each axis of a loop nest runs."""

from collections.abc import Sequence
from typing import NamedTuple

from cubelet.core import dims
from cubelet.core.dims import Atom, Dim, Monomial, Shape

Position = tuple[Dim, ...]


class Axis(NamedTuple):
    """A loop that counts from 0. Its name starts with `#`, as no symbol of a program does."""

    name: str
    extent: Dim

    @property
    def symbol(self) -> Dim:
        return dims.symbol(self.name)


def extents_of(axes: Sequence[Axis]) -> Shape:
    return tuple(axis.extent for axis in axes)


def row_major(shape: Sequence[Dim]) -> Shape:
    strides: list[Dim] = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


def strides_in_order(shape: Shape, order: Sequence[int] | None) -> Shape:
    """The strides of a dense array whose axes lie in `order`, the slowest first."""
    order = order or range(len(shape))
    strides = dict(zip(order, row_major([shape[axis] for axis in order]), strict=True))
    return tuple(strides[axis] for axis in range(len(shape)))


def dot(position: Sequence[Dim], strides: Sequence[Dim], start: Dim = 0) -> Dim:
    for index, stride in zip(position, strides, strict=True):
        if index != 0 and stride != 0:
            start += index * stride
    return start


def flat_index(axes: Sequence[Axis]) -> Dim:
    """The number of a point among all that the axes span."""
    return dot([axis.symbol for axis in axes], row_major(extents_of(axes)))


def _moves(atom: Atom) -> bool:
    return "#" in atom.text


class Ranges:
    """Simplifies positions in a nest. What it proves need only hold if no axis is empty."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.extents = dict(axes)

    def parts(self, position: Dim) -> dict[Monomial, Dim]:
        """The coefficient of each product of atoms that depend on the axes."""
        parts: dict[Monomial, Dim] = {}
        for monomial, coefficient in dims.terms_of(position):
            fixed = dims.product(dims.of_atom(atom) for atom in monomial if not _moves(atom))
            moving = tuple(filter(_moves, monomial))
            parts[moving] = parts.get(moving, 0) + coefficient * fixed
        return parts

    def bounds(self, position: Dim) -> tuple[Dim, Dim] | None:
        parts = self.parts(position)
        least = greatest = parts.pop((), 0)
        for monomial, coefficient in parts.items():
            if len(monomial) != 1 or (span := self.atom_bounds(monomial[0])) is None:
                return None
            if coefficient not in self.extents.values() and not dims.at_most(0, coefficient):
                if not dims.at_most(coefficient, 0):
                    return None
                span = span[::-1]
            least, greatest = least + coefficient * span[0], greatest + coefficient * span[1]
        return least, greatest

    def atom_bounds(self, atom: Atom) -> tuple[Dim, Dim] | None:
        if atom.text in self.extents:
            return 0, self.extents[atom.text] - 1
        if atom.function != "floor_div" or (span := self.bounds(atom.arguments[0])) is None:
            return None
        return span[0] // atom.arguments[1], span[1] // atom.arguments[1]

    def is_below(self, position: Dim, extent: Dim) -> bool:
        span = self.bounds(position)
        return span is not None and dims.at_most(0, span[0]) and dims.at_most(span[1], extent - 1)

    def sign(self, condition: Dim) -> bool | None:
        """Whether `condition` >= 0, if that is the same everywhere."""
        if (span := self.bounds(condition)) is None:
            return None
        return True if dims.at_most(0, span[0]) else False if dims.at_most(span[1], -1) else None

    def divide(self, position: Dim, divisor: Dim) -> Dim:
        if divisor == 1:
            return position
        whole: Dim = 0
        parts = self.parts(position)
        for monomial, coefficient in list(parts.items()):
            if (quotient := dims.exact_div(coefficient, divisor)) is not None:
                whole += quotient * dims.product(map(dims.of_atom, monomial))
                del parts[monomial]
        rest = position - whole * divisor
        if self.is_below(rest, divisor):
            return whole
        for monomial, factor in parts.items():
            if monomial and factor != 1 and (times := dims.exact_div(divisor, factor)) is not None:
                coarse = dims.product(map(dims.of_atom, monomial))
                if self.is_below(rest - coarse * factor, factor):
                    return whole + self.divide(coarse, times)
        return whole + dims.floor_div(rest, divisor)

    def unravel(self, flat: Dim, shape: Shape) -> Position:
        """Remainders are written with quotients, so that they cancel in a row-major offset."""
        position: list[Dim] = []
        above: Dim = 0
        for extent, stride in zip(shape, row_major(shape), strict=True):
            quotient = self.divide(flat, stride)
            position.append(0 if extent == 1 else quotient - above * extent)
            above = above if extent == 1 else quotient
        return tuple(position)

    def reshape(self, position: Position, shape: Shape, source: Shape) -> Position:
        """The position in `source` of the element that has `position` in `shape`."""
        found: list[Dim] = []
        ends = {size: count for count, size in enumerate(prefix_sizes(source))}
        start = 0
        for count, size in enumerate(prefix_sizes(shape)):
            end = len(source) if count == len(shape) else ends.get(size, 0)
            if end > len(found) and count > start:
                flat = dot(position[start:count], row_major(shape[start:count]))
                found += self.unravel(flat, source[len(found) : end])
                start = count
        return (*found, *[0] * (len(source) - len(found)))


def prefix_sizes(shape: Sequence[Dim]) -> list[Dim]:
    """The number of points in the first 0, 1, 2, ... axes."""
    sizes: list[Dim] = [1]
    for extent in shape:
        sizes.append(sizes[-1] * extent)
    return sizes
