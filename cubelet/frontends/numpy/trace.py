"""A trace: the `ssa` function that is being built, and what it assumes about its arguments.

Extents and scalar arguments are symbolic, but the trace knows their values in the call that it
follows: their *hints*. When Python needs an answer about them, it gets the hint's, and the function
gets a *guard*: a check at its top, which declines calls that would have got another answer.
"""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Block, Operation, SSAValue

from cubelet.core import dims, dtypes, messages
from cubelet.core.dims import Dim, Expression, Shape
from cubelet.core.dtypes import I64, DType
from cubelet.core.errors import CompileError, SourceLocation
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import ssa
from cubelet.dialects.locations import location_attr
from cubelet.dialects.ssa import parameters
from cubelet.dialects.ssa.types import along
from cubelet.frontends.numpy.locations import current_location, refusal
from cubelet.passes.ssa.walking import substitute_symbols

if TYPE_CHECKING:
    from cubelet.frontends.numpy.places import Scope

OpT = TypeVar("OpT", bound=Operation)

MAX_OPS = 20_000
"""How many ops a trace may record. Python's loops unroll, so it is they that reach this."""
MAX_NESTING = 32
"""How deep branches and loops may be nested."""

ACTIVE: ContextVar["Trace"] = ContextVar("trace")
_FAULTS = {IndexError: "index", OverflowError: "overflow"}
_location_attr = lru_cache(maxsize=1024)(location_attr)


def current() -> "Trace":
    if (trace := ACTIVE.get(None)) is None:
        raise leak_error()
    return trace


def leak_error() -> CompileError:
    return refusal(
        "this value was made while a jit function, a branch or a loop was traced, and outlived it",
        "Return it instead of storing it.",
    )


def data_error(what: str) -> CompileError:
    return refusal(
        f"{what} depends on array data, which is not known while the function is traced",
        "Choose elements with np.where, branch with cb.cond, and loop with cb.while_loop.",
    )


def _too_long_error() -> CompileError:
    return refusal(
        f"a jit function can have at most {MAX_OPS:,} operations",
        "Python's loops unroll. Work on whole arrays, loop with cb.while_loop, or loop outside.",
    )


def unrolled(count: int) -> range:
    """The rounds of a loop that would record something in each."""
    if count > MAX_OPS:
        raise _too_long_error()
    return range(count)


