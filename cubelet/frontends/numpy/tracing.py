"""Recording one call of a function into an `ssa` module."""

import enum
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from cubelet.core.dims import Dim
from cubelet.core.dtypes import I64, DType
from cubelet.core.errors import ArgumentError, SourceLocation
from cubelet.core.recursion import compiler_stack
from cubelet.dialects import ssa
from cubelet.frontends.numpy import trees
from cubelet.frontends.numpy.calls import ArrayType, Generality, Sharing, as_parts, leaf_type
from cubelet.frontends.numpy.changes import Change, Watch
from cubelet.frontends.numpy.conversions import as_array, concrete
from cubelet.frontends.numpy.environment import Environment
from cubelet.frontends.numpy.functions.shapes import with_axes
from cubelet.frontends.numpy.locations import REFUSALS, for_user, raise_swallowed, refusal
from cubelet.frontends.numpy.outputs import Edit, Outputs, Plan, Source
from cubelet.frontends.numpy.places import Place
from cubelet.frontends.numpy.proxies import Refused
from cubelet.frontends.numpy.trace import ACTIVE, Trace
from cubelet.frontends.numpy.values import PYTHON_DTYPES, Array, Number, Scalar, Traced
from cubelet.runtime.arrays import Array as NumpyArray

_USE_PLAIN = "Use a numpy.ndarray of booleans, integers or real floats of up to 64 bits."
_CONSTANT_RESULTS = (type(None), int, float, str, bytes, np.generic, np.dtype, type, enum.Enum)


class Recording(NamedTuple):
    module: ModuleOp
    weights: dict[str, NumpyArray]
    plan: Plan


