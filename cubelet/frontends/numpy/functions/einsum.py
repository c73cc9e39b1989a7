"""`einsum`, in both its spellings."""

from string import ascii_letters
from typing import Any

from cubelet.core.dtypes import BOOL, I64
from cubelet.dialects.ssa import contractions
from cubelet.dialects.ssa.types import along
from cubelet.frontends.numpy.conversions import as_array, dtype_for, result_type, tensor_of
from cubelet.frontends.numpy.dispatch import implements
from cubelet.frontends.numpy.trace import current
from cubelet.frontends.numpy.values import Array, new_result


def _from_lists(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """The form in which each operand is followed by a list of numbers."""
    letters = sorted(ascii_letters)
    lists = [*operands[1::2], *(operands[-1:] if len(operands) % 2 else ())]
    texts = ["".join("..." if n is Ellipsis else letters[n] for n in each) for each in lists]
    count = len(operands) // 2
    return "->".join([",".join(texts[:count]), *texts[count:]]), *operands[: 2 * count : 2]


@implements("einsum")
def einsum(*operands: Any, dtype: Any = None, optimize: Any = False) -> Array:
    b = current()
    subscripts, *given = operands if isinstance(operands[0], str) else _from_lists(operands)
    arrays = [as_array(each) for each in given]
    inputs, output = contractions.parse(subscripts, [a.ndim for a in arrays])
    extents = contractions.extents_of(b, inputs, [a.extents for a in arrays])
    extents = {label: b.simplify(extent) for label, extent in extents.items()}
    if len(arrays) == 1 and set(inputs[0]) == set(output) and output and dtype is None:
        at = tuple(along(output.index(label), len(output)) for label in inputs[0])
        return Array(arrays[0].place.view(at, tuple(extents[label] for label in output)))

    wanted = dtype_for(result_type(*arrays) if dtype is None else dtype)
    tensors = [b.cast(tensor_of(a, wanted), I64 if wanted is BOOL else wanted) for a in arrays]
    result = contractions.contract(b, tensors, inputs, output, extents)
    b.unordered.add(result := b.cast(result, wanted))
    return new_result(b, result)
