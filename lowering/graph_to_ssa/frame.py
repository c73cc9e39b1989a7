"""The value that each variable has at the point which the lowering has reached."""

from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Block, SSAValue

from cubelet.core import dims, messages
from cubelet.core.dims import Dim, Shape
from cubelet.core.dtypes import BOOL, I64, U8, DType
from cubelet.dialects import ssa
from cubelet.dialects.graph import Access, Element, Term, Variable
from cubelet.dialects.graph.elements import element_of
from cubelet.dialects.ssa import TensorSpec
from cubelet.dialects.ssa.builder import Operand
from cubelet.dialects.ssa.types import along, identity
from cubelet.lowering.graph_to_ssa.layout import Key, Layout, byte_count, stack_name
from cubelet.lowering.graph_to_ssa.operations import conform, literal
from cubelet.lowering.graph_to_ssa.packing import unpack

INDEX = element_of(I64)


class Value(NamedTuple):
    tensor: SSAValue
    element: Element


class Unusable(NamedTuple):
    """A variable that cannot be read here, and the end of a sentence that says why."""

    reason: str


@dataclass
class Scope:
    values: dict[Key, Value | Unusable] = field(default_factory=dict)
    """A variable that is absent has its first value."""
    known: dict[object, Dim] = field(default_factory=dict)
    """Scalars that have become dimensions, so that equal extents are also written alike."""

    def copy(self) -> "Scope":
        return Scope(dict(self.values), dict(self.known))


def quoted(name: str) -> str:
    """A name as it stands in the template of a message."""
    return messages.literal(f"'{name}'")


