"""`einsum`, as views, sums and matrix products of two operands at a time."""

from collections import Counter
from itertools import combinations
from string import ascii_letters
from typing import Any, NamedTuple

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, I64
from cubelet.dialects.ssa import views
from cubelet.dialects.ssa.types import along
from cubelet.frontends.numpy.conversions import as_array, dtype_for, result_type, tensor_of
from cubelet.frontends.numpy.dispatch import implements
from cubelet.frontends.numpy.trace import Trace, current
from cubelet.frontends.numpy.values import Array, new_result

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


def _parse(subscripts: str, ranks: list[int]) -> tuple[list[Labels], Labels]:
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


def _from_lists(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """The form in which each operand is followed by a list of numbers."""
    letters = sorted(ascii_letters)
    lists = [*operands[1::2], *(operands[-1:] if len(operands) % 2 else ())]
    texts = ["".join("..." if n is Ellipsis else letters[n] for n in each) for each in lists]
    count = len(operands) // 2
    return "->".join([",".join(texts[:count]), *texts[count:]]), *operands[: 2 * count : 2]


def _arranged(b: Trace, term: _Term, labels: Labels, extents: dict[str, Dim]) -> SSAValue:
    """The term with these axes. It repeats along those that it lacks."""
    at = [along(labels.index(label), len(labels)) for label in term.labels]
    return b.view(term.tensor, at, tuple(extents[label] for label in labels))


def _summed(b: Trace, term: _Term, needed: set[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in needed]
    return _Term(b.reduce("add", term.tensor, axes), [x for x in term.labels if x in needed])


def _product(b: Trace, x: _Term, y: _Term, needed: set[str], extents: dict[str, Dim]) -> _Term:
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


@implements("einsum")
def einsum(*operands: Any, dtype: Any = None, optimize: Any = False) -> Array:
    b = current()
    subscripts, *given = operands if isinstance(operands[0], str) else _from_lists(operands)
    arrays = [as_array(each) for each in given]
    inputs, output = _parse(subscripts, [a.ndim for a in arrays])
    extents: dict[str, Dim] = {}
    for labels, a in zip(inputs, arrays, strict=True):
        for label, extent in zip(labels, a.extents, strict=True):
            (extents[label],) = b.broadcast_shapes((extents.get(label, 1),), (extent,))
    extents = {label: b.simplify(extent) for label, extent in extents.items()}
    if len(arrays) == 1 and set(inputs[0]) == set(output) and output and dtype is None:
        at = tuple(along(output.index(label), len(output)) for label in inputs[0])
        return Array(arrays[0].place.view(at, tuple(extents[label] for label in output)))

    wanted = dtype_for(result_type(*arrays) if dtype is None else dtype)
    terms: list[_Term] = []
    for labels, a in zip(inputs, arrays, strict=True):
        tensor = b.cast(tensor_of(a, wanted), I64 if wanted is BOOL else wanted)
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
    result = views.permute(b, tensor, [labels.index(label) for label in output])
    b.unordered.add(result := b.cast(result, wanted))
    return new_result(b, result)
