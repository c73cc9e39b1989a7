"""Dimensions: integers that may depend on named symbols, whose values are known at run time.

A `Dim` is a plain `int` where it is constant, and otherwise a polynomial in normal form, so `==`
tells whether two are the same expression. Symbols are never negative.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

Function = Literal["floor_div", "min", "max"]


class Atom(NamedTuple):
    """A factor of a term: a symbol, or a function of two dimensions."""

    text: str
    """The symbol's name, or the call as it is written. It comes first, so atoms sort by it."""
    function: Function | None = None
    arguments: "tuple[Dim, ...]" = ()


Monomial: TypeAlias = tuple[Atom, ...]


class Expression:
    """A sum of products of atoms, with integer coefficients. It is never constant."""

    __slots__ = ("symbols", "terms", "text")

    def __init__(self, terms: tuple[tuple[Monomial, int], ...]) -> None:
        self.terms = terms
        self.text = _format(terms)
        names: set[str] = set()
        for monomial, _ in terms:
            for atom in monomial:
                names |= symbols_of(*atom.arguments) if atom.function else {atom.text}
        self.symbols = frozenset(names)

    def __repr__(self) -> str:
        return self.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.text == other.text

    def __add__(self, other: "Dim") -> "Dim":
        return self if other == 0 else _collect((*self.terms, *terms_of(other)))

    def __mul__(self, other: "Dim") -> "Dim":
        if other == 1:
            return self
        return _collect(
            (tuple(sorted(mine + theirs)), a * b)
            for mine, a in self.terms
            for theirs, b in terms_of(other)
        )

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Dim":
        return self * -1

    def __sub__(self, other: "Dim") -> "Dim":
        return self + -other

    def __rsub__(self, other: "Dim") -> "Dim":
        return -self + other

    def __floordiv__(self, other: "Dim") -> "Dim":
        return floor_div(self, other)

    def __rfloordiv__(self, other: "Dim") -> "Dim":
        return floor_div(other, self)

    def __mod__(self, other: "Dim") -> "Dim":
        return self - floor_div(self, other) * other

    def __rmod__(self, other: "Dim") -> "Dim":
        return other - floor_div(other, self) * self


Dim: TypeAlias = int | Expression
Shape: TypeAlias = tuple[Dim, ...]

_NAME = re.compile(r"(?!(d\d+|true|false|inf|nan)$)[A-Za-z_][A-Za-z0-9_.]*")


def is_symbol_name(name: str) -> bool:
    """Whether a symbol may have this name: an identifier, but none that IR text reserves."""
    return _NAME.fullmatch(name) is not None


def symbol(name: str) -> Expression:
    return of_atom(Atom(name))


def name_of(dim: Dim) -> str | None:
    """The name of the symbol that `dim` is, if it is no more than one symbol."""
    return dim.text if isinstance(dim, Expression) and dim.text in dim.symbols else None


def symbols_of(*dims: Dim) -> frozenset[str]:
    return frozenset().union(*(dim.symbols for dim in dims if isinstance(dim, Expression)))


def terms_of(dim: Dim) -> tuple[tuple[Monomial, int], ...]:
    """Each product of atoms with its coefficient. The constant term has no atoms, and is last."""
    return dim.terms if isinstance(dim, Expression) else (((), dim),) if dim else ()


def product(dims: Iterable[Dim]) -> Dim:
    return math.prod(dims)  # pyright: ignore


def of_atom(atom: Atom) -> Expression:
    return Expression((((atom,), 1),))


def _call(function: Function, a: Dim, b: Dim) -> Expression:
    return of_atom(Atom(f"{function}({a}, {b})", function, (a, b)))


def _collect(terms: Iterable[tuple[Monomial, int]]) -> Dim:
    sums: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums.get(monomial, 0) + coefficient
    kept = sorted((term for term in sums.items() if term[1]), key=lambda t: (-len(t[0]), t[0]))
    return Expression(tuple(kept)) if kept and kept[0][0] else sums.get((), 0)


def _format(terms: tuple[tuple[Monomial, int], ...]) -> str:
    text = ""
    for monomial, coefficient in terms:
        factors = [atom.text for atom in monomial]
        if abs(coefficient) != 1 or not factors:
            factors.insert(0, str(abs(coefficient)))
        sign = ("-" if coefficient < 0 else "") if not text else " - " if coefficient < 0 else " + "
        text += sign + "*".join(factors)
    return text


