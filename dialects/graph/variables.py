"""The four kinds of memory. Every variable is visible in all blocks.

`init` fills each element. `ref` is the name of a weight, which must have the same dtype and shape.
"""

from string import Formatter
from typing import Any, ClassVar, Literal, NamedTuple, cast

from numpy.typing import NDArray
from xdsl import irdl
from xdsl.dialects.builtin import UnitAttr

from cubelet.core.dtypes import BOOL
from cubelet.dialects.graph.attributes import (
    Access,
    Extent,
    Number,
    PairsAttr,
    Type,
    TypeAttr,
    ValueAttr,
)
from cubelet.dialects.graph.elements import Element
from cubelet.dialects.graph.syntax import GraphOp, expect

Kind = Literal["dynamic", "volatile", "constant", "persistent", "temporary"]

MAX_RANK = 32


class Variable(NamedTuple):
    """A declaration, as plain values."""

    op: GraphOp
    name: str
    kind: Kind
    type: Type | None
    """None for a temporary that takes the type of what is written to it."""
    init: Number = 0
    ref: str | None = None
    pattern: str | None = None
    indices: tuple[str, ...] = ()
    members: tuple[tuple[int, ...], ...] | None = None
    auto_dim: tuple[str, ...] = ()
    fixed: dict[str, int] = {}

    @property
    def element(self) -> Element:
        return cast(Type, self.type).element

    @property
    def shape(self) -> tuple[Extent, ...]:
        return cast(Type, self.type).shape

    @property
    def table_rank(self) -> int:
        return len(self.indices) - len(self.auto_dim) if self.kind == "persistent" else 0

    @property
    def is_counter(self) -> bool:
        """Whether it is a plain persistent scalar."""
        return self.kind == "persistent" and not self.indices and not self.shape

    def key_of(self, member: tuple[int, ...]) -> str:
        """The name of the weight for one member of a family."""
        return cast(str, self.pattern).format_map(dict(zip(self.indices, member, strict=True)))


class Contents(NamedTuple):
    """What a persistent variable holds. One that is no table has one entry, with no indices."""

    extents: tuple[int, ...]
    indices: NDArray[Any]
    """A row for each entry that is present."""
    entries: NDArray[Any]


def verify_type(type: Type) -> None:
    expect(len(type.shape) <= MAX_RANK, f"a variable has at most {MAX_RANK} extents")
    factors = (factor for extent in type.shape for factor in extent or ())
    expect(all(isinstance(n, str) or n >= 0 for n in factors), "an extent cannot be negative")


def _is_list_of(kind: type, value: object) -> bool:
    return type(value) is tuple and all(type(each) is kind for each in value)


class DeclarationOp(GraphOp):
    PARENTS: ClassVar = ("graph.program",)

    variable = irdl.prop_def(ValueAttr)
    type = irdl.prop_def(TypeAttr)
    init = irdl.opt_prop_def(ValueAttr)

    @property
    def declared(self) -> Variable:
        name, indices = self.variable.data
        flat, rank = self.value("members"), len(indices or ())
        return Variable(
            self,
            name,
            cast(Kind, self.name.partition(".")[2]),
            self.type.data,
            self.value("init", 0),
            self.value("ref"),
            self.value("pattern"),
            indices or (),
            None if flat is None else tuple(zip(*[iter(flat)] * rank, strict=True)),
            self.value("auto_dim", ()),
            dict(self.value("fixed", ())),
        )

    def verify_values(self) -> None:
        expect(isinstance(self.variable.data, Access), "it needs a name such as @x")
        indices = self.variable.data.subscripts or ()
        is_valid = _is_list_of(str, indices) and len(set(indices)) == len(indices)
        expect(is_valid, "its indices must be distinct names")
        verify_type(self.type.data)
        self.verify_indices(indices)
        element, init = self.type.data.element, self.value("init")
        if element.dtype.is_float:
            expect(init is None or type(init) is float, f"an {element} needs a float as init")
        elif init is not None:
            is_literal = type(init) is int or (type(init) is bool and element.dtype is BOOL)
            expect(is_literal and element.holds(init), f"init {init!r} is not a value of {element}")

    def verify_indices(self, indices: tuple[str, ...]) -> None:
        expect(not indices, "it cannot have indices")