class Frame:
    """One `ssa.func` that is being built."""

    def __init__(self, b: ssa.Builder, layout: Layout, sizes: dict[str, Dim]) -> None:
        self.b, self.layout, self.symbols, self.sizes = b, layout, layout.symbols, sizes
        self.scope = Scope()
        self.indices: dict[str, SSAValue] = {}
        self.memories: dict[tuple[str, str], SSAValue] = {}
        self.viewed: dict[str, Block] = {}
        """For each cache, the block in which it was last read."""

    def word(self, value: Operand) -> SSAValue:
        """A constant offset may wrap, since the check of a capacity would have failed before."""
        return self.b.tensor(I64.wrap(value) if isinstance(value, int) else value)

    def load(self, memory: SSAValue, offset: Operand, spec: TensorSpec) -> SSAValue:
        operands, types = [memory, self.word(offset)], [ssa.tensor_type(spec)]
        return self.b.insert(ssa.LoadOp.create(operands=operands, result_types=types)).results[0]

    def store(self, value: Operand, memory: SSAValue, offset: Operand) -> None:
        operands = [self.word(value), memory, self.word(offset)]
        self.b.insert(ssa.StoreOp.create(operands=operands))

    def barrier(self) -> None:
        if not isinstance(self.b.block.last_op, ssa.BarrierOp):
            self.b.insert(ssa.BarrierOp.create())

    # Variables

    def declared_shape(self, variable: Variable) -> list[Dim | None]:
        return [
            dims.product(self.sizes[n] if isinstance(n, str) else n for n in extent)
            if extent
            else None
            for extent in variable.shape
        ]

    def first_value(self, variable: Variable) -> Value | Unusable:
        if variable.type is None:
            return Unusable("has no type, and may not have been written yet")
        element = variable.element
        shape = tuple(extent or 0 for extent in self.declared_shape(variable))
        if variable.ref is not None:
            return Value(self.weight(variable.ref, element, shape), element)
        filled = self.b.broadcast_to(literal(self.b, variable.init, element.dtype), shape)
        return Value(filled, element)

    def weight(self, name: str, element: Element, shape: Shape) -> SSAValue:
        if not element.is_packed:
            return self.b.weight(name, TensorSpec(element.dtype, shape))
        data = self.b.weight(name, TensorSpec(U8, (byte_count(element, shape),)))
        return unpack(self.b, data, element, shape)

    def find(self, key: Key) -> Value | Unusable:
        return self.scope.values.get(key) or self.first_value(self.symbols.variables[str(key)])

    def get(self, key: Key) -> Value:
        if isinstance(value := self.find(key), Unusable):
            raise self.b.error(f"'{key}' {value.reason}")
        return value

    def put(self, name: str, value: Value) -> None:
        variable = self.symbols.variables[name]
        if variable.type and variable.element is not value.element:
            raise self.b.error(f"'{name}' holds {variable.element}, not {value.element}")
        if variable.type and name not in self.symbols.rebound:
            shape = self.declared_shape(variable)
            value = Value(conform(self.b, value.tensor, shape, quoted(name)), value.element)
        if value.tensor.name_hint is None and name.isascii() and SSAValue.is_valid_name(name):
            value.tensor.name_hint = name
        self.scope.values[name] = value

    def operand(self, access: Access) -> Value:
        variable = self.symbols.variables[access.name]
        if variable.pattern is None:
            return self.get(access.name)
        member = tuple(map(self.position, access.terms()))
        return Value(self.member(variable, member), variable.element)

    def member(self, family: Variable, member: Shape) -> SSAValue:
        b, element, shape = self.b, family.element, self.symbols.static_shape(family)
        if len(fixed := tuple(n for n in member if isinstance(n, int))) == len(member):
            if family.members is not None and fixed not in family.members:
                raise b.error(f"the weights have no '{family.key_of(fixed)}'")
            return self.weight(family.key_of(fixed), element, shape)
        if not family.members:
            raise b.error(f"the subscript of '{family.name}' varies, but it has no members")
        matches = b.tensor(True, BOOL)
        for position, column in zip(member, zip(*family.members, strict=True), strict=True):
            matches = b.compute("and", matches, b.compute("eq", b.constant(column, I64), position))
        missing = f"{quoted(family.name)} has no member [{', '.join(['{}'] * len(member))}]"
        b.check(b.reduce("or", matches, [0]), "index", missing, *member)
        place = b.bind(b.apply("arg_reduce", b.cast(matches, I64), kind="max", axis=0), "member")
        stored = TensorSpec(U8, (byte_count(element, shape),)) if element.is_packed else None
        dtype, own = stored or (element.dtype, shape)
        stack = b.weight(stack_name(family), TensorSpec(dtype, (len(family.members), *own)))
        chosen = b.view(stack, [along(None, len(own), place), *identity(len(own))], own)
        return unpack(b, chosen, element, shape) if stored else chosen

    def scalar(self, name: str, role: str, dtype: DType | None = None) -> SSAValue:
        """The one element of a variable. With `dtype` i64, it must be an integer."""
        b, (tensor, element) = self.b, self.get(name)
        if dtype is I64 and not element.is_integer:
            raise b.error(f"{role} must be an integer")
        tensor = b.reshape(conform(b, tensor, (1,) * b.spec(tensor).rank, role), ())
        return b.cast(tensor, dtype or element.dtype)

    # Integers

    def integer(self, term: Term) -> SSAValue | Dim:
        """What a subscript or a name in an extent stands for. It may be negative."""
        if isinstance(term, int) or term in self.sizes:
            return self.sizes[term] if isinstance(term, str) else term
        value = self.indices.get(term) or self.get(term).tensor
        if (known := ssa.literal_of(value)) is not None and not known.shape:
            return I64.wrap(int(known))
        return self.scope.known.get(value, value)

    def position(self, term: Term) -> Dim:
        """A term as a dimension. A negative one raises."""
        b, value = self.b, self.integer(term)
        if not isinstance(value, SSAValue) and dims.at_most(0, value):
            return value
        name = str(term)
        is_variable = isinstance(value, SSAValue) and name not in self.indices
        number = self.scalar(name, quoted(name), I64) if is_variable else b.tensor(value)
        b.check(b.compute("ge", number, 0), "index", f"{quoted(name)} is negative: {{}}", number)
        if not isinstance(value, SSAValue):
            return 0
        self.scope.known[value] = position = b.bind(number, name)
        return position

    def dim(self, key: Key) -> Dim:
        """A size or a capacity."""
        tensor = self.get(key).tensor
        if tensor not in self.scope.known:
            self.scope.known[tensor] = self.b.bind(tensor, f"{key[1]}.{key[0]}")
        return self.scope.known[tensor]

    def set_dim(self, key: Key, dim: Dim) -> None:
        self.scope.values[key] = Value(tensor := self.b.tensor(dim), INDEX)
        # A long expression costs more to reason about than a new symbol loses.
        if len(str(dim)) < 100:
            self.scope.known[tensor] = dim