def exact_div(a: Dim, b: Dim) -> Dim | None:
    """The q for which a = q * b as polynomials, if there is one."""
    if b == 0:
        return None
    (leading, scale), quotient = terms_of(b)[0], 0
    while a != 0:
        monomial, coefficient = terms_of(a)[0]
        rest = list(monomial)
        for atom in leading:
            if atom not in rest:
                return None
            rest.remove(atom)
        if coefficient % scale:
            return None
        term = _collect([(tuple(rest), coefficient // scale)])
        quotient, a = quotient + term, a - term * b
    return quotient


def floor_div(a: Dim, b: Dim) -> Dim:
    """Python's a // b. Where b is 0 at run time, the value is unspecified."""
    if isinstance(b, Expression):
        return _call("floor_div", a, b) if (exact := exact_div(a, b)) is None else exact
    if b == 0:
        return 0
    if isinstance(a, int):
        return a // b
    if b < 0:
        return floor_div(-a, -b)
    # What stays inside has the smallest coefficients, and a constant that is not negative.
    whole = _collect((m, (c + (b - 1) // 2 if m else c) // b) for m, c in a.terms)
    if isinstance(rest := a - whole * b, int):
        return whole
    common = math.gcd(b, *(coefficient for _, coefficient in rest.terms))
    rest, b = _collect((m, c // common) for m, c in rest.terms), b // common
    if (nested := _call_plus_constant(rest, "floor_div")) and isinstance(nested[1], int):
        dividend, divisor, constant = nested
        return whole + floor_div(dividend + constant * divisor, divisor * b)
    return whole + _call("floor_div", rest, b)


def ceil_div(a: Dim, b: Dim) -> Dim:
    """a / b rounded up, for a positive b."""
    return floor_div(a + b - 1, b)


def _call_plus_constant(dim: Dim, function: Function) -> tuple[Dim, Dim, int] | None:
    """(a, b, c) if `dim` is function(a, b) + c."""
    if isinstance(dim, Expression):
        (monomial, coefficient), *others = dim.terms
        is_call = len(monomial) == coefficient == 1 and monomial[0].function == function
        if is_call and not any(atoms for atoms, _ in others):
            a, b = monomial[0].arguments
            return a, b, others[0][1] if others else 0
    return None


def _extreme(function: Function, a: Dim, b: Dim) -> Dim:
    def wins(x: Dim, y: Dim) -> bool:
        return at_most(x, y) if function == "min" else at_most(y, x)

    for x, y in ((a, b), (b, a)):
        if wins(x, y):
            return x
    for x, y in ((a, b), (b, a)):
        if nested := _call_plus_constant(x, function):
            first, second, constant = nested
            for kept, beaten in ((first, second), (second, first)):
                if wins(y, beaten + constant):
                    return _extreme(function, kept + constant, y)
    return _call(function, *sorted((a, b), key=lambda dim: (isinstance(dim, int), str(dim))))


def minimum(a: Dim, b: Dim) -> Dim:
    return _extreme("min", a, b)


def maximum(a: Dim, b: Dim) -> Dim:
    return _extreme("max", a, b)


FUNCTIONS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "floor_div": floor_div,
    "min": minimum,
    "max": maximum,
}


def at_most(a: Dim, b: Dim) -> bool:
    """Whether a <= b can be proved for all values of the symbols."""
    return _is_nonnegative(b - a)


@lru_cache(maxsize=4096)
def _is_nonnegative(dim: Dim, depth: int = 4) -> bool:
    if isinstance(dim, int):
        return dim >= 0
    if all(c > 0 and all(map(_is_nonnegative_atom, monomial)) for monomial, c in dim.terms):
        return True
    calls = [(m[0], c) for m, c in dim.terms if len(m) == 1 and m[0].function]
    if not depth or not calls:
        return False
    # Replace the outermost call by what bounds it.
    atom, coefficient = max(calls, key=lambda call: len(call[0].text))
    rest, (x, y) = dim - of_atom(atom) * coefficient, atom.arguments
    if atom.function != "floor_div":
        combine = any if (atom.function == "max") == (coefficient > 0) else all
        return combine(_is_nonnegative(rest + bound * coefficient, depth - 1) for bound in (x, y))
    if not isinstance(y, int):
        return False
    scaled = rest * y + (x - y + 1 if coefficient > 0 else x) * coefficient
    return _is_nonnegative(scaled + y - 1, depth - 1)


def _is_nonnegative_atom(atom: Atom) -> bool:
    return (any if atom.function == "max" else all)(map(_is_nonnegative, atom.arguments))


def substitute(dim: Dim, values: Mapping[str, Dim]) -> Dim:
    """`dim` with all the symbols that `values` names replaced at once."""
    if isinstance(dim, int) or not any(name in values for name in dim.symbols):
        return dim
    total: Dim = 0
    for monomial, term in dim.terms:
        for atom in monomial:
            if atom.function:
                term *= FUNCTIONS[atom.function](*(substitute(x, values) for x in atom.arguments))
            else:
                term *= values[atom.text] if atom.text in values else of_atom(atom)
        total += term
    return total


def evaluate(dim: Dim, values: Mapping[str, int]) -> int:
    """The value of `dim`, given that of each of its symbols."""
    if not isinstance(value := substitute(dim, values), int):
        raise KeyError(min(value.symbols))
    return value
