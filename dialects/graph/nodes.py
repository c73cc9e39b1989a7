"""The 15 kinds of node. Any may end with `as` and a label, for `graph.dep` and for traces.

A subscript is a literal, or the name of a size, a loop's index, a persistent integer scalar or one
of the cache's own indices (for its present extent or count), tried in that order. A slice is
`start:end`, by default from 0 to the extent. Only its end may be negative, and then counts from the
extent. Subscripts that are left out at the end are whole slices.
"""

from collections.abc import Iterable
from typing import Any, ClassVar

from xdsl import irdl
from xdsl.traits import NoTerminator

from cubelet.dialects.graph import signatures
from cubelet.dialects.graph.attributes import (
    Access,
    NameAttr,
    PairsAttr,
    TermAttr,
    TypeAttr,
    ValueAttr,
    ValuesAttr,
)
from cubelet.dialects.graph.syntax import GraphOp, expect
from cubelet.dialects.graph.variables import Variable, verify_type

_LABEL = {"label": "as"}


class Node(GraphOp):
    PARENTS: ClassVar = ("graph.block", "graph.loop")
    SYNTAX: ClassVar = _LABEL

    label = irdl.opt_prop_def(TermAttr)

    @property
    def kind(self) -> str:
        return self.name.partition(".")[2]

    @property
    def nodes(self) -> list["Node"]:
        """Those of its body."""
        return [op for op in self.children if isinstance(op, Node)]


def _expect_variables(values: Iterable[Any], *, plain: bool = False) -> None:
    for value in values:
        is_valid = isinstance(value, Access) and not (plain and value.subscripts is not None)
        expect(is_valid, f"expected a variable{' without subscripts' * plain}, such as @x")


@irdl.irdl_op_definition
class AssignOp(Node):
    """Declares a temporary that all blocks see, and fills it with zeros whenever it runs.

    One that has no type takes that of each value written to it, and has no value before that.

    graph.assign @hidden : f32[B, D]
    """

    name = "graph.assign"
    SYNTAX: ClassVar = {"variable": "", "type": ":", **_LABEL}

    variable = irdl.prop_def(NameAttr)
    type = irdl.opt_prop_def(TypeAttr)

    @property
    def declared(self) -> Variable:
        return Variable(self, self.variable.data, "temporary", self.value("type"))

    def verify_values(self) -> None:
        if self.type:
            verify_type(self.type.data)


@irdl.irdl_op_definition
class OpOp(Node):
    """Computes into a variable, which must have the result's dtype and shape.

    The function is one of the 47 operations of graphs, or else any of `ssa.compute`; `ssa.min` is
    always the latter's. A literal operand takes the dtype of the others. A numeric attribute may be
    a scalar variable, which is read when the node runs.

    graph.op relu(@x) {alpha = @slope, clamp_max = 6.0} -> @y
    """

    name = "graph.op"
    SYNTAX: ClassVar = {"function": "", "inputs": "", "attrs": "", "output": "->", **_LABEL}

    function = irdl.prop_def(TermAttr)
    inputs = irdl.prop_def(ValuesAttr)
    attrs = irdl.opt_prop_def(PairsAttr)
    output = irdl.prop_def(NameAttr)

    @property
    def operation(self) -> str:
        return str(self.function.data)

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.value("attrs", ()))

    def verify_values(self) -> None:
        names = [name for name, _ in self.value("attrs", ())]
        for name in names:
            expect(names.count(name) == 1, f"the attribute '{name}' is given twice")
        is_valid = all(isinstance(x, Access | int | float) for x in self.inputs.data)
        expect(is_valid, "an operand is a variable or a number")
        _expect_variables((x for x in self.options.values() if isinstance(x, Access)), plain=True)
        signatures.verify_form(self.operation, self.inputs.data, self.options, self.output.data)


@irdl.irdl_op_definition
class BranchOp(Node):
    """Calls a block, and then goes on. With a condition, calls the other block if that is zero.

    The condition has one element, and is not packed. No block may reach itself.

    graph.branch @large if @is_large else @small
    """

    name = "graph.branch"
    SYNTAX: ClassVar = {"then_block": "", "cond": "if", "else_block": "else", **_LABEL}

    then_block = irdl.prop_def(NameAttr)
    cond = irdl.opt_prop_def(NameAttr)
    else_block = irdl.opt_prop_def(NameAttr)

    @property
    def targets(self) -> list[str]:
        return [name.data for name in (self.then_block, self.else_block) if name]

    def verify_values(self) -> None:
        expect(bool(self.cond) == bool(self.else_block), "a condition and an else go together")


@irdl.irdl_op_definition
class BarrierOp(Node):
    """Nothing is fused with, or moved to, its other side.

    graph.barrier
    """

    name = "graph.barrier"


@irdl.irdl_op_definition
class DepOp(Node):
    """Makes the node `after` finish ahead of the node `before`, and keeps them from being fused.

    Both stand beside it. Each goes by its label, operation, kind or output; of several, `after` is
    the nearest above and `before` the nearest below. Nodes move if they must, and it is an error if
    that would change what they compute.

    graph.dep after matmul before cache_write
    """

    name = "graph.dep"
    SYNTAX: ClassVar = {"after": "after", "before": "before", **_LABEL}

    after = irdl.prop_def(TermAttr)
    before = irdl.prop_def(TermAttr)


