"""Weights: the named constant arrays that a compiled function takes after its parameters."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from cubelet.core.abi import ALIGNMENT
from cubelet.core.dtypes import DTYPES
from cubelet.core.errors import ArgumentError
from cubelet.core.tiles import FORMS, pack_panels

Ints = tuple[int, ...]


class Rearrangement(NamedTuple):
    """A view of an array's elements in row-major order, with zeros added after it on each axis."""

    offset: int
    shape: Ints
    strides: Ints
    zeros: Ints

    def apply(self, array: NDArray[Any]) -> NDArray[Any]:
        bits = np.ravel(array)[self.offset :].view(f"u{array.itemsize}")
        view = as_strided(bits, self.shape, [stride * array.itemsize for stride in self.strides])
        if any(self.zeros):
            view = np.pad(view, [(0, count) for count in self.zeros])
        return view.view(array.dtype)


class Weight(NamedTuple):
    """The array of this name, dtype and shape, after the steps that pack it for its reader."""

    name: str
    dtype: str
    shape: Ints
    steps: tuple[Rearrangement, ...] = ()
    form: str = ""
    """If the steps give panels for AMX or VNNI, the form in which those are then packed."""

    def to_text(self) -> str:
        return json.dumps(self if self.form else self[:-1])

    @classmethod
    def from_text(cls, text: str) -> "Weight":
        name, dtype, shape, steps, *form = json.loads(text)
        parsed = (Rearrangement(offset, *map(tuple, rest)) for offset, *rest in steps)
        return cls(name, dtype, tuple(shape), tuple(parsed), *form)

    def prepare(self, array: NDArray[Any]) -> NDArray[Any]:
        """A flat array, which shares the memory of a contiguous `array` that needs no packing."""
        if (array.dtype, array.shape) != (DTYPES[self.dtype].numpy, self.shape):
            raise ArgumentError(
                f"the weight '{self.name}' must be {DTYPES[self.dtype].numpy}{list(self.shape)}, "
                f"not {array.dtype}{list(array.shape)}"
            )
        if not self.steps:
            return np.require(array, requirements=["C", "A", "E"]).reshape(-1)
        for step in self.steps:
            array = step.apply(array)
        if form := FORMS.get(self.form):
            array = pack_panels(array, form).view(form.summed_in.numpy)
        block = np.empty(array.nbytes + ALIGNMENT, np.uint8)
        packed = block[-block.ctypes.data % ALIGNMENT :][: array.nbytes].view(array.dtype)
        packed.reshape(array.shape)[...] = array
        return packed


def prepare_weights(texts: Sequence[str], arrays: Mapping[str, Any]) -> list[NDArray[Any]]:
    """The trailing arguments of a function whose entry lists these weights."""
    weights = [Weight.from_text(text) for text in texts]
    if missing := sorted({weight.name for weight in weights if weight.name not in arrays}):
        raise ArgumentError(f"these weights are missing: {', '.join(missing)}")
    return [weight.prepare(np.asarray(arrays[weight.name])) for weight in weights]
