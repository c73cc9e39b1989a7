"""Small tools for the structured control flow that kernel-level passes work on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import cast

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from cubelet.dialects import kernel, variable
from cubelet.dialects.builder import Builder
from cubelet.dialects.constants import ConstantOp
from cubelet.dialects.elementwise import ElementwiseOp
from cubelet.dialects.types import item_of

Function = kernel.FuncOp | func.FuncOp


def kind_test(*classes: type[Operation]) -> Callable[[object], bool]:
    """As `isinstance`, which is slow on xDSL's abstract classes, but asked once for each class."""
    answers: dict[type, bool] = {}

    def test(op: object) -> bool:
        if (answer := answers.get(type(op))) is None:
            answer = answers[type(op)] = isinstance(op, classes)
        return answer

    return test


is_elementwise = kind_test(ElementwiseOp)
is_constant = kind_test(ConstantOp)
is_pure = kind_test(
    ElementwiseOp,
    ConstantOp,
    variable.PositionOp,
    variable.ParameterOp,
    variable.ShapeOp,
    variable.StrideOp,
    variable.MakeItemOp,
    variable.ItemGetOp,
    variable.ItemSetOp,
)
"""Whether an op depends only on its operands and the launch, and so may run anywhere."""


def kernels(module: ModuleOp) -> list[kernel.FuncOp]:
    return [op for op in module.ops if isinstance(op, kernel.FuncOp)]


def functions(module: ModuleOp) -> list[Function]:
    """The kernels and the host functions."""
    return [op for op in module.ops if isinstance(op, Function) and op.body.first_block]


def blocks_of(op: Operation) -> Iterator[Block]:
    for region in op.regions:
        if (block := region.first_block) is not None:
            yield from (block,) if block.next_block is None else region.blocks


def nested_ops(root: Operation | Block) -> list[Operation]:
    """All ops inside `root`, in program order. Unlike `walk`, this is linear at any depth."""
    found: list[Operation] = []

    def visit(block: Block) -> None:
        op = block.first_op
        while op is not None:
            found.append(op)
            if op.regions:
                for inner in blocks_of(op):
                    visit(inner)
            op = op.next_op

    for block in (root,) if isinstance(root, Block) else blocks_of(root):
        visit(block)
    return found


def holders_of(ops: Iterable[Operation]) -> set[Operation]:
    """The ops that have any of `ops` somewhere inside them."""
    holders: set[Operation] = set()
    for op in ops:
        while (op := op.parent_op()) is not None and op not in holders:
            holders.add(op)
    return holders


def terminator(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def body_ops(block: Block) -> list[Operation]:
    """A block's ops without its terminator."""
    return list(block.ops)[:-1]


def move_ops(ops: Iterable[Operation], builder: Builder) -> None:
    for op in ops:
        op.detach()
        builder.insert(op)


def erase(op: Operation) -> None:
    op.detach()
    op.drop_all_references()


def at_start(block: Block, op: Operation) -> Builder:
    """A builder that inserts at the start of `block`, with the location of `op`."""
    return Builder(block, op.location, block.first_op)


def function_of(value: SSAValue) -> tuple[str, tuple[SSAValue, ...]]:
    """The scalar function that gives `value`, with its operands; an empty name if none does."""
    if not is_elementwise(op := value.owner):
        return "", ()
    op = cast(ElementwiseOp, op)
    return op.function_name.data, tuple(op.operands)


def ingredients(value: SSAValue) -> Iterator[SSAValue]:
    """`value`, and all that it is computed from by scalar functions."""
    found, seen = [value], {value}
    for current in found:
        yield current
        new = [operand for operand in function_of(current)[1] if operand not in seen]
        found += new
        seen.update(new)


def conjuncts(condition: SSAValue) -> list[SSAValue]:
    """The terms of `a and b and ...`."""
    function, operands = function_of(condition)
    return [term for x in operands for term in conjuncts(x)] if function == "and" else [condition]


def constant_integer(value: SSAValue) -> int | None:
    if not is_constant(op := value.owner):
        return None
    dtype, width = item_of(value)
    data = cast(ConstantOp, op).data.data
    return (
        None
        if width or dtype.is_float
        else int.from_bytes(data, "little", signed=dtype.kind == "int")
    )


def build_if(
    builder: Builder,
    condition: SSAValue,
    then: Callable[[], Sequence[SSAValue] | None],
    otherwise: Callable[[], Sequence[SSAValue] | None] | None = None,
    hint: str | None = None,
) -> Sequence[SSAValue]:
    """An `scf.if` whose branches are built by two functions. `hint` is `likely` or `unlikely`.

    Of a constant condition, only the branch that it takes is built.
    """
    if (truth := constant_integer(condition)) is not None:
        taken = then if truth else otherwise
        return (taken() if taken else None) or ()
    blocks = [Block() for _ in range(2 if otherwise else 1)]
    for block, branch in zip(blocks, (then, otherwise), strict=False):
        assert branch is not None
        with builder.inside(block):
            builder.emit(scf.YieldOp, branch() or ())
    return finish_if(builder, condition, blocks, hint).results


def finish_if(
    builder: Builder, condition: SSAValue, blocks: Sequence[Block], hint: str | None = None
) -> scf.IfOp:
    """An `scf.if` of one or two finished blocks."""
    types = terminator(blocks[0]).operand_types
    regions = (Region(blocks[0]), Region(blocks[1:]))
    op = builder.emit(scf.IfOp, (condition,), types, regions=regions)
    if hint:
        op.attributes[hint] = UnitAttr()
    return op


def build_while(
    builder: Builder,
    initial: Sequence[SSAValue],
    test: Callable[[Sequence[SSAValue]], tuple[SSAValue, Sequence[SSAValue]]],
    body: Callable[[Sequence[SSAValue]], Sequence[SSAValue]],
) -> Sequence[SSAValue]:
    """An `scf.while`. `test` gives the condition, and the values for the body or the results."""
    before = Block(arg_types=types_of(initial))
    with builder.inside(before):
        condition, forwarded = test(before.args)
        builder.emit(scf.ConditionOp, (condition, *forwarded))
    after = Block(arg_types=types_of(forwarded))
    with builder.inside(after):
        builder.emit(scf.YieldOp, body(after.args))
    regions = (Region(before), Region(after))
    return builder.emit(scf.WhileOp, initial, types_of(forwarded), regions=regions).results


def types_of(values: Iterable[SSAValue]) -> list[Attribute]:
    return [value.type for value in values]


class Loop:
    """The parts of an `scf.while`, by name."""

    def __init__(self, op: Operation) -> None:
        self.op = op
        self.before, self.after = blocks_of(op)
        self.initial = tuple(op.operands)
        self.condition, *self.forwarded = terminator(self.before).operands
        self.yielded = tuple(terminator(self.after).operands)

    def origin(self, value: SSAValue) -> SSAValue:
        """The value in the test region that an argument of the body stands for."""
        return self.forwarded[self.after.args.index(value)] if value.owner is self.after else value

    def defines(self, value: SSAValue) -> bool:
        return self.op.is_ancestor(value.owner) and value.owner is not self.op

    def step_of(self, index: int) -> tuple[str, SSAValue] | None:
        """`add` or `sub`, and the amount, if that is all a round does to a carried value."""
        name, operands = function_of(self.yielded[index])
        if name in ("add", "sub"):
            for own, step in (operands, operands[::-1])[: 2 if name == "add" else 1]:
                if self.origin(own) is self.before.args[index]:
                    return name, step
        return None