def trace_call(
    function: Callable[..., Any],
    structure: trees.Structure,
    leaves: Sequence[Any],
    captured: Sequence[NumpyArray],
    sharing: dict[int, Sharing],
    generality: Generality,
) -> Recording:
    """`structure` and `leaves` are those of a `Call`."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    definition = (
        SourceLocation(code.co_filename, code.co_firstlineno)
        if code
        else SourceLocation("<jit>", 1)
    )
    trace = Trace(getattr(function, "__name__", "jit").strip("<>"), definition, generality.clamps)
    token, refusals = ACTIVE.set(trace), REFUSALS.set([])
    try:
        with compiler_stack():
            return _Tracer(trace, leaves, captured, sharing, generality).run(function, structure)
    except Exception as error:
        if (located := for_user(error, definition)) is error:
            raise
        raise located from None
    finally:
        ACTIVE.reset(token)
        REFUSALS.reset(refusals)


def _argument_names(
    function: Callable[..., Any], structure: Any
) -> list[tuple[str, trees.Structure]]:
    _, keys, parts = structure
    positional, keyword = parts[: len(parts) - len(keys)], parts[len(parts) - len(keys) :]
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except ValueError:  # It is built in.
        signature = inspect.signature(lambda *args, **kwargs: None)
    try:
        signature.bind(*positional, **dict.fromkeys(keys))
    except TypeError as error:
        raise ArgumentError(f"{getattr(function, '__name__', function)}(): {error}") from None
    names = [p.name for p in signature.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    names += [f"args{number}" for number in range(len(positional))]
    return [*zip(names, positional, strict=False), *zip(keys, keyword, strict=True)]


class _Tracer:
    def __init__(
        self,
        trace: Trace,
        leaves: Sequence[Any],
        captured: Sequence[NumpyArray],
        sharing: dict[int, Sharing],
        generality: Generality,
    ) -> None:
        self.trace = trace
        self.varying = generality.varying
        self.fixed: list[str] = []
        self.leaf_count = len(leaves)
        self.inputs = [*leaves, *captured]
        self.captured = {id(array): number for number, array in enumerate(captured, len(leaves))}
        self.sharing = sharing
        self.stand_ins: dict[int, Any] = {}
        self.passed: list[int] = []
        self.parameters: dict[int, tuple[SSAValue, Place]] = {}
        """For each input that is an array parameter, its value on entry and its place."""
        self.environment = Environment(self.capture_array)
        trace.wrap, trace.copy_function = self.environment.wrap, self.environment.copy_function
        trace.find_captured = lambda x: (
            self.capture_array(x, "") if id(x) in self.captured else None
        )

    def run(self, function: Callable[..., Any], structure: Any) -> Recording:
        names = _argument_names(function, structure)
        flat_names = [leaf for name, part in names for leaf in trees.leaf_names(part, name)]
        leaves = iter([self.stand_in(number, name) for number, name in enumerate(flat_names)])
        traced: Any = trees.with_classes(structure, self.environment.wrap)
        containers: list[Any] = []
        given = [trees.unflatten(part, leaves, containers) for part in traced[2]]
        watch = Watch((container, "an argument") for container in containers)
        count = len(given) - len(keys := structure[1])
        keywords = dict(zip(keys, given[count:], strict=True))
        try:
            returned = self.environment.wrap(function)(*given[:count], **keywords)
        finally:
            raise_swallowed()
        self.environment.check_unchanged()

        results, outputs = self.collect(returned, containers, list(watch.changes()))
        updates = {
            number: (entry, value)
            for number, (entry, place) in self.parameters.items()
            if (value := place.read()) is not entry
        }
        self.trace.ret(results, {entry.index: value for entry, value in updates.values()})  # pyright: ignore
        assumptions = "; ".join(self.fixed + self.trace.finish())
        written = [n for n in updates if n not in self.sharing]
        shapes = {number: self.inputs[number].shape for number in self.parameters}
        plan = Plan(tuple(self.passed), tuple(written), shapes, outputs, assumptions)
        return Recording(
            ModuleOp([*self.trace.kernels, self.trace.function]), self.trace.weights, plan
        )

    def capture_array(self, array: NumpyArray, name: str) -> Any:
        number = self.captured.get(id(array))
        if number is not None and self.supports(array):
            return self.stand_in(number, name or "captured")
        if number is not None:
            return Refused(f"'{name}' is not a plain array of a supported dtype", _USE_PLAIN)
        return Refused(
            f"the array '{name}' is reached in a way that cannot be watched for changes",
            "Pass it as an argument.",
        )

    @staticmethod
    def supports(array: NumpyArray) -> bool:
        return isinstance(kind := leaf_type(array), ArrayType) and kind.dtype is not None

    def stand_in(self, number: int, name: str) -> Any:
        if number not in self.stand_ins:
            value, trace = self.inputs[number], self.trace
            if (kind := leaf_type(value)) is None:
                return self.environment.wrap(value, name)
            if isinstance(kind, ArrayType) and kind.dtype is None:
                raise ArgumentError(
                    f"'{name}' cannot be a {type(value).__name__} of {value.dtype}",
                    remedy=_USE_PLAIN,
                )
            if number in self.sharing:
                self.add_shared(self.sharing[number].first, name)
            elif isinstance(kind, ArrayType):
                self.stand_ins[number] = Array(self.add_array(number, name, value))
            else:
                self.passed.append(number)
                dtype = kind if isinstance(kind, DType) else PYTHON_DTYPES[kind]
                scalar = trace.add_scalar(name, dtype, value)
                is_numpy = isinstance(kind, DType)
                self.stand_ins[number] = (
                    Scalar(Place.frozen(trace, scalar)) if is_numpy else Number(trace, scalar)
                )
        return self.stand_ins[number]

    def add_array(self, number: int, name: str, array: NumpyArray) -> Place:
        kind = leaf_type(array)
        assert isinstance(kind, ArrayType) and kind.dtype is not None
        order = kind.order or tuple(range(array.ndim))
        extents: list[Dim] = list(array.shape)
        for axis, size in enumerate(array.shape):
            is_memory = array is not self.inputs[number]
            if self.varying is None or (number, axis) in self.varying or is_memory:
                extents[axis] = self.trace.add_symbol(f"{name}.{axis}", size)
        if any(isinstance(extent, int) for extent in extents):
            self.fixed.append(f"{name} has the shape {extents}")
        spec = ssa.TensorSpec(kind.dtype, tuple(extents[axis] for axis in order))
        (value,) = self.trace.function.add_parameters([ssa.Parameter(name, spec, kind.layout)])
        place = Place.holding(self.trace, value, is_dense=kind.layout == "dense")
        place.is_writable, place.buffer.scopes = array.flags.writeable, ()
        self.passed.append(number)
        self.parameters[number] = value, place
        if kind.order:
            return with_axes(Array(place), list(map(order.index, range(array.ndim)))).place
        return place

    def add_shared(self, first: int, name: str) -> None:
        """Arrays that overlap are one parameter, so that each sees the others' writes."""
        trace, members = self.trace, [n for n, each in self.sharing.items() if each.first == first]
        if not self.sharing[first].is_part:
            whole = Array(self.add_array(first, name, self.inputs[first]))
            self.stand_ins.update(dict.fromkeys(members, whole))
            return
        memory, *numbers = as_parts([self.inputs[member] for member in members])
        base = self.add_array(first, f"{name}.memory", memory)
        values = [trace.add_scalar(f"{name}.place{i}", I64, n) for i, n in enumerate(numbers)]
        remaining = map(trace.dim_of, values)
        for member in members:
            rank = self.inputs[member].ndim
            start, *rest = (next(remaining) for _ in range(1 + 2 * rank))
            place = base.view((ssa.Index(start, tuple(rest[rank:])),), tuple(rest[:rank]))
            place.is_writable = self.sharing[member].is_writable
            self.stand_ins[member] = Array(place)

    def collect(
        self, returned: Any, containers: list[Any], changes: list[Change]
    ) -> tuple[list[SSAValue], Outputs]:
        """The results, from the return value and all that was put into the arguments."""
        wrap, original = self.environment.wrap, self.environment.original
        known = {id(x): Source("input", number) for number, x in self.stand_ins.items()}
        known |= {id(x): Source("container", number) for number, x in enumerate(containers)}
        for number, value in enumerate(self.inputs[: self.leaf_count]):
            if number not in self.stand_ins and not isinstance(value, _CONSTANT_RESULTS):
                known[id(wrap(value))] = Source("input", number)
        edits = tuple(self.edit_for(change, known[id(change.holder)]) for change in changes)
        if edits:
            returned = (returned, *(tuple(change.entries.values()) for change in changes))

        def take_apart(value: Any) -> trees.Parts | None:
            if id(value) in known:
                return None
            return (trees.object_parts if original(value) is value else trees.parts_of)(value)

        structure = trees.flatten(returned, leaves := [], {}, take_apart)
        for kind, keys in trees.nodes_of(structure):
            if trees.LEFT_OUT in keys and not issubclass(kind, dict):
                raise refusal(f"a jit function cannot both change and copy a {kind.__name__}")
        results: list[SSAValue] = []
        conversions: list[Any] = []
        for leaf in leaves:
            if id(leaf) in known:
                continue
            if isinstance(leaf, Traced | np.ndarray):
                known[id(leaf)] = Source("result", len(results))
                results.append((leaf if isinstance(leaf, Traced) else as_array(leaf)).read())
                is_array = (
                    isinstance(leaf, np.ndarray) and not leaf.ndim and type(leaf) is not Scalar
                )
                conversions.append("number" if isinstance(leaf, Number) else "array" * is_array)
            elif isinstance(leaf, _CONSTANT_RESULTS):
                known[id(leaf)] = Source("constant", original(leaf))
            else:
                raise refusal(
                    f"a jit function cannot return or store a {type(original(leaf)).__name__}",
                    "Give arrays and numbers, in tuples, lists, dictionaries or new objects.",
                )
        sources = tuple(known[id(leaf)] for leaf in leaves)
        structure = trees.with_classes(structure, self.real_key)
        return results, Outputs(structure, sources, tuple(conversions), edits)

    def real_key(self, key: Any) -> Any:
        return self.environment.original(concrete(key))

    def edit_for(self, change: Change, source: Source) -> Edit:
        if change.is_resized and isinstance(change.holder, list):
            raise refusal(
                "a jit function cannot change the length of a list that it is given",
                "Return the new item, and append it outside.",
            )
        removed = [key for key in change.removed if key != trees.LEFT_OUT]
        change.entries.pop(trees.LEFT_OUT, None)
        keys = (tuple(map(self.real_key, each)) for each in (removed, change.entries))
        return Edit(source.value, *keys)