@irdl.irdl_op_definition
class CacheReadOp(Node):
    """Gives a variable the value of persistent memory, whatever its shape.

    On a table, a single index drops its axis and grows the extent; a slice is a leading axis of the
    result, and grows nothing. On an `auto_dim` axis, a single index raises the counter to at least
    that, and all of the axis is read; a slice reads part of it.

    graph.cache_read @keys[l, 0:t] -> @k
    """

    name = "graph.cache_read"
    SYNTAX: ClassVar = {"cache": "", "output": "->", **_LABEL}

    cache = irdl.prop_def(ValueAttr)
    output = irdl.prop_def(NameAttr)

    def verify_values(self) -> None:
        _expect_variables([self.cache.data])


@irdl.irdl_op_definition
class CacheWriteOp(Node):
    """Replaces persistent memory, or one entry of a table, after growing as a read would.

    graph.cache_write @k -> @keys[l, t]
    """

    name = "graph.cache_write"
    SYNTAX: ClassVar = {"source": "", "cache": "->", **_LABEL}

    source = irdl.prop_def(ValueAttr)
    cache = irdl.prop_def(ValueAttr)

    def verify_values(self) -> None:
        _expect_variables([self.source.data, self.cache.data])


class CountOp(Node):
    SYNTAX: ClassVar = {"target": "", "amount": "by", **_LABEL}

    target = irdl.prop_def(NameAttr)
    amount = irdl.opt_prop_def(TermAttr)

    @property
    def change(self) -> int:
        return self.value("amount", 1) * (1 if isinstance(self, CacheIncrementOp) else -1)

    def verify_values(self) -> None:
        expect(isinstance(self.value("amount", 1), int), "the amount must be an integer")


@irdl.irdl_op_definition
class CacheIncrementOp(CountOp):
    """Adds an amount, by default 1, to a persistent integer or float scalar. Integers wrap.

    graph.cache_increment @t by 2
    """

    name = "graph.cache_increment"


@irdl.irdl_op_definition
class CacheDecrementOp(CountOp):
    """As `graph.cache_increment`, but it subtracts.

    graph.cache_decrement @budget
    """

    name = "graph.cache_decrement"


@irdl.irdl_op_definition
class CacheResetOp(Node):
    """Puts persistent memory back as it was at first.

    With some of a table's indices it removes only the entries that begin with them, and each extent
    shrinks to just past the highest entry that is left.

    graph.cache_reset @keys[l]
    """

    name = "graph.cache_reset"
    SYNTAX: ClassVar = {"cache": "", **_LABEL}

    cache = irdl.prop_def(ValueAttr)

    def verify_values(self) -> None:
        _expect_variables([self.cache.data])


@irdl.irdl_op_definition
class TransferOp(Node):
    """Gives a variable the value of another of the same dtype and shape. They stay independent.

    graph.transfer @x -> @y
    """

    name = "graph.transfer"
    SYNTAX: ClassVar = {"source": "", "output": "->", **_LABEL}

    source = irdl.prop_def(ValueAttr)
    output = irdl.prop_def(NameAttr)

    def verify_values(self) -> None:
        _expect_variables([self.source.data])


class HandoverOp(Node):
    SYNTAX: ClassVar = {"variables": "", **_LABEL}

    variables = irdl.prop_def(ValuesAttr)

    @property
    def names(self) -> list[str]:
        return [access.name for access in self.variables.data]

    def verify_values(self) -> None:
        _expect_variables(self.variables.data, plain=True)


@irdl.irdl_op_definition
class YieldOp(HandoverOp):
    """In `entry`, starts every consumer: each block that is neither `entry` nor a branch's target.

    Consumers see all values as they are now, but for inputs that are not listed. What they write is
    kept only for the listed variables and for persistent ones, each of which may have one writer.
    In a consumer it is the last node, and lists at least what the consumer awaited.

    graph.yield(@x, @y)
    """

    name = "graph.yield"


@irdl.irdl_op_definition
class AwaitOp(HandoverOp):
    """In `entry`, waits for all consumers, as the end of a step does. In a consumer, does nothing.

    Until then, `entry` may not write what it yielded, nor touch what a consumer writes.

    graph.await(@x, @y)
    """

    name = "graph.await"


@irdl.irdl_op_definition
class LoopOp(Node):
    """Runs its body for start <= index < end. Only subscripts and extents may use the index.

    A bound is a literal, a size or an integer scalar variable, and is read once.

    graph.loop l from 0 to L as layers {
      graph.op matmul(@h, @w[l]) -> @h
    }
    """

    name = "graph.loop"
    SYNTAX: ClassVar = {"index": "", "start": "from", "end": "to", **_LABEL}

    index = irdl.prop_def(TermAttr)
    start = irdl.prop_def(TermAttr)
    end = irdl.prop_def(TermAttr)
    body = irdl.region_def("single_block")
    traits = irdl.traits_def(NoTerminator())

    def verify_values(self) -> None:
        expect(isinstance(self.index.data, str), "its index must be a name")


@irdl.irdl_op_definition
class ReturnOp(Node):
    """Leaves the block, from within any loops. In `entry` it ends the step.

    graph.return
    """

    name = "graph.return"


NODES = (
    AssignOp,
    OpOp,
    BranchOp,
    BarrierOp,
    DepOp,
    CacheReadOp,
    CacheWriteOp,
    CacheIncrementOp,
    CacheDecrementOp,
    CacheResetOp,
    TransferOp,
    YieldOp,
    AwaitOp,
    LoopOp,
    ReturnOp,
)
