"""Terms: the scalar that a loop nest computes at each of its points, as a graph."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Literal

from xdsl.dialects.builtin import LocationAttr

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import DType

Kind = Literal["constant", "scalar", "position", "load", "compute", "choose", "checked"]


class Term:
    """Equal terms of one `Terms` are one object.

    - `constant`: `data` is its bytes.
    - `scalar`: `data` is a tensor of rank 0 that the host passes by value.
    - `position`: the value of `places[0]`.
    - `load`: the element of the tensor `data` at the offset `places[0]`.
    - `compute`: the scalar function `data` of `operands`.
    - `choose`: the first operand if none of `places` is negative, and else the second. The other
      operand is not evaluated.
    - `checked`: the operand as an index into the extent `places[0]`, which raises if it is out of
      bounds. `data` holds the symbol by which other terms' places name it, and the axis.
    """

    __slots__ = ("data", "dtype", "kind", "location", "needs", "operands", "places", "symbols")

    def __init__(
        self,
        kind: Kind,
        dtype: DType,
        data: Any,
        operands: "tuple[Term, ...]",
        places: tuple[Dim, ...],
        needs: "tuple[Term, ...]",
        location: LocationAttr | None,
    ) -> None:
        self.kind: Kind = kind
        self.dtype, self.data, self.location = dtype, data, location
        self.operands, self.places = operands, places
        self.needs = needs
        """The checked indices that its places name."""
        own = dims.symbols_of(*places).difference(need.data[0] for need in needs)
        self.symbols: frozenset[str] = own.union(*(term.symbols for term in (*operands, *needs)))
        """The axes and the symbols of the program on which its value depends."""


class Terms:
    """Makes terms, each once."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Term] = {}
        self._checked: dict[str, Term] = {}

    def make(
        self,
        kind: Kind,
        dtype: DType,
        data: Hashable = None,
        operands: tuple[Term, ...] = (),
        places: tuple[Dim, ...] = (),
        location: LocationAttr | None = None,
    ) -> Term:
        if (term := self._known.get(key := (kind, dtype, data, operands, places))) is None:
            names = sorted(self._checked.keys() & dims.symbols_of(*places)) if self._checked else ()
            needs = tuple(self._checked[name] for name in names)
            if kind == "checked":
                data = (f"#{len(self._checked)}", data)
            term = self._known[key] = Term(kind, dtype, data, operands, places, needs, location)
            if kind == "checked":
                self._checked[term.data[0]] = term
        return term

    def rewriter(
        self, values: Mapping[str, Dim], instead: Callable[[Term], Term | None] = lambda _: None
    ) -> Callable[[Term], Term]:
        """A function that replaces symbols by `values`, and terms by what `instead` gives."""
        done: dict[Term, Term] = {}

        def rewrite(term: Term) -> Term:
            if term not in done:
                other = instead(term)
                done[term] = rewrite(other) if other else rebuild(term)
            return done[term]

        def rebuild(term: Term) -> Term:
            renamed = {need.data[0]: dims.symbol(rewrite(need).data[0]) for need in term.needs}
            places = tuple(dims.substitute(place, {**values, **renamed}) for place in term.places)
            operands = tuple(map(rewrite, term.operands))
            data = term.data[1] if term.kind == "checked" else term.data
            return self.make(term.kind, term.dtype, data, operands, places, term.location)

        return rewrite


def walk(roots: Iterable[Term]) -> list[Term]:
    """The roots and all that they depend on, each once and before its own operands."""
    found: dict[Term, None] = {}
    pending = list(roots)[::-1]
    while pending:
        if (term := pending.pop()) not in found:
            found[term] = None
            pending += (*term.operands, *term.needs)[::-1]
    return list(found)


def stride_of(place: Dim, axis: str) -> Dim | None:
    """How much `place` grows with each step along an axis, or None if that varies."""
    if isinstance(place, int) or axis not in place.symbols:
        return 0
    stride: Dim = 0
    for monomial, term in place.terms:
        others = [atom for atom in monomial if atom.text != axis]
        if any(atom.function and axis in dims.symbols_of(*atom.arguments) for atom in others):
            return None
        if len(others) < len(monomial):
            stride += term * dims.product(map(dims.of_atom, others))
    return stride


def strides_of(term: Term, axis: str) -> list[Dim | None]:
    """The stride of each of the term's places, given that indices may move along the axis too."""
    if any(axis in need.symbols for need in term.needs):
        return [None] * len(term.places)
    return [stride_of(place, axis) for place in term.places]
