"""Sequences and optionals. They exist only on import, so lengths and positions must be known."""

from cubelet.core.dtypes import BOOL
from cubelet.frontends.onnx.operators.slicing import split_by
from cubelet.frontends.onnx.registry import Node, Subgraph, Value, operator
from cubelet.frontends.onnx.tensor import Tensor, concat, integers, scalar, stack


def _position(sequence: list[Tensor], position: Tensor, spare: int = 0) -> int:
    (index,) = integers(position, "the position in a sequence")
    if not -len(sequence) <= index < len(sequence) + spare:
        raise position.b.error(f"a sequence of {len(sequence)} has no position {index}")
    return index + len(sequence) * (index < 0)


operator("SequenceEmpty")(lambda dtype=None: [])
operator("SequenceConstruct")(lambda *tensors: list(tensors))
operator("SequenceLength")(lambda sequence, *, node: scalar(node.b, len(sequence)))
operator("SequenceAt")(lambda sequence, position: sequence[_position(sequence, position)])


@operator("SequenceInsert")
def insert(sequence: list[Tensor], x: Tensor, position: Tensor | None = None) -> list[Tensor]:
    index = len(sequence) if position is None else _position(sequence, position, spare=1)
    return [*sequence[:index], x, *sequence[index:]]


@operator("SequenceErase")
def erase(sequence: list[Tensor], position: Tensor | None = None) -> list[Tensor]:
    del (rest := list(sequence))[-1 if position is None else _position(sequence, position)]
    return rest


@operator("SplitToSequence")
def split_to_sequence(
    x: Tensor, split: Tensor | None = None, *, axis: int, keepdims: int
) -> list[Tensor]:
    if split is not None and split.rank:
        return list(split_by(x, split.extents(), axis))
    extent = x.b.fixed(x.shape[x.axis(axis)], "the length of a sequence")
    if split is None and not keepdims:
        return [x.move(axis, 0).at(position) for position in range(extent)]
    (size,) = (1,) if split is None else integers(split, "the size of the parts")
    if size < 1:
        raise x.b.error(f"the size of the parts cannot be {size}")
    return [x.run(axis, start, min(size, extent - start)) for start in range(0, extent, size)]


@operator("ConcatFromSequence")
def concat_from_sequence(sequence: list[Tensor], *, axis: int, new_axis: int) -> Tensor:
    return (stack if new_axis else concat)(sequence, axis)


@operator("SequenceMap")
def sequence_map(
    first: list[Tensor], *others: Value, body: Subgraph, node: Node
) -> tuple[list[Value], ...]:
    columns = [x if isinstance(x, list) else [x] * len(first) for x in others]
    rows = [body.build(row) for row in zip(first, *columns, strict=True)]
    return tuple([row[output] for row in rows] for output in range(node.outputs))


operator("Optional")(lambda value=None, *, type=None: value)
operator("OptionalHasElement")(lambda value=None, *, node: scalar(node.b, value is not None, BOOL))


@operator("OptionalGetElement")
def get_element(value: Value, *, node: Node) -> Value:
    if value is None:
        raise node.b.error("the optional is empty")
    return value
