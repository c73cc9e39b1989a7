"""One call of a jit function: the types of its arguments, and how their memory overlaps."""

import operator
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from itertools import combinations
from types import MethodType
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from cubelet.core.arrays import Layout
from cubelet.core.dtypes import I64, DType, from_numpy
from cubelet.core.errors import ArgumentError
from cubelet.frontends.numpy import trees
from cubelet.runtime.arrays import Array, as_array, dense_order, layout_of

MAX_LEAVES = 4096
_MAX_OVERLAP_WORK: Any = 10_000
_AS_THEY_ARE = frozenset(
    {np.ndarray, int, float, bool, type(None), str, bytes, *np.sctypeDict.values()}
)


Shapes = dict[int, tuple[int, ...]]
"""The shapes of some of a call's inputs, by their numbers."""


class Generality(NamedTuple):
    """How many calls a trace should try to serve. Each step makes its code a little slower."""

    varying: frozenset[tuple[int, int]] | None
    """The inputs and axes whose extents are symbols; None for all. The others are constants."""
    clamps: bool
    """Whether slices are clamped when the code runs, where a guard could rule that out."""


class ArrayType(NamedTuple):
    dtype: DType | None
    rank: int
    layout: Layout
    order: tuple[int, ...] | None
    """For an array that is passed transposed, which makes it dense, the order of its axes."""


def array_type(array: Array) -> ArrayType:
    is_copied, order = not (array.flags.aligned and array.dtype.isnative), dense_order(array)
    layout = "dense" if is_copied or order else layout_of(array) or "strided"
    is_plain = type(array) in (np.ndarray, np.memmap)  # Other subclasses change what NumPy does.
    return ArrayType(from_numpy(array.dtype) if is_plain else None, array.ndim, layout, order)


def choose_generality(earlier: Sequence[Shapes], inputs: Sequence[Any]) -> Generality:
    """Extents are constants until they change, and all are symbols once they change again."""
    now = {number: inputs[number].shape for shapes in earlier for number in shapes}
    others = {tuple(shapes.items()) for shapes in earlier if not shapes.items() <= now.items()}
    varying = frozenset(
        (number, axis)
        for shapes in others
        for number, shape in shapes
        for axis, extent in enumerate(shape)
        if extent != now[number][axis]
    )
    return Generality(varying if len(others) < 2 else None, clamps=len(earlier) >= 2)


def as_leaf(value: Any) -> Any:
    """Another library's array as NumPy's, and anything else as it is."""
    if isinstance(value, np.generic | type):
        return value
    return value if (array := as_array(value, "an argument")) is None else array


def leaf_type(value: Any) -> ArrayType | DType | type | None:
    """The type of a run-time argument, or None for a value that is compiled in.

    A bool is compiled in, as no stand-in could pass `flag is True`.
    """
    if isinstance(value, np.ndarray):
        return array_type(value)
    if isinstance(value, np.generic):
        return from_numpy(value.dtype)
    is_number = type(value) is float or (type(value) is int and I64.wrap(value) == value)
    return type(value) if is_number else None


class Sharing(NamedTuple):
    """That an array lies in the memory of the array `first` of a call, which may be itself."""

    first: int
    is_part: bool
    """True for one of several different views; False for the very same view as `first`."""
    is_writable: bool


def _overlap(a: Array, b: Array) -> bool:
    try:
        return np.may_share_memory(a, b) and np.shares_memory(a, b, max_work=_MAX_OVERLAP_WORK)
    except np.exceptions.TooHardError:
        return True


def find_sharing(arrays: dict[int, Array], written: Collection[int]) -> dict[int, Sharing]:
    """The arrays that overlap a written one, directly or through others, by their numbers."""
    groups = {number: [number] for number in arrays}
    if any(_overlap(arrays[w], arrays[n]) for w in written for n in arrays if n != w):
        for i, j in combinations(arrays, 2):
            if groups[i] is not groups[j] and _overlap(arrays[i], arrays[j]):
                merged = sorted(groups[i] + groups[j])
                groups.update(dict.fromkeys(merged, merged))
    sharing: dict[int, Sharing] = {}
    for number, group in groups.items():
        if len(group) > 1:
            views = [arrays[member].__array_interface__ for member in group]
            is_part = any(view != views[0] for view in views)
            sharing[number] = Sharing(group[0], is_part, arrays[number].flags.writeable)
    return sharing


