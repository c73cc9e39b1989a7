"""The language in which expansions are written: lanes of numbers, with Python's operators."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NamedTuple

from numpy.typing import NDArray

from cubelet.core.dtypes import BOOL, F32, F64, DType, integer
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.core.target import Target
from cubelet.lowering.scalar.rules import find_rule

Values = Sequence["Value"]
Expansion = Callable[..., "Value"]


class Machine(ABC):
    """What carries out an expansion: a builder of IR, or NumPy."""

    target: Target
    is_vector: bool

    def apply(self, function: str, operands: Values, result: DType) -> "Value":
        """Any row of the scalar table."""
        if rule := find_rule(function, operands[-1].dtype, result):
            return rule(*operands)
        return self.primitive(function, operands, result)

    @abstractmethod
    def primitive(self, function: str, operands: Values, result: DType) -> "Value":
        """A row as LLVM has it, even if it has an expansion too."""

    @abstractmethod
    def constant(self, number: float, dtype: DType) -> "Value": ...

    @abstractmethod
    def lookup(self, table: NDArray[Any], index: "Value") -> "Value":
        """Entries of a table. Every lane's index must lie within it."""

    @abstractmethod
    def if_any(self, condition: "Value", then: Callable[[], Values], otherwise: Values) -> Values:
        """`then()` if the condition holds in any lane, which should be rare."""

    @abstractmethod
    def while_any(
        self, condition: Expansion, step: Callable[..., Values], values: Values
    ) -> Values:
        """Replace `values` by `step(*values)` while `condition(*values)` holds in any lane."""

    def call(self, function: Expansion, operands: Values, cold: bool) -> "Value":
        return function(*operands)

    def known_number(self, value: "Value") -> Any:
        """The number that is in every lane at compile time, or None."""
        return None

    def before_cast(self, value: "Value") -> "Value":
        """The operand of the cast that gave `value`, if one is known to have; else `value`."""
        return value


def _operator(function: str, reflected: bool = False) -> Callable[["Value", "Operand"], "Value"]:
    def method(self: "Value", other: "Operand") -> "Value":
        return apply(function, other, self) if reflected else apply(function, self, other)

    return method


class Value:
    """A number in each lane. A Python number beside it becomes a constant of its type."""

    __slots__ = ("content", "dtype", "machine")

    def __init__(self, machine: Machine, dtype: DType, content: Any) -> None:
        self.machine = machine
        self.dtype = dtype
        self.content = content

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("mul")
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("shr")
    __lt__, __le__, __gt__, __ge__ = (_operator(name) for name in ("lt", "le", "gt", "ge"))
    eq, ne = _operator("eq"), _operator("ne")

    def __neg__(self) -> "Value":
        return apply("neg", self)

    def __abs__(self) -> "Value":
        return apply("abs", self)

    def __invert__(self) -> "Value":
        return apply("not", self)

    def __bool__(self) -> bool:
        raise TypeError("lanes have no one truth value: use `where` or `patch`")

    def like(self, number: "Operand") -> "Value":
        """`number` as a value of this type."""
        return number if isinstance(number, Value) else self.machine.constant(number, self.dtype)

    def to(self, dtype: DType) -> "Value":
        """The same number in another type."""
        return self if dtype is self.dtype else self.machine.apply("cast", [self], dtype)

    def view(self, dtype: DType) -> "Value":
        """The same bits as another type."""
        return self if dtype is self.dtype else self.machine.primitive("bitcast", [self], dtype)

    @property
    def bits(self) -> "Value":
        return self.view(integer(self.dtype.size))

    @property
    def unsigned(self) -> "Value":
        return self.view(integer(self.dtype.size, signed=False))

    @property
    def format(self) -> "Format":
        return FORMATS[self.dtype]

    @property
    def has_fma(self) -> bool:
        return self.machine.target.has_fma


Operand = Value | float


class Format(NamedTuple):
    """The layout of f32 or f64."""

    fraction_bits: int
    bias: int

    @property
    def least_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def rounder(self) -> float:
        """Adding this rounds a small number to an integer, which then fills the lowest bits."""
        return 1.5 * 2.0**self.fraction_bits


FORMATS = {F32: Format(23, 127), F64: Format(52, 1023)}


def apply(function: str, *operands: Operand) -> Value:
    """A row of the scalar table, on operands of one type."""
    typed = next(operand for operand in operands if isinstance(operand, Value))
    result = BOOL if SCALAR_OPS[function].result == "bool" else typed.dtype
    return typed.machine.apply(function, [typed.like(operand) for operand in operands], result)


def where(condition: Value, chosen: Operand, other: Operand) -> Value:
    """One of two operands in each lane. At least one must be a `Value`."""
    typed = chosen if isinstance(chosen, Value) else other
    assert isinstance(typed, Value)
    operands = [condition, typed.like(chosen), typed.like(other)]
    return typed.machine.primitive("where", operands, typed.dtype)


def mul_add(x: Operand, y: Operand, z: Operand) -> Value:
    """x * y + z, which is rounded twice on a CPU without FMA."""
    return apply("mul_add", x, y, z)


def at_most(x: Value, limit: Operand) -> Value:
    """One instruction on x86. NaN stays NaN."""
    return where(x > limit, limit, x)


def at_least(x: Value, limit: Operand) -> Value:
    return where(x < limit, limit, x)


def clamp(x: Value, limit: float) -> Value:
    """x, brought within the range from `-limit` to `limit`."""
    return at_most(at_least(x, -limit), limit)


def flip_sign(x: Value, source: Value) -> Value:
    """x, negated where the sign bit of `source` is set."""
    return (x.bits ^ (source.bits & -(1 << x.dtype.bits - 1))).view(x.dtype)


def polynomial(x: Value, coefficients: Sequence[Operand]) -> Value:
    """Horner's rule. The constant term comes first."""
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = mul_add(total, x, coefficient)
    return total


def patch_all(condition: Value, values: Values, replacements: Callable[[], Values]) -> Values:
    """`replacements()` in the lanes where `condition` holds, and `values` in the others.

    Replacements are computed only if some lane needs them, but no lane can tell.
    """

    def merged() -> Values:
        pairs = zip(replacements(), values, strict=True)
        return [where(condition, new, old) for new, old in pairs]

    return condition.machine.if_any(condition, merged, values)


def patch(condition: Value, value: Value, replacement: Callable[[], Value]) -> Value:
    """`patch_all` for one value."""
    return patch_all(condition, [value], lambda: [replacement()])[0]


def shared(function: Expansion) -> Expansion:
    """Marks a long expansion: it is built once for each type and width, and LLVM inlines it."""
    return _as_call(function, cold=False)


def cold(function: Expansion) -> Expansion:
    """Marks a long and rare expansion: it is compiled once, for one register, and is called."""
    return _as_call(function, cold=True)


def _as_call(function: Expansion, cold: bool) -> Expansion:
    @wraps(function)
    def call(*operands: Value) -> Value:
        return operands[0].machine.call(function, operands, cold)

    return call
