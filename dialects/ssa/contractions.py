"""Einstein summation, as views, sums and matrix products of two operands at a time."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from string import ascii_letters
from typing import NamedTuple

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim, Shape
from cubelet.dialects.ssa import views
from cubelet.dialects.ssa.builder import Builder
from cubelet.dialects.ssa.types import along

Labels = list[str]
"""A letter for each axis. Those of an ellipsis are named ".0", ".1" and so on, from its end."""


class _Term(NamedTuple):
    tensor: SSAValue
    labels: Labels


def _labels(text: str, spare: int) -> Labels:
    before, ellipsis, after = text.partition("...")
    if not set(before + after) <= set(ascii_letters):
        raise ValueError(f"invalid subscripts {text!r}: they must be letters, and one '...'")
    return [*before, *(f".{n}" for n in reversed(range(spare if ellipsis else 0))), *after]


def parse(subscripts: str, ranks: list[int]) -> tuple[list[Labels], Labels]:
    """The labels of the operands and of the result. Raises `ValueError`."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    if len(texts := left.split(",")) != len(ranks):
        raise ValueError(f"the subscripts name {len(texts)} operands, but there are {len(ranks)}")
    inputs = [
        _labels(t, rank - len(t.replace("...", ""))) for t, rank in zip(texts, ranks, strict=True)
    ]
    if list(map(len, inputs)) != ranks:
        raise ValueError("the subscripts must have a letter for each axis of each operand")
    counts = Counter(label for labels in inputs for label in labels)
    spare = [label for label in counts if label[0] == "."]
    once = sorted(label for label, count in counts.items() if count == 1 and label not in spare)
    output = _labels(right if arrow else "..." + "".join(once), len(spare))
    if len(set(output)) != len(output) or not set(spare) <= set(output) <= set(counts):
        raise ValueError("the output must have '...' if needed, and distinct letters of the inputs")
    return inputs, output


def extents_of(b: Builder, inputs: list[Labels], shapes: Sequence[Shape]) -> dict[str, Dim]:
    """The extent of each label, to which those of its axes broadcast."""
    extents: dict[str, Dim] = {}
    for labels, shape in zip(inputs, shapes, strict=True):
        for label, extent in zip(labels, shape, strict=True):
            (extents[label],) = b.broadcast_shapes((extents.get(label, 1),), (extent,))
    return extents


def _arranged(b: Builder, term: _Term, labels: Labels, extents: dict[str, Dim]) -> SSAValue:
    """The term with these axes. It repeats along those that it lacks."""
    at = [along(labels.index(label), len(labels)) for label in term.labels]
    return b.view(term.tensor, at, tuple(extents[label] for label in labels))


def _summed(b: Builder, term: _Term, needed: set[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in needed]
    return _Term(b.reduce("add", term.tensor, axes), [x for x in term.labels if x in needed])


def _product(b: Builder, x: _Term, y: _Term, needed: set[str], extents: dict[str, Dim]) -> _Term:
    x, y = _summed(b, x, needed | set(y.labels)), _summed(b, y, needed | set(x.labels))
    shared = [label for label in x.labels if label in y.labels]
    batch, depth = [s for s in shared if s in needed], [s for s in shared if s not in needed]
    rows, columns = ([label for label in t.labels if label not in shared] for t in (x, y))
    labels = batch + rows + columns
    if not depth or not (rows or columns):
        factors = (_arranged(b, term, labels + depth, extents) for term in (x, y))
        return _summed(b, _Term(b.compute("mul", *factors), labels + depth), needed)

    def matrices(term: _Term, first: Labels, second: Labels) -> SSAValue:
        sizes = (dims.product(extents[label] for label in group) for group in (first, second))
        arranged = _arranged(b, term, batch + first + second, extents)
        return b.reshape(arranged, (*(extents[label] for label in batch), *sizes))

    result = b.apply("matmul", matrices(x, rows, depth), matrices(y, depth, columns))
    return _Term(b.reshape(result, tuple(extents[label] for label in labels)), labels)


def contract(
    b: Builder,
    tensors: Sequence[SSAValue],
    inputs: list[Labels],
    output: Labels,
    extents: dict[str, Dim],
) -> SSAValue:
    """The product of the tensors, summed over the labels that `output` lacks."""
    terms: list[_Term] = []
    for labels, tensor in zip(inputs, tensors, strict=True):
        whole = _Term(b.broadcast_to(tensor, tuple(extents[label] for label in labels)), labels)
        distinct = list(dict.fromkeys(labels))
        terms.append(_Term(_arranged(b, whole, distinct, extents), distinct))

    def needed_besides(pair: tuple[int, int]) -> set[str]:
        return {*output, *(x for i, term in enumerate(terms) if i not in pair for x in term.labels)}

    def cost(pair: tuple[int, int]) -> tuple[int, int]:
        """Counts of axes, as the order must not depend on the extents that were seen first."""
        labels = {label for i in pair for label in terms[i].labels}
        return len(labels & needed_besides(pair)), len(labels)

    while len(terms) > 1:
        i, j = min(combinations(range(len(terms)), 2), key=cost)
        terms[i] = _product(b, terms[i], terms[j], needed_besides((i, j)), extents)
        del terms[j]
    tensor, labels = _summed(b, terms[0], set(output))
    return views.permute(b, tensor, [labels.index(label) for label in output])