def as_parts(arrays: Sequence[Array]) -> list[Any]:
    """A vector over all their memory; then each array's offset, extents and strides within it."""
    dtype, size = arrays[0].dtype, arrays[0].itemsize
    bounds = [byte_bounds(array) for array in arrays]
    low, high = min(low for low, _ in bounds), max(high for _, high in bounds)
    numbers: list[int] = []
    for array in arrays:
        offset = array.__array_interface__["data"][0] - low
        is_odd = any(step % size for step in (offset, *array.strides))
        if array.dtype != dtype or is_odd or not (array.flags.aligned and dtype.isnative):
            raise ArgumentError(
                "an array that is written overlaps one of another dtype or alignment",
                remedy="Pass a copy of the one that is only read.",
            )
        numbers += [offset // size, *array.shape, *(step // size for step in array.strides)]
    anchor = next(array for array in arrays if array.flags.writeable).view(f"u{size}")
    before = (anchor.__array_interface__["data"][0] - low) // size
    lowest = as_strided(anchor, (before + 1,), (-size,))[before:]
    return [as_strided(lowest, ((high - low) // size,), (size,)).view(dtype), *numbers]


@lru_cache(maxsize=256)
def _structure_of_leaves(count: int, *keywords: str) -> trees.Structure:
    return tuple, keywords, (None,) * (count + len(keywords))


class Subject(NamedTuple):
    """What a call calls, and how deep it looks into the arguments.

    Objects among them are captured, which makes for the fastest calls, until the function turns out
    to change one. From then on it *opens* them: their attributes are arguments too.
    """

    function: Callable[..., Any]
    bound: tuple[Any, ...] = ()
    """The object of a bound method, once it is opened."""
    names: frozenset[str] | None = frozenset()
    """The attributes to open; None for all. Others, such as a log that grows, do not matter."""
    take_apart: Callable[[Any], trees.Parts | None] = trees.parts_of

    @property
    def is_open(self) -> bool:
        return self.take_apart is not trees.parts_of

    def lacks(self, names: frozenset[str] | None) -> bool:
        return (
            self.is_open and self.names is not None and (names is None or not names <= self.names)
        )

    def opened(self, names: frozenset[str] | None) -> "Subject":
        function, bound = self.function, self.bound
        if isinstance(function, MethodType):
            function, bound = function.__func__, (function.__self__,)
        elif trees.is_plain_object(function):
            function, bound = type(function).__call__, (function,)
        names = None if names is None or self.names is None else names | self.names
        return Subject(function, bound, names, partial(trees.object_parts, names=names))


class Call:
    """The arguments of a call, as a structure and its leaves.

    The structure is that of a tuple of them all, whose keys are the keywords of the last few.
    """

    __slots__ = ("containers", "given", "is_flat", "leaves", "structure", "subject")

    def __init__(self, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.subject, args = subject, subject.bound + args
        self.containers: trees.Containers = {}
        self.leaves = values = [*args, *kwargs.values()]
        if is_plain := _AS_THEY_ARE.issuperset(map(type, values)):
            self.structure = _structure_of_leaves(len(args), *kwargs)
        else:
            found: list[Any] = []
            parts = [trees.flatten(x, found, self.containers, subject.take_apart) for x in values]
            self.structure = tuple, tuple(kwargs), tuple(parts)
            self.leaves = [x if type(x) in _AS_THEY_ARE else as_leaf(x) for x in found]
            is_plain = parts.count(None) == len(parts) and all(map(operator.is_, args, self.leaves))
        if len(self.leaves) > MAX_LEAVES:
            raise ArgumentError(
                f"the arguments hold more than {MAX_LEAVES} values",
                remedy="Pass a long list of numbers as an array.",
            )
        self.is_flat = is_plain and not kwargs and not subject.bound
        """Whether the launcher can take the arguments just as they came."""
        self.given = self.leaves if self.is_flat else [self.structure, *self.leaves]