@irdl.irdl_op_definition
class DynamicOp(DeclarationOp):
    """An input of each step. A name in its shape that is no size takes the input's extent.

    The input may be left out if it has `init`, or if the step writes it before reading it.

    graph.dynamic @x : f32[B, 4]
    """

    name = "graph.dynamic"
    SYNTAX: ClassVar = {"variable": "", "type": ":", "init": "init"}


class WeightOp(DeclarationOp):
    SYNTAX: ClassVar = DynamicOp.SYNTAX | {word: word for word in ("ref", "pattern", "members")}

    ref = irdl.opt_prop_def(ValueAttr)
    pattern = irdl.opt_prop_def(ValueAttr)
    members = irdl.opt_prop_def(ValueAttr)

    def verify_indices(self, indices: tuple[str, ...]) -> None:
        ref, pattern, members = map(self.value, ("ref", "pattern", "members"))
        expect(ref is None or pattern is None, "it cannot have both ref and pattern")
        expect(all(isinstance(x, str | None) for x in (ref, pattern)), "a key is a string")
        expect(bool(indices) == (pattern is not None), "indices and a pattern go together")
        try:
            parts = [part[1:] for part in Formatter().parse(pattern or "") if part[1] is not None]
        except ValueError:
            parts = None
        is_valid = parts is not None and set(parts) == {(name, "", None) for name in indices}
        is_valid &= all(map(str.isidentifier, indices))
        expect(is_valid, "its pattern must have each index in braces, and nothing else")
        if members is not None:
            is_valid = indices and _is_list_of(int, members) and not len(members) % len(indices)
            expect(is_valid, "its members need an integer for each index")


@irdl.irdl_op_definition
class VolatileOp(WeightOp):
    """An output of each step, which starts each step as its weight, else `init`, else zeros.

    With a `pattern` it is a family, as a constant is, and no output.

    graph.volatile @y : f32[B, 1] init 1.0
    """

    name = "graph.volatile"


@irdl.irdl_op_definition
class ConstantOp(WeightOp):
    """Its weight, else `init`, else zeros. No node may write it.

    With a `pattern` it is a family: `@w[2]` is the weight whose name has 2 for the index. `members`
    lists the indices of all that exist, one after another.

    graph.constant @w[l] : f32[D, D] pattern "layer.{l}.weight" members [0, 1, 2]
    """

    name = "graph.constant"


@irdl.irdl_op_definition
class PersistentOp(DeclarationOp):
    """State that is kept from step to step, and that only cache nodes reach.

    A `table` is a sparse grid of entries. Each index has an extent that starts at 0 and grows, and
    an entry that was not written holds `init`. The last indices may be `auto_dim` counters, by
    which the entries' first extents grow, with zeros. `fixed` gives a table index a constant
    extent, and a counter its greatest value.

    graph.persistent @keys[l, t] : f32[12, 64] table fixed {l = 6}
    graph.persistent @grid[r, c] : i32[2, 2] auto_dim [r, c]
    """

    name = "graph.persistent"
    SYNTAX: ClassVar = DynamicOp.SYNTAX | {word: word for word in ("table", "auto_dim", "fixed")}

    table = irdl.opt_prop_def(UnitAttr)
    auto_dim = irdl.opt_prop_def(ValueAttr)
    fixed = irdl.opt_prop_def(PairsAttr)

    def verify_indices(self, indices: tuple[str, ...]) -> None:
        counters, fixed = self.value("auto_dim", ()), self.value("fixed", ())
        is_last = _is_list_of(str, counters) and indices[len(indices) - len(counters) :] == counters
        expect(is_last, "auto_dim must list its last indices, in order")
        expect(len(counters) <= len(self.type.data.shape), "auto_dim needs an axis for each index")
        if self.table:
            expect(indices, "a table needs indices")
        else:
            expect(indices == counters, "its indices need table or auto_dim")
        for name, limit in fixed:
            is_index = name in indices and len(dict(fixed)) == len(fixed)
            expect(is_index, "fixed must name distinct indices")
            expect(type(limit) is int and 0 <= limit < 1 << 48, f"fixed {name} is not a count")