class Trace(ssa.Builder):
    def __init__(self, name: str, definition: SourceLocation, clamps: bool) -> None:
        self._function = ssa.FuncOp.declare(name)
        super().__init__(self._function.entry, location_attr(definition))
        self._function.location, self._function.unchecked = self.location, UnitAttr()
        self.definition = definition
        self.clamps = clamps
        """Whether slices are clamped when the code runs, so that they need no guards."""
        self.hints: dict[str, int] = {}
        self.early: dict[SSAValue, NDArray[Any]] = {}
        """The hints of the scalars that the prologue computes, from arguments and extents."""
        self.weights: dict[str, NDArray[Any]] = {}
        self.kernels: list[Operation] = []
        self.find_captured: Callable[[NDArray[Any]], Any] = lambda _: None
        """The stand-in for an array that the function captures, which is no constant."""
        self.wrap: Callable[[Any], Any] = lambda value: value
        """Anything from outside as traced code sees it."""
        self.copy_function: Callable[[Any], Any] = lambda function: function
        """A function of NumPy's as it must be for its source to run on stand-ins."""
        self.scopes: list[Scope] = []
        """The open branches and loops, outermost first."""
        self.unordered: set[SSAValue] = set()
        """Tensors that NumPy might not lay out in C order."""
        self.memo: dict[Any, Any] = {}
        """Results that hold within the current block, by whatever determines them."""
        self._op_count = 0
        self._prologue = Block()
        self._scalars: dict[Any, SSAValue] = {}
        self._bound: dict[str, SSAValue] = {}
        self._equal: dict[str, Dim] = {}
        self._decisions: dict[str, None] = {}
        self._least: dict[Dim, int] = {}
        """What guards say: for an expression with no constant term, the least value that it has."""

    @property
    def function(self) -> ssa.FuncOp:
        return self._function

    # Building

    def insert(self, op: OpT) -> OpT:
        self._op_count += 1
        if self._op_count > MAX_OPS:
            raise _too_long_error()
        self.location = _location_attr(current_location() or self.definition)
        if self.unordered and not self.unordered.isdisjoint(op.operands):
            self.unordered.update(x for x in op.results if ssa.spec_of(x).rank > 1)
        return super().insert(op)

    def error(self, message: str, remedy: str | None = None) -> CompileError:
        return refusal(message, remedy)

    def enter(self, block: Block) -> Any:
        self.memo.clear()
        return super().enter(block)

    def spec(self, x: SSAValue) -> ssa.TensorSpec:
        spec = ssa.spec_of(x)
        is_stale = self._equal and not self._equal.keys().isdisjoint(dims.symbols_of(*spec.shape))
        return spec.substitute(self._equal) if is_stale else spec

    def simplify(self, value: Any) -> Any:
        """A dimension or a tuple of them, without the symbols that were found to equal others."""
        return parameters.substitute(value, self._equal) if self._equal else value

    @contextmanager
    def _in_prologue(self) -> Generator[None]:
        block, self.block = self.block, self._prologue
        try:
            yield
        finally:
            self.block = block

    def apply(self, function: str, /, *operands: SSAValue, **given: Any) -> SSAValue:
        given = {name: self.simplify(value) for name, value in given.items()}
        if function == "extent":
            is_early = self.hint(given["of"]) is not None
        else:
            is_exact = function in SCALAR_OPS and SCALAR_OPS[function].exact
            is_early = is_exact and all(x in self.early for x in operands)
        if not is_early:
            return super().apply(function, *operands, **given)
        if (key := (function, operands, *given.values())) not in self._scalars:
            with self._in_prologue():
                result = self._scalars[key] = super().apply(function, *operands, **given)
            if function == "extent":
                self.early[result] = np.asarray(self.hint(given["of"]), np.int64)
            else:
                hints = [self.early[x] for x in operands]
                self.early[result] = SCALAR_OPS[function].evaluate(hints, ssa.spec_of(result).dtype)
        return self._scalars[key]

    def constant(self, value: ArrayLike, dtype: DType | None = None) -> SSAValue:
        with np.errstate(all="ignore"):
            array = np.array(value, dtype and dtype.numpy, order="C")
        if array.size > ssa.MAX_LITERAL_SIZE and (dtype := dtypes.from_numpy(array.dtype)):
            name = f"constant.{len(self.weights)}"
            self.weights[name] = array.astype(dtype.numpy, copy=False)
            return self.weight(name, ssa.TensorSpec(dtype, array.shape))
        if array.ndim:
            return super().constant(array)
        if (key := (array.dtype, array.tobytes())) not in self._scalars:
            with self._in_prologue():
                self._scalars[key] = super().constant(array)
            self.early[self._scalars[key]] = array
        return self._scalars[key]

    def add_symbol(self, name: str, hint: int) -> Dim:
        """A symbol for the extent of a parameter."""
        symbol = self.new_symbol(name)
        self.hints[symbol.text] = hint
        return symbol

    def add_scalar(self, name: str, dtype: DType, hint: Any) -> SSAValue:
        parameter = ssa.Parameter(name, ssa.TensorSpec(dtype), "scalar")
        (value,) = self.function.add_parameters([parameter])
        self.early[value] = np.asarray(hint, dtype.numpy)
        return value

    def finish(self) -> list[str]:
        """Put the guards at the top, and write all equal extents alike. Says what is assumed."""
        least, self._least = self._least, {}
        for expression, bound in least.items():
            self.at_most(bound, expression)
        for expression, bound in self._least.items():
            self._guard(self.compute("ge", expression, bound))
        entry = self.function.entry
        first = entry.first_op
        assert first is not None
        for op in reversed(list(self._prologue.ops)):
            op.detach()
            if op.results and op.results[0].first_use is None:
                op.erase()
            else:
                entry.insert_op_before(op, first)
                first = op
        substitute_symbols(self.function, self._equal)
        typical = {name: hint for name, hint in self.hints.items() if name not in self._equal}
        self.function.hints_attr = parameters.parameters_attr(typical)
        facts = [f"{name} == {dim}" for name, dim in self._equal.items()]
        facts += [f"{expression} >= {bound}" for expression, bound in self._least.items()]
        return facts + list(self._decisions)

    # Questions about scalars

    def _guard(self, holds: SSAValue) -> None:
        if (key := ("guard", holds)) not in self._scalars:
            self._scalars[key] = holds
            with self._in_prologue():
                self.check(holds, "mismatch", "the function was traced for other arguments")

    def fix(self, scalar: SSAValue) -> NDArray[Any]:
        """The hint of an early scalar, which a guard now demands bit for bit."""
        hint, dtype = self.early[scalar], ssa.spec_of(scalar).dtype
        if isinstance(source := scalar.owner, ssa.ComputeOp) and source.function == "extent":
            self.force(source.parameters["of"])
        elif not isinstance(source, ssa.LoadConstantOp):
            self._decisions[f"a value at {current_location() or self.definition} is {hint}"] = None
            if dtype.is_float:
                scalar = self.apply("bitcast", scalar, to=dtypes.integer(dtype.size))
            is_true = dtype is dtypes.BOOL and hint
            self._guard(
                scalar if is_true else self.apply("eq", scalar, self.constant(self.early[scalar]))
            )
        return hint

    def ensure(self, holds: SSAValue, error: type[Exception], message: str) -> None:
        """Raise `error` unless a scalar is true: now if that is known, and else when it runs."""
        if holds not in self.early:
            self.check(holds, _FAULTS.get(error, "value"), messages.literal(message))
        elif not self.fix(holds):
            raise error(message)

    def dim_of(self, scalar: SSAValue) -> Dim:
        """An early integer as a dimension. Symbols are never negative, so its sign is guarded."""
        scalar = self.cast(scalar, I64)
        if (literal := ssa.literal_of(scalar)) is not None:
            return int(literal)
        if self.fix(self.compute("lt", scalar, 0)):
            return -self.dim_of(self._nonnegative(self.apply("neg", scalar)))
        name = next((name for name, source in self._bound.items() if source is scalar), None)
        if name is None:
            with self._in_prologue():
                name = str(self.bind(scalar, scalar.name_hint or "k"))
            self._bound[name], self.hints[name] = scalar, int(self.early[scalar])
        return self.simplify(dims.symbol(name))

    def _nonnegative(self, scalar: SSAValue) -> SSAValue:
        self.ensure(self.compute("ge", scalar, 0), OverflowError, "this integer is too large")
        return scalar

    # Questions about dimensions

    def hint(self, dim: Dim) -> int | None:
        """The value of `dim` in the traced call, or None if array data decides it."""
        if isinstance(dim, int):
            return dim
        return dims.evaluate(dim, self.hints) if dim.symbols <= self.hints.keys() else None

    def shown(self, shape: Shape) -> str:
        hints = ["?" if (hint := self.hint(extent)) is None else hint for extent in shape]
        return str(tuple(hints)).replace("'", "")

    def _hint_or_refuse(self, dim: Dim) -> int:
        if (hint := self.hint(dim)) is None:
            raise data_error("this size")
        return hint

    def proves(self, a: Dim, b: Dim) -> bool:
        """Whether a <= b follows from the guards so far."""
        slack = self.simplify(b - a)
        expression, constant = _split(slack)
        least = self._least.get(expression)
        return (least is not None and least + constant >= 0) or dims.at_most(0, slack)

    def at_most(self, a: Dim, b: Dim) -> bool:
        """Whether a <= b, under a guard if need be."""
        if (holds := self.proves(a, b)) or self.proves(b + 1, a):
            return holds
        holds = self._hint_or_refuse(b - a) >= 0
        expression, constant = _split(self.simplify(b - a if holds else a - b - 1))
        self._least[expression] = -constant
        return holds

    def equals(self, a: Dim, b: Dim) -> bool:
        """Whether a == b, under a guard if need be."""
        if isinstance(difference := self.simplify(a - b), int):
            return difference == 0
        if self.proves(a + 1, b) or self.proves(b + 1, a):
            return False
        if self._hint_or_refuse(difference):
            self._decisions[f"{difference} != 0"] = None
            self._guard(self.compute("ne", difference, 0))
            return False
        if not self._eliminate(difference):
            self.at_most(a, b)
            self.at_most(b, a)
        return True

    def _eliminate(self, zero: Expression) -> bool:
        """Solve for a symbol, and use the solution in its place from now on."""
        terms = [(m[0].text, c) for m, c in zero.terms if len(m) == 1 and m[0].text in self.hints]
        order = list(self.hints)
        for name, sign in sorted(terms, key=lambda t: (t[0] in self._bound, order.index(t[0])))[
            ::-1
        ]:
            solution = dims.exact_div(sign * dims.symbol(name) - zero, sign)
            if solution is None or name in (used := dims.symbols_of(solution)):
                continue
            if name in self._bound:
                if any(order.index(other) > order.index(name) for other in used):
                    continue
                self._guard(self.compute("eq", self._bound[name], solution))
            elif not used.isdisjoint(self._bound):  # A parameter's type cannot mention those.
                continue
            known = {name: solution}
            self._equal = {n: dims.substitute(d, known) for n, d in self._equal.items()} | known
            return True
        return False

    def force(self, dim: Dim) -> int:
        """The value of `dim`, under a guard."""
        self.equals(dim, hint := self._hint_or_refuse(dim))
        return hint

    def require(self, a: Dim, b: Dim, error: type[Exception], template: str, *values: Dim) -> None:
        """Raise `error` unless a <= b: now if that is known, and else when it runs."""
        if self.hint(self.simplify(b - a)) is None:
            self.check_dims(a, "le", b, _FAULTS.get(error, "value"), template, *values)
        elif not self.at_most(a, b):
            raise error(template.format(*map(self.hint, values)))

    def _exceeds(self, bound: Dim, limit: Dim) -> bool | None:
        """Whether bound > limit; None if the code should decide that when it runs."""
        if self.proves(bound, limit) or self.proves(limit, bound):
            return not self.proves(bound, limit)
        if self.clamps or self.hint(bound - limit) is None:
            return None
        return not self.at_most(bound, limit)

    def minimum(self, a: Dim, limit: Dim) -> Dim:
        if (exceeds := self._exceeds(a, limit)) is None:
            return dims.minimum(*self.simplify((a, limit)))
        return limit if exceeds else a

    def maximum(self, a: Dim, limit: Dim) -> Dim:
        if (exceeds := self._exceeds(-a, -limit)) is None:
            return dims.maximum(*self.simplify((a, limit)))
        return limit if exceeds else a

    def unify(self, a: Dim, b: Dim) -> Dim:
        a, b = self.simplify((a, b))
        if self.hint(a - b) is None:
            self.memo[frozenset((a, b))] = super().unify(a, b)
            return b if self.hint(a) is None else a
        if not self.equals(a, b):
            raise ValueError(f"the extents {self.hint(a)} and {self.hint(b)} must be equal")
        return self.simplify(b if isinstance(b, int) else a)

    def _stretches(self, extent: Dim, other: Dim) -> bool:
        is_one = self.hint(extent) == 1 != self.hint(other)
        return extent == 1 or (is_one and self.equals(extent, 1))

    def _is_open(self, a: Dim, b: Dim) -> bool:
        """Whether data decides if two extents are equal."""
        a, b = self.simplify((a, b))
        return self.hint(a - b) is None and frozenset((a, b)) not in self.memo

    def broadcast_shapes(self, *shapes: Shape) -> Shape:
        result: list[Dim] = [1] * max(map(len, shapes), default=0)
        for shape in shapes:
            for axis, extent in enumerate(shape, len(result) - len(shape)):
                if extent == (other := result[axis]) or self._stretches(extent, other):
                    continue
                if self._stretches(other, extent):
                    result[axis] = extent
                elif self._is_open(other, extent):
                    result[axis] = self._stretched(other, extent)
                elif self.hint(other - extent):
                    shown = " ".join(map(self.shown, shapes))
                    raise ValueError(
                        f"operands could not be broadcast together with shapes {shown}"
                    )
                else:
                    result[axis] = self.unify(other, extent)
        return self.simplify(tuple(result))

    def _stretched(self, a: Dim, b: Dim) -> Dim:
        """What two extents broadcast to, if they do, where data decides at least one."""
        for extent in (a, b):
            if self.hint(extent) is not None and not self.equals(extent, 1):
                return extent
        return dims.maximum(a, b) * dims.minimum(dims.minimum(a, b), 1)

    def broadcast_map(self, old: Shape, shape: Shape) -> ssa.IndexMap:
        at: list[ssa.Index] = []
        for axis, extent in enumerate(old, len(shape) - len(old)):
            step: Dim = 1
            if axis >= 0 and self._stretches(extent, shape[axis]):
                step = 0
            elif axis < 0 or self.hint(extent - shape[axis]):
                raise ValueError(f"could not broadcast {self.shown(old)} to {self.shown(shape)}")
            elif self._is_open(extent, shape[axis]):
                fits = self.compute(
                    "or", *(self.compute("eq", extent, n) for n in (shape[axis], 1))
                )
                self.check(fits, "value", "could not broadcast {} to {}", extent, shape[axis])
                step = dims.maximum(dims.minimum(extent - 1, 1), 0)
            elif extent != shape[axis] and self.hint(extent - shape[axis]) == 0:
                self.unify(extent, shape[axis])
            at.append(along(axis, len(shape), 0, step))
        return tuple(at)

    def broadcast_to(self, x: SSAValue, shape: Shape) -> SSAValue:
        if (old := self.shape(x)) == shape:
            return x
        return self.view(x, self.broadcast_map(old, shape), self.simplify(shape))


def _split(dim: Dim) -> tuple[Dim, int]:
    """The part that has symbols, and the constant term."""
    constant = sum(coefficient for atoms, coefficient in dims.terms_of(dim) if not atoms)
    return dim - constant, constant
